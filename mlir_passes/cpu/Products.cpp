#include "cpu/Products.h"

#include "support/Analysis.h"
#include "support/Builder.h"

#include "llvm/ADT/SmallBitVector.h"

namespace sar {
namespace {

// Two loads and a complex product, and a little more.
constexpr int64_t PlainProduct = 12;
// Along the sum, fewer rows than this gain too little from sharing. Across, more than this run out
// of registers for addresses.
constexpr int64_t FewestRows = 4, MostRows = 8;
// With this many rows and columns, it pays to turn one operand so that lanes run across it. Half
// the columns do for complex numbers, which are then split only once. With many rows, so do any
// that fill their vectors.
constexpr int64_t TurningSide = 12, ManyRows = 64;
// A panel has to stay in L2 while the rows pass through.
constexpr int64_t PanelBytes = 1 << 19;
// Several tiles share a strip while its panel takes only this much of L2. Longer runs of a row gain
// little, and with fewer strips threads would copy the same panels.
constexpr int64_t SharedPanelBytes = 1 << 18, StripBytes = 512, FewestStrips = 4;
// A core overlaps eight multiply-adds, and stalls at times with no more than those to choose from.
constexpr int64_t StepsInFlight = 9;
// Of this many registers, taking two at a time wastes little at the end.
constexpr int64_t LongRun = 8;

// The map that `sweep` sums, if it does little else.
MapOp plainTermOf(SweepOp sweep) {
  auto sums = llvm::to_vector(sweep.getOps<ReduceOp>());
  MapOp term = sums.size() == 1 ? sums[0].getInput().getDefiningOp<MapOp>() : MapOp();
  if (!term || costOf(term) > PlainProduct || domainOf(term)[0].estimate() < 2)
    return {};
  // Rows past the last repeat it, and lanes past the last hold anything. Neither may matter.
  bool isPlain = !canFail(sweep) &&
                 llvm::all_of(term.getBody()->without_terminator(),
                              [&](Operation &op) {
                                auto load = dyn_cast<LoadOp>(op);
                                return load ? isOutside(load.getSource(), sweep) : isHarmless(&op);
                              }) &&
                 llvm::all_of(sweep.getOps<EmitOp>(),
                              [&](EmitOp emit) {
                                Value dest = sweep.getDests()[emit.getDest()];
                                return loadsIn(sweep, dest).size() ==
                                       (emit.getUnique() ? loadsIn(emit, dest).size() : 0);
                              }) &&
                 llvm::all_of(*sweep.getBody(), [&](Operation &op) {
                   return !isArrayOp(&op) || domainOf(&op).empty() || &op == term || &op == sums[0];
                 });
  return isPlain ? term : MapOp();
}

// Which of the loads of `term` depend on `index`.
llvm::SmallBitVector loadsOver(MapOp term, Value index) {
  DenseSet<Value> dependents = dependentsOf(index);
  llvm::SmallBitVector found;
  for (LoadOp load : loadsIn(term))
    found.push_back(dependents.contains(load));
  return found;
}

// The line indices, last first, on which neighbours have a whole line of input in common.
SmallVector<unsigned> sharingIndices(SweepOp sweep, MapOp term) {
  SmallVector<unsigned> indices;
  for (BlockArgument index : llvm::reverse(indicesOf(sweep)))
    if (domainOf(sweep)[index.getArgNumber()].estimate() >= 2 &&
        loadsOver(term, indicesOf(term)[0]).reset(loadsOver(term, index)).any())
      indices.push_back(index.getArgNumber());
  return indices;
}

// An index for rows that can all use one copy of what `columns` reads.
std::optional<unsigned> rowsFor(SweepOp sweep, MapOp term, unsigned columns) {
  llvm::SmallBitVector inPanels = loadsOver(term, indicesOf(sweep)[columns]);
  for (unsigned rows : sharingIndices(sweep, term))
    if (inPanels.any() && !inPanels.anyCommon(loadsOver(term, indicesOf(sweep)[rows])))
      return rows;
  return std::nullopt;
}

// Rows past the last repeat it, so all must have read what they update before any writes.
void readBeforeWriting(SweepOp sweep) {
  for (EmitOp emit : llvm::to_vector(sweep.getOps<EmitOp>())) {
    Value dest = sweep.getDests()[emit.getDest()];
    if (loadsIn(emit, dest).empty())
      continue;
    Builder b(emit);
    Value updated = b.map({}, elementOf(dest), [&](ValueRange) { return b.evaluate(emit, {})[0]; });
    Operation *yield = emit.getBody()->getTerminator();
    yield->setOperand(0, Builder(yield).load(updated, {}));
    eraseDeadOps(emit);
  }
}

void repeatOver(SweepOp sweep, Schedule &schedule, unsigned index, int64_t times) {
  readBeforeWriting(sweep);
  schedule.repeats[index] = times;
  schedule.together *= times;
  Value count = sweep.getExtents()[index], group = indicesOf(sweep)[index];
  sweep.getExtentsMutable()[index].set(Builder(sweep).ceilDiv(count, times));
  auto originals = llvm::to_vector(llvm::make_pointer_range(sweep.getBody()->without_terminator()));
  Builder b(sweep.getBody()->getTerminator());
  SmallVector<IRMapping> copies(times);
  for (auto [number, copy] : llvm::enumerate(copies))
    copy.map(group, b.min(b.add(b.mul(group, times), number), b.add(count, -1)));
  for (Operation *op : originals)
    for (IRMapping &copy : copies)
      b.clone(*op, copy);
  for (Operation *op : llvm::reverse(originals))
    op->erase();
}

// Gives a line of its own to each of those loads, which are alike in all the terms.
SmallVector<Operation *> separatePanels(SweepOp sweep, const llvm::SmallBitVector &inPanels) {
  auto terms = llvm::map_to_vector(
      sweep.getOps<ReduceOp>(), [](ReduceOp sum) { return sum.getInput().getDefiningOp<MapOp>(); });
  SmallVector<Operation *> panels;
  for (unsigned number : inPanels.set_bits()) {
    auto panel = cast<MapOp>(Builder(terms[0]).clone(*terms[0]));
    Value element = loadsIn(panel)[number];
    panel.getBody()->getTerminator()->setOperands(element);
    panel.getResult().setType(panel.getType().clone(element.getType()));
    eraseDeadOps(panel);
    panels.push_back(panel);
  }
  for (MapOp term : terms) {
    SmallVector<LoadOp> loads = loadsIn(term);
    for (auto [number, panel] : llvm::zip(inPanels.set_bits(), panels))
      loads[number]->setOperands({panel->getResult(0), indicesOf(term)[0]});
    eraseDeadOps(term);
  }
  return panels;
}

int64_t lanesFor(MapOp term, int64_t vectorBytes) {
  int64_t widest = 4;
  for (Operation &op : *term.getBody())
    if (isa<LoadOp>(op))
      widest = std::max(widest, bytesOf(partOf(op.getResult(0).getType())));
  return vectorBytes / std::max(widest, bytesOf(partOf(elementOf(term))));
}

int64_t registersIn(const Schedule &schedule) { return schedule.vectorBytes == 64 ? 32 : 16; }

struct Tile {
  int64_t rows, vectors;
  double cycles = INFINITY; // for one term of all the sums
};

// The quickest that fits in registers, with what it wastes at the edges.
Tile chooseTile(MapOp term, const Schedule &schedule, int64_t rows, int64_t columns) {
  int64_t parts = partCount(elementOf(term));
  int64_t vectorBytes = domainOf(term)[0].estimate() * parts * schedule.vectorBytes;
  Tile best;
  for (int64_t vectors = 1; vectors == 1 || (vectors <= 4 && vectors * vectorBytes <= PanelBytes);
       ++vectors)
    for (int64_t height = 2;
         height <= MostRows && parts * (height + 1) * vectors + 2 <= registersIn(schedule);
         ++height) {
      double steps = std::max(height * vectors * parts, StepsInFlight) * parts;
      double cycles = llvm::divideCeil(rows, height) *
                      llvm::divideCeil(columns, vectors * schedule.width) *
                      (steps + (height + vectors) * parts / 2.0) / 2;
      if (cycles < best.cycles)
        best = {height, vectors, cycles};
    }
  return best;
}

// The tiles of a strip find their rows in L1, and write long runs.
int64_t tilesInStrip(MapOp term, Extent columns, int64_t tileLanes) {
  int64_t rowBytes = tileLanes * bytesOf(elementOf(term));
  int64_t tiles = llvm::divideCeil(columns.estimate(), tileLanes);
  int64_t most =
      std::min({SharedPanelBytes / (std::max<int64_t>(domainOf(term)[0].estimate(), 1) * rowBytes),
                StripBytes / rowBytes, tiles / FewestStrips});
  most = std::max<int64_t>(most, 1);
  return columns.isStatic() ? evenedStrip(tiles, most) : most;
}

void stepLastThrough(Schedule &schedule, ArrayRef<unsigned> indices) {
  llvm::erase_if(schedule.order,
                 [&](unsigned index) { return llvm::is_contained(indices, index); });
  llvm::append_range(schedule.order, indices);
}

// Each lane has a column. What a strip of them reads is copied to panels once, for all the rows.
void tileAcross(SweepOp sweep, MapOp term, Schedule &schedule, unsigned rows, unsigned columns) {
  int64_t height = domainOf(sweep)[rows].estimate(), width = domainOf(sweep)[columns].estimate();
  schedule.across = columns;
  schedule.width = lanesFor(term, schedule.vectorBytes);
  Tile tile = chooseTile(term, schedule, height, width);
  schedule.tileVectors = tile.vectors;
  schedule.strip = tile.vectors * schedule.width;
  schedule.strip *= tilesInStrip(term, domainOf(sweep)[columns], schedule.strip);
  schedule.lineCycles = tile.cycles / height / width * tile.rows * domainOf(term)[0].estimate();
  stepLastThrough(schedule, {columns, rows});

  llvm::SmallBitVector inPanels = loadsOver(term, indicesOf(sweep)[columns]);
  repeatOver(sweep, schedule, rows, tile.rows);
  schedule.panels = separatePanels(sweep, inPanels);
}

// Lanes run along the sum, which needs no copy. The sums take half of the registers.
void tileAlong(SweepOp sweep, MapOp term, Schedule &schedule, ArrayRef<unsigned> indices) {
  int64_t sums = registersIn(schedule) / 2 / partCount(elementOf(term));
  schedule.width = lanesFor(term, schedule.vectorBytes);
  if (indices.size() == 1 && sums > FewestRows &&
      domainOf(term)[0].estimate() >= LongRun * schedule.width)
    schedule.width *= 2;
  for (auto [index, times] : llvm::zip(indices, std::array{FewestRows, sums / FewestRows})) {
    repeatOver(sweep, schedule, index, times);
    stepLastThrough(schedule, index);
  }
  // Shared loads about halve the time of each sum.
  schedule.lineCycles *= schedule.together / 2;
}

// A vector times a matrix has no rows to overlap, so it takes two registers of columns at once.
void widen(SweepOp sweep, MapOp term, Schedule &schedule) {
  int64_t width = 2 * lanesFor(term, schedule.vectorBytes);
  // A tile mover fixes the lanes of what it turns.
  bool turns = llvm::any_of(accessesOf(term), [&](const Access &access) {
    return access.tileAxis(indicesOf(sweep)[*schedule.across]).has_value();
  });
  if (turns || !isa<FloatType>(partOf(elementOf(term))) || schedule.strip < LongRun / 2 * width)
    return;
  schedule.width = width;
  if (Extent columns = domainOf(sweep)[*schedule.across]; columns.isStatic())
    schedule.strip = evenedStrip(columns.getSize(), schedule.strip);
  schedule.strip = llvm::alignTo(schedule.strip, width);
}

} // namespace

bool isProduct(SweepOp sweep) {
  MapOp term = plainTermOf(sweep);
  return term && llvm::any_of(llvm::seq<unsigned>(indicesOf(sweep).size()),
                              [&](unsigned columns) { return rowsFor(sweep, term, columns); });
}

void shareProductLoads(SweepOp sweep, Schedule &schedule) {
  MapOp term = plainTermOf(sweep);
  SmallVector<unsigned> indices = term ? sharingIndices(sweep, term) : SmallVector<unsigned>();
  if (indices.empty())
    return;
  auto isLong = [&](unsigned index, int64_t parts) {
    return domainOf(sweep)[index].estimate() * parts >= TurningSide;
  };
  auto fillsVectors = [&](unsigned columns, unsigned rows) {
    return !schedule.across &&
           domainOf(sweep)[columns].estimate() % lanesFor(term, schedule.vectorBytes) == 0 &&
           domainOf(sweep)[rows].estimate() >= ManyRows;
  };
  // Lanes that already run across a long index are not turned to a short one.
  bool isAcrossLong =
      schedule.across && isLong(*schedule.across, 1) && rowsFor(sweep, term, *schedule.across);
  for (unsigned columns : indices)
    if (std::optional<unsigned> rows = rowsFor(sweep, term, columns);
        rows && isLong(*rows, 1) && (!isAcrossLong || isLong(columns, 1)) &&
        (isLong(columns, partCount(elementOf(term))) || fillsVectors(columns, *rows)) &&
        canRunAcross(sweep, indicesOf(sweep)[columns]))
      return tileAcross(sweep, term, schedule, *rows, columns);
  llvm::erase_if(indices,
                 [&](unsigned index) { return domainOf(sweep)[index].estimate() < FewestRows; });
  if (!schedule.across && !indices.empty())
    tileAlong(sweep, term, schedule, indices);
  else if (auto rows = schedule.across ? rowsFor(sweep, term, *schedule.across) : std::nullopt)
    tileAcross(sweep, term, schedule, *rows, *schedule.across);
  else if (schedule.across)
    widen(sweep, term, schedule);
}

} // namespace sar
