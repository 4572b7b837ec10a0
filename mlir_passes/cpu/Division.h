// Quotients and remainders of vectors of integers, for which no level has an instruction.
#pragma once

#include "cpu/Vectors.h"

namespace sar {

bool isDivision(Operation *op);
// The constant that `op` divides by, or takes the remainder of. A shift or a mask does so too.
// `right`, if given, stands for its second operand.
std::optional<int64_t> divisorOf(Operation *op, Value right = {});
bool isRemainder(Operation *op);
// `op` of a vector. `divisor` is one too, or a scalar. It is not zero, nor -1 where that overflows.
Value divideLanes(VectorBuilder &b, Operation *op, Value dividend, Value divisor);

} // namespace sar
