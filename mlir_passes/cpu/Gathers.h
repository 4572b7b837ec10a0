// Reads and writes with an address for each lane.
#pragma once

#include "cpu/Places.h"

namespace sar {

// `reads` are one, or `Neighbours`.
Values gatherAll(VectorBuilder &b, ArrayRef<Places> reads);
void scatter(VectorBuilder &b, const Places &places, Values parts);

} // namespace sar
