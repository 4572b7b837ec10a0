#include "hls/Gathers.h"

#include "hls/Ranges.h"
#include "support/Analysis.h"

namespace sar::hls {
namespace {

// More banks make a larger crossbar. Taps further apart than WidestGap would leave most unused.
constexpr int64_t MostBanks = 64, WidestGap = 4;
// The longest line for which every word is tried for conflicts.
constexpr int64_t LongestTabulated = 1 << 17;

// Strips a limit by a constant from `place`, and notes it.
bool stripLimit(Value &place, int64_t &least, int64_t &most) {
  Operation *op = place.getDefiningOp();
  Value inner, limit;
  bool isFloor = isa_and_nonnull<arith::MaxSIOp>(op);
  if (isa_and_nonnull<arith::MaxSIOp, arith::MinSIOp>(op)) {
    inner = op->getOperand(0), limit = op->getOperand(1);
  } else if (auto select = dyn_cast_or_null<arith::SelectOp>(op)) {
    auto compare = select.getCondition().getDefiningOp<arith::CmpIOp>();
    StringRef name = compare ? arith::stringifyCmpIPredicate(compare.getPredicate()) : "";
    if (!name.starts_with("s"))
      return false;
    inner = compare.getLhs(), limit = compare.getRhs();
    bool keeps = select.getTrueValue() == inner;
    if ((keeps ? select.getFalseValue() : select.getTrueValue()) != limit ||
        (!keeps && select.getFalseValue() != inner))
      return false;
    isFloor = (name[1] == 'g') == keeps;
  }
  std::optional<int64_t> bound = limit ? getConstantIntValue(limit) : std::nullopt;
  if (!bound || *bound < least || *bound > most)
    return false;
  (isFloor ? least : most) = *bound;
  place = inner;
  return true;
}

// Taps are limited either each on its own or, if other `loads` are offsets from it, all at once.
Gather single(LoadOp load, ArrayRef<LoadOp> loads) {
  Value place = load.getIndices()[0];
  int64_t least = INT64_MIN, most = INT64_MAX;
  bool isBase = llvm::any_of(loads, [&](LoadOp other) {
    return other.getIndices()[0] != place && Sum(other.getIndices()[0]).terms == Values{place};
  });
  while (!isBase && stripLimit(place, least, most)) {
  }
  Sum base(place);
  return {Gather::EachLane, {load}, base, {base.offset}, least, most, 1};
}

bool isLimited(const Gather &gather) {
  return gather.least != INT64_MIN || gather.most != INT64_MAX;
}

// Whether `value` comes of plain arithmetic, which may be repeated outside `lanes`.
bool isRecomputable(Value value, UnrollOp lanes) {
  SetVector<Value> needed;
  needed.insert(value);
  for (size_t k = 0; k < needed.size(); ++k) {
    Operation *op = needed[k].getDefiningOp();
    if (isOutside(needed[k], lanes) || needed[k] == lanes.getBody()->getArgument(0))
      continue;
    if (!op || !isHarmless(op))
      return false;
    needed.insert_range(op->getOperands());
  }
  return true;
}

// The fewest banks in which the lanes of a word never meet, or 0.
int64_t tabulatedBanks(LoadOp load, int64_t length, int64_t lanes, Value index, int64_t count) {
  auto places = count <= LongestTabulated
                    ? tabulate(load.getIndices()[0], index, llvm::alignTo(count, lanes))
                    : std::nullopt;
  for (int64_t banks = lanes; places && banks <= std::min(4 * lanes, MostBanks); banks *= 2) {
    bool meet = false;
    for (size_t a : llvm::seq(places->size()))
      for (size_t b : llvm::seq<size_t>(a / lanes * lanes, a)) {
        auto [low, high] = std::minmax((*places)[a], (*places)[b]);
        meet |= low >= 0 && high < length && low != high && (high - low) % banks == 0;
      }
    if (!meet)
      return banks;
  }
  return 0;
}

Value placeOf(Hardware &b, const Gather &gather, const Sum &base, int64_t offset) {
  Value place = base.withOffset(b, offset);
  return b.min(b.createOrFold<arith::MaxSIOp>(place, b.index(gather.least)), b.index(gather.most));
}

// The earliest op, in the innermost block that holds all of `loads`, that holds one of them.
Operation *firstOf(ArrayRef<LoadOp> loads) {
  Block *block = LoadOp(loads[0])->getBlock();
  for (LoadOp load : loads)
    while (!block->findAncestorOpInBlock(*load))
      block = block->getParentOp()->getBlock();
  auto holders =
      llvm::map_to_vector(loads, [&](LoadOp load) { return block->findAncestorOpInBlock(*load); });
  return *llvm::min_element(holders,
                            [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
}

} // namespace

SmallVector<Gather> groupLoads(ArrayRef<LoadOp> loads, int64_t length, UnrollOp lanes, Value index,
                               int64_t count) {
  int64_t width = lanesOf(lanes.getType());
  auto singles = llvm::map_to_vector(loads, [&](LoadOp load) { return single(load, loads); });
  llvm::stable_sort(singles,
                    [](const Gather &a, const Gather &b) { return a.offsets[0] < b.offsets[0]; });
  SmallVector<Gather> gathers;
  for (Gather &next : singles) {
    int64_t offset = next.offsets[0];
    auto *open = llvm::find_if(gathers, [&](const Gather &gather) {
      int64_t span = offset - gather.offsets[0] + 1;
      // If the sum wraps, some taps are at each limit, and those must not share a bank.
      bool limitsMeet = isLimited(next) &&
                        (uint64_t(next.most) - next.least) % llvm::PowerOf2Ceil(span) == 0 &&
                        span > 1 && !llvm::all_of(next.base.terms, [](Value term) {
                          return localRangeOf(term).isWithin(-0x1p56L, 0x1p56L);
                        });
      return gather.base.terms == next.base.terms && gather.least == next.least &&
             gather.most == next.most && offset - gather.offsets.back() <= WidestGap &&
             span + width - 1 <= MostBanks && !limitsMeet;
    });
    if (open == gathers.end()) {
      gathers.push_back(next);
    } else {
      open->loads.push_back(next.loads[0]);
      open->offsets.push_back(offset);
    }
  }
  for (Gather &gather : gathers) {
    int64_t span = gather.offsets.back() - gather.offsets[0] + 1;
    auto varying = llvm::filter_to_vector<4>(gather.base.terms,
                                             [&](Value term) { return !isOutside(term, lanes); });
    gather.banks = llvm::PowerOf2Ceil(span);
    if (varying.empty()) {
      gather.kind = Gather::Uniform;
    } else if (varying == Values{lanes.getBody()->getArgument(0)} && !isLimited(gather)) {
      gather.kind = Gather::Consecutive;
      gather.banks = llvm::PowerOf2Ceil(span + width - 1);
    } else if (int64_t banks = span == 1 && width > 1
                                   ? tabulatedBanks(gather.loads[0], length, width, index, count)
                                   : 0;
               banks && isRecomputable(gather.loads[0].getIndices()[0], lanes)) {
      gather.kind = Gather::Tabulated;
      gather.banks = banks;
    }
  }
  return gathers;
}

void replaceLoads(const Gather &gather, Value banks, UnrollOp lanes,
                  function_ref<Value(Hardware &, Value)> locate) {
  Hardware b(gather.kind == Gather::EachLane ? firstOf(gather.loads) : lanes);
  Value lane = lanes.getBody()->getArgument(0);
  int64_t width = lanesOf(lanes.getType()), first = gather.offsets[0],
          span = gather.offsets.back() - first + 1;
  bool isShared = gather.kind == Gather::Consecutive || gather.kind == Gather::Tabulated;
  Value places = b.lanes(isShared ? span + width - 1 : span, b.getI64Type(), [&](Value at) {
    IRMapping mapping;
    mapping.map(lane, at);
    if (gather.kind == Gather::Tabulated)
      return locate(b, b.recompute(LoadOp(gather.loads[0]).getIndices()[0], lanes, mapping));
    Sum base = gather.base;
    if (gather.kind == Gather::Consecutive)
      *llvm::find(base.terms, lane) = at;
    else
      base.terms.push_back(at);
    return locate(b, placeOf(b, gather, base, first));
  });
  bool hasCopies =
      gather.kind == Gather::EachLane && cast<MemRefType>(banks.getType()).getDimSize(0) > 1;
  Value samples =
      b.create<GatherOp>(RankedTensorType::get(lanesOf(places.getType()), elementOf(banks)), banks,
                         hasCopies ? lane : b.index(0), places);
  for (auto [load, offset] : llvm::zip(llvm::to_vector(gather.loads), gather.offsets)) {
    if (gather.kind != Gather::Uniform)
      b.setInsertionPoint(load);
    load.replaceAllUsesWith(
        b.load(samples, isShared ? b.plus(lane, offset - first) : b.index(offset - first)));
    load.erase();
  }
}

} // namespace sar::hls
