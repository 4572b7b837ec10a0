// One pass of butterflies over W lines side by side.
#pragma once

#include "fft_plan.h"
#include "simd.h"

namespace sar {
namespace {

// W lines whose samples are `step` reals apart. Exchanging `re` and `im` reverses an FFT's sign.
template <class Real> struct Lines {
  Real *re, *im;
  int64_t step;

  static SAR_INLINE Lines packed(Real *samples) {
    return {samples, samples + Lanes<Real>, 2 * Lanes<Real>};
  }
  SAR_INLINE Lines moved(int64_t reals) const { return {re + reals, im + reals, step}; }
  SAR_INLINE Lines from(int64_t sample) const { return moved(sample * step); }
  SAR_INLINE Lines every(int64_t samples) const { return {re, im, step * samples}; }
  SAR_INLINE Sample<Real> load(int64_t i) const {
    return {loadVector<Real>(re + i * step), loadVector<Real>(im + i * step)};
  }
  SAR_INLINE void store(int64_t i, Sample<Real> value) const {
    storeVector(re + i * step, value.re);
    storeVector(im + i * step, value.im);
  }
};

// A stage runs on `blocks` blocks, which are `fromPitch` and `toPitch` reals apart.
template <class Real> struct Pass {
  Lines<Real> from, to;
  int64_t blocks, fromPitch, toPitch;
};

// Twiddles come after the butterfly when decimating in frequency, and before it in time.
enum class Twiddling { None, After, Before };

// The legs of one butterfly, with their twiddles.
template <class Real, Twiddling When> struct Legs {
  Lines<Real> from, to;
  const Complex<Real> *twiddles;

  SAR_INLINE Sample<Real> load(int64_t leg) const {
    return When == Twiddling::Before && leg ? from.load(leg) * twiddles[leg - 1] : from.load(leg);
  }
  SAR_INLINE void store(int64_t leg, Sample<Real> value) const {
    to.store(leg, When == Twiddling::After && leg ? value * twiddles[leg - 1] : value);
  }
};

template <Twiddling When, class Real, class Body>
SAR_INLINE void forEachButterfly(const Stage<Real> &stage, Pass<Real> pass, Body body) {
  const int64_t span = When == Twiddling::None ? 1 : stage.span, radix = stage.radix;
  const Complex<Real> *twiddles = stage.twiddles;
  for (int64_t j = 0; j < span; ++j)
    for (int64_t block = 0; block < pass.blocks; ++block)
      body(Legs<Real, When>{pass.from.from(j).moved(block * pass.fromPitch).every(span),
                            pass.to.from(j).moved(block * pass.toPitch).every(span),
                            twiddles + j * (radix - 1)});
}

template <int Radix, Twiddling When, class Real>
__attribute__((noinline)) void fixedStage(const Stage<Real> &stage, const Pass<Real> &pass) {
  forEachButterfly<When>(stage, pass, [](Legs<Real, When> legs) SAR_ALWAYS_INLINE {
    Butterfly<Real, Radix>::run([&](int leg) SAR_ALWAYS_INLINE { return legs.load(leg); },
                                [&](int leg, Sample<Real> value)
                                    SAR_ALWAYS_INLINE { legs.store(leg, value); });
  });
}

// Each pair of outputs takes four accumulators.
constexpr int OddPrimeGroup = VectorRegisters == 32 ? 4 : 2;

// The odd-prime butterfly with loops in place of unrolling. A radix of 1 is a copy.
template <Twiddling When, class Real>
__attribute__((noinline)) void oddPrimeStage(const Stage<Real> &stage, const Pass<Real> &pass) {
  const int64_t radix = stage.radix, pairs = radix / 2;
  forEachButterfly<When>(stage, pass, [&](Legs<Real, When> legs) SAR_ALWAYS_INLINE {
    Sample<Real> sums[MaxOddPrime / 2], differences[MaxOddPrime / 2];
    Sample<Real> first = legs.load(0), total = first;
    for (int64_t j = 0; j < pairs; ++j) {
      Sample<Real> a = legs.load(j + 1), b = legs.load(radix - 1 - j);
      sums[j] = a + b, differences[j] = a - b;
      total = total + sums[j];
    }
    legs.store(0, total);
    const Complex<Real> *roots = stage.roots;
    for (int64_t k = 1; k <= pairs; k += OddPrimeGroup) {
      Sample<Real> even[OddPrimeGroup] = {}, odd[OddPrimeGroup] = {};
      for (int64_t j = 0; j < pairs; ++j, roots += OddPrimeGroup) {
        SAR_UNROLL
        for (int i = 0; i < OddPrimeGroup; ++i) {
          even[i] = even[i] + scaled(sums[j], roots[i].re);
          odd[i] = odd[i] + scaled(differences[j], roots[i].im);
        }
      }
      SAR_UNROLL
      for (int i = 0; i < OddPrimeGroup; ++i)
        if (k + i <= pairs) {
          legs.store(k + i, first + even[i] - timesMinusI(odd[i]));
          legs.store(radix - k - i, first + even[i] + timesMinusI(odd[i]));
        }
    }
  });
}

template <Twiddling When, class Real>
void butterflyStage(const Stage<Real> &stage, const Pass<Real> &pass) {
  switch (stage.radix) {
#define SAR_CASE(Radix)                                                                            \
  case Radix:                                                                                      \
    return fixedStage<Radix, When>(stage, pass);
    SAR_FIXED_RADICES(SAR_CASE)
#undef SAR_CASE
  default:
    return oddPrimeStage<When>(stage, pass);
  }
}

} // namespace
} // namespace sar
