// Runs each op of a loop's body for all iterations at once. Simplification then fuses them again.
#include "transforms/Loops.h"

#include "support/Analysis.h"
#include "support/Combine.h"

namespace sar {

Value neutralTerm(Builder &b, Type type, StringRef kind) {
  if (type.isInteger())
    return identityOf(b, kind, type, 1)[0];
  return b.join(Values(partCount(type), b.real(partOf(type), -0.0)));
}

namespace {

class Batcher {
public:
  explicit Batcher(scf::ForOp loop) : loop(loop), b(loop), trips(Extent::of(b.tripsOf(loop))) {}

  void run(ArrayRef<Carry> carries) {
    computeDelays(carries);
    for (auto [carry, carried] : llvm::zip(carries, loop.getRegionIterArgs()))
      if (carry == Carry::Rows)
        whole[carried] = loop.getTiedLoopInit(carried)->get();
      else if (carry == Carry::Best)
        postponeContest(carried);
      else if (carry == Carry::Sum)
        startFromZero(carried);
      else if (carry == Carry::Hit)
        postponeHit(carried);
    moveChecksToMaps(loop);
    for (Operation &op : loop.getBody()->without_terminator()) {
      b.setLoc(op.getLoc());
      batch(&op);
    }
    for (auto [carry, carried, yielded, result] :
         llvm::zip(carries, loop.getRegionIterArgs(), loop.getYieldedValues(), loop.getResults()))
      if (carry == Carry::Rows)
        result.replaceAllUsesWith(whole[yielded]);
      else if (carry == Carry::Sum)
        result.replaceAllUsesWith(addUp(carried, yielded));
      else if (carry == Carry::Best)
        finishContest(contests[carried], yielded);
      else if (carry == Carry::Hit)
        result.replaceAllUsesWith(takeLastHit(carried, yielded));
      else if (carry == Carry::Last || carry == Carry::Delay)
        result.replaceAllUsesWith(takeLast(yielded));
    loop.erase();
  }

private:
  Shape batchedShape(Shape shape) {
    shape.insert(shape.begin(), trips);
    return shape;
  }

  // An element of `value`, or the scalar itself, in one iteration.
  Value at(Value value, Value iteration, ValueRange indices = {}) {
    if (value == loop.getInductionVar())
      return b.add(b.mul(iteration, loop.getStep()), loop.getLowerBound());
    if (Value all = batched.lookup(value))
      return b.load(all, concat(iteration, indices));
    return isTensor(value) ? b.load(value, indices) : value;
  }

  // A tensor from outside the loop is the same in every iteration.
  Value batchOf(Value tensor) {
    if (Value all = batched.lookup(tensor))
      return all;
    return stack(tensor);
  }

  Value stack(Value value) {
    bool scalar = !isTensor(value);
    return b.map(batchedShape(scalar ? Shape() : shapeOf(value)), getElementTypeOrSelf(value),
                 [&](ValueRange index) { return at(value, index[0], index.drop_front()); });
  }

  // Calls `copy`, which copies all or part of `op`, and makes the copy refer to one iteration.
  Values inIteration(Operation *op, Value iteration, function_ref<Values(IRMapping &)> copy) {
    IRMapping mapping;
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        if (whole.contains(operand))
          mapping.map(operand, whole[operand]);
        else if (operand.getParentBlock() == loop.getBody() && !isTensor(operand) &&
                 !mapping.contains(operand))
          mapping.map(operand, at(operand, iteration));
    });
    Values results = copy(mapping);
    for (Operation &copied : *b.getInsertionBlock())
      for (LoadOp load : loadsIn(&copied))
        if (Value all = batched.lookup(load.getSource()))
          load->setOperands(concat(all, iteration, load.getIndices()));
    return results;
  }

  Values evaluate(Operation *op, ValueRange index) {
    return inIteration(op, index[0], [&](IRMapping &mapping) {
      if (isa<StoreOp>(op))
        return llvm::map_to_vector<4>(op->getOperands().drop_front(),
                                      [&](Value v) { return mapping.lookupOrDefault(v); });
      return b.evaluate(op, index.drop_front(), mapping);
    });
  }

  void batch(Operation *op) {
    if (isa<StoreOp, ScatterOp>(op))
      return batchWrite(op);
    if (isLineOp(op))
      batched[op->getResult(0)] = b.lineOpLike(op, batchOf(op->getOperand(0)), lineAxis(op) + 1);
    else if (auto map = dyn_cast<MapOp>(op))
      batched[map] = b.map(batchedShape(domainOf(map)), elementOf(map),
                           [&](ValueRange index) { return evaluate(map, index)[0]; });
    else if (auto empty = dyn_cast<EmptyOp>(op))
      batched[empty] = b.empty(batchedShape(shapeOf(empty)), elementOf(empty));
    else
      batchScalarOp(op);
  }

  void batchWrite(Operation *op) {
    auto scatter = dyn_cast<ScatterOp>(op);
    Value shared = whole.lookup(op->getOperand(0));
    Shape domain = batchedShape(scatter ? domainOf(op) : Shape());
    auto all = b.create<ScatterOp>(shared ? shared : batchOf(op->getOperand(0)), b.sizes(domain),
                                   !scatter || scatter.getUnique());
    b.fill(all, domain.size(), [&](ValueRange index) {
      Values yielded = evaluate(op, index);
      if (!shared)
        yielded.insert(yielded.begin() + 1, index[0]);
      return yielded;
    });
    (shared ? whole : batched)[op->getResult(0)] = all;
  }

  void batchScalarOp(Operation *op) {
    for (OpResult result : op->getResults())
      batched[result] = b.map(trips, result.getType(), [&](ValueRange index) {
        return inIteration(op, index[0], [&](IRMapping &mapping) {
          return Values(b.clone(*op, mapping)->getResults());
        })[result.getResultNumber()];
      });
  }

  // Something of the type of `like`, from its element at each index.
  Value build(Value like, function_ref<Value(ValueRange)> element) {
    return isTensor(like) ? b.mapLike(like, element) : element({});
  }

  Value combineIterations(Value terms, StringRef kind) {
    RankedTensorType type =
        RankedTensorType::Builder(cast<RankedTensorType>(terms.getType())).dropDim(0);
    return b.create<ReduceOp>(type, terms, 0, kind);
  }

  Value combineScalars(StringRef kind, Type type, function_ref<Value(Value)> term) {
    return b.load(combineIterations(
                      b.map(trips, type, [&](ValueRange index) { return term(index[0]); }), kind),
                  {});
  }

  // Each term meets the identity, which beats a NaN. The best of them meets `init` after the loop,
  // where the test and the choices move.
  void postponeContest(BlockArgument carried) {
    Contest &contest = contests[carried] = *contestFor(loop, carried);
    IRMapping mapping;
    mapping.map(carried, identityOf(b, contest.kind, carried.getType(), 1)[0]);
    Builder inside(loop.getBody()->getTerminator());
    inside.clone(*contest.test, mapping);
    auto postpone = [&](arith::SelectOp choice, Value instead) {
      auto old = cast<BlockArgument>(choice.getFalseValue());
      OpOperand *init = loop.getTiedLoopInit(old);
      loop.getTiedLoopYieldedValue(old)->set(instead);
      choice->moveAfter(loop);
      old.replaceAllUsesWith(init->get());
      loop.getTiedLoopResult(init).replaceAllUsesWith(choice);
    };
    postpone(contest.winner, inside.clone(*contest.winner, mapping)->getResult(0));
    for (arith::SelectOp note : contest.notes)
      postpone(note, note.getTrueValue());
    contest.test->moveAfter(loop);
  }

  void finishContest(Contest &contest, Value entry) {
    Value best = b.load(combineIterations(stack(entry), contest.kind), {});
    contest.test->replaceUsesOfWith(contest.term, best);
    contest.winner.getTrueValueMutable().set(best);
    if (contest.notes.empty())
      return;
    Value iteration = findTerm(contest, best);
    Value found = b.create<arith::CmpIOp>(arith::CmpIPredicate::ult, iteration, b.size(trips));
    for (arith::SelectOp note : contest.notes) {
      // Only a tie can replace a note when no term was found: that of the identity with itself.
      Value otherwise = contest.firstWins ? neutralTerm(b, note.getType()) : note.getFalseValue();
      note.getTrueValueMutable().set(b.branch(
          found, note.getType(), [&] { return Values{at(note.getTrueValue(), iteration)}; },
          [&] { return Values{otherwise}; })[0]);
    }
  }

  // The iteration that wins with `best`.
  Value findTerm(const Contest &contest, Value best) {
    return findIteration(contest.firstWins ? "min" : "max", [&](Value number) -> Value {
      Value term = at(contest.term, number);
      return term.getType().isInteger()
                 ? b.equal(term, best)
                 : b.create<arith::CmpFOp>(arith::CmpFPredicate::OEQ, term, best);
    });
  }

  // The "min" or "max" of the iterations that `fit`, or a number that is out of range.
  Value findIteration(StringRef kind, function_ref<Value(Value)> fits) {
    // Narrow counters fill twice the lanes.
    Type counter = b.getIntegerType(trips.isStatic() && trips.getSize() < INT32_MAX ? 32 : 64);
    Value iteration = combineScalars(kind, counter, [&](Value number) {
      Value wins = fits(number);
      if (number.getType() != counter)
        number = b.create<arith::TruncIOp>(counter, number);
      return b.select(wins, number, identityOf(b, kind, counter, 1)[0]);
    });
    return counter.isInteger(64) ? iteration : b.create<arith::ExtSIOp>(b.getI64Type(), iteration);
  }

  // Each iteration yields what it would replace `carried` with.
  void postponeHit(BlockArgument carried) {
    OpOperand *yielded = loop.getTiedLoopYieldedValue(carried);
    auto choice = yielded->get().getDefiningOp<arith::SelectOp>();
    hits[carried] = choice.getCondition();
    yielded->set(choice.getTrueValue());
    choice.erase();
  }

  Value takeLastHit(BlockArgument carried, Value fresh) {
    Value last = findIteration("max", [&](Value number) { return at(hits[carried], number); });
    Value latest = at(fresh, b.create<arith::MaxSIOp>(last, b.index(0)));
    return b.select(b.less(b.index(-1), last), latest, loop.getTiedLoopInit(carried)->get());
  }

  // `value` in the iteration whose counter `mapping` gives.
  Value repeated(Builder &top, Value value, IRMapping &mapping) {
    if (isOutside(value, loop) || mapping.contains(value))
      return mapping.lookupOrDefault(value);
    if (auto carried = dyn_cast<BlockArgument>(value)) {
      Value counter = mapping.lookup(loop.getInductionVar());
      auto fromBefore = [&] {
        IRMapping before;
        before.map(loop.getInductionVar(), top.sub(counter, loop.getStep()));
        return Values{repeated(top, loop.getTiedLoopYieldedValue(carried)->get(), before)};
      };
      return top.branch(top.less(loop.getLowerBound(), counter), value.getType(), fromBefore,
                        [&] { return Values{loop.getTiedLoopInit(carried)->get()}; })[0];
    }
    for (Value operand : value.getDefiningOp()->getOperands())
      mapping.map(operand, repeated(top, operand, mapping));
    top.clone(*value.getDefiningOp(), mapping);
    return mapping.lookup(value);
  }

  // All at once, since one may be made of another.
  void computeDelays(ArrayRef<Carry> carries) {
    Builder top(&loop.getBody()->front());
    SmallVector<std::pair<Value, Value>> delays;
    IRMapping now;
    now.map(loop.getInductionVar(), loop.getInductionVar());
    for (auto [carry, carried] : llvm::zip(carries, loop.getRegionIterArgs()))
      if (carry == Carry::Delay)
        delays.push_back({carried, repeated(top, carried, now)});
    for (auto [carried, again] : delays)
      carried.replaceAllUsesWith(again);
  }

  void startFromZero(BlockArgument carried) {
    auto [kind, check] = *accumulationOf(loop, carried);
    kinds[carried] = kind;
    if (check)
      overflows[carried] = check->getAttrDictionary();
    for (Value read : readsOfSum(carried)) {
      read.replaceAllUsesWith(neutralTerm(b, read.getType(), kind));
      if (Operation *load = read.getDefiningOp())
        load->erase();
    }
  }

  Value addUp(BlockArgument carried, Value term) {
    Value init = loop.getTiedLoopInit(carried)->get(),
          total = combineIterations(stack(term), kinds[carried]);
    if (DictionaryAttr overflow = overflows.lookup(carried))
      return addChecked(init, b.load(total, {}), term, overflow);
    return build(init, [&](ValueRange index) -> Value {
      Value x = at(init, {}, index), y = b.load(total, index);
      return isa<ComplexType>(x.getType()) ? b.create<complex::AddOp>(x, y)
                                           : combine(b, kinds[carried], x, y)[0];
    });
  }

  // A `total` that has wrapped round is far from the same sum in floats.
  Value addChecked(Value init, Value total, Value term, DictionaryAttr overflow) {
    auto toFloat = [&](Value x) -> Value { return b.create<arith::SIToFPOp>(b.getF64Type(), x); };
    auto check = [&](Value ok) {
      b.create<CheckOp>(TypeRange(), ok, overflow.getValue())
          ->setAttr("sar.any_order", b.getUnitAttr());
    };
    Value roughly = combineScalars("add", b.getF64Type(),
                                   [&](Value number) { return toFloat(at(term, number)); });
    Value gap = b.create<math::AbsFOp>(b.create<arith::SubFOp>(toFloat(total), roughly));
    check(b.create<arith::CmpFOp>(arith::CmpFPredicate::OLT, gap, b.real(gap.getType(), 0x1p63)));
    Value sum = b.add(init, total);
    Value flips = b.both(b.create<arith::XOrIOp>(init, sum), b.create<arith::XOrIOp>(total, sum));
    check(b.create<arith::CmpIOp>(arith::CmpIPredicate::sge, flips, b.index(0)));
    return sum;
  }

  Value takeLast(Value value) {
    return build(value,
                 [&](ValueRange index) { return at(value, b.index(trips.getSize() - 1), index); });
  }

  scf::ForOp loop;
  Builder b;
  Extent trips;
  DenseMap<Value, Contest> contests;
  DenseMap<Value, Value> hits;               // the condition of each
  DenseMap<Value, StringRef> kinds;          // of each sum
  DenseMap<Value, DictionaryAttr> overflows; // the attributes of a sum's check
  DenseMap<Value, Value> batched;            // for each value of the body, those of all iterations
  DenseMap<Value, Value> whole; // for each version of a carried tensor, that after all iterations
};

} // namespace

void batchIterations(scf::ForOp loop, ArrayRef<Carry> carries) { Batcher(loop).run(carries); }

} // namespace sar
