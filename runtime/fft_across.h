// The FFT of W lines side by side: in place, depth first, and never reordered.
#pragma once

#include "fft_stages.h"

namespace sar {
namespace {

// Blocks up to this size go through all their stages together. Larger ones make fewer calls, but
// must stay in L1 beside their twiddles.
constexpr int64_t ResidentBytes = 16 << 10;

template <class Real> void raderStage(const Stage<Real> &, const Pass<Real> &, Real *work);
template <class Real> void bluesteinStage(const Stage<Real> &, const Pass<Real> &, Real *work);

template <Twiddling When, class Real>
SAR_INLINE void runStage(const Stage<Real> &stage, const Pass<Real> &pass, Real *work) {
  if (stage.span > 1)
    butterflyStage<When>(stage, pass);
  else if (stage.kind == StageKind::Rader)
    raderStage(stage, pass, work);
  else if (stage.kind == StageKind::Bluestein)
    bluesteinStage(stage, pass, work);
  else
    butterflyStage<Twiddling::None>(stage, pass);
}

// Takes `blocks` adjacent blocks, the first at `position`, through `stage` and all after it.
// Going `Down` scrambles and coming `Up` unscrambles. Between the two, visit(position, count) sees
// each run of samples while it is in L1.
template <bool Down, bool Up, class Real, class Visit>
void descend(const Stage<Real> *stage, const Lines<Real> &lines, int64_t position, int64_t blocks,
             Real *work, const Visit &visit) {
  constexpr int64_t ResidentSamples = ResidentBytes / sizeof(Sample<Real>);
  const int64_t length = stage->radix * stage->span, pitch = length * lines.step;
  const int64_t together = blocks * length <= ResidentSamples ? blocks
                           : length < ResidentSamples         ? ResidentSamples / length
                                                              : 1;
  for (; blocks > 0; blocks -= together, position += together * length) {
    Lines<Real> block = lines.from(position);
    Pass<Real> pass{block, block, smaller(together, blocks), pitch, pitch};
    if (Down)
      runStage<Twiddling::After>(*stage, pass, work);
    if (stage->span > 1)
      descend<Down, Up>(stage + 1, lines, position, pass.blocks * stage->radix, work, visit);
    else
      visit(position, pass.blocks * length);
    if (Up)
      runStage<Twiddling::Before>(*stage, pass, work);
  }
}

constexpr auto NoVisit = [](int64_t, int64_t) {};

// Natural order to scrambled, and back. With `skip` = 1 the caller runs the outermost stage.
template <class Real>
void scramble(const AcrossPlan<Real> &plan, Lines<Real> lines, Real *work, int skip = 0) {
  if (plan.first + skip <= plan.last)
    descend<true, false>(plan.first + skip, lines, 0, skip ? plan.first->radix : 1, work, NoVisit);
}
template <class Real>
void unscramble(const AcrossPlan<Real> &plan, Lines<Real> lines, Real *work, int skip = 0) {
  if (plan.first + skip <= plan.last)
    descend<false, true>(plan.first + skip, lines, 0, skip ? plan.first->radix : 1, work, NoVisit);
}

// A cyclic convolution. Swapping the parts makes the second transform an inverse, and the result
// is left swapped. Returns the sum of the input, which is its first bin.
template <class Real>
Sample<Real> convolve(const AcrossPlan<Real> &plan, Real *samples, const Complex<Real> *spectrum) {
  Real *noWork = nullptr;
  Sample<Real> sum;
  descend<true, true>(plan.first, Lines<Real>::packed(samples), 0, 1, noWork,
                      [=, &sum](int64_t position, int64_t count) {
                        const Lines<Real> bins = Lines<Real>::packed(samples).from(position);
                        const Complex<Real> *factors = spectrum + position;
                        if (position == 0)
                          sum = bins.load(0);
                        for (int64_t i = 0; i < count; ++i)
                          bins.store(i, swapped(bins.load(i) * factors[i]));
                      });
  return sum;
}

template <class Real>
void raderStage(const Stage<Real> &stage, const Pass<Real> &pass, Real *work) {
  const auto [cycle, powers, spectrum] = *stage.rader;
  const int64_t length = cycle->n;
  const Lines<Real> permuted = Lines<Real>::packed(work);
  for (int64_t block = 0; block < pass.blocks; ++block) {
    Lines<Real> from = pass.from.moved(block * pass.fromPitch);
    Lines<Real> to = pass.to.moved(block * pass.toPitch);
    const Sample<Real> first = from.load(0);
    for (int64_t j = 0; j < length; ++j)
      permuted.store(j, from.load(powers[length - j]));
    to.store(0, first + convolve(*cycle, work, spectrum));
    for (int64_t k = 0; k < length; ++k)
      to.store(powers[k], first + swapped(permuted.load(k)));
  }
}

template <class Real>
void bluesteinStage(const Stage<Real> &stage, const Pass<Real> &pass, Real *work) {
  const auto [half, chirp, shift, spectrum] = *stage.bluestein;
  const int64_t n = stage.radix, h = half->n;
  const Lines<Real> even = Lines<Real>::packed(work), odd = even.from(h);
  for (int64_t block = 0; block < pass.blocks; ++block) {
    Lines<Real> from = pass.from.moved(block * pass.fromPitch);
    Lines<Real> to = pass.to.moved(block * pass.toPitch);
    for (int64_t j = 0; j < n; ++j) {
      Sample<Real> value = from.load(j) * chirp[j];
      even.store(j, value);
      odd.store(j, value * shift[j]);
    }
    for (int64_t j = n; j < h; ++j)
      even.store(j, {}), odd.store(j, {});
    convolve(*half, even.re, spectrum);
    convolve(*half, odd.re, spectrum + h);
    for (int64_t j = 0; j < n; ++j)
      to.store(j, swapped(even.load(j) + odd.load(j) * shift[j]) * chirp[j]);
  }
}

template <class Real>
void transformAcross(const AcrossPlan<Real> &plan, Real *samples, Real *work, bool inverse,
                     bool scrambledInput) {
  Lines<Real> lines = Lines<Real>::packed(samples);
  if (inverse)
    lines = {lines.im, lines.re, lines.step};
  if (scrambledInput)
    unscramble(plan, lines, work);
  else
    scramble(plan, lines, work);
}

} // namespace
} // namespace sar
