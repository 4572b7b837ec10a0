#include "cpu/Siblings.h"

#include "support/Analysis.h"
#include "support/Builder.h"

namespace sar {
namespace {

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

} // namespace

double samplesOf(SweepOp sweep) {
  double longest = 1;
  for (Operation &op : *sweep.getBody())
    if (isArrayOp(&op))
      longest = std::max(longest, estimateCount(domainOf(&op)));
  return longest * estimateCount(domainOf(sweep));
}

bool shareLargeReads(SweepOp first, SweepOp second) {
  SmallVector<Walk> shared = largeReadsOf(first);
  return llvm::any_of(largeReadsOf(second),
                      [&](const Walk &walk) { return llvm::is_contained(shared, walk); });
}

bool isIndependentOf(SweepOp later, Operation *op) {
  bool isBound = false;
  later->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      isBound |= operand.getDefiningOp() == op;
  });
  op->walk([&](Operation *inner) {
    for (OpOperand &use : inner->getOpOperands())
      isBound |= llvm::is_contained(later.getDests(), use.get()) ||
                 (overwrites(use) && !loadsIn(later, use.get()).empty());
  });
  return !isBound;
}

} // namespace sar
