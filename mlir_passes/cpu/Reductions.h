// Writes the reductions of a block of lines.
#pragma once

#include "cpu/Samples.h"

namespace sar {

// Those that run as one have lines of one length, in one order.
void writeReductions(const SampleWriter &samples, ArrayRef<ReduceOp> together);

} // namespace sar
