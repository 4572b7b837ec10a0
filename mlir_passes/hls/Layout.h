// How arrays lie in memory, and the marks that hls-stage leaves for hls-build-dataflow.
//
// An array is rows of beats. Axes of length 1 do not count, and every row starts a beat.
#pragma once

#include "hls/HlsOps.h"
#include "support/Builder.h"

namespace sar::hls {

// On a map that only loads, or an emit that only stores: "rows", "columns", "elements" or "table".
constexpr StringLiteral TransferAttr = "hls.transfer";
// On a table: how many rows it has.
constexpr StringLiteral RowsAttr = "hls.rows";
// On a load from a line: its Reach.
constexpr StringLiteral ReachAttr = "hls.reach";
// On a sweep: its number in the plan, its samples a cycle, and the columns in its strips.
constexpr StringLiteral SweepAttr = "hls.sweep", LanesAttr = "hls.lanes", StripAttr = "hls.strip";
// On a branch: how often it is taken, and how often it is reached, in proportion.
constexpr StringLiteral ShareAttr = "hls.share";
// On an allocation. On the function, every one is.
constexpr StringLiteral OnChipAttr = "hls.on_chip";

struct Layout {
  explicit Layout(Value array);

  int64_t length() const { return sizes.back(); }
  int64_t rows() const;
  int64_t beatsInRow() const { return llvm::divideCeil(length(), lanes); }
  int64_t bytes() const { return rows() * beatsInRow() * lanes * elementBytes; }
  // The indices that count, of all of them, and the reverse.
  Values squeeze(Builder &b, ValueRange indices) const;
  Values spread(Builder &b, ValueRange squeezed) const;

  SmallVector<int64_t> shape, sizes;
  int64_t elementBytes, lanes;
};

bool isOnChip(Value array);
inline StringRef transferOf(Operation *op) {
  auto kind = op->getAttrOfType<StringAttr>(TransferAttr);
  return kind ? kind.getValue() : "";
}
// The samples in each line of an op in a sweep.
int64_t lengthOf(Operation *op);
// The array that a transfer reads or writes, and where.
Value arrayOf(Operation *transfer);
ValueRange placesOf(Operation *transfer);

// The radices of a streaming FFT in each lane, or nothing if it takes Bluestein's algorithm.
std::optional<SmallVector<int64_t>> radicesOf(int64_t length, int64_t lanes);

// A sweep that copies a row at a time.
SweepOp copyArray(Builder &b, Value source, Value dest);
Value zeroOf(Builder &b, Type type);
// The identity of a reduction of `kind`, and its result for `values`, as a tree.
Value neutralOf(Builder &b, StringRef kind, Type element);
Value reduced(Builder &b, StringRef kind, ArrayRef<Value> values);

// The sum of `terms` and `offset`, which is some integer.
struct Sum {
  explicit Sum(Value value);
  Value withOffset(Builder &b, int64_t offset) const;

  Values terms;
  int64_t offset = 0;
};

} // namespace sar::hls
