#include "cpu/Threads.h"

#include "cpu/Runtime.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"

namespace sar {

// The least work that a thread takes at once, so that asking for it is a small part of the time.
constexpr double TaskCycles = 1 << 13;

// No second thread would be started for these.
constexpr int64_t FewTasks = 4;

static int64_t itemsInTask(double cycles) { return std::ceil(TaskCycles / std::max(cycles, 1.0)); }

bool isSlight(Value count, double cycles) {
  return getConstantIntValue(count).value_or(INT_MAX) <= FewTasks * itemsInTask(cycles) &&
         cycles < TaskCycles;
}

void shareOut(Builder &b, Value count, double cycles, function_ref<void(Value)> prepare,
              function_ref<void(Value, Value, Value)> body) {
  Value items = b.index(itemsInTask(cycles));
  // Both factors are capped, so that their product cannot overflow.
  Value work = b.mul(b.min(count, b.index(INT_MAX)), int64_t(std::clamp(cycles, 1.0, 0x1p30)));
  Value threads = callRuntime(b, "sar_sweep_begin", b.getI64Type(), {count, items, work});
  omp::ParallelOperands clauses;
  clauses.numThreads = b.create<arith::TruncIOp>(b.getI32Type(), threads);
  auto parallel = b.create<omp::ParallelOp>(clauses);
  b.createBlock(&parallel.getRegion());
  Value thread = b.create<arith::ExtSIOp>(
      b.getI64Type(), callFunction(b, "omp_get_thread_num", b.getI32Type(), {}));
  prepare(thread);
  b.loopWhile(
      b.index(-1),
      [&](ValueRange last) {
        Value first = callRuntime(b, "sar_next_task", b.getI64Type(), thread);
        return Values{b.less(b.index(-1), first), first, last[0]};
      },
      [&](ValueRange task) {
        Value end = b.min(b.add(task[0], items), count);
        body(task[0], end, task[1]);
        return Values{b.add(end, -1)};
      });
  b.create<omp::TerminatorOp>();
  b.setInsertionPointAfter(parallel);
  returnIfFailed(b);
}

} // namespace sar
