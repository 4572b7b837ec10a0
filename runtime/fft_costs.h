// The cost model that picks radices, padded lengths and the shape of a line's matrix. It times
// nothing, so a length always gets the same plan, and the same rounding, on a given level.
#pragma once

#include "fft_plan.h"

namespace sar {

// Costs are rough cycles for each sample of W lanes.
class FftCosts {
public:
  FftCosts(int lanes, int realBytes, int registers)
      : lanes(lanes), sampleBytes(2 * lanes * realBytes), registers(registers) {}

  // The outermost stage of the best transform across lines, and the cost of all its stages.
  struct Choice {
    int64_t n, radix;
    StageKind kind;
    double cost;
  };
  Choice across(int64_t n);

  // The length, at least n, of each half of a Bluestein stage.
  int64_t halfConvolution(int64_t n);

  // The matrix for one line. It is larger than the line if the line is convolved.
  struct Shape {
    int64_t rows, columns;
    double cost; // of the whole line
    bool isNarrow = false;
  };
  Shape along(int64_t n);

private:
  Choice primeStage(int64_t n);
  bool convolves(int64_t n);
  double fixedStageCost(int radix, int64_t span) const;
  Shape bestShape(int64_t n, int64_t unit);

  static constexpr int MemoBits = 9;
  int lanes, sampleBytes, registers;
  Choice memo[1 << MemoBits] = {};
};

} // namespace sar
