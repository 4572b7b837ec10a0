#include "cpu/Division.h"

#include "cpu/Indices.h"
#include "cpu/Runtime.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "support/Digits.h"

namespace sar {
namespace {

int bitsIn(Value value) { return getElementTypeOrSelf(value).getIntOrFloatBitWidth(); }

Value asItIs(VectorBuilder &b, Operation *op, Value x, Value y) {
  return b.named(op->getName().getStringRef(), {x, y}, x.getType());
}

// A quotient that is not whole is further from the next integer than a float with half as many
// bits again can round.
Value quotientOfReals(VectorBuilder &b, Operation *op, Value x, Value y) {
  Type reals = b.vectorType(bitsIn(x) <= 16 ? b.getF32Type() : b.getF64Type());
  if (roundsToZero(op))
    return b.create<arith::FPToSIOp>(x.getType(),
                                     b.create<arith::DivFOp>(b.create<arith::SIToFPOp>(reals, x),
                                                             b.create<arith::SIToFPOp>(reals, y)));
  return b.create<arith::FPToUIOp>(x.getType(),
                                   b.create<arith::DivFOp>(b.create<arith::UIToFPOp>(reals, x),
                                                           b.create<arith::UIToFPOp>(reals, y)));
}

// Unsigned lanes over one scalar, by a multiplier that LLVM works out before the loop (Granlund and
// Montgomery, 1994).
Value unsignedQuotient(VectorBuilder &b, Value x, Value scalar) {
  Value divisor = b.create<arith::ExtUIOp>(b.getI64Type(), scalar);
  Value log = b.sub(b.index(64), b.create<math::CountLeadingZerosOp>(b.add(divisor, -1)));
  Value excess = b.sub(b.create<arith::ShLIOp>(b.index(1), log), divisor);
  Value multiplier = b.add(b.div(b.create<arith::ShLIOp>(excess, b.index(bitsIn(x))), divisor), 1);
  Value firstShift = b.min(log, b.index(1));
  auto inLanes = [&](Value wide) {
    return b.broadcast(b.create<arith::TruncIOp>(scalar.getType(), wide));
  };
  // LLVM would widen it before the loop, and then miss that only the high half is wanted.
  Value high = b.create<arith::MulUIExtendedOp>(x, inLanes(opaque(b, multiplier))).getHigh();
  Value sum = b.add(high, b.create<arith::ShRUIOp>(b.sub(x, high), inLanes(firstShift)));
  return b.create<arith::ShRUIOp>(sum, inLanes(b.sub(log, firstShift)));
}

Value quotientByScalar(VectorBuilder &b, Operation *op, Value x, Value scalar) {
  if (!roundsToZero(op))
    return unsignedQuotient(b, x, scalar);
  Value size = unsignedQuotient(b, b.create<math::AbsIOp>(x), b.create<math::AbsIOp>(scalar));
  Value sign = b.create<arith::ShRSIOp>(b.create<arith::XOrIOp>(x, b.broadcast(scalar)),
                                        b.integer(x.getType(), bitsIn(x) - 1));
  return b.sub(b.create<arith::XOrIOp>(size, sign), sign);
}

// Of up to 32 bits. `divisor` is a vector, or a scalar for all the lanes.
Value divideWords(VectorBuilder &b, Operation *op, Value x, Value divisor) {
  bool isShared = !isa<VectorType>(divisor.getType());
  Value y = isShared ? b.broadcast(divisor) : divisor;
  // LLVM finds the multiplier for a constant itself.
  if (matchPattern(y, m_Constant()))
    return asItIs(b, op, x, y);
  Value quotient = isShared ? quotientByScalar(b, op, x, divisor) : quotientOfReals(b, op, x, y);
  return isRemainder(op) ? b.sub(x, b.mul(quotient, y)) : quotient;
}

// Whether the lanes of an operand of 64 bits can be divided in 32.
Value isSmall(VectorBuilder &b, Operation *op, Value vector) {
  Value raised = b.add(vector, b.integer(vector.getType(), roundsToZero(op) ? 1 << 30 : 0));
  return fitInBits(b, raised, 31);
}

} // namespace

Value divideLanes(VectorBuilder &b, Operation *op, Value dividend, Value divisor) {
  if (bitsIn(dividend) < 64)
    return divideWords(b, op, dividend, divisor);
  bool isShared = !isa<VectorType>(divisor.getType());
  Value divisors = isShared ? b.broadcast(divisor) : divisor;
  if (isShared && llvm::isPowerOf2_64(getConstantIntValue(divisor).value_or(0)))
    return asItIs(b, op, dividend, divisors);

  dividend = b.create<LLVM::FreezeOp>(dividend);
  Type type = dividend.getType(), words = b.vectorType(b.getI32Type());
  return b.branch(
      b.both(isSmall(b, op, dividend), isSmall(b, op, divisors)), type,
      [&] {
        Value narrow = b.createOrFold<arith::TruncIOp>(isShared ? b.getI32Type() : words, divisor);
        Value result = divideWords(b, op, b.create<arith::TruncIOp>(words, dividend), narrow);
        return Values{b.create<arith::ExtSIOp>(type, result)};
      },
      [&] { return Values{asItIs(b, op, dividend, divisors)}; })[0];
}

} // namespace sar
