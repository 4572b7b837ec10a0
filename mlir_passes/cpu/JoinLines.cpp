// An elementwise sweep over whole rows that lie end to end is one long line. Short or ragged rows
// then waste no lanes, and vectors stay aligned.
#include "Passes.h"
#include "cpu/Memory.h"
#include "support/Analysis.h"

namespace sar {
#define GEN_PASS_DEF_JOINLINES
#include "Passes.h.inc"

namespace {

// Rows of a multiple of this length gain nothing.
constexpr int64_t EvenLength = 64;
// Rows this short, as of I and Q or of coordinates, gain even if inputs are broadcast.
constexpr int64_t ShortLength = 8;

bool isLine(LoadOp load) { return isa<SweepOp>(load.getSource().getParentBlock()->getParentOp()); }

// Whether `op` uses `row` and its own index only together, for the last two axes of whole rows. If
// rows are short, it may also use each without the other.
bool walksWholeRows(Operation *op, Value row, int64_t length) {
  Value along = indicesOf(op)[0];
  size_t rowUses = 0, alongUses = 0;
  auto count = [&](Value array, ValueRange place) {
    bool walks = place.size() > 1 && place.back() == along && place.drop_back().back() == row &&
                 shapeOf(array).back() == length && !isStrided(array);
    rowUses += walks, alongUses += walks;
    return walks;
  };
  DenseSet<Value> byRow = dependentsOf(row), byPlace = dependentsOf(along);
  for (LoadOp load : loadsIn(op))
    if (!isLine(load)) {
      // Only a power of two spreads the elements of rows over the lanes in one fixed pattern.
      if (!count(load.getSource(), load.getIndices()) && byRow.contains(load) &&
          (byPlace.contains(load) || !llvm::isPowerOf2_64(length)))
        return false;
    } else if (isPointwise(op, load))
      ++alongUses;
    else
      return false;
  if (auto emit = dyn_cast<EmitOp>(op);
      emit && !count(op->getParentOfType<SweepOp>().getDests()[emit.getDest()], placeOf(op)))
    return false;
  if (length <= ShortLength && !canFail(op))
    return true;
  return along.hasNUses(alongUses) &&
         rowUses == size_t(llvm::count_if(row.getUsers(),
                                          [&](Operation *user) { return op->isAncestor(user); }));
}

std::optional<int64_t> lengthToJoin(SweepOp sweep) {
  if (indicesOf(sweep).empty() || !domainOf(sweep).back().isStatic())
    return std::nullopt;
  std::optional<int64_t> length;
  for (Operation &op : sweep.getBody()->without_terminator()) {
    if (isa<arith::ConstantOp>(op))
      continue;
    Shape domain = isa<MapOp, EmitOp>(op) ? domainOf(&op) : Shape();
    if (domain.empty() || !domain[0].isStatic() ||
        domain[0] != length.value_or(domain[0].getSize()))
      return std::nullopt;
    length = domain[0].getSize();
    if (*length % EvenLength == 0 || !walksWholeRows(&op, indicesOf(sweep).back(), *length))
      return std::nullopt;
  }
  return length;
}

// The lanes of short rows take every side of a branch, as in a stack of arrays. A load that is in
// range for any row is then better done without a mask.
void loadUnconditionally(Operation *op, SweepOp sweep) {
  for (LoadOp load : loadsIn(op)) {
    bool isInRange = llvm::all_of_zip(load.getIndices(), shapeOf(load.getSource()),
                                      [&](Value index, Extent extent) {
                                        auto line = dyn_cast<BlockArgument>(index);
                                        return line && line.getOwner() == sweep.getBody() &&
                                               domainOf(sweep)[line.getArgNumber()] == extent;
                                      });
    if (isInRange)
      load->moveBefore(&op->getRegion(0).front().front());
  }
  op->walk([](scf::IfOp branch) { hoistInvariants(branch, isHarmless); });
}

// The division and remainder that this leaves cancel when the offset is worked out.
void joinRows(SweepOp sweep, int64_t length) {
  Builder b(sweep);
  Value row = indicesOf(sweep).back(), size = b.index(length);
  int64_t total = domainOf(sweep).back().getSize() * length;
  for (Operation &op : *sweep.getBody()) {
    if (auto emit = dyn_cast<EmitOp>(op))
      emit.getLengthMutable().assign(b.index(total));
    else if (auto map = dyn_cast<MapOp>(op))
      map.getResult().setType(tensorType({total}, elementOf(map)));
    else
      continue;
    if (length <= ShortLength)
      loadUnconditionally(&op, sweep);
    Value along = indicesOf(&op)[0];
    Builder inside(&op.getRegion(0).front().front());
    Value quotient = inside.div(along, size), remainder = inside.rem(along, size);
    along.replaceUsesWithIf(remainder, [&](OpOperand &use) {
      auto load = dyn_cast<LoadOp>(use.getOwner());
      return load ? !isLine(load)
                  : !llvm::is_contained({quotient.getDefiningOp(), remainder.getDefiningOp()},
                                        use.getOwner());
    });
    row.replaceUsesWithIf(quotient, [&](OpOperand &use) { return op.isAncestor(use.getOwner()); });
  }
  sweep.getExtentsMutable().erase(indicesOf(sweep).size() - 1);
  sweep.getBody()->eraseArgument(indicesOf(sweep).size() - 1);
}

struct JoinLines : impl::JoinLinesBase<JoinLines> {
  void runOnOperation() override {
    getOperation().walk([](SweepOp sweep) {
      // A sweep that reads what it writes might not be cut up again.
      if (llvm::all_of(sweep.getDests(), [&](Value dest) { return loadsIn(sweep, dest).empty(); }))
        if (std::optional<int64_t> length = lengthToJoin(sweep))
          joinRows(sweep, *length);
    });
  }
};

} // namespace
} // namespace sar
