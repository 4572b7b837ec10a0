// A tile of products walks down columns, which hardware does not prefetch.
#pragma once

#include "cpu/Samples.h"

namespace sar {

class TileFetches : SampleWriter {
public:
  // For the tile that starts at this vector of the strip.
  TileFetches(const SampleWriter &samples, Value vector) : SampleWriter(samples), vector(vector) {}

  // What the tile's sums will be added to, or otherwise combined with.
  void fetchUpdated();
  // At one term of the sums: a little of what the next strip will copy to its panels.
  void fetchNextPanels(Value position);

private:
  bool isRun(const Access &access);
  Value valueOf(Value index, Operation *owner, IRMapping &mapping);
  void fetch(const Access &access, IRMapping &mapping, int locality);

  Value vector;
};

} // namespace sar
