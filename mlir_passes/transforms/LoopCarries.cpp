// Whether the iterations of a loop are independent.
#include "transforms/Loops.h"

#include "support/Analysis.h"
#include "support/Builder.h"
#include "transforms/Bounds.h"

#include "llvm/ADT/TypeSwitch.h"

namespace sar {
namespace {

bool touchesOwnRows(scf::ForOp loop, BlockArgument carried) {
  SmallVector<ValueRange> places, reads;
  OpOperand *next = loop.getTiedLoopYieldedValue(carried);
  for (Value version = next->get();; version = next->get()) {
    for (OpOperand &use : version.getUses())
      if (auto load = dyn_cast<LoadOp>(use.getOwner()))
        reads.push_back(load.getIndices());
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
  if (!places.empty())
    llvm::erase_if(reads, [&](ValueRange read) {
      return llvm::all_of(places,
                          [&](ValueRange place) { return areInOtherRows(read, place, loop); });
    });
  llvm::append_range(places, reads);
  // Wider blocks are better left to threads, each of which keeps its block in cache.
  return areInOwnParts(places, loop, ShortRow);
}

// The check that `op` begins, if it is the frontend's of a sum s = a + b: (a ^ s) & (b ^ s) >= 0.
CheckOp overflowCheckFrom(Operation *op) {
  auto nextIf = [&](auto isExpected) {
    op = op && isExpected(op) && op->hasOneUse() ? *op->user_begin() : nullptr;
  };
  nextIf(llvm::IsaPred<arith::XOrIOp>), nextIf(llvm::IsaPred<arith::AndIOp>);
  nextIf(llvm::IsaPred<arith::CmpIOp>);
  auto check = dyn_cast_or_null<CheckOp>(op);
  auto raises = check ? check->getAttrOfType<StringAttr>("sar.raises") : StringAttr();
  return raises && raises == "OverflowError" && check.getDetails().empty() ? check : CheckOp();
}

// The kind of reduction of which `op` is a step, if it joins one term to a running value.
StringRef stepKindOf(Operation *op, function_ref<bool(Value)> isSum) {
  OperandRange in = op->getOperands();
  if (llvm::count_if(in, isSum) != 1)
    return "";
  bool isFlag = op->getResult(0).getType().isInteger(1);
  StringRef any = isFlag ? "umax" : "or", all = isFlag ? "umin" : "and";
  if (isa<arith::SelectOp>(op)) {
    // As in `if hit: found = True`, or `clear = clear and fits`.
    auto isSetTo = [&](bool truth) {
      return llvm::any_of(llvm::seq(1, 3), [&](int side) {
        return isConstantIntValue(in[side], -truth) && (!isSum(in[0]) || truth == (side == 1));
      });
    };
    return isFlag && isSetTo(true) ? any : isFlag && isSetTo(false) ? all : "";
  }
  return TypeSwitch<Operation *, StringRef>(op)
      .Case<arith::AddFOp, arith::AddIOp, complex::AddOp>([](auto) { return "add"; })
      .Case<arith::SubFOp, arith::SubIOp, complex::SubOp>(
          [&](auto) { return isSum(in[0]) ? "add" : ""; })
      .Case([&](arith::OrIOp) { return any; })
      .Case([&](arith::AndIOp) { return all; })
      .Case([](arith::XOrIOp) { return "xor"; })
      .Case([](arith::MinSIOp) { return "min"; })
      .Case([](arith::MaxSIOp) { return "max"; })
      .Case([](arith::MinUIOp) { return "umin"; })
      .Case([](arith::MaxUIOp) { return "umax"; })
      .Default(StringRef());
}

// Something only if `end` gets the running sum joined with what does not depend on it, on every
// path, and nothing else gets anything from the sum but checks for overflow.
std::optional<Accumulation> accumulationFrom(ArrayRef<Value> reads, OpOperand &end) {
  Accumulation found;
  SetVector<Value> sums(reads.begin(), reads.end());
  for (size_t next = 0; next < sums.size(); ++next)
    for (OpOperand &use : sums[next].getUses()) {
      Operation *op = use.getOwner();
      if (&use == &end)
        continue;
      auto inner = dyn_cast<scf::ForOp>(op);
      if (CheckOp check = overflowCheckFrom(op))
        found.overflow = check;
      else if (inner && inner.getTiedLoopResult(&use))
        sums.insert(inner.getTiedLoopRegionIterArg(&use));
      else if (isa<scf::YieldOp>(op) && isa<scf::IfOp, scf::ForOp>(op->getParentOp()) &&
               op->getBlock() != end.getOwner()->getBlock())
        sums.insert(op->getParentOp()->getResult(use.getOperandNumber()));
      else if (op->getNumResults() == 1 && !op->getNumRegions())
        sums.insert(op->getResult(0));
      else
        return std::nullopt;
    }
  auto isSum = [&](Value value) { return sums.contains(value); };
  auto keepsSum = [&](Value value) {
    if (auto carried = dyn_cast<BlockArgument>(value))
      return isSum(cast<scf::ForOp>(carried.getOwner()->getParentOp())
                       .getTiedLoopYieldedValue(carried)
                       ->get());
    Operation *op = value.getDefiningOp();
    OperandRange in = op->getOperands();
    if (auto inner = dyn_cast<scf::ForOp>(op))
      return isSum(inner.getTiedLoopInit(cast<OpResult>(value))->get());
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      unsigned number = cast<OpResult>(value).getResultNumber();
      return isSum(branch.thenYield().getOperand(number)) &&
             isSum(branch.elseYield().getOperand(number));
    }
    if (isa<arith::ExtFOp, arith::TruncFOp, CastOp>(op) ||
        (isa<arith::SelectOp>(op) && !isSum(in[0]) && isSum(in[1]) && isSum(in[2])))
      return true;
    StringRef kind = stepKindOf(op, isSum), before = std::exchange(found.kind, kind);
    return !kind.empty() && (before.empty() || before == kind);
  };
  if (!isSum(end.get()) || !llvm::all_of(llvm::drop_begin(sums, reads.size()), keepsSum))
    return std::nullopt;
  if (found.kind.empty())
    found.kind = "add";
  return found.overflow && found.kind != "add" ? std::nullopt : std::optional(found);
}

// Beyond this many ops, a value is cheaper to carry than to compute again.
constexpr int LongestDelay = 32;

// Whether `value` needs only samples that the loop leaves alone, and earlier values that do.
bool isCheapToRepeat(Value value, scf::ForOp loop, int &budget) {
  if (isOutside(value, loop) || value == loop.getInductionVar())
    return true;
  if (isTensor(value) || --budget < 0)
    return false;
  if (auto carried = dyn_cast<BlockArgument>(value))
    return isCheapToRepeat(loop.getTiedLoopYieldedValue(carried)->get(), loop, budget);
  Operation *op = value.getDefiningOp();
  return mayRunAnywhere(op) && !needsLanes(op) && llvm::all_of(op->getOperands(), [&](Value input) {
           return isCheapToRepeat(input, loop, budget);
         });
}

// "gt", "ge", "lt" or "le", if `test` is a comparison of that kind, which no NaN passes.
StringRef orderingOf(Operation *test) {
  StringRef predicate;
  if (auto reals = dyn_cast_or_null<arith::CmpFOp>(test))
    predicate = arith::stringifyCmpFPredicate(reals.getPredicate());
  else if (auto integers = dyn_cast_or_null<arith::CmpIOp>(test))
    predicate = arith::stringifyCmpIPredicate(integers.getPredicate());
  bool orders = (predicate.consume_front("o") || predicate.consume_front("s") ||
                 (isa_and_nonnull<arith::CmpIOp>(test) && predicate.consume_front("u"))) &&
                (predicate.starts_with("g") || predicate.starts_with("l"));
  return orders ? predicate : "";
}

// The choice by which `carried` is either replaced or kept, if the next iteration alone sees it.
arith::SelectOp updateOf(scf::ForOp loop, BlockArgument carried) {
  auto select = loop.getTiedLoopYieldedValue(carried)->get().getDefiningOp<arith::SelectOp>();
  bool fits = select && select->hasOneUse() && select.getFalseValue() == carried;
  return fits && !isTensor(carried) ? select : arith::SelectOp();
}

} // namespace

std::optional<Contest> contestBy(Operation *test, Value best, Value term) {
  StringRef ordering = orderingOf(test);
  if (ordering.empty() || !llvm::is_contained(test->getOperands(), best) ||
      !llvm::is_contained(test->getOperands(), term))
    return std::nullopt;
  bool keepsGreater = ordering.starts_with("g") == (test->getOperand(0) == term);
  auto integers = dyn_cast<arith::CmpIOp>(test);
  StringRef kind = keepsGreater ? "umax" : "umin";
  bool isUnsigned = integers && !isSignedOrdering(integers.getPredicate());
  return Contest{kind.drop_front(!isUnsigned), ordering.ends_with("t"), term, test};
}

std::optional<Contest> contestFor(scf::ForOp loop, BlockArgument carried) {
  arith::SelectOp winner = updateOf(loop, carried);
  if (!winner || !carried.hasNUses(2))
    return std::nullopt;
  Value term = winner.getTrueValue();
  std::optional<Contest> contest = contestBy(winner.getCondition().getDefiningOp(), carried, term);
  if (!contest || isOutside(term, loop))
    return std::nullopt;
  contest->winner = winner;
  for (BlockArgument other : loop.getRegionIterArgs())
    if (arith::SelectOp note = updateOf(loop, other);
        note && other.hasOneUse() && note.getCondition() == winner.getCondition())
      contest->notes.push_back(note);
  return winner.getCondition().hasNUses(1 + contest->notes.size()) ? contest : std::nullopt;
}

bool onlyAddsTo(Value sum, OpOperand &end) {
  std::optional<Accumulation> found = accumulationFrom(sum, end);
  return found && found->kind == "add" && !found->overflow;
}

std::optional<Accumulation> accumulationOf(scf::ForOp loop, BlockArgument carried) {
  OpOperand &yielded = *loop.getTiedLoopYieldedValue(carried);
  if (!isTensor(carried))
    return accumulationFrom(carried, yielded);
  auto map = yielded.get().getDefiningOp<MapOp>();
  if (!map || !map->hasOneUse() || soleUser(carried) != map ||
      !llvm::all_of(loadsIn(map, carried), [&](LoadOp load) { return isPointwise(map, load); }))
    return std::nullopt;
  std::optional<Accumulation> found =
      accumulationFrom(readsOfSum(carried), map.getBody()->back().getOpOperand(0));
  return found && !found->overflow ? found : std::nullopt;
}

SmallVector<Value> readsOfSum(BlockArgument carried) {
  if (!isTensor(carried))
    return {carried};
  return llvm::map_to_vector(carried.getUsers(),
                             [](Operation *load) -> Value { return load->getResult(0); });
}

std::optional<SmallVector<Carry>> classifyCarries(scf::ForOp loop) {
  DenseSet<Value> notes;
  for (BlockArgument carried : loop.getRegionIterArgs())
    for (arith::SelectOp note : contestFor(loop, carried).value_or(Contest()).notes)
      notes.insert(note.getFalseValue());
  SmallVector<Carry> carries;
  bool runs = tripCountOf(loop).value_or(0) > 0;
  for (BlockArgument carried : loop.getRegionIterArgs())
    if (runs && carried.use_empty())
      carries.push_back(Carry::Last);
    else if (isTensor(carried) && touchesOwnRows(loop, carried))
      carries.push_back(Carry::Rows);
    else if (notes.contains(carried)) // first, since a flag that is set with a Best is also a Sum
      carries.push_back(Carry::Note);
    else if (accumulationOf(loop, carried))
      carries.push_back(Carry::Sum);
    else if (contestFor(loop, carried))
      carries.push_back(Carry::Best);
    else if (runs && updateOf(loop, carried) && carried.hasOneUse())
      carries.push_back(Carry::Hit);
    else if (int budget = LongestDelay; runs && isCheapToRepeat(carried, loop, budget))
      carries.push_back(Carry::Delay);
    else
      return std::nullopt;
  return carries;
}

} // namespace sar
