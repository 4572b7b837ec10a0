#include "support/Combine.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace sar {

static arith::AtomicRMWKind upstreamKind(StringRef kind, Type part) {
  using Kind = arith::AtomicRMWKind;
  bool real = isa<FloatType>(getElementTypeOrSelf(part));
  return StringSwitch<Kind>(kind)
      .Case("add", real ? Kind::addf : Kind::addi)
      .Case("mul", real ? Kind::mulf : Kind::muli)
      .Case("min", real ? Kind::minimumf : Kind::mins)
      .Case("max", real ? Kind::maximumf : Kind::maxs)
      .Case("and", Kind::andi)
      .Cases("or", "xor", Kind::ori) // which has the same identity
      .Case("umin", Kind::minu)
      .Case("umax", Kind::maxu);
}

Values identityOf(Builder &b, StringRef kind, Type part, int64_t count) {
  TypedAttr identity = arith::getIdentityValueAttr(upstreamKind(kind, part),
                                                   getElementTypeOrSelf(part), b, b.getLoc());
  if (auto vector = dyn_cast<VectorType>(part))
    identity = DenseElementsAttr::get(vector, identity);
  Values parts{b.create<arith::ConstantOp>(identity)};
  if (count == 2)
    parts.push_back(b.real(part, 0));
  return parts;
}

// Keeps NaN, as arith.minimumf does. That also orders the two zeros, which NumPy does not, and
// takes three times as long. With `y` as the NaN, LLVM would join the tests, and put both on the
// path from one `x` to the next.
static Value extreme(Builder &b, bool isLeast, Value x, Value y) {
  using enum arith::CmpFPredicate;
  Value ordered = b.select(b.create<arith::CmpFOp>(isLeast ? OLT : OGT, y, x), y, x);
  return b.select(b.create<arith::CmpFOp>(UNO, y, y), b.real(y.getType(), NAN), ordered);
}

Values combine(Builder &b, StringRef kind, ValueRange x, ValueRange y) {
  if (isa<FloatType>(getElementTypeOrSelf(x[0])) && (kind == "min" || kind == "max"))
    return {extreme(b, kind == "min", x[0], y[0])};
  if (kind == "xor")
    return {b.create<arith::XOrIOp>(x[0], y[0])};
  auto apply = [&](Value p, Value q) {
    return arith::getReductionOp(upstreamKind(kind, p.getType()), b, b.getLoc(), p, q);
  };
  if (x.size() == 1)
    return {apply(x[0], y[0])};
  if (kind == "add")
    return {apply(x[0], y[0]), apply(x[1], y[1])};
  return {b.create<arith::SubFOp>(apply(x[0], y[0]), apply(x[1], y[1])),
          b.create<arith::AddFOp>(apply(x[0], y[1]), apply(x[1], y[0]))};
}

Values combineLanes(Builder &b, StringRef kind, Values parts) {
  auto each = [&](function_ref<Value(Value)> change) {
    return llvm::map_to_vector<4>(parts, change);
  };
  for (int half = cast<VectorType>(parts[0].getType()).getNumElements() / 2; half; half /= 2) {
    auto lanesFrom = [&](int first) {
      return each([&](Value part) -> Value {
        return b.create<LLVM::ShuffleVectorOp>(part, part,
                                               llvm::to_vector(llvm::seq(first, first + half)));
      });
    };
    parts = combine(b, kind, lanesFrom(0), lanesFrom(half));
  }
  return each(
      [&](Value part) -> Value { return b.create<LLVM::ExtractElementOp>(part, b.index(0)); });
}

} // namespace sar
