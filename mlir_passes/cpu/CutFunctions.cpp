// Many passes of LLVM, and the lowering of loops and threads before it, take time that is quadratic
// in the length of a function. So a long block becomes calls of functions that each hold a part.
// A threaded region that may find little to do becomes a function too, which can be called alone.
#include "Passes.h"
#include "cpu/Memory.h"
#include "cpu/Runtime.h"
#include "cpu/Threads.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "support/Analysis.h"

namespace sar {
#define GEN_PASS_DEF_CUTFUNCTIONS
#include "Passes.h.inc"

namespace {

// A block is cut if it would make this many parts. Values that cross a cut go through memory.
constexpr int64_t FewestParts = 3;
// The body of a loop over vectors pays for that at each step.
constexpr int64_t FewestVectorParts = 8;
// A loop, branch or check makes basic blocks, which cost as much to compile as this many ops.
constexpr int64_t ControlOps = 8;

bool isConstant(Operation *op) { return op && op->hasTrait<OpTrait::ConstantLike>(); }

// Stack memory must outlast the part that first uses it, and each part has its own constants.
bool staysBehind(Operation *op) { return isConstant(op) || isa<LLVM::AllocaOp>(op); }

// Has `from` store `value` and `to` load it, in stack memory of the thread that runs `site`.
Value throughMemory(Value value, Builder &from, Builder &to, Operation *site) {
  return to.join(llvm::map_to_vector(from.split(value), [&](Value part) -> Value {
    Value slot = reserveOnStack(site, part.getType());
    from.create<LLVM::StoreOp>(part, slot);
    return to.create<LLVM::LoadOp>(part.getType(), slot);
  }));
}

// It returns whether all its checks passed.
func::FuncOp addPart(func::FuncOp kernel, const Twine &name) {
  Builder b(kernel);
  b.setInsertionPointToEnd(kernel->getBlock());
  auto part = b.create<func::FuncOp>(name.str(), b.getFunctionType({}, b.getI1Type()));
  part.setPrivate();
  part->setAttr("llvm.linkage", b.getAttr<LLVM::LinkageAttr>(LLVM::Linkage::Internal));
  part->setAttr("passthrough", b.getStrArrayAttr({"noinline"}));
  b.setInsertionPointToStart(part.addEntryBlock());
  b.create<func::ReturnOp>(b.integer(b.getI1Type(), 1));
  return part;
}

// Replaces each value that `part` takes from outside with what `take` gives for it.
void replaceInputs(func::FuncOp part, function_ref<Value(Value)> take) {
  IRMapping taken;
  for (Operation *op : opsIn<Operation *>(part))
    for (OpOperand &use : op->getOpOperands())
      if (Value input = use.get(); isOutside(input, part)) {
        if (!taken.contains(input))
          taken.map(input, take(input));
        use.set(taken.lookup(input));
      }
}

func::CallOp outline(ArrayRef<Operation *> ops, const Twine &name) {
  auto kernel = ops[0]->getParentOfType<func::FuncOp>();
  func::FuncOp part = addPart(kernel, name);
  Builder after(ops.back()->getNextNode());
  auto call = after.create<func::CallOp>(part, callParameter(kernel));
  Builder before(call), end(part.front().getTerminator());
  for (Operation *op : ops)
    op->moveBefore(part.front().getTerminator());
  if (canFail(part))
    after.create<CheckOp>(call.getResult(0), ValueRange(), 0);

  auto isLater = [&](OpOperand &use) { return !part->isAncestor(use.getOwner()); };
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUses(), isLater))
        result.replaceUsesWithIf(throughMemory(result, end, after, call), isLater);
  Builder start(&part.front().front());
  replaceInputs(part, [&](Value input) -> Value {
    if (isConstant(input.getDefiningOp()))
      return start.clone(*input.getDefiningOp())->getResult(0);
    // LLVM aborts on some masks as arguments.
    return isa<VectorType>(input.getType()) ? throughMemory(input, before, start, call) : input;
  });
  replaceInputs(part, [&](Value input) -> Value {
    call.getOperandsMutable().append(input);
    return part.front().addArgument(input.getType(), input.getLoc());
  });
  part.setType(before.getFunctionType(part.front().getArgumentTypes(), before.getI1Type()));
  callParameter(part);
  return call;
}

// OpenMP takes as long to start a team of one as a small sweep takes to run.
void callDirectlyIfAlone(omp::ParallelOp parallel, const Twine &name) {
  Block &body = parallel.getRegion().front();
  parallel->removeDiscardableAttr(MayBeSlightAttr);
  func::CallOp call =
      outline(llvm::to_vector(llvm::make_pointer_range(body.without_terminator())), name);
  Builder b(parallel);
  Value threads = parallel.getNumThreads();
  b.branch(
      b.equal(threads, b.integer(threads.getType(), 1)), {},
      [&] { return b.clone(*call), Values(); }, [&] { return b.clone(*parallel), Values(); });
  parallel.erase();
}

struct CutFunctions : impl::CutFunctionsBase<CutFunctions> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<LLVM::LLVMDialect>();
  }

  void runOnOperation() override {
    for (func::FuncOp kernel : opsIn<func::FuncOp>(getOperation()))
      cut(kernel);
    for (omp::ParallelOp parallel : opsIn<omp::ParallelOp>(getOperation()))
      if (parallel->hasAttr(MayBeSlightAttr))
        callDirectlyIfAlone(parallel, "region" + Twine(count++));
  }

  // These return the length of what is left, in ops.
  int64_t cut(Operation *op) {
    int64_t length = op->getNumRegions() || isa<CheckOp>(op) ? ControlOps : 1;
    for (Region &region : op->getRegions())
      for (Block &block : region)
        length += cut(block);
    return length;
  }

  int64_t cut(Block &block) {
    SmallVector<SmallVector<Operation *>> parts;
    int64_t total = 0, room = 0;
    bool hasVectors = false;
    for (Operation &op : block.without_terminator()) {
      if (staysBehind(&op))
        continue;
      hasVectors |= llvm::any_of(op.getResultTypes(), llvm::IsaPred<VectorType>);
      int64_t length = cut(&op);
      if (length > room)
        parts.emplace_back(), room = partOps;
      parts.back().push_back(&op);
      total += length, room -= length;
    }
    if (total < (hasVectors ? FewestVectorParts : FewestParts) * partOps)
      return total;
    for (ArrayRef<Operation *> ops : parts)
      outline(ops, "part" + Twine(count++));
    return parts.size() * ControlOps;
  }

  int count = 0;
};

} // namespace
} // namespace sar
