// Bounds on values, and on how far a load reaches from the index of the op that holds it.
#pragma once

#include "dialect/SarOps.h"

namespace sar::hls {

// Holds every i64 exactly.
using Bound = long double;

// `slope * index + [low, high]`, for the one index that an analysis follows.
struct Range {
  Bound low = -INFINITY, high = INFINITY, slope = 0;
  bool mayBeNan = false;

  bool isPoint() const { return low == high && !slope && !mayBeNan; }
  bool isWithin(Bound least, Bound most) const { return low >= least && high <= most; }
};

// Loads are followed to whatever was stored, so every store must still be in the IR. Otherwise use
// `localRangeOf`, to which a load may give anything.
Range rangeOf(Value value);
Range localRangeOf(Value value);
// What `value` is at each `index` below `count`, if that alone decides it.
std::optional<SmallVector<int64_t>> tabulate(Value value, Value index, int64_t count,
                                             int64_t step = 1);

// The least and the most of `place - index`, for an `index` below `count` and a `place` below
// `length`. A null index is 0.
struct Reach {
  int64_t least, most;
};
Reach reachOf(Value place, int64_t length, Value index, int64_t count);

} // namespace sar::hls
