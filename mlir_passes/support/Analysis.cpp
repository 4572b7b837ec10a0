#include "support/Analysis.h"

#include "support/Builder.h"

#include "llvm/ADT/TypeSwitch.h"

namespace sar {

unsigned lineAxis(Operation *lineOp) {
  return cast<IntegerAttr>(*lineOp->getInherentAttr("axis")).getInt();
}

Operation *enclosingArrayOp(Operation *op) {
  do
    op = op->getParentOp();
  while (op && !isArrayOp(op));
  return op;
}

SmallVector<LoadOp> loadsIn(Operation *op, Value source) {
  SmallVector<LoadOp> loads;
  // A sweep may be long, and asked about each of many tensors that it reads once or never.
  constexpr unsigned FewUses = 8;
  if (source && !source.hasNUsesOrMore(FewUses)) {
    for (Operation *user : source.getUsers())
      if (auto load = dyn_cast<LoadOp>(user); load && op->isAncestor(load))
        loads.push_back(load);
    if (loads.size() <= 1)
      return loads;
    loads.clear();
  }
  op->walk([&](LoadOp load) {
    if (!source || load.getSource() == source)
      loads.push_back(load);
  });
  return loads;
}

Operation *soleUser(Value tensor) {
  Operation *sole = nullptr;
  for (Operation *user : tensor.getUsers()) {
    Operation *outer = tensor.getParentBlock()->findAncestorOpInBlock(*user);
    if (sole && sole != outer)
      return nullptr;
    sole = outer;
  }
  return sole;
}

SmallVector<int> walkedBy(Operation *reader, LoadOp load) {
  Shape domain = domainOf(reader);
  SmallVector<int> walkers;
  for (auto [axis, index] : llvm::enumerate(load.getIndices())) {
    auto argument = dyn_cast<BlockArgument>(index);
    bool walks = argument && argument.getOwner()->getParentOp() == reader &&
                 domain[argument.getArgNumber()] == Extent::of(load.getSource(), axis);
    walkers.push_back(walks ? int(argument.getArgNumber()) : -1);
  }
  return walkers;
}

bool isPointwise(Operation *reader, LoadOp load) {
  Shape domain = domainOf(reader);
  if (domain != shapeOf(load.getSource()))
    return false;
  for (auto [axis, index] : llvm::enumerate(load.getIndices()))
    if (domain[axis] != 1 && index != indicesOf(reader)[axis])
      return false;
  return true;
}

static bool sameValue(Value a, Value b, const IRMapping &aliases, int &budget) {
  if (aliases.contains(a))
    return aliases.lookup(a) == b || sameValue(aliases.lookup(a), b, {}, budget);
  if (a == b)
    return true;
  Operation *x = a.getDefiningOp(), *y = b.getDefiningOp();
  if (!x || !y || --budget < 0 || x->getName() != y->getName() || a.getType() != b.getType() ||
      x->getNumResults() != 1 || x->getNumRegions() || !isMemoryEffectFree(x) ||
      x->getNumOperands() != y->getNumOperands() ||
      x->getAttrDictionary() != y->getAttrDictionary())
    return false;
  return llvm::all_of_zip(x->getOperands(), y->getOperands(),
                          [&](Value p, Value q) { return sameValue(p, q, aliases, budget); });
}

bool sameValue(Value a, Value b, const IRMapping &aliases) {
  // Ops compared before giving up. Index expressions are short, and a miss only costs speed.
  int budget = 200;
  return sameValue(a, b, aliases, budget);
}

bool sameValues(ValueRange a, ValueRange b, const IRMapping &aliases) {
  return llvm::all_of_zip(a, b, [&](Value p, Value q) { return sameValue(p, q, aliases); });
}

bool areApart(ValueRange place, ValueRange other) {
  return !llvm::all_of_zip(place, other, [](Value a, Value b) {
    std::optional<int64_t> x = getConstantIntValue(a), y = getConstantIntValue(b);
    return !x || !y || x == y;
  });
}

bool readsOwnPlace(LoadOp load, EmitOp emit) {
  Operation *reader = enclosingArrayOp(load);
  if (!emit.getUnique() || domainOf(reader) != domainOf(emit))
    return false;
  IRMapping inStep;
  inStep.map(indicesOf(reader), indicesOf(emit));
  return sameValues(load.getIndices(), placeOf(emit), inStep);
}

DenseSet<Value> dependentsOf(ValueRange sources) {
  DenseSet<Value> found(sources.begin(), sources.end());
  SmallVector<Value> pending(sources);
  auto reach = [&](ValueRange values) {
    for (Value value : values)
      if (found.insert(value).second)
        pending.push_back(value);
  };
  while (!pending.empty())
    for (Operation *user : pending.pop_back_val().getUsers()) {
      if (user->hasTrait<OpTrait::IsTerminator>())
        user = user->getParentOp();
      reach(user->getResults());
      if (isa<scf::ForOp, scf::WhileOp>(user))
        for (Region &region : user->getRegions())
          reach(region.getArguments());
    }
  return found;
}

// An index has few sources, while a variable may have many dependents.
bool dependsOn(Value index, Value variable) {
  SetVector<Value> sources;
  sources.insert(index);
  for (size_t next = 0; next < sources.size() && !sources.contains(variable); ++next) {
    Value source = sources[next];
    if (scf::ForOp loop = loopCountedBy(source)) {
      sources.insert_range(Values{loop.getLowerBound(), loop.getStep()});
      continue;
    }
    Operation *op = source.getDefiningOp(), *owner = source.getParentBlock()->getParentOp();
    if (!op && isa<scf::ForOp, scf::WhileOp>(owner))
      op = owner;
    if (!op || !variable.getParentRegion()->isAncestor(op->getParentRegion()))
      continue;
    sources.insert_range(op->getOperands());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        sources.insert_range(block.back().getOperands());
  }
  return sources.contains(variable);
}

std::pair<Value, int64_t> asShifted(Value index) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return {{}, *constant};
  Operation *op = index.getDefiningOp();
  if (!isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op) || !getConstantIntValue(op->getOperand(1)))
    return {index, 0};
  uint64_t shift = *getConstantIntValue(op->getOperand(1));
  auto [base, earlier] = asShifted(op->getOperand(0));
  return {base, isa<arith::AddIOp>(op) ? earlier + shift : earlier - shift};
}

// Whether no two iterations give `index` the same value.
static bool differsInEachIteration(Value index, scf::ForOp loop) {
  if (index == loop.getInductionVar())
    return true;
  Operation *op = index.getDefiningOp();
  if (isa_and_nonnull<arith::MulIOp>(op))
    return getConstantIntValue(op->getOperand(1)).value_or(0) &&
           differsInEachIteration(op->getOperand(0), loop);
  return isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op) &&
         llvm::any_of(llvm::seq(2), [&](int side) {
           return loop.isDefinedOutsideOfLoop(op->getOperand(side)) &&
                  differsInEachIteration(op->getOperand(1 - side), loop);
         });
}

bool areApartInEachIteration(ArrayRef<ValueRange> places, scf::ForOp loop) {
  return !places.empty() && llvm::any_of(llvm::seq(places[0].size()), [&](size_t axis) {
    return differsInEachIteration(places[0][axis], loop) &&
           llvm::all_of(places,
                        [&](ValueRange place) { return sameValue(place[axis], places[0][axis]); });
  });
}

scf::ForOp loopCountedBy(Value value) {
  scf::ForOp loop = scf::getForInductionVarOwner(value);
  return loop && value == loop.getInductionVar() ? loop : scf::ForOp();
}

std::optional<int64_t> tripCountOf(scf::ForOp loop) {
  return constantTripCount(loop.getLowerBound(), loop.getUpperBound(), loop.getStep());
}

double estimateMostTrips(scf::ForOp loop) {
  if (std::optional<int64_t> trips = tripCountOf(loop))
    return *trips;
  auto most = double(INT64_MAX);
  auto limit = [&](Value array, ValueRange place) {
    for (auto [index, extent] : llvm::zip(place, shapeOf(array)))
      if (differsInEachIteration(index, loop))
        most = std::min<double>(most, extent.estimate());
  };
  // A branch may keep a short table to the first few iterations.
  for (LoadOp load : loadsIn(loop))
    if (auto branch = load->getParentOfType<scf::IfOp>(); !branch || branch->isAncestor(loop))
      limit(load.getSource(), load.getIndices());
  for (ScatterOp scatter : loop.getOps<ScatterOp>())
    limit(scatter.getDest(), placeOf(scatter));
  for (StoreOp store : loop.getOps<StoreOp>())
    limit(store.getDest(), store.getIndices());
  return most;
}

double estimateTrips(scf::ForOp loop) {
  return tripCountOf(loop).value_or(Extent::of(loop.getUpperBound()).estimate());
}

bool isCostGuessed(Operation *op) {
  return llvm::any_of(opsIn<scf::ForOp>(op),
                      [&](scf::ForOp loop) { return loop != op && !tripCountOf(loop); });
}

bool overwrites(OpOperand &use) {
  return isTensor(use.get()) &&
         isa<ScatterOp, StoreOp, SweepOp, scf::ForOp, scf::WhileOp, scf::YieldOp, scf::ConditionOp>(
             use.getOwner());
}

bool readsOverwritten(Operation *op) {
  return llvm::any_of(loadsIn(op), [](LoadOp load) {
    return llvm::any_of(load.getSource().getUses(), overwrites);
  });
}

bool isHarmless(Operation *op) {
  if (isa<arith::RemSIOp, arith::RemUIOp>(op))
    return getConstantIntValue(op->getOperand(1)).value_or(0) > 0;
  return isPure(op) && !op->getNumRegions();
}

bool canFail(Operation *op) {
  return op->walk([](CheckOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

bool needsLanes(Operation *op) {
  return isa<PhasorOp>(op) || (isa<math::MathDialect>(op->getDialect()) &&
                               !isa<math::AbsFOp, math::CopySignOp, math::FmaOp>(op));
}

int64_t costOf(Operation *op) {
  constexpr int64_t Product = 4, Division = 8, Function = 24, TypicalTrips = 16;
  constexpr double Dearest = 1 << 30; // so that no nest overflows
  int64_t total = 0;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      total +=
          TypeSwitch<Operation *, int64_t>(&inner)
              .Case<YieldOp, scf::YieldOp, arith::ConstantOp, complex::CreateOp, complex::ReOp,
                    complex::ImOp>([](auto) { return 0; })
              .Case<complex::MulOp>([&](auto) { return Product; })
              .Case<arith::DivFOp, arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
                    arith::FloorDivSIOp, math::SqrtOp, complex::AbsOp>(
                  [&](auto) { return Division; })
              .Case<PhasorOp, arith::RemFOp>([&](auto) { return Function; })
              .Case<math::AbsFOp, math::FloorOp, math::CeilOp, math::TruncOp, math::RoundEvenOp,
                    math::CopySignOp, math::FmaOp>([](auto) { return 1; })
              .Case<scf::IfOp>([](Operation *branch) { return 1 + costOf(branch); })
              .Case([&](scf::WhileOp loop) { return TypicalTrips * costOf(loop); })
              .Case([&](scf::ForOp loop) {
                return std::min(std::max<double>(TypicalTrips, estimateTrips(loop)) * costOf(loop),
                                Dearest);
              })
              .Default([&](Operation *other) {
                return isa<math::MathDialect>(other->getDialect()) ? Function : 1;
              });
  return total;
}

} // namespace sar
