// A loop that goes in the order of what it reads is turned to go in the order of what it writes.
#include "transforms/Loops.h"

#include "mlir/Transforms/RegionUtils.h"
#include "support/Analysis.h"
#include "support/Digits.h"
#include "transforms/Bounds.h"

namespace sar {
namespace {

// At each end, some of a gathered window hangs over the samples, and is wasted.
constexpr int64_t FewestSamplesForEachTap = 2;
constexpr Bounds::Wide FarFromWrapping = Bounds::Wide(1) << 62;

// The trips of `loop`, if it counts a fixed number from zero. Otherwise 0.
int64_t countedTripsOf(scf::ForOp loop) {
  bool counts =
      matchPattern(loop.getLowerBound(), m_Zero()) && matchPattern(loop.getStep(), m_One());
  return counts ? tripCountOf(loop).value_or(0) : 0;
}

// The same, but also 0 if a check or a callback shows their order.
int64_t plainTripsOf(scf::ForOp loop) {
  return canFail(loop) || !opsIn<CallbackOp>(loop).empty() ? 0 : countedTripsOf(loop);
}

ValueRange placeWrittenBy(Operation *op) {
  return isa<StoreOp>(op) ? cast<StoreOp>(op).getIndices() : placeOf(op);
}

// `value` itself, and its products with positive constants, each with that factor.
SmallVector<std::pair<Value, int64_t>> multiplesOf(Value value) {
  SmallVector<std::pair<Value, int64_t>> multiples{{value, 1}};
  for (Operation *user : value.getUsers())
    if (isa<arith::MulIOp>(user) && getConstantIntValue(user->getOperand(1)) > 0)
      multiples.push_back({user->getResult(0), *getConstantIntValue(user->getOperand(1))});
  return multiples;
}

// A value and a constant, whose sum leaves the same remainder by `period` as `index` does.
std::pair<Value, int64_t> residueOf(Value index, int64_t period, int depth = 6) {
  Operation *op = index.getDefiningOp();
  if (!op || !depth || op->getNumOperands() < 2)
    return {index, 0};
  if (auto choice = dyn_cast<arith::SelectOp>(op)) {
    auto residue = residueOf(choice.getTrueValue(), period, depth - 1);
    return residue == residueOf(choice.getFalseValue(), period, depth - 1) ? residue
                                                                           : std::pair(index, 0L);
  }
  std::optional<int64_t> step = getConstantIntValue(op->getOperand(1));
  Bounds::Interval range = step ? Bounds().of(op->getOperand(0)) : Bounds::Interval();
  if (range.magnitude() >= FarFromWrapping || *step <= -FarFromWrapping || *step >= FarFromWrapping)
    return {index, 0};
  auto [base, offset] = residueOf(op->getOperand(0), period, depth - 1);
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return {base, llvm::mod(isa<arith::AddIOp>(op) ? offset + *step : offset - *step, period)};
  bool keepsResidue =
      isRemainder(op) && divisorOf(op) == period && (range.low >= 0 || !isa<arith::RemUIOp>(op));
  return keepsResidue ? std::pair(base, offset) : std::pair(index, 0L);
}

// Whether `sum` is each of `moving`, once, plus what does not change in `loop`.
bool isPlainSum(Value sum, Values moving, scf::ForOp loop) {
  for (Values terms{sum}; !terms.empty();) {
    Value term = terms.pop_back_val();
    Operation *op = term.getDefiningOp();
    if (isOutside(term, loop) || matchPattern(term, m_Constant()))
      continue;
    if (auto *found = llvm::find(moving, term); found != moving.end())
      moving.erase(found);
    else if (isa_and_nonnull<arith::AddIOp>(op))
      llvm::append_range(terms, op->getOperands());
    else if (isa_and_nonnull<arith::SubIOp>(op) && isOutside(op->getOperand(1), loop))
      terms.push_back(op->getOperand(0));
    else
      return false;
  }
  return moving.empty();
}

// `index` is a place on an axis as long as `loop`, in each iteration.
bool unrotate(scf::ForOp loop, Value index, int64_t period) {
  auto [sum, offset] = residueOf(index, period);
  if (isPlainSum(index, {loop.getInductionVar()}, loop) ||
      !isPlainSum(sum, {loop.getInductionVar()}, loop) ||
      Bounds().of(sum).magnitude() >= FarFromWrapping)
    return false;
  Builder b(loop);
  auto wrapped = [&](Value x) { return b.select(b.less(x, b.index(0)), b.add(x, period), x); };
  IRMapping first, twins;
  first.map(loop.getInductionVar(), b.index(0));
  Value shift = b.add(b.recompute(sum, loop, first), offset);
  shift = wrapped(b.createOrFold<arith::RemSIOp>(shift, b.index(period)));

  auto copy = cast<scf::ForOp>(b.clone(*loop, twins));
  b.setInsertionPointToStart(copy.getBody());
  auto back = b.create<arith::SubIOp>(copy.getInductionVar(), shift);
  copy.getInductionVar().replaceAllUsesExcept(wrapped(back), back);
  twins.lookup(index).replaceAllUsesWith(copy.getInductionVar());
  // Only iterations that keep to their own parts may run in another order.
  auto carries = classifyCarries(copy);
  if (!carries || llvm::count(*carries, Carry::Rows) != int64_t(carries->size()))
    return copy.erase(), false;
  loop.replaceAllUsesWith(copy);
  return loop.erase(), true;
}

// The one scatter in `loop`, if it only updates each element from what that held.
ScatterOp soleUpdateIn(scf::ForOp loop) {
  auto update =
      loop.getNumResults() == 1 ? loop.getYieldedValues()[0].getDefiningOp<ScatterOp>() : nullptr;
  if (!update || !update.getUnique() || update.getDest() != loop.getRegionIterArg(0) ||
      !update->hasOneUse())
    return {};
  auto isScalar = [&](Operation &op) {
    return &op == update || isHarmless(&op) || isa<LoadOp>(op);
  };
  auto isOwnPlace = [&](Operation *user) {
    auto load = dyn_cast<LoadOp>(user);
    return user == update ||
           (load && update->isAncestor(load) && sameValues(load.getIndices(), placeOf(update)));
  };
  bool fits = llvm::all_of(loop.getBody()->without_terminator(), isScalar) &&
              llvm::none_of(loop.getBody()->without_terminator(),
                            [&](Operation &op) {
                              return &op != update && llvm::any_of(op.getResults(), isTensor);
                            }) &&
              llvm::all_of(update.getDest().getUsers(), isOwnPlace) &&
              llvm::all_of(domainOf(update), std::mem_fn(&Extent::isStatic));
  return fits ? update : nullptr;
}

// Each tap would otherwise compute these again.
void tabulateDearFactors(scf::ForOp loop, ScatterOp update) {
  auto before = llvm::make_range(loop.getBody()->begin(), update->getIterator());
  if (llvm::none_of(llvm::make_pointer_range(before), needsLanes))
    return;
  SetVector<Value> factors;
  getUsedValuesDefinedAbove(update.getRegion(), factors);
  for (Value factor : factors)
    if (!isOutside(factor, loop) && isa<FloatType, ComplexType>(factor.getType())) {
      Builder b(loop);
      Value table = b.map({*tripCountOf(loop)}, factor.getType(), [&](ValueRange sample) {
        IRMapping mapping;
        mapping.map(loop.getInductionVar(), sample[0]);
        return b.recompute(factor, loop, mapping);
      });
      b.setInsertionPointToStart(loop.getBody());
      factor.replaceAllUsesWith(b.load(table, loop.getInductionVar()));
    }
}

// Each element takes its updates in the order in which `loop` made them. These start `hop` apart,
// so the elements are taken in rows that long.
void gatherAlong(scf::ForOp loop, ScatterOp update, BlockArgument tap, int64_t hop) {
  Builder b(loop);
  Shape domain = domainOf(update);
  unsigned axis = tap.getArgNumber();
  int64_t samples = *tripCountOf(loop), overlap = domain[axis].getSize() / hop;
  domain[axis] = samples + overlap - 1;
  if (hop > 1)
    domain.insert(domain.begin() + axis + 1, hop);
  auto gathered = b.create<ScatterOp>(loop.getInitArgs()[0], b.sizes(domain), /*unique=*/true);
  b.fill(gathered, domain.size(), [&](ValueRange indices) {
    Values point(indices);
    Value row = indices[axis], column = hop > 1 ? indices[axis + 1] : b.index(0);
    if (hop > 1)
      point.erase(point.begin() + axis);
    point[axis] = column;
    IRMapping start;
    start.map(indicesOf(update), point);
    start.map(loop.getInductionVar(), row);
    Values place = llvm::map_to_vector<4>(
        placeOf(update), [&](Value index) { return b.recompute(index, loop, start); });
    auto updated = [&](Value sample, Value at, Value old) {
      IRMapping mapping;
      mapping.map(loop.getInductionVar(), sample);
      for (Operation &op : llvm::make_range(loop.getBody()->begin(), update->getIterator()))
        b.clone(op, mapping);
      point[axis] = at;
      Value value = b.evaluate(update, point, mapping)[0];
      for (Operation &op : *b.getInsertionBlock())
        for (LoadOp load : loadsIn(&op, update.getDest())) {
          value = value == load ? old : value;
          load.replaceAllUsesWith(old);
          load.getSourceMutable().set(gathered.getDest());
        }
      return Values{value};
    };
    auto step = [&](Value turn, ValueRange old) {
      Value back = b.sub(b.index(overlap - 1), turn), sample = b.sub(row, back);
      Value at = b.add(b.mul(back, hop), column);
      return b.branch(
          b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, sample, b.index(samples)),
          old.getTypes(), [&] { return updated(sample, at, old[0]); }, [&] { return Values(old); });
    };
    return concat(
        b.loop(b.index(0), b.index(overlap), b.index(1), b.load(gathered.getDest(), place), step),
        place);
  });
  loop.replaceAllUsesWith(gathered);
  loop.erase();
}

} // namespace

bool unrotate(scf::ForOp loop) {
  int64_t trips = plainTripsOf(loop);
  for (Operation &op : *loop.getBody()) {
    bool surelyWrites =
        isa<StoreOp>(op) || (isa<ScatterOp>(op) && llvm::all_of(domainOf(&op), [](Extent extent) {
                               return extent.isStatic() && extent.getSize();
                             }));
    if (trips > 1 && surelyWrites)
      for (auto [index, extent] : llvm::zip(placeWrittenBy(&op), shapeOf(op.getOperand(0))))
        if (extent == trips && unrotate(loop, index, trips))
          return true;
  }
  return false;
}

bool gatherUpdates(scf::ForOp loop) {
  ScatterOp update = plainTripsOf(loop) ? soleUpdateIn(loop) : nullptr;
  if (!update)
    return false;
  Value sample = loop.getInductionVar();
  for (auto [tap, taps] : llvm::zip(indicesOf(update), domainOf(update))) {
    auto moving = llvm::filter_to_vector(placeOf(update), [&](Value index) {
      return dependsOn(index, sample) || dependsOn(index, tap);
    });
    for (auto [start, hop] : multiplesOf(sample))
      if (int64_t overlap = taps.getSize() / hop;
          moving.size() == 1 && isPlainSum(moving[0], {start, tap}, loop) && overlap > 1 &&
          taps.getSize() % hop == 0 && *tripCountOf(loop) >= FewestSamplesForEachTap * overlap)
        return tabulateDearFactors(loop, update), gatherAlong(loop, update, tap, hop), true;
  }
  return false;
}

bool splitIntoRows(scf::ForOp loop) {
  Value counter = loop.getInductionVar();
  auto periodOf = [&](Value index) {
    Operation *op = index.getDefiningOp();
    return op && op->getNumOperands() && op->getOperand(0) == counter ? divisorOf(op).value_or(0)
                                                                      : 0;
  };
  int64_t trips = countedTripsOf(loop), period = 0;
  for (Operation *op : opsIn<Operation *>(loop))
    if (isa<StoreOp, ScatterOp>(op)) {
      int64_t longest = 0;
      for (Value index : placeWrittenBy(op))
        longest = std::max(longest, periodOf(index));
      if (longest < 2 || longest >= trips)
        return false;
      period = std::max(period, longest);
    }
  if (!period)
    return false;
  Builder b(loop);
  auto runRow = [&](Value row, int64_t length, ValueRange carried) {
    IRMapping twins;
    auto copy = cast<scf::ForOp>(b.clone(*loop, twins));
    copy.setUpperBound(Builder(copy).index(length));
    copy.getInitArgsMutable().assign(carried);
    Value column = copy.getInductionVar();
    Builder start(&copy.getBody()->front());
    auto flat = start.create<arith::AddIOp>(start.mul(row, period), column);
    column.replaceAllUsesExcept(flat, flat);
    for (Operation *user : counter.getUsers())
      if (user->getNumResults() == 1 && periodOf(user->getResult(0)) == period)
        twins.lookup(user->getResult(0)).replaceAllUsesWith(isRemainder(user) ? column : row);
    return Values(copy.getResults());
  };
  Value rows = b.index(trips / period);
  Values results =
      b.loop(b.index(0), rows, b.index(1), loop.getInitArgs(),
             [&](Value row, ValueRange carried) { return runRow(row, period, carried); });
  loop.replaceAllUsesWith(trips % period ? runRow(rows, trips % period, results) : results);
  return loop.erase(), true;
}

} // namespace sar
