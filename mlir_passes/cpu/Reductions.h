// Writes the reductions of a block of lines.
#pragma once

#include "cpu/Samples.h"

namespace sar {

// Those that run as one are alike.
void writeReductions(const SampleWriter &samples, ArrayRef<ReduceOp> together);

} // namespace sar
