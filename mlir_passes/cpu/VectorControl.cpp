// Branches and loops in lanes. Those that the lanes disagree on run under masks.
#include "cpu/LaneOrder.h"
#include "cpu/Runtime.h"
#include "cpu/Vectorizer.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "support/Analysis.h"
#include "transforms/Loops.h"

#include "llvm/Support/SaveAndRestore.h"

namespace sar {

Values Vectorizer::runBranch(scf::IfOp branch, Value mask) {
  SmallVector<Type> types = vectorTypes(branch.getResultTypes());
  auto side = [&](Block *block, Value lanes) { return block ? run(*block, {}, lanes) : Values(); };
  if (Lanes condition = lanesOf(branch.getCondition()); condition.isUniform())
    return b.branch(
        condition.scalar, types, [&] { return side(branch.thenBlock(), mask); },
        [&] { return side(branch.elseBlock(), mask); });

  auto sideIfTaken = [&](Block *block, Value condition) {
    if (!block || block->without_terminator().empty())
      return side(block, mask);
    Value lanes = b.restrict(mask, condition);
    Value isTaken = b.any(lanes);
    // A call costs a loop its registers, unless it is known to be rare.
    if (onlyReports(branch))
      isTaken = b.create<LLVM::ExpectOp>(isTaken, b.integer(b.getI1Type(), 0));
    return b.branch(
        isTaken, types, [&] { return side(block, lanes); },
        [&] { return zeros(branch.getResultTypes()); });
  };
  Value condition = vectorOf(branch.getCondition());
  Values ifTrue = sideIfTaken(branch.thenBlock(), condition);
  return blendEach(condition, ifTrue, sideIfTaken(branch.elseBlock(), b.invert(condition)));
}

Values Vectorizer::blendEach(Value mask, ValueRange ifSet, ValueRange ifClear) {
  Values blended;
  for (auto [set, clear] : llvm::zip(ifSet, ifClear))
    blended.push_back(b.blend(mask, set, clear));
  return blended;
}

Values Vectorizer::inOrderOfLoop(ValueRange vectors) {
  return llvm::map_to_vector<4>(
      vectors, [&](Value vector) { return swapsLanes ? swapLaneOrder(b, vector) : vector; });
}

Values Vectorizer::runFor(scf::ForOp loop, Value mask) {
  Lanes from = lanesOf(loop.getLowerBound()), to = lanesOf(loop.getUpperBound()),
        step = lanesOf(loop.getStep());
  auto body = [&](Lanes counter, ValueRange carried, Value lanes) {
    SmallVector<Lanes> arguments = varying(carried);
    arguments.insert(arguments.begin(), counter);
    return run(*loop.getBody(), arguments, lanes);
  };
  Values inits = vectorsOf(loop.getInitArgs());
  if (from.isUniform() && to.isUniform() && step.isUniform()) {
    auto isUniform = [&](Value value) { return lanesOf(value).isUniform(); };
    llvm::SaveAndRestore order(swapsLanes, !mask && grouped.empty() &&
                                               takesLanesInAnyOrder(b, loop, isUniform));
    return inOrderOfLoop(
        b.loop(from.scalar, to.scalar, step.scalar, inOrderOfLoop(inits),
               [&](Value counter, ValueRange carried) { return body({counter}, carried, mask); }));
  }

  // Lanes that are done keep counting, so that the counter keeps its form.
  bool isLinear = from.scalar && step.isUniform();
  auto counterAt = [&](Value count) {
    Lanes counter = from;
    counter.scalar = count;
    return isLinear ? counter : Lanes::varying(count);
  };
  Values results = b.loopWhile(
      concat({b.maskOrAll(mask), isLinear ? from.scalar : b.vector(from)}, inits),
      [&](ValueRange state) {
        Value lanes = b.restrict(state[0], b.less(b.vector(counterAt(state[1])), b.vector(to)));
        return concat({b.any(lanes), lanes}, state.drop_front());
      },
      [&](ValueRange state) {
        Value lanes = state[0], count = state[1];
        ValueRange carried = state.drop_front(2);
        return concat({lanes, b.add(count, isLinear ? step.scalar : b.vector(step))},
                      blendEach(lanes, body(counterAt(count), carried, lanes), carried));
      });
  return ValueRange(results).drop_front(2);
}

// The constant by which a value of the body of `loop` grows in each step, if the lanes that are
// still looping all agree on it.
std::optional<int64_t> Vectorizer::sharedStep(scf::WhileOp loop, BlockArgument value) const {
  auto carried = dyn_cast<BlockArgument>(loop.getConditionOp().getArgs()[value.getArgNumber()]);
  if (!carried || carried.getOwner() != loop.getBeforeBody() || !value.getType().isInteger(64) ||
      !lanesOf(loop.getInits()[carried.getArgNumber()]).isUniform())
    return std::nullopt;
  auto next = loop.getYieldOp().getOperand(carried.getArgNumber()).getDefiningOp<arith::AddIOp>();
  return next && next.getLhs() == value ? getConstantIntValue(next.getRhs()) : std::nullopt;
}

// Carries the lanes that are still looping, the steps so far of all and of each, and the loop's
// own values. Counters follow from the steps. The mask is in words, or LLVM would pack it.
Values Vectorizer::runWhile(scf::WhileOp loop, Value mask) {
  Type words = b.vectorType(b.getIntegerType(b.registerBytes == 64 ? 1 : 32));
  Type counts =
      b.vectorType(b.getIntegerType(mostTripsOf(loop).value_or(INT64_MAX) <= INT32_MAX ? 32 : 64));
  auto widened = [&](Value flags, Type type) {
    return flags.getType() == type ? flags : b.create<arith::ExtSIOp>(type, flags);
  };
  auto flagsOf = [&](Value wide) { return b.less(wide, b.zero(words)); };
  auto steps = llvm::map_to_vector(loop.getAfterArguments(),
                                   [&](BlockArgument value) { return sharedStep(loop, value); });
  auto counterAt = [&](size_t number, Value count) {
    auto carried = cast<BlockArgument>(loop.getConditionOp().getArgs()[number]);
    return b.add(lanesOf(loop.getInits()[carried.getArgNumber()]).scalar,
                 b.mul(count, *steps[number]));
  };

  Values first = run(*loop.getBeforeBody(), operandsOf(loop), mask);
  Values results = b.loopWhile(
      concat({widened(b.restrict(mask, first[0]), words), b.index(0), b.zero(counts)},
             ValueRange(first).drop_front()),
      [&](ValueRange state) { return concat(b.any(flagsOf(state[0])), state); },
      [&](ValueRange state) {
        Value lanes = flagsOf(state[0]);
        SmallVector<Lanes> values = varying(state.drop_front(3));
        for (auto [number, value] : llvm::enumerate(values))
          if (steps[number])
            value = {counterAt(number, state[1])};
        Values tested =
            run(*loop.getBeforeBody(), varying(run(*loop.getAfterBody(), values, lanes)), lanes);
        Values next{b.both(b.create<LLVM::FreezeOp>(widened(tested[0], words)), state[0]),
                    b.add(state[1], 1), b.sub(state[2], widened(lanes, counts))};
        for (auto [result, fresh, old] :
             llvm::zip(loop.getResults(), llvm::drop_begin(tested), state.drop_front(3)))
          next.push_back(result.use_empty() ? fresh : b.blend(lanes, fresh, old));
        return next;
      });
  Value taken = widened(results[2], b.vectorType(b.getI64Type()));
  results.erase(results.begin(), results.begin() + 3);
  for (auto [number, result] : llvm::enumerate(results))
    if (steps[number])
      result = b.add(first[number + 1], b.mul(taken, b.integer(taken.getType(), *steps[number])));
  return results;
}

} // namespace sar
