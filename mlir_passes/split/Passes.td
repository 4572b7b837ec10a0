include "mlir/Pass/PassBase.td"

def Split : Pass<"sar-split", "::mlir::func::FuncOp"> {
  let summary = "Print a kernel, in JSON, as steps that each need only a slab of lines at a time";
  let dependentDialects = ["::sar::SarDialect", "::mlir::arith::ArithDialect",
                           "::mlir::complex::ComplexDialect", "::mlir::scf::SCFDialect"];
  let options = [
    Option<"slabBytes", "slab-bytes", "int64_t", "1 << 27", "The size to aim at for a slab">,
    Option<"stepBytes", "step-bytes", "int64_t", "1 << 29",
           "The most that a step may read and write at once">,
    Option<"pieceBytes", "piece-bytes", "int64_t", "INT64_MAX",
           "The most of any one tensor that a step may take at once">,
    Option<"alignment", "alignment", "int64_t", "1",
           "Slabs of more lines than this have a multiple of it">,
    Option<"slabs", "slabs", "int64_t", "0",
           "If given, slabs grow up to twice their size so that a step has only so many">,
    ListOption<"integers", "integers", "int64_t", "The values of the kernel's i64 arguments">
  ];
}
