#pragma once

#include "dialect/SarOps.h"

namespace sar {

// Before bufferisation: the length to which the lone line of `sweep` has to be cut, if the loop
// around it is likely to run in strips, and the line is too short to be cut otherwise.
std::optional<int64_t> stripLengthFor(SweepOp sweep);

} // namespace sar
