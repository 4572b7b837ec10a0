// Python's integers have 64 bits here, even those that come from bytes. A value needs no more bits
// than hold all that it can be, nor than are wanted of it, and narrower values fill more lanes.
#include "Passes.h"
#include "support/Analysis.h"
#include "support/Builder.h"
#include "transforms/Bounds.h"

#include "llvm/ADT/TypeSwitch.h"

namespace sar {
#define GEN_PASS_DEF_NARROWLANES
#include "Passes.h.inc"

namespace {

constexpr int WidestLane = 32;

int widthOf(Value value) { return value.getType().getIntOrFloatBitWidth(); }

bool isWidening(Operation *op) { return isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp>(op); }

bool shiftsByConstant(Operation *op) {
  return isa<arith::ShLIOp, arith::ShRSIOp>(op) && getConstantIntValue(op->getOperand(1));
}

// Whether the low bits of the result follow from those of the operands.
bool ignoresHighBits(Operation *op) {
  return isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::AndIOp, arith::OrIOp,
             arith::XOrIOp, arith::SelectOp, scf::IfOp>(op) ||
         (isa<arith::ShLIOp>(op) && shiftsByConstant(op));
}

bool canNarrow(Operation *op) {
  return op->getNumResults() == 1 &&
         (ignoresHighBits(op) || shiftsByConstant(op) ||
          isa<arith::DivSIOp, arith::RemSIOp, arith::MinSIOp, arith::MaxSIOp, math::AbsIOp,
              arith::CmpIOp, arith::SIToFPOp>(op));
}

bool keepsType(Operation *op) { return !isa<arith::CmpIOp, arith::SIToFPOp>(op); }

// Empty if `op` has no such twin.
StringRef unsignedNameOf(Operation *op) {
  return TypeSwitch<Operation *, StringRef>(op)
      .Case([](arith::ShRSIOp) { return arith::ShRUIOp::getOperationName(); })
      .Case([](arith::DivSIOp) { return arith::DivUIOp::getOperationName(); })
      .Case([](arith::RemSIOp) { return arith::RemUIOp::getOperationName(); })
      .Case([](arith::MinSIOp) { return arith::MinUIOp::getOperationName(); })
      .Case([](arith::MaxSIOp) { return arith::MaxUIOp::getOperationName(); })
      .Default(StringRef());
}

// The integers that `op` computes on, without the condition of a choice.
SmallVector<OpOperand *> inputsOf(Operation *op) {
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return {&branch.thenYield()->getOpOperand(0), &branch.elseYield()->getOpOperand(0)};
  return llvm::to_vector(
      llvm::make_pointer_range(op->getOpOperands().drop_front(isa<arith::SelectOp>(op))));
}

class LaneNarrowing {
public:
  explicit LaneNarrowing(Operation *step) : step(step) {}

  void run() {
    findMembers();
    int lane = 0;
    for (Operation *op : llvm::reverse(members)) {
      needs[op] = bitsFor(op);
      if (needs[op] <= WidestLane)
        lane = std::max(lane, needs[op]);
    }
    // One width for all saves the shuffles between them.
    lane = std::max<int>(llvm::PowerOf2Ceil(lane), 8);
    for (Operation *op : members)
      if (needs[op] <= lane && lane < widthOf(inputsOf(op)[0]->get()))
        narrow(op, IntegerType::get(op->getContext(), lane));
    eraseDeadOps(step);
  }

private:
  // The arithmetic on widened values. Indices stay as they are, for the vectoriser to follow.
  void findMembers() {
    SetVector<Value> indices;
    for (LoadOp load : loadsIn(step))
      indices.insert_range(load.getIndices());
    indices.insert_range(placeOf(step));
    for (size_t next = 0; next < indices.size(); ++next)
      if (Operation *op = indices[next].getDefiningOp();
          op && step->isAncestor(op) && canNarrow(op) && !isa<arith::CmpIOp>(op))
        for (OpOperand *input : inputsOf(op))
          indices.insert(input->get());

    auto isData = [&](OpOperand *input) {
      Operation *source = input->get().getDefiningOp();
      return source && step->isAncestor(source) && !input->get().getType().isInteger(1) &&
             input->get().getType().isInteger() && (isWidening(source) || members.contains(source));
    };
    step->walk([&](Operation *op) {
      if (canNarrow(op) && !indices.contains(op->getResult(0)) &&
          llvm::any_of(inputsOf(op), isData))
        members.insert(op);
      // In order, so that no search goes deep.
      for (Value value : concat(op->getOperands(), op->getResults()))
        ranges.try_emplace(value, bounds.of(value));
    });
  }

  // How many of its low bits anything depends on.
  int wantedOf(Value value) {
    int most = 0;
    for (Operation *user : value.getUsers()) {
      if (isa<scf::YieldOp>(user))
        user = user->getParentOp();
      most = std::max(most, isa<arith::TruncIOp>(user) ? widthOf(user->getResult(0))
                                                       : wanted.lookup_or(user, widthOf(value)));
    }
    return most;
  }

  bool needsNoSign(Operation *op) {
    return (isa<arith::CmpIOp>(op) || !unsignedNameOf(op).empty()) &&
           llvm::all_of(op->getOperands(), [&](Value input) { return ranges[input].low >= 0; });
  }

  int bitsFor(Operation *op) {
    Value result = op->getResult(0);
    // No level multiplies bytes, or converts them to floats.
    int bits = isa<arith::MulIOp, arith::DivSIOp, arith::RemSIOp, arith::SIToFPOp>(op) ? 16 : 8;
    if (shiftsByConstant(op))
      bits = std::clamp<uint64_t>(*getConstantIntValue(op->getOperand(1)), 7, 63) + 1;
    if (ignoresHighBits(op))
      return std::max(bits, wanted[op] = std::min(wantedOf(result), ranges[result].bits()));
    bool hasSign = !needsNoSign(op);
    if (!hasSign)
      unsignedOps.insert(op);
    for (Value value : concat(op->getOperands(), keepsType(op) ? result : ValueRange()))
      bits = std::max(bits, ranges[value].bits() + (hasSign && ranges[value].low >= 0));
    return bits;
  }

  Value lowBitsOf(Builder &b, Value value, Type type) {
    Operation *op = value.getDefiningOp();
    if (!isWidening(op) || widthOf(op->getOperand(0)) >= int(type.getIntOrFloatBitWidth()))
      return b.createOrFold<arith::TruncIOp>(type, value);
    return b.widen(op->getOperand(0), type, isa<arith::ExtSIOp>(op));
  }

  void narrow(Operation *op, Type lane) {
    for (OpOperand *input : inputsOf(op)) {
      Builder b(input->getOwner());
      input->set(lowBitsOf(b, input->get(), lane));
    }
    if (auto test = dyn_cast<arith::CmpIOp>(op); test && unsignedOps.contains(op))
      test.setPredicate(asUnsigned(test.getPredicate()));
    if (!keepsType(op))
      return;
    Value result = op->getResult(0), narrowed = result;
    Type wide = result.getType();
    result.setType(lane);
    Builder b(op->getNextNode());
    if (unsignedOps.contains(op))
      narrowed = b.named(unsignedNameOf(op), op->getOperands(), lane);
    Value back = b.widen(narrowed, wide, ranges[result].low < 0);
    result.replaceAllUsesExcept(back, back.getDefiningOp());
    for (Operation *user : llvm::to_vector(back.getUsers()))
      if (Builder at(user); isa<arith::TruncIOp>(user))
        user->replaceAllUsesWith(Values{lowBitsOf(at, back, user->getResult(0).getType())});
  }

  Operation *step;
  Bounds bounds;
  DenseMap<Value, Bounds::Interval> ranges; // from before any change
  SetVector<Operation *> members;
  DenseSet<Operation *> unsignedOps;
  DenseMap<Operation *, int> needs, wanted; // bits of each member, and of its inputs
};

struct NarrowLanes : impl::NarrowLanesBase<NarrowLanes> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (isa<MapOp, EmitOp>(op))
        LaneNarrowing(op).run();
    });
  }
};

} // namespace
} // namespace sar
