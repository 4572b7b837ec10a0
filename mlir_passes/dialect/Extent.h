// Sizes that can be compared even when they are known only at run time.
#pragma once

#include "dialect/SarOps.h"

namespace sar {

// A guess at a size that depends on data: enough for SIMD and, squared, for threads.
constexpr int64_t TypicalDynamicSize = 1024;

class Extent {
public:
  Extent(int64_t size) : size(size) {}
  static Extent of(Value size);
  static Extent of(Value array, unsigned axis);

  bool isStatic() const { return !source; }
  // ShapedType::kDynamic unless static.
  int64_t getSize() const { return size; }
  // The scalar that it is, or null for a constant or the size of an array.
  Value getScalar() const { return axis < 0 ? source : Value(); }
  // For choices that affect speed alone.
  int64_t estimate() const;
  // Folds `dim`, whose extent this is, to the size or at least to the array that it comes from.
  OpFoldResult fold(DimOp dim) const;
  Value materialize(ImplicitLocOpBuilder &builder) const;

  bool operator==(const Extent &other) const {
    return size == other.size && source == other.source && axis == other.axis;
  }

private:
  Extent(Value source, int axis) : size(ShapedType::kDynamic), source(source), axis(axis) {}

  int64_t size;
  Value source;
  int axis = -1; // of `source`, or -1 if that is the size itself
  Value asked;   // the answer that a buffer gave, since it may have been freed since
};

using Shape = SmallVector<Extent, 4>;

Shape shapeOf(Value array);
// The range of each index of an array op: for a line op, the shape of its input.
Shape domainOf(Operation *op);
double estimateCount(ArrayRef<Extent> shape);

} // namespace sar
