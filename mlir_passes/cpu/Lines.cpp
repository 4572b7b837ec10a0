#include "cpu/Lines.h"

#include "cpu/Memory.h"
#include "cpu/Runtime.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "support/Analysis.h"

namespace sar {
namespace {

// An odd number of cache lines between streams of a power-of-two length keeps them in different
// sets.
constexpr int64_t Stagger = 9 * CacheLine;

enum PlanField { WorkBytes, IndexAt, PositionOf };

Value fieldOf(Builder &b, Value plan, PlanField field) {
  return read(b, b.getI64Type(), plan, b.index(field));
}

Value tableOf(Builder &b, Value plan, PlanField field) {
  return b.create<LLVM::IntToPtrOp>(plan.getType(), fieldOf(b, plan, field));
}

Value lookUp(Builder &b, Value table, Value index) {
  return b.create<arith::ExtSIOp>(b.getI64Type(), read(b, b.getI32Type(), table, index));
}

// As sar_runtime.h asks.
Value sortWorkBytes(Builder &b, Operation *sort, const Schedule &schedule) {
  int64_t bytesForEach = schedule.across ? schedule.vectorBytes : isa<ArgsortOp>(sort) ? 8 : 0;
  return b.mul(b.add(b.size(domainOf(sort)[0]), 32), bytesForEach);
}

} // namespace

Value indexAt(Builder &b, Value plan, Value position) {
  return plan ? lookUp(b, tableOf(b, plan, IndexAt), position) : position;
}

Value positionOf(Builder &b, Value plan, Value index) {
  return plan ? lookUp(b, positionTable(b, plan), index) : index;
}

Value positionTable(Builder &b, Value plan) {
  return plan ? tableOf(b, plan, PositionOf) : b.create<LLVM::ZeroOp>(pointerType(b.getContext()));
}

Extent capacityOf(Operation *op) {
  Shape shape = isLineOp(op) ? shapeOf(op->getResult(0)) : domainOf(op);
  if (shape.empty())
    return 1;
  // The length of a segment is the lesser of what is left and a constant.
  if (!isLineOp(op) && !shape[0].isStatic() && op->getOperand(0).getParentBlock() == op->getBlock())
    if (auto least = op->getOperand(0).getDefiningOp<arith::MinSIOp>())
      return Extent::of(least.getRhs());
  return shape[0];
}

StringRef precisionName(Type element) { return partOf(element).isF32() ? "f32" : "f64"; }

Lines::Lines(Builder &b, SweepOp sweep, const Schedule &schedule)
    : b(b), sweep(sweep), schedule(schedule), used(b.index(0)), workBytes(used) {
  for (Operation &op : *sweep.getBody())
    if (isArrayOp(&op) && !isReduced(&op))
      place(&op);
  workStart = used;
  if (!lines.empty())
    scratchBytes = b.add(b.add(used, workBytes), SlackBytes);
}

// The op that does the reading for `op`.
static Operation *readerFor(Operation *op) {
  return isa<ReduceOp>(op) ? op->getOperand(0).getDefiningOp() : op;
}

bool Lines::diesAt(Value line, Operation *op) const {
  return llvm::none_of(line.getUsers(), [&](Operation *user) {
    return op->isBeforeInBlock(op->getBlock()->findAncestorOpInBlock(*user));
  });
}

// An op that reads a scrambled line pointwise goes through it as it lies, unless it walks down a
// raster: there, rows in scrambled order would each cost a miss in the TLB.
Value Lines::chooseOrder(Operation *op) const {
  if (llvm::any_of(accessesOf(readerFor(op)),
                   [](const Access &access) { return access.isRaster(); }))
    return {};
  Operation *next = op->hasOneUse() ? *op->user_begin() : nullptr;
  for (LoadOp load : loadsIn(readerFor(op))) {
    auto found = lines.find(load.getSource());
    if (found == lines.end() || !found->second.order || !isPointwise(readerFor(op), load))
      continue;
    Value order = found->second.order;
    auto fft = dyn_cast_or_null<FftOp>(next);
    return isa_and_nonnull<ScanOp>(next) || (fft && plans.at(fft) != order) ? Value() : order;
  }
  return {};
}

Value Lines::planFor(FftOp fft) {
  for (auto [other, plan] : plans)
    if (other->getResult(0).getType() == fft.getType() && domainOf(other) == domainOf(fft))
      return plan;
  StringRef layout = schedule.across ? "across_" : "along_";
  Value plan = callRuntime(b, "sar_fft_plan_" + layout + precisionName(elementOf(fft)),
                           pointerType(b.getContext()), b.size(domainOf(fft)[0]));
  returnIfFailed(b);
  workBytes = b.create<arith::MaxSIOp>(workBytes, fieldOf(b, plan, WorkBytes));
  return plan;
}

Line Lines::allocate(Value line) {
  Type element = elementOf(line);
  Extent capacity = capacityOf(line.getDefiningOp());
  auto *fitting = llvm::find_if(spare, [&](Value old) {
    return elementOf(old) == element && capacityOf(old.getDefiningOp()) == capacity;
  });
  if (fitting != spare.end()) {
    Line reused = lines[*fitting];
    spare.erase(fitting);
    return reused;
  }

  int64_t partBytes = bytesOf(partOf(element)), parts = partCount(element);
  int64_t groupSize = schedule.width;
  if (partBytes <= 4)
    groupSize = std::max(groupSize, schedule.vectorBytes / 4);
  int64_t sampleBytes = schedule.across ? parts * groupSize * partBytes : partBytes;
  int64_t streams = schedule.across ? llvm::divideCeil(schedule.strip, groupSize) : parts;
  Value pitch = b.roundUp(b.mul(b.size(capacity), sampleBytes), CacheLine);
  if (!shapeOf(line).empty())
    pitch = b.add(pitch, Stagger);
  Value start = std::exchange(used, b.add(used, b.mul(pitch, streams)));
  return {element, start, b.div(pitch, b.index(partBytes)), groupSize};
}

void Lines::place(Operation *op) {
  if (auto fft = dyn_cast_or_null<FftOp>(op->hasOneUse() ? *op->user_begin() : nullptr)) {
    Value plan = planFor(fft);
    plans[fft] = plan;
  }
  if (isa<SortOp, ArgsortOp>(op))
    workBytes = b.create<arith::MaxSIOp>(workBytes, sortWorkBytes(b, op, schedule));

  Value order = orders[op] = isa<MapOp, ReduceOp>(op) ? chooseOrder(op) : Value();
  if (op->getNumResults()) {
    Value result = op->getResult(0);
    auto *replaced = llvm::find_if(live, [&](Value line) {
      if (isLineOp(op))
        return !isa<ReduceOp>(op) && line == op->getOperand(0);
      return diesAt(line, op) && line.getType() == result.getType() && lines[line].order == order &&
             shapeOf(line) == shapeOf(result) &&
             llvm::all_of(loadsIn(op, line), [&](LoadOp load) { return isPointwise(op, load); });
    });
    Line line = replaced == live.end() ? allocate(result) : lines[*replaced];
    if (replaced != live.end())
      live.erase(replaced);
    if (isa<FftOp>(op) && schedule.across)
      line.order = line.order ? Value() : plans[op];
    else
      line.order = isa<MapOp>(op) ? order : Value();
    lines[result] = line;
    live.push_back(result);
  }
  llvm::erase_if(live,
                 [&](Value line) { return diesAt(line, op) && (spare.push_back(line), true); });
}

} // namespace sar
