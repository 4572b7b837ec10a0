// Python's integers and NumPy's sums have 64 bits. Where fewer will do, a vector has more lanes.
#include "transforms/Simplify.h"

#include "support/Analysis.h"
#include "support/Builder.h"
#include "transforms/Bounds.h"

namespace sar {
namespace {

// NumPy compares narrow integers with a Python one exactly, which the frontend does in 64 bits. One
// that does not fit their type gives the same answer for them all.
LogicalResult narrowComparison(arith::CmpIOp test, PatternRewriter &rewriter) {
  using enum arith::CmpIPredicate;
  Operation *owner = enclosingArrayOp(test);
  int side = owner && isOutside(test.getLhs(), owner);
  Operation *widening = test->getOperand(side).getDefiningOp();
  Value limit = test->getOperand(1 - side);
  if (!isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp>(widening) || !owner ||
      !isOutside(limit, owner) || test.getPredicate() >= ult ||
      !llvm::all_of(widening->getUsers(), llvm::IsaPred<arith::CmpIOp>))
    return failure();
  Value narrow = widening->getOperand(0);
  if (!narrow.getType().isInteger(8) && !narrow.getType().isInteger(16))
    return failure();

  auto compare = [&](Builder &b, arith::CmpIPredicate predicate, Value element, Value other) {
    return b.createOrFold<arith::CmpIOp>(predicate, side ? other : element, side ? element : other);
  };
  Builder before(owner, rewriter), b(test, rewriter);
  Value cut = before.createOrFold<arith::TruncIOp>(narrow.getType(), limit);
  Operation *back = before.clone(*widening);
  back->setOperand(0, cut);
  arith::CmpIPredicate predicate = test.getPredicate();
  Value forAll = compare(before, predicate, before.integer(limit.getType(), 0), limit);
  if (isa<arith::ExtUIOp>(widening))
    predicate = asUnsigned(predicate);
  rewriter.replaceOp(test, b.select(before.equal(limit, back->getResult(0)),
                                    compare(b, predicate, narrow, cut), forAll));
  return success();
}

constexpr int64_t ShortestSummedRow = 32;

// A reduction of small terms, such as a count, is made in the narrowest type that holds it.
LogicalResult narrowSum(ReduceOp sum, PatternRewriter &rewriter) {
  auto terms = sum.getInput().getDefiningOp<MapOp>();
  Extent length = shapeOf(sum.getInput())[sum.getAxis()];
  Type wide = elementOf(sum);
  if (!terms || !wide.isInteger() || !length.isStatic() || length.getSize() < 2)
    return failure();
  // Such rows are better joined, and then summed as one.
  if (length.getSize() < ShortestSummedRow &&
      llvm::any_of(sum->getUsers(), llvm::IsaPred<ReduceOp>))
    return failure();
  Bounds::Interval range = Bounds().ofElements(sum);
  if (!Bounds::Interval{INT32_MIN, INT32_MAX}.holds(range))
    return failure();
  bool needsSign = range.low >= 0 && (sum.getKind() == "min" || sum.getKind() == "max");
  Type narrow = rewriter.getIntegerType(
      std::max<int>(llvm::PowerOf2Ceil(range.bits() + needsSign), sum.getKind() == "add" ? 16 : 8));
  if (bytesOf(narrow) >= bytesOf(wide))
    return failure();

  Builder b(sum, rewriter);
  Value cut = b.map(shapeOf(terms), narrow, [&](ValueRange index) {
    return b.create<arith::TruncIOp>(narrow, b.load(terms, index));
  });
  Value total = b.lineOpLike(sum, cut, sum.getAxis());
  rewriter.replaceOp(sum, b.map(shapeOf(total), wide, [&](ValueRange index) {
    return b.widen(b.load(total, index), wide, range.low < 0);
  }));
  return success();
}

// A constant that a float of `type` holds exactly, as it does the neighbouring integers.
std::optional<int64_t> asSmallConstant(Value value, Type type) {
  std::optional<int64_t> constant = getConstantIntValue(value);
  int bits = cast<FloatType>(type).getFPMantissaWidth();
  return constant && llvm::isIntN(bits, *constant) ? constant : std::nullopt;
}

// `value` as a choice between `from` and a constant limit.
struct Clamp {
  Value from, limit;
  bool isFloor;
};

std::optional<Clamp> asClamp(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<arith::MinSIOp, arith::MaxSIOp>(op))
    return Clamp{op->getOperand(0), op->getOperand(1), isa<arith::MaxSIOp>(op)};
  auto choice = dyn_cast_or_null<arith::SelectOp>(op);
  std::optional<bool> isFloor = choice ? choosesGreater(choice) : std::nullopt;
  if (!isFloor)
    return std::nullopt;
  Operation *test = choice.getCondition().getDefiningOp();
  return Clamp{test->getOperand(0), test->getOperand(1), *isFloor};
}

// A quantiser, such as `max(-7, min(7, int(x)))`, clamps its floats instead.
LogicalResult clampFirst(arith::TruncIOp cut, PatternRewriter &rewriter) {
  std::optional<Clamp> outer = asClamp(cut.getIn()), inner = outer ? asClamp(outer->from) : outer;
  auto conversion = inner ? inner->from.getDefiningOp<arith::FPToSIOp>() : arith::FPToSIOp();
  if (!conversion || !conversion.getType().isInteger(64) || inner->isFloor == outer->isFloor ||
      !enclosingArrayOp(cut))
    return failure();
  Value x = conversion.getIn();
  for (Value limit : {inner->limit, outer->limit})
    if (!llvm::isInt<32>(asSmallConstant(limit, x.getType()).value_or(INT64_MAX)))
      return failure();

  using enum arith::CmpFPredicate;
  Builder b(cut, rewriter);
  for (const Clamp &clamp : {*inner, *outer}) {
    Value limit = b.real(x.getType(), *getConstantIntValue(clamp.limit));
    x = b.select(b.create<arith::CmpFOp>(clamp.isFloor ? OGT : OLT, x, limit), x, limit);
  }
  Value word = b.create<arith::FPToSIOp>(b.getI32Type(), x);
  rewriter.replaceOp(
      cut, cut.getType().isInteger(32) ? word : b.create<arith::TruncIOp>(cut.getType(), word));
  return success();
}

// Whether all the bits of `value` are needed only to report a failure.
bool isOnlyCompared(Value value, bool mayShift = true) {
  return llvm::all_of(value.getUsers(), [&](Operation *user) {
    return isa<arith::CmpIOp, arith::TruncIOp, CheckOp>(user) ||
           (mayShift && isa<arith::AddIOp>(user) && getConstantIntValue(user->getOperand(1)) &&
            isOnlyCompared(user->getResult(0), false));
  });
}

// Whether `int(x)` fits a narrow type or an axis is asked of x. A tap's shift cannot wrap it round.
LogicalResult compareFirst(arith::CmpIOp test, PatternRewriter &rewriter) {
  using enum arith::CmpIPredicate;
  auto [whole, shift] = asShifted(test.getLhs());
  auto conversion = whole ? whole.getDefiningOp<arith::FPToSIOp>() : arith::FPToSIOp();
  std::optional<int64_t> limit = getConstantIntValue(test.getRhs());
  if (!conversion || !conversion.getType().isInteger(64) || !enclosingArrayOp(test) ||
      !llvm::is_contained({sge, sle, slt}, test.getPredicate()) || !isOnlyCompared(conversion) ||
      !limit || !llvm::isInt<48>(*limit) || !llvm::isUInt<9>(shift))
    return failure();
  Value x = conversion.getIn();
  bool isFloor = test.getPredicate() == sge;
  *limit -= shift + (test.getPredicate() == slt);
  if (isFloor ? *limit > 0 : *limit < 0)
    return failure();

  // Truncation brings everything short of the next integer within the limit.
  APFloat beyond(double(*limit + (isFloor ? -1 : 1)));
  bool isRounded;
  beyond.convert(cast<FloatType>(x.getType()).getFloatSemantics(),
                 isFloor ? APFloat::rmTowardNegative : APFloat::rmTowardPositive, &isRounded);
  Builder b(test, rewriter);
  rewriter.replaceOpWithNewOp<arith::CmpFOp>(
      test, isFloor ? arith::CmpFPredicate::OGT : arith::CmpFPredicate::OLT, x,
      b.real(x.getType(), beyond.convertToDouble()));
  return success();
}

} // namespace

void addIntegerPatterns(RewritePatternSet &patterns) {
  patterns.add(narrowComparison).add(narrowSum).add(clampFirst).add(compareFirst);
}

} // namespace sar
