// Runs scalar code in every lane at once. What is the same in all lanes stays scalar, indices that
// step evenly become contiguous accesses, and branches and loops that lanes disagree on use masks.
#include "Passes.h"
#include "cpu/Vectors.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "support/Analysis.h"

#include "llvm/ADT/TypeSwitch.h"

namespace sar {
#define GEN_PASS_DEF_VECTORIZE
#include "Passes.h.inc"

namespace {

class Vectorizer {
public:
  explicit Vectorizer(LanesOp op) : b(op, op.getWidth()) {
    Lanes lane{b.index(0), 1};
    Value mask = op.getActive() ? b.less(b.vector(lane), b.broadcast(op.getActive())) : Value();
    op.replaceAllUsesWith(run(*op.getBody(), lane, mask));
    op.erase();
  }

private:
  Lanes lanesOf(Value value) const {
    auto found = known.find(value);
    return found == known.end() ? Lanes{value} : found->second;
  }
  Value vectorOf(Value value) { return b.vector(lanesOf(value)); }
  Values vectorsOf(ValueRange values) {
    return llvm::map_to_vector<4>(values, [&](Value value) { return vectorOf(value); });
  }
  static SmallVector<Lanes> varying(ValueRange vectors) {
    return llvm::map_to_vector(vectors, Lanes::varying);
  }
  SmallVector<Type> vectorTypes(Operation *op) {
    return llvm::map_to_vector(op->getResultTypes(), [&](Type type) { return b.vectorType(type); });
  }

  // Returns the operands of the block's terminator. Some lane of `mask` is always on.
  Values run(Block &block, ArrayRef<Lanes> arguments, Value mask) {
    for (auto [argument, lanes] : llvm::zip(block.getArguments(), arguments))
      known[argument] = lanes;
    for (Operation &op : block.without_terminator()) {
      if (isOpTriviallyDead(&op) || runUniform(&op) || runLinear(&op))
        continue;
      for (auto [result, vector] : llvm::zip(op.getResults(), runVarying(&op, mask)))
        known[result] = Lanes::varying(vector);
    }
    return vectorsOf(block.back().getOperands());
  }

  bool runUniform(Operation *op) {
    IRMapping scalars;
    WalkResult walk = op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands()) {
        if (!lanesOf(operand).isUniform())
          return WalkResult::interrupt();
        if (known.contains(operand))
          scalars.map(operand, lanesOf(operand).scalar);
      }
      return WalkResult::advance();
    });
    if (walk.wasInterrupted())
      return false;
    for (auto [result, scalar] : llvm::zip(op->getResults(), b.clone(*op, scalars)->getResults()))
      known[result] = {scalar};
    return true;
  }

  bool runLinear(Operation *op) {
    if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
      return false;
    Lanes x = lanesOf(op->getOperand(0)), y = lanesOf(op->getOperand(1));
    if (x.vector || y.vector)
      return false;
    if (isa<arith::MulIOp>(op) && x.isUniform())
      std::swap(x, y);
    std::optional<int64_t> factor = y.isUniform() ? getConstantIntValue(y.scalar) : std::nullopt;
    if (isa<arith::AddIOp>(op))
      known[op->getResult(0)] = {b.add(x.scalar, y.scalar), x.stride + y.stride};
    else if (isa<arith::SubIOp>(op))
      known[op->getResult(0)] = {b.sub(x.scalar, y.scalar), x.stride - y.stride};
    else if (factor)
      known[op->getResult(0)] = {b.mul(x.scalar, y.scalar), int64_t(uint64_t(x.stride) * *factor)};
    return known.contains(op->getResult(0));
  }

  Values runVarying(Operation *op, Value mask) {
    auto ahead = [&](Value value) { return value ? lanesOf(value).scalar : Value(); };
    return TypeSwitch<Operation *, Values>(op)
        .Case([&](scf::IfOp branch) { return runBranch(branch, mask); })
        .Case([&](scf::ForOp loop) { return runFor(loop, mask); })
        .Case([&](scf::WhileOp loop) { return runWhile(loop, mask); })
        .Case([&](ReadOp read) {
          return Values{b.read(read.getType(), lanesOf(read.getBase()).scalar,
                               lanesOf(read.getOffset()), ahead(read.getAhead()), mask)};
        })
        .Case([&](WriteOp write) {
          b.write(write.getValue().getType(), vectorOf(write.getValue()),
                  lanesOf(write.getBase()).scalar, lanesOf(write.getOffset()),
                  ahead(write.getAhead()), mask, write.getStreaming());
          return Values();
        })
        .Case([&](LLVM::CallOp failure) {
          IRMapping first;
          for (Value operand : failure->getOperands())
            first.map(operand, b.inFirstActiveLane(lanesOf(operand), mask));
          b.clone(*failure, first);
          return Values();
        })
        .Case([&](complex::CreateOp) { return Values{b.assemble(vectorsOf(op->getOperands()))}; })
        .Case<complex::ReOp, complex::ImOp>([&](auto part) {
          return Values{b.parts(vectorOf(part.getComplex()))[isa<complex::ImOp>(op)]};
        })
        .Case([&](arith::SelectOp) {
          Values in = vectorsOf(op->getOperands());
          return Values{b.blend(in[0], in[1], in[2])};
        })
        .Default([&](Operation *) { return runArithmetic(op, mask); });
  }

  Values runArithmetic(Operation *op, Value mask) {
    // Only AVX-512 converts vectors of 64-bit integers. An index needs just one conversion.
    if (Lanes index = lanesOf(op->getOperand(0));
        isa<arith::SIToFPOp>(op) && index.scalar && op->getResult(0).getType().isF64())
      return {b.create<arith::AddFOp>(
          b.broadcast(b.create<arith::SIToFPOp>(b.getF64Type(), index.scalar)),
          b.steps(b.getF64Type(), index.stride))};

    Values operands = vectorsOf(op->getOperands());
    if (op->hasTrait<ConditionallySpeculatable::Trait>() && !isSpeculatable(op))
      operands[1] = b.blend(mask, operands[1], b.integer(operands[1].getType(), 1));
    Operation *copy = b.clone(*op);
    copy->setOperands(operands);
    for (auto [result, type] : llvm::zip(copy->getResults(), vectorTypes(op)))
      result.setType(type);
    return copy->getResults();
  }

  Values runBranch(scf::IfOp branch, Value mask) {
    SmallVector<Type> types = vectorTypes(branch);
    auto side = [&](Block *block, Value lanes) {
      return block ? run(*block, {}, lanes) : Values();
    };
    if (Lanes condition = lanesOf(branch.getCondition()); condition.isUniform())
      return b.branch(
          condition.scalar, types, [&] { return side(branch.thenBlock(), mask); },
          [&] { return side(branch.elseBlock(), mask); });

    auto sideIfTaken = [&](Block *block, Value condition) {
      if (!block || block->without_terminator().empty())
        return side(block, mask);
      Value lanes = b.restrict(mask, condition);
      return b.branch(
          b.any(lanes), types, [&] { return side(block, lanes); },
          [&] { return llvm::map_to_vector<4>(types, [&](Type type) { return b.zero(type); }); });
    };
    Value condition = vectorOf(branch.getCondition());
    Values ifTrue = sideIfTaken(branch.thenBlock(), condition);
    return blendEach(condition, ifTrue, sideIfTaken(branch.elseBlock(), b.invert(condition)));
  }

  Values blendEach(Value mask, ValueRange ifSet, ValueRange ifClear) {
    Values blended;
    for (auto [set, clear] : llvm::zip(ifSet, ifClear))
      blended.push_back(b.blend(mask, set, clear));
    return blended;
  }

  Values runFor(scf::ForOp loop, Value mask) {
    Lanes from = lanesOf(loop.getLowerBound()), to = lanesOf(loop.getUpperBound()),
          step = lanesOf(loop.getStep());
    auto body = [&](Lanes counter, ValueRange carried, Value lanes) {
      SmallVector<Lanes> arguments = varying(carried);
      arguments.insert(arguments.begin(), counter);
      return run(*loop.getBody(), arguments, lanes);
    };
    Values inits = vectorsOf(loop.getInitArgs());
    if (from.isUniform() && to.isUniform() && step.isUniform())
      return b.loop(
          from.scalar, to.scalar, step.scalar, inits,
          [&](Value counter, ValueRange carried) { return body({counter}, carried, mask); });

    Values results = b.loopWhile(
        concat(b.vector(from), inits),
        [&](ValueRange state) {
          Value lanes = b.restrict(mask, b.less(state[0], b.vector(to)));
          return concat({b.any(lanes), lanes}, state);
        },
        [&](ValueRange state) {
          Value lanes = state[0], counter = state[1];
          ValueRange carried = state.drop_front(2);
          return concat(b.blend(lanes, b.add(counter, b.vector(step)), counter),
                        blendEach(lanes, body(Lanes::varying(counter), carried, lanes), carried));
        });
    return ValueRange(results).drop_front(2);
  }

  // Carries the lanes that are still looping, the results of the others, and the loop's own values.
  Values runWhile(scf::WhileOp loop, Value mask) {
    size_t count = loop.getNumResults();
    Values none =
        llvm::map_to_vector<4>(vectorTypes(loop), [&](Type type) { return b.zero(type); });
    Value all = mask ? mask : b.integer(b.vectorType(b.getI1Type()), 1);
    Values results = b.loopWhile(
        concat(all, none, vectorsOf(loop.getInits())),
        [&](ValueRange state) {
          Values tested =
              run(*loop.getBeforeBody(), varying(state.drop_front(1 + count)), state[0]);
          Value lanes = b.restrict(state[0], tested[0]);
          return concat({b.any(lanes), lanes}, blendEach(state[0], ValueRange(tested).drop_front(),
                                                         state.slice(1, count)));
        },
        [&](ValueRange state) {
          return concat(state, run(*loop.getAfterBody(), varying(state.drop_front()), state[0]));
        });
    return ValueRange(results).drop_front();
  }

  VectorBuilder b;
  DenseMap<Value, Lanes> known;
};

struct Vectorize : impl::VectorizeBase<Vectorize> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<LLVM::LLVMDialect>();
  }

  void runOnOperation() override {
    getOperation().walk([](LanesOp lanes) { Vectorizer{lanes}; });
  }
};

} // namespace
} // namespace sar
