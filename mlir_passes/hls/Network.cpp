#include "hls/Network.h"

#include "support/Analysis.h"

namespace sar::hls {

Value Hardware::all(ArrayRef<Value> conditions) {
  Value result;
  for (Value condition : conditions)
    if (condition)
      result = result ? both(result, condition) : condition;
  return result;
}

void Hardware::setShare(Value condition, int64_t taken, int64_t reached) {
  if (condition && !getConstantIntValue(condition))
    std::prev(getInsertionPoint())->setAttr(ShareAttr, getDenseI64ArrayAttr({taken, reached}));
}

void Hardware::repeat(StringRef counter, int64_t count, function_ref<void(Value)> body) {
  loop(index(0), index(count), 1, [&](Value at) {
    at.getParentBlock()->getParentOp()->setAttr(NamesAttr, getStrArrayAttr(counter));
    body(at);
  });
}

Value Hardware::buffer(const Twine &name, StringRef storage, ArrayRef<int64_t> shape,
                       Type element) {
  return create<BufferOp>(MemRefType::get(shape, element), getStringAttr(name),
                          getStringAttr(storage), UnitAttr(), ElementsAttr());
}

UnrollOp Hardware::lanes(int64_t count, Type element, function_ref<Value(Value)> body) {
  auto op = create<UnrollOp>(RankedTensorType::get(count, element));
  InsertionGuard guard(*this);
  Block *block = createBlock(&op.getRegion(), {}, getI64Type(), getLoc());
  create<LaneOp>(body(block->getArgument(0)));
  return op;
}

Value Hardware::pack(ValueRange parts) {
  Type type = parts[0].getType();
  if (parts.size() == 1 && isTensor(parts[0]))
    return parts[0];
  int64_t count = parts.size() * (isTensor(parts[0]) ? lanesOf(type) : 1);
  return create<PackOp>(RankedTensorType::get(count, getElementTypeOrSelf(type)), parts);
}

unsigned Registers::add(StringRef name, Value initial) {
  names.push_back(name);
  values.push_back(initial);
  return values.size() - 1;
}

void Registers::run(Hardware &b, int64_t ticks, function_ref<void(Value)> body) {
  b.loop(b.index(0), b.index(ticks), b.index(1), Values(values),
         [&](Value tick, ValueRange carried) {
           scf::getForInductionVarOwner(tick)->setAttr(NamesAttr, b.getStrArrayAttr(names));
           values.assign(carried.begin(), carried.end());
           body(tick);
           return values;
         });
}

Network::Network(SweepOp sweep, Memories &memories, int64_t cacheBytes)
    : sweep(sweep), memories(memories), b(sweep), cacheBytes(cacheBytes),
      lanes(numberIn(sweep, LanesAttr)), strip(numberIn(sweep, StripAttr)) {
  for (Extent extent : domainOf(sweep))
    extents.push_back(realExtent = extent.getSize());
  if (strip)
    extents.back() = llvm::alignTo(realExtent, strip);
  lines = ShapedType::getNumElements(extents);
  region = b.create<DataflowOp>("sweep" + std::to_string(numberIn(sweep, SweepAttr) + 1));
  region->setDiscardableAttrs(sweep->getDiscardableAttrDictionary());
  region->setAttr("hls.lines", b.getI64IntegerAttr(lines));
  b.createBlock(&region.getRegion());
}

Type Network::itemOf(Value line) const {
  return cast<ShapedType>(line.getType()).getRank() ? wordOf(elementOf(line)) : elementOf(line);
}

Value Network::fifo(const Twine &name, Type item) {
  OpBuilder::InsertionGuard guard(b);
  Block *body = region.getBody();
  b.setInsertionPoint(body, llvm::find_if_not(*body, llvm::IsaPred<FifoOp>));
  return b.create<FifoOp>(StreamType::get(b.getContext(), item), name.str(), 2, /*feedback=*/false);
}

void Network::process(const Twine &name, function_ref<void()> body) {
  auto process = b.create<ProcessOp>((region.getName() + "_" + name).str());
  OpBuilder::InsertionGuard guard(b);
  b.createBlock(&process.getRegion());
  body();
}

Value Network::leaf(StringRef name, ArrayRef<int64_t> parameters, Value input, const Twine &table,
                    int64_t lanes) {
  Type item = cast<StreamType>(input.getType()).getItem();
  Value output =
      fifo(name + "_out", lanes ? RankedTensorType::get(lanes, getElementTypeOrSelf(item)) : item);
  b.create<LeafOp>(name, parameters, input, output,
                   table.str().empty() ? nullptr : b.getStringAttr(table));
  return output;
}

Value Network::regroup(Value input, int64_t count, int64_t length, int64_t lanes) {
  if (lanesOf(cast<StreamType>(input.getType()).getItem()) == lanes)
    return input;
  return leaf("regroup", {count, length}, input, "", lanes);
}

void Network::setTiming(Operation *op, int64_t first, int64_t period, int64_t items) {
  op->setAttr(TimingAttr, b.getDenseI64ArrayAttr({first, lines, period, items}));
}

void Network::publish(Value line, Value stream) {
  SetVector<Operation *> users;
  for (Operation *user : line.getUsers())
    users.insert(sweep.getBody()->findAncestorOpInBlock(*user));
  if (users.size() == 1) {
    streams[{line, users[0]}] = stream;
    return;
  }
  int64_t words = wordsIn(cast<ShapedType>(line.getType()).getNumElements());
  process("fork", [&] {
    b.repeat("tick", lines * words, [&](Value) {
      Value item = b.create<PopOp>(stream, Value());
      for (Operation *user : users)
        b.create<PushOp>(streams[{line, user}] = fifo("fork_out", itemOf(line)), item, Value());
    });
  });
}

} // namespace sar::hls
