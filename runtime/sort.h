// Quicksort, down to runs that a network takes. It leaves out the runs in which nothing is wanted.
#pragma once

#include "sort_network.h"
#include "sort_partition.h"
#include "team.h"
#include "tiles.h"

#include <type_traits>

namespace sar {
namespace {

// One key in this many is sampled. More make a better pivot, and take longer to sort.
constexpr int64_t KeysPerSample = 128, FewestSamples = 16, MostSamples = 256;
// A run this long repays a thread, and a poll.
constexpr int64_t LongRun = 1 << 14;
// A long line is cut into this many runs for each thread, which evens out their shares.
constexpr int64_t RunsPerThread = 8, MostRuns = 256;

// The places that are to hold what a whole sort would put there, from `first` to `last`.
struct Window {
  int64_t first, last;

  Window within(int64_t n) const {
    auto clamped = [n](int64_t place) { return greater<int64_t>(lesser(place, n - 1), 0); };
    return {clamped(first), clamped(last)};
  }
};

int bitWidth(uint64_t x) { return x ? 64 - __builtin_clzll(x) : 0; }

// Keys that belong in the places from `begin` to `end`, and lie from `least` to `most`.
template <class Key> struct Run {
  int64_t begin, end;
  Key least, most;
  // How many more times samples may choose the pivot. After that the range of values is halved,
  // so no input takes more passes than this and the bits of a key.
  int patience;

  int64_t size() const { return end - begin; }
};

template <class Key> class Sorter {
  static_assert(2 * BlockKeys<Key> >= ShortestPartition<Key> && LongestNetwork<Key> >= MostSamples);

public:
  Sorter(SarCall *call, Key *keys, Window window) : call(call), keys(keys), window(window) {}

  // What becomes of a run depends on that run alone, and so not on the threads.
  void sort(int64_t n) const {
    const Run<Key> whole{0, n, std::numeric_limits<Key>::min(), Padding<Key>, 2 * bitWidth(n)};
    const int64_t threads = n < LongRun ? 1 : teamSize(call);
    if (threads == 1)
      return finish(whole);
    Run<Key> runs[MostRuns];
    runs[0] = whole;
    int64_t count = 1;
    for (int64_t parts = 1;
         parts < smaller(threads * RunsPerThread, MostRuns) && n / parts >= LongRun; parts *= 2) {
      for (int64_t i = 0; i < count; ++i)
        runs[count + i] = {};
      shareOut(call, count, [&](int64_t i, int64_t) {
        if (!suitsNetwork(runs[i]))
          runs[count + i] = splitOff(runs[i]);
      });
      const int64_t halves = 2 * count;
      count = 0;
      for (int64_t i = 0; i < halves; ++i)
        if (needsWork(runs[i]))
          runs[count++] = runs[i];
    }
    shareOut(call, count, [&](int64_t i, int64_t) { finish(runs[i]); });
  }

private:
  bool needsWork(const Run<Key> &run) const {
    return run.size() > 1 && run.least < run.most && run.begin <= window.last &&
           window.first < run.end;
  }

  // Where little of a run is wanted, partitions that leave the rest out are quicker for longer.
  bool suitsNetwork(const Run<Key> &run) const {
    const int64_t wanted = smaller(window.last, run.end) - greater(window.first, run.begin);
    return run.size() <= (2 * wanted < run.size() ? 2 * BlockKeys<Key> : LongestNetwork<Key>);
  }

  void finish(Run<Key> run) const {
    while (needsWork(run) && !(run.size() > LongRun && sar_poll(call))) {
      if (suitsNetwork(run))
        return sortByNetwork(keys + run.begin, run.size());
      finish(splitOff(run));
    }
  }

  // Returns the run of the lesser keys, and leaves that of the greater.
  Run<Key> splitOff(Run<Key> &run) const {
    const Key pivot =
        run.patience-- > 0 ? sampled(run) : run.most - Key((uint64_t(run.most) - run.least) / 2);
    // Copies of the least key get a run of their own, which is then done.
    const Key bound = pivot + (pivot == run.least);
    Run<Key> lower = run;
    lower.end = run.begin += partition(keys + run.begin, run.size(), bound);
    lower.most = bound - 1, run.least = bound;
    return lower;
  }

  Key sampled(const Run<Key> &run) const {
    Key samples[MostSamples];
    const int64_t n = run.size();
    const int shift = bitWidth(lesser(greater(n / KeysPerSample, FewestSamples), MostSamples)) - 1;
    const int64_t count = int64_t(1) << shift;
    // Steps of the golden ratio spread evenly, and resonate with no period that the keys may have.
    const int64_t step = int64_t(n * 0.6180339887498949) | 1;
    for (int64_t i = 0, at = 0; i < count; ++i) {
      at += at < n - step ? step : step - n;
      samples[i] = keys[run.begin + at];
    }
    sortByNetwork(samples, count);
    // A cut just short of the window leaves out more than one in the middle would. The margin is
    // about two standard errors.
    const int64_t margin = int64_t(1) << shift / 2;
    const int64_t below = (window.first - run.begin) * count / n - margin;
    const int64_t above = (window.last - run.begin) * count / n + margin;
    return samples[below > count / 2 ? below : smaller(above, count / 2)];
  }

  SarCall *call;
  Key *keys;
  Window window;
};

// Whether each key and the next pass `test`. Unordered keys fail within a few vectors.
template <class Key, class Test> bool allSteps(const Key *keys, int64_t n, Test test) {
  for (int64_t first = 0, stretch = 16; first < n - 1; first += stretch, stretch = 256) {
    Key failures = 0;
    for (int64_t i = first; i < smaller(first + stretch, n - 1); ++i)
      failures |= !test(keys[i], keys[i + 1]);
    if (failures)
      return false;
  }
  return true;
}

template <class Key> bool isInOrder(const Key *keys, int64_t n) {
  return allSteps(keys, n, [](Key key, Key next) { return key <= next; });
}

// Without ties, whose order would be lost in turning the line round.
template <class Key> bool isFalling(const Key *keys, int64_t n) {
  return allSteps(keys, n, [](Key key, Key next) { return key > next; });
}

template <class Key> void reverse(Key *keys, int64_t n) {
  Key *__restrict front = keys, *__restrict back = keys + n - n / 2;
  for (int64_t i = 0, j = n / 2 - 1; j >= 0; ++i, --j) {
    const Key key = front[i];
    front[i] = back[j], back[j] = key;
  }
}

template <class Key> void sortLine(SarCall *call, Key *keys, int64_t n, Window window) {
  if (n <= BlockKeys<Key>)
    sortByNetwork(keys, n);
  else if (isFalling(keys, n))
    reverse(keys, n);
  else if (!isInOrder(keys, n))
    Sorter(call, keys, window.within(n)).sort(n);
}

// An argsort. Each index is sorted below as many leading bits of its key as fit beside it, and
// those that tie are then sorted by the rest.
class Orderer {
public:
  Orderer(SarCall *call, const int64_t *keys, int64_t n)
      : call(call), keys(keys), indexBits(bitWidth(n)), indexMask((int64_t(1) << indexBits) - 1) {}

  // keyAt(i) is the key of indices[i].
  template <class KeyAt> void order(int64_t *indices, int64_t n, Window window, KeyAt keyAt) const {
    int64_t least = INT64_MAX, most = INT64_MIN;
    for (int64_t i = 0; i < n; ++i)
      least = lesser(least, keyAt(i)), most = greater(most, keyAt(i));
    if (least >= most)
      return;
    const int dropped = greater(0, bitWidth(uint64_t(most) - least) + indexBits - 63);
    for (int64_t i = 0; i < n; ++i)
      indices[i] |= (uint64_t(keyAt(i)) - least) >> dropped << indexBits;
    sortLine(call, indices, n, window);
    if (!dropped)
      return unpack(indices, n);
    if (tiesBeyond(indices, n, window))
      sortLine(call, indices, n, {0, n});
    settleTies(indices, n);
  }

private:
  // Ties are rare, so stretches of this many are first tested in vectors.
  static constexpr int64_t Stretch = 64;

  bool tie(int64_t a, int64_t b) const { return (a ^ b) <= indexMask; }

  void unpack(int64_t *__restrict pairs, int64_t n) const {
    for (int64_t i = 0; i < n; ++i)
      pairs[i] &= indexMask;
  }

  bool tiesBeyond(const int64_t *pairs, int64_t n, Window window) const {
    int64_t count = 0;
    for (int64_t i = 0; i < window.first; ++i)
      count += tie(pairs[i], pairs[window.first]);
    for (int64_t i = window.last + 1; i < n; ++i)
      count += tie(pairs[i], pairs[window.last]);
    return count;
  }

  void settleTies(int64_t *pairs, int64_t n) const {
    for (int64_t next = 0; next < n;) {
      const int64_t stop = smaller(next + Stretch, n);
      int64_t ties = 0;
      for (int64_t i = next; i < smaller(stop, n - 1); ++i)
        ties += tie(pairs[i], pairs[i + 1]);
      if (!ties)
        unpack(pairs + next, stop - next), next = stop;
      for (int64_t count; next < stop; next += count) {
        int64_t *tied = pairs + next;
        for (count = 1; next + count < n && tie(tied[0], tied[count]);)
          ++count;
        unpack(tied, count);
        if (count > 1)
          order(tied, count, {0, count}, [tied, keys = keys](int64_t i) { return keys[tied[i]]; });
      }
    }
  }

  SarCall *call;
  const int64_t *keys;
  int indexBits;
  int64_t indexMask;
};

void orderLine(SarCall *call, int64_t *__restrict line, int64_t n, Window window,
               int64_t *__restrict keys) {
  if (const bool falls = isFalling(line, n); falls || isInOrder(line, n)) {
    for (int64_t i = 0; i < n; ++i)
      line[i] = falls ? n - 1 - i : i;
    return;
  }
  for (int64_t i = 0; i < n; ++i)
    keys[i] = line[i], line[i] = i;
  Orderer(call, keys, n).order(line, n, window.within(n), [=](int64_t place) {
    return keys[place];
  });
}

// Gives body(line, room for as many keys) each of `count` lines that lie side by side.
template <class Key, class Body>
void forEachLine(SarCall *call, Key *lines, int64_t n, int64_t count, Key *work, Body body) {
  using Real = std::conditional_t<sizeof(Key) == 4, float, double>;
  // An odd number of cache lines spreads the rows over the cache's sets.
  constexpr int64_t Unit = CacheLineBytes / sizeof(Key);
  const int64_t pitch = ((n + Unit - 1) / Unit | 1) * Unit;
  auto *reals = reinterpret_cast<Real *>(lines);
  auto *rows = reinterpret_cast<char *>(work);
  storeRows<Real, 1>(reals, rows, pitch * sizeof(Key), n, count, nullptr);
  shareOut(n * count < LongRun ? nullptr : call, count,
           [&](int64_t line, int64_t) { body(work + line * pitch, lines + line * n); });
  loadRows<Real, 1>(reals, rows, pitch * sizeof(Key), n, count);
}

template <class Key>
void sortAcross(SarCall *call, Key *lines, int64_t n, Window window, Key *work, int64_t count) {
  if (n <= LongestInLanes)
    return sortLanes(lines, n);
  forEachLine(call, lines, n, count, work,
              [&](Key *line, Key *) { sortLine(call, line, n, window); });
}

void orderAcross(SarCall *call, int64_t *lines, int64_t n, Window window, int64_t *work,
                 int64_t count) {
  forEachLine(call, lines, n, count, work,
              [&](int64_t *line, int64_t *room) { orderLine(call, line, n, window, room); });
}

} // namespace
} // namespace sar
