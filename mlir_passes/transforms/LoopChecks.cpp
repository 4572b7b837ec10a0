// Batching runs each check for all iterations before the next check. So that the first failing
// iteration still decides the exception, checks that raise different ones share a map.
#include "transforms/Loops.h"

#include "support/Analysis.h"
#include "transforms/Bounds.h"

namespace sar {
namespace {

using Ops = SmallVector<Operation *>;

Ops opsOf(Block &block) {
  return llvm::to_vector(llvm::make_pointer_range(block.without_terminator()));
}

bool raiseAlike(ArrayRef<CheckOp> checks) {
  return llvm::all_equal(
      llvm::map_range(checks, [](CheckOp check) { return check->getAttr("sar.raises"); }));
}

// As `int(x)` raises one type for a NaN and another for an infinity. Such a check has a number in
// place of the name of a type.
bool raisesByDetails(CheckOp check) {
  auto raises = check->getAttrOfType<StringAttr>("sar.raises");
  return raises && llvm::all_of(raises.getValue(), llvm::isDigit) && !check.getDetails().empty();
}

// Its lanes then take the elements in order, and ranks would only keep its rows from being joined.
bool followsMemory(MapOp map) {
  return indicesOf(map).size() < 2 ||
         llvm::all_of(loadsIn(map), [&](LoadOp load) { return isPointwise(map, load); });
}

// What is left of an inner loop's checks. Those around it can join its first and last elements.
bool isMapOfChecks(Operation *op) {
  auto map = dyn_cast<MapOp>(op);
  return map && map->use_empty() && canFail(map) && map.getType().hasStaticShape() &&
         map.getType().getNumElements() && llvm::none_of(opsIn<scf::WhileOp>(map), canFail);
}

// Its elements can be computed wherever they are read.
bool isPlainMap(Operation *op) { return isa<MapOp>(op) && !canFail(op); }

// The ops of the body that hold `checks`, and those among them that they need. Empty unless all of
// them are scalar code, apart from plain maps and one map of checks.
Ops scalarSlice(scf::ForOp loop, ArrayRef<CheckOp> checks) {
  Block *body = loop.getBody();
  SetVector<Operation *> slice;
  for (CheckOp check : checks)
    slice.insert(body->findAncestorOpInBlock(*check));
  for (size_t next = 0; next < slice.size(); ++next)
    slice[next]->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        if (Operation *source = operand.getDefiningOp();
            source && source->getBlock() == body && slice[0]->isBeforeInBlock(source))
          slice.insert(source);
    });
  auto arrays = llvm::filter_to_vector(slice, [](Operation *op) {
    return llvm::any_of(op->getResults(), isTensor) && !isPlainMap(op);
  });
  if (arrays.size() > 1 || !llvm::all_of(arrays, isMapOfChecks))
    return {};
  return llvm::filter_to_vector(opsOf(*body), [&](Operation *op) { return slice.contains(op); });
}

// Copies scalar code into a map, where a failed check does not return and what it guards has to be
// skipped. Each method gives whether all checks passed, and then the results.
class GuardedCopy {
public:
  GuardedCopy(Builder &b, ValueRange indices) : b(b), indices(indices) {}

  Values run(ArrayRef<Operation *> ops, ValueRange results) {
    for (; !ops.empty() && !canFail(ops[0]); ops = ops.drop_front())
      b.clone(*ops[0], mapping);
    if (ops.empty())
      return concat(b.integer(b.getI1Type(), 1), mapped(results));
    if (isa<CheckOp>(ops[0])) {
      Value passed = runTogether(ops);
      return ifPassed(passed, results.getTypes(), [&] { return run(ops, results); });
    }
    Values first = runFailing(ops[0]);
    mapping.map(ops[0]->getResults(), ValueRange(first).drop_front());
    return ifPassed(first[0], results.getTypes(), [&] { return run(ops.drop_front(), results); });
  }

private:
  Values mapped(ValueRange values) {
    return llvm::map_to_vector<4>(values, [&](Value v) { return mapping.lookupOrDefault(v); });
  }

  SmallVector<Type> withFlag(TypeRange types) {
    SmallVector<Type> all{b.getI1Type()};
    return llvm::append_range(all, types), all;
  }

  Values ifPassed(Value passed, TypeRange types, function_ref<Values()> rest) {
    SmallVector<Type> all = withFlag(types);
    return b.branch(passed, all, rest, [&] {
      return llvm::map_to_vector<4>(all, [&](Type type) { return neutralTerm(b, type); });
    });
  }

  Values run(Region &region) {
    return region.empty() ? run({}, {})
                          : run(opsOf(region.front()), region.front().back().getOperands());
  }

  // Takes the checks that guard nothing between them, for which one test then serves.
  Value runTogether(ArrayRef<Operation *> &ops) {
    Ops checks;
    Value passed = b.integer(b.getI1Type(), 1);
    for (; !ops.empty() && (isa<CheckOp>(ops[0]) || mayRunAnywhere(ops[0])); ops = ops.drop_front())
      if (auto check = dyn_cast<CheckOp>(ops[0])) {
        passed = b.both(passed, mapping.lookupOrDefault(check.getOk()));
        checks.push_back(check);
      } else {
        b.clone(*ops[0], mapping);
      }
    auto report = [&] {
      llvm::for_each(checks, [&](Operation *check) { b.clone(*check, mapping); });
    };
    checks.size() > 1 ? b.when(b.invert(passed), report) : report();
    return passed;
  }

  Values runFailing(Operation *op) {
    if (auto map = dyn_cast<MapOp>(op)) {
      mapping.map(indicesOf(map), indices);
      Value goesOn = run(opsOf(*map.getBody()), {})[0];
      for (auto [index, size] : llvm::zip(indices, map.getType().getShape()))
        goesOn = b.both(goesOn, b.equal(index, b.index(size - 1)));
      return {goesOn};
    }
    Values in = mapped(op->getOperands());
    if (auto branch = dyn_cast<scf::IfOp>(op))
      return b.branch(
          in[0], withFlag(op->getResultTypes()), [&] { return run(branch.getThenRegion()); },
          [&] { return run(branch.getElseRegion()); });
    return b.loop(
        in[0], in[1], in[2], concat(b.integer(b.getI1Type(), 1), ValueRange(in).drop_front(3)),
        [&](Value counter, ValueRange carried) {
          mapping.map(op->getRegion(0).getArguments(), concat(counter, carried.drop_front()));
          return ifPassed(carried[0], op->getResultTypes(), [&] { return run(op->getRegion(0)); });
        });
  }

  Builder &b;
  ValueRange indices;
  IRMapping mapping;
};

// A map cannot hold another, so those that were copied into `outer` are computed at each read.
void dissolveMapsIn(MapOp outer) {
  for (SmallVector<MapOp> maps = opsIn<MapOp>(outer); MapOp map : llvm::reverse(maps)) {
    if (map == outer)
      continue;
    for (LoadOp load : loadsIn(outer, map))
      computeAt(map, load);
    map.erase();
  }
}

void moveToMap(ArrayRef<Operation *> ops) {
  Builder b(ops[0]);
  auto *inner = llvm::find_if(ops, isMapOfChecks);
  MapOp joint = b.map(inner == ops.end() ? Shape() : domainOf(*inner), b.getI1Type(),
                      [&](ValueRange indices) {
                        GuardedCopy(b, indices).run(ops, {});
                        return b.integer(b.getI1Type(), 1);
                      });
  dissolveMapsIn(joint);
  for (Operation *op : ops)
    if (isMapOfChecks(op))
      op->erase();
    else
      op->walk([](CheckOp check) { check.erase(); });
}

bool implies(Value flag, DenseSet<Value> &tried, function_ref<bool(Value)> suffices) {
  auto follows = [&](Value other) {
    return tried.insert(other).second && implies(other, tried, suffices);
  };
  if (auto both = flag.getDefiningOp<arith::AndIOp>())
    return llvm::any_of(both->getOperands(), follows);
  if (auto select = flag.getDefiningOp<arith::SelectOp>())
    return matchPattern(select.getFalseValue(), m_Zero()) &&
           llvm::any_of(select->getOperands().drop_back(), follows);
  if (auto branch = flag.getDefiningOp<scf::IfOp>()) {
    unsigned number = cast<OpResult>(flag).getResultNumber();
    return matchPattern(branch.elseYield().getOperand(number), m_Zero()) &&
           (follows(branch.getCondition()) || follows(branch.thenYield().getOperand(number)));
  }
  return suffices(flag);
}

} // namespace

bool implies(Value flag, function_ref<bool(Value)> suffices) {
  DenseSet<Value> tried;
  return implies(flag, tried, suffices);
}

arith::CmpIOp countingTestOf(scf::WhileOp loop) {
  auto yieldedFor = [&](Value value) {
    auto carried = dyn_cast<BlockArgument>(value);
    bool isCarried = carried && carried.getOwner() == loop.getBeforeBody();
    return isCarried ? loop.getYieldOp().getOperand(carried.getArgNumber()) : Value();
  };
  Value flag = yieldedFor(loop.getConditionOp().getCondition());
  arith::CmpIOp test;
  bool isCounted =
      flag && implies(flag, [&](Value condition) {
        test = condition.getDefiningOp<arith::CmpIOp>();
        auto next = test ? test.getLhs().getDefiningOp<arith::AddIOp>() : arith::AddIOp();
        auto counter = next ? dyn_cast<BlockArgument>(next.getLhs()) : BlockArgument();
        return counter && counter.getOwner() == loop.getAfterBody() &&
               yieldedFor(loop.getConditionOp().getArgs()[counter.getArgNumber()]) == next &&
               getConstantIntValue(next.getRhs()).value_or(0) > 0 &&
               llvm::is_contained({arith::CmpIPredicate::slt, arith::CmpIPredicate::sle},
                                  test.getPredicate()) &&
               isOutside(test.getRhs(), loop);
      });
  return isCounted ? test : arith::CmpIOp();
}

std::optional<int64_t> mostTripsOf(scf::WhileOp loop) {
  arith::CmpIOp test = countingTestOf(loop);
  if (!test)
    return std::nullopt;
  auto counter = cast<BlockArgument>(test.getLhs().getDefiningOp()->getOperand(0));
  auto carried = cast<BlockArgument>(loop.getConditionOp().getArgs()[counter.getArgNumber()]);
  std::optional<int64_t> first = getConstantIntValue(loop.getInits()[carried.getArgNumber()]),
                         limit = getConstantIntValue(test.getRhs());
  if (!first || !limit || !llvm::isInt<32>(*first) || !llvm::isInt<32>(*limit))
    return std::nullopt;
  return std::max<int64_t>(*limit - *first, 0) + 1;
}

bool failsInOrder(scf::ForOp loop) {
  SmallVector<CheckOp> checks = opsIn<CheckOp>(loop);
  // One that all iterations share fails in the first, if at all.
  auto varying = llvm::filter_to_vector(checks, [&](CheckOp check) {
    return !loop.isDefinedOutsideOfLoop(check.getOk()) && !check->hasAttr("sar.any_order");
  });
  // A later iteration's `while` might never end, and this check never be reached.
  if (!llvm::all_of(opsIn<scf::WhileOp>(loop),
                    [](scf::WhileOp inner) { return bool(countingTestOf(inner)); }) &&
      llvm::any_of(checks, [](CheckOp check) { return check->hasAttr("sar.after_while"); }))
    return false;
  return raiseAlike(varying) || !scalarSlice(loop, checks).empty() ||
         llvm::all_equal(llvm::map_range(varying, [&](CheckOp check) {
           return loop.getBody()->findAncestorOpInBlock(*check);
         }));
}

void moveChecksToMaps(scf::ForOp loop) {
  if (SmallVector<CheckOp> checks = opsIn<CheckOp>(loop); !raiseAlike(checks))
    if (Ops slice = scalarSlice(loop, checks); !slice.empty())
      return moveToMap(slice);
  for (Operation *op : opsOf(*loop.getBody()))
    if (!isArrayOp(op) && canFail(op))
      moveToMap(op);
}

void rankChecks(func::FuncOp kernel) {
  for (MapOp map : opsIn<MapOp>(kernel)) {
    SmallVector<CheckOp> checks = opsIn<CheckOp>(map);
    bool dataDecides = llvm::any_of(checks, raisesByDetails) && !followsMemory(map);
    if (map->use_empty() && (dataDecides || !raiseAlike(checks)))
      for (CheckOp check : checks)
        giveRank(check, [&](Builder &b) { return b.flatIndex({map}); });
  }
}

} // namespace sar
