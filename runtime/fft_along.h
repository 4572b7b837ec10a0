// The FFT of one line, as two rounds of transforms across the lines of a matrix.
#pragma once

#include "fft_across.h"
#include "team.h"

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

// Calls body(step, work) for each step of a round, with the work space of the thread that runs it.
template <class Real, class Body>
void forEachStep(SarCall *call, const AlongPlan<Real> &plan, Real *work, int64_t steps, Body body) {
  shareOut(plan.n < SharedLength ? nullptr : call, steps, [&](int64_t step, int64_t thread) {
    if (void *own = thread ? sar_scratch(call, plan.bandsAt * sizeof(Real)) : work)
      body(step, static_cast<Real *>(own));
  });
}

// The outermost stages read and write the line itself. Lanes beyond a ragged edge carry whatever
// follows it in memory, and are dropped.
template <class Real>
void fourStep(SarCall *call, const AlongPlan<Real> &along, Real *re, Real *im, Real *work) {
  constexpr int W = Lanes<Real>;
  const FourStep<Real> &plan = *along.forward;
  const AcrossPlan<Real> &column = *plan.column, &row = *plan.row;
  Real *bands = work + along.bandsAt;
  const int64_t groupReals = plan.groupPitch * SampleReals<Real>;
  const int64_t bandReals = plan.bandPitch * SampleReals<Real>;
  auto forEachBatch = [&](int64_t total, auto body) {
    forEachStep(call, along, work, (total + plan.batch - 1) / plan.batch,
                [&](int64_t i, Real *own) {
                  body(i * plan.batch, smaller(plan.batch, total - i * plan.batch), own);
                });
  };

  forEachBatch(plan.groups, [&](int64_t first, int64_t count, Real *own) {
    Real *groups = own + along.groupsAt;
    Lines<Real> input{re + first * W, im + first * W, row.n};
    runStage<Twiddling::After>(*column.first,
                               {input, Lines<Real>::packed(groups), count, W, groupReals}, own);
    for (int64_t i = 0; i < count; ++i) {
      scramble(column, Lines<Real>::packed(groups + i * groupReals), own, 1);
      turnGroup(plan, first + i, groups + i * groupReals, bands);
    }
  });

  auto finishBands = [&](int64_t first, int64_t count, Real *own) {
    Lines<Real> input = Lines<Real>::packed(bands + first * bandReals);
    Lines<Real> output{re + first * W, im + first * W, column.n};
    for (int64_t i = 0; i < count; ++i)
      unscramble(row, input.moved(i * bandReals), own, 1);
    runStage<Twiddling::Before>(*row.first, {input, output, count, bandReals, W}, own);
  };
  // A ragged band spills onto the place of the first band, so it goes before that one.
  const int64_t wholeBands = column.n / W;
  if (wholeBands < plan.bands)
    finishBands(wholeBands, 1, work);
  forEachBatch(wholeBands, finishBands);
}

// Each band goes from the columns to the line in registers.
template <class Real>
void narrowSteps(const AlongPlan<Real> &along, Real *re, Real *im, Real *work) {
  constexpr int W = Lanes<Real>;
  const auto [column, positions, allTwiddles] = *along.narrow;
  Real *columns = work + along.groupsAt;
  runStage<Twiddling::After>(*column->first, {{re, im, W}, Lines<Real>::packed(columns), 1, 0, 0},
                             work);
  scramble(*column, Lines<Real>::packed(columns), work, 1);

  const int64_t rows = column->n, bands = (rows + W - 1) / W;
  for (int64_t step = 0; step < bands; ++step) {
    // A ragged band spills onto the place of the first band, so it goes before that one.
    const int64_t band = (step ? step : bands) - 1;
    const int32_t *from = positions + band * W;
    const Real *twiddles = allTwiddles + band * (W - 1) * SampleReals<Real>;
    Sample<Real> legs[W];
    transpose<Real>([&](int i) SAR_ALWAYS_INLINE { return sampleAt(columns, from[i]).re; },
                    [&](int i, Vector<Real> part) SAR_ALWAYS_INLINE { legs[i].re = part; });
    transpose<Real>([&](int i) SAR_ALWAYS_INLINE { return sampleAt(columns, from[i]).im; },
                    [&](int i, Vector<Real> part) SAR_ALWAYS_INLINE { legs[i].im = part; });
    const StridedLegs<Real> line{{}, {re + band * W, im + band * W, rows}};
    butterfly<W, Real>(
        [&](int leg)
            SAR_ALWAYS_INLINE { return leg ? legs[leg] * sampleAt(twiddles, leg - 1) : legs[0]; },
        [&](int leg, Sample<Real> value) SAR_ALWAYS_INLINE { line.store(leg, value); });
  }
}

// Bluestein's convolution. The padded line and its spectrum exist only one group at a time.
template <class Real>
void convolveLine(SarCall *call, const AlongPlan<Real> &plan, Real *re, Real *im, Real *work) {
  constexpr int W = Lanes<Real>;
  const FourStep<Real> &forward = *plan.forward, &backward = *plan.backward;
  const int64_t rows = forward.column->n, columns = forward.row->n, vectors = (plan.n + W - 1) / W;
  Real *bands = work + plan.bandsAt, *backwardBands = work + plan.backwardBandsAt;
  const Lines<Real> line{re, im, W};
  const Real *chirp = plan.chirp, *spectrum = plan.spectrum;
  const int64_t groups = forward.groups;

  storeVector(re + plan.n, Vector<Real>{});
  storeVector(im + plan.n, Vector<Real>{});
  forEachStep(call, plan, work, groups, [=, &plan, &forward](int64_t group, Real *own) {
    const Lines<Real> buffer = Lines<Real>::packed(own + plan.groupsAt);
    for (int64_t row = 0, i = group; row < rows; ++row, i += groups)
      buffer.store(row, i < vectors ? line.load(i) * sampleAt(chirp, i) : Sample<Real>{});
    scramble(*forward.column, buffer, own);
    turnGroup(forward, group, buffer.re, bands);
  });
  forEachStep(call, plan, work, forward.bands, [=, &forward, &backward](int64_t band, Real *own) {
    Lines<Real> bins = Lines<Real>::packed(bands).from(band * forward.bandPitch);
    unscramble(*forward.row, bins, own);
    for (int64_t i = 0; i < columns; ++i)
      bins.store(i, swapped(bins.load(i) * sampleAt(spectrum, band * columns + i)));
    scramble(*backward.column, bins, own);
    turnGroup(backward, band, bins.re, backwardBands);
  });
  forEachStep(call, plan, work, groups, [=, &backward](int64_t group, Real *own) {
    Lines<Real> result = Lines<Real>::packed(backwardBands).from(group * backward.bandPitch);
    unscramble(*backward.row, result, own);
    for (int64_t row = 0, i = group; i < vectors; ++row, i += groups)
      line.store(i, swapped(result.load(row)) * sampleAt(chirp, i));
  });
}

// Without a call, it takes no threads and cannot be stopped.
template <class Real>
void transformAlong(SarCall *call, const AlongPlan<Real> &plan, Real *re, Real *im, Real *work) {
  if (plan.narrow)
    narrowSteps(plan, re, im, work);
  else if (plan.backward)
    convolveLine(call, plan, re, im, work);
  else if (plan.n > 1)
    fourStep(call, plan, re, im, work);
}

} // namespace
} // namespace sar
