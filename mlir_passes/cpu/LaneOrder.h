// AVX2 splits and joins complex numbers quickest with the lanes in another order, which a loop
// need not mind if it treats them all alike.
#pragma once

#include "cpu/Vectors.h"

namespace sar {

// Whether all that differs between the lanes of `loop` is complex numbers of one precision that it
// reads and writes, their offsets, and arithmetic on them.
bool takesLanesInAnyOrder(VectorBuilder &b, scf::ForOp loop, function_ref<bool(Value)> isUniform);

// From either order to the other.
int swappedLane(int lane, int partBytes);
Value swapLaneOrder(VectorBuilder &b, Value vector);

} // namespace sar
