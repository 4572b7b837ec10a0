// A raised loop checks all of its data, as for `int(x)` or `table[k]`, in a sweep of its own, which
// repeats reads and arithmetic. Those checks move into the sweep that does the work. That is made
// safe for any data, so it does not matter which sample is checked beside which.
#include "Passes.h"
#include "cpu/Ownership.h"
#include "cpu/Siblings.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "support/Analysis.h"
#include "transforms/Bounds.h"

namespace sar {
#define GEN_PASS_DEF_SHARECHECKS
#include "Passes.h.inc"

namespace {

// What depends on a sample, or on a float, from `first` to `last`.
DenseSet<Value> dataIn(Operation *first, Operation *last) {
  Values sources;
  for (Operation &outer : llvm::make_range(first->getIterator(), std::next(last->getIterator())))
    outer.walk([&](Operation *op) {
      if (isa<LoadOp>(op) || llvm::any_of(op->getOperandTypes(), llvm::IsaPred<FloatType>))
        llvm::append_range(sources, op->getResults());
    });
  return dependentsOf(sources);
}

// The tests that the checks of `sweep` join. The premise of an implication is no test.
Values testsIn(SweepOp sweep) {
  SetVector<Value> flags;
  for (CheckOp check : opsIn<CheckOp>(sweep)) {
    auto branch = dyn_cast<scf::IfOp>(check->getParentOp());
    bool isForced = branch && matchPattern(check.getOk(), m_Zero());
    flags.insert(isForced ? branch.getCondition() : check.getOk());
  }
  Values tests;
  for (size_t next = 0; next < flags.size(); ++next) {
    Operation *op = flags[next].getDefiningOp();
    bool hasPremise =
        isa_and_nonnull<arith::SelectOp>(op) && matchPattern(op->getOperand(2), m_One());
    if (!isa_and_nonnull<arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::SelectOp>(op))
      tests.push_back(flags[next]);
    else
      for (Value part : op->getOperands().drop_front(hasPremise))
        if (!getConstantIntValue(part))
          flags.insert(part);
  }
  return tests;
}

// The one step of `sweep`, if that only checks data.
MapOp checksOfData(SweepOp sweep) {
  auto steps = llvm::filter_to_vector(opsIn<Operation *>(sweep), isArrayOp);
  if (steps.size() != 1 || !isa<MapOp>(steps[0]) || !canFail(sweep))
    return {};
  DenseSet<Value> data = dataIn(sweep, sweep);
  bool isOfData = llvm::all_of(testsIn(sweep), [&](Value test) {
    return data.contains(test) && !test.getDefiningOp<scf::IfOp>();
  });
  return isOfData ? cast<MapOp>(steps[0]) : MapOp();
}

// Whether such checks may guard an index that is not made of data. They do if data only chooses
// it, or the length of its slice, as in `x[: n[i]][i + 1]`.
bool mayGuardAnyIndex(SweepOp checks) {
  DenseSet<Value> data = dataIn(checks, checks);
  Values choices;
  for (Operation *op : opsIn<Operation *>(checks))
    if (isa<arith::SelectOp, arith::MinSIOp, arith::MaxSIOp, arith::MinUIOp, arith::MaxUIOp,
            scf::IfOp, LoopLikeOpInterface>(op)) {
      llvm::append_range(choices, op->getResults());
      for (Region &region : op->getRegions())
        llvm::append_range(choices, region.getArguments());
    }
  llvm::erase_if(choices, [&](Value x) { return !data.contains(x) || x.getType().isInteger(1); });
  DenseSet<Value> chosen = dependentsOf(choices);
  return llvm::any_of(testsIn(checks), [&](Value test) {
    auto comparison = test.getDefiningOp<arith::CmpIOp>();
    return comparison && llvm::any_of(comparison->getOperands(), [&](Value side) {
             return data.contains(side) ? chosen.contains(side) : !getConstantIntValue(side);
           });
  });
}

// The indices that data could lead out of their arrays, each with the last place on its axis.
using Strays = SmallVector<std::pair<OpOperand *, int64_t>>;

// None unless `op` ends, and stays within its arrays, for any `data` once those are clamped.
// Other indices are taken to be in range, unless it `doubtsAll`.
std::optional<Strays> straysIn(Operation *op, const DenseSet<Value> &data, bool doubtsAll = false) {
  auto isFixed = [&](ValueRange values) {
    return llvm::none_of(values, [&](Value value) { return data.contains(value); });
  };
  Strays strays;
  Bounds bounds;
  auto canClamp = [&](LoadOp load) {
    for (auto [index, extent] : llvm::zip(load.getIndicesMutable(), shapeOf(load.getSource()))) {
      if (isFixed(index.get()) && !doubtsAll)
        continue;
      if (!extent.isStatic() || !extent.getSize())
        return false;
      if (!Bounds::Interval{0, extent.getSize() - 1}.holds(bounds.of(index.get())))
        strays.push_back({&index, extent.getSize() - 1});
    }
    return true;
  };
  bool isSafe = llvm::all_of(opsIn<Operation *>(op), [&](Operation *inner) {
    if (auto load = dyn_cast<LoadOp>(inner))
      return canClamp(load);
    if (auto loop = dyn_cast<scf::ForOp>(inner))
      return isFixed({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
    if (auto sweep = dyn_cast<SweepOp>(inner))
      return isFixed(sweep.getExtents());
    if (auto emit = dyn_cast<EmitOp>(inner))
      return isFixed(emit->getOperands()) && isFixed(placeOf(emit)) &&
             (!doubtsAll ||
              isAlwaysValid(emit.getParentOp().getDests()[emit.getDest()], placeOf(emit)));
    if (isa<MapOp, EmptyOp>(inner))
      return isFixed(inner->getOperands());
    return isa<ReduceOp, CheckOp, YieldOp, scf::IfOp, scf::YieldOp>(inner) || isHarmless(inner);
  });
  return isSafe ? std::optional(strays) : std::nullopt;
}

// What can fail builds no result in an argument, and would have to copy it there.
bool mayReplaceArgument(Operation *op) {
  auto kernel = op->getParentOfType<func::FuncOp>();
  return llvm::any_of(llvm::seq(kernel.getNumResults()), [&](unsigned result) {
    Value written = writtenArgument(kernel, result);
    return written && llvm::is_contained(op->getResultTypes(), written.getType());
  });
}

// Whether the only checks are those of finished sums, which Python lacks, so any other may go
// first.
bool failsOnlyAtEnd(SweepOp sweep) {
  return llvm::all_of(opsIn<CheckOp>(sweep), [](CheckOp check) {
    return check->hasAttr("sar.any_order") && domainOf(enclosingArrayOp(check)).empty();
  });
}

// A block that runs once for each place in a box.
struct Site {
  Block *block;
  Values place;
  Shape box;

  // Whether `condition` only keeps to a box inside this one, as for the interior of a stencil.
  bool shrinkTo(Value condition) {
    if (auto both = condition.getDefiningOp<arith::AndIOp>())
      return shrinkTo(both.getLhs()) && shrinkTo(both.getRhs());
    auto test = condition.getDefiningOp<arith::CmpIOp>();
    if (!test || test.getPredicate() != arith::CmpIPredicate::ult)
      return false;
    auto [index, shift] = asShifted(test.getLhs());
    size_t axis = llvm::find(place, index) - place.begin();
    std::optional<int64_t> size = getConstantIntValue(test.getRhs());
    if (axis == place.size() || !box[axis].isStatic() || shift > 0 || size.value_or(0) <= 0 ||
        *size > box[axis].getSize() + shift)
      return false;
    place[axis] = test.getLhs(), box[axis] = *size;
    return true;
  }
};

SmallVector<Site> sitesIn(SweepOp sweep) {
  SmallVector<Site> sites;
  for (Operation &step : *sweep.getBody()) {
    if (!isa<MapOp, EmitOp>(step) || domainOf(&step).empty())
      continue;
    Site whole{&step.getRegion(0).front(), concat(indicesOf(sweep), indicesOf(&step)),
               domainOf(sweep)};
    whole.box.append(domainOf(&step));
    bool isSummed = llvm::any_of(step.getUsers(), llvm::IsaPred<ReduceOp>);
    if (whole.box.back().estimate() >= ShortestMergedLine || (isSummed && whole.box.size() > 2))
      sites.push_back(whole);
    // A sum has the last axis, wherever its loop stood in the nest.
    for (Site turned = whole; size_t axis : llvm::reverse(llvm::seq<size_t>(1, whole.box.size())))
      if (isSummed) {
        std::swap(turned.place[axis], turned.place[axis - 1]);
        std::swap(turned.box[axis], turned.box[axis - 1]);
        sites.push_back(turned);
      }
    for (scf::IfOp branch : whole.block->getOps<scf::IfOp>())
      if (Site inner{branch.thenBlock(), whole.place, whole.box};
          inner.shrinkTo(branch.getCondition()))
        sites.push_back(inner);
  }
  return sites;
}

bool isDear(Operation *op) { return needsLanes(op) || isa<arith::FPToSIOp, arith::DivFOp>(op); }

// Copies of one op of the source have the same position.
bool repeatArithmetic(SweepOp checks, SweepOp sweep) {
  DenseSet<std::pair<Location, OperationName>> dear;
  for (Operation *op : llvm::filter_to_vector(opsIn<Operation *>(checks), isDear))
    dear.insert({op->getLoc(), op->getName()});
  return llvm::any_of(opsIn<Operation *>(sweep),
                      [&](Operation *op) { return dear.contains({op->getLoc(), op->getName()}); });
}

// Gives `sweep` constants of its own, so that it can move, and equal ones can be merged.
void takeInConstants(SweepOp sweep) {
  Builder b(&sweep.getBody()->front());
  for (Operation *op : opsIn<Operation *>(sweep))
    for (OpOperand &use : op->getOpOperands())
      if (auto constant = use.get().getDefiningOp<arith::ConstantOp>(); constant && op != sweep)
        use.set(b.clone(*constant)->getResult(0));
}

// LLVM would not merge the calls of elementary functions.
void mergeRepeats(SweepOp sweep) {
  RewritePatternSet shifts(sweep.getContext());
  arith::AddIOp::getCanonicalizationPatterns(shifts, sweep.getContext());
  (void)applyOpPatternsGreedily(
      llvm::filter_to_vector(opsIn<Operation *>(sweep), llvm::IsaPred<arith::AddIOp>),
      std::move(shifts),
      GreedyRewriteConfig().setStrictness(GreedyRewriteStrictness::ExistingAndNewOps));
  takeInConstants(sweep);
  IRRewriter rewriter(sweep.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, sweep);
}

class CheckSharing {
public:
  CheckSharing(SweepOp checks, MapOp map) : checks(checks), map(map), box(domainOf(checks)) {
    box.append(domainOf(map));
  }

  // The sweeps that follow count on the checks, unless they are safe without.
  bool joinLater() {
    bool doubtsAll = mayGuardAnyIndex(checks);
    Operation *op = checks;
    for (int64_t distance = 0; distance < FurthestSibling && (op = op->getNextNode()); ++distance) {
      auto sweep = dyn_cast<SweepOp>(op);
      if (op->hasTrait<OpTrait::IsTerminator>() || (!sweep && op->getNumRegions()) ||
          (sweep && (mayReplaceArgument(sweep) || !isIndependentOf(checks, sweep))))
        return false;
      std::optional<Strays> strays = straysIn(op, dataIn(checks, op), doubtsAll);
      if (strays && sweep && join(sweep, *strays))
        return true;
      if (!strays || !strays->empty() || canFail(op))
        return false;
    }
    return false;
  }

  // Checks that come later, as of the argument of `math.sqrt`, may as well be first.
  bool joinEarlier() {
    takeInConstants(checks);
    Operation *op = checks;
    for (int64_t distance = 0; distance < FurthestSibling && (op = op->getPrevNode()); ++distance) {
      if (isa<arith::ConstantOp>(op))
        continue;
      auto sweep = dyn_cast<SweepOp>(op);
      if (!isIndependentOf(checks, op) || canFail(op) ||
          (sweep ? mayReplaceArgument(sweep) : !isHarmless(op)))
        return false;
      if (sweep && straysIn(sweep, {}) && join(sweep, {}))
        return true;
    }
    return false;
  }

private:
  bool join(SweepOp sweep, const Strays &strays) {
    SmallVector<Site> sites = sitesIn(sweep);
    Site *site = llvm::find_if(sites, [&](const Site &each) { return each.box == box; });
    if (site == sites.end() || !failsOnlyAtEnd(sweep) ||
        !(shareLargeReads(checks, sweep) || repeatArithmetic(checks, sweep)))
      return false;
    for (auto [index, last] : strays) {
      Builder b(index->getOwner());
      index->set(b.create<arith::MinUIOp>(index->get(), b.index(last)));
    }
    // The sweep may take the samples in any order, and a sum may overflow before all are checked.
    for (CheckOp check : opsIn<CheckOp>(sweep))
      giveRank(check, [](Builder &b) { return b.index(INT64_MAX); });
    for (CheckOp check : opsIn<CheckOp>(checks))
      giveRank(check, [&](Builder &b) { return b.flatIndex({checks, map}); });
    copyTo(*site);
    checks.erase();
    mergeRepeats(sweep);
    return true;
  }

  void copyTo(const Site &site) {
    Builder b(&site.block->front());
    IRMapping mapping;
    mapping.map(concat(indicesOf(checks), indicesOf(map)), site.place);
    for (Operation &op : checks.getBody()->without_terminator())
      if (&op != map)
        b.clone(op, mapping);
      else
        b.evaluate(map, ValueRange(site.place).take_back(indicesOf(map).size()), mapping);
  }

  SweepOp checks;
  MapOp map;
  Shape box;
};

struct ShareChecks : impl::ShareChecksBase<ShareChecks> {
  void runOnOperation() override {
    for (SweepOp sweep : opsIn<SweepOp>(getOperation()))
      if (MapOp map = sweep.getDests().empty() ? checksOfData(sweep) : MapOp())
        if (CheckSharing sharing(sweep, map); !sharing.joinLater())
          sharing.joinEarlier();
  }
};

} // namespace
} // namespace sar
