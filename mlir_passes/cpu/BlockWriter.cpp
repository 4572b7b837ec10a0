#include "cpu/BlockWriter.h"

#include "cpu/LookAhead.h"
#include "cpu/Memory.h"
#include "cpu/Runtime.h"
#include "cpu/Threads.h"
#include "cpu/Tiles.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "support/Analysis.h"
#include "support/Combine.h"

namespace sar {
namespace {

// A raster this large has left the caches by the time that the next sweep reads it.
constexpr double StreamedBytes = 24 << 20;
// A sweep of one line that is shorter than this would not repay the fence that follows it.
constexpr int64_t ShortestStreamed = 256;
// Hardware does not prefetch down a column. This many rows cover the latency of DRAM.
constexpr int64_t RowsAhead = 16;
// Along a row it stops at each page, and arithmetic keeps it from running far enough ahead.
constexpr int64_t BytesAhead = 8192;

// A lone line this long is beyond the caches of one core, so it loses nothing by being shared out.
constexpr int64_t SharedLine = 1 << 18;

// Terms added in turn, at each level of a sum. It bounds the rounding error as pairwise sums do.
constexpr int64_t Fan = 16;
// A tile of products is as exact as BLAS's with this many, and spends less on putting sums away.
constexpr int64_t TileFan = 128;

// One sample of one line, or of a vector of them.
struct Point {
  Value index, position; // along the line; null for an op of rank 0
  Value vector, lane;    // across lines, within the block
};

// `term + sum`, with a multiply-add for each product that `term` adds up.
Value addFused(Builder &b, Value term, Value sum) {
  if (auto fma = term.getDefiningOp<math::FmaOp>())
    return b.create<math::FmaOp>(fma.getA(), fma.getB(), addFused(b, fma.getC(), sum));
  auto negation = term.getDefiningOp<arith::NegFOp>();
  auto product = (negation ? negation.getOperand() : term).getDefiningOp<arith::MulFOp>();
  if (!product)
    return b.create<arith::AddFOp>(sum, term);
  Value factor = negation ? b.create<arith::NegFOp>(product.getLhs()) : product.getLhs();
  return b.create<math::FmaOp>(factor, product.getRhs(), sum);
}

class BlockWriter {
public:
  BlockWriter(Builder &b, SweepOp sweep, const Schedule &schedule, const Lines &lines,
              const BlockOfLines &block)
      : b(b), sweep(sweep), schedule(schedule), lines(lines), block(block) {
    outer.map(indicesOf(sweep), block.indices);
  }

  void write() {
    for (Operation &op : sweep.getBody()->without_terminator()) {
      b.setLoc(op.getLoc());
      if (!isArrayOp(&op))
        b.clone(op, outer);
      else if (auto reduce = dyn_cast<ReduceOp>(op))
        reduceTogether(reduce);
      else if (llvm::is_contained(schedule.panels, &op))
        b.when(b.invert(block.hasPanels), [&] { unlessEmpty(&op, [&] { writeOp(&op); }); });
      else if (!isReduced(&op))
        unlessEmpty(&op, [&] { writeOp(&op); });
    }
  }

private:
  void writeOp(Operation *op) {
    if (auto fft = dyn_cast<FftOp>(op))
      return transform(fft);
    if (auto scan = dyn_cast<ScanOp>(op))
      return accumulate(scan);
    if (isa<SortOp, ArgsortOp>(op))
      return sort(op);
    if (moveTiles(op))
      return;
    forEachPoint(op, b.index(0), [&](const Point &point) {
      Values yielded = evaluate(op, point);
      if (isa<MapOp>(op))
        return writeLine(op->getResult(0), point, b.split(yielded[0]));
      Access access = accessesOf(op).back();
      sar::write(b, yielded[0], addressOf(b, access.buffer),
                 offsetOf(b, access.buffer, ValueRange(yielded).drop_front()), ahead(access, point))
          .setStreaming(isStreamed(sweep, schedule, access.buffer));
    });
  }

  //===--- Loops ---===//

  // Null for an op of rank 0.
  Value lengthOf(Operation *op) {
    if (isLineOp(op))
      return lengthOf(op->getOperand(0).getDefiningOp());
    Shape domain = domainOf(op);
    if (domain.empty())
      return {};
    return domain[0].isStatic() ? b.size(domain[0]) : outer.lookupOrDefault(op->getOperand(0));
  }

  // No loop that `body` opens is then run in vain, so what does not vary can move out of it. That
  // includes reads, which LLVM could not prove apart from the writes.
  void unlessEmpty(Operation *op, function_ref<void()> body) {
    Value length = lengthOf(op);
    b.when(length ? b.less(b.index(0), length) : b.integer(b.getI1Type(), 1), body);
    for (Operation *loop : std::exchange(loops, {}))
      hoistInvariants(
          loop, [](Operation *inner) { return isa<ReadOp>(inner) || isMemoryEffectFree(inner); });
  }

  Values repeat(Value from, Value to, int64_t step, ValueRange carried,
                function_ref<Values(Value, ValueRange)> body) {
    return b.loop(from, to, b.index(step), carried, [&](Value counter, ValueRange values) {
      Values results = body(counter, values);
      loops.push_back(counter.getParentBlock()->getParentOp());
      return results;
    });
  }

  void repeat(Value from, Value to, int64_t step, function_ref<void(Value)> body) {
    repeat(from, to, step, {}, [&](Value counter, ValueRange) { return body(counter), Values(); });
  }

  Values inLanes(Value active, TypeRange vectors, function_ref<Values(Value)> body) {
    auto lanes = b.create<LanesOp>(vectors, schedule.width, active);
    b.fill(lanes, 1, [&](ValueRange lane) { return body(lane[0]); });
    loops.push_back(lanes);
    return lanes.getResults();
  }

  // Whole vectors first, then what is left of `count` under a mask.
  void forEachVector(Value count, bool mayBeRagged, bool isShared,
                     function_ref<void(Value, Value)> body) {
    Value width = b.index(schedule.width), whole = b.div(count, width);
    auto run = [&](Value vector, Value active) {
      inLanes(active, {}, [&](Value lane) { return body(vector, lane), Values(); });
    };
    auto runWhole = [&](Value from, Value to) {
      repeat(from, to, 1, [&](Value vector) { run(vector, {}); });
    };
    if (isShared)
      shareOut(
          b, whole, schedule.width, [](Value) {},
          [&](Value from, Value to, Value) {
            runWhole(from, to), fenceStreams(b, sweep, schedule);
          });
    else if (!matchPattern(whole, m_Zero()))
      runWhole(b.index(0), whole);
    if (Value rest = b.rem(count, width); mayBeRagged)
      b.when(b.differ(rest, b.index(0)), [&] { run(whole, rest); });
  }

  void forEachLine(Point point, function_ref<void(const Point &)> body) {
    Extent total = domainOf(sweep)[*schedule.across];
    forEachVector(
        block.count, !total.isStatic() || total.getSize() % schedule.width, false,
        [&](Value vector, Value lane) { body({point.index, point.position, vector, lane}); });
  }

  Point pointAlong(Value vector, Value lane) {
    Value index = b.add(b.mul(vector, schedule.width), lane);
    return {index, index};
  }

  // The leaf kernels share out a sweep's only line, and so do the steps around them.
  bool isSharedAlong(Operation *op) {
    auto emit = dyn_cast<EmitOp>(op);
    return llvm::all_of(domainOf(sweep), [](Extent lines) { return lines == Extent(1); }) &&
           domainOf(op)[0].isStatic() && domainOf(op)[0].getSize() >= SharedLine && !canFail(op) &&
           (!emit || (emit.getUnique() && loadsIn(op, sweep.getDests()[emit.getDest()]).empty()));
  }

  // Across lines, starts at position `first`.
  void forEachPoint(Operation *op, Value first, function_ref<void(const Point &)> body) {
    Value length = lengthOf(op);
    if (!length)
      return schedule.across ? forEachLine({}, body) : body({});
    if (!schedule.across)
      return forEachVector(length, true, isSharedAlong(op),
                           [&](Value v, Value lane) { body(pointAlong(v, lane)); });
    repeat(first, length, 1, [&](Value position) {
      forEachLine({indexAt(b, lines.orderOf(op), position), position}, body);
    });
  }

  //===--- Samples ---===//

  Value startOf(Value line) { return advance(b, block.scratch, lines[line].start); }

  Value offsetIn(const Line &line, const Point &point, int64_t part) {
    Value position = point.position ? point.position : b.index(0);
    if (!schedule.across)
      return b.add(b.mul(line.pitch, part), position);
    Value vectorsInGroup = b.index(line.groupSize / schedule.width);
    Value group = b.add(b.mul(b.div(point.vector, vectorsInGroup), line.pitch),
                        b.mul(b.rem(point.vector, vectorsInGroup), schedule.width));
    Value sample = b.mul(b.add(b.mul(position, partCount(line.element)), part), line.groupSize);
    return b.add(b.add(group, sample), point.lane);
  }

  Values readLine(Value line, const Point &point) {
    Values parts;
    for (int64_t part : llvm::seq(partCount(elementOf(line))))
      parts.push_back(
          read(b, partOf(elementOf(line)), startOf(line), offsetIn(lines[line], point, part)));
    return parts;
  }

  void writeLine(Value line, const Point &point, ValueRange parts) {
    for (auto [part, value] : llvm::enumerate(parts))
      sar::write(b, value, startOf(line), offsetIn(lines[line], point, part));
  }

  // How far on the access will be a little later, if that is worth prefetching.
  Value ahead(const Access &access, const Point &point) {
    if (!point.index || !access.isRaster() || schedule.together > 1)
      return {};
    int64_t stride = access.strideOver(indicesOf(access.op)[0]).value_or(0);
    if (schedule.isNarrow() && std::abs(stride) >= schedule.strip)
      return b.index(RowsAhead * stride);
    if (!schedule.across && stride > 0 && stride <= WidestSpanStride && access.load &&
        estimateBytes(access.buffer) >= StreamedBytes)
      return b.index(BytesAhead / bytesOf(elementOf(access.buffer)));
    return {};
  }

  Value lowerLoad(Operation *op, LoadOp load, ValueRange indices, const Point &point) {
    Value source = load.getSource();
    if (isa<MemRefType>(source.getType()))
      return read(b, load.getType(), addressOf(b, source), offsetOf(b, source, indices),
                  ahead({op, source, load.getIndices(), load}, point));
    Point at = point;
    Value order = lines.orderOf(isReduced(op) ? *op->user_begin() : op);
    if (indices.empty())
      at.position = {};
    else if (indices[0] != point.index || lines[source].order != order)
      at.position = positionOf(b, lines[source].order, indices[0]);
    return b.join(readLine(source, at));
  }

  // What the region of `op` yields at `point`.
  Values evaluate(Operation *op, const Point &point) {
    IRMapping mapping = outer;
    if (schedule.across)
      mapping.map(indicesOf(sweep)[*schedule.across],
                  b.add(b.add(block.indices[*schedule.across], b.mul(point.vector, schedule.width)),
                        point.lane));
    if (point.index)
      mapping.map(indicesOf(op)[0], point.index);
    for (Operation &inner : op->getRegion(0).front().without_terminator())
      b.clone(inner, mapping);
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
    return llvm::map_to_vector<4>(yieldedBy(op),
                                  [&](Value v) { return mapping.lookupOrDefault(v); });
  }

  //===--- Reductions and scans ---===//

  // The reductions that run as one are alike. Their parts travel end to end.
  void reduceTogether(ReduceOp latest) {
    together.push_back(latest);
    if (int64_t(together.size()) < schedule.together)
      return;
    schedule.across ? reduceAcross() : reduceAlong();
    together.clear();
  }

  Values fromEach(function_ref<Values(ReduceOp)> parts) {
    Values all;
    for (ReduceOp reduce : together)
      all.append(parts(reduce));
    return all;
  }

  ValueRange partsFor(ReduceOp reduce, ValueRange all) {
    size_t count = partCount(elementOf(reduce));
    return all.slice((llvm::find(together, reduce) - together.begin()) * count, count);
  }

  Values identities(Type part) {
    return fromEach([&](ReduceOp reduce) {
      return identityOf(b, reduce.getKind(), part, partCount(elementOf(reduce)));
    });
  }

  Values termsAt(const Point &point) {
    return fromEach([&](ReduceOp reduce) {
      return b.split(evaluate(reduce.getInput().getDefiningOp(), point)[0]);
    });
  }

  Values combined(ValueRange x, ValueRange y) {
    return fromEach([&](ReduceOp reduce) {
      return combine(b, reduce.getKind(), partsFor(reduce, x), partsFor(reduce, y));
    });
  }

  void writeResults(const Point &line, ValueRange all) {
    for (ReduceOp reduce : together)
      writeLine(reduce, line, partsFor(reduce, all));
  }

  // Combines the vectors in [from, to), as a tree whose branches each cover `span` of them.
  Values reduceVectors(Value from, Value to, int64_t span, const Values &none) {
    return repeat(from, to, span, none, [&](Value first, ValueRange sum) {
      return combined(
          sum, span == 1 ? reducedVector(first, {}, none)
                         : reduceVectors(first, b.min(b.add(first, span), to), span / Fan, none));
    });
  }

  Values reducedVector(Value vector, Value active, const Values &none) {
    Values parts = inLanes(active, ValueRange(none).getTypes(),
                           [&](Value lane) { return termsAt(pointAlong(vector, lane)); });
    if (!active)
      return parts;
    Value isActive = inLanes({}, VectorType::get(schedule.width, b.getI1Type()),
                             [&](Value lane) { return Values{b.less(lane, active)}; })[0];
    for (auto [part, filler] : llvm::zip(parts, none))
      part = b.select(isActive, part, filler);
    return parts;
  }

  void reduceAlong() {
    Type part = partOf(elementOf(together[0]));
    writeResults({}, identities(part));
    unlessEmpty(together[0], [&] {
      Values none = identities(VectorType::get(schedule.width, part));
      Value length = lengthOf(together[0]), width = b.index(schedule.width);
      Value whole = b.div(length, width), rest = b.rem(length, width);
      int64_t span = 1;
      while (span * Fan < getConstantIntValue(whole).value_or(Fan * Fan * Fan))
        span *= Fan;
      Values sum = reduceVectors(b.index(0), whole, span, none);
      sum = b.branch(
          b.equal(rest, b.index(0)), ValueRange(none).getTypes(), [&] { return sum; },
          [&] { return combined(sum, reducedVector(whole, rest, none)); });
      writeResults({}, fromEach([&](ReduceOp reduce) {
                     return combineLanes(b, reduce.getKind(), partsFor(reduce, sum));
                   }));
    });
  }

  // `body` gets the vectors of lines that it is to take at once.
  void forEachTile(function_ref<void(ArrayRef<Point>)> body) {
    if (schedule.panels.empty())
      return forEachLine({}, body);
    inLanes({}, {}, [&](Value lane) {
      body(llvm::map_to_vector(llvm::seq(schedule.strip / schedule.width), [&](int64_t vector) {
        return Point{{}, {}, b.index(vector), lane};
      }));
      return Values();
    });
  }

  Values withTerms(ValueRange partial, const Point &point) {
    Values terms = termsAt(point);
    if (schedule.panels.empty() || together[0].getKind() != "add" || schedule.vectorBytes == 16 ||
        !isa<FloatType>(terms[0].getType()))
      return combined(partial, terms);
    for (auto [term, sum] : llvm::zip(terms, partial))
      term = addFused(b, term, sum);
    return terms;
  }

  // A few samples at a time are combined in registers, then added to the result.
  void reduceAcross() {
    Values none = identities(partOf(elementOf(together[0])));
    int64_t fan = schedule.panels.empty() ? Fan : TileFan;
    forEachTile([&](ArrayRef<Point> tile) {
      for (const Point &line : tile)
        writeResults(line, none);
    });
    unlessEmpty(together[0], [&] {
      Value length = lengthOf(together[0]), order = lines.orderOf(together[0]);
      repeat(b.index(0), length, fan, [&](Value first) {
        Value last = b.min(b.add(first, fan), length);
        forEachTile([&](ArrayRef<Point> tile) {
          auto sumsFor = [&](const Point &line, ValueRange all) {
            return all.slice((&line - tile.begin()) * none.size(), none.size());
          };
          Values empty;
          for (size_t count = tile.size(); count; --count)
            empty.append(none);
          repeat(first, last, 1, empty, [&](Value position, ValueRange partial) {
            Value index = indexAt(b, order, position);
            Values sums;
            for (const Point &line : tile)
              sums.append(
                  withTerms(sumsFor(line, partial), {index, position, line.vector, line.lane}));
            return sums;
          });
          loops.back() = lookAhead(cast<scf::ForOp>(loops.back()), tile[0].lane);
          for (const Point &line : tile) {
            Values before = fromEach([&](ReduceOp reduce) { return readLine(reduce, line); });
            writeResults(line, combined(before, sumsFor(line, loops.back()->getResults())));
          }
        });
      });
    });
  }

  void accumulate(ScanOp scan) {
    auto step = [&](const Point &point, ValueRange before) {
      Values sum = combine(b, scan.getKind(), before, readLine(scan, point));
      writeLine(scan, point, sum);
      return sum;
    };
    if (schedule.across)
      return forEachPoint(scan, b.index(1), [&](const Point &point) {
        step(point, readLine(scan, {{}, b.add(point.position, -1), point.vector, point.lane}));
      });
    repeat(b.index(1), lengthOf(scan), 1, readLine(scan, {}),
           [&](Value position, ValueRange before) { return step({position, position}, before); });
  }

  //===--- Leaf kernels ---===//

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
    std::string name =
        (isa<ComplexType>(element) ? "c" : "f") + std::to_string(8 * bytesOf(element));
    forEachGroup(line, [&](Value group, Value first) {
      Values arguments{group, advance(b, rows, b.mul(first, rowBytes)), rowBytes, lengthOf(op),
                       b.min(b.sub(block.count, first), b.index(lines[line].groupSize))};
      if (!access.load)
        arguments.push_back(positionTable(b, lines[line].order));
      callFunction(b, (access.load ? "sar_tile_load_" : "sar_tile_store_") + name, {}, arguments);
    });
    return true;
  }

  Builder &b;
  SweepOp sweep;
  const Schedule &schedule;
  const Lines &lines;
  const BlockOfLines &block;
  IRMapping outer;
  SmallVector<ReduceOp> together;
  SmallVector<Operation *> loops; // of the current op, innermost first
};

} // namespace

bool isStreamed(SweepOp sweep, const Schedule &schedule, Value dest) {
  auto isShort = [](EmitOp emit) {
    return llvm::all_of(domainOf(emit), [](Extent length) {
      return length.isStatic() && length.getSize() < ShortestStreamed;
    });
  };
  if (domainOf(sweep).empty() && llvm::all_of(sweep.getOps<EmitOp>(), isShort))
    return false;
  // A row that has just been read is in cache already.
  return estimateBytes(dest) >= StreamedBytes && (schedule.across || loadsIn(sweep, dest).empty());
}

void fenceStreams(Builder &b, SweepOp sweep, const Schedule &schedule) {
  if (llvm::any_of(sweep.getDests(), [&](Value dest) { return isStreamed(sweep, schedule, dest); }))
    b.create<LLVM::CallIntrinsicOp>(b.getStringAttr("llvm.x86.sse.sfence"), ValueRange());
}

void writeBlock(Builder &b, SweepOp sweep, const Schedule &schedule, const Lines &lines,
                const BlockOfLines &block) {
  BlockWriter(b, sweep, schedule, lines, block).write();
}

} // namespace sar
