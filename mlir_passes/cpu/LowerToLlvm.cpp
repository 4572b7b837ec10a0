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

// When the range of a loop's integer widens, LLVM sends the news down every path from it in turn.
// Beyond this many paths, as in a CORDIC, it is kept from knowing the range.
constexpr int64_t MostPaths = 1 << 12;

// Keeps the code for failures out of the way of the rest, and out of its registers.
constexpr int32_t PassesForEachFailure = 1 << 20;

void limitPaths(ModuleOp module) {
  DenseMap<Value, int64_t> paths;
  module.walk([&](Operation *op) {
    if (!isa<arith::ArithDialect>(op->getDialect()) || !op->getResult(0).getType().isInteger())
      return;
    Value result = op->getResult(0);
    int64_t count = 0;
    for (Value operand : op->getOperands())
      count += isa<BlockArgument>(operand) ? 1 : paths.lookup(operand);
    bool fitsRegister =
        llvm::is_contained({8u, 16u, 32u, 64u}, result.getType().getIntOrFloatBitWidth());
    if (count <= MostPaths || !fitsRegister) {
      paths[result] = std::min(count, MostPaths);
      return;
    }
    Builder b(op->getNextNode());
    Value hidden = opaque(b, result);
    result.replaceAllUsesExcept(hidden, hidden.getDefiningOp());
  });
}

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
  b.create<LLVM::CondBrOp>(check.getOk(), after, failed).setWeights({PassesForEachFailure, 1});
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

// What a kernel writes overlaps no other argument. Our own attributes go, since LLVM's exporter
// would warn of each, and quote the whole function.
void markArraysApart(func::FuncOp kernel) {
  kernel.removeArgAttrsAttr();
  for (BlockArgument argument : kernel.getArguments())
    if (kernel.isPublic() && argument.getArgNumber() &&
        isa<LLVM::LLVMPointerType>(argument.getType()))
      kernel.setArgAttr(argument.getArgNumber(), LLVM::LLVMDialect::getNoAliasAttrName(),
                        UnitAttr::get(kernel.getContext()));
}

struct LowerToLlvm : impl::LowerToLlvmBase<LowerToLlvm> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<LLVM::LLVMDialect>();
  }

  void runOnOperation() override {
    limitPaths(getOperation());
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
    for (func::FuncOp kernel : getOperation().getOps<func::FuncOp>())
      markArraysApart(kernel);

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
