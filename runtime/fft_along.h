// The FFT of one line, as two rounds of transforms across the lines of a matrix.
#pragma once

#include "fft_across.h"

namespace sar {
namespace {

template <class Real> constexpr int64_t SampleReals = 2 * Lanes<Real>;

template <class Real> SAR_INLINE Sample<Real> sampleAt(const Real *table, int64_t i) {
  table += i * SampleReals<Real>;
  return {loadVector<Real>(table), loadVector<Real>(table + Lanes<Real>)};
}

// Twiddles one group of transformed columns and transposes it into every band.
template <bool Factored, class Real>
void turnTiles(const FourStep<Real> &plan, int64_t group, const Real *columns, Real *bands) {
  constexpr int W = Lanes<Real>;
  const int64_t tableRow = group * plan.bands * W, bandReals = plan.bandPitch * SampleReals<Real>;
  const Real *twiddles = plan.twiddles + (Factored ? 0 : tableRow * SampleReals<Real>);
  const Complex<Real> *groupTwiddles = plan.groupTwiddles;
  const int32_t *from = plan.columnPositions, *to = plan.rowPositions + group * W;
  for (int64_t row = 0, end = plan.bands * W; row < end; row += W, bands += bandReals) {
    Vector<Real> imaginary[W];
    transpose<Real>(
        [&](int i) SAR_ALWAYS_INLINE {
          Sample<Real> value = sampleAt(columns, from[row + i]) * sampleAt(twiddles, row + i);
          if (Factored)
            value = value * groupTwiddles[tableRow + row + i];
          imaginary[i] = value.im;
          return value.re;
        },
        [&](int i, Vector<Real> re)
            SAR_ALWAYS_INLINE { storeVector(bands + to[i] * SampleReals<Real>, re); });
    transpose<Real>([&](int i) SAR_ALWAYS_INLINE { return imaginary[i]; },
                    [&](int i, Vector<Real> im) SAR_ALWAYS_INLINE {
                      storeVector(bands + to[i] * SampleReals<Real> + W, im);
                    });
  }
}

template <class Real>
void turnGroup(const FourStep<Real> &plan, int64_t group, const Real *columns, Real *bands) {
  if (plan.groupTwiddles)
    turnTiles<true>(plan, group, columns, bands);
  else
    turnTiles<false>(plan, group, columns, bands);
}

// The outermost stages read and write the line itself. Lanes beyond a ragged edge carry whatever
// follows it in memory, and are dropped.
template <class Real> void fourStep(const AlongPlan<Real> &along, Real *re, Real *im, Real *work) {
  constexpr int W = Lanes<Real>;
  const FourStep<Real> &plan = *along.forward;
  const AcrossPlan<Real> &column = *plan.column, &row = *plan.row;
  Real *groups = work + along.groupsAt, *bands = work + along.bandsAt;
  const int64_t groupReals = plan.groupPitch * SampleReals<Real>;
  const int64_t bandReals = plan.bandPitch * SampleReals<Real>;

  for (int64_t first = 0; first < plan.groups; first += plan.batch) {
    int64_t count = smaller(plan.batch, plan.groups - first);
    Lines<Real> input{re + first * W, im + first * W, row.n};
    runStage<Twiddling::After>(*column.first,
                               {input, Lines<Real>::packed(groups), count, W, groupReals}, work);
    for (int64_t i = 0; i < count; ++i) {
      scramble(column, Lines<Real>::packed(groups + i * groupReals), work, 1);
      turnGroup(plan, first + i, groups + i * groupReals, bands);
    }
  }

  auto finishBands = [&](int64_t first, int64_t count) {
    Lines<Real> input = Lines<Real>::packed(bands + first * bandReals);
    Lines<Real> output{re + first * W, im + first * W, column.n};
    for (int64_t i = 0; i < count; ++i)
      unscramble(row, input.moved(i * bandReals), work, 1);
    runStage<Twiddling::Before>(*row.first, {input, output, count, bandReals, W}, work);
  };
  // A ragged band spills onto the place of the first band, so it goes before that one.
  const int64_t wholeBands = column.n / W;
  if (wholeBands < plan.bands)
    finishBands(wholeBands, 1);
  for (int64_t first = 0; first < wholeBands; first += plan.batch)
    finishBands(first, smaller(plan.batch, wholeBands - first));
}

// Bluestein's convolution. The padded line and its spectrum exist only one group at a time.
template <class Real>
void convolveLine(const AlongPlan<Real> &plan, Real *re, Real *im, Real *work) {
  constexpr int W = Lanes<Real>;
  const FourStep<Real> &forward = *plan.forward, &backward = *plan.backward;
  const int64_t rows = forward.column->n, columns = forward.row->n, vectors = (plan.n + W - 1) / W;
  Real *bands = work + plan.bandsAt, *backwardBands = work + plan.backwardBandsAt;
  const Lines<Real> line{re, im, W}, buffer = Lines<Real>::packed(work + plan.groupsAt);
  const Real *chirp = plan.chirp, *spectrum = plan.spectrum;
  const int64_t groups = forward.groups;

  storeVector(re + plan.n, Vector<Real>{});
  storeVector(im + plan.n, Vector<Real>{});
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t row = 0, i = group; row < rows; ++row, i += groups)
      buffer.store(row, i < vectors ? line.load(i) * sampleAt(chirp, i) : Sample<Real>{});
    scramble(*forward.column, buffer, work);
    turnGroup(forward, group, buffer.re, bands);
  }
  for (int64_t band = 0; band < forward.bands; ++band) {
    Lines<Real> bins = Lines<Real>::packed(bands).from(band * forward.bandPitch);
    unscramble(*forward.row, bins, work);
    for (int64_t i = 0; i < columns; ++i)
      bins.store(i, swapped(bins.load(i) * sampleAt(spectrum, band * columns + i)));
    scramble(*backward.column, bins, work);
    turnGroup(backward, band, bins.re, backwardBands);
  }
  for (int64_t group = 0; group < groups; ++group) {
    Lines<Real> result = Lines<Real>::packed(backwardBands).from(group * backward.bandPitch);
    unscramble(*backward.row, result, work);
    for (int64_t row = 0, i = group; i < vectors; ++row, i += groups)
      line.store(i, swapped(result.load(row)) * sampleAt(chirp, i));
  }
}

template <class Real>
void transformAlong(const AlongPlan<Real> &plan, Real *re, Real *im, Real *work) {
  if (plan.backward)
    convolveLine(plan, re, im, work);
  else if (plan.n > 1)
    fourStep(plan, re, im, work);
}

} // namespace
} // namespace sar
