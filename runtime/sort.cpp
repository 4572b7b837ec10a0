// Quicksort whose partitions and small sorts do not branch on the keys.
#include "sar_runtime.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace {

using Key = int64_t;

// Shorter runs are sorted by insertion, whose work is quadratic but has no mispredictions.
constexpr int64_t SmallRun = 12;
// Longer runs repay a better pivot.
constexpr int64_t NintherRun = 128;

void insertionSort(Key *keys, int64_t n) {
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

Key median(Key a, Key b, Key c) { return std::max(std::min(a, b), std::min(std::max(a, b), c)); }

Key choosePivot(const Key *keys, int64_t n) {
  auto around = [&](int64_t i, int64_t reach) {
    return median(keys[i - reach], keys[i], keys[i + reach]);
  };
  if (n < NintherRun)
    return around(n / 2, n / 4);
  return median(around(n / 6, n / 9), around(n / 2, n / 9), around(n - n / 6, n / 9));
}

// Moves the keys that pass to the front, and counts them.
template <class Test> int64_t partition(Key *keys, int64_t n, Test passes) {
  int64_t passed = 0;
  for (int64_t i = 0; i < n; ++i) {
    const Key key = keys[i];
    keys[i] = keys[passed];
    keys[passed] = key;
    passed += passes(key);
  }
  return passed;
}

void quicksort(Key *keys, int64_t n, int depthLeft) {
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

// Puts rising indices in the order of their keys. Each is sorted below as many leading bits of its
// key as fit beside it, and those that tie are then sorted by the bits that were left out.
void orderByKey(int64_t *indices, int64_t n, const Key *keys, int indexBits) {
  Key least = INT64_MAX, greatest = INT64_MIN;
  for (int64_t i = 0; i < n; ++i)
    least = std::min(least, keys[indices[i]]), greatest = std::max(greatest, keys[indices[i]]);
  const int dropped = std::max(0, int(std::bit_width(uint64_t(greatest) - least)) + indexBits - 63);
  for (int64_t i = 0; i < n; ++i)
    indices[i] |= (uint64_t(keys[indices[i]]) - least) >> dropped << indexBits;
  sar_sort(indices, n);
  for (int64_t first = 0, end = 0; first < n; first = end) {
    for (int64_t leading = indices[first] >> indexBits;
         end < n && indices[end] >> indexBits == leading; ++end)
      indices[end] &= (int64_t(1) << indexBits) - 1;
    if (dropped && end - first > 1)
      orderByKey(indices + first, end - first, keys, indexBits);
  }
}

} // namespace

void sar_sort(int64_t *keys, int64_t n) {
  if (!std::is_sorted(keys, keys + n))
    quicksort(keys, n, 3 * std::bit_width(uint64_t(n)));
}

void sar_argsort(int64_t *keys, int64_t n, void *work) {
  Key *original = static_cast<Key *>(work);
  std::copy_n(keys, n, original);
  std::iota(keys, keys + n, int64_t(0));
  orderByKey(keys, n, original, std::bit_width(uint64_t(n)));
}
