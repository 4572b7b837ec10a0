// Bitonic networks on keys in registers.
#pragma once

#include "simd.h"

#include <immintrin.h>
#include <limits>

namespace sar {
namespace {

template <class V> SAR_INLINE V lesser(V a, V b) { return __builtin_elementwise_min(a, b); }
template <class V> SAR_INLINE V greater(V a, V b) { return __builtin_elementwise_max(a, b); }

// It fills a network out, and ends up beyond the keys.
template <class Key> constexpr Key Padding = std::numeric_limits<Key>::max();

// A key's slot is its vector * W + its lane. Each bit of a key's rank is one bit of its slot, and a
// step compares keys whose ranks differ in one bit. Between vectors that takes no shuffle, so the
// bit of each step is first moved out of the lanes, and it stays out until its place is needed.
struct Layout {
  static constexpr int MostBits = 10;
  int lanes, vectors, bits = 0;
  int slotBit[MostBits] = {};

  // Ranks take the slot's bits from `lowest` up, and then, if `wraps`, those below it.
  constexpr Layout(int lanes, int vectors, int lowest, bool wraps)
      : lanes(lanes), vectors(vectors) {
    for (int bit = lowest; bit < lanes * vectors; bit *= 2)
      slotBit[bits++] = bit;
    for (int bit = 1; wraps && bit < lowest; bit *= 2)
      slotBit[bits++] = bit;
  }
  // The lowest bits, which most steps compare, start between vectors.
  static constexpr Layout unsorted(int lanes, int vectors) { return {lanes, vectors, lanes, true}; }
  static constexpr Layout inOrder(int lanes, int vectors) { return {lanes, vectors, 1, false}; }
  static constexpr Layout lineInEachLane(int lanes, int vectors) {
    return {lanes, vectors, lanes, false};
  }

  constexpr Layout exchanging(int a, int b) const {
    Layout other = *this;
    other.slotBit[a] = slotBit[b], other.slotBit[b] = slotBit[a];
    return other;
  }
  constexpr int slotOf(int rank) const {
    int slot = 0;
    for (int bit = 0; bit < bits; ++bit)
      slot |= rank >> bit & 1 ? slotBit[bit] : 0;
    return slot;
  }
};

// Moves the keys from `layout` to layout.exchanging(InLanes, InVectors).
template <Layout layout, int InLanes, int InVectors, class V> SAR_INLINE void exchangeBits(V *v) {
  constexpr int W = layout.lanes, Lane = layout.slotBit[InLanes];
  constexpr int Gap = layout.slotBit[InVectors] / W;
  SAR_UNROLL
  for (int i = 0; i < layout.vectors; ++i)
    if (!(i & Gap)) {
      const V a = v[i], b = v[i + Gap];
      v[i] = shuffled<[](int lane) { return lane & Lane ? W + lane - Lane : lane; }>(a, b);
      v[i + Gap] = shuffled<[](int lane) { return lane & Lane ? W + lane : lane + Lane; }>(a, b);
    }
}

// Runs the steps from that on `Bit`, in the merge whose first step is on `Top`, and gives each
// sorted vector to store(i, vector). `Previous` is the bit of the step before, which is the one
// that will be needed last.
template <Layout layout, int Top = 0, int Bit = 0, int Previous = 0, class V, class Store>
SAR_INLINE void runNetwork(V *v, Store store) {
  constexpr int W = layout.lanes;
  if constexpr (Bit >= layout.bits && layout.vectors == 1 << layout.bits) {
    SAR_UNROLL
    for (int i = 0; i < layout.vectors; ++i)
      store(i, v[i]);
  } else if constexpr (Bit >= layout.bits) {
    // The last merge leaves bit 0 between vectors, and the lowest that belongs there in the lanes.
    constexpr int Lowest = __builtin_ctz(W);
    exchangeBits<layout, Lowest, 0>(v);
    constexpr Layout sorted = layout.exchanging(Lowest, 0);
    static_assert(sorted.slotOf(W - 1) == W - 1);
    SAR_UNROLL
    for (int i = 0; i < layout.vectors; ++i) {
      const V keys = v[sorted.slotOf(i * W) / W];
      store(i, shuffled<[](int rank) { return layout.exchanging(Lowest, 0).slotOf(rank); }>(keys,
                                                                                            keys));
    }
  } else if constexpr (layout.slotBit[Bit] < W) {
    exchangeBits<layout, Bit, Previous>(v);
    runNetwork<layout.exchanging(Bit, Previous), Top, Bit>(v, store);
  } else {
    // The first step of a merge takes the second run backwards. The greater half may stay so within
    // its vectors, since it is bitonic either way.
    constexpr int Flip = layout.slotOf(Bit == Top ? (2 << Bit) - 1 : 1 << Bit);
    SAR_UNROLL
    for (int i = 0; i < layout.vectors; ++i)
      if (!(i * W & layout.slotBit[Bit])) {
        V &partner = v[i ^ Flip / W];
        const V other = shuffled<[](int lane) { return lane ^ Flip % W; }>(partner, partner);
        partner = greater(v[i], other), v[i] = lesser(v[i], other);
      }
    runNetwork<layout, Bit ? Top : Top + 1, Bit ? Bit - 1 : Top + 1, Bit>(v, store);
  }
}

// A block of keys is sorted in registers. Larger ones spill, and fill the instruction cache.
constexpr int BlockVectors = 16;
template <class Key> constexpr int64_t BlockKeys = BlockVectors * Lanes<Key>;

// Up to two vectors of keys.
template <class Key> void sortFew(const Key *from, Key *to, int64_t n) {
  constexpr int W = Lanes<Key>;
  Vector<Key> v[2] = {Vector<Key>() + Padding<Key>, Vector<Key>() + Padding<Key>};
#if SAR_VECTOR_BYTES == 64
  const uint64_t bytes[] = {_bzhi_u64(-1, n * sizeof(Key)),
                            _bzhi_u64(-1, greater<int64_t>(n - W, 0) * sizeof(Key))};
  for (int i : {0, 1})
    v[i] = _mm512_mask_loadu_epi8(v[i], bytes[i], from + i * W);
  runNetwork<Layout::unsorted(W, 2)>(v, [&](int i, Vector<Key> sorted) SAR_ALWAYS_INLINE {
    _mm512_mask_storeu_epi8(to + i * W, bytes[i], sorted);
  });
#else
  Vector<Key> padded[2] = {v[0], v[1]};
  __builtin_memcpy(padded, from, n * sizeof(Key));
  v[0] = padded[0], v[1] = padded[1];
  runNetwork<Layout::unsorted(W, 2)>(v, [&](int i, Vector<Key> sorted) { padded[i] = sorted; });
  __builtin_memcpy(to, padded, n * sizeof(Key));
#endif
}

// The keys fill more than half of `Count` vectors. Any vector that would reach beyond the end is
// moved back to end there, so no branch depends on the length.
template <class Key, int Count>
__attribute__((noinline)) void sortVectors(const Key *from, Key *to, int64_t n) {
  constexpr int W = Lanes<Key>;
  auto start = [&](int i)
                   SAR_ALWAYS_INLINE { return i < Count / 2 ? i * W : smaller(i * W, n - W); };
  Vector<Key> v[Count], lastPlaces;
  for (int lane = 0; lane < W; ++lane)
    lastPlaces[lane] = lane;
  lastPlaces += Key(n - W);
  SAR_UNROLL
  for (int i = 0; i < Count; ++i) {
    v[i] = loadVector<Key>(from + start(i));
    if (i >= Count / 2)
      v[i] = lastPlaces < Key(i * W) ? Padding<Key> : v[i];
  }
  alignas(VectorBytes) Key upper[Count * W];
  runNetwork<Layout::unsorted(W, Count)>(v, [&](int i, Vector<Key> sorted) SAR_ALWAYS_INLINE {
    if (i < Count / 2)
      storeVector(to + i * W, sorted);
    if (i >= Count / 2 - 1)
      storeVector(upper + i * W, sorted);
  });
  SAR_UNROLL
  for (int i = Count / 2; i < Count; ++i)
    storeVector(to + start(i), loadVector<Key>(upper + start(i)));
}

template <class Key, int Count = BlockVectors>
SAR_INLINE void sortBlock(const Key *from, Key *to, int64_t n) {
  if constexpr (Count == 2)
    sortFew(from, to, n);
  else if (n > Count / 2 * Lanes<Key>)
    sortVectors<Key, Count>(from, to, n);
  else
    sortBlock<Key, Count / 2>(from, to, n);
}

// One step of a merge, between two blocks.
template <bool IsFirst, class V> SAR_INLINE void compareBlocks(V *lower, V *upper) {
  constexpr int LastLane = sizeof(V) / sizeof(lower[0][0]) - 1;
  SAR_UNROLL
  for (int i = 0; i < BlockVectors; ++i) {
    V &partner = upper[IsFirst ? BlockVectors - 1 - i : i];
    const V own = lower[i];
    const V other =
        shuffled<[](int lane) { return IsFirst ? LastLane - lane : lane; }>(partner, partner);
    lower[i] = lesser(own, other), partner = greater(own, other);
  }
}

// The steps of a merge that lie within a block.
template <class Key> SAR_INLINE void finishMerge(Vector<Key> *block) {
  constexpr Layout layout = Layout::inOrder(Lanes<Key>, BlockVectors);
  Vector<Key> v[BlockVectors];
  SAR_UNROLL
  for (int i = 0; i < BlockVectors; ++i)
    v[i] = block[i];
  runNetwork<layout, layout.bits, layout.bits - 1>(v, [&](int i, Vector<Key> sorted)
                                                          SAR_ALWAYS_INLINE { block[i] = sorted; });
}

// Each round of merges takes one more step than the last. Beyond this many blocks, that costs more
// than a partition does with its pivot and its mispredicted branches.
constexpr int MostBlocks = 16;
template <class Key> constexpr int64_t LongestNetwork = MostBlocks * BlockKeys<Key>;

// Blocks that would hold only padding are left out, since no step would change them.
template <class Key> __attribute__((noinline)) void sortBlocks(Key *keys, int64_t n) {
  constexpr int64_t Size = BlockKeys<Key>;
  Vector<Key> blocks[MostBlocks][BlockVectors];
  const int64_t count = (n + Size - 1) / Size;
  for (Vector<Key> &vector : blocks[count - 1])
    vector = Vector<Key>() + Padding<Key>;
  for (int64_t i = count - 1; i >= 0; --i)
    sortBlock(keys + i * Size, reinterpret_cast<Key *>(blocks[i]), smaller(Size, n - i * Size));
  for (int64_t run = 1; run < count; run *= 2)
    for (int64_t first = 0; first + run < count; first += 2 * run) {
      const int64_t end = smaller(first + 2 * run, count);
      for (int64_t i = first + run; i < end; ++i)
        compareBlocks<true>(blocks[i ^ (2 * run - 1)], blocks[i]);
      for (int64_t gap = run / 2; gap; gap /= 2)
        for (int64_t i = first + gap; i < end; i = (i + 1) | gap)
          compareBlocks<false>(blocks[i - gap], blocks[i]);
      for (int64_t i = first; i < end; ++i)
        finishMerge<Key>(blocks[i]);
    }
  __builtin_memcpy(keys, blocks, n * sizeof(Key));
}

template <class Key> void sortByNetwork(Key *keys, int64_t n) {
  n > BlockKeys<Key> ? sortBlocks(keys, n) : sortBlock(keys, keys, n);
}

// Lines side by side that are longer than this are quicker to sort one by one.
constexpr int LongestInLanes = 32;

template <class Key, int Count = LongestInLanes> void sortLanes(Key *lines, int64_t n) {
  constexpr int W = Lanes<Key>;
  if constexpr (Count > 2)
    if (n <= Count / 2)
      return sortLanes<Key, Count / 2>(lines, n);
  Vector<Key> v[Count];
  SAR_UNROLL
  for (int i = 0; i < Count; ++i)
    v[i] = i < n ? loadVector<Key>(lines + i * W) : Vector<Key>() + Padding<Key>;
  runNetwork<Layout::lineInEachLane(W, Count)>(v, [&](int i, Vector<Key> sorted) SAR_ALWAYS_INLINE {
    if (i < n)
      storeVector(lines + i * W, sorted);
  });
}

} // namespace
} // namespace sar
