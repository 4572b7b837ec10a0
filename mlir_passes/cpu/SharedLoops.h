// Which neighbouring steps of a sweep can take each sample together, in one loop. What passes
// between them then stays in registers.
#pragma once

#include "cpu/Lines.h"

namespace sar {

// Whether `op` is a map or an emit that is light and regular enough to gain.
bool gainsFromSharing(Operation *op, const Lines &lines, const Schedule &schedule);

// Whether `next` gives the same if each sample is computed by all of `steps` and then by it, before
// any of them is written.
bool canShareLoop(ArrayRef<Operation *> steps, Operation *next);

// Puts light reductions that need nothing from one another side by side.
void gatherReductions(SweepOp sweep, const Schedule &schedule);
// The reduction right after `together`, if it can run in their loop.
ReduceOp nextToJoin(ArrayRef<ReduceOp> together, const Schedule &schedule);

} // namespace sar
