// An FFT commutes with FFTs on other axes, and with linear maps that are the same all along its
// own. So in a chain of such steps it can move to where it shares a sweep with its neighbours.
#include "Passes.h"
#include "support/Analysis.h"
#include "support/Builder.h"
#include "transforms/Simplify.h"

#include "llvm/ADT/TypeSwitch.h"

namespace sar {
#define GEN_PASS_DEF_COMMUTEFFTS
#include "Passes.h.inc"

namespace {

// The cost of a sweep whose lines are strided in memory, against one over rows.
constexpr double StridedSweepCost = 1.25;

// Whether the element that `map` yields is linear in what it loads from `input`.
bool isLinear(MapOp map, Value input) {
  DenseSet<Value> tainted, linear;
  bool checksInput = false;
  auto isZero = [](Value value) {
    return matchPattern(value, m_Op<complex::CreateOp>(m_AnyZeroFloat(), m_AnyZeroFloat()));
  };
  auto isTerm = [&](Value value) { return linear.contains(value) || isZero(value); };
  auto isFree = [&](Value value) { return !tainted.contains(value); };
  map.getRegion().walk([&](Operation *op) {
    OperandRange in = op->getOperands();
    if (llvm::is_contained(in, input) || !llvm::all_of(in, isFree)) {
      checksInput |= isa<CheckOp>(op);
      for (Operation *outer = op; outer != map; outer = outer->getParentOp())
        tainted.insert_range(outer->getResults());
    }
    bool keeps =
        TypeSwitch<Operation *, bool>(op)
            .Case([&](LoadOp load) {
              return load.getSource() == input && llvm::all_of(load.getIndices(), isFree);
            })
            .Case<complex::AddOp, complex::SubOp, complex::NegOp, CastOp>(
                [&](auto) { return llvm::all_of(in, isTerm); })
            .Case<complex::MulOp, ScaleOp>([&](auto) {
              return (isTerm(in[0]) && isFree(in[1])) || (isFree(in[0]) && isTerm(in[1]));
            })
            .Case([&](arith::SelectOp) { return isFree(in[0]) && isTerm(in[1]) && isTerm(in[2]); })
            .Case([&](scf::IfOp branch) {
              return branch.getNumResults() == 1 && isFree(in[0]) &&
                     isTerm(branch.thenYield().getOperand(0)) &&
                     isTerm(branch.elseYield().getOperand(0));
            })
            .Default([](Operation *) { return false; });
    if (keeps)
      linear.insert(op->getResult(0));
  });
  return !checksInput && linear.contains(yieldedBy(map)[0]);
}

// Whether `load` takes its place on `axis` from its reader's alone, as a shift or a crop does.
bool picksLines(MapOp reader, LoadOp load, int axis) {
  SetVector<Value> inputs;
  inputs.insert(load.getIndices()[axis]);
  for (size_t next = 0; next < inputs.size(); ++next) {
    Operation *op = inputs[next].getDefiningOp();
    if (inputs[next] == indicesOf(reader)[axis] || isOutside(inputs[next], reader))
      continue;
    if (!op || !isHarmless(op))
      return false;
    inputs.insert_range(op->getOperands());
  }
  return true;
}

// One op of a chain, in which each is the only user of the one before.
struct Step {
  Operation *op;
  // The axis along which it needs whole lines. An elementwise map has none.
  std::optional<unsigned> axis;
  // The axes whose FFTs it commutes with.
  llvm::SmallBitVector passes;
};

std::optional<Step> describeStep(Operation *op, Value input) {
  auto type = cast<ShapedType>(input.getType());
  llvm::SmallBitVector passes(type.getRank());
  if (auto fft = dyn_cast<FftOp>(op))
    return Step{op, fft.getAxis(), passes.set().reset(fft.getAxis())};
  auto map = dyn_cast<MapOp>(op);
  if (!map || map.getType().getRank() != type.getRank())
    return std::nullopt;

  SmallVector<LoadOp> loads = loadsIn(map, input);
  bool linear = elementOf(map) == type.getElementType() && isLinear(map, input);
  SmallVector<unsigned> moved;
  for (int axis : llvm::seq(type.getRank())) {
    if (type.getDimSize(axis) == 1 && map.getType().getDimSize(axis) == 1)
      continue;
    if (llvm::all_of(loads, [&](LoadOp load) { return walkedBy(map, load)[axis] == axis; }))
      passes[axis] = linear && indicesOf(map)[axis].hasNUses(loads.size());
    else
      moved.push_back(axis);
  }
  // A shift suits lines either way, since it can be done earlier. So does a crop beside another.
  bool movesSeveral = moved.size() > 1;
  llvm::erase_if(moved, [&](unsigned axis) {
    bool shifts = loads.size() == 1 && type.getDimSize(axis) == map.getType().getDimSize(axis);
    return (shifts || movesSeveral) &&
           llvm::all_of(loads, [&](LoadOp load) { return picksLines(map, load, axis); });
  });
  if (moved.size() > 1)
    return std::nullopt;
  return Step{op, moved.empty() ? std::nullopt : std::optional(moved[0]), passes};
}

// A map that joins two chains stays with the one that has `seen` it first.
SmallVector<Step> chainFrom(FftOp first, DenseSet<Operation *> &seen) {
  SmallVector<Step> chain{*describeStep(first, first.getInput())};
  for (Value value = first; Operation *user = soleUser(value); value = user->getResult(0)) {
    std::optional<Step> step = describeStep(user, value);
    if (!step || !seen.insert(user).second)
      break;
    chain.push_back(*step);
  }
  return chain;
}

// What the FFT at `from` adds to the cost of the chain's sweeps if it comes just before `place`.
double costBefore(ArrayRef<Step> chain, int from, int place) {
  auto nearestAxis = [&](int start, int direction) -> std::optional<unsigned> {
    for (int at = start; at >= 0 && at < int(chain.size()); at += direction)
      if (at != from && chain[at].axis)
        return chain[at].axis;
    return std::nullopt;
  };
  auto turn = [&](std::optional<unsigned> before, std::optional<unsigned> after) {
    if (!after || after == before)
      return 0.0;
    return *after + 1 == chain[from].passes.size() ? 1 : StridedSweepCost;
  };
  std::optional<unsigned> earlier = nearestAxis(place - 1, -1), later = nearestAxis(place, 1);
  return turn(earlier, chain[from].axis) + turn(chain[from].axis, later) - turn(earlier, later);
}

// The one move of an FFT that saves most, as positions in the chain.
std::optional<std::pair<int, int>> bestMove(ArrayRef<Step> chain) {
  std::optional<std::pair<int, int>> best;
  double most = 0;
  for (int from : llvm::seq<int>(chain.size())) {
    if (!isa<FftOp>(chain[from].op))
      continue;
    double present = costBefore(chain, from, from);
    for (int direction : {-1, 1})
      for (int to = from + direction;
           to >= 0 && to < int(chain.size()) && chain[to].passes[*chain[from].axis];
           to += direction)
        if (double saved = present - costBefore(chain, from, to + (to > from)); saved > most)
          most = saved, best = {from, to};
  }
  return best;
}

void moveFft(SmallVector<Step> &chain, int from, int to) {
  auto fft = cast<FftOp>(chain[from].op);
  Operation *neighbour = chain[to].op;
  fft.replaceAllUsesWith(fft.getInput());
  Value input;
  if (to > from) {
    input = neighbour->getResult(0);
    input.replaceAllUsesWith(fft);
    fft->moveAfter(neighbour);
  } else {
    input = to ? chain[to - 1].op->getResult(0) : neighbour->getOperand(0);
    input.replaceUsesWithIf(fft,
                            [&](OpOperand &use) { return neighbour->isAncestor(use.getOwner()); });
    fft->moveBefore(neighbour);
  }
  fft.getInputMutable().set(input);
  fft.getResult().setType(cast<RankedTensorType>(input.getType()));
  Step moved = chain[from];
  chain.erase(chain.begin() + from);
  chain.insert(chain.begin() + to, moved);
}

bool reorderChains(func::FuncOp kernel) {
  DenseSet<Operation *> seen;
  bool changed = false;
  for (FftOp first : opsIn<FftOp>(kernel)) {
    if (!seen.insert(first).second)
      continue;
    SmallVector<Step> chain = chainFrom(first, seen);
    while (std::optional<std::pair<int, int>> move = bestMove(chain)) {
      moveFft(chain, move->first, move->second);
      changed = true;
    }
  }
  return changed;
}

// Copies the arithmetic behind `value` to the builder. `rebuilt` has the index that it starts from.
Value rebuildIndex(Builder &b, Value value, Operation *reader, IRMapping &rebuilt) {
  if (rebuilt.contains(value) || isOutside(value, reader))
    return rebuilt.lookupOrDefault(value);
  Operation *op = value.getDefiningOp();
  for (Value input : op->getOperands())
    rebuildIndex(b, input, reader, rebuilt);
  b.clone(*op, rebuilt);
  return rebuilt.lookup(value);
}

// If the only reader of `source` shifts or crops it on `axis`, returns a map of just those lines,
// from `element`. The reader then takes them in order, and the caller has to put them in its place.
MapOp pickLines(Operation *source, int axis, function_ref<Value(Builder &, ValueRange)> element) {
  Value array = source->getResult(0);
  auto reader = dyn_cast_or_null<MapOp>(soleUser(array));
  Shape shape = shapeOf(array);
  if (!reader || reader->getBlock() != source->getBlock() ||
      domainOf(reader).size() != shape.size() || !reader.getType().hasStaticShape())
    return {};
  SmallVector<LoadOp> loads = loadsIn(reader, array);
  Value place = loads[0].getIndices()[axis];
  int64_t count = reader.getType().getDimSize(axis), all = shape[axis].getSize();
  if (walkedBy(reader, loads[0])[axis] >= 0 || all == 1 || count > all ||
      !picksLines(reader, loads[0], axis) ||
      llvm::any_of(loads, [&](LoadOp load) { return load.getIndices()[axis] != place; }))
    return {};
  shape[axis] = count;
  // Beside the reader, and so after any check of the lines that it picks.
  Builder b(reader);
  MapOp picked = b.map(shape, elementOf(array), [&](ValueRange indices) {
    IRMapping rebuilt;
    rebuilt.map(indicesOf(reader)[axis], indices[axis]);
    Values at(indices);
    at[axis] = rebuildIndex(b, place, reader, rebuilt);
    // Where the reader would not have loaded, any line will do.
    if (loads[0]->getParentOp() != reader && at[axis] != indices[axis])
      at[axis] = b.min(b.create<arith::MaxSIOp>(at[axis], b.index(0)), b.index(all - 1));
    return element(b, at);
  });
  for (LoadOp load : loads)
    load.getIndicesMutable()[axis].set(indicesOf(reader)[axis]);
  return picked;
}

// Lines are picked before an FFT rather than after. Its reader can then join its sweep, and no line
// is transformed for nothing.
bool pickLinesFirst(FftOp fft) {
  auto input = [&](Builder &b, ValueRange at) { return b.load(fft.getInput(), at); };
  for (int axis : llvm::seq<int>(fft.getType().getRank()))
    if (MapOp picked = axis == int(fft.getAxis()) ? MapOp() : pickLines(fft, axis, input)) {
      fft->moveAfter(picked);
      fft.getInputMutable().set(picked);
      fft.getResult().setType(picked.getType());
      return true;
    }
  return false;
}

// Whether each line of `map` on `axis` takes only whole lines of each raster.
bool keepsLinesApart(MapOp map, int axis) {
  return llvm::all_of(loadsIn(map), [&](LoadOp load) {
    return load.getIndices().size() != indicesOf(map).size() || picksLines(map, load, axis);
  });
}

// They are also picked before the maps that lead to `reader`, if it or its input resamples `along`
// an axis. Those can then join the sweep of an FFT along the same.
bool pickLinesFirst(MapOp reader, int axis, std::optional<int> along) {
  for (LoadOp load : loadsIn(reader)) {
    auto map = load.getSource().getDefiningOp<MapOp>();
    if (!map || map.getType().getRank() != reader.getType().getRank() || canFail(map) ||
        !map.getType().hasStaticShape() || !keepsLinesApart(map, axis) ||
        (along && keepsLinesApart(map, *along) && keepsLinesApart(reader, *along)) ||
        readsOverwritten(map))
      continue;
    auto element = [&](Builder &b, ValueRange at) { return b.evaluate(map, at)[0]; };
    if (MapOp picked = pickLines(map, axis, element)) {
      map->replaceAllUsesWith(picked);
      map.erase();
      pickLinesFirst(picked, axis, std::nullopt);
      return true;
    }
  }
  return false;
}

struct CommuteFfts : impl::CommuteFftsBase<CommuteFfts> {
  void runOnOperation() override {
    // Each round takes a shift past one more FFT. Real chains need two or three.
    constexpr int MostRounds = 6;
    func::FuncOp kernel = getOperation();
    for (int round = 0; round < MostRounds; ++round) {
      bool changed = false;
      for (FftOp fft : opsIn<FftOp>(kernel)) {
        changed |= pickLinesFirst(fft);
        if (auto input = fft.getInput().getDefiningOp<MapOp>())
          for (int axis : llvm::seq<int>(fft.getType().getRank()))
            changed |= axis != int(fft.getAxis()) && pickLinesFirst(input, axis, fft.getAxis());
      }
      if (!changed && !reorderChains(kernel))
        return;
      simplify(kernel);
    }
  }
};

} // namespace
} // namespace sar
