#include "fft_costs.h"

#include "support.h"

#include <cmath>
#include <initializer_list>

namespace sar {
namespace {

// Estimates for stages that run in L1, with twiddles. Sixteen registers make the larger radices
// spill.
struct RadixCost {
  int radix;
  double with32Registers, with16Registers;
};
constexpr RadixCost RadixCosts[] = {{16, 4.4, 5.3}, {15, 4.8, 6.4}, {12, 4.0, 5.0}, {10, 3.9, 4.6},
                                    {9, 4.0, 4.6},  {8, 3.4, 3.9},  {7, 3.8, 4.2},  {6, 3.2, 3.3},
                                    {5, 3.2, 3.3},  {4, 2.8, 2.8},  {3, 2.7, 2.7},  {2, 2.5, 2.5}};

// The last stage has no twiddles, which saves most for the largest radix.
constexpr double TwiddleCost = 1.0;
// A looped odd-prime butterfly is quadratic in its radix.
constexpr double OddPrimeBaseCost = 5.0, OddPrimeCostPerLeg = 0.5;
// The products and copies around the transforms of a convolution, for each padded sample.
constexpr double ConvolutionCost = 6.0;
// Of starting the transforms inside one convolution, which short ones notice.
constexpr double RaderCallCost = 200.0;
// Of twiddling and transposing between the two rounds of a line.
constexpr double TurnCost = 6.0;
// Of starting one transform of a group or a band.
constexpr double CallCost = 30.0;

// Legs a multiple of this apart share a set of the L1 cache, and more than its ways evict each
// other.
constexpr int64_t CacheWayBytes = 4096, CacheWays = 8;
constexpr double ConflictCost = 3.0;
// A group or band pays for each doubling beyond this size.
constexpr double ResidentBytes = 16 << 10, SpillCost = 1.0;

// Padded lengths are tried up to this factor, within which there is always one.
constexpr double MaxPadding = 1.25;

// Calls visit(m) for the numbers from `least` up that have no prime factor above 7.
template <class Visit> void forEachSmooth(int64_t least, Visit visit) {
  const int64_t most = int64_t(least * MaxPadding) + 1;
  for (int64_t sevens = 1; sevens <= most; sevens *= 7)
    for (int64_t fives = sevens; fives <= most; fives *= 5)
      for (int64_t threes = fives; threes <= most; threes *= 3) {
        int64_t m = threes;
        while (m < least)
          m *= 2;
        if (m <= most)
          visit(m);
      }
}

int64_t smallestFactor(int64_t n) {
  for (int64_t factor = 2; factor * factor <= n; ++factor)
    if (n % factor == 0)
      return factor;
  return n;
}

} // namespace

double FftCosts::fixedStageCost(int radix, int64_t span) const {
  double cost = 0;
  for (const RadixCost &entry : RadixCosts)
    if (entry.radix == radix)
      cost = registers == 32 ? entry.with32Registers : entry.with16Registers;
  if (span == 1)
    return cost - TwiddleCost * (radix - 1) / radix;
  bool conflicts = radix > CacheWays && span * sampleBytes % CacheWayBytes == 0;
  return cost + (conflicts ? ConflictCost : 0);
}

// For a length that no fixed radix divides.
FftCosts::Choice FftCosts::primeStage(int64_t n) {
  if (n == 1)
    return {n, 1, StageKind::OddPrime, OddPrimeBaseCost};
  int64_t half = halfConvolution(n);
  Choice best{n, n, StageKind::Bluestein, (2 * across(half).cost + ConvolutionCost) * 2 * half / n};
  auto consider = [&](int64_t radix, StageKind kind, double cost) {
    if (cost < best.cost)
      best = {n, radix, kind, cost};
  };
  const int64_t prime = smallestFactor(n);
  if (prime <= MaxOddPrime)
    consider(prime, StageKind::OddPrime,
             OddPrimeBaseCost + OddPrimeCostPerLeg * prime +
                 (prime < n ? across(n / prime).cost : 0));
  if (prime == n && !convolves(n - 1))
    consider(n, StageKind::Rader, 2 * across(n - 1).cost + ConvolutionCost + RaderCallCost / n);
  return best;
}

bool FftCosts::convolves(int64_t n) {
  const Choice choice = across(n);
  if (choice.radix < n)
    return convolves(n / choice.radix);
  return choice.kind == StageKind::Rader || choice.kind == StageKind::Bluestein;
}

FftCosts::Choice FftCosts::across(int64_t n) {
  constexpr uint64_t GoldenRatio = 0x9e3779b97f4a7c15;
  Choice &remembered = memo[n * GoldenRatio >> (64 - MemoBits)];
  if (remembered.n == n)
    return remembered;
  Choice best{n, 0, StageKind::Fixed, INFINITY};
  auto consider = [&](int radix) {
    if (n % radix)
      return;
    double cost = fixedStageCost(radix, n / radix) + (radix < n ? across(n / radix).cost : 0);
    // Of equal costs, the first stands: small radices go outermost, where strides are long.
    if (cost < best.cost - 1e-9)
      best.radix = radix, best.cost = cost;
  };
#define SAR_CONSIDER(Radix) consider(Radix);
  SAR_FIXED_RADICES(SAR_CONSIDER)
#undef SAR_CONSIDER
  return remembered = best.radix ? best : primeStage(n);
}

int64_t FftCosts::halfConvolution(int64_t n) {
  int64_t best = 0;
  double least = INFINITY;
  forEachSmooth(n, [&](int64_t half) {
    if (double cost = (2 * across(half).cost + ConvolutionCost) * half; cost < least)
      best = half, least = cost;
  });
  return best;
}

// The best matrix of exactly n elements whose sides are multiples of `unit`.
FftCosts::Shape FftCosts::bestShape(int64_t n, int64_t unit) {
  auto roundCost = [&](int64_t length, int64_t count) {
    double spill = std::fmax(0, std::log2(length * sampleBytes / ResidentBytes));
    return ceilDiv(count, lanes) * (CallCost + length * (across(length).cost + SpillCost * spill));
  };
  Shape best{0, 0, INFINITY};
  auto consider = [&](int64_t rows, int64_t columns) {
    // Stores of a band must not overlap each other.
    if (rows < lanes && columns > 1)
      return;
    double tiles = ceilDiv(rows, lanes) * ceilDiv(columns, lanes);
    double cost = roundCost(rows, columns) + roundCost(columns, rows) + tiles * lanes * TurnCost;
    if (cost < best.cost)
      best = {rows, columns, cost};
  };
  for (int64_t side = unit; side * side <= n; side += unit)
    if (n % (side * unit) == 0) {
      consider(side, n / side);
      consider(n / side, side);
    }
  return best;
}

FftCosts::Shape FftCosts::along(int64_t n) {
  Shape best = bestShape(n, 1);
  if (const int64_t rows = n / lanes; n % lanes == 0 && rows >= lanes && n < SharedLength)
    if (double cost = rows * (across(rows).cost + TurnCost); cost < best.cost)
      best = {rows, lanes, cost, true};
  int64_t rough = n;
  for (int64_t prime : {2, 3, 5, 7})
    while (rough % prime == 0)
      rough /= prime;
  if (rough == 1)
    return best;
  const int64_t tile = lanes * lanes;
  forEachSmooth(ceilDiv(2 * n - 1, tile), [&](int64_t tiles) {
    Shape padded = bestShape(tiles * tile, lanes);
    padded.cost = 2 * padded.cost + ConvolutionCost * tiles * lanes;
    if (padded.cost < best.cost)
      best = padded;
  });
  return best;
}

} // namespace sar
