// Builds code on vectors of one width, and moves them to and from memory.
#pragma once

#include "support/Builder.h"

namespace sar {

// A scalar as all the lanes see it: `scalar + lane * stride` or, failing that, a `vector`.
struct Lanes {
  Value scalar;
  int64_t stride = 0;
  Value vector;

  static Lanes varying(Value vector) { return {{}, 0, vector}; }
  bool isUniform() const { return scalar && !stride; }
};

// A null mask is all lanes. A vector of complex numbers is a struct of two vectors.
class VectorBuilder : public Builder {
public:
  VectorBuilder(Operation *op, int width) : Builder(op), width(width) {}

  Type vectorType(Type scalar);
  Value vector(const Lanes &lanes);
  Value broadcast(Value scalar);
  // lane * stride, in each lane.
  Value steps(Type scalar, int64_t stride);
  Value zero(Type vector);
  Values parts(Value vector);
  Value assemble(ValueRange parts);
  Value blend(Value mask, Value ifSet, Value ifClear);
  Value restrict(Value mask, Value condition);
  Value any(Value mask);
  Value inFirstActiveLane(const Lanes &lanes, Value mask);

  // `ahead` is as in sar.read and sar.write.
  Value read(Type element, Value base, const Lanes &offset, Value ahead, Value mask);
  void write(Type element, Value vector, Value base, const Lanes &offset, Value ahead, Value mask,
             bool streaming);

private:
  struct Span;
  Value shuffle(Value first, Value second, ArrayRef<int> picks);
  Value bitsOf(Value mask);
  Value pointerTo(Type element, Value base, Value offset);
  void prefetch(Type element, Value base, const Lanes &offset, Value ahead, bool forWriting);
  Value readSpan(Type element, Value base, const Lanes &offset, Value mask);
  Value gather(Type element, Value base, Value offsets, Value mask);
  void scatter(Type element, ValueRange parts, Value base, Value offsets, Value mask);
  Value isConsecutive(Value offsets, Value first, Value mask);
  Value spanMask(const Span &span, Value mask);

  int width;
};

// The type in which a scalar or vector is stored: a byte for a bool.
Type storedType(Type type);
Value toStored(Builder &b, Value value);
Value fromStored(Builder &b, Value stored, Type type);

} // namespace sar
