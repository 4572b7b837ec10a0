// The parts of sar-raise-loops.
#pragma once

#include "support/Builder.h"

namespace sar {

// The ways in which a loop can carry a value while its iterations stay independent.
enum class Carry {
  Rows,  // a tensor, of which each iteration touches only its own part
  Sum,   // a scalar or tensor that each iteration only adds to, or joins bits or flags to
  Best,  // a scalar that keeps the greatest or the least of some terms
  Note,  // a scalar that is replaced whenever a Best is, as the place of a peak is
  Hit,   // a scalar that is never read, and replaced only under a condition
  Delay, // a scalar that is cheap to compute again, as the previous sample is
  Last   // never read, so that only the last iteration's counts
};

// Whether no two iterations of `loop` share any of these places in one array, as with out[i, j],
// with out[2 * i] and out[2 * i + 1], or with out[i * n + j] for j below n. Such a part may
// have up to `widest` elements, if their number is a constant.
bool areInOwnParts(ArrayRef<ValueRange> places, scf::ForOp loop, int64_t widest = INT64_MAX);
// Whether `place` stays in one column of `array` throughout `loop`, in rows too long to interleave.
bool isInOneColumn(Value array, ValueRange place, scf::ForOp loop);

// One for each value that `loop` carries, or nothing if the iterations depend on one another.
std::optional<SmallVector<Carry>> classifyCarries(scf::ForOp loop);
// The same, but also nothing if `loop` as it stands is better left a loop.
std::optional<SmallVector<Carry>> carriesIfRaised(scf::ForOp loop);

// Where the running sum enters an iteration: the carried scalar, or the loads of the carried
// tensor.
SmallVector<Value> readsOfSum(BlockArgument carried);

// Whether `end` gets `sum` plus something that does not depend on it, and nothing else gets
// anything.
bool onlyAddsTo(Value sum, OpOperand &end);

struct Accumulation {
  StringRef kind;   // as in sar.reduce
  CheckOp overflow; // one of the checks of a sum of Python ints, if it has any
};
// How `carried` is a Carry::Sum, if it is one.
std::optional<Accumulation> accumulationOf(scf::ForOp loop, BlockArgument carried);

// Adding it changes nothing, not even the sign of a zero, so the addition folds away.
Value neutralTerm(Builder &b, Type type, StringRef kind = "add");

// Whether `flag` is true only if some condition that `suffices` is.
bool implies(Value flag, function_ref<bool(Value)> suffices);
// The test by which `loop` goes on only while a rising counter is below a fixed limit, if any. Its
// left side is the counter after a step.
arith::CmpIOp countingTestOf(scf::WhileOp loop);
// No fewer than the iterations of such a loop, if constants decide that.
std::optional<int64_t> mostTripsOf(scf::WhileOp loop);

// Whether `loop`, once batched, would still raise what its first failing iteration raises.
bool failsInOrder(scf::ForOp loop);
// Moves the checks of scalar code to maps that nothing uses. The planner runs such a map before all
// that follows it.
void moveChecksToMaps(scf::ForOp loop);
// Where the checks of such a map may raise different errors, lets the lowest element win.
void rankChecks(func::FuncOp kernel);

// How an iteration updates a Carry::Best.
struct Contest {
  StringRef kind; // as in sar.reduce
  bool firstWins; // a tie
  Value term;
  Operation *test;
  arith::SelectOp winner;
  SmallVector<arith::SelectOp> notes;
};
std::optional<Contest> contestFor(scf::ForOp loop, BlockArgument carried);
// That which `test` would decide, if it orders `term` and `best`. It has no choices yet.
std::optional<Contest> contestBy(Operation *test, Value best, Value term);
// Moves the conditions under which `loop` enters terms in a contest into those terms. True if any.
bool foldGuards(scf::ForOp loop);

// Replaces `loop` with ops that have its counter as one more, first, index.
void batchIterations(scf::ForOp loop, ArrayRef<Carry> carries);

// Whether `length` is computed within the scf.for loops that are directly around `op`, and is not
// known to be long on average.
bool isRagged(Value length, Operation *op);

// Computes from the counter of `loop` what it carries in even steps, or flips. True if any.
bool computeCounters(scf::ForOp loop);
// Replaces `loop` with an scf.for, if it only ends when such an integer reaches a limit.
bool countIterations(scf::WhileOp loop);

// These three are true if they have replaced `loop`.
// Turns `out[(j + shift) % n] = x[j]` into `out[j] = x[(j - shift) % n]`.
bool unrotate(scf::ForOp loop);
// Turns `out[j * hop + k] += x[j] * h[k]` into a sum for each element of `out`.
bool gatherUpdates(scf::ForOp loop);
// Makes two loops of one that only stores at `k // n` or `k % n`.
bool splitIntoRows(scf::ForOp loop);

// Replaces `branch` with one that also yields `more`, from each of its sides.
scf::IfOp yieldAlso(scf::IfOp branch, const Values (&more)[2]);

// Makes a branch or a loop that touches single elements of a tensor yield just those. True if it
// has been replaced with one that does.
bool sinkStores(scf::IfOp branch);
bool carryElements(scf::ForOp loop, bool surelyRuns = false);

// Replaces a cheap branch, in a loop that stays one, with a choice and checks that only one side
// has to pass. Data may make the branch hard to predict.
void chooseDespiteChecks(scf::IfOp branch);
// The same for any branch, which must have nothing else in it that could do harm.
void runBothSidesAndChoose(scf::IfOp branch);

// Rewrites that uncover independent iterations. True if the kernel must be simplified to see them.
bool normaliseLoops(func::FuncOp kernel);

} // namespace sar
