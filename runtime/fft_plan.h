// What the planner, which is compiled once, tells the transforms of each level. Every table is for
// the sign -1. A "sample" is real[2][W]: one complex value for each lane.
#pragma once

#include "butterflies.h"
#include "sar_runtime.h"

namespace sar {

// The radices that have an unrolled butterfly.
#define SAR_FIXED_RADICES(X) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(12) X(15) X(16)

// Larger primes are always convolved. This also sizes the stack of the odd-prime stage.
constexpr int MaxOddPrime = 127;

enum class StageKind { Fixed, OddPrime, Rader, Bluestein };

template <class Real> struct AcrossPlan;

// A DFT of prime length n as a cyclic convolution of length n - 1, between two permutations.
template <class Real> struct Rader {
  const AcrossPlan<Real> *cycle;
  const int32_t *powers;         // [n]: those of a generator modulo n, from the 0th
  const Complex<Real> *spectrum; // [n - 1]: scrambled, over n - 1
};

// A DFT of length n as a cyclic convolution of length 2h >= 2n, between two products with a chirp.
// Half of its input is zero and half of its output unused, so it runs as two of length h.
template <class Real> struct Bluestein {
  const AcrossPlan<Real> *half;
  const Complex<Real> *chirp;    // [n]
  const Complex<Real> *shift;    // [n]: exp(-2 pi i j / 2h), which selects the odd bins
  const Complex<Real> *spectrum; // [2][h]: the even and the odd bins, each scrambled, over 2h
};

// One pass over a block of radix * span samples: `span` butterflies, with legs `span` apart.
template <class Real> struct Stage {
  StageKind kind;
  int64_t radix, span;
  const Complex<Real> *twiddles; // [span][radix - 1], or null in the last stage
  const Complex<Real> *roots;    // OddPrime: [output group][input][output in the group]
  // Only the last stage is ever a convolution, and the plan inside one has none.
  const Rader<Real> *rader;
  const Bluestein<Real> *bluestein;
};

template <class Real> struct AcrossPlan : SarFftPlan {
  int64_t n;
  const Stage<Real> *first, *last; // from the longest span to a span of 1
};

// A line as a row-major matrix. Its columns are transformed W at a time, twiddled, and transposed
// into bands of W rows. Those are transformed in turn, and give the result in natural order.
template <class Real> struct FourStep {
  const AcrossPlan<Real> *column, *row;
  int64_t groups, bands;          // of W columns, and of W rows
  int64_t groupPitch, bandPitch;  // in samples
  int64_t batch;                  // how many groups or bands move through the line together
  const int32_t *columnPositions; // `positionOf`, padded to whole tiles with a spare position
  const int32_t *rowPositions;
  // Samples, [group][row]. A long line has those of the first group only, and the other groups
  // multiply them by `groupTwiddles`, which are [group][row] too.
  const Real *twiddles;
  const Complex<Real> *groupTwiddles;
};

// The same for a matrix of W columns. They are one group, and a band is one butterfly.
template <class Real> struct NarrowSteps {
  const AcrossPlan<Real> *column;
  const int32_t *positions; // as `columnPositions`
  const Real *twiddles;     // samples, [band][column], but for the first column
};

// A line this long repays threads, and polls. Those need a matrix of many groups.
constexpr int64_t SharedLength = 3 << 14;

template <class Real> struct AlongPlan : SarFftPlan {
  int64_t n;
  const NarrowSteps<Real> *narrow; // if not null, in place of all the other plans and tables
  const FourStep<Real> *forward;
  // Null unless the line is convolved (Bluestein). `forward` then has the padded length, and this
  // has its two factors exchanged, so that each band of one is a group of the other.
  const FourStep<Real> *backward;
  const Real *chirp;    // samples, in natural order
  const Real *spectrum; // samples, [band][column]
  // Where the parts of `work` start, in reals. The stages' own work comes first. Each thread has
  // its own of all that precedes the bands.
  int64_t groupsAt, bandsAt, backwardBandsAt;
};

// What the planner knows of an instruction-set level.
template <class Real> struct Level {
  int lanes, registers;
  int oddPrimeGroup; // how many pairs of outputs the odd-prime stage accumulates at once
  void (*across)(const AcrossPlan<Real> &, Real *lines, Real *work, bool inverse, bool scrambled);
  void (*along)(SarCall *, const AlongPlan<Real> &, Real *re, Real *im, Real *work);
};

// Cached. On failure they fail the call and give null.
template <class Real> const SarFftPlan *planAcross(SarCall *, const Level<Real> &, int64_t n);
template <class Real> const SarFftPlan *planAlong(SarCall *, const Level<Real> &, int64_t n);

} // namespace sar
