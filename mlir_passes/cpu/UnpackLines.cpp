// A vector cannot be read from stores that are still on their way to the cache, and has to wait for
// them. So where a serial loop sums or updates as many samples as an argument says, as a recursive
// filter does, it takes them one by one if they turn out few.
#include "Passes.h"
#include "cpu/Corners.h"
#include "cpu/Counts.h"
#include "cpu/Schedule.h"
#include "support/Analysis.h"
#include "support/Combine.h"

namespace sar {
#define GEN_PASS_DEF_UNPACKLINES
#include "Passes.h.inc"

namespace {

// Up to this many samples, masks and the sum of the lanes cost more than lanes gain.
constexpr int64_t FewSamples = 6;
// The same, where the vectors would also wait for a store or be gathered.
constexpr int64_t FewSlowTerms = 24;
// Dearer samples are better off in lanes that much sooner.
constexpr int64_t CheapSample = 24;

// The length of all its lines, if `sweep` only reduces and writes them.
std::optional<Extent> lengthOf(SweepOp sweep) {
  std::optional<Extent> length;
  for (Operation &op : sweep.getBody()->without_terminator()) {
    if (isa<ReduceOp>(op) && isReduced(op.getOperand(0).getDefiningOp()))
      continue;
    if (!isa<EmitOp>(op) && !isReduced(&op))
      return std::nullopt;
    for (Extent extent : domainOf(&op))
      if (std::exchange(length, extent).value_or(extent) != extent)
        return std::nullopt;
  }
  return length;
}

// Whether the loop around it stores to what it reads.
bool isFresh(LoadOp load) {
  Operation *loop = load->getParentOfType<SweepOp>()->getParentOfType<LoopLikeOpInterface>();
  return llvm::any_of(load.getSource().getUsers(), [&](Operation *user) {
    return isa<AssignOp>(user) && loop->isAncestor(user);
  });
}

// Whether the first of `terms` has the latest store, for which the others need not wait.
bool startsWithNewest(Operation *terms) {
  return llvm::any_of(accessesOf(terms), [&](const Access &access) {
    return isFresh(access.load) && access.strideOver(indicesOf(terms)[0]).value_or(0) < 0;
  });
}

// Whether a vector of terms would wait for a store, or have to be gathered.
bool hasSlowTerms(SweepOp sweep) {
  return llvm::any_of(sweep.getOps<MapOp>(), [&](MapOp terms) {
    return llvm::any_of(loadsIn(terms), isFresh) ||
           llvm::any_of(opsIn<arith::SelectOp>(terms), countsFromEnd);
  });
}

void writeInScalars(Builder &b, SweepOp sweep, Value length) {
  auto repeat = [&](ValueRange carried, function_ref<Values(Value, ValueRange)> body) {
    return b.loop(b.index(0), length, b.index(1), carried, [&](Value index, ValueRange values) {
      index.getParentBlock()->getParentOp()->setAttr(FewTripsAttr, b.getUnitAttr());
      return body(index, values);
    });
  };
  auto copy = cast<SweepOp>(b.clone(*sweep));
  for (Operation &op : copy.getBody()->without_terminator())
    if (auto reduce = dyn_cast<ReduceOp>(op)) {
      Type type = elementOf(reduce);
      Operation *terms = reduce.getInput().getDefiningOp();
      Value total = b.join(repeat(identityOf(b, reduce.getKind(), partOf(type), partCount(type)),
                                  [&](Value index, ValueRange sum) {
                                    if (reduce.getKind() == "add" && startsWithNewest(terms))
                                      index = b.sub(b.add(length, -1), index);
                                    Value term = b.evaluate(terms, index)[0];
                                    return combine(b, reduce.getKind(), sum, b.split(term));
                                  }));
      for (LoadOp load : loadsIn(copy, reduce))
        load.replaceAllUsesWith(total), load.erase();
    } else if (auto emit = dyn_cast<EmitOp>(op)) {
      auto store = [&](ValueRange indices) {
        Values yielded = b.evaluate(emit, indices);
        b.create<AssignOp>(copy.getDests()[emit.getDest()], yielded[0],
                           ValueRange(yielded).drop_front());
        return Values();
      };
      indicesOf(emit).empty() ? store({})
                              : repeat({}, [&](Value index, ValueRange) { return store(index); });
    }
  copy.erase();
}

void unpackIfShort(SweepOp sweep) {
  Operation *loop = sweep->getParentOfType<LoopLikeOpInterface>();
  std::optional<Extent> length =
      loop && indicesOf(sweep).empty() && !canFail(sweep) ? lengthOf(sweep) : std::nullopt;
  if (!length || length->isStatic())
    return;
  int64_t cost = CheapSample;
  for (Operation &op : *sweep.getBody())
    cost = std::max(cost, costOf(&op));
  int64_t few = (hasSlowTerms(sweep) ? FewSlowTerms : FewSamples) * CheapSample / cost;
  if (few < 2)
    return;
  Builder b(sweep);
  Value count = b.size(*length), most = b.index(few);
  b.branch(
      b.less(most, count), {}, [&] { return b.clone(*sweep), Values(); },
      // With its limit in sight, a loop needs no poll.
      [&] { return writeInScalars(b, sweep, b.min(count, most)), Values(); });
  sweep.erase();
}

struct UnpackLines : impl::UnpackLinesBase<UnpackLines> {
  void runOnOperation() override { llvm::for_each(opsIn<SweepOp>(getOperation()), unpackIfShort); }
};

} // namespace
} // namespace sar
