// A loop that stays scalar pays in every iteration for what Python would do in the odd one: an edge
// of the array, an index from the end, a float that is no integer. Those leave the common path.
#include "Passes.h"
#include "cpu/Counts.h"
#include "cpu/IndexChecks.h"
#include "cpu/Memory.h"
#include "cpu/Runtime.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "support/Analysis.h"
#include "transforms/Bounds.h"
#include "transforms/Loops.h"

namespace sar {
#define GEN_PASS_DEF_TIGHTENLOOPS
#include "Passes.h.inc"

namespace {

using arith::CmpIPredicate;

// Copies of a longer body, or for fewer iterations, do not repay the time to compile them.
constexpr int64_t LongestCopiedBody = 200, LongestPeeledBody = 400, FewestTrips = 17;
// A larger array is more than the registers of AVX-512 can hold, an element in each.
constexpr int64_t MostInRegisters = 32;
// An edge is at most this share of a loop.
constexpr int64_t EdgeShare = 4;
// A body this short notices its own counter and jump, which this many copies then share. One that
// reads nothing, as a generator, has the registers for more.
constexpr int64_t LongestUnrolledBody = 30, Copies = 4;

int64_t lengthOf(scf::ForOp loop) { return opsIn<Operation *>(loop).size() - 2; }

bool isInnermost(scf::ForOp loop) {
  return opsIn<LoopLikeOpInterface>(loop).size() == 1 && opsIn<SweepOp>(loop).empty();
}

// A comparison of a loop's counter, shifted, with a constant.
struct Threshold {
  arith::CmpIOp test;
  int64_t counter; // the first for which it gives `later`
  bool later;
};

std::optional<Threshold> thresholdOf(arith::CmpIOp test, Value counter) {
  auto [left, shift] = asShifted(test.getLhs());
  std::optional<int64_t> limit = getConstantIntValue(test.getRhs());
  CmpIPredicate order = test.getPredicate();
  if (left != counter || !limit || !llvm::isInt<48>(*limit) || !llvm::isInt<48>(shift) ||
      !isSignedOrdering(order))
    return std::nullopt;
  return Threshold{test,
                   *limit - shift + (order == CmpIPredicate::sle || order == CmpIPredicate::sgt),
                   order >= CmpIPredicate::sgt};
}

// For a loop between constants. Copies of it run the iterations before `from`, and from `to` on.
void keepOnly(scf::ForOp loop, int64_t from, int64_t to) {
  int64_t first = *getConstantIntValue(loop.getLowerBound()), end = first + *tripCountOf(loop);
  Builder b(loop);
  auto copyFor = [&](int64_t low, int64_t high, ValueRange carried) {
    Values operands = concat({b.index(low), b.index(high), loop.getStep()}, carried);
    Operation *copy = b.clone(*loop);
    return copy->setOperands(operands), copy;
  };
  if (from > first)
    loop.getInitArgsMutable().assign(copyFor(first, from, loop.getInitArgs())->getResults());
  loop.setLowerBound(b.index(from)), loop.setUpperBound(b.index(to));
  if (to < end) {
    b.setInsertionPointAfter(loop);
    Operation *tail = copyFor(to, end, loop.getResults());
    for (auto [result, last] : llvm::zip(loop.getResults(), tail->getResults()))
      result.replaceAllUsesExcept(last, tail);
  }
}

// The first and last iterations get loops of their own, so that the rest need not test for them.
void peelEdges(scf::ForOp loop) {
  int64_t first = getConstantIntValue(loop.getLowerBound()).value_or(INT64_MIN),
          trips = tripCountOf(loop).value_or(0);
  if (trips < FewestTrips || !llvm::isInt<48>(first) || !llvm::isInt<48>(trips) ||
      !matchPattern(loop.getStep(), m_One()) || lengthOf(loop) > LongestPeeledBody)
    return;
  int64_t end = first + trips, from = first, to = end;
  SmallVector<std::pair<arith::CmpIOp, bool>> settled;
  for (arith::CmpIOp test : opsIn<arith::CmpIOp>(loop)) {
    std::optional<Threshold> edge = thresholdOf(test, loop.getInductionVar());
    if (edge && edge->counter <= first + trips / EdgeShare)
      from = std::max(from, edge->counter), settled.push_back({test, edge->later});
    else if (edge && edge->counter >= end - trips / EdgeShare)
      to = std::min(to, edge->counter), settled.push_back({test, !edge->later});
  }
  keepOnly(loop, from, to);
  for (auto [test, truth] : settled)
    test.replaceAllUsesWith(Builder(test).integer(test.getType(), truth));
}

// x86 converts a float that does not fit to the least integer, which is the cheaper thing to test.
void testAfterConverting(CheckOp check, DominanceInfo &dominance) {
  auto test = check.getOk().getDefiningOp<arith::CmpFOp>();
  auto size = test ? test.getLhs().getDefiningOp<math::AbsFOp>() : math::AbsFOp();
  APFloat limit(0.0);
  if (!size || test.getPredicate() != arith::CmpFPredicate::OLT ||
      !matchPattern(test.getRhs(), m_ConstantFloat(&limit)) || limit.convertToDouble() != 0x1p63)
    return;
  Value real = size.getOperand();
  auto conversions = llvm::filter_to_vector(real.getUsers(), [&](Operation *user) {
    return isa<arith::FPToSIOp>(user) && dominance.dominates(check, user);
  });
  if (conversions.empty())
    return;
  Builder b(check);
  bool isSingle = real.getType().isF32();
  Value unset = b.create<LLVM::PoisonOp>(VectorType::get(isSingle ? 4 : 2, real.getType()));
  Value whole =
      b.create<LLVM::CallIntrinsicOp>(
           b.getI64Type(),
           b.getStringAttr(isSingle ? "llvm.x86.sse.cvttss2si64" : "llvm.x86.sse2.cvttsd2si64"),
           Value(b.create<LLVM::InsertElementOp>(unset, real, b.index(0))))
          .getResult(0);
  check.getOkMutable().set(b.differ(whole, b.index(INT64_MIN)));
  for (Operation *conversion : conversions) {
    Type type = conversion->getResult(0).getType();
    conversion->getResult(0).replaceAllUsesWith(
        type.isInteger(64) ? whole : b.create<arith::TruncIOp>(type, whole));
  }
}

// In `k = int(x); if 0 <= k < n:`, only the other side has to see that x was a number.
void checkOnlyOtherwise(scf::IfOp branch) {
  auto isImplied = [&](CheckOp check) {
    auto test = check.getOk().getDefiningOp<arith::CmpIOp>();
    return test && test.getPredicate() == CmpIPredicate::ne &&
           getConstantIntValue(test.getRhs()) == INT64_MIN &&
           implies(branch.getCondition(), [&](Value part) {
             auto limit = part.getDefiningOp<arith::CmpIOp>();
             return limit && limit.getPredicate() == CmpIPredicate::sge &&
                    limit.getLhs() == test.getLhs() &&
                    getConstantIntValue(limit.getRhs()).value_or(INT64_MIN) > INT64_MIN;
           });
  };
  mlir::Builder b(branch);
  for (Operation *next = branch->getPrevNode(); Operation *op = next;) {
    next = op->getPrevNode();
    auto load = dyn_cast<LoadOp>(op);
    if (auto check = dyn_cast<CheckOp>(op); check && isImplied(check)) {
      scf::IfOp::ensureTerminator(branch.getElseRegion(), b, branch.getLoc());
      check->moveBefore(&branch.elseBlock()->front());
    } else if (load ? !isAlwaysValid(load.getSource(), load.getIndices())
                    : !isHarmless(op) && !isa<LLVM::CallIntrinsicOp>(op)) {
      return;
    }
  }
}

// Data decides such a branch, often at random. So both sides run, and the other one stores nowhere.
void appendWithoutBranching(scf::IfOp branch) {
  AssignOp assign = opsIn<AssignOp>(branch).front();
  Builder b(assign);
  Value buffer = assign.getBuffer(), condition = branch.getCondition();
  Value here = advance(b, addressOf(b, buffer),
                       b.mul(offsetOf(b, buffer, assign.getIndices()), bytesOf(elementOf(buffer))));
  Value nowhere = reserveOnStack(branch, bytesOf(elementOf(buffer)));
  if (assign->getBlock() != branch.thenBlock())
    std::swap(here, nowhere);
  write(b, assign.getValue(), opaque(b, b.create<LLVM::SelectOp>(condition, here, nowhere)),
        b.index(0));
  assign.erase();
  SmallVector<CheckOp> checks = opsIn<CheckOp>(branch);
  Values tests =
      llvm::map_to_vector<4>(checks, [](CheckOp check) -> Value { return check.getOk(); });
  runBothSidesAndChoose(branch);
  // Or LLVM would branch on the condition first, to see whether a check applies.
  for (auto [check, test] : llvm::zip(checks, tests)) {
    if (check.getDetails().size() == 2) // an index, for which `expectInRange` does better
      continue;
    Builder at(check);
    at.when(at.create<LLVM::ExpectOp>(at.invert(test), at.integer(at.getI1Type(), 0)),
            [&] { at.clone(*check); });
    check.erase();
  }
}

// What a branch that stays one chooses need not wait for its test, once that has been predicted.
void takeInChoices(scf::IfOp branch) {
  Block *block = branch->getBlock();
  SmallVector<arith::SelectOp> choices;
  Values sides[2];
  for (arith::SelectOp choice : block->getOps<arith::SelectOp>())
    if (choice.getCondition() == branch.getCondition() && choice->isBeforeInBlock(branch) &&
        llvm::all_of(choice->getUsers(), [&](Operation *user) {
          return branch->isBeforeInBlock(block->findAncestorOpInBlock(*user));
        })) {
      choices.push_back(choice);
      sides[0].push_back(choice.getTrueValue()), sides[1].push_back(choice.getFalseValue());
    }
  if (choices.empty())
    return;
  mlir::Builder b(branch);
  scf::IfOp::ensureTerminator(branch.getElseRegion(), b, branch.getLoc());
  branch = yieldAlso(branch, sides);
  for (auto [choice, result] : llvm::zip(choices, branch.getResults().take_back(choices.size())))
    choice.replaceAllUsesWith(result);
}

// `end` is where a running sum goes for the next iteration.
void freeOrderOf(Value sum, OpOperand &end) {
  if (auto joined = end.get().getDefiningOp<complex::CreateOp>()) {
    if (joined->hasOneUse() &&
        llvm::all_of(sum.getUsers(), llvm::IsaPred<complex::ReOp, complex::ImOp>))
      for (Operation *part : sum.getUsers())
        freeOrderOf(part->getResult(0), joined->getOpOperand(isa<complex::ImOp>(part)));
    return;
  }
  if (!onlyAddsTo(sum, end))
    return;
  SetVector<Operation *> steps(llvm::from_range, sum.getUsers());
  for (size_t next = 0; next < steps.size(); ++next) {
    if (isa<arith::AddFOp, arith::SubFOp>(steps[next]))
      steps[next]->setAttr("fastmath", arith::FastMathFlagsAttr::get(
                                           sum.getContext(), arith::FastMathFlags::reassoc));
    steps.insert_range(steps[next]->getUsers());
  }
}

// As in a sweep, terms may be added in any order, so that LLVM can give each lane a sum.
void freeOrderOfSums(scf::ForOp loop) {
  for (BlockArgument sum : loop.getRegionIterArgs())
    freeOrderOf(sum, *loop.getTiedLoopYieldedValue(sum));
  for (AssignOp store : loop.getOps<AssignOp>())
    for (LoadOp load : loadsIn(loop, store.getBuffer()))
      if (sameValues(load.getIndices(), store.getIndices()))
        freeOrderOf(load, store.getValueMutable());
}

// LLVM takes the scatters of AVX-512 to be quicker than such stores, which they are not.
bool storesDownColumn(scf::ForOp loop) {
  return llvm::any_of(opsIn<AssignOp>(loop), [&](AssignOp store) {
    return isInOneColumn(store->getOperand(0), store.getIndices(), loop) &&
           !llvm::all_of(store.getIndices(), [&](Value index) { return isOutside(index, loop); });
  });
}

// The request, even for one copy, also tells the code generator that lanes may be worth a try.
void unroll(scf::ForOp loop, int count) {
  mlir::Builder b(loop);
  LLVM::LoopVectorizeAttr lanes;
  if (storesDownColumn(loop))
    lanes = LLVM::LoopVectorizeAttr::get(b.getContext(), /*disable=*/b.getBoolAttr(true), {}, {},
                                         {}, {}, {}, {});
  auto copies =
      LLVM::LoopUnrollAttr::get(b.getContext(), {}, b.getI32IntegerAttr(count), {}, {}, {}, {}, {});
  loop->setAttr("loop_annotation",
                LLVM::LoopAnnotationAttr::get(b.getContext(), {}, lanes, {}, copies, {}, {}, {}, {},
                                              {}, {}, {}, {}, {}, {}, {}));
}

// LLVM computes each copy's state straight from the first one's, unless an exit lies between them.
// If the state is multiplied, that is all that the next pass has to wait for.
void unrollGenerator(scf::ForOp loop) {
  bool multiplies = llvm::any_of(loop.getRegionIterArgs(), [](Value state) {
    return llvm::any_of(state.getUsers(), llvm::IsaPred<arith::MulIOp>);
  });
  int64_t trips = *tripCountOf(loop), count = (multiplies ? 4 : 2) * Copies;
  if (matchPattern(loop.getLowerBound(), m_Zero()) && matchPattern(loop.getStep(), m_One()))
    keepOnly(loop, 0, trips - trips % count);
  unroll(loop, count);
}

// A short delay line that shifts for each sample is best in registers, which takes constant places.
// As a loop it would become a `memmove`, whose wide loads wait for the store of the last sample.
bool writeOutShift(scf::ForOp loop) {
  int64_t trips = tripCountOf(loop).value_or(0);
  auto stores = llvm::to_vector(loop.getOps<AssignOp>());
  if (!trips || trips >= FewestTrips || lengthOf(loop) > LongestUnrolledBody ||
      stores.size() != 1 || loop.getNumResults() || canFail(loop) ||
      !loop->getParentOfType<LoopLikeOpInterface>())
    return false;
  Value line = stores[0]->getOperand(0);
  if (estimateCount(shapeOf(line)) > MostInRegisters || loadsIn(loop, line).empty())
    return false;
  Builder b(loop);
  for (int64_t trip : llvm::seq(trips))
    b.evaluate(loop, b.add(loop.getLowerBound(), b.mul(loop.getStep(), trip)));
  loop.erase();
  return true;
}

template <typename Op> SmallVector<Op> scalarOpsIn(ModuleOp module) {
  return llvm::filter_to_vector(opsIn<Op>(module), [](Op op) {
    return !op->template getParentOfType<SweepOp>() && !op->template getParentOfType<LanesOp>();
  });
}

struct TightenLoops : impl::TightenLoopsBase<TightenLoops> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<LLVM::LLVMDialect>();
  }

  void runOnOperation() override {
    for (scf::ForOp loop :
         llvm::filter_to_vector(scalarOpsIn<scf::ForOp>(getOperation()), isInnermost)) {
      if (writeOutShift(loop))
        continue;
      peelEdges(loop);
      if (loop->hasAttr(FewTripsAttr) || tripCountOf(loop).value_or(FewestTrips) < FewestTrips)
        continue;
      if (scf::ForOp copy = lengthOf(loop) <= LongestCopiedBody ? uncheckedCopyOf(loop) : nullptr)
        loop = copy;
      if (!canFail(loop))
        freeOrderOfSums(loop);
      if (lengthOf(loop) <= LongestUnrolledBody)
        loadsIn(loop).empty() && tripCountOf(loop) ? unrollGenerator(loop) : unroll(loop, Copies);
      else if (lengthOf(loop) <= LongestCopiedBody && !canFail(loop))
        unroll(loop, 1);
    }
    for (scf::IfOp branch : scalarOpsIn<scf::IfOp>(getOperation()))
      if (branch->getParentOfType<LoopLikeOpInterface>() && !opsIn<AssignOp>(branch).empty())
        (isBetterWithoutBranch(branch) ? appendWithoutBranching : takeInChoices)(branch);
    DominanceInfo dominance;
    for (CheckOp check : scalarOpsIn<CheckOp>(getOperation()))
      if (check->getParentOfType<LoopLikeOpInterface>()) {
        testAfterConverting(check, dominance);
        expectInRange(check, dominance);
      }
    llvm::for_each(scalarOpsIn<scf::IfOp>(getOperation()), checkOnlyOtherwise);
  }
};

} // namespace
} // namespace sar
