// Quotients and remainders, into which a reshape takes a flat index apart.
#pragma once

#include "dialect/Extent.h"

namespace sar {

bool isDivision(Operation *op);
// The constant that `op` divides by, or takes the remainder of. A shift or a mask does so too.
// `right`, if given, stands for its second operand.
std::optional<int64_t> divisorOf(Operation *op, Value right = {});
bool isRemainder(Operation *op);
// Whether `op` is a signed division, or its remainder. A shift rounds down instead.
bool roundsToZero(Operation *op);
// `quotient * radix + remainder`, if both were taken from one value, and otherwise null.
Value undivided(Value quotient, Value remainder, int64_t radix);

} // namespace sar
