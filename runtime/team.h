// Lets a leaf kernel that has one very long line use the call's threads, and be stopped.
#pragma once

#include "sar_runtime.h"

namespace sar {

// How many threads `shareOut` may use. It is 1 inside a sweep that is shared out already.
int64_t teamSize(SarCall *call);

using Task = void (*)(const void *context, int64_t task, int64_t thread);
void shareOut(SarCall *call, int64_t tasks, Task run, const void *context);

// Calls body(task, thread) for each task, unless the call is stopped. The thread that asks is 0.
// Without a call, this is a plain loop.
template <class Body> void shareOut(SarCall *call, int64_t tasks, const Body &body) {
  if (!call) {
    for (int64_t task = 0; task < tasks; ++task)
      body(task, 0);
    return;
  }
  auto run = [](const void *context, int64_t task, int64_t thread) {
    (*static_cast<const Body *>(context))(task, thread);
  };
  shareOut(call, tasks, run, &body);
}

} // namespace sar
