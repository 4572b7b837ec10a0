// Makes each sweep ready to become processes that all run at once.
#include "hls/Passes.h"
#include "hls/Ranges.h"
#include "hls/Transfers.h"
#include "support/Analysis.h"

namespace sar::hls {
#define GEN_PASS_DEF_STAGE
#include "HlsPasses.h.inc"

namespace {

// A loop within a sample's code is unrolled up to this many ops. A longer one costs that sweep its
// lanes, and a cycle or more for each turn.
constexpr int64_t MostUnrolledOps = 4096, MostUnrolledTurns = 128;
// A single row up to this share of the cache stays on the chip between sweeps, as does any array up
// to SmallBytes.
constexpr int64_t RowShare = 4, SmallBytes = 1024;
// An FFT shorter than this gives up lanes, since Bluestein's algorithm would be no quicker.
constexpr int64_t ShortFft = 64;
// The places in a line at which a branch is tried, to tell how often it is taken.
constexpr int64_t SampledPlaces = 2048;

void unrollShortLoops(SweepOp sweep) {
  for (scf::ForOp loop : opsIn<scf::ForOp>(sweep)) {
    int64_t turns = tripCountOf(loop).value_or(INT32_MAX);
    if (turns > MostUnrolledTurns ||
        turns * int64_t(opsIn<Operation *>(loop).size()) > MostUnrolledOps)
      continue;
    Builder b(loop);
    Values carried(loop.getInitArgs());
    for (int64_t turn : llvm::seq(std::max<int64_t>(turns, 0)))
      carried = b.evaluate(
          loop, concat(b.add(loop.getLowerBound(), b.mul(loop.getStep(), turn)), carried));
    loop.replaceAllUsesWith(carried);
    loop.erase();
  }
}

void removeCopies(SweepOp sweep) {
  for (MapOp map : llvm::to_vector(sweep.getOps<MapOp>())) {
    auto load = yieldedBy(map)[0].getDefiningOp<LoadOp>();
    if (load && !canFail(map) && load.getSource().getType() == map.getType() &&
        llvm::equal(load.getIndices(), indicesOf(map)) &&
        transferOf(load.getSource().getDefiningOp()) != "table")
      map.replaceAllUsesWith(load.getSource());
  }
  auto ops = llvm::to_vector(llvm::make_pointer_range(sweep.getBody()->without_terminator()));
  for (Operation *op : llvm::reverse(ops))
    if (!isa<EmitOp>(op) && op->use_empty() && !canFail(op))
      op->erase();
}

int64_t lanesFor(SweepOp sweep, int64_t lanes, int64_t strip) {
  if (sweep
          .walk([](Operation *op) {
            return isa<scf::ForOp, scf::WhileOp, SortOp, ArgsortOp>(op) ? WalkResult::interrupt()
                                                                        : WalkResult::advance();
          })
          .wasInterrupted())
    return 1;
  int64_t longest = 1;
  for (Operation &op : *sweep.getBody())
    if (isArrayOp(&op) && transferOf(&op) != "table")
      longest = std::max(longest, lengthOf(&op));
  lanes = std::min<int64_t>({lanes, int64_t(llvm::PowerOf2Ceil(longest)), strip ? strip : lanes});
  for (FftOp fft : sweep.getOps<FftOp>())
    while (lengthOf(fft) < ShortFft && radicesOf(lengthOf(fft), 1) &&
           !radicesOf(lengthOf(fft), lanes))
      lanes /= 2;
  return lanes;
}

// Whether word k of `line` can exist only once word k of `fetch` has been read, for `count`
// samples.
bool waitsFor(Value line, MapOp fetch, int64_t count, DenseSet<Value> &seen) {
  Operation *op = line.getDefiningOp();
  if (op == fetch)
    return true;
  bool isScalar = domainOf(op).empty();
  if (!seen.insert(line).second || !transferOf(op).empty() || (!isScalar && lengthOf(op) < count))
    return false;
  if (isLineOp(op))
    return waitsFor(op->getOperand(0), fetch, count, seen);
  return llvm::any_of(loadsIn(op), [&](LoadOp load) {
    return isTensor(load.getSource()) && (!isScalar || load.getIndices().empty()) &&
           waitsFor(load.getSource(), fetch, count, seen);
  });
}

// The bufferiser lets a line overwrite what that line has read. Here its ops overlap in time, so
// each write must also wait for the read of the same place.
bool mayOverwrite(EmitOp emit, MapOp fetch) {
  IRMapping inStep;
  inStep.map(indicesOf(fetch), indicesOf(emit));
  auto isWholeRow = [](Operation *op) {
    return transferOf(op) == "rows" && llvm::is_contained(placesOf(op), indicesOf(op)[0]);
  };
  bool isAligned = transferOf(fetch) == "table" || (isWholeRow(emit) && isWholeRow(fetch)) ||
                   sameValues(placesOf(fetch), placeOf(emit), inStep);
  DenseSet<Value> seen;
  Value line = yieldedBy(emit)[0].getDefiningOp<LoadOp>().getSource();
  return isAligned && waitsFor(line, fetch, std::min(lengthOf(fetch), lengthOf(emit)), seen);
}

// Whether the only use of an array takes each element once, in order.
bool isUsedInOrder(Value array) {
  if (!array.hasOneUse())
    return false;
  Operation *user = *array.user_begin(), *op = isa<LoadOp>(user) ? user->getParentOp() : nullptr;
  if (auto sweep = dyn_cast<SweepOp>(user))
    for (EmitOp emit : sweep.getOps<EmitOp>())
      op = arrayOf(emit) == array ? emit : op;
  if (!op || !isArrayOp(op) || indicesOf(op).empty() ||
      !isa<func::FuncOp>(op->getParentOp()->getParentOp()))
    return false;
  Builder b(op->getParentOp());
  Layout layout(array);
  Shape domain = domainOf(op->getParentOp());
  domain.append(domainOf(op));
  return llvm::equal(domain, layout.sizes, [](Extent a, int64_t size) { return a == size; }) &&
         layout.squeeze(b, isa<LoadOp>(user) ? cast<LoadOp>(user).getIndices() : placeOf(op)) ==
             concat(indicesOf(op->getParentOp()), indicesOf(op));
}

// For the model, since a loop takes time only where it runs.
void markShare(scf::IfOp branch) {
  Operation *op = branch->getParentOp();
  if (!isArrayOp(op) || indicesOf(op).empty() || opsIn<scf::ForOp>(branch).empty())
    return;
  int64_t count = lengthOf(op);
  if (auto taken =
          tabulate(branch.getCondition(), indicesOf(op)[0], count, count / SampledPlaces | 1))
    branch->setAttr(ShareAttr, Builder(op).getDenseI64ArrayAttr(
                                   {llvm::count(*taken, 1), int64_t(taken->size())}));
}

void markSafeArithmetic(func::FuncOp kernel) {
  // Lanes beyond the end of a line go a little past the range that the analysis assumes.
  constexpr Bound Safe = 0x1p48L;
  kernel.walk([](Operation *op) {
    if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) &&
        op->getResult(0).getType().isInteger(64) &&
        llvm::all_of(concat(op->getOperands(), op->getResults()),
                     [](Value value) { return localRangeOf(value).isWithin(-Safe, Safe); }))
      op->setAttr("overflowFlags", arith::IntegerOverflowFlagsAttr::get(
                                       op->getContext(), arith::IntegerOverflowFlags::nsw));
  });
}

struct Stage : impl::StageBase<Stage> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    namePorts(kernel);
    for (AllocOp alloc : opsIn<AllocOp>(kernel))
      place(alloc);
    for (Value port : kernel.getArguments())
      if (portField(port, "mode") == "axis" && !isUsedInOrder(port))
        bufferStream(port);
    for (auto [number, sweep] : llvm::enumerate(opsIn<SweepOp>(kernel)))
      stage(sweep, number);
    for (LoadOp load : loadsIn(kernel))
      markReach(load);
    kernel.walk(markShare);
    markSafeArithmetic(kernel);
  }

  void namePorts(func::FuncOp kernel) {
    Operation *module = kernel->getParentOp();
    allOnChip = module->hasAttr(OnChipAttr);
    if (auto name = module->getAttrOfType<StringAttr>("hls.name"))
      kernel.setName(name);
    if (auto ports = module->getAttrOfType<ArrayAttr>("hls.arguments"))
      for (auto [number, port] : llvm::enumerate(ports))
        kernel.setArgAttr(number, PortAttr, port);
  }

  Value place(AllocOp alloc) {
    Layout layout(alloc);
    if (allOnChip || layout.bytes() <= SmallBytes ||
        (layout.rows() == 1 && layout.bytes() <= cacheBytes / RowShare))
      alloc->setAttr(OnChipAttr, UnitAttr::get(&getContext()));
    return alloc;
  }

  void bufferStream(Value port) {
    Block &body = getOperation().front();
    Builder b(&body.front());
    b.setLoc(getOperation().getLoc());
    Value plane = place(b.create<AllocOp>(port.getType(), ValueRange()));
    port.replaceAllUsesWith(plane);
    if (portField(port, "direction") == "in")
      return (void)copyArray(b, port, plane);
    b.setInsertionPoint(body.getTerminator());
    copyArray(b, plane, port);
  }

  void stage(SweepOp sweep, size_t number) {
    auto option = [&](ArrayRef<int64_t> values, int64_t otherwise) {
      return values.empty() ? otherwise : values[std::min(number, values.size() - 1)];
    };
    unrollShortLoops(sweep);
    int64_t strip = separateTransfers(sweep, option(strips, 32), cacheBytes);
    removeCopies(sweep);
    OpBuilder b(sweep);
    sweep->setAttr(SweepAttr, b.getI64IntegerAttr(number));
    sweep->setAttr(StripAttr, b.getI64IntegerAttr(strip));
    sweep->setAttr(LanesAttr, b.getI64IntegerAttr(lanesFor(sweep, option(lanes, 1), strip)));
    separateReaders(sweep, number);
  }

  // One process may read a memory, and on the chip no other may write it. Others get a copy.
  void separateReaders(SweepOp sweep, size_t number) {
    llvm::MapVector<std::pair<Value, Operation *>, SmallVector<LoadOp>> readers;
    for (LoadOp load : loadsIn(sweep))
      if (Operation *op = enclosingArrayOp(load); !isTensor(load.getSource()))
        readers[{load.getSource(), transferOf(op).empty() ? op : nullptr}].push_back(load);
    DenseSet<Value> taken;
    for (auto &[reader, loads] : readers) {
      auto [array, direct] = reader;
      bool isSafe = llvm::all_of(sweep.getOps<EmitOp>(), [&](EmitOp emit) {
        return arrayOf(emit) != array ||
               (!direct && !isOnChip(array) && llvm::all_of(loads, [&](LoadOp load) {
                 return mayOverwrite(emit, cast<MapOp>(load->getParentOp()));
               }));
      });
      if (portField(array, "mode") == "rom" || !Layout(array).bytes() ||
          (isSafe && taken.insert(array).second))
        continue;
      Builder b(sweep);
      Value copy = place(b.create<AllocOp>(array.getType(), ValueRange()));
      stage(copyArray(b, array, copy), number);
      for (LoadOp load : loads)
        load.getSourceMutable().set(copy);
    }
  }

  void markReach(LoadOp load) {
    if (!isTensor(load.getSource()) || load.getIndices().empty() ||
        transferOf(load.getSource().getDefiningOp()) == "table")
      return;
    Operation *op = enclosingArrayOp(load);
    Reach reach = reachOf(load.getIndices()[0], load.getSource().getType().getNumElements(),
                          indicesOf(op).empty() ? Value() : indicesOf(op)[0], lengthOf(op));
    load->setAttr(ReachAttr, DenseI64ArrayAttr::get(&getContext(), {reach.least, reach.most}));
  }

  bool allOnChip = false;
};

} // namespace
} // namespace sar::hls
