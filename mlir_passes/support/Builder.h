// Shorthand for the IR that the passes build. Arithmetic on constants folds as it is built.
#pragma once

#include "dialect/Extent.h"

namespace sar {

using Values = SmallVector<Value, 4>;

Values concat(ValueRange first, ValueRange second, ValueRange third = {});

class Builder : public ImplicitLocOpBuilder {
public:
  // Inserts before `op`, with its source position.
  explicit Builder(Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}
  // In a pattern, whose driver has to hear of each new op.
  Builder(Operation *op, PatternRewriter &rewriter)
      : ImplicitLocOpBuilder(op->getLoc(), op, rewriter.getListener()) {}

  // `type` may be a vector, for a constant in every lane.
  Value integer(Type type, int64_t value);
  Value real(Type type, double value);
  Value index(int64_t value) { return integer(getI64Type(), value); }
  Value size(Extent extent) { return extent.materialize(*this); }

  Value add(Value a, Value b) { return createOrFold<arith::AddIOp>(a, b); }
  Value add(Value a, int64_t b) { return add(a, index(b)); }
  Value sub(Value a, Value b) { return createOrFold<arith::SubIOp>(a, b); }
  Value mul(Value a, Value b) { return createOrFold<arith::MulIOp>(a, b); }
  Value mul(Value a, int64_t b) { return mul(a, index(b)); }
  Value min(Value a, Value b) { return createOrFold<arith::MinSIOp>(a, b); }
  // Division is for sizes and offsets, which are not negative.
  Value div(Value a, Value b) { return createOrFold<arith::DivUIOp>(a, b); }
  Value rem(Value a, Value b) { return createOrFold<arith::RemUIOp>(a, b); }
  Value ceilDiv(Value a, int64_t b) { return div(add(a, b - 1), index(b)); }
  Value roundUp(Value a, int64_t b) { return mul(ceilDiv(a, b), b); }
  Value less(Value a, Value b) { return compare(arith::CmpIPredicate::slt, a, b); }
  Value equal(Value a, Value b) { return compare(arith::CmpIPredicate::eq, a, b); }
  Value differ(Value a, Value b) { return compare(arith::CmpIPredicate::ne, a, b); }
  Value both(Value a, Value b) { return createOrFold<arith::AndIOp>(a, b); }
  Value invert(Value a) { return createOrFold<arith::XOrIOp>(a, integer(a.getType(), -1)); }
  Value select(Value condition, Value a, Value b) {
    return createOrFold<arith::SelectOp>(condition, a, b);
  }

  // An op with one result and no attributes.
  Value named(StringRef name, ValueRange operands, Type type) {
    return create(getLoc(), getStringAttr(name), operands, type)->getResult(0);
  }
  Value widen(Value value, Type type, bool isSigned) {
    return isSigned ? createOrFold<arith::ExtSIOp>(type, value)
                    : createOrFold<arith::ExtUIOp>(type, value);
  }

  // The first `size` lanes of a power-of-two count of equal vectors, end to end.
  Value concatenate(Values vectors, int size);
  // A float in the precision of `type`.
  Value convert(Value value, Type type);
  // The real and imaginary parts of a complex value, or just a real one. `join` is the reverse.
  Values split(Value value);
  Value join(ValueRange parts);

  Values loop(Value from, Value to, Value step, ValueRange carried,
              function_ref<Values(Value, ValueRange)> body);
  void loop(Value from, Value to, int64_t step, function_ref<void(Value)> body);
  // `test` returns the condition, then what goes to `body` or, at the end, out of the loop.
  Values loopWhile(ValueRange carried, function_ref<Values(ValueRange)> test,
                   function_ref<Values(ValueRange)> body);
  Values branch(Value condition, TypeRange types, function_ref<Values()> then,
                function_ref<Values()> otherwise);
  void when(Value condition, function_ref<void()> then);

  // Gives `op` a region that takes `indices` indices and yields what `body` returns.
  void fill(Operation *op, size_t indices, function_ref<Values(ValueRange)> body);
  MapOp map(ArrayRef<Extent> shape, Type element, function_ref<Value(ValueRange)> body);
  // Has exactly the type of `tensor`, even where a dynamic size has turned out constant.
  MapOp mapLike(Value tensor, function_ref<Value(ValueRange)> body);
  MapOp copy(Value tensor);
  // What `lineOp` does, to `input` along `axis`.
  Value lineOpLike(Operation *lineOp, Value input, int64_t axis);
  Value empty(ArrayRef<Extent> shape, Type element);
  Value emptyLike(Value tensor);
  Value load(Value array, ValueRange indices) { return create<LoadOp>(array, indices); }
  SweepOp sweep(ArrayRef<Extent> lines, ValueRange dests, function_ref<void(ValueRange)> body);
  // `length` has one extent, or none for a single element.
  EmitOp emit(ArrayRef<Extent> length, unsigned dest, bool unique,
              function_ref<Values(ValueRange)> body);
  // Copies the region of `op` to here, for the given indices, and returns what it yields.
  Values evaluate(Operation *op, ValueRange indices, IRMapping mapping = {});

  // Copies to here the ops in `scope` that `value` is made of, as far back as `mapping` goes.
  Value recompute(Value value, Operation *scope, IRMapping &mapping);

  // The indices of `nest`, outermost op first, as one number in row-major order.
  Value flatIndex(ArrayRef<Operation *> nest);
  Value tripsOf(scf::ForOp loop);
  Values sizes(ArrayRef<Extent> shape);

private:
  Values dynamicSizes(ArrayRef<Extent> shape);
  Values dynamicSizesOf(Value array);
  Value compare(arith::CmpIPredicate predicate, Value a, Value b) {
    return createOrFold<arith::CmpIOp>(predicate, a, b);
  }
};

// Replaces `site`, a load from `map`, with the code that computes that element.
void computeAt(MapOp map, LoadOp site);

// Of the checks that fail in one sweep, the one with the lowest rank is raised. A check that
// already has a rank keeps it.
void giveRank(CheckOp check, function_ref<Value(Builder &)> rank);

bool isOutside(Value value, Operation *op);
// Moves to before `op` what `mayMove` allows of the ops in its regions that use nothing from there.
void hoistInvariants(Operation *op, function_ref<bool(Operation *)> mayMove);
// Erases the ops in `root` that nothing needs, but for those that make `kept`.
void eraseDeadOps(Operation *root, ValueRange kept = {});

RankedTensorType tensorType(ArrayRef<Extent> shape, Type element);
Type elementOf(Value array);
// The type of each part of a complex type, or a real type itself.
Type partOf(Type type);
int64_t partCount(Type type);
// In memory.
int64_t bytesOf(Type element);

} // namespace sar
