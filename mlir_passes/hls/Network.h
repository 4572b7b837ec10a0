// What the builders of a sweep's processes share.
#pragma once

#include "hls/Layout.h"

namespace sar::hls {

// On a read or write in a loop that runs through all lines: the turn of the first, the number of
// lines, the turns in each, and the items in each.
constexpr StringLiteral TimingAttr = "hls.timing";
// On a FIFO that fills a table before the first line.
constexpr StringLiteral OnceAttr = "hls.once";

// A failure is the id of its check and two details.
constexpr int64_t FailureFields = 3;

// Its sums and products are of counters and addresses, which cannot overflow.
class Hardware : public Builder {
public:
  using Builder::Builder;

  Value plus(Value a, Value b) {
    return createOrFold<arith::AddIOp>(a, b, arith::IntegerOverflowFlags::nsw);
  }
  Value plus(Value a, int64_t b) { return plus(a, index(b)); }
  Value times(Value a, int64_t b) {
    return createOrFold<arith::MulIOp>(a, index(b), arith::IntegerOverflowFlags::nsw);
  }
  Value below(Value a, int64_t b) { return less(a, index(b)); }
  Value atLeast(Value a, int64_t b) {
    return createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sge, a, index(b));
  }
  // A null condition always holds.
  Value all(ArrayRef<Value> conditions);
  void onlyIf(Value condition, function_ref<void()> then) {
    condition ? when(condition, then) : then();
  }
  // Notes how often the branch just built is taken, if it is on `condition`.
  void setShare(Value condition, int64_t taken, int64_t reached);

  void repeat(StringRef counter, int64_t count, function_ref<void(Value)> body);
  Value buffer(const Twine &name, StringRef storage, ArrayRef<int64_t> shape, Type element);
  UnrollOp lanes(int64_t count, Type element, function_ref<Value(Value)> body);
  Value pack(ValueRange parts);
  Value lane(Value word, int64_t number) { return load(word, index(number)); }
};

// What one loop carries from turn to turn. In its body, each is read and then replaced.
class Registers {
public:
  unsigned add(StringRef name, Value initial);
  Value &operator[](unsigned number) { return values[number]; }
  void run(Hardware &b, int64_t ticks, function_ref<void(Value)> body);

private:
  Values values;
  SmallVector<StringRef> names{"tick"};
};

// Where each array is: in a port, in a workspace in DRAM, or on the chip.
class Memories {
public:
  explicit Memories(func::FuncOp kernel);

  Value memoryOf(Value array) const { return homes.at(array).memory; }
  std::string nameOf(Value memory) const;
  // The beat at `indices`, moved if need be so that `beats` from there are within the row.
  Value addressOf(Hardware &b, Value array, ValueRange indices, int64_t beats = 1) const;
  int64_t pitchOf(Value array) const { return homes.at(array).pitch; }
  // Turns the loads and stores of single elements that remain, and drops the arrays.
  void finish();

  Value status;

private:
  struct Home {
    Value memory;
    int64_t offset, pitch;
  };
  void placePort(BlockArgument array);
  void placeOnChip(ArrayRef<AllocOp> allocs);
  void placeInDram(ArrayRef<AllocOp> allocs, StringRef name);

  func::FuncOp kernel;
  unsigned originalArguments;
  DenseMap<Value, Home> homes;
};

// One sweep, as a dataflow region.
class Network {
public:
  Network(SweepOp sweep, Memories &memories, int64_t cacheBytes);

  Type wordOf(Type element) const { return RankedTensorType::get(lanes, element); }
  int64_t wordsIn(int64_t samples) const { return llvm::divideCeil(samples, lanes); }
  bool isPadded() const { return strip && realExtent < extents.back(); }
  // What a stream of `line` carries: words, or one scalar for each line.
  Type itemOf(Value line) const;

  Value fifo(const Twine &name, Type item);
  void process(const Twine &name, function_ref<void()> body);
  Value leaf(StringRef name, ArrayRef<int64_t> parameters, Value input, const Twine &table = "",
             int64_t lanes = 0);
  // `count` lines of `length`, in words of `lanes`.
  Value regroup(Value input, int64_t count, int64_t length, int64_t lanes);
  void setTiming(Operation *op, int64_t first, int64_t period, int64_t items);

  // Each op that uses a line gets a stream of its own.
  void publish(Value line, Value stream);
  Value streamOf(Value line, Operation *user) const { return streams.at({line, user}); }

  SweepOp sweep;
  Memories &memories;
  Hardware b;
  DataflowOp region;
  int64_t cacheBytes, lanes, strip;
  // The lines are made up to whole strips, so `extents` may end above `realExtent`.
  SmallVector<int64_t> extents;
  int64_t realExtent = 1, lines;

private:
  DenseMap<std::pair<Value, Operation *>, Value> streams;
};

void buildReaders(Network &network);
void buildWriters(Network &network);
void buildMap(Network &network, MapOp map);
void buildLineOp(Network &network, Operation *op);

} // namespace sar::hls
