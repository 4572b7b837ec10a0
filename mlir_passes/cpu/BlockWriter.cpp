#include "cpu/BlockWriter.h"

#include "cpu/Memory.h"
#include "cpu/Reductions.h"
#include "cpu/Runtime.h"
#include "cpu/SharedLoops.h"
#include "cpu/Tiles.h"
#include "support/Analysis.h"
#include "support/Combine.h"

namespace sar {
namespace {

class BlockWriter : SampleWriter {
public:
  using SampleWriter::SampleWriter;

  void write() {
    if (schedule.band == 1)
      return writeLines();
    Value first = b.mul(block.indices[0], schedule.apart == 1 ? schedule.band : 1);
    for (ButterfliesOp stage : sweep.getOps<ButterfliesOp>())
      if (stage.getPlane())
        transformBand(stage, stage.getPlane(), first);
    b.loop(b.index(0), b.index(schedule.band), 1, [&](Value row) {
      outer.map(indicesOf(sweep)[0], b.add(first, b.mul(row, schedule.apart)));
      writeLines();
    });
    for (ButterfliesOp stage : sweep.getOps<ButterfliesOp>())
      if (stage.getDest())
        transformBand(stage, sweep.getDests()[*stage.getDest()], first);
  }

private:
  void writeLines() {
    for (Operation &op : sweep.getBody()->without_terminator()) {
      if (isa<ButterfliesOp>(op))
        continue;
      bool shares = sharesLoops(&op);
      if (shares ? !canShareLoop(sharing, &op) : !isHarmless(&op))
        writeSharedLoop();
      b.setLoc(op.getLoc());
      if (isArrayOp(&op) && !finishesTile(&op))
        finishTile();
      if (!isArrayOp(&op))
        b.clone(op, outer);
      else if (shares)
        sharing.push_back(&op);
      else if (finishesTile(&op))
        finishing.push_back(&op);
      else if (auto reduce = dyn_cast<ReduceOp>(op))
        reduceTogether(reduce);
      else if (llvm::is_contained(schedule.panels, &op))
        b.when(b.invert(block.hasPanels), [&] { unlessEmpty(&op, [&] { writeOp(&op); }); });
      else if (!isReduced(&op) && !runsInScan(&op))
        unlessEmpty(&op, [&] { writeOp(&op); });
    }
    writeSharedLoop();
    finishTile();
  }

  bool sharesLoops(Operation *op) {
    return gainsFromSharing(op, lines, schedule) && !isReduced(op) && !runsInScan(op) &&
           !isSharedAlong(op);
  }

  // Writes come last, so that LLVM can merge what the steps read and compute alike.
  void writeSharedLoop() {
    if (sharing.empty())
      return;
    auto isShared = [&](Operation *user) {
      return llvm::is_contained(sharing, enclosingArrayOp(user));
    };
    auto writeSample = [&](const Point &point) {
      SmallVector<Values> yielded;
      for (Operation *op : sharing) {
        yielded.push_back(evaluate(op, point));
        if (isa<MapOp>(op))
          inRegisters[op->getResult(0)] = yielded.back()[0];
      }
      inRegisters.clear();
      for (auto [op, values] : llvm::zip(sharing, yielded))
        if (isa<EmitOp>(op) || !llvm::all_of(op->getUsers(), isShared))
          put(op, point, values);
    };
    unlessEmpty(sharing[0], [&] { forEachPoint(sharing, b.index(0), writeSample); });
    sharing.clear();
  }

  // What follows the sums of a tile is short, and alike for each row, so it shares one loop.
  bool finishesTile(Operation *op) {
    return !schedule.panels.empty() && isa<MapOp, EmitOp>(op) && domainOf(op).empty() &&
           !isReduced(op);
  }

  void finishTile() {
    if (!finishing.empty())
      unlessEmpty(finishing[0], [&] {
        forEachLine({}, [&](const Point &line) {
          for (Operation *op : finishing)
            put(op, line, evaluate(op, line));
        });
      });
    finishing.clear();
  }

  void writeOp(Operation *op) {
    if (auto fft = dyn_cast<FftOp>(op))
      return transform(fft);
    if (auto scan = dyn_cast<ScanOp>(op))
      return accumulate(scan);
    if (isa<SortOp, ArgsortOp>(op))
      return sort(op);
    if (moveTiles(op))
      return;
    if (auto emit = dyn_cast<EmitOp>(op);
        emit && schedule.across && writeOf(emit).takesShortRows(indicesOf(sweep)[*schedule.across]))
      return emitShortRows(emit);
    forEachPoint(op, b.index(0), [&](const Point &point) { put(op, point, evaluate(op, point)); });
  }

  void put(Operation *op, const Point &point, ValueRange yielded) {
    if (isa<MapOp>(op))
      return writeLine(op->getResult(0), point, b.split(yielded[0]));
    emitAt(cast<EmitOp>(op), point, yielded);
  }

  void emitAt(EmitOp emit, const Point &point, ValueRange yielded) {
    Access access = writeOf(emit);
    sar::write(b, yielded[0], addressOf(b, access.buffer),
               offsetOf(b, access.buffer, yielded.drop_front()), ahead(access, point))
        .setStreaming(isStreamed(emit, schedule));
  }

  // The writes of a row come together, and the vectoriser makes one of them.
  void emitShortRows(EmitOp emit) {
    Value buffer = writeOf(emit).buffer;
    forEachLine({}, [&](const Point &line) {
      auto columns = llvm::map_to_vector(llvm::seq(domainOf(emit)[0].getSize()), [&](int64_t k) {
        Value column = b.index(k);
        return evaluate(emit, {column, column, line.vector, line.lane});
      });
      Value base = addressOf(b, buffer),
            first = offsetOf(b, buffer, ValueRange(columns[0]).drop_front());
      Values offsets;
      for (int64_t column : llvm::seq(columns.size()))
        offsets.push_back(column ? b.create<arith::AddIOp>(first, b.index(column)) : first);
      for (auto [yielded, offset] : llvm::zip(columns, offsets))
        sar::write(b, yielded[0], base, offset);
    });
  }

  // A scan along a line takes a sample at a time, so it may as well do the copies on either side.
  bool runsInScan(Operation *op) {
    // A load and its index. Anything dearer is quicker in vectors, in a pass of its own.
    constexpr int64_t CopyCost = 3;
    SmallVector<LoadOp> loads = loadsIn(op);
    if (schedule.across || loads.size() != 1 || costOf(op) > CopyCost || canFail(op))
      return false;
    if (isa<MapOp>(op))
      return op->hasOneUse() && isa<ScanOp>(op->getNextNode()) &&
             *op->user_begin() == op->getNextNode() && isOutside(loads[0].getSource(), sweep);
    auto scan = loads[0].getSource().getDefiningOp<ScanOp>();
    return scan && scan->getNextNode() == op && scan->hasOneUse() && isPointwise(op, loads[0]) &&
           yieldedBy(op)[0] == loads[0] && loadsIn(sweep, writeOf(cast<EmitOp>(op)).buffer).empty();
  }

  void reduceTogether(ReduceOp latest) {
    together.push_back(latest);
    ReduceOp next = nextToJoin(together, schedule);
    bool waits = next && lines.orderOf(next) == lines.orderOf(latest);
    if (!waits && int64_t(together.size()) >= schedule.together)
      writeReductions(*this, std::exchange(together, {}));
  }

  void accumulate(ScanOp scan) {
    Operation *input = scan.getInput().getDefiningOp(), *next = scan->getNextNode();
    auto step = [&](const Point &point, ValueRange before) {
      Values term = runsInScan(input) ? b.split(evaluate(input, point)[0]) : readLine(scan, point);
      Values sum = before.empty() ? term : combine(b, scan.getKind(), before, term);
      if (auto emit = dyn_cast<EmitOp>(next); emit && runsInScan(emit))
        emitAt(emit, point, concat(b.join(sum), ValueRange(evaluate(next, point)).drop_front()));
      else
        writeLine(scan, point, sum);
      return sum;
    };
    if (schedule.across)
      return forEachPoint(scan.getOperation(), b.index(1), [&](const Point &point) {
        step(point, readLine(scan, {{}, b.add(point.position, -1), point.vector, point.lane}));
      });
    repeat(b.index(1), lengthOf(scan), 1, step({b.index(0), b.index(0)}, {}),
           [&](Value position, ValueRange before) { return step({position, position}, before); });
  }

  Value work() { return advance(b, block.scratch, lines.workStart); }

  Value streamOf(Value line, Value stream) {
    return advance(b, startOf(line),
                   b.mul(b.mul(stream, lines[line].pitch), bytesOf(partOf(elementOf(line)))));
  }

  // Across lines: `body` gets each group of `line` and the number of its first line in the block.
  void forEachGroup(Value line, function_ref<void(Value, Value)> body) {
    int64_t size = lines[line].groupSize;
    b.loop(b.index(0), b.ceilDiv(block.count, size), 1,
           [&](Value group) { body(streamOf(line, group), b.mul(group, size)); });
  }

  void transform(FftOp fft) {
    Value plan = lines.planOf(fft), sign = b.index(fft.getSign());
    StringRef precision = precisionName(elementOf(fft));
    if (!schedule.across) {
      callRuntime(b, "sar_fft_along_" + precision, {},
                  {plan, startOf(fft), streamOf(fft, b.index(1)), work(), sign});
      return;
    }
    Value scrambled = b.index(bool(lines[fft.getInput()].order));
    forEachGroup(fft, [&](Value group, Value) {
      callFunction(b, "sar_fft_across_" + precision, {}, {plan, group, work(), sign, scrambled});
    });
  }

  void transformBand(ButterfliesOp stage, Value plane, Value first) {
    Value length = strideOf(b, plane, 0);
    Value rows =
        advance(b, addressOf(b, plane), b.mul(b.mul(first, length), bytesOf(elementOf(plane))));
    callFunction(
        b, "sar_fft_band_" + precisionName(elementOf(plane)), {},
        {rows, b.index(schedule.apart), length, b.index(schedule.band), b.index(stage.getSign())});
  }

  void sort(Operation *op) {
    Value line = op->getResult(0), length = lengthOf(op);
    std::string name =
        ("sar_" + op->getName().stripDialect() + (schedule.across ? "_across_i" : "_along_i") +
         Twine(8 * bytesOf(elementOf(line))))
            .str();
    Values arguments{startOf(line), length, b.index(0), length};
    for (auto [end, place] : llvm::enumerate(op->getOperands().drop_front()))
      arguments[2 + end] = outer.lookupOrDefault(place);
    if (schedule.across || isa<ArgsortOp>(op))
      arguments.push_back(work());
    if (!schedule.across)
      return void(callRuntime(b, name, {}, arguments));
    forEachGroup(line, [&](Value group, Value first) {
      arguments[0] = group;
      Value count = b.min(b.sub(block.count, first), b.index(lines[line].groupSize));
      callRuntime(b, name, {}, concat(arguments, count));
    });
  }

  // True if `op` only copies rows between memory and a line, and a tile mover has done it.
  bool moveTiles(Operation *op) {
    SmallVector<Access> accesses = accessesOf(op);
    if (!schedule.across || accesses.size() != 1)
      return false;
    const Access &access = accesses[0];
    std::optional<unsigned> axis = access.tileAxis(indicesOf(sweep)[*schedule.across]);
    if (!axis)
      return false;
    Value line = access.load ? op->getResult(0) : loadsIn(op)[0]->getOperand(0);
    Values place = tilePlace(b, access, b.index(0), outer);
    Type element = elementOf(line);
    Value rows = advance(b, addressOf(b, access.buffer),
                         b.mul(offsetOf(b, access.buffer, place), bytesOf(element)));
    Value rowBytes = b.mul(strideOf(b, access.buffer, *axis), bytesOf(element));
    std::string name = (isa<ComplexType>(element) ? "c"
                        : bytesOf(element) < 4    ? "i"
                                                  : "f") +
                       std::to_string(8 * bytesOf(element));
    forEachGroup(line, [&](Value group, Value first) {
      Values arguments{group, advance(b, rows, b.mul(first, rowBytes)), rowBytes, lengthOf(op),
                       b.min(b.sub(block.count, first), b.index(lines[line].groupSize))};
      if (!access.load)
        arguments.push_back(positionTable(b, lines[line].order));
      callFunction(b, (access.load ? "sar_tile_load_" : "sar_tile_store_") + name, {}, arguments);
    });
    return true;
  }

  SmallVector<ReduceOp> together;
  SmallVector<Operation *> sharing, finishing;
};

} // namespace

void writeBlock(Builder &b, SweepOp sweep, const Schedule &schedule, const Lines &lines,
                const BlockOfLines &block) {
  IRMapping outer;
  outer.map(indicesOf(sweep), block.indices);
  BlockWriter(b, sweep, schedule, lines, block, outer).write();
}

} // namespace sar
