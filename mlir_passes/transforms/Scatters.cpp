// Scatters that fill much of an array become maps, and those that fill one another's gaps one.
#include "transforms/Simplify.h"

#include "support/Analysis.h"
#include "support/Builder.h"

#include <map>

namespace sar {
namespace {

// A scatter that writes every element once does not need the old ones. As a map, it fuses.
LogicalResult coverWithMap(ScatterOp scatter, PatternRewriter &rewriter) {
  Shape domain = domainOf(scatter), shape = shapeOf(scatter.getDest());
  SmallVector<int> axisOf(domain.size(), -1);
  for (auto [axis, index] : llvm::enumerate(placeOf(scatter))) {
    if (shape[axis] == 1 && matchPattern(index, m_Zero()))
      continue;
    auto *walker = llvm::find(indicesOf(scatter), index);
    size_t number = walker - indicesOf(scatter).begin();
    if (number == domain.size() || domain[number] != shape[axis] || axisOf[number] >= 0)
      return failure();
    axisOf[number] = axis;
  }
  for (auto [extent, axis] : llvm::zip(domain, axisOf))
    if (axis < 0 && extent != 1)
      return failure();

  Builder b(scatter, rewriter);
  MapOp map = b.mapLike(scatter.getDest(), [&](ValueRange place) {
    auto indices =
        llvm::map_to_vector(axisOf, [&](int axis) { return axis < 0 ? b.index(0) : place[axis]; });
    return b.evaluate(scatter, indices)[0];
  });
  rewriter.replaceOp(scatter, map);
  return success();
}

// Above this share of a new array, one pass over all of it beats a pass and then a scatter.
constexpr double LargeShare = 0.75;
// Costlier elements lose more at the masked edges than the saved pass gains.
constexpr int64_t CheapElement = 32;

// A loop over the interior of a new array, as of a stencil, becomes part of the map that makes it.
LogicalResult overlayBox(ScatterOp scatter, PatternRewriter &rewriter) {
  Value dest = scatter.getDest();
  Shape box = domainOf(scatter), shape = shapeOf(dest);
  if (!dest.getDefiningOp<MapOp>() || soleUser(dest) != scatter ||
      dest.getParentBlock() != scatter->getBlock() || box.size() != shape.size() ||
      estimateCount(box) < LargeShare * estimateCount(shape) || costOf(scatter) > CheapElement)
    return failure();
  SmallVector<int64_t> corner;
  for (auto [index, place, extent, size] :
       llvm::zip(indicesOf(scatter), placeOf(scatter), box, shape)) {
    APInt first(64, 0);
    if (!extent.isStatic() || !size.isStatic() ||
        (place != index &&
         !matchPattern(place, m_Op<arith::AddIOp>(matchers::m_Val(index), m_ConstantInt(&first)))))
      return failure();
    corner.push_back(first.getSExtValue());
  }

  Builder b(scatter, rewriter);
  MapOp map = b.mapLike(dest, [&](ValueRange place) {
    Values indices;
    Value inside = b.integer(b.getI1Type(), 1);
    for (auto [index, first, extent] : llvm::zip(place, corner, box)) {
      indices.push_back(b.add(index, -first));
      inside = b.both(inside, b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult,
                                                            indices.back(), b.size(extent)));
    }
    return b.branch(
        inside, elementOf(dest), [&] { return Values{b.evaluate(scatter, indices)[0]}; },
        [&] { return Values{b.load(dest, place)}; })[0];
  });
  rewriter.replaceOp(scatter, map);
  return success();
}

// Whether `scatter` writes at a constant distance along the last axis from where `other` does.
bool runsBeside(ScatterOp scatter, ScatterOp other) {
  if (!scatter.getUnique() || canFail(scatter) || scatter->getBlock() != other->getBlock() ||
      domainOf(scatter) != domainOf(other))
    return false;
  IRMapping inStep;
  inStep.map(indicesOf(scatter), indicesOf(other));
  Value start = asShifted(placeOf(scatter).back()).first,
        otherStart = asShifted(placeOf(other).back()).first;
  return sameValues(placeOf(scatter).drop_back(), placeOf(other).drop_back(), inStep) &&
         (start && otherStart ? sameValue(start, otherStart, inStep) : start == otherStart);
}

// How many columns each point of `scatter` has to itself, as `out[i, 0]` has its whole row, and
// `out[2 * i]` two.
int64_t columnsOf(ScatterOp scatter) {
  if (placeOf(scatter).empty() || indicesOf(scatter).empty())
    return 0;
  APInt count(64, 0);
  if (Value start = asShifted(placeOf(scatter).back()).first)
    matchPattern(start, m_Op<arith::MulIOp>(matchers::m_Val(indicesOf(scatter).back()),
                                            m_ConstantInt(&count)));
  else if (Extent length = shapeOf(scatter).back(); length.isStatic())
    count = length.getSize();
  return count.getSExtValue();
}

// The colours of a pixel, or I and Q, are written together.
LogicalResult joinColumns(ScatterOp last, PatternRewriter &rewriter) {
  int64_t count = columnsOf(last);
  if (count < 2 || count > ShortRow)
    return failure();
  std::map<int64_t, ScatterOp> columns;
  Value dest = last;
  int64_t cost = 0;
  while (int64_t(columns.size()) < count) {
    auto scatter = dest.getDefiningOp<ScatterOp>();
    if (!scatter || !runsBeside(scatter, last) ||
        (scatter != last && (!dest.hasOneUse() || readsOverwritten(scatter))) ||
        !columns.try_emplace(asShifted(placeOf(scatter).back()).second, scatter).second)
      return failure();
    dest = scatter.getDest();
    cost += costOf(scatter);
  }
  auto [lowest, first] = *columns.begin();
  // Unless a row is unrolled, each of its elements computes every column.
  if (uint64_t(columns.rbegin()->first) - lowest != uint64_t(count - 1) ||
      count * cost > MostUnrolledCost)
    return failure();

  Builder b(last, rewriter);
  Shape domain = domainOf(last);
  domain.push_back(count);
  auto joined = b.create<ScatterOp>(dest, b.sizes(domain), /*unique=*/true);
  b.fill(joined, domain.size(), [&](ValueRange indices) {
    ValueRange point = indices.drop_back();
    Values yielded = b.evaluate(first, point);
    for (int64_t column : llvm::seq<int64_t>(1, count))
      yielded[0] = b.select(b.equal(indices.back(), b.index(column)),
                            b.evaluate(columns[lowest + column], point)[0], yielded[0]);
    yielded.back() = b.add(yielded.back(), indices.back());
    return yielded;
  });
  rewriter.replaceOp(last, joined);
  return success();
}

} // namespace

void addScatterPatterns(RewritePatternSet &patterns) {
  patterns.add(coverWithMap, 2).add(overlayBox).add(joinColumns);
}

} // namespace sar
