#include "cpu/Threads.h"

#include "cpu/Runtime.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"

namespace sar {

// The least work that a thread takes at once, so that asking for it is a small part of the time.
constexpr double TaskCycles = 1 << 13;

// No second thread would be started for these.
constexpr int64_t FewTasks = 4;

void shareOut(Builder &b, Value count, double cycles, function_ref<void()> prepare,
              function_ref<void(Value, Value)> body) {
  cycles = std::clamp(cycles, 1.0, 0x1p30);
  int64_t itemsInTask = std::ceil(TaskCycles / cycles);
  Value tasks = b.ceilDiv(count, itemsInTask);
  if (getConstantIntValue(tasks).value_or(INT_MAX) <= FewTasks && cycles < TaskCycles) {
    prepare();
    return b.when(b.equal(callRuntime(b, "sar_status", b.getI64Type()), b.index(0)),
                  [&] { body(b.index(0), count); });
  }

  Value threads =
      callRuntime(b, "sar_sweep_begin", b.getI64Type(), {tasks, b.mul(count, int64_t(cycles))});
  omp::ParallelOperands clauses;
  clauses.numThreads = b.create<arith::TruncIOp>(b.getI32Type(), threads);
  auto parallel = b.create<omp::ParallelOp>(clauses);
  OpBuilder::InsertionGuard guard(b);
  b.createBlock(&parallel.getRegion());
  Value thread = b.create<arith::ExtSIOp>(
      b.getI64Type(), callFunction(b, "omp_get_thread_num", b.getI32Type(), {}));
  prepare();
  b.loopWhile(
      {},
      [&](ValueRange) {
        Value task = callRuntime(b, "sar_next_block", b.getI64Type(), thread);
        return Values{b.less(b.index(-1), task), task};
      },
      [&](ValueRange task) {
        Value first = b.mul(task[0], itemsInTask);
        body(first, b.min(b.add(first, itemsInTask), count));
        return Values();
      });
  b.create<omp::TerminatorOp>();
}

} // namespace sar
