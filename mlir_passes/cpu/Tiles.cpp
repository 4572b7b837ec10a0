#include "cpu/Tiles.h"

#include "support/Analysis.h"

namespace sar {

Values tilePlace(Builder &b, const Access &access, Value along, IRMapping mapping) {
  mapping.map(indicesOf(access.op)[0], along);
  for (Value index : access.indices)
    if (Operation *shift = index.getDefiningOp(); shift && access.op->isAncestor(shift))
      b.clone(*shift, mapping);
  return llvm::map_to_vector<4>(access.indices,
                                [&](Value v) { return mapping.lookupOrDefault(v); });
}

// Whether `op` does nothing but yield what it loads.
static bool onlyCopies(Operation *op) {
  SmallVector<LoadOp> loads = loadsIn(op);
  return loads.size() == 1 && yieldedBy(op)[0] == loads[0] && !canFail(op) && !isReduced(op);
}

static void separateLoad(const Access &access) {
  Builder b(access.op);
  Value rows = b.map(domainOf(access.op), elementOf(access.buffer), [&](ValueRange along) {
    return b.load(access.buffer, tilePlace(b, access, along[0]));
  });
  access.load->setOperands({rows, indicesOf(access.op)[0]});
}

static void separateStore(EmitOp emit, const Access &access) {
  Builder b(emit);
  Value line = b.map(domainOf(emit), elementOf(access.buffer),
                     [&](ValueRange along) { return b.evaluate(emit, along)[0]; });
  b.emit(domainOf(emit), emit.getDest(), /*unique=*/true, [&](ValueRange along) {
    return concat(b.load(line, along), tilePlace(b, access, along[0]));
  });
  emit.erase();
}

// The pieces of a row of a narrow strip must reach memory together, or each costs a trip of its
// own.
static bool slowsStrip(EmitOp emit, const Access &store, const Schedule &schedule) {
  constexpr int64_t QuickCost = 12;
  return schedule.isNarrow() && store.isRaster() && emit.getLength() && costOf(emit) > QuickCost &&
         llvm::none_of(store.indices, [&](Value index) {
           return index.getDefiningOp() && emit->isAncestor(index.getDefiningOp());
         });
}

void separateTileMoves(SweepOp sweep, const Schedule &schedule) {
  if (!schedule.across)
    return;
  Value lineIndex = indicesOf(sweep)[*schedule.across];
  for (EmitOp emit : llvm::to_vector(sweep.getOps<EmitOp>()))
    if (Access store = writeOf(emit); store.tileAxis(lineIndex)) {
      if (!onlyCopies(emit) || accessesOf(emit).size() > 1 || !isPointwise(emit, loadsIn(emit)[0]))
        separateStore(emit, store);
    } else if (slowsStrip(emit, store, schedule)) {
      separateStore(emit, store);
    }
  for (Operation &op : *sweep.getBody())
    if (isa<EmitOp>(op) || (isa<MapOp>(op) && !onlyCopies(&op)))
      for (const Access &access : accessesOf(&op))
        if (access.load && access.tileAxis(lineIndex))
          separateLoad(access);
}

} // namespace sar
