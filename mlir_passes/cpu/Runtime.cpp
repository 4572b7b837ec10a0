#include "cpu/Runtime.h"

#include "cpu/Memory.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "support/Analysis.h"

namespace sar {

static func::FuncOp enclosingKernel(Builder &b) {
  return b.getInsertionBlock()->getParent()->getParentOfType<func::FuncOp>();
}

Value callFunction(Builder &b, const Twine &name, Type result, ValueRange arguments) {
  auto module = enclosingKernel(b)->getParentOfType<ModuleOp>();
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(name.str());
  if (!function) {
    auto type = LLVM::LLVMFunctionType::get(result ? result : b.getType<LLVM::LLVMVoidType>(),
                                            llvm::to_vector(arguments.getTypes()));
    function = OpBuilder::atBlockEnd(module.getBody())
                   .create<LLVM::LLVMFuncOp>(module.getLoc(), name.str(), type);
    function.setNoUnwind(true);
  }
  auto call = b.create<LLVM::CallOp>(function, arguments);
  return result ? call.getResult() : Value();
}

Value opaque(Builder &b, Value value) {
  StringRef registers = isa<VectorType>(value.getType()) ? "=x,0" : "=r,0";
  return b
      .create<LLVM::InlineAsmOp>(value.getType(), value, "", registers, false, false,
                                 LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr())
      .getRes();
}

Value callParameter(func::FuncOp kernel) {
  Type pointer = pointerType(kernel.getContext());
  constexpr StringLiteral Marker = "sar.call";
  if (!kernel.getNumArguments() || !kernel.getArgAttr(0, Marker)) {
    mlir::Builder b(kernel);
    (void)kernel.insertArgument(
        0, pointer, b.getDictionaryAttr(b.getNamedAttr(Marker, b.getUnitAttr())), kernel.getLoc());
  }
  return kernel.getArgument(0);
}

Value callRuntime(Builder &b, const Twine &name, Type result, ValueRange arguments) {
  return callFunction(b, name, result, concat(callParameter(enclosingKernel(b)), arguments));
}

void reportFailure(Builder &b, CheckOp check, Value block) {
  Values details = check.getDetails();
  if (details.size() == 3)
    block = details.pop_back_val();
  Values arguments = concat({block, b.index(check.getId())}, details);
  arguments.resize(4, b.index(0));
  callRuntime(b, "sar_fail", {}, arguments);
  // It leaves arrays alone, so LLVM need not read them again.
  using enum LLVM::ModRefInfo;
  SymbolTable::lookupNearestSymbolFrom<LLVM::LLVMFuncOp>(enclosingKernel(b),
                                                         b.getStringAttr("sar_fail"))
      .setMemoryEffectsAttr(b.getAttr<LLVM::MemoryEffectsAttr>(NoModRef, NoModRef, ModRef));
}

bool onlyReports(scf::IfOp branch) {
  return !branch.getNumResults() && llvm::all_of(opsIn<Operation *>(branch), [](Operation *op) {
    return isa<LLVM::CallOp, scf::IfOp, scf::YieldOp>(op) || isHarmless(op);
  });
}

void returnIfFailed(Builder &b) {
  b.create<CheckOp>(b.equal(callRuntime(b, "sar_status", b.getI64Type()), b.index(0)), ValueRange(),
                    0);
}

} // namespace sar
