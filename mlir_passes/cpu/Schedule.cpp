#include "cpu/Schedule.h"

#include "cpu/Memory.h"
#include "support/Analysis.h"

namespace sar {
namespace {

// Costs of one vector's worth of each, in additions.
constexpr double ContiguousCost = 2, ShortRowCost = 6, TileCost = 8;
constexpr double NearGatherCost = 16, FarGatherCost = 64;
// Stores that are a multiple of this apart push one another out of L1.
constexpr int64_t CacheWayBytes = 4096;
constexpr double CrowdedScatterCost = 256;
constexpr double FftCost = 40, HorizontalCost = 12;
// An FFT along a line works on tiles of lanes by lanes, and wastes them on a shorter line.
constexpr int64_t ShortLine = 256;
// A large prime factor costs it more than it does one across lines, while those fit in L2.
constexpr int64_t ShortRoughLine = 2048;
// One vector of lines this long is a block for a single thread, and far beyond its caches.
constexpr double LongLine = 1 << 15, LoneBlockCost = 2 * FftCost;
// The runtime sorts lines up to this long in the lanes. One alone waits as if it were longer by
// this.
constexpr int64_t SortedInLanes = 32, ShortSortVectors = 2;
// Each row of a strip costs a miss in the TLB, but wider strips than this leave the caches.
constexpr int64_t StripBytes = 512;
// Where no line is stored, wide strips stream best, as long as threads have enough of them.
constexpr int64_t WidestStrip = 1024, NarrowestWideStrip = 256, EnoughBlocks = 32;
// A plain reduction waits for memory, and so gains more from long runs than from many threads. Its
// sums have to stay in L1.
constexpr int64_t PlainStripBytes = 16 << 10, EnoughPlainBlocks = 8;
// Where lines are stored, narrow strips cost more than idle threads, short of this.
constexpr int64_t FewestBlocks = 4;

// The cost of a flag's place in its word and in a raster, and of a test or two.
constexpr int64_t PlainPacking = 28;

// Shorter rows of narrow integers are quicker to read with their gaps than as part of a tile.
constexpr int64_t NarrowTile = 16;

// Where lines share inputs, what a strip reads must stay in cache for the next block.
constexpr int64_t SharedStrip = 32;
constexpr double CachedBytes = 1 << 20;

// Shifts, clamps and wraps count as the straight pieces that they are made of.
std::optional<int64_t> slopeOf(Value index, Value variable, int depth = 8) {
  if (index == variable)
    return 1;
  if (!dependsOn(index, variable))
    return 0;
  Operation *op = index.getDefiningOp();
  if (!op || !depth ||
      !isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::SelectOp, arith::MinSIOp,
           arith::MaxSIOp, arith::MinUIOp, arith::RemSIOp, arith::RemUIOp>(op))
    return std::nullopt;
  OperandRange operands = op->getOperands().take_back(2);
  std::optional<int64_t> a = slopeOf(operands[0], variable, depth - 1),
                         c = slopeOf(operands[1], variable, depth - 1);
  if (!a || !c)
    return std::nullopt;
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return isa<arith::AddIOp>(op) ? *a + *c : *a - *c;
  if (!isa<arith::MulIOp>(op) || mayStretch(op))
    return *a ? a : c;
  std::optional<int64_t> factor = getConstantIntValue(operands[1]);
  return factor ? std::optional(*a * *factor) : std::nullopt;
}

double accessCost(const Access &access, Value variable, bool isAcross) {
  std::optional<int64_t> stride = access.strideOver(variable);
  if (stride && std::abs(*stride) <= 1)
    return ContiguousCost * partCount(elementOf(access.buffer));
  if (isAcross && access.takesShortRows(variable))
    return ShortRowCost;
  if (isAcross && access.tileAxis(variable))
    return TileCost;
  if (stride && std::abs(*stride) <= WidestSpanStride)
    return ContiguousCost * std::abs(*stride);
  bool staysInRow = llvm::none_of(access.indices.drop_back(),
                                  [&](Value index) { return dependsOn(index, variable); });
  bool isCrowded = stride && *stride * bytesOf(elementOf(access.buffer)) % CacheWayBytes == 0;
  return staysInRow                  ? NearGatherCost
         : isCrowded && !access.load ? CrowdedScatterCost
                                     : FarGatherCost;
}

double arithmeticCost(Operation *op) {
  return isa<FftOp, SortOp, ArgsortOp>(op) ? FftCost : 1 + costOf(op);
}

double vectorsFor(Extent extent, int64_t width) {
  return llvm::divideCeil(extent.estimate(), width);
}

bool isSlowAlong(int64_t length) {
  int64_t rough = length;
  for (int64_t prime : {2, 3, 5, 7})
    while (rough > 1 && rough % prime == 0)
      rough /= prime;
  return length < (rough > 1 ? ShortRoughLine : ShortLine);
}

// For one line.
double costAlong(SweepOp sweep, int64_t width) {
  double total = 0;
  for (Operation &op : *sweep.getBody()) {
    if (!isArrayOp(&op))
      continue;
    Shape domain = domainOf(&op);
    double cost = arithmeticCost(&op), vectors = domain.empty() ? 1 : vectorsFor(domain[0], width);
    for (const Access &access : accessesOf(&op))
      cost += domain.empty() ? ContiguousCost : accessCost(access, indicesOf(&op)[0], false);
    if (isa<FftOp>(op) && isSlowAlong(domain[0].estimate()))
      vectors = std::max<double>(2 * vectors, width);
    if (isa<SortOp>(op) && domain[0].estimate() <= SortedInLanes)
      vectors += ShortSortVectors;
    if (isa<ScanOp>(op))
      vectors = domain[0].estimate();
    total += cost * vectors + (isa<ReduceOp>(op) ? HorizontalCost : 0);
  }
  return total;
}

// Also for one line.
double costAcross(SweepOp sweep, BlockArgument lineIndex, int64_t width) {
  if (!canRunAcross(sweep, lineIndex))
    return INFINITY;
  double total = 0;
  for (Operation &op : *sweep.getBody()) {
    if (!isArrayOp(&op))
      continue;
    double cost = arithmeticCost(&op);
    for (const Access &access : accessesOf(&op))
      cost += accessCost(access, lineIndex, true);
    if (isa<FftOp, ScanOp>(op) && estimateCount(domainOf(&op)) >= LongLine &&
        estimateCount(domainOf(sweep)) <= width)
      cost += LoneBlockCost;
    total += cost * estimateCount(domainOf(&op));
  }
  Extent lines = domainOf(sweep)[lineIndex.getArgNumber()];
  return total * vectorsFor(lines, width) / std::max<int64_t>(lines.estimate(), 1);
}

// Whether neighbouring lines on another index read the same memory or nearly, as the rows of a
// backprojection do.
bool sharesInputs(SweepOp sweep, Value across) {
  return llvm::any_of(indicesOf(sweep), [&](Value other) {
    return other != across && llvm::all_of(*sweep.getBody(), [&](Operation &op) {
             return llvm::none_of(accessesOf(&op), [&](const Access &access) {
               return !domainOf(&op).empty() && access.strideOver(across).value_or(0) &&
                      access.strideOver(other).value_or(0);
             });
           });
  });
}

bool movesTiles(SweepOp sweep, Value lineIndex) {
  return llvm::any_of(*sweep.getBody(), [&](Operation &op) {
    return llvm::any_of(accessesOf(&op),
                        [&](const Access &access) { return access.tileAxis(lineIndex); });
  });
}

// Whether lanes across `lineIndex` need whole lines in scratch.
bool storesLines(SweepOp sweep, Value lineIndex) {
  return movesTiles(sweep, lineIndex) || llvm::any_of(sweep.getOps<MapOp>(), [](MapOp map) {
           return !domainOf(map).empty() && !isReduced(map);
         });
}

// Where lines share inputs, blocks step first through the index that changes the fewest of them.
SmallVector<unsigned> blockOrder(SweepOp sweep, std::optional<unsigned> across) {
  auto order = llvm::to_vector(llvm::seq<unsigned>(indicesOf(sweep).size()));
  if (!across || !sharesInputs(sweep, indicesOf(sweep)[*across]))
    return order;
  auto inputsChanged = llvm::map_to_vector(order, [&](unsigned index) {
    int64_t count = 0;
    for (Operation &op : *sweep.getBody())
      for (const Access &access : accessesOf(&op))
        count += !domainOf(&op).empty() && access.strideOver(indicesOf(sweep)[index]) != 0;
    return std::pair(count, index == across);
  });
  llvm::stable_sort(order,
                    [&](unsigned a, unsigned c) { return inputsChanged[a] > inputsChanged[c]; });
  return order;
}

// Whether the sweep does nothing but reduce cheap terms, at least `shortest` in a line.
bool onlyReduces(SweepOp sweep, int64_t shortest = 0) {
  return llvm::all_of(*sweep.getBody(), [&](Operation &op) {
    if (!isArrayOp(&op) || domainOf(&op).empty() || isa<ReduceOp>(op))
      return true;
    return isReduced(&op) && costOf(&op) <= HorizontalCost &&
           domainOf(&op)[0].estimate() >= shortest;
  });
}

int64_t stripFor(SweepOp sweep, unsigned across, int64_t vectorBytes) {
  Value lineIndex = indicesOf(sweep)[across];
  int64_t narrowest = vectorBytes / 4, elementBytes = 0;
  for (Operation &op : *sweep.getBody())
    for (const Access &access : accessesOf(&op))
      if (access.indices.size() > 1 && access.strideOver(lineIndex) == 1)
        elementBytes = std::max(elementBytes, bytesOf(elementOf(access.buffer)));
  bool stores = storesLines(sweep, lineIndex);
  Shape lines = domainOf(sweep);
  int64_t strip = WidestStrip, blocks = EnoughBlocks;
  bool isPlain = false;
  if (stores) {
    strip = elementBytes ? StripBytes / std::max<int64_t>(elementBytes, 4) : narrowest;
    blocks = FewestBlocks;
  } else if (sharesInputs(sweep, lineIndex)) {
    strip = SharedStrip;
  } else if ((isPlain = elementBytes && onlyReduces(sweep))) {
    strip = PlainStripBytes / std::max<int64_t>(elementBytes, 4);
    blocks = EnoughPlainBlocks;
  }
  while (strip > (stores ? narrowest : NarrowestWideStrip) && estimateCount(lines) / strip < blocks)
    strip /= 2;
  if (lines[across].isStatic()) {
    int64_t total = std::max<int64_t>(lines[across].getSize(), 1);
    if (isPlain)
      strip = llvm::alignTo(evenedStrip(total, strip), CacheLine);
    strip = std::min(strip, total);
  }
  return llvm::alignTo(strip, narrowest);
}

// In bytes, of what a sweep computes on. Index arithmetic takes no lanes.
int64_t widestPart(SweepOp sweep) {
  int64_t widest = 1;
  sweep.getRegion().walk([&](Operation *op) {
    // Data of 64 bits shows where it is loaded, converted, carried or stored.
    bool counts = isa<arith::ArithDialect>(op->getDialect()) && !isa<CastOpInterface>(op);
    for (Type type : op->getResultTypes())
      if (!type.isInteger(64) || !counts)
        widest = std::max(widest, bytesOf(partOf(getElementTypeOrSelf(type))));
  });
  for (Value dest : sweep.getDests())
    widest = std::max(widest, bytesOf(partOf(elementOf(dest))));
  return widest;
}

bool hasDoubles(SweepOp sweep) {
  return llvm::any_of(opsIn<Operation *>(sweep), [](Operation *op) {
    return llvm::any_of(op->getResultTypes(), [](Type type) { return partOf(type).isF64(); });
  });
}

// A reduction in single precision, of cheap terms or of inputs that stay in cache, waits for its
// own arithmetic, so it gains from two registers at a time.
bool isBoundByLatency(SweepOp sweep, Value lineIndex) {
  return !hasDoubles(sweep) && !sweep.getOps<ReduceOp>().empty() &&
         !storesLines(sweep, lineIndex) &&
         (sharesInputs(sweep, lineIndex) || (widestPart(sweep) == 4 && onlyReduces(sweep)));
}

// So does a `while`, each step of which waits for its mask.
bool iterates(SweepOp sweep) { return !opsIn<scf::WhileOp>(sweep).empty() && !hasDoubles(sweep); }

// Such a sweep computes on words only in name, and adds nothing up.
bool onlyPacksBytes(SweepOp sweep) {
  auto sums = llvm::to_vector(sweep.getOps<ReduceOp>());
  if (sums.size() != 1 || !packsFlags(sums[0]))
    return false;
  Operation *term = sums[0].getInput().getDefiningOp();
  return costOf(term) <= PlainPacking &&
         llvm::all_of(*sweep.getBody(),
                      [&](Operation &op) {
                        return !isArrayOp(&op) || domainOf(&op).empty() || &op == term ||
                               &op == sums[0];
                      }) &&
         llvm::all_of(accessesOf(term), [&](const Access &access) {
           return bytesOf(elementOf(access.buffer)) == 1 &&
                  access.strideOver(indicesOf(term)[0]) == 1;
         });
}

// Leaf kernels fix the lanes of what they handle. Elsewhere a double takes two registers, which
// also hides latency.
int64_t widthFor(SweepOp sweep, int64_t vectorBytes, Value lineIndex) {
  bool handlesDoubles = false;
  for (Operation &op : *sweep.getBody()) {
    if (isa<FftOp, SortOp, ArgsortOp>(op))
      handlesDoubles |= bytesOf(partOf(elementOf(op.getResult(0)))) == 8;
    for (const Access &access : accessesOf(&op))
      handlesDoubles |=
          access.tileAxis(lineIndex) && bytesOf(partOf(elementOf(access.buffer))) == 8;
  }
  return vectorBytes / (handlesDoubles ? 8 : 4);
}

// More lanes than `schedule` has across lines, where its strip allows and the sweep gains.
int64_t widened(SweepOp sweep, const Schedule &schedule) {
  Value lineIndex = indicesOf(sweep)[*schedule.across];
  // Sorts and tile movers have no more lanes than words do.
  if (int64_t full = schedule.vectorBytes / widestPart(sweep);
      full > schedule.width && schedule.strip >= full && !movesTiles(sweep, lineIndex) &&
      llvm::none_of(*sweep.getBody(), llvm::IsaPred<SortOp, ArgsortOp>))
    return full;
  bool fits = schedule.strip % (2 * schedule.width) == 0 || schedule.strip >= NarrowestWideStrip;
  return fits && isBoundByLatency(sweep, lineIndex) ? 2 * schedule.width : schedule.width;
}

} // namespace

Value Schedule::indexInLanes(Operation *op) const {
  return across ? indicesOf(op->getParentOp())[*across] : indicesOf(op)[0];
}

int64_t evenedStrip(int64_t total, int64_t most) {
  int64_t strips = llvm::divideCeil(total, most);
  return strips > 1 ? llvm::divideCeil(total, llvm::alignTo(strips, 2)) : most;
}

bool canRunAcross(SweepOp sweep, Value lineIndex) {
  return llvm::none_of(*sweep.getBody(), [&](Operation &op) {
    auto emit = dyn_cast<EmitOp>(op);
    bool sortsNarrowKeys = isa<SortOp>(op) && bytesOf(elementOf(op.getResult(0))) < 4;
    return sortsNarrowKeys || isa<ButterfliesOp>(op) || (emit && !emit.getUnique()) ||
           llvm::is_contained(op.getOperands(), lineIndex);
  });
}

bool Access::isRaster() const { return indices.size() > 1 && estimateBytes(buffer) >= CachedBytes; }

std::optional<int64_t> Access::strideOver(Value variable) const {
  int64_t total = 0;
  for (auto [index, axis] : termsOf(buffer, indices)) {
    int64_t stride = stridesOf(buffer)[axis];
    std::optional<int64_t> slope = slopeOf(index, variable);
    if (!slope || (*slope && ShapedType::isDynamic(stride)))
      return std::nullopt;
    total += *slope ? *slope * stride : 0;
  }
  return total;
}

std::optional<unsigned> Access::tileAxis(Value lineIndex) const {
  if (indicesOf(op).empty() || indices.empty() || stridesOf(buffer).back() != 1 ||
      (bytesOf(elementOf(buffer)) < 4 && domainOf(op)[0].estimate() < NarrowTile) ||
      (load && load->getParentOp() != op) || takesShortRows(lineIndex))
    return std::nullopt;
  auto isFixed = [&](Value value) { return value != lineIndex && isOutside(value, op); };
  auto follows = [&](Value index, Value variable) {
    auto shifted = index.getDefiningOp<arith::AddIOp>();
    return index == variable ||
           (shifted && !isFixed(index) && llvm::is_contained(shifted->getOperands(), variable) &&
            llvm::any_of(shifted->getOperands(), isFixed));
  };
  if (!follows(indices.back(), indicesOf(op)[0]))
    return std::nullopt;
  ValueRange outer = indices.drop_back();
  auto walker = llvm::find_if(outer, [&](Value index) { return follows(index, lineIndex); });
  if (walker == outer.end() || llvm::count_if(outer, isFixed) + 1 != int64_t(outer.size()))
    return std::nullopt;
  return walker - outer.begin();
}

bool Access::takesShortRows(Value lineIndex) const {
  if (!isa<EmitOp>(op) || indicesOf(op).empty() || indices.empty() ||
      stridesOf(buffer).back() != 1 || canFail(op) ||
      (load && !writeOf(cast<EmitOp>(op)).takesShortRows(lineIndex)))
    return false;
  Extent length = domainOf(op)[0];
  if (!length.isStatic() || length.getSize() > ShortRow ||
      length.getSize() * costOf(op) > MostUnrolledCost)
    return false;
  auto areFixed = [&](ValueRange outer) {
    return llvm::none_of(outer, [&](Value index) { return dependsOn(index, indicesOf(op)[0]); });
  };
  // They are rows of the buffer, or lie end to end in one.
  auto sum = indices.back().getDefiningOp<arith::AddIOp>();
  bool stepsByOne =
      indices.back() == indicesOf(op)[0] ||
      (sum && llvm::any_of(llvm::seq(2), [&](int side) {
         return sum->getOperand(side) == indicesOf(op)[0] && areFixed(sum->getOperand(1 - side));
       }));
  return stepsByOne && areFixed(indices.drop_back()) && strideOver(lineIndex) == length.getSize();
}

Access writeOf(EmitOp emit) {
  return {emit, emit.getParentOp().getDests()[emit.getDest()], placeOf(emit), {}};
}

SmallVector<Access> accessesOf(Operation *op) {
  SmallVector<Access> accesses;
  for (LoadOp load : loadsIn(op))
    if (isa<MemRefType>(load.getSource().getType()))
      accesses.push_back({op, load.getSource(), load.getIndices(), load});
  if (auto emit = dyn_cast<EmitOp>(op))
    accesses.push_back(writeOf(emit));
  return accesses;
}

bool mayStretch(Operation *op) {
  auto flag = isa<arith::MulIOp>(op) ? op->getOperand(1).getDefiningOp<arith::ExtUIOp>() : nullptr;
  return flag && flag.getIn().getType().isInteger(1) && flag.getType().isInteger(64);
}

bool isReduced(Operation *op) {
  return isa<MapOp>(op) && op->hasOneUse() && isa<ReduceOp>(*op->user_begin());
}

bool packsFlags(ReduceOp sum) {
  auto term = sum.getInput().getDefiningOp<MapOp>();
  auto shift = term ? yieldedBy(term)[0].getDefiningOp<arith::ShLIOp>() : arith::ShLIOp();
  if (!shift || sum.getKind() != "add" || !shift.getType().isInteger(PackedFlags) ||
      !(domainOf(term)[0] == PackedFlags))
    return false;
  auto flag = shift.getLhs().getDefiningOp<arith::ExtUIOp>();
  auto place = shift.getRhs().getDefiningOp<arith::TruncIOp>();
  return flag && flag.getIn().getType().isInteger(1) && place &&
         place.getIn() == indicesOf(term)[0];
}

Schedule scheduleSweep(SweepOp sweep, int64_t vectorBytes) {
  Schedule schedule{vectorBytes, vectorBytes / std::min<int64_t>(widestPart(sweep), 4)};
  double lowest = costAlong(sweep, vectorBytes / 4);
  for (BlockArgument lineIndex : llvm::reverse(indicesOf(sweep))) {
    int64_t width = widthFor(sweep, vectorBytes, lineIndex);
    // Costs are compared at one width, since a wider vector of doubles is as many registers more.
    if (double cost = costAcross(sweep, lineIndex, vectorBytes / 4); cost < lowest) {
      lowest = cost;
      schedule = {vectorBytes, width, lineIndex.getArgNumber(),
                  stripFor(sweep, lineIndex.getArgNumber(), vectorBytes)};
    }
  }
  if (schedule.across) {
    schedule.width = widened(sweep, schedule);
    schedule.strip = llvm::alignTo(schedule.strip, schedule.width);
  }
  // Each step of a plain reduction of long lines waits for the one before.
  if (!schedule.across && (onlyReduces(sweep, ShortLine) || iterates(sweep)))
    schedule.width = std::max(schedule.width, vectorBytes / 2);
  if (!schedule.across && onlyPacksBytes(sweep)) {
    schedule.width = std::min(vectorBytes, PackedFlags);
    lowest = ContiguousCost * PackedFlags / schedule.width + ContiguousCost;
  }
  for (ButterfliesOp stage : sweep.getOps<ButterfliesOp>())
    schedule.band = stage.getRadix(), schedule.apart = stage.getApart();
  schedule.order = blockOrder(sweep, schedule.across);
  // Costs count a vector as one register of floats, and a core starts two operations in a cycle.
  schedule.lineCycles = lowest * std::max(1.0, widestPart(sweep) / 4.0) / 2;
  return schedule;
}

} // namespace sar
