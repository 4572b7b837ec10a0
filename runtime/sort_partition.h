// Partitions keys in place, a vector at a time.
#pragma once

#include "simd.h"

#include <immintrin.h>

namespace sar {
namespace {

// For each set of lanes, the shuffle that puts them first and the rest after, both in order. It
// picks `Parts` parts of each lane.
template <int W, int Parts> struct Splittings {
  constexpr Splittings() {
    for (int set = 0; set < 1 << W; ++set)
      for (int next = 0, isChosen = 1; isChosen >= 0; --isChosen)
        for (int part = 0; part < W * Parts; ++part)
          if ((set >> part / Parts & 1) == isChosen)
            picks[set][next++] = part;
  }
  alignas(64) uint8_t picks[1 << W][W * Parts] = {};
};
template <int W, int Parts> constexpr Splittings<W, Parts> splittings;

// A bit for each lane.
template <class Key> SAR_INLINE unsigned lanesBelow(Vector<Key> keys, Key bound) {
  constexpr bool IsWide = sizeof(Key) == 8;
#if SAR_VECTOR_BYTES == 64
  if (sizeof(Key) == 2)
    return _mm512_movepi16_mask(keys < bound);
  return IsWide ? _mm512_movepi64_mask(keys < bound) : _mm512_movepi32_mask(keys < bound);
#elif SAR_VECTOR_BYTES == 32
  return IsWide ? _mm256_movemask_pd(keys < bound) : _mm256_movemask_ps(keys < bound);
#else
  return IsWide ? _mm_movemask_pd(keys < bound) : _mm_movemask_ps(keys < bound);
#endif
}

#if SAR_VECTOR_BYTES == 64
// Puts the chosen keys in the first lanes of `into`.
template <class Key>
SAR_INLINE Vector<Key> compressed(Vector<Key> into, unsigned chosen, Vector<Key> keys) {
  if constexpr (sizeof(Key) == 4)
    return _mm512_mask_compress_epi32(into, chosen, keys);
  // This is of VBMI2, which the level does not promise, so it has no intrinsic here.
  asm("vpcompressw %2, %0%{%1%}" : "+v"(into) : "Yk"(chosen), "v"(keys));
  return into;
}
#endif

// The chosen lanes, in order, and then the rest in any order.
template <class Key> SAR_INLINE Vector<Key> split(Vector<Key> keys, unsigned chosen) {
  constexpr int W = Lanes<Key>;
#if SAR_VECTOR_BYTES == 64
  if constexpr (W == 8) {
    return _mm512_permutexvar_epi64(
        _mm512_cvtepu8_epi64(_mm_loadu_si64(splittings<W, 1>.picks[chosen])), keys);
  } else {
    const Vector<Key> rest = compressed<Key>({}, ~chosen, keys);
    return compressed<Key>(shuffled<[](int lane) { return W - 1 - lane; }>(rest, rest), chosen,
                           keys);
  }
#elif SAR_VECTOR_BYTES == 32
  return _mm256_permutevar8x32_epi32(
      keys, _mm256_cvtepu8_epi32(_mm_loadu_si64(splittings<W, 8 / W>.picks[chosen])));
#else
  return __builtin_shufflevector(Vector<uint8_t>(keys),
                                 loadVector<uint8_t>(splittings<W, 16 / W>.picks[chosen]));
#endif
}

// Vectors that are read from one end together. More spread the cost of choosing the end, but more
// must be set aside first.
constexpr int BatchVectors = 8;
// Hardware prefetches poorly for reads that keep changing ends.
constexpr int64_t BytesAhead = 2048;
template <class Key> constexpr int64_t ShortestPartition = 3 * BatchVectors * Lanes<Key>;

// Moves the keys below `bound` to the front, and counts them. Each vector is split and stored whole
// at both ends of what is left, so there must be room at both. Setting a batch aside from each end
// makes room, and reading from the end that has less keeps it.
template <class Wide, class Key> int64_t partitionInLanesOf(Key *keys, int64_t n, Key bound) {
  constexpr int64_t W = Lanes<Wide>, Batch = BatchVectors * W;
  typedef Key Stored __attribute__((vector_size(W * sizeof(Key)), aligned(1), may_alias));
  auto load = [](const Key *from) SAR_ALWAYS_INLINE {
    return __builtin_convertvector(*reinterpret_cast<const Stored *>(from), Vector<Wide>);
  };
  Key *low = keys, *high = keys + n;
  auto place = [&](Vector<Wide> v, int64_t count) SAR_ALWAYS_INLINE {
    const unsigned unused = (1ull << W) - (1ull << count),
                   below = lanesBelow<Wide>(v, bound) & ~unused;
    *reinterpret_cast<Stored *>(low) = *reinterpret_cast<Stored *>(high - W) =
        __builtin_convertvector(split<Wide>(v, below | unused), Stored);
    low += __builtin_popcountll(below), high += __builtin_popcountll(below) - count;
  };

  alignas(VectorBytes) Key aside[3 * Batch];
  __builtin_memcpy_inline(aside, high - Batch, Batch * sizeof(Key));
  __builtin_memcpy_inline(aside + Batch, low, 2 * Batch * sizeof(Key));
  const int64_t asideCount = 2 * Batch + n % Batch;
  for (Key *front = low + (asideCount - Batch), *back = high - Batch; front != back;) {
    const int64_t fromFront = front - low <= high - back ? Batch : 0;
    back -= Batch - fromFront;
    const Key *batch = fromFront ? front : back;
    front += fromFront;
    const uintptr_t ahead = uintptr_t(batch) + (fromFront ? BytesAhead : -BytesAhead);
    for (uintptr_t i = 0; i < Batch * sizeof(Key); i += CacheLineBytes)
      __builtin_prefetch(reinterpret_cast<void *>(ahead + i));
    Vector<Wide> v[BatchVectors];
    SAR_UNROLL
    for (int i = 0; i < BatchVectors; ++i)
      v[i] = load(batch + i * W);
    SAR_UNROLL
    for (int i = 0; i < BatchVectors; ++i)
      place(v[i], W);
  }
  // The odd keys go first, so that the last two stores coincide.
  place(load(aside + asideCount / W * W), asideCount % W);
  for (int64_t i = 0; i < asideCount / W; ++i)
    place(load(aside + i * W), W);
  return low - keys;
}

template <class Key> int64_t partition(Key *keys, int64_t n, Key bound) {
  if constexpr (sizeof(Key) > 2)
    return partitionInLanesOf<Key>(keys, n, bound);
  else if constexpr (VectorBytes < 64)
    return partitionInLanesOf<int32_t>(keys, n, bound);
  else
    return __builtin_cpu_supports("avx512vbmi2") ? partitionInLanesOf<Key>(keys, n, bound)
                                                 : partitionInLanesOf<int32_t>(keys, n, bound);
}

} // namespace
} // namespace sar
