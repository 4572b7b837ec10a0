// Quotients and remainders of vectors of integers, for which no level has an instruction.
#pragma once

#include "cpu/Vectors.h"

namespace sar {

// `op` of a vector. `divisor` is one too, or a scalar. It is not zero, nor -1 where that overflows.
Value divideLanes(VectorBuilder &b, Operation *op, Value dividend, Value divisor);

} // namespace sar
