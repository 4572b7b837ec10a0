#include "call.h"

#include <algorithm>
#include <ctime>
#include <new>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utility>

using namespace sar;

namespace {

// The cycles of work that repay starting and joining one more thread.
constexpr int64_t WorkPerThread = 20'000;
// Between looks for signals, each of which has to wait for Python's lock.
constexpr int64_t SignalNanoseconds = 100'000'000;
// The calling thread waits for the others at full speed, then yields its core, then takes naps.
constexpr int64_t SpinNanoseconds = 20'000, YieldNanoseconds = 1'000'000;

// Stands in for a call that there was no memory for. It has already failed, and is never freed.
SarCall *failedCall;

__attribute__((constructor)) void initialise() {
  pthread_atfork(Lock::acquire, Lock::release, Lock::release);
  alignas(SarCall) static char storage[sizeof(SarCall)];
  failedCall = new (storage) SarCall(1, nullptr, nullptr);
  failAtOnce(failedCall, SarOutOfMemory, sizeof(SarCall));
}

void record(SarCall *call, int64_t block, int64_t status, int64_t a, int64_t b) {
  call->details[0] = a, call->details[1] = b;
  call->failedBlock = block;
  call->status = status;
}

void *orFail(SarCall *call, void *memory, int64_t bytes) {
  if (!memory)
    failAtOnce(call, SarOutOfMemory, bytes);
  return memory;
}

// The coarse clock does not drain the pipeline.
int64_t now(clockid_t clock = CLOCK_MONOTONIC_COARSE) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

void checkSignals(SarCall *call) {
  if (!call->callback || !pthread_equal(call->caller, pthread_self()) || call->halted ||
      now() < call->nextSignalCheck)
    return;
  if (call->nextSignalCheck && syscall(SYS_gettid) == getpid() &&
      call->callback(call->context, 0, nullptr))
    failAtOnce(call, SarStopped, 0);
  call->nextSignalCheck = now() + SignalNanoseconds;
}

bool followsFailure(SarCall *call, int64_t block) {
  return call->halted || (call->status != SarOk && block > call->failedBlock);
}

// OpenMP's barrier would wait too, but no signal is noticed there.
void awaitOthers(SarCall *call) {
  int64_t start = 0;
  for (int64_t other = 1; other < call->shareCount; ++other)
    while (call->shares[other].busy && !call->halted) {
      const int64_t time = now(CLOCK_MONOTONIC), waited = time - (start = start ? start : time);
      if (waited > YieldNanoseconds)
        usleep(std::min(waited, SignalNanoseconds) / 16'000), checkSignals(call);
      else if (waited > SpinNanoseconds)
        sched_yield();
    }
}

} // namespace

SarCall::~SarCall() {
  int64_t ignored[2];
  for (int64_t thread = 0; shares && thread < threads; ++thread)
    if (shares[thread].part)
      sar_end(shares[thread].part, ignored);
}

void sar::failAtOnce(SarCall *call, SarStatus status, int64_t detail) {
  call->halted = true;
  if (Lock lock; call->status == SarOk)
    record(call, INT64_MIN, status, detail, 0);
}

SarCall *sar_begin(int64_t threads, SarCallback callback, void *context) {
  void *memory = malloc(sizeof(SarCall));
  return memory ? new (memory) SarCall(threads, callback, context) : failedCall;
}

int64_t sar_end(SarCall *call, int64_t details[2]) {
  const int64_t status = call->status;
  if (status != SarOk)
    std::copy_n(call->details, 2, details);
  if (call != failedCall) {
    call->~SarCall();
    free(call);
  }
  return status;
}

int64_t sar_poll(SarCall *call) {
  checkSignals(call->whole ? call->whole : call);
  if (call->whole && followsFailure(call->whole, call->block))
    failAtOnce(call, SarStopped, 0);
  return call->halted;
}

int64_t sar_status(SarCall *call) { return call->status; }

void sar_fail(SarCall *call, int64_t block, int64_t id, int64_t a, int64_t b) {
  auto stands = [&] { return call->status == SarOk || block < call->failedBlock; };
  // Every element of a block may fail, so those that come too late take no lock.
  if (!stands())
    return;
  if (Lock lock; stands())
    record(call, block, id, a, b);
}

void sar_callback(SarCall *call, int64_t id, const int64_t *slots) {
  const Handover outer = std::exchange(handover, {call, nullptr});
  if (call->status == SarOk && (!call->callback || call->callback(call->context, id, slots)))
    failAtOnce(call, SarStopped, id);
  handover = outer;
}

void sar_offer(SarCall *call, void *array) { call->memory.offer(array); }

void *sar_alloc(SarCall *call, int64_t bytes) {
  return orFail(call, call == failedCall ? nullptr : call->memory.allocate(bytes), bytes);
}

void sar_free(SarCall *call, void *memory) { call->memory.deallocate(memory); }

int64_t sar_sweep_begin(SarCall *call, int64_t blocks, int64_t blocksInTask, int64_t work) {
  using Share = SarCall::Share;
  if (!call->shares)
    if (void *memory = sar_alloc(call, call->threads * sizeof(Share)))
      call->shares = new (memory) Share[call->threads]();
  if (call->halted)
    return 1;
  const int64_t tasks = blocks > 0 ? (blocks - 1) / blocksInTask + 1 : 0;
  const int64_t count =
      std::max<int64_t>(1, std::min({call->threads, tasks, work / WorkPerThread}));
  auto start = [&](int64_t share) {
    return count == 1 ? tasks * share : tasks / count * share + std::min(share, tasks % count);
  };
  for (int64_t number = 0; number < count; ++number) {
    Share &share = call->shares[number];
    share.next.store(start(number), std::memory_order_relaxed);
    share.end = start(number + 1), share.helping = 0;
  }
  call->blocksInTask = blocksInTask;
  return call->shareCount = count;
}

int64_t sar_next_task(SarCall *call, int64_t thread) {
  if (call->halted)
    return -1;
  SarCall::Share &own = call->shares[thread];
  // An atomic step would wait for the stores of the task before, which may be all of a few rows.
  if (call->shareCount == 1) {
    const int64_t task = own.next.load(std::memory_order_relaxed);
    const bool isLeft = task < own.end && !followsFailure(call, task * call->blocksInTask);
    own.next.store(task + 1, std::memory_order_relaxed);
    own.busy.store(isLeft, std::memory_order_relaxed);
    return isLeft ? task * call->blocksInTask : -1;
  }
  own.busy.store(true, std::memory_order_relaxed);
  for (; own.helping < call->shareCount; ++own.helping) {
    SarCall::Share &share = call->shares[(thread + own.helping) % call->shareCount];
    // Every thread ends by visiting every share, so one that is spent must not be written.
    if (share.next.load(std::memory_order_relaxed) >= share.end)
      continue;
    const int64_t task = share.next++;
    if (task < share.end && !followsFailure(call, task * call->blocksInTask))
      return task * call->blocksInTask;
  }
  own.busy.store(false, std::memory_order_relaxed);
  if (thread == 0 && call->callback)
    awaitOthers(call);
  return -1;
}

SarCall *sar_part(SarCall *call, int64_t thread, int64_t block) {
  SarCall *&part = call->shares[thread].part;
  if (!part && (part = sar_begin(1, nullptr)) == failedCall) {
    failAtOnce(call, SarOutOfMemory, sizeof(SarCall));
    return std::exchange(part, nullptr);
  }
  part->whole = call, part->block = block;
  return part;
}

void sar_join(SarCall *part) {
  if (part->status == SarOk || part == failedCall)
    return;
  if (part->status != SarStopped)
    sar_fail(part->whole, part->block, part->status, part->details[0], part->details[1]);
  part->status = SarOk, part->halted = false;
}

void *sar_scratch(SarCall *call, int64_t bytes) {
  return orFail(call, call == failedCall ? nullptr : call->memory.scratch(bytes), bytes);
}

void sar_keep_at_most(int64_t bytes) { limitKeptMemory(bytes); }

void sar_release() {
  releaseMemory();
  releasePlans();
}
