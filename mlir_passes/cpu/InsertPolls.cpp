// Lets a kernel be stopped. Each thread counts down the ops that it runs, in a register, and asks
// the runtime when none are left. Short loops are charged as a whole, and tight ones chunk by
// chunk, so the innermost code is untouched.
#include "Passes.h"
#include "cpu/Memory.h"
#include "cpu/Runtime.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "support/Analysis.h"
#include "transforms/Loops.h"

namespace sar {
#define GEN_PASS_DEF_INSERTPOLLS
#include "Passes.h.inc"

namespace {

// Ops between polls. A poll costs as much as a hundred, and these take under 0.1 s even if each
// misses the caches.
constexpr int64_t Budget = 1 << 19;
// A leaf kernel, a callback or a threaded region is of unknown length.
constexpr int64_t CallOps = Budget / 32;
// A loop with a body this long does not notice a countdown in each iteration.
constexpr int64_t LongBodyOps = 256;
// A kernel with fewer is over in tens of microseconds, and notices the cost of releasing the GIL.
constexpr int64_t BriefOps = Budget / 4;
// What it takes to start a loop in chunks, even an empty one.
constexpr int64_t ChunkOps = 8;

// The most by which `value` can exceed `base`, or 0 if that is null, where its form shows it.
std::optional<int64_t> mostAbove(Value value, Value base) {
  if (auto min = value.getDefiningOp<arith::MinSIOp>()) {
    std::optional<int64_t> most = mostAbove(min.getLhs(), base);
    return most ? most : mostAbove(min.getRhs(), base);
  }
  if (base && getConstantIntValue(base).value_or(-1) < 0) {
    auto add = value.getDefiningOp<arith::AddIOp>();
    return add && add.getLhs() == base ? getConstantIntValue(add.getRhs()) : std::nullopt;
  }
  if (auto quotient = value.getDefiningOp<arith::DivUIOp>())
    return mostAbove(quotient.getLhs(), {});
  return getConstantIntValue(value);
}

// Polls the loops that one thread runs in a function, or in a threaded region.
class Poller {
public:
  explicit Poller(Region &region) : entry(region.front()) { uncharged = pollIn(region); }

  bool isBrief() const { return !left && !callsOut && uncharged < BriefOps; }

private:
  // These return the ops that are left for an enclosing loop to charge.
  int64_t pollIn(Region &region) {
    int64_t ops = 0;
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(region.getOps())))
      ops += pollIn(op);
    return ops;
  }

  int64_t pollIn(Operation *op) {
    if (auto parallel = dyn_cast<omp::ParallelOp>(op))
      Poller threads(parallel.getRegion());
    auto call = dyn_cast<LLVM::CallOp>(op);
    StringRef callee = call ? call.getCallee().value_or("") : "";
    if (callee == "sar_callback") // which needs the GIL anyway
      return CallOps;
    if (isa<omp::ParallelOp, func::CallOp>(op) || isLeafKernel(callee))
      return callsOut = true, CallOps;
    int64_t ops = 1;
    for (Region &region : op->getRegions())
      ops += pollIn(region);
    if (auto loop = dyn_cast<scf::ForOp>(op))
      return pollLoop(loop, ops);
    if (auto loop = dyn_cast<scf::WhileOp>(op)) {
      if (int64_t trips = mostTripsOf(loop).value_or(Budget); trips < Budget / ops)
        return ops * trips;
      // At the start, so that LLVM can branch on each part of the loop's condition as it comes.
      Builder b(&loop.getAfterBody()->front());
      charge(b, b.index(ops));
    }
    return ops;
  }

  static bool isLeafKernel(StringRef callee) {
    return llvm::any_of(ArrayRef{"sar_fft", "sar_sort", "sar_argsort"},
                        [&](StringRef start) { return callee.starts_with(start); });
  }

  int64_t pollLoop(scf::ForOp loop, int64_t ops) {
    std::optional<int64_t> step = getConstantIntValue(loop.getStep());
    std::optional<int64_t> span = mostAbove(loop.getUpperBound(), loop.getLowerBound());
    if (step && span && *span / *step < Budget / ops)
      return ops * (std::max<int64_t>(*span, 0) / *step + 1);
    if (!step || *step >= Budget || ops >= LongBodyOps) {
      Builder b(loop.getBody()->getTerminator());
      return charge(b, b.index(ops)), 1;
    }
    chargeInChunks(loop, *step, ops);
    return ChunkOps;
  }

  // A whole chunk spends the budget, so only a poll need ask whether there is another.
  void chargeInChunks(scf::ForOp loop, int64_t step, int64_t ops) {
    Builder b(loop);
    int64_t perUnit = llvm::divideCeil(ops, step);
    Value chunk = b.index((Budget / (perUnit * step) + 1) * step), end = loop.getUpperBound();
    Values results = b.loopWhile(
        concat(loop.getLowerBound(), loop.getInitArgs()),
        [&](ValueRange state) {
          Value rest = b.sub(b.create<arith::MaxSIOp>(end, state[0]), state[0]);
          Value length = b.create<arith::MinUIOp>(rest, chunk);
          // A branch, so that the end of a short loop does not wait for that arithmetic.
          Value last = b.branch(
              b.create<LLVM::ExpectOp>(b.differ(length, rest), b.integer(b.getI1Type(), 0)),
              end.getType(), [&] { return Values{opaque(b, b.add(state[0], chunk))}; },
              [&] { return Values{end}; })[0];
          auto inner = cast<scf::ForOp>(b.cloneWithoutRegions(*loop.getOperation()));
          inner.getRegion().takeBody(loop.getRegion());
          inner->setOperands(concat({state[0], last, loop.getStep()}, state.drop_front()));
          Value hasPolled = charge(b, b.mul(length, perUnit));
          return concat({b.both(hasPolled, b.less(last, end)), last}, inner.getResults());
        },
        [](ValueRange state) { return Values(state); });
    loop.replaceAllUsesWith(ValueRange(results).drop_front());
    loop.erase();
  }

  // Returns whether that spent the budget.
  Value charge(Builder &b, Value ops) {
    if (!left) {
      left = reserveOnStack(entry.getParentOp(), b.getI64Type());
      Builder start(left.getDefiningOp()->getNextNode());
      start.create<LLVM::StoreOp>(start.index(Budget), left);
    }
    Value rest = b.sub(b.create<LLVM::LoadOp>(b.getI64Type(), left), ops);
    b.create<LLVM::StoreOp>(rest, left);
    Value isSpent = b.less(rest, b.index(0));
    b.when(b.create<LLVM::ExpectOp>(isSpent, b.integer(b.getI1Type(), 0)), [&] {
      b.create<LLVM::StoreOp>(b.index(Budget), left);
      Value stops = callRuntime(b, "sar_poll", b.getI64Type());
      b.create<CheckOp>(b.equal(stops, b.index(0)), ValueRange(), 0);
    });
    return isSpent;
  }

  Block &entry;
  Value left; // points to what remains of the budget
  int64_t uncharged = 0;
  bool callsOut = false; // to code of unknown length
};

struct InsertPolls : impl::InsertPollsBase<InsertPolls> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<LLVM::LLVMDialect>();
  }

  void runOnOperation() override {
    for (func::FuncOp kernel : opsIn<func::FuncOp>(getOperation()))
      if (Poller(kernel.getBody()).isBrief() && kernel.isPublic())
        kernel->setAttr("passthrough", mlir::Builder(kernel).getStrArrayAttr({"sar-brief"}));
  }
};

} // namespace
} // namespace sar
