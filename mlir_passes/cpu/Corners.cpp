#include "cpu/Corners.h"

#include "support/Analysis.h"

namespace sar {
namespace {

using arith::CmpIPredicate;
using matchers::m_Any;

// Within these an index cannot wrap round between one corner and another, nor a sum overflow.
constexpr int64_t LongestAxis = int64_t(1) << 32, LongestStride = 1 << 24,
                  LargestTerm = int64_t(1) << 61;
constexpr double SteepestSlope = 1 << 28;
// Each axis doubles the corners.
constexpr size_t MostAxes = 4;

} // namespace

bool countsFromEnd(arith::SelectOp choice) {
  auto test = choice.getCondition().getDefiningOp<arith::CmpIOp>();
  return test && test.getPredicate() == CmpIPredicate::slt &&
         test.getLhs() == choice.getFalseValue() && matchPattern(test.getRhs(), m_Zero()) &&
         choice.getTrueValue().getDefiningOp<arith::AddIOp>();
}

bool Corners::isAxis(Value value) {
  scf::ForOp loop = loopCountedBy(value);
  bool isEven = isa<MapOp>(nest) ? llvm::is_contained(indicesOf(nest), value)
                                 : loop && matchPattern(loop.getStep(), m_One()) &&
                                       isOutside(loop.getLowerBound(), nest) &&
                                       isOutside(loop.getUpperBound(), nest);
  if (isEven && axes.size() < MostAxes)
    axes.insert(value);
  return axes.contains(value);
}

// How much `value` can change for a step on each axis. Infinite unless it is linear.
double Corners::slopeOf(Value value, int depth) {
  if (isOutside(value, nest) || getConstantIntValue(value))
    return 0;
  if (isAxis(value))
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
  if (!known && left + right < INFINITY)
    strides.insert(factor);
  return (left + right) * std::max(std::abs(double(known.value_or(LongestStride))), 1.0);
}

bool Corners::stepsEvenly(Value index) {
  return index.getType().isInteger(64) && slopeOf(index) <= SteepestSlope;
}

// The limits of an index are sizes, so one that wraps round ends up beyond them.
bool Corners::addLimits(Value condition) {
  if (isOutside(condition, nest))
    return true;
  if (auto both = condition.getDefiningOp<arith::AndIOp>())
    return addLimits(both.getLhs()) && addLimits(both.getRhs());
  auto test = condition.getDefiningOp<arith::CmpIOp>();
  return test &&
         llvm::is_contained({CmpIPredicate::slt, CmpIPredicate::sge}, test.getPredicate()) &&
         stepsEvenly(test.getLhs()) && slopeOf(test.getRhs()) == 0;
}

// sarjit/lowering/overflow.py tests the signs in a sum, and the size of a product in floats.
bool Corners::addNoOverflow(Value condition) {
  Values found(4);
  auto flip = [&](int first) {
    return m_Op<arith::XOrIOp>(m_Any(&found[first]), m_Any(&found[first + 1]));
  };
  if (matchPattern(condition,
                   m_Op<arith::CmpIOp>(m_Op<arith::AndIOp>(flip(0), flip(2)), m_Zero()))) {
    if (!llvm::all_of(found, [&](Value term) { return stepsEvenly(term); }))
      return false;
    return terms.insert_range(found), true;
  }
  auto product = m_Op<math::AbsFOp>(m_Op<arith::MulFOp>(m_Any(&found[0]), m_Any(&found[1])));
  if (!matchPattern(condition,
                    m_Op<arith::XOrIOp>(m_Op<arith::CmpFOp>(product, m_Constant()), m_One())))
    return false;
  if (isOutside(found[0], nest))
    std::swap(found[0], found[1]);
  auto varying = found[0].getDefiningOp<arith::SIToFPOp>();
  if (!varying || !isOutside(found[1], nest) || !stepsEvenly(varying.getIn()))
    return false;
  return terms.insert(varying.getIn()), true;
}

bool Corners::add(CheckOp check) {
  auto raises = check->getAttrOfType<StringAttr>("sar.raises");
  bool isDecided = isOutside(check.getOk(), nest) ||
                   (raises && raises == "IndexError" && addLimits(check.getOk())) ||
                   (raises && raises == "OverflowError" && addNoOverflow(check.getOk()));
  if (isDecided)
    checks.push_back(check);
  return isDecided;
}

bool Corners::addWraps() {
  wraps = llvm::filter_to_vector(opsIn<arith::SelectOp>(nest), [&](arith::SelectOp choice) {
    return countsFromEnd(choice) && stepsEvenly(choice.getFalseValue());
  });
  return !wraps.empty();
}

Value Corners::allHold() {
  Builder b(nest);
  Value holds = b.integer(b.getI1Type(), 1);
  auto also = [&](Value condition) { holds = b.both(holds, condition); };
  auto alsoWithin = [&](Value value, int64_t least, int64_t end) {
    also(b.createOrFold<arith::CmpIOp>(CmpIPredicate::ult, b.add(value, -least),
                                       b.index(end - least)));
  };
  llvm::for_each(others, also);
  SmallVector<std::array<Value, 2>> ends;
  for (Value axis : axes) {
    scf::ForOp loop = loopCountedBy(axis);
    Value first = loop ? loop.getLowerBound() : b.index(0);
    Value end = loop ? loop.getUpperBound()
                     : b.size(domainOf(nest)[cast<BlockArgument>(axis).getArgNumber()]);
    alsoWithin(b.sub(end, first), 0, LongestAxis);
    ends.push_back({first, b.add(end, -1)});
  }
  IRMapping anywhere;
  for (Value stride : strides)
    alsoWithin(b.recompute(stride, nest, anywhere), -LongestStride, LongestStride);
  for (unsigned number : llvm::seq(1u << axes.size())) {
    IRMapping corner;
    for (auto [place, axis] : llvm::enumerate(axes))
      corner.map(axis, ends[place][number >> place & 1]);
    for (CheckOp check : checks)
      also(b.recompute(check.getOk(), nest, corner));
    for (arith::SelectOp wrap : wraps)
      also(b.less(b.index(-1), b.recompute(wrap.getFalseValue(), nest, corner)));
    for (Value term : terms)
      alsoWithin(b.recompute(term, nest, corner), -LargestTerm, LargestTerm);
  }
  return holds;
}

Operation *Corners::makeCopy() {
  IRMapping twins;
  Operation *copy = Builder(nest).clone(*nest, twins);
  for (arith::SelectOp wrap : wraps) {
    auto twin = cast<arith::SelectOp>(twins.lookup(wrap.getOperation()));
    twin.replaceAllUsesWith(twin.getFalseValue());
  }
  for (CheckOp check : checks)
    twins.lookup(check.getOperation())->erase();
  eraseDeadOps(copy);
  return copy;
}

void Corners::prefer(Operation *copy) {
  Builder b(nest);
  auto branch = b.create<scf::IfOp>(nest->getResultTypes(), allHold(), true, true);
  nest->replaceAllUsesWith(branch);
  nest->setAttr(FallbackAttr, b.getUnitAttr());
  for (auto [side, version] : llvm::zip(branch->getRegions(), std::array{copy, nest})) {
    version->moveBefore(&side.front(), side.front().end());
    b.setInsertionPointAfter(version);
    b.create<scf::YieldOp>(version->getResults());
  }
}

} // namespace sar
