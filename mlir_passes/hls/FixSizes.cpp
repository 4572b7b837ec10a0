// Hardware has no heap, so an array whose size is known only at run time takes the most that it can
// be. Nor can it call Python, so what it has for the host is left in ports.
#include "hls/Layout.h"
#include "hls/Passes.h"
#include "hls/Ranges.h"
#include "support/Analysis.h"

namespace sar::hls {
#define GEN_PASS_DEF_FIXSIZES
#include "HlsPasses.h.inc"

namespace {

// A bound above this says only that the analysis found none.
constexpr Bound LargestSize = 1 << 30;
// The status of a run that left its exception in a message.
constexpr int64_t RaisedInMessage = INT32_MAX;

// A size, and the constant that takes its place.
struct Size {
  Value actual;
  int64_t most;
  bool varies() const { return getConstantIntValue(actual) != most; }
};
using Sizes = SmallVector<Size>;

// Runs the region of `op` only for the indices that were there before its sizes grew.
void guard(Operation *op, ArrayRef<std::pair<Value, Value>> limits) {
  Block &body = op->getRegion(0).front();
  Operation *yield = body.getTerminator();
  Builder b(yield);
  auto inside = llvm::to_vector(llvm::make_pointer_range(body.without_terminator()));
  Value isReal = b.integer(b.getI1Type(), 1);
  for (auto [index, limit] : limits)
    isReal = b.both(b.less(index, limit), isReal);
  auto real = [&] {
    for (Operation *inner : inside)
      inner->moveBefore(b.getInsertionBlock(), b.getInsertionPoint());
    return Values(yield->getOperands());
  };
  // Nothing is stored at a negative place.
  auto none = [&] {
    Values values{zeroOf(b, yield->getOperand(0).getType())};
    values.resize(yield->getNumOperands(), b.index(-1));
    return values;
  };
  yield->setOperands(b.branch(isReal, yield->getOperandTypes(), real, none));
}

// A reduction or a sort must not see what lies beyond the end of its line.
void padInput(Operation *op, Size size) {
  Builder b(op);
  Value input = op->getOperand(0);
  Type element = elementOf(input);
  op->setOperand(0, b.map(Extent(size.most), element, [&](ValueRange at) {
    auto reduce = dyn_cast<ReduceOp>(op);
    Value padding = neutralOf(b, reduce ? reduce.getKind() : "min", element);
    return b.select(b.less(at[0], size.actual), b.load(input, at), padding);
  }));
}

LogicalResult fixSweep(SweepOp sweep, DenseMap<Operation *, Sizes> &sizesOf) {
  SmallVector<std::pair<Value, Value>> lineLimits;
  for (auto [extent, index, size] :
       llvm::zip(sweep.getExtentsMutable(), indicesOf(sweep), sizesOf[sweep])) {
    if (size.varies())
      lineLimits.push_back({index, size.actual});
    extent.set(Builder(sweep).index(size.most));
  }
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(*sweep.getBody()))) {
    if (!isArrayOp(op))
      continue;
    auto limits = lineLimits;
    for (Size size : sizesOf[op]) {
      if (size.varies() && isa<FftOp>(op))
        return refuse(op, "the length of this FFT is known only at run time",
                      "Give it a length, as in fft(x, 64), or fix the scalar that decides it.");
      if (size.varies() && isa<ReduceOp, SortOp, ArgsortOp>(op))
        padInput(op, size);
      if (size.varies() && !isLineOp(op))
        limits.push_back({indicesOf(op)[0], size.actual});
      if (!isLineOp(op))
        op->setOperands(isa<EmitOp>(op) ? Values{Builder(sweep).index(size.most)} : Values());
      if (!isa<EmitOp, ReduceOp>(op))
        op->getResult(0).setType(tensorType(Extent(size.most), elementOf(op->getResult(0))));
    }
    if (!limits.empty() && isa<EmitOp>(op) && placeOf(op).empty())
      return refuse(op, "this stores to one element a number of times that is not fixed",
                    "Store only the last value.");
    if (!limits.empty() && !isLineOp(op))
      guard(op, limits);
  }
  return success();
}

Value addOutput(func::FuncOp kernel, Type type, const Twine &name, NamedAttrList fields) {
  Builder b(kernel);
  fields.set("name", b.getStringAttr(name));
  fields.set("direction", b.getStringAttr("out"));
  return addPort(kernel, type, fields);
}

// A message is a flag that says it was sent, then the slots of the callback. An array in it has a
// port of its own. The module's `hls.results` and `hls.raises` say what each callback is for.
LogicalResult leaveMessage(CallbackOp callback, DenseMap<Operation *, Sizes> &sizesOf) {
  auto kernel = callback->getParentOfType<func::FuncOp>();
  auto isListed = [&](StringRef list) {
    auto ids = kernel->getParentOp()->getAttrOfType<DenseI64ArrayAttr>(list);
    return ids && llvm::is_contained(ids.asArrayRef(), callback.getId());
  };
  if (!isListed("hls.results") && !isListed("hls.raises"))
    return refuse(callback,
                  "this needs Python while the kernel runs, to print, warn or read a clock",
                  "Return the value, and do that outside the kernel.");
  Builder b(callback);
  std::string name = "message" + std::to_string(callback.getId());
  NamedAttrList fields;
  fields.set("callback", callback.getIdAttr());
  fields.set("mode",
             b.getStringAttr(kernel->getParentOp()->hasAttr(OnChipAttr) ? "bram" : "m_axi"));
  Values slots{b.index(1)};
  for (Value value : callback.getValues()) {
    auto array = dyn_cast<MemRefType>(value.getType());
    if (!array) {
      slots.push_back(value.getType().isF64() ? b.create<arith::BitcastOp>(b.getI64Type(), value)
                                              : value);
      continue;
    }
    fields.set("slot", b.getI64IntegerAttr(slots.size()));
    fields.set("shape", b.getDenseI64ArrayAttr(array.getShape()));
    copyArray(b, value, addOutput(kernel, array, name + "_array" + Twine(slots.size()), fields));
    slots.push_back(b.index(0));
    for (auto [axis, size] : llvm::enumerate(array.getShape()))
      slots.push_back(value.getDefiningOp() ? sizesOf[value.getDefiningOp()][axis].actual
                                            : b.index(size));
  }
  fields.erase("slot");
  fields.set("shape", b.getDenseI64ArrayAttr(slots.size()));
  fields.set("mode", b.getStringAttr("s_axilite"));
  Value message = addOutput(kernel, MemRefType::get(slots.size(), b.getI64Type()), name, fields);
  for (auto [number, slot] : llvm::enumerate(slots))
    b.create<AssignOp>(message, slot, b.index(number));
  if (isListed("hls.raises"))
    b.create<CheckOp>(b.integer(b.getI1Type(), 0), ValueRange(), RaisedInMessage);
  b.setInsertionPointToStart(&kernel.front());
  b.create<AssignOp>(message, b.index(0), b.index(0));
  callback.erase();
  return success();
}

// A size is at most that of any axis which is read at every index up to it.
DenseMap<Value, int64_t> limitsFromLoads(func::FuncOp kernel) {
  DenseMap<Value, int64_t> limits;
  for (LoadOp load : loadsIn(kernel)) {
    Operation *op = load->getParentOp();
    if (!isArrayOp(op) || !op->getNumOperands() ||
        !isa<func::FuncOp>(op->getParentOp()->getParentOp()) ||
        !llvm::all_of(domainOf(op->getParentOp()),
                      [](Extent lines) { return lines.getSize() > 0; }))
      continue;
    for (auto [place, length] :
         llvm::zip(load.getIndices(), load.getSource().getType().getShape())) {
      Values terms = Sum(place).terms;
      if (length >= 0 && llvm::count(terms, indicesOf(op)[0]) == 1 &&
          llvm::all_of(
              terms, [&](Value term) { return term == indicesOf(op)[0] || isOutside(term, op); })) {
        int64_t &limit = limits.try_emplace(op->getOperand(0), length).first->second;
        limit = std::min(limit, length);
      }
    }
  }
  return limits;
}

LogicalResult fixSizes(func::FuncOp kernel) {
  for (DimOp dim : opsIn<DimOp>(kernel)) {
    Builder b(dim);
    dim.replaceAllUsesWith(b.size(Extent::of(dim.getSource(), dim.getAxis())));
    dim.erase();
  }
  // All are bounded first, since a bound may come from a load of what another op stores.
  DenseMap<Operation *, Sizes> sizesOf;
  DenseMap<Value, int64_t> limits = limitsFromLoads(kernel);
  for (Operation *op : opsIn<Operation *>(kernel)) {
    if (!isArrayOp(op) && !isa<SweepOp, AllocOp>(op))
      continue;
    Builder b(isArrayOp(op) ? op->getParentOp() : op);
    for (Value size : b.sizes(isa<AllocOp>(op) ? shapeOf(op->getResult(0)) : domainOf(op))) {
      // Following loads may use up the analysis before it comes to a plain limit.
      Bound most = std::min(rangeOf(size).high, localRangeOf(size).high);
      if (limits.contains(size) && !getConstantIntValue(size))
        most = std::min<Bound>(most, limits[size]);
      if (most > LargestSize)
        return refuse(
            op, "nothing limits the length of this array or loop",
            "Limit the number that decides it, as in min(n, 4096), or fix that at emission.");
      sizesOf[op].push_back({size, int64_t(std::max<Bound>(most, 1))});
    }
  }
  for (SweepOp sweep : opsIn<SweepOp>(kernel))
    if (failed(fixSweep(sweep, sizesOf)))
      return failure();
  for (AllocOp alloc : opsIn<AllocOp>(kernel)) {
    auto shape = llvm::map_to_vector(sizesOf[alloc], [](Size size) { return size.most; });
    alloc->setOperands({});
    alloc.getResult().setType(MemRefType::get(shape, elementOf(alloc)));
  }
  for (CallbackOp callback : opsIn<CallbackOp>(kernel))
    if (failed(leaveMessage(callback, sizesOf)))
      return failure();
  return success();
}

struct FixSizes : impl::FixSizesBase<FixSizes> {
  void runOnOperation() override {
    if (failed(fixSizes(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace sar::hls
