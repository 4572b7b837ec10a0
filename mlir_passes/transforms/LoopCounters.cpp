// Counters that a program keeps by hand, as in `k += 1` or `while i < n`, tie each iteration to the
// one before. Computed from the number of the iteration, they do not.
#include "transforms/Loops.h"

#include "support/Analysis.h"
#include "transforms/Bounds.h"

namespace sar {
namespace {

// The most terms that a step is made of.
constexpr int Deepest = 8;
// Up to this step and distance, the number of iterations is worked out without overflow.
constexpr int64_t LargestStep = int64_t(1) << 20, Farthest = int64_t(1) << 61;

// The additions and subtractions that lead from `old` to `next`, as the fixed operand of each.
std::optional<SmallVector<OpOperand *>> stepsTo(Value next, Value old, Operation *loop) {
  SmallVector<OpOperand *> steps;
  while (next != old) {
    Operation *op = next.getDefiningOp();
    if (!isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op) || steps.size() == Deepest)
      return std::nullopt;
    unsigned fixed = isa<arith::SubIOp>(op) || isOutside(op->getOperand(1), loop);
    if (!isOutside(op->getOperand(fixed), loop))
      return std::nullopt;
    steps.push_back(&op->getOpOperand(fixed));
    next = op->getOperand(1 - fixed);
  }
  return steps;
}

// `after` gives what `carried` is after so many iterations.
void replaceCarried(Builder &b, scf::ForOp loop, BlockArgument carried,
                    function_ref<Value(Value)> after) {
  loop.getTiedLoopResult(carried).replaceAllUsesWith(after(b.tripsOf(loop)));
  b.setInsertionPointToStart(loop.getBody());
  carried.replaceAllUsesWith(after(loop.getInductionVar()));
  loop.getTiedLoopYieldedValue(carried)->set(carried);
}

// It may wrap round, as the counter then does too.
bool computeCounter(scf::ForOp loop, BlockArgument carried) {
  auto steps = stepsTo(loop.getTiedLoopYieldedValue(carried)->get(), carried, loop);
  if (!steps || steps->empty())
    return false;
  Builder b(loop);
  Value step = b.index(0);
  for (OpOperand *each : *steps)
    step =
        isa<arith::AddIOp>(each->getOwner()) ? b.add(step, each->get()) : b.sub(step, each->get());
  Value first = loop.getTiedLoopInit(carried)->get();
  auto after = [&](Value trips) { return b.add(b.mul(trips, step), first); };
  return replaceCarried(b, loop, carried, after), true;
}

// Whether doing `op` twice to `value` gives that back, as with `sign = -sign` or `odd = 1 - odd`.
bool undoesItself(Operation *op, Value value, scf::ForOp loop) {
  if (!op || llvm::count(op->getOperands(), value) != 1)
    return false;
  auto isFixed = [&](unsigned side) { return isOutside(op->getOperand(side), loop); };
  APFloat factor(0.0);
  return isa<arith::NegFOp>(op) || (isa<arith::SubIOp>(op) && isFixed(0)) ||
         (isa<arith::XOrIOp>(op) && (isFixed(0) || isFixed(1))) ||
         (isa<arith::MulIOp>(op) && isConstantIntValue(op->getOperand(1), -1)) ||
         (isa<arith::MulFOp>(op) && matchPattern(op->getOperand(1), m_ConstantFloat(&factor)) &&
          factor.isExactlyValue(-1.0));
}

bool computeToggle(scf::ForOp loop, BlockArgument carried) {
  Operation *flip = loop.getTiedLoopYieldedValue(carried)->get().getDefiningOp();
  if (!undoesItself(flip, carried, loop))
    return false;
  Builder b(loop);
  Value first = loop.getTiedLoopInit(carried)->get();
  Operation *second = b.clone(*flip);
  second->replaceUsesOfWith(carried, first);
  auto after = [&](Value trips) {
    return b.select(b.equal(b.both(trips, b.index(1)), b.index(0)), first, second->getResult(0));
  };
  return replaceCarried(b, loop, carried, after), true;
}

// `first + number * step` in the iteration of that number. `first` is from outside the loop.
struct Progression {
  Value first;
  int64_t shift, step;
};

std::optional<Progression> progressionOf(Value value, scf::WhileOp loop) {
  auto [base, shift] = asShifted(value);
  if (isOutside(value, loop))
    return Progression{value, 0, 0};
  auto counter = base ? dyn_cast<BlockArgument>(base) : BlockArgument();
  if (!counter || counter.getOwner() != loop.getAfterBody())
    return std::nullopt;
  auto carried = dyn_cast<BlockArgument>(loop.getConditionOp().getArgs()[counter.getArgNumber()]);
  if (!carried || carried.getOwner() != loop.getBeforeBody())
    return std::nullopt;
  auto [old, step] = asShifted(loop.getYieldOp().getOperand(carried.getArgNumber()));
  auto isSmall = [](int64_t number) { return -LargestStep <= number && number <= LargestStep; };
  if (old != counter || !isSmall(step) || !isSmall(shift))
    return std::nullopt;
  return Progression{loop.getInits()[carried.getArgNumber()], shift, step};
}

// Of a loop that has started and goes on while `test` holds, if the two sides of that close in.
Value tripsWhile(Builder &b, arith::CmpIOp test, scf::WhileOp loop) {
  using arith::CmpIPredicate;
  CmpIPredicate order = test.getPredicate();
  if (!isSignedOrdering(order) || !test.getLhs().getType().isInteger(64))
    return {};
  auto low = progressionOf(test.getLhs(), loop), high = progressionOf(test.getRhs(), loop);
  if (order >= CmpIPredicate::sgt)
    std::swap(low, high);
  auto isNear = [](Value value) {
    Bounds::Interval range = Bounds().of(value);
    return -Farthest < range.low && range.high < Farthest;
  };
  if (!low || !high || low->step < 0 || high->step > 0 || low->step == high->step ||
      !isNear(low->first))
    return {};
  bool mayBeEqual = order == CmpIPredicate::sle || order == CmpIPredicate::sge;
  int64_t closing = low->step - high->step;
  // Single steps up from 0 cannot pass any limit.
  bool stopsAtAny =
      closing == 1 && !high->step && !mayBeEqual && Bounds().of(low->first).low + low->shift > 0;
  if (!stopsAtAny && !isNear(high->first))
    return {};
  Value from = b.add(low->first, low->shift - mayBeEqual), to = b.add(high->first, high->shift);
  Value gap = b.select(b.less(from, to), b.sub(to, from), b.index(0));
  return b.add(b.createOrFold<arith::DivSIOp>(b.add(gap, closing - 1), b.index(closing)), 1);
}

} // namespace

bool computeCounters(scf::ForOp loop) {
  if (!matchPattern(loop.getLowerBound(), m_Zero()) || !matchPattern(loop.getStep(), m_One()))
    return false;
  bool changed = false;
  for (BlockArgument carried : loop.getRegionIterArgs())
    changed |= (carried.getType().isInteger(64) && computeCounter(loop, carried)) ||
               computeToggle(loop, carried);
  return changed;
}

bool countIterations(scf::WhileOp loop) {
  auto flag = dyn_cast<BlockArgument>(loop.getConditionOp().getCondition());
  if (!flag || flag.getOwner() != loop.getBeforeBody() || !flag.hasOneUse() ||
      !loop.getBeforeBody()->without_terminator().empty())
    return false;
  auto test = loop.getYieldOp().getOperand(flag.getArgNumber()).getDefiningOp<arith::CmpIOp>();
  Builder b(loop);
  Value trips = test ? tripsWhile(b, test, loop) : Value();
  if (!trips)
    return false;
  trips = b.select(loop.getInits()[flag.getArgNumber()], trips, b.index(0));
  auto passedOn = [&](ValueRange carried) {
    IRMapping mapping;
    mapping.map(loop.getBeforeArguments(), carried);
    return llvm::map_to_vector<4>(loop.getConditionOp().getArgs(),
                                  [&](Value value) { return mapping.lookupOrDefault(value); });
  };
  Values results =
      b.loop(b.index(0), trips, b.index(1), loop.getInits(), [&](Value, ValueRange carried) {
        IRMapping mapping;
        mapping.map(loop.getAfterArguments(), passedOn(carried));
        for (Operation &op : loop.getAfterBody()->without_terminator())
          b.clone(op, mapping);
        return llvm::map_to_vector<4>(loop.getYieldOp().getOperands(),
                                      [&](Value value) { return mapping.lookupOrDefault(value); });
      });
  loop.replaceAllUsesWith(passedOn(results));
  loop.erase();
  return true;
}

} // namespace sar
