// A sweep that is elementwise along its lines, or only reduces them, can run on segments of them.
#include "Passes.h"
#include "support/Analysis.h"
#include "support/Builder.h"

namespace sar {
#define GEN_PASS_DEF_CUTLINES
#include "Passes.h.inc"

namespace {

// Elements in a segment: a few of them fit in L2, and one repays its set-up many times over.
constexpr int64_t Segment = 2048;
// With this many lines, threads have enough to share.
constexpr double ManyLines = 256;

// The reduction whose result `emit` writes unchanged, if it is one.
ReduceOp reductionOf(EmitOp emit) {
  auto load = yieldedBy(emit)[0].getDefiningOp<LoadOp>();
  return load ? load.getSource().getDefiningOp<ReduceOp>() : ReduceOp();
}

bool isCuttable(Operation *op, SweepOp sweep) {
  if (auto reduce = dyn_cast<ReduceOp>(op)) {
    auto emit = dyn_cast_or_null<EmitOp>(soleUser(reduce));
    return emit && reductionOf(emit) && !emit.getLength() &&
           sweep.getDests()[emit.getDest()].getDefiningOp<EmptyOp>();
  }
  if (auto emit = dyn_cast<EmitOp>(op)) {
    // Another segment could overwrite what an earlier op has yet to read.
    Value dest = sweep.getDests()[emit.getDest()];
    if (!emit.getUnique() || (!emit.getLength() && !reductionOf(emit)) ||
        loadsIn(sweep, dest).size() != loadsIn(emit, dest).size())
      return false;
  }
  return !isLineOp(op) && llvm::all_of(loadsIn(op), [&](LoadOp load) {
    return load.getSource().getParentBlock() != sweep.getBody() || load.getIndices().empty() ||
           isPointwise(op, load);
  });
}

// The one length of the sweep's lines, if they can be cut and it is worth doing.
std::optional<Extent> lengthToCut(SweepOp sweep) {
  std::optional<Extent> length;
  bool storesLines = false;
  for (Operation &op : *sweep.getBody()) {
    if (!isArrayOp(&op))
      continue;
    Shape domain = domainOf(&op);
    if (!isCuttable(&op, sweep) || (!domain.empty() && length && length != domain[0]))
      return std::nullopt;
    if (domain.empty())
      continue;
    length = domain[0];
    storesLines |= isa<MapOp>(op) && !isa_and_nonnull<ReduceOp>(soleUser(op.getResult(0)));
  }
  if (!length || (length->isStatic() && length->getSize() < 2 * Segment))
    return std::nullopt;
  return storesLines || estimateCount(domainOf(sweep)) < ManyLines ? length : std::nullopt;
}

class Cutter {
public:
  Cutter(SweepOp sweep, Extent length) : sweep(sweep), length(length), b(sweep) {}

  void cut() {
    Shape lines = domainOf(sweep);
    lines.push_back(Extent::of(b.ceilDiv(b.size(length), Segment)));
    Values dests(sweep.getDests());
    for (EmitOp emit : sweep.getOps<EmitOp>())
      if (ReduceOp reduce = reductionOf(emit))
        dests[emit.getDest()] = b.empty(lines, elementOf(reduce));

    SweepOp segments = b.sweep(lines, dests, [&](ValueRange line) {
      mapping.map(indicesOf(sweep), line.drop_back());
      writeSegment(line);
    });
    Values results(segments.getResults());
    for (EmitOp emit : sweep.getOps<EmitOp>())
      if (reductionOf(emit))
        results[emit.getDest()] = combinePartials(emit, results[emit.getDest()]);
    sweep.replaceAllUsesWith(results);
    sweep.erase();
  }

private:
  void writeSegment(ValueRange line) {
    Value first = b.mul(line.back(), Segment);
    bool even = length.isStatic() && length.getSize() % Segment == 0;
    Extent count =
        even ? Segment : Extent::of(b.min(b.sub(b.size(length), first), b.index(Segment)));
    auto evaluate = [&](Operation *op, ValueRange along) {
      Values yielded = b.evaluate(op, b.add(first, along[0]), mapping);
      for (Operation &copy : *b.getInsertionBlock())
        for (LoadOp load : loadsIn(&copy))
          if (load.getSource().getParentBlock() == line[0].getParentBlock() &&
              !load.getIndices().empty())
            load.getIndicesMutable().assign(along);
      return yielded;
    };
    for (Operation &op : sweep.getBody()->without_terminator()) {
      b.setLoc(op.getLoc());
      auto emit = dyn_cast<EmitOp>(op);
      if (emit && reductionOf(emit))
        b.emit({}, emit.getDest(), /*unique=*/true, [&](ValueRange) {
          return concat(b.load(mapping.lookup(reductionOf(emit).getResult()), {}), line);
        });
      else if (emit)
        b.emit(count, emit.getDest(), /*unique=*/true,
               [&](ValueRange along) { return evaluate(emit, along); });
      else if (auto map = dyn_cast<MapOp>(op); map && map.getType().getRank())
        mapping.map(map.getResult(), b.map(count, elementOf(map), [&](ValueRange along) {
                                        return evaluate(map, along)[0];
                                      }).getResult());
      else
        b.clone(op, mapping);
    }
  }

  Value combinePartials(EmitOp emit, Value partials) {
    ReduceOp reduce = reductionOf(emit);
    auto body = [&](ValueRange line) {
      IRMapping finish;
      finish.map(indicesOf(sweep), line);
      for (Operation &op : sweep.getBody()->without_terminator())
        if (!isArrayOp(&op))
          b.clone(op, finish);
      Value row = b.map(shapeOf(partials).back(), elementOf(partials), [&](ValueRange segment) {
        return b.load(partials, concat(line, segment));
      });
      finish.map(reduce.getInput(), row);
      b.clone(*reduce, finish);
      cast<EmitOp>(b.clone(*emit, finish)).setDest(0);
    };
    return b.sweep(domainOf(sweep), sweep.getDests()[emit.getDest()], body).getResult(0);
  }

  SweepOp sweep;
  Extent length;
  Builder b;
  IRMapping mapping;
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
