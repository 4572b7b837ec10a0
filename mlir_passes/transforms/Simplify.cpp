// The order of simplifications, and the rewrites that make an array op unnecessary.
#include "transforms/Simplify.h"

#include "Passes.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "support/Analysis.h"
#include "support/Builder.h"

namespace sar {
#define GEN_PASS_DEF_SIMPLIFY
#include "Passes.h.inc"

namespace {

LogicalResult removeCopy(MapOp map, PatternRewriter &rewriter) {
  auto load = yieldedBy(map)[0].getDefiningOp<LoadOp>();
  if (!load || load.getSource().getType() != map.getType() || !isPointwise(map, load) ||
      canFail(map))
    return failure();
  rewriter.replaceOp(map, load.getSource());
  return success();
}

bool isEmpty(Operation *op) { return llvm::is_contained(domainOf(op), Extent(0)); }

LogicalResult removeEmptyMap(MapOp map, PatternRewriter &rewriter) {
  if (!isEmpty(map))
    return failure();
  rewriter.replaceOpWithNewOp<EmptyOp>(map, map.getType(), map.getDynamicSizes());
  return success();
}

LogicalResult removeEmptyScatter(ScatterOp scatter, PatternRewriter &rewriter) {
  if (!isEmpty(scatter))
    return failure();
  rewriter.replaceOp(scatter, scatter.getDest());
  return success();
}

// A scatter that writes every element once does not need the old ones. As a map, it fuses.
LogicalResult coverWithMap(ScatterOp scatter, PatternRewriter &rewriter) {
  Shape domain = domainOf(scatter), shape = shapeOf(scatter.getDest());
  SmallVector<int> axisOf(domain.size(), -1);
  for (auto [axis, index] : llvm::enumerate(placeOf(scatter))) {
    if (shape[axis] == 1 && matchPattern(index, m_Zero()))
      continue;
    auto *walker = llvm::find(indicesOf(scatter), index);
    size_t number = walker - indicesOf(scatter).begin();
    if (number == domain.size() || domain[number] != shape[axis] || axisOf[number] >= 0)
      return failure();
    axisOf[number] = axis;
  }
  for (auto [extent, axis] : llvm::zip(domain, axisOf))
    if (axis < 0 && extent != 1)
      return failure();

  Builder b(scatter);
  b.setListener(rewriter.getListener());
  MapOp map = b.mapLike(scatter.getDest(), [&](ValueRange place) {
    auto indices =
        llvm::map_to_vector(axisOf, [&](int axis) { return axis < 0 ? b.index(0) : place[axis]; });
    return b.evaluate(scatter, indices)[0];
  });
  rewriter.replaceOp(scatter, map);
  return success();
}

} // namespace

void simplify(func::FuncOp kernel) {
  MLIRContext *context = kernel.getContext();
  RewritePatternSet rewrites(context);
  for (RegisteredOperationName op : context->getRegisteredOperations())
    op.getCanonicalizationPatterns(rewrites, context);
  rewrites.add(removeCopy).add(removeEmptyMap).add(removeEmptyScatter).add(coverWithMap);
  addNarrowingPatterns(rewrites);
  FrozenRewritePatternSet patterns(std::move(rewrites));
  auto tidy = [&] {
    (void)applyPatternsGreedily(kernel, patterns, GreedyRewriteConfig().setUseTopDownTraversal());
    IRRewriter rewriter(context);
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, kernel);
  };

  tidy();
  inlineViews(kernel);
  tidy();
  fuseSingleUses(kernel);
  tidy();
  // Only a fused map shows what it really costs to compute twice.
  recomputeCheapMaps(kernel);
  fuseSingleUses(kernel);
  tidy();
}

namespace {
struct Simplify : impl::SimplifyBase<Simplify> {
  void runOnOperation() override { simplify(getOperation()); }
};
} // namespace

} // namespace sar
