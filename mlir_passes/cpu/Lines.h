// Where the lines of a sweep lie in a thread's scratch, and in what order their samples are.
#pragma once

#include "cpu/Schedule.h"
#include "support/Builder.h"

namespace sar {

// Along a line, each part of a complex line is contiguous. Across lines, the layout is
// [group][position][part][lane], as the runtime's FFTs and tile movers take it.
struct Line {
  Type element;
  Value start;       // in bytes, from the start of scratch
  Value pitch;       // in parts, between the parts (along) or the groups (across)
  int64_t groupSize; // lanes, across
  Value order;       // the plan whose scrambled order the samples are in; null for natural order
};

// Built before the sweep, where it makes the FFT plans and works out the size of scratch.
class Lines {
public:
  Lines(Builder &b, SweepOp sweep, const Schedule &schedule);

  const Line &operator[](Value line) const { return lines.at(line); }
  // The order in which `op` is to visit its samples.
  Value orderOf(Operation *op) const { return orders.lookup(op); }
  Value planOf(FftOp fft) const { return plans.at(fft); }
  // Null if the sweep needs no scratch. The leaf kernels' work space comes last.
  Value scratchBytes;
  Value workStart;

private:
  void place(Operation *op);
  Line allocate(Value line);
  Value planFor(FftOp fft);
  Value chooseOrder(Operation *op) const;
  bool diesAt(Value line, Operation *op) const;

  Builder &b;
  SweepOp sweep;
  const Schedule &schedule;
  Value used, workBytes;
  DenseMap<Value, Line> lines;
  DenseMap<Operation *, Value> orders, plans;
  SmallVector<Value> live, spare;
};

// The most samples that the line of `op` can have, as known before the sweep.
Extent capacityOf(Operation *op);

// The fields of a SarFftPlan.
Value indexAt(Builder &b, Value plan, Value position);
Value positionOf(Builder &b, Value plan, Value index);
Value positionTable(Builder &b, Value plan);

// "f32" or "f64", as in the names of the runtime's functions.
StringRef precisionName(Type element);

} // namespace sar
