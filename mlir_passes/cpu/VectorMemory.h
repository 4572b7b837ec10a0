// Moves vectors to and from memory, in the cheapest way that their offsets allow.
#pragma once

#include "cpu/Places.h"

namespace sar {

// `reads` are one, or `Neighbours`.
Values readVectors(VectorBuilder &b, ArrayRef<Places> reads);
// AVX2 splits complex numbers quickest into lanes of another order, which a sum need not mind.
// This goes from either order to the other.
Value swapLaneOrder(VectorBuilder &b, Value vector);
Value readInSwappedOrder(VectorBuilder &b, const Places &places);
void writeVector(VectorBuilder &b, const Places &places, Value vector, bool streaming);
// Each lane writes its element of each of `columns` in turn, up to where the next lane begins.
void writeRows(VectorBuilder &b, const Places &places, ValueRange columns);

} // namespace sar
