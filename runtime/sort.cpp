// Quicksort whose partitions and small sorts do not branch on the keys.
#include "sar_runtime.h"

#include <algorithm>
#include <bit>

namespace {

// Shorter runs are sorted by insertion, whose work is quadratic but has no mispredictions.
constexpr int64_t SmallRun = 12;
// Longer runs repay a better pivot.
constexpr int64_t NintherRun = 128;

template <class Key> void insertionSort(Key *keys, int64_t n) {
  for (int64_t i = 1; i < n; ++i) {
    Key carried = keys[i];
    for (int64_t j = i; j > 0; --j) {
      const Key before = keys[j - 1];
      keys[j] = before < carried ? carried : before;
      carried = before < carried ? before : carried;
    }
    keys[0] = carried;
  }
}

template <class Key> Key median(Key a, Key b, Key c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

template <class Key> Key choosePivot(const Key *keys, int64_t n) {
  auto around = [&](int64_t i, int64_t reach) {
    return median(keys[i - reach], keys[i], keys[i + reach]);
  };
  if (n < NintherRun)
    return around(n / 2, n / 4);
  return median(around(n / 6, n / 9), around(n / 2, n / 9), around(n - n / 6, n / 9));
}

// Moves the keys that pass to the front, and counts them.
template <class Key, class Test> int64_t partition(Key *keys, int64_t n, Test passes) {
  int64_t passed = 0;
  for (int64_t i = 0; i < n; ++i) {
    const Key key = keys[i];
    keys[i] = keys[passed];
    keys[passed] = key;
    passed += passes(key);
  }
  return passed;
}

template <class Key> void quicksort(Key *keys, int64_t n, int depthLeft) {
  while (n > SmallRun) {
    if (depthLeft-- == 0) {
      std::make_heap(keys, keys + n);
      return std::sort_heap(keys, keys + n);
    }
    const Key pivot = choosePivot(keys, n);
    int64_t done = partition(keys, n, [=](Key key) { return key < pivot; });
    if (done)
      quicksort(keys, done, depthLeft);
    else // The pivot is the least key, and all its copies are now put in place.
      done = partition(keys, n, [=](Key key) { return key == pivot; });
    keys += done, n -= done;
  }
  insertionSort(keys, n);
}

template <class Key> void sort(Key *keys, int64_t n) {
  if (!std::is_sorted(keys, keys + n))
    quicksort(keys, n, 3 * std::bit_width(uint64_t(n)));
}

} // namespace

void sar_sort(int64_t *keys, int64_t n) { sort(keys, n); }

// The index below each key makes the keys distinct, and so the order stable.
void sar_argsort(int64_t *keys, int64_t n, void *work) {
  struct __attribute__((packed)) Tagged {
    __int128 value;
    bool operator<(const Tagged &other) const { return value < other.value; }
    bool operator==(const Tagged &other) const { return value == other.value; }
  };
  auto *tagged = static_cast<Tagged *>(work);
  for (int64_t i = 0; i < n; ++i)
    tagged[i].value = __int128(keys[i]) << 64 | i;
  sort(tagged, n);
  for (int64_t i = 0; i < n; ++i)
    keys[i] = int64_t(tagged[i].value);
}
