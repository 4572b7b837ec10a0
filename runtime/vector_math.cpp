// The functions of vectors that SLEEF has only in forms several times slower than NumPy's. Each is
// within 3 ulp, and log2, log10, cbrt and pow are exact on round numbers.
// This file is compiled once for each level.
#include "sar_runtime.h"
#include "simd.h"

#include <array>
#include <limits>
#include <numbers>
#include <type_traits>

namespace sar {
namespace {

template <class Real> struct Math {
  using V = Vector<Real>;
  using Limits = std::numeric_limits<Real>;
  static constexpr bool IsSingle = sizeof(Real) == 4;
  using Word = std::conditional_t<IsSingle, uint32_t, uint64_t>;
  using Bits = Vector<Word>;

  static constexpr int Fraction = Limits::digits - 1, Bias = Limits::max_exponent - 1;
  static constexpr Word One = Word(1) << Fraction, Sign = ~(~Word(0) >> 1);
  static constexpr Real Infinity = Limits::infinity(), NaN = Limits::quiet_NaN();
  static constexpr long double Ln2 = std::numbers::ln2_v<long double>;
  static constexpr long double Log2E = std::numbers::log2e_v<long double>;
  static constexpr long double Log10E = std::numbers::log10e_v<long double>;
  // Adding this rounds to a whole number, and leaves that in the low bits.
  static constexpr Real Rounder = 1.5 * One;
  // Enough terms of each series for the interval that its argument is reduced to.
  static constexpr int ExpTerms = IsSingle ? 6 : 12, LogTerms = IsSingle ? 4 : 10;

  //===--- Parts of numbers ---===//

  // An unevaluated sum, for twice the precision.
  struct Wide {
    V high, low;
  };

  static SAR_INLINE V all(Real x) { return x - V{}; }
  static SAR_INLINE V magnitude(V x) { return V(Bits(x) & ~Sign); }
  static SAR_INLINE V withSignOf(V x, V size) { return V(Bits(size) | (Bits(x) & Sign)); }
  static SAR_INLINE V atMost(V x, Real limit) { return all(limit) < x ? all(limit) : x; }
  static SAR_INLINE V atLeast(V x, Real limit) { return all(limit) > x ? all(limit) : x; }
  static SAR_INLINE V rounded(V x) { return x + Rounder - Rounder; }
  static SAR_INLINE V twoToThe(V k) { return V(Bits(k + (Rounder + Bias)) << Fraction); }
  static SAR_INLINE auto isWhole(V size) {
    return size >= Real(One) || size + Real(One) - Real(One) == size;
  }

  // The leading bits of a constant below 1, few enough that a product with an exponent is exact.
  static constexpr Real head(long double x) {
    return (Word(x * (One >> (IsSingle ? 8 : 11)))) / Real(One >> (IsSingle ? 8 : 11));
  }
  // The rest of ln 2, which in double precision lies beyond a long double too.
  static constexpr Real Ln2Tail = Ln2 - head(Ln2) - 1.145835272679873e-20L;

  // For |a| >= |b|, or a = 0.
  static SAR_INLINE Wide sum(V a, V b) { return {a + b, a - (a + b) + b}; }

  static SAR_INLINE Wide product(V a, V b) {
    V high = a * b;
#ifdef __FMA__
    // Hidden, or a later sum could fuse with the product and count its error twice.
    asm("" : "+v"(high));
    return {high, __builtin_elementwise_fma(a, b, -high)};
#else
    constexpr Word Half = ~Word(0) << (Fraction / 2 + 1);
    V a1 = V(Bits(a) & Half), a2 = a - a1, b1 = V(Bits(b) & Half), b2 = b - b1;
    return {high, a1 * b1 - high + a1 * b2 + a2 * b1 + a2 * b2};
#endif
  }

  // The even and odd terms are summed apart, which halves the latency.
  template <int Terms, class Term> static SAR_INLINE V series(V x, Term) {
    static constexpr auto Coefficients = [] {
      std::array<Real, Terms> terms;
      for (int k = 0; k < Terms; ++k)
        terms[k] = Term()(k);
      return terms;
    }();
    V square = x * x, even = all(Coefficients[Terms - 2]), odd = all(Coefficients[Terms - 1]);
    SAR_UNROLL
    for (int k = Terms - 4; k >= 0; k -= 2)
      even = even * square + Coefficients[k], odd = odd * square + Coefficients[k + 1];
    return odd * x + even;
  }

  //===--- Exponentials ---===//

  // exp(r) - 1 - r, for |r| <= ln 2 / 2.
  static SAR_INLINE V expCurve(V r) {
    return r * r * series<ExpTerms>(r, [](int k) {
             long double term = 1;
             for (int factor = 2; factor <= k + 2; ++factor)
               term /= factor;
             return term;
           });
  }

  // A quarter of exp(x) - 1 is still finite where sinh and cosh overflow.
  static SAR_INLINE V quarterExpm1(V x) {
    x = atMost(x, (Bias + 2.25) * Ln2);
    V k = rounded(x * Real(Log2E)), r = x - k * head(Ln2) - k * Ln2Tail, scale = twoToThe(k - 2);
    return scale * (r + expCurve(r)) + (scale - Real(0.25));
  }

  static SAR_INLINE V unlessTiny(V x, V y) { return magnitude(x) < Limits::epsilon() ? x : y; }

  static V expm1(V x) { return unlessTiny(x, 4 * quarterExpm1(atLeast(x, -Fraction))); }

  static V sinh(V x) {
    V u = quarterExpm1(magnitude(x));
    return unlessTiny(x, withSignOf(x, 2 * u + u / (u + Real(0.25)) / 2));
  }

  static V cosh(V x) {
    V u = quarterExpm1(magnitude(x)) + Real(0.25);
    return 2 * u + Real(0.125) / u;
  }

  static V tanh(V x) {
    V u = quarterExpm1(2 * magnitude(x));
    return unlessTiny(x, withSignOf(x, u / (u + Real(0.5))));
  }

  //===--- Logarithms ---===//

  // A positive number as 2^k (1 + f), with 1 + f between the roots of a half and two.
  struct Reduced {
    V k, f;
  };

  static SAR_INLINE Reduced reduced(V x) {
    constexpr Word Lowest = __builtin_bit_cast(Word, std::numbers::sqrt2_v<Real> / 2);
    auto isSubnormal = x < Limits::min();
    Bits bits = Bits(isSubnormal ? x * Real(One) : x) + (Bias * One - Lowest);
    V biased = V((bits >> Fraction) | Bits(all(Rounder)));
    return {biased - (isSubnormal ? all(Rounder + Bias + Fraction) : all(Rounder + Bias)),
            V((bits & (One - 1)) + Lowest) - 1};
  }

  // ln(1 + f) - f, from the series of 2 atanh(s).
  static SAR_INLINE V logCurve(V f) {
    V s = f / (f + 2), square = s * s;
    return s * (square * series<LogTerms>(square, [](int k) { return 2.0L / (2 * k + 3); }) - f);
  }

  // `y` where x is positive and finite, and elsewhere what any logarithm of x is.
  static SAR_INLINE V withinDomain(V x, V y) {
    return x > 0 ? (x < Infinity ? y : x) : (x == 0 ? all(-Infinity) : all(NaN));
  }

  // In the base whose logarithms of e and 2 are given.
  static SAR_INLINE V logarithm(V x, long double ofE, long double ofTwo) {
    auto [k, f] = reduced(x);
    V small = logCurve(f) * Real(ofE) + f * Real(ofE - Real(ofE)) + k * Real(ofTwo - head(ofTwo));
    return withinDomain(x, k * head(ofTwo) + (f * Real(ofE) + small));
  }

  static V log2(V x) { return logarithm(x, Log2E, 1); }
  static V log10(V x) { return logarithm(x, Log10E, Ln2 * Log10E); }

  // ln(1 + x) + doublings * ln 2.
  static SAR_INLINE V doubledLog1p(V x, V doublings) {
    V u = x + 1;
    auto [k, f] = reduced(u);
    k += doublings;
    V small = logCurve(f) + (x - (u - 1)) / u + k * Ln2Tail;
    return withinDomain(u, k * head(Ln2) + (f + small));
  }

  static V log1p(V x) { return unlessTiny(x, doubledLog1p(x, V{})); }

  // Both inverse functions are ln(1 + t + rest), which far out is ln 2t.
  static SAR_INLINE V inverseHyperbolic(V t, V rest) {
    auto isFar = t > 16 * Real(One);
    return doubledLog1p(isFar ? t : t + rest, isFar ? all(1) : V{});
  }

  static V asinh(V x) {
    V rest = x * x / (1 + __builtin_elementwise_sqrt(x * x + 1));
    return unlessTiny(x, withSignOf(x, inverseHyperbolic(magnitude(x), rest)));
  }

  static V acosh(V x) {
    V t = x - 1;
    return t < 0 ? all(NaN) : inverseHyperbolic(t, __builtin_elementwise_sqrt(t * t + 2 * t));
  }

  static V atanh(V x) {
    V size = magnitude(x);
    return unlessTiny(x, withSignOf(x, doubledLog1p(2 * size / (1 - size), V{}) / 2));
  }

  //===--- Powers ---===//

  static V cbrt(V x) {
    // Scaled towards 1, so that no step overflows or loses bits.
    constexpr Real Step = 1 << 20, Cube = Step * Step * Step;
    V size = magnitude(x), a = size * (size > 1 ? all(1 / Cube) : all(Cube));
    Bits third = Bits(a) >> 2;
    SAR_UNROLL
    for (int shift = 2; shift <= 16; shift *= 2)
      third += third >> shift;
    // The reciprocal of the root needs no division. Its first guess is within 4%.
    V r = V(Word((Bias - 0.05) * 4 / 3 * One) - third);
    SAR_UNROLL
    for (int step = 0; step < (IsSingle ? 1 : 2); ++step) {
      V e = 1 - a * r * (r * r);
      r += r * e * (Real(1. / 3) + e * (Real(2. / 9) + e * Real(14. / 81)));
    }
    V y = a * (r * r);
    Wide square = product(y, y), cube = product(square.high, y);
    y -= (cube.high - a + (cube.low + square.low * y)) * (r * r * Real(1. / 3));
    y *= size > 1 ? all(Step) : all(1 / Step);
    return size > 0 && size < Infinity ? withSignOf(x, y) : x;
  }

  // With the dozen more bits that the exponential of a large multiple takes away.
  static SAR_INLINE Wide wideLog(V x) {
    constexpr long double TwoThirds = 2.0L / 3;
    auto [k, f] = reduced(x);
    V inverse = 1 / (f + 2), s = f * inverse;
    Wide back = product(s, f), square = product(s, s), cube = product(square.high, s);
    V lost = (f - 2 * s - back.high - back.low) * inverse;
    Wide cubic = product(cube.high, all(TwoThirds));
    V rest = square.high * series<LogTerms>(square.high, [](int k) { return 2.0L / (2 * k + 5); });
    V low = cube.high * (rest + Real(TwoThirds - Real(TwoThirds))) + cubic.low +
            (cube.low + square.low * s) * Real(TwoThirds) +
            2 * lost * (cube.high * s + square.high + 1);
    Wide fraction = sum(2 * s, cubic.high), total = sum(k * head(Ln2), fraction.high);
    return sum(total.high, low + fraction.low + total.low + k * Ln2Tail);
  }

  static SAR_INLINE V wideExp(Wide z) {
    constexpr Real Beyond = (Bias + Fraction + 8) * Ln2;
    V x = atLeast(atMost(z.high, Beyond), -Beyond), k = rounded(x * Real(Log2E));
    Wide r = sum(x - k * head(Ln2), (x == z.high ? z.low : V{}) - k * Ln2Tail);
    V half = rounded(k / 2);
    return (1 + (r.high + (expCurve(r.high) + r.low))) * twoToThe(half) * twoToThe(k - half);
  }

  static V pow(V x, V y) {
    V size = magnitude(x), count = magnitude(y);
    Wide log = wideLog(size), z = product(withinDomain(size, log.high), y);
    V power = wideExp({z.high, z.low + log.low * y});
    power = y == 0 || (size == 1 && count == Infinity) ? all(1) : power;
    V whole = isWhole(count / 2) ? power : withSignOf(x, power);
    power = isWhole(count) ? whole : x < 0 && x > -Infinity ? all(NaN) : power;
    return x == 1 ? x : power;
  }
};

} // namespace
} // namespace sar

using namespace sar;

#define SAR_FUNCTIONS(P, Real)                                                                     \
  SAR_UNARY(expm1, P, Real)                                                                        \
  SAR_UNARY(sinh, P, Real)                                                                         \
  SAR_UNARY(cosh, P, Real)                                                                         \
  SAR_UNARY(tanh, P, Real)                                                                         \
  SAR_UNARY(log2, P, Real)                                                                         \
  SAR_UNARY(log10, P, Real)                                                                        \
  SAR_UNARY(log1p, P, Real)                                                                        \
  SAR_UNARY(asinh, P, Real)                                                                        \
  SAR_UNARY(acosh, P, Real)                                                                        \
  SAR_UNARY(atanh, P, Real)                                                                        \
  SAR_UNARY(cbrt, P, Real)                                                                         \
  SAR_API Vector<Real> SAR_NAME(sar_pow, P)(Vector<Real> x, Vector<Real> y) {                      \
    return Math<Real>::pow(x, y);                                                                  \
  }
#define SAR_UNARY(name, P, Real)                                                                   \
  SAR_API Vector<Real> SAR_NAME(sar_##name, P)(Vector<Real> x) { return Math<Real>::name(x); }

SAR_FUNCTIONS(f32, float)
SAR_FUNCTIONS(f64, double)
