// One true element settles `any` of a whole array, and one false element `all`. The sweep that
// looks at them is marked, so that it may leave out the lines that remain.
#include "Passes.h"
#include "support/Analysis.h"
#include "support/Builder.h"

namespace sar {
#define GEN_PASS_DEF_STOPEARLY
#include "Passes.h.inc"

namespace {

// The reduction of booleans that is all that `sweep` does with its lines.
ReduceOp soleVerdictOf(SweepOp sweep) {
  auto verdicts = llvm::to_vector(sweep.getOps<ReduceOp>());
  if (verdicts.size() != 1 || !elementOf(verdicts[0]).isInteger(1) || sweep.getNumResults() != 1 ||
      canFail(sweep))
    return {};
  bool writesLines =
      llvm::any_of(sweep.getOps<EmitOp>(), [](EmitOp emit) { return emit.getLength(); });
  bool isLogical = verdicts[0].getKind() == "umax" || verdicts[0].getKind() == "umin";
  return isLogical && !writesLines ? verdicts[0] : ReduceOp();
}

// Whether `reader` yields every element of `array` as it is, and nothing else reads them.
bool onlyPassesOn(Operation *reader, Value array, SweepOp sweep) {
  auto load = yieldedBy(reader)[0].getDefiningOp<LoadOp>();
  if (!load || load.getSource() != array || !array.hasOneUse())
    return false;
  Values walkers = concat(indicesOf(sweep), indicesOf(reader));
  Shape extents = domainOf(sweep);
  extents.append(domainOf(reader));
  DenseSet<Value> seen;
  return llvm::all_of_zip(load.getIndices(), shapeOf(array), [&](Value index, Extent size) {
    auto *walker = llvm::find(walkers, index);
    return size == 1 || (walker != walkers.end() && extents[walker - walkers.begin()] == size &&
                         seen.insert(index).second);
  });
}

// Whether all that becomes of the lines' verdicts is that they are combined into one.
bool endsInOneVerdict(SweepOp sweep, ReduceOp verdict) {
  if (indicesOf(sweep).empty())
    return true;
  Value lines = sweep.getResult(0);
  auto next = dyn_cast_or_null<SweepOp>(soleUser(lines));
  ReduceOp overall = next ? soleVerdictOf(next) : ReduceOp();
  return overall && overall.getKind() == verdict.getKind() &&
         sweep.getDests()[0].getDefiningOp<EmptyOp>() &&
         onlyPassesOn(*sweep.getOps<EmitOp>().begin(), verdict, sweep) &&
         onlyPassesOn(overall.getInput().getDefiningOp(), lines, next) &&
         endsInOneVerdict(next, overall);
}

struct StopEarly : impl::StopEarlyBase<StopEarly> {
  void runOnOperation() override {
    getOperation().walk([](SweepOp sweep) {
      if (ReduceOp verdict = soleVerdictOf(sweep); verdict && endsInOneVerdict(sweep, verdict))
        sweep.setStopsAt(verdict.getKind() == "umax");
    });
  }
};

} // namespace
} // namespace sar
