// A tile of products walks down columns, which hardware does not prefetch.
#pragma once

#include "cpu/Samples.h"

namespace sar {

class TileFetches : SampleWriter {
public:
  explicit TileFetches(const SampleWriter &samples) : SampleWriter(samples) {}

  // What the tile's sums will be added to, or otherwise combined with.
  void fetchUpdated();
  // At one term of the sums: a little of what the next strip will copy to its panels.
  void fetchNextPanels(Value position);

private:
  bool isRun(const Access &access);
  Value valueOf(Value index, Operation *owner, IRMapping &mapping);
  void fetch(const Access &access, IRMapping &mapping, int locality);
};

} // namespace sar
