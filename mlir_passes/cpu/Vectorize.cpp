// Runs scalar code in every lane at once. What is the same in all lanes stays scalar, and indices
// that step evenly become contiguous accesses.
#include "Passes.h"
#include "cpu/Division.h"
#include "cpu/Memory.h"
#include "cpu/Runtime.h"
#include "cpu/VectorMemory.h"
#include "cpu/Vectorizer.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/ControlFlowSinkUtils.h"
#include "support/Analysis.h"
#include "support/Digits.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace sar {
#define GEN_PASS_DEF_VECTORIZE
#include "Passes.h.inc"

namespace {

// Only with this many reads does the boldest guess repay its test and its copy of the code.
constexpr int ManyTaps = 8;
// Each guess copies the rest of its block, which is cubic in the depth of nested branches and
// checks. Guessing stops once it has copied this many ops, beyond one copy for each boldness.
constexpr int64_t SpareOps = 1500;

int64_t opsFrom(Operation *op) {
  int64_t count = 0;
  for (; op; op = op->getNextNode())
    op->walk([&](Operation *) { ++count; });
  return count;
}

bool followsWrite(Operation *op) {
  while (op && !isa<WriteOp>(op))
    op = op->getPrevNode();
  return op;
}

// Whether `op` is only for the few lanes that whole vectors leave over.
bool isLastVector(Operation *op) { return bool(op->getParentOfType<LanesOp>().getActive()); }

} // namespace

Vectorizer::Vectorizer(LanesOp op, int registerBytes)
    : b(op, op.getWidth(), registerBytes), uses(b, op),
      neighbours(groupNeighbours(op, uses.indirectReads)),
      writesArray(llvm::any_of(opsIn<WriteOp>(op), [](WriteOp write) {
        return write.getBase().getDefiningOp<AddressOp>();
      })) {
  for (const Neighbours &group : llvm::make_second_range(neighbours))
    grouped.insert_range(group);
  if (!op.getActive())
    boldness = uses.taps >= ManyTaps ? GuessConsecutive : GuessNear;
  opsToCopy = boldness * opsFrom(&op.getBody()->front()) + SpareOps;
  op.replaceAllUsesWith(
      run(*op.getBody(), Lanes{b.index(0), 1}, op.getActive() ? activeLanes(op) : Value()));
  op.erase();
}

// For AVX-512, LLVM 22 turns a masked store of narrowed integers into a wider store if it can see
// that the mask is just the first lane. So it is not shown the bits.
Value Vectorizer::activeLanes(LanesOp op) {
  bool writesIntegers = llvm::any_of(
      opsIn<WriteOp>(op), [](WriteOp write) { return write.getValue().getType().isInteger(); });
  if (b.registerBytes < 64 || (!writesIntegers && getConstantIntValue(op.getActive())))
    return b.less(b.vector({b.index(0), 1}), b.broadcast(op.getActive()));
  Value bits = b.invert(b.createOrFold<arith::ShLIOp>(b.index(-1), op.getActive()));
  return b.maskOf(writesIntegers ? opaque(b, bits) : bits);
}

// Returns the operands of the block's terminator. Some lane of `mask` is always on.
Values Vectorizer::run(Block &block, ArrayRef<Lanes> arguments, Value mask) {
  for (auto [argument, lanes] : llvm::zip(block.getArguments(), arguments))
    known[argument] = lanes;
  return runFrom(&block.front(), mask);
}

Values Vectorizer::runFrom(Operation *op, Value mask) {
  for (; op->getNextNode(); op = op->getNextNode()) {
    if (runExact(op))
      continue;
    std::optional<Guess> guess = opsToCopy > 0 ? guessAt(op, mask) : std::nullopt;
    if (!guess) {
      runVarying(op, mask);
      continue;
    }
    opsToCopy -= opsFrom(op);
    Value holds = mask ? b.both(guess->holds, b.invert(b.any(b.invert(mask)))) : guess->holds;
    known[op->getResult(0)] = guess->result;
    Values attempt = runGuessing(op->getNextNode(), holds);
    ValueRange results = ValueRange(attempt).drop_front();
    return b.branch(
        attempt[0], results.getTypes(), [&] { return Values(results); },
        [&] {
          llvm::SaveAndRestore lower(boldness, Boldness(boldness - 1));
          return runFrom(op, mask);
        });
  }
  return vectorsOf(op->getOperands());
}

// Runs the rest of a block in all lanes, touching memory only once the guesses so far are known
// to hold. Returns whether they all did, then the terminator's operands.
Values Vectorizer::runGuessing(Operation *op, Value holds) {
  for (; op->getNextNode(); op = op->getNextNode()) {
    if (!isHarmless(op) && !matchPattern(holds, m_One())) {
      Values failed =
          concat(b.integer(b.getI1Type(), 0), zeros(op->getBlock()->back().getOperandTypes()));
      return b.branch(
          holds, ValueRange(failed).getTypes(),
          [&] { return runGuessing(op, b.integer(b.getI1Type(), 1)); }, [&] { return failed; });
    }
    if (runExact(op))
      continue;
    if (std::optional<Guess> guess = guessAt(op, {})) {
      known[op->getResult(0)] = guess->result;
      holds = b.both(holds, guess->holds);
    } else {
      runVarying(op, {});
    }
  }
  return concat(holds, vectorsOf(op->getOperands()));
}

// No guess follows a write, since a wrong one runs the rest of the block again.
std::optional<Guess> Vectorizer::guessAt(Operation *op, Value mask) {
  if (boldness == NoGuess || op->getNumResults() != 1)
    return std::nullopt;
  Value result = op->getResult(0);

  SmallVector<Lanes> operands = operandsOf(op);
  bool isOffset = uses.offsets.contains(result);
  bool isNear = llvm::any_of(operands, [](const Lanes &x) { return x.near.most; });
  // No level divides vectors of 64-bit integers.
  bool isDear = isa<arith::DivUIOp, arith::RemUIOp>(op);
  if ((!isOffset && !isNear && !isDear && !uses.choices.contains(result)) || followsWrite(op))
    return std::nullopt;
  // A remainder that takes all its values in every vector is never on one side.
  bool isPeriodic = llvm::any_of(
      operands, [](const Lanes &x) { return x.near.most && getConstantIntValue(x.near.most); });
  if (std::optional<Guess> guess = isPeriodic ? std::nullopt : guessOneSide(b, op, operands))
    return guess;
  if (!isOffset || !result.getType().isInteger(64) || isCheapToGather(op))
    return std::nullopt;
  Value source = indexSource(op);
  if (source == result)
    runVarying(op, mask);
  return (boldness == GuessNear ? guessNear : guessConsecutive)(b, vectorOf(source));
}

// Before AVX-512, complex neighbours and narrow elements take fewer steps to gather than to
// permute. A guess would then save only arithmetic on 64 bits, of which an index that is widened
// last has none.
bool Vectorizer::isCheapToGather(Operation *op) const {
  return isa<arith::ExtSIOp, arith::ExtUIOp>(op) && b.registerBytes < 64 && boldness == GuessNear &&
         !uses.indirectReads.empty() &&
         llvm::all_of(
             uses.indirectReads,
             [&](Operation *read) {
               Type element = read->getResult(0).getType();
               return bytesOf(element) < WordBytes ||
                      (grouped.contains(read) && isa<ComplexType>(element));
             });
}

// True if `op` needs no vectors.
bool Vectorizer::runExact(Operation *op) {
  if (grouped.contains(op))
    return false;
  if (isOpTriviallyDead(op) || runUniform(op))
    return true;
  SmallVector<Lanes> operands = operandsOf(op);
  if (isa<arith::AddIOp, arith::MulIOp>(op) && uses.offsets.contains(op->getResult(0)) &&
      op->getResult(0).getType().isInteger(64))
    for (Lanes &operand : operands)
      if (operand.vector)
        operand = b.asSteps(operand.vector);
  std::optional<Lanes> linear = linearResult(b, op, operands);
  if (linear)
    known[op->getResult(0)] = *linear;
  return bool(linear);
}

bool Vectorizer::runUniform(Operation *op) {
  IRMapping scalars;
  WalkResult walk = op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands()) {
      if (!lanesOf(operand).isUniform())
        return WalkResult::interrupt();
      if (known.contains(operand))
        scalars.map(operand, lanesOf(operand).scalar);
    }
    return WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return false;
  for (auto [result, scalar] : llvm::zip(op->getResults(), b.clone(*op, scalars)->getResults()))
    known[result] = {scalar};
  return true;
}

void Vectorizer::runVarying(Operation *op, Value mask) {
  if (grouped.contains(op))
    return runNeighbours(neighbours.lookup(op), mask);
  for (auto [result, vector] : llvm::zip(op->getResults(), resultsOf(op, mask)))
    known[result] = Lanes::varying(vector);
}

// The first read of a group runs all of it, and the others nothing.
void Vectorizer::runNeighbours(Neighbours reads, Value mask) {
  if (llvm::all_of(reads, [&](ReadOp read) { return runUniform(read); }))
    return;
  auto places =
      llvm::map_to_vector(reads, [&](ReadOp read) { return placesOf(read, read.getType(), mask); });
  for (auto [read, vector] : llvm::zip(reads, readVectors(b, places)))
    known[read] = Lanes::varying(vector);
}

// The writes in a row with `write`, if together they fill the gaps between its lanes.
SmallVector<WriteOp> Vectorizer::rowOf(WriteOp write) const {
  auto previous = [](WriteOp op) { return dyn_cast_or_null<WriteOp>(op->getPrevNode()); };
  while (previous(write))
    write = previous(write);
  SmallVector<WriteOp> row{write};
  while (auto next = dyn_cast<WriteOp>(row.back()->getNextNode())) {
    auto sum = next.getOffset().getDefiningOp<arith::AddIOp>();
    if (next.getBase() != write.getBase() || !sum || sum.getLhs() != write.getOffset() ||
        getConstantIntValue(sum.getRhs()) != int64_t(row.size()))
      return {};
    row.push_back(next);
  }
  Lanes offset = lanesOf(write.getOffset());
  if (row.size() == 1 || offset.near.steps || offset.stride != int64_t(row.size()))
    return {};
  return row;
}

void Vectorizer::runWrite(WriteOp write, Value mask) {
  Places places = placesOf(write, write.getValue().getType(), mask);
  SmallVector<WriteOp> row = mask ? SmallVector<WriteOp>() : rowOf(write);
  if (row.empty() && swapsLanes)
    writeInSwappedOrder(b, places, vectorOf(write.getValue()));
  else if (row.empty())
    writeVector(b, places, vectorOf(write.getValue()), write.getStreaming());
  else if (write == row.front())
    writeRows(b, places, inOrderOfLoop(llvm::map_to_vector(row, [&](WriteOp each) {
                return vectorOf(each.getValue());
              })));
}

template <typename Access> Places Vectorizer::placesOf(Access access, Type element, Value mask) {
  return {element,
          lanesOf(access.getBase()).scalar,
          lanesOf(access.getOffset()),
          lanesOf(access.getAhead()).scalar,
          mask,
          /*isRare=*/mask && isLastVector(access),
          writesArray};
}

Values Vectorizer::runRead(ReadOp read, Value mask) {
  if (swapsLanes)
    return {readInSwappedOrder(b, placesOf(read, read.getType(), mask))};
  Places places = placesOf(read, read.getType(), mask);
  if (std::optional<int64_t> size = smallTableOf(b, read); size && !places.offset.isBounded()) {
    Value steps = b.create<arith::TruncIOp>(b.vectorType(b.getI32Type()), b.vector(places.offset));
    places.offset = {b.index(0), 0, {}, {steps, b.index(*size - 1), 1}};
    places.ahead = {};
  } else if (int64_t stride = places.offset.stride;
             !mask && !places.offset.near.steps && stride > 1 && stride <= ShortRow) {
    std::tie(places.before, places.after) = readsAround(read, stride);
  }
  return readVectors(b, places);
}

Values Vectorizer::resultsOf(Operation *op, Value mask) {
  return TypeSwitch<Operation *, Values>(op)
      .Case([&](scf::IfOp branch) { return runBranch(branch, mask); })
      .Case([&](scf::ForOp loop) { return runFor(loop, mask); })
      .Case([&](scf::WhileOp loop) { return runWhile(loop, mask); })
      .Case([&](scf::ExecuteRegionOp apart) { return run(apart.getRegion().front(), {}, mask); })
      .Case([&](ReadOp read) { return runRead(read, mask); })
      .Case([&](WriteOp write) { return runWrite(write, mask), Values(); })
      .Case([&](LLVM::CallOp failure) {
        IRMapping first;
        for (Value operand : failure->getOperands())
          first.map(operand, b.inFirstActiveLane(lanesOf(operand), mask));
        b.clone(*failure, first);
        return Values();
      })
      .Case([&](complex::CreateOp) { return Values{b.assemble(vectorsOf(op->getOperands()))}; })
      .Case<complex::ReOp, complex::ImOp>([&](auto part) {
        return Values{b.parts(vectorOf(part.getComplex()))[isa<complex::ImOp>(op)]};
      })
      .Case([&](arith::SelectOp) {
        Values in = vectorsOf(op->getOperands());
        Lanes condition = lanesOf(op->getOperand(0));
        // LLVM would pack flags to meet one that is broadcast.
        bool choosesFlags = condition.isUniform() && op->getResult(0).getType().isInteger(1);
        return Values{b.blend(choosesFlags ? condition.scalar : in[0], in[1], in[2])};
      })
      .Default([&](Operation *) { return runArithmetic(op, mask); });
}

// Only AVX-512 converts between floats and 64-bit integers. Null if `op` is to be left to LLVM.
Value Vectorizer::convertWide(Operation *op) {
  Value input = op->getOperand(0);
  Type type = op->getResult(0).getType();
  if (b.registerBytes == 64 || !(input.getType().isInteger(64) || type.isInteger(64)))
    return {};
  if (lanesOf(input).isBounded() && type.isF64())
    return b.toDoubles(lanesOf(input));
  if (auto rounding = input.getDefiningOp<arith::FPToSIOp>()) {
    Value whole = b.create<math::TruncOp>(vectorOf(rounding.getIn()));
    // An integer has no negative zero.
    return b.create<arith::AddFOp>(b.convert(whole, b.vectorType(type)),
                                   b.zero(b.vectorType(type)));
  }
  return isLastVector(op) ? Value() : convertNarrowly(b, op, vectorOf(input));
}

Values Vectorizer::runArithmetic(Operation *op, Value mask) {
  if (Value converted = isa<arith::SIToFPOp, arith::FPToSIOp>(op) ? convertWide(op) : Value())
    return {converted};
  if (Value converted = convertGuarded(b, op, [&](Value x) { return vectorOf(x); }))
    return {converted};
  if (isDivision(op)) {
    // Some lane is on, so a divisor that they share is a valid one.
    Lanes divisor = lanesOf(op->getOperand(1));
    Value one = b.integer(b.vectorType(op->getResult(0).getType()), 1);
    return {
        divideLanes(b, op, vectorOf(op->getOperand(0)),
                    divisor.isUniform() ? divisor.scalar : b.blend(mask, b.vector(divisor), one))};
  }

  Values operands = vectorsOf(op->getOperands());
  if (!isHarmless(op)) // a rounded division
    operands[1] = b.blend(mask, operands[1], b.integer(operands[1].getType(), 1));
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  for (auto [result, type] : llvm::zip(copy->getResults(), vectorTypes(op->getResultTypes())))
    result.setType(type);
  return copy->getResults();
}

namespace {

// What only the report of a failure needs is computed there, and is worth no guess.
void sinkIntoReports(LanesOp lanes) {
  DominanceInfo dominance;
  for (SmallVector<scf::IfOp> all = opsIn<scf::IfOp>(lanes); scf::IfOp branch : llvm::reverse(all))
    if (onlyReports(branch))
      controlFlowSink(
          branch->getRegions(), dominance,
          [&](Operation *op, Region *) {
            return isHarmless(op) && op->getBlock() == branch->getBlock();
          },
          [](Operation *op, Region *side) { op->moveBefore(&side->front().front()); });
}

struct Vectorize : impl::VectorizeBase<Vectorize> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<LLVM::LLVMDialect>();
  }

  void runOnOperation() override {
    getOperation().walk([&](LanesOp lanes) {
      sinkIntoReports(lanes);
      Vectorizer(lanes, vectorBytes);
    });
  }
};

} // namespace
} // namespace sar
