#include "cpu/Memory.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "support/Digits.h"

namespace sar {

Type pointerType(MLIRContext *context) {
  context->loadDialect<LLVM::LLVMDialect>();
  return LLVM::LLVMPointerType::get(context);
}

Value addressOf(Builder &b, Value buffer) {
  return b.create<AddressOp>(pointerType(b.getContext()), buffer);
}

Value advance(Builder &b, Value pointer, Value bytes) {
  return b.create<LLVM::GEPOp>(pointer.getType(), b.getI8Type(), pointer, ValueRange(bytes));
}

Value reserveOnStack(Operation *site, Type type, int64_t count) {
  while (!isa<func::FuncOp, omp::ParallelOp>(site))
    site = site->getParentOp();
  Builder b(&site->getRegion(0).front().front());
  return b.create<LLVM::AllocaOp>(pointerType(b.getContext()), type, b.index(count));
}

Value reserveOnStack(Operation *site, int64_t bytes) {
  Value memory = reserveOnStack(site, IntegerType::get(site->getContext(), 8), bytes);
  memory.getDefiningOp<LLVM::AllocaOp>().setAlignment(CacheLine);
  return memory;
}

bool hasSlack(Value pointer) {
  while (auto step = pointer.getDefiningOp<LLVM::GEPOp>())
    pointer = step.getBase();
  if (auto address = pointer.getDefiningOp<AddressOp>())
    return address->getOperand(0).getDefiningOp<AllocOp>();
  auto call = pointer.getDefiningOp<LLVM::CallOp>();
  return call && call.getCallee() == "sar_scratch";
}

// A new version of an argument will lie where that does, if it can.
static DenseI64ArrayAttr givenStrides(Value tensor) {
  while (auto sweep = tensor.getDefiningOp<SweepOp>())
    tensor = sweep.getDests()[cast<OpResult>(tensor).getResultNumber()];
  auto argument = dyn_cast<BlockArgument>(tensor);
  auto kernel = argument ? dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp()) : nullptr;
  return kernel ? kernel.getArgAttrOfType<DenseI64ArrayAttr>(argument.getArgNumber(), StridesAttr)
                : nullptr;
}

bool isStrided(Value array) {
  auto buffer = dyn_cast<MemRefType>(array.getType());
  return buffer ? !buffer.getLayout().isIdentity() : bool(givenStrides(array));
}

SmallVector<int64_t> stridesOf(Value buffer) {
  auto type = cast<ShapedType>(buffer.getType());
  if (auto memory = dyn_cast<MemRefType>(type); isStrided(buffer))
    return llvm::to_vector(memory ? cast<StridedLayoutAttr>(memory.getLayout()).getStrides()
                                  : givenStrides(buffer).asArrayRef());
  SmallVector<int64_t> strides(type.getRank());
  int64_t stride = 1;
  for (int64_t axis : llvm::reverse(llvm::seq(type.getRank()))) {
    strides[axis] = stride;
    if (!ShapedType::isDynamic(stride))
      stride = type.isDynamicDim(axis) ? ShapedType::kDynamic : stride * type.getDimSize(axis);
  }
  return strides;
}

Value strideOf(Builder &b, Value buffer, unsigned axis) {
  int64_t stride = stridesOf(buffer)[axis];
  if (!ShapedType::isDynamic(stride))
    return b.index(stride);
  return b.mul(strideOf(b, buffer, axis + 1), b.size(Extent::of(buffer, axis + 1)));
}

// How many steps on `axis` make one on the axis before, or zero if that is not a whole number.
static int64_t radixOf(ArrayRef<int64_t> strides, size_t axis) {
  bool isKnown = axis && strides[axis] && !ShapedType::isDynamic(strides[axis - 1]);
  return isKnown && strides[axis - 1] % strides[axis] == 0 ? strides[axis - 1] / strides[axis] : 0;
}

SmallVector<Term> termsOf(Value buffer, ValueRange indices) {
  SmallVector<int64_t> strides = stridesOf(buffer);
  SmallVector<Term> terms;
  for (auto [axis, index] : llvm::enumerate(indices))
    if (int64_t radix = radixOf(strides, axis);
        Value whole = radix ? undivided(terms.back().index, index, radix) : Value())
      terms.back() = {whole, unsigned(axis)};
    else
      terms.push_back({index, unsigned(axis)});
  return terms;
}

Values digitsOf(Builder &b, Value flat, ArrayRef<int64_t> strides) {
  Values digits(strides.size());
  for (size_t axis = strides.size() - 1; axis; --axis) {
    Value size = b.index(radixOf(strides, axis));
    digits[axis] = b.rem(flat, size);
    flat = b.div(flat, size);
  }
  return digits[0] = flat, digits;
}

Value offsetOf(Builder &b, Value buffer, ValueRange indices) {
  Value offset = b.index(0);
  for (Term term : termsOf(buffer, indices))
    offset = b.add(offset, b.mul(term.index, strideOf(b, buffer, term.axis)));
  return offset;
}

double estimateBytes(Value array) {
  return estimateCount(shapeOf(array)) * bytesOf(elementOf(array));
}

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

Value read(Builder &b, Type element, Value pointer, Value offset, Value ahead) {
  return b.create<ReadOp>(element, pointer, offset, ahead);
}

WriteOp write(Builder &b, Value value, Value pointer, Value offset, Value ahead) {
  return b.create<WriteOp>(value, pointer, offset, ahead);
}

bool hasRowsEndToEnd(Value array) {
  SmallVector<int64_t> strides = stridesOf(array);
  ArrayRef<int64_t> sizes = cast<ShapedType>(array.getType()).getShape();
  return llvm::all_of(llvm::seq<size_t>(1, sizes.size()), [&](size_t axis) {
    return sizes[axis] > 1 && radixOf(strides, axis) == sizes[axis];
  });
}

SweepOp copyInto(Builder &b, Value source, Value dest) {
  Shape lines = shapeOf(source), length;
  if (!lines.empty())
    length.push_back(lines.pop_back_val());
  SweepOp copy = b.sweep(lines, dest, [&](ValueRange line) {
    b.emit(length, 0, /*unique=*/true, [&](ValueRange along) {
      Values place = concat(line, along);
      return concat(b.load(source, place), place);
    });
  });
  copy->setDiscardableAttr(CopyAttr, b.getUnitAttr());
  return copy;
}

} // namespace sar
