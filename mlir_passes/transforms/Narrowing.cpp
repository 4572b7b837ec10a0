// Computes no more of a number than counts: one part of it, or single precision.
#include "transforms/Simplify.h"

#include "support/Analysis.h"
#include "support/Builder.h"

namespace sar {
namespace {

bool narrows(CastOp cast) { return cast.getType().getElementType().isF32(); }

// Whether the magnitude is 1, so that single precision can neither overflow nor underflow.
bool isRotation(Value value) {
  if (auto conjugate = value.getDefiningOp<complex::ConjOp>())
    return isRotation(conjugate.getComplex());
  if (auto load = value.getDefiningOp<LoadOp>()) {
    auto table = load.getSource().getDefiningOp<MapOp>();
    return table && isRotation(yieldedBy(table)[0]);
  }
  return value.getDefiningOp<PhasorOp>();
}

struct Factors {
  Values rotations, others, reals;

  void collect(Value value) {
    if (auto product = value.getDefiningOp<complex::MulOp>(); product && value.hasOneUse()) {
      collect(product.getLhs());
      collect(product.getRhs());
    } else if (auto scale = value.getDefiningOp<ScaleOp>(); scale && value.hasOneUse()) {
      collect(scale.getValue());
      reals.push_back(scale.getFactor());
    } else {
      (isRotation(value) ? rotations : others).push_back(value);
    }
  }
};

// `s *= np.exp(1j * phase)`: the phase stays double, and the rotation happens in single precision.
LogicalResult narrowRotation(CastOp cast, PatternRewriter &rewriter) {
  if (!narrows(cast))
    return failure();
  Builder b(cast, rewriter);
  auto narrow = [&](Value value) { return b.createOrFold<CastOp>(cast.getType(), value); };
  if (auto phasor = cast.getValue().getDefiningOp<PhasorOp>()) {
    rewriter.replaceOpWithNewOp<PhasorOp>(cast, cast.getType(), phasor.getPhase(),
                                          phasor.getInHalfTurns());
    return success();
  }
  if (auto conjugate = cast.getValue().getDefiningOp<complex::ConjOp>()) {
    rewriter.replaceOpWithNewOp<complex::ConjOp>(cast, narrow(conjugate.getComplex()));
    return success();
  }

  Factors factors;
  factors.collect(cast.getValue());
  if (factors.rotations.empty() || factors.rotations[0] == cast.getValue())
    return failure();
  auto times = [&](Value a, Value c) { return a ? b.create<complex::MulOp>(a, c) : c; };
  Value magnitude, rotation;
  for (Value other : factors.others)
    magnitude = times(magnitude, other);
  if (!magnitude && !factors.reals.empty())
    magnitude = b.join({factors.reals.pop_back_val(), b.real(b.getF64Type(), 0)});
  for (Value real : factors.reals)
    magnitude = b.create<ScaleOp>(magnitude, real);
  for (Value factor : factors.rotations)
    rotation = times(rotation, narrow(factor));
  rewriter.replaceOp(cast, times(magnitude ? narrow(magnitude) : Value(), rotation));
  return success();
}

LogicalResult castParts(CastOp cast, PatternRewriter &rewriter) {
  auto create = cast.getValue().getDefiningOp<complex::CreateOp>();
  if (!create)
    return failure();
  Type part = cast.getType().getElementType();
  Builder b(cast, rewriter);
  Value re = b.convert(create.getReal(), part), im = b.convert(create.getImaginary(), part);
  rewriter.replaceOpWithNewOp<complex::CreateOp>(cast, cast.getType(), re, im);
  return success();
}

// -0 is what a sum starts from once its loop has been raised.
LogicalResult dropZeroTerm(complex::AddOp add, PatternRewriter &rewriter) {
  for (unsigned side : {0, 1})
    if (matchPattern(add->getOperand(side),
                     m_Op<complex::CreateOp>(m_NegZeroFloat(), m_NegZeroFloat()))) {
      rewriter.replaceOp(add, add->getOperand(1 - side));
      return success();
    }
  return failure();
}

template <typename PartOp> LogicalResult partOfScaled(PartOp part, PatternRewriter &rewriter) {
  auto scale = part.getComplex().template getDefiningOp<ScaleOp>();
  if (!scale || (scale.getPromotes() && !llvm::all_of(scale->getUsers(), llvm::IsaPred<PartOp>)))
    return failure();
  Value unscaled = rewriter.createOrFold<PartOp>(part.getLoc(), scale.getValue());
  rewriter.replaceOpWithNewOp<arith::MulFOp>(part, unscaled, scale.getFactor());
  return success();
}

// A table whose every reader takes the same part, or narrows it, holds just that.
template <typename ReadOp> LogicalResult narrowTable(ReadOp read, PatternRewriter &rewriter) {
  auto load = read->getOperand(0).template getDefiningOp<LoadOp>();
  auto table = load ? load.getSource().template getDefiningOp<MapOp>() : MapOp();
  Type element = read.getType();
  if (!table || bytesOf(element) >= bytesOf(load.getType()))
    return failure();
  SmallVector<Operation *> reads;
  for (Operation *user : table->getUsers()) {
    if (!isa<LoadOp>(user) || !llvm::all_of(user->getUsers(), llvm::IsaPred<ReadOp>))
      return failure();
    llvm::append_range(reads, user->getUsers());
  }

  Operation *yield = table.getBody()->getTerminator();
  rewriter.setInsertionPoint(yield);
  Value narrowed = rewriter.create<ReadOp>(table.getLoc(), element, yield->getOperand(0));
  rewriter.modifyOpInPlace(table, [&] {
    yield->setOperand(0, narrowed);
    table.getResult().setType(table.getType().clone(element));
  });
  for (Operation *user : table->getUsers())
    user->getResult(0).setType(element);
  for (Operation *op : reads)
    rewriter.replaceOp(op, op->getOperand(0));
  return success();
}

} // namespace

void addNarrowingPatterns(RewritePatternSet &patterns) {
  patterns.add(narrowRotation).add(castParts).add(dropZeroTerm);
  patterns.add(partOfScaled<complex::ReOp>).add(partOfScaled<complex::ImOp>);
  patterns.add(narrowTable<CastOp>).add(narrowTable<complex::ReOp>).add(narrowTable<complex::ImOp>);
}

} // namespace sar
