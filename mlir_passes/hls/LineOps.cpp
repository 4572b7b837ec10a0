// The processes of FFTs, reductions, scans and sorts.
#include "hls/Network.h"
#include "support/Analysis.h"

#include "llvm/ADT/StringExtras.h"

namespace sar::hls {
namespace {

// A reduction of floats takes turns among this many partial results, so that each has as many
// cycles to get through its adder.
constexpr int64_t Partials = 8;

// sarjit/backends/hls/tables.py fills each table from its name.
std::string tableName(StringRef kind, ArrayRef<int64_t> numbers, Type element = {}) {
  auto texts = llvm::map_range(numbers, [](int64_t number) { return std::to_string(number); });
  return (kind +
          (!element                  ? "_i32_"
           : partOf(element).isF32() ? "_c64_"
                                     : "_c128_") +
          llvm::join(texts, "_"))
      .str();
}

Value transform(Network &network, Value stream, Type element, int64_t length, bool inverse) {
  int64_t lanes = network.lanes, steps = length / lanes, total = network.lines * steps,
          block = steps;
  SmallVector<int64_t> radices = *radicesOf(length, lanes);
  for (int64_t radix : radices) {
    int64_t span = block / radix;
    stream = radix == 2   ? network.leaf("fft_radix2", {total, span}, stream)
             : radix == 4 ? network.leaf("fft_radix4", {total, span, inverse}, stream)
                          : network.leaf("fft_radix", {total, span, inverse, radix}, stream);
    if (span > 1)
      stream = network.leaf("fft_twiddle", {total, inverse}, stream,
                            tableName("twiddles", {radix, span}, element));
    block = span;
  }
  SmallVector<int64_t> shape{lanes};
  shape.append(radices);
  if (lanes > 1)
    stream =
        network.leaf("fft_across", {total, inverse}, stream, tableName("across", shape, element));
  return length == 1 ? stream
                     : network.leaf("fft_reorder", {total}, stream, tableName("bins", radices));
}

Value buildFft(Network &network, FftOp fft, Value stream) {
  int64_t length = lengthOf(fft), lanes = network.lanes;
  bool inverse = int64_t(fft.getSign()) > 0;
  Type element = elementOf(fft);
  if (radicesOf(length, lanes))
    return transform(network, stream, element, length, inverse);

  // Bluestein: jk = (j^2 + k^2 - (k - j)^2) / 2 makes the DFT a convolution between two chirps.
  int64_t padded = llvm::PowerOf2Ceil(std::max(2 * length - 1, lanes * lanes));
  auto weigh = [&](Value in, int64_t count, int64_t from, int64_t to, const std::string &table) {
    return network.leaf("fft_chirp",
                        {network.lines, count, network.wordsIn(from), network.wordsIn(to), inverse},
                        in, table);
  };
  std::string chirp = tableName("chirp", {lanes, length}, element);
  stream = transform(network, weigh(stream, length, length, padded, chirp), element, padded, false);
  stream =
      weigh(stream, padded, padded, padded, tableName("filter", {lanes, length, padded}, element));
  return weigh(transform(network, stream, element, padded, true), length, padded, length, chirp);
}

class Combiner {
public:
  Combiner(Network &network, Operation *op, Value input, Value output)
      : network(network), b(network.b), kind(op->getAttrOfType<StringAttr>("kind")),
        element(elementOf(op->getOperand(0))), length(lengthOf(op)), words(network.wordsIn(length)),
        input(input), output(output) {}

  void reduce() {
    // Partial sums in double precision lose less than a pairwise sum does in single.
    Type wide = element;
    if (kind == "add" && partOf(element).isF32() && words > Partials)
      wide = isa<ComplexType>(element) ? Type(ComplexType::get(b.getF64Type())) : b.getF64Type();
    int64_t count = element.isInteger() ? 1 : std::min(Partials, words);
    SmallVector<unsigned> partials;
    while (int64_t(partials.size()) < count)
      partials.push_back(registers.add("partial", identity(wide)));
    run([&](Value step, Value isLast, Values samples) {
      for (int64_t lane = (length - 1) % network.lanes + 1; lane < network.lanes; ++lane)
        samples[lane] = b.select(isLast, identity(element), samples[lane]);
      Value newest = converted(reduced(b, kind, samples), wide);
      if (words > count)
        newest = combined(b.select(b.below(step, count), identity(wide), registers[partials[0]]),
                          newest);
      Values kept;
      for (int64_t k : llvm::seq(count))
        kept.push_back(registers[partials[k]] =
                           k + 1 < count ? registers[partials[k + 1]] : newest);
      network.setTiming(
          b.create<PushOp>(output, converted(reduced(b, kind, kept), element), isLast), words - 1,
          words, 1);
    });
  }

  void scan() {
    unsigned total = registers.add("total", identity(element));
    run([&](Value, Value isLast, Values samples) {
      for (int64_t lane : llvm::seq<int64_t>(1, network.lanes))
        samples[lane] = combined(samples[lane - 1], samples[lane]);
      for (Value &sample : samples)
        sample = combined(registers[total], sample);
      registers[total] = b.select(isLast, identity(element), samples.back());
      network.setTiming(b.create<PushOp>(output, b.pack(samples), Value()), 0, words, words);
    });
  }

private:
  void run(function_ref<void(Value step, Value isLast, Values samples)> body) {
    unsigned step = registers.add("step", b.index(0));
    registers.run(b, network.lines * words, [&](Value) {
      auto word = b.create<PopOp>(input, Value());
      network.setTiming(word, 0, words, words);
      Value isLast = b.equal(registers[step], b.index(words - 1));
      body(registers[step], isLast,
           llvm::map_to_vector<4>(llvm::seq(network.lanes),
                                  [&](int64_t lane) { return b.lane(word, lane); }));
      registers[step] = b.select(isLast, b.index(0), b.plus(registers[step], 1));
    });
  }

  Value identity(Type type) { return neutralOf(b, kind, type); }
  Value combined(Value x, Value y) { return reduced(b, kind, {x, y}); }
  Value converted(Value x, Type type) {
    return b.join(
        llvm::map_to_vector(b.split(x), [&](Value part) { return b.convert(part, partOf(type)); }));
  }

  Network &network;
  Hardware &b;
  StringRef kind;
  Type element;
  int64_t length, words;
  Value input, output;
  Registers registers;
};

// One pass of a merge sort: runs of `width`, which start at `from`, are merged in pairs to `to`.
void mergeRuns(Hardware &b, ValueRange memories, int64_t length, Value width, Value from,
               Value to) {
  Registers registers;
  unsigned left = registers.add("left", b.index(0)), right = registers.add("right", b.index(0));
  registers.run(b, length, [&](Value at) {
    Value start = b.both(at, b.times(width, -2)), middle = b.plus(start, width),
          isFirst = b.equal(at, start);
    Value i = b.select(isFirst, start, registers[left]),
          j = b.select(isFirst, middle, registers[right]);
    auto heads = [&](Value place) {
      Value address = b.plus(from, b.min(place, b.index(length - 1)));
      return llvm::map_to_vector<4>(memories,
                                    [&](Value memory) { return b.load(memory, address); });
    };
    Values lefts = heads(i), rights = heads(j);
    Value hasRight = b.less(j, b.min(b.plus(middle, width), b.index(length)));
    Value keepsLeft = b.both(b.less(i, middle), b.invert(b.less(rights[0], lefts[0])));
    Value takesRight = b.both(hasRight, b.invert(keepsLeft));
    for (auto [memory, x, y] : llvm::zip(memories, lefts, rights))
      b.create<AssignOp>(memory, b.select(takesRight, y, x), b.plus(to, at));
    registers[left] = b.select(takesRight, i, b.plus(i, 1));
    registers[right] = b.select(takesRight, b.plus(j, 1), j);
  });
}

void sort(Network &network, Operation *op, Value input, Value output) {
  Hardware &b = network.b;
  int64_t length = lengthOf(op), passes = llvm::Log2_64_Ceil(length);
  Values memories{b.buffer("keys", "ram", 2 * length, elementOf(op->getOperand(0)))};
  if (isa<ArgsortOp>(op))
    memories.push_back(b.buffer("order", "ram", 2 * length, b.getI64Type()));
  b.repeat("line", network.lines, [&](Value) {
    b.repeat("sample", length, [&](Value at) {
      for (auto [memory, value] :
           llvm::zip(memories, Values{b.lane(b.create<PopOp>(input, Value()), 0), at}))
        b.create<AssignOp>(memory, value, at);
    });
    b.repeat("pass", passes, [&](Value pass) {
      Value odd = b.both(pass, b.index(1));
      mergeRuns(b, memories, length, b.create<arith::ShLIOp>(b.index(1), pass),
                b.times(odd, length), b.plus(b.times(odd, -length), length));
    });
    b.repeat("sample", length, [&](Value at) {
      b.create<PushOp>(output, b.pack(b.load(memories.back(), b.plus(at, passes % 2 * length))),
                       Value());
    });
  });
}

} // namespace

void buildLineOp(Network &network, Operation *op) {
  Value result = op->getResult(0), input = network.streamOf(op->getOperand(0), op);
  if (auto fft = dyn_cast<FftOp>(op))
    return network.publish(result, buildFft(network, fft, input));
  StringRef name = op->getName().stripDialect();
  Value output = network.fifo(name + "_out", network.itemOf(result));
  network.process(name, [&] {
    if (isa<ReduceOp>(op))
      Combiner(network, op, input, output).reduce();
    else if (isa<ScanOp>(op))
      Combiner(network, op, input, output).scan();
    else
      sort(network, op, input, output);
  });
  network.publish(result, output);
}

} // namespace sar::hls
