#include "Passes.h"
#include "cpu/Runtime.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ComplexToLLVM/ComplexToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "mlir/Transforms/DialectConversion.h"
#include "support/Combine.h"

namespace sar {
#define GEN_PASS_DEF_LOWERTOLLVM
#include "Passes.h.inc"

namespace {

// The runtime frees what the call holds, so there is nothing to unwind. A thread that
// has been told to stop leaves its region, and a part of a function tells its caller.
void returnUnless(CheckOp check) {
  Builder b(check);
  Block *before = check->getBlock(), *after = before->splitBlock(check);
  Block *failed = b.createBlock(before->getParent(), before->getParent()->end());
  if (check.getId())
    reportFailure(b, check, b.index(0));
  if (isa<omp::ParallelOp>(before->getParentOp()))
    b.create<omp::TerminatorOp>();
  else if (cast<func::FuncOp>(before->getParentOp()).getNumResults())
    b.create<func::ReturnOp>(b.integer(b.getI1Type(), 0));
  else
    b.create<func::ReturnOp>();
  b.setInsertionPointToEnd(before);
  b.create<LLVM::CondBrOp>(check.getOk(), after, failed);
  check.erase();
}

// A conversion out of range is poison to LLVM. To NumPy it is just some number.
void freezeResult(Operation *conversion) {
  Builder b(conversion);
  b.setInsertionPointAfter(conversion);
  auto frozen = b.create<LLVM::FreezeOp>(conversion->getResult(0));
  conversion->getResult(0).replaceAllUsesExcept(frozen, frozen);
}

void expandExtremum(Operation *op) {
  Builder b(op);
  op->replaceAllUsesWith(
      combine(b, isa<arith::MaximumFOp>(op) ? "max" : "min", op->getOperand(0), op->getOperand(1)));
  op->erase();
}

struct LowerToLlvm : impl::LowerToLlvmBase<LowerToLlvm> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<LLVM::LLVMDialect>();
  }

  void runOnOperation() override {
    SmallVector<CheckOp> checks;
    getOperation().walk([&](Operation *op) {
      if (auto check = dyn_cast<CheckOp>(op))
        checks.push_back(check);
      else if (isa<arith::FPToSIOp, arith::FPToUIOp>(op))
        freezeResult(op);
      else if (isa<arith::MaximumFOp, arith::MinimumFOp>(op))
        expandExtremum(op);
    });
    // From the last, so that each op moves to a new block only once.
    llvm::for_each(llvm::reverse(checks), returnUnless);
    // LLVM's exporter would warn of each, and quote the whole function.
    for (func::FuncOp kernel : getOperation().getOps<func::FuncOp>())
      kernel.removeArgAttrsAttr();

    LLVMTypeConverter converter(&getContext());
    RewritePatternSet patterns(&getContext());
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    arith::populateArithToLLVMConversionPatterns(converter, patterns);
    populateComplexToLLVMConversionPatterns(converter, patterns);
    cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
    populateFuncToLLVMConversionPatterns(converter, patterns);
    populateMathToLLVMConversionPatterns(converter, patterns);
    ub::populateUBToLLVMConversionPatterns(converter, patterns);
    LLVMConversionTarget target(getContext());
    target.addLegalOp<ModuleOp>();
    target.addLegalDialect("omp");
    if (failed(applyFullConversion(getOperation(), target, std::move(patterns))))
      return signalPassFailure();

    SmallVector<UnrealizedConversionCastOp> casts;
    getOperation().walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
    reconcileUnrealizedCasts(casts);
  }
};

} // namespace
} // namespace sar
