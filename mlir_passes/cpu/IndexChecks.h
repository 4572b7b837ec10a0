// Takes the checks of Python's indices, and its counting from the end, off a scalar loop's path.
#pragma once

#include "mlir/IR/Dominance.h"
#include "support/Builder.h"

namespace sar {

// One comparison shows that an index needs neither its checks nor counting from the end.
void expectInRange(CheckOp check, DominanceInfo &dominance);

// If the ends of `loop` can decide all its checks, replaces it with a choice between itself and a
// copy without them, which it returns. LLVM can give lanes to a loop that has no early exit.
scf::ForOp uncheckedCopyOf(scf::ForOp loop);

} // namespace sar
