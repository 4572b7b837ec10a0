// Sharing work among threads.
#pragma once

#include "support/Builder.h"

namespace sar {

// Enough work for every thread. Where the cost is a guess, a higher one only makes tasks smaller.
constexpr double MostGuessedCycles = 1 << 21;

// Runs `body` on ranges that together cover [0, count), each item taking about `cycles`. Threads
// take ranges after each has called `prepare` with its number, and are told the last item that they
// ran before, or -1. The kernel returns if one fails. Where `cycles` are for a line of the typical
// dynamic size, `dynamicLength` is what it turns out to be.
void shareOut(Builder &b, Value count, double cycles, function_ref<void(Value thread)> prepare,
              function_ref<void(Value from, Value to, Value last)> body, Value dynamicLength = {});
// Marks a threaded region whose work is known only at run time, and may be too little for threads.
constexpr StringLiteral MayBeSlightAttr = "sar.may_be_slight";
// Whether that work is so little that it had better stay on this thread.
bool isSlight(Value count, double cycles);

// Whether the iterations of a bufferised loop can, and had better, run on different threads.
bool isThreadable(scf::ForOp loop);

} // namespace sar
