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
  if (!map->use_empty() || !canFail(map) || !llvm::all_of(*map.getBody(), [&](Operation &op) {
        return isa<CheckOp>(op) ? corners.add(cast<CheckOp>(op)) : isHarmless(&op);
      }))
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
