// The planner groups ops that read one another. Light sweeps that only read the same array become
// one here, so that it comes from memory once.
#include "Passes.h"
#include "cpu/Ownership.h"
#include "cpu/Schedule.h"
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
// Shorter rows gain more from being joined, which a neighbour might prevent.
constexpr int64_t ShortestLine = 32;
// A sweep may move up past one this much smaller, whose results add little to the peak of memory.
constexpr double SlightShare = 1.0 / 16;
// How many ops back a sibling is looked for, so that a long kernel takes no quadratic time.
constexpr int64_t FurthestSibling = 160;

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

double samplesOf(SweepOp sweep) {
  double longest = 1;
  for (Operation &op : *sweep.getBody())
    if (isArrayOp(&op))
      longest = std::max(longest, estimateCount(domainOf(&op)));
  return longest * estimateCount(domainOf(sweep));
}

// An array, and for each of its axes the index of the sweep that walks it. The one along the line
// comes last, and an axis that none walks has -1.
using Walk = std::pair<Value, SmallVector<int>>;

SmallVector<Walk> largeReadsOf(SweepOp sweep) {
  SmallVector<Walk> walks;
  double samples = samplesOf(sweep);
  for (LoadOp load : loadsIn(sweep)) {
    if (!isOutside(load.getSource(), sweep) ||
        2 * estimateCount(shapeOf(load.getSource())) < samples)
      continue;
    Values walkers = concat(indicesOf(sweep), indicesOf(enclosingArrayOp(load)));
    walks.push_back({load.getSource(), llvm::map_to_vector(load.getIndices(), [&](Value index) {
                       auto *walker = llvm::find(walkers, asShifted(index).first);
                       return walker == walkers.end() ? -1 : int(walker - walkers.begin());
                     })});
  }
  return walks;
}

// Every value in `sweep` that depends on a sample.
DenseSet<Value> dataOf(SweepOp sweep) {
  DenseSet<Value> data;
  for (LoadOp load : loadsIn(sweep))
    data.insert_range(dependentsOf(load));
  return data;
}

// Whether the sweep only checks samples, as `int(x[i])` does, and so guards no index but one that
// is made of them.
bool onlyChecksData(SweepOp sweep) {
  DenseSet<Value> data = dataOf(sweep);
  return llvm::hasSingleElement(sweep.getOps<MapOp>()) && sweep.getDests().empty() &&
         llvm::all_of(opsIn<CheckOp>(sweep), [&](CheckOp check) {
           auto raises = check->getAttrOfType<StringAttr>("sar.raises");
           auto branch = dyn_cast<scf::IfOp>(check->getParentOp());
           bool isForced = branch && matchPattern(check.getOk(), m_Zero());
           return raises && raises != "IndexError" &&
                  data.contains(isForced ? branch.getCondition() : check.getOk());
         });
}

// Whether the sweep ends, and stays within its arrays, whatever the samples are.
bool takesAnyData(SweepOp sweep) {
  DenseSet<Value> data = dataOf(sweep);
  auto isFixed = [&](ValueRange place) {
    return llvm::none_of(place, [&](Value index) { return data.contains(index); });
  };
  return llvm::all_of(opsIn<Operation *>(sweep), [&](Operation *op) {
    if (auto load = dyn_cast<LoadOp>(op))
      return isFixed(load.getIndices());
    if (isa<EmitOp>(op))
      return isFixed(placeOf(op));
    return isa<SweepOp, MapOp, ReduceOp, CheckOp, YieldOp, scf::IfOp, scf::YieldOp>(op) ||
           isHarmless(op);
  });
}

// What can fail builds no result in an argument, and would have to copy it there.
bool mayReplaceArgument(SweepOp sweep) {
  auto kernel = sweep->getParentOfType<func::FuncOp>();
  return llvm::any_of(llvm::seq(kernel.getNumResults()), [&](unsigned result) {
    Value written = writtenArgument(kernel, result);
    return written && llvm::is_contained(sweep.getResultTypes(), written.getType());
  });
}

// Whether the only checks are those of finished sums, which Python lacks, so any other may go
// first.
bool failsOnlyAtEnd(SweepOp sweep) {
  return llvm::all_of(opsIn<CheckOp>(sweep), [](CheckOp check) {
    return check->hasAttr("sar.any_order") && domainOf(enclosingArrayOp(check)).empty();
  });
}

bool reduces(SweepOp sweep) { return !sweep.getOps<ReduceOp>().empty(); }

// Checks that come later, as of the argument of `math.sqrt`, may as well be first.
void putChecksFirst(SweepOp &first, SweepOp &second) {
  if (!canFail(first) && canFail(second))
    std::swap(first, second);
}

bool gainsFromMerging(SweepOp first, SweepOp second) {
  putChecksFirst(first, second);
  if (domainOf(first) != domainOf(second) || costOf(first) + costOf(second) > MostCost ||
      first.getNumResults() + second.getNumResults() > MostDests)
    return false;
  std::optional<Extent> length = plainLengthOf(first);
  if (!length || length->estimate() < ShortestLine || length != plainLengthOf(second))
    return false;
  bool suits = canFail(first) ? onlyChecksData(first) && takesAnyData(second) &&
                                    failsOnlyAtEnd(second) && !mayReplaceArgument(second)
                              : !canFail(second) && reduces(first) == reduces(second);
  SmallVector<Walk> shared = largeReadsOf(first);
  return suits && llvm::any_of(largeReadsOf(second),
                               [&](const Walk &walk) { return llvm::is_contained(shared, walk); });
}

// Whether `sweep` can run before `op`, or with it, and no tensor has to be copied for that.
bool isIndependentOf(SweepOp sweep, Operation *op) {
  bool isBound = false;
  sweep->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      isBound |= operand.getDefiningOp() == op;
  });
  op->walk([&](Operation *inner) {
    for (OpOperand &use : inner->getOpOperands())
      isBound |= llvm::is_contained(sweep.getDests(), use.get()) ||
                 (overwrites(use) && !loadsIn(sweep, use.get()).empty());
  });
  return !isBound;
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

// Reductions may take many lines at once, and a sum may overflow before a later line is checked.
void keepFailuresInOrder(SweepOp first, SweepOp second) {
  for (CheckOp check : opsIn<CheckOp>(second))
    giveRank(check, [](Builder &b) { return b.index(INT64_MAX); });
  if (!reduces(second) || indicesOf(first).empty())
    return;
  for (CheckOp check : opsIn<CheckOp>(first))
    giveRank(check, [&](Builder &b) { return b.flatIndex({first, enclosingArrayOp(check)}); });
}

// Moves `checks` into the next step, to share its loop and arithmetic even if it is a reduction.
void checkInNextStep(MapOp checks) {
  Operation *step = checks->getNextNode();
  while (!isArrayOp(step) || domainOf(step).empty())
    step = step->getNextNode();
  Builder(&step->getRegion(0).front().front()).evaluate(checks, indicesOf(step));
  checks.erase();
}

void merge(SweepOp first, SweepOp second) {
  for (Operation &op :
       llvm::make_early_inc_range(llvm::make_range(first->getIterator(), second->getIterator())))
    if (needsNothing(&op))
      op.moveBefore(first);
  Builder b(first);
  putChecksFirst(first, second);
  keepFailuresInOrder(first, second);
  unsigned earlier = first.getNumResults();
  for (EmitOp emit : second.getOps<EmitOp>())
    emit.setDest(emit.getDest() + earlier);
  SweepOp both =
      b.sweep(domainOf(first), concat(first.getDests(), second.getDests()), [&](ValueRange line) {
        for (SweepOp part : {first, second})
          b.evaluate(part, line);
      });
  if (canFail(first))
    checkInNextStep(*both.getOps<MapOp>().begin());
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
