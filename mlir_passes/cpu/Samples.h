// Loops over the samples of a block of lines, and what is read, computed and written at each.
#pragma once

#include "cpu/Lines.h"
#include "cpu/Seams.h"

namespace sar {

struct BlockOfLines {
  Value number;
  // A value for each of the sweep's indices. That of `Schedule::across` is the block's first.
  Values indices;
  Value count; // of lines, across
  Value scratch;
  Value hasPanels; // left in scratch by an earlier block
};

// One sample of one line, or of a vector of them.
struct Point {
  Value index, position; // along the line; null for an op of rank 0
  Value vector, lane;    // across lines, within the block
  const LinePiece *piece = nullptr;
  Value step; // into the piece
};

class SampleWriter {
public:
  // `outer` maps the sweep's indices and scalars.
  SampleWriter(Builder &b, SweepOp sweep, const Schedule &schedule, const Lines &lines,
               const BlockOfLines &block, IRMapping &outer)
      : b(b), sweep(sweep), schedule(schedule), lines(lines), block(block), outer(outer) {}

protected:
  // Null for an op of rank 0.
  Value lengthOf(Operation *op);
  // No loop that `body` opens is then run in vain, so what does not vary can move out of it. That
  // includes reads, which LLVM could not prove apart from the writes.
  void unlessEmpty(Operation *op, function_ref<void()> body);
  Values repeat(Value from, Value to, int64_t step, ValueRange carried,
                function_ref<Values(Value, ValueRange)> body);
  void repeat(Value from, Value to, int64_t step, function_ref<void(Value)> body);
  Values inLanes(Value active, TypeRange vectors, function_ref<Values(Value)> body);
  void forEachLine(Point point, function_ref<void(const Point &)> body);
  Point pointAlong(Value vector, Value lane);
  // Of steps that share a loop. Across lines, starts at position `first`.
  void forEachPoint(ArrayRef<Operation *> steps, Value first,
                    function_ref<void(const Point &)> body);
  // The leaf kernels share out a sweep's only line, and so do the steps around them.
  bool isSharedAlong(Operation *op);
  Value startOf(Value line);
  // Across lines, `nextPosition` is one that will be read soon.
  Values readLine(Value line, const Point &point, Value nextPosition = {});
  void writeLine(Value line, const Point &point, ValueRange parts);
  // How far on the access will be a little later, if that is worth prefetching.
  Value ahead(const Access &access, const Point &point);
  // What the region of `op` yields at `point`.
  Values evaluate(Operation *op, const Point &point);

  Builder &b;
  SweepOp sweep;
  const Schedule &schedule;
  const Lines &lines;
  const BlockOfLines &block;
  IRMapping &outer;
  SmallVector<Operation *> loops;     // of the current op, innermost first
  DenseMap<Value, Value> inRegisters; // the current sample of lines that are not written yet

private:
  // Whole vectors first, then what is left of `count`.
  void forEachVector(Value count, bool mayBeRagged, bool isShared,
                     function_ref<void(Value, Value)> body);
  void forEachPointAlong(ArrayRef<Operation *> steps, function_ref<void(const Point &)> body);
  void forEachPointOf(const LinePiece &piece, ArrayRef<Operation *> steps,
                      function_ref<void(const Point &)> body);
  Value offsetIn(const Line &line, const Point &point, int64_t part);
  Value readFromOwnPointer(Operation *term, LoadOp load, ValueRange indices);
  Value lowerLoad(Operation *op, LoadOp load, ValueRange indices, const Point &point);

  bool endsInScalars = false; // instead of under a mask
};

// Whether `emit` writes past the caches.
bool isStreamed(EmitOp emit, const Schedule &schedule);
// Orders those stores with the rest, which a thread must do before it is done.
void fenceStreams(Builder &b, SweepOp sweep, const Schedule &schedule);

} // namespace sar
