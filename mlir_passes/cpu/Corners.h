// Indices that step evenly through a loop are all in range if the first and the last are.
#pragma once

#include "support/Builder.h"

namespace sar {

// Whether `choice` is `index < 0 ? index + size : index`.
bool countsFromEnd(arith::SelectOp choice);

// On a loop that runs only where its copy may not.
constexpr llvm::StringLiteral FallbackAttr = "sar.fallback";

// Collects the tests in a map, or in a nest of scf.for, that its corners can decide.
class Corners {
public:
  explicit Corners(Operation *nest) : nest(nest) {}

  // Whether the corners can show that it always passes.
  bool add(CheckOp check);
  // Takes each index that may count from the end, if the corners can show that it does not.
  // True if there are any.
  bool addWraps();
  // `condition` comes from before the nest.
  void require(Value condition) { others.push_back(condition); }

  // Emits before the nest whether all that was added holds throughout it.
  Value allHold();
  // Puts before the nest a copy that takes all that for granted.
  Operation *makeCopy();
  // Runs that copy in its place if all holds.
  void prefer(Operation *copy);

private:
  bool addLimits(Value condition);
  bool addNoOverflow(Value condition);
  // These note the axes and strides that they meet.
  bool isAxis(Value value);
  bool stepsEvenly(Value index);
  double slopeOf(Value value, int depth = 8);

  Operation *nest;
  Values others;
  SmallVector<CheckOp> checks;
  SmallVector<arith::SelectOp> wraps;
  SetVector<Value> axes, strides, terms; // the last two have to be small
};

} // namespace sar
