// In a sum of plain products, as of two matrices, loads cost more than arithmetic. So a tile of
// sums is kept in registers, and they share each load.
#pragma once

#include "cpu/Schedule.h"

namespace sar {

// More sums than this are not stored on the way to a result, since they would outweigh the
// operands.
constexpr double MostStoredSums = 1 << 24;

// Whether `sweep` is such a sum, in which rows share some loads and columns the others.
bool isProduct(SweepOp sweep);

// If rows of `sweep` can share loads, makes each of its lines stand for several, with their
// reductions next to one another.
void shareProductLoads(SweepOp sweep, Schedule &schedule);

} // namespace sar
