// Rewrites the body of one sar.lanes op on vectors. A null mask stands for all the lanes.
#pragma once

#include "cpu/Indices.h"
#include "cpu/Neighbours.h"
#include "cpu/Places.h"

namespace sar {

class Vectorizer {
public:
  Vectorizer(LanesOp op, int registerBytes);

private:
  // What is guessed of the lanes of an index that comes from data. A wrong guess tries the next
  // lower.
  enum Boldness { NoGuess, GuessNear, GuessConsecutive };

  Lanes lanesOf(Value value) const {
    auto found = known.find(value);
    return found == known.end() ? Lanes{value} : found->second;
  }
  Value vectorOf(Value value) { return b.vector(lanesOf(value)); }
  Values vectorsOf(ValueRange values) {
    return llvm::map_to_vector<4>(values, [&](Value value) { return vectorOf(value); });
  }
  static SmallVector<Lanes> varying(ValueRange vectors) {
    return llvm::map_to_vector(vectors, Lanes::varying);
  }
  SmallVector<Lanes> operandsOf(Operation *op) const {
    return llvm::map_to_vector(op->getOperands(), [&](Value value) { return lanesOf(value); });
  }
  SmallVector<Type> vectorTypes(TypeRange types) {
    return llvm::map_to_vector(types, [&](Type type) { return b.vectorType(type); });
  }
  Values zeros(TypeRange types) {
    return llvm::map_to_vector<4>(vectorTypes(types), [&](Type type) { return b.zero(type); });
  }

  // Straight code, in Vectorize.cpp.
  Value activeLanes(LanesOp op);
  Values run(Block &block, ArrayRef<Lanes> arguments, Value mask);
  Values runFrom(Operation *op, Value mask);
  Values runGuessing(Operation *op, Value holds);
  std::optional<Guess> guessAt(Operation *op, Value mask);
  bool isCheapToGather(Operation *op) const;
  bool runExact(Operation *op);
  bool runUniform(Operation *op);
  void runVarying(Operation *op, Value mask);
  void runNeighbours(Neighbours reads, Value mask);
  SmallVector<WriteOp> rowOf(WriteOp write) const;
  void runWrite(WriteOp write, Value mask);
  template <typename Access> Places placesOf(Access access, Type element, Value mask);
  Values runRead(ReadOp read, Value mask);
  Values resultsOf(Operation *op, Value mask);
  Value convertWide(Operation *op);
  Values runArithmetic(Operation *op, Value mask);

  // Branches and loops, in VectorControl.cpp.
  Values runBranch(scf::IfOp branch, Value mask);
  Values blendEach(Value mask, ValueRange ifSet, ValueRange ifClear);
  Values inOrderOfLoop(ValueRange vectors);
  Values runFor(scf::ForOp loop, Value mask);
  std::optional<int64_t> sharedStep(scf::WhileOp loop, BlockArgument value) const;
  Values runWhile(scf::WhileOp loop, Value mask);

  VectorBuilder b;
  IndexUses uses;
  DenseMap<Operation *, Neighbours> neighbours;
  bool writesArray;
  DenseSet<Operation *> grouped;
  Boldness boldness = NoGuess;
  bool swapsLanes = false;
  int64_t opsToCopy;
  DenseMap<Value, Lanes> known;
};

} // namespace sar
