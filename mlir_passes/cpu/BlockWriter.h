// Writes the code that takes one block of lines through a sweep.
#pragma once

#include "cpu/Samples.h"

namespace sar {

void writeBlock(Builder &b, SweepOp sweep, const Schedule &schedule, const Lines &lines,
                const BlockOfLines &block);

} // namespace sar
