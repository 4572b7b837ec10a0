#include "cpu/Counts.h"

#include "support/Analysis.h"
#include "transforms/Loops.h"

namespace sar {
namespace {

// How far back a count is followed. Each choice on the way doubles the time.
constexpr int Deepest = 8;
// No product or sum of two numbers below this overflows.
constexpr int64_t TooMany = int64_t(1) << 31;
// Running a dearer branch in every iteration costs more than mispredicting it in every other.
constexpr int64_t CheapAppend = 24;

int64_t constantCount(std::optional<int64_t> number) {
  return number && *number >= 0 ? std::min(*number, TooMany) : TooMany;
}

// The most by which `value` exceeds `start`, or 0 if that is null. It is TooMany if unknown, or if
// `value` could be negative where `start` is not.
int64_t mostOf(Value value, Value start, int depth) {
  if (value == start)
    return 0;
  if (std::optional<int64_t> number = getConstantIntValue(value); number || !depth--)
    return constantCount(number);
  auto most = [&](Value other) { return mostOf(other, start, depth); };
  auto after = [&](scf::ForOp loop, unsigned number, int64_t tripsLeft) {
    int64_t trips = constantCount(tripCountOf(loop));
    int64_t step = mostOf(loop.getYieldedValues()[number], loop.getRegionIterArg(number), depth);
    if (trips == TooMany || step == TooMany)
      return TooMany;
    return constantCount(most(loop.getInitArgs()[number]) + (trips - tripsLeft) * step);
  };
  if (auto carried = dyn_cast<BlockArgument>(value)) {
    auto loop = dyn_cast<scf::ForOp>(carried.getOwner()->getParentOp());
    bool isCount = !start && loop && carried != loop.getInductionVar() && tripCountOf(loop) != 0;
    return isCount ? after(loop, carried.getArgNumber() - 1, 1) : TooMany;
  }
  unsigned number = cast<OpResult>(value).getResultNumber();
  if (auto loop = value.getDefiningOp<scf::ForOp>())
    return after(loop, number, 0);
  if (auto sum = value.getDefiningOp<arith::AddIOp>())
    return constantCount(most(sum.getLhs()) + constantCount(getConstantIntValue(sum.getRhs())));
  if (auto choice = value.getDefiningOp<arith::SelectOp>())
    return std::max(most(choice.getTrueValue()), most(choice.getFalseValue()));
  if (auto branch = value.getDefiningOp<scf::IfOp>())
    return std::max(most(branch.thenYield().getOperand(number)),
                    most(branch.elseYield().getOperand(number)));
  return TooMany;
}

// Whether all that the branch does is to store at a count that it steps: `out[n] = x; n += 1`.
bool onlyAppends(scf::IfOp branch) {
  auto effects = llvm::filter_to_vector(opsIn<Operation *>(branch), [&](Operation *op) {
    return op != branch && !isHarmless(op) && !isa<CheckOp>(op);
  });
  auto assign = effects.size() == 1 ? dyn_cast<AssignOp>(effects[0]) : AssignOp();
  auto steps = [&](Operation *user) {
    return isa<arith::SelectOp>(user) ? user->getOperand(0) == branch.getCondition()
                                      : isa<scf::YieldOp>(user) && user->getParentOp() == branch;
  };
  return assign && llvm::any_of(assign.getIndices(), [&](Value index) {
           auto wrap = index.getDefiningOp<arith::SelectOp>();
           Value count = wrap && !isOutside(wrap, branch) ? wrap.getFalseValue() : index;
           return !getConstantIntValue(count) && llvm::any_of(count.getUsers(), steps);
         });
}

// Whether only counting leads to it, as for every eighth sample. A processor learns the pattern.
bool isRegular(Value condition) {
  SetVector<Value> sources;
  sources.insert(condition);
  for (size_t next = 0; next < sources.size(); ++next) {
    auto carried = dyn_cast<BlockArgument>(sources[next]);
    Operation *op = carried ? carried.getOwner()->getParentOp() : sources[next].getDefiningOp();
    if (auto loop = dyn_cast<scf::ForOp>(op); loop && carried) {
      if (OpOperand *yielded = loop.getTiedLoopYieldedValue(carried))
        sources.insert(yielded->get());
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      unsigned number = cast<OpResult>(sources[next]).getResultNumber();
      sources.insert_range(Values{branch.getCondition(), branch.thenYield().getOperand(number),
                                  branch.elseYield().getOperand(number)});
    } else if (isa<arith::AddIOp, arith::SubIOp, arith::RemSIOp, arith::RemUIOp, arith::AndIOp,
                   arith::OrIOp, arith::XOrIOp, arith::CmpIOp, arith::SelectOp>(op)) {
      sources.insert_range(op->getOperands());
    } else if (!matchPattern(op, m_Constant()) &&
               (op->getParentOfType<LoopLikeOpInterface>() || isa<LoopLikeOpInterface>(op))) {
      return false;
    }
  }
  return true;
}

} // namespace

bool isBetterWithoutBranch(scf::IfOp branch) {
  return costOf(branch) <= CheapAppend && onlyAppends(branch) && !isRegular(branch.getCondition());
}

void settleTestsOfCounts(Operation *root) {
  using arith::CmpIPredicate;
  for (arith::CmpIOp test : opsIn<arith::CmpIOp>(root)) {
    APInt limit;
    CmpIPredicate order = test.getPredicate();
    if (!test.getLhs().getType().isInteger(64) || !test->getParentOfType<scf::ForOp>() ||
        order < CmpIPredicate::slt || !matchPattern(test.getRhs(), m_ConstantInt(&limit)))
      continue;
    int64_t most = mostOf(test.getLhs(), {}, Deepest);
    bool truth = arith::applyCmpPredicate(order, APInt(64, 0), limit);
    if (most < TooMany && truth == arith::applyCmpPredicate(order, APInt(64, most), limit))
      test.replaceAllUsesWith(Builder(test).integer(test.getType(), truth));
  }
}

} // namespace sar
