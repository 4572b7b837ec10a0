// Where a loop runs out of registers, LLVM broadcasts a coefficient afresh for each use, and before
// AVX-512 that is an instruction of its own. A value that it cannot see through is spilled whole
// instead, and arithmetic reads it straight from the stack.
#include "Passes.h"
#include "cpu/Runtime.h"
#include "cpu/Vectors.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"

namespace sar {
#define GEN_PASS_DEF_HOLDCONSTANTS
#include "Passes.h.inc"

namespace {

// The outermost loop around `op` that the same thread runs. Null if there is none.
Operation *outermostLoop(Operation *op) {
  Operation *loop = nullptr;
  for (; op && !isa<omp::ParallelOp>(op); op = op->getParentOp())
    if (isa<LoopLikeOpInterface>(op))
      loop = op;
  return loop;
}

struct HoldConstants : impl::HoldConstantsBase<HoldConstants> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<LLVM::LLVMDialect>();
  }

  // One register serves all the parts of a wider vector.
  Value hold(Operation *loop, SplatElementsAttr constant) {
    int inRegister = vectorBytes / bytesOf(constant.getElementType());
    VectorBuilder b(loop, inRegister, vectorBytes);
    Value held = opaque(b, b.create<arith::ConstantOp>(constant.resizeSplat(
                               cast<VectorType>(b.vectorType(constant.getElementType())))));
    return b.shuffle(held, held, constant.size(), [&](int lane) { return lane % inRegister; });
  }

  void runOnOperation() override {
    if (vectorBytes != 32)
      return;
    DenseMap<std::pair<Operation *, Attribute>, Value> held;
    getOperation().walk([&](math::FmaOp op) {
      Operation *loop = outermostLoop(op);
      if (!loop)
        return;
      for (OpOperand &operand : op->getOpOperands())
        if (SplatElementsAttr constant; matchPattern(operand.get(), m_Constant(&constant))) {
          Value &value = held[{loop, constant}];
          operand.set(value ? value : value = hold(loop, constant));
        }
    });
  }
};

} // namespace
} // namespace sar
