// Vectors of the level being compiled. Like all per-level code, this has internal linkage, so the
// linker can never give one level another's instructions.
#pragma once

#include "butterflies.h"

#include <cstdint>
#include <utility>

// The symbol of an entry point at this level.
#define SAR_JOIN(name, type, level) name##_##type##_##level
#define SAR_EXPAND(name, type, level) SAR_JOIN(name, type, level)
#define SAR_NAME(name, type) SAR_EXPAND(name, type, SAR_LEVEL)

namespace sar {
namespace {

constexpr int VectorBytes = SAR_VECTOR_BYTES;
constexpr int VectorRegisters = VectorBytes == 64 ? 32 : 16;
constexpr int CacheLineBytes = 64;

template <class Real> constexpr int Lanes = VectorBytes / sizeof(Real);

template <class Real> struct VectorOf {
  typedef Real Type __attribute__((vector_size(VectorBytes)));
};
template <class Real> using Vector = typename VectorOf<Real>::Type;

// One sample of each of W lines.
template <class Real> using Sample = Complex<Vector<Real>>;

SAR_INLINE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

template <class Real> SAR_INLINE Vector<Real> loadVector(const void *from) {
  Vector<Real> value;
  __builtin_memcpy(&value, from, VectorBytes);
  return value;
}
template <class V> SAR_INLINE void storeVector(void *to, V value) {
  __builtin_memcpy(to, &value, VectorBytes);
}

// Lane I of the result is lane pick(I) of `a` and `b` end to end.
template <auto pick, class V> SAR_INLINE V shuffled(V a, V b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) SAR_ALWAYS_INLINE {
    return __builtin_shufflevector(a, b, pick(I)...);
  }(std::make_integer_sequence<int, sizeof(V) / sizeof(a[0])>());
}

// Shuffles are cheapest within 16-byte chunks, or of whole chunks.
constexpr int Chunks = VectorBytes / 16;

// Within each chunk of L lanes, interleaves the low (0) or high (1) halves of a and b.
template <int Half, int L, class V> SAR_INLINE V zipInChunks(V a, V b) {
  return shuffled<[](int i) { return i / L * L + Half * L / 2 + i % L / 2 + i % 2 * L * Chunks; }>(
      a, b);
}

// The reverse: within each chunk, the even (0) or odd (1) lanes of a, then of b.
template <int Parity, int L, class V> SAR_INLINE V unzipInChunks(V a, V b) {
  return shuffled<[](int i) {
    return i / L * L + 2 * i % L + Parity + 2 * i / L % 2 * L * Chunks;
  }>(a, b);
}

// The even (0) or odd (1) chunks of a, then of b.
template <int Parity, int L, class V> SAR_INLINE V unzipChunks(V a, V b) {
  return shuffled<[](int i) { return (i / L * 2 + Parity) * L + i % L; }>(a, b);
}

// Transposes the W x W tile whose rows are load(i), and gives each column to store(i, column).
template <class Real, class Load, class Store> SAR_INLINE void transpose(Load load, Store store) {
  constexpr int W = Lanes<Real>, L = W / Chunks;
  Vector<Real> tile[Chunks][L], old[W];
  SAR_UNROLL
  for (int c = 0; c < Chunks; ++c) {
    SAR_UNROLL
    for (int i = 0; i < L; ++i)
      tile[c][i] = load(c * L + i);
    SAR_UNROLL
    for (int round = 1; round < L; round *= 2) {
      SAR_UNROLL
      for (int i = 0; i < L; ++i)
        old[i] = tile[c][i];
      SAR_UNROLL
      for (int i = 0; i < L / 2; ++i) {
        tile[c][2 * i] = zipInChunks<0, L>(old[i], old[i + L / 2]);
        tile[c][2 * i + 1] = zipInChunks<1, L>(old[i], old[i + L / 2]);
      }
    }
  }
  SAR_UNROLL
  for (int i = 0; i < L; ++i) {
    SAR_UNROLL
    for (int round = 1; round < Chunks; round *= 2) {
      SAR_UNROLL
      for (int c = 0; c < Chunks; ++c)
        old[c] = tile[c][i];
      SAR_UNROLL
      for (int c = 0; c < Chunks / 2; ++c) {
        tile[c][i] = unzipChunks<0, L>(old[2 * c], old[2 * c + 1]);
        tile[c + Chunks / 2][i] = unzipChunks<1, L>(old[2 * c], old[2 * c + 1]);
      }
    }
    SAR_UNROLL
    for (int c = 0; c < Chunks; ++c)
      store(c * L + i, tile[c][i]);
  }
}

} // namespace
} // namespace sar
