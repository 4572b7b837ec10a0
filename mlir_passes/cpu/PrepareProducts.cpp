// Rewrites of a matrix product that need a sweep of their own.
#include "Passes.h"
#include "cpu/Memory.h"
#include "cpu/Products.h"
#include "support/Analysis.h"
#include "support/Builder.h"

namespace sar {
#define GEN_PASS_DEF_PREPAREPRODUCTS
#include "Passes.h.inc"

namespace {

// Below this side, most tiles touch the diagonal.
constexpr int64_t ShortestSide = 32;
// A sum of fewer bytes than this is computed sooner than it is fetched from across the diagonal.
constexpr int64_t FewestBytes = 512;
// From this many rows, columns and terms, a copy of an operand is a small part of the time.
constexpr int64_t TurnedSide = 128;
// With up to this many columns, lanes run along the sum.
constexpr int64_t ThinSide = 4;
// Rows that are a multiple of this apart reach so few sets of the caches that the copy pays.
constexpr int64_t CrowdedPitch = 256;
// With this many lines of this length, a copy of a column repays its memory.
constexpr int64_t SharedSide = 32;

struct Symmetry {
  unsigned first, second; // line indices
  bool conjugates;
};

// Whether each factor follows an index of its own. A value that both share would otherwise pass for
// its own mirror image, as the difference in a squared distance does.
bool areMirrored(ValueRange factors, Value first, Value second) {
  DenseSet<Value> ofFirst = dependentsOf(first), ofSecond = dependentsOf(second);
  IRMapping swapped;
  swapped.map(first, second);
  swapped.map(second, first);
  return llvm::any_of(llvm::seq(2), [&](int one) {
    return !ofSecond.contains(factors[one]) && !ofFirst.contains(factors[1 - one]) &&
           sameValue(factors[one], factors[1 - one], swapped);
  });
}

std::optional<Symmetry> symmetryOf(SweepOp sweep, ReduceOp sum) {
  Operation *product = yieldedBy(sum.getInput().getDefiningOp())[0].getDefiningOp();
  if (sum.getKind() != "add" ||
      !isa_and_nonnull<arith::MulFOp, arith::MulIOp, complex::MulOp>(product))
    return std::nullopt;
  Values factors(product->getOperands());
  bool conjugates = false;
  for (Value &factor : factors)
    if (auto conjugate = factor.getDefiningOp<complex::ConjOp>())
      factor = conjugate.getOperand(), conjugates = !conjugates;
  Shape lines = domainOf(sweep);
  for (unsigned second : llvm::seq(lines.size()))
    for (unsigned first : llvm::seq(second))
      if (lines[first] == lines[second] && lines[first].estimate() >= ShortestSide &&
          areMirrored(factors, indicesOf(sweep)[first], indicesOf(sweep)[second]))
        return Symmetry{first, second, conjugates};
  return std::nullopt;
}

SweepOp sumTriangle(SweepOp sweep, ReduceOp sum, Symmetry symmetry) {
  Builder b(sweep);
  Shape lines = domainOf(sweep);
  SweepOp half = b.sweep(lines, b.empty(lines, elementOf(sum)), [&](ValueRange line) {
    IRMapping mapping;
    mapping.map(indicesOf(sweep), line);
    for (Operation &op : sweep.getBody()->without_terminator())
      if (!isArrayOp(&op) || &op == sum || &op == sum.getInput().getDefiningOp())
        b.clone(op, mapping);
    b.emit({}, 0, /*unique=*/true,
           [&](ValueRange) { return concat(b.load(mapping.lookup(sum.getResult()), {}), line); });
  });
  half.setTriangle(ArrayRef<int64_t>{symmetry.first, symmetry.second});
  return half;
}

void readMirrored(SweepOp sweep, ReduceOp sum, Symmetry symmetry, Value triangle) {
  Builder b(sum);
  Values place(indicesOf(sweep)), mirrored = place;
  std::swap(mirrored[symmetry.first], mirrored[symmetry.second]);
  MapOp element = b.map({}, elementOf(sum), [&](ValueRange) {
    return b.branch(
        b.less(place[symmetry.second], place[symmetry.first]), elementOf(sum),
        [&] {
          Value twin = b.load(triangle, mirrored);
          return Values{symmetry.conjugates ? b.create<complex::ConjOp>(twin) : twin};
        },
        [&] { return Values{b.load(triangle, place)}; })[0];
  });
  Operation *term = sum.getInput().getDefiningOp();
  sum.replaceAllUsesWith(element.getResult());
  sum.erase();
  term->erase();
}

// A matrix times its own transpose, or conjugate transpose, has each sum twice. One sweep computes
// a triangle of them, and whatever followed the sum reads that or its mirror image. Returns the
// sweep that has the sum.
SweepOp halve(SweepOp sweep) {
  ReduceOp sum = *sweep.getOps<ReduceOp>().begin();
  Type element = elementOf(sum);
  std::optional<Symmetry> symmetry = symmetryOf(sweep, sum);
  if (!symmetry || estimateCount(domainOf(sweep)) > MostStoredSums ||
      domainOf(sum)[0].estimate() * bytesOf(element) * partCount(element) < FewestBytes)
    return sweep;
  SweepOp half = sumTriangle(sweep, sum, *symmetry);
  readMirrored(sweep, sum, *symmetry, half.getResult(0));
  return half;
}

// Whether it pays to copy `operand`, whose columns are the sweep's index number `own`, by rows.
bool repaysTurning(Value operand, Shape lines, unsigned own, int64_t length) {
  int64_t columns = lines[own].getSize(), uses = lines[1 - own].getSize();
  // Each use of a thin operand would gather it again.
  if (columns <= ThinSide)
    return uses >= TurnedSide && length >= SharedSide;
  // A tile takes a few elements from each row of a left operand. The right goes to panels anyway.
  return own == 0 && std::min({columns, uses, length}) >= TurnedSide &&
         shapeOf(operand)[1].estimate() * bytesOf(elementOf(operand)) % CrowdedPitch == 0;
}

void turnOperands(SweepOp sweep) {
  auto term = (*sweep.getOps<ReduceOp>().begin()).getInput().getDefiningOp<MapOp>();
  Shape lines = domainOf(sweep);
  Extent length = domainOf(term)[0];
  if (lines.size() != 2 || !llvm::all_of(lines, std::mem_fn(&Extent::isStatic)) ||
      !length.isStatic())
    return;
  for (LoadOp load : loadsIn(term))
    for (BlockArgument column : indicesOf(sweep)) {
      Value along = indicesOf(term)[0], operand = load.getSource();
      Extent columns = lines[column.getArgNumber()];
      if (!llvm::equal(load.getIndices(), ValueRange{along, column}) || isStrided(operand) ||
          estimateCount({columns, length}) > MostStoredSums ||
          !repaysTurning(operand, lines, column.getArgNumber(), length.getSize()))
        continue;
      Builder b(sweep);
      Value rows = b.empty({columns, length}, load.getType());
      SweepOp turned = b.sweep(columns, rows, [&](ValueRange line) {
        b.emit(length, 0, /*unique=*/true, [&](ValueRange place) {
          return concat(b.load(operand, {place[0], line[0]}), line, place);
        });
      });
      load->setOperands({turned.getResult(0), column, along});
    }
}

// Whether `index` follows from `along` alone, by ops that are then added to `steps`.
bool followsOnly(Value index, Value along, SweepOp sweep, SetVector<Operation *> &steps) {
  Operation *op = index.getDefiningOp();
  if (index == along || isOutside(index, sweep) || steps.contains(op))
    return true;
  return op && !isa<LoadOp>(op) && isHarmless(op) &&
         llvm::all_of(op->getOperands(),
                      [&](Value operand) { return followsOnly(operand, along, sweep, steps); }) &&
         steps.insert(op);
}

// As in an outer product or a broadcast, where each line would gather the same column again.
void turnSharedColumn(SweepOp sweep, Operation *op, LoadOp load) {
  Value along = indicesOf(op)[0], source = load.getSource();
  Extent length = domainOf(op)[0];
  SetVector<Operation *> steps;
  if (load->getParentOp() != op || !isOutside(source, sweep) || !length.isStatic() ||
      length.getSize() < SharedSide || !llvm::all_of(load.getIndices(), [&](Value index) {
        return followsOnly(index, along, sweep, steps);
      }))
    return;
  DenseSet<Value> moving = dependentsOf(along);
  ValueRange place = load.getIndices();
  if (llvm::none_of(isStrided(source) || place.empty() ? place : place.drop_back(),
                    [&](Value index) { return moving.contains(index); }))
    return;
  steps.insert(load);
  Builder b(sweep);
  SweepOp turned = b.sweep({}, b.empty(length, load.getType()), [&](ValueRange) {
    b.emit(length, 0, /*unique=*/true, [&](ValueRange k) {
      IRMapping mapping;
      mapping.map(along, k[0]);
      for (Operation *step : steps)
        b.clone(*step, mapping);
      return concat(mapping.lookup(load.getResult()), k);
    });
  });
  load->setOperands({turned.getResult(0), along});
}

void turnSharedColumns(SweepOp sweep) {
  // A check may be all that keeps a load in range.
  if (canFail(sweep) || !llvm::all_of(domainOf(sweep), std::mem_fn(&Extent::isStatic)) ||
      estimateCount(domainOf(sweep)) < SharedSide)
    return;
  for (Operation &op : *sweep.getBody())
    if (isa<MapOp, EmitOp>(op) && !domainOf(&op).empty())
      for (LoadOp load : loadsIn(&op))
        turnSharedColumn(sweep, &op, load);
}

struct PrepareProducts : impl::PrepareProductsBase<PrepareProducts> {
  void runOnOperation() override {
    for (SweepOp sweep : opsIn<SweepOp>(getOperation()))
      if (isProduct(sweep))
        turnOperands(halve(sweep));
      else
        turnSharedColumns(sweep);
  }
};

} // namespace
} // namespace sar
