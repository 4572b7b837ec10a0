// One stage of butterflies down a band of rows, in place, as they lie in a plane.
#pragma once

#include "fft_stages.h"

namespace sar {
namespace {

// The lanes are out of order, since shuffles are cheapest within chunks. `storePairs` restores it.
template <class Real> SAR_INLINE Sample<Real> loadPairs(const Real *pairs) {
  constexpr int W = Lanes<Real>, L = W / Chunks;
  const Vector<Real> a = loadVector<Real>(pairs), b = loadVector<Real>(pairs + W);
  return {unzipInChunks<0, L>(a, b), unzipInChunks<1, L>(a, b)};
}

template <class Real> SAR_INLINE void storePairs(Real *pairs, Sample<Real> value) {
  constexpr int W = Lanes<Real>, L = W / Chunks;
  storeVector(pairs, zipInChunks<0, L>(value.re, value.im));
  storeVector(pairs + W, zipInChunks<1, L>(value.re, value.im));
}

// The other sign gives the same outputs, with all but the first in reverse order.
template <int Radix, class Real>
__attribute__((noinline)) void wholeButterflies(Real *rows, int64_t pitch, int64_t vectors,
                                                bool inverse) {
  const int64_t start = inverse ? Radix * pitch : 0, step = inverse ? -pitch : pitch;
  for (; vectors > 0; --vectors, rows += 2 * Lanes<Real>)
    butterfly<Radix, Real>([&](int leg)
                               SAR_ALWAYS_INLINE { return loadPairs(opaque(rows) + leg * pitch); },
                           [&](int leg, Sample<Real> value) SAR_ALWAYS_INLINE {
                             storePairs(leg ? opaque(rows) + start + leg * step : rows, value);
                           });
}

template <int Radix, class Real>
void bandButterflies(Real *rows, int64_t pitch, int64_t n, bool inverse) {
  constexpr int W = Lanes<Real>;
  wholeButterflies<Radix>(rows, pitch, n / W, inverse);
  if (const int64_t bytes = n % W * 2 * sizeof(Real)) {
    Real rest[Radix][2 * W] = {}, *ends = rows + n / W * 2 * W;
    for (int leg = 0; leg < Radix; ++leg)
      __builtin_memcpy(rest[leg], ends + leg * pitch, bytes);
    wholeButterflies<Radix>(rest[0], 2 * W, 1, inverse);
    for (int leg = 0; leg < Radix; ++leg)
      __builtin_memcpy(ends + leg * pitch, rest[leg], bytes);
  }
}

// Rows have n pairs of reals, and are `pitch` reals apart.
template <class Real>
void transformBand(Real *rows, int64_t pitch, int64_t n, int64_t radix, bool inverse) {
  switch (radix) {
#define SAR_CASE(Radix)                                                                            \
  case Radix:                                                                                      \
    return bandButterflies<Radix>(rows, pitch, n, inverse);
    SAR_FIXED_RADICES(SAR_CASE)
#undef SAR_CASE
  }
}

} // namespace
} // namespace sar
