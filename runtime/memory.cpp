#include "memory.h"

#include <algorithm>
#include <csignal>
#include <new>
#include <sys/mman.h>
#include <unistd.h>
#include <utility>

namespace sar {

// Pages that only one thread has touched, so they are on its memory node. That thread finds and
// claims them without the lock.
struct alignas(Alignment) Scratch {
  std::atomic<const void *> holder; // the memory of a call, the lock's holder, or null when idle
  Pages pages;                      // the holder's to use and to change
  Scratch *nextOfThread, *nextOfCall;
  // Guarded by the lock.
  Scratch *next;
  bool isOrphan; // its thread has ended
};

namespace {

constexpr int64_t HugePageBytes = 2 << 20;
// Smaller blocks come from malloc, which is quicker until it starts mapping them itself. Larger
// ones are multiples of this, which any page size divides.
constexpr int64_t GranuleBytes = 64 << 10;
constexpr int64_t MaxRequestBytes = int64_t(1) << 56;
// Before it maps new pages, a call unmaps as many kept ones, so that they do not add to its peak.
// It spares this many, or small calls whose blocks do not pack would fault on every run.
constexpr int64_t SparedBytes = 16 << 20;
// More than the spared bytes are given back once no call has used any for this long. MADV_FREE
// would need no thread, but what the system takes back that way returns as small pages, slow for
// good.
constexpr unsigned IdleSeconds = 3;
constexpr int MaxKeptRuns = 64;
// What a call holds back of the blocks that it frees. Beyond it, using a block takes so long that
// the lock does not matter.
constexpr int64_t MaxSpareBytes = 8 << 20;

// All guarded by the lock.
Pages kept[MaxKeptRuns]; // none adjacent to another
int keptRuns;
int64_t keptBytes;
int64_t maxKeptBytes = sysconf(_SC_PHYS_PAGES) / 4 * sysconf(_SC_PAGESIZE);
Scratch *allScratches;
bool hasReaper, hasOrphans, wasUsed;

std::atomic<int64_t> idleBytes; // of scratch
pthread_key_t scratchesOfThread;

void unmap(Pages pages) {
  if (pages.bytes)
    munmap(pages.start, pages.bytes);
}

// Whole, aligned huge pages. Empty on failure.
Pages map(int64_t bytes) {
  bytes = roundUp(bytes, HugePageBytes);
  void *mapped = mmap(nullptr, bytes + HugePageBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED)
    return {};
  Pages pages{alignedUp(mapped, HugePageBytes), bytes};
  Pages head{static_cast<char *>(mapped), pages.start - static_cast<char *>(mapped)};
  unmap(head);
  unmap({pages.end(), HugePageBytes - head.bytes});
  madvise(pages.start, bytes, MADV_HUGEPAGE);
  return pages;
}

// Takes the first `bytes` of a kept run.
Pages takeFrom(Pages *run, int64_t bytes) {
  Pages taken{run->start, bytes};
  run->start += bytes, run->bytes -= bytes, keptBytes -= bytes;
  if (!run->bytes)
    *run = kept[--keptRuns];
  return taken;
}

// The smallest kept run of at least `bytes`, or null.
Pages *bestFit(int64_t bytes) {
  Pages *best = nullptr;
  for (Pages *run = kept; run < kept + keptRuns; ++run)
    if (run->bytes >= bytes && (!best || run->bytes < best->bytes))
      best = run;
  return best;
}

void keep(Pages pages) {
  if (!pages.bytes)
    return;
  for (int i = keptRuns - 1; i >= 0; --i)
    if (kept[i].end() == pages.start || pages.end() == kept[i].start) {
      Pages neighbour = takeFrom(&kept[i], kept[i].bytes);
      pages = {std::min(pages.start, neighbour.start), pages.bytes + neighbour.bytes};
    }
  if (keptRuns == MaxKeptRuns) {
    Pages *smallest = bestFit(0);
    unmap(takeFrom(smallest, smallest->bytes));
  }
  kept[keptRuns++] = pages;
  keptBytes += pages.bytes;
}

bool claim(Scratch *scratch, const void *holder) {
  const void *none = nullptr;
  if (!scratch->holder.compare_exchange_strong(none, holder))
    return false;
  idleBytes -= scratch->pages.bytes;
  return true;
}

// Unmaps the scratch that no thread can come back to, and then any that is idle, down to `bytes`.
void dropScratch(int64_t bytes) {
  hasOrphans = false;
  for (Scratch **link = &allScratches; Scratch *scratch = *link;) {
    if ((scratch->isOrphan || idleBytes > bytes) && claim(scratch, &allScratches)) {
      unmap(std::exchange(scratch->pages, {}));
      if (scratch->isOrphan) {
        *link = scratch->next;
        free(scratch);
        continue;
      }
      scratch->holder = nullptr;
    }
    hasOrphans |= scratch->isOrphan;
    link = &scratch->next;
  }
}

// Unmaps kept blocks, the smallest first, and then idle scratch.
void shrinkTo(int64_t bytes) {
  for (int64_t excess; keptRuns && (excess = keptBytes + idleBytes - bytes) > 0;) {
    Pages *run = bestFit(0);
    unmap(takeFrom(run, std::min(run->bytes, roundUp(excess, GranuleBytes))));
  }
  if (hasOrphans || idleBytes > bytes)
    dropScratch(bytes);
}

void endThread(void *scratches) {
  Lock lock;
  for (auto *scratch = static_cast<Scratch *>(scratches); scratch; scratch = scratch->nextOfThread)
    scratch->isOrphan = true;
  dropScratch(INT64_MAX);
}

void *reap(void *) {
  for (;; sleep(IdleSeconds))
    if (Lock lock; !std::exchange(wasUsed, false)) {
      shrinkTo(SparedBytes);
      hasReaper = false;
      return nullptr;
    }
}

void startReaper() {
  // Signals are for the program's own threads.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  hasReaper = !pthread_create(&thread, nullptr, reap, nullptr) && !pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

__attribute__((constructor)) void initialise() {
  pthread_key_create(&scratchesOfThread, endThread);
  pthread_atfork(nullptr, nullptr, [] { hasReaper = false; });
}

Pages mapOrReclaim(int64_t bytes) {
  if (Pages pages = map(bytes); pages.start)
    return pages;
  releaseMemory();
  return map(bytes);
}

Pages takePages(int64_t bytes) {
  {
    Lock lock;
    wasUsed = true;
    if (Pages *run = bestFit(bytes))
      return takeFrom(run, bytes);
    shrinkTo(std::max(keptBytes + idleBytes - bytes, SparedBytes));
  }
  Pages pages = mapOrReclaim(bytes);
  if (!pages.start)
    return {};
  Lock lock;
  keep({pages.start + bytes, pages.bytes - bytes});
  return {pages.start, bytes};
}

// One more for this thread, without pages. Null on failure.
Scratch *newScratch(Scratch *others, const void *holder) {
  void *memory = aligned_alloc(alignof(Scratch), sizeof(Scratch));
  if (!memory || pthread_setspecific(scratchesOfThread, memory))
    return free(memory), nullptr;
  Lock lock;
  return allScratches = new (memory) Scratch{holder, {}, others, nullptr, allScratches, false};
}

} // namespace

void *CallMemory::allocate(int64_t bytes) {
  if (bytes < 0 || bytes > MaxRequestBytes)
    return nullptr;
  Block block{};
  if (bytes >= GranuleBytes) {
    block.pages = takeSpare(roundUp(bytes, GranuleBytes));
    usedPages = true;
  } else if ((block.fromMalloc = malloc(bytes + Alignment))) {
    block.pages = {alignedUp(block.fromMalloc, Alignment), bytes};
  }
  if (!block.pages.start || blocks.push(block))
    return block.pages.start;
  giveBack(block);
  return nullptr;
}

// Failing that, takes from what all calls share.
Pages CallMemory::takeSpare(int64_t bytes) {
  for (Pages &spare : spares)
    if (Pages found = spare; found.bytes == bytes) {
      spares.remove(&spare), spareBytes -= bytes;
      return found;
    }
  // The spares may be of sizes that will not come again.
  if (spareBytes > MaxSpareBytes / 2)
    giveBackSpares();
  return takePages(bytes);
}

void CallMemory::giveBackSpares() {
  for (; !spares.empty(); spares.remove(spares.begin()))
    giveBack({*spares.begin(), nullptr});
  spareBytes = 0;
}

void CallMemory::giveBack(const Block &block) {
  if (block.fromMalloc)
    return free(block.fromMalloc);
  Lock lock;
  keep(block.pages);
}

void CallMemory::deallocate(void *memory) {
  for (Block *block = blocks.end(); block != blocks.begin();)
    if ((--block)->pages.start == memory) {
      if (!block->fromMalloc && spareBytes + block->pages.bytes <= MaxSpareBytes &&
          spares.push(block->pages))
        spareBytes += block->pages.bytes;
      else
        giveBack(*block);
      return blocks.remove(block);
    }
}

CallMemory::Block *CallMemory::blockAround(void *address) {
  for (Block *block = blocks.end(); block != blocks.begin();)
    if (--block; block->pages.start <= address && address < block->pages.end())
      return block;
  return nullptr;
}

void CallMemory::offer(void *address) {
  if (Block *block = blockAround(address))
    block->isOffered = true;
}

bool CallMemory::moveTo(CallMemory &other, void *address) {
  Block *block = blockAround(address);
  if (!block || !block->isOffered || !other.blocks.push(*block))
    return false;
  other.usedPages = true;
  return blocks.remove(block), true;
}

// A thread has one for each call that it is in at once.
Scratch *CallMemory::ownScratch() {
  auto *first = static_cast<Scratch *>(pthread_getspecific(scratchesOfThread));
  for (Scratch *own = first; own; own = own->nextOfThread)
    if (own->holder == this)
      return own;
  Scratch *own = first;
  while (own && !claim(own, this))
    own = own->nextOfThread;
  if (own || (own = newScratch(first, this)))
    own->nextOfCall = scratches.exchange(own);
  return own;
}

void *CallMemory::scratch(int64_t bytes) {
  Scratch *own = bytes < 0 || bytes > MaxRequestBytes ? nullptr : ownScratch();
  if (!own)
    return nullptr;
  if (!own->pages.start || own->pages.bytes < bytes) {
    unmap(own->pages);
    own->pages = mapOrReclaim(std::max<int64_t>(bytes, 1));
  }
  return own->pages.start;
}

CallMemory::~CallMemory() {
  for (const Block &block : blocks)
    giveBack(block);
  if (!usedPages && !scratches)
    return;
  giveBackSpares();
  for (Scratch *next = scratches; Scratch *scratch = next; scratch->holder = nullptr)
    next = scratch->nextOfCall, idleBytes += scratch->pages.bytes;
  Lock lock;
  shrinkTo(maxKeptBytes);
  wasUsed = true;
  if (!hasReaper && keptBytes + idleBytes > SparedBytes)
    startReaper();
}

void limitKeptMemory(int64_t bytes) {
  Lock lock;
  shrinkTo(maxKeptBytes = bytes);
}

void releaseMemory() {
  Lock lock;
  shrinkTo(0);
}

} // namespace sar
