// The order of simplifications, and the rewrites that make an array op unnecessary.
#include "transforms/Simplify.h"

#include "Passes.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "support/Analysis.h"
#include "support/Builder.h"
#include "support/Combine.h"
#include "support/Digits.h"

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

// A column times a row, as in `f @ np.ones((1, n))`, is a broadcast.
LogicalResult reduceOneTerm(ReduceOp reduce, PatternRewriter &rewriter) {
  if (shapeOf(reduce.getInput())[reduce.getAxis()] != 1)
    return failure();
  Builder b(reduce, rewriter);
  Type element = elementOf(reduce);
  rewriter.replaceOp(reduce, b.mapLike(reduce, [&](ValueRange indices) {
    Values place(indices);
    place.insert(place.begin() + reduce.getAxis(), b.index(0));
    Values none = identityOf(b, reduce.getKind(), partOf(element), partCount(element));
    return b.join(combine(b, reduce.getKind(), none, b.split(b.load(reduce.getInput(), place))));
  }));
  return success();
}

// `(index + shift) % period`, as a roll writes it for an index below the period.
struct Roll {
  Value index;
  int64_t shift, period;

  static std::optional<Roll> of(Value value) {
    auto choice = value.getDefiningOp<arith::SelectOp>();
    auto test = choice ? choice.getCondition().getDefiningOp<arith::CmpIOp>() : arith::CmpIOp();
    Value index;
    APInt shift, period, wrapped;
    if (!test || test.getPredicate() != arith::CmpIPredicate::slt ||
        test.getLhs() != choice.getTrueValue() ||
        !matchPattern(test.getRhs(), m_ConstantInt(&period)) ||
        !matchPattern(test.getLhs(),
                      m_Op<arith::AddIOp>(matchers::m_Any(&index), m_ConstantInt(&shift))) ||
        !matchPattern(choice.getFalseValue(),
                      m_Op<arith::AddIOp>(matchers::m_Val(index), m_ConstantInt(&wrapped))) ||
        !period.isStrictlyPositive() || shift.uge(period) || wrapped != shift - period)
      return std::nullopt;
    return Roll{index, shift.getSExtValue(), period.getSExtValue()};
  }
};

// Two rolls are one, or none, as between a centred FFT and its inverse.
LogicalResult joinRolls(arith::SelectOp choice, PatternRewriter &rewriter) {
  std::optional<Roll> outer = Roll::of(choice), inner = outer ? Roll::of(outer->index) : outer;
  auto index = inner ? dyn_cast<BlockArgument>(inner->index) : BlockArgument();
  auto map = index ? dyn_cast<MapOp>(index.getOwner()->getParentOp()) : MapOp();
  if (!map || inner->period != outer->period ||
      domainOf(map)[index.getArgNumber()] != outer->period)
    return failure();
  Builder b(choice, rewriter);
  int64_t shift = (inner->shift + outer->shift) % outer->period;
  Value moved = b.add(index, shift);
  rewriter.replaceOp(choice, shift ? b.select(b.less(moved, b.index(outer->period)), moved,
                                              b.add(index, shift - outer->period))
                                   : index);
  return success();
}

// `x / n * n + x % n`, as when a reshaped array is flattened again.
LogicalResult joinDigits(arith::AddIOp sum, PatternRewriter &rewriter) {
  auto rows = sum.getLhs().getDefiningOp<arith::MulIOp>();
  std::optional<int64_t> radix = rows ? getConstantIntValue(rows.getRhs()) : std::nullopt;
  Value whole = radix > 0 ? undivided(rows.getLhs(), sum.getRhs(), *radix) : Value();
  if (!whole)
    return failure();
  rewriter.replaceOp(sum, whole);
  return success();
}

// MLIR's hash of an op leaves out its regions, so each map would be compared with every other. For
// the while, maps are marked with a hash of what they compute.
void mergeDuplicates(func::FuncOp kernel) {
  constexpr StringLiteral Mark = "sar.hash";
  IRRewriter rewriter(kernel.getContext());
  DenseMap<Operation *, size_t> hashes;
  kernel.walk([&](Operation *op) {
    size_t inputs = 0; // a sum, since operands may commute
    for (Value operand : op->getOperands())
      if (auto argument = dyn_cast<BlockArgument>(operand))
        inputs += llvm::hash_combine(argument.getArgNumber(), argument.getType());
      else
        inputs += hashes.lookup(operand.getDefiningOp());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        inputs += hashes.lookup(&block.back());
    hashes[op] = llvm::hash_combine(op->getName(), op->hashProperties(), inputs);
    if (isa<MapOp>(op))
      op->setDiscardableAttr(Mark, rewriter.getI64IntegerAttr(hashes[op]));
  });
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, kernel);
  kernel.walk([&](MapOp map) { map->removeDiscardableAttr(Mark); });
}

} // namespace

void simplify(func::FuncOp kernel) {
  MLIRContext *context = kernel.getContext();
  RewritePatternSet rewrites(context);
  for (RegisteredOperationName op : context->getRegisteredOperations())
    op.getCanonicalizationPatterns(rewrites, context);
  rewrites.add(removeCopy)
      .add(removeEmptyMap)
      .add(reduceOneTerm)
      .add(joinRolls)
      .add(joinDigits)
      .add(removeEmptyScatter);
  addScatterPatterns(rewrites);
  addStorePatterns(rewrites);
  addNarrowingPatterns(rewrites);
  addIntegerPatterns(rewrites);
  FrozenRewritePatternSet patterns(std::move(rewrites));
  auto tidy = [&] {
    (void)applyPatternsGreedily(kernel, patterns, GreedyRewriteConfig().setUseTopDownTraversal());
    mergeDuplicates(kernel);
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
