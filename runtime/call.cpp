#include "call.h"

#include <algorithm>
#include <new>

using namespace sar;

namespace {

// The cycles of work that repay starting and joining one more thread.
constexpr int64_t WorkPerThread = 20'000;

// Stands in for a call that there was no memory for. It has already failed, and is never freed.
SarCall *failedCall;

__attribute__((constructor)) void initialise() {
  pthread_atfork(Lock::acquire, Lock::release, Lock::release);
  alignas(SarCall) static char storage[sizeof(SarCall)];
  failedCall = new (storage) SarCall(1, nullptr);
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

} // namespace

void sar::failAtOnce(SarCall *call, SarStatus status, int64_t detail) {
  call->halted = true;
  if (Lock lock; call->status == SarOk)
    record(call, INT64_MIN, status, detail, 0);
}

SarCall *sar_begin(int64_t threads, SarCallback callback) {
  void *memory = malloc(sizeof(SarCall));
  return memory ? new (memory) SarCall(threads, callback) : failedCall;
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

void sar_join(SarCall *call, SarCall *part, int64_t block) {
  int64_t details[2];
  if (int64_t status = sar_end(part, details))
    sar_fail(call, block, status, details[0], details[1]);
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
  if (call->status == SarOk && (!call->callback || call->callback(id, slots) != 0))
    failAtOnce(call, SarCallbackFailed, id);
}

void *sar_alloc(SarCall *call, int64_t bytes) {
  return orFail(call, call == failedCall ? nullptr : call->memory.allocate(bytes), bytes);
}

void sar_free(SarCall *call, void *memory) { call->memory.deallocate(memory); }

int64_t sar_sweep_begin(SarCall *call, int64_t blocks, int64_t work) {
  if (!call->shares)
    call->shares =
        static_cast<SarCall::Share *>(sar_alloc(call, call->threads * sizeof(SarCall::Share)));
  if (call->halted)
    return 1;
  const int64_t count =
      std::max<int64_t>(1, std::min({call->threads, blocks, work / WorkPerThread}));
  auto start = [&](int64_t share) {
    return blocks / count * share + std::min(share, blocks % count);
  };
  for (int64_t share = 0; share < count; ++share)
    new (&call->shares[share]) SarCall::Share{start(share), start(share + 1), 0};
  return call->shareCount = count;
}

int64_t sar_next_block(SarCall *call, int64_t thread) {
  if (call->halted)
    return -1;
  for (int64_t &helping = call->shares[thread].helping; helping < call->shareCount; ++helping) {
    SarCall::Share &share = call->shares[(thread + helping) % call->shareCount];
    if (int64_t block = share.next.fetch_add(1, std::memory_order_relaxed); block < share.end)
      return block;
  }
  return -1;
}

void *sar_scratch(SarCall *call, int64_t bytes) {
  return orFail(call, call == failedCall ? nullptr : call->memory.scratch(bytes), bytes);
}

void sar_release() {
  releaseMemory();
  releasePlans();
}
