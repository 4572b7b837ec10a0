// Reads of neighbouring elements, as in an interpolation. One load for each lane serves them all.
#pragma once

#include "support/Builder.h"

namespace sar {

// In order of address.
using Neighbours = SmallVector<ReadOp, 4>;

// Finds the `indirect` reads that look like neighbours, by the first of them to run. Each group is
// brought together, after all its offsets. A wrap or a clamp may still part them at run time.
DenseMap<Operation *, Neighbours> groupNeighbours(LanesOp lanes,
                                                  const DenseSet<Operation *> &indirect);

// Lanes that read `stride` apart leave gaps. How far before and after `read` do others in its block
// fill them?
std::pair<int, int> readsAround(ReadOp read, int stride);

} // namespace sar
