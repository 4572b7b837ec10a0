// One pass of butterflies over W lines side by side.
#pragma once

#include "deferred.h"
#include "fft_plan.h"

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

// Hides how a pointer was made. Otherwise the compiler advances one pointer for each leg of a
// butterfly, and keeps most of them on the stack.
template <class T> SAR_INLINE T *opaque(T *pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

// A few bases and a few offsets reach every leg, and fit the registers.
constexpr uint64_t LegsPerBase = 4;

// A stage runs on `blocks` blocks, which are `fromPitch` and `toPitch` reals apart.
template <class Real> struct Pass {
  Lines<Real> from, to;
  int64_t blocks, fromPitch, toPitch;
};

// Twiddles come after the butterfly when decimating in frequency, and before it in time.
enum class Twiddling { None, After, Before };

// The legs of one butterfly of any pass.
template <class Real> struct StridedLegs {
  Lines<Real> from, to;

  static SAR_INLINE StridedLegs first(const Pass<Real> &pass, int64_t span) {
    return {pass.from.every(span), pass.to.every(span)};
  }
  SAR_INLINE StridedLegs moved(int64_t fromReals, int64_t toReals) const {
    return {from.moved(fromReals), to.moved(toReals)};
  }
  SAR_INLINE Sample<Real> load(int64_t leg) const {
    return near(from, leg).load(leg % LegsPerBase);
  }
  SAR_INLINE void store(int64_t leg, Sample<Real> value) const {
    near(to, leg).store(leg % LegsPerBase, value);
  }

private:
  static SAR_INLINE Lines<Real> near(Lines<Real> lines, int64_t leg) {
    lines = {opaque(lines.re), opaque(lines.im), lines.step};
    lines = lines.from(leg - leg % LegsPerBase);
    return {opaque(lines.re), opaque(lines.im), lines.step};
  }
};

// Those of a pass in place over packed samples, which take far fewer instructions to address.
template <class Real, bool Swapped> struct PackedLegs {
  static constexpr int Re = Swapped ? Lanes<Real> : 0, Im = Lanes<Real> - Re;
  Real *at;
  int64_t step;

  static bool suit(const Pass<Real> &pass) {
    return pass.from.re == pass.to.re && pass.to.im - pass.to.re == Im - Re &&
           pass.to.step == 2 * Lanes<Real>;
  }
  static SAR_INLINE PackedLegs first(const Pass<Real> &pass, int64_t span) {
    return {pass.to.re - Re, 2 * Lanes<Real> * span};
  }
  SAR_INLINE PackedLegs moved(int64_t reals, int64_t) const { return {at + reals, step}; }
  SAR_INLINE Sample<Real> load(int64_t leg) const { return near(leg).load(leg % LegsPerBase); }
  SAR_INLINE void store(int64_t leg, Sample<Real> value) const {
    near(leg).store(leg % LegsPerBase, value);
  }

private:
  SAR_INLINE Lines<Real> near(int64_t leg) const {
    Real *base = opaque(opaque(at) + (leg - leg % LegsPerBase) * step);
    return {base + Re, base + Im, step};
  }
};

// Gives body(load, store) each butterfly, with its twiddles folded into one of the two. Blocks are
// the inner loop, because those of a line's outermost stage share cache lines.
template <Twiddling When, class Legs, class Real, class Body>
SAR_INLINE void forEachButterfly(const Stage<Real> &stage, const Pass<Real> &pass, Body body) {
  struct Loop {
    int64_t count, from, to, twiddles;
  };
  const int64_t span = When == Twiddling::None ? 1 : stage.span;
  const Loop overSpan{span, pass.from.step, pass.to.step,
                      When == Twiddling::None ? 0 : stage.radix - 1};
  const Loop overBlocks{pass.blocks, pass.fromPitch, pass.toPitch, 0};
  const bool oneLoop = When != Twiddling::None && pass.blocks == 1;
  const Loop outer = oneLoop ? overBlocks : overSpan, inner = oneLoop ? overSpan : overBlocks;
  Legs first = Legs::first(pass, span);
  const Complex<Real> *firstTwiddles = stage.twiddles;
  for (int64_t i = outer.count; i != 0; --i) {
    Legs legs = first;
    const Complex<Real> *twiddles = firstTwiddles;
    for (int64_t j = inner.count; j != 0; --j) {
      body(
          [&](int64_t leg) SAR_ALWAYS_INLINE {
            Sample<Real> value = legs.load(leg);
            return When == Twiddling::Before && leg ? value * twiddles[leg - 1] : value;
          },
          [&](int64_t leg, Sample<Real> value) SAR_ALWAYS_INLINE {
            legs.store(leg, When == Twiddling::After && leg ? value * twiddles[leg - 1] : value);
          });
      legs = legs.moved(inner.from, inner.to), twiddles += inner.twiddles;
    }
    first = first.moved(outer.from, outer.to), firstTwiddles += outer.twiddles;
  }
}

template <int Radix, class Real, bool Balances = false, class Load, class Store>
SAR_INLINE void butterfly(Load load, Store store) {
  using Part = Deferred<Real, Balances>;
  Butterfly<typename Part::Factor, Radix>::run(
      [&](int leg) SAR_ALWAYS_INLINE {
        const Sample<Real> value = load(leg);
        return Complex<Part>{{value.re}, {value.im}};
      },
      [&](int leg, Complex<Part> value)
          SAR_ALWAYS_INLINE { store(leg, {value.re.product(), value.im.product()}); });
}

template <int Radix, Twiddling When, class Legs, class Real>
__attribute__((noinline)) void fixedStage(const Stage<Real> &stage, const Pass<Real> &pass) {
  constexpr bool IsAllSums = When == Twiddling::None && Radix % 4 == 0 && Radix < 16;
  forEachButterfly<When, Legs>(stage, pass, [](auto load, auto store) SAR_ALWAYS_INLINE {
    butterfly<Radix, Real, IsAllSums>(load, store);
  });
}

// Each pair of outputs takes four accumulators.
constexpr int OddPrimeGroup = VectorRegisters == 32 ? 4 : 2;

// The odd-prime butterfly with loops in place of unrolling. A radix of 1 is a copy.
template <Twiddling When, class Legs, class Real>
__attribute__((noinline)) void oddPrimeStage(const Stage<Real> &stage, const Pass<Real> &pass) {
  const int64_t radix = stage.radix, pairs = radix / 2;
  forEachButterfly<When, Legs>(stage, pass, [&](auto load, auto store) SAR_ALWAYS_INLINE {
    Sample<Real> sums[MaxOddPrime / 2], differences[MaxOddPrime / 2];
    Sample<Real> first = load(0), total = first;
    for (int64_t j = 0; j < pairs; ++j) {
      Sample<Real> a = load(j + 1), b = load(radix - 1 - j);
      sums[j] = a + b, differences[j] = a - b;
      total = total + sums[j];
    }
    store(0, total);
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
          store(k + i, first + even[i] - timesMinusI(odd[i]));
          store(radix - k - i, first + even[i] + timesMinusI(odd[i]));
        }
    }
  });
}

template <Twiddling When, class Legs, class Real>
void stageWithLegs(const Stage<Real> &stage, const Pass<Real> &pass) {
  switch (stage.radix) {
#define SAR_CASE(Radix)                                                                            \
  case Radix:                                                                                      \
    return fixedStage<Radix, When, Legs>(stage, pass);
    SAR_FIXED_RADICES(SAR_CASE)
#undef SAR_CASE
  default:
    return oddPrimeStage<When, Legs>(stage, pass);
  }
}

template <Twiddling When, class Real>
void butterflyStage(const Stage<Real> &stage, const Pass<Real> &pass) {
  if (PackedLegs<Real, false>::suit(pass))
    stageWithLegs<When, PackedLegs<Real, false>>(stage, pass);
  else if (PackedLegs<Real, true>::suit(pass))
    stageWithLegs<When, PackedLegs<Real, true>>(stage, pass);
  else
    stageWithLegs<When, StridedLegs<Real>>(stage, pass);
}

} // namespace
} // namespace sar
