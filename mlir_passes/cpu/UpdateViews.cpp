// Bufferisation makes every new version of a strided argument in a row-major buffer, so that loops
// and branches can pass any two buffers to one another. Where none do, the argument will serve.
#include "Passes.h"
#include "cpu/Memory.h"
#include "cpu/Ownership.h"
#include "support/Analysis.h"

namespace sar {
#define GEN_PASS_DEF_UPDATEVIEWS
#include "Passes.h.inc"

namespace {

bool allEmitsInto(SweepOp sweep, Value dest, function_ref<bool(EmitOp)> test) {
  return llvm::all_of(sweep.getOps<EmitOp>(), [&](EmitOp emit) {
    return sweep.getDests()[emit.getDest()] != dest || test(emit);
  });
}

// Whether `user` would do as well with `view`. Joined rows count on lying end to end.
bool takesEither(Operation *user, Value buffer, Value view) {
  auto staysJoined = [&](ValueRange place) {
    return termsOf(view, place).size() <= termsOf(buffer, place).size();
  };
  if (auto sweep = dyn_cast<SweepOp>(user))
    return sweep.getOps<ButterfliesOp>().empty() &&
           allEmitsInto(sweep, buffer, [&](EmitOp emit) { return staysJoined(placeOf(emit)); });
  auto load = dyn_cast<LoadOp>(user);
  return load ? staysJoined(load.getIndices()) : isa<AssignOp, FreeOp>(user);
}

// Whether `sweep` can make the first contents of `buffer` where those of `view` are.
bool canReplace(SweepOp sweep, Value buffer, Value view) {
  if (sweep->hasAttr(CopyAttr) && loadsIn(sweep)[0].getSource() == view)
    return true;
  return !mayFailFrom(sweep) && !llvm::is_contained(sweep.getDests(), view) &&
         allEmitsInto(sweep, buffer,
                      [&](EmitOp emit) { return canShareBuffer(sweep, emit, view); });
}

void updateInPlace(SweepOp copyBack) {
  Value view = copyBack.getDests()[0], buffer = loadsIn(copyBack)[0].getSource();
  Block *body = view.getParentBlock();
  if (!buffer.getDefiningOp<AllocOp>())
    return;
  auto stepOf = [&](Operation *user) { return body->findAncestorOpInBlock(*user); };
  Operation *first = copyBack;
  for (Operation *user : buffer.getUsers()) {
    if (!takesEither(user, buffer, view))
      return;
    if (stepOf(user)->isBeforeInBlock(first))
      first = stepOf(user);
  }
  auto start = dyn_cast<SweepOp>(first);
  if (!start || start == copyBack || !canReplace(start, buffer, view) ||
      llvm::any_of(view.getUsers(), [&](Operation *user) {
        return user != copyBack && first->isBeforeInBlock(stepOf(user));
      }))
    return;
  copyBack.erase();
  if (start->hasAttr(CopyAttr) && loadsIn(start)[0].getSource() == view)
    start.erase();
  for (Operation *user : llvm::make_early_inc_range(buffer.getUsers()))
    if (isa<FreeOp>(user))
      user->erase();
  buffer.replaceAllUsesWith(view);
  buffer.getDefiningOp()->erase();
}

struct UpdateViews : impl::UpdateViewsBase<UpdateViews> {
  void runOnOperation() override {
    auto deliveries = llvm::filter_to_vector(getOperation().getOps<SweepOp>(), [](SweepOp sweep) {
      return sweep->hasAttr(CopyAttr) && isStrided(sweep.getDests()[0]);
    });
    llvm::for_each(deliveries, updateInPlace);
  }
};

} // namespace
} // namespace sar
