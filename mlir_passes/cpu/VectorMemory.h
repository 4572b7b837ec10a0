// Moves vectors to and from memory, in the cheapest way that their offsets allow.
#pragma once

#include "cpu/Places.h"

namespace sar {

// `reads` are one, or `Neighbours`.
Values readVectors(VectorBuilder &b, ArrayRef<Places> reads);
// With the lanes as swapLaneOrder leaves them.
Value readInSwappedOrder(VectorBuilder &b, const Places &places);
void writeInSwappedOrder(VectorBuilder &b, const Places &places, Value vector);
void writeVector(VectorBuilder &b, const Places &places, Value vector, bool streaming);
// Each lane writes its element of each of `columns` in turn, up to where the next lane begins.
void writeRows(VectorBuilder &b, const Places &places, ValueRange columns);

} // namespace sar
