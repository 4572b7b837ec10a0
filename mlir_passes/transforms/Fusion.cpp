// Decides where each map is computed: in a tensor of its own, or inside the ops that load from it.
#include "transforms/Simplify.h"

#include "support/Analysis.h"
#include "support/Builder.h"
#include "transforms/Bounds.h"
#include "transforms/Loops.h"

namespace sar {
namespace {

// Index arithmetic up to this cost is repeated wherever it is needed.
constexpr int64_t ViewCost = 8, PlainViewCost = 3;
// A conversion that each element would go through this often is done once, and stored.
constexpr double ManyReads = 16;
// Each peek leaves peeks at the map's own inputs, which would double at every link of a chain.
constexpr size_t MostPeeks = 16;
// About what it costs to write an element to memory and read it back.
constexpr int64_t RoundTripCost = 56;
// Below this many elements a tensor stays in cache, so keeping it costs less than recomputing it.
constexpr double CachedCount = 1 << 14;
// In narrower rows of a concatenation, many vectors would compute both neighbours under masks.
constexpr int64_t WideBlock = 64;
// The values behind an index that are searched. It also ends the fusion of a long chain of shifts.
constexpr size_t LongIndex = 256;

// A map that only picks, converts or counts: a slice, a broadcast, a conjugate, an arange.
bool isView(MapOp map) {
  if (costOf(map) > ViewCost || loadsIn(map).size() > 1 || canFail(map))
    return false;
  WalkResult arithmetic = map.getRegion().walk([](Operation *op) {
    bool moves = isa<LoadOp, CastOp, CastOpInterface, arith::ConstantOp, arith::SelectOp, scf::IfOp,
                     complex::CreateOp, complex::ReOp, complex::ImOp, complex::ConjOp>(op);
    bool counts = llvm::all_of(op->getResultTypes(), llvm::IsaPred<IntegerType>);
    return moves || counts ? WalkResult::advance() : WalkResult::interrupt();
  });
  return !arithmetic.wasInterrupted();
}

// Whether computing `map` at `site` would read a tensor after it has been overwritten, which would
// force a copy of all of it.
bool outlivesAnInput(MapOp map, LoadOp site) {
  Block *block = map->getBlock();
  Operation *reader = block->findAncestorOpInBlock(*site);
  IRMapping atSite;
  atSite.map(indicesOf(map), site.getIndices());
  for (LoadOp input : loadsIn(map))
    for (OpOperand &use : input.getSource().getUses()) {
      Operation *writer = overwrites(use) ? block->findAncestorOpInBlock(*use.getOwner()) : nullptr;
      if (!writer || writer->isBeforeInBlock(map) || reader->isBeforeInBlock(writer))
        continue;
      auto scatter = dyn_cast<ScatterOp>(writer);
      if (scatter != reader || !scatter.getUnique() ||
          !(sameValues(input.getIndices(), placeOf(scatter), atSite) ||
            areInOtherRows(input.getIndices(), placeOf(scatter), scatter)))
        return true;
    }
  return false;
}

// Loads of one element in one op become one load.
void mergeRepeatedLoads(Operation *reader, Value tensor) {
  // Past this many distinct loads nothing is fused anyway, and the search is quadratic.
  constexpr size_t MostSites = 32;
  SmallVector<LoadOp> kept;
  for (LoadOp load : loadsIn(reader, tensor)) {
    auto *earlier = llvm::find_if(kept, [&](LoadOp other) {
      return other->getParentRegion()->isAncestor(load->getParentRegion()) &&
             sameValues(other.getIndices(), load.getIndices());
    });
    if (earlier != kept.end()) {
      load.replaceAllUsesWith(earlier->getResult());
      load.erase();
    } else if (kept.size() < MostSites) {
      kept.push_back(load);
    }
  }
}

// Whether the indices of `site` come from data, or from so much arithmetic that they might as well.
bool isGather(LoadOp site, Operation *reader) {
  SetVector<Value> inputs(site.getIndices().begin(), site.getIndices().end());
  for (size_t next = 0; next < inputs.size(); ++next) {
    Operation *op = inputs[next].getDefiningOp();
    if (!op || !reader->isAncestor(op))
      continue;
    if (isa<LoadOp, arith::FPToSIOp>(op) || op->getNumRegions() || next > LongIndex)
      return true;
    inputs.insert(op->operand_begin(), op->operand_end());
  }
  return false;
}

// Whether `site` is reached once for each element of `map`, so that no check there is skipped.
bool coversEveryElement(MapOp map, LoadOp site, Operation *reader) {
  if (site->getParentOp() != reader)
    return false;
  Shape shape = domainOf(map), domain = domainOf(reader);
  DenseSet<int> walkers;
  for (auto [extent, walker] : llvm::zip(shape, walkedBy(reader, site)))
    if (extent != 1 && (walker < 0 || !walkers.insert(walker).second))
      return false;
  return llvm::count_if(domain, [](Extent e) { return e != 1; }) == walkers.size();
}

// Whether `map`, or a map that it takes element by element in any order of axes, gathers from
// within slabs on `axis`.
bool gathersWithin(MapOp map, int axis) {
  SetVector<std::pair<Operation *, int>> maps;
  maps.insert({map, axis});
  for (size_t next = 0; next < maps.size(); ++next) {
    auto [reader, index] = maps[next];
    for (LoadOp load : loadsIn(reader)) {
      SmallVector<int> walkers = walkedBy(reader, load);
      auto *walker = llvm::find(walkers, index);
      if (walker == walkers.end())
        continue;
      bool turns = walkers.size() == indicesOf(reader).size() && !llvm::is_contained(walkers, -1);
      if (auto input = load.getSource().getDefiningOp<MapOp>();
          input && (turns || isPointwise(reader, load)))
        maps.insert({input, walker - walkers.begin()});
      else if (isGather(load, reader))
        return true;
    }
  }
  return false;
}

// Whether `map` gathers along one axis, for a reader that makes lines along another. Apart, each
// can be in a sweep whose lines lie its own way.
bool crossesGathers(MapOp map, LoadOp site, Operation *reader) {
  if (reader->hasOneUse() && !isLineOp(*reader->user_begin()))
    return false;
  Shape shape = domainOf(map);
  return llvm::any_of(llvm::enumerate(walkedBy(reader, site)), [&](auto walker) {
    return walker.value() < 0 && shape[walker.index()] != 1 && gathersWithin(map, walker.index());
  });
}

// Whether `map` is one block of a larger array, as in a concatenation: each element is needed once,
// and most vectors lie wholly inside. What leads into a line op is left for the planner to place.
bool isBlockOf(MapOp map, LoadOp site, Operation *reader) {
  if (indicesOf(reader).empty() || site.getIndices().size() != indicesOf(reader).size() ||
      domainOf(map).back().estimate() < WideBlock || llvm::any_of(reader->getUsers(), isLineOp))
    return false;
  return llvm::all_of_zip(site.getIndices(), indicesOf(reader), [](Value place, Value index) {
    Operation *shift = place.getDefiningOp();
    return place == index ||
           (isa_and_nonnull<arith::AddIOp, arith::SubIOp>(shift) && shift->getOperand(0) == index &&
            matchPattern(shift->getOperand(1), m_Constant()));
  });
}

// Whether `reader` needs each element of `map` for one short row, as for the colours of a pixel.
// Its columns are written out one by one, and then share the work.
bool servesShortRow(MapOp map, LoadOp site, Operation *reader) {
  Shape rows = domainOf(reader);
  Extent length = rows.empty() ? Extent(0) : rows.pop_back_val();
  if (!length.isStatic() || length.getSize() > ShortRow || rows.empty() || rows != domainOf(map) ||
      !llvm::equal(site.getIndices(), indicesOf(reader).drop_back()))
    return false;
  // A map may end up in a reader that does not write its columns out.
  return isa<ScatterOp>(reader)
             ? length.getSize() * (costOf(map) + costOf(reader)) <= MostUnrolledCost
             : length.getSize() * costOf(map) <= RoundTripCost &&
                   llvm::none_of(reader->getUsers(), isLineOp);
}

// Whether `site` is in scalar loops that only run over `map`, a window that a loop around it moves.
bool isSummedInLoops(MapOp map, LoadOp site) {
  Operation *inner = site;
  for (Shape shape = domainOf(map); Value index : llvm::reverse(site.getIndices())) {
    scf::ForOp loop = loopCountedBy(index);
    if (!loop || loop != inner->getParentOp() ||
        Extent::of(loop.getUpperBound()) != shape.pop_back_val() ||
        llvm::any_of(loop.getResults(), isTensor))
      return false;
    inner = loop;
  }
  return inner->getBlock() == map->getBlock() && !canFail(map) && !outlivesAnInput(map, site) &&
         llvm::any_of(map.getDynamicSizes(), [&](Value size) { return isRagged(size, map); });
}

// Whether computing `map` at `site` is right, and no more work than computing it whole.
bool fitsAt(MapOp map, LoadOp site) {
  Operation *reader = enclosingArrayOp(site);
  if (!reader)
    return isSummedInLoops(map, site);
  if (reader->getBlock() != map->getBlock() || outlivesAnInput(map, site))
    return false;
  if (canFail(map))
    return coversEveryElement(map, site, reader);
  for (Operation *op = site->getParentOp(); op != reader; op = op->getParentOp())
    if (!isa<scf::IfOp>(op))
      return false;
  double share = estimateCount(domainOf(reader)) / estimateCount(domainOf(map));
  if (isGather(site, reader) || crossesGathers(map, site, reader))
    return share <= 0.25;
  return share <= 1.5 || isBlockOf(map, site, reader) || servesShortRow(map, site, reader);
}

// A load of one element, beside the map. Functions are left out: theirs round differently on
// scalars.
bool isCheapPeek(MapOp map, LoadOp site) {
  return site->getBlock() == map->getBlock() && costOf(map) <= ViewCost && !canFail(map) &&
         !outlivesAnInput(map, site);
}

struct Uses {
  SmallVector<LoadOp> sites, peeks;
  SmallVector<Operation *> lineOps;
  bool needsTensor = false;
};

Uses classifyUses(MapOp map) {
  SetVector<Operation *> readers;
  for (Operation *user : map->getUsers())
    if (Operation *reader = enclosingArrayOp(user))
      readers.insert(reader);
  // A chain fuses into one ever longer reader, which must not be searched at each link.
  if (!map->hasOneUse())
    for (Operation *reader : readers)
      mergeRepeatedLoads(reader, map);

  Uses uses;
  for (Operation *user : map->getUsers()) {
    auto load = dyn_cast<LoadOp>(user);
    if (load && uses.peeks.size() < MostPeeks && isCheapPeek(map, load))
      uses.peeks.push_back(load);
    else if (load && fitsAt(map, load))
      uses.sites.push_back(load);
    else if (isLineOp(user) && user->getBlock() == map->getBlock())
      uses.lineOps.push_back(user);
    else
      uses.needsTensor = true;
  }
  return uses;
}

void computeAtUses(MapOp map, const Uses &uses) {
  for (LoadOp site : llvm::concat<const LoadOp>(uses.sites, uses.peeks))
    computeAt(map, site);
  for (Operation *lineOp : uses.lineOps)
    lineOp->setOperand(0, Builder(lineOp).clone(*map)->getResult(0));
  map.erase();
}

// What depends on only the row, or only the column, is computed once and broadcast.
bool dropUnusedIndices(MapOp map) {
  Builder b(map);
  Shape shape = domainOf(map), kept;
  SmallVector<unsigned> axes;
  bool repeats = shape.empty();
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    Value index = indicesOf(map)[axis];
    if (extent == 1)
      index.replaceAllUsesWith(b.index(0));
    // An axis that may be empty may also be all that keeps a load in range.
    if (!index.use_empty() ||
        (!extent.isStatic() &&
         !llvm::all_of(llvm::make_pointer_range(*map.getBody()), isHarmless))) {
      kept.push_back(extent);
      axes.push_back(axis);
    } else {
      repeats |= extent != 1;
    }
  }
  if (!repeats || isView(map) || (kept.empty() && canFail(map)))
    return false;

  auto element = [&](ValueRange keptIndices) {
    Values indices(shape.size(), b.index(0));
    for (auto [axis, index] : llvm::zip(axes, keptIndices))
      indices[axis] = index;
    return b.evaluate(map, indices)[0];
  };
  Value once = kept.empty() ? element({}) : b.map(kept, elementOf(map), element);
  map.replaceAllUsesWith(b.mapLike(map, [&](ValueRange indices) {
                            if (kept.empty())
                              return once;
                            return b.load(once, llvm::map_to_vector(axes, [&](unsigned axis) {
                                            return indices[axis];
                                          }));
                          }).getResult());
  map.erase();
  return true;
}

// Whether a view does work that `site` would repeat: padding or a shift for each tap that gathers
// it, or a conversion or padding for each element that it is broadcast to.
bool isBetterStored(MapOp view, LoadOp site) {
  Operation *reader = enclosingArrayOp(site);
  // A padded line of constants has to be an array, for a sum of products to tile it.
  if (loadsIn(view).empty())
    return reader && llvm::any_of(reader->getUsers(), llvm::IsaPred<ReduceOp>) &&
           domainOf(view).size() == 1 && domainOf(reader).size() > 2 &&
           isa<FloatType, ComplexType>(elementOf(view)) && !view.getOps<arith::SelectOp>().empty();
  if (reader && costOf(view) > PlainViewCost && isGather(site, reader))
    return true;
  double reads = reader ? estimateCount(domainOf(reader)) : 1;
  for (Operation *op = site; op->getBlock() != view->getBlock(); op = op->getParentOp())
    if (auto loop = dyn_cast<scf::ForOp>(op->getParentOp()))
      reads *= estimateTrips(loop);
  return reads > ManyReads * estimateCount(domainOf(view)) &&
         llvm::any_of(*view.getBody(), llvm::IsaPred<CastOp, CastOpInterface, scf::IfOp>);
}

void inlineViewsAt(LoadOp load) {
  auto map = load.getSource().getDefiningOp<MapOp>();
  if (map && isView(map) && !outlivesAnInput(map, load) && !isBetterStored(map, load))
    computeAt(map, load);
}

} // namespace

void inlineViews(func::FuncOp kernel) {
  kernel.walk([](Operation *op) {
    if (isa<MapOp, ScatterOp>(op)) {
      for (LoadOp load : loadsIn(op))
        inlineViewsAt(load);
      // A view may have ignored an index, and left its arithmetic dead.
      eraseDeadOps(op);
      hoistInvariants(op, isHarmless);
    }
    if (auto map = dyn_cast<MapOp>(op); !map || !dropUnusedIndices(map))
      passTransposeOn(op);
  });
  for (LoadOp load : loadsIn(kernel))
    if (!enclosingArrayOp(load))
      inlineViewsAt(load);
}

void fuseSingleUses(func::FuncOp kernel) {
  // Last first: every op is then copied once, and a map sees its readers already fused.
  SmallVector<MapOp> maps = opsIn<MapOp>(kernel);
  for (MapOp map : llvm::reverse(maps)) {
    if (map->use_empty()) {
      if (!canFail(map))
        map.erase();
      continue;
    }
    Uses uses = classifyUses(map);
    if (!uses.needsTensor && uses.sites.size() + uses.lineOps.size() <= 1 &&
        !(uses.sites.empty() && uses.peeks.empty()))
      computeAtUses(map, uses);
  }
}

void recomputeCheapMaps(func::FuncOp kernel) {
  for (MapOp map : opsIn<MapOp>(kernel)) {
    double count = estimateCount(domainOf(map));
    // Checks can share the loop of a reader only if both compute what they need.
    bool isChecked = llvm::any_of(map->getUsers(), [](Operation *user) {
      auto reader = dyn_cast_or_null<MapOp>(enclosingArrayOp(user));
      return reader && reader->use_empty();
    });
    if ((count < CachedCount && !isChecked) || canFail(map))
      continue;
    // Recomputing saves nothing if a large input would then have to be kept instead.
    DenseSet<Value> largeInputs;
    for (LoadOp load : loadsIn(map))
      if (estimateCount(shapeOf(load.getSource())) * 2 > count)
        largeInputs.insert(load.getSource());
    if (largeInputs.size() > 2 || !llvm::all_of(largeInputs, llvm::IsaPred<BlockArgument>))
      continue;
    Uses uses = classifyUses(map);
    int64_t repeats = int64_t(uses.sites.size() + uses.lineOps.size()) - 1;
    if (!uses.needsTensor && repeats > 0 && repeats * costOf(map) <= RoundTripCost &&
        (uses.lineOps.empty() || !readsOverwritten(map)))
      computeAtUses(map, uses);
  }
}

} // namespace sar
