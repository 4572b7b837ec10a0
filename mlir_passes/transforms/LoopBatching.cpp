// Runs each op of a loop's body for all iterations at once. Simplification then fuses them again.
#include "transforms/Loops.h"

#include "support/Analysis.h"
#include "support/Combine.h"

namespace sar {

Value neutralTerm(Builder &b, Type type) {
  if (type.isInteger())
    return b.integer(type, 0);
  return b.join(Values(partCount(type), b.real(partOf(type), -0.0)));
}

namespace {

Value sumOf(Builder &b, Value x, Value y) {
  if (x.getType().isInteger())
    return b.add(x, y);
  if (isa<ComplexType>(x.getType()))
    return b.create<complex::AddOp>(x, y);
  return b.create<arith::AddFOp>(x, y);
}

class Batcher {
public:
  explicit Batcher(scf::ForOp loop) : loop(loop), b(loop), trips(Extent::of(b.tripsOf(loop))) {}

  void run(ArrayRef<Carry> carries) {
    for (auto [carry, carried, init] :
         llvm::zip(carries, loop.getRegionIterArgs(), loop.getInitArgs()))
      if (carry == Carry::Rows)
        whole[carried] = init;
      else if (carry == Carry::Best)
        contests[carried] = postponeContest(carried, init);
      else if (carry == Carry::Sum)
        for (Value read : readsOfSum(carried)) {
          read.replaceAllUsesWith(neutralTerm(b, read.getType()));
          if (Operation *load = read.getDefiningOp())
            load->erase();
        }
    moveChecksToMaps(loop);
    for (Operation &op : loop.getBody()->without_terminator()) {
      b.setLoc(op.getLoc());
      batch(&op);
    }
    Values results;
    for (auto [carry, carried, yielded, init] :
         llvm::zip(carries, loop.getRegionIterArgs(), loop.getYieldedValues(), loop.getInitArgs()))
      results.push_back(carry == Carry::Rows   ? whole[yielded]
                        : carry == Carry::Sum  ? addUp(init, yielded)
                        : carry == Carry::Best ? finishContest(contests[carried], yielded)
                                               : takeLast(yielded));
    loop.replaceAllUsesWith(results);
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

  Value combineIterations(Value term, StringRef kind) {
    Value terms = stack(term);
    RankedTensorType type =
        RankedTensorType::Builder(cast<RankedTensorType>(terms.getType())).dropDim(0);
    return b.create<ReduceOp>(type, terms, 0, kind);
  }

  // Each term meets the identity, which beats a NaN. The best of them meets `init` after the loop.
  Contest postponeContest(BlockArgument carried, Value init) {
    Contest contest = *contestFor(loop, carried);
    OpOperand *yielded = loop.getTiedLoopYieldedValue(carried);
    IRMapping mapping;
    mapping.map(carried, identityOf(b, contest.kind, carried.getType(), 1)[0]);
    for (Operation *op : contest.ops)
      yielded->set(Builder(yielded->getOwner()).clone(*op, mapping)->getResult(0));
    for (Operation *op : llvm::reverse(contest.ops))
      op->moveAfter(loop);
    carried.replaceAllUsesWith(init);
    return contest;
  }

  Value finishContest(const Contest &contest, Value term) {
    Value best = b.load(combineIterations(term, contest.kind), {});
    Operation *test = contest.ops.front(), *select = contest.ops.back();
    test->replaceUsesOfWith(contest.term, best);
    select->setOperand(1, best);
    return select->getResult(0);
  }

  Value addUp(Value init, Value term) {
    Value total = combineIterations(term, "add");
    return build(init, [&](ValueRange index) {
      return sumOf(b, at(init, {}, index), b.load(total, index));
    });
  }

  Value takeLast(Value value) {
    return build(value,
                 [&](ValueRange index) { return at(value, b.index(trips.getSize() - 1), index); });
  }

  scf::ForOp loop;
  Builder b;
  Extent trips;
  DenseMap<Value, Contest> contests;
  DenseMap<Value, Value> batched; // for each value of the body, those of all iterations
  DenseMap<Value, Value> whole;   // for each version of a carried tensor, that after all iterations
};

} // namespace

void batchIterations(scf::ForOp loop, ArrayRef<Carry> carries) { Batcher(loop).run(carries); }

} // namespace sar
