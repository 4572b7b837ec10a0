// Loops and branches that touch a few elements of a tensor carry those, and not the tensor.
#include "transforms/Loops.h"

#include "support/Analysis.h"
#include "transforms/Bounds.h"

namespace sar {
namespace {

bool isFixedIn(Operation *op, ValueRange place) {
  return llvm::all_of(place, [&](Value index) { return isOutside(index, op); });
}

// Moves loads in `op` ahead of its stores to other places, so that each version has one use.
void readBeforeStores(Operation *op) {
  for (LoadOp load : loadsIn(op)) {
    ValueRange place = load.getIndices();
    if (!isAlwaysValid(load.getSource(), place))
      continue;
    auto isKnownAt = [&](StoreOp store) {
      return llvm::all_of_zip(place, store.getIndices(), [&](Value index, Value stored) {
        return index == stored || isOutside(index, op);
      });
    };
    for (StoreOp store; (store = load.getSource().getDefiningOp<StoreOp>()) &&
                        store->getBlock() == load->getBlock() &&
                        areApart(store.getIndices(), place) && isKnownAt(store);) {
      load.getSourceMutable().set(store.getDest());
      load->moveBefore(store);
    }
  }
}

// The stores in `op` that lead to `version`, last first, and the tensor that they start from.
struct Chain {
  Chain(Value version, Operation *op) : start(version) {
    for (StoreOp store; (store = start.getDefiningOp<StoreOp>()) && store->getParentOp() == op &&
                        store->hasOneUse() && isFixedIn(op, store.getIndices());
         start = store.getDest())
      stores.push_back(store);
  }

  StoreOp storeTo(ValueRange place) const {
    auto *found =
        llvm::find_if(stores, [&](StoreOp store) { return sameValues(store.getIndices(), place); });
    return found == stores.end() ? StoreOp() : *found;
  }

  Value start;
  SmallVector<StoreOp> stores;
};

// More than this are a table, which is better left in memory.
constexpr size_t MostElements = 16;

bool areAllApart(ArrayRef<StoreOp> stores) {
  for (auto [number, store] : llvm::enumerate(stores))
    for (StoreOp other : stores.take_front(number))
      if (number >= MostElements || !areApart(StoreOp(store).getIndices(), other.getIndices()))
        return false;
  return true;
}

// After `op`, stores `elements` into `tensor` where `models` did. That takes the place of `result`.
void storeAfterwards(OpResult result, Value tensor, ArrayRef<StoreOp> models, ValueRange elements) {
  Builder b(result.getOwner());
  b.setInsertionPointAfter(result.getOwner());
  for (auto [model, element] : llvm::zip(models, elements))
    tensor = b.create<StoreOp>(tensor, element, StoreOp(model).getIndices());
  result.replaceAllUsesWith(tensor);
}

void eraseStores(const Chain &chain) {
  for (StoreOp store : chain.stores) {
    store.replaceAllUsesWith(store.getDest());
    store.erase();
  }
}

// `if c: a[i] = x` becomes `a[i] = x if c else a[i]`.
scf::IfOp sinkStores(scf::IfOp branch, unsigned number) {
  scf::YieldOp yields[] = {branch.thenYield(), branch.elseYield()};
  Chain sides[] = {{yields[0].getOperand(number), branch}, {yields[1].getOperand(number), branch}};
  Value tensor = sides[0].start;
  SmallVector<StoreOp> models = sides[0].stores;
  for (StoreOp store : sides[1].stores)
    if (!sides[0].storeTo(store.getIndices()))
      models.push_back(store);
  if (models.empty() || tensor != sides[1].start || !isOutside(tensor, branch) ||
      !areAllApart(models) || !areAllApart(sides[1].stores) ||
      llvm::any_of(models, [&](StoreOp model) {
        ValueRange place = model.getIndices();
        return !(sides[0].storeTo(place) && sides[1].storeTo(place)) &&
               !isAlwaysValid(tensor, place);
      }))
    return branch;

  Values elements[2];
  for (int side : {0, 1})
    for (StoreOp model : models) {
      StoreOp store = sides[side].storeTo(model.getIndices());
      elements[side].push_back(store ? store.getValue()
                                     : Builder(yields[side]).load(tensor, model.getIndices()));
    }
  branch = yieldAlso(branch, elements);
  storeAfterwards(branch->getResult(number), tensor, models,
                  branch.getResults().take_back(models.size()));
  llvm::for_each(sides, eraseStores);
  return branch;
}

// `c[i, j] += ...` in a loop over k becomes a sum in a scalar.
scf::ForOp carryElements(scf::ForOp loop, unsigned number, bool surelyStores) {
  BlockArgument carried = loop.getRegionIterArg(number);
  Chain chain(loop.getYieldedValues()[number], loop);
  Value tensor = loop.getInitArgs()[number];
  if (chain.stores.empty() || chain.start != carried || !areAllApart(chain.stores) ||
      !llvm::all_of(chain.stores,
                    [&](StoreOp store) {
                      return surelyStores || isAlwaysValid(tensor, store.getIndices());
                    }) ||
      !llvm::all_of(carried.getUsers(), [&](Operation *user) {
        auto load = dyn_cast<LoadOp>(user);
        return load ? bool(chain.storeTo(load.getIndices())) : user == chain.stores.back();
      }))
    return loop;

  SmallVector<Value> starts, elements;
  for (StoreOp store : chain.stores) {
    starts.push_back(Builder(loop).load(tensor, store.getIndices()));
    elements.push_back(store.getValue());
  }
  IRRewriter rewriter(loop);
  loop = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
      rewriter, starts, false,
      [&](OpBuilder &, Location, ArrayRef<BlockArgument>) { return elements; }));
  for (LoadOp load : loadsIn(loop, loop.getRegionIterArg(number))) {
    size_t element =
        llvm::find(chain.stores, chain.storeTo(load.getIndices())) - chain.stores.begin();
    rewriter.replaceOp(load, loop.getRegionIterArgs().take_back(starts.size())[element]);
  }
  storeAfterwards(loop->getResult(number), tensor, chain.stores,
                  loop.getResults().take_back(starts.size()));
  eraseStores(chain);
  return loop;
}

// With `best = k if x[k] > x[best] else best`, x[best] is carried beside `best`.
scf::ForOp carryChosen(scf::ForOp loop, LoadOp load) {
  auto varying = llvm::filter_to_vector(load->getOperands(),
                                        [&](Value value) { return !isOutside(value, loop); });
  auto place = varying.size() == 1 ? dyn_cast<BlockArgument>(varying[0]) : BlockArgument();
  if (!place || !llvm::is_contained(loop.getRegionIterArgs(), place) || isTensor(place) ||
      !isAlwaysValid(load.getSource(), load.getIndices()))
    return loop;
  auto choice = loop.getTiedLoopYieldedValue(place)->get().getDefiningOp<arith::SelectOp>();
  if (!choice || choice.getFalseValue() != place)
    return loop;
  auto loadAt = [&](Builder b, Value index) {
    IRMapping mapping;
    mapping.map(place, index);
    return b.clone(*load, mapping)->getResult(0);
  };
  Value candidate = loadAt(Builder(loop.getBody()->getTerminator()), choice.getTrueValue());
  IRRewriter rewriter(loop);
  loop = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
      rewriter, loadAt(Builder(loop), loop.getTiedLoopInit(place)->get()), false,
      [&](OpBuilder &b, Location at, ArrayRef<BlockArgument> kept) -> SmallVector<Value> {
        return {b.create<arith::SelectOp>(at, choice.getCondition(), candidate, kept[0])};
      }));
  rewriter.replaceOp(load, loop.getRegionIterArgs().back());
  return loop;
}

} // namespace

scf::IfOp yieldAlso(scf::IfOp branch, const Values (&more)[2]) {
  branch.thenYield().getResultsMutable().append(more[0]);
  branch.elseYield().getResultsMutable().append(more[1]);
  auto longer = Builder(branch).create<scf::IfOp>(branch.thenYield().getOperandTypes(),
                                                  branch.getCondition());
  for (auto [to, from] : llvm::zip(longer->getRegions(), branch->getRegions()))
    to.takeBody(from);
  branch.replaceAllUsesWith(longer.getResults().drop_back(more[0].size()));
  branch.erase();
  return longer;
}

bool sinkStores(scf::IfOp branch) {
  readBeforeStores(branch);
  unsigned count = branch.getNumResults();
  for (unsigned number : llvm::seq(count))
    branch = sinkStores(branch, number);
  return branch.getNumResults() > count;
}

bool carryElements(scf::ForOp loop, bool surelyRuns) {
  readBeforeStores(loop);
  unsigned count = loop.getNumResults();
  for (unsigned number : llvm::seq(count))
    loop = carryElements(loop, number, surelyRuns && !canFail(loop));
  for (LoadOp load : llvm::to_vector(loop.getOps<LoadOp>()))
    loop = carryChosen(loop, load);
  return loop.getNumResults() > count;
}

} // namespace sar
