// NumPy's allocator for large results. Each is a call that ends when its array is dropped.
#include "call.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

namespace {

// It lies just before the data.
struct Header {
  SarCall *call;
  size_t bytes;
};
// A whole page, so that rows of a power of two in length do not straddle pages.
constexpr size_t HeaderRoom = 4096;

Header &headerOf(void *data) { return static_cast<Header *>(data)[-1]; }

void end(SarCall *call) {
  int64_t details[2];
  sar_end(call, details);
}

void *allocate(void *, size_t bytes) {
  SarCall *call = sar_begin(1, nullptr);
  void *data = std::exchange(sar::handover.accepted, nullptr);
  if (!data || sar_status(call) || !sar::handover.call->memory.moveTo(call->memory, data)) {
    auto *start = static_cast<char *>(sar_alloc(call, bytes + HeaderRoom));
    if (!start)
      return end(call), nullptr;
    data = start + HeaderRoom;
  }
  headerOf(data) = {call, bytes};
  return data;
}

void *allocateZeros(void *, size_t count, size_t size) {
  void *data = allocate(nullptr, count * size);
  return data ? memset(data, 0, count * size) : nullptr;
}

void deallocate(void *, void *data, size_t) {
  if (data)
    end(headerOf(data).call);
}

void *reallocate(void *, void *data, size_t bytes) {
  // A copy would cost more than what it frees is worth.
  if (data && bytes <= headerOf(data).bytes && bytes >= headerOf(data).bytes / 2)
    return data;
  void *moved = allocate(nullptr, bytes);
  if (moved && data) {
    memcpy(moved, data, std::min(bytes, headerOf(data).bytes));
    end(headerOf(data).call);
  }
  return moved;
}

// Version 1 of NumPy's PyDataMem_Handler.
struct {
  char name[127] = "sarjit";
  uint8_t version = 1;
  void *context = nullptr;
  decltype(&allocate) malloc = allocate;
  decltype(&allocateZeros) calloc = allocateZeros;
  decltype(&reallocate) realloc = reallocate;
  decltype(&deallocate) free = deallocate;
} handler;

} // namespace

void *sar_result_handler() { return &handler; }

void sar_accept(void *array) { sar::handover.accepted = sar::handover.call ? array : nullptr; }
