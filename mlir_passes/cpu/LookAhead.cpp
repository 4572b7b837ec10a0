#include "cpu/LookAhead.h"

#include "support/Analysis.h"

#include "llvm/ADT/TypeSwitch.h"

namespace sar {
namespace {

// In cycles. Shorter stages overlap better, but each adds a copy of those before it to the code.
constexpr int64_t ShortestStage = 8, LongestStage = 28;
constexpr int MostCuts = 3;
// What passes between two stages takes registers from both. In bytes for each lane.
constexpr int64_t MostCarried = 32;
// A body with more ops than this has enough to do while it waits.
constexpr size_t LongestBody = 400;

bool makesIndex(Operation *op) {
  return isa<arith::FPToSIOp, arith::ExtSIOp, arith::ExtUIOp>(op) &&
         op->getResult(0).getType().isInteger(64);
}

// Whether `op` is only part of the guard of a conversion to 32 bits.
bool guardsNarrowing(Operation *op) {
  while (isa<math::AbsFOp, arith::CmpFOp, arith::SelectOp>(op) && op->hasOneUse())
    op = *op->user_begin();
  return isa<arith::FPToSIOp>(op) && !makesIndex(op);
}

int64_t cyclesOf(Operation *op) {
  constexpr int64_t Arithmetic = 4, Division = 14, LookUp = 30;
  if (makesIndex(op) && llvm::any_of(dependentsOf(op->getResult(0)),
                                     [](Value later) { return later.getDefiningOp<ReadOp>(); }))
    return LookUp;
  return TypeSwitch<Operation *, int64_t>(op)
      .Case<complex::CreateOp, complex::ReOp, complex::ImOp, arith::BitcastOp, arith::NegFOp>(
          [](auto) { return 0; })
      .Case<arith::DivFOp, math::SqrtOp>([&](auto) { return Division; })
      .Case([&](arith::FPToSIOp) { return Arithmetic; })
      .Default([&](auto) {
        return llvm::any_of(op->getResultTypes(), llvm::IsaPred<FloatType>) ? Arithmetic : 0;
      });
}

// What the vectoriser makes an index from must stay in its sight, and a call would spill all that
// is carried.
bool isStraight(Operation *op) {
  if (makesIndex(op))
    return false;
  if (isa<math::AbsFOp, arith::CmpFOp>(op))
    return guardsNarrowing(op);
  if (isa<math::MathDialect>(op->getDialect()))
    return isa<math::FmaOp, math::SqrtOp, math::FloorOp, math::RoundEvenOp>(op);
  if (isa<ReadOp>(op))
    return isa<FloatType, ComplexType>(op->getResult(0).getType()) ||
           op->getResult(0).getType().isInteger(32);
  return isHarmless(op) && !isa<arith::RemFOp>(op);
}

// The ops that run early, and those of their results that the others need.
struct Cut {
  SmallVector<Operation *> early;
  SmallVector<Value> carried;
  int64_t bytes = 0;
};

class Chains {
public:
  Chains(scf::ForOp loop, Value lane) : body(*loop.getBody()) {
    DenseSet<Value> varying{lane};
    for (Operation &op : body) {
      auto inputs = op.getOperands();
      if (!isStraight(&op) || !llvm::all_of(inputs, [&](Value input) {
            return input == loop.getInductionVar() || loop.isDefinedOutsideOfLoop(input) ||
                   before.contains(input.getDefiningOp());
          }))
        continue;
      int64_t ready = 0;
      for (Value input : inputs)
        ready = std::max(ready, before.lookup(input.getDefiningOp()));
      bool varies = llvm::any_of(inputs, [&](Value input) { return varying.contains(input); });
      if (varies)
        varying.insert_range(op.getResults());
      before[&op] = varies && !isa<ReadOp>(op) ? ready + cyclesOf(&op) : 0;
    }
    for (Operation &op : llvm::reverse(body)) {
      int64_t longest = 0;
      for (Operation *user : usersOf(&op))
        longest = std::max(longest, cyclesOf(user) + after.lookup(user));
      after[&op] = longest;
    }
  }

  // Of the cuts that leave a stage behind them, the one that carries least.
  std::optional<Cut> bestCut() const {
    std::optional<Cut> best;
    for (int64_t cycles = LongestStage; cycles >= ShortestStage; cycles -= 4)
      if (Cut cut = cutAt(cycles); isWorthIt(cut) && (!best || cut.bytes < best->bytes))
        best = cut;
    return best;
  }

private:
  SmallVector<Operation *> usersOf(Operation *op) const {
    return llvm::map_to_vector(op->getUsers(),
                               [&](Operation *user) { return body.findAncestorOpInBlock(*user); });
  }

  // Reads and index arithmetic take no time, and are repeated rather than carried.
  Cut cutAt(int64_t cycles) const {
    DenseSet<Operation *> early;
    for (Operation &op : body)
      if (before.contains(&op) && after.lookup(&op) >= cycles)
        early.insert(&op);
    auto isEarly = [&](Operation *op) { return early.contains(op); };
    auto isCarried = [&](Operation *op) {
      return before.lookup(op) && !llvm::all_of(usersOf(op), isEarly);
    };
    // What soon follows from values that are carried anyway need not be.
    for (Operation &op : llvm::reverse(body))
      if (cyclesOf(&op) < ShortestStage && llvm::none_of(usersOf(&op), isEarly) &&
          llvm::all_of(op.getOperands(), [&](Value input) {
            return !before.lookup(input.getDefiningOp()) || isCarried(input.getDefiningOp());
          }))
        early.erase(&op);
    Cut cut;
    for (Operation *op : llvm::make_filter_range(llvm::make_pointer_range(body), isEarly)) {
      cut.early.push_back(op);
      if (isCarried(op)) {
        cut.carried.push_back(op->getResult(0));
        cut.bytes += bytesOf(op->getResult(0).getType());
      }
    }
    return cut;
  }

  bool isWorthIt(const Cut &cut) const {
    return cut.bytes <= MostCarried && llvm::any_of(cut.carried, [&](Value value) {
             int64_t saved = before.lookup(value.getDefiningOp());
             return saved >= ShortestStage &&
                    saved + after.lookup(value.getDefiningOp()) > LongestStage;
           });
  }

  Block &body;
  // The longest chain up to the result of an op that could run early, and from that of any op on.
  DenseMap<Operation *, int64_t> before, after;
};

scf::ForOp runEarly(scf::ForOp loop, const Cut &cut) {
  auto eraseUnused = [](ArrayRef<Operation *> ops, ValueRange kept) {
    for (Operation *op : llvm::reverse(ops))
      if (op->use_empty() && !llvm::is_contained(kept, op->getResult(0)))
        op->erase();
  };
  auto computeAt = [&](Builder b, Value counter) {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), counter);
    auto copies =
        llvm::map_to_vector(cut.early, [&](Operation *op) { return b.clone(*op, mapping); });
    auto carried = llvm::map_to_vector(cut.carried, [&](Value x) { return mapping.lookup(x); });
    eraseUnused(copies, carried);
    return carried;
  };
  // In a block of its own, or a wrong guess about its indices would cost the whole loop its
  // guesses.
  Builder b(loop);
  auto first = b.create<scf::ExecuteRegionOp>(ValueRange(cut.carried).getTypes());
  b.createBlock(&first.getRegion());
  b.create<scf::YieldOp>(computeAt(b, loop.getLowerBound()));
  Builder top(&loop.getBody()->front());
  Value following = top.min(top.add(loop.getInductionVar(), 1), top.add(loop.getUpperBound(), -1));
  SmallVector<Value> next = computeAt(top, following);

  IRRewriter rewriter(loop);
  auto longer = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
      rewriter, first.getResults(), false,
      [&](OpBuilder &, Location, ArrayRef<BlockArgument>) { return next; }));
  rewriter.replaceAllUsesWith(cut.carried, longer.getRegionIterArgs().take_back(next.size()));
  eraseUnused(cut.early, {});
  return longer;
}

} // namespace

scf::ForOp lookAhead(scf::ForOp loop, Value lane) {
  if (loop.getBody()->getOperations().size() > LongestBody)
    return loop;
  for (int cuts = 0; cuts < MostCuts; ++cuts) {
    std::optional<Cut> cut = Chains(loop, lane).bestCut();
    if (!cut)
      break;
    loop = runEarly(loop, *cut);
  }
  return loop;
}

} // namespace sar
