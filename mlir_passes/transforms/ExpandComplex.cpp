// After this pass complex numbers are only made, taken apart and moved.
#include "Passes.h"
#include "support/Analysis.h"
#include "support/Builder.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cfloat>

namespace sar {
#define GEN_PASS_DEF_EXPANDCOMPLEX
#include "Passes.h.inc"

namespace {

// Chebyshev fits in z = r * r for |r| <= 1/2, highest power first: of sin(pi r) / r and of
// (cos(pi r) - 1) / z. Each is good to a fraction of an ulp.
constexpr double SineF32[] = {0.07765591227601387, -0.5982904112834275, 2.550077386528912,
                              -5.167710076668315, 3.1415926400772034};
constexpr double CosineF32[] = {-0.024627111595228457, 0.23507436832239592, -1.3352399607008951,
                                4.0587114146834375, -4.934802196986985};
constexpr double SineF64[] = {7.697826768224191e-07, -2.1903497074626018e-05, 0.0004662998161898394,
                              -0.007370430505916944, 0.0821458865731029,      -0.5992645293189447,
                              2.5501640398773007,    -5.167712780049969,      3.141592653589793};
constexpr double CosineF64[] = {
    4.166399462726949e-06, -0.00010458286368326585, 0.001929562652479866, -0.02580689002587539,
    0.2353306302721577,    -1.3352627688518803,     4.058712126416736,    -4.934802200544679};
// Fits for |r| <= 1: of sqrt(2) sin(pi r / 2) / r and of sqrt(2) cos(pi r / 2).
constexpr double HalfSine[] = {-0.00611224585, 0.112307467, -0.913413682, 2.22143134};
constexpr double HalfCosine[] = {0.00120789871, -0.029417726, 0.358706658, -1.74471009, 1.4142133};
// 1 / pi, and what a double and a float leave of it.
constexpr double InversePi = 0.3183098861837907, InversePiRestF64 = -1.9678676675182486e-17;
constexpr double InversePiRestF32 = InversePi - float(InversePi);
// Adding these leaves a whole number in the lowest bits.
constexpr double IntegerShiftF64 = 0x1.8p52, IntegerShiftF32 = 0x1.8p23;

// The sign of a zero seldom outlasts a sum, whose terms would take twice as long to get it right.
bool isOnlySummed(ScaleOp scale) {
  auto map = dyn_cast_or_null<MapOp>(enclosingArrayOp(scale));
  return llvm::all_of(scale->getUsers(), llvm::IsaPred<complex::AddOp, complex::SubOp>) ||
         (map && llvm::any_of(map->getUsers(), llvm::IsaPred<ReduceOp, FftOp>));
}

class Expander : public Builder {
public:
  Expander(Operation *op, bool hasFma) : Builder(op), hasFma(hasFma) {}

  // Null if `op` is not to be expanded.
  Value expand(Operation *op) {
    auto parts = [&](unsigned operand) { return split(op->getOperand(operand)); };
    auto each = [&](function_ref<Value(Value, unsigned)> part) {
      Values z = parts(0);
      return join({part(z[0], 0), part(z[1], 1)});
    };
    return TypeSwitch<Operation *, Value>(op)
        .Case([&](complex::AddOp) {
          return each([&](Value x, unsigned i) { return plus(x, parts(1)[i]); });
        })
        .Case([&](complex::SubOp) {
          return each([&](Value x, unsigned i) { return minus(x, parts(1)[i]); });
        })
        .Case([&](complex::NegOp) { return each([&](Value x, unsigned) { return negate(x); }); })
        .Case([&](complex::ConjOp) {
          return each([&](Value x, unsigned i) { return i ? negate(x) : x; });
        })
        .Case([&](ScaleOp scale) {
          if (scale.getPromotes() && !isOnlySummed(scale))
            return join(promotedProduct(parts(0), scale.getFactor()));
          return each([&](Value x, unsigned) { return times(x, scale.getFactor()); });
        })
        .Case([&](CastOp cast) {
          return each([&](Value x, unsigned) { return convert(x, partOf(cast.getType())); });
        })
        .Case([&](complex::MulOp) { return join(product(parts(0), parts(1))); })
        .Case([&](math::FmaOp fma) {
          return hasFma ? Value() : multiplyAdd(fma.getA(), fma.getB(), fma.getC());
        })
        .Case([&](complex::AbsOp) { return magnitude(parts(0)); })
        .Case([&](PhasorOp op) { return phasor(op); })
        .Default([](Operation *) { return Value(); });
  }

private:
  Value like(Value x, double value) { return real(x.getType(), value); }
  Value plus(Value x, Value y) { return create<arith::AddFOp>(x, y); }
  Value minus(Value x, Value y) { return create<arith::SubFOp>(x, y); }
  Value times(Value x, Value y) { return create<arith::MulFOp>(x, y); }
  Value negate(Value x) { return create<arith::NegFOp>(x); }
  Value nearest(Value x) { return create<math::RoundEvenOp>(x); }
  Value absolute(Value x) { return create<math::AbsFOp>(x); }
  Value below(Value x, Value y) { return create<arith::CmpFOp>(arith::CmpFPredicate::OLT, x, y); }

  // Explicit, so that an expression which is computed twice gives the same bits twice.
  Value multiplyAdd(Value x, Value y, Value z) {
    return hasFma ? create<math::FmaOp>(x, y, z) : plus(times(x, y), z);
  }

  Values product(const Values &x, const Values &y) {
    return {multiplyAdd(x[0], y[0], negate(times(x[1], y[1]))),
            multiplyAdd(x[0], y[1], times(x[1], y[0]))};
  }

  // A zero with the sign of a part stands for their product, which might be NaN.
  Values promotedProduct(const Values &z, Value factor) {
    auto zeroLike = [&](Value x) { return create<math::CopySignOp>(like(x, 0), x); };
    return {multiplyAdd(z[0], factor, negate(zeroLike(z[1]))),
            multiplyAdd(z[1], factor, zeroLike(z[0]))};
  }

  // Scales by a power of two where the squares would overflow or underflow.
  Value magnitude(const Values &z) {
    bool single = z[0].getType().isF32();
    double limit = single ? 0x1p50 : 0x1p500, scale = single ? 0x1p90 : 0x1p700;
    Value x = absolute(z[0]), y = absolute(z[1]), sum = plus(x, y);
    Value large = below(like(x, limit), sum), small = below(sum, like(x, 1 / limit));
    auto factor = [&](double ifLarge) {
      return select(large, like(x, ifLarge), select(small, like(x, 1 / ifLarge), like(x, 1)));
    };
    Value down = factor(1 / scale), u = times(x, down), v = times(y, down);
    Value root = times(create<math::SqrtOp>(multiplyAdd(u, u, times(v, v))), factor(scale));
    // An infinite part outweighs a NaN.
    Value largest = like(x, single ? FLT_MAX : DBL_MAX);
    Value infinite = create<arith::OrIOp>(below(largest, x), below(largest, y));
    return select(infinite, like(x, INFINITY), root);
  }

  Value polynomial(Value z, ArrayRef<double> coefficients) {
    Value sum = like(z, coefficients.front());
    for (double coefficient : coefficients.drop_front())
      sum = multiplyAdd(sum, z, like(z, coefficient));
    return sum;
  }

  // Doubling half the angle takes fewer steps than restoring a sign, and is good to 3e-6.
  Value doubledPhasor(Value halfTurns) {
    Value r = multiplyAdd(nearest(times(halfTurns, like(halfTurns, 0.5))), like(halfTurns, -2),
                          halfTurns);
    Value z = times(r, r), sine = times(polynomial(z, HalfSine), r);
    return join(
        {multiplyAdd(negate(sine), sine, like(r, 1)), times(sine, polynomial(z, HalfCosine))});
  }

  // With phase = pi (k + r), the phasor is (-1)^k (cos(pi r) + i sin(pi r)). Only the reduction
  // needs more precision than the result, from a wider phase or from a fused multiply-add.
  Value phasor(PhasorOp op) {
    Type part = partOf(op.getType());
    bool single = part.isF32(), inRadians = !op.getInHalfTurns();
    if (!inRadians && op.getPhase().getType().isF32() && single)
      return doubledPhasor(op.getPhase());
    Value x = single && hasFma ? op.getPhase() : convert(op.getPhase(), getF64Type());
    bool singlePhase = x.getType().isF32();
    Value halfTurns = inRadians ? times(x, like(x, InversePi)) : x;
    Value k, r;
    if (inRadians && hasFma && x.getType() == part) {
      Value lost = multiplyAdd(x, like(x, single ? InversePiRestF32 : InversePiRestF64),
                               multiplyAdd(x, like(x, InversePi), negate(halfTurns)));
      // Whole turns go first, since what the product lost may itself be several.
      Value rest = multiplyAdd(nearest(times(halfTurns, like(x, 0.5))), like(x, -2), halfTurns);
      k = nearest(plus(rest, lost));
      r = plus(minus(rest, k), lost);
    } else {
      k = nearest(halfTurns);
      r = minus(halfTurns, k);
    }
    r = convert(r, part);

    Type bits = getIntegerType(single ? 32 : 64);
    Value parity =
        create<arith::BitcastOp>(getIntegerType(singlePhase ? 32 : 64),
                                 plus(k, like(k, singlePhase ? IntegerShiftF32 : IntegerShiftF64)));
    if (parity.getType() != bits)
      parity = create<arith::TruncIOp>(bits, parity);
    Value sign = create<arith::ShLIOp>(parity, integer(bits, single ? 31 : 63));
    auto withSign = [&](Value value) -> Value {
      Value flipped = create<arith::XOrIOp>(create<arith::BitcastOp>(bits, value), sign);
      return create<arith::BitcastOp>(part, flipped);
    };
    Value z = times(r, r);
    Value cosine = polynomial(z, single ? ArrayRef(CosineF32) : ArrayRef(CosineF64));
    Value sine = polynomial(z, single ? ArrayRef(SineF32) : ArrayRef(SineF64));
    return join({withSign(multiplyAdd(cosine, z, like(z, 1))), withSign(times(sine, r))});
  }

  bool hasFma;
};

struct ExpandComplex : impl::ExpandComplexBase<ExpandComplex> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().getBody().walk([&](Operation *op) {
      if (Value expanded = Expander(op, hasFma).expand(op)) {
        op->getResult(0).replaceAllUsesWith(expanded);
        op->erase();
      }
    });
  }
};

} // namespace
} // namespace sar
