// A loop that updates a state for each range bin, pulse after pulse, is serial only in the pulses.
// Each strip of bins goes through all of them on its own, on one thread and in its first cache.
#include "cpu/StripLoops.h"

#include "Passes.h"
#include "cpu/Lines.h"
#include "cpu/Memory.h"
#include "cpu/Threads.h"
#include "support/Analysis.h"
#include "support/Builder.h"

namespace sar {
#define GEN_PASS_DEF_STRIPLOOPS
#include "Passes.h.inc"

namespace {

// A shorter strip spends too much on its start, and reads too little of each row to stream.
constexpr int64_t ShortestStrip = 256;
// Where rows are written too, each core prefetches the start of what its neighbour writes.
constexpr int64_t ShortestWrittenStrip = 1024;
// Fewer samples than this in the whole loop get no second thread.
constexpr double FewestSamples = 1 << 17;

// Whether `op` goes along runs of memory, and takes from other lines only its own sample.
bool goesStraight(Operation *op, SweepOp sweep) {
  if (!isa<MapOp, EmitOp>(op) || indicesOf(op).empty())
    return isHarmless(op);
  DenseSet<Value> moving = dependentsOf(indicesOf(op)[0]);
  return llvm::all_of(loadsIn(op), [&](LoadOp load) {
    if (!isOutside(load.getSource(), sweep))
      return isPointwise(op, load);
    return load.getIndices().empty() || llvm::none_of(load.getIndices().drop_back(),
                                                      [&](Value x) { return moving.contains(x); });
  });
}

// The sweeps of `loop`, if they are all that it does, elementwise and over the same lines.
SmallVector<SweepOp> alikeSweepsOf(scf::ForOp loop) {
  SmallVector<SweepOp> sweeps;
  for (Operation &op : loop.getBody()->without_terminator()) {
    auto sweep = dyn_cast<SweepOp>(op);
    if (!sweep && (isa<LoadOp, EmptyOp>(op) || isHarmless(&op)))
      continue;
    if (!sweep || canFail(sweep) || (!sweeps.empty() && domainOf(sweep) != domainOf(sweeps[0])) ||
        !llvm::all_of(sweep.getBody()->without_terminator(),
                      [&](Operation &step) { return goesStraight(&step, sweep); }))
      return {};
    sweeps.push_back(sweep);
  }
  return sweeps;
}

bool hasLongLines(SweepOp sweep) {
  return llvm::all_of(sweep.getOps<EmitOp>(), [](EmitOp emit) {
    Extent longest = capacityOf(emit);
    return longest.isStatic() && longest.getSize() >= ShortestStrip;
  });
}

// A copy of `loop` for each value of the first index of its sweeps, in a loop before it.
scf::ForOp copyByStrips(scf::ForOp loop, int64_t count) {
  Builder b(loop);
  Operation *strips;
  b.loop(b.index(0), b.index(count), 1, [&](Value strip) {
    for (SweepOp sweep : cast<scf::ForOp>(b.clone(*loop)).getOps<SweepOp>()) {
      indicesOf(sweep)[0].replaceAllUsesWith(strip);
      sweep.getExtentsMutable().erase(0);
      sweep.getBody()->eraseArgument(0);
    }
    strips = strip.getParentBlock()->getParentOp();
  });
  return cast<scf::ForOp>(strips);
}

bool haveOneLength(Operation *a, Operation *b) {
  return domainOf(a) == domainOf(b) || sameValues(a->getOperands(), b->getOperands());
}

// Whether `emit` alone writes a line, at a strip's start and on, and each sample reads its own.
bool keepsState(EmitOp emit, Value state, scf::ForOp loop) {
  auto place =
      placeOf(emit).size() == 1 ? placeOf(emit)[0].getDefiningOp<arith::AddIOp>() : nullptr;
  auto first = place ? place.getLhs().getDefiningOp<arith::MulIOp>() : nullptr;
  if (!first || place.getRhs() != indicesOf(emit)[0] ||
      !llvm::all_of(first->getOperands(), [&](Value x) { return isOutside(x, loop); }))
    return false;
  return llvm::all_of(state.getUsers(), [&](Operation *user) {
    if (!loop->isAncestor(user) || user == emit->getParentOp())
      return true;
    Operation *reader = enclosingArrayOp(user);
    if (!reader || !haveOneLength(reader, emit))
      return false;
    IRMapping inStep;
    inStep.map(indicesOf(reader), indicesOf(emit));
    return sameValues(cast<LoadOp>(user).getIndices(), placeOf(emit), inStep);
  });
}

// Neighbouring strips share a cache line, which would pass between their cores at every pulse.
void keepPrivately(EmitOp emit, scf::ForOp loop) {
  OpOperand &dest = emit.getParentOp().getDestsMutable()[emit.getDest()];
  Value state = dest.get();
  if (!keepsState(emit, state, loop))
    return;
  Builder b(loop);
  IRMapping mapping;
  Value first = b.recompute(placeOf(emit)[0].getDefiningOp()->getOperand(0), loop, mapping);
  int64_t capacity = capacityOf(emit).getSize();
  Value own = b.create<AllocOp>(MemRefType::get(capacity, elementOf(state)), ValueRange());
  for (LoadOp load : loadsIn(loop, state))
    load->setOperands({own, indicesOf(enclosingArrayOp(load))[0]});
  dest.set(own);
  emit.getBody()->back().setOperand(1, indicesOf(emit)[0]);
  auto copy = [&](Value from, Value to) {
    b.sweep({}, to, [&](ValueRange) {
      IRMapping inside;
      Extent length = Extent::of(b.recompute(emit.getLength(), loop, inside));
      b.emit(length, 0, /*unique=*/true, [&](ValueRange along) {
        auto placeIn = [&](Value line) { return line == own ? along[0] : b.add(first, along[0]); };
        return Values{b.load(from, placeIn(from)), placeIn(to)};
      });
    });
  };
  copy(state, own);
  b.setInsertionPointAfter(loop);
  copy(own, state);
  b.create<FreeOp>(own);
}

struct StripLoops : impl::StripLoopsBase<StripLoops> {
  void runOnOperation() override {
    for (scf::ForOp loop : opsIn<scf::ForOp>(getOperation())) {
      SmallVector<SweepOp> sweeps = alikeSweepsOf(loop);
      if (sweeps.empty() || !loop->use_empty() || indicesOf(sweeps[0]).empty() ||
          !domainOf(sweeps[0])[0].isStatic() || !llvm::all_of(sweeps, hasLongLines) ||
          isThreadable(loop))
        continue;
      // If strips can run at once, they can run in this order.
      scf::ForOp strips = copyByStrips(loop, domainOf(sweeps[0])[0].getSize());
      if (!isThreadable(strips)) {
        strips.erase();
        continue;
      }
      loop.erase();
      loop = *strips.getOps<scf::ForOp>().begin();
      for (EmitOp emit : opsIn<EmitOp>(loop))
        keepPrivately(emit, loop);
    }
  }
};

} // namespace

std::optional<int64_t> stripLengthFor(SweepOp sweep) {
  auto loop = dyn_cast<scf::ForOp>(sweep->getParentOp());
  if (!loop || !indicesOf(sweep).empty() || sweep.getNumResults() == 0)
    return std::nullopt;
  Extent length = capacityOf(*sweep.getOps<EmitOp>().begin());
  bool writesRows =
      llvm::any_of(opsIn<EmitOp>(loop), [](EmitOp emit) { return placeOf(emit).size() > 1; });
  if (!length.isStatic() ||
      length.getSize() < 2 * (writesRows ? ShortestWrittenStrip : ShortestStrip) ||
      estimateTrips(loop) * length.getSize() < FewestSamples || alikeSweepsOf(loop).empty())
    return std::nullopt;
  // A state that is read at another sample ties the strips together.
  bool keepsApart = llvm::all_of(loadsIn(loop), [&](LoadOp load) {
    Operation *step = enclosingArrayOp(load);
    return isOutside(load.getSource(), loop) ||
           (step && !load.getIndices().empty() && load.getIndices().back() == indicesOf(step)[0]);
  });
  if (!keepsApart)
    return std::nullopt;
  return llvm::alignTo(llvm::divideCeil(length.getSize(), 2), CacheLine);
}

} // namespace sar
