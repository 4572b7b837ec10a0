// A vector times a constant, which is not applied until a sum can take it in as a multiply-add. In
// an unrolled butterfly all the factors fold, and no plain product is left.
#pragma once

#include "simd.h"

namespace sar {
namespace {

// A butterfly that is nearly all sums would leave the multipliers idle. With `Balances` and AVX-512
// it subtracts with a multiply by 1, to the same result. Sixteen registers have none to hold the 1.
template <class Real, bool Balances> struct Deferred {
  using Factor = double;
  Vector<Real> lanes;
  Factor factor = 1;

  SAR_INLINE Vector<Real> product() const { return lanes * Real(factor); }

  SAR_INLINE Deferred operator*(Factor other) const { return {lanes, factor * other}; }
  SAR_INLINE Deferred operator-() const { return {lanes, -factor}; }
  SAR_INLINE Deferred operator-(Deferred other) const { return *this + -other; }
  // The sum keeps the greater factor, which in the end is the 1 of a butterfly's first leg.
  SAR_INLINE Deferred operator+(Deferred other) const {
    const Factor own = __builtin_fabs(factor), others = __builtin_fabs(other.factor);
    return own > others || (own == others && factor > 0) ? absorb(other) : other.absorb(*this);
  }

private:
  SAR_INLINE Deferred absorb(Deferred other) const {
    const Real ratio = other.factor / factor;
    Vector<Real> ratios = Vector<Real>{} + ratio;
    if (Balances && VectorRegisters == 32 && ratio == -1)
      asm("" : "+v"(ratios));
    else if (ratio == 1 || ratio == -1 || VectorBytes == 16)
      return {lanes + other.lanes * ratios, factor};
    return {__builtin_elementwise_fma(other.lanes, ratios, lanes), factor};
  }
};

} // namespace
} // namespace sar
