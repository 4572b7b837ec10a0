// Intermediates keep the layout of what they are made from, so a transpose is only ever an index
// change, however it was spelt, unless it is of a result.
#include "transforms/Simplify.h"

#include "support/Analysis.h"
#include "support/Builder.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace sar {
namespace {

using Order = SmallVector<int64_t>;

// Which index of `map` goes with each axis that `load` reads, if at most one has to be guessed.
std::optional<Order> orderOf(MapOp map, LoadOp load) {
  Order order = llvm::to_vector_of<int64_t>(walkedBy(map, load));
  if (int64_t(order.size()) != map.getType().getRank() || llvm::count(order, -1) > 1)
    return std::nullopt;
  for (int64_t index : llvm::seq(map.getType().getRank()))
    if (!llvm::is_contained(order, index))
      llvm::replace(order, int64_t(-1), index);
  return isPermutationVector(order) ? std::optional(order) : std::nullopt;
}

// The order of axes that all the whole-array inputs of `map` share, if it is not the map's own.
std::optional<Order> transposedOrder(MapOp map) {
  std::optional<Order> shared;
  for (LoadOp load : loadsIn(map))
    if (std::optional<Order> order = orderOf(map, load)) {
      if (shared && shared != order)
        return std::nullopt;
      shared = order;
    }
  return shared && !isIdentityPermutation(*shared) ? shared : std::nullopt;
}

void replaceWithView(Builder &b, Operation *op, Value stored, const Order &order) {
  op->replaceAllUsesWith(b.mapLike(op->getResult(0), [&](ValueRange index) {
    return b.load(stored, applyPermutation(Values(index), order));
  }));
  op->erase();
}

LoadOp onlyLoadOf(MapOp map) {
  auto load = yieldedBy(map)[0].getDefiningOp<LoadOp>();
  return load && !llvm::is_contained(walkedBy(map, load), -1) && !canFail(map) ? load : LoadOp();
}

void passThroughMap(MapOp map) {
  std::optional<Order> order = transposedOrder(map);
  if (!order || onlyLoadOf(map) || map->use_empty() ||
      !llvm::all_of(map->getUsers(),
                    [](Operation *user) { return isa<LoadOp>(user) || isLineOp(user); }))
    return;
  Builder b(map);
  Value stored =
      b.map(applyPermutation(domainOf(map), *order), elementOf(map), [&](ValueRange index) {
        return b.evaluate(map, applyPermutation(Values(index), invertPermutationVector(*order)))[0];
      });
  replaceWithView(b, map, stored, *order);
}

void passThroughLineOp(Operation *op) {
  auto view = op->getOperand(0).getDefiningOp<MapOp>();
  std::optional<Order> order = view && onlyLoadOf(view) ? transposedOrder(view) : std::nullopt;
  if (!order)
    return;
  Builder b(op);
  int64_t axis = lineAxis(op), storedAxis = invertPermutationVector(*order)[axis];
  Value stored = b.lineOpLike(op, onlyLoadOf(view).getSource(), storedAxis);
  if (isa<ReduceOp>(op)) {
    order->erase(order->begin() + storedAxis);
    for (int64_t &index : *order)
      index -= index > axis;
  }
  replaceWithView(b, op, stored, *order);
}

} // namespace

void passTransposeOn(Operation *op) {
  if (auto map = dyn_cast<MapOp>(op))
    passThroughMap(map);
  else if (isLineOp(op))
    passThroughLineOp(op);
}

} // namespace sar
