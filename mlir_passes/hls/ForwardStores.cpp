// A recurrence such as y[i] = a * y[i - 1] + x[i] would wait for the memory twice in each turn.
#include "hls/Layout.h"
#include "hls/Passes.h"
#include "support/Analysis.h"

namespace sar::hls {
#define GEN_PASS_DEF_FORWARDSTORES
#include "HlsPasses.h.inc"

namespace {

// The registers that one load may take.
constexpr int64_t MostTurns = 16;

// The op that changes `array` in `loop`, if that is one store in every turn.
AssignOp soleStore(Value array, scf::ForOp loop) {
  auto writers = llvm::filter_to_vector(array.getUsers(), [&](Operation *user) {
    return loop->isAncestor(user) && !isa<LoadOp>(user);
  });
  bool isSole = writers.size() == 1 && writers[0]->getParentOp() == loop && isOutside(array, loop);
  return isSole ? dyn_cast<AssignOp>(writers[0]) : nullptr;
}

// How many turns before `load` the `store` last wrote what it reads, if that is always the same.
std::optional<int64_t> turnsBetween(AssignOp store, LoadOp load, scf::ForOp loop) {
  bool isLater = store->isBeforeInBlock(load);
  if (isLater && sameValues(store.getIndices(), load.getIndices()))
    return 0;
  std::optional<int64_t> turns;
  for (auto [written, read] : llvm::zip(store.getIndices(), load.getIndices())) {
    Sum to(written), from(read);
    int64_t gap = to.offset - from.offset;
    auto varying =
        llvm::filter_to_vector<4>(to.terms, [&](Value term) { return !isOutside(term, loop); });
    if (to.terms != from.terms)
      return std::nullopt;
    if (varying == Values{loop.getInductionVar()} && !turns && gap > 0 && gap <= MostTurns)
      turns = gap;
    else if (!varying.empty() || gap)
      return std::nullopt;
  }
  return turns.value_or(!isLater);
}

// Returns the loop that takes the place of `loop`.
scf::ForOp forward(LoadOp load, scf::ForOp loop) {
  AssignOp store = isTensor(load.getSource()) ? nullptr : soleStore(load.getSource(), loop);
  std::optional<int64_t> turns = store ? turnsBetween(store, load, loop) : std::nullopt;
  if (!turns)
    return loop;
  Value stored = store.getValue();
  if (*turns) {
    // What the first turns read was stored before the loop. A load beyond its array is harmless.
    Builder b(loop);
    Values first;
    for (int64_t turn : llvm::seq(*turns)) {
      IRMapping mapping;
      mapping.map(loop.getInductionVar(), b.add(loop.getLowerBound(), turn));
      first.push_back(b.recompute(load, loop, mapping));
    }
    IRRewriter rewriter(b);
    loop = cast<scf::ForOp>(
        loop.replaceWithAdditionalYields(rewriter, first, false,
                                         [&](OpBuilder &, Location, ArrayRef<BlockArgument> queue) {
                                           return SmallVector<Value>(
                                               concat(queue.drop_front(), store.getValue()));
                                         })
            ->getOperation());
    stored = loop.getRegionIterArgs().take_back(*turns)[0];
  }
  load.replaceAllUsesWith(stored);
  load.erase();
  return loop;
}

struct ForwardStores : impl::ForwardStoresBase<ForwardStores> {
  void runOnOperation() override {
    for (scf::ForOp loop : opsIn<scf::ForOp>(getOperation()))
      if (getConstantIntValue(loop.getStep()) == 1)
        for (LoadOp load : llvm::to_vector(loop.getOps<LoadOp>()))
          loop = forward(load, loop);
  }
};

} // namespace
} // namespace sar::hls
