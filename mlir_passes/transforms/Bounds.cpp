#include "transforms/Bounds.h"

#include "support/Analysis.h"
#include "transforms/Loops.h"

#include "llvm/ADT/MapVector.h"

namespace sar {
namespace {

using arith::CmpIPredicate;
using Interval = Bounds::Interval;
using Wide = Bounds::Wide;

// How far back a value is followed, and a sum taken apart. Giving up only keeps a check.
constexpr int Deepest = 32, DeepestSum = 6;
// With factors below this, no sum of the terms of an index overflows 128 bits.
constexpr Wide LargestFactor = Wide(1) << 40;

Interval either(Interval a, Interval b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

Interval anyOfType(Type type) {
  if (!type.isInteger())
    return {};
  Wide half = Wide(1) << (type.getIntOrFloatBitWidth() - 1);
  return {-half, half - 1};
}

// Of the counter that `loop` leaves as `result`.
Interval counterAfter(scf::WhileOp loop, OpResult result) {
  std::optional<int64_t> trips = mostTripsOf(loop);
  Operation *step = trips ? countingTestOf(loop).getLhs().getDefiningOp() : nullptr;
  if (!step || step->getOperand(0) != loop.getAfterArguments()[result.getResultNumber()] ||
      !matchPattern(step->getOperand(1), m_One()))
    return {};
  auto carried = cast<BlockArgument>(loop.getConditionOp().getArgs()[result.getResultNumber()]);
  int64_t first = *getConstantIntValue(loop.getInits()[carried.getArgNumber()]);
  return {first, first + *trips};
}

} // namespace

std::optional<bool> choosesGreater(arith::SelectOp choice) {
  auto test = choice.getCondition().getDefiningOp<arith::CmpIOp>();
  if (!test || !isSignedOrdering(test.getPredicate()))
    return std::nullopt;
  bool isGreater = test.getPredicate() >= CmpIPredicate::sgt;
  if (test.getLhs() == choice.getTrueValue() && test.getRhs() == choice.getFalseValue())
    return isGreater;
  if (test.getRhs() == choice.getTrueValue() && test.getLhs() == choice.getFalseValue())
    return !isGreater;
  return std::nullopt;
}

Value withoutFloor(Value limit, OpFoldResult floor) {
  Operation *op = limit.getDefiningOp();
  auto choice = dyn_cast_or_null<arith::SelectOp>(op);
  if (isa_and_nonnull<arith::MaxSIOp>(op) || (choice && choosesGreater(choice) == true))
    for (OperandRange sides = op->getOperands().take_back(2); int side : {0, 1})
      if (isEqualConstantIntOrValue(sides[side], floor))
        return withoutFloor(sides[1 - side], floor);
  return limit;
}

Interval Bounds::of(Value value) {
  Interval any = anyOfType(value.getType());
  if (!value.getType().isInteger())
    return any;
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return {*constant, *constant};
  // Within a cycle it is taken to be anything.
  if (depth < Deepest && known.try_emplace(value, any).second) {
    ++depth;
    Interval found = derive(value);
    --depth;
    if (found.low <= found.high && any.holds(found))
      known[value] = found;
  }
  return known.lookup_or(value, any);
}

Interval Bounds::ofElements(Value tensor) {
  if (auto map = tensor.getDefiningOp<MapOp>())
    return of(yieldedBy(map)[0]);
  auto reduce = tensor.getDefiningOp<ReduceOp>();
  if (!reduce || reduce.getKind() == "mul")
    return {};
  Extent length = shapeOf(reduce.getInput())[reduce.getAxis()];
  Interval term = ofElements(reduce.getInput());
  if (!length.isStatic() || !length.getSize() || !anyOfType(elementOf(tensor)).holds(term))
    return {};
  if (reduce.getKind() == "add")
    return {term.low * length.getSize(), term.high * length.getSize()};
  if (reduce.getKind().ends_with("min") || reduce.getKind().ends_with("max"))
    return term;
  return term.low < 0 ? Interval() : Interval{0, (Wide(1) << term.bits()) - 1};
}

Interval Bounds::derive(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    Operation *owner = argument.getOwner()->getParentOp();
    if (isa<MapOp, ScatterOp, SweepOp, EmitOp>(owner)) {
      Extent extent = domainOf(owner)[argument.getArgNumber()];
      return extent.isStatic() ? Interval{0, extent.getSize() - 1} : Interval();
    }
    if (auto kernel = dyn_cast<func::FuncOp>(owner);
        kernel && kernel.getArgAttr(argument.getArgNumber(), SmallAttr))
      return {INT32_MIN, INT32_MAX};
    auto loop = dyn_cast<scf::ForOp>(owner);
    if (loop && value == loop.getInductionVar())
      return {of(loop.getLowerBound()).low, of(loop.getUpperBound()).high - 1};
    return loop ? ofCarried(argument, loop) : Interval();
  }
  auto result = cast<OpResult>(value);
  Operation *op = result.getOwner();
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return counterAfter(loop, result);
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return of(loop.getRegionIterArg(result.getResultNumber()));
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return either(of(branch.thenYield().getOperand(result.getResultNumber())),
                  of(branch.elseYield().getOperand(result.getResultNumber())));
  if (auto load = dyn_cast<LoadOp>(op))
    return ofElements(load.getSource());
  if (isa<arith::ExtUIOp>(op) && of(op->getOperand(0)).low < 0)
    return {0, 2 * anyOfType(op->getOperand(0).getType()).high + 1};
  if (isa<arith::ExtUIOp, arith::ExtSIOp, arith::TruncIOp>(op))
    return of(op->getOperand(0));
  if (isa<math::AbsIOp>(op))
    return {0, of(op->getOperand(0)).magnitude()};
  if (auto choice = dyn_cast<arith::SelectOp>(op)) {
    Interval a = of(choice.getTrueValue()), b = of(choice.getFalseValue()), both = either(a, b);
    if (std::optional<bool> isGreater = choosesGreater(choice))
      return *isGreater ? Interval{std::max(a.low, b.low), both.high}
                        : Interval{both.low, std::min(a.high, b.high)};
    return both;
  }
  return isa<arith::ArithDialect>(op->getDialect()) && op->getNumOperands() == 2 ? ofArithmetic(op)
                                                                                 : Interval();
}

Interval Bounds::ofArithmetic(Operation *op) {
  Interval b = of(op->getOperand(1));
  // Without a look at what is masked, which is often the value that a loop is asked about.
  if (isa<arith::AndIOp>(op) && b.low >= 0)
    return {0, b.high};
  Interval a = of(op->getOperand(0));
  bool isFixed = b.low == b.high;
  if (isa<arith::OrIOp, arith::XOrIOp>(op) && a.low >= 0 && b.low >= 0)
    return {0, Wide(llvm::NextPowerOf2(uint64_t(std::max(a.high, b.high)))) - 1};
  if (isa<arith::AndIOp>(op) && a.low >= 0)
    return {0, a.high};
  bool isShift =
      isFixed && 0 <= b.low && b.low < op->getResult(0).getType().getIntOrFloatBitWidth();
  if (isa<arith::ShRSIOp>(op) && isShift)
    return {a.low >> b.low, a.high >> b.low};
  if (isa<arith::ShLIOp>(op) && isShift)
    return {a.low * (Wide(1) << b.low), a.high * (Wide(1) << b.low)};
  if (isa<arith::DivSIOp>(op) && isFixed && b.low > 0)
    return {a.low / b.low, a.high / b.low};
  if (isa<arith::DivSIOp>(op))
    return {a.low >= 0 && b.low >= 0 ? 0 : -a.magnitude(), a.magnitude()};
  if (isa<arith::RemSIOp>(op) && b.low > 0)
    return {a.low >= 0 ? 0 : 1 - b.high, b.high - 1};
  if (isa<arith::MaxSIOp>(op))
    return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (isa<arith::MinSIOp>(op))
    return {std::min(a.low, b.low), std::min(a.high, b.high)};
  Interval found;
  if (isa<arith::AddIOp>(op))
    found = {a.low + b.low, a.high + b.high};
  else if (isa<arith::SubIOp>(op))
    found = {a.low - b.high, a.high - b.low};
  else if (isa<arith::MulIOp>(op))
    std::tie(found.low, found.high) =
        std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  else
    return {};
  if (anyOfType(op->getResult(0).getType()).holds(found))
    exact.insert(op->getResult(0));
  return found;
}

// It is what it starts as, or one of the values that can replace it.
Interval Bounds::ofCarried(BlockArgument carried, scf::ForOp loop) {
  Interval found = of(loop.getTiedLoopInit(carried)->get());
  SetVector<Value> sources;
  sources.insert(carried), sources.insert(loop.getTiedLoopYieldedValue(carried)->get());
  for (size_t next = 1; next < sources.size(); ++next)
    if (auto choice = sources[next].getDefiningOp<arith::SelectOp>(); choice && next < Deepest)
      sources.insert_range(choice->getOperands().drop_front());
    else
      found = either(found, of(sources[next]));
  return found;
}

struct Bounds::Sum {
  llvm::SmallMapVector<Value, Wide, 8> terms;
  Wide constant = 0;
  bool isTooLarge = false;
};

void Bounds::add(Sum &sum, Value value, Wide factor, int level) {
  Interval range = of(value);
  Operation *op = value.getDefiningOp();
  if (factor > LargestFactor || factor < -LargestFactor) {
    sum.isTooLarge = true;
  } else if (range.low == range.high) {
    sum.constant += factor * range.low;
  } else if (!exact.contains(value) || level == DeepestSum) {
    sum.terms[value] += factor;
  } else if (!isa<arith::MulIOp>(op)) {
    add(sum, op->getOperand(0), factor, level + 1);
    add(sum, op->getOperand(1), isa<arith::AddIOp>(op) ? factor : -factor, level + 1);
  } else if (std::optional<int64_t> scale = getConstantIntValue(op->getOperand(1))) {
    add(sum, op->getOperand(0), factor * *scale, level + 1);
  } else {
    sum.terms[value] += factor;
  }
}

// The most that `larger - smaller` can be. Each counter gives way to its limit, from the innermost
// out, so that terms cancel: j + lag is below n if j is below n - lag.
Wide Bounds::mostBy(Value larger, Value smaller) {
  Sum sum;
  add(sum, larger, 1), add(sum, smaller, -1);
  for (;;) {
    scf::ForOp innermost;
    for (auto [value, factor] : sum.terms)
      if (scf::ForOp loop = loopCountedBy(value);
          loop && factor && (!innermost || innermost->isAncestor(loop)))
        innermost = loop;
    if (!innermost || sum.isTooLarge)
      break;
    Value first = innermost.getLowerBound();
    Wide factor = std::exchange(sum.terms[innermost.getInductionVar()], 0);
    add(sum, factor > 0 ? withoutFloor(innermost.getUpperBound(), first) : first, factor);
    sum.constant -= std::max<Wide>(factor, 0);
  }
  for (auto [value, factor] : sum.terms)
    sum.constant += factor * (factor > 0 ? of(value).high : of(value).low);
  Wide plain = of(larger).high - of(smaller).low;
  return sum.isTooLarge ? plain : std::min(plain, sum.constant);
}

std::optional<bool> Bounds::verdictOf(arith::CmpIOp test) {
  Value left = test.getLhs(), right = test.getRhs();
  CmpIPredicate order = test.getPredicate();
  if (!left.getType().isInteger(64) ||
      (order >= CmpIPredicate::ult && (of(left).low < 0 || of(right).low < 0)))
    return std::nullopt;
  Wide least = -mostBy(right, left), most = mostBy(left, right);
  // It depends only on the sign of the difference.
  auto givenSign = [&](Wide difference) {
    return arith::applyCmpPredicate(order, APInt(64, 1 + (difference > 0) - (difference < 0)),
                                    APInt(64, 1));
  };
  bool truth = givenSign(least);
  bool isSettled = least <= most && truth == givenSign(most) &&
                   truth == givenSign(std::clamp<Wide>(0, least, most));
  return isSettled ? std::optional(truth) : std::nullopt;
}

bool isAlwaysValid(Value tensor, ValueRange place) {
  Bounds bounds;
  return llvm::all_of_zip(place, cast<ShapedType>(tensor.getType()).getShape(),
                          [&](Value index, int64_t size) {
                            Interval range = bounds.of(index);
                            return range.low >= 0 && range.high < size;
                          });
}

bool mayRunAnywhere(Operation *op) {
  auto load = dyn_cast<LoadOp>(op);
  return load ? isAlwaysValid(load.getSource(), load.getIndices())
              : isHarmless(op) && llvm::none_of(op->getResults(), isTensor);
}

bool areInOtherRows(ValueRange place, ValueRange other, Operation *op) {
  Bounds bounds;
  // Not on the last axis, whose range is no longer known once lines are cut.
  for (auto [x, y] : llvm::zip(place.drop_back(!place.empty()), other))
    if (Interval a = bounds.of(x), b = bounds.of(y); a.high < b.low || b.high < a.low)
      return true;
  return !llvm::all_of_zip(place, other, [&](Value x, Value y) {
    auto [base, shift] = asShifted(x);
    auto [otherBase, otherShift] = asShifted(y);
    if (base == otherBase)
      return shift == otherShift || (base && !isOutside(base, op));
    return !isOutside(x, op) || !isOutside(y, op) || !bounds.areUnequal(x, y);
  });
}

bool settleComparisons(func::FuncOp kernel) {
  Bounds bounds;
  bool changed = false;
  for (arith::CmpIOp test : opsIn<arith::CmpIOp>(kernel))
    if (!test->use_empty() && test->getParentOfType<LoopLikeOpInterface>() &&
        !enclosingArrayOp(test))
      if (std::optional<bool> truth = bounds.verdictOf(test)) {
        test.replaceAllUsesWith(Builder(test).integer(test.getType(), *truth ? -1 : 0));
        changed = true;
      }
  return changed;
}

} // namespace sar
