// A search, or a loop that lists the few elements which pass a test, does nothing in most of its
// iterations. Lanes find the next vector of iterations in which something happens.
#include "Passes.h"
#include "cpu/Counts.h"
#include "cpu/Memory.h"
#include "cpu/Runtime.h"
#include "cpu/Vectors.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "support/Analysis.h"
#include "transforms/Loops.h"

namespace sar {
#define GEN_PASS_DEF_SKIPAHEAD
#include "Passes.h.inc"

namespace {

// A shorter loop does not repay the copy of its test.
constexpr int64_t ShortestLoop = 32;
// While one lane in this many is busy, the runs between tries double, up to this length.
constexpr int64_t CrowdedShare = 4, LongestRun = 1024;
// A skip of more vectors than this is a pause.
constexpr int64_t PauseVectors = 2;
// The last vector of a loop is run as scalars, which wider ones must leave a small part.
constexpr int64_t FewestVectors = 16;
// Of the choices that a carried value passes through. Each doubles the search for its idle path.
constexpr int DeepestChoice = 4;

bool hasNoEffect(Operation *op) { return isHarmless(op) || isa<LoadOp, DimOp, scf::IfOp>(op); }

bool isQuiet(Region &region) {
  return llvm::all_of(region.getOps(), [](Operation &op) {
    return hasNoEffect(&op) && llvm::all_of(op.getRegions(), isQuiet);
  });
}

// Lanes have to reach the very verdict that the loop would.
bool fitsLanes(Operation &op) {
  return llvm::all_of(opsIn<Operation *>(&op), [](Operation *inner) {
    return hasNoEffect(inner) && !callsMath(inner) && !isa<DimOp>(inner) &&
           llvm::none_of(inner->getResultTypes(), llvm::IsaPred<MemRefType>);
  });
}

// The conditions under which an iteration changes nothing.
class Idleness {
public:
  explicit Idleness(Block &body) : body(&body) {}

  // These return false if they see no such condition.
  bool keeps(Value next, Value old, int depth = DeepestChoice) {
    if (next == old)
      return true;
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

  bool hasNoEffects() {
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

  // `condition` has to come from arithmetic and loads that no check guards.
  bool needs(Value condition, bool truth) {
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

  bool isConditional() const { return !conditions.empty(); }

  // The first iteration from `from` on in which something may happen, unless no more than `width`
  // are left before `end` by then. Then in how many of that vector it may.
  Values skip(VectorBuilder &b, Value counter, Value from, Value end, IRMapping mapping) {
    Type flag = b.getI1Type();
    Values stop = b.loopWhile(
        from,
        [&](ValueRange first) {
          Values found = b.branch(
              b.less(b.index(b.width), b.sub(end, first[0])),
              {flag, b.getI64Type(), b.getI64Type()},
              [&] {
                auto lanes = b.create<LanesOp>(b.vectorType(flag), b.width, Value());
                b.fill(lanes, 1, [&](ValueRange lane) {
                  mapping.map(counter, b.add(first[0], lane[0]));
                  return Values{b.invert(evaluate(b, body, mapping))};
                });
                llvm::for_each(loadsIn(lanes), lowerLoad);
                Value busy = lanes.getResult(0);
                return Values{b.invert(b.any(busy)), b.firstActiveLane(busy),
                              b.countActiveLanes(busy)};
              },
              [&] { return Values{b.integer(flag, 0), b.index(0), b.index(b.width)}; });
          return Values{found[0], first[0], found[1], found[2]};
        },
        [&](ValueRange first) { return Values{b.add(first[0], b.width)}; });
    return {b.add(stop[0], stop[1]), stop[2]};
  }

private:
  void include(Value value) {
    if (Operation *op = value.getDefiningOp(); op && isReached(op->getBlock()))
      slice.insert(op);
  }

  bool isReached(Block *block) const { return block == body || taken.contains(block); }

  static Value chosenOn(int side, Value result) {
    Operation *choice = result.getDefiningOp();
    unsigned number = cast<OpResult>(result).getResultNumber();
    return isa<arith::SelectOp>(choice) ? choice->getOperand(1 + side)
                                        : choice->getRegion(side).front().back().getOperand(number);
  }

  bool takes(Operation *choice, int side) {
    if (isa<scf::IfOp>(choice)) {
      if (!isQuiet(choice->getRegion(side)))
        return false;
      taken.insert(&choice->getRegion(side).front());
    }
    return needs(choice->getOperand(0), !side);
  }

  bool avoidsEffects(scf::IfOp branch) {
    bool ifTrue = isQuiet(branch.getThenRegion()), ifFalse = isQuiet(branch.getElseRegion());
    return ifTrue == ifFalse ? ifTrue : needs(branch.getCondition(), ifTrue);
  }

  bool putsBack(AssignOp assign, const Values &unchanged) {
    return llvm::any_of(unchanged, [&](Value old) {
      auto load = old.getDefiningOp<LoadOp>();
      return load.getSource() == assign.getBuffer() &&
             sameValues(load.getIndices(), assign.getIndices()) && keeps(assign.getValue(), old);
    });
  }

  // The conditions within a side of a branch stay under it, since it may guard their loads.
  Value evaluate(Builder &b, Block *block, IRMapping &mapping) const {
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

  static void lowerLoad(LoadOp load) {
    Builder b(load);
    load.replaceAllUsesWith(read(b, load.getType(), addressOf(b, load.getSource()),
                                 offsetOf(b, load.getSource(), load.getIndices())));
    load.erase();
  }

  Block *body;
  DenseSet<Block *> taken; // the sides of its branches that an idle iteration is known to take
  SetVector<std::pair<Value, unsigned>> conditions;
  SetVector<Operation *> slice; // that computes them
};

// Skips and runs take turns.
void skipIn(scf::ForOp loop, VectorBuilder &b) {
  Idleness idle(*loop.getBody());
  if (!matchPattern(loop.getStep(), m_One()) ||
      getConstantIntValue(loop.getLowerBound()).value_or(-1) < 0 ||
      tripCountOf(loop).value_or(ShortestLoop) < ShortestLoop || !idle.hasNoEffects() ||
      !llvm::all_of_zip(loop.getYieldedValues(), loop.getRegionIterArgs(),
                        [&](Value next, Value old) { return idle.keeps(next, old); }) ||
      !idle.isConditional())
    return;
  Value end = loop.getUpperBound();
  // Idle iterations cost more than another try only if they have a branch to mispredict.
  int64_t shortestRun = loop.getOps<scf::IfOp>().empty() ? b.width : 1;
  // Without a branch a run is so quick that only long pauses repay skipping.
  bool isBranchless = llvm::all_of(loop.getOps<scf::IfOp>(), isBetterWithoutBranch);
  Values results = b.loopWhile(
      concat({loop.getLowerBound(), b.index(1)}, loop.getInitArgs()),
      [&](ValueRange state) { return concat(b.less(state[0], end), state); },
      [&](ValueRange state) {
        IRMapping mapping;
        mapping.map(loop.getRegionIterArgs(), state.drop_front(2));
        Values busy = idle.skip(b, loop.getInductionVar(), state[0], end, mapping);
        Value first = busy[0];
        // A burst after a pause may well be as short as the last.
        Value hasPaused = b.less(b.index(PauseVectors * b.width), b.sub(first, state[0]));
        Value longer = b.add(b.mul(b.select(hasPaused, b.index(0), state[1]), 2), b.width);
        Value isSparse = b.less(busy[1], b.index(b.width / CrowdedShare));
        Value run = b.select(isBranchless ? b.both(isSparse, hasPaused) : isSparse,
                             b.index(shortestRun), longer);
        run = b.min(b.min(run, b.index(LongestRun)), b.sub(end, first));
        Value last = b.add(first, run);
        Operation *copy = b.clone(*loop);
        copy->setOperands(concat({first, last, loop.getStep()}, state.drop_front(2)));
        return concat({last, run}, copy->getResults());
      });
  loop.replaceAllUsesWith(ValueRange(results).drop_front(2));
  loop.erase();
}

// The loop starts later. It still runs at least once, which sets whatever it only replaces.
void skipIn(scf::WhileOp loop, VectorBuilder &b) {
  arith::CmpIOp test = countingTestOf(loop);
  if (!test || mostTripsOf(loop).value_or(ShortestLoop) < ShortestLoop ||
      !loop.getBeforeBody()->without_terminator().empty())
    return;
  Operation *step = test.getLhs().getDefiningOp();
  Value counter = step->getOperand(0);
  auto numberOf = [](Value carried) { return cast<BlockArgument>(carried).getArgNumber(); };
  OperandRange inits = loop.getInits(), next = loop.getYieldOp().getOperands();
  ValueRange passed = loop.getConditionOp().getArgs();
  unsigned flag = numberOf(loop.getConditionOp().getCondition()),
           count = numberOf(passed[numberOf(counter)]);
  Idleness idle(*loop.getAfterBody());
  if (!matchPattern(step->getOperand(1), m_One()) ||
      getConstantIntValue(inits[count]).value_or(-1) < 0 || !idle.hasNoEffects() ||
      !idle.needs(next[flag], true))
    return;
  IRMapping mapping;
  for (auto [value, carried] : llvm::zip(loop.getAfterArguments(), passed)) {
    bool isFixed = isOutside(carried, loop);
    mapping.map(value, isFixed ? carried : inits[numberOf(carried)]);
    if (value != counter && !isFixed && !value.use_empty() &&
        !idle.keeps(next[numberOf(carried)], value))
      return;
  }
  Value end = b.select(b.both(inits[flag], b.less(inits[count], test.getRhs())), test.getRhs(),
                       inits[count]);
  loop.getInitsMutable()[count].set(idle.skip(b, counter, inits[count], end, mapping)[0]);
}

// Two registers of floats, or of narrower elements if the loop is long enough for those.
int lanesFor(Operation *loop, int vectorBytes) {
  auto counted = dyn_cast<scf::ForOp>(loop);
  auto open = dyn_cast<scf::WhileOp>(loop);
  std::optional<int64_t> trips = counted ? tripCountOf(counted) : open ? mostTripsOf(open) : 0;
  LoadOp first = loadsIn(loop).empty() ? LoadOp() : loadsIn(loop).front();
  int64_t lanes = std::min<int64_t>(2 * vectorBytes / (first ? bytesOf(first.getType()) : 8), 64);
  while (lanes * FewestVectors > trips.value_or(0) && lanes > 1)
    lanes /= 2;
  return std::max<int>(lanes, vectorBytes / 2);
}

struct SkipAhead : impl::SkipAheadBase<SkipAhead> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<LLVM::LLVMDialect>();
  }

  void runOnOperation() override {
    // While each loop still shows its number of iterations.
    settleTestsOfCounts(getOperation());
    for (LoopLikeOpInterface loop : opsIn<LoopLikeOpInterface>(getOperation())) {
      if (loop->getParentOfType<SweepOp>())
        continue;
      VectorBuilder b(loop, lanesFor(loop, vectorBytes), vectorBytes);
      if (auto counted = dyn_cast<scf::ForOp>(*loop))
        skipIn(counted, b);
      else if (auto open = dyn_cast<scf::WhileOp>(*loop))
        skipIn(open, b);
    }
  }
};

} // namespace
} // namespace sar
