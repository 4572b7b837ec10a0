// What is asked of two sweeps before they become one.
#pragma once

#include "dialect/Extent.h"

namespace sar {

// Shorter rows gain more from being joined, which a neighbour might prevent.
constexpr int64_t ShortestMergedLine = 32;
// How many ops away a sibling is looked for, so that a long kernel takes no quadratic time.
constexpr int64_t FurthestSibling = 160;

double samplesOf(SweepOp sweep);
// Whether both walk some large array in the same way.
bool shareLargeReads(SweepOp first, SweepOp second);
// Whether `later` can run before `op`, or with it, and no tensor has to be copied for that.
bool isIndependentOf(SweepOp later, Operation *op);

} // namespace sar
