#include "cpu/Threads.h"

#include "cpu/Runtime.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"

namespace sar {

// The least work that a thread takes at once, so that asking for it is a small part of the time.
constexpr double TaskCycles = 1 << 13;

// What even an empty line takes.
constexpr int64_t LineStartCycles = 16;

// No second thread would be started for these.
constexpr int64_t FewTasks = 4;

bool isSlight(Value count, double cycles) {
  return getConstantIntValue(count).value_or(INT_MAX) <=
             FewTasks * std::ceil(TaskCycles / std::max(cycles, 1.0)) &&
         cycles < TaskCycles;
}

void shareOut(Builder &b, Value count, double cycles, function_ref<void(Value)> prepare,
              function_ref<void(Value, Value, Value)> body, Value dynamicLength) {
  // All factors are capped, so that no product can overflow.
  auto capped = [&](Value factor) { return b.min(factor, b.index(INT_MAX)); };
  Value each = b.index(std::clamp(cycles, 1.0, 0x1p30));
  if (dynamicLength)
    each = capped(b.add(b.div(b.mul(each, capped(dynamicLength)), b.index(TypicalDynamicSize)),
                        LineStartCycles));
  Value items = b.div(b.add(each, int64_t(TaskCycles) - 1), each),
        work = b.mul(capped(count), each);
  Value threads = callRuntime(b, "sar_sweep_begin", b.getI64Type(), {count, items, work});
  omp::ParallelOperands clauses;
  clauses.numThreads = b.create<arith::TruncIOp>(b.getI32Type(), threads);
  auto parallel = b.create<omp::ParallelOp>(clauses);
  b.createBlock(&parallel.getRegion());
  if (!matchPattern(work, m_Constant()))
    parallel->setDiscardableAttr(MayBeSlightAttr, b.getUnitAttr());
  // Alone, this may run outside OpenMP, which would then give the number in an enclosing team.
  Value thread = b.branch(
      b.equal(threads, b.index(1)), b.getI64Type(), [&] { return Values{b.index(0)}; },
      [&] {
        return Values{b.create<arith::ExtSIOp>(
            b.getI64Type(), callFunction(b, "omp_get_thread_num", b.getI32Type(), {}))};
      })[0];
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
