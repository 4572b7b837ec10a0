#include "cpu/Indices.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace sar {
namespace {

// Products wrap, as the arithmetic that they stand for does.
Lanes scaled(VectorBuilder &b, Lanes x, int64_t factor) {
  x.scalar = b.mul(x.scalar, factor);
  x.stride *= uint64_t(factor);
  x.near.step *= uint64_t(factor);
  return x;
}

std::optional<Lanes> sum(VectorBuilder &b, Lanes x, const Lanes &y) {
  if (x.near.steps && y.near.steps && x.near.steps != y.near.steps)
    return std::nullopt;
  Lanes::Near near = x.near.steps ? x.near : y.near;
  near.step = uint64_t(x.near.step) + y.near.step;
  return Lanes{b.add(x.scalar, y.scalar), int64_t(uint64_t(x.stride) + y.stride), {}, near};
}

struct Range {
  Value low, high;
};

Range rangeOf(VectorBuilder &b, const Lanes &x) {
  Range range{x.scalar, x.scalar};
  auto widen = [&](Value count, int64_t step) {
    Value &end = step < 0 ? range.low : range.high;
    end = b.add(end, b.mul(count, step));
  };
  widen(b.index(b.width - 1), x.stride);
  if (x.near.steps)
    widen(x.near.most, x.near.step);
  return range;
}

// `op` on scalars, with `value` for the operand that varies.
Value applyAt(VectorBuilder &b, Operation *op, ArrayRef<Lanes> operands, Value value) {
  Operation *copy = b.clone(*op);
  copy->setOperands(llvm::map_to_vector(
      operands, [&](const Lanes &x) { return x.isUniform() ? x.scalar : value; }));
  return copy->getResult(0);
}

bool isOrdering(arith::CmpIPredicate predicate) {
  return predicate != arith::CmpIPredicate::eq && predicate != arith::CmpIPredicate::ne;
}

void collect(Value value, DenseSet<Value> &found, DenseSet<Value> &choices, Region &region) {
  SmallVector<std::pair<Value, DenseSet<Value> *>> pending{{value, &found}};
  while (!pending.empty()) {
    auto [next, set] = pending.pop_back_val();
    Operation *op = next.getDefiningOp();
    if (!op || !region.isAncestor(op->getParentRegion()) || !next.getType().isInteger() ||
        !set->insert(next).second || !isa<arith::ArithDialect>(op->getDialect()))
      continue;
    for (Value operand : op->getOperands())
      pending.push_back({operand, operand.getType().isInteger(1) ? &choices : set});
  }
}

} // namespace

std::optional<Lanes> linearResult(VectorBuilder &b, Operation *op, ArrayRef<Lanes> operands) {
  if (llvm::any_of(operands, [](const Lanes &x) { return x.vector; }))
    return std::nullopt;
  if (isa<arith::AddIOp>(op))
    return sum(b, operands[0], operands[1]);
  if (isa<arith::SubIOp>(op))
    return sum(b, operands[0], scaled(b, operands[1], -1));
  if (isa<arith::MulIOp>(op))
    for (int side : {0, 1})
      if (std::optional<int64_t> factor = getConstantIntValue(operands[side].scalar);
          factor && operands[side].isUniform())
        return scaled(b, operands[1 - side], *factor);
  if (isa<arith::SelectOp>(op) && operands[1].stride == operands[2].stride &&
      operands[1].near == operands[2].near) {
    Lanes chosen = operands[1];
    chosen.scalar = b.select(operands[0].scalar, operands[1].scalar, operands[2].scalar);
    return chosen;
  }
  return std::nullopt;
}

std::optional<Guess> guessOneSide(VectorBuilder &b, Operation *op, ArrayRef<Lanes> operands) {
  if (!llvm::all_of(operands, [](const Lanes &x) { return x.isBounded(); }))
    return std::nullopt;
  if (isa<arith::SelectOp>(op) && operands[1].isUniform() != operands[2].isUniform()) {
    Value condition = operands[0].scalar;
    return operands[2].isUniform() ? Guess{operands[1], condition}
                                   : Guess{operands[2], b.invert(condition)};
  }
  if (operands.size() != 2 || operands[0].isUniform() == operands[1].isUniform())
    return std::nullopt;

  auto comparison = dyn_cast<arith::CmpIOp>(op);
  bool clamps = isa<arith::MinSIOp, arith::MaxSIOp>(op);
  bool wraps = isa<arith::RemSIOp, arith::RemUIOp>(op) && operands[1].isUniform() &&
               getConstantIntValue(operands[1].scalar).value_or(0) >= 4 * b.width;
  if (!clamps && !wraps && !(comparison && isOrdering(comparison.getPredicate())))
    return std::nullopt;

  Lanes x = operands[operands[0].isUniform()];
  auto [low, high] = rangeOf(b, x);
  Value atLow = applyAt(b, op, operands, low), atHigh = applyAt(b, op, operands, high);
  // Neither an overflow nor, for what reads them as unsigned or wraps them, a change of sign.
  Value ordered = b.invert(b.less(high, low));
  if (wraps || (comparison && comparison.getPredicate() >= arith::CmpIPredicate::ult))
    ordered = b.both(ordered, b.less(b.index(-1), low));
  if (comparison)
    return Guess{{atLow}, b.both(ordered, b.equal(atLow, atHigh))};
  if (clamps)
    return Guess{x, b.both(ordered, b.both(b.equal(atLow, low), b.equal(atHigh, high)))};
  Value shift = b.sub(atLow, low);
  x.scalar = b.add(x.scalar, shift);
  return Guess{x, b.both(ordered, b.equal(b.sub(atHigh, high), shift))};
}

Guess guessNear(VectorBuilder &b, Value vector) {
  Value outside;
  if (isa<FloatType>(getElementTypeOrSelf(vector))) {
    // Every level converts to 32 bits in one instruction.
    outside = b.create<arith::CmpFOp>(arith::CmpFPredicate::UGE, b.create<math::AbsFOp>(vector),
                                      b.real(vector.getType(), 0x1p30));
    vector = b.create<arith::FPToSIOp>(b.vectorType(b.getI32Type()), vector);
  }
  vector = b.create<LLVM::FreezeOp>(vector);
  Value first = b.create<LLVM::ExtractElementOp>(vector, b.index(0));
  Value last = b.create<LLVM::ExtractElementOp>(vector, b.index(b.width - 1));
  Value base = b.min(first, last), most = b.sub(b.create<arith::MaxSIOp>(first, last), base);
  Value steps = b.sub(vector, b.broadcast(base));
  Value strays = b.create<arith::CmpIOp>(arith::CmpIPredicate::ugt, steps, b.broadcast(most));
  if (outside)
    strays = b.create<arith::OrIOp>(strays, outside);
  if (base.getType().isInteger(32)) {
    base = b.create<arith::ExtSIOp>(b.getI64Type(), base);
    most = b.create<arith::ExtUIOp>(b.getI64Type(), most);
  } else {
    steps = b.create<arith::TruncIOp>(b.vectorType(b.getI32Type()), steps);
  }
  Value fits = b.create<arith::CmpIOp>(arith::CmpIPredicate::ult, most, b.index(b.window()));
  return {{base, 0, {}, {steps, most, 1}}, b.both(fits, b.invert(b.any(strays)))};
}

IndexUses::IndexUses(LanesOp lanes) {
  lanes.walk([&](ReadOp read) {
    collect(read.getOffset(), offsets, choices, lanes.getRegion());
    for (Operation *op = read->getParentOp(); op != lanes; op = op->getParentOp())
      if (auto branch = dyn_cast<scf::IfOp>(op))
        collect(branch.getCondition(), choices, choices, lanes.getRegion());
  });
}

} // namespace sar
