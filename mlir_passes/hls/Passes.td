include "mlir/Pass/PassBase.td"

class HlsPass<string name> : Pass<name, "::mlir::func::FuncOp"> {
  let dependentDialects = ["::sar::SarDialect", "::sar::hls::HlsDialect",
                           "::mlir::arith::ArithDialect", "::mlir::complex::ComplexDialect",
                           "::mlir::math::MathDialect", "::mlir::scf::SCFDialect"];
}

def CacheBytes : Option<"cacheBytes", "cache-bytes", "int64_t", "1048576",
                        "The largest line or table that a process may keep on the chip">;

def FixArguments : HlsPass<"hls-fix-arguments"> {
  let summary = "Put the values that are fixed at emission in place of their arguments";
}

def LengthenLines : HlsPass<"hls-lengthen-lines"> {
  let summary = "Join a last axis of pairs to the one before it, and unroll short reductions";
}

def HouseBuffers : HlsPass<"hls-house-buffers"> {
  let summary = "Keep each array that a loop or branch passes on in one buffer";
}

def FixSizes : HlsPass<"hls-fix-sizes"> {
  let summary = "Give every array the largest size that it can have, and callbacks ports";
}

def ForwardStores : HlsPass<"hls-forward-stores"> {
  let summary = "Keep in registers what a loop stores and soon loads again";
}

def Stage : HlsPass<"hls-stage"> {
  let summary = "Decide how each sweep's data leaves memory and goes back: rows, strips or samples";
  let options = [
    ListOption<"lanes", "lanes", "int64_t", "Samples a cycle in each sweep. The last repeats">,
    ListOption<"strips", "strips", "int64_t", "Columns in each sweep's strips. The last repeats">,
    CacheBytes
  ];
}

def BuildDataflow : HlsPass<"hls-build-dataflow"> {
  let summary = "Place buffers in memories, and turn each sweep into processes and streams";
  let options = [CacheBytes];
}

def Finish : HlsPass<"hls-finish"> {
  let summary = "Pipeline loops, share AXI bundles, and make names unique";
}

def Emit : HlsPass<"hls-emit"> {
  let summary = "Print JSON that holds the design's C++ and a description of it";
  let options = [
    ListOption<"depths", "depths", "int64_t", "The depth of each FIFO">,
    ListOption<"intervals", "intervals", "int64_t", "The initiation interval of each loop">,
    Option<"uramDepth", "uram-depth", "int64_t", "2048", "The shallowest RAM that is UltraRAM">
  ];
}
