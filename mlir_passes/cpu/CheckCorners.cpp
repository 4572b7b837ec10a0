// Indices that step evenly through a loop are all in range if the first and the last are. A map
// that only checks such indices runs only if one of its corners fails, to find the first that does.
#include "Passes.h"
#include "support/Analysis.h"
#include "support/Builder.h"

namespace sar {
#define GEN_PASS_DEF_CHECKCORNERS
#include "Passes.h.inc"

namespace {

// Within these an index cannot wrap round between one corner and another.
constexpr double SteepestSlope = 1 << 24;
constexpr int64_t LongestAxis = int64_t(1) << 32;
// Each axis doubles the corners.
constexpr size_t MostAxes = 4;

// How much `value` can change for a step on each axis of `map`. Infinite unless it is linear.
double slopeOf(Value value, MapOp map, int depth = 8) {
  Operation *op = value.getDefiningOp();
  if (isOutside(value, map) || getConstantIntValue(value))
    return 0;
  if (!op)
    return 1;
  if (!depth || !isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return INFINITY;
  double left = slopeOf(op->getOperand(0), map, depth - 1);
  if (!isa<arith::MulIOp>(op))
    return left + slopeOf(op->getOperand(1), map, depth - 1);
  std::optional<int64_t> factor = getConstantIntValue(op->getOperand(1));
  return factor ? left * std::abs(double(*factor)) : INFINITY;
}

bool holdsBetweenCorners(Value condition, MapOp map) {
  if (auto both = condition.getDefiningOp<arith::AndIOp>())
    return holdsBetweenCorners(both.getLhs(), map) && holdsBetweenCorners(both.getRhs(), map);
  auto test = condition.getDefiningOp<arith::CmpIOp>();
  return test && test.getLhs().getType().isInteger(64) &&
         llvm::is_contained({arith::CmpIPredicate::slt, arith::CmpIPredicate::sge},
                            test.getPredicate()) &&
         slopeOf(test.getLhs(), map) <= SteepestSlope && slopeOf(test.getRhs(), map) == 0;
}

bool onlyChecksEvenSteps(MapOp map) {
  return map->use_empty() && canFail(map) && indicesOf(map).size() <= MostAxes &&
         llvm::all_of(*map.getBody(), [&](Operation &op) {
           auto check = dyn_cast<CheckOp>(op);
           auto raises = op.getAttrOfType<StringAttr>("sar.raises");
           return check
                      ? raises && raises == "IndexError" && holdsBetweenCorners(check.getOk(), map)
                      : isHarmless(&op);
         });
}

void checkCornersFirst(MapOp map) {
  Builder b(map);
  Values sizes = b.sizes(domainOf(map));
  Value passes = b.integer(b.getI1Type(), 1);
  for (Value size : sizes)
    passes = b.both(passes, b.less(size, b.index(LongestAxis)));
  for (unsigned corner : llvm::seq(1u << sizes.size())) {
    IRMapping mapping;
    for (auto [axis, index] : llvm::enumerate(indicesOf(map)))
      mapping.map(index, corner >> axis & 1 ? b.add(sizes[axis], -1) : b.index(0));
    for (Operation &op : map.getBody()->without_terminator())
      if (auto check = dyn_cast<CheckOp>(op))
        passes = b.both(passes, mapping.lookupOrDefault(check.getOk()));
      else
        b.clone(op, mapping);
  }
  b.when(b.invert(passes), [&] { b.clone(*map); });
  map.erase();
}

struct CheckCorners : impl::CheckCornersBase<CheckCorners> {
  void runOnOperation() override {
    llvm::for_each(llvm::filter_to_vector(opsIn<MapOp>(getOperation()), onlyChecksEvenSteps),
                   checkCornersFirst);
  }
};

} // namespace
} // namespace sar
