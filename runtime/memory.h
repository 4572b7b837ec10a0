// The blocks and scratch of a call. Fresh pages cost as much as a sweep over them, so large blocks
// are reused within a call and kept between calls, up to a limit.
// A loop that repeats its requests takes the lock only the first time round.
#pragma once

#include "support.h"

#include <atomic>

namespace sar {

struct Pages {
  char *start;
  int64_t bytes;
  char *end() const { return start + bytes; }
};

struct Scratch;

// Both methods that allocate give null when they cannot.
class CallMemory {
public:
  ~CallMemory();
  void *allocate(int64_t bytes);
  void deallocate(void *memory);
  // These take an address within a block. Only one that has been offered can move.
  void offer(void *address);
  bool moveTo(CallMemory &other, void *address);
  // From any thread.
  void *scratch(int64_t bytes);

private:
  struct Block {
    Pages pages;
    void *fromMalloc; // null for mapped pages
    bool isOffered = false;
  };
  Block *blockAround(void *address);
  static void giveBack(const Block &block);
  Pages takeSpare(int64_t bytes);
  void giveBackSpares();
  Scratch *ownScratch();

  List<Block> blocks;
  List<Pages> spares; // freed, but not yet given back
  int64_t spareBytes = 0;
  bool usedPages = false;
  std::atomic<Scratch *> scratches = nullptr;
};

void limitKeptMemory(int64_t bytes);
// Returns to the system all that no call is using.
void releaseMemory();

} // namespace sar
