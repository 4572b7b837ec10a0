#include "cpu/Vectors.h"

#include "cpu/Memory.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace sar {

constexpr int64_t CacheLine = 64;
// Up to this stride, reading the gaps too and shuffling them away beats a gather.
constexpr int64_t WidestSpanStride = 4;

Type storedType(Type type) {
  if (!getElementTypeOrSelf(type).isInteger(1))
    return type;
  Type byte = IntegerType::get(type.getContext(), 8);
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(byte) : byte;
}

Value toStored(Builder &b, Value value) {
  Type stored = storedType(value.getType());
  return stored == value.getType() ? value : b.create<arith::ExtUIOp>(stored, value);
}

Value fromStored(Builder &b, Value stored, Type type) {
  return stored.getType() == type ? stored : b.differ(stored, b.integer(stored.getType(), 0));
}

Type VectorBuilder::vectorType(Type scalar) {
  Type part = VectorType::get(width, partOf(scalar));
  return isa<ComplexType>(scalar) ? LLVM::LLVMStructType::getLiteral(getContext(), {part, part})
                                  : part;
}

Value VectorBuilder::shuffle(Value first, Value second, ArrayRef<int> picks) {
  return create<LLVM::ShuffleVectorOp>(first, second, picks);
}

Value VectorBuilder::broadcast(Value scalar) {
  if (isa<ComplexType>(scalar.getType()))
    return assemble(
        llvm::map_to_vector(split(scalar), [&](Value part) { return broadcast(part); }));
  auto type = cast<VectorType>(vectorType(scalar.getType()));
  if (Attribute constant; matchPattern(scalar, m_Constant(&constant)))
    return create<arith::ConstantOp>(DenseElementsAttr::get(type, constant));
  Value first = create<LLVM::InsertElementOp>(zero(type), scalar, index(0));
  return shuffle(first, first, SmallVector<int>(width, 0));
}

Value VectorBuilder::steps(Type scalar, int64_t stride) {
  SmallVector<Attribute> values;
  for (uint64_t lane : llvm::seq(width))
    values.push_back(scalar.isInteger() ? Attribute(getIntegerAttr(scalar, lane * stride))
                                        : getFloatAttr(scalar, double(lane) * stride));
  return create<arith::ConstantOp>(
      DenseElementsAttr::get(cast<VectorType>(vectorType(scalar)), values));
}

Value VectorBuilder::vector(const Lanes &lanes) {
  if (lanes.vector)
    return lanes.vector;
  Value same = broadcast(lanes.scalar);
  return lanes.stride ? add(same, steps(getI64Type(), lanes.stride)) : same;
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
  return create<LLVM::BitcastOp>(getIntegerType(width), mask);
}

Value VectorBuilder::any(Value mask) {
  return differ(bitsOf(mask), integer(getIntegerType(width), 0));
}

Value VectorBuilder::inFirstActiveLane(const Lanes &lanes, Value mask) {
  if (lanes.isUniform())
    return lanes.scalar;
  Value lane = mask ? create<math::CountTrailingZerosOp>(bitsOf(mask)) : index(0);
  return create<LLVM::ExtractElementOp>(vector(lanes), lane);
}

// The stretch of memory, in parts, that holds the elements of all lanes at a small stride.
struct VectorBuilder::Span {
  Span(Type element, int stride, int width)
      : parts(partCount(element)), stride(stride), width(width),
        first(std::min(0, stride * (width - 1))),
        type(VectorType::get(std::abs(stride) * width * parts, storedType(partOf(element)))) {}

  int slotOf(int lane, int part) const { return (lane * stride - first) * parts + part; }

  // For each slot, what `pick` gives for its lane and part, or `gap`.
  SmallVector<int> slots(int gap, function_ref<int(int, int)> pick) const {
    SmallVector<int> picks(type.getNumElements(), gap);
    for (int lane : llvm::seq(width))
      for (int part : llvm::seq(parts))
        picks[slotOf(lane, part)] = pick(lane, part);
    return picks;
  }

  int parts, stride, width, first;
  VectorType type;
};

static bool fitsSpan(const Lanes &offset) {
  return offset.scalar && offset.stride && std::abs(offset.stride) <= WidestSpanStride;
}

Value VectorBuilder::spanMask(const Span &span, Value mask) {
  if (!mask && std::abs(span.stride) == 1)
    return {};
  Type type = vectorType(getI1Type());
  return shuffle(mask ? mask : integer(type, 1), zero(type),
                 span.slots(width, [](int lane, int) { return lane; }));
}

// `offset` may be a vector, for a vector of pointers.
Value VectorBuilder::pointerTo(Type element, Value base, Value offset) {
  Type result = isa<VectorType>(offset.getType()) ? vectorType(base.getType()) : base.getType();
  return create<LLVM::GEPOp>(result, LLVM::LLVMArrayType::get(getI8Type(), bytesOf(element)), base,
                             offset);
}

void VectorBuilder::prefetch(Type element, Value base, const Lanes &offset, Value ahead,
                             bool forWriting) {
  if (!ahead || offset.stride != 1)
    return;
  constexpr int IntoL2 = 2, Data = 1;
  Value start = pointerTo(element, base, add(offset.scalar, ahead));
  // One more line than the size suggests: NumPy aligns its arrays to only 16 bytes.
  for (int64_t bytes = 0; bytes <= width * bytesOf(element); bytes += CacheLine)
    create<LLVM::Prefetch>(advance(*this, start, index(bytes)), forWriting, IntoL2, Data);
}

Value VectorBuilder::readSpan(Type element, Value base, const Lanes &offset, Value mask) {
  Span span(element, offset.stride, width);
  Value start = pointerTo(element, base, add(offset.scalar, span.first)), all;
  unsigned alignment = bytesOf(partOf(element));
  if (Value slots = spanMask(span, mask))
    all = create<LLVM::MaskedLoadOp>(span.type, start, slots, zero(span.type), alignment);
  else
    all = create<LLVM::LoadOp>(span.type, start, alignment);
  Values result;
  for (int part : llvm::seq(span.parts)) {
    auto picks =
        llvm::map_to_vector(llvm::seq(width), [&](int lane) { return span.slotOf(lane, part); });
    result.push_back(fromStored(*this, shuffle(all, all, picks), vectorType(partOf(element))));
  }
  return assemble(result);
}

Value VectorBuilder::gather(Type element, Value base, Value offsets, Value mask) {
  Value pointers = pointerTo(element, base, offsets);
  Type part = partOf(element);
  auto gatherAs = [&](Type type, Value from) -> Value {
    return create<LLVM::masked_gather>(
        type, from, mask ? mask : integer(vectorType(getI1Type()), 1), zero(type), bytesOf(part));
  };
  if (!isa<ComplexType>(element))
    return fromStored(*this, gatherAs(storedType(vectorType(part)), pointers), vectorType(part));
  if (part.isF64())
    return assemble({gatherAs(vectorType(part), pointers),
                     gatherAs(vectorType(part), advance(*this, pointers, index(bytesOf(part))))});
  Value pairs = create<LLVM::BitcastOp>(VectorType::get(2 * width, part),
                                        gatherAs(vectorType(getF64Type()), pointers));
  auto every = [&](int first) {
    return shuffle(pairs, pairs,
                   llvm::map_to_vector(llvm::seq(width), [&](int i) { return 2 * i + first; }));
  };
  return assemble({every(0), every(1)});
}

void VectorBuilder::scatter(Type element, ValueRange parts, Value base, Value offsets, Value mask) {
  Value pointers = pointerTo(element, base, offsets);
  int64_t partBytes = bytesOf(partOf(element));
  for (auto [number, part] : llvm::enumerate(parts))
    create<LLVM::masked_scatter>(part, advance(*this, pointers, index(number * partBytes)),
                                 mask ? mask : integer(vectorType(getI1Type()), 1), partBytes);
}

Value VectorBuilder::isConsecutive(Value offsets, Value first, Value mask) {
  return invert(any(restrict(mask, differ(offsets, vector({first, 1})))));
}

Value VectorBuilder::read(Type element, Value base, const Lanes &offset, Value ahead, Value mask) {
  prefetch(element, base, offset, ahead, /*forWriting=*/false);
  if (fitsSpan(offset))
    return readSpan(element, base, offset, mask);
  Value offsets = vector(offset);
  if (offset.scalar)
    return gather(element, base, offsets, mask);
  // Shifts, clamps and gentle resampling are consecutive for most vectors.
  Lanes guess{create<LLVM::FreezeOp>(inFirstActiveLane(offset, {})), 1};
  return branch(
      isConsecutive(offsets, guess.scalar, mask), vectorType(element),
      [&] { return Values{read(element, base, guess, ahead, mask)}; },
      [&] { return Values{gather(element, base, offsets, mask)}; })[0];
}

void VectorBuilder::write(Type element, Value value, Value base, const Lanes &offset, Value ahead,
                          Value mask, bool streaming) {
  auto stored =
      llvm::map_to_vector(parts(value), [&](Value part) { return toStored(*this, part); });
  if (!fitsSpan(offset))
    return scatter(element, stored, base, vector(offset), mask);

  Span span(element, offset.stride, width);
  Value start = pointerTo(element, base, add(offset.scalar, span.first));
  Value all = shuffle(stored.front(), stored.back(),
                      span.slots(0, [&](int lane, int part) { return part * width + lane; }));
  unsigned alignment = bytesOf(partOf(element));
  if (Value slots = spanMask(span, mask)) {
    create<LLVM::MaskedStoreOp>(all, start, slots, alignment);
    return;
  }
  int64_t bytes = std::min(width * bytesOf(element), CacheLine);
  Value aligned = integer(getI1Type(), 0);
  if (streaming && bytes >= 16)
    aligned = equal(rem(create<LLVM::PtrToIntOp>(getI64Type(), start), index(bytes)), index(0));
  branch(
      aligned, {},
      [&] {
        create<LLVM::StoreOp>(all, start, bytes, /*isVolatile=*/false, /*isNonTemporal=*/true);
        return Values();
      },
      [&] {
        prefetch(element, base, offset, ahead, /*forWriting=*/true);
        create<LLVM::StoreOp>(all, start, alignment);
        return Values();
      });
}

} // namespace sar
