#include "cpu/TileFetches.h"

#include "cpu/Memory.h"
#include "cpu/Places.h"
#include "support/Analysis.h"

namespace sar {

// With more tiles than this to use a panel, copying it is too small a part of the time.
constexpr int64_t FewTiles = 64;
// A share is found in fixed point, since the loop over terms has no time for a division.
constexpr int64_t ShareBits = 20;

bool TileFetches::isRun(const Access &access) {
  return access.load && access.load->getParentOp() == access.op &&
         access.strideOver(indicesOf(sweep)[*schedule.across]) == 1;
}

// Null if the index takes more than arithmetic and loads from memory.
Value TileFetches::valueOf(Value index, Operation *owner, IRMapping &mapping) {
  Operation *op = index.getDefiningOp();
  if (!op || !owner->isAncestor(op) || mapping.contains(index))
    return mapping.lookupOrDefault(index);
  auto load = dyn_cast<LoadOp>(op);
  if (load ? !isa<MemRefType>(load.getSource().getType()) : op->getNumRegions() || !isHarmless(op))
    return {};
  Values operands;
  for (Value operand : op->getOperands())
    operands.push_back(valueOf(operand, owner, mapping));
  if (llvm::is_contained(operands, Value()))
    return {};
  if (load)
    mapping.map(index, read(b, load.getType(), addressOf(b, operands[0]),
                            offsetOf(b, operands[0], ValueRange(operands).drop_front())));
  else
    b.clone(*op, mapping);
  return mapping.lookup(index);
}

// The tile's part of one row, but for a cache line that it shares with the tile before.
void TileFetches::fetch(const Access &access, IRMapping &mapping, int locality) {
  Values place;
  for (Value index : access.indices)
    place.push_back(valueOf(index, access.op, mapping));
  if (llvm::is_contained(place, Value()))
    return;
  int64_t bytes = bytesOf(elementOf(access.buffer));
  Value offset = b.add(offsetOf(b, access.buffer, place), b.mul(vector, schedule.width));
  Value start = advance(b, addressOf(b, access.buffer), b.mul(offset, bytes));
  for (int64_t last = schedule.tileVectors * schedule.width * bytes - 1; last >= 0;
       last -= CacheLine)
    b.create<LLVM::Prefetch>(advance(b, start, b.index(last)), false, locality, Data);
}

void TileFetches::fetchUpdated() {
  for (MapOp map : sweep.getOps<MapOp>())
    for (const Access &access : accessesOf(map))
      if (IRMapping mapping = outer; domainOf(map).empty() && isRun(access) &&
                                     llvm::is_contained(sweep.getDests(), access.buffer))
        fetch(access, mapping, IntoL1);
}

void TileFetches::fetchNextPanels(Value position) {
  unsigned rows = schedule.order.back(), columns = *schedule.across;
  Extent tiles = domainOf(sweep)[rows];
  for (Operation *panel : schedule.panels) {
    // A panel has one load, so no other has to be made out of range.
    SmallVector<Access> accesses = accessesOf(panel);
    if (!tiles.isStatic() || tiles.getSize() > FewTiles || accesses.size() != 1 ||
        !accesses[0].isRaster() || !isRun(accesses[0]))
      continue;
    // Each tile takes its share of the rows.
    Value turn = b.add(b.mul(block.indices[rows], lengthOf(panel)), position);
    Value scaled = b.mul(turn, llvm::divideCeil(1 << ShareBits, tiles.getSize()));
    IRMapping next = outer;
    next.map(indicesOf(sweep)[columns], b.add(block.indices[columns], schedule.strip));
    next.map(indicesOf(panel)[0], b.create<arith::ShRUIOp>(scaled, b.index(ShareBits)));
    fetch(accesses[0], next, IntoL2);
  }
}

} // namespace sar
