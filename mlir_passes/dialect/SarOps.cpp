// Verifiers and folders.
#include "dialect/SarOps.h"

#include "dialect/Extent.h"

#include "SarDialect.cpp.inc"
#define GET_OP_CLASSES
#include "SarOps.cpp.inc"

namespace sar {

void SarDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "SarOps.cpp.inc"
      >();
}

Operation *SarDialect::materializeConstant(OpBuilder &builder, Attribute value, Type type,
                                           Location location) {
  return arith::ConstantOp::materialize(builder, value, type, location);
}

LogicalResult SarDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned index,
                                                   NamedAttribute attribute) {
  auto function = dyn_cast<func::FuncOp>(op);
  if (!function || attribute.getName() != StridesAttr)
    return success();
  auto strides = dyn_cast<DenseI64ArrayAttr>(attribute.getValue());
  auto type = dyn_cast<RankedTensorType>(function.getArgumentTypes()[index]);
  if (!strides || !type || strides.size() != type.getRank())
    return op->emitOpError() << "argument " << index << " needs one stride for each axis, but has "
                             << attribute.getValue();
  return success();
}

LogicalResult SarDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned index,
                                                      NamedAttribute attribute) {
  auto function = dyn_cast<func::FuncOp>(op);
  if (!function || attribute.getName() != WritesAttr)
    return success();
  auto argument = dyn_cast<IntegerAttr>(attribute.getValue());
  if (!argument || uint64_t(argument.getInt()) >= function.getNumArguments() ||
      function.getArgumentTypes()[argument.getInt()] != function.getResultTypes()[index])
    return op->emitOpError() << "result " << index
                             << " must write an argument of its own type, but writes "
                             << attribute.getValue();
  return success();
}

static LogicalResult verifyAxis(Operation *op, ShapedType type, int64_t axis) {
  if (axis < 0 || axis >= type.getRank())
    return op->emitOpError() << "axis " << axis << " is out of range for " << type;
  return success();
}

static LogicalResult verifyKind(Operation *op, ShapedType type, StringRef kind) {
  Type element = type.getElementType();
  bool known =
      kind == "add" || kind == "mul" ||
      ((kind == "min" || kind == "max") && !isa<ComplexType>(element)) ||
      (llvm::is_contained({"umin", "umax", "and", "or", "xor"}, kind) && element.isInteger());
  if (!known)
    return op->emitOpError() << "cannot combine " << element << " by \"" << kind << '"';
  return success();
}

static LogicalResult verifyIndexCount(Operation *op, ShapedType type, size_t count) {
  if (int64_t(count) != type.getRank())
    return op->emitOpError() << "needs one index for each axis of " << type << ", but has "
                             << count;
  return success();
}

static LogicalResult verifySizeCount(Operation *op) {
  auto type = cast<ShapedType>(op->getResult(0).getType());
  if (op->getNumOperands() != type.getNumDynamicDims())
    return op->emitOpError() << "needs one size for each dynamic axis of " << type << ", but has "
                             << op->getNumOperands();
  return success();
}

static LogicalResult verifyIndexedRegion(Operation *op, size_t indices, TypeRange yielded) {
  Block &body = op->getRegion(0).front();
  if (body.getNumArguments() != indices ||
      !llvm::all_of(body.getArgumentTypes(), [](Type type) { return type.isInteger(64); }))
    return op->emitOpError() << "region must take " << indices << " i64 indices";
  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield || !llvm::equal(yield.getOperandTypes(), yielded))
    return op->emitOpError() << "region must yield (" << yielded << ")";
  return success();
}

static LogicalResult verifyScalarRegion(Operation *op, size_t indices, TypeRange yielded) {
  WalkResult walk = op->getRegion(0).walk([&](Operation *inner) -> WalkResult {
    if (isa<CallbackOp, SweepOp>(inner) ||
        llvm::any_of(inner->getResultTypes(), llvm::IsaPred<ShapedType>))
      return op->emitOpError() << "region must be scalar code, but holds " << inner->getName();
    return WalkResult::advance();
  });
  return walk.wasInterrupted() ? failure() : verifyIndexedRegion(op, indices, yielded);
}

// An element and its place.
static SmallVector<Type> scatteredTypes(Type dest) {
  auto type = cast<ShapedType>(dest);
  SmallVector<Type> types(type.getRank() + 1, IntegerType::get(dest.getContext(), 64));
  types.front() = type.getElementType();
  return types;
}

LogicalResult MapOp::verifyRegions() {
  if (failed(verifySizeCount(*this)))
    return failure();
  return verifyScalarRegion(*this, getType().getRank(), getType().getElementType());
}

LogicalResult ScatterOp::verifyRegions() {
  return verifyScalarRegion(*this, getExtents().size(), scatteredTypes(getType()));
}

LogicalResult EmitOp::verifyRegions() {
  OperandRange dests = (*this)->getParentOfType<SweepOp>().getDests();
  if (getDest() >= dests.size())
    return emitOpError() << "writes destination " << getDest() << " of " << dests.size();
  return verifyScalarRegion(*this, (*this)->getNumOperands(),
                            scatteredTypes(dests[getDest()].getType()));
}

LogicalResult SweepOp::verifyRegions() {
  auto tensors = llvm::make_filter_range(getDests().getTypes(), llvm::IsaPred<TensorType>);
  if (!llvm::equal(tensors, getResultTypes()))
    return emitOpError("must return a new version of each tensor that it writes");
  for (Operation &op : *getBody())
    for (Type type : op.getResultTypes())
      if (auto line = dyn_cast<ShapedType>(type); line && line.getRank() > 1)
        return op.emitOpError() << "in a sweep must make at most a line, but makes " << type;
  return verifyIndexedRegion(*this, getExtents().size(), {});
}

LogicalResult LanesOp::verifyRegions() {
  SmallVector<Type> yielded;
  for (Type type : getResultTypes()) {
    auto vector = dyn_cast<VectorType>(type);
    if (!vector || vector.getNumElements() != int64_t(getWidth()))
      return emitOpError() << "results must be vectors of " << getWidth() << ", but one is "
                           << type;
    yielded.push_back(vector.getElementType());
  }
  return verifyScalarRegion(*this, 1, yielded);
}

LogicalResult FftOp::verify() {
  if (failed(verifyAxis(*this, getType(), getAxis())))
    return failure();
  if (std::abs(int64_t(getSign())) != 1)
    return emitOpError() << "sign must be 1 or -1, but is " << int64_t(getSign());
  if (getType().getDimSize(getAxis()) == 0)
    return emitOpError("needs at least one sample");
  return success();
}

LogicalResult ReduceOp::verify() {
  RankedTensorType input = getInput().getType();
  if (failed(verifyAxis(*this, input, getAxis())))
    return failure();
  RankedTensorType expected = RankedTensorType::Builder(input).dropDim(getAxis());
  if (getType() != expected)
    return emitOpError() << "result must be " << expected << ", but is " << getType();
  return verifyKind(*this, input, getKind());
}

LogicalResult ScanOp::verify() {
  if (failed(verifyAxis(*this, getType(), getAxis())))
    return failure();
  return verifyKind(*this, getType(), getKind());
}

static LogicalResult verifySort(auto op) {
  if (size_t count = op.getWindow().size(); count != 0 && count != 2)
    return op.emitOpError() << "a window must have 2 places, but has " << count;
  return verifyAxis(op, op.getType(), op.getAxis());
}

LogicalResult SortOp::verify() { return verifySort(*this); }
LogicalResult ArgsortOp::verify() { return verifySort(*this); }
LogicalResult DimOp::verify() { return verifyAxis(*this, getSource().getType(), getAxis()); }
LogicalResult EmptyOp::verify() { return verifySizeCount(*this); }
LogicalResult AllocOp::verify() { return verifySizeCount(*this); }
LogicalResult StoreOp::verify() { return verifyIndexCount(*this, getType(), getIndices().size()); }

LogicalResult LoadOp::verify() {
  return verifyIndexCount(*this, getSource().getType(), getIndices().size());
}

LogicalResult CheckOp::verify() {
  if (getDetails().size() > 3)
    return emitOpError() << "takes at most 2 details and a rank, but has " << getDetails().size();
  return success();
}

void LoadOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (isa<MemRefType>(getSource().getType()))
    effects.emplace_back(MemoryEffects::Read::get(), &getSourceMutable());
}

OpFoldResult DimOp::fold(FoldAdaptor) { return Extent::of(getSource(), getAxis()).fold(*this); }

OpFoldResult CastOp::fold(FoldAdaptor) {
  if (getValue().getType() == getType())
    return getValue();
  auto widening = getValue().getDefiningOp<CastOp>();
  if (widening && widening.getValue().getType() == getType() && getType().getElementType().isF32())
    return widening.getValue();
  return {};
}

LogicalResult CheckOp::canonicalize(CheckOp check, PatternRewriter &rewriter) {
  if (!matchPattern(check.getOk(), m_One()))
    return failure();
  rewriter.eraseOp(check);
  return success();
}

} // namespace sar
