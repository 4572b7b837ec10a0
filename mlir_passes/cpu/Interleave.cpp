#include "cpu/Interleave.h"

#include "support/Analysis.h"
#include "transforms/Loops.h"

namespace sar {
namespace {

// More lines hide more latency, until registers and the ways of the cache run out.
constexpr int64_t Lines = 4;
// A longer step has enough work of its own.
constexpr int64_t LongestStep = 32;

bool isShared(Operation &op, scf::ForOp outer) {
  auto inner = dyn_cast<scf::ForOp>(op);
  return inner && llvm::all_of(inner->getOperands().take_front(inner.getNumControlOperands()),
                               [&](Value bound) { return isOutside(bound, outer); });
}

// Otherwise there is no latency to hide, and LLVM can give the loop lanes.
bool mayRecur(scf::ForOp loop) {
  SmallVector<ValueRange> columns;
  for (AssignOp assign : opsIn<AssignOp>(loop))
    for (LoadOp load : loadsIn(loop, assign.getBuffer()))
      columns.append({assign.getIndices().take_back(), load.getIndices().take_back()});
  return loop.getNumResults() || (!columns.empty() && !areInOwnParts(columns, loop));
}

Values inEach(ArrayRef<IRMapping> lines, ValueRange values) {
  Values all;
  for (const IRMapping &line : lines)
    for (Value value : values)
      all.push_back(line.lookupOrDefault(value));
  return all;
}

void mapInEach(MutableArrayRef<IRMapping> lines, ValueRange values, ValueRange all) {
  for (auto [number, line] : llvm::enumerate(lines))
    line.map(values, all.slice(number * values.size(), values.size()));
}

void copyBody(Builder &b, scf::ForOp loop, scf::ForOp outer, MutableArrayRef<IRMapping> lines) {
  for (Operation &op : loop.getBody()->without_terminator()) {
    if (!isShared(op, outer)) {
      for (IRMapping &line : lines)
        b.clone(op, line);
      continue;
    }
    auto inner = cast<scf::ForOp>(op);
    Values results = b.loop(inner.getLowerBound(), inner.getUpperBound(), inner.getStep(),
                            inEach(lines, inner.getInitArgs()), [&](Value counter, ValueRange all) {
                              mapInEach(lines, inner.getInductionVar(), Values(Lines, counter));
                              mapInEach(lines, inner.getRegionIterArgs(), all);
                              copyBody(b, inner, outer, lines);
                              return inEach(lines, inner.getYieldedValues());
                            });
    mapInEach(lines, inner.getResults(), results);
  }
}

} // namespace

bool paysToInterleave(scf::ForOp loop) {
  WalkResult walk = loop.walk([](Operation *op) {
    bool unfit = isa<SweepOp, AllocOp, FreeOp, CheckOp, CallbackOp, scf::WhileOp>(op);
    return unfit ? WalkResult::interrupt() : WalkResult::advance();
  });
  return !walk.wasInterrupted() && tripCountOf(loop).value_or(0) >= 4 * Lines &&
         llvm::any_of(*loop.getBody(), [&](Operation &op) {
           return isShared(op, loop) && llvm::any_of(opsIn<scf::ForOp>(&op), mayRecur) &&
                  costOf(&op) <= LongestStep;
         });
}

scf::ForOp interleave(scf::ForOp loop) {
  Builder b(loop);
  auto counterAt = [&](Value number) {
    return b.add(b.mul(number, loop.getStep()), loop.getLowerBound());
  };
  int64_t groups = *tripCountOf(loop) / Lines;
  Operation *together;
  b.loop(b.index(0), b.index(groups), 1, [&](Value group) {
    SmallVector<IRMapping> lines(Lines);
    for (auto [number, line] : llvm::enumerate(lines))
      line.map(loop.getInductionVar(), counterAt(b.add(b.mul(group, Lines), number)));
    copyBody(b, loop, loop, lines);
    together = group.getParentBlock()->getParentOp();
  });
  loop.setLowerBound(counterAt(b.index(groups * Lines)));
  return cast<scf::ForOp>(together);
}

} // namespace sar
