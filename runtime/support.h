// A lock and two containers that report a lack of memory, where the standard ones would throw.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <pthread.h>

namespace sar {

constexpr int64_t Alignment = 64;

inline int64_t ceilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
inline int64_t roundUp(int64_t value, int64_t unit) { return ceilDiv(value, unit) * unit; }

inline char *alignedUp(void *memory, uintptr_t unit) {
  return static_cast<char *>(memory) + (-reinterpret_cast<uintptr_t>(memory) & (unit - 1));
}

// Holds the runtime's one mutex, which guards all that calls share. A fork takes it too, so a child
// never inherits a change that is half made.
class Lock {
public:
  Lock() { acquire(); }
  ~Lock() { release(); }
  Lock(const Lock &) = delete;

  static void acquire() { pthread_mutex_lock(&mutex); }
  static void release() { pthread_mutex_unlock(&mutex); }

private:
  static inline pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
};

// A growing array of plain values, of which the first few need no allocation.
template <class T> class List {
public:
  List() {}
  List(const List &) = delete;
  ~List() {
    if (items != local)
      free(items);
  }

  [[nodiscard]] bool push(T item) {
    if (count == capacity) {
      T *larger = static_cast<T *>(malloc(2 * capacity * sizeof(T)));
      if (!larger)
        return false;
      memcpy(larger, items, count * sizeof(T));
      if (items != local)
        free(items);
      items = larger, capacity *= 2;
    }
    items[count++] = item;
    return true;
  }
  // The last item takes its place.
  void remove(T *item) { *item = items[--count]; }
  T *begin() { return items; }
  T *end() { return items + count; }
  bool empty() const { return count == 0; }

private:
  static constexpr int LocalItems = 8;
  T local[LocalItems];
  T *items = local;
  int64_t count = 0, capacity = LocalItems;
};

// Zeroed, aligned arrays that are all freed together.
class Arena {
public:
  Arena() = default;
  Arena(const Arena &) = delete;
  ~Arena() {
    while (void *piece = newest)
      newest = *static_cast<void **>(piece), free(piece);
  }

  template <class T> T *make(int64_t count) {
    const int64_t size = sizeof(void *) + Alignment + count * sizeof(T);
    void **piece = static_cast<void **>(calloc(1, size));
    if (!piece)
      return nullptr;
    *piece = newest, newest = piece, total += size;
    return reinterpret_cast<T *>(alignedUp(piece + 1, Alignment));
  }
  int64_t bytes() const { return total; }

private:
  void *newest = nullptr;
  int64_t total = 0;
};

} // namespace sar
