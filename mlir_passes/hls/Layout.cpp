#include "hls/Layout.h"

#include "support/Analysis.h"
#include "support/Combine.h"

namespace sar::hls {

constexpr int64_t BeatBytes = 64;
// No sweep takes more samples in a cycle, so a wider beat of small elements would gain nothing.
constexpr int64_t MostLanes = 16;

Layout::Layout(Value array)
    : shape(cast<ShapedType>(array.getType()).getShape()), elementBytes(bytesOf(elementOf(array))) {
  sizes = llvm::filter_to_vector(shape, [](int64_t size) { return size != 1; });
  if (sizes.empty())
    sizes.push_back(1);
  lanes = std::min<int64_t>({BeatBytes / elementBytes, MostLanes,
                             int64_t(llvm::PowerOf2Ceil(std::max<int64_t>(length(), 1)))});
}

int64_t Layout::rows() const { return ShapedType::getNumElements(ArrayRef(sizes).drop_back()); }

Values Layout::squeeze(Builder &b, ValueRange indices) const {
  Values kept;
  for (auto [index, size] : llvm::zip(indices, shape))
    if (size != 1)
      kept.push_back(index);
  return kept.empty() ? Values{b.index(0)} : kept;
}

Values Layout::spread(Builder &b, ValueRange squeezed) const {
  size_t next = 0;
  Values indices;
  for (int64_t size : shape)
    indices.push_back(size == 1 ? b.index(0) : squeezed[next++]);
  return indices;
}

bool isOnChip(Value array) {
  Operation *alloc = array.getDefiningOp();
  return alloc ? alloc->hasAttr(OnChipAttr) : !isDram(array) && portField(array, "mode") != "axis";
}

int64_t lengthOf(Operation *op) {
  Shape domain = domainOf(op);
  return domain.empty() ? 1 : domain[0].getSize();
}

Value arrayOf(Operation *transfer) {
  if (auto emit = dyn_cast<EmitOp>(transfer))
    return cast<SweepOp>(emit->getParentOp()).getDests()[emit.getDest()];
  return yieldedBy(transfer)[0].getDefiningOp<LoadOp>().getSource();
}

ValueRange placesOf(Operation *transfer) {
  return isa<EmitOp>(transfer) ? placeOf(transfer)
                               : yieldedBy(transfer)[0].getDefiningOp<LoadOp>().getIndices();
}

std::optional<SmallVector<int64_t>> radicesOf(int64_t length, int64_t lanes) {
  if (length % (lanes * lanes))
    return std::nullopt;
  // An odd radix holds two whole blocks, so those come last, when blocks are short.
  SmallVector<int64_t> radices;
  length /= lanes;
  for (int64_t radix : {4, 2, 3, 5, 7})
    for (; length % radix == 0; length /= radix)
      radices.push_back(radix);
  return length == 1 ? std::optional(radices) : std::nullopt;
}

SweepOp copyArray(Builder &b, Value source, Value dest) {
  Layout layout(source);
  Shape lines(layout.sizes.begin(), layout.sizes.end() - 1);
  return b.sweep(lines, dest, [&](ValueRange line) {
    b.emit(Extent(layout.length()), 0, /*unique=*/true, [&](ValueRange along) {
      Values place = layout.spread(b, concat(line, along));
      return concat(b.load(source, place), place);
    });
  });
}

Value zeroOf(Builder &b, Type type) {
  return isa<TensorType>(type) ? b.create<PackOp>(type, ValueRange()) : neutralOf(b, "add", type);
}

Value neutralOf(Builder &b, StringRef kind, Type element) {
  return b.join(identityOf(b, kind, partOf(element), partCount(element)));
}

Value reduced(Builder &b, StringRef kind, ArrayRef<Value> values) {
  if (values.size() == 1)
    return values[0];
  Values low = b.split(reduced(b, kind, values.take_front(values.size() / 2)));
  Values high = b.split(reduced(b, kind, values.drop_front(values.size() / 2)));
  return b.join(combine(b, kind, low, high));
}

Sum::Sum(Value value) {
  // Beyond these a sum is left whole, since offsets must not overflow nor terms multiply.
  constexpr int64_t LargestOffset = int64_t(1) << 40, MostTerms = 16;
  auto small = [](Value value) {
    std::optional<int64_t> constant = getConstantIntValue(value);
    return constant && *constant < LargestOffset && *constant > -LargestOffset ? constant
                                                                               : std::nullopt;
  };
  for (Values pending{value}; !pending.empty();) {
    Value next = pending.pop_back_val();
    Operation *op = next.getDefiningOp();
    if (small(next)) {
      offset += *small(next);
    } else if (isa_and_nonnull<arith::AddIOp>(op) && terms.size() + pending.size() < MostTerms) {
      pending.append({op->getOperand(1), op->getOperand(0)});
    } else if (isa_and_nonnull<arith::SubIOp>(op) && small(op->getOperand(1))) {
      offset -= *small(op->getOperand(1));
      pending.push_back(op->getOperand(0));
    } else {
      terms.push_back(next);
    }
  }
}

Value Sum::withOffset(Builder &b, int64_t offset) const {
  Value total = b.index(0);
  for (Value term : terms)
    total = b.add(term, total);
  return b.add(total, offset);
}

} // namespace sar::hls
