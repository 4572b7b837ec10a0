// An unrolled `out[i, 0] += ...` reads back each sum that it stores. The sum stays a scalar
// instead.
#include "transforms/Simplify.h"

#include "support/Analysis.h"

namespace sar {
namespace {

// The stores that are looked past, so that a long chain takes no quadratic time.
constexpr int Furthest = 64;

// The latest store to `place` that `version` has seen, if all the later ones went elsewhere.
StoreOp latestStoreTo(Value version, ValueRange place) {
  for (int distance = 0; distance < Furthest; ++distance) {
    auto store = version.getDefiningOp<StoreOp>();
    if (!store || sameValues(store.getIndices(), place))
      return store;
    if (!areApart(store.getIndices(), place))
      break;
    version = store.getDest();
  }
  return {};
}

LogicalResult forwardStore(LoadOp load, PatternRewriter &rewriter) {
  StoreOp store = latestStoreTo(load.getSource(), load.getIndices());
  if (!store)
    return failure();
  rewriter.replaceOp(load, store.getValue());
  return success();
}

LogicalResult dropOverwritten(StoreOp store, PatternRewriter &rewriter) {
  StoreOp earlier = latestStoreTo(store.getDest(), store.getIndices());
  if (!earlier || earlier->getBlock() != store->getBlock())
    return failure();
  for (StoreOp next = store; next != earlier; next = next.getDest().getDefiningOp<StoreOp>())
    for (Operation *user : next.getDest().getUsers())
      if (auto load = dyn_cast<LoadOp>(user);
          load ? !areApart(load.getIndices(), store.getIndices()) : user != next)
        return failure();
  rewriter.replaceOp(earlier, earlier.getDest());
  return success();
}

} // namespace

void addStorePatterns(RewritePatternSet &patterns) {
  patterns.add(forwardStore).add(dropOverwritten);
}

} // namespace sar
