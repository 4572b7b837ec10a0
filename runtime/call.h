// The state of one call of a kernel.
#pragma once

#include "memory.h"
#include "plan_cache.h"
#include "sar_runtime.h"

#include <atomic>

struct SarCall {
  SarCall(int64_t threads, SarCallback callback, void *context)
      : threads(threads), callback(callback), context(context) {}
  ~SarCall();

  const int64_t threads;
  const SarCallback callback;
  void *const context;
  const pthread_t caller = pthread_self();
  int64_t nextSignalCheck = 0; // in nanoseconds; 0 until the first poll
  // Of a part.
  SarCall *whole = nullptr;
  int64_t block = 0;
  // Written under the lock, and polled without it.
  std::atomic<int64_t> status = SarOk, failedBlock = 0;
  int64_t details[2] = {};
  sar::CallMemory memory;
  sar::CallPlans plans;
  std::atomic<bool> halted = false;

  // Each thread starts on a stretch of blocks of its own, so it meets the same memory in every call
  // and shares no counter. Then it helps with the others.
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end, helping;
    std::atomic<bool> busy;
    SarCall *part;
  };
  Share *shares = nullptr;
  int64_t shareCount = 0, blocksInTask = 1;
};

namespace sar {

// The call whose callback this thread is in, and what that has asked to keep.
struct Handover {
  SarCall *call;
  void *accepted;
};
inline thread_local Handover handover;

// A failure of the runtime itself. It replaces no earlier failure, and no later one replaces it.
void failAtOnce(SarCall *call, SarStatus status, int64_t detail);

} // namespace sar
