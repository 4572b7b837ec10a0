#include "cpu/FlatIndex.h"

#include "cpu/Memory.h"
#include "support/Analysis.h"
#include "transforms/Bounds.h"

namespace sar {

using arith::CmpIPredicate;

static bool isSmallConstant(Value value) {
  return llvm::isInt<24>(getConstantIntValue(value).value_or(INT64_MAX));
}

// With one constant, so that the next axis can be recognised in it.
static Value scaled(Builder &b, Value value, int64_t factor) {
  auto product = value.getDefiningOp<arith::MulIOp>();
  return product && isSmallConstant(product.getRhs())
             ? b.mul(product.getLhs(), b.mul(product.getRhs(), factor))
             : b.mul(value, factor);
}

FlatIndex::FlatIndex(Builder &b, Value flat, int64_t length)
    : flat(flat), row(b.div(flat, b.index(length))), place(b.rem(flat, b.index(length))),
      length(length) {}

// `rowLike * length + place`, if that is the row moved by shifts and choices, and otherwise null.
Value FlatIndex::lift(Value rowLike, bool mayWrap) {
  if (rowLike == row)
    return flat;
  Operation *op = rowLike.getDefiningOp();
  if (!isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::SelectOp>(op) ||
      !dependsOn(rowLike, row))
    return {};
  Builder b(op);
  Value left = op->getOperands().take_back(2)[0], right = op->getOperands().back();
  if (isa<arith::SelectOp>(op)) {
    // Only between shifts, or a chain of choices would double the work at each link.
    if (asShifted(left).first != row || asShifted(right).first != row)
      return {};
    left = lift(left, mayWrap), right = lift(right, mayWrap);
    return left && right ? b.select(op->getOperand(0), left, right) : Value();
  }
  if (isa<arith::AddIOp>(op) && !dependsOn(left, row))
    std::swap(left, right);
  Value moved = mayWrap || isSmallConstant(right) ? lift(left, mayWrap) : Value();
  if (!moved)
    return {};
  Value shift = scaled(b, right, length);
  return isa<arith::SubIOp>(op)   ? b.sub(moved, shift)
         : isSmallConstant(right) ? b.add(moved, shift)
                                  : b.add(shift, moved);
}

void FlatIndex::cancelInSum(arith::AddIOp sum) {
  auto rows = sum.getLhs().getDefiningOp<arith::MulIOp>();
  if (sum.getRhs() == place && rows && getConstantIntValue(rows.getRhs()) == length)
    if (Value whole = lift(rows.getLhs(), /*mayWrap=*/true))
      sum.replaceAllUsesWith(whole);
}

void FlatIndex::cancelInTest(arith::CmpIOp test) {
  CmpIPredicate order = test.getPredicate();
  if (!isSignedOrdering(order) || !isSmallConstant(test.getRhs()))
    return;
  if (Value whole = lift(test.getLhs(), /*mayWrap=*/false)) {
    bool isAtEnd = order == CmpIPredicate::sle || order == CmpIPredicate::sgt;
    int64_t limit = *getConstantIntValue(test.getRhs()) * length + isAtEnd * (length - 1);
    test->setOperands({whole, Builder(test).index(limit)});
  }
}

// The indices follow one other operand of `access`. They become digits, which `termsOf` joins.
void FlatIndex::cancelInPlace(Operation *access, Value array) {
  SmallVector<Term> terms = termsOf(array, access->getOperands().drop_front());
  SmallVector<int64_t> strides = stridesOf(array);
  Builder b(access);
  auto spell = [&](Value whole, size_t firstTerm, unsigned axis) {
    unsigned first = firstTerm ? terms[firstTerm - 1].axis + 1 : 0, count = axis + 1 - first;
    access->setOperands(1 + first, count,
                        digitsOf(b, whole, ArrayRef(strides).slice(first, count)));
  };
  for (auto [number, term] : llvm::enumerate(terms)) {
    int64_t stride = strides[term.axis];
    if (!stride || ShapedType::isDynamic(stride))
      continue;
    if (term.index == flat)
      spell(flat, number, term.axis);
    else if (term.index == place && number && strides[terms[number - 1].axis] == length * stride)
      if (Value whole = lift(terms[number - 1].index, /*mayWrap=*/true))
        spell(whole, number - 1, term.axis);
  }
}

bool FlatIndex::cancel() {
  Operation *owner = flat.getParentBlock()->getParentOp();
  for (Operation *op : opsIn<Operation *>(owner))
    if (auto sum = dyn_cast<arith::AddIOp>(op))
      cancelInSum(sum);
    else if (auto test = dyn_cast<arith::CmpIOp>(op))
      cancelInTest(test);
    else if (auto load = dyn_cast<LoadOp>(op))
      cancelInPlace(load, load.getSource());
    else if (auto emit = dyn_cast<EmitOp>(op))
      cancelInPlace(emit.getBody()->getTerminator(), emit.getParentOp().getDests()[emit.getDest()]);
  eraseDeadOps(owner, {row, place});
  if (!row.use_empty() || !place.use_empty())
    return false;
  row.getDefiningOp()->erase(), place.getDefiningOp()->erase();
  return true;
}

} // namespace sar
