// The least of the places where a test holds is the first, as in `argmax` of booleans. A loop that
// ends there reads no further, and sar-skip-ahead gives it lanes.
#include "Passes.h"
#include "cpu/Memory.h"
#include "support/Analysis.h"
#include "support/Builder.h"

namespace sar {
#define GEN_PASS_DEF_SEARCHFIRST
#include "Passes.h.inc"

namespace {

// A reduction gets through a shorter line before a search has started.
constexpr int64_t ShortestSearch = 64;
// A dearer test is better shared among threads, in case it never holds.
constexpr int64_t DearestTest = 12;

Value unnarrowed(Value value) {
  auto narrowing = value.getDefiningOp<arith::TruncIOp>();
  return narrowing && narrowing.getType().isInteger(32) ? narrowing.getIn() : value;
}

// Whether `place` counts through `indices` in row-major order.
bool isFlat(Value place, ValueRange indices, ArrayRef<int64_t> shape) {
  if (indices.size() == 1)
    return place == indices[0];
  auto sum = place.getDefiningOp<arith::AddIOp>();
  auto rows = sum ? sum.getLhs().getDefiningOp<arith::MulIOp>() : arith::MulIOp();
  return rows && sum.getRhs() == indices.back() &&
         isConstantIntValue(rows.getRhs(), shape.back()) &&
         isFlat(rows.getLhs(), indices.drop_back(), shape.drop_back());
}

// Anything else would have to be stored, where it might have stayed in the lines of a sweep.
bool readsOnlyInputs(MapOp map) {
  return !readsOverwritten(map) && llvm::all_of(loadsIn(map), [&](LoadOp load) {
    return isa<BlockArgument>(load.getSource()) && !isStrided(load.getSource()) &&
           isPointwise(map, load);
  });
}

bool missesIfTrue(arith::SelectOp choice) {
  return matchPattern(choice.getTrueValue(), m_Constant());
}

// `terms` gives each of `count` places on its last axes itself, or else `none`.
struct Search {
  MapOp terms;
  int64_t count, none;

  Value run(Builder &b, ValueRange row) {
    ArrayRef<int64_t> shape = terms.getType().getShape().drop_front(row.size());
    Value yes = b.integer(b.getI1Type(), 1), nothing = b.integer(elementOf(terms), none);
    return b.loopWhile(
        {yes, b.index(0), nothing}, [](ValueRange state) { return Values(state); },
        [&](ValueRange state) {
          Values place;
          Value rest = state[0], next = b.add(state[0], 1);
          for (int64_t size : llvm::reverse(shape.drop_front()))
            place.push_back(b.rem(rest, b.index(size))), rest = b.div(rest, b.index(size));
          place.push_back(rest);
          std::reverse(place.begin(), place.end());
          Value term = b.evaluate(terms, concat(row, place))[0];
          auto choice = unnarrowed(term).getDefiningOp<arith::SelectOp>();
          Value misses =
              missesIfTrue(choice) ? choice.getCondition() : b.invert(choice.getCondition());
          return Values{b.both(misses, b.less(next, b.index(count))), next, term};
        })[1];
  }

  Value fill(Builder &b, Value found, ValueRange row) {
    Shape shape = shapeOf(found);
    if (row.size() == shape.size())
      return b.create<StoreOp>(found, run(b, row), row);
    return b.loop(b.index(0), b.size(shape[row.size()]), b.index(1), found,
                  [&](Value index, ValueRange carried) {
                    return Values{fill(b, carried[0], concat(row, index))};
                  })[0];
  }
};

std::optional<Search> searchFor(Value least) {
  size_t axes = 0;
  for (ReduceOp reduce; (reduce = least.getDefiningOp<ReduceOp>()); ++axes) {
    least = reduce.getInput();
    if (reduce.getKind() != "min" || reduce.getAxis() + 1 != shapeOf(least).size() ||
        !least.hasOneUse())
      return std::nullopt;
  }
  auto terms = least.getDefiningOp<MapOp>();
  if (!terms || !terms.getType().hasStaticShape() || canFail(terms) ||
      costOf(terms) > DearestTest || !readsOnlyInputs(terms))
    return std::nullopt;
  ArrayRef<int64_t> shape = terms.getType().getShape().take_back(axes);
  int64_t count = ShapedType::getNumElements(shape);
  auto choice = unnarrowed(yieldedBy(terms)[0]).getDefiningOp<arith::SelectOp>();
  if (!choice)
    return std::nullopt;
  Value hit = choice.getTrueValue(), miss = choice.getFalseValue();
  if (missesIfTrue(choice))
    std::swap(hit, miss);
  int64_t none = getConstantIntValue(miss).value_or(0);
  bool fits = count >= ShortestSearch && none >= count - 1 &&
              llvm::isIntN(elementOf(terms).getIntOrFloatBitWidth(), none) &&
              choice->getParentOp() == terms &&
              isFlat(unnarrowed(hit), indicesOf(terms).take_back(axes), shape);
  return fits ? std::optional(Search{terms, count, none}) : std::nullopt;
}

struct SearchFirst : impl::SearchFirstBase<SearchFirst> {
  void runOnOperation() override {
    // Last first, which is the one that takes in the most axes.
    for (SmallVector<ReduceOp> all = opsIn<ReduceOp>(getOperation());
         ReduceOp reduce : llvm::reverse(all))
      if (isOpTriviallyDead(reduce)) {
        reduce.erase();
      } else if (std::optional<Search> search = searchFor(reduce)) {
        Builder b(reduce);
        reduce.replaceAllUsesWith(search->fill(b, b.emptyLike(reduce), {}));
        reduce.erase();
        searched.push_back(search->terms);
      }
    for (MapOp terms : std::exchange(searched, {}))
      terms.erase();
  }

  SmallVector<MapOp> searched;
};

} // namespace
} // namespace sar
