#include "support/Digits.h"

namespace sar {

bool isDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(op);
}

bool isRemainder(Operation *op) { return isa<arith::RemSIOp, arith::RemUIOp, arith::AndIOp>(op); }

std::optional<int64_t> divisorOf(Operation *op, Value right) {
  bool shifts = isa<arith::ShRSIOp, arith::ShRUIOp>(op);
  if (!isDivision(op) && !shifts && !isa<arith::AndIOp>(op))
    return std::nullopt;
  std::optional<int64_t> constant = getConstantIntValue(right ? right : op->getOperand(1));
  if (!constant || isDivision(op))
    return constant;
  if (*constant < 0 || *constant >= (shifts ? 62 : INT64_MAX))
    return std::nullopt;
  int64_t power = shifts ? int64_t(1) << *constant : *constant + 1;
  return llvm::isPowerOf2_64(power) ? std::optional(power) : std::nullopt;
}

bool roundsToZero(Operation *op) { return isa<arith::DivSIOp, arith::RemSIOp>(op); }

Value undivided(Value quotient, Value remainder, int64_t radix) {
  Operation *div = quotient.getDefiningOp(), *rem = remainder.getDefiningOp();
  bool rejoins = div && rem && divisorOf(div) == radix && divisorOf(rem) == radix &&
                 !isRemainder(div) && isRemainder(rem) && roundsToZero(div) == roundsToZero(rem) &&
                 div->getOperand(0) == rem->getOperand(0);
  return rejoins ? div->getOperand(0) : Value();
}

} // namespace sar
