// Hardware has no pointers, so an array that a loop or branch passes on stays in one buffer, its
// home, and is copied there where the CPU would swap two.
#include "hls/Layout.h"
#include "hls/Passes.h"
#include "support/Analysis.h"

namespace sar::hls {
#define GEN_PASS_DEF_HOUSEBUFFERS
#include "HlsPasses.h.inc"

namespace {

bool isBuffer(Value value) { return isa<MemRefType>(value.getType()); }

MutableArrayRef<OpOperand> passedOn(Region &region) {
  return region.front().back().getOpOperands();
}

class Houser {
public:
  explicit Houser(Operation *op) : op(op) {}

  LogicalResult run() {
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      // A loop owns what it starts with.
      Values homes(loop.getInitArgs());
      redirect(loop.getRegionIterArgs(), homes);
      redirect(loop.getResults(), homes);
      moveHome(passedOn(loop.getRegion()), homes);
    } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
      Values before(loop.getInits());
      redirect(loop.getBeforeArguments(), before);
      Values after = llvm::map_to_vector<4>(loop.getConditionOp().getArgs(), [&](Value passed) {
        return llvm::is_contained(before, passed) ? passed : newHome(passed);
      });
      redirect(loop.getAfterArguments(), after);
      redirect(loop.getResults(), after);
      moveHome(passedOn(loop.getBefore()).drop_front(), after);
      moveHome(passedOn(loop.getAfter()), before);
    } else if (auto branch = dyn_cast<scf::IfOp>(op); branch && branch.getNumResults()) {
      Values homes;
      for (auto [a, b] :
           llvm::zip(branch.thenYield().getOperands(), branch.elseYield().getOperands()))
        homes.push_back(a == b ? a : newHome(a));
      redirect(op->getResults(), homes);
      for (Region &side : op->getRegions())
        moveHome(passedOn(side), homes);
    }
    if (!isFixed)
      return refuse(op,
                    "a list or array whose size is not fixed passes through this loop or branch",
                    "Use an array of fixed size, and keep a count of the part that is in use.");
    return success();
  }

private:
  bool hasFixedSize(Value buffer) {
    return isFixed &= cast<MemRefType>(buffer.getType()).hasStaticShape();
  }

  Value newHome(Value like) {
    return isBuffer(like) && hasFixedSize(like)
               ? Builder(op).create<AllocOp>(like.getType(), ValueRange())
               : like;
  }

  static void redirect(ValueRange values, ValueRange homes) {
    for (auto [value, home] : llvm::zip(values, homes))
      if (isBuffer(value))
        Value(value).replaceAllUsesWith(home);
  }

  // Copies each of `sources` that is a buffer to its home, all at once, and passes on the home.
  void moveHome(MutableArrayRef<OpOperand> sources, ValueRange homes) {
    SmallVector<std::pair<Value, Value>> moves;
    for (auto [source, home] : llvm::zip(sources, homes)) {
      Value from = source.get();
      if (!isBuffer(home) || from == home || !hasFixedSize(home))
        continue;
      if (Builder b(source.getOwner()); llvm::is_contained(homes, from))
        copyArray(b, source.get(), from = b.create<AllocOp>(home.getType(), ValueRange()));
      moves.push_back({from, home});
      source.set(home);
    }
    for (auto [from, home] : moves) {
      Builder b(sources[0].getOwner());
      copyArray(b, from, home);
    }
  }

  Operation *op;
  bool isFixed = true;
};

struct HouseBuffers : impl::HouseBuffersBase<HouseBuffers> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    for (FreeOp free : opsIn<FreeOp>(kernel))
      free.erase();
    for (Operation *op : opsIn<Operation *>(kernel))
      if (failed(Houser(op).run()))
        return signalPassFailure();
    // Whether a result is in its destination already is now plain to see.
    for (Operation *op : opsIn<Operation *>(kernel))
      if (op->getName().getStringRef() == "llvm.icmp") {
        auto buffer = [&](int k) {
          return op->getOperand(k).getDefiningOp<AddressOp>().getBuffer();
        };
        Builder b(op);
        op->getResult(0).replaceAllUsesWith(b.integer(b.getI1Type(), buffer(0) != buffer(1)));
      }
  }
};

} // namespace
} // namespace sar::hls
