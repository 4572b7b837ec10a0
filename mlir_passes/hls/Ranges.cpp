#include "hls/Ranges.h"

#include "support/Analysis.h"
#include "llvm/ADT/TypeSwitch.h"

namespace sar::hls {
namespace {

// An analysis gives up, and says "anything", after this many steps or at this depth.
constexpr int Fuel = 4000, Deepest = 300;
// How many stretches of a line `reachOf` may look at, to make its bounds tight.
constexpr int Stretches = 400;
// A stretch this short beside the reach is not halved, since it can add little to it.
constexpr Bound Looseness = 0.125;

Range point(Bound value) { return {value, value}; }

Range anything(Type type) {
  if (!type.isInteger())
    return {.mayBeNan = true};
  Bound half = std::ldexp(Bound(1), type.getIntOrFloatBitWidth() - 1);
  return type.isInteger(1) ? Range{0, 1} : Range{-half, half - 1};
}

class Analysis {
public:
  Analysis(bool followsLoads, Value index = {}, int64_t first = 0, int64_t last = 0)
      : followsLoads(followsLoads), first(first), last(last) {
    if (index)
      known[index] = first == last ? point(first) : Range{0, 0, 1};
  }

  Range of(Value value) {
    if (auto found = known.find(value); found != known.end())
      return found->second;
    Range range = anything(value.getType());
    if (fuel-- > 0 && depth < Deepest && value.getType().isIntOrFloat()) {
      ++depth;
      range = checked(isa<OpResult>(value) ? ofResult(cast<OpResult>(value))
                                           : ofArgument(cast<BlockArgument>(value)),
                      value.getType());
      --depth;
    }
    return known[value] = range;
  }

  // The same values, with another slope.
  Range sloped(Range x, Bound slope) const {
    Bound a = (x.slope - slope) * first, b = (x.slope - slope) * last;
    return {x.low + std::min(a, b), x.high + std::max(a, b), slope, x.mayBeNan};
  }
  Range flat(Range x) const { return sloped(x, 0); }

private:
  // An integer that may have wrapped, or a float that may have overflowed, is anything.
  Range checked(Range range, Type type) const {
    Range all = anything(type), span = flat(range);
    if (type.isInteger())
      return span.isWithin(all.low, all.high) ? Range{range.low, range.high, range.slope} : all;
    return std::isnan(span.low) || std::isnan(span.high) ? all : range;
  }

  Range rounded(Range x, Type type) const {
    Range span = flat(x);
    Bound size = std::max(std::abs(span.low), std::abs(span.high));
    if (!(size < 1e38L))
      return anything(type);
    Bound error = size * (type.isF32() ? 0x1p-23L : 0x1p-52L) + 1e-37L;
    return {x.low - error, x.high + error, x.slope, x.mayBeNan};
  }

  Range either(Range a, Range b) const {
    if (a.slope != b.slope)
      a = flat(a), b = flat(b);
    return {std::min(a.low, b.low), std::max(a.high, b.high), a.slope, a.mayBeNan || b.mayBeNan};
  }

  static Range sum(Range a, Range b) {
    return {a.low + b.low, a.high + b.high, a.slope + b.slope, a.mayBeNan || b.mayBeNan};
  }

  Range product(Range a, Range b) const {
    if (a.slope == 0 && b.slope != 0)
      std::swap(a, b);
    // The middle of `b` scales the slope, and the rest of it only widens the range.
    b = flat(b);
    Bound middle = (b.low + b.high) / 2, radius = (b.high - b.low) / 2;
    if (a.slope == 0) {
      auto corners = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
      if (llvm::any_of(corners, [](Bound corner) { return std::isnan(corner); }))
        return {.mayBeNan = true};
      return {std::min(corners), std::max(corners), 0, a.mayBeNan || b.mayBeNan};
    }
    Range span = flat(a);
    Bound spread = radius * std::max(std::abs(span.low), std::abs(span.high));
    return {std::min(a.low * middle, a.high * middle) - spread,
            std::max(a.low * middle, a.high * middle) + spread, a.slope * middle,
            a.mayBeNan || b.mayBeNan};
  }
  Range negated(Range x) const { return {-x.high, -x.low, -x.slope, x.mayBeNan}; }

  Range ofArgument(BlockArgument argument) {
    Operation *owner = argument.getOwner()->getParentOp();
    if (auto loop = dyn_cast<scf::ForOp>(owner); loop && argument == loop.getInductionVar())
      return {flat(of(loop.getLowerBound())).low, flat(of(loop.getUpperBound())).high - 1};
    if (isa<SweepOp, EmitOp>(owner))
      return {0, flat(of(owner->getOperand(argument.getArgNumber()))).high - 1};
    if (auto map = dyn_cast<MapOp>(owner); map && map.getType().getRank() == 1)
      return {0, lengthOf(map) - 1};
    return anything(argument.getType());
  }

  Bound lengthOf(Value line) {
    if (auto type = cast<ShapedType>(line.getType()); type.hasStaticShape())
      return type.getNumElements();
    Operation *op = line.getDefiningOp();
    return isa<MapOp>(op) ? flat(of(op->getOperand(0))).high : lengthOf(op->getOperand(0));
  }

  // Of a value in another op, where its `index` is `at`, or anywhere.
  Range elsewhere(Value value, Value index = {}, std::optional<Range> at = {}) {
    DenseMap<Value, Range> outer = std::exchange(known, DenseMap<Value, Range>());
    if (at)
      known[index] = *at;
    Range range = of(value);
    known = std::move(outer);
    return range;
  }

  Range ofElement(Operation *op, std::optional<Range> at) {
    return elsewhere(yieldedBy(op)[0], at ? indicesOf(op)[0] : Value(), at);
  }

  Range ofLine(Value line, std::optional<Range> at) {
    Operation *op = line.getDefiningOp();
    if (isa<MapOp>(op))
      return ofElement(op, at);
    auto kind = op->getAttrOfType<StringAttr>("kind");
    Type element = cast<ShapedType>(line.getType()).getElementType();
    if (!kind || !element.isInteger())
      return {.mayBeNan = true};
    Value input = op->getOperand(0);
    Range each = flat(ofLine(input, std::nullopt));
    if (kind == "add")
      return product(each, {0, lengthOf(input)});
    if (kind != "min" && kind != "max")
      return {};
    if (cast<ShapedType>(input.getType()).hasStaticShape() && lengthOf(input))
      return each;
    // An empty line gives the identity.
    Range all = anything(element);
    return either(each, point(kind == "min" ? all.high : all.low));
  }

  Range ofLoad(LoadOp load) {
    Value source = load.getSource();
    std::optional<Range> at, stored;
    if (load.getIndices().size() == 1)
      at = of(load.getIndices()[0]);
    if (isTensor(source))
      return ofLine(source, at);
    // An array that is updated from itself would use up all the fuel.
    if (!source.getDefiningOp<AllocOp>() || !followed.insert(source).second)
      return anything(load.getType());
    auto include = [&](Range range) { stored = stored ? either(*stored, range) : range; };
    for (Operation *user : source.getUsers())
      if (auto assign = dyn_cast<AssignOp>(user))
        include(elsewhere(assign.getValue()));
      else if (auto sweep = dyn_cast<SweepOp>(user))
        for (EmitOp emit : sweep.getOps<EmitOp>())
          if (sweep.getDests()[emit.getDest()] == source)
            include(
                ofElement(emit, llvm::equal(placeOf(emit), indicesOf(emit)) ? at : std::nullopt));
    followed.erase(source);
    return stored.value_or(anything(load.getType()));
  }

  // A signed or ordered comparison, as `lesser < greater` or `lesser <= greater`.
  struct Order {
    Value lesser, greater;
    bool isStrict;
  };
  static std::optional<Order> orderOf(Operation *op) {
    StringRef name;
    if (auto compare = dyn_cast_or_null<arith::CmpIOp>(op);
        compare && !compare.getLhs().getType().isInteger(1))
      name = arith::stringifyCmpIPredicate(compare.getPredicate());
    else if (auto real = dyn_cast_or_null<arith::CmpFOp>(op))
      name = arith::stringifyCmpFPredicate(real.getPredicate());
    if (name.size() != 3 || name[0] == 'u' || (name[1] != 'l' && name[1] != 'g'))
      return std::nullopt;
    return Order{op->getOperand(name[1] == 'g'), op->getOperand(name[1] == 'l'), name[2] == 't'};
  }

  Range ofComparison(Operation *op) {
    if (std::optional<Order> order = orderOf(op)) {
      Range gap = flat(sum(of(order->greater), negated(of(order->lesser))));
      bool always = !gap.mayBeNan && (order->isStrict ? gap.low > 0 : gap.low >= 0);
      return {Bound(always), Bound(!(order->isStrict ? gap.high <= 0 : gap.high < 0))};
    }
    Range a = of(op->getOperand(0)), b = of(op->getOperand(1));
    if (auto compare = dyn_cast<arith::CmpIOp>(op);
        compare && a.isPoint() && b.isPoint() && !compare.getLhs().getType().isInteger(1))
      return point(arith::applyCmpPredicate(compare.getPredicate(), APInt(64, int64_t(a.low), true),
                                            APInt(64, int64_t(b.low), true)));
    if (auto compare = dyn_cast<arith::CmpFOp>(op);
        compare && compare.getLhs() == compare.getRhs() && !a.mayBeNan)
      return point(arith::applyCmpPredicate(compare.getPredicate(), APFloat(0.0), APFloat(0.0)));
    return {0, 1};
  }

  // `value`, where `condition` is known to be `holds`.
  Range given(Value value, Value condition, bool holds) {
    Range range = of(value);
    std::optional<Order> order = orderOf(condition.getDefiningOp());
    if (!order)
      return range;
    auto size = order->lesser.getDefiningOp<math::AbsFOp>();
    bool isSize = holds && size && size.getOperand() == value;
    if (!isSize && value != order->lesser && value != order->greater)
      return range;
    range.mayBeNan &= !holds;
    Range limit = flat(of(value == order->greater ? order->lesser : order->greater));
    if (range.slope != 0 || (!holds && limit.mayBeNan))
      return range;
    if ((value == order->greater) == holds)
      range.low = std::max(range.low, limit.low);
    else
      range.high = std::min(range.high, limit.high);
    if (isSize)
      range.low = std::max(range.low, -limit.high);
    return range;
  }

  Range ofChoice(Value condition, Value ifTrue, Value ifFalse) {
    Range truth = of(condition);
    if (truth.isPoint())
      return of(truth.low ? ifTrue : ifFalse);
    return either(given(ifTrue, condition, true), given(ifFalse, condition, false));
  }

  Range ofDivision(Operation *op, Range a, Range b) const {
    a = flat(a);
    if (!b.isPoint() || b.low <= 0 || (a.low < 0 && isa<arith::DivUIOp, arith::RemUIOp>(op)))
      return anything(op->getResult(0).getType());
    auto quotient = [&](Bound x) {
      int64_t n = x, d = b.low;
      return Bound(isa<arith::FloorDivSIOp>(op)  ? llvm::divideFloorSigned(n, d)
                   : isa<arith::CeilDivSIOp>(op) ? llvm::divideCeilSigned(n, d)
                                                 : n / d);
    };
    if (!isa<arith::RemSIOp, arith::RemUIOp>(op))
      return {quotient(a.low), quotient(a.high)};
    if (quotient(a.low) == quotient(a.high))
      return sum(a, point(-quotient(a.low) * b.low));
    return {a.low < 0 ? 1 - b.low : 0, b.low - 1};
  }

  Range ofBits(Operation *op, Range a, Range b) const {
    a = flat(a), b = flat(b);
    if (a.isPoint() && b.isPoint()) {
      int64_t x = a.low, y = b.low;
      return point(isa<arith::AndIOp>(op) ? x & y : isa<arith::OrIOp>(op) ? x | y : x ^ y);
    }
    if (isa<arith::AndIOp>(op) && (a.low >= 0 || b.low >= 0))
      return {0, std::min(a.low >= 0 ? a.high : INFINITY, b.low >= 0 ? b.high : INFINITY)};
    if (isa<arith::OrIOp>(op) && op->getResult(0).getType().isInteger(1))
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    return {};
  }

  Range ofResult(OpResult result) {
    Operation *op = result.getOwner();
    Type type = result.getType();
    auto x = [&](unsigned k) { return of(op->getOperand(k)); };
    auto real = [&](Range range) { return type.isInteger() ? range : rounded(range, type); };
    auto isBit = [&] { return op->getOperand(0).getType().isInteger(1); };
    return TypeSwitch<Operation *, Range>(op)
        .Case([&](arith::ConstantOp constant) {
          if (auto integer = dyn_cast<IntegerAttr>(constant.getValue()))
            return point(type.isInteger(1) ? -integer.getValue().getSExtValue()
                                           : integer.getValue().getSExtValue());
          return point(cast<FloatAttr>(constant.getValue()).getValueAsDouble());
        })
        .Case<arith::AddIOp, arith::AddFOp>([&](auto) { return real(sum(x(0), x(1))); })
        .Case<arith::SubIOp, arith::SubFOp>([&](auto) { return real(sum(x(0), negated(x(1)))); })
        .Case<arith::MulIOp, arith::MulFOp>([&](auto) { return real(product(x(0), x(1))); })
        .Case([&](arith::DivFOp) {
          Range by = flat(x(1));
          return by.low > 0 || by.high < 0
                     ? real(product(x(0), {1 / by.high, 1 / by.low, 0, by.mayBeNan}))
                     : anything(type);
        })
        .Case([&](arith::NegFOp) { return negated(x(0)); })
        .Case([&](arith::ExtFOp) { return x(0); })
        .Case<arith::ExtSIOp, arith::TruncIOp, arith::SIToFPOp, arith::TruncFOp>(
            [&](auto) { return real(isBit() ? negated(x(0)) : x(0)); })
        .Case<arith::ExtUIOp, arith::UIToFPOp>([&](auto) {
          Bound values = std::ldexp(Bound(1), op->getOperand(0).getType().getIntOrFloatBitWidth());
          return real(flat(x(0)).low >= 0 ? x(0) : Range{0, values - 1});
        })
        .Case<math::FloorOp, math::CeilOp, math::TruncOp, math::RoundEvenOp, arith::FPToSIOp>(
            [&](auto) {
              Range a = x(0);
              if (type.isInteger() && a.mayBeNan)
                return anything(type);
              return a.slope ? sum(a, {-1, 1})
                             : Range{std::floor(a.low), std::ceil(a.high), 0, a.mayBeNan};
            })
        .Case([&](math::AbsFOp) {
          Range a = flat(x(0));
          return Range{0, std::max(-a.low, a.high), 0, a.mayBeNan};
        })
        .Case<math::SinOp, math::CosOp, math::TanhOp>([&](auto) {
          return Range{-1, 1, 0, x(0).mayBeNan || !flat(x(0)).isWithin(-1e300L, 1e300L)};
        })
        .Case([&](math::SqrtOp) {
          Range a = flat(x(0));
          return a.low >= 0 ? real({std::sqrt(a.low), std::sqrt(a.high), 0, a.mayBeNan})
                            : anything(type);
        })
        .Case<arith::MinSIOp, arith::MinimumFOp, arith::MaxSIOp, arith::MaximumFOp>([&](auto) {
          bool isMax = isa<arith::MaxSIOp, arith::MaximumFOp>(op);
          Range a = isMax ? negated(x(0)) : x(0), b = isMax ? negated(x(1)) : x(1);
          if (flat(sum(b, negated(a))).low < 0)
            a = {std::min(flat(a).low, flat(b).low), std::min(flat(a).high, flat(b).high), 0,
                 a.mayBeNan};
          a.mayBeNan |= b.mayBeNan;
          return isMax ? negated(a) : a;
        })
        .Case<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp, arith::CeilDivSIOp,
              arith::RemSIOp, arith::RemUIOp>([&](auto) { return ofDivision(op, x(0), x(1)); })
        .Case<arith::ShRSIOp, arith::ShLIOp>([&](auto) {
          if (!x(1).isPoint() || !x(1).isWithin(0, 62))
            return anything(type);
          Bound factor = std::ldexp(Bound(1), x(1).low);
          return isa<arith::ShLIOp>(op) ? product(x(0), point(factor))
                                        : Range{std::floor(flat(x(0)).low / factor),
                                                std::floor(flat(x(0)).high / factor)};
        })
        .Case<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(
            [&](auto) { return ofBits(op, x(0), x(1)); })
        .Case<arith::CmpIOp, arith::CmpFOp>([&](auto) { return ofComparison(op); })
        .Case([&](arith::SelectOp) {
          return ofChoice(op->getOperand(0), op->getOperand(1), op->getOperand(2));
        })
        .Case([&](scf::IfOp branch) {
          unsigned k = result.getResultNumber();
          return ofChoice(branch.getCondition(), branch.thenYield().getOperand(k),
                          branch.elseYield().getOperand(k));
        })
        .Case([&](LoadOp load) { return followsLoads ? ofLoad(load) : anything(type); })
        .Default([&](Operation *) { return anything(type); });
  }

  bool followsLoads;
  int64_t first, last;
  int fuel = Fuel, depth = 0;
  DenseMap<Value, Range> known;
  DenseSet<Value> followed;
};

} // namespace

Range rangeOf(Value value) { return Analysis(true).of(value); }
Range localRangeOf(Value value) { return Analysis(false).of(value); }

std::optional<SmallVector<int64_t>> tabulate(Value value, Value index, int64_t count,
                                             int64_t step) {
  SmallVector<int64_t> table;
  for (int64_t k = 0; k < count; k += step) {
    Range range = Analysis(false, index, k, k).of(value);
    if (!range.isPoint())
      return std::nullopt;
    table.push_back(range.low);
  }
  return table;
}

// A clamp or a wrap is tight on either side of its corner, so stretches are halved until they are.
Reach reachOf(Value place, int64_t length, Value index, int64_t count) {
  Bound least = INFINITY, most = -INFINITY;
  SmallVector<std::pair<int64_t, int64_t>> pending{
      {0, count - 1}, {count / 2, count / 2}, {count - 1, count - 1}, {0, 0}};
  for (int looks = 0; !pending.empty(); ++looks) {
    auto [first, last] = pending.pop_back_val();
    Analysis analysis(true, index, first, last);
    Range range = analysis.of(place), span = analysis.flat(range), gap = analysis.sloped(range, 1);
    gap.low = std::max<Bound>(std::ceil(gap.low - 1e-6L), -last);
    gap.high = std::min<Bound>(std::floor(gap.high + 1e-6L), length - 1 - first);
    if (span.high < 0 || span.low >= length || gap.isWithin(least, most))
      continue;
    if (last - first <= std::max<Bound>(most - least, 0) * Looseness || looks > Stretches)
      least = std::min(least, gap.low), most = std::max(most, gap.high);
    else
      pending.append({{first, (first + last) / 2}, {(first + last) / 2 + 1, last}});
  }
  return least <= most ? Reach{int64_t(least), int64_t(most)} : Reach{0, 0};
}

} // namespace sar::hls
