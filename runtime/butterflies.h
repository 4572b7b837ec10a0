// Short DFTs with the kernel exp(-2 pi i jk / N), on any value type: a real, or a vector of them.
// The opposite sign is the same DFT with the real and imaginary parts swapped on both sides.
// This is C++14 with no library, because HLS output includes it too.
#pragma once

#define SAR_ALWAYS_INLINE __attribute__((always_inline))
#define SAR_INLINE inline SAR_ALWAYS_INLINE
#define SAR_UNROLL _Pragma("unroll")

namespace sar {

template <class V> struct Complex {
  V re, im;
};

template <class V> SAR_INLINE Complex<V> operator+(Complex<V> a, Complex<V> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class V> SAR_INLINE Complex<V> operator-(Complex<V> a, Complex<V> b) {
  return {a.re - b.re, a.im - b.im};
}
// By value, a scalar `b` would arrive packed in one register, and be taken apart with shuffles.
template <class V, class U> SAR_INLINE Complex<V> operator*(Complex<V> a, const Complex<U> &b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
template <class V, class Real> SAR_INLINE Complex<V> scaled(Complex<V> a, Real factor) {
  return {a.re * factor, a.im * factor};
}
template <class V> SAR_INLINE Complex<V> swapped(Complex<V> a) { return {a.im, a.re}; }
template <class V> SAR_INLINE Complex<V> timesMinusI(Complex<V> a) { return {a.im, -a.re}; }

// exp(-2 pi i k / n) for 0 <= k < n. Exact at the quarter turns, and usable at compile time.
constexpr Complex<long double> unitRoot(long long k, long long n) {
  constexpr long double QuarterTurn = 1.57079632679489661923132169163975144L;
  constexpr int TaylorTerms = 10; // enough for 64 bits within an eighth of a turn
  long long quarters = (8 * k + n) / (2 * n);
  long double angle = QuarterTurn * (4 * k - quarters * n) / n, cosine = 1, sine = 1;
  for (int term = 2 * TaylorTerms; term > 0; term -= 2) {
    cosine = 1 - cosine * (angle * angle / (term * (term - 1)));
    sine = 1 - sine * (angle * angle / (term * (term + 1)));
  }
  Complex<long double> root{cosine, -sine * angle};
  for (; quarters > 0; --quarters)
    root = Complex<long double>{root.im, -root.re};
  return root;
}

template <class Real, int N> struct UnitRoots {
  Complex<Real> at[N];
  constexpr UnitRoots() : at() {
    for (int k = 0; k < N; ++k)
      at[k] = Complex<Real>{Real(unitRoot(k, N).re), Real(unitRoot(k, N).im)};
  }
};

// a * exp(-2 pi i k / N), for a k that is constant after unrolling.
template <class Real, int N, class V> SAR_INLINE Complex<V> rotated(Complex<V> a, int k) {
  static constexpr UnitRoots<Real, N> roots;
  if (k == 0)
    return a;
  if (4 * k == N)
    return timesMinusI(a);
  if (8 * k == N)
    return scaled(a + timesMinusI(a), roots.at[k].re);
  if (8 * k == 3 * N)
    return scaled(a - timesMinusI(a), roots.at[k].re);
  return a * roots.at[k];
}

// The length of the first of the two DFTs that make up one of length n, or 1 for a prime.
constexpr int innerLength(int n) {
  if (n > 4 && n % 4 == 0)
    return 4;
  for (int factor = 2; factor < n; ++factor)
    if (n % factor == 0)
      return factor;
  return 1;
}

constexpr bool coprime(int a, int b) { return b == 0 ? a == 1 : coprime(b, a % b); }

// `run` calls load(j) once for each input, and only then store(k, value) for each output. Loading
// late and storing early keeps the fewest values alive. `Real` is the type of the constants.
template <class Real, int N, int A = innerLength(N)> struct Butterfly {
  static constexpr int B = N / A;
  // Coprime lengths need no twiddles between them, only other index maps (Good and Thomas).
  static constexpr bool Coprime = coprime(A, B);

  static constexpr int input(int a, int b) { return Coprime ? (a * B + b * A) % N : a * B + b; }
  static constexpr int output(int a, int b) {
    return Coprime ? (a * UnitA + b * UnitB) % N : a + b * A;
  }
  // The multiple of `step` that leaves the remainder 1.
  static constexpr int unit(int step, int modulus) {
    int multiple = step;
    while (Coprime && multiple % modulus != 1)
      multiple += step;
    return multiple;
  }
  static constexpr int UnitA = unit(B, A), UnitB = unit(A, B);

  template <class Load, class Store> static SAR_INLINE void run(Load load, Store store) {
    using Value = decltype(load(0));
    Value middle[A][B];
    SAR_UNROLL
    for (int b = 0; b < B; ++b)
      Butterfly<Real, A>::run([&](int a) SAR_ALWAYS_INLINE { return load(input(a, b)); },
                              [&](int a, Value value) SAR_ALWAYS_INLINE {
                                middle[a][b] = rotated<Real, N>(value, Coprime ? 0 : a * b);
                              });
    SAR_UNROLL
    for (int a = 0; a < A; ++a)
      Butterfly<Real, B>::run([&](int b) SAR_ALWAYS_INLINE { return middle[a][b]; },
                              [&](int b, Value value)
                                  SAR_ALWAYS_INLINE { store(output(a, b), value); });
  }
};

// An odd prime: inputs j and N - j share a cosine, and a sine but for its sign.
template <class Real, int N> struct Butterfly<Real, N, 1> {
  template <class Load, class Store> static SAR_INLINE void run(Load load, Store store) {
    using Value = decltype(load(0));
    static constexpr UnitRoots<Real, N> roots;
    Value first = load(0), total = first, sums[N / 2 + 1], differences[N / 2 + 1];
    SAR_UNROLL
    for (int j = 1; j <= N / 2; ++j) {
      Value a = load(j), b = load(N - j);
      sums[j] = a + b, differences[j] = a - b;
      total = total + sums[j];
    }
    store(0, total);
    SAR_UNROLL
    for (int k = 1; k <= N / 2; ++k) {
      Value even = first + scaled(sums[1], roots.at[k].re);
      Value odd = scaled(differences[1], roots.at[k].im);
      SAR_UNROLL
      for (int j = 2; j <= N / 2; ++j) {
        even = even + scaled(sums[j], roots.at[j * k % N].re);
        odd = odd + scaled(differences[j], roots.at[j * k % N].im);
      }
      store(k, even - timesMinusI(odd));
      store(N - k, even + timesMinusI(odd));
    }
  }
};

template <class Real> struct Butterfly<Real, 2, 1> {
  template <class Load, class Store> static SAR_INLINE void run(Load load, Store store) {
    auto a = load(0), b = load(1);
    store(0, a + b);
    store(1, a - b);
  }
};

} // namespace sar
