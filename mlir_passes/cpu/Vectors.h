// Builds code on vectors of one width.
#pragma once

#include "support/Builder.h"

namespace sar {

// A scalar as all the lanes see it: `scalar + lane * stride + near.steps * near.step` or, failing
// that, a `vector`.
struct Lanes {
  struct Near {
    // A vector of i32, each from 0 to `most`, which is less than the builder's window. Without a
    // `most` it is any vector of i64, kept apart so that gathers can share the work of unpacking
    // it.
    Value steps, most;
    int64_t step = 0;

    bool operator==(const Near &) const = default;
  };

  Value scalar;
  int64_t stride = 0;
  Value vector;
  Near near;

  static Lanes varying(Value vector) { return {{}, 0, vector}; }
  bool isBounded() const { return scalar && (!near.steps || near.most); }
  bool isUniform() const { return scalar && !stride && !near.steps; }
};

// A null mask is all lanes. A vector of complex numbers is a struct of two vectors.
class VectorBuilder : public Builder {
public:
  VectorBuilder(Operation *op, int width, int registerBytes)
      : Builder(op), width(width), registerBytes(registerBytes) {}

  // Indices this close together are read as one run and permuted. Two registers of floats cover
  // resampling at up to twice the spacing.
  int window() const { return std::min(2 * width, registerBytes / 2); }

  // A vector of i64 in the form that index arithmetic keeps apart.
  Lanes asSteps(Value vector) { return {index(0), 0, {}, {vector, {}, 1}}; }

  Type vectorType(Type scalar);
  Value vector(const Lanes &lanes);
  // `lanes`, which are bounded, converted to f64.
  Value toDoubles(const Lanes &lanes);
  Value broadcast(Value scalar);
  // lane * stride, in each lane of the vector `type`.
  Value ramp(Type type, int64_t stride);
  Value zero(Type vector);
  Values parts(Value vector);
  Value assemble(ValueRange parts);
  // `size` lanes out of those of `first` and then `second`.
  Value shuffle(Value first, Value second, int size, function_ref<int(int)> pick);
  Value blend(Value mask, Value ifSet, Value ifClear);
  Value restrict(Value mask, Value condition);
  Value any(Value mask);
  Value maskOrAll(Value mask) { return mask ? mask : integer(vectorType(getI1Type()), 1); }
  // An integer with a bit for each lane.
  Value bitsOf(Value mask);
  // The reverse, from the low bits of an i64.
  Value maskOf(Value bits);
  Value firstActiveLane(Value mask);
  Value countActiveLanes(Value mask);
  Value inFirstActiveLane(const Lanes &lanes, Value mask);

  const int width, registerBytes;
};

} // namespace sar
