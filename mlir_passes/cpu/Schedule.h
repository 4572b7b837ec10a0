// How a sweep is laid over SIMD lanes.
#pragma once

#include "dialect/Extent.h"

namespace sar {

struct Schedule {
  int64_t vectorBytes;
  int64_t width; // lanes
  // The line index that the lanes run across, each with a line of its own. Without one they run
  // along a single line.
  std::optional<unsigned> across;
  int64_t strip = 1;           // lines in a block
  SmallVector<unsigned> order; // of the line indices, from the one that blocks step through last
  int64_t together = 1;        // reductions that are next to one another and run as one
  int64_t band = 1, apart = 1; // along, the lines in a block, and the step between them
  double lineCycles;           // roughly
  // Maps whose lines serve every block until an index other than the last in `order` changes. The
  // reductions then take the vectors of a strip a tile at a time.
  SmallVector<Operation *> panels;
  int64_t tileVectors = 1;
  // For an index of which each step has been made to stand for several lines, how many.
  DenseMap<unsigned, int64_t> repeats{0};

  // Whether each row of a strip is a few cache lines, which hardware does not prefetch.
  bool isNarrow() const { return across && strip <= 128; }
  // The index that differs between the lanes of `op`, a step of the sweep.
  Value indexInLanes(Operation *op) const;
};

Schedule scheduleSweep(SweepOp sweep, int64_t vectorBytes);

// Where strips are few, threads finish together if they are equal, and even in number.
int64_t evenedStrip(int64_t total, int64_t most);

bool canRunAcross(SweepOp sweep, Value lineIndex);

// A read or write of a buffer by an op of a sweep.
struct Access {
  Operation *op;
  Value buffer;
  ValueRange indices;
  LoadOp load; // null for the write of an emit

  // Whether the buffer has rows, and is too large to stay in cache.
  bool isRaster() const;
  // How many elements apart two steps of `variable` are, for most steps. None if that is irregular.
  std::optional<int64_t> strideOver(Value variable) const;
  // The axis that `lineIndex` walks, if this takes whole contiguous rows, which a tile mover can.
  std::optional<unsigned> tileAxis(Value lineIndex) const;
  // Whether this writes whole rows, one for each `lineIndex`, so short that it is best to compute
  // each column in full and interleave them in registers. Or whether it reads such rows for that.
  bool takesShortRows(Value lineIndex) const;
};

Access writeOf(EmitOp emit);
SmallVector<Access> accessesOf(Operation *op);
// Whether `op` is an index times 1, or times 0 where an axis turns out to have one element.
bool mayStretch(Operation *op);

// A map that is computed inside the reduction that follows it, and never stored.
bool isReduced(Operation *op);
// Whether `sum` adds up `flag << index`, for each bit of a word.
constexpr int64_t PackedFlags = 32;
bool packsFlags(ReduceOp sum);

} // namespace sar
