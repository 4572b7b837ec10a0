// The part of an array that a loop touches: a stretch of an axis in each iteration, or one column.
#include "transforms/Loops.h"

#include "support/Analysis.h"
#include "transforms/Bounds.h"

#include <map>

namespace sar {
namespace {

// An index is taken apart only so far, and only while its sums are far from wrapping round.
constexpr int DeepestSum = 8;
constexpr Bounds::Wide LargestTerm = Bounds::Wide(1) << 40;

// How many values `index` takes from zero up, as the counter of a loop or the place in a line.
Value countOf(Value index) {
  if (scf::ForOp loop = loopCountedBy(index))
    return matchPattern(loop.getLowerBound(), m_Zero()) ? loop.getUpperBound() : Value();
  if (auto sum = index.getDefiningOp<arith::AddIOp>()) {
    // The start of a segment, and a place in what is left of the line.
    Value count = countOf(sum.getRhs()), whole;
    auto start = sum.getLhs().getDefiningOp<arith::MulIOp>();
    bool isSegment =
        count && start && isa<SweepOp>(start.getLhs().getParentBlock()->getParentOp()) &&
        isa<BlockArgument>(start.getLhs()) && getConstantIntValue(start.getRhs()) > 0 &&
        matchPattern(count, m_Op<arith::MinSIOp>(m_Op<arith::SubIOp>(matchers::m_Any(&whole),
                                                                     matchers::m_Val(sum.getLhs())),
                                                 m_Constant()));
    return isSegment ? whole : Value();
  }
  auto argument = dyn_cast<BlockArgument>(index);
  Operation *owner = index.getParentBlock()->getParentOp();
  return argument && isArrayOp(owner) ? domainOf(owner)[argument.getArgNumber()].getScalar()
                                      : Value();
}

// A multiple of the loop's counter, multiples of values from outside, and something within `rest`.
// Or the counter times a `pitch` that is only known as the kernel runs, and a column below `width`.
struct Stretch {
  bool add(Value value, Bounds::Wide factor, int depth = DeepestSum) {
    Operation *op = value.getDefiningOp();
    bool isConstant = matchPattern(value, m_Constant());
    if (factor > LargestTerm || factor < -LargestTerm)
      return false;
    if (value == loop.getInductionVar())
      return step += factor, true;
    if (!isConstant && isOutside(value, loop))
      return fixed[value.getAsOpaquePointer()] += factor, true;
    if (factor == 1 && (addRows(op) || addColumn(value)))
      return true;
    if (depth && isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op))
      return add(op->getOperand(0), factor, depth - 1) &&
             add(op->getOperand(1), isa<arith::AddIOp>(op) ? factor : -factor, depth - 1);
    if (depth && isa_and_nonnull<arith::MulIOp>(op) && getConstantIntValue(op->getOperand(1)))
      return add(op->getOperand(0), factor * *getConstantIntValue(op->getOperand(1)), depth - 1);
    auto [low, high] = rangeOf(value);
    rest.low += factor * (factor > 0 ? low : high), rest.high += factor * (factor > 0 ? high : low);
    return -LargestTerm < low && high < LargestTerm;
  }

  bool addRows(Operation *product) {
    if (pitch || !isa_and_nonnull<arith::MulIOp>(product))
      return false;
    Value rows = product->getOperand(0), length = product->getOperand(1);
    if (isOutside(rows, loop))
      std::swap(rows, length);
    auto [counter, shift] = asShifted(rows);
    if (counter != loop.getInductionVar() || !isOutside(length, loop) ||
        matchPattern(length, m_Constant()))
      return false;
    return pitch = length, fixed[length.getAsOpaquePointer()] += shift, true;
  }

  bool addColumn(Value column) {
    Value count = width ? Value() : countOf(column);
    if (!count || Bounds().of(count).high < LargestTerm)
      return false;
    auto [base, excess] = asShifted(withoutFloor(count, IntegerAttr::get(count.getType(), 0)));
    return width = base, rest.high += excess, true;
  }

  static Bounds::Interval rangeOf(Value value) {
    auto index = dyn_cast<BlockArgument>(value);
    Operation *owner = value.getParentBlock()->getParentOp();
    if (!index || !(isArrayOp(owner) || isa<SweepOp>(owner)))
      return Bounds().of(value);
    Extent extent = domainOf(owner)[index.getArgNumber()];
    if (extent.isStatic())
      return {0, std::max<int64_t>(extent.getSize() - 1, 0)};
    if (isa<EmitOp, MapOp>(owner) && indicesOf(owner).size() == 1)
      return {0, Bounds().of(owner->getOperand(0)).high - 1};
    return {};
  }

  scf::ForOp loop;
  Bounds::Wide step = 0;
  std::map<void *, Bounds::Wide> fixed;
  Bounds::Interval rest{0, 0};
  Value pitch, width;
};

bool areInOwnStretch(ArrayRef<ValueRange> places, size_t axis, scf::ForOp loop, int64_t widest) {
  std::optional<Stretch> all;
  for (ValueRange place : places) {
    Stretch each{loop};
    if (!each.add(place[axis], 1) || each.pitch != each.width ||
        (all && (each.step != all->step || each.fixed != all->fixed || each.pitch != all->pitch)))
      return false;
    all = all.value_or(each);
    all->rest = {std::min(all->rest.low, each.rest.low), std::max(all->rest.high, each.rest.high)};
  }
  int64_t stride = getConstantIntValue(loop.getStep()).value_or(1);
  Bounds::Wide reach = all->rest.high - all->rest.low;
  if (all->pitch)
    return !all->step && reach <= 0;
  return stride < LargestTerm && reach < widest && reach < std::max(all->step, -all->step) * stride;
}

// As with rows i and n - 1 - i, for i below n / 2.
bool areInOwnHalves(ArrayRef<ValueRange> places, size_t axis, scf::ForOp loop) {
  SmallVector<ValueRange> halves[2];
  for (ValueRange place : places)
    halves[!sameValue(place[axis], places[0][axis])].push_back(place.slice(axis, 1));
  if (!areApartInEachIteration(halves[0], loop) || !areApartInEachIteration(halves[1], loop))
    return false;
  Bounds::Interval one = Bounds().of(halves[0][0][0]), other = Bounds().of(halves[1][0][0]);
  return one.high < other.low || other.high < one.low;
}

} // namespace

bool areInOwnParts(ArrayRef<ValueRange> places, scf::ForOp loop, int64_t widest) {
  return areApartInEachIteration(places, loop) ||
         (!places.empty() && llvm::any_of(llvm::seq(places[0].size()), [&](size_t axis) {
           return areInOwnStretch(places, axis, loop, widest) || areInOwnHalves(places, axis, loop);
         }));
}

bool isInOneColumn(Value array, ValueRange place, scf::ForOp loop) {
  return place.size() > 1 && shapeOf(array).back().estimate() > ShortRow &&
         isOutside(place.back(), loop);
}

} // namespace sar
