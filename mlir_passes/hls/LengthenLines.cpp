// A line of a few samples takes a burst of its own, so these rewrites do away with such lines. They
// can cost more memory than they are worth: the caller plans with and without them.
#include "hls/Layout.h"
#include "hls/Passes.h"
#include "support/Analysis.h"
#include "transforms/Simplify.h"

namespace sar::hls {
#define GEN_PASS_DEF_LENGTHENLINES
#include "HlsPasses.h.inc"

namespace {

// A smaller array takes too little time to be worth a second plan.
constexpr int64_t FewestElements = 1024;
// A reduction is unrolled up to this length, and takes in the map that it reads up to this cost.
constexpr int64_t LongestUnrolled = 16, CostliestUnrolled = 8192;

bool isLarge(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && type.hasStaticShape() && type.getNumElements() >= FewestElements;
}

// [..., n, 2], such as I and Q, as [..., 2n]. Nothing for another shape.
std::optional<Shape> joinedShape(Value array) {
  if (!isLarge(array) || shapeOf(array).back() != 2)
    return std::nullopt;
  Shape shape = shapeOf(array);
  shape.pop_back();
  shape.back() = Extent(2 * shape.back().getSize());
  return shape;
}

void joinArgument(BlockArgument argument, Shape joined) {
  Builder b(&argument.getOwner()->front());
  Operation *load;
  Value pairs = b.mapLike(argument, [&](ValueRange at) {
    Values place(at.drop_back());
    place.back() = b.add(b.mul(place.back(), 2), at.back());
    return (load = b.create<LoadOp>(argument, place))->getResult(0);
  });
  argument.replaceAllUsesExcept(pairs, load);
  argument.setType(tensorType(joined, elementOf(argument)));
}

void joinResult(OpOperand &result, Shape joined) {
  Builder b(result.getOwner());
  Value pairs = result.get();
  b.setLoc(pairs.getLoc());
  result.set(b.map(joined, elementOf(pairs), [&](ValueRange at) {
    Value pair = b.create<arith::ShRSIOp>(at.back(), b.index(1));
    return b.load(pairs, concat(at.drop_back(), pair, b.both(at.back(), b.index(1))));
  }));
}

// An argument that is changed in place stays as it is.
void joinPairs(func::FuncOp kernel) {
  Operation *exit = kernel.front().getTerminator();
  DenseSet<int64_t> written;
  for (OpOperand &result : exit->getOpOperands())
    if (auto argument =
            kernel.getResultAttrOfType<IntegerAttr>(result.getOperandNumber(), WritesAttr))
      written.insert(argument.getInt());
    else if (std::optional<Shape> joined = joinedShape(result.get()))
      joinResult(result, *joined);
  for (BlockArgument argument : kernel.getArguments())
    if (auto joined = joinedShape(argument); joined && !written.contains(argument.getArgNumber()))
      joinArgument(argument, *joined);
  kernel.setFunctionType(FunctionType::get(kernel.getContext(), kernel.front().getArgumentTypes(),
                                           exit->getOperandTypes()));
}

int64_t lengthAlong(ReduceOp reduce) {
  return shapeOf(reduce->getOperand(0))[lineAxis(reduce)].getSize();
}

bool isShort(ReduceOp reduce) {
  return isLarge(reduce->getOperand(0)) && lengthAlong(reduce) <= LongestUnrolled;
}

void unroll(ReduceOp reduce) {
  Builder b(reduce);
  Value input = reduce->getOperand(0), result = reduce->getResult(0);
  auto map = input.getDefiningOp<MapOp>();
  bool takesIn = map && input.hasOneUse() && map->getBlock() == reduce->getBlock() &&
                 !canFail(map) && costOf(map) * lengthAlong(reduce) <= CostliestUnrolled;
  result.replaceAllUsesWith(b.mapLike(result, [&](ValueRange at) {
    Values terms;
    for (int64_t k : llvm::seq(lengthAlong(reduce))) {
      Values place =
          concat(at.take_front(lineAxis(reduce)), b.index(k), at.drop_front(lineAxis(reduce)));
      terms.push_back(takesIn ? b.evaluate(map, place)[0] : b.load(input, place));
    }
    return reduced(b, reduce.getKind(), terms);
  }));
  reduce.erase();
}

struct LengthenLines : impl::LengthenLinesBase<LengthenLines> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    joinPairs(kernel);
    if (llvm::none_of(opsIn<ReduceOp>(kernel), isShort))
      return;
    // Each reduction then reads one map that does all the work.
    simplify(kernel);
    for (ReduceOp reduce : llvm::filter_to_vector(opsIn<ReduceOp>(kernel), isShort))
      unroll(reduce);
  }
};

} // namespace
} // namespace sar::hls
