// A core overlaps iterations only as far as its queue of waiting ops reaches. A phase and then its
// sine, or a range and then a look-up, is a longer chain than that. So the chain is cut into
// stages, and each runs an iteration ahead of the next.
#pragma once

#include "support/Builder.h"

namespace sar {

// `loop` is in the sar.lanes whose argument is `lane`. It runs at least once, in steps of 1, and no
// iteration reads what another writes. Returns the loop that takes its place, with the same leading
// results.
scf::ForOp lookAhead(scf::ForOp loop, Value lane);

} // namespace sar
