// A loop that only adds to elements which data chooses, as for a histogram, is cut into blocks that
// each have a tally of their own, so that threads can share them. The tallies are added in order.
#include "Passes.h"
#include "support/Analysis.h"
#include "support/Combine.h"
#include "transforms/Loops.h"

namespace sar {
#define GEN_PASS_DEF_SHARETALLIES
#include "Passes.h.inc"

namespace {

// More blocks keep more threads busy, and each costs a tally to clear and to add.
constexpr int64_t MostBlocks = 64, BlocksIfSizesVary = 8;
// What a block should cost, in all and for each element of its tallies.
constexpr int64_t LeastBlockCost = 1 << 16, CostForElement = 32;
// The elements of all the tallies, so that a long loop does not take gigabytes.
constexpr int64_t MostElements = 1 << 24;
// A loop within a branch, as for each detection, is taken to run once in this many times.
constexpr int64_t GuardedShare = 16;

// The values of which `version` is a continuation.
Values sourcesOf(Value version) {
  Operation *op = version.getDefiningOp();
  if (auto branch = dyn_cast_or_null<scf::IfOp>(op)) {
    unsigned number = cast<OpResult>(version).getResultNumber();
    return {branch.thenYield().getOperand(number), branch.elseYield().getOperand(number)};
  }
  if (auto loop = dyn_cast_or_null<scf::ForOp>(op))
    return {loop.getRegionIterArg(cast<OpResult>(version).getResultNumber())};
  if (auto loop = dyn_cast<scf::ForOp>(version.getParentBlock()->getParentOp()); loop && !op) {
    auto carried = cast<BlockArgument>(version);
    return {loop.getTiedLoopInit(carried)->get(), loop.getTiedLoopYieldedValue(carried)->get()};
  }
  return isa_and_nonnull<StoreOp>(op) ? Values{op->getOperand(0)} : Values();
}

// All the versions of the tensor that `loop` carries, or none if it does more than add to it.
SetVector<Value> versionsOfTally(scf::ForOp loop, BlockArgument carried) {
  if (!isTensor(carried))
    return {};
  SetVector<Value> versions;
  versions.insert(carried), versions.insert(loop.getTiedLoopYieldedValue(carried)->get());
  for (size_t next = 1; next < versions.size(); ++next) {
    Value version = versions[next];
    Values sources = sourcesOf(version);
    if (sources.empty() || isOutside(version, loop) ||
        llvm::is_contained(loop.getRegionIterArgs(), version))
      return {};
    versions.insert_range(sources);
  }
  auto addsTo = [](StoreOp store, Operation *user) {
    auto load = dyn_cast<LoadOp>(user);
    return load && sameValues(load.getIndices(), store.getIndices()) &&
           onlyAddsTo(load, store.getValueMutable());
  };
  auto isPartOfSum = [&](OpOperand &use) {
    Operation *user = use.getOwner(), *parent = user->getParentOp();
    if (auto store = dyn_cast<StoreOp>(user))
      return versions.contains(store) && llvm::any_of(use.get().getUsers(), [&](Operation *other) {
               return addsTo(store, other);
             });
    if (isa<LoadOp>(user))
      return llvm::any_of(use.get().getUsers(), [&](Operation *other) {
        return isa<StoreOp>(other) && addsTo(cast<StoreOp>(other), user);
      });
    if (auto inner = dyn_cast<scf::ForOp>(user))
      return versions.contains(inner.getTiedLoopRegionIterArg(&use));
    if (auto inner = dyn_cast<scf::ForOp>(parent); inner && isa<scf::YieldOp>(user))
      return versions.contains(inner.getRegionIterArg(use.getOperandNumber()));
    return isa<scf::YieldOp>(user) && isa<scf::IfOp>(parent) &&
           versions.contains(parent->getResult(use.getOperandNumber()));
  };
  bool fits = llvm::all_of(
      versions, [&](Value version) { return llvm::all_of(version.getUses(), isPartOfSum); });
  return fits ? versions : SetVector<Value>();
}

// Threads can share the iterations of such a loop as they are.
bool addsToOwnParts(scf::ForOp loop) {
  return llvm::all_of(loop.getRegionIterArgs(), [&](BlockArgument carried) {
    SmallVector<ValueRange> places;
    for (Value version : versionsOfTally(loop, carried))
      if (auto store = version.getDefiningOp<StoreOp>())
        places.push_back(store.getIndices());
    return areInOwnParts(places, loop);
  });
}

// Makes `loop` add to row `block` of `tallies`.
void tallyInRow(scf::ForOp loop, ValueRange tallies, Value block) {
  for (auto [carried, result, all] :
       llvm::zip(loop.getRegionIterArgs(), loop.getResults(), tallies)) {
    for (Value version : versionsOfTally(loop, carried)) {
      version.setType(all.getType());
      for (Operation *user : llvm::to_vector(version.getUsers()))
        if (isa<LoadOp, StoreOp>(user))
          user->insertOperands(isa<LoadOp>(user) ? 1 : 2, block);
    }
    result.setType(all.getType());
  }
  loop.getInitArgsMutable().assign(tallies);
}

// What `loop` carries after `blocks` blocks of `length` iterations.
Values runInBlocks(Builder &b, scf::ForOp loop, int64_t blocks, int64_t length) {
  Values blank;
  for (Value init : loop.getInitArgs()) {
    Shape shape = shapeOf(init);
    shape.insert(shape.begin(), blocks);
    blank.push_back(
        b.map(shape, elementOf(init), [&](ValueRange) { return neutralTerm(b, elementOf(init)); }));
  }
  Values tallies =
      b.loop(b.index(0), b.index(blocks), b.index(1), blank, [&](Value block, ValueRange all) {
        auto copy = cast<scf::ForOp>(b.clone(*loop));
        copy.setUpperBound(Builder(copy).index(length));
        Builder start(&copy.getBody()->front());
        Value counter = start.add(start.mul(block, length), copy.getInductionVar());
        copy.getInductionVar().replaceAllUsesExcept(counter, counter.getDefiningOp());
        tallyInRow(copy, all, block);
        return Values(copy.getResults());
      });
  Values totals;
  for (auto [init, all] : llvm::zip(loop.getInitArgs(), tallies))
    totals.push_back(b.mapLike(init, [&](ValueRange place) {
      return b.join(b.loop(b.index(0), b.index(blocks), b.index(1), b.split(b.load(init, place)),
                           [&](Value block, ValueRange sum) {
                             return combine(b, "add", sum,
                                            b.split(b.load(all, concat(block, place))));
                           }));
    }));
  return totals;
}

int64_t likelyCostOf(scf::ForOp loop) {
  bool isGuarded = llvm::any_of(opsIn<scf::IfOp>(loop), [](scf::IfOp branch) {
    return !opsIn<LoopLikeOpInterface>(branch).empty();
  });
  return std::min<int64_t>(costOf(loop), INT32_MAX) / (isGuarded ? GuardedShare : 1);
}

// True if `loop` has been left only the iterations that the blocks leave over, or may have been.
bool share(scf::ForOp loop) {
  int64_t trips = tripCountOf(loop).value_or(0);
  if (!matchPattern(loop.getLowerBound(), m_Zero()) || !matchPattern(loop.getStep(), m_One()) ||
      !loop.getNumResults() || trips > INT32_MAX || !opsIn<CallbackOp>(loop).empty() ||
      llvm::any_of(
          loop.getRegionIterArgs(),
          [&](BlockArgument carried) { return versionsOfTally(loop, carried).size() < 2; }) ||
      classifyCarries(loop) || addsToOwnParts(loop))
    return false;
  Builder b(loop);
  Value elements = b.index(0);
  for (Value init : loop.getInitArgs()) {
    Value count = b.index(1);
    for (Value size : b.sizes(shapeOf(init)))
      count = b.mul(count, size);
    elements = b.add(elements, count);
  }
  int64_t cost = trips * likelyCostOf(loop);
  int64_t affordable = std::min(cost / CostForElement, MostElements);
  // What is left over takes one thread, so it should be no longer than a block.
  std::optional<int64_t> known = getConstantIntValue(elements);
  int64_t blocks = llvm::bit_floor<uint64_t>(
      std::min({known ? affordable / (*known + 1) : BlocksIfSizesVary, MostBlocks,
                cost / LeastBlockCost, int64_t(std::sqrt(trips))}));
  if (blocks < 2)
    return false;
  int64_t length = trips / blocks;
  Values start = concat(b.index(0), loop.getInitArgs());
  start = b.branch(
      b.less(elements, b.index(affordable / blocks)), ValueRange(start).getTypes(),
      [&] { return concat(b.index(blocks * length), runInBlocks(b, loop, blocks, length)); },
      [&] { return start; });
  loop.setLowerBound(start[0]);
  loop.getInitArgsMutable().assign(ValueRange(start).drop_front());
  return true;
}

struct ShareTallies : impl::ShareTalliesBase<ShareTallies> {
  void runOnOperation() override {
    getOperation().walk<WalkOrder::PreOrder>([](Operation *op) {
      auto loop = dyn_cast<scf::ForOp>(op);
      return isArrayOp(op) || (loop && share(loop)) ? WalkResult::skip() : WalkResult::advance();
    });
  }
};

} // namespace
} // namespace sar
