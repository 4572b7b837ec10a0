#include "cpu/Seams.h"

#include "cpu/Lines.h"
#include "cpu/Memory.h"
#include "support/Analysis.h"
#include "support/Digits.h"

namespace sar {
namespace {

// Each fixed piece is a copy of the code.
constexpr int64_t MostPieces = 12, MostCopiedCost = 2 * MostUnrolledCost;
// In vectors. Longer pieces lose more by starting between two than they gain.
constexpr int64_t LongestFixedPiece = 64, LongestFoundPiece = 16;
// In samples. A shorter one does not repay the search for it.
constexpr int64_t ShortestFoundPiece = 13;
// Up to this many samples are quicker one by one than under a mask.
constexpr int64_t LoneSamples = 2;
// With a start and a slope below these, an integer does not wrap round within a line.
constexpr int64_t LargestStart = int64_t(1) << 61, Steepest = 1 << 20;

bool canFollow(Operation *op) {
  return isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::CmpIOp, arith::SelectOp,
             arith::MinSIOp, arith::MaxSIOp, arith::AndIOp, arith::OrIOp, arith::XOrIOp,
             arith::ExtUIOp>(op) ||
         divisorOf(op).value_or(0) > 0;
}

Value applied(Builder &b, Operation *op, ArrayRef<Straight> operands) {
  Operation *copy = b.clone(*op);
  copy->setOperands(llvm::map_to_vector(operands, [](Straight x) { return x.at; }));
  SmallVector<Value> folded;
  return succeeded(b.tryFold(copy, folded)) && !folded.empty() ? folded[0] : copy->getResult(0);
}

} // namespace

void LinePiece::straighten(IRMapping &copies, Value step) const {
  for (auto [value, straight] : integers)
    if (Value copy = copies.lookupOrNull(value); copy && value.getDefiningOp()) {
      Builder b(copy.getDefiningOp());
      Value known = straight.slope ? b.add(b.mul(step, straight.slope), straight.at) : straight.at;
      copy.replaceAllUsesWith(known);
      copies.map(value, known);
    }
}

bool LinePiece::gathers(LoadOp load) const {
  SmallVector<int64_t> strides = stridesOf(load.getSource());
  return llvm::any_of(termsOf(load.getSource(), load.getIndices()), [&](Term term) {
    return integers.lookup(term.index).slope &&
           (strides[term.axis] > WidestSpanStride || strides[term.axis] < -WidestSpanStride);
  });
}

Seams::Seams(Builder &b, ArrayRef<Operation *> steps, const IRMapping &outer, Value length,
             int64_t width)
    : b(b), steps(steps), outer(outer) {
  int64_t cost = 1, total = capacityOf(steps[0]).estimate();
  for (Operation *step : steps) {
    if (llvm::any_of(opsIn<Operation *>(step), needsLanes))
      return;
    cost += costOf(step), findSteering(step);
  }
  if (cost > MostCopiedCost / 2 ||
      llvm::all_of(steering, llvm::IsaPred<arith::AddIOp, arith::SubIOp, arith::MulIOp>))
    return;
  fixed = fixedPieces(length, std::min(MostPieces, MostCopiedCost / cost));
  if (fixed.size() == 1 || total > int64_t(fixed.size()) * LongestFixedPiece * width)
    fixed.clear();
  int64_t spacing = std::min(total / (comparisons + 1), shortestPeriod);
  areWorthFinding = (comparisons || shortestPeriod < total) && !changesSlope &&
                    ShortestFoundPiece <= spacing && spacing <= LongestFoundPiece * width;
}

void Seams::findSteering(Operation *step) {
  Values pending;
  auto addTerms = [&](Value array, ValueRange indices) {
    for (Term term : termsOf(array, indices))
      pending.push_back(term.index);
  };
  for (LoadOp load : loadsIn(step))
    addTerms(load.getSource(), load.getIndices());
  if (auto emit = dyn_cast<EmitOp>(step))
    addTerms(writeOf(emit).buffer, placeOf(emit));
  for (scf::IfOp branch : opsIn<scf::IfOp>(step))
    pending.push_back(branch.getCondition());
  while (!pending.empty())
    if (Operation *op = pending.pop_back_val().getDefiningOp();
        op && step->isAncestor(op) && canFollow(op) && steering.insert(op).second)
      llvm::append_range(pending, op->getOperands());
}

SmallVector<LinePiece> Seams::fixedPieces(Value length, int64_t most) {
  SmallVector<LinePiece> pieces;
  for (Value first = b.index(0); int64_t(pieces.size()) < most;) {
    LinePiece &next = pieces.emplace_back(pieceFrom(first, length));
    std::optional<int64_t> count = getConstantIntValue(next.length);
    if (!count)
      break;
    if (*count <= LoneSamples && !isEqualConstantIntOrValue(next.length, length))
      next.length = b.index(1);
    first = b.add(first, next.length);
    if (isEqualConstantIntOrValue(first, length))
      return pieces;
  }
  return {};
}

LinePiece Seams::pieceFrom(Value first, Value end) {
  piece = {first, b.sub(end, first)};
  comparisons = 0, shortestPeriod = INT64_MAX;
  for (Operation *step : steps) {
    piece.integers[indicesOf(step)[0]] = {first, 1};
    follow(step->getRegion(0).front(), step);
  }
  return piece;
}

std::optional<Straight> Seams::straightOf(Value value, Operation *step) const {
  if (isOutside(value, step))
    return Straight{outer.lookupOrDefault(value)};
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return Straight{b.integer(value.getType(), *constant)};
  return piece.integers.contains(value) ? std::optional(piece.integers.lookup(value))
                                        : std::nullopt;
}

void Seams::follow(Block &block, Operation *step) {
  for (Operation &op : block) {
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      std::optional<Straight> condition = straightOf(branch.getCondition(), step);
      std::optional<int64_t> taken = condition ? getConstantIntValue(condition->at) : std::nullopt;
      for (Block *side : {branch.thenBlock(), branch.elseBlock()})
        if (side && (!taken || bool(*taken) == (side == branch.thenBlock())))
          follow(*side, step);
    }
    if (!steering.contains(&op))
      continue;
    SmallVector<Straight> operands;
    for (Value operand : op.getOperands())
      if (std::optional<Straight> straight = straightOf(operand, step))
        operands.push_back(*straight);
    if (operands.size() == op.getNumOperands())
      if (std::optional<int64_t> slope = slopeOf(&op, operands);
          slope && std::abs(*slope) <= Steepest)
        piece.integers[op.getResult(0)] = {applied(b, &op, operands), *slope};
  }
}

// Cuts the piece short where that keeps the result of `op` straight.
std::optional<int64_t> Seams::slopeOf(Operation *op, ArrayRef<Straight> operands) {
  if (llvm::none_of(operands, [](Straight x) { return x.slope; }))
    return 0;
  Straight x = operands.end()[-2], y = operands.back();
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return isa<arith::AddIOp>(op) ? x.slope + y.slope : x.slope - y.slope;
  if (int64_t factor = getConstantIntValue(op->getOperand(1)).value_or(INT64_MAX);
      isa<arith::MulIOp>(op) && -Steepest <= factor && factor <= Steepest)
    return x.slope * factor;
  if (isa<arith::SelectOp>(op))
    return slopeOfChoice(operands[0].at, x, y);
  if (isa<arith::MinSIOp, arith::MaxSIOp>(op)) {
    keepOrder(x, y);
    Value isLess = b.less(x.at, y.at);
    return isa<arith::MinSIOp>(op) ? slopeOfChoice(isLess, x, y) : slopeOfChoice(isLess, y, x);
  }
  if (auto test = dyn_cast<arith::CmpIOp>(op)) {
    using enum arith::CmpIPredicate;
    ++comparisons;
    if (test.getPredicate() >= ult)
      keepOrder(x, {b.index(0)}), keepOrder(y, {b.index(0)});
    if (llvm::is_contained({eq, ne, slt, sge, ult, uge}, test.getPredicate()))
      keepOrder(x, y);
    if (llvm::is_contained({eq, ne, sgt, sle, ugt, ule}, test.getPredicate()))
      keepOrder(y, x);
    return 0;
  }
  // Lanes that share a few quotients read in a fixed pattern.
  int64_t period = divisorOf(op).value_or(0);
  if (period <= (isRemainder(op) ? 0 : ShortRow) || x.slope != 1)
    return std::nullopt;
  keepPeriod(op, x, period);
  return isRemainder(op);
}

std::optional<int64_t> Seams::slopeOfChoice(Value takesFirst, Straight first, Straight second) {
  changesSlope |= first.slope != second.slope;
  std::optional<int64_t> known = getConstantIntValue(takesFirst);
  if (!known && first.slope != second.slope)
    return std::nullopt;
  return known == 0 ? second.slope : first.slope;
}

// Ends the piece before x < y changes.
void Seams::keepOrder(Straight x, Straight y) {
  if (int64_t closing = x.slope - y.slope) {
    Value gap = closing > 0 ? b.add(b.sub(y.at, x.at), -1) : b.sub(x.at, y.at);
    Value last = b.min(b.add(piece.length, -1), b.div(gap, b.index(std::abs(closing))));
    piece.length = b.select(b.less(gap, b.index(0)), piece.length, b.add(last, 1));
  }
  if (x.slope || y.slope)
    for (Value start : {x.at, y.at}) {
      Value isTame =
          b.both(b.less(b.index(-LargestStart), start), b.less(start, b.index(LargestStart)));
      piece.length = b.select(isTame, piece.length, b.index(1));
    }
}

// Ends the piece before the quotient changes.
void Seams::keepPeriod(Operation *op, Straight x, int64_t period) {
  shortestPeriod = std::min(shortestPeriod, period);
  Value size = b.index(period), samples = b.sub(size, b.rem(x.at, size));
  if (roundsToZero(op))
    samples =
        b.select(b.less(x.at, b.index(0)), b.add(b.rem(b.sub(b.index(0), x.at), size), 1), samples);
  piece.length = b.min(piece.length, samples);
  keepOrder(x, {b.index(0)});
}

} // namespace sar
