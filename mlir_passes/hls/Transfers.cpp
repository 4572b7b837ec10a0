#include "hls/Transfers.h"

#include "hls/Ranges.h"
#include "mlir/IR/Iterators.h"
#include "support/Analysis.h"

#include <numeric>

namespace sar::hls {
namespace {

// What an index depends on.
enum Source : unsigned { Sample = 1, InnerLine = 2, OuterLine = 4, Data = 8 };
constexpr unsigned Line = InnerLine | OuterLine, Varying = Sample | Data;

// A burst moves a sample this many times faster than a read of its own, so up to this many may be
// fetched for each that is needed.
constexpr int64_t BurstGain = 8;
// Lines at least this long hide the wait for one more read, and need no table to spare them it.
constexpr int64_t LongLine = 1024;

// One load or store, in the terms of its array's layout.
struct Access {
  Operation *op;
  Value array, index;
  Layout layout;
  Values places;
  SmallVector<unsigned> sources;

  unsigned leading() const {
    return std::accumulate(sources.begin(), sources.end() - 1, 0u, std::bit_or());
  }
  unsigned all() const { return leading() | sources.back(); }
};

bool isMultiple(Value value, int64_t factor) {
  auto product = value.getDefiningOp<arith::MulIOp>();
  return factor == 1 ||
         (product && getConstantIntValue(product.getRhs()).value_or(1) % factor == 0);
}

class Separator {
public:
  Separator(SweepOp sweep, int64_t cacheBytes)
      : sweep(sweep), cacheBytes(cacheBytes), lines(estimateCount(domainOf(sweep))) {}

  int64_t run(int64_t widestStrip) {
    inlineLongLines();
    for (EmitOp emit : llvm::to_vector(sweep.getOps<EmitOp>()))
      separateValues(widened(emit));
    auto loads = llvm::filter_to_vector(loadsIn(sweep),
                                        [](LoadOp load) { return !isTensor(load.getSource()); });
    auto narrow = [&](const Access &access) {
      if (int64_t width = stripFor(access, widestStrip))
        strip = strip ? std::min(strip, width) : width;
    };
    for (LoadOp load : loads)
      narrow(accessOf(load));
    for (EmitOp emit : sweep.getOps<EmitOp>())
      narrow(accessOf(emit));

    for (LoadOp load : loads)
      if (Value loaded = Layout(load.getSource()).bytes() ? fetch(load, accessOf(load)) : Value()) {
        load.replaceAllUsesWith(loaded);
        sources.clear();
      }
    for (EmitOp emit : sweep.getOps<EmitOp>())
      mark(emit, storeKind(accessOf(emit)));
    for (MapOp map : sweep.getOps<MapOp>())
      removeDeadCode(map);
    return hasStrips ? strip : 0;
  }

private:
  unsigned sourcesOf(Value value) {
    if (isOutside(value, sweep))
      return 0;
    if (auto found = sources.find(value); found != sources.end())
      return found->second;
    unsigned found = 0;
    if (auto index = dyn_cast<BlockArgument>(value)) {
      Operation *owner = index.getOwner()->getParentOp();
      found = isArrayOp(owner)                   ? Sample
              : owner != sweep                   ? Data
              : index == indicesOf(sweep).back() ? InnerLine
                                                 : OuterLine;
    } else if (!isHarmless(value.getDefiningOp())) {
      found = Data;
    } else {
      for (Value operand : value.getDefiningOp()->getOperands())
        found |= sourcesOf(operand);
    }
    return sources[value] = found;
  }

  Access accessOf(Operation *op, Value array, ValueRange indices) {
    Builder b(sweep);
    Layout layout(array);
    Values places = layout.squeeze(b, indices);
    auto sources = llvm::map_to_vector(places, [&](Value place) { return sourcesOf(place); });
    return {op, array, indicesOf(op).empty() ? Value() : indicesOf(op)[0], layout, places, sources};
  }

  Access accessOf(LoadOp load) {
    return accessOf(enclosingArrayOp(load), load.getSource(), load.getIndices());
  }
  Access accessOf(EmitOp emit) { return accessOf(emit, arrayOf(emit), placeOf(emit)); }

  // A slice of a row that does not fill its beats is stored as the whole row, with the old samples
  // around it. No two lines share a row, or they would store to the same places.
  EmitOp widened(EmitOp emit) {
    Access access = accessOf(emit);
    Sum last(access.places.back());
    int64_t count = lengthOf(emit), length = access.layout.length();
    if (!emit.getUnique() || access.leading() & Varying || last.terms != Values{access.index} ||
        length > BurstGain * count || storeKind(access) == "rows")
      return emit;
    Builder b(emit);
    EmitOp whole = b.emit(Extent(length), emit.getDest(), /*unique=*/true, [&](ValueRange at) {
      IRMapping mapping;
      Values places;
      for (Value place : ArrayRef(access.places).drop_back())
        places.push_back(b.recompute(place, emit, mapping));
      places = access.layout.spread(b, concat(places, at));
      Value inner = b.add(at[0], -last.offset), old = b.load(access.array, places);
      Value isNew = b.both(b.less(b.index(-1), inner), b.less(inner, b.index(count)));
      return concat(b.branch(
                        isNew, old.getType(), [&] { return Values{b.evaluate(emit, inner)[0]}; },
                        [&] { return Values{old}; }),
                    places);
    });
    emit.erase();
    sources.clear();
    return whole;
  }

  // Leaves in `emit` only what a writer can do: its value, and any place that depends on data, come
  // from lines.
  void separateValues(EmitOp emit) {
    Builder b(emit);
    Shape length = domainOf(emit);
    Values lines;
    for (auto [number, value] : llvm::enumerate(yieldedBy(emit))) {
      lines.push_back({});
      if (number == 0 || sourcesOf(value) & Data)
        lines.back() = b.map(length, value.getType(),
                             [&](ValueRange at) { return b.evaluate(emit, at)[number]; });
      if (lines.back() && number)
        lines.back().getDefiningOp()->walk([](CheckOp check) { check.erase(); });
    }
    b.emit(length, emit.getDest(), emit.getUnique(), [&](ValueRange at) {
      IRMapping mapping;
      mapping.map(indicesOf(emit), at);
      Values yielded;
      for (auto [line, value] : llvm::zip(lines, yieldedBy(emit)))
        yielded.push_back(line ? b.load(line, at) : b.recompute(value, emit, mapping));
      return yielded;
    });
    emit.erase();
    for (Value line : lines)
      if (line)
        removeDeadCode(line.getDefiningOp());
    sources.clear();
  }

  static void removeDeadCode(Operation *scope) {
    scope->getRegion(0).walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
      if (isOpTriviallyDead(op))
        op->erase();
    });
  }

  // The axis that a line runs down, if neighbouring lines are neighbours in memory.
  std::optional<unsigned> columnAxis(const Access &access) const {
    ArrayRef leading = ArrayRef(access.sources).drop_back();
    auto varies = [](unsigned sources) { return sources & Varying; };
    if (access.sources.back() != InnerLine || llvm::count_if(leading, varies) != 1)
      return std::nullopt;
    unsigned axis = llvm::find_if(leading, varies) - leading.begin();
    for (auto [other, sources] : llvm::enumerate(leading))
      if (other != axis && sources & InnerLine)
        return std::nullopt;
    return axis;
  }

  // The most columns, up to `width`, that are always side by side and aligned. 0 if not a beat.
  int64_t stripFor(const Access &access, int64_t width) const {
    if (!columnAxis(access))
      return 0;
    int64_t count = domainOf(sweep).back().getSize(), length = access.layout.length();
    Value line = indicesOf(sweep).back(), place = access.places.back();
    auto columns = place == line ? llvm::to_vector(llvm::seq(count)) : tabulate(place, line, count);
    auto suits = [&](int64_t width) {
      // The lines that fill up the last strip may be stored only in a row's padding.
      if (isa<EmitOp>(access.op) && count % width && columns->back() != length - 1)
        return false;
      return llvm::all_of(llvm::enumerate(*columns), [&](auto column) {
        int64_t first = (*columns)[column.index() / width * width], at = column.value();
        return at < 0 || at >= length ||
               (first % width == 0 && at == first + int64_t(column.index() % width));
      });
    };
    width = std::max(std::min<int64_t>(width, llvm::PowerOf2Ceil(count)), access.layout.lanes);
    for (; columns && width >= access.layout.lanes; width /= 2)
      if (suits(width))
        return width;
    return 0;
  }

  std::optional<unsigned> stripAxis(const Access &access) const {
    return strip && stripFor(access, strip) == strip ? columnAxis(access) : std::nullopt;
  }

  void mark(Operation *op, StringRef kind) {
    hasStrips |= kind == "columns";
    op->setAttr(TransferAttr, StringAttr::get(op->getContext(), kind));
  }

  // Whether `place` is the sample's index plus something that holds for the whole line.
  bool isRun(const Access &access, Value place) {
    Values terms = Sum(place).terms;
    return llvm::count(terms, access.index) == 1 && llvm::all_of(terms, [&](Value term) {
             return term == access.index || !(sourcesOf(term) & Varying);
           });
  }

  StringRef storeKind(const Access &access) {
    int64_t count = lengthOf(access.op), lanes = access.layout.lanes;
    Sum last(access.places.back());
    if (!(access.leading() & Varying) && isRun(access, access.places.back()) &&
        last.offset % lanes == 0 &&
        llvm::all_of(last.terms,
                     [&](Value term) { return term == access.index || isMultiple(term, lanes); }) &&
        (count % lanes == 0 ||
         (last.terms.size() == 1 && last.offset + count == access.layout.length())))
      return "rows";
    std::optional<unsigned> axis = stripAxis(access);
    return axis && cast<EmitOp>(access.op).getUnique() && !(access.all() & Data) &&
                   !(access.sources[*axis] & InnerLine)
               ? "columns"
               : "elements";
  }

  // The line of what is at `places(mapping, index)`. Ops that need the same line share it.
  Value transfer(const Access &access, StringRef kind, Shape length,
                 function_ref<Values(Builder &, IRMapping &, ValueRange)> places) {
    Builder b(access.op);
    MapOp map = b.map(length, elementOf(access.array), [&](ValueRange at) {
      IRMapping mapping;
      return b.load(access.array, access.layout.spread(b, places(b, mapping, at)));
    });
    mark(map, kind);
    for (auto [other, user] : transfers) {
      IRMapping aliases;
      aliases.map(indicesOf(map), indicesOf(other));
      if (other.getType() == map.getType() && transferOf(other) == kind &&
          arrayOf(other) == access.array && (kind != "table" || user == access.op) &&
          sameValues(placesOf(map), placesOf(other), aliases)) {
        map.erase();
        return other;
      }
    }
    // Loads come in order, so the first user is the one that it must precede.
    transfers.push_back({map, access.op});
    return map;
  }

  // `length` samples along `axis`, from `start`.
  Value lineAlong(const Access &access, StringRef kind, unsigned axis, int64_t length,
                  Value start = {}) {
    return transfer(access, kind, {length}, [&](Builder &b, IRMapping &mapping, ValueRange at) {
      Values places;
      for (auto [other, place] : llvm::enumerate(access.places))
        places.push_back(other != axis ? b.recompute(place, access.op, mapping)
                         : start       ? b.add(at[0], b.recompute(start, access.op, mapping))
                                       : at[0]);
      return places;
    });
  }

  // Whether the chip can hold a line of `length`, or the band of it that `op` reads at `place`.
  bool fits(Operation *op, Value place, int64_t length, int64_t elementBytes) const {
    if (2 * length * elementBytes <= cacheBytes)
      return true;
    Reach reach =
        reachOf(place, length, indicesOf(op).empty() ? Value() : indicesOf(op)[0], lengthOf(op));
    return 2 * (std::max<int64_t>(reach.most, 0) - reach.least) * elementBytes <= cacheBytes;
  }

  // A line that is only made from arrays, as a padded one is, need not be held: if it does not fit,
  // each sample is made again where it is read.
  void inlineLongLines() {
    for (MapOp map : llvm::to_vector(sweep.getOps<MapOp>())) {
      auto readsLine = [](LoadOp load) {
        return isTensor(load.getSource()) && !load.getIndices().empty();
      };
      if (!map.getType().getRank() || llvm::any_of(loadsIn(map), readsLine))
        continue;
      for (LoadOp load : loadsIn(sweep, map))
        if (!fits(enclosingArrayOp(load), load.getIndices()[0], lengthOf(map),
                  bytesOf(load.getType())))
          computeAt(map, load);
    }
  }

  // How many loads of its op, fetched or not, are from the line along `axis` that `access` is in.
  int64_t loadsFromLine(const Access &access, unsigned axis) {
    return llvm::count_if(loadsIn(access.op, access.array), [&](LoadOp load) {
      Values places = accessOf(load).places;
      places[axis] = access.places[axis];
      return sameValues(places, access.places);
    });
  }

  // The whole line along `axis`, if enough of it is used, and what is needed at once fits the chip.
  Value fetchLine(Builder &b, const Access &access, StringRef kind, unsigned axis) {
    int64_t count = lengthOf(access.op), length = access.layout.sizes[axis];
    Value place = access.places[axis];
    // Nearly all of a line is fetched whole, since another op may share it.
    if (place == access.index && count < length - length / BurstGain)
      length = count;
    auto isWorth = [&](int64_t used) { return length <= BurstGain * (used + access.layout.lanes); };
    if (!isWorth(count) && !isWorth(count * loadsFromLine(access, axis)))
      return {};
    if (!fits(access.op, place, length, access.layout.elementBytes))
      return {};
    return b.load(lineAlong(access, kind, axis, length), place);
  }

  // The beats that hold a run which starts anywhere in a row.
  Value fetchRun(Builder &b, const Access &access) {
    int64_t lanes = access.layout.lanes, length = llvm::alignTo(lengthOf(access.op), lanes) + lanes;
    int64_t latest = access.layout.beatsInRow() * lanes - length;
    if (latest < 0)
      return {};
    Sum rest(access.places.back());
    llvm::erase(rest.terms, access.index);
    Value first = rest.withOffset(b, rest.offset);
    Value start = b.min(b.both(first, b.index(-lanes)), b.index(latest));
    Value line = lineAlong(access, "rows", access.places.size() - 1, length, start);
    return b.load(line, b.add(access.index, b.both(b.sub(first, start), b.index(2 * lanes - 1))));
  }

  // A copy on the chip, made once: of the one row that is read, or else of all.
  Value fetchTable(Builder &b, const Access &access) {
    const Layout &layout = access.layout;
    int64_t rows = access.leading() ? layout.rows() : 1, pitch = layout.beatsInRow() * layout.lanes;
    bool inLoop = b.getInsertionBlock()->getParent()->getParentOfType<LoopLikeOpInterface>() !=
                  sweep->getParentOfType<LoopLikeOpInterface>();
    if (rows * pitch * layout.elementBytes > cacheBytes ||
        (!inLoop && rows * pitch > BurstGain * (lines * lengthOf(access.op) + layout.lanes)))
      return {};
    Value row = b.index(0);
    for (auto [place, size] : llvm::zip(ArrayRef(access.places).drop_back(), layout.sizes))
      row = access.leading() ? b.add(b.mul(row, size), place) : row;
    Value table =
        transfer(access, "table", {rows * pitch}, [&](Builder &b, IRMapping &mapping, ValueRange) {
          Values first(access.places.size(), b.index(0));
          for (size_t axis : llvm::seq(access.leading() ? 0 : first.size() - 1))
            first[axis] = b.recompute(access.places[axis], access.op, mapping);
          return first;
        });
    table.getDefiningOp()->setAttr(RowsAttr, b.getI64IntegerAttr(rows));
    return b.load(table, b.add(b.mul(row, pitch), access.places.back()));
  }

  Value fetchElements(Builder &b, const Access &access) {
    bool isLine = access.all() & Sample;
    Value line = transfer(access, "elements", isLine ? domainOf(access.op) : Shape(),
                          [&](Builder &b, IRMapping &mapping, ValueRange at) {
                            if (isLine)
                              mapping.map(access.index, at[0]);
                            return llvm::map_to_vector<4>(access.places, [&](Value place) {
                              return b.recompute(place, access.op, mapping);
                            });
                          });
    return b.load(line, isLine ? Values{access.index} : Values());
  }

  // What takes the place of `load`, or nothing if it must stay a direct read.
  Value fetch(LoadOp load, const Access &access) {
    Builder b(load);
    if (!access.all()) {
      IRMapping mapping;
      b.setInsertionPoint(sweep);
      auto places = llvm::map_to_vector(
          access.places, [&](Value place) { return b.recompute(place, sweep, mapping); });
      return b.load(access.array, access.layout.spread(b, places));
    }
    unsigned last = access.places.size() - 1;
    bool inRow = !(access.leading() & Varying) && access.sources[last] & Varying;
    bool isRun =
        inRow && load->getParentOp() == access.op && this->isRun(access, access.places[last]);
    // A row that every line shares is worth keeping, unless it is on the chip and read in order.
    bool isShared = lines > 1 && !(access.leading() & Line) &&
                    !(isOnChip(access.array) && access.places[last] == access.index);
    Value loaded = inRow && isShared ? fetchTable(b, access) : Value();
    if (!loaded && isRun && access.places[last] != access.index &&
        access.layout.length() > 2 * lengthOf(access.op) + BurstGain * access.layout.lanes)
      loaded = fetchRun(b, access);
    if (!loaded && inRow)
      loaded = fetchLine(b, access, "rows", last);
    if (!loaded && isRun)
      loaded = fetchRun(b, access);
    if (std::optional<unsigned> axis = loaded ? std::nullopt : stripAxis(access))
      loaded = fetchLine(b, access, "columns", *axis);
    bool isRare =
        !(access.all() & Varying) && (isOnChip(access.array) || lengthOf(access.op) >= LongLine);
    if (!loaded && !isRare)
      loaded = fetchTable(b, access);
    return loaded || access.all() & Data ? loaded : fetchElements(b, access);
  }

  SweepOp sweep;
  int64_t cacheBytes, lines, strip = 0;
  bool hasStrips = false;
  DenseMap<Value, unsigned> sources;
  SmallVector<std::pair<MapOp, Operation *>> transfers;
};

} // namespace

int64_t separateTransfers(SweepOp sweep, int64_t widestStrip, int64_t cacheBytes) {
  return Separator(sweep, cacheBytes).run(widestStrip);
}

} // namespace sar::hls
