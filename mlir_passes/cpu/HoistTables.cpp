// A loop nest computes a window or a chirp anew for each row, where whole-array code would compute
// it once. What is dear, and the same for many lines, becomes a table.
#include "Passes.h"
#include "support/Analysis.h"
#include "support/Builder.h"
#include "support/Digits.h"
#include "transforms/Simplify.h"

namespace sar {
#define GEN_PASS_DEF_HOISTTABLES
#include "Passes.h.inc"

namespace {

// A table has to stay in cache, and to serve enough lines to repay a sweep of its own.
constexpr double MostEntries = 1 << 18, FewestReads = 8;
// Each table repeats the arithmetic that leads to it, and is one more stream to read.
constexpr int MostTables = 6;

bool dividesByVariable(Operation *op) { return isDivision(op) && !divisorOf(op); }

class Tables {
public:
  explicit Tables(Operation *nest) : nest(nest), domain(domainOf(nest)) {
    for (BlockArgument index : indicesOf(nest))
      traits[index].axes = 1u << index.getArgNumber();
    for (Operation &op : nest->getRegion(0).front())
      describe(&op);
  }

  // True if there were any.
  bool hoist() {
    int count = 0;
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(nest->getRegion(0).front())))
      if (isOpTriviallyDead(&op))
        op.erase();
      else if (count < MostTables && op.getNumResults() == 1 && isWorthATable(op.getResult(0)))
        tabulate(op.getResult(0)), ++count;
    return count;
  }

private:
  struct Traits {
    unsigned axes = 0; // that it varies on
    bool callsMath = false, divides = false;
  };

  void describe(Operation *op) {
    // A check may be all that makes the rest safe.
    followsCheck |= canFail(op);
    Traits found{0, needsLanes(op), dividesByVariable(op)};
    if (op->getNumRegions() || (followsCheck && !isHarmless(op)))
      found.axes = ~0u;
    for (Value operand : op->getOperands()) {
      Traits input = traits.lookup(operand);
      found.axes |= input.axes, found.callsMath |= input.callsMath, found.divides |= input.divides;
    }
    for (Value result : op->getResults())
      traits[result] = found;
  }

  template <typename List> static List onAxes(unsigned axes, const List &all) {
    List kept;
    for (auto [axis, each] : llvm::enumerate(all))
      if (axes >> axis & 1)
        kept.push_back(each);
    return kept;
  }

  // An index that is rounded from a float stays in sight, for the vectoriser to find neighbours.
  // What only varies from line to line is computed once for each already.
  bool isWorthATable(Value value) {
    auto [axes, callsMath, divides] = traits.lookup(value);
    bool isDear =
        value.getType().isInteger() ? divides && value.getType().isInteger(64) : callsMath;
    Shape others = onAxes(~axes, domain);
    return isDear && axes >> (domain.size() - 1) & 1 && estimateCount(others) >= FewestReads &&
           estimateCount(onAxes(axes, domain)) <= MostEntries;
  }

  void tabulate(Value value) {
    unsigned axes = traits[value].axes;
    Values place = onAxes(axes, Values(indicesOf(nest)));
    Builder b(nest);
    b.setLoc(value.getLoc());
    Value table = b.map(onAxes(axes, domain), value.getType(), [&](ValueRange indices) {
      IRMapping mapping;
      mapping.map(place, indices);
      return b.recompute(value, nest, mapping);
    });
    b.setInsertionPointToStart(&nest->getRegion(0).front());
    Value entry = b.load(table, place);
    traits.erase(entry); // it may lie where an erased op did
    value.replaceAllUsesWith(entry);
    value.getDefiningOp()->erase();
  }

  Operation *nest;
  Shape domain;
  DenseMap<Value, Traits> traits;
  bool followsCheck = false;
};

struct HoistTables : impl::HoistTablesBase<HoistTables> {
  void runOnOperation() override {
    bool changed = false;
    getOperation().walk([&](Operation *op) {
      if (isa<MapOp, ScatterOp>(op) && indicesOf(op).size() > 1 &&
          llvm::all_of(domainOf(op), std::mem_fn(&Extent::isStatic)))
        changed |= Tables(op).hoist();
    });
    // The checks of a loop and its work have the same tables.
    if (changed)
      simplify(getOperation());
  }
};

} // namespace
} // namespace sar
