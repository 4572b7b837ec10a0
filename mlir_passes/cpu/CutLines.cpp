// A sweep that is elementwise along its lines, or only reduces them, can run on segments of them.
#include "Passes.h"
#include "cpu/Memory.h"
#include "cpu/Products.h"
#include "cpu/Siblings.h"
#include "cpu/StripLoops.h"
#include "support/Analysis.h"
#include "support/Builder.h"
#include "support/Digits.h"

namespace sar {
#define GEN_PASS_DEF_CUTLINES
#include "Passes.h.inc"

namespace {

// Elements in a segment: a few of them fit in L2, and one repays its set-up many times over.
constexpr int64_t LongestSegment = 2048;
// Elements that hold loops are so dear that a few vectors of them are worth a thread.
constexpr int64_t ShortestSegment = 16, SegmentCost = 1 << 19;
// With this many lines, threads have enough to share.
constexpr double ManyLines = 256, EnoughSegments = 4 * ManyLines;

// A short band suits the TLB, but each stores as many rows of results as an element has uses.
constexpr int64_t ShortestBand = 128, LongestBand = 1024, RowsForEachUse = 16;
// A smaller raster stays in the caches of the cores.
constexpr double BandedBytes = 2 << 20;

// A short period is mostly ragged ends, which only beat a gather. Up to the shortest, lanes have a
// fixed pattern. Beyond the longest, there are too few segments.
constexpr int64_t ShortestPeriod = 9, ShortPeriod = 128, LongestPeriod = 4 * LongestSegment;

// A reduction stores a result for each segment, so beyond this many terms they have to be long.
constexpr double MostTermsInShortPeriods = 1 << 22;

// A bound on `flat` if it is a place in the lines of a sweep, and so is not negative.
double furthestPlace(Value flat) {
  constexpr double Unknown = std::numeric_limits<double>::infinity(), MostLines = 0x1p40;
  if (auto line = dyn_cast<BlockArgument>(flat)) {
    auto sweep = dyn_cast<SweepOp>(line.getOwner()->getParentOp());
    if (!sweep)
      return Unknown;
    Extent lines = domainOf(sweep)[line.getArgNumber()];
    return lines.isStatic() ? lines.getSize() : MostLines;
  }
  if (auto sum = flat.getDefiningOp<arith::AddIOp>())
    return furthestPlace(sum.getLhs()) + furthestPlace(sum.getRhs());
  if (auto product = flat.getDefiningOp<arith::MulIOp>())
    return furthestPlace(product.getLhs()) * furthestPlace(product.getRhs());
  int64_t constant = getConstantIntValue(flat).value_or(-1);
  return constant >= 0 ? constant : Unknown;
}

// A hash of positions has the same form, but wraps round.
bool countsLines(Value flat) { return furthestPlace(flat) < 0x1p62; }

// The quotient or remainder of an index by a constant. Whole `rows` may be added to it first.
struct PeriodicPart {
  Operation *op;
  int64_t period;
  Value rows;
};

SmallVector<PeriodicPart> periodicPartsOf(Value index) {
  SmallVector<PeriodicPart> parts;
  auto collect = [&](Value flat, Value rows, int64_t rowLength) {
    for (Operation *op : flat.getUsers())
      if (int64_t period = divisorOf(op).value_or(0); period > 0 && rowLength % period == 0)
        parts.push_back({op, period, rows});
  };
  collect(index, {}, 0);
  for (Operation *user : index.getUsers())
    if (auto sum = dyn_cast<arith::AddIOp>(user); sum && countsLines(sum.getLhs()))
      if (auto rows = sum.getLhs().getDefiningOp<arith::MulIOp>())
        collect(sum, rows, getConstantIntValue(rows.getRhs()).value_or(1));
  return parts;
}

// Whether `op` has to gather because of `part`. In a plain reshape, the parts cancel.
bool gathers(Operation *op, const PeriodicPart &part) {
  DenseSet<Value> periodic = dependentsOf(part.op->getResult(0));
  return llvm::any_of(loadsIn(op), [&](LoadOp load) {
    return llvm::any_of(termsOf(load.getSource(), load.getIndices()),
                        [&](Term term) { return periodic.contains(term.index); });
  });
}

// Whether `op` has one value for each line, and so waits until the segments are done.
bool isOncePerLine(Operation &op) { return isArrayOp(&op) && domainOf(&op).empty(); }

// `late` gathers the ops that need the result of a reduction.
bool isCuttable(Operation &op, SweepOp sweep, DenseSet<Operation *> &late) {
  if (isLineOp(&op))
    return late.insert(&op), isa<ReduceOp>(op);
  if (auto emit = dyn_cast<EmitOp>(op)) {
    // Another segment could overwrite what an earlier op has yet to read.
    auto isReadInTime = [&](LoadOp load) {
      return emit->isAncestor(load) || readsOwnPlace(load, emit);
    };
    if (!emit.getUnique() ||
        !llvm::all_of(loadsIn(sweep, sweep.getDests()[emit.getDest()]), isReadInTime))
      return false;
  }
  for (LoadOp load : loadsIn(&op))
    if (late.contains(load.getSource().getDefiningOp()))
      late.insert(&op);
    else if (!isOutside(load.getSource(), sweep) && !load.getIndices().empty() &&
             !isPointwise(&op, load))
      return false;
  // A check that moved to the second sweep would fail out of turn.
  bool waits = late.contains(&op) || (isOncePerLine(op) && isa<EmitOp>(op));
  return !waits || (isOncePerLine(op) && !canFail(&op));
}

// What the sweep divides its index by, as a reshape or a tiling does. A segment of that length then
// needs no division.
std::optional<int64_t> periodOf(SweepOp sweep) {
  std::optional<int64_t> longest;
  bool mayBeShort = llvm::all_of(sweep.getOps<ReduceOp>(), [&](ReduceOp reduce) {
    return estimateCount(domainOf(sweep)) * estimateCount(domainOf(reduce)) <=
               MostTermsInShortPeriods &&
           domainOf(reduce)[0].isStatic();
  });
  for (Operation &op : *sweep.getBody())
    if (isa<MapOp, EmitOp>(op) && !indicesOf(&op).empty())
      for (const PeriodicPart &part : periodicPartsOf(indicesOf(&op)[0]))
        if (part.period >= longest.value_or(ShortestPeriod) && part.period <= LongestPeriod &&
            (part.period >= ShortPeriod || mayBeShort) && gathers(&op, part))
          longest = part.period;
  return longest;
}

// Whether `load` goes down a column of a wide raster as `map` goes along its line.
bool descendsRaster(SweepOp sweep, MapOp map, LoadOp load) {
  Value raster = load.getSource();
  SmallVector<Term> place = termsOf(raster, load.getIndices());
  if (place.size() < 2 || isStrided(raster) || estimateBytes(raster) < BandedBytes)
    return false;
  Term column = place.pop_back_val(), row = place.back();
  return estimateCount(ArrayRef(shapeOf(raster)).drop_front(row.axis + 1)) >= ManyLines &&
         llvm::is_contained(indicesOf(sweep), column.index) &&
         dependsOn(row.index, indicesOf(map)[0]);
}

// Columns that are reduced to a few results each are taken a band of rows at a time. Long runs of
// each row are then read together, and threads have more blocks to share.
std::optional<int64_t> bandFor(SweepOp sweep) {
  for (ReduceOp reduce : sweep.getOps<ReduceOp>())
    if (auto map = reduce.getInput().getDefiningOp<MapOp>(); map && !indicesOf(map).empty())
      for (LoadOp load : loadsIn(map))
        if (descendsRaster(sweep, map, load)) {
          double terms = estimateCount(domainOf(sweep)) * estimateCount(domainOf(map));
          double rows = RowsForEachUse * terms / estimateCount(shapeOf(load.getSource()));
          if (rows <= LongestBand)
            return std::max<int64_t>(std::bit_ceil(uint64_t(rows)), ShortestBand);
        }
  return std::nullopt;
}

int64_t segmentFor(SweepOp sweep) {
  int64_t cost = 1;
  for (Operation &op : *sweep.getBody())
    cost += isOncePerLine(op) ? 0 : costOf(&op);
  uint64_t affordable = SegmentCost / cost;
  if (isCostGuessed(sweep))
    affordable =
        std::max<uint64_t>(affordable, std::min(samplesOf(sweep), 0x1p62) / EnoughSegments);
  if (std::optional<int64_t> period = periodOf(sweep); period && affordable >= uint64_t(*period))
    return *period;
  int64_t longest = bandFor(sweep).value_or(LongestSegment);
  longest = std::min(longest, stripLengthFor(sweep).value_or(longest));
  return std::clamp<int64_t>(std::bit_floor(affordable), ShortestSegment, longest);
}

// The most samples that the line of `op` can have, since it reads an element of some axis for each.
int64_t longestLine(Operation &op) {
  Extent length = domainOf(&op)[0];
  int64_t longest = length.isStatic() ? length.getSize() : INT64_MAX;
  for (LoadOp load : loadsIn(&op))
    for (auto [index, extent] : llvm::zip(load.getIndices(), shapeOf(load.getSource()))) {
      auto shift = index.getDefiningOp<arith::AddIOp>();
      bool walks = index == indicesOf(&op)[0] ||
                   (shift && llvm::is_contained(shift->getOperands(), indicesOf(&op)[0]) &&
                    llvm::any_of(shift->getOperands(), [&](Value x) { return isOutside(x, &op); }));
      if (walks && load->getParentOp() == &op && extent.isStatic())
        longest = std::min(longest, extent.getSize());
    }
  return longest;
}

// Whether it reads what the loop around it stores element by element, as a recursive filter does.
// Such a line is mostly short.
bool feedsBack(SweepOp sweep) {
  return indicesOf(sweep).empty() && llvm::any_of(loadsIn(sweep), [&](LoadOp load) {
           return load.getSource().getParentBlock() == sweep->getBlock() &&
                  isa<scf::ForOp>(sweep->getParentOp()) &&
                  llvm::any_of(load.getSource().getUsers(), llvm::IsaPred<StoreOp>);
         });
}

// The one length of the sweep's lines, if they can be cut and it is worth doing.
std::optional<Extent> lengthToCut(SweepOp sweep) {
  std::optional<Extent> length;
  int64_t longest = INT64_MAX;
  bool storesLines = false;
  DenseSet<Operation *> late;
  for (Operation &op : *sweep.getBody()) {
    if (!isArrayOp(&op))
      continue;
    Shape domain = domainOf(&op);
    if ((!domain.empty() && length && length != domain[0]) || !isCuttable(op, sweep, late))
      return std::nullopt;
    if (domain.empty())
      continue;
    length = domain[0];
    longest = isLineOp(&op) ? longest : std::min(longest, longestLine(op));
    storesLines |= isa<MapOp>(op) && !isa_and_nonnull<ReduceOp>(soleUser(op.getResult(0)));
  }
  if (!length || (!length->isStatic() && feedsBack(sweep)) ||
      (longest < 2 * segmentFor(sweep) && !stripLengthFor(sweep)))
    return std::nullopt;
  double lines = estimateCount(domainOf(sweep));
  // A product is cut so that its panels stay in cache.
  bool pays = storesLines || lines < ManyLines || bandFor(sweep) ||
              periodOf(sweep) == segmentFor(sweep) || (lines <= MostStoredSums && isProduct(sweep));
  return pays ? length : std::nullopt;
}

// Makes one sweep over the segments, and another for what happens once in each line.
class Cutter {
public:
  Cutter(SweepOp sweep, Extent length)
      : sweep(sweep), length(length), segment(segmentFor(sweep)), b(sweep),
        segmentCount(Extent::of(b.ceilDiv(b.size(length), segment))) {
    for (EmitOp emit : sweep.getOps<EmitOp>())
      (isOncePerLine(*emit) ? lastEmits : emits).push_back(emit);
  }

  void cut() {
    Shape lines = domainOf(sweep);
    lines.push_back(segmentCount);
    Values dests = destsOf(emits);
    for (ReduceOp reduce : sweep.getOps<ReduceOp>())
      dests.push_back(b.empty(inStoredOrder(lines), elementOf(reduce)));
    SweepOp segments = b.sweep(lines, dests, [&](ValueRange line) { writeSegment(line); });
    segments.setStopsAtAttr(sweep.getStopsAtAttr());
    takeOver(emits, segments);
    if (!lastEmits.empty())
      takeOver(lastEmits, b.sweep(domainOf(sweep), destsOf(lastEmits), [&](ValueRange line) {
        finishLine(line, segments.getResults().drop_front(emits.size()));
      }));
    sweep.erase();
  }

private:
  // Of a line's indices and then its segment. Partial results lie in the way that lanes will run.
  template <typename List> List inStoredOrder(List list) {
    if (estimateCount(domainOf(sweep)) >= ManyLines)
      std::rotate(list.begin(), list.end() - 1, list.end());
    return list;
  }

  Values destsOf(ArrayRef<EmitOp> some) {
    return llvm::map_to_vector<4>(some,
                                  [&](EmitOp emit) { return sweep.getDests()[emit.getDest()]; });
  }

  void takeOver(MutableArrayRef<EmitOp> some, SweepOp replacement) {
    replacement.setTriangleAttr(sweep.getTriangleAttr());
    for (auto [emit, result] : llvm::zip(some, replacement.getResults()))
      sweep.getResult(emit.getDest()).replaceAllUsesWith(result);
  }

  void writeSegment(ValueRange line) {
    IRMapping mapping;
    mapping.map(indicesOf(sweep), line.drop_back());
    Value first = b.mul(line.back(), segment);
    bool even = length.isStatic() && length.getSize() % segment == 0;
    Extent count =
        even ? segment : Extent::of(b.min(b.sub(b.size(length), first), b.index(segment)));
    auto evaluate = [&](Operation *op, ValueRange along) {
      Value index = b.add(first, along[0]);
      Values yielded = b.evaluate(op, index, mapping);
      for (auto [user, period, rows] : periodicPartsOf(index))
        if (period == segment) {
          Builder here(user);
          Value known = isRemainder(user) ? along[0]
                        : rows ? here.add(here.div(rows, here.index(period)), line.back())
                               : line.back();
          llvm::replace(yielded, Value(user->getResult(0)), known);
          user->getResult(0).replaceAllUsesWith(known);
        }
      for (Operation &copy : *b.getInsertionBlock())
        for (LoadOp load : loadsIn(&copy))
          if (load.getSource().getParentBlock() == line[0].getParentBlock() &&
              !load.getIndices().empty())
            load.getIndicesMutable().assign(along);
      return yielded;
    };
    unsigned dest = 0;
    for (Operation &op : sweep.getBody()->without_terminator()) {
      b.setLoc(op.getLoc());
      if (isOncePerLine(op) && isa<EmitOp>(op))
        continue;
      if (isa<EmitOp>(op))
        b.emit(count, dest++, /*unique=*/true,
               [&](ValueRange along) { return evaluate(&op, along); });
      else if (auto map = dyn_cast<MapOp>(op); map && !isOncePerLine(op))
        mapping.map(map.getResult(), b.map(count, elementOf(map), [&](ValueRange along) {
                                        return evaluate(map, along)[0];
                                      }).getResult());
      else
        b.clone(op, mapping);
    }
    for (ReduceOp reduce : sweep.getOps<ReduceOp>())
      b.emit({}, dest++, /*unique=*/true, [&](ValueRange) {
        return concat(b.load(mapping.lookup(reduce.getResult()), {}), inStoredOrder(Values(line)));
      });
    eraseUnusedMaps();
  }

  void finishLine(ValueRange line, ValueRange partials) {
    IRMapping mapping;
    mapping.map(indicesOf(sweep), line);
    unsigned dest = 0, reduced = 0;
    for (Operation &op : sweep.getBody()->without_terminator()) {
      b.setLoc(op.getLoc());
      if (auto reduce = dyn_cast<ReduceOp>(op)) {
        Value parts = partials[reduced++];
        Value row = b.map(segmentCount, elementOf(parts), [&](ValueRange part) {
          return b.load(parts, inStoredOrder(concat(line, part)));
        });
        mapping.map(reduce.getInput(), row);
      } else if (isArrayOp(&op) && !isOncePerLine(op)) {
        continue;
      }
      if (auto emit = dyn_cast<EmitOp>(b.clone(op, mapping)))
        emit.setDest(dest++);
    }
    eraseUnusedMaps();
  }

  void eraseUnusedMaps() {
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*b.getInsertionBlock())))
      if (isa<MapOp>(op) && isOncePerLine(op) && op.use_empty() && !canFail(&op))
        op.erase();
  }

  SweepOp sweep;
  Extent length;
  int64_t segment;
  Builder b;
  Extent segmentCount;
  SmallVector<EmitOp> emits, lastEmits;
};

struct CutLines : impl::CutLinesBase<CutLines> {
  void runOnOperation() override {
    getOperation().walk([](SweepOp sweep) {
      if (std::optional<Extent> length = lengthToCut(sweep))
        Cutter(sweep, *length).cut();
    });
  }
};

} // namespace
} // namespace sar
