#include "cpu/SharedLoops.h"

#include "support/Analysis.h"

namespace sar {
namespace {

// A dearer step loses little to memory, and a dearer loop runs out of registers.
constexpr int64_t DearestStep = 48, DearestLoop = 128;

bool keepApart(Operation *first, Operation *second) {
  for (const Access &earlier : accessesOf(first))
    for (const Access &later : accessesOf(second))
      if (earlier.buffer == later.buffer && !(earlier.load && later.load) &&
          !(earlier.load && readsOwnPlace(earlier.load, cast<EmitOp>(second))))
        return false;
  return true;
}

// Whether the lanes of `op` read and write runs of memory, and lines only at their own sample. A
// line's place in scratch may pass to a later step, which then writes that same sample.
bool isLightAndRegular(Operation *op, const Schedule &schedule) {
  if (indicesOf(op).empty() || costOf(op) > DearestStep || !schedule.panels.empty())
    return false;
  Value inLanes = schedule.indexInLanes(op);
  auto isRun = [&](const Access &access) {
    return std::abs(access.strideOver(inLanes).value_or(INT_MAX)) <= 1;
  };
  auto staysInStep = [&](LoadOp load) {
    return !isTensor(load.getSource()) || load.getIndices().empty() || isPointwise(op, load);
  };
  return llvm::all_of(accessesOf(op), isRun) && llvm::all_of(loadsIn(op), staysInStep);
}

Operation *termOf(ReduceOp reduce) { return reduce.getInput().getDefiningOp(); }

// One result may take the place of a value that another's terms read. Booleans stop early alone.
bool reducesInCompany(ReduceOp reduce, const Schedule &schedule) {
  return schedule.together == 1 && isLightAndRegular(termOf(reduce), schedule) &&
         !elementOf(reduce).isInteger(1) && !packsFlags(reduce) &&
         llvm::none_of(loadsIn(termOf(reduce)), [](LoadOp load) {
           return isTensor(load.getSource()) && estimateCount(shapeOf(load.getSource())) == 1;
         });
}

bool canJoin(ArrayRef<ReduceOp> together, ReduceOp next, const Schedule &schedule) {
  int64_t cost = 0, sumBytes = 0;
  for (ReduceOp reduce : llvm::concat<const ReduceOp>(together, ArrayRef(next))) {
    if (!reducesInCompany(reduce, schedule) || domainOf(reduce) != domainOf(next))
      return false;
    cost += costOf(termOf(reduce));
    sumBytes += schedule.width * bytesOf(elementOf(reduce));
  }
  // Sums may have five eighths of the registers, of which AVX-512 has twice as many.
  int64_t registers = schedule.vectorBytes == 64 ? 20 : 10;
  bool isReady = true;
  termOf(next)->walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (Operation *source = operand.getDefiningOp();
          source && source->getBlock() == next->getBlock())
        isReady &= source->isBeforeInBlock(together[0]);
  });
  return isReady && !canFail(termOf(next)) && cost <= DearestLoop &&
         sumBytes <= registers * schedule.vectorBytes;
}

} // namespace

bool gainsFromSharing(Operation *op, const Lines &lines, const Schedule &schedule) {
  auto emit = dyn_cast<EmitOp>(op);
  return (emit ? emit.getUnique() : isa<MapOp>(op)) && isLightAndRegular(op, schedule) &&
         !lines.orderOf(op) && llvm::none_of(loadsIn(op), [&](LoadOp load) {
           return isTensor(load.getSource()) && lines[load.getSource()].order;
         });
}

bool canShareLoop(ArrayRef<Operation *> steps, Operation *next) {
  int64_t cost = costOf(next);
  return llvm::all_of(steps, [&](Operation *step) {
    // Of two steps that fail, the first decides the exception.
    return (cost += costOf(step)) <= DearestLoop && domainOf(step) == domainOf(next) &&
           !(canFail(step) && canFail(next)) && keepApart(step, next);
  });
}

void gatherReductions(SweepOp sweep, const Schedule &schedule) {
  SmallVector<ReduceOp> together;
  for (ReduceOp reduce : llvm::to_vector(sweep.getOps<ReduceOp>())) {
    if (!together.empty() && canJoin(together, reduce, schedule)) {
      reduce->moveAfter(together.back());
      termOf(reduce)->moveBefore(reduce);
    } else {
      together.clear();
    }
    together.push_back(reduce);
  }
}

ReduceOp nextToJoin(ArrayRef<ReduceOp> together, const Schedule &schedule) {
  Operation *term = together.back()->getNextNode();
  auto next = isReduced(term) ? cast<ReduceOp>(*term->user_begin()) : ReduceOp();
  return next && canJoin(together, next, schedule) ? next : ReduceOp();
}

} // namespace sar
