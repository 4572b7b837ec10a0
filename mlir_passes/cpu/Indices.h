// Index arithmetic that all lanes can share. A shift, a clamp or a resampled position is a plain
// run of neighbours in nearly every vector, so it pays to guess that, test the guess on scalars,
// and keep vectors of indices and gathers for when it is wrong.
#pragma once

#include "cpu/Vectors.h"

namespace sar {

// The result of integer arithmetic, where it keeps the form of its operands.
std::optional<Lanes> linearResult(VectorBuilder &b, Operation *op, ArrayRef<Lanes> operands);

struct Guess {
  Lanes result;
  Value holds;
};

// That the lanes all fall on the same side of a comparison, a clamp or a division.
std::optional<Guess> guessOneSide(VectorBuilder &b, Operation *op, ArrayRef<Lanes> operands);
// That `vector`, of i32, i64 or floats to be truncated, lies between its first and last lanes,
// and that those are near.
Guess guessNear(VectorBuilder &b, Value vector);
// That it rises by one from each lane to the next.
Guess guessConsecutive(VectorBuilder &b, Value vector);
// `op`, to or from 64-bit integers, of `vector`. Only AVX-512 has an instruction for that, so it
// goes through 32 bits whenever all the lanes fit.
Value convertNarrowly(VectorBuilder &b, Operation *op, Value vector);
// `op`, a guarded conversion of floats to i32, as the instruction that needs no guard. Null if it
// is another conversion. `vectorOf` gives the lanes of an operand.
Value convertGuarded(VectorBuilder &b, Operation *op, function_ref<Value(Value)> vectorOf);
// Whether the lanes of a vector of i64, read as unsigned, need no more than `bits` bits.
Value fitInBits(VectorBuilder &b, Value vector, int bits);
// The size of the array that `read` is from, if that is a table so small that any of its elements
// are near one another.
std::optional<int64_t> smallTableOf(VectorBuilder &b, ReadOp read);
// What to guess about for the result of `op`: the narrower value that it converts, or else itself.
Value indexSource(Operation *op);

// The values that are worth a guess in a sar.lanes.
struct IndexUses {
  IndexUses(VectorBuilder &b, LanesOp lanes);

  DenseSet<Operation *> indirectReads; // whose offsets come from data
  int taps = 0;                        // those of them whose data is read or rounded in plain sight
  DenseSet<Value> offsets;             // that the offset of a read is computed from
  DenseSet<Value> choices;             // that decide whether a read happens, or where
};

} // namespace sar
