// A loop whose iterations are independent is a whole-array op spelt another way. Written as one, it
// fuses with its neighbours, and gets lanes and threads from the sweep that it lands in.
#include "Passes.h"
#include "support/Analysis.h"
#include "transforms/Bounds.h"
#include "transforms/Loops.h"
#include "transforms/Simplify.h"

namespace sar {
#define GEN_PASS_DEF_RAISELOOPS
#include "Passes.h.inc"

namespace {

// An iteration with this many elements keeps the threads busy by itself.
constexpr double LargeIteration = 1 << 18;
// Raising may keep an intermediate of every iteration at once: up to this many times the largest
// array that the loop touches, or this many elements.
constexpr double MemoryGrowth = 8, AffordableCount = 1 << 22;
// Beyond this cost of an iteration, lanes gain more on its arithmetic than its scattering loses.
constexpr int64_t CheapScatter = 48;
// A longer column gains more from the threads of a sweep.
constexpr int64_t LongColumn = 1 << 14;
// Fewer passes over the same rows cost less than lanes gain.
constexpr int64_t ManyFields = 3;

bool canBatch(Operation &op, scf::ForOp loop) {
  auto isFixed = [&](Value size) { return loop.isDefinedOutsideOfLoop(size); };
  if (isa<MapOp, EmptyOp>(op))
    return llvm::all_of(op.getOperands(), isFixed);
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return llvm::all_of(scatter.getExtents(), isFixed);
  if (isLineOp(&op))
    return llvm::all_of(op.getOperands().drop_front(), isFixed);
  if (isa<StoreOp>(op))
    return true;
  // Scalar code. A loop goes on after a failed check, so its length must not be what is wrong.
  auto mayRunOn = [&](Operation *check) {
    for (Operation *outer = check->getParentOp(); outer != loop; outer = outer->getParentOp())
      if (auto inside = dyn_cast<scf::ForOp>(outer);
          inside ? !tripCountOf(inside) : isa<scf::WhileOp>(outer))
        return true;
    return false;
  };
  return !op.walk([&](Operation *inner) {
              bool unfit = (isa<CheckOp>(inner) && mayRunOn(inner)) ||
                           isa<CallbackOp, DimOp>(inner) ||
                           llvm::any_of(inner->getResults(), isTensor);
              return unfit ? WalkResult::interrupt() : WalkResult::advance();
            }).wasInterrupted();
}

// Whether the place of `store` comes from what each iteration of `loop` loads anew.
bool goesWhereDataSays(StoreOp store, scf::ForOp loop) {
  SetVector<Value> inputs(store.getIndices().begin(), store.getIndices().end());
  for (size_t next = 0; next < inputs.size(); ++next)
    if (Operation *op = inputs[next].getDefiningOp(); op && loop->isAncestor(op)) {
      if (!isa<LoadOp>(op))
        inputs.insert_range(op->getOperands());
      else if (llvm::any_of(op->getOperands().drop_front(),
                            [&](Value index) { return !isOutside(index, loop); }))
        return true;
    }
  return false;
}

bool isCheapScalarCode(scf::ForOp loop) {
  return costOf(loop) <= CheapScatter &&
         llvm::none_of(*loop.getBody(), [](Operation &op) { return isArrayOp(&op); });
}

// Lanes would take the elements apart again to store them, after a pass of their own for checks.
bool onlyScatters(scf::ForOp loop) {
  return isCheapScalarCode(loop) && canFail(loop) && !loop.getOps<StoreOp>().empty() &&
         llvm::all_of(loop.getOps<StoreOp>(),
                      [&](StoreOp store) { return goesWhereDataSays(store, loop); });
}

Value beforeWrites(Value tensor) {
  while (isa_and_nonnull<ScatterOp, StoreOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

// Whether `loop` mixes columns in place, as a rotation or a swap does, so that the loop around it
// has to run in order. Lanes would then only gather and scatter, in a pass for each column.
bool mixesColumns(scf::ForOp loop) {
  Operation *outer = loop->getParentOfType<LoopLikeOpInterface>();
  auto descends = [&](StoreOp store) {
    return isInOneColumn(store, store.getIndices(), loop) &&
           shapeOf(store)[store.getIndices().size() - 2].estimate() <= LongColumn;
  };
  if (!outer || !isCheapScalarCode(loop) || !llvm::all_of(opsIn<StoreOp>(loop), descends) ||
      llvm::any_of(opsIn<Operation *>(loop), needsLanes))
    return false;
  auto counted = dyn_cast<scf::ForOp>(outer);
  SmallVector<LoadOp> loads = loadsIn(loop);
  return llvm::any_of(loop.getOps<StoreOp>(), [&](StoreOp store) {
    return llvm::any_of(loads, [&](LoadOp load) {
      if (beforeWrites(load.getSource()) != beforeWrites(store))
        return false;
      ValueRange from = load.getIndices(), to = store.getIndices();
      if (counted && (areInOwnParts({from, to}, counted) || areInOtherRows(from, to, counted)))
        return false;
      Value read = from.back(), written = to.back();
      return !sameValues(read, written) && !(isOutside(read, outer) && isOutside(written, outer));
    });
  });
}

bool isVersionOfArgument(Value tensor) {
  auto carried = dyn_cast<BlockArgument>(beforeWrites(tensor));
  Operation *owner = carried ? carried.getOwner()->getParentOp() : nullptr;
  if (auto loop = dyn_cast_or_null<scf::ForOp>(owner))
    return isVersionOfArgument(loop.getTiedLoopInit(carried)->get());
  return isa_and_nonnull<func::FuncOp>(owner);
}

// Whether `loop` goes along rows, and overwrites an element that another store needs, as a swap or
// a butterfly does. Whole arrays would need a copy, unless they are temporaries that can fuse.
bool exchangesElements(scf::ForOp loop) {
  auto isFixed = [&](Value index) { return isOutside(index, loop); };
  auto takesFrom = [&](StoreOp store, StoreOp other) {
    bool isCopied = beforeWrites(store) == beforeWrites(other)
                        ? store.getDest() == other.getResult()
                        : isVersionOfArgument(other);
    return isCopied && !llvm::all_of(other.getIndices().take_back(), isFixed) &&
           llvm::any_of(loadsIn(loop, other.getDest()), [&](LoadOp load) {
             return sameValues(load.getIndices(), other.getIndices()) &&
                    dependsOn(store.getValue(), load);
           });
  };
  if (!isCheapScalarCode(loop) || canFail(loop) ||
      llvm::any_of(opsIn<Operation *>(loop), needsLanes))
    return false;
  for (StoreOp store : loop.getOps<StoreOp>())
    for (StoreOp other : loop.getOps<StoreOp>())
      if (takesFrom(store, other))
        return true;
  return false;
}

// Whether `loop` stores the fields of a record, or a small matrix, for each pixel. Unless they are
// one whole short row, each would get a pass of its own over all of memory.
bool storesFields(scf::ForOp loop) {
  if (llvm::any_of(opsIn<Operation *>(loop),
                   [](Operation *op) { return isArrayOp(op) || needsLanes(op); }))
    return false;
  DenseMap<Value, int64_t> fields;
  for (StoreOp store : loop.getOps<StoreOp>())
    if (store.getIndices().size() > 1 && getConstantIntValue(store.getIndices().back()))
      ++fields[beforeWrites(store)];
  return llvm::any_of(fields, [](auto stored) {
    auto [array, count] = stored;
    return count >= ManyFields && (count > ShortRow || shapeOf(array).back() != count);
  });
}

// All iterations share such a tensor, so raising makes no more of it.
bool isVersionOfRows(Value tensor, scf::ForOp loop, ArrayRef<Carry> carries) {
  auto *carried = llvm::find(loop.getRegionIterArgs(), beforeWrites(tensor));
  return carried != loop.getRegionIterArgs().end() &&
         carries[carried - loop.getRegionIterArgs().begin()] == Carry::Rows;
}

bool isWorthRaising(scf::ForOp loop, ArrayRef<Carry> carries) {
  if (onlyScatters(loop) || mixesColumns(loop) || exchangesElements(loop) || storesFields(loop))
    return false;
  // A scalar loop whose length varies would keep the loop around it from being raised.
  if (llvm::none_of(loop.getResults(), isTensor) &&
      (isRagged(loop.getLowerBound(), loop) || isRagged(loop.getUpperBound(), loop)))
    return false;

  double touched = 0, kept = 0, largest = 0;
  loop.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (isTensor(operand) && loop.isDefinedOutsideOfLoop(operand))
        touched = std::max(touched, estimateCount(shapeOf(operand)));
  });
  for (Operation &op : loop.getBody()->without_terminator()) {
    if (!isArrayOp(&op)) {
      kept = std::max<double>(kept, canFail(&op));
      continue;
    }
    largest = std::max(largest, estimateCount(domainOf(&op)));
    bool fuses =
        isa<MapOp>(op) &&
        (op.use_empty() || (op.hasOneUse() && isa<ReduceOp, scf::YieldOp>(*op.user_begin())));
    bool isCarried = isa<ScatterOp>(op) && isVersionOfRows(op.getResult(0), loop, carries);
    if (!fuses && !isCarried && !cast<ShapedType>(op.getResult(0).getType()).hasStaticShape())
      return false;
    if (!fuses && !isCarried)
      kept = std::max(kept, estimateCount(shapeOf(op.getResult(0))));
  }
  return kept * estimateMostTrips(loop) <= std::max(MemoryGrowth * touched, AffordableCount) &&
         (largest < LargeIteration || llvm::is_contained(carries, Carry::Sum));
}

// Raises the innermost loops that can be, and says whether there were any.
bool raiseOneLevel(func::FuncOp kernel) {
  while (normaliseLoops(kernel))
    simplify(kernel);
  DenseSet<Operation *> holdRaisedLoops;
  kernel.walk([&](scf::ForOp loop) {
    auto carries = holdRaisedLoops.contains(loop) ? std::nullopt : carriesIfRaised(loop);
    if (!carries)
      return;
    for (Operation *outer = loop->getParentOp(); outer; outer = outer->getParentOp())
      holdRaisedLoops.insert(outer);
    batchIterations(loop, *carries);
  });
  return !holdRaisedLoops.empty();
}

// Filling an array would cost a pass, and leave it in the caches of other cores than the loop's.
void leaveUnset(MapOp map) {
  if (!map->removeDiscardableAttr("sar.unset") ||
      !llvm::all_of(map->getUsers(), llvm::IsaPred<StoreOp, ScatterOp, scf::ForOp, scf::WhileOp>))
    return;
  map.replaceAllUsesWith(
      Builder(map).create<EmptyOp>(map.getType(), map.getDynamicSizes()).getResult());
  map.erase();
}

struct RaiseLoops : impl::RaiseLoopsBase<RaiseLoops> {
  void runOnOperation() override {
    while (raiseOneLevel(getOperation()))
      simplify(getOperation());
    rankChecks(getOperation());
    for (scf::IfOp branch : opsIn<scf::IfOp>(getOperation()))
      if (branch->getParentOfType<LoopLikeOpInterface>() && !enclosingArrayOp(branch))
        chooseDespiteChecks(branch);
    llvm::for_each(opsIn<MapOp>(getOperation()), leaveUnset);
  }
};

} // namespace

std::optional<SmallVector<Carry>> carriesIfRaised(scf::ForOp loop) {
  if (enclosingArrayOp(loop) || !llvm::all_of(loop.getBody()->without_terminator(),
                                              [&](Operation &op) { return canBatch(op, loop); }))
    return std::nullopt;
  std::optional<SmallVector<Carry>> carries = classifyCarries(loop);
  return carries && isWorthRaising(loop, *carries) && failsInOrder(loop) ? carries : std::nullopt;
}

} // namespace sar
