// The conditions under which an iteration of a scalar loop changes nothing.
#pragma once

#include "cpu/Vectors.h"

namespace sar {

// Whether all that `region` does is to compute values.
bool isQuiet(Region &region);

class Idleness {
public:
  explicit Idleness(Block &body) : body(&body) {}

  // With `foresees`, no iteration may have a say in the conditions of a later one, and an idle
  // iteration may still count.
  static std::optional<Idleness> of(scf::ForOp loop, bool foresees);

  // These add the conditions that they take, and return false if they see none that would do.
  bool keeps(Value next, Value old, int depth = DeepestChoice);
  bool hasNoEffects();
  // `condition` has to come from arithmetic and loads that no check guards.
  bool needs(Value condition, bool truth);

  // Which of a vector of iterations may be busy.
  Value busyLanes(VectorBuilder &b, Value counter, Value first, IRMapping mapping) const;
  // Runs an iteration that `busyLanes` has picked, and so need not test it again.
  Values runBusy(Builder &b, ValueRange arguments) const;
  // What is carried after a `count` of idle iterations, which may be negative.
  Values after(Builder &b, Value count, Values state) const;
  bool counts() const { return !steps.empty(); }

  bool isExact = true; // or else the conditions leave out what is not foreseeable

private:
  // Of the choices that a carried value passes through. Each doubles the search for its idle path.
  static constexpr int DeepestChoice = 4;

  bool isReached(Block *block) const { return block == body || taken.contains(block); }
  void include(Value value);
  bool takes(Operation *choice, int side);
  bool avoidsEffects(scf::IfOp branch);
  bool putsBack(AssignOp assign, const Values &unchanged);
  Value evaluate(Builder &b, Block *block, IRMapping &mapping) const;

  Block *body;
  scf::ForOp foreseen;
  DenseMap<Value, int64_t> steps; // of the carried values that count idle iterations
  DenseSet<Block *> taken; // the sides of its branches that an idle iteration is known to take
  SetVector<std::pair<Value, unsigned>> conditions;
  SetVector<Operation *> slice; // that computes them
};

} // namespace sar
