// The functions of vectors that SLEEF has only in forms several times slower than NumPy's. Each is
// within 3 ulp, and log2, log10, cbrt and pow are exact on round numbers.
// This file is compiled once for each level.
#include "sar_runtime.h"
#include "simd.h"

#include <array>
#include <bit>
#include <immintrin.h>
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

  // Whether every lane is at least `low`, which is positive, and below `high`.
  static SAR_INLINE bool allBetween(V x, Real low, Real high) {
    Word first = __builtin_bit_cast(Word, low), last = __builtin_bit_cast(Word, high);
    return !__builtin_reduce_or(Bits(x) - first >= last - first);
  }

  // The leading bits of a constant below 1, few enough that a product with an exponent is exact.
  static constexpr Real head(long double x) {
    return (int64_t(x * (One >> (IsSingle ? 8 : 11)))) / Real(One >> (IsSingle ? 8 : 11));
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

  // c - a b, where the two nearly cancel.
  static SAR_INLINE V remainder(V c, V a, V b) {
#ifdef __FMA__
    return __builtin_elementwise_fma(-a, b, c);
#else
    Wide exact = product(a, b);
    return c - exact.high - exact.low;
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
  template <int Terms = ExpTerms> static SAR_INLINE V expCurve(V r) {
    return r * r * series<Terms>(r, [](int k) {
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

  // A positive number as 2^k (1 + f), with 1 + f from the number whose bits are `Lowest` to twice
  // that.
  struct Reduced {
    V k, f;
    Bits pastLowest;
  };

  static constexpr Word RootOfHalf = __builtin_bit_cast(Word, std::numbers::sqrt2_v<Real> / 2);

  // Of x / 2^shift, for a normal x.
  template <Word Lowest> static SAR_INLINE Reduced reduced(V x, V shift) {
    Bits bits = Bits(x) + (Bias * One - Lowest);
    V biased = V((bits >> Fraction) | Bits(all(Rounder)));
    return {biased - (shift + (Rounder + Bias)), V((bits & (One - 1)) + Lowest) - 1, bits};
  }

  template <Word Lowest = RootOfHalf> static SAR_INLINE Reduced reduced(V x) {
    auto isSubnormal = x < Limits::min();
    return reduced<Lowest>(isSubnormal ? x * Real(One) : x, isSubnormal ? all(Fraction) : V{});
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
    auto [k, f, _] = reduced(x);
    V small = logCurve(f) * Real(ofE) + f * Real(ofE - Real(ofE)) + k * Real(ofTwo - head(ofTwo));
    return withinDomain(x, k * head(ofTwo) + (f * Real(ofE) + small));
  }

  static V log2(V x) { return logarithm(x, Log2E, 1); }
  static V log10(V x) { return logarithm(x, Log10E, Ln2 * Log10E); }

  // ln(1 + x) + doublings * ln 2.
  static SAR_INLINE V doubledLog1p(V x, V doublings) {
    V u = x + 1;
    auto [k, f, _] = reduced(u);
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

  // For a positive number far enough from the limits that no step overflows or loses bits.
  static SAR_INLINE V plainCbrt(V a) {
    // The reciprocal of the root needs no division. A third of the leading 32 bits gives it to 4%.
    constexpr float Offset = (Bias - 0.05) * 4 / 3 * (One >> (IsSingle ? 0 : 32));
    auto words = __builtin_convertvector(Vector<int32_t>(a), Vector<float>);
    V r = V(__builtin_convertvector(Offset - words * (1.f / 3), Vector<int32_t>));
    V e = 1 - a * r * (r * r);
    r += r * e * (Real(1. / 3) + e * (Real(2. / 9) + e * Real(14. / 81)));
    if (!IsSingle) {
      e = 1 - a * r * (r * r);
      r += r * e * (Real(1. / 3) + e * Real(2. / 9));
    }
    V y = a * (r * r);
    Wide square = product(y, y);
    return y + (remainder(a, square.high, y) - square.low * y) * (r * r * Real(1. / 3));
  }

  static V cbrt(V x) {
    constexpr Real Step = One;
    constexpr Real Low = Limits::min() * Step * 16, High = 1 / Low;
    V size = magnitude(x);
    if (allBetween(size, Low, High)) [[likely]]
      return withSignOf(x, plainCbrt(size));
    V scale = size < Low ? all(Step) : size < High ? all(1) : all(1 / Step);
    V y = plainCbrt(size * (scale * scale * scale)) / scale;
    return size > 0 && size < Infinity ? withSignOf(x, y) : x;
  }

  // A power takes its logarithm and its exponential from tables that fill two registers of AVX-512.
  static constexpr int Entries = 128 / sizeof(Real), EntryBits = std::countr_zero(Word(Entries));
  static constexpr Word EntryWidth = One / Entries;
  // This puts 1 in the middle of an entry.
  static constexpr Word FirstEntry = Bias * One - One / 2 - EntryWidth / 2;
  struct Tables {
    alignas(CacheLineBytes) Real inverse[Entries], logHigh[Entries], logLow[Entries],
        expHigh[Entries], expLow[Entries];
  };

  static constexpr __float128 preciseLog(__float128 x) {
    __float128 s = (x - 1) / (x + 1), total = 0;
    for (int k = 61; k > 0; k -= 2)
      total = total * s * s + __float128(2) / k;
    return total * s;
  }

  static constexpr Tables tables() {
    Tables made;
    for (int j = 0; j < Entries; ++j) {
      long double low = __builtin_bit_cast(Real, FirstEntry + j * EntryWidth),
                  high = __builtin_bit_cast(Real, FirstEntry + (j + 1) * EntryWidth), inverse = 0;
      // Near enough to a reciprocal, and with few enough bits, that inverse * x - 1 is exact.
      for (int steps = 2 * Entries; !inverse; steps /= 2) {
        long double rough = int(2 / (low + high) * steps + 0.5L) / (long double)steps;
        long double most = (low < 1 ? 1.0L : 2.0L) / steps;
        inverse = rough == 1 || (rough * high - 1 < most && 1 - rough * low < most) ? rough : 0;
      }
      __float128 log = -preciseLog(inverse), exp = 1;
      for (int k = 30; k > 0; --k)
        exp = 1 + exp * preciseLog(2) * j / Entries / k;
      made.inverse[j] = inverse;
      made.logHigh[j] = head(log), made.logLow[j] = log - made.logHigh[j];
      made.expHigh[j] = exp, made.expLow[j] = exp - made.expHigh[j];
    }
    return made;
  }

  // Only the low bits of each index count.
  static SAR_INLINE V lookUp(const Real *table, Bits index) {
#ifdef __AVX512F__
    V first = loadVector<Real>(table), second = loadVector<Real>(table + Lanes<Real>);
    if constexpr (IsSingle)
      return _mm512_permutex2var_ps(first, __m512i(index), second);
    else
      return _mm512_permutex2var_pd(first, __m512i(index), second);
#else
#ifdef __AVX2__
    if constexpr (IsSingle) {
      auto from = [&](int first) SAR_ALWAYS_INLINE {
        return V(_mm256_permutevar8x32_ps(loadVector<Real>(table + first), __m256i(index)));
      };
      auto isOdd = (index & 8) != 0;
      return (index & 16) != 0 ? (isOdd ? from(24) : from(16)) : (isOdd ? from(8) : from(0));
    }
#endif
    V found;
    index &= Entries - 1;
    SAR_UNROLL
    for (int lane = 0; lane < Lanes<Real>; ++lane)
      found[lane] = table[index[lane]];
    return found;
#endif
  }

  // With the dozen more bits that the exponential of a large multiple takes away.
  static SAR_INLINE Wide wideLog(Reduced x) {
    static constexpr Tables Of = tables();
    Bits entry = x.pastLowest >> (Fraction - EntryBits);
    V r = -remainder(all(1), V((x.pastLowest & (One - 1)) + FirstEntry), lookUp(Of.inverse, entry));
    V half = r / 2, curved = r - half * r;
    Wide total = sum(x.k * head(Ln2) + lookUp(Of.logHigh, entry), curved);
    V rest = series<IsSingle ? 4 : 12>(r, [](int k) { return (k % 2 ? -1.0L : 1.0L) / (k + 3); });
    V low = x.k * Ln2Tail + lookUp(Of.logLow, entry) + remainder(r - curved, half, r) + total.low;
    return {total.high, r * r * r * rest + low};
  }

  // Near enough to choose an entry. In single precision that need not wait for the low part.
  static SAR_INLINE V roughly(Wide log) { return IsSingle ? log.high : log.high + log.low; }

  // A number as 2^k times a fraction, with k in the low bits of a word.
  struct Scaled {
    V fraction;
    Bits k;
  };

  // exp(y log), whose argument is about z.
  static SAR_INLINE Scaled wideExp(V y, Wide log, V z) {
    static constexpr Tables Of = tables();
    constexpr Real Head = head(Ln2 / Entries), Tail = preciseLog(2) / Entries - Head;
    V shifted = z * Real(Log2E * Entries) + Rounder, steps = shifted - Rounder;
    V r = (y * log.low - steps * Tail) - remainder(steps * Head, y, log.high);
    V high = lookUp(Of.expHigh, Bits(shifted)), low = lookUp(Of.expLow, Bits(shifted));
    return {high + (high * (r + expCurve<IsSingle ? 4 : 6>(r)) + low), Bits(shifted) >> EntryBits};
  }

  static V pow(V x, V y) {
    if (!allBetween(x, Limits::min(), Infinity)) [[unlikely]]
      return anyPow(x, y);
    Wide log = wideLog(reduced<FirstEntry>(x, V{}));
    V z = y * roughly(log);
    if (__builtin_reduce_or(!(magnitude(z) < Real((Bias - 2) * Ln2)))) [[unlikely]]
      return anyPow(x, y);
    auto [fraction, k] = wideExp(y, log, z);
    return V(Bits(fraction) + (k << Fraction));
  }

  // Also for a base of any sign or size, and a result near the limits or past them.
  [[gnu::noinline]] static V anyPow(V x, V y) {
    constexpr Real Beyond = (Bias + Fraction + 8) * Ln2;
    V size = magnitude(x), count = magnitude(y);
    Wide log = wideLog(reduced<FirstEntry>(size));
    V z = atLeast(atMost(y * withinDomain(size, roughly(log)), Beyond), -Beyond);
    auto fits = magnitude(z) < Beyond;
    auto [fraction, k] = wideExp(fits ? y : z, {fits ? log.high : all(1), fits ? log.low : V{}}, z);
    Bits half = k >> 1;
    V power = fraction * V((half + Bias) << Fraction) * V((k - half + Bias) << Fraction);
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
