// The blocks and scratch of a call. Fresh pages cost as much as a sweep over them, so large blocks
// are reused within a call and kept between calls, up to a quarter of the machine's memory.
#pragma once

#include "support.h"

namespace sar {

struct Pages {
  char *start;
  int64_t bytes;
  char *end() const { return start + bytes; }
};

// Both methods that allocate give null when they cannot.
class CallMemory {
public:
  ~CallMemory();
  void *allocate(int64_t bytes);
  void deallocate(void *memory);
  // From any thread.
  void *scratch(int64_t bytes);

private:
  struct Block {
    Pages pages;
    void *fromMalloc; // null for mapped pages
  };
  static void giveBack(const Block &block);

  List<Block> blocks;
  bool usedPages = false;
  struct Scratch *scratches = nullptr;
};

// Returns to the system all that no call is using.
void releaseMemory();

} // namespace sar
