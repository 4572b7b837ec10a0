// The elementary functions in a loop that has to run in order are often no part of its recurrence:
// they lead into it, or out of it, as from the phase of an oscillator. Those get lanes and threads.
#include "Passes.h"
#include "cpu/Runtime.h"
#include "support/Analysis.h"
#include "transforms/Bounds.h"
#include "transforms/Loops.h"
#include "transforms/Simplify.h"

namespace sar {
#define GEN_PASS_DEF_SPLITRECURRENCES
#include "Passes.h.inc"

namespace {

// A shorter loop does not repay a sweep. A longer one would keep too much memory.
constexpr int64_t FewestTrips = 64, MostTrips = 1 << 21;
// Each value that passes between the loop and a sweep takes an array.
constexpr size_t MostArrays = 4;

bool isFunction(Operation *op) { return callsMath(op) || isa<PhasorOp>(op); }

// The ops of a loop's body that compute some values, back to the `inputs` that `isInput` picks.
struct Slice {
  Slice(scf::ForOp loop, ValueRange results, function_ref<bool(Value)> isInput) : loop(loop) {
    SetVector<Value> needed(results.begin(), results.end());
    for (size_t next = 0; next < needed.size(); ++next) {
      Value value = needed[next];
      if (isOutside(value, loop) || value == loop.getInductionVar())
        continue;
      if (isInput(value))
        inputs.push_back(value);
      else if (ops.insert(value.getDefiningOp()).second)
        needed.insert_range(value.getDefiningOp()->getOperands());
    }
  }

  Values evaluate(Builder &b, Value counter, ValueRange arrays, ValueRange results) {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), counter);
    for (auto [input, array] : llvm::zip(inputs, arrays))
      mapping.map(input, b.load(array, counter));
    for (Operation &op : *loop.getBody())
      if (ops.contains(&op))
        b.clone(op, mapping);
    return llvm::map_to_vector<4>(results, [&](Value v) { return mapping.lookupOrDefault(v); });
  }

  scf::ForOp loop;
  DenseSet<Operation *> ops;
  Values inputs;
};

// What could be computed before the loop, where none of its checks has passed yet.
DenseSet<Value> knownBeforehand(scf::ForOp loop) {
  DenseSet<Value> known{loop.getInductionVar()};
  bool mayHaveFailed = false;
  for (Operation &op : loop.getBody()->without_terminator()) {
    auto load = dyn_cast<LoadOp>(op);
    bool isSafe = load ? !mayHaveFailed || isAlwaysValid(load.getSource(), load.getIndices())
                       : isHarmless(&op);
    if (isSafe && llvm::none_of(op.getResults(), isTensor) &&
        llvm::all_of(op.getOperands(),
                     [&](Value v) { return known.contains(v) || isOutside(v, loop); }))
      known.insert_range(op.getResults());
    mayHaveFailed |= canFail(&op);
  }
  return known;
}

void computeBefore(scf::ForOp loop) {
  DenseSet<Value> known = knownBeforehand(loop);
  auto isInLoop = [&](OpOperand &use) {
    return !use.getOwner()->getNumResults() || !known.contains(use.getOwner()->getResult(0));
  };
  SmallVector<std::pair<Value, Slice>> moved;
  for (Operation &op : *loop.getBody())
    if (op.getNumResults() == 1 && known.contains(op.getResult(0)) &&
        llvm::any_of(op.getUses(), isInLoop))
      if (Slice slice(loop, op.getResults(), [](Value) { return false; });
          llvm::any_of(slice.ops, isFunction))
        moved.push_back({op.getResult(0), slice});
  if (moved.size() > MostArrays)
    return;
  Builder b(loop);
  for (auto &[value, slice] : moved) {
    Value all = b.map(Extent(*tripCountOf(loop)), value.getType(), [&](ValueRange counter) {
      return slice.evaluate(b, counter[0], {}, value)[0];
    });
    value.replaceUsesWithIf(Builder(value.getDefiningOp()).load(all, loop.getInductionVar()),
                            isInLoop);
  }
}

// For a tensor of which each iteration only replaces an element of its own.
scf::ForOp storeAfter(scf::ForOp loop, unsigned number) {
  BlockArgument carried = loop.getRegionIterArg(number);
  auto store = loop.getYieldedValues()[number].getDefiningOp<StoreOp>();
  if (!store || store.getDest() != carried || !carried.hasOneUse() || !store->hasOneUse() ||
      !areApartInEachIteration(ValueRange(store.getIndices()), loop))
    return loop;
  DenseSet<Operation *> onlyForStore{store};
  for (Operation &op : llvm::reverse(loop.getBody()->without_terminator()))
    if (isHarmless(&op) && llvm::none_of(op.getResults(), isTensor) &&
        llvm::all_of(op.getUsers(), [&](Operation *user) { return onlyForStore.contains(user); }))
      onlyForStore.insert(&op);
  DenseSet<Value> known = knownBeforehand(loop);
  Values stored = store->getOperands().drop_front();
  Slice slice(loop, stored, [&](Value value) {
    return !known.contains(value) && !onlyForStore.contains(value.getDefiningOp());
  });
  if (slice.inputs.size() > MostArrays || llvm::none_of(slice.ops, [&](Operation *op) {
        return isFunction(op) && onlyForStore.contains(op);
      }))
    return loop;

  Extent trips(*tripCountOf(loop));
  auto blanks = llvm::map_to_vector(
      slice.inputs, [&](Value input) { return Builder(loop).empty(trips, input.getType()); });
  Builder after(loop->getNextNode());
  auto all =
      after.create<ScatterOp>(loop.getInitArgs()[number], after.sizes(trips), /*unique=*/true);
  after.fill(all, 1,
             [&](ValueRange counter) { return slice.evaluate(after, counter[0], blanks, stored); });
  loop.getResult(number).replaceAllUsesWith(all);
  // A loop that still carried the tensor would take a copy of it.
  loop.getInitArgsMutable()[number].set(Builder(loop).emptyLike(all.getDest()));
  Values inputs = slice.inputs, counter{loop.getInductionVar()};
  store.replaceAllUsesWith(carried);
  store.erase();
  Operation *end = loop.getBody()->getTerminator();
  for (auto [input, blank] : llvm::zip(inputs, blanks)) {
    Value kept = loop.getBody()->addArgument(blank.getType(), loop.getLoc());
    end->insertOperands(end->getNumOperands(),
                        Builder(end).create<StoreOp>(kept, input, counter).getResult());
  }
  auto longer =
      Builder(loop).create<scf::ForOp>(loop.getLowerBound(), loop.getUpperBound(), loop.getStep(),
                                       concat(loop.getInitArgs(), blanks));
  longer.getRegion().takeBody(loop.getRegion());
  loop.replaceAllUsesWith(longer.getResults().drop_back(blanks.size()));
  loop.erase();
  for (auto [blank, filled] : llvm::zip(blanks, longer.getResults().take_back(blanks.size())))
    blank.replaceAllUsesExcept(filled, longer);
  return longer;
}

struct SplitRecurrences : impl::SplitRecurrencesBase<SplitRecurrences> {
  void runOnOperation() override {
    bool changed = false;
    for (scf::ForOp loop : opsIn<scf::ForOp>(getOperation())) {
      int64_t trips = tripCountOf(loop).value_or(0);
      if (enclosingArrayOp(loop) || trips < FewestTrips || trips > MostTrips ||
          !matchPattern(loop.getLowerBound(), m_Zero()) || !matchPattern(loop.getStep(), m_One()) ||
          llvm::none_of(llvm::make_pointer_range(*loop.getBody()), isFunction) ||
          !llvm::all_of(opsIn<Operation *>(loop), [&](Operation *op) {
            return op == loop || !(isArrayOp(op) || isa<LoopLikeOpInterface, CallbackOp>(op));
          }))
        continue;
      for (unsigned number : llvm::seq(loop.getNumResults()))
        loop = storeAfter(loop, number);
      eraseDeadOps(loop);
      computeBefore(loop);
      changed = true;
    }
    if (changed)
      simplify(getOperation());
  }
};

} // namespace
} // namespace sar
