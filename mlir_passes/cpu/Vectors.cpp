#include "cpu/Vectors.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace sar {

Type VectorBuilder::vectorType(Type scalar) {
  Type part = VectorType::get(width, partOf(scalar));
  return isa<ComplexType>(scalar) ? LLVM::LLVMStructType::getLiteral(getContext(), {part, part})
                                  : part;
}

Value VectorBuilder::shuffle(Value first, Value second, int size, function_ref<int(int)> pick) {
  return create<LLVM::ShuffleVectorOp>(first, second, llvm::map_to_vector(llvm::seq(size), pick));
}

Value VectorBuilder::broadcast(Value scalar) {
  if (isa<ComplexType>(scalar.getType()))
    return assemble(
        llvm::map_to_vector(split(scalar), [&](Value part) { return broadcast(part); }));
  auto type = cast<VectorType>(vectorType(scalar.getType()));
  if (Attribute constant; matchPattern(scalar, m_Constant(&constant)))
    return create<arith::ConstantOp>(DenseElementsAttr::get(type, constant));
  Value first = create<LLVM::InsertElementOp>(zero(type), scalar, index(0));
  return shuffle(first, first, width, [](int) { return 0; });
}

Value VectorBuilder::ramp(Type type, int64_t stride) {
  auto vector = cast<VectorType>(type);
  Type scalar = vector.getElementType();
  SmallVector<Attribute> values;
  for (uint64_t lane : llvm::seq(vector.getNumElements()))
    values.push_back(scalar.isInteger() ? Attribute(getIntegerAttr(scalar, lane * stride))
                                        : getFloatAttr(scalar, double(lane) * stride));
  return create<arith::ConstantOp>(DenseElementsAttr::get(vector, values));
}

Value VectorBuilder::vector(const Lanes &lanes) {
  if (lanes.vector)
    return lanes.vector;
  Value sum = broadcast(lanes.scalar);
  Type type = sum.getType();
  if (lanes.stride)
    sum = add(sum, ramp(type, lanes.stride));
  if (lanes.near.steps)
    sum = add(sum, mul(lanes.near.most ? create<arith::ExtUIOp>(type, lanes.near.steps)
                                       : lanes.near.steps,
                       integer(type, lanes.near.step)));
  return sum;
}

// Only AVX-512 converts vectors of 64-bit integers.
Value VectorBuilder::toDoubles(const Lanes &lanes) {
  Type type = vectorType(getF64Type());
  // The high bits are added last, so that the result is rounded only once.
  auto bits = [&](int64_t mask) {
    return broadcast(create<arith::SIToFPOp>(getF64Type(), both(lanes.scalar, index(mask))));
  };
  constexpr int64_t LowBits = UINT32_MAX;
  Value sum = bits(LowBits);
  if (lanes.stride)
    sum = create<arith::AddFOp>(sum, ramp(type, lanes.stride));
  if (lanes.near.steps)
    sum = create<arith::AddFOp>(
        sum, create<arith::MulFOp>(create<arith::SIToFPOp>(type, lanes.near.steps),
                                   real(type, lanes.near.step)));
  return create<arith::AddFOp>(sum, bits(~LowBits));
}

Value VectorBuilder::zero(Type vector) { return create<LLVM::ZeroOp>(vector); }

Values VectorBuilder::parts(Value vector) {
  if (isa<VectorType>(vector.getType()))
    return {vector};
  return {createOrFold<LLVM::ExtractValueOp>(vector, 0),
          createOrFold<LLVM::ExtractValueOp>(vector, 1)};
}

Value VectorBuilder::assemble(ValueRange parts) {
  if (parts.size() == 1)
    return parts[0];
  Value pair = zero(vectorType(ComplexType::get(getElementTypeOrSelf(parts[0]))));
  for (auto [number, part] : llvm::enumerate(parts))
    pair = create<LLVM::InsertValueOp>(pair, part, number);
  return pair;
}

Value VectorBuilder::blend(Value mask, Value ifSet, Value ifClear) {
  if (!mask)
    return ifSet;
  Values blended;
  for (auto [set, clear] : llvm::zip(parts(ifSet), parts(ifClear)))
    blended.push_back(create<LLVM::SelectOp>(mask, set, clear));
  return assemble(blended);
}

// A select, unlike an `and`, ignores poison in the lanes that are off.
Value VectorBuilder::restrict(Value mask, Value condition) {
  return blend(mask, condition, zero(condition.getType()));
}

Value VectorBuilder::bitsOf(Value mask) {
  int lanes = cast<VectorType>(mask.getType()).getNumElements();
  return create<LLVM::BitcastOp>(getIntegerType(lanes), mask);
}

Value VectorBuilder::maskOf(Value bits) {
  return create<LLVM::BitcastOp>(vectorType(getI1Type()),
                                 width < 64 ? create<arith::TruncIOp>(getIntegerType(width), bits)
                                            : bits);
}

Value VectorBuilder::any(Value mask) {
  Value bits = bitsOf(mask);
  return differ(bits, integer(bits.getType(), 0));
}

static Value asIndex(Builder &b, Value count) {
  return count.getType().isInteger(64) ? count : b.create<arith::ExtUIOp>(b.getI64Type(), count);
}

Value VectorBuilder::firstActiveLane(Value mask) {
  return asIndex(*this, create<math::CountTrailingZerosOp>(bitsOf(mask)));
}

Value VectorBuilder::countActiveLanes(Value mask) {
  return asIndex(*this, create<math::CtPopOp>(bitsOf(mask)));
}

Value VectorBuilder::inFirstActiveLane(const Lanes &lanes, Value mask) {
  if (lanes.isUniform())
    return lanes.scalar;
  return create<LLVM::ExtractElementOp>(vector(lanes), mask ? firstActiveLane(mask) : index(0));
}

} // namespace sar
