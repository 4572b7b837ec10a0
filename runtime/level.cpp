// The entry points of one instruction-set level. This file is compiled once for each.
#include "fft_along.h"
#include "fft_bands.h"
#include "sort.h"
#include "tiles.h"

using namespace sar;

namespace {
template <class Real>
constexpr Level<Real> ThisLevel{Lanes<Real>, VectorRegisters, OddPrimeGroup, transformAcross<Real>,
                                transformAlong<Real>};
} // namespace

#define SAR_TRANSFORMS(P, Real)                                                                    \
  SAR_API const SarFftPlan *SAR_NAME(sar_fft_plan_across, P)(SarCall * call, int64_t n) {          \
    return planAcross(call, ThisLevel<Real>, n);                                                   \
  }                                                                                                \
  SAR_API const SarFftPlan *SAR_NAME(sar_fft_plan_along, P)(SarCall * call, int64_t n) {           \
    return planAlong(call, ThisLevel<Real>, n);                                                    \
  }                                                                                                \
  SAR_API void SAR_NAME(sar_fft_across, P)(const SarFftPlan *plan, Real *lines, void *work,        \
                                           int64_t sign, int64_t scrambledInput) {                 \
    transformAcross(*static_cast<const AcrossPlan<Real> *>(plan), lines,                           \
                    static_cast<Real *>(work), sign > 0, scrambledInput != 0);                     \
  }                                                                                                \
  SAR_API void SAR_NAME(sar_fft_along, P)(SarCall * call, const SarFftPlan *plan, Real *re,        \
                                          Real *im, void *work, int64_t sign) {                    \
    transformAlong(call, *static_cast<const AlongPlan<Real> *>(plan), sign > 0 ? im : re,          \
                   sign > 0 ? re : im, static_cast<Real *>(work));                                 \
  }                                                                                                \
  SAR_API void SAR_NAME(sar_fft_band, P)(Real * rows, int64_t apart, int64_t n, int64_t radix,     \
                                         int64_t sign) {                                           \
    transformBand(rows, 2 * n * apart, n, radix, sign > 0);                                        \
  }

#define SAR_MOVERS(E, Real, Parts)                                                                 \
  SAR_API void SAR_NAME(sar_tile_load, E)(Real * lines, const void *rows, int64_t rowBytes,        \
                                          int64_t n, int64_t count) {                              \
    loadRows<Real, Parts>(lines, static_cast<const char *>(rows), rowBytes, n, count);             \
  }                                                                                                \
  SAR_API void SAR_NAME(sar_tile_store, E)(const Real *lines, void *rows, int64_t rowBytes,        \
                                           int64_t n, int64_t count, const int32_t *positionOf) {  \
    storeRows<Real, Parts>(lines, static_cast<char *>(rows), rowBytes, n, count, positionOf);      \
  }

#define SAR_LINE(Key) SarCall *call, Key *keys, int64_t n, int64_t first, int64_t last
#define SAR_SORT_ALONG(K, Key)                                                                     \
  SAR_API void SAR_NAME(sar_sort_along, K)(SAR_LINE(Key)) {                                        \
    sortLine(call, keys, n, {first, last});                                                        \
  }
#define SAR_SORT_ACROSS(K, Key)                                                                    \
  SAR_API void SAR_NAME(sar_sort_across, K)(SAR_LINE(Key), Key * work, int64_t count) {            \
    sortAcross(call, keys, n, {first, last}, work, count);                                         \
  }

SAR_API void SAR_NAME(sar_argsort_along, i64)(SAR_LINE(int64_t), int64_t *work) {
  orderLine(call, keys, n, {first, last}, work);
}
SAR_API void SAR_NAME(sar_argsort_across, i64)(SAR_LINE(int64_t), int64_t *work, int64_t count) {
  orderAcross(call, keys, n, {first, last}, work, count);
}

SAR_SORT_ALONG(i16, int16_t)
SAR_SORT_ALONG(i32, int32_t)
SAR_SORT_ALONG(i64, int64_t)
SAR_SORT_ACROSS(i32, int32_t)
SAR_SORT_ACROSS(i64, int64_t)
SAR_TRANSFORMS(f32, float)
SAR_TRANSFORMS(f64, double)
SAR_MOVERS(i8, uint8_t, 1)
SAR_MOVERS(i16, uint16_t, 1)
SAR_MOVERS(f32, float, 1)
SAR_MOVERS(f64, double, 1)
SAR_MOVERS(c64, float, 2)
SAR_MOVERS(c128, double, 2)
