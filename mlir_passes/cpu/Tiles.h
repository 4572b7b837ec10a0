// Lanes that run across rows get those rows from the runtime's tile movers, not by gathers.
#pragma once

#include "cpu/Schedule.h"
#include "support/Builder.h"

namespace sar {

// Gives an op of its own, which only copies, to each access that a tile mover can do and to each
// write of a narrow strip.
void separateTileMoves(SweepOp sweep, const Schedule &schedule);

// The indices of such an access at `along`.
Values tilePlace(Builder &b, const Access &access, Value along, IRMapping mapping = {});

} // namespace sar
