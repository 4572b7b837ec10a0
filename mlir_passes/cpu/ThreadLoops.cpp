// A loop over independent lines that could not be raised, since each line has loops or branches of
// its own over arrays, still gets threads. Its body becomes a kernel, with a call of its own.
#include "Passes.h"
#include "cpu/Interleave.h"
#include "cpu/Memory.h"
#include "cpu/Products.h"
#include "cpu/Runtime.h"
#include "cpu/Schedule.h"
#include "cpu/Threads.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "mlir/Transforms/RegionUtils.h"
#include "support/Analysis.h"
#include "support/Combine.h"
#include "transforms/Loops.h"

namespace sar {
#define GEN_PASS_DEF_THREADLOOPS
#include "Passes.h.inc"

namespace {

// A sweep this long keeps the threads busy by itself, on less memory than one for each of them.
constexpr double LongSweepCycles = 1 << 20;
// Arrays up to this size stay in one core's cache, so it gains more from a whole iteration.
constexpr double ConfinedBytes = 1 << 18;
// A product shares its loads, and is about this much quicker than its schedule says.
constexpr double TileGain = 8;
constexpr double SweepStartCycles = 100, TypicalWhileTrips = 16;
// An iteration this long does not notice that its share of a sum goes through memory.
constexpr double LongIterationCycles = 256;
constexpr int64_t MostShares = 1 << 22;
// Of a larger array, little is left in any core's caches once it has been cleared.
constexpr double MostCachedBytes = 1 << 21;
// Only for estimates, which need not follow the level.
constexpr int64_t TypicalVectorBytes = 32;

double cyclesOf(Operation *op);

double cyclesOfRegions(Operation *op) {
  double total = 0;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      total += cyclesOf(&inner);
  return total;
}

double cyclesOf(Operation *op) {
  if (auto sweep = dyn_cast<SweepOp>(op))
    return SweepStartCycles +
           scheduleSweep(sweep, TypicalVectorBytes).lineCycles * estimateCount(domainOf(op));
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return std::min(estimateTrips(loop), estimateMostTrips(loop)) * cyclesOfRegions(op);
  return 1 + (isa<scf::WhileOp>(op) ? TypicalWhileTrips : 1) * cyclesOfRegions(op);
}

bool isDynamic(SweepOp sweep) {
  return !llvm::all_of(domainOf(sweep), std::mem_fn(&Extent::isStatic));
}

// Whether `sweep` has a size from data, but so little to work on that the estimate is too high.
bool isConfined(SweepOp sweep) {
  return isDynamic(sweep) && llvm::all_of(*sweep.getBody(), [](Operation &op) {
           return llvm::all_of(accessesOf(&op), [](const Access &access) {
             return estimateBytes(access.buffer) <= ConfinedBytes;
           });
         });
}

bool isLongSweep(Operation *op) {
  auto sweep = dyn_cast<SweepOp>(op);
  return sweep && cyclesOf(op) >= LongSweepCycles * (isProduct(sweep) ? TileGain : 1) &&
         !isConfined(sweep);
}

bool touchesOwnPart(scf::ForOp loop, Value buffer) {
  SmallVector<ValueRange> places;
  bool written = false;
  for (OpOperand &use : buffer.getUses()) {
    Operation *user = use.getOwner();
    if (!loop->isAncestor(user) || isa<DimOp>(user))
      continue;
    written |= !isa<LoadOp>(user);
    if (auto load = dyn_cast<LoadOp>(user))
      places.push_back(load.getIndices());
    else if (auto assign = dyn_cast<AssignOp>(user))
      places.push_back(assign.getIndices());
    else if (auto sweep = dyn_cast<SweepOp>(user))
      for (EmitOp emit : sweep.getOps<EmitOp>()) {
        if (sweep.getDests()[emit.getDest()] == buffer)
          places.push_back(placeOf(emit));
      }
    else
      return false;
  }
  return !written || areInOwnParts(places, loop);
}

bool onlySums(scf::ForOp loop) {
  int64_t trips = tripCountOf(loop).value_or(0);
  if (trips < 2 || trips > MostShares || cyclesOfRegions(loop) < LongIterationCycles)
    return false;
  return llvm::all_of(loop.getRegionIterArgs(), [&](BlockArgument sum) {
    return sum.getType().isIntOrFloat() && onlyAddsTo(sum, *loop.getTiedLoopYieldedValue(sum));
  });
}

// Each iteration stores its share of each sum, and the shares are added in order afterwards.
scf::ForOp storeShares(scf::ForOp loop) {
  Builder b(loop);
  Value trips = b.tripsOf(loop);
  Values shares, zeros;
  for (Type type : loop.getResultTypes()) {
    shares.push_back(b.create<AllocOp>(MemRefType::get(*tripCountOf(loop), type), ValueRange()));
    zeros.push_back(neutralTerm(b, type));
  }
  Operation *apart;
  b.loop(b.index(0), trips, 1, [&](Value number) {
    Value counter = b.add(b.mul(number, loop.getStep()), loop.getLowerBound());
    for (auto [share, buffer] : llvm::zip(b.evaluate(loop, concat(counter, zeros)), shares))
      b.create<AssignOp>(buffer, share, number);
    apart = number.getParentBlock()->getParentOp();
  });
  for (auto [result, init, buffer] : llvm::zip(loop.getResults(), loop.getInitArgs(), shares)) {
    result.replaceAllUsesWith(
        b.loop(b.index(0), trips, b.index(1), init, [&](Value number, ValueRange sum) {
          return combine(b, "add", sum, b.load(buffer, number));
        })[0]);
    b.create<FreeOp>(buffer);
  }
  loop.erase();
  return cast<scf::ForOp>(apart);
}

bool isIndependent(scf::ForOp loop) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(loop.getRegion(), captured);
  return (!loop.getNumResults() || onlySums(loop)) && llvm::all_of(captured, [&](Value value) {
           return !isa<MemRefType>(value.getType()) || touchesOwnPart(loop, value);
         });
}

// Takes the first and the end of a range of iterations, then the values in `captured`.
func::FuncOp outline(scf::ForOp loop, SetVector<Value> &captured) {
  auto kernel = loop->getParentOfType<func::FuncOp>();
  getUsedValuesDefinedAbove(loop.getRegion(), captured);
  captured.insert_range(ValueRange{loop.getLowerBound(), loop.getStep()});
  auto isConstant = [](Value value) { return matchPattern(value, m_Constant()); };
  auto constants = llvm::filter_to_vector(captured, isConstant);
  captured.remove_if(isConstant);

  Builder b(loop);
  SmallVector<Type> types(2, b.getI64Type());
  llvm::append_range(types, ValueRange(captured.getArrayRef()).getTypes());
  auto function = func::FuncOp::create(loop.getLoc(), "iterations", b.getFunctionType(types, {}));
  function.setPrivate();
  function->setAttr("llvm.linkage", b.getAttr<LLVM::LinkageAttr>(LLVM::Linkage::Internal));
  SymbolTable(kernel->getParentOp()).insert(function);
  b.setInsertionPointToStart(function.addEntryBlock());
  IRMapping mapping;
  mapping.map(captured, function.getArguments().drop_front(2));
  for (Value constant : constants)
    b.clone(*constant.getDefiningOp(), mapping);
  b.loop(function.getArgument(0), function.getArgument(1), 1, [&](Value number) {
    b.evaluate(
        loop,
        b.add(b.mul(number, mapping.lookup(loop.getStep())), mapping.lookup(loop.getLowerBound())),
        mapping);
  });
  b.create<func::ReturnOp>();
  callParameter(function);
  return function;
}

// Slices of unknown length are taken to cover their array at least once between them.
double largestSliced(scf::ForOp loop) {
  double most = 0;
  for (SweepOp sweep : llvm::filter_to_vector(opsIn<SweepOp>(loop), isDynamic))
    for (LoadOp load : loadsIn(sweep))
      most = std::max(most, estimateCount(shapeOf(load.getSource())));
  return most;
}

// The trips of the loops in `loop`, if they have the same limits, which are known before it.
Value lengthOfRows(Builder &b, scf::ForOp loop) {
  SmallVector<scf::ForOp> rows = opsIn<scf::ForOp>(loop);
  rows.pop_back();
  auto limitsOf = [](scf::ForOp row) { return row->getOperands().take_front(3); };
  bool areAlike = !rows.empty() && !tripCountOf(rows[0]) && llvm::all_of(rows, [&](scf::ForOp row) {
    return row->getParentOp() == loop && llvm::equal(limitsOf(row), limitsOf(rows[0])) &&
           estimateMostTrips(row) >= TypicalDynamicSize;
  });
  return areAlike && opsIn<SweepOp>(loop).empty() &&
                 llvm::all_of(limitsOf(rows[0]),
                              [&](Value limit) { return isOutside(limit, loop); })
             ? b.tripsOf(rows[0])
             : Value();
}

void threadLoop(scf::ForOp loop) {
  SetVector<Value> captured;
  func::FuncOp iterations = outline(loop, captured);
  Builder b(loop);
  Value thread;
  double cycles = cyclesOfRegions(loop);
  if (isCostGuessed(loop))
    cycles = std::min(cycles, MostGuessedCycles / estimateTrips(loop));
  Value trips = b.tripsOf(loop), length;
  if (double scale = largestSliced(loop) / cycles; scale > 1)
    length = b.create<arith::MaxSIOp>(b.index(TypicalDynamicSize),
                                      b.div(b.index(std::min(scale, 0x1p40) * TypicalDynamicSize),
                                            b.create<arith::MaxSIOp>(trips, b.index(1))));
  else
    length = lengthOfRows(b, loop);
  shareOut(
      b, trips, cycles, [&](Value number) { thread = number; },
      [&](Value from, Value to, Value) {
        Value part = callRuntime(b, "sar_part", pointerType(b.getContext()), {thread, from});
        b.create<func::CallOp>(iterations, concat({part, from, to}, captured.getArrayRef()));
        callFunction(b, "sar_join", {}, part);
      },
      length);
  loop.erase();
}

bool isAssignedInLoop(Value buffer) {
  return llvm::any_of(buffer.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner(), *parent = user->getParentOp();
    if (isa<scf::YieldOp>(user) && isa<scf::IfOp>(parent))
      return isAssignedInLoop(parent->getResult(use.getOperandNumber()));
    return isa<AssignOp>(user) && user->getParentOfType<LoopLikeOpInterface>();
  });
}

// What one thread is to work on would otherwise have to come from the caches of the others.
void clearOnOneThread(EmitOp emit) {
  auto sweep = cast<SweepOp>(emit->getParentOp());
  Value buffer = sweep.getDests()[emit.getDest()];
  if (matchPattern(yieldedBy(emit)[0], m_Constant()) && sweep.getDests().size() == 1 &&
      estimateBytes(buffer) <= MostCachedBytes && isAssignedInLoop(buffer) &&
      llvm::none_of(buffer.getUsers(), llvm::IsaPred<func::CallOp>))
    emit.setUnique(false);
}

struct ThreadLoops : impl::ThreadLoopsBase<ThreadLoops> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<LLVM::LLVMDialect, omp::OpenMPDialect>();
  }

  void runOnOperation() override {
    SmallVector<scf::ForOp> loops;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      auto loop = dyn_cast<scf::ForOp>(op);
      if (loop && (isThreadable(loop) || (paysToInterleave(loop) && isIndependent(loop))))
        return loops.push_back(loop), WalkResult::skip();
      return isa<SweepOp>(op) ? WalkResult::skip() : WalkResult::advance();
    });
    for (scf::ForOp loop : loops) {
      bool threaded = isThreadable(loop);
      if (loop.getNumResults())
        loop = storeShares(loop);
      if (paysToInterleave(loop))
        loop = interleave(loop);
      if (threaded)
        threadLoop(loop);
    }
    llvm::for_each(opsIn<EmitOp>(getOperation()), clearOnOneThread);
  }
};

} // namespace

bool isThreadable(scf::ForOp loop) {
  WalkResult walk = loop.walk([](Operation *op) {
    bool unfit = isa<CallbackOp>(op) || isLongSweep(op);
    return unfit ? WalkResult::interrupt() : WalkResult::advance();
  });
  return !walk.wasInterrupted() && cyclesOf(loop) >= LongSweepCycles / 8 && isIndependent(loop);
}

} // namespace sar
