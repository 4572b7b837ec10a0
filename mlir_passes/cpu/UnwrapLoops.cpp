// An index that starts where an argument says may count from the end, and so reach one element
// twice. That alone keeps many a loop from being raised, so it gets a copy without such indices.
#include "Passes.h"
#include "cpu/Corners.h"
#include "cpu/Runtime.h"
#include "mlir/Pass/PassManager.h"
#include "support/Analysis.h"
#include "transforms/Loops.h"

namespace sar {
#define GEN_PASS_DEF_UNWRAPLOOPS
#include "Passes.h.inc"

namespace {

// A copy of a longer nest does not repay the time to compile it.
constexpr size_t MostCopiedOps = 400;
// From these trips a sweep beats the scalar loop: sooner if it calls elementary functions.
constexpr int64_t FewestTrips = 128, FewestDearTrips = 8;

// Whether `row` is the one loop in `nest`, and threads can share its runs, however short.
bool canShareRows(scf::ForOp row, Operation *nest) {
  SmallVector<StoreOp> stores = opsIn<StoreOp>(row);
  return row != nest && opsIn<scf::ForOp>(nest).size() == 2 && !stores.empty() &&
         llvm::all_of(stores, [&](StoreOp store) {
           return areInOwnParts(ValueRange(store.getIndices()), cast<scf::ForOp>(nest));
         });
}

// The trips from which `loop` is better off raised. Any other gets its lanes from LLVM, if at all.
std::optional<int64_t> tripsToRaise(scf::ForOp loop) {
  std::optional<SmallVector<Carry>> carries = carriesIfRaised(loop);
  if (!carries)
    return std::nullopt;
  if (llvm::any_of(opsIn<Operation *>(loop), callsMath))
    return FewestDearTrips;
  if (canFail(loop) || llvm::is_contained(*carries, Carry::Best))
    return FewestTrips;
  return std::nullopt;
}

bool hasFixedLimits(scf::ForOp loop, Operation *nest) {
  return llvm::all_of(loop->getOperands().take_front(3),
                      [&](Value limit) { return isOutside(limit, nest); });
}

// `out[j] += x[j - k]` in a loop over k can be summed in a scalar, once that loop is known to run.
bool requireSums(Operation *copy, Corners &corners) {
  bool gains = false;
  for (scf::ForOp loop : opsIn<scf::ForOp>(copy))
    if (loop != copy && hasFixedLimits(loop, copy)) {
      Builder b(copy);
      Value runs = b.less(loop.getLowerBound(), loop.getUpperBound());
      if (carryElements(loop, /*surelyRuns=*/true))
        corners.require(runs), gains = true;
    }
  return gains;
}

// Whether `loop` slides a window of unknown length, whose checks kept it from being raised.
bool slidesWindow(scf::ForOp loop) {
  return isCostGuessed(loop) && !opsIn<StoreOp>(loop).empty() && carriesIfRaised(loop);
}

// Whether the rows of `copy` gain. Adds to `corners` that they have to be long, or many.
bool requireLongRows(Operation *copy, Corners &corners) {
  bool gains = false;
  for (scf::ForOp loop : opsIn<scf::ForOp>(copy)) {
    if (Corners(loop).addWraps()) // which a copy of that loop alone would be rid of
      return false;
    bool areShared = canShareRows(loop, copy);
    std::optional<int64_t> least = areShared ? 1 : tripsToRaise(loop);
    if (!least || opsIn<scf::ForOp>(loop).size() > 1)
      continue;
    if (!hasFixedLimits(loop, copy) || tripCountOf(loop).value_or(*least) < *least)
      return false;
    Builder b(copy);
    Value trips = b.tripsOf(loop);
    corners.require(
        areShared ? b.less(b.index(FewestTrips), b.mul(trips, b.tripsOf(cast<scf::ForOp>(copy))))
                  : b.less(b.index(*least - 1), trips));
    gains = true;
  }
  return gains;
}

bool unwrap(scf::ForOp nest) {
  Corners corners(nest);
  if (opsIn<Operation *>(nest).size() > MostCopiedOps || !corners.addWraps())
    return false;
  // A branch may be what keeps an index in range.
  for (CheckOp check : opsIn<CheckOp>(nest))
    if (auto branch = check->getParentOfType<scf::IfOp>(); !branch || branch->isAncestor(nest))
      corners.add(check);
  Operation *copy = corners.makeCopy();
  bool gains = requireSums(copy, corners) || requireLongRows(copy, corners) ||
               llvm::any_of(opsIn<scf::ForOp>(copy), slidesWindow);
  gains ? corners.prefer(copy) : copy->erase();
  return gains;
}

// Takes the outermost nests that gain, and says whether there were any.
bool unwrapIn(Operation *root) {
  SmallVector<scf::ForOp> nests;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op == root || (!isa<scf::ForOp>(op) && !isArrayOp(op)))
      return WalkResult::advance();
    if (auto nest = dyn_cast<scf::ForOp>(op))
      nests.push_back(nest);
    return WalkResult::skip();
  });
  return llvm::count_if(nests, [](scf::ForOp nest) { return unwrap(nest) || unwrapIn(nest); });
}

struct UnwrapLoops : impl::UnwrapLoopsBase<UnwrapLoops> {
  void runOnOperation() override {
    OpPassManager again(func::FuncOp::getOperationName());
    again.addPass(createSimplify());
    again.addPass(createRaiseLoops());
    if (unwrapIn(getOperation()) && failed(runPipeline(again, getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace sar
