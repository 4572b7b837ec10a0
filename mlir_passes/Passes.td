include "mlir/Pass/PassBase.td"

class SarPass<string name, string anchor = "::mlir::func::FuncOp"> : Pass<name, anchor> {
  let dependentDialects = ["::sar::SarDialect", "::mlir::arith::ArithDialect",
                           "::mlir::complex::ComplexDialect", "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect"];
}

// These add declarations to the module.
class CpuPass<string name> : SarPass<name, "::mlir::ModuleOp">;

def VectorBytes : Option<"vectorBytes", "vector-bytes", "int64_t", "32",
                         "The width of a SIMD register: 16, 32 or 64">;

def Simplify : SarPass<"sar-simplify"> {
  let summary = "Fuse maps, and compute what depends on fewer indices fewer times";
}

def RaiseLoops : SarPass<"sar-raise-loops"> {
  let summary = "Turn loops with independent iterations into whole-array ops";
}

def CommuteFfts : SarPass<"sar-commute-ffts"> {
  let summary = "Move FFTs past linear work on other axes, to save sweeps";
}

def PlanSweeps : SarPass<"sar-plan-sweeps"> {
  let summary = "Group array ops into sweeps over lines";
}

def ExpandComplex : SarPass<"sar-expand-complex"> {
  let summary = "Write complex arithmetic and phasors in real arithmetic";
  let options = [Option<"hasFma", "has-fma", "bool", "true", "Whether math.fma is fast">];
}

def SplitRecurrences : SarPass<"sar-split-recurrences"> {
  let summary = "Compute before or after a serial loop the functions that are no part of its recurrence";
}

def UnwrapLoops : SarPass<"sar-unwrap-loops"> {
  let summary = "Raise a copy of a loop for when none of its indices counts from the end";
}

def HoistTables : SarPass<"sar-hoist-tables"> {
  let summary = "Compute once what is dear, and the same for many lines";
}

def CheckCorners : SarPass<"sar-check-corners"> {
  let summary = "Check only the first and the last of indices that step evenly, unless one fails";
}

def SearchFirst : SarPass<"sar-search-first"> {
  let summary = "Find the first place where a test holds by a loop that ends there";
}

def ShareTallies : SarPass<"sar-share-tallies"> {
  let summary = "Cut a loop that fills a histogram into blocks, each with a histogram of its own";
}

def MergeSweeps : SarPass<"sar-merge-sweeps"> {
  let summary = "Run light sweeps that read the same array as one";
}

def ShareChecks : SarPass<"sar-share-checks"> {
  let summary = "Check data in the sweep that computes on it";
}

def NarrowLanes : SarPass<"sar-narrow-lanes"> {
  let summary = "Do arithmetic on small integers in as few bits as it needs";
}

def JoinReductions : SarPass<"sar-join-reductions"> {
  let summary = "Reduce short rows that lie end to end, and then their results, as one line";
}

def JoinLines : SarPass<"sar-join-lines"> {
  let summary = "Join the short or ragged axes of a sweep, where they lie end to end";
}

def PrepareProducts : SarPass<"sar-prepare-products"> {
  let summary = "Halve symmetric matrix products, and turn operands that lie by columns";
}

def StopEarly : SarPass<"sar-stop-early"> {
  let summary = "Let `any` and `all` of a whole array stop once the answer is known";
}

def ShortenColumns : SarPass<"sar-shorten-columns"> {
  let summary = "Move one stage of an FFT of long columns into the sweep over rows beside it";
}

def CutLines : SarPass<"sar-cut-lines"> {
  let summary = "Cut long lines into segments that threads can share and caches can hold";
}

def StripLoops : SarPass<"sar-strip-loops"> {
  let summary = "Take each strip of a state that is updated elementwise through its whole loop";
}

def Bufferize : SarPass<"sar-bufferize"> {
  let summary = "Give tensors buffers, reusing dead ones and building results in the caller's";
}

def UpdateViews : SarPass<"sar-update-views"> {
  let summary = "Store to a strided argument where it lies, and not by way of a copy";
}

def CutCopies : SarPass<"sar-cut-copies"> {
  let summary = "Copy rows that lie end to end in pieces of one length";
}

def OrderFeedback : SarPass<"sar-order-feedback"> {
  let summary = "Add the newest output of a recursive filter last";
}

def Explain : SarPass<"sar-explain"> {
  let summary = "Print a bufferised kernel's sweeps, memory traffic and peak memory";
}

def ThreadLoops : CpuPass<"sar-thread-loops"> {
  let summary = "Share among threads the loops over independent lines that could not be raised";
}

def SkipAhead : CpuPass<"sar-skip-ahead"> {
  let summary = "Skip, a vector at a time, the iterations of a scalar loop that do nothing";
  let options = [VectorBytes];
}

def UnpackLines : CpuPass<"sar-unpack-lines"> {
  let summary = "Take the samples of a short line one by one, where a serial loop holds its sweep";
}

def TightenLoops : CpuPass<"sar-tighten-loops"> {
  let summary = "Take edges and checks off the common path of scalar loops, and unroll short ones";
}

def LowerSweeps : CpuPass<"sar-lower-sweeps"> {
  let summary = "Lower sweeps to threads, loops, lanes and calls of leaf kernels";
  let options = [VectorBytes];
}

def Vectorize : CpuPass<"sar-vectorize"> {
  let summary = "Lower scalar code in lanes to vectors";
  let options = [VectorBytes];
}

def CallMath : CpuPass<"sar-call-math"> {
  let summary = "Call the runtime or SLEEF for functions of vectors, and libm for those of scalars";
  let options = [VectorBytes];
}

def HoldConstants : CpuPass<"sar-hold-constants"> {
  let summary = "Keep the constants of vector loops where arithmetic can read them directly";
  let options = [VectorBytes];
}

def LowerMemory : CpuPass<"sar-lower-memory"> {
  let summary = "Lower buffers to pointers, and callbacks to calls of the runtime";
}

def InsertPolls : CpuPass<"sar-insert-polls"> {
  let summary = "Make long loops ask the runtime, now and then, whether to stop";
}

def CutFunctions : CpuPass<"sar-cut-functions"> {
  let summary = "Cut long functions into parts, so that the time to compile is linear";
  let options = [Option<"partOps", "part-ops", "int64_t", "2000",
                        "The length of a part. Shorter ones compile sooner, and make more calls">];
}

def LowerToLlvm : CpuPass<"sar-lower-to-llvm"> {
  let summary = "Lower checks to early returns, and all else to the LLVM dialect";
}
