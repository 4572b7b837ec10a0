// Tile movers. A complex row is moved as a real row of twice the length: transposing it leaves the
// real and imaginary parts in alternate vectors, which is the layout of lines side by side.
#pragma once

#include "simd.h"

namespace sar {
namespace {

template <class Real>
void loadTiles(Real *lines, const char *rows, int64_t rowBytes, int64_t tiles, int64_t count) {
  constexpr int W = Lanes<Real>;
  for (; tiles > 0; --tiles, lines += W * W, rows += VectorBytes)
    transpose<Real>(
        [&](int row) SAR_ALWAYS_INLINE {
          return row < count ? loadVector<Real>(rows + row * rowBytes) : Vector<Real>{};
        },
        [&](int i, Vector<Real> column) SAR_ALWAYS_INLINE { storeVector(lines + i * W, column); });
}

// `Parts` is 1 for real elements and 2 for complex ones.
template <class Real, int Parts>
void loadRows(Real *lines, const char *rows, int64_t rowBytes, int64_t n, int64_t count) {
  constexpr int W = Lanes<Real>;
  int64_t reals = n * Parts;
  if (reals < W) {
    for (int64_t i = 0; i < reals; ++i) {
      storeVector(lines + i * W, Vector<Real>{});
      for (int64_t row = 0; row < count; ++row)
        __builtin_memcpy(lines + i * W + row, rows + row * rowBytes + i * sizeof(Real),
                         sizeof(Real));
    }
    return;
  }
  loadTiles(lines, rows, rowBytes, reals / W, count);
  // A ragged end is one more whole tile, which overlaps the one before it.
  if (int64_t last = reals - W; reals % W)
    loadTiles(lines + last * W, rows + last * sizeof(Real), rowBytes, 1, count);
}

template <class Real, int Parts>
void storeRows(const Real *lines, char *rows, int64_t rowBytes, int64_t n, int64_t count,
               const int32_t *positionOf) {
  constexpr int W = Lanes<Real>, TileElements = W / Parts, ElementBytes = Parts * sizeof(Real);
  auto vectorAt = [&](int64_t first, int i) SAR_ALWAYS_INLINE {
    int64_t k = first + i / Parts;
    return lines + ((positionOf ? positionOf[k] : k) * Parts + i % Parts) * W;
  };
  if (n < TileElements) {
    for (int i = 0; i < n * Parts; ++i)
      for (int64_t row = 0; row < count; ++row)
        __builtin_memcpy(rows + row * rowBytes + i * sizeof(Real), vectorAt(0, i) + row,
                         sizeof(Real));
    return;
  }
  // Tiles overlap at both ends, so that the stores between them do not straddle cache lines.
  const int64_t lead = reinterpret_cast<uintptr_t>(rows) % VectorBytes / ElementBytes;
  for (int64_t next = -lead; next < n; next += TileElements) {
    int64_t first = smaller(next < 0 ? 0 : next, n - TileElements);
    transpose<Real>([&](int i) SAR_ALWAYS_INLINE { return loadVector<Real>(vectorAt(first, i)); },
                    [&](int row, Vector<Real> values) SAR_ALWAYS_INLINE {
                      if (row < count)
                        storeVector(rows + row * rowBytes + first * ElementBytes, values);
                    });
  }
}

} // namespace
} // namespace sar
