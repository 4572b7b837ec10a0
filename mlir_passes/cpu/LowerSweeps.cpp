// Shares the blocks of a sweep among threads. What a block computes depends on the shape alone, so
// results do not depend on the number of threads.
#include "Passes.h"
#include "cpu/BlockWriter.h"
#include "cpu/Memory.h"
#include "cpu/Products.h"
#include "cpu/Runtime.h"
#include "cpu/SharedLoops.h"
#include "cpu/Threads.h"
#include "cpu/Tiles.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "support/Analysis.h"

namespace sar {
#define GEN_PASS_DEF_LOWERSWEEPS
#include "Passes.h.inc"

namespace {

class SweepLowering {
public:
  SweepLowering(SweepOp sweep, const Schedule &schedule)
      : sweep(sweep), schedule(schedule), b(sweep), lines(b, sweep, schedule),
        extents(sweep.getExtents()) {
    blocks = b.index(1);
    for (auto [number, extent] : llvm::enumerate(extents))
      blocks = b.mul(blocks, blocksAlong(number));
  }

  void lower() {
    Value scratch;
    auto takeScratch = [&] {
      if (lines.scratchBytes)
        scratch = callRuntime(b, "sar_scratch", pointerType(b.getContext()), lines.scratchBytes);
    };
    bool ordered =
        llvm::any_of(sweep.getOps<EmitOp>(), [](EmitOp emit) { return !emit.getUnique(); });
    double cycles = schedule.strip * schedule.band * schedule.lineCycles;
    if (std::optional<int64_t> count = getConstantIntValue(blocks); count && isCostGuessed(sweep))
      cycles = std::min(cycles, MostGuessedCycles / *count);
    if (!ordered && !matchPattern(blocks, m_One()) && !isSlight(blocks, cycles)) {
      Value isSettled = sweep.getStopsAt() ? flagSettlement() : Value();
      auto runTask = [&](Value from, Value to, Value last) {
        Value skips =
            isSettled ? read(b, b.getI1Type(), isSettled, b.index(0)) : b.integer(b.getI1Type(), 0);
        b.when(b.invert(skips), [&] { runBlocks(from, to, last, scratch); });
      };
      return shareOut(b, blocks, cycles, [&](Value) { takeScratch(); }, runTask, dynamicWork());
    }
    takeScratch();
    // A plan or the scratch may have failed for lack of memory.
    if (scratch)
      returnIfFailed(b);
    runBlocks(b.index(0), blocks, b.index(-1), scratch);
    if (canFail(sweep))
      returnIfFailed(b);
  }

private:
  Value blocksAlong(unsigned index) {
    return index == schedule.across ? b.ceilDiv(extents[index], schedule.strip)
                                    : b.div(extents[index], b.index(schedule.band));
  }

  // The address of a flag that is set by a line which emits what the sweep stops at.
  Value flagSettlement() {
    Value flag = reserveOnStack(sweep->getParentOfType<func::FuncOp>(), 1);
    write(b, b.integer(b.getI1Type(), 0), flag, b.index(0));
    Operation *yield = (*sweep.getOps<EmitOp>().begin()).getBody()->getTerminator();
    Builder end(yield);
    end.when(*sweep.getStopsAt() ? yield->getOperand(0) : end.invert(yield->getOperand(0)),
             [&] { write(end, end.integer(end.getI1Type(), 1), flag, end.index(0)); });
    return flag;
  }

  // The length of the first line, if the sweep's cost is in proportion to one that data decides.
  Value dynamicLength() {
    Value length;
    for (Operation &op : *sweep.getBody())
      if (Shape domain = isa<MapOp, EmitOp>(op) ? domainOf(&op) : Shape(); !domain.empty()) {
        if (domain[0].isStatic() || (length && length != op.getOperand(0)))
          return {};
        length = op.getOperand(0);
      }
    if (!length)
      return {};
    IRMapping first;
    for (Value index : indicesOf(sweep))
      first.map(index, b.index(0));
    for (Operation &op : sweep.getBody()->without_terminator())
      if (!isArrayOp(&op))
        b.clone(op, first);
    return first.lookupOrDefault(length);
  }

  // That length, less for a lone strip that data leaves partly empty.
  Value dynamicWork() {
    Value length = dynamicLength();
    if (!schedule.across || domainOf(sweep)[*schedule.across].isStatic())
      return length;
    Value filled = b.min(extents[*schedule.across], b.index(schedule.strip));
    return b.div(b.mul(filled, length ? length : b.index(TypicalDynamicSize)),
                 b.index(schedule.strip));
  }

  // Where the block lies along each index.
  Values placeOfBlock(Value number) {
    Values place(extents.size());
    for (unsigned index : llvm::reverse(schedule.order)) {
      place[index] = index == schedule.order[0] ? number : b.rem(number, blocksAlong(index));
      number = b.div(number, blocksAlong(index));
    }
    return place;
  }

  // Whether the block has a line in the sweep's triangle, if there is one.
  Value isNeeded(Value number) {
    if (!sweep.getTriangle())
      return b.integer(b.getI1Type(), 1);
    Values place = placeOfBlock(number);
    auto firstLine = [&](unsigned index, int64_t blocksOn) {
      int64_t lines =
          index == schedule.across ? schedule.strip : schedule.repeats.lookup_or(index, 1);
      return b.mul(b.add(place[index], blocksOn), lines);
    };
    Value least = firstLine(sweep.getTriangle()->front(), 0);
    return b.less(least, firstLine(sweep.getTriangle()->back(), 1));
  }

  void runBlocks(Value from, Value to, Value last, Value scratch) {
    b.loop(from, to, 1, [&](Value number) {
      BlockOfLines block{number, placeOfBlock(number), {}, scratch};
      if (schedule.across) {
        Value &first = block.indices[*schedule.across], total = extents[*schedule.across];
        first = b.mul(first, schedule.strip);
        std::optional<int64_t> known = getConstantIntValue(total);
        block.count = b.index(schedule.strip);
        if (known && *known < schedule.strip)
          block.count = total;
        else if (!known || *known % schedule.strip)
          block.count = b.min(b.sub(total, first), block.count);
      }
      if (!schedule.panels.empty()) {
        Value run = blocksAlong(schedule.order.back());
        Value before = b.select(b.equal(number, from), last, b.add(number, -1));
        block.hasPanels =
            b.both(b.less(b.index(-1), before), b.equal(b.div(before, run), b.div(number, run)));
        block.hasPanels = b.both(block.hasPanels, isNeeded(before));
      }
      b.when(isNeeded(number), [&] { writeBlock(b, sweep, schedule, lines, block); });
    });
    fenceStreams(b, sweep, schedule);
  }

  SweepOp sweep;
  Schedule schedule;
  Builder b;
  Lines lines;
  Values extents;
  Value blocks;
};

struct LowerSweeps : impl::LowerSweepsBase<LowerSweeps> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<LLVM::LLVMDialect, omp::OpenMPDialect>();
  }

  void runOnOperation() override {
    for (SweepOp sweep : opsIn<SweepOp>(getOperation())) {
      if (sweep.getNumResults()) {
        sweep.emitOpError("must be bufferised before it is lowered");
        return signalPassFailure();
      }
      if (!llvm::is_contained(domainOf(sweep), Extent(0))) {
        Schedule schedule = scheduleSweep(sweep, vectorBytes);
        shareProductLoads(sweep, schedule);
        separateTileMoves(sweep, schedule);
        gatherReductions(sweep, schedule);
        SweepLowering(sweep, schedule).lower();
      }
      sweep.erase();
    }
  }
};

} // namespace
} // namespace sar
