#include "cpu/Idleness.h"

#include "cpu/Memory.h"
#include "cpu/Runtime.h"
#include "support/Analysis.h"

namespace sar {
namespace {

bool hasNoEffect(Operation *op) { return isHarmless(op) || isa<LoadOp, DimOp, scf::IfOp>(op); }

// Lanes have to reach the very verdict that the loop would.
bool fitsLanes(Operation &op) {
  return llvm::all_of(opsIn<Operation *>(&op), [](Operation *inner) {
    return hasNoEffect(inner) && !callsMath(inner) && !isa<DimOp>(inner) &&
           llvm::none_of(inner->getResultTypes(), llvm::IsaPred<MemRefType>);
  });
}

// Whether no iteration of `loop` can change what `value` will be in a later one.
bool isForeseeable(Value value, scf::ForOp loop) {
  SetVector<Value> inputs;
  inputs.insert(value);
  for (size_t next = 0; next < inputs.size(); ++next) {
    Value input = inputs[next];
    auto mayWrite = [&](Operation *user) { return loop->isAncestor(user) && !isa<LoadOp>(user); };
    if (isa<MemRefType>(input.getType())) {
      if (!isOutside(input, loop) || llvm::any_of(input.getUsers(), mayWrite))
        return false;
    } else if (!isOutside(input, loop) && input != loop.getInductionVar()) {
      if (!input.getDefiningOp())
        return false;
      input.getDefiningOp()->walk([&](Operation *op) { inputs.insert_range(op->getOperands()); });
    }
  }
  return true;
}

// The longest start of `a and b and ...` that is foreseeable, if there is one.
Value foreseeablePartOf(Value condition, scf::ForOp loop) {
  while (condition && !isForeseeable(condition, loop)) {
    Operation *op = condition.getDefiningOp();
    Value first = op && op->getNumOperands() ? op->getOperand(0) : Value(), otherwise;
    if (auto choice = dyn_cast_or_null<arith::SelectOp>(op))
      otherwise = choice.getFalseValue();
    else if (auto branch = dyn_cast_or_null<scf::IfOp>(op))
      otherwise = branch.elseYield().getOperand(cast<OpResult>(condition).getResultNumber());
    bool isConjunction = isa_and_nonnull<arith::AndIOp>(op) ||
                         (otherwise && (otherwise == first || matchPattern(otherwise, m_Zero())));
    condition = isConjunction ? first : Value();
  }
  return condition;
}

Value chosenOn(int side, Value result) {
  Operation *choice = result.getDefiningOp();
  unsigned number = cast<OpResult>(result).getResultNumber();
  return isa<arith::SelectOp>(choice) ? choice->getOperand(1 + side)
                                      : choice->getRegion(side).front().back().getOperand(number);
}

void lowerLoad(LoadOp load) {
  Builder b(load);
  load.replaceAllUsesWith(read(b, load.getType(), addressOf(b, load.getSource()),
                               offsetOf(b, load.getSource(), load.getIndices())));
  load.erase();
}

} // namespace

bool isQuiet(Region &region) {
  return llvm::all_of(region.getOps(), [](Operation &op) {
    return hasNoEffect(&op) && llvm::all_of(op.getRegions(), isQuiet);
  });
}

std::optional<Idleness> Idleness::of(scf::ForOp loop, bool foresees) {
  Idleness idle(*loop.getBody());
  idle.foreseen = foresees ? loop : scf::ForOp();
  bool isFound = idle.hasNoEffects() &&
                 llvm::all_of_zip(loop.getYieldedValues(), loop.getRegionIterArgs(),
                                  [&](Value next, Value old) { return idle.keeps(next, old); }) &&
                 !idle.conditions.empty();
  return isFound ? std::optional(idle) : std::nullopt;
}

bool Idleness::keeps(Value next, Value old, int depth) {
  if (next == old)
    return true;
  if (auto [base, step] = asShifted(next);
      foreseen && base == old && isa<BlockArgument>(old) && old.getType().isInteger(64))
    return steps[old] = step, true;
  Operation *op = next.getDefiningOp();
  if (depth && isa_and_nonnull<arith::SelectOp, scf::IfOp>(op) && isReached(op->getBlock()))
    for (int side : {chosenOn(0, next) != old, chosenOn(0, next) == old}) {
      Idleness before = *this;
      if (takes(op, side) && keeps(chosenOn(side, next), old, depth - 1))
        return true;
      *this = before;
    }
  // A flag that the branches have settled, such as for being within a pulse.
  for (bool truth : {false, true})
    if (conditions.contains({old, truth}))
      return needs(next, truth);
  return false;
}

bool Idleness::hasNoEffects() {
  Values unchanged; // loads that no write has followed
  return llvm::all_of(*body, [&](Operation &op) {
    if (auto assign = dyn_cast<AssignOp>(op))
      return putsBack(assign, std::exchange(unchanged, {}));
    if (auto branch = dyn_cast<scf::IfOp>(op))
      return avoidsEffects(branch);
    if (isa<LoadOp>(op))
      unchanged.push_back(op.getResult(0));
    return hasNoEffect(&op);
  });
}

bool Idleness::needs(Value condition, bool truth) {
  if (foreseen && !isForeseeable(condition, foreseen)) {
    Value part = truth ? Value() : foreseeablePartOf(condition, foreseen);
    isExact = false;
    return part && needs(part, false);
  }
  if (conditions.contains({condition, !truth}) || matchPattern(condition, m_Constant()))
    return matchPattern(condition, m_Constant()) && matchPattern(condition, m_One()) == truth;
  conditions.insert({condition, truth});
  size_t next = slice.size();
  include(condition);
  for (; next < slice.size(); ++next)
    slice[next]->walk([&](Operation *op) {
      llvm::for_each(op->getOperands(), [&](Value input) { include(input); });
    });
  auto check = llvm::find_if(*body, [](Operation &op) { return canFail(&op); });
  return llvm::all_of(slice, [&](Operation *op) {
    return fitsLanes(*op) &&
           (check == body->end() || !check->isBeforeInBlock(body->findAncestorOpInBlock(*op)));
  });
}

Value Idleness::busyLanes(VectorBuilder &b, Value counter, Value first, IRMapping mapping) const {
  auto lanes = b.create<LanesOp>(b.vectorType(b.getI1Type()), b.width, Value());
  b.fill(lanes, 1, [&](ValueRange lane) {
    mapping.map(counter, b.add(first, lane[0]));
    return Values{b.invert(evaluate(b, body, mapping))};
  });
  llvm::for_each(loadsIn(lanes), lowerLoad);
  return lanes.getResult(0);
}

Values Idleness::runBusy(Builder &b, ValueRange arguments) const {
  IRMapping mapping;
  mapping.map(body->getArguments(), arguments);
  auto [condition, truth] = conditions.front();
  for (Operation &op : body->without_terminator()) {
    b.clone(op, mapping);
    if (conditions.size() == 1 && condition.getDefiningOp() == &op)
      mapping.map(condition, b.integer(condition.getType(), truth ? 0 : -1));
  }
  return llvm::map_to_vector<4>(body->back().getOperands(),
                                [&](Value value) { return mapping.lookupOrDefault(value); });
}

Values Idleness::after(Builder &b, Value count, Values state) const {
  for (auto [value, carried] : llvm::zip(state, body->getArguments().drop_front()))
    if (int64_t step = steps.lookup(carried))
      value = b.add(value, b.mul(count, step));
  return state;
}

void Idleness::include(Value value) {
  if (Operation *op = value.getDefiningOp(); op && isReached(op->getBlock()))
    slice.insert(op);
}

bool Idleness::takes(Operation *choice, int side) {
  if (isa<scf::IfOp>(choice)) {
    if (!isQuiet(choice->getRegion(side)))
      return false;
    if (!foreseen || isForeseeable(choice->getOperand(0), foreseen))
      taken.insert(&choice->getRegion(side).front());
  }
  return needs(choice->getOperand(0), !side);
}

bool Idleness::avoidsEffects(scf::IfOp branch) {
  bool ifTrue = isQuiet(branch.getThenRegion()), ifFalse = isQuiet(branch.getElseRegion());
  return ifTrue == ifFalse ? ifTrue : needs(branch.getCondition(), ifTrue);
}

bool Idleness::putsBack(AssignOp assign, const Values &unchanged) {
  return llvm::any_of(unchanged, [&](Value old) {
    auto load = old.getDefiningOp<LoadOp>();
    return load.getSource() == assign.getBuffer() &&
           sameValues(load.getIndices(), assign.getIndices()) && keeps(assign.getValue(), old);
  });
}

// The conditions within a side of a branch stay under it, since it may guard their loads.
Value Idleness::evaluate(Builder &b, Block *block, IRMapping &mapping) const {
  auto is = [&](Value condition, bool truth) {
    Value copy = mapping.lookupOrDefault(condition);
    return truth ? copy : b.invert(copy);
  };
  Value all = b.integer(b.getI1Type(), 1);
  for (Operation &op : *block) {
    for (Region &side : op.getRegions())
      if (llvm::any_of(slice,
                       [&](Operation *inner) { return side.findAncestorOpInRegion(*inner); }))
        all = b.both(all, b.branch(
                              is(op.getOperand(0), side.getRegionNumber() == 0), all.getType(),
                              [&] { return Values{evaluate(b, &side.front(), mapping)}; },
                              [&] { return Values{b.integer(all.getType(), 0)}; })[0]);
    if (slice.contains(&op))
      b.clone(op, mapping);
  }
  for (auto [condition, truth] : conditions)
    if (Block *home = condition.getParentBlock(); block == (isReached(home) ? home : body))
      all = b.both(all, is(condition, truth));
  return all;
}

} // namespace sar
