// Moves vectors to and from memory, in the cheapest way that their offsets allow.
#pragma once

#include "cpu/Vectors.h"

namespace sar {

// An element for each lane. `ahead` is as in sar.read and sar.write.
struct Places {
  Type element;
  Value base;
  Lanes offset;
  Value ahead, mask;
  bool isRare = false; // so that short code counts for more than quick code
};

// `reads` are one, or `Neighbours`.
Values readVectors(VectorBuilder &b, ArrayRef<Places> reads);
void writeVector(VectorBuilder &b, const Places &places, Value vector, bool streaming);

} // namespace sar
