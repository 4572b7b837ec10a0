// Each sweep becomes a dataflow region, and each check a code in the port `status`.
#include "hls/Network.h"
#include "hls/Passes.h"
#include "support/Analysis.h"

namespace sar::hls {
#define GEN_PASS_DEF_BUILDDATAFLOW
#include "HlsPasses.h.inc"

namespace {

void store(Hardware &b, Value failure, Values fields) {
  fields.resize(FailureFields, b.index(0));
  for (auto [number, field] : llvm::enumerate(fields))
    b.create<AssignOp>(failure, field, b.index(number));
}

Values fieldsOf(Hardware &b, CheckOp check) {
  return concat(b.index(check.getId()), check.getDetails());
}

Values fieldsOf(Hardware &b, Value failure) {
  return llvm::map_to_vector<4>(llvm::seq(FailureFields),
                                [&](int64_t k) { return b.lane(failure, k); });
}

// A process cannot stop, or its neighbours would hang. It keeps its first failure until it ends.
Value recordFailures(ProcessOp process) {
  Hardware b(process->getParentOp());
  Value failure = b.buffer("failure", "registers", FailureFields, b.getI64Type());
  b.setInsertionPointToStart(process.getBody());
  Value first = b.buffer("first_failure", "registers", FailureFields, b.getI64Type());
  for (CheckOp check : opsIn<CheckOp>(process)) {
    b.setInsertionPoint(check);
    b.when(b.both(b.invert(check.getOk()), b.equal(b.lane(first, 0), b.index(0))),
           [&] { store(b, first, fieldsOf(b, check)); });
    check.erase();
  }
  b.setInsertionPointToEnd(process.getBody());
  store(b, failure, fieldsOf(b, first));
  return failure;
}

void stopIf(Hardware &b, Value hasFailed, Value status, function_ref<Values()> fields) {
  b.when(hasFailed, [&] {
    store(b, status, fields());
    b.create<StopOp>();
  });
}

void build(SweepOp sweep, Memories &memories, int64_t cacheBytes) {
  Network network(sweep, memories, cacheBytes);
  buildReaders(network);
  for (Operation &op : *sweep.getBody()) {
    network.b.setLoc(op.getLoc());
    if (isLineOp(&op))
      buildLineOp(network, &op);
    else if (isa<MapOp>(op) && transferOf(&op).empty())
      buildMap(network, cast<MapOp>(op));
  }
  buildWriters(network);

  Hardware b(sweep);
  for (ProcessOp process : network.region.getOps<ProcessOp>())
    if (canFail(process)) {
      Value failure = recordFailures(process);
      stopIf(b, b.differ(b.lane(failure, 0), b.index(0)), memories.status,
             [&] { return fieldsOf(b, failure); });
    }
  if (network.region.getBody()->empty())
    network.region.erase();
  sweep.erase();
}

struct BuildDataflow : impl::BuildDataflowBase<BuildDataflow> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    Memories memories(kernel);
    Hardware b(&kernel.front().front());
    store(b, memories.status, {});
    for (SweepOp sweep : opsIn<SweepOp>(kernel))
      build(sweep, memories, cacheBytes);
    for (CheckOp check : opsIn<CheckOp>(kernel)) {
      b.setInsertionPoint(check);
      stopIf(b, b.invert(check.getOk()), memories.status, [&] { return fieldsOf(b, check); });
      check.erase();
    }
    memories.finish();
  }
};

} // namespace
} // namespace sar::hls
