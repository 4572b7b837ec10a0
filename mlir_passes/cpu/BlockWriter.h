// Writes the code that takes one block of lines through a sweep.
#pragma once

#include "cpu/Lines.h"

namespace sar {

struct BlockOfLines {
  Value number;
  // A value for each of the sweep's indices. That of `Schedule::across` is the block's first.
  Values indices;
  Value count; // of lines, across
  Value scratch;
  Value hasPanels; // left in scratch by an earlier block
};

void writeBlock(Builder &b, SweepOp sweep, const Schedule &schedule, const Lines &lines,
                const BlockOfLines &block);

// Whether the sweep writes `dest` past the caches.
bool isStreamed(SweepOp sweep, const Schedule &schedule, Value dest);
// Orders those stores with the rest, which a thread must do before it is done.
void fenceStreams(Builder &b, SweepOp sweep, const Schedule &schedule);

} // namespace sar
