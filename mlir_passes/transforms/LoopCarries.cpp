// Whether the iterations of a loop are independent.
#include "transforms/Loops.h"

#include "support/Analysis.h"
#include "support/Builder.h"

namespace sar {
namespace {

bool touchesOwnRows(scf::ForOp loop, BlockArgument carried) {
  SmallVector<ValueRange> places;
  OpOperand *next = loop.getTiedLoopYieldedValue(carried);
  for (Value version = next->get();; version = next->get()) {
    for (OpOperand &use : version.getUses())
      if (auto load = dyn_cast<LoadOp>(use.getOwner()))
        places.push_back(load.getIndices());
      else if (&use != next)
        return false;
    if (version == carried)
      break;
    Operation *writer = version.getDefiningOp();
    if (!isa_and_nonnull<StoreOp, ScatterOp>(writer) || writer->getParentOp() != loop)
      return false;
    places.push_back(isa<StoreOp>(writer) ? cast<StoreOp>(writer).getIndices() : placeOf(writer));
    next = &writer->getOpOperand(0);
  }
  return areApartInEachIteration(places, loop);
}

// Whether `end` gets the running sum plus something that does not depend on it, on every path, and
// nothing else gets anything from the sum.
bool onlyAddsTo(ArrayRef<Value> reads, OpOperand &end) {
  SetVector<Value> sums(reads.begin(), reads.end());
  for (size_t next = 0; next < sums.size(); ++next)
    for (OpOperand &use : sums[next].getUses()) {
      Operation *op = use.getOwner();
      if (&use == &end)
        continue;
      if (isa<scf::YieldOp>(op) && isa<scf::IfOp>(op->getParentOp()))
        sums.insert(op->getParentOp()->getResult(use.getOperandNumber()));
      else if (op->getNumResults() == 1 && !op->getNumRegions())
        sums.insert(op->getResult(0));
      else
        return false;
    }
  auto isSum = [&](Value value) { return sums.contains(value); };
  return isSum(end.get()) && llvm::all_of(llvm::drop_begin(sums, reads.size()), [&](Value value) {
           Operation *op = value.getDefiningOp();
           OperandRange in = op->getOperands();
           if (auto branch = dyn_cast<scf::IfOp>(op)) {
             unsigned number = cast<OpResult>(value).getResultNumber();
             return isSum(branch.thenYield().getOperand(number)) &&
                    isSum(branch.elseYield().getOperand(number));
           }
           if (isa<arith::AddFOp, arith::AddIOp, complex::AddOp>(op))
             return isSum(in[0]) != isSum(in[1]);
           if (isa<arith::SubFOp, arith::SubIOp, complex::SubOp>(op))
             return !isSum(in[1]);
           if (isa<arith::SelectOp>(op))
             return !isSum(in[0]) && isSum(in[1]) && isSum(in[2]);
           return isa<arith::ExtFOp, arith::TruncFOp, CastOp>(op);
         });
}

bool isSum(scf::ForOp loop, BlockArgument carried) {
  OpOperand &yielded = *loop.getTiedLoopYieldedValue(carried);
  if (!isTensor(carried))
    return onlyAddsTo(carried, yielded);
  auto map = yielded.get().getDefiningOp<MapOp>();
  return map && map->hasOneUse() && soleUser(carried) == map &&
         llvm::all_of(loadsIn(map, carried), [&](LoadOp load) { return isPointwise(map, load); }) &&
         onlyAddsTo(readsOfSum(carried), map.getBody()->back().getOpOperand(0));
}

// The kind of reduction that keeps the left side where `test` holds, if it is an ordering.
StringRef kindKeptBy(Operation *test, bool keepsLeft) {
  StringRef predicate;
  if (auto reals = dyn_cast_or_null<arith::CmpFOp>(test))
    predicate = arith::stringifyCmpFPredicate(reals.getPredicate());
  else if (auto integers = dyn_cast_or_null<arith::CmpIOp>(test))
    predicate = arith::stringifyCmpIPredicate(integers.getPredicate());
  if (!predicate.consume_front("o") && !predicate.consume_front("s"))
    return "";
  bool greater = predicate.starts_with("g");
  return !greater && !predicate.starts_with("l") ? "" : greater == keepsLeft ? "max" : "min";
}

} // namespace

std::optional<Contest> contestFor(scf::ForOp loop, BlockArgument carried) {
  auto select = loop.getTiedLoopYieldedValue(carried)->get().getDefiningOp<arith::SelectOp>();
  if (!select || !select->hasOneUse() || select.getFalseValue() != carried ||
      !select.getCondition().hasOneUse() || !carried.hasNUses(2))
    return std::nullopt;
  Operation *test = select.getCondition().getDefiningOp();
  Value term = select.getTrueValue();
  if (!test || isOutside(term, loop) || !llvm::is_contained(test->getOperands(), carried) ||
      !llvm::is_contained(test->getOperands(), term))
    return std::nullopt;
  StringRef kind = kindKeptBy(test, test->getOperand(0) == term);
  return kind.empty() ? std::nullopt : std::optional(Contest{kind, term, {test, select}});
}

SmallVector<Value> readsOfSum(BlockArgument carried) {
  if (!isTensor(carried))
    return {carried};
  return llvm::map_to_vector(carried.getUsers(),
                             [](Operation *load) -> Value { return load->getResult(0); });
}

std::optional<SmallVector<Carry>> classifyCarries(scf::ForOp loop) {
  SmallVector<Carry> carries;
  for (BlockArgument carried : loop.getRegionIterArgs())
    if (carried.use_empty() && tripCountOf(loop).value_or(0) > 0)
      carries.push_back(Carry::Last);
    else if (isTensor(carried) && touchesOwnRows(loop, carried))
      carries.push_back(Carry::Rows);
    else if (isSum(loop, carried))
      carries.push_back(Carry::Sum);
    else if (contestFor(loop, carried))
      carries.push_back(Carry::Best);
    else
      return std::nullopt;
  return carries;
}

} // namespace sar
