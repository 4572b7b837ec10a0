// Shares the blocks of a sweep among threads. What a block computes depends on the shape alone, so
// results do not depend on the number of threads.
#include "Passes.h"
#include "cpu/BlockWriter.h"
#include "cpu/Memory.h"
#include "cpu/Runtime.h"
#include "cpu/Tiles.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "support/Analysis.h"

namespace sar {
#define GEN_PASS_DEF_LOWERSWEEPS
#include "Passes.h.inc"

namespace {

// The least work that a thread takes at once, so that asking for it is a small part of the time.
constexpr double TaskWork = 1 << 15;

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
    int64_t blocksInTask = std::ceil(TaskWork / schedule.blockWork);
    Value tasks = b.ceilDiv(blocks, blocksInTask);
    bool ordered =
        llvm::any_of(sweep.getOps<EmitOp>(), [](EmitOp emit) { return !emit.getUnique(); });
    if (ordered || getConstantIntValue(tasks).value_or(2) < 2) {
      Value scratch = takeScratch();
      if (scratch)
        returnIfFailed(b);
      runBlocks(b.index(0), blocks, scratch);
    } else {
      runTasks(tasks, blocksInTask);
    }
    if (lines.scratchBytes || canFail(sweep))
      returnIfFailed(b);
  }

private:
  Value blocksAlong(unsigned index) {
    return index == schedule.across ? b.ceilDiv(extents[index], schedule.strip) : extents[index];
  }

  Value takeScratch() {
    if (!lines.scratchBytes)
      return {};
    return callRuntime(b, "sar_scratch", pointerType(b.getContext()), lines.scratchBytes);
  }

  void runTasks(Value tasks, int64_t blocksInTask) {
    Value threads = callRuntime(b, "sar_sweep_begin", b.getI64Type(),
                                {tasks, b.mul(blocks, int64_t(schedule.blockWork))});
    omp::ParallelOperands clauses;
    clauses.numThreads = b.create<arith::TruncIOp>(b.getI32Type(), threads);
    auto parallel = b.create<omp::ParallelOp>(clauses);
    OpBuilder::InsertionGuard guard(b);
    b.createBlock(&parallel.getRegion());
    Value scratch = takeScratch();
    b.loopWhile(
        {},
        [&](ValueRange) {
          Value task = callRuntime(b, "sar_next_block", b.getI64Type());
          return Values{b.less(b.index(-1), task), task};
        },
        [&](ValueRange task) {
          Value first = b.mul(task[0], blocksInTask);
          runBlocks(first, b.min(b.add(first, blocksInTask), blocks), scratch);
          return Values();
        });
    b.create<omp::TerminatorOp>();
  }

  void runBlocks(Value from, Value to, Value scratch) {
    b.loop(from, to, 1, [&](Value number) {
      BlockOfLines block{number, Values(extents.size()), {}, scratch};
      Value rest = number;
      for (unsigned index : llvm::reverse(llvm::seq<unsigned>(extents.size()))) {
        block.indices[index] = index ? b.rem(rest, blocksAlong(index)) : rest;
        rest = b.div(rest, blocksAlong(index));
      }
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
      writeBlock(b, sweep, schedule, lines, block);
    });
    // Streaming stores are not ordered with the rest.
    if (llvm::any_of(sweep.getDests(),
                     [&](Value dest) { return isStreamed(sweep, schedule, dest); }))
      b.create<LLVM::CallIntrinsicOp>(b.getStringAttr("llvm.x86.sse.sfence"), ValueRange());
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
    SmallVector<SweepOp> sweeps;
    getOperation().walk([&](SweepOp sweep) { sweeps.push_back(sweep); });
    for (SweepOp sweep : sweeps) {
      if (sweep.getNumResults()) {
        sweep.emitOpError("must be bufferised before it is lowered");
        return signalPassFailure();
      }
      if (!llvm::is_contained(domainOf(sweep), Extent(0))) {
        Schedule schedule = scheduleSweep(sweep, vectorBytes);
        separateTileMoves(sweep, schedule);
        SweepLowering(sweep, schedule).lower();
      }
      sweep.erase();
    }
  }
};

} // namespace
} // namespace sar
