// Cuts each planned sweep that is too large into slabs, and gathers the rest into steps that run
// whole. A sweep that cannot be cut as it is planned is taken apart into ones that can.
#include "split/Passes.h"
#include "split/Step.h"
#include "support/Analysis.h"

namespace sar {
#define GEN_PASS_DEF_SPLIT
#include "SplitPasses.h.inc"

namespace {

// Each slab is listed in the description, and costs a launch.
constexpr int64_t MostSlabs = 1 << 16;
// What a piece costs, against one that lies in a single run of memory, if it is cut across the
// runs.
constexpr double CrossCost = 2;
// The caller runs a loop that picks small parts of a large tensor only up to this many times, since
// each iteration may move all of the tensor.
constexpr int64_t FewTrips = 64;
// Each gather from anywhere in a large tensor costs a pass over it.
constexpr size_t MostGathers = 4;

bool isOnlyReduced(Operation *op) {
  return isa<MapOp>(op) && op->hasOneUse() && isa<ReduceOp>(*op->user_begin());
}

Member alongFirstAxis(Operation *op) {
  return {op, llvm::to_vector<4>(llvm::seq<int>(Along, domainOf(op).size() - 1))};
}

// What a step holds while it is on one slab.
struct Demand {
  double total = 0, largest = 0;
  double perLine = 0;            // the most that a line adds to any one tensor
  double traffic = 0;            // over all slabs
  const Piece *widest = nullptr; // of those that are read

  explicit Demand(const Step &step) : step(step) {
    for (const Piece &piece : step.reads) {
      double bytes = piece.bytes(step.count);
      if (!widest || bytes > widest->bytes(step.count))
        widest = &piece;
      double lines = piece.inStep ? step.count : piece.axis ? piece.shape(0)[*piece.axis] : 0;
      add(bytes, piece.axis);
      if (piece.axis)
        perLine = std::max(
            perLine,
            bytes / lines * (piece.inStep ? 1 : piece.box[*piece.axis].count / double(step.lines)));
    }
    for (Operation *op : step.ops) {
      for (Value result : op->getResults())
        addResult(result);
      double inside = 0;
      for (Region &region : op->getRegions())
        region.walk([&](Operation *inner) {
          for (Value result : inner->getResults())
            if (!isOnlyReduced(inner) && !step.axisOf.contains(result))
              inside = std::max(inside, bytesIn(result));
        });
      add(inside, std::nullopt);
    }
  }

  bool fits(const Budget &budget) const { return total <= budget.step && largest <= budget.piece; }

private:
  void add(double bytes, std::optional<unsigned> axis) {
    total += bytes, largest = std::max(largest, bytes);
    traffic += bytes * (axis ? step.slabs() : 1) * (axis.value_or(0) ? CrossCost : 1);
  }

  // Within a sweep over many lines, only one line at a time exists of what does not leave it.
  void addResult(Value result) {
    Operation *op = result.getDefiningOp();
    bool leaves = llvm::any_of(op->getUsers(), [&](Operation *user) { return !step.holds(user); });
    bool isLine = isTensor(result) &&
                  llvm::count_if(shapeOf(result), [](Extent extent) { return extent != 1; }) <= 1;
    if (!leaves && (!isLine || isOnlyReduced(op) || op->use_empty()))
      return;
    auto axis = step.axisOf.find(result);
    if (axis == step.axisOf.end())
      return add(bytesIn(result), op == step.reduction ? std::optional(0) : std::nullopt);
    perLine = std::max(perLine, bytesIn(result) / step.lines);
    add(bytesIn(result) / step.lines * step.count, axis->second);
  }

  const Step &step;
};

Step wholeStep(ArrayRef<Member> members, const Budget &budget) {
  Step step;
  for (const Member &member : members)
    step.ops.push_back(member.op);
  step.reads = piecesOf(step, budget);
  return step;
}

// Chooses the lines of a slab. False if even the fewest do not fit.
bool chooseCount(Step &step, const Budget &budget) {
  auto demandAt = [&](int64_t count) {
    step.count = count;
    step.reads = piecesOf(step, budget);
    return Demand(step);
  };
  // A reduction that left a row for each line would have done nothing.
  int64_t fewest =
      std::max<int64_t>(llvm::divideCeil(step.lines, MostSlabs), step.reduction ? 2 : 1);
  int64_t count = std::min<double>(step.lines, budget.slab / demandAt(step.lines).perLine);
  if (budget.slabs)
    count = std::clamp<int64_t>(llvm::divideCeil(step.lines, budget.slabs), count, 2 * count);
  for (;; count /= 2) {
    count = std::max(count, fewest);
    if (count > budget.alignment && count < step.lines)
      count = std::max(count - count % budget.alignment, fewest);
    Demand demand = demandAt(count);
    bool isHopeless = demand.widest && !demand.widest->axis &&
                      demand.widest->bytes(count) > std::min(budget.step, budget.piece);
    if (demand.fits(budget) || count == fewest || isHopeless)
      return demand.fits(budget);
  }
}

std::optional<Step> bestCut(ArrayRef<Member> members, const Budget &budget) {
  auto cost = [&](const Step &step) {
    Demand demand(step);
    return std::pair(demand.largest > 2 * budget.slab, demand.traffic);
  };
  std::optional<Step> best;
  for (Step &cut : cutsOf(members, budget))
    if (chooseCount(cut, budget) && (!best || cost(cut) < cost(*best)))
      best = std::move(cut);
  return best;
}

// Whether an iteration of `loop` picks a small part of a large tensor by what the loop carries.
bool walksLines(Operation *loop, const Budget &budget) {
  if (auto counted = dyn_cast<scf::ForOp>(loop);
      counted && tripCountOf(counted).value_or(FewTrips + 1) <= FewTrips)
    return false;
  DenseSet<Value> varying;
  for (Region &region : loop->getRegions())
    for (Value argument : region.getArguments())
      varying.insert_range(dependentsOf(argument));
  WalkResult walk = loop->walk([&](Operation *access) {
    std::optional<OperandRange> indices = indicesAt(access);
    if (!indices || bytesIn(access->getOperand(0)) <= budget.slab ||
        llvm::none_of(*indices, [&](Value index) { return varying.contains(index); }))
      return WalkResult::advance();
    Operation *op = isa<ScatterOp>(access) ? access : enclosingArrayOp(access);
    double touched = op ? estimateCount(domainOf(op)) : 1;
    return WalkResult(success(touched * FewTrips >= estimateCount(shapeOf(access->getOperand(0)))));
  });
  return walk.wasInterrupted();
}

Refusal refusalOf(ArrayRef<Member> members, const Budget &budget) {
  Operation *op = members.back().op;
  Step whole = wholeStep(members, budget);
  Refusal refusal{op, isa<LoopLikeOpInterface>(op) ? "loop" : "whole", Demand(whole).largest};
  // Any loop is then likely to be that of `a[mask]`, and not one that the user wrote.
  if (llvm::any_of(op->getResultTypes(), [](Type type) {
        return isa<ShapedType>(type) && !cast<ShapedType>(type).hasStaticShape();
      }))
    refusal.reason = "unsized";
  for (Step &cut : cutsOf(members, budget)) {
    chooseCount(cut, budget);
    Demand demand(cut);
    const Piece *piece = demand.widest;
    if (!piece || piece->bytes(cut.count) < demand.largest || piece->axis)
      refusal = {op, "line", demand.total};
    else if (!piece->carriedFrom)
      return {piece->uses[0]->getOwner(), "reach", demand.largest};
  }
  return refusal;
}

class Splitter {
public:
  Splitter(const Budget &budget, std::optional<Refusal> &refusal)
      : budget(budget), refusal(refusal) {}

  std::vector<Step> run(Block &block) {
    // What needs only scalars is kept apart, so that it never waits for a lazy array.
    steps.resize(2), held.resize(2);
    for (const Group &group : plan(block))
      place(group.members);
    llvm::erase_if(steps, [](const Step &step) { return step.ops.empty(); });
    for (Step &step : steps)
      if (!step.isCut() && step.regions.empty())
        step.reads = piecesOf(step, budget);
    return std::move(steps);
  }

private:
  void place(ArrayRef<Member> members) {
    if (refusal)
      return;
    Operation *op = members[0].op;
    Step whole = wholeStep(members, budget);
    Demand demand(whole);
    if (demand.largest > budget.slab || !demand.fits(budget)) {
      std::optional<Step> cut = bestCut(members, budget);
      if (cut && reduceFirst(members, Demand(*cut).traffic))
        return;
      if (cut)
        return addCut(std::move(*cut));
    }
    if (demand.fits(budget))
      return addWhole(whole, demand.total);
    if (isa<scf::IfOp>(op) || (isa<LoopLikeOpInterface>(op) && !walksLines(op, budget)))
      return addControl(op);
    if (!takeApart(members) && !gatherFirst(members, demand.widest))
      refusal = refusalOf(members, budget);
  }

  // What only finishes a reduction, as the division of a mean does, would force a cut across the
  // runs of memory. Not where slabs follow the count of threads, as the partial sums then would.
  bool reduceFirst(ArrayRef<Member> members, double traffic) {
    auto isReduce = [](const Member &member) { return isa<ReduceOp>(member.op); };
    ArrayRef<Member> rest = members.drop_until(isReduce);
    if (budget.slabs || rest.size() < 2)
      return false;
    rest = rest.drop_front();
    Step finish = wholeStep(rest, budget);
    if (Demand(finish).largest > budget.slab)
      return false;
    std::optional<Step> cut = bestCut(members.drop_back(rest.size()), budget);
    if (!cut || !cut->reduction || Demand(*cut).traffic >= traffic)
      return false;
    addCut(std::move(*cut));
    place(rest);
    return true;
  }

  // Places the longest run from the start that can be cut, and then the rest. What is only reduced
  // stays with its reduction, being often far larger than anything that is stored.
  bool takeApart(ArrayRef<Member> given) {
    SmallVector<Member> members;
    SmallVector<size_t> ends;
    for (const Member &member : given) {
      for (const Member &input : given)
        if (isOnlyReduced(input.op) && *input.op->user_begin() == member.op)
          members.push_back(input);
      if (!isOnlyReduced(member.op) ||
          llvm::none_of(given, [&](const Member &m) { return m.op == *member.op->user_begin(); })) {
        members.push_back(member);
        ends.push_back(members.size());
      }
    }
    if (ends.size() < 2)
      return false;
    size_t taken = 0;
    while (taken + 2 < ends.size() &&
           bestCut(ArrayRef(members).take_front(ends[taken + 1]), budget))
      ++taken;
    place(ArrayRef(members).take_front(ends[taken]));
    place(ArrayRef(members).drop_front(ends[taken]));
    return true;
  }

  bool gatherFirst(ArrayRef<Member> members, const Piece *piece) {
    auto load = piece ? dyn_cast<LoadOp>(piece->uses[0]->getOwner()) : LoadOp();
    bool isFew = load && !budget.isSmall(piece->value) && piece->uses.size() <= MostGathers &&
                 !isa<LoopLikeOpInterface>(members[0].op) && !sums.contains(members[0].op);
    ReduceOp sum = isFew ? turnGatherToSum(load) : ReduceOp();
    if (!sum)
      return false;
    Operation *terms = sum.getInput().getDefiningOp();
    sums.insert(terms);
    place({alongFirstAxis(terms), alongFirstAxis(sum)});
    place(members);
    return true;
  }

  void addCut(Step step) {
    ReduceOp reduce = step.reduction;
    if (!reduce)
      return append(std::move(step));
    Builder b(reduce->getNextNode());
    b.setLoc(reduce.getLoc());
    Shape shape = shapeOf(reduce);
    shape.insert(shape.begin(), step.slabs());
    step.partials = b.empty(shape, elementOf(reduce));
    Value total = b.lineOpLike(reduce, step.partials, 0);
    reduce.replaceAllUsesWith(total);
    stepOf[step.partials.getDefiningOp()] = steps.size();
    append(std::move(step));
    place(alongFirstAxis(total.getDefiningOp()));
  }

  void addControl(Operation *op) {
    Step step;
    step.ops = {op};
    for (Region &region : op->getRegions())
      if (!region.empty())
        step.regions.push_back(Splitter(budget, refusal).run(region.front()));
    append(std::move(step));
  }

  // Joins the earliest step that can take it, so that set-up is one kernel, and fails early.
  void addWhole(const Step &step, double bytes) {
    size_t number = barrier;
    for (Operation *op : step.ops)
      op->walk([&](Operation *inner) {
        if (isa<CallbackOp>(inner))
          number = std::max(number, steps.size() - 1);
        for (Value operand : inner->getOperands()) {
          Operation *maker = operand.getDefiningOp();
          bool isGiven = isTensor(operand) &&
                         !step.holds(maker ? maker : operand.getParentBlock()->getParentOp());
          number = std::max(number, stepOf.lookup_or(maker, size_t(isGiven)));
        }
      });
    while (number < steps.size() && held[number] + bytes > budget.step)
      ++number;
    if (number == steps.size())
      steps.emplace_back(), held.push_back(0);
    held[number] += bytes;
    steps[number].ops.append(step.ops);
    record(step, number);
  }

  void append(Step step) {
    record(step, steps.size());
    steps.push_back(std::move(step)), held.push_back(INFINITY);
  }

  void record(const Step &step, size_t number) {
    for (Operation *op : step.ops) {
      stepOf[op] = number;
      if (!isMemoryEffectFree(op) && (!isArrayOp(op) || op->use_empty()))
        barrier = number;
    }
  }

  const Budget &budget;
  std::optional<Refusal> &refusal;
  std::vector<Step> steps;
  SmallVector<double> held; // bytes, by each step that more ops may join
  DenseMap<Operation *, size_t> stepOf;
  DenseSet<Operation *> sums; // the terms of gathers
  size_t barrier = 0;         // the last step with checks or output that later ops must follow
};

struct Split : impl::SplitBase<Split> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    Budget budget{double(slabBytes), double(stepBytes), double(pieceBytes), alignment, slabs,
                  Integers()};
    auto isInteger = [](Value argument) { return argument.getType().isInteger(64); };
    for (auto [argument, value] :
         llvm::zip(llvm::make_filter_range(kernel.getArguments(), isInteger), integers))
      budget.known[argument] = value;

    turnWritesToMaps(kernel, budget);
    std::optional<Refusal> refusal;
    std::vector<Step> steps = Splitter(budget, refusal).run(kernel.front());
    if (refusal)
      describe(*refusal, llvm::outs());
    else
      describe(kernel, steps, llvm::outs());
    llvm::outs().flush();
  }
};

} // namespace
} // namespace sar
