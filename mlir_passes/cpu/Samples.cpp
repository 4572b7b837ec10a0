#include "cpu/Samples.h"

#include "cpu/LookAhead.h"
#include "cpu/Memory.h"
#include "cpu/Runtime.h"
#include "cpu/Threads.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "support/Analysis.h"

#include "llvm/Support/SaveAndRestore.h"

namespace sar {

// A raster this large has left the caches by the time that the next sweep reads it.
constexpr double StreamedBytes = 24 << 20;
// A run this long makes up for the parts of cache lines at its ends.
constexpr int64_t LongRunBytes = 4096;
// Hardware does not prefetch down a column. This many rows cover the latency of DRAM.
constexpr int64_t RowsAhead = 16;
// Caches from before AVX-512 have eight ways, which all rows may share. So wide strips look less
// far.
constexpr int64_t WideStripBytes = 512, WideRowsAhead = 4;
// A strip of lines this long is beyond L2, so reading it in scrambled order has to look ahead too.
constexpr int64_t ScatteredLine = 2048, SamplesAhead = 2;
// Along a row it stops at each page, and arithmetic keeps it from running far enough ahead.
constexpr int64_t BytesAhead = 8192;

// Fewer than this do not repay the stages that are run ahead in vain.
constexpr int64_t ManyVectors = 32;

// A lone line this long is beyond the caches of one core, so it loses nothing by being shared out.
constexpr int64_t SharedLine = 1 << 18;

// A load and a store with their indices, and an operation or two.
constexpr int64_t MoveCost = 20;
// What is left over from more lanes than these would take longer than any wait.
constexpr int64_t FewLanes = 16;

// Whether the steps are light, and so quicker one sample after another than under a mask. That is
// so if they gather or scatter at a stride, or update a row of unknown length, since the next
// would wait for it.
static bool suffersFromMasks(ArrayRef<Operation *> steps, const Schedule &schedule) {
  Operation *op = steps[0];
  if (steps.size() > 1 || isLineOp(op) || (!schedule.across && indicesOf(op).empty()) ||
      costOf(op) > MoveCost)
    return false;
  if (auto emit = dyn_cast<EmitOp>(op); emit && !schedule.across && schedule.width <= FewLanes &&
                                        !domainOf(op)[0].isStatic() &&
                                        !loadsIn(op, writeOf(emit).buffer).empty())
    return true;
  Value inLanes = schedule.indexInLanes(op);
  return llvm::any_of(accessesOf(op), [&](const Access &access) {
    return std::abs(access.strideOver(inLanes).value_or(0)) > WidestSpanStride;
  });
}

Value SampleWriter::lengthOf(Operation *op) {
  if (isLineOp(op))
    return lengthOf(op->getOperand(0).getDefiningOp());
  Shape domain = domainOf(op);
  if (domain.empty())
    return {};
  return domain[0].isStatic() ? b.size(domain[0]) : outer.lookupOrDefault(op->getOperand(0));
}

void SampleWriter::unlessEmpty(Operation *op, function_ref<void()> body) {
  Value length = lengthOf(op);
  b.when(length ? b.less(b.index(0), length) : b.integer(b.getI1Type(), 1), body);
  for (Operation *loop : std::exchange(loops, {}))
    hoistInvariants(
        loop, [](Operation *inner) { return isa<ReadOp>(inner) || isMemoryEffectFree(inner); });
}

Values SampleWriter::repeat(Value from, Value to, int64_t step, ValueRange carried,
                            function_ref<Values(Value, ValueRange)> body) {
  return b.loop(from, to, b.index(step), carried, [&](Value counter, ValueRange values) {
    Values results = body(counter, values);
    loops.push_back(counter.getParentBlock()->getParentOp());
    return results;
  });
}

void SampleWriter::repeat(Value from, Value to, int64_t step, function_ref<void(Value)> body) {
  repeat(from, to, step, {}, [&](Value counter, ValueRange) { return body(counter), Values(); });
}

Values SampleWriter::inLanes(Value active, TypeRange vectors, function_ref<Values(Value)> body) {
  auto lanes = b.create<LanesOp>(vectors, schedule.width, active);
  b.fill(lanes, 1, [&](ValueRange lane) { return body(lane[0]); });
  loops.push_back(lanes);
  return lanes.getResults();
}

void SampleWriter::forEachVector(Value count, bool mayBeRagged, bool isShared,
                                 function_ref<void(Value, Value)> body) {
  Value width = b.index(schedule.width), whole = b.div(count, width);
  auto runWhole = [&](Value from, Value to) {
    b.when(b.less(from, to), [&] {
      inLanes({}, {}, [&](Value lane) {
        repeat(from, to, 1, [&](Value vector) { body(vector, lane); });
        // A tile has few vectors, and the loop that finishes it reads what it writes.
        if (schedule.panels.empty() &&
            getConstantIntValue(whole).value_or(ManyVectors) >= ManyVectors)
          loops.back() = lookAhead(cast<scf::ForOp>(loops.back()), lane);
        return Values();
      });
    });
  };
  if (isShared)
    shareOut(
        b, whole, schedule.width, [](Value) {},
        [&](Value from, Value to, Value) { runWhole(from, to), fenceStreams(b, sweep, schedule); });
  else
    runWhole(b.index(0), whole);
  if (Value rest = b.rem(count, width); mayBeRagged)
    b.when(b.differ(rest, b.index(0)), [&] {
      if (endsInScalars)
        repeat(b.index(0), rest, 1, [&](Value lane) { body(whole, lane); });
      else
        inLanes(rest, {}, [&](Value lane) { return body(whole, lane), Values(); });
    });
}

void SampleWriter::forEachLine(Point point, function_ref<void(const Point &)> body) {
  Extent total = domainOf(sweep)[*schedule.across];
  forEachVector(
      block.count, !total.isStatic() || total.getSize() % schedule.width, false,
      [&](Value vector, Value lane) { body({point.index, point.position, vector, lane}); });
}

Point SampleWriter::pointAlong(Value vector, Value lane) {
  Value index = b.add(b.mul(vector, schedule.width), lane);
  return {index, index};
}

bool SampleWriter::isSharedAlong(Operation *op) {
  auto emit = dyn_cast<EmitOp>(op);
  return llvm::all_of(domainOf(sweep), [](Extent lines) { return lines == Extent(1); }) &&
         domainOf(op)[0].isStatic() && domainOf(op)[0].getSize() >= SharedLine && !canFail(op) &&
         (!emit || (emit.getUnique() && loadsIn(op, sweep.getDests()[emit.getDest()]).empty()));
}

void SampleWriter::forEachPointOf(const LinePiece &piece, ArrayRef<Operation *> steps,
                                  function_ref<void(const Point &)> body) {
  auto visit = [&](Value step) {
    Value index = b.add(piece.first, step);
    body({.index = index, .position = index, .piece = &piece, .step = step});
  };
  if (isConstantIntValue(piece.length, 1))
    return visit(b.index(0));
  llvm::SaveAndRestore ending(endsInScalars,
                              endsInScalars || llvm::any_of(loadsIn(steps[0]), [&](LoadOp load) {
                                return piece.gathers(load);
                              }));
  forEachVector(piece.length, true, false,
                [&](Value vector, Value lane) { visit(pointAlong(vector, lane).index); });
}

void SampleWriter::forEachPointAlong(ArrayRef<Operation *> steps,
                                     function_ref<void(const Point &)> body) {
  Value length = lengthOf(steps[0]);
  bool isShared = isSharedAlong(steps[0]);
  auto inOnePiece = [&] {
    forEachVector(length, true, isShared,
                  [&](Value vector, Value lane) { body(pointAlong(vector, lane)); });
  };
  // Streaming stores need their vectors aligned.
  if (llvm::any_of(steps, [&](Operation *step) {
        return isa<EmitOp>(step) && isStreamed(cast<EmitOp>(step), schedule);
      }))
    return inOnePiece();
  Seams seams(b, steps, outer, length, schedule.width);
  if (!seams.fixed.empty()) {
    for (const LinePiece &piece : seams.fixed)
      forEachPointOf(piece, steps, body);
    return;
  }
  if (!seams.areWorthFinding)
    return inOnePiece();
  auto findPieces = [&](Value from, Value to, Value) {
    b.loopWhile(
        from, [&](ValueRange first) { return Values{b.less(first[0], to), first[0]}; },
        [&](ValueRange first) {
          LinePiece piece = seams.pieceFrom(first[0], to);
          forEachPointOf(piece, steps, body);
          return Values{b.add(first[0], piece.length)};
        });
  };
  if (isShared)
    shareOut(b, length, 1, [](Value) {}, findPieces);
  else
    findPieces(b.index(0), length, {});
}

void SampleWriter::forEachPoint(ArrayRef<Operation *> steps, Value first,
                                function_ref<void(const Point &)> body) {
  Operation *op = steps[0];
  Value length = lengthOf(op);
  llvm::SaveAndRestore ending(endsInScalars, suffersFromMasks(steps, schedule));
  if (!length)
    return schedule.across ? forEachLine({}, body) : body({});
  if (!schedule.across)
    return forEachPointAlong(steps, body);
  repeat(first, length, 1, [&](Value position) {
    forEachLine({indexAt(b, lines.orderOf(op), position), position}, body);
  });
}

Value SampleWriter::startOf(Value line) { return advance(b, block.scratch, lines[line].start); }

Value SampleWriter::offsetIn(const Line &line, const Point &point, int64_t part) {
  Value position = point.position ? point.position : b.index(0);
  if (!schedule.across)
    return b.add(b.mul(line.pitch, part), position);
  Value vectorsInGroup = b.index(line.groupSize / schedule.width);
  Value group = b.add(b.mul(b.div(point.vector, vectorsInGroup), line.pitch),
                      b.mul(b.rem(point.vector, vectorsInGroup), schedule.width));
  Value sample = b.mul(b.add(b.mul(position, partCount(line.element)), part), line.groupSize);
  return b.add(b.add(group, sample), point.lane);
}

Values SampleWriter::readLine(Value line, const Point &point, Value nextPosition) {
  int64_t count = partCount(elementOf(line));
  Value ahead;
  if (nextPosition)
    ahead = b.mul(b.sub(nextPosition, point.position), count * lines[line].groupSize);
  Values parts;
  for (int64_t part : llvm::seq(count))
    parts.push_back(read(b, partOf(elementOf(line)), startOf(line),
                         offsetIn(lines[line], point, part), part ? Value() : ahead));
  return parts;
}

void SampleWriter::writeLine(Value line, const Point &point, ValueRange parts) {
  for (auto [part, value] : llvm::enumerate(parts))
    sar::write(b, value, startOf(line), offsetIn(lines[line], point, part));
}

Value SampleWriter::ahead(const Access &access, const Point &point) {
  bool isInTile = schedule.together > 1 && !llvm::is_contained(schedule.panels, access.op);
  if (!point.index || !access.isRaster() || isInTile)
    return {};
  Value along = indicesOf(access.op)[0];
  std::optional<int64_t> regular = access.strideOver(along);
  int64_t stride = regular.value_or(0), bytes = bytesOf(elementOf(access.buffer));
  if (schedule.isNarrow() && std::abs(stride) >= schedule.strip) {
    bool isWide = schedule.vectorBytes < 64 && schedule.strip * bytes >= WideStripBytes;
    return b.index((isWide ? WideRowsAhead : RowsAhead) * stride);
  }
  // A look-up in one row after another will be near the same column in the next.
  if (Access rows = access; schedule.across && !regular) {
    rows.indices = rows.indices.drop_back();
    if (int64_t pitch = rows.strideOver(along).value_or(0))
      return b.index(SamplesAhead * pitch);
  }
  // What a loop reads further along its rows would have left the cache before its turn.
  auto loop = access.load ? access.load->getParentOfType<scf::ForOp>() : nullptr;
  if (!schedule.across && stride > 0 && stride <= WidestSpanStride && access.load &&
      !(loop && access.op->isAncestor(loop)) && estimateBytes(access.buffer) >= StreamedBytes)
    return b.index(BytesAhead / bytes);
  return {};
}

// With a pointer for each row of a tile and one offset for all, a term takes no more arithmetic.
Value SampleWriter::readFromOwnPointer(Operation *term, LoadOp load, ValueRange indices) {
  DenseSet<Value> moving = dependentsOf(indicesOf(term)[0]);
  Values row(indices), along(indices);
  for (auto [axis, index] : llvm::enumerate(load.getIndices()))
    (moving.contains(index) ? row : along)[axis] = b.index(0);
  Value source = load.getSource(), bytes = b.index(bytesOf(load.getType()));
  Value start = advance(b, addressOf(b, source), b.mul(offsetOf(b, source, row), bytes));
  return read(b, load.getType(), start, offsetOf(b, source, along));
}

Value SampleWriter::lowerLoad(Operation *op, LoadOp load, ValueRange indices, const Point &point) {
  Value source = load.getSource();
  if (Value sample = inRegisters.lookup(source))
    return sample;
  if (isa<MemRefType>(source.getType()) && !schedule.panels.empty() && isReduced(op))
    return readFromOwnPointer(op, load, indices);
  if (isa<MemRefType>(source.getType()))
    return read(b, load.getType(), addressOf(b, source), offsetOf(b, source, indices),
                ahead({op, source, load.getIndices(), load}, point));
  Point at = point;
  Value order = lines.orderOf(isReduced(op) ? *op->user_begin() : op);
  if (indices.empty())
    at.position = {};
  else if (indices[0] != point.index || lines[source].order != order)
    at.position = positionOf(b, lines[source].order, indices[0]);
  bool unscrambles = !order && lines[source].order && at.position && indices[0] == point.index;
  if (!unscrambles || estimateCount(shapeOf(source)) < ScatteredLine)
    return b.join(readLine(source, at));
  Value last = b.add(lengthOf(source.getDefiningOp()), -1);
  Value later = b.min(b.add(indices[0], SamplesAhead), last);
  return b.join(readLine(source, at, positionOf(b, lines[source].order, later)));
}

Values SampleWriter::evaluate(Operation *op, const Point &point) {
  IRMapping mapping = outer;
  if (schedule.across)
    mapping.map(indicesOf(sweep)[*schedule.across],
                b.add(b.add(block.indices[*schedule.across], b.mul(point.vector, schedule.width)),
                      point.lane));
  if (point.index)
    mapping.map(indicesOf(op)[0], point.index);
  for (Operation &inner : op->getRegion(0).front().without_terminator())
    b.clone(inner, mapping);
  if (point.piece)
    point.piece->straighten(mapping, point.step);
  op->walk([&](Operation *inner) {
    if (!isa<LoadOp, CheckOp>(inner))
      return;
    Operation *copy = mapping.lookup(inner);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(copy);
    if (auto load = dyn_cast<LoadOp>(inner)) {
      Value value = lowerLoad(op, load, cast<LoadOp>(copy).getIndices(), point);
      copy->getResult(0).replaceAllUsesWith(value);
      mapping.map(load.getResult(), value);
    } else {
      auto check = cast<CheckOp>(copy);
      b.when(b.invert(check.getOk()), [&] { reportFailure(b, check, block.number); });
    }
    copy->erase();
  });
  return llvm::map_to_vector<4>(yieldedBy(op), [&](Value v) { return mapping.lookupOrDefault(v); });
}

bool isStreamed(EmitOp emit, const Schedule &schedule) {
  SweepOp sweep = emit.getParentOp();
  Value dest = sweep.getDests()[emit.getDest()];
  // Rows that data picks are seldom more than all there are.
  auto isLarge = [](LoadOp load) { return estimateBytes(load.getSource()) >= StreamedBytes; };
  if (estimateBytes(dest) < StreamedBytes || (!cast<ShapedType>(dest.getType()).hasStaticShape() &&
                                              llvm::none_of(loadsIn(sweep), isLarge)))
    return false;
  // Part of a cache line is streamed very slowly, so a short run has to fill whole ones.
  int64_t bytes = bytesOf(elementOf(dest));
  auto isWhole = [&](int64_t count) { return count * bytes % CacheLine == 0; };
  auto isLong = [&](int64_t count) { return count * bytes >= LongRunBytes; };
  if (int64_t row = shapeOf(dest).back().estimate(); schedule.across)
    return isWhole(schedule.strip) && (isWhole(row) || (schedule.panels.empty() && isLong(row)));
  int64_t length = emit.getLength() ? capacityOf(emit).estimate() : 1;
  // A row that has just been read is in cache already, and one of a band has to stay there.
  return (isWhole(length) || isLong(length)) && loadsIn(sweep, dest).empty() &&
         llvm::none_of(sweep.getOps<ButterfliesOp>(),
                       [&](ButterfliesOp stage) { return stage.getDest() == emit.getDest(); });
}

void fenceStreams(Builder &b, SweepOp sweep, const Schedule &schedule) {
  if (llvm::any_of(sweep.getOps<EmitOp>(), [&](EmitOp emit) { return isStreamed(emit, schedule); }))
    b.create<LLVM::CallIntrinsicOp>(b.getStringAttr("llvm.x86.sse.sfence"), ValueRange());
}

} // namespace sar
