// Sharing work among threads.
#pragma once

#include "support/Builder.h"

namespace sar {

// Runs `body` on ranges that together cover [0, count), each item taking about `cycles`. Threads
// take ranges after each has called `prepare`. Little work stays on this thread.
void shareOut(Builder &b, Value count, double cycles, function_ref<void()> prepare,
              function_ref<void(Value from, Value to)> body);

// Whether the iterations of a bufferised loop can, and had better, run on different threads.
bool isThreadable(scf::ForOp loop);

} // namespace sar
