// Padding, rolling, joining and flattening make a line out of pieces, in each of which indices run
// straight. A vector that straddles two costs as much as dozens that do not, so short pieces are
// taken one at a time.
#pragma once

#include "support/Builder.h"

#include "llvm/ADT/MapVector.h"

namespace sar {

// As a piece goes on, an integer starts `at` and rises by `slope` for each sample.
struct Straight {
  Value at;
  int64_t slope = 0;
};

struct LinePiece {
  // Rewrites the `copies` of its integers, for the sample that is `step` into it.
  void straighten(IRMapping &copies, Value step) const;

  // Whether its samples of what `load` reads lie too far apart for anything but a gather.
  bool gathers(LoadOp load) const;

  Value first, length;
  llvm::MapVector<Value, Straight> integers;
};

// Of the line that some maps and emits share.
class Seams {
public:
  // `outer` maps what the steps use from outside, such as their `length`.
  Seams(Builder &b, ArrayRef<Operation *> steps, const IRMapping &outer, Value length,
        int64_t width);

  // Emits the search for the longest piece that starts at `first`.
  LinePiece pieceFrom(Value first, Value end);

  // All the pieces, if they are few, short and known by now.
  SmallVector<LinePiece> fixed;
  // Or else, whether it pays to find them as the kernel runs.
  bool areWorthFinding = false;

private:
  void findSteering(Operation *step);
  SmallVector<LinePiece> fixedPieces(Value length, int64_t most);
  void follow(Block &block, Operation *step);
  std::optional<Straight> straightOf(Value value, Operation *step) const;
  std::optional<int64_t> slopeOf(Operation *op, ArrayRef<Straight> operands);
  std::optional<int64_t> slopeOfChoice(Value takesFirst, Straight first, Straight second);
  void keepOrder(Straight x, Straight y);
  void keepPeriod(Operation *op, Straight x, int64_t period);

  Builder &b;
  ArrayRef<Operation *> steps;
  const IRMapping &outer;
  DenseSet<Operation *> steering; // the arithmetic behind an index or a branch
  LinePiece piece;
  // What the search for the latest piece met.
  int64_t comparisons = 0, shortestPeriod = 0;
  bool changesSlope = false;
};

} // namespace sar
