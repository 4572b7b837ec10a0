// Brings loops over single elements to a form in which their iterations show as independent.
#include "transforms/Loops.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "support/Analysis.h"
#include "support/Combine.h"
#include "transforms/Bounds.h"

namespace sar {
namespace {

// A `while` that runs at least once need not be given what its body only replaces, such as the
// counter that a loop with a `break` leaves behind. That may be all that ties it to the one before.
bool dropUnreadStarts(scf::WhileOp loop) {
  auto flag = dyn_cast<BlockArgument>(loop.getConditionOp().getCondition());
  if (!flag || flag.getOwner() != loop.getBeforeBody() ||
      !matchPattern(loop.getInits()[flag.getArgNumber()], m_One()))
    return false;
  bool changed = false;
  for (auto [carried, init, yielded] : llvm::zip(loop.getBeforeArguments(), loop.getInitsMutable(),
                                                 loop.getYieldOp().getOperands())) {
    bool isUnread = carried != flag && llvm::all_of(carried.getUses(), [&](OpOperand &use) {
                      return use.getOwner() == loop.getConditionOp() &&
                             loop.getAfterArguments()[use.getOperandNumber() - 1].use_empty();
                    });
    bool isPassedOn = isa<BlockArgument>(init.get()) || init.get().getDefiningOp()->getNumRegions();
    if (!isUnread || !isPassedOn || isTensor(carried) || init.get() == yielded)
      continue;
    Builder b(loop);
    init.set(isOutside(yielded, loop) ? yielded : neutralTerm(b, carried.getType()));
    changed = true;
  }
  return changed;
}

// Up to this cost, running both sides of a branch beats masked loads and tests of masks.
constexpr int64_t CheapBranch = 12;

// Leaves a cheap branch nothing to do but choose, if no load in it can be out of range.
bool runBothSides(scf::IfOp branch) {
  auto isSafe = [](Operation *op) {
    return isa<scf::IfOp, scf::YieldOp>(op) || mayRunAnywhere(op);
  };
  Operation *before = branch->getPrevNode();
  if (costOf(branch) <= CheapBranch && llvm::none_of(branch.getResults(), isTensor) &&
      llvm::all_of(opsIn<Operation *>(branch), isSafe))
    hoistInvariants(branch, [](Operation *) { return true; });
  return branch->getPrevNode() != before;
}

// A row this long repays the start of a sweep of its own, and so gets lanes along it.
constexpr double LongRow = 256;

// The mean of a sum of the counters of loops, as the length of a row of a triangle is.
std::optional<double> meanOf(Value value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return *constant;
  if (auto limited = value.getDefiningOp<arith::MaxSIOp>();
      limited && matchPattern(limited.getRhs(), m_Zero()))
    return meanOf(limited.getLhs());
  scf::ForOp loop = loopCountedBy(value);
  Operation *op = loop ? loop : value.getDefiningOp();
  if (!loop && !isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op))
    return std::nullopt;
  std::optional<double> a = meanOf(op->getOperand(0)), b = a ? meanOf(op->getOperand(1)) : a;
  if (!b)
    return std::nullopt;
  return loop ? (*a + *b) / 2 : isa<arith::AddIOp>(op) ? *a + *b : *a - *b;
}

// An element of a map, or of reductions of one, computed by scalar loops.
Value computeElement(Builder &b, Value tensor, ValueRange place) {
  auto reduce = tensor.getDefiningOp<ReduceOp>();
  if (!reduce)
    return b.evaluate(tensor.getDefiningOp(), place)[0];
  // Terms are taken one after another, so single-precision ones are summed in double.
  Type element = elementOf(reduce), part = partOf(element);
  Type wide = part.isF32() && reduce.getKind() == "add" ? b.getF64Type() : part;
  auto convert = [&](ValueRange parts, Type type) {
    return llvm::map_to_vector<4>(parts, [&](Value value) { return b.convert(value, type); });
  };
  Values total = b.loop(
      b.index(0), b.size(domainOf(reduce)[reduce.getAxis()]), b.index(1),
      identityOf(b, reduce.getKind(), wide, partCount(element)), [&](Value k, ValueRange sum) {
        Values inner =
            concat(place.take_front(reduce.getAxis()), k, place.drop_front(reduce.getAxis()));
        return combine(b, reduce.getKind(), sum,
                       convert(b.split(computeElement(b, reduce.getInput(), inner)), wide));
      });
  return b.join(convert(total, part));
}

bool comesFromData(Value size) {
  SetVector<Operation *> sources;
  BackwardSliceOptions options;
  options.omitBlockArguments = true;
  (void)getBackwardSlice(size, &sources, options);
  return llvm::any_of(sources, llvm::IsaPred<LoadOp>);
}

// A window whose size data decides for each pixel is too small to be an array op of its own. The
// frontend has seen to those of a size that it can tell.
void loopOverWindow(LoadOp total) {
  Operation *nest = total->getParentOp();
  Value tensor = total.getSource();
  if (!isa<scf::ForOp>(nest) || !isa<scf::ForOp>(nest->getParentOp()))
    return;
  while (tensor.getDefiningOp<ReduceOp>() && tensor.hasOneUse())
    tensor = tensor.getDefiningOp()->getOperand(0);
  auto window = tensor.getDefiningOp<MapOp>();
  // Nothing that the window reads may be overwritten before the sum is.
  if (!window || tensor == total.getSource() || !window->hasOneUse() || canFail(window) ||
      window->getBlock() != total->getBlock() ||
      llvm::none_of(window.getDynamicSizes(),
                    [&](Value size) { return isRagged(size, window) && comesFromData(size); }) ||
      llvm::any_of(llvm::make_range(window->getIterator(), total->getIterator()),
                   [](Operation &op) { return llvm::any_of(op.getOpOperands(), overwrites); }))
    return;
  Builder b(total);
  total.replaceAllUsesWith(computeElement(b, total.getSource(), {}));
  for (Operation *dead = total; dead != window;)
    std::exchange(dead, dead->getOperand(0).getDefiningOp())->erase();
  window.erase();
}

} // namespace

void chooseDespiteChecks(scf::IfOp branch) {
  auto isPlain = [](Operation &op) { return isa<CheckOp, scf::YieldOp>(op) || isHarmless(&op); };
  if (branch.getNumResults() && canFail(branch) && costOf(branch) <= CheapBranch &&
      llvm::none_of(branch.getResults(), isTensor) && llvm::all_of(*branch.thenBlock(), isPlain) &&
      llvm::all_of(*branch.elseBlock(), isPlain))
    runBothSidesAndChoose(branch);
}

void runBothSidesAndChoose(scf::IfOp branch) {
  Builder b(branch);
  Value condition = branch.getCondition(), passes = b.integer(b.getI1Type(), 1);
  for (Region &side : branch->getRegions())
    for (Operation &op : llvm::make_early_inc_range(side.getOps())) {
      if (isa<scf::YieldOp>(op))
        break;
      op.moveBefore(branch);
      if (auto check = dyn_cast<CheckOp>(op))
        check.getOkMutable().set(side.getRegionNumber()
                                     ? Builder(check).select(condition, passes, check.getOk())
                                     : Builder(check).select(condition, check.getOk(), passes));
    }
  for (OpResult result : branch.getResults())
    result.replaceAllUsesWith(b.select(condition,
                                       branch.thenYield().getOperand(result.getResultNumber()),
                                       branch.elseYield().getOperand(result.getResultNumber())));
  branch.erase();
}

bool isRagged(Value length, Operation *op) {
  while (isa<scf::ForOp>(op->getParentOp()))
    op = op->getParentOp();
  return !isOutside(length, op) && meanOf(length).value_or(0) < LongRow;
}

bool normaliseLoops(func::FuncOp kernel) {
  // First, or a loop that has just been raised would look ragged, and become a loop again.
  for (scf::ForOp loop : opsIn<scf::ForOp>(kernel))
    if (!enclosingArrayOp(loop))
      hoistInvariants(loop, isHarmless);
  llvm::for_each(llvm::filter_to_vector(loadsIn(kernel),
                                        [](LoadOp load) { return load.getIndices().empty(); }),
                 loopOverWindow);
  bool changed = settleComparisons(kernel);
  auto controls = llvm::filter_to_vector(opsIn<Operation *>(kernel), [](Operation *op) {
    return isa<scf::ForOp, scf::WhileOp, scf::IfOp>(op) && !enclosingArrayOp(op);
  });
  for (Operation *op : controls)
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      hoistInvariants(loop, isHarmless);
      changed |= foldGuards(loop);
      changed |= computeCounters(loop);
      changed |=
          unrotate(loop) || gatherUpdates(loop) || splitIntoRows(loop) || carryElements(loop);
    } else if (isa<scf::WhileOp>(op) && countIterations(cast<scf::WhileOp>(op))) {
      changed = true;
    } else if (!op->getParentOfType<scf::ForOp>()) {
      continue;
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      hoistInvariants(branch, [](Operation *inner) {
        return isHarmless(inner) && inner->getResult(0).getType().isInteger(64);
      });
      changed |= sinkStores(branch) || runBothSides(branch);
    } else {
      // In lanes, a load left inside would wait for each step's mask.
      hoistInvariants(op, mayRunAnywhere);
      changed |= dropUnreadStarts(cast<scf::WhileOp>(op));
    }
  return changed;
}

} // namespace sar
