// Where the elements of a buffer are.
#pragma once

#include "support/Builder.h"

namespace sar {

constexpr int64_t CacheLine = 64;
// The part of a register within which shuffles are cheapest.
constexpr int64_t ChunkBytes = 16;
// Temporaries and scratch can be read this far past their ends, so a table look-up needs no mask.
constexpr int64_t SlackBytes = 512;
// Up to this stride, reading the gaps too and shuffling them away beats a gather.
constexpr int64_t WidestSpanStride = 4;

Type pointerType(MLIRContext *context);
Value addressOf(Builder &b, Value buffer);
Value advance(Builder &b, Value pointer, Value bytes);
bool hasSlack(Value pointer);
// At the entry of the function or threaded region that is or holds `site`, so that each thread has
// its own, and a use in a loop does not grow the stack.
Value reserveOnStack(Operation *site, Type type, int64_t count = 1);
// The same for bytes, which start a cache line.
Value reserveOnStack(Operation *site, int64_t bytes);

// Whether a tensor or buffer is an argument that is not row-major.
bool isStrided(Value array);
// In elements, or ShapedType::kDynamic.
SmallVector<int64_t> stridesOf(Value buffer);
Value strideOf(Builder &b, Value buffer, unsigned axis);
// An offset is the sum of these: an index times the stride of an axis.
struct Term {
  Value index;
  unsigned axis;
};
SmallVector<Term> termsOf(Value buffer, ValueRange indices);
// The reverse: indices on axes with these strides, which lie end to end, that make one term.
Values digitsOf(Builder &b, Value flat, ArrayRef<int64_t> strides);
Value offsetOf(Builder &b, Value buffer, ValueRange indices);
double estimateBytes(Value array);

// The type in which a scalar or vector is stored: a byte for a bool.
Type storedType(Type type);
Value toStored(Builder &b, Value value);
Value fromStored(Builder &b, Value stored, Type type);

Value read(Builder &b, Type element, Value pointer, Value offset, Value ahead = {});
WriteOp write(Builder &b, Value value, Value pointer, Value offset, Value ahead = {});

bool hasRowsEndToEnd(Value array);

// On each sweep that `copyInto` makes.
constexpr llvm::StringLiteral CopyAttr = "sar.copy";
// A sweep that copies `source` into `dest`, which are tensors or buffers.
SweepOp copyInto(Builder &b, Value source, Value dest);

} // namespace sar
