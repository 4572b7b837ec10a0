#include "cpu/Reductions.h"

#include "cpu/LookAhead.h"
#include "cpu/TileFetches.h"
#include "support/Analysis.h"
#include "support/Combine.h"

namespace sar {
namespace {

// Terms added in turn, at each level of a sum. It bounds the rounding error as pairwise sums do.
constexpr int64_t Fan = 16;
// A tile of products is as exact as BLAS's with this many, or twice as many doubles, and spends
// less on putting sums away.
constexpr int64_t TileFan = 128;
// Rows of a raster that are read side by side may all fall in one set of a cache with eight ways.
constexpr int64_t RasterFan = 8;
// Fewer terms than this gain too little from a copy of their code for each row of a fan.
constexpr double ManyTerms = 1 << 19;
// Terms that cost this many additions are computed in stages, which take a few terms to fill.
constexpr int64_t DearTerm = 40, DearFan = 64;

// `term + sum`, with a multiply-add for each product that `term` adds up.
Value addFused(Builder &b, Value term, Value sum) {
  if (auto fma = term.getDefiningOp<math::FmaOp>())
    return b.create<math::FmaOp>(fma.getA(), fma.getB(), addFused(b, fma.getC(), sum));
  auto negation = term.getDefiningOp<arith::NegFOp>();
  auto product = (negation ? negation.getOperand() : term).getDefiningOp<arith::MulFOp>();
  if (!product)
    return b.create<arith::AddFOp>(sum, term);
  Value factor = negation ? b.create<arith::NegFOp>(product.getLhs()) : product.getLhs();
  return b.create<math::FmaOp>(factor, product.getRhs(), sum);
}

// The parts of all the reductions travel end to end.
class Reducer : SampleWriter {
public:
  Reducer(const SampleWriter &samples, ArrayRef<ReduceOp> together)
      : SampleWriter(samples), together(together) {}

  void write() {
    if (schedule.across)
      reduceAcross();
    else if (!isTile() && packsFlags(together[0]) && PackedFlags % schedule.width == 0)
      packAlong();
    else
      reduceAlong();
  }

private:
  Values fromEach(function_ref<Values(ReduceOp)> parts) {
    Values all;
    for (ReduceOp reduce : together)
      all.append(parts(reduce));
    return all;
  }

  ValueRange partsFor(ReduceOp reduce, ValueRange all) {
    for (ReduceOp earlier : ArrayRef(together).take_until([&](ReduceOp r) { return r == reduce; }))
      all = all.drop_front(partCount(elementOf(earlier)));
    return all.take_front(partCount(elementOf(reduce)));
  }

  Values identities(bool asVectors = false) {
    return fromEach([&](ReduceOp reduce) {
      Type part = partOf(elementOf(reduce));
      if (asVectors)
        part = VectorType::get(schedule.width, part);
      return identityOf(b, reduce.getKind(), part, partCount(elementOf(reduce)));
    });
  }

  Values termAt(ReduceOp reduce, const Point &point) {
    return b.split(evaluate(reduce.getInput().getDefiningOp(), point)[0]);
  }

  Values termsAt(const Point &point) {
    return fromEach([&](ReduceOp reduce) { return termAt(reduce, point); });
  }

  Values combined(ValueRange x, ValueRange y) {
    return fromEach([&](ReduceOp reduce) {
      return combine(b, reduce.getKind(), partsFor(reduce, x), partsFor(reduce, y));
    });
  }

  void writeResults(const Point &line, ValueRange all) {
    for (ReduceOp reduce : together)
      writeLine(reduce, line, partsFor(reduce, all));
  }

  // Combines the vectors in [from, to), as a tree whose branches each cover `span` of them.
  Values reduceVectors(Value from, Value to, int64_t span, const Values &none) {
    if (span == 1 && isTile())
      return sumTileAlong(from, to, none);
    return repeat(from, to, span, none, [&](Value first, ValueRange sum) {
      if (span == 1)
        return combined(sum, reducedVector(first, {}, none));
      Value last = b.min(b.add(first, span), to);
      auto further = [&] {
        return combined(sum, reduceVectors(first, last, span / fanAlong(), none));
      };
      if (!canSettle())
        return further();
      Value verdict = combineLanes(b, together[0].getKind(), sum)[0];
      Value isOpen = together[0].getKind() == "umax" ? b.invert(verdict) : verdict;
      return b.branch(isOpen, sum.getTypes(), further, [&] { return Values(sum); });
    });
  }

  // Whether this is `any` or `all`, of terms that nothing else needs to have looked at.
  bool canSettle() const {
    ReduceOp reduce = together[0];
    return !isTile() && elementOf(reduce).isInteger(1) && !canFail(sweep) &&
           (reduce.getKind() == "umax" || reduce.getKind() == "umin");
  }

  bool isTile() const { return schedule.together > 1; }
  int64_t fanAlong() const { return isTile() ? TileFan : Fan; }

  Values sumTileAlong(Value from, Value to, const Values &none) {
    return inLanes({}, ValueRange(none).getTypes(), [&](Value lane) {
      Values empty = identities();
      return repeat(from, to, 1, empty, [&](Value vector, ValueRange partial) {
        return fromEach([&](ReduceOp reduce) {
          return withTerm(reduce, partsFor(reduce, partial), pointAlong(vector, lane));
        });
      });
    });
  }

  Values reducedVector(Value vector, Value active, const Values &none) {
    Values parts = inLanes(active, ValueRange(none).getTypes(),
                           [&](Value lane) { return termsAt(pointAlong(vector, lane)); });
    if (!active)
      return parts;
    Value isActive = inLanes({}, VectorType::get(schedule.width, b.getI1Type()),
                             [&](Value lane) { return Values{b.less(lane, active)}; })[0];
    for (auto [part, filler] : llvm::zip(parts, none))
      part = b.select(isActive, part, filler);
    return parts;
  }

  void reduceAlong() {
    writeResults({}, identities());
    unlessEmpty(together[0], [&] {
      Values none = identities(/*asVectors=*/true);
      Value length = lengthOf(together[0]), width = b.index(schedule.width);
      Value whole = b.div(length, width), rest = b.rem(length, width);
      int64_t span = 1;
      while (span * fanAlong() < getConstantIntValue(whole).value_or(Fan * Fan * Fan))
        span *= fanAlong();
      Values sum = reduceVectors(b.index(0), whole, span, none);
      sum = b.branch(
          b.equal(rest, b.index(0)), ValueRange(none).getTypes(), [&] { return sum; },
          [&] { return combined(sum, reducedVector(whole, rest, none)); });
      writeResults({}, fromEach([&](ReduceOp reduce) {
                     return combineLanes(b, reduce.getKind(), partsFor(reduce, sum));
                   }));
    });
  }

  // One instruction makes bits of a vector of flags.
  void packAlong() {
    Type type = elementOf(together[0]);
    auto flagsType = VectorType::get(schedule.width, b.getI1Type());
    Value zero = b.integer(type, 0), word = zero;
    for (int64_t first = 0; first < PackedFlags; first += schedule.width) {
      Value flags = inLanes({}, flagsType, [&](Value lane) {
        Value term = termsAt(pointAlong(b.index(first / schedule.width), lane))[0];
        return Values{b.differ(term, zero)};
      })[0];
      Value bits = b.create<LLVM::BitcastOp>(b.getIntegerType(schedule.width), flags);
      if (bits.getType() != type)
        bits = b.create<arith::ExtUIOp>(type, bits);
      bits = b.create<arith::ShLIOp>(bits, b.integer(type, first));
      word = b.create<arith::OrIOp>(word, bits);
    }
    writeResults({}, word);
  }

  // `body` gets the vectors of lines that it is to take at once.
  void forEachTile(function_ref<void(ArrayRef<Point>)> body) {
    if (schedule.panels.empty())
      return forEachLine({}, body);
    inLanes({}, {}, [&](Value lane) {
      auto takeTile = [&](Value first) {
        body(llvm::map_to_vector(llvm::seq(schedule.tileVectors), [&](int64_t vector) {
          return Point{{}, {}, b.add(first, vector), lane};
        }));
      };
      if (schedule.strip == schedule.tileVectors * schedule.width)
        takeTile(b.index(0));
      else
        repeat(b.index(0), b.ceilDiv(block.count, schedule.width), schedule.tileVectors, takeTile);
      return Values();
    });
  }

  bool hasDearTerms() { return costOf(together[0].getInput().getDefiningOp()) >= DearTerm; }

  bool readsWideRows() {
    return !schedule.isNarrow() && llvm::any_of(accessesOf(together[0].getInput().getDefiningOp()),
                                                std::mem_fn(&Access::isRaster));
  }

  // One load that steps from row to row sends the hardware's prefetches down the column. A load for
  // each row of a fan sends them along it.
  bool unrollsRows() {
    int64_t cost = 0;
    for (ReduceOp reduce : together) {
      Operation *term = reduce.getInput().getDefiningOp();
      cost += costOf(term);
      for (const Access &access : accessesOf(term))
        if (!access.strideOver(indicesOf(sweep)[*schedule.across]))
          return false;
    }
    return schedule.panels.empty() && cost < DearTerm && readsWideRows() &&
           estimateCount(domainOf(sweep)) * estimateCount(domainOf(together[0])) >= ManyTerms;
  }

  Values withTerm(ReduceOp reduce, ValueRange partial, const Point &point) {
    Values term = termAt(reduce, point);
    // Otherwise each multiply-add would wait for the one before.
    bool isWide = schedule.width * bytesOf(term[0].getType()) > schedule.vectorBytes;
    bool hasOtherWork = isTile() || (term.size() == 2 && (isWide || hasDearTerms()));
    if (!hasOtherWork || reduce.getKind() != "add" || schedule.vectorBytes == 16 ||
        !isa<FloatType>(term[0].getType()))
      return combine(b, reduce.getKind(), partial, term);
    for (auto [part, sum] : llvm::zip(term, partial))
      part = addFused(b, part, sum);
    // The second step for one part of a complex sum then does not follow right on its first.
    if (term.size() == 2)
      term[0].getDefiningOp()->moveBefore(term[1].getDefiningOp());
    return term;
  }

  // The sums of a tile, one line's after another, with their terms at `position`.
  Values withTerms(ArrayRef<Point> tile, Value position, ValueRange partial) {
    Value index = indexAt(b, lines.orderOf(together[0]), position);
    if (!schedule.panels.empty())
      TileFetches(*this, tile[0].vector).fetchNextPanels(position);
    // Row by row, so that only the few vectors of a panel wait in registers.
    SmallVector<Values> sums(tile.size());
    for (ReduceOp reduce : together)
      for (auto [line, own] : llvm::zip(tile, sums))
        own.append(withTerm(reduce, partsFor(reduce, sumsFor(tile, line, partial)),
                            {index, position, line.vector, line.lane}));
    Values all;
    for (const Values &own : sums)
      all.append(own);
    return all;
  }

  static ValueRange sumsFor(ArrayRef<Point> tile, const Point &line, ValueRange all) {
    size_t each = all.size() / tile.size();
    return all.slice((&line - tile.begin()) * each, each);
  }

  // A few samples at a time are combined in registers, then added to the result.
  void reduceAcross() {
    Values none = identities();
    int64_t fan = !schedule.panels.empty() ? TileFan * (none[0].getType().isF64() ? 2 : 1)
                  : hasDearTerms()         ? DearFan
                  : readsWideRows()        ? RasterFan
                                           : Fan;
    Extent terms = domainOf(together[0])[0];
    bool takesOneTurn = terms.isStatic() && terms.getSize() > 0 && terms.getSize() <= fan;
    if (!takesOneTurn)
      forEachTile([&](ArrayRef<Point> tile) {
        for (const Point &line : tile)
          writeResults(line, none);
      });
    // With no `last`, a whole fan, unrolled.
    auto takeTurn = [&](Value first, Value last) {
      forEachTile([&](ArrayRef<Point> tile) {
        if (!schedule.panels.empty())
          TileFetches(*this, tile[0].vector).fetchUpdated();
        Values all;
        for (size_t count = tile.size(); count; --count)
          all.append(none);
        if (last) {
          repeat(first, last, 1, all, [&](Value position, ValueRange partial) {
            return withTerms(tile, position, partial);
          });
          loops.back() = lookAhead(cast<scf::ForOp>(loops.back()), tile[0].lane);
          all = loops.back()->getResults();
        } else {
          for (int64_t k : llvm::seq(fan))
            all = withTerms(tile, b.add(first, k), all);
        }
        for (const Point &line : tile) {
          Values sums(sumsFor(tile, line, all));
          if (!takesOneTurn)
            sums = combined(fromEach([&](ReduceOp sum) { return readLine(sum, line); }), sums);
          writeResults(line, sums);
        }
      });
    };
    unlessEmpty(together[0], [&] {
      Value length = lengthOf(together[0]), start = b.index(0);
      if (!takesOneTurn && unrollsRows()) {
        start = b.sub(length, b.rem(length, b.index(fan)));
        repeat(b.index(0), start, fan, [&](Value first) { takeTurn(first, {}); });
      }
      repeat(start, length, fan,
             [&](Value first) { takeTurn(first, b.min(b.add(first, fan), length)); });
    });
  }

  SmallVector<ReduceOp> together;
};

} // namespace

void writeReductions(const SampleWriter &samples, ArrayRef<ReduceOp> together) {
  Reducer(samples, together).write();
}

} // namespace sar
