#include "cpu/Indices.h"

#include "cpu/Schedule.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "support/Digits.h"

namespace sar {
namespace {

// With steps up to this, the lanes of a vector can wrap round at most once.
constexpr double LargestStep = 0x1p40;

bool isTame(const Lanes &x, double factor = 1) {
  return std::abs(x.stride * factor) <= LargestStep &&
         std::abs(x.near.step * factor) <= LargestStep;
}

std::optional<Lanes> scaled(VectorBuilder &b, Lanes x, int64_t factor) {
  if (!isTame(x, factor))
    return std::nullopt;
  x.scalar = b.mul(x.scalar, factor);
  x.stride *= factor;
  x.near.step *= factor;
  return x;
}

std::optional<Lanes> sum(VectorBuilder &b, const Lanes &x, const Lanes &y) {
  Lanes::Near near = x.near.steps ? x.near : y.near;
  near.step = x.near.step + y.near.step;
  Lanes total{b.add(x.scalar, y.scalar), x.stride + y.stride, {}, near};
  bool fits = isTame(total) && (!y.near.steps || y.near.steps == near.steps);
  return fits ? std::optional(total) : std::nullopt;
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

// As far as a few steps of its arithmetic show.
bool isMultiple(Value value, int64_t factor, int depth = 4) {
  if (std::optional<int64_t> known = getConstantIntValue(value))
    return *known % factor == 0;
  auto divides = [&](Value operand) { return depth && isMultiple(operand, factor, depth - 1); };
  if (auto product = value.getDefiningOp<arith::MulIOp>())
    return getConstantIntValue(product.getRhs()) && divides(product.getRhs());
  auto sum = value.getDefiningOp<arith::AddIOp>();
  return sum && llvm::all_of(sum->getOperands(), divides);
}

// Consecutive lanes under a small divisor stay near one another, and need only 32 bits.
std::optional<Lanes> dividedNearby(VectorBuilder &b, const Lanes &x, int64_t divisor,
                                   bool isRemainder) {
  // A product may have wrapped round, but that keeps a power of two as a factor.
  bool isInPhase = llvm::isPowerOf2_64(divisor) && isMultiple(x.scalar, divisor);
  int64_t lastLane = b.width - 1 + (isInPhase ? 0 : divisor - 1);
  if (x.stride != 1 || x.near.steps || (isRemainder && divisor > std::min(b.width, b.window())) ||
      (!isRemainder && lastLane / divisor >= b.window()))
    return std::nullopt;
  Value phase = b.rem(x.scalar, b.index(divisor));
  Value lanes = b.broadcast(isInPhase ? b.integer(b.getI32Type(), 0)
                                      : b.create<arith::TruncIOp>(b.getI32Type(), phase));
  Value period = b.integer(lanes.getType(), divisor);
  lanes = b.add(lanes, b.ramp(lanes.getType(), 1));
  if (isRemainder)
    return Lanes{b.index(0), 0, {}, {b.rem(lanes, period), b.index(divisor - 1), 1}};
  Value most = b.div(b.add(phase, b.width - 1), b.index(divisor));
  return Lanes{b.div(x.scalar, b.index(divisor)), 0, {}, {b.div(lanes, period), most, 1}};
}

// Whether no lane, read as unsigned, is above `limit`. Registers are merged before they are
// compared, since LLVM would pack their flags together, at length.
Value noneAbove(VectorBuilder &b, Value vector, Value limit) {
  int lanes = cast<VectorType>(vector.getType()).getNumElements();
  while (limit.getType().isInteger(32) && lanes > b.registerBytes / 4) {
    lanes /= 2;
    vector = b.create<arith::MaxUIOp>(
        b.shuffle(vector, vector, lanes, [](int lane) { return lane; }),
        b.shuffle(vector, vector, lanes, [&](int lane) { return lanes + lane; }));
  }
  limit = b.broadcast(limit);
  limit = b.shuffle(limit, limit, lanes, [](int) { return 0; });
  return b.invert(b.any(b.create<arith::CmpIOp>(arith::CmpIPredicate::ugt, vector, limit)));
}

// `vector` of floats as i32, which every level converts to in one instruction. A lane that does not
// fit becomes INT32_MIN.
Value toWords(VectorBuilder &b, Value vector) {
  Type real = getElementTypeOrSelf(vector), words = b.vectorType(b.getI32Type());
  int count = b.registerBytes / bytesOf(real);
  if (b.registerBytes != 32 || b.width < count) {
    Value fits = b.create<arith::CmpFOp>(arith::CmpFPredicate::OLT, b.create<math::AbsFOp>(vector),
                                         b.real(vector.getType(), -double(INT32_MIN)));
    return b.select(fits, b.create<arith::FPToSIOp>(words, vector), b.integer(words, INT32_MIN));
  }
  StringAttr name =
      b.getStringAttr(real.isF32() ? "llvm.x86.avx.cvtt.ps2dq.256" : "llvm.x86.avx.cvtt.pd2dq.256");
  Values pieces;
  for (int first = 0; first < b.width; first += count)
    pieces.push_back(b.create<LLVM::CallIntrinsicOp>(
                          VectorType::get(count, b.getI32Type()), name,
                          b.shuffle(vector, vector, count, [&](int lane) { return first + lane; }))
                         .getResult(0));
  return b.concatenate(pieces, b.width);
}

Value asIndices(VectorBuilder &b, Value vector) {
  vector = b.create<LLVM::FreezeOp>(vector);
  return isa<FloatType>(getElementTypeOrSelf(vector)) ? toWords(b, vector) : vector;
}

// Whether all of `vector` fits its indices, of which this is the lowest.
Value allFit(VectorBuilder &b, Value vector, Value lowest) {
  return isa<FloatType>(getElementTypeOrSelf(vector))
             ? b.differ(lowest, b.integer(lowest.getType(), INT32_MIN))
             : b.integer(b.getI1Type(), 1);
}

// x, if `conversion` is of select(|x| < limit, x, -limit), the frontend's guard against overflow.
Value guardedBy(Operation *conversion) {
  auto guard = conversion->getOperand(0).getDefiningOp<arith::SelectOp>();
  auto test = guard ? guard.getCondition().getDefiningOp<arith::CmpFOp>() : arith::CmpFOp();
  APFloat limit(0.0), otherwise(0.0);
  bool matches =
      test && test.getPredicate() == arith::CmpFPredicate::OLT &&
      matchPattern(test.getLhs(), m_Op<math::AbsFOp>(matchers::m_Val(guard.getTrueValue()))) &&
      matchPattern(test.getRhs(), m_ConstantFloat(&limit)) &&
      matchPattern(guard.getFalseValue(), m_ConstantFloat(&otherwise)) && otherwise == -limit &&
      limit.convertToDouble() ==
          std::ldexp(1, conversion->getResult(0).getType().getIntOrFloatBitWidth() - 1);
  return matches ? guard.getTrueValue() : Value();
}

Value widened(VectorBuilder &b, Value value) {
  return value.getType().isInteger(64) ? value : b.create<arith::ExtSIOp>(b.getI64Type(), value);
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
    return sum(b, operands[0], *scaled(b, operands[1], -1));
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
  if (mayStretch(op) && operands[1].isUniform())
    return Guess{operands[0], b.differ(operands[1].scalar, b.index(0))};

  auto comparison = dyn_cast<arith::CmpIOp>(op);
  bool clamps = isa<arith::MinSIOp, arith::MaxSIOp, arith::MinUIOp>(op);
  int64_t divisor = operands[1].isUniform() ? divisorOf(op, operands[1].scalar).value_or(0) : 0;
  bool divides = divisor > 0 && divisor <= LargestStep;
  if (!clamps && !divides && !(comparison && isOrdering(comparison.getPredicate())))
    return std::nullopt;

  Lanes x = operands[operands[0].isUniform()];
  auto [low, high] = rangeOf(b, x);
  Value atLow = applyAt(b, op, operands, low), atHigh = applyAt(b, op, operands, high);
  // Neither an overflow nor, for what reads them as unsigned or divides them, a change of sign.
  Value ordered = b.invert(b.less(high, low));
  if (divides || isa<arith::MinUIOp>(op) ||
      (comparison && comparison.getPredicate() >= arith::CmpIPredicate::ult))
    ordered = b.both(ordered, b.less(b.index(-1), low));
  if (comparison)
    return Guess{{atLow}, b.both(ordered, b.equal(atLow, atHigh))};
  if (clamps)
    return Guess{x, b.both(ordered, b.both(b.equal(atLow, low), b.equal(atHigh, high)))};
  // Too many vectors would straddle a multiple of a small divisor.
  if (divisor < 4 * b.width) {
    std::optional<Lanes> near = dividedNearby(b, x, divisor, isRemainder(op));
    return near ? std::optional(Guess{*near, ordered}) : std::nullopt;
  }
  if (!isRemainder(op))
    return Guess{{atLow}, b.both(ordered, b.equal(atLow, atHigh))};
  Value shift = b.sub(atLow, low);
  x.scalar = b.add(x.scalar, shift);
  return Guess{x, b.both(ordered, b.equal(b.sub(atHigh, high), shift))};
}

Value indexSource(Operation *op) {
  if (isa<arith::ExtSIOp>(op) && op->getOperand(0).getType().isInteger(32))
    return op->getOperand(0);
  if (!isa<arith::FPToSIOp>(op))
    return op->getResult(0);
  // Any guess implies the guard.
  Value guarded = guardedBy(op);
  return guarded ? guarded : op->getOperand(0);
}

Value convertGuarded(VectorBuilder &b, Operation *op, function_ref<Value(Value)> vectorOf) {
  Value guarded = isa<arith::FPToSIOp>(op) ? guardedBy(op) : Value();
  return guarded && op->getResult(0).getType().isInteger(32) ? toWords(b, vectorOf(guarded))
                                                             : Value();
}

Value fitInBits(VectorBuilder &b, Value vector, int bits) {
  Value high = b.create<arith::ShRUIOp>(vector, b.integer(vector.getType(), bits));
  return noneAbove(b, b.create<LLVM::BitcastOp>(VectorType::get(2 * b.width, b.getI32Type()), high),
                   b.integer(b.getI32Type(), 0));
}

Value convertNarrowly(VectorBuilder &b, Operation *op, Value vector) {
  Type type = b.vectorType(op->getResult(0).getType()), words = b.vectorType(b.getI32Type());
  vector = b.create<LLVM::FreezeOp>(vector);
  auto convert = [&](Value from) {
    return Values{b.named(op->getName().getStringRef(), from, type)};
  };
  if (isa<arith::FPToSIOp>(op)) {
    Value narrow = toWords(b, vector);
    Value fits =
        noneAbove(b, b.add(narrow, b.integer(words, INT32_MAX)), b.integer(b.getI32Type(), -2));
    return b.branch(
        fits, type, [&] { return Values{b.create<arith::ExtSIOp>(type, narrow)}; },
        [&] { return convert(vector); })[0];
  }
  Value raised = b.add(vector, b.integer(vector.getType(), -int64_t(INT32_MIN)));
  return b.branch(
      fitInBits(b, raised, 32), type,
      [&] { return convert(b.create<arith::TruncIOp>(words, vector)); },
      [&] { return convert(vector); })[0];
}

std::optional<int64_t> smallTableOf(VectorBuilder &b, ReadOp read) {
  auto address = read.getBase().getDefiningOp<AddressOp>();
  auto type = address ? dyn_cast<MemRefType>(address->getOperand(0).getType()) : MemRefType();
  bool isSmall = type && type.hasStaticShape() && type.getLayout().isIdentity() &&
                 type.getNumElements() && type.getNumElements() <= b.window();
  return isSmall ? std::optional(type.getNumElements()) : std::nullopt;
}

Guess guessConsecutive(VectorBuilder &b, Value vector) {
  Value indices = asIndices(b, vector);
  Value first = b.create<LLVM::ExtractElementOp>(indices, b.index(0));
  Value last = b.create<LLVM::ExtractElementOp>(indices, b.index(b.width - 1));
  Value strays = b.sub(indices, b.add(b.broadcast(first), b.ramp(indices.getType(), 1)));
  Value follow = noneAbove(b, strays, b.integer(first.getType(), 0));
  return {{widened(b, first), 1},
          b.both(b.less(first, last), b.both(follow, allFit(b, vector, first)))};
}

Guess guessNear(VectorBuilder &b, Value vector) {
  Value indices = asIndices(b, vector);
  Value first = b.create<LLVM::ExtractElementOp>(indices, b.index(0));
  Value last = b.create<LLVM::ExtractElementOp>(indices, b.index(b.width - 1));
  Value base = b.min(first, last), most = b.sub(b.create<arith::MaxSIOp>(first, last), base);
  Value steps = b.sub(indices, b.broadcast(base));
  Value lieBetween = noneAbove(b, steps, most);
  Value fits = b.create<arith::CmpIOp>(arith::CmpIPredicate::ult, most,
                                       b.integer(most.getType(), b.window()));
  if (base.getType().isInteger(64))
    steps = b.create<arith::TruncIOp>(b.vectorType(b.getI32Type()), steps);
  return {{widened(b, base), 0, {}, {steps, widened(b, most), 1}},
          b.both(fits, b.both(lieBetween, allFit(b, vector, base)))};
}

IndexUses::IndexUses(VectorBuilder &b, LanesOp lanes) {
  lanes.walk([&](ReadOp read) {
    if (smallTableOf(b, read))
      return;
    DenseSet<Value> inputs;
    collect(read.getOffset(), inputs, choices, lanes.getRegion());
    auto sources = llvm::map_range(inputs, [](Value input) { return input.getDefiningOp(); });
    taps += llvm::any_of(sources, llvm::IsaPred<ReadOp, arith::FPToSIOp>);
    if (llvm::any_of(sources,
                     llvm::IsaPred<ReadOp, arith::FPToSIOp, arith::ExtSIOp, arith::ExtUIOp>))
      indirectReads.insert(read);
    offsets.insert_range(inputs);
    for (Operation *op = read->getParentOp(); op != lanes; op = op->getParentOp())
      if (auto branch = dyn_cast<scf::IfOp>(op))
        collect(branch.getCondition(), choices, choices, lanes.getRegion());
  });
}

} // namespace sar
