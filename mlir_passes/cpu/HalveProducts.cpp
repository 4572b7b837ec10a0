// A matrix times its own transpose, or conjugate transpose, has each sum twice. One sweep computes
// a triangle of them, and whatever followed the sum reads that or its mirror image.
#include "Passes.h"
#include "cpu/Products.h"
#include "support/Analysis.h"
#include "support/Builder.h"

namespace sar {
#define GEN_PASS_DEF_HALVEPRODUCTS
#include "Passes.h.inc"

namespace {

// Below this side, most tiles touch the diagonal.
constexpr int64_t ShortestSide = 32;
// A sum of fewer bytes than this is computed sooner than it is fetched from across the diagonal.
constexpr int64_t FewestBytes = 512;

struct Symmetry {
  unsigned first, second; // line indices
  bool conjugates;
};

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
    for (unsigned first : llvm::seq(second)) {
      IRMapping swapped;
      swapped.map(indicesOf(sweep)[first], indicesOf(sweep)[second]);
      swapped.map(indicesOf(sweep)[second], indicesOf(sweep)[first]);
      if (lines[first] == lines[second] && lines[first].estimate() >= ShortestSide &&
          sameValue(factors[0], factors[1], swapped) && sameValue(factors[1], factors[0], swapped))
        return Symmetry{first, second, conjugates};
    }
  return std::nullopt;
}

Value sumTriangle(SweepOp sweep, ReduceOp sum, Symmetry symmetry) {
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
  return half.getResult(0);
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

struct HalveProducts : impl::HalveProductsBase<HalveProducts> {
  void runOnOperation() override {
    for (SweepOp sweep : opsIn<SweepOp>(getOperation())) {
      if (!isProduct(sweep) || estimateCount(domainOf(sweep)) > MostStoredSums)
        continue;
      ReduceOp sum = *sweep.getOps<ReduceOp>().begin();
      Type element = elementOf(sum);
      if (domainOf(sum)[0].estimate() * bytesOf(element) * partCount(element) < FewestBytes)
        continue;
      if (std::optional<Symmetry> symmetry = symmetryOf(sweep, sum))
        readMirrored(sweep, sum, *symmetry, sumTriangle(sweep, sum, *symmetry));
    }
  }
};

} // namespace
} // namespace sar
