// The planner groups ops that read one another. Light sweeps that only read the same array become
// one here, so that it comes from memory once.
#include "Passes.h"
#include "cpu/Schedule.h"
#include "cpu/Siblings.h"
#include "support/Analysis.h"
#include "support/Builder.h"

namespace sar {
#define GEN_PASS_DEF_MERGESWEEPS
#include "Passes.h.inc"

namespace {

// With more arithmetic than this, memory is not what a sweep waits for.
constexpr int64_t MostCost = 160;
// Each destination is one more stream for the caches to follow.
constexpr size_t MostDests = 6;
// A sweep may move up past one this much smaller, whose results add little to the peak of memory.
constexpr double SlightShare = 1.0 / 16;

// The one length of the lines, if every sample is computed on its own, or only reduced.
std::optional<Extent> plainLengthOf(SweepOp sweep) {
  std::optional<Extent> length;
  for (Operation &op : sweep.getBody()->without_terminator()) {
    auto reduce = dyn_cast<ReduceOp>(op);
    if (isa<arith::ConstantOp>(op) || (reduce && !packsFlags(reduce)))
      continue;
    auto emit = dyn_cast<EmitOp>(op);
    if (!isa<MapOp>(op) && !(emit && emit.getUnique()))
      return std::nullopt;
    Shape domain = domainOf(&op);
    if (domain.empty())
      continue;
    if (domain[0] != length.value_or(domain[0]) || !llvm::all_of(loadsIn(&op), [&](LoadOp load) {
          return isOutside(load.getSource(), sweep) || isPointwise(&op, load);
        }))
      return std::nullopt;
    length = domain[0];
  }
  return length;
}

bool reduces(SweepOp sweep) { return !sweep.getOps<ReduceOp>().empty(); }

bool gainsFromMerging(SweepOp first, SweepOp second) {
  if (domainOf(first) != domainOf(second) || costOf(first) + costOf(second) > MostCost ||
      first.getNumResults() + second.getNumResults() > MostDests)
    return false;
  std::optional<Extent> length = plainLengthOf(first);
  if (!length || length->estimate() < ShortestMergedLine || length != plainLengthOf(second))
    return false;
  return !canFail(first) && !canFail(second) && reduces(first) == reduces(second) &&
         shareLargeReads(first, second);
}

// Such an op can move to anywhere earlier.
bool needsNothing(Operation *op) {
  return isa<EmptyOp, arith::ConstantOp>(op) && op->getNumOperands() == 0;
}

SweepOp findSibling(SweepOp sweep) {
  double slight = SlightShare * samplesOf(sweep);
  Operation *op = sweep;
  for (int64_t distance = 0; distance < FurthestSibling && (op = op->getPrevNode()); ++distance) {
    if (needsNothing(op))
      continue;
    if (!isIndependentOf(sweep, op))
      break;
    auto other = dyn_cast<SweepOp>(op);
    if (other && gainsFromMerging(other, sweep))
      return other;
    if (other ? canFail(other) || samplesOf(other) > slight : !isa<LoadOp>(op) && !isHarmless(op))
      break;
  }
  return {};
}

void merge(SweepOp first, SweepOp second) {
  for (Operation &op :
       llvm::make_early_inc_range(llvm::make_range(first->getIterator(), second->getIterator())))
    if (needsNothing(&op))
      op.moveBefore(first);
  Builder b(first);
  unsigned earlier = first.getNumResults();
  for (EmitOp emit : second.getOps<EmitOp>())
    emit.setDest(emit.getDest() + earlier);
  SweepOp both =
      b.sweep(domainOf(first), concat(first.getDests(), second.getDests()), [&](ValueRange line) {
        for (SweepOp part : {first, second})
          b.evaluate(part, line);
      });
  first->replaceAllUsesWith(both.getResults().take_front(earlier));
  second->replaceAllUsesWith(both.getResults().drop_front(earlier));
  first.erase(), second.erase();
}

struct MergeSweeps : impl::MergeSweepsBase<MergeSweeps> {
  void runOnOperation() override {
    for (SweepOp sweep : opsIn<SweepOp>(getOperation()))
      if (SweepOp sibling = plainLengthOf(sweep) ? findSibling(sweep) : SweepOp())
        merge(sibling, sweep);
  }
};

} // namespace
} // namespace sar
