#include "cpu/Neighbours.h"

#include "cpu/Memory.h"
#include "support/Analysis.h"

#include <map>
#include <set>

namespace sar {
namespace {

// Offsets are sums of a few terms, and a miss only costs speed.
constexpr int DeepestSum = 12;

// Where a read is: a constant and multiples of other values. Unless it `isExact`, that holds only
// away from the edges.
struct Sum {
  Sum(ReadOp read, bool isExact) : isExact(isExact) {
    add(read.getOffset(), 1);
    auto address = read.getBase().getDefiningOp<AddressOp>();
    terms[(address ? address->getOperand(0) : read.getBase()).getAsOpaquePointer()] = 1;
    terms[const_cast<void *>(read.getType().getAsOpaquePointer())] = 1;
  }

  void add(Value value, uint64_t factor, int depth = DeepestSum) {
    if (std::optional<int64_t> known = getConstantIntValue(value)) {
      constant += factor * *known;
      return;
    }
    Operation *op = depth-- ? value.getDefiningOp() : nullptr;
    bool hasConstant = op && op->getNumOperands() == 2 && getConstantIntValue(op->getOperand(1));
    if (isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op)) {
      add(op->getOperand(0), factor, depth);
      add(op->getOperand(1), isa<arith::AddIOp>(op) ? factor : -factor, depth);
    } else if (hasConstant && isa<arith::MulIOp>(op)) {
      add(op->getOperand(0), factor * *getConstantIntValue(op->getOperand(1)), depth);
    } else if (!isExact && hasConstant &&
               isa<arith::MinSIOp, arith::MaxSIOp, arith::MinUIOp, arith::RemSIOp>(op)) {
      add(op->getOperand(0), factor, depth);
    } else if (auto choice = dyn_cast_or_null<arith::SelectOp>(op); choice && !isExact) {
      add(op->getOperand(getConstantIntValue(choice.getFalseValue()) ? 1 : 2), factor, depth);
    } else {
      terms[value.getAsOpaquePointer()] += factor;
    }
  }

  bool isExact;
  std::map<void *, uint64_t> terms;
  uint64_t constant = 0;
};

// Moves `reads` and the arithmetic of their offsets to just before the first, which it returns.
// Null if an offset needs more than arithmetic.
Operation *bringTogether(ArrayRef<ReadOp> reads, const DenseMap<Operation *, size_t> &order) {
  auto isEarlier = [&](Operation *a, Operation *c) { return order.at(a) < order.at(c); };
  Operation *first = *llvm::min_element(reads, isEarlier);
  SetVector<Operation *> slice(reads.begin(), reads.end());
  for (size_t next = 0; next < slice.size(); ++next)
    for (Value operand : slice[next]->getOperands())
      if (Operation *source = operand.getDefiningOp();
          source && source->getBlock() == first->getBlock() && !source->isBeforeInBlock(first)) {
        if (!isHarmless(source))
          return nullptr;
        slice.insert(source);
      }
  auto arithmetic = llvm::to_vector(llvm::drop_begin(slice, reads.size()));
  llvm::sort(arithmetic, isEarlier);
  for (Operation *op : arithmetic)
    op->moveBefore(first);
  for (ReadOp read : reads)
    if (read != first)
      read->moveAfter(first);
  return first;
}

// `ops` are a run with no write among them.
void groupIn(ArrayRef<Operation *> ops, const DenseSet<Operation *> &indirect,
             DenseMap<Operation *, Neighbours> &groups) {
  DenseMap<Operation *, size_t> order;
  std::map<std::map<void *, uint64_t>, size_t> numbers;
  SmallVector<std::map<int64_t, ReadOp>> families;
  for (auto [number, op] : llvm::enumerate(ops)) {
    order[op] = number;
    if (!indirect.contains(op))
      continue;
    auto read = cast<ReadOp>(op);
    Sum sum(read, /*isExact=*/false);
    size_t family = numbers.try_emplace(sum.terms, numbers.size()).first->second;
    families.resize(numbers.size());
    families[family].try_emplace(sum.constant, read);
  }
  for (std::map<int64_t, ReadOp> &family : families)
    while (!family.empty()) {
      auto [lowest, read] = *family.begin();
      Neighbours run;
      while (family.count(lowest + run.size()) &&
             int64_t(run.size()) * bytesOf(read.getType()) < ChunkBytes)
        run.push_back(family[lowest + run.size()]);
      run.resize(llvm::bit_floor(run.size()));
      family.erase(family.begin(), std::next(family.begin(), run.size()));
      if (Operation *first = run.size() > 1 ? bringTogether(run, order) : nullptr)
        groups[first] = run;
    }
}

} // namespace

DenseMap<Operation *, Neighbours> groupNeighbours(LanesOp lanes,
                                                  const DenseSet<Operation *> &indirect) {
  DenseMap<Operation *, Neighbours> groups;
  lanes.walk([&](Block *block) {
    SmallVector<Operation *> run;
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(*block)))
      if (op->getNextNode() && (isa<ReadOp>(op) || isMemoryEffectFree(op)))
        run.push_back(op);
      else
        groupIn(std::exchange(run, {}), indirect, groups);
  });
  return groups;
}

std::pair<int, int> readsAround(ReadOp read, int stride) {
  Sum own(read, /*isExact=*/true);
  std::set<int64_t> distances;
  for (ReadOp other : read->getBlock()->getOps<ReadOp>())
    if (Sum sum(other, /*isExact=*/true); sum.terms == own.terms)
      distances.insert(sum.constant - own.constant);
  // Runs start from the lowest, so that all the reads of one agree on it.
  int64_t first = *distances.begin();
  while (first <= -stride)
    first = *distances.lower_bound(first + stride);
  return {-first, *std::prev(distances.lower_bound(first + stride))};
}

} // namespace sar
