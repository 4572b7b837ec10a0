// The counts that scalar loops keep, such as of the detections in a list.
#pragma once

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace sar {

// On a loop whose count, which data decides, is too small to repay unrolling.
constexpr llvm::StringLiteral FewTripsAttr = "sar.few_trips";

// Whether it is a cheap append, of which data decides.
bool isBetterWithoutBranch(mlir::scf::IfOp branch);

// Settles the tests that no count can fail, such as whether a list still has room.
void settleTestsOfCounts(mlir::Operation *root);

} // namespace sar
