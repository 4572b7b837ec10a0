// A recursive filter is mostly written with its newest output first, so that every addition has to
// wait for that. With the newest last, only one does.
#include "Passes.h"
#include "support/Analysis.h"
#include "transforms/Loops.h"

#include <set>

namespace sar {
#define GEN_PASS_DEF_ORDERFEEDBACK
#include "Passes.h.inc"

namespace {

constexpr int64_t NotFedBack = INT64_MAX;

bool subtracts(Operation *op) { return isa_and_nonnull<arith::SubFOp, complex::SubOp>(op); }
bool isSum(Operation *op) {
  return subtracts(op) || isa_and_nonnull<arith::AddFOp, complex::AddOp>(op);
}

bool isPartOfSum(Operation *op) {
  return isSum(op) && op->hasOneUse() && isSum(*op->user_begin()) &&
         op->user_begin()->getOperand(0) == op->getResult(0) &&
         op->user_begin()->getBlock() == op->getBlock();
}

template <typename Real, typename Complex> Value create(Builder &b, ValueRange operands) {
  Type type = operands[0].getType();
  return isa<ComplexType>(type) ? Value(b.create<Complex>(type, operands))
                                : b.create<Real>(type, operands);
}

// How many iterations ago `loop` stored `value`, or began to carry it.
int64_t ageOf(Value value, scf::ForOp loop) {
  if (auto carried = dyn_cast<BlockArgument>(value)) {
    int64_t age = 0;
    for (; llvm::is_contained(loop.getRegionIterArgs(), carried) && age < loop.getNumResults();
         ++age)
      carried = dyn_cast<BlockArgument>(loop.getTiedLoopYieldedValue(carried)->get());
    return age ? age : NotFedBack;
  }
  if (isa<CastOp, arith::ExtFOp>(value.getDefiningOp()))
    return ageOf(value.getDefiningOp()->getOperand(0), loop);
  if (auto load = value.getDefiningOp<LoadOp>(); load && !load.getIndices().empty())
    for (AssignOp store : loop.getOps<AssignOp>())
      if (store.getBuffer() == load.getSource()) {
        auto [from, earlier] = asShifted(load.getIndices().back());
        auto [to, later] = asShifted(store.getIndices().back());
        if (from && from == to &&
            sameValues(load.getIndices().drop_back(), store.getIndices().drop_back()))
          return std::abs(int32_t(later - earlier));
      }
  return NotFedBack;
}

// Nothing unless `term` is a product, as those of a filter are.
std::optional<int64_t> ageOfTerm(Value term, scf::ForOp loop) {
  if (auto branch = term.getDefiningOp<scf::IfOp>())
    term = branch.thenYield().getOperand(cast<OpResult>(term).getResultNumber());
  Operation *op = term.getDefiningOp();
  if (!isa_and_nonnull<arith::MulFOp, complex::MulOp, ScaleOp>(op) || !op->hasOneUse())
    return std::nullopt;
  return std::min(ageOf(op->getOperand(0), loop), ageOf(op->getOperand(1), loop));
}

// As for `if n >= k: total -= a[k] * y[n - k]`, leaves in the branch only what is added.
void addAfterBranch(scf::IfOp branch, scf::ForOp loop) {
  Operation *step =
      branch.getNumResults() == 1 ? branch.thenYield().getOperand(0).getDefiningOp() : nullptr;
  if (!isSum(step) || step->getParentOp() != branch || !step->hasOneUse() ||
      step->getOperand(0) != branch.elseYield().getOperand(0) ||
      ageOfTerm(step->getOperand(1), loop).value_or(NotFedBack) == NotFedBack)
    return;
  Builder b(branch);
  Value nothing = neutralTerm(b, step->getOperand(1).getType());
  branch.thenYield().setOperand(0, step->getOperand(1));
  branch.elseYield().setOperand(
      0, subtracts(step) ? create<arith::NegFOp, complex::NegOp>(b, nothing) : nothing);
  branch->replaceAllUsesWith(step);
  step->moveAfter(branch);
  step->setOperand(1, branch.getResult(0));
}

struct Addend {
  Value value;
  bool isNegated;
  std::optional<int64_t> age;
};

// Other sums may be meant to cancel, as an epoch does. So only neighbouring products change places,
// and only where they reach back to two different iterations. True if any did.
bool sortTaps(MutableArrayRef<Addend> addends) {
  auto isOlder = [](const Addend &x, const Addend &y) { return x.age > y.age; };
  bool changed = false;
  while (!addends.empty()) {
    MutableArrayRef<Addend> taps = addends.take_front(
        llvm::find_if(addends, [](const Addend &x) { return !x.age; }) - addends.begin());
    std::set<int64_t> ages{NotFedBack};
    for (const Addend &tap : taps)
      ages.insert(*tap.age);
    if (ages.size() > 2 && !llvm::is_sorted(taps, isOlder))
      llvm::stable_sort(taps, isOlder), changed = true;
    addends = addends.drop_front(std::max<size_t>(taps.size(), 1));
  }
  return changed;
}

void addNewestLast(Operation *total, scf::ForOp loop) {
  SmallVector<Operation *> steps{total};
  while (isPartOfSum(steps.back()->getOperand(0).getDefiningOp()))
    steps.push_back(steps.back()->getOperand(0).getDefiningOp());
  Value first = steps.back()->getOperand(0);
  SmallVector<Addend> addends{{first, false, ageOfTerm(first, loop)}};
  for (Operation *step : llvm::reverse(steps))
    addends.push_back({step->getOperand(1), subtracts(step), ageOfTerm(step->getOperand(1), loop)});
  if (steps.size() < 2 || !sortTaps(addends))
    return;
  Builder b(total);
  Value sum = addends[0].value;
  if (addends[0].isNegated)
    sum = create<arith::NegFOp, complex::NegOp>(b, sum);
  for (const Addend &next : llvm::drop_begin(addends))
    sum = next.isNegated ? create<arith::SubFOp, complex::SubOp>(b, {sum, next.value})
                         : create<arith::AddFOp, complex::AddOp>(b, {sum, next.value});
  total->replaceAllUsesWith(ValueRange(sum));
  for (Operation *step : steps)
    step->erase();
}

struct OrderFeedback : impl::OrderFeedbackBase<OrderFeedback> {
  void runOnOperation() override {
    for (scf::ForOp loop : opsIn<scf::ForOp>(getOperation())) {
      for (scf::IfOp branch : loop.getOps<scf::IfOp>())
        addAfterBranch(branch, loop);
      for (Operation &op : llvm::make_early_inc_range(*loop.getBody()))
        if (isSum(&op) && !isPartOfSum(&op))
          addNewestLast(&op, loop);
    }
  }
};

} // namespace
} // namespace sar
