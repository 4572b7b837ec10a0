// Every pipeline, in order.
#include "Passes.h"

#include "hls/Passes.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace sar {
namespace {

struct CpuOptions : PassPipelineOptions<CpuOptions> {
  Option<int64_t> vectorBytes{*this, "vector-bytes", llvm::cl::init(32),
                              llvm::cl::desc("The width of a SIMD register: 16, 32 or 64")};
  Option<bool> explain{*this, "explain", llvm::cl::init(false),
                       llvm::cl::desc("Print the plan and stop")};
  Option<bool> frugal{*this, "frugal", llvm::cl::init(false),
                      llvm::cl::desc("Make no arrays that only buy speed")};
};

void buildPrepare(OpPassManager &module) {
  OpPassManager &kernel = module.nest<func::FuncOp>();
  kernel.addPass(createSimplify());
  kernel.addPass(createRaiseLoops());
  // Needs fused maps, to see a whole phase multiply as one linear step.
  kernel.addPass(createCommuteFfts());
}

// The part that every target shares.
void buildPlan(OpPassManager &module) {
  buildPrepare(module);
  module.addNestedPass<func::FuncOp>(createPlanSweeps());
}

void buildCpu(OpPassManager &module, const CpuOptions &options) {
  buildPrepare(module);
  OpPassManager &kernel = module.nest<func::FuncOp>();
  kernel.addPass(createUnwrapLoops());
  if (!options.frugal)
    kernel.addPass(createSplitRecurrences());
  kernel.addPass(createCheckCorners());
  if (!options.frugal)
    kernel.addPass(createHoistTables());
  kernel.addPass(createSearchFirst());
  if (!options.frugal)
    kernel.addPass(createShareTallies());
  // The explanation is of whole lines, which is how users think of them.
  if (!options.explain)
    kernel.addPass(createJoinReductions());
  kernel.addPass(createPlanSweeps());
  kernel.addPass(createMergeSweeps());
  kernel.addPass(createShareChecks());
  if (!options.explain) {
    kernel.addPass(createNarrowLanes());
    kernel.addPass(createJoinLines());
    kernel.addPass(createPrepareProducts());
    kernel.addPass(createStopEarly());
    kernel.addPass(createCutLines());
    kernel.addPass(createShortenColumns());
  }
  kernel.addPass(createBufferize());
  // Drops the buffers that loops and branches only pass on.
  kernel.addPass(createCanonicalizerPass());
  kernel.addPass(createUpdateViews());
  if (options.explain)
    return kernel.addPass(createExplain());

  kernel.addPass(createCutCopies());
  kernel.addPass(createOrderFeedback());
  // Before lowering, so that the real steps of a complex one can leave loops separately.
  kernel.addPass(createExpandComplex({.hasFma = options.vectorBytes > 16}));
  kernel.addPass(createCanonicalizerPass());
  kernel.addPass(createStripLoops());
  module.addPass(createThreadLoops());
  module.addPass(createSkipAhead({.vectorBytes = options.vectorBytes}));
  module.addPass(createUnpackLines());
  module.addPass(createTightenLoops());
  module.addPass(createLowerSweeps({.vectorBytes = options.vectorBytes}));
  module.addPass(createVectorize({.vectorBytes = options.vectorBytes}));
  module.addPass(createCallMath({.vectorBytes = options.vectorBytes}));
  module.addPass(createLowerMemory());
  module.addPass(createInsertPolls());
  // After the polls, so that the parts share one countdown.
  module.addPass(createCutFunctions());
  // After the cuts, which a held constant would cross through memory.
  module.addPass(createHoldConstants({.vectorBytes = options.vectorBytes}));
  // An early return needs unstructured control flow.
  module.addPass(createSCFToControlFlowPass());
  module.addPass(createLowerToLlvm());
}

// What does not depend on the budget. hls-stage, hls-build-dataflow, hls-finish and hls-emit
// follow, once for each choice of lanes and strips that is tried.
void buildHlsPlan(OpPassManager &module) {
  module.addNestedPass<func::FuncOp>(hls::createFixArguments());
  buildPlan(module);
  OpPassManager &kernel = module.nest<func::FuncOp>();
  kernel.addPass(createBufferize());
  // First, since a canonical branch may choose its buffer before it has filled it.
  kernel.addPass(hls::createHouseBuffers());
  kernel.addPass(createCanonicalizerPass());
  kernel.addPass(hls::createFixSizes());
  kernel.addPass(hls::createForwardStores());
  kernel.addPass(createExpandComplex({.hasFma = false}));
  kernel.addPass(createCanonicalizerPass());
  kernel.addPass(createCSEPass());
}

} // namespace

void registerPipelines() {
  PassPipelineRegistration<>("sar-prepare", "Simplify a kernel, up to the planning of its sweeps",
                             buildPrepare);
  PassPipelineRegistration<>("sar-plan", "Simplify a kernel and plan its sweeps", buildPlan);
  PassPipelineRegistration<CpuOptions>("sar-to-cpu", "Compile a kernel to the LLVM dialect",
                                       buildCpu);
  PassPipelineRegistration<>("hls-plan", "Plan a kernel for hardware", buildHlsPlan);
}

} // namespace sar
