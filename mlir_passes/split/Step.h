// A kernel as steps, each of which is a function of pieces of the values before it.
#pragma once

#include "support/Builder.h"
#include "transforms/Plan.h"

namespace sar {

struct Span {
  int64_t first = 0, count = 0;
  int64_t end() const { return first + count; }
};

// What a step reads of a value from outside it.
struct Piece {
  Value value;
  SmallVector<OpOperand *> uses;
  SmallVector<Span> box; // on each axis, all that any slab reads
  // The axis on which slabs differ, and the lines of it that each reads. A window that runs past
  // the end of the axis goes on from its start.
  std::optional<unsigned> axis;
  SmallVector<Span, 0> windows;
  bool inStep = false;  // each window is the slab's own lines
  bool isRigid = false; // an op takes it whole, so it cannot be widened
  Value carriedFrom;    // after the first slab, it is this result of the slab before

  SmallVector<int64_t> shape(int64_t slabLines) const;
  double bytes(int64_t slabLines) const;
};

// Ops that run once for each slab of `count` of their `lines`, or else one branch or loop that the
// caller runs, with steps for each of its regions.
struct Step {
  SmallVector<Operation *> ops;
  std::vector<std::vector<Step>> regions;
  SmallVector<Piece, 0> reads;

  int64_t lines = 1, count = 1;
  SmallVector<BlockArgument> indices; // each, plus `offset`, is the number of the line
  int64_t offset = 0;
  DenseMap<Value, unsigned> axisOf;        // for each tensor that is made a slab at a time
  DenseMap<OpOperand *, unsigned> takesOf; // for each operand that is taken so
  // A reduction across the slabs, and the tensor that has a row for its value in each.
  ReduceOp reduction;
  Value partials;

  bool isCut() const { return !indices.empty() || !axisOf.empty() || reduction; }
  int64_t slabs() const { return llvm::divideCeil(lines, count); }
  Span slab(int64_t k) const { return {k * count, std::min(count, lines - k * count)}; }
  bool holds(Operation *op) const;
  // The one of `indices` that `index` follows, if it is the number of the line.
  BlockArgument lineIndexIn(Value index) const;
};

using Integers = DenseMap<Value, int64_t>;

struct Budget {
  double slab, step, piece;
  int64_t alignment, slabs;
  Integers known;

  // Not worth cutting up.
  bool isSmall(Value value) const;
};

double bytesIn(Value value);
Value zeroOf(Builder &b, Type element);
// The indices at which a load, store or scatter touches its first operand. None for another op.
std::optional<OperandRange> indicesAt(Operation *access);

// Stores.cpp: rewrites the writes to large tensors as maps, which can be cut anywhere.
void turnWritesToMaps(func::FuncOp kernel, const Budget &budget);

// Gathers.cpp: makes `load` read a reduction over the lines of its source, if that is affordable.
ReduceOp turnGatherToSum(LoadOp load);

// Ranges.cpp: the values of `index` that lie within `size`, while `step` is on `lines`.
SmallVector<Span> reachOf(Value index, int64_t size, const Step &step, Span lines,
                          const Integers &known);

// Pieces.cpp
SmallVector<Piece, 0> piecesOf(const Step &step, const Budget &budget);

// Cuts.cpp: the ways in which ops can run a slab at a time, with `count` still to be chosen.
std::vector<Step> cutsOf(ArrayRef<Member> members, const Budget &budget);

// Outline.cpp: the IR of a kernel for a slab of `count` lines. It takes the slab's first line, the
// first of each window that is not in step, and the pieces. A scalar travels as a tensor.
std::string outline(const Step &step, ArrayRef<Value> writes, int64_t count);

// Why a kernel cannot be split.
struct Refusal {
  Operation *op;
  StringRef reason;
  double bytes = 0;
};

// Describe.cpp
void describe(func::FuncOp kernel, ArrayRef<Step> steps, raw_ostream &out);
void describe(const Refusal &refusal, raw_ostream &out);

} // namespace sar
