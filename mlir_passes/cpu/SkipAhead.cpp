// A search, or a loop that lists the few elements which pass a test, does nothing in most of its
// iterations. Lanes find the next vector of iterations in which something happens. If earlier
// iterations have no say in that, lanes list all the busy ones of a block at once.
#include "Passes.h"
#include "cpu/Counts.h"
#include "cpu/Idleness.h"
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
// The iterations of a block. Each block ends in a branch that is hard to predict.
constexpr int64_t LongestBlock = 64;
// With more of a block busy, a cheap body is quicker to run for all of it.
constexpr double CrowdedBlock = 0.75;
constexpr int64_t CheapBody = 64;

// sar-raise-loops makes a store unconditional, for lanes. Where the branch has stayed, the side
// that only fetches the element to put it back need do neither.
void storeOnOneSide(AssignOp assign) {
  auto branch = dyn_cast_or_null<scf::IfOp>(assign->getPrevNode());
  if (!branch || assign.getValue().getDefiningOp() != branch ||
      llvm::count_if(assign->getOperands(), [&](Value v) { return v.getDefiningOp() == branch; }) >
          1)
    return;
  unsigned number = cast<OpResult>(assign.getValue()).getResultNumber();
  for (int side : {0, 1}) {
    Region &idle = branch->getRegion(side);
    auto load = idle.front().back().getOperand(number).getDefiningOp<LoadOp>();
    if (load && load->getParentRegion() == &idle && isQuiet(idle) &&
        load.getSource() == assign.getBuffer() &&
        sameValues(load.getIndices(), assign.getIndices())) {
      Operation *end = &branch->getRegion(1 - side).front().back();
      assign.getValueMutable().set(end->getOperand(number));
      return assign->moveBefore(end);
    }
  }
}

// The first iteration from `from` on in which something may happen, unless no more than `width`
// are left before `end` by then. Then in how many of that vector it may.
Values skipIdle(VectorBuilder &b, const Idleness &idle, Value counter, Value from, Value end,
                IRMapping mapping) {
  Type flag = b.getI1Type();
  Values stop = b.loopWhile(
      from,
      [&](ValueRange first) {
        Values found = b.branch(
            b.less(b.index(b.width), b.sub(end, first[0])), {flag, b.getI64Type(), b.getI64Type()},
            [&] {
              Value busy = idle.busyLanes(b, counter, first[0], mapping);
              return Values{b.invert(b.any(busy)), b.firstActiveLane(busy),
                            b.countActiveLanes(busy)};
            },
            [&] { return Values{b.integer(flag, 0), b.index(0), b.index(b.width)}; });
        return Values{found[0], first[0], found[1], found[2]};
      },
      [&](ValueRange first) { return Values{b.add(first[0], b.width)}; });
  return {b.add(stop[0], stop[1]), stop[2]};
}

Values runPlainly(Builder &b, scf::ForOp loop, Value first, Value last, ValueRange state) {
  Operation *copy = b.clone(*loop);
  copy->setOperands(concat({first, last, loop.getStep()}, state));
  return copy->getResults();
}

// Runs the `count` iterations that have a bit in `busy`, whose lowest stands for `first`.
Values runBusyOnes(Builder &b, const Idleness &idle, Value busy, Value count, Value first,
                   Value last, ValueRange state) {
  // The state is carried as it would have been at iteration 0, which idle ones do not change.
  auto rewound = [&](Value to, Values values) { return idle.after(b, b.mul(to, -1), values); };
  Values results = b.loop(
      b.index(0), count, b.index(1), concat(busy, rewound(first, state)),
      [&](Value, ValueRange carried) {
        b.getInsertionBlock()->getParentOp()->setDiscardableAttr(FewTripsAttr, b.getUnitAttr());
        Value counter = b.add(first, b.create<math::CountTrailingZerosOp>(carried[0]));
        Values next =
            idle.runBusy(b, concat(counter, idle.after(b, counter, carried.drop_front())));
        return concat(b.both(carried[0], b.add(carried[0], -1)), rewound(b.add(counter, 1), next));
      });
  return idle.after(b, last, ValueRange(results).drop_front());
}

// A bit for each iteration of the block at `first` that may be busy. The lanes of the last block
// overlap those of the one before.
Value busyBits(VectorBuilder &b, const Idleness &idle, scf::ForOp loop, Value first,
               ValueRange state) {
  IRMapping mapping;
  mapping.map(loop.getRegionIterArgs(), state);
  Value start = b.min(first, b.add(loop.getUpperBound(), -b.width));
  Value bits = b.bitsOf(idle.busyLanes(b, loop.getInductionVar(), start, mapping));
  if (!bits.getType().isInteger(64))
    bits = b.create<arith::ExtUIOp>(b.getI64Type(), bits);
  return b.create<arith::ShRUIOp>(bits, b.sub(first, start));
}

void listBusyIn(scf::ForOp loop, VectorBuilder &b, const Idleness &idle) {
  Value from = loop.getLowerBound(), end = loop.getUpperBound();
  // What the whole condition finds idle does not count, so it cannot join iterations that do.
  std::optional<Idleness> exactly =
      idle.isExact || idle.counts() ? std::nullopt : Idleness::of(loop, false);
  auto countOf = [&](Value bits) { return b.min(b.create<math::CtPopOp>(bits), b.index(b.width)); };
  auto runBlock = [&](Value first, ValueRange state) {
    Value last = b.min(b.add(first, b.width), end);
    auto runAll = [&] { return runPlainly(b, loop, first, last, state); };
    Value busy = b.branch(
        b.less(b.sub(end, from), b.index(b.width)), b.getI64Type(),
        [&] { return Values{b.index(-1)}; },
        [&] {
          Value bits = busyBits(b, idle, loop, first, state);
          if (!exactly)
            return Values{bits};
          // The rest of the condition may rule out the whole block.
          return b.branch(
              b.less(countOf(bits), b.index(b.width / CrowdedShare)), bits.getType(),
              [&] { return Values{bits}; },
              [&] {
                Value others = busyBits(b, *exactly, loop, first, state);
                return Values{b.select(b.equal(others, b.index(0)), others, bits)};
              });
        })[0];
    Value count = countOf(busy);
    auto runBusy = [&] { return runBusyOnes(b, idle, busy, count, first, last, state); };
    if (tripCountOf(loop) && costOf(loop) > CheapBody)
      return runBusy();
    int64_t most = b.width * CrowdedBlock;
    return b.branch(b.less(b.index(most), count), llvm::to_vector(loop.getResultTypes()), runAll,
                    runBusy);
  };
  loop.replaceAllUsesWith(b.loop(from, end, b.index(b.width), loop.getInitArgs(), runBlock));
  loop.erase();
}

// Skips and runs take turns.
void skipIn(scf::ForOp loop, VectorBuilder &b, Idleness idle) {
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
        Values busy = skipIdle(b, idle, loop.getInductionVar(), state[0], end, mapping);
        Value first = busy[0];
        // A burst after a pause may well be as short as the last.
        Value hasPaused = b.less(b.index(PauseVectors * b.width), b.sub(first, state[0]));
        Value longer = b.add(b.mul(b.select(hasPaused, b.index(0), state[1]), 2), b.width);
        Value isSparse = b.less(busy[1], b.index(b.width / CrowdedShare));
        Value run = b.select(isBranchless ? b.both(isSparse, hasPaused) : isSparse,
                             b.index(shortestRun), longer);
        run = b.min(b.min(run, b.index(LongestRun)), b.sub(end, first));
        Value last = b.add(first, run);
        return concat({last, run}, runPlainly(b, loop, first, last, state.drop_front(2)));
      });
  loop.replaceAllUsesWith(ValueRange(results).drop_front(2));
  loop.erase();
}

void skipIn(scf::ForOp loop, VectorBuilder &b) {
  int64_t trips = tripCountOf(loop).value_or(LongestBlock);
  if (!matchPattern(loop.getStep(), m_One()) ||
      getConstantIntValue(loop.getLowerBound()).value_or(-1) < 0 || trips < ShortestLoop)
    return;
  VectorBuilder inBlocks(loop, trips < LongestBlock ? ShortestLoop : LongestBlock, b.registerBytes);
  if (std::optional<Idleness> idle = Idleness::of(loop, /*foresees=*/true))
    listBusyIn(loop, inBlocks, *idle);
  else if ((idle = Idleness::of(loop, /*foresees=*/false)))
    skipIn(loop, b, *idle);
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
  loop.getInitsMutable()[count].set(skipIdle(b, idle, counter, inits[count], end, mapping)[0]);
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
    llvm::for_each(opsIn<AssignOp>(getOperation()), storeOnOneSide);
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
