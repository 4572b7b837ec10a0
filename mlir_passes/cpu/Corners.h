// Indices that step evenly through a loop are all in range if the first and the last are.
#pragma once

#include "support/Builder.h"

namespace sar {

// Collects tests in a map, or in an scf.for with a step of 1, for its corners to decide.
class Corners {
public:
  explicit Corners(Operation *loop) : loop(loop) {}

  // Each says whether the corners can decide that a check passes, or that no index is negative.
  bool addCheck(CheckOp check);
  bool addNonNegative(Value index);

  // Emits before the loop whether all that was added holds throughout it.
  Value allHold();

private:
  bool addCondition(Value condition);
  bool stepsEvenly(Value index);
  double slopeOf(Value value, int depth = 8);
  Value valueAt(Builder &b, Value value, IRMapping &corner);

  Operation *loop;
  SetVector<Value> conditions, nonNegatives, strides;
};

} // namespace sar
