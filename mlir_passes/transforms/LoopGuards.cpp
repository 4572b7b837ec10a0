// `if wanted[i]: best = max(best, x[i])` is a plain search for an extreme, among terms of which the
// unwanted ones cannot win.
#include "transforms/Loops.h"

#include "support/Analysis.h"
#include "support/Combine.h"

namespace sar {
namespace {

// A carried value becomes `fresh` where both conditions hold, and otherwise stays.
struct GuardedUpdate {
  Value conditions[2], fresh;
};

std::optional<GuardedUpdate> guardedUpdateOf(scf::ForOp loop, BlockArgument carried) {
  auto replacing = [&](Value value) {
    auto select = value.getDefiningOp<arith::SelectOp>();
    return select && select.getFalseValue() == carried ? select : arith::SelectOp();
  };
  arith::SelectOp outer = replacing(loop.getTiedLoopYieldedValue(carried)->get());
  if (!outer)
    return std::nullopt;
  if (arith::SelectOp inner = replacing(outer.getTrueValue()))
    return GuardedUpdate{{outer.getCondition(), inner.getCondition()}, inner.getTrueValue()};
  if (auto both = outer.getCondition().getDefiningOp<arith::AndIOp>())
    return GuardedUpdate{{both.getLhs(), both.getRhs()}, outer.getTrueValue()};
  if (auto both = outer.getCondition().getDefiningOp<arith::SelectOp>();
      both && matchPattern(both.getFalseValue(), m_Zero()))
    return GuardedUpdate{{both.getCondition(), both.getTrueValue()}, outer.getTrueValue()};
  return std::nullopt;
}

bool foldGuard(scf::ForOp loop, BlockArgument best, const DenseSet<Value> &recurring) {
  std::optional<GuardedUpdate> update = guardedUpdateOf(loop, best);
  if (!update)
    return false;
  auto [guard, verdict] = update->conditions;
  if (recurring.contains(guard))
    std::swap(guard, verdict);
  Operation *test = verdict.getDefiningOp();
  std::optional<Contest> contest = contestBy(test, best, update->fresh);
  // The identity must not tie with `best` and win.
  if (!contest || !contest->firstWins || recurring.contains(guard) ||
      recurring.contains(update->fresh))
    return false;
  Builder b(loop.getBody()->getTerminator());
  Value term = b.select(guard, update->fresh, identityOf(b, contest->kind, best.getType(), 1)[0]);
  Operation *plainTest = b.clone(*test);
  plainTest->replaceUsesOfWith(update->fresh, term);
  for (BlockArgument carried : loop.getRegionIterArgs())
    if (std::optional<GuardedUpdate> note = guardedUpdateOf(loop, carried);
        note && llvm::equal(note->conditions, update->conditions))
      loop.getTiedLoopYieldedValue(carried)->set(
          b.select(plainTest->getResult(0), carried == best ? term : note->fresh, carried));
  return true;
}

} // namespace

bool foldGuards(scf::ForOp loop) {
  // A loop that also appends stays serial, and is better off skipping what its guard rejects.
  if (llvm::any_of(loop.getResults(), isTensor) ||
      llvm::none_of(loop.getRegionIterArgs(),
                    [&](BlockArgument carried) { return guardedUpdateOf(loop, carried); }))
    return false;
  DenseSet<Value> recurring(llvm::from_range, loop.getRegionIterArgs());
  for (Operation &op : *loop.getBody())
    op.walk([&](Operation *inner) {
      if (llvm::any_of(inner->getOperands(), [&](Value x) { return recurring.contains(x); }))
        recurring.insert_range(op.getResults());
    });
  return llvm::count_if(loop.getRegionIterArgs(),
                        [&](BlockArgument best) { return foldGuard(loop, best, recurring); });
}

} // namespace sar
