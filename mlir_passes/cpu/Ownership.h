#pragma once

#include "dialect/SarOps.h"

namespace sar {

// Rewrites a kernel, still on tensors, so that each can be given a buffer without further thought:
// an op that overwrites a tensor is its last use, and sar.free follows any other last use.
void assignOwners(func::FuncOp kernel);

// Whether the call can still fail once `op` has begun. If so, an argument must not serve as scratch
// there, or an exception would leave it holding something that the program never stored.
bool mayFailFrom(Operation *op);
// Whether `emit` can write into the buffer of `tensor` while its sweep is reading that.
bool canShareBuffer(SweepOp sweep, EmitOp emit, Value tensor);

// The argument whose new contents a result is, if any.
BlockArgument writtenArgument(func::FuncOp kernel, unsigned result);

} // namespace sar
