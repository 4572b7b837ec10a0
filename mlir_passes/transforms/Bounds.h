// What the integers of scalar code can be, read as signed. It holds wherever they are computed,
// whatever branches and checks come before.
#pragma once

#include "support/Builder.h"

namespace sar {

// Its answers are remembered, so it must not outlive an op that it has seen.
class Bounds {
public:
  using Wide = __int128;
  struct Interval {
    Wide low = INT64_MIN, high = INT64_MAX;

    bool holds(Interval other) const { return low <= other.low && other.high <= high; }
    Wide magnitude() const { return std::max(-low, high); }
    // The fewest bits that hold it. They have a sign only if it needs one.
    int bits() const {
      return low < 0 ? 1 + llvm::bit_width(uint64_t(std::max(-low - 1, high)))
                     : llvm::bit_width(uint64_t(high));
    }
  };

  Interval of(Value value);
  // Of a map or a reduction. That of a sum is as if it could not wrap round.
  Interval ofElements(Value tensor);
  bool areUnequal(Value a, Value b) { return mostBy(a, b) < 0 || mostBy(b, a) < 0; }
  // What `test` gives every time, if that is known.
  std::optional<bool> verdictOf(arith::CmpIOp test);

private:
  struct Sum;

  Interval derive(Value value);
  Interval ofArithmetic(Operation *op);
  Interval ofCarried(BlockArgument carried, scf::ForOp loop);
  void add(Sum &sum, Value value, Wide factor, int depth = 0);
  Wide mostBy(Value larger, Value smaller);

  DenseMap<Value, Interval> known;
  DenseSet<Value> exact; // sums and products that cannot have wrapped round
  int depth = 0;
};

inline bool isSignedOrdering(arith::CmpIPredicate order) {
  return arith::CmpIPredicate::slt <= order && order <= arith::CmpIPredicate::sge;
}

inline arith::CmpIPredicate asUnsigned(arith::CmpIPredicate order) {
  using enum arith::CmpIPredicate;
  return isSignedOrdering(order) ? arith::CmpIPredicate(int(order) + int(ult) - int(slt)) : order;
}

// Whether `choice` is the greater of its values, or the lesser.
std::optional<bool> choosesGreater(arith::SelectOp choice);
// `n`, if `limit` is max(n, floor). That holds whenever a range from `floor` to it is not empty.
Value withoutFloor(Value limit, OpFoldResult floor);

// Whether `place` is within `tensor` wherever it is computed.
bool isAlwaysValid(Value tensor, ValueRange place);
// Whether `op` is harmless scalar code, or a load from such a place.
bool mayRunAnywhere(Operation *op);
// Whether the places lie in different rows throughout `op`, as a[i - 1, k] and a[i, j] do.
bool areInOtherRows(ValueRange place, ValueRange other, Operation *op);
// Replaces the comparisons in loops that always give the same. True if there were any.
bool settleComparisons(func::FuncOp kernel);

} // namespace sar
