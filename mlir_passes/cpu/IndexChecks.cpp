#include "cpu/IndexChecks.h"

#include "cpu/Corners.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "support/Analysis.h"
#include "transforms/Bounds.h"

namespace sar {
namespace {

using arith::CmpIPredicate;

// Whether `condition` holds for any `index` from 0 to below `size`.
bool holdsInRange(Value condition, Value index, Value size) {
  if (auto both = condition.getDefiningOp<arith::AndIOp>())
    return holdsInRange(both.getLhs(), index, size) && holdsInRange(both.getRhs(), index, size);
  if (auto choice = condition.getDefiningOp<arith::SelectOp>())
    return llvm::all_of(choice->getOperands().drop_front(), [&](Value side) {
      return matchPattern(side, m_One()) || holdsInRange(side, index, size);
    });
  auto test = condition.getDefiningOp<arith::CmpIOp>();
  if (!test || test.getLhs() != index)
    return false;
  if (test.getPredicate() == CmpIPredicate::ne)
    return getConstantIntValue(test.getRhs()).value_or(0) < 0;
  if (test.getPredicate() == CmpIPredicate::slt)
    return sameValue(test.getRhs(), size);
  return test.getPredicate() == CmpIPredicate::sge &&
         (getConstantIntValue(test.getRhs()).value_or(1) <= 0 ||
          matchPattern(test.getRhs(), m_Op<arith::SubIOp>(m_Zero(), matchers::m_Val(size))));
}

SmallVector<arith::SelectOp> wrapsAfter(CheckOp check, Value index, DominanceInfo &dominance) {
  SmallVector<arith::SelectOp> wraps;
  for (Operation *user : index.getUsers())
    if (auto choice = dyn_cast<arith::SelectOp>(user);
        choice && choice.getFalseValue() == index && countsFromEnd(choice) &&
        dominance.dominates(check, user) &&
        llvm::all_of(choice.getTrueValue().getDefiningOp()->getOperands(),
                     [&](Value term) { return dominance.properlyDominates(term, check); }))
      wraps.push_back(choice);
  return wraps;
}

// So that the corners see that `starts[i] + k` steps evenly.
void hoistFixedReads(scf::ForOp loop) {
  hoistInvariants(loop, [&](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    if (!load)
      return isHarmless(op);
    return isAlwaysValid(load.getSource(), load.getIndices()) &&
           llvm::all_of(load.getSource().getUsers(), [&](Operation *user) {
             return isa<LoadOp>(user) || !loop->isAncestor(user);
           });
  });
}

} // namespace

void expectInRange(CheckOp check, DominanceInfo &dominance) {
  if (check.getDetails().size() != 2)
    return;
  Value index = check.getDetails()[0], size = check.getDetails()[1];
  SmallVector<arith::SelectOp> wraps = wrapsAfter(check, index, dominance);
  if (wraps.empty() || !holdsInRange(check.getOk(), index, size))
    return;
  SmallVector<Operation *> checks{check};
  for (Operation *op = check->getPrevNode(); op; op = op->getPrevNode())
    if (auto other = dyn_cast<CheckOp>(op); other && holdsInRange(other.getOk(), index, size))
      checks.push_back(op);
    else if (!isHarmless(op))
      break;
  Builder b(check);
  Value isInRange = b.create<LLVM::ExpectOp>(
      b.create<arith::CmpIOp>(CmpIPredicate::ult, index,
                              b.createOrFold<arith::MaxSIOp>(size, b.index(0))),
      b.integer(b.getI1Type(), 1));
  Values places = b.branch(
      isInRange, SmallVector<Type>(wraps.size(), index.getType()),
      [&] { return Values(wraps.size(), index); },
      [&] {
        for (Operation *each : llvm::reverse(checks))
          b.clone(*each);
        return llvm::map_to_vector<4>(wraps, [&](arith::SelectOp wrap) {
          Value sum = b.clone(*wrap.getTrueValue().getDefiningOp())->getResult(0);
          return b.select(b.less(index, b.index(0)), sum, index);
        });
      });
  for (auto [wrap, place] : llvm::zip(wraps, places))
    wrap.replaceAllUsesWith(place);
  for (Operation *each : checks)
    each->erase();
}

scf::ForOp uncheckedCopyOf(scf::ForOp loop) {
  if (!canFail(loop))
    return {};
  hoistFixedReads(loop);
  Corners corners(loop);
  if (!llvm::all_of(opsIn<CheckOp>(loop), [&](CheckOp check) { return corners.add(check); }))
    return {};
  corners.addWraps();
  Operation *copy = corners.makeCopy();
  corners.prefer(copy);
  OpOperand &holds = copy->getParentOp()->getOpOperand(0);
  Builder b(holds.getOwner());
  holds.set(b.create<LLVM::ExpectOp>(holds.get(), b.integer(b.getI1Type(), 1)));
  return cast<scf::ForOp>(copy);
}

} // namespace sar
