#include "team.h"

#include "call.h"

namespace {
std::atomic<SarFork> forkThreads;
}

void sar_fork_with(SarFork fork) { forkThreads = fork; }

int64_t sar::teamSize(SarCall *call) {
  const bool isAlone =
      pthread_equal(call->caller, pthread_self()) && !(call->shares && call->shares[0].busy);
  return isAlone && forkThreads ? call->threads : 1;
}

void sar::shareOut(SarCall *call, int64_t tasks, Task run, const void *context) {
  if (tasks == 1 || teamSize(call) == 1) {
    for (int64_t task = 0; task < tasks && !sar_poll(call); ++task)
      run(context, task, 0);
    return;
  }
  std::atomic<int64_t> helpers = 0;
  auto work = [&] {
    const int64_t thread = pthread_equal(call->caller, pthread_self()) ? 0 : ++helpers;
    for (int64_t task; (task = sar_next_task(call, thread)) >= 0; sar_poll(call))
      run(context, task, thread);
  };
  forkThreads.load()([](void *each) { (*static_cast<decltype(work) *>(each))(); }, &work,
                     sar_sweep_begin(call, tasks, 1, INT64_MAX), 0);
}
