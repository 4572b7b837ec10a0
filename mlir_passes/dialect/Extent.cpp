#include "dialect/Extent.h"

#include "llvm/ADT/TypeSwitch.h"

namespace sar {

Extent Extent::of(Value size) {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return *constant;
  auto dim = size.getDefiningOp<DimOp>();
  if (!dim)
    return {size, -1};
  Extent extent = of(dim.getSource(), dim.getAxis());
  if (extent.axis >= 0 && !extent.asked && isa<MemRefType>(extent.source.getType()))
    extent.asked = size;
  return extent;
}

Extent Extent::of(Value array, unsigned axis) {
  auto type = cast<ShapedType>(array.getType());
  if (!type.isDynamicDim(axis))
    return type.getDimSize(axis);
  auto result = dyn_cast<OpResult>(array);
  if (!result)
    return {array, int(axis)};
  return TypeSwitch<Operation *, Extent>(result.getOwner())
      .Case<MapOp, EmptyOp, AllocOp>(
          [&](auto op) { return of(op.getDynamicSizes()[type.getDynamicDimIndex(axis)]); })
      .Case<FftOp, ScanOp, SortOp, ArgsortOp, ScatterOp, StoreOp>(
          [&](Operation *op) { return of(op->getOperand(0), axis); })
      .Case([&](ReduceOp op) { return of(op.getInput(), axis + (axis >= op.getAxis())); })
      .Case([&](SweepOp op) { return of(op.getDests()[result.getResultNumber()], axis); })
      .Default([&](Operation *) { return Extent(array, int(axis)); });
}

int64_t Extent::estimate() const {
  if (isStatic())
    return size;
  // Segments, with the elements in each, are to count as many as the line that was cut.
  auto parts = axis < 0 ? source.getDefiningOp<arith::DivUIOp>() : nullptr;
  int64_t divisor = parts ? getConstantIntValue(parts.getRhs()).value_or(1) : 1;
  return llvm::divideCeil(TypicalDynamicSize, std::max<int64_t>(divisor, 1));
}

OpFoldResult Extent::fold(DimOp dim) const {
  if (isStatic())
    return mlir::Builder(dim).getI64IntegerAttr(size);
  if (axis < 0 || asked)
    return asked ? asked : source;
  if (dim.getSource() == source)
    return {};
  dim.getSourceMutable().set(source);
  dim.setAxis(axis);
  return dim.getResult();
}

Value Extent::materialize(ImplicitLocOpBuilder &builder) const {
  if (isStatic())
    return builder.create<arith::ConstantOp>(builder.getI64IntegerAttr(size));
  if (asked)
    return asked;
  return axis < 0 ? source : builder.create<DimOp>(source, axis).getResult();
}

Shape shapeOf(Value array) {
  Shape shape;
  for (int64_t axis : llvm::seq(cast<ShapedType>(array.getType()).getRank()))
    shape.push_back(Extent::of(array, axis));
  return shape;
}

Shape domainOf(Operation *op) {
  auto fromSizes = [](ValueRange sizes) {
    return llvm::map_to_vector<4>(sizes, [](Value size) { return Extent::of(size); });
  };
  return TypeSwitch<Operation *, Shape>(op)
      .Case([](MapOp map) { return shapeOf(map.getResult()); })
      .Case<ScatterOp, SweepOp>([&](auto indexed) { return fromSizes(indexed.getExtents()); })
      .Case([&](EmitOp emit) { return fromSizes(emit->getOperands()); })
      .Default([](Operation *lineOp) { return shapeOf(lineOp->getOperand(0)); });
}

double estimateCount(ArrayRef<Extent> shape) {
  double count = 1;
  for (const Extent &extent : shape)
    count *= extent.estimate();
  return count;
}

} // namespace sar
