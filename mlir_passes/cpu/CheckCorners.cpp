// A map that only checks indices which step evenly runs only if one of its corners fails, to find
// the first that does.
#include "Passes.h"
#include "cpu/Corners.h"
#include "support/Analysis.h"

namespace sar {
#define GEN_PASS_DEF_CHECKCORNERS
#include "Passes.h.inc"

namespace {

void checkCornersFirst(MapOp map) {
  Corners corners(map);
  if (!map->use_empty() || !canFail(map))
    return;
  // A branch only spares some elements a check.
  for (scf::IfOp branch : opsIn<scf::IfOp>(map))
    hoistInvariants(branch, isHarmless);
  hoistInvariants(map, isHarmless);
  if (!llvm::all_of(opsIn<CheckOp>(map), [&](CheckOp check) { return corners.add(check); }))
    return;
  Builder b(map);
  b.when(b.invert(corners.allHold()), [&] { b.clone(*map); });
  map.erase();
}

struct CheckCorners : impl::CheckCornersBase<CheckCorners> {
  void runOnOperation() override {
    llvm::for_each(opsIn<MapOp>(getOperation()), checkCornersFirst);
  }
};

} // namespace
} // namespace sar
