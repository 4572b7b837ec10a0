// The processes at the two ends of a sweep. Each memory has one reader and one writer, which take
// its transfers in turn for each line, or for each strip of lines.
#include "hls/Network.h"
#include "hls/Ranges.h"
#include "support/Analysis.h"

namespace sar::hls {
namespace {

struct Transfer {
  Operation *op;
  StringRef kind;
  // For a fetch, where it goes. For an emit, what it takes for each of its loads.
  Values streams;
};

llvm::MapVector<Value, SmallVector<Transfer>> transfersOf(Network &network, bool writing) {
  llvm::MapVector<Value, SmallVector<Transfer>> transfers;
  for (Operation &op : *network.sweep.getBody())
    if (!transferOf(&op).empty() && isa<EmitOp>(op) == writing)
      transfers[network.memories.memoryOf(arrayOf(&op))].push_back({&op, transferOf(&op), {}});
  return transfers;
}

class Mover {
public:
  Mover(Network &network, Value memory) : network(network), b(network.b), memory(memory) {}

  void move(ArrayRef<Transfer> transfers) {
    for (const Transfer &table : transfers)
      if (table.kind == "table") {
        Value array = arrayOf(table.op);
        Value first = network.memories.addressOf(b, array, placeAt(table, {}, b.index(0)));
        b.repeat("row", numberIn(table.op, RowsAttr), [&](Value row) {
          burst(table, b.plus(first, b.times(row, network.memories.pitchOf(array))),
                Layout(array).beatsInRow());
        });
      }
    auto lines = llvm::filter_to_vector(transfers,
                                        [](const Transfer &each) { return each.kind != "table"; });
    if (!lines.empty())
      moveLines(lines, {});
  }

private:
  void moveLines(ArrayRef<Transfer> transfers, Values line) {
    size_t axis = line.size();
    bool inStrips =
        llvm::any_of(transfers, [](const Transfer &each) { return each.kind == "columns"; });
    if (axis == network.extents.size()) {
      for (const Transfer &transfer : transfers)
        moveLine(transfer, line);
    } else if (axis + 1 < network.extents.size() || !inStrips) {
      b.repeat("line", network.extents[axis],
               [&](Value at) { moveLines(transfers, concat(line, at)); });
    } else {
      b.repeat("strip", network.extents[axis] / network.strip, [&](Value strip) {
        Value first = b.times(strip, network.strip);
        for (const Transfer &transfer : transfers)
          if (transfer.kind == "columns")
            moveStrip(transfer, concat(line, first));
          else
            b.repeat("line", network.strip,
                     [&](Value at) { moveLine(transfer, concat(line, b.plus(first, at))); });
      });
    }
  }

  // What the region of a transfer computes for its place, or for an emit also for its value.
  Values evaluate(const Transfer &transfer, ValueRange values, ValueRange line, Value sample,
                  IRMapping mapping = {}) {
    mapping.map(indicesOf(network.sweep), line);
    mapping.map(indicesOf(transfer.op), ValueRange(sample));
    return llvm::map_to_vector<4>(
        values, [&](Value value) { return b.recompute(value, transfer.op, mapping); });
  }
  Values placeAt(const Transfer &transfer, ValueRange line, Value sample) {
    return evaluate(transfer, placesOf(transfer.op), line, sample);
  }

  // Null unless the line may be one of those that fill up the last strip.
  Value isReal(ValueRange line) {
    return network.isPadded() ? b.below(line.back(), network.realExtent) : Value();
  }

  void burst(const Transfer &transfer, Value first, int64_t beats, Value isReal = {}) {
    Value stream = transfer.streams[0];
    bool isPort = isa<StreamType>(memory.getType()), writing = isa<EmitOp>(transfer.op);
    auto run = [&](bool stores) {
      b.repeat("beat", beats, [&](Value beat) {
        if (!writing) {
          Value word = isPort ? Value(b.create<PopOp>(memory, isReal))
                              : b.create<LoadWordOp>(memory, b.plus(beat, first), isDram(memory));
          b.create<PushOp>(stream, word, Value());
          return;
        }
        Value word = b.create<PopOp>(stream, Value());
        if (isPort)
          b.create<PushOp>(memory, word, isReal);
        else if (stores)
          b.create<StoreWordOp>(memory, b.plus(beat, first), word, isDram(memory));
      });
      return Values();
    };
    // A condition inside the loop would break up the burst.
    if (isReal && writing && !isPort)
      b.branch(isReal, {}, [&] { return run(true); }, [&] { return run(false); });
    else
      run(true);
  }

  void moveStrip(const Transfer &transfer, ValueRange line) {
    Value array = arrayOf(transfer.op);
    int64_t beats = network.strip / Layout(array).lanes;
    b.repeat("row", lengthOf(transfer.op), [&](Value row) {
      burst(transfer, network.memories.addressOf(b, array, placeAt(transfer, line, row), beats),
            beats);
    });
  }

  void moveLine(const Transfer &transfer, ValueRange line) {
    Value array = arrayOf(transfer.op);
    if (transfer.kind == "rows") {
      int64_t beats = llvm::divideCeil(lengthOf(transfer.op), Layout(array).lanes);
      Value first =
          network.memories.addressOf(b, array, placeAt(transfer, line, b.index(0)), beats);
      burst(transfer, first, beats, isReal(line));
    } else if (indicesOf(transfer.op).empty()) {
      moveElement(transfer, line, b.index(0));
    } else {
      b.repeat("sample", lengthOf(transfer.op),
               [&](Value sample) { moveElement(transfer, line, sample); });
    }
  }

  void moveElement(const Transfer &transfer, ValueRange line, Value sample) {
    Value array = arrayOf(transfer.op);
    bool inWords = !indicesOf(transfer.op).empty();
    if (!isa<EmitOp>(transfer.op)) {
      Value element = b.load(array, placeAt(transfer, line, sample));
      b.create<PushOp>(transfer.streams[0], inWords ? b.pack(element) : element, Value());
      return;
    }
    IRMapping mapping;
    DenseMap<Value, Value> items;
    for (auto [load, stream] : llvm::zip(loadsIn(transfer.op), transfer.streams)) {
      Value &item = items[stream];
      item = item ? item : b.create<PopOp>(stream, Value());
      mapping.map(load.getResult(), inWords ? b.lane(item, 0) : item);
    }
    Values yielded = evaluate(transfer, yieldedBy(transfer.op), line, sample, mapping);
    bool mayBeNone = yielded.size() > 1 && localRangeOf(yielded[1]).low < 0;
    b.onlyIf(b.all({isReal(line), mayBeNone ? b.atLeast(yielded[1], 0) : Value()}),
             [&] { b.create<AssignOp>(array, yielded[0], ValueRange(yielded).drop_front()); });
  }

  Network &network;
  Hardware &b;
  Value memory;
};

// Between the rows of strips, in beats, and their columns, in words.
Value turnCorner(Network &network, Value stream, int64_t rows, int64_t beatLanes, bool back) {
  int64_t strips = network.lines / network.strip, words = network.wordsIn(rows),
          width = network.strip;
  auto tiles = [&](Value in) {
    return network.lanes == 1 ? in : network.leaf("turn_tiles", {strips, rows, width, back}, in);
  };
  auto transpose = [&](Value in, int64_t down, int64_t across) {
    return down == 1 || across == 1 ? in : network.leaf("transpose", {strips, down, across}, in);
  };
  if (back)
    return network.regroup(tiles(transpose(stream, width, words)), strips * rows, width, beatLanes);
  return transpose(tiles(network.regroup(stream, strips * rows, width, network.lanes)), words,
                   width);
}

int64_t lanesMoved(const Transfer &transfer) {
  return transfer.kind == "elements" ? 1 : Layout(arrayOf(transfer.op)).lanes;
}

} // namespace

void buildReaders(Network &network) {
  for (auto &[memory, transfers] : transfersOf(network, /*writing=*/false)) {
    std::string name = network.memories.nameOf(memory);
    network.b.setLoc(transfers[0].op->getLoc());
    for (Transfer &transfer : transfers) {
      Type element = elementOf(arrayOf(transfer.op));
      Type item = indicesOf(transfer.op).empty()
                      ? element
                      : RankedTensorType::get(lanesMoved(transfer), element);
      transfer.streams = {network.fifo("from_" + name, item)};
      if (transfer.kind == "table")
        transfer.streams[0].getDefiningOp()->setAttr(OnceAttr, network.b.getUnitAttr());
    }
    network.process("read_" + name, [&] { Mover(network, memory).move(transfers); });
    for (Transfer &transfer : transfers) {
      Value stream = transfer.streams[0];
      if (transfer.kind == "columns")
        stream = turnCorner(network, stream, lengthOf(transfer.op), lanesMoved(transfer),
                            /*back=*/false);
      else if (transfer.kind != "table" && !indicesOf(transfer.op).empty())
        stream = network.regroup(stream, network.lines, lengthOf(transfer.op), network.lanes);
      network.publish(transfer.op->getResult(0), stream);
    }
  }
}

void buildWriters(Network &network) {
  for (auto &[memory, transfers] : transfersOf(network, /*writing=*/true)) {
    network.b.setLoc(transfers[0].op->getLoc());
    for (Transfer &transfer : transfers) {
      DenseMap<Value, Value> adapted;
      for (LoadOp load : loadsIn(transfer.op)) {
        Value &stream = adapted[load.getSource()];
        int64_t length = lengthOf(transfer.op), lanes = lanesMoved(transfer);
        if (!stream) {
          stream = network.streamOf(load.getSource(), transfer.op);
          if (transfer.kind == "columns")
            stream = turnCorner(network, stream, length, lanes, /*back=*/true);
          else if (!load.getIndices().empty())
            stream = network.regroup(stream, network.lines, length, lanes);
        }
        transfer.streams.push_back(stream);
      }
    }
    network.process("write_" + network.memories.nameOf(memory),
                    [&] { Mover(network, memory).move(transfers); });
  }
}

} // namespace sar::hls
