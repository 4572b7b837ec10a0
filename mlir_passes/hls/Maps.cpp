// A map is one loop through all lines that computes a word in each turn. It runs behind its inputs
// by as much as it must look ahead, and keeps of each the least that serves: a few words in
// registers, a sliding band in a ring, or two whole lines.
#include "hls/Gathers.h"
#include "support/Analysis.h"

#include <map>

namespace sar::hls {
namespace {

// Each load from registers is a multiplexer of up to this many samples.
constexpr int64_t WidestWindow = 80;
// Copies of one line may take this many times the limit on a line. Beyond that the lanes and taps
// take turns at a single copy.
constexpr int64_t MostCopies = 16;

struct Input {
  enum Kind { Scalar, Window, Band, Line, Table } kind;
  Value line, stream;
  int64_t words;
  // The nearest and furthest word that is read, counted from the word being computed.
  int64_t back = 0, ahead = 0;
  // Turns between reading a word and computing the word at the same place.
  int64_t lead = 0;
  SmallVector<unsigned> registers = {};
  // Its banked copies, and the words in the ring, or in one line, of each.
  SmallVector<std::pair<Value, int64_t>> memories = {};
  // What it offers in this turn.
  Value value = {};
};

// A place in the lines, which starts after a delay.
struct Cursor {
  unsigned step, half;
};

class MapBuilder {
public:
  MapBuilder(Network &network, MapOp map)
      : network(network), b(network.b), map(map),
        lanes(map.getType().getRank() ? network.lanes : 1), words(network.wordsIn(lengthOf(map))),
        steps(words) {
    llvm::MapVector<Value, SmallVector<LoadOp>> loads;
    for (LoadOp load : loadsIn(map))
      if (isTensor(load.getSource()))
        loads[load.getSource()].push_back(load);
    for (auto &[line, reads] : loads) {
      Input &input = inputs.emplace_back(plan(line, reads));
      steps = std::max(steps, input.kind == Input::Table ? 1 : input.words);
      lag = std::max(lag, input.lead);
    }
    // Readers send their tables in this order.
    llvm::stable_sort(inputs, [](const Input &a, const Input &b) {
      return a.line.getDefiningOp()->isBeforeInBlock(b.line.getDefiningOp());
    });
  }

  void build() {
    Value output = map->use_empty() ? Value() : network.fifo("map_out", network.itemOf(map));
    network.process("map", [&] {
      declareRegisters();
      registers.run(b, network.lines * steps + lag, [&](Value at) {
        loop = scf::getForInductionVarOwner(tick = at);
        turn(output);
      });
    });
    if (output)
      network.publish(map, output);
  }

private:
  Input plan(Value line, ArrayRef<LoadOp> loads) const {
    auto type = cast<ShapedType>(line.getType());
    Input input{Input::Scalar, line, network.streamOf(line, map),
                network.wordsIn(type.getNumElements())};
    if (transferOf(line.getDefiningOp()) == "table")
      input.kind = Input::Table;
    if (!type.getRank() || input.kind == Input::Table)
      return input;
    input.back = input.words;
    for (LoadOp load : loads) {
      ArrayRef<int64_t> reach = load->getAttrOfType<DenseI64ArrayAttr>(ReachAttr);
      input.back = std::min(input.back, llvm::divideFloorSigned(reach[0], network.lanes));
      input.ahead =
          std::max(input.ahead, llvm::divideFloorSigned(reach[1] + lanes - 1, network.lanes));
    }
    input.ahead = std::min(input.ahead, input.words - 1);
    input.back = std::min(input.back, input.ahead);
    if ((input.ahead - input.back + 1) * network.lanes <= WidestWindow)
      input.kind = Input::Window, input.lead = input.ahead;
    else if (ringOf(input) < halves() * input.words)
      input.kind = Input::Band, input.lead = input.ahead + 1;
    else
      input.kind = Input::Line, input.lead = input.words;
    return input;
  }

  static int64_t ringOf(const Input &input) {
    return llvm::PowerOf2Ceil(input.ahead - input.back + 1);
  }
  int64_t halves() const { return std::min<int64_t>(network.lines, 2); }
  int64_t delayOf(const Input &input) const { return lag - input.lead; }

  void declareRegisters() {
    auto declareCursor = [&](int64_t delay, StringRef name, bool needsHalf) {
      if (!cursors.contains(delay))
        cursors[delay] = {registers.add(name, b.index(-delay)), None};
      if (needsHalf && halves() > 1 && cursors[delay].half == None)
        cursors[delay].half = registers.add("half", b.index(0));
    };
    declareCursor(lag, "step",
                  llvm::any_of(inputs, [](Input &each) { return each.kind == Input::Line; }));
    for (BlockArgument index : indicesOf(network.sweep))
      if (llvm::any_of(indicesOf(network.sweep), [&](Value any) { return reads(map, any); }) ||
          network.isPadded())
        line.push_back(registers.add("line", zeroOf(b, index.getType())));
    for (Input &input : inputs) {
      if (input.kind != Input::Table)
        declareCursor(delayOf(input), "arriving", input.kind == Input::Line);
      int64_t kept =
          input.kind == Input::Window ? input.ahead - input.back : input.kind == Input::Scalar;
      while (kept--)
        input.registers.push_back(registers.add("kept", zeroOf(b, network.itemOf(input.line))));
    }
  }

  Value stepAt(int64_t delay) { return registers[cursors[delay].step]; }
  Value halfAt(int64_t delay) { return halves() > 1 ? registers[cursors[delay].half] : b.index(0); }

  // Whether the cursor is within the first `count` steps of a line. Null if it always is.
  Value isWithin(int64_t delay, int64_t count) {
    return b.all({delay ? b.atLeast(stepAt(delay), 0) : Value(),
                  count < steps ? b.below(stepAt(delay), count) : Value(),
                  delay < lag ? b.below(tick, network.lines * steps + delay) : Value()});
  }

  void turn(Value output) {
    SmallVector<PopOp> arrivals;
    for (Input &input : inputs)
      arrivals.push_back(input.kind == Input::Table ? nullptr : receive(input));
    Value isDue = isWithin(lag, words);
    b.onlyIf(isDue, [&] {
      Value word = network.isPadded() ? computeIfReal() : compute();
      if (output)
        network.setTiming(
            b.create<PushOp>(output, map.getType().getRank() ? word : b.lane(word, 0), Value()),
            lag, steps, words);
    });
    b.setShare(isDue, network.lines * words, network.lines * steps + lag);
    // After the reads, so that a word may take the place of one that this turn still needs.
    for (auto [input, arrival] : llvm::zip(inputs, arrivals))
      input.kind == Input::Table ? fillTable(input) : fill(input, arrival);
    advance();
  }

  PopOp receive(Input &input) {
    auto arrival = b.create<PopOp>(input.stream, isWithin(delayOf(input), input.words));
    network.setTiming(arrival, delayOf(input), steps, input.words);
    if (input.kind == Input::Scalar) {
      Value &kept = registers[input.registers[0]];
      input.value = kept = steps == 1 ? arrival : b.select(arrival.getCondition(), arrival, kept);
    } else if (input.kind == Input::Window) {
      Values window =
          llvm::map_to_vector<4>(input.registers, [&](unsigned k) { return registers[k]; });
      window.push_back(arrival);
      for (auto [number, newer] : llvm::zip(input.registers, ArrayRef(window).drop_front()))
        registers[number] = newer;
      input.value = b.pack(window);
    }
    return arrival;
  }

  void fill(Input &input, PopOp arrival) {
    int64_t delay = delayOf(input);
    for (auto [memory, size] : input.memories) {
      Value address = input.kind == Input::Band
                          ? b.both(b.plus(tick, -delay), b.index(size - 1))
                          : b.plus(b.times(halfAt(delay), size), stepAt(delay));
      b.create<FillOp>(memory, address, arrival, arrival.getCondition());
    }
  }

  // Takes only as many lanes as there are banks already, since this happens once.
  void fillTable(Input &table) {
    OpBuilder::InsertionGuard guard(b);
    int64_t length = cast<ShapedType>(table.line.getType()).getNumElements();
    int64_t width = lanesOf(cast<StreamType>(table.stream.getType()).getItem());
    for (auto [memory, size] : table.memories)
      width = std::min(width, cast<MemRefType>(memory.getType()).getDimSize(1));
    b.setInsertionPoint(loop->getParentOp());
    Value stream = network.regroup(table.stream, 1, length, width);
    stream.getDefiningOp()->setAttr(OnceAttr, b.getUnitAttr());
    b.setInsertionPoint(loop);
    b.repeat("word", length / width, [&](Value address) {
      Value word = b.create<PopOp>(stream, Value());
      for (auto [memory, size] : table.memories)
        b.create<FillOp>(memory, address, word, Value());
    });
  }

  void advance() {
    auto count = [&](unsigned number, int64_t period, Value condition) {
      Value &at = registers[number], wraps = b.equal(at, b.index(period - 1));
      Value next = b.select(wraps, b.index(0), b.plus(at, 1));
      at = condition ? b.select(condition, next, at) : next;
      return b.all({condition, wraps});
    };
    for (auto [delay, cursor] : cursors) {
      Value ends = count(cursor.step, steps, {});
      if (cursor.half != None)
        count(cursor.half, 2, ends);
      for (size_t axis : llvm::reverse(llvm::seq(delay == lag ? line.size() : 0)))
        ends = count(line[axis], network.extents[axis], ends);
    }
  }

  Value computeIfReal() {
    Type type = RankedTensorType::get(lanes, elementOf(map));
    Value isReal = b.below(registers[line.back()], network.realExtent);
    Values word = b.branch(
        isReal, type, [&] { return Values{compute()}; }, [&] { return Values{zeroOf(b, type)}; });
    b.setShare(isReal, network.realExtent, network.extents.back());
    return word[0];
  }

  Value compute() {
    Value first = b.times(stepAt(lag), network.lanes), index;
    UnrollOp word = b.lanes(lanes, elementOf(map), [&](Value lane) {
      index = b.plus(first, lane);
      IRMapping mapping;
      for (auto [original, number] : llvm::zip(indicesOf(network.sweep), line))
        mapping.map(original, registers[number]);
      auto sample = [&] { return b.evaluate(map, index, mapping); };
      if (lengthOf(map) % lanes == 0)
        return sample()[0];
      return b.branch(b.below(index, lengthOf(map)), elementOf(map), sample,
                      [&] { return Values{zeroOf(b, elementOf(map))}; })[0];
    });
    for (Input &input : inputs)
      if (input.value)
        for (LoadOp load : loadsIn(word, input.line))
          readRegisters(input, load, first, word.getBody()->getArgument(0));
    hoist(word);
    for (Input &input : inputs)
      if (!input.value)
        readBanks(input, word, index);
    hoist(word);
    return word;
  }

  // What the lanes share is built once. A load moves only if its place is sure to exist.
  static void hoist(UnrollOp word) {
    word->walk([](Operation *op) {
      if (isa<scf::IfOp, UnrollOp>(op))
        hoistInvariants(op, isHarmless);
    });
  }

  void readRegisters(const Input &input, LoadOp load, Value first, Value lane) {
    Hardware b(load);
    Value loaded = input.value;
    if (input.kind == Input::Window) {
      Sum place(load.getIndices()[0]);
      int64_t origin = input.back * network.lanes;
      loaded = b.load(input.value, place.terms == Values{first, lane}
                                       ? b.plus(lane, place.offset - origin)
                                       : b.sub(load.getIndices()[0], b.plus(first, origin)));
    }
    load.replaceAllUsesWith(loaded);
    load.erase();
  }

  void readBanks(Input &input, UnrollOp word, Value index) {
    int64_t length = cast<ShapedType>(input.line.getType()).getNumElements();
    SmallVector<Gather> gathers =
        groupLoads(loadsIn(word, input.line), length, word, index, lengthOf(map));
    auto copiesFor = [&](const Gather &gather) {
      return gather.kind == Gather::EachLane ? lanes : 1;
    };
    int64_t copies = 0, mostBanks = 1;
    for (const Gather &gather : gathers)
      copies += copiesFor(gather), mostBanks = std::max(mostBanks, gather.banks);
    int64_t held =
        input.kind == Input::Table
            ? length
            : network.lanes * (input.kind == Input::Band ? ringOf(input) : halves() * input.words);
    bool takeTurns =
        copies * held * bytesOf(elementOf(input.line)) > MostCopies * network.cacheBytes;

    for (const Gather &gather : gathers) {
      if (!takeTurns || input.memories.empty())
        addMemory(input, takeTurns ? 1 : copiesFor(gather), takeTurns ? mostBanks : gather.banks);
      auto [memory, size] = input.memories.back();
      replaceLoads(gather, memory, word, [&](Hardware &b, Value place) {
        Value exists =
            b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, place, b.index(length));
        if (input.kind == Input::Line)
          place = b.add(place, b.times(halfAt(lag), size * network.lanes));
        if (input.kind == Input::Band)
          place =
              b.both(b.add(place, b.times(b.sub(b.plus(tick, -lag), stepAt(lag)), network.lanes)),
                     b.index(size * network.lanes - 1));
        return b.select(exists, place, b.index(-1));
      });
    }
  }

  void addMemory(Input &input, int64_t copies, int64_t banks) {
    Hardware before(loop);
    int64_t samples = cast<ShapedType>(input.line.getType()).getNumElements(), parts = 1;
    StringRef name = "table";
    if (input.kind != Input::Table) {
      // A whole word arrives in each cycle.
      banks = std::max(banks, network.lanes);
      bool isBand = input.kind == Input::Band;
      samples = network.lanes * (isBand ? ringOf(input) : input.words);
      parts = isBand ? 1 : halves();
      name = isBand ? "band" : "lines";
    }
    samples = llvm::alignTo(samples, banks);
    Value memory = before.buffer(name, "banks", {copies, banks, parts * samples / banks},
                                 elementOf(input.line));
    input.memories.push_back({memory, samples / network.lanes});
  }

  static constexpr unsigned None = -1;
  Network &network;
  Hardware &b;
  MapOp map;
  int64_t lanes, words, steps, lag = 0;
  SmallVector<Input, 0> inputs;
  Registers registers;
  std::map<int64_t, Cursor> cursors;
  SmallVector<unsigned> line;
  scf::ForOp loop;
  Value tick;
};

} // namespace

void buildMap(Network &network, MapOp map) { MapBuilder(network, map).build(); }

} // namespace sar::hls
