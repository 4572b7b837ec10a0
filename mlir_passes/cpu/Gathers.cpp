#include "cpu/Gathers.h"

#include "cpu/Memory.h"
#include "cpu/Runtime.h"

namespace sar {
namespace {

// Lanes are mostly near their neighbours, so a gather looks ahead for only one in this many.
constexpr int LanesInPrefetch = 8;

// One lane of `vector`, as an i64. It is widened only after it is extracted, which is cheaper.
Value wideLane(VectorBuilder &b, Value vector, int lane) {
  Operation *widening = vector.getDefiningOp();
  bool isWidened = isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp>(widening) &&
                   getElementTypeOrSelf(vector).isInteger(64);
  Value value =
      b.create<LLVM::ExtractElementOp>(isWidened ? widening->getOperand(0) : vector, b.index(lane));
  if (isWidened && isa<arith::ExtSIOp>(widening))
    return b.create<arith::ExtSIOp>(b.getI64Type(), value);
  return value.getType().isInteger(64) ? value : b.create<arith::ExtUIOp>(b.getI64Type(), value);
}

// A lane that is off gets the address of one that is on.
void forEachAddress(VectorBuilder &b, const Places &places,
                    function_ref<void(Value lane, Value address)> body) {
  Lanes offset = places.offset;
  if (places.mask)
    offset = Lanes::varying(b.blend(places.mask, b.vector(offset),
                                    b.broadcast(b.inFirstActiveLane(offset, places.mask))));
  if (offset.vector)
    offset = b.asSteps(offset.vector);
  Value start = pointerTo(b, places, offset.scalar);
  // Or LLVM would add up its terms again in each lane.
  if (offset.near.steps)
    start = opaque(b, start);
  for (int lane : llvm::seq(b.width)) {
    Value distance = b.index(lane * offset.stride);
    if (offset.near.steps)
      distance = b.add(distance, b.mul(wideLane(b, offset.near.steps, lane), offset.near.step));
    body(b.index(lane), pointerTo(b, {places.element, start}, distance));
  }
}

// What lies `bytesIn` into each lane's element. Gather instructions lose to plain loads on AMD's
// CPUs, and on Intel's with current microcode, so they serve only where code is rarely run.
Value gatherAs(VectorBuilder &b, const Places &places, Type type, int64_t bytesIn) {
  unsigned alignment = bytesOf(partOf(places.element));
  if (places.isRare)
    return b.create<LLVM::masked_gather>(
        type, advance(b, pointerTo(b, places, b.vector(places.offset)), b.index(bytesIn)),
        b.maskOrAll(places.mask), b.zero(type), alignment);
  Value gathered = b.zero(type);
  forEachAddress(b, places, [&](Value lane, Value address) {
    Value value = b.create<LLVM::LoadOp>(getElementTypeOrSelf(type),
                                         advance(b, address, b.index(bytesIn)), alignment);
    gathered = b.create<LLVM::InsertElementOp>(gathered, value, lane);
  });
  return gathered;
}

// Sorts the parts in `rows` by their place in a run of `rows.size()`. None leaves its chunk.
Values deinterleave(VectorBuilder &b, ValueRange rows, int chunkParts) {
  if (rows.size() == 1)
    return rows;
  Values halves[2];
  for (int parity : {0, 1}) {
    for (size_t row = 0; row < rows.size(); row += 2)
      halves[parity].push_back(b.shuffle(rows[row], rows[row + 1], b.width, [&](int lane) {
        int slot = 2 * (lane % chunkParts) + parity;
        return slot / chunkParts * b.width + lane / chunkParts * chunkParts + slot % chunkParts;
      }));
    halves[parity] = deinterleave(b, halves[parity], chunkParts);
  }
  Values sorted;
  for (auto [even, odd] : llvm::zip(halves[0], halves[1]))
    sorted.append({even, odd});
  return sorted;
}

bool canGatherRuns(VectorBuilder &b, const Places &places) {
  int64_t partBytes = bytesOf(partOf(places.element));
  return !places.isRare && partBytes >= WordBytes && b.width * partBytes >= ChunkBytes;
}

// `count` elements from each lane's on, with one load for each lane.
Values gatherRuns(VectorBuilder &b, const Places &places, int count) {
  Type part = partOf(places.element);
  int parts = partCount(places.element), runParts = count * parts;
  int chunkParts = ChunkBytes / bytesOf(part), runsInChunk = chunkParts / runParts;
  // LLVM loads half a chunk into its place only if it is a double.
  auto runType = VectorType::get(runParts * bytesOf(part) / 8, b.getF64Type());
  SmallVector<Values> runs(runParts);
  int lane = 0;
  forEachAddress(b, places, [&](Value, Value address) {
    if (places.ahead && lane % LanesInPrefetch == 1)
      b.create<LLVM::Prefetch>(pointerTo(b, {places.element, address}, places.ahead), false, IntoL1,
                               Data);
    runs[lane++ % chunkParts / runsInChunk].push_back(
        b.create<LLVM::LoadOp>(runType, address, bytesOf(part)));
  });
  Values rows = llvm::map_to_vector<4>(runs, [&](const Values &row) -> Value {
    return b.create<LLVM::BitcastOp>(b.vectorType(part),
                                     b.concatenate(row, row.size() * runType.getNumElements()));
  });
  Values sorted = deinterleave(b, rows, chunkParts);
  return llvm::map_to_vector<4>(llvm::seq(count), [&](int number) {
    return b.assemble(ValueRange(sorted).slice(number * parts, parts));
  });
}

Value gather(VectorBuilder &b, const Places &places) {
  Type part = partOf(places.element), vector = b.vectorType(part);
  if (isa<ComplexType>(places.element) && canGatherRuns(b, places))
    return gatherRuns(b, places, 1)[0];
  if (!isa<ComplexType>(places.element))
    return fromStored(b, gatherAs(b, places, storedType(vector), 0), vector);
  if (part.isF64())
    return b.assemble({gatherAs(b, places, vector, 0), gatherAs(b, places, vector, bytesOf(part))});
  Value pairs = b.create<LLVM::BitcastOp>(VectorType::get(2 * b.width, part),
                                          gatherAs(b, places, b.vectorType(b.getF64Type()), 0));
  return b.assemble({b.shuffle(pairs, pairs, b.width, [](int lane) { return 2 * lane; }),
                     b.shuffle(pairs, pairs, b.width, [](int lane) { return 2 * lane + 1; })});
}

// Whether `other` is `distance` beyond `first` in every lane that is on.
Value liesBeyond(VectorBuilder &b, const Places &first, const Lanes &other, int64_t distance) {
  if (stepAlike(first.offset, other))
    return b.equal(other.scalar, b.add(first.offset.scalar, distance));
  Value gap = b.sub(b.vector(other), b.vector(first.offset));
  return b.invert(b.any(b.restrict(first.mask, b.differ(gap, b.integer(gap.getType(), distance)))));
}

} // namespace

Values gatherAll(VectorBuilder &b, ArrayRef<Places> reads) {
  if (reads.size() == 1 || !canGatherRuns(b, reads[0]))
    return readEach(b, reads, gather);
  Value adjoin = b.integer(b.getI1Type(), 1);
  SmallVector<Places> parted(reads);
  for (auto [number, places] : llvm::enumerate(parted)) {
    adjoin = b.both(adjoin, liesBeyond(b, reads[0], places.offset, number));
    places.isRare = true;
  }
  return b.branch(
      adjoin, typesOf(b, reads), [&] { return gatherRuns(b, reads[0], reads.size()); },
      [&] { return readEach(b, parted, gather); });
}

// Scatter instructions lose to plain stores, as gathers do to loads.
void scatter(VectorBuilder &b, const Places &places, Values parts) {
  int64_t partBytes = bytesOf(partOf(places.element));
  if (parts.size() == 2 && partBytes == WordBytes) {
    Value pairs = b.shuffle(parts[0], parts[1], 2 * b.width,
                            [&](int slot) { return slot % 2 * b.width + slot / 2; });
    parts = {b.create<LLVM::BitcastOp>(b.vectorType(b.getF64Type()), pairs)};
  }
  auto forEachPart = [&](Value address, function_ref<void(Value, Value)> store) {
    for (auto [number, part] : llvm::enumerate(parts))
      store(part, advance(b, address, b.index(number * partBytes)));
  };
  if (places.mask)
    return forEachPart(pointerTo(b, places, b.vector(places.offset)), [&](Value part, Value to) {
      b.create<LLVM::masked_scatter>(part, to, places.mask, partBytes);
    });
  forEachAddress(b, places, [&](Value lane, Value address) {
    forEachPart(address, [&](Value part, Value to) {
      b.create<LLVM::StoreOp>(b.create<LLVM::ExtractElementOp>(part, lane), to, partBytes);
    });
  });
}

} // namespace sar
