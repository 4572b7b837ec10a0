// The compiler's command line: mlir-opt with our dialect and passes, and --emit-llvm.
#include "Passes.h"
#include "split/Passes.h"

#include "hls/Passes.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/OpenMP/OpenMPToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;

static llvm::cl::opt<bool> emitLlvm("emit-llvm", llvm::cl::desc("Print LLVM IR instead of MLIR"));

static LogicalResult compileToLlvm(StringRef input, StringRef output, DialectRegistry &registry) {
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler diagnostics(sources, &context);
  std::string problem;
  std::unique_ptr<llvm::MemoryBuffer> text = openInputFile(input, &problem);
  std::unique_ptr<llvm::ToolOutputFile> file = openOutputFile(output, &problem);
  if (!text || !file)
    return emitError(UnknownLoc::get(&context), problem);
  sources.AddNewSourceBuffer(std::move(text), llvm::SMLoc());

  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  PassManager passes(&context);
  if (!module || failed(applyPassManagerCLOptions(passes)) ||
      failed(MlirOptMainConfig::createFromCLOptions().setupPassPipeline(passes)))
    return failure();
  applyDefaultTimingPassManagerCLOptions(passes);
  // Verifying after each pass would take a third of the time. Without --emit-llvm it is done.
  passes.enableVerifier(false);
  if (failed(passes.run(*module)) || failed(verify(*module)))
    return failure();

  llvm::LLVMContext llvmContext;
  std::unique_ptr<llvm::Module> translated = translateModuleToLLVMIR(*module, llvmContext);
  if (!translated)
    return failure();
  translated->print(file->os(), nullptr);
  file->keep();
  return success();
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  registry.insert<sar::SarDialect, arith::ArithDialect, cf::ControlFlowDialect,
                  complex::ComplexDialect, func::FuncDialect, math::MathDialect, scf::SCFDialect>();
  registry.insert<sar::hls::HlsDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerOpenMPDialectTranslation(registry);
  sar::hls::registerHlsPasses();
  registerCanonicalizerPass();
  registerCSEPass();
  registerPass([] { return createSCFToControlFlowPass(); });
  sar::registerSarPasses();
  sar::registerSplitPasses();
  sar::registerPipelines();

  auto [input, output] = registerAndParseCLIOptions(argc, argv, "The sarjit compiler\n", registry);
  if (!emitLlvm)
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
  llvm::InitLLVM crashReports(argc, argv);
  return asMainReturnCode(compileToLlvm(input, output, registry));
}
