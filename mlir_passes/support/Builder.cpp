#include "support/Builder.h"

#include "mlir/IR/Iterators.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace sar {

Values concat(ValueRange first, ValueRange second, ValueRange third) {
  Values all(first);
  llvm::append_range(all, second);
  llvm::append_range(all, third);
  return all;
}

static Value constant(Builder &b, Type type, TypedAttr element) {
  if (auto vector = dyn_cast<VectorType>(type))
    element = DenseElementsAttr::get(vector, element);
  return b.create<arith::ConstantOp>(element);
}

Value Builder::integer(Type type, int64_t value) {
  Type element = getElementTypeOrSelf(type);
  APInt bits = APInt(64, value, /*isSigned=*/true).trunc(element.getIntOrFloatBitWidth());
  return constant(*this, type, getIntegerAttr(element, bits));
}

Value Builder::real(Type type, double value) {
  return constant(*this, type, getFloatAttr(getElementTypeOrSelf(type), value));
}

Value Builder::concatenate(Values vectors, int size) {
  auto firstLanes = [&](Value a, Value b, int count) -> Value {
    return create<LLVM::ShuffleVectorOp>(a, b, llvm::to_vector(llvm::seq(count)));
  };
  if (vectors.size() == 1)
    return firstLanes(vectors[0], vectors[0], size);
  size_t half = vectors.size() / 2;
  return firstLanes(concatenate(ValueRange(vectors).take_front(half), size / 2),
                    concatenate(ValueRange(vectors).drop_front(half), size / 2), size);
}

Value Builder::convert(Value value, Type type) {
  if (value.getType() == type)
    return value;
  return getElementTypeOrSelf(type).isF32() ? createOrFold<arith::TruncFOp>(type, value)
                                            : createOrFold<arith::ExtFOp>(type, value);
}

Values Builder::split(Value value) {
  if (!isa<ComplexType>(value.getType()))
    return {value};
  return {createOrFold<complex::ReOp>(value), createOrFold<complex::ImOp>(value)};
}

Value Builder::join(ValueRange parts) {
  if (parts.size() == 1)
    return parts[0];
  return create<complex::CreateOp>(ComplexType::get(parts[0].getType()), parts[0], parts[1]);
}

Values Builder::loop(Value from, Value to, Value step, ValueRange carried,
                     function_ref<Values(Value, ValueRange)> body) {
  auto loop =
      create<scf::ForOp>(from, to, step, carried, [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  create<scf::YieldOp>(body(loop.getInductionVar(), loop.getRegionIterArgs()));
  return loop.getResults();
}

void Builder::loop(Value from, Value to, int64_t step, function_ref<void(Value)> body) {
  loop(from, to, index(step), {}, [&](Value counter, ValueRange) {
    body(counter);
    return Values();
  });
}

Values Builder::loopWhile(ValueRange carried, function_ref<Values(ValueRange)> test,
                          function_ref<Values(ValueRange)> body) {
  auto loop = create<scf::WhileOp>(TypeRange(), carried);
  auto start = [&](Region &region, TypeRange types) {
    return createBlock(&region, {}, types, SmallVector<Location>(types.size(), getLoc()))
        ->getArguments();
  };
  InsertionGuard guard(*this);
  Values tested = test(start(loop.getBefore(), carried.getTypes()));
  ValueRange passed = ValueRange(tested).drop_front();
  create<scf::ConditionOp>(tested[0], passed);
  create<scf::YieldOp>(body(start(loop.getAfter(), passed.getTypes())));

  // Only now are the types of the results known.
  setInsertionPoint(loop);
  auto typed = create<scf::WhileOp>(passed.getTypes(), carried);
  typed.getBefore().takeBody(loop.getBefore());
  typed.getAfter().takeBody(loop.getAfter());
  loop.erase();
  return typed.getResults();
}

Values Builder::branch(Value condition, TypeRange types, function_ref<Values()> then,
                       function_ref<Values()> otherwise) {
  if (std::optional<int64_t> known = getConstantIntValue(condition))
    return *known ? then() : otherwise();
  auto branch = create<scf::IfOp>(types, condition, /*addThenBlock=*/true, /*addElseBlock=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  create<scf::YieldOp>(then());
  setInsertionPointToStart(branch.elseBlock());
  create<scf::YieldOp>(otherwise());
  return branch.getResults();
}

void Builder::when(Value condition, function_ref<void()> then) {
  branch(condition, {}, [&] { return then(), Values(); }, [] { return Values(); });
}

void Builder::fill(Operation *op, size_t indices, function_ref<Values(ValueRange)> body) {
  InsertionGuard guard(*this);
  Block *block = createBlock(&op->getRegion(0), {}, SmallVector<Type>(indices, getI64Type()),
                             SmallVector<Location>(indices, getLoc()));
  create<YieldOp>(body(block->getArguments()));
}

Value Builder::flatIndex(ArrayRef<Operation *> nest) {
  Value flat = index(0);
  for (Operation *op : nest)
    for (auto [place, extent] : llvm::zip(op->getRegion(0).getArguments(), domainOf(op)))
      flat = add(mul(flat, size(extent)), place);
  return flat;
}

Value Builder::tripsOf(scf::ForOp loop) {
  Value span = sub(loop.getUpperBound(), loop.getLowerBound());
  return createOrFold<arith::MaxSIOp>(createOrFold<arith::CeilDivSIOp>(span, loop.getStep()),
                                      index(0));
}

Values Builder::sizes(ArrayRef<Extent> shape) {
  return llvm::map_to_vector<4>(shape, [&](Extent extent) { return size(extent); });
}

Values Builder::dynamicSizes(ArrayRef<Extent> shape) {
  return sizes(llvm::filter_to_vector(shape, [](Extent extent) { return !extent.isStatic(); }));
}

MapOp Builder::map(ArrayRef<Extent> shape, Type element, function_ref<Value(ValueRange)> body) {
  auto map = create<MapOp>(tensorType(shape, element), dynamicSizes(shape));
  fill(map, shape.size(), [&](ValueRange indices) { return Values{body(indices)}; });
  return map;
}

Values Builder::dynamicSizesOf(Value array) {
  Values sizes;
  for (auto [axis, extent] : llvm::enumerate(shapeOf(array)))
    if (cast<ShapedType>(array.getType()).isDynamicDim(axis))
      sizes.push_back(size(extent));
  return sizes;
}

MapOp Builder::mapLike(Value tensor, function_ref<Value(ValueRange)> body) {
  auto type = cast<RankedTensorType>(tensor.getType());
  auto map = create<MapOp>(type, dynamicSizesOf(tensor));
  fill(map, type.getRank(), [&](ValueRange indices) { return Values{body(indices)}; });
  return map;
}

MapOp Builder::copy(Value tensor) {
  return mapLike(tensor, [&](ValueRange indices) { return load(tensor, indices); });
}

Value Builder::lineOpLike(Operation *lineOp, Value input, int64_t axis) {
  Operation *op = clone(*lineOp);
  op->setOperand(0, input);
  op->setAttr("axis", getI64IntegerAttr(axis));
  RankedTensorType::Builder type(cast<RankedTensorType>(input.getType()));
  op->getResult(0).setType(RankedTensorType(isa<ReduceOp>(op) ? type.dropDim(axis) : type));
  return op->getResult(0);
}

Value Builder::empty(ArrayRef<Extent> shape, Type element) {
  return create<EmptyOp>(tensorType(shape, element), dynamicSizes(shape));
}

Value Builder::emptyLike(Value tensor) {
  return create<EmptyOp>(tensor.getType(), dynamicSizesOf(tensor));
}

SweepOp Builder::sweep(ArrayRef<Extent> lines, ValueRange dests,
                       function_ref<void(ValueRange)> body) {
  auto results = llvm::filter_to_vector(dests.getTypes(), llvm::IsaPred<TensorType>);
  auto sweep = create<SweepOp>(results, sizes(lines), dests, DenseI64ArrayAttr(), BoolAttr());
  fill(sweep, lines.size(), [&](ValueRange line) { return body(line), Values(); });
  return sweep;
}

EmitOp Builder::emit(ArrayRef<Extent> length, unsigned dest, bool unique,
                     function_ref<Values(ValueRange)> body) {
  auto emit = create<EmitOp>(length.empty() ? Value() : size(length[0]), dest, unique);
  fill(emit, length.size(), body);
  return emit;
}

Values Builder::evaluate(Operation *op, ValueRange indices, IRMapping mapping) {
  Block &body = op->getRegion(0).front();
  mapping.map(body.getArguments(), indices);
  for (Operation &inner : body.without_terminator())
    clone(inner, mapping);
  return llvm::map_to_vector<4>(body.back().getOperands(),
                                [&](Value value) { return mapping.lookupOrDefault(value); });
}

Value Builder::recompute(Value value, Operation *scope, IRMapping &mapping) {
  Operation *op = value.getDefiningOp();
  if (op && !mapping.contains(value) && scope->isProperAncestor(op)) {
    for (Value operand : op->getOperands())
      recompute(operand, scope, mapping);
    clone(*op, mapping);
  }
  return mapping.lookupOrDefault(value);
}

void computeAt(MapOp map, LoadOp site) {
  site.replaceAllUsesWith(Builder(site).evaluate(map, site.getIndices())[0]);
  site.erase();
}

void giveRank(CheckOp check, function_ref<Value(Builder &)> rank) {
  Builder b(check);
  Values details = check.getDetails();
  if (details.size() == 3)
    return;
  details.resize(2, b.index(0));
  check.getDetailsMutable().assign(concat(details, rank(b)));
}

bool isOutside(Value value, Operation *op) {
  return !op->isAncestor(value.getParentBlock()->getParentOp());
}

void hoistInvariants(Operation *op, function_ref<bool(Operation *)> mayMove) {
  for (Region &region : op->getRegions())
    for (Operation &inner : llvm::make_early_inc_range(region.getOps()))
      if (inner.getNumResults() && !inner.getNumRegions() && mayMove(&inner) &&
          llvm::all_of(inner.getOperands(), [&](Value operand) { return isOutside(operand, op); }))
        inner.moveBefore(op);
}

void eraseDeadOps(Operation *root, ValueRange kept) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != root && isOpTriviallyDead(op) &&
        llvm::none_of(kept, [&](Value value) { return value.getDefiningOp() == op; }))
      op->erase();
  });
}

RankedTensorType tensorType(ArrayRef<Extent> shape, Type element) {
  return RankedTensorType::get(llvm::map_to_vector(shape, [](Extent e) { return e.getSize(); }),
                               element);
}

Type elementOf(Value array) { return cast<ShapedType>(array.getType()).getElementType(); }

Type partOf(Type type) {
  auto complex = dyn_cast<ComplexType>(type);
  return complex ? complex.getElementType() : type;
}

int64_t partCount(Type type) { return isa<ComplexType>(type) ? 2 : 1; }

int64_t bytesOf(Type element) {
  return partCount(element) * llvm::divideCeil(partOf(element).getIntOrFloatBitWidth(), 8);
}

} // namespace sar
