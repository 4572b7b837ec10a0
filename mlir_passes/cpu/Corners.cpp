#include "cpu/Corners.h"

#include "support/Analysis.h"

namespace sar {
namespace {

// Within these an index cannot wrap round between one corner and another.
constexpr int64_t LongestAxis = int64_t(1) << 32, LongestStride = 1 << 24;
constexpr double SteepestSlope = 1 << 28;

bool isIndexOf(Value value, Operation *loop) {
  return isa<MapOp>(loop) ? llvm::is_contained(indicesOf(loop), value)
                          : loopCountedBy(value) == loop;
}

} // namespace

// How much `value` can change for a step on each axis. Infinite unless it is linear.
double Corners::slopeOf(Value value, int depth) {
  if (isOutside(value, loop) || getConstantIntValue(value))
    return 0;
  if (isIndexOf(value, loop))
    return 1;
  Operation *op = value.getDefiningOp();
  if (!depth || !isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return INFINITY;
  double left = slopeOf(op->getOperand(0), depth - 1),
         right = slopeOf(op->getOperand(1), depth - 1);
  if (!isa<arith::MulIOp>(op) || left + right == 0)
    return left + right;
  if (left && right)
    return INFINITY;
  Value factor = op->getOperand(left ? 1 : 0);
  std::optional<int64_t> known = getConstantIntValue(factor);
  if (!known)
    strides.insert(factor);
  return (left + right) * std::max(std::abs(double(known.value_or(LongestStride))), 1.0);
}

bool Corners::stepsEvenly(Value index) {
  return index.getType().isInteger(64) && slopeOf(index) <= SteepestSlope;
}

bool Corners::addCondition(Value condition) {
  if (auto both = condition.getDefiningOp<arith::AndIOp>(); both && !isOutside(condition, loop))
    return addCondition(both.getLhs()) && addCondition(both.getRhs());
  auto test = condition.getDefiningOp<arith::CmpIOp>();
  bool isDecided = isOutside(condition, loop) ||
                   (test &&
                    llvm::is_contained({arith::CmpIPredicate::slt, arith::CmpIPredicate::sge},
                                       test.getPredicate()) &&
                    stepsEvenly(test.getLhs()) && slopeOf(test.getRhs()) == 0);
  if (isDecided)
    conditions.insert(condition);
  return isDecided;
}

// The limits of an index are sizes, so one that wraps round ends up beyond them.
bool Corners::addCheck(CheckOp check) {
  auto raises = check->getAttrOfType<StringAttr>("sar.raises");
  return (isOutside(check.getOk(), loop) || (raises && raises == "IndexError")) &&
         addCondition(check.getOk());
}

bool Corners::addNonNegative(Value index) {
  return stepsEvenly(index) && (nonNegatives.insert(index), true);
}

Value Corners::valueAt(Builder &b, Value value, IRMapping &corner) {
  if (!isOutside(value, loop) && !corner.contains(value)) {
    for (Value operand : value.getDefiningOp()->getOperands())
      valueAt(b, operand, corner);
    b.clone(*value.getDefiningOp(), corner);
  }
  return corner.lookupOrDefault(value);
}

Value Corners::allHold() {
  Builder b(loop);
  auto counted = dyn_cast<scf::ForOp>(loop);
  Value first = counted ? counted.getLowerBound() : b.index(0);
  Values ends = counted ? Values{counted.getUpperBound()} : b.sizes(domainOf(loop));
  Value holds = b.integer(b.getI1Type(), 1);
  auto require = [&](Value condition) { holds = b.both(holds, condition); };
  auto isBelow = [&](Value value, int64_t limit) {
    return b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, value, b.index(limit));
  };
  for (Value end : ends)
    require(isBelow(b.sub(end, first), LongestAxis));
  IRMapping anywhere;
  for (Value stride : strides)
    require(isBelow(b.add(valueAt(b, stride, anywhere), LongestStride), 2 * LongestStride));
  for (unsigned number : llvm::seq(1u << ends.size())) {
    IRMapping corner;
    for (auto [axis, end] : llvm::enumerate(ends))
      corner.map(indicesOf(loop)[axis], number >> axis & 1 ? b.add(end, -1) : first);
    for (Value condition : conditions)
      require(valueAt(b, condition, corner));
    for (Value index : nonNegatives)
      require(b.less(b.index(-1), valueAt(b, index, corner)));
  }
  return holds;
}

} // namespace sar
