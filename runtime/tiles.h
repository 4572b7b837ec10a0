// Tile movers. A complex row is moved as a real row of twice the length: transposing it leaves the
// real and imaginary parts in alternate vectors, which is the layout of lines side by side.
#pragma once

#include "simd.h"

#include <type_traits>

namespace sar {
namespace {

// Integers narrower than a word are transposed as floats, with a lane each.
template <class Part> using Lane = std::conditional_t<sizeof(Part) < 4, float, Part>;
template <class Part> constexpr int TileSide = Lanes<Lane<Part>>;

template <class Part> struct TileRow {
  typedef Part Stored __attribute__((vector_size(TileSide<Part> * sizeof(Part))));
  using Wide = Vector<std::conditional_t<sizeof(Part) < 4, uint32_t, Part>>;

  static SAR_INLINE Vector<Lane<Part>> load(const void *from) {
    Stored stored;
    __builtin_memcpy(&stored, from, sizeof stored);
    return Vector<Lane<Part>>(__builtin_convertvector(stored, Wide));
  }
  static SAR_INLINE void store(void *to, Vector<Lane<Part>> lanes) {
    Stored stored = __builtin_convertvector(Wide(lanes), Stored);
    __builtin_memcpy(to, &stored, sizeof stored);
  }
};

template <class Part>
void loadTiles(Part *lines, const char *rows, int64_t rowBytes, int64_t tiles, int64_t count) {
  constexpr int W = TileSide<Part>;
  for (; tiles > 0; --tiles, lines += W * W, rows += W * sizeof(Part))
    transpose<Lane<Part>>(
        [&](int row) SAR_ALWAYS_INLINE {
          return row < count ? TileRow<Part>::load(rows + row * rowBytes) : Vector<Lane<Part>>{};
        },
        [&](int i, Vector<Lane<Part>> column)
            SAR_ALWAYS_INLINE { TileRow<Part>::store(lines + i * W, column); });
}

// `Parts` is 1 for real elements and 2 for complex ones.
template <class Part, int Parts>
void loadRows(Part *lines, const char *rows, int64_t rowBytes, int64_t n, int64_t count) {
  constexpr int W = TileSide<Part>;
  int64_t parts = n * Parts;
  if (parts < W) {
    for (int64_t i = 0; i < parts; ++i) {
      TileRow<Part>::store(lines + i * W, Vector<Lane<Part>>{});
      for (int64_t row = 0; row < count; ++row)
        __builtin_memcpy(lines + i * W + row, rows + row * rowBytes + i * sizeof(Part),
                         sizeof(Part));
    }
    return;
  }
  loadTiles(lines, rows, rowBytes, parts / W, count);
  // A ragged end is one more whole tile, which overlaps the one before it.
  if (int64_t last = parts - W; parts % W)
    loadTiles(lines + last * W, rows + last * sizeof(Part), rowBytes, 1, count);
}

template <class Part, int Parts>
void storeRows(const Part *lines, char *rows, int64_t rowBytes, int64_t n, int64_t count,
               const int32_t *positionOf) {
  constexpr int W = TileSide<Part>, TileElements = W / Parts, ElementBytes = Parts * sizeof(Part);
  auto vectorAt = [&](int64_t first, int i) SAR_ALWAYS_INLINE {
    int64_t k = first + i / Parts;
    return lines + ((positionOf ? positionOf[k] : k) * Parts + i % Parts) * W;
  };
  if (n < TileElements) {
    for (int i = 0; i < n * Parts; ++i)
      for (int64_t row = 0; row < count; ++row)
        __builtin_memcpy(rows + row * rowBytes + i * sizeof(Part), vectorAt(0, i) + row,
                         sizeof(Part));
    return;
  }
  // Tiles overlap at both ends, so that the stores between them do not straddle cache lines.
  const int64_t lead = reinterpret_cast<uintptr_t>(rows) % (W * sizeof(Part)) / ElementBytes;
  for (int64_t next = -lead; next < n; next += TileElements) {
    int64_t first = smaller(next < 0 ? 0 : next, n - TileElements);
    transpose<Lane<Part>>(
        [&](int i) SAR_ALWAYS_INLINE { return TileRow<Part>::load(vectorAt(first, i)); },
        [&](int row, Vector<Lane<Part>> values) SAR_ALWAYS_INLINE {
          if (row < count)
            TileRow<Part>::store(rows + row * rowBytes + first * ElementBytes, values);
        });
  }
}

} // namespace
} // namespace sar
