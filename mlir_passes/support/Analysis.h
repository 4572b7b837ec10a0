// Questions that several passes ask of array ops.
#pragma once

#include "dialect/Extent.h"

namespace sar {

// Rows up to this long, as of colours, are interleaved in registers. A longer one fills a tile.
constexpr int64_t ShortRow = 8;
// A dearer short row gains too little for a copy of its code in each column.
constexpr int64_t MostUnrolledCost = 512;

inline bool isTensor(Value value) { return isa<TensorType>(value.getType()); }
// An op that needs a whole line at once, and the axis of that line.
inline bool isLineOp(Operation *op) { return isa<FftOp, ReduceOp, ScanOp, SortOp, ArgsortOp>(op); }
unsigned lineAxis(Operation *lineOp);
inline bool isArrayOp(Operation *op) { return isLineOp(op) || isa<MapOp, ScatterOp, EmitOp>(op); }

// The indices that an op's region takes, and what it yields.
inline Block::BlockArgListType indicesOf(Operation *op) { return op->getRegion(0).getArguments(); }
inline OperandRange yieldedBy(Operation *op) {
  return op->getRegion(0).front().back().getOperands();
}
// Where a scatter or an emit writes.
inline OperandRange placeOf(Operation *op) { return yieldedBy(op).drop_front(); }

// Innermost first, in a list that stays valid while they are rewritten.
template <typename Op> SmallVector<Op> opsIn(Operation *root) {
  SmallVector<Op> ops;
  root->walk([&](Op op) { ops.push_back(op); });
  return ops;
}

// The map, scatter or emit whose region holds `op`, if any.
Operation *enclosingArrayOp(Operation *op);
// The loads in `op`, in order: all of them, or those from `source`.
SmallVector<LoadOp> loadsIn(Operation *op, Value source = {});
// The one op in the block of `tensor` that uses it, however deep inside, if there is just one.
Operation *soleUser(Value tensor);

// For each axis that `load` reads: the index of `reader` that walks exactly that axis, or -1.
SmallVector<int> walkedBy(Operation *reader, LoadOp load);
// Whether `load` reads each element at the index of the op that holds it.
bool isPointwise(Operation *reader, LoadOp load);

// Whether two values are the same expression, once `aliases` is applied to the first. A value
// that both share counts as the same, even if it is computed from one that has an alias.
bool sameValue(Value a, Value b, const IRMapping &aliases = {});
bool sameValues(ValueRange a, ValueRange b, const IRMapping &aliases = {});
// Whether the places have different constants on some axis.
bool areApart(ValueRange place, ValueRange other);
// Whether `load` reads the element that `emit` writes at the same point of the same line.
bool readsOwnPlace(LoadOp load, EmitOp emit);
// `sources` and every value that is computed from them.
DenseSet<Value> dependentsOf(ValueRange sources);
// As dependentsOf tells, except that a loop's counter owes nothing to what the loop carries.
bool dependsOn(Value index, Value variable);

// As a value, which is null for a constant, and a constant that is added to it.
std::pair<Value, int64_t> asShifted(Value index);
// Whether no two iterations of `loop` share any of these places in one array.
bool areApartInEachIteration(ArrayRef<ValueRange> places, scf::ForOp loop);
// The loop of which `value` is the counter, and not just a carried value.
scf::ForOp loopCountedBy(Value value);
std::optional<int64_t> tripCountOf(scf::ForOp loop);
// A loop of unknown length is no longer than an axis that its counter walks along.
double estimateMostTrips(scf::ForOp loop);
double estimateTrips(scf::ForOp loop);
// Whether the length of a loop inside `op` is unknown. It may be far shorter than its estimate.
bool isCostGuessed(Operation *op);

// Whether a use makes a new version of its tensor, which is free only if the old one is then dead.
bool overwrites(OpOperand &use);
// Whether anything overwrites a tensor that `op` loads from, so that `op` cannot simply run later.
bool readsOverwritten(Operation *op);
// Whether `op` may run where the program would not have run it. MLIR says so of any remainder.
bool isHarmless(Operation *op);
bool canFail(Operation *op);
// A root or an elementary function, on which full vectors gain more than gathering loses.
bool needsLanes(Operation *op);
// The cost of running the region of `op` once, in additions.
int64_t costOf(Operation *op);

} // namespace sar
