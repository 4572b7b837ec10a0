// The state of one call of a kernel.
#pragma once

#include "memory.h"
#include "plan_cache.h"
#include "sar_runtime.h"

#include <atomic>

struct SarCall {
  SarCall(int64_t threads, SarCallback callback) : threads(threads), callback(callback) {}

  const int64_t threads;
  const SarCallback callback;
  // Written under the lock, and polled without it.
  std::atomic<int64_t> status = SarOk, failedBlock = 0;
  int64_t details[2] = {};
  sar::CallMemory memory;
  sar::CallPlans plans;
  // Every thread writes this counter, so it stays far from the status that they poll.
  int64_t blocks = 0;
  std::atomic<int64_t> nextBlock = 0;
};

namespace sar {

// A failure of the runtime itself. It replaces no earlier failure, and no later one replaces it.
void failAtOnce(SarCall *call, SarStatus status, int64_t detail);

} // namespace sar
