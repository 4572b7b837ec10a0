#include "cpu/VectorMemory.h"

#include "cpu/Gathers.h"
#include "cpu/LaneOrder.h"
#include "cpu/Memory.h"
#include "cpu/Runtime.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace sar {
namespace {

// A look-up in registers beats a gather with at most this many permutes for each register of
// results.
constexpr int MostPermutes = 4;
static_assert(MostPermutes * 2 * CacheLine <= SlackBytes);
// A permute within each chunk of a register is a quarter of the work of one across them on AMD's.
constexpr int ChunkWords = ChunkBytes / WordBytes;
constexpr int64_t PageBytes = 4096;

// The stretch of memory, in parts, that holds the elements of all lanes at a small stride.
struct Span {
  Span(const Places &places, int width)
      : parts(partCount(places.element)), stride(places.offset.stride), width(width),
        first(std::min(0, stride * (width - 1)) - places.before),
        gap(std::abs(stride) - 1 - places.before - places.after),
        type(VectorType::get(std::abs(stride) * width * parts,
                             storedType(partOf(places.element)))) {}

  static bool fits(const Places &places) {
    const Lanes &offset = places.offset;
    return offset.scalar && !offset.near.steps && offset.stride &&
           std::abs(offset.stride) <= WidestSpanStride + places.before + places.after;
  }

  int slotOf(int lane, int part) const { return (lane * stride - first) * parts + part; }

  // Puts in each slot the lane of `first` and `second` that `pick` gives for its lane and part.
  Value spread(VectorBuilder &b, Value first, Value second, int filler,
               function_ref<int(int, int)> pick) const {
    SmallVector<int> picks(type.getNumElements(), filler);
    for (int lane : llvm::seq(width))
      for (int part : llvm::seq(parts))
        picks[slotOf(lane, part)] = pick(lane, part);
    return b.shuffle(first, second, picks.size(), [&](int slot) { return picks[slot]; });
  }

  // Null if every slot is touched.
  Value mask(VectorBuilder &b, Value lanes) const {
    if (!lanes && std::abs(stride) == 1)
      return {};
    lanes = b.maskOrAll(lanes);
    return spread(b, lanes, b.zero(lanes.getType()), width, [](int lane, int) { return lane; });
  }

  // How many slots are touched, if those are the first few, as at the end of a line of known
  // length. A load has to wait for a masked store, which without AVX-512 is slow in itself.
  std::optional<int> knownStart(VectorBuilder &b, const Places &places) const {
    DenseIntElementsAttr constant;
    if (stride != 1 || !places.mask || !matchPattern(places.mask, m_Constant(&constant)))
      return std::nullopt;
    auto flags = llvm::to_vector(constant.getValues<bool>());
    unsigned count = llvm::count(flags, true) * parts;
    bool isStart = flags[0] && llvm::is_sorted(flags, std::greater());
    return isStart &&
                   (b.registerBytes < 64 || llvm::popcount(count) <= (places.isNearStore ? 4 : 2))
               ? std::optional<int>(count)
               : std::nullopt;
  }

  int parts, stride, width, first;
  int gap; // the elements after each lane's that no read takes
  VectorType type;
};

void prefetch(VectorBuilder &b, const Places &places, bool forWriting) {
  if (!places.ahead || places.offset.stride < 1)
    return;
  Value start = pointerTo(b, places, b.add(places.offset.scalar, places.ahead));
  // One more line than the size suggests: NumPy aligns its arrays to only 16 bytes.
  for (int64_t bytes = 0; bytes <= b.width * places.offset.stride * bytesOf(places.element);
       bytes += CacheLine)
    b.create<LLVM::Prefetch>(advance(b, start, b.index(bytes)), forWriting,
                             b.registerBytes == 64 ? IntoL2 : IntoL1, Data);
}

// A streaming store wants no line fetched, but still has to find its page. Cores without AVX-512
// find it sooner unaided.
void prefetchPage(VectorBuilder &b, const Places &places) {
  if (!places.ahead || b.registerBytes < 64)
    return;
  Value later = pointerTo(b, places, b.add(places.offset.scalar, places.ahead));
  Value page = b.both(b.create<LLVM::PtrToIntOp>(b.getI64Type(), later), b.index(-PageBytes));
  b.create<LLVM::Prefetch>(b.create<LLVM::IntToPtrOp>(later.getType(), page), false, WithoutKeeping,
                           Data);
}

Value load(VectorBuilder &b, Type type, Value pointer, Value mask) {
  unsigned alignment = bytesOf(getElementTypeOrSelf(type));
  if (mask)
    return b.create<LLVM::MaskedLoadOp>(type, pointer, mask, b.zero(type), alignment);
  return b.create<LLVM::LoadOp>(type, pointer, alignment);
}

// Complex numbers for AVX2, whose chunks are loaded into the halves of registers that they belong
// in.
Value readPairs(VectorBuilder &b, const Places &places, bool isSwapped) {
  Type part = partOf(places.element);
  int count = ChunkWords * WordBytes / bytesOf(part);
  Value start = pointerTo(b, places, places.offset.scalar);
  auto chunk = [&](int number) {
    return load(b, VectorType::get(count, part),
                advance(b, start, b.index(number * ChunkWords * WordBytes)), {});
  };
  Values real, imag;
  for (int first = 0; first < 2 * b.width / count; first += 4) {
    Value low = b.concatenate({chunk(first), chunk(first + 2 - isSwapped)}, 2 * count);
    Value high = b.concatenate({chunk(first + 1 + isSwapped), chunk(first + 3)}, 2 * count);
    auto slotOf = [&](int lane) {
      return lane / count * count + 2 * lane % count + (2 * lane / count % 2) * 2 * count;
    };
    real.push_back(b.shuffle(low, high, 2 * count, slotOf));
    imag.push_back(b.shuffle(low, high, 2 * count, [&](int lane) { return slotOf(lane) + 1; }));
  }
  return b.assemble({b.concatenate(real, b.width), b.concatenate(imag, b.width)});
}

// The reverse, for doubles. LLVM would merge the two steps into permutes that take thrice as long.
Value interleaveDoubles(VectorBuilder &b, Value real, Value imag) {
  Values pieces;
  for (int first = 0; first < b.width; first += 4) {
    auto zip = [&](int odd) {
      return opaque(b, b.shuffle(real, imag, 4, [&](int slot) {
        return first + odd + slot / 2 * 2 + slot % 2 * b.width;
      }));
    };
    Value evens = zip(0), odds = zip(1);
    for (int half : {0, 2})
      pieces.push_back(
          b.shuffle(evens, odds, 4, [&](int slot) { return half + slot % 2 + slot / 2 * 4; }));
  }
  return b.concatenate(pieces, 2 * b.width);
}

// Without AVX-512, masking off and shuffling away wide gaps costs more than a load for each lane.
bool isSparse(VectorBuilder &b, const Places &places) {
  int64_t stride = std::abs(places.offset.stride);
  return b.registerBytes < 64 && !places.mask && stride > 1 + places.before + places.after &&
         stride * bytesOf(places.element) > 2 * WordBytes * (1 + places.before + places.after);
}

// The gap after the last lane may be beyond the buffer. AVX-512 masks it off. Elsewhere a mask is
// dear or missing, so the upper half of the span is loaded from that much earlier.
Value loadWithoutLastGap(VectorBuilder &b, const Span &span, Value start) {
  int half = span.type.getNumElements() / 2, gap = span.gap * span.parts;
  if (b.registerBytes == 64) {
    SmallVector<bool> wanted(2 * half - gap, true);
    wanted.resize(2 * half);
    return load(b, span.type, start,
                b.create<arith::ConstantOp>(
                    DenseElementsAttr::get(VectorType::get(2 * half, b.getI1Type()), wanted)));
  }
  Type part = span.type.getElementType(), type = VectorType::get(half, part);
  Value upper = load(b, type, advance(b, start, b.index((half - gap) * bytesOf(part))), {});
  return b.shuffle(load(b, type, start, {}), upper, 2 * half, [&](int slot) {
    return slot < half ? slot : std::min(slot + gap, 2 * half - 1);
  });
}

// A lone part is moved as a scalar, since LLVM 22 can abort on a vector of one.
Value loadStart(VectorBuilder &b, const Span &span, Value start, int count) {
  Type part = span.type.getElementType(), type = VectorType::get(count, part);
  if (count == 1)
    return b.create<LLVM::InsertElementOp>(b.zero(span.type), load(b, part, start, {}), b.index(0));
  return b.shuffle(load(b, type, start, {}), b.zero(type), span.type.getNumElements(),
                   [&](int slot) { return std::min(slot, count); });
}

bool isRunOfPairs(VectorBuilder &b, const Places &places) {
  return b.registerBytes == 32 && isa<ComplexType>(places.element) && Span::fits(places) &&
         places.offset.stride == 1 && !places.mask;
}

Value readSpan(VectorBuilder &b, const Places &places) {
  prefetch(b, places, /*forWriting=*/false);
  if (isRunOfPairs(b, places))
    return readPairs(b, places, /*isSwapped=*/false);
  Span span(places, b.width);
  Value start = pointerTo(b, places, b.add(places.offset.scalar, span.first));
  std::optional<int> count = span.knownStart(b, places);
  Value all = count         ? loadStart(b, span, start, *count)
              : places.mask ? load(b, span.type, start, span.mask(b, places.mask))
              : span.gap    ? loadWithoutLastGap(b, span, start)
                            : load(b, span.type, start, {});
  Values parts;
  for (int part : llvm::seq(span.parts)) {
    Value stored = b.shuffle(all, all, b.width, [&](int lane) { return span.slotOf(lane, part); });
    parts.push_back(fromStored(b, stored, b.vectorType(partOf(places.element))));
  }
  return b.assemble(parts);
}

// The steps of `places`, if they are constants that span no more than a vector, as in a repeat.
std::optional<SmallVector<int>> patternOf(const Places &places) {
  const Lanes &offset = places.offset;
  DenseIntElementsAttr steps;
  if (places.mask || offset.stride || !offset.near.most || offset.near.step != 1 ||
      !matchPattern(offset.near.steps, m_Constant(&steps)))
    return std::nullopt;
  return llvm::to_vector(steps.getValues<int>());
}

Value readPattern(VectorBuilder &b, const Places &places) {
  SmallVector<int> steps = *patternOf(places);
  int parts = partCount(places.element);
  Type part = partOf(places.element);
  Value all = load(b, VectorType::get((*llvm::max_element(steps) + 1) * parts, storedType(part)),
                   pointerTo(b, places, places.offset.scalar), {});
  return b.assemble(llvm::map_to_vector(llvm::seq(parts), [&](int number) {
    Value stored =
        b.shuffle(all, all, b.width, [&](int lane) { return steps[lane] * parts + number; });
    return fromStored(b, stored, b.vectorType(part));
  }));
}

// Each lane wants its own column of one of a few rows.
Value readRows(VectorBuilder &b, const Places &places) {
  Lanes::Near near = places.offset.near;
  return b.loop(b.index(0), b.add(near.most, 1), b.index(1), b.zero(b.vectorType(places.element)),
                [&](Value number, ValueRange found) {
                  Value wanted = b.broadcast(b.create<arith::TruncIOp>(b.getI32Type(), number));
                  Places row = places;
                  row.offset = {b.add(places.offset.scalar, b.mul(number, near.step)),
                                places.offset.stride};
                  row.mask = b.restrict(places.mask, b.equal(near.steps, wanted));
                  return Values{b.blend(row.mask, readSpan(b, row), found[0])};
                })[0];
}

// AVX-512 permutes the words of two registers at once, and AVX2 those of one.
int registersInPermute(VectorBuilder &b) { return b.registerBytes / 32; }

// A narrower element is widened to one word.
int wordsIn(Type element) { return llvm::divideCeil(bytesOf(element), WordBytes); }

int registersInWindow(VectorBuilder &b, Type element) {
  return llvm::divideCeil(b.window() * wordsIn(element) * WordBytes, b.registerBytes);
}

// Only AVX-512 masks what is narrower than a word.
bool canMask(VectorBuilder &b, Type element) {
  return b.registerBytes == 64 || bytesOf(element) >= WordBytes;
}

// Whether a whole window from the lowest lane's element is in its page, and so safe to load.
Value windowIsInPage(VectorBuilder &b, const Places &places) {
  Value start =
      b.create<LLVM::PtrToIntOp>(b.getI64Type(), pointerTo(b, places, places.offset.scalar));
  return b.less(b.rem(start, b.index(PageBytes)),
                b.index(PageBytes - b.window() * bytesOf(places.element)));
}

bool fitsWindow(VectorBuilder &b, const Places &places) {
  return places.offset.near.most && places.offset.near.step == 1 && !places.offset.stride &&
         !places.mask &&
         registersInWindow(b, places.element) <= MostPermutes * registersInPermute(b);
}

// For each lane of `picks`, that word of `table`: one chunk, or some registers.
Value lookUp(VectorBuilder &b, ValueRange table, Value picks) {
  int count = registersInPermute(b), words = b.registerBytes / WordBytes;
  auto permute = [&](StringRef name, ValueRange operands) {
    return b.create<LLVM::CallIntrinsicOp>(operands[0].getType(), b.getStringAttr(name), operands)
        .getResult(0);
  };
  if (cast<VectorType>(table[0].getType()).getNumElements() < words) {
    Value repeated =
        b.shuffle(table[0], table[0], words, [](int word) { return word % ChunkWords; });
    return permute("llvm.x86.avx.vpermilvar.ps.256", {repeated, picks});
  }
  Value found;
  for (size_t first = 0; first < table.size(); first += count) {
    Value last = table[std::min(first + 1, table.size() - 1)];
    Value permuted = count == 2
                         ? permute("llvm.x86.avx512.vpermi2var.ps.512", {table[first], picks, last})
                         : permute("llvm.x86.avx2.permps", {table[first], picks});
    found = found
                ? b.blend(b.less(picks, b.integer(picks.getType(), first * words)), found, permuted)
                : permuted;
  }
  return found;
}

// From the lowest lane's element to the highest's, which are within `count` runs of `words`.
Values loadTable(VectorBuilder &b, const Places &places, int count, int words) {
  Type integers = VectorType::get(words, b.getI32Type()),
       floats = VectorType::get(words, b.getF32Type());
  Value start = pointerTo(b, places, places.offset.scalar);
  Value end = b.broadcast(b.create<arith::TruncIOp>(
      b.getI32Type(), b.mul(b.add(places.offset.near.most, 1), wordsIn(places.element))));
  end = b.shuffle(end, end, words, [](int) { return 0; });
  bool isNarrow = bytesOf(places.element) < WordBytes;
  Type loaded = isNarrow ? VectorType::get(words, storedType(places.element)) : floats;
  return llvm::map_to_vector<4>(llvm::seq(count), [&](int number) -> Value {
    Value wanted = b.less(b.add(b.ramp(integers, 1), b.integer(integers, number * words)), end);
    int64_t bytesIn = number * words * bytesOf(getElementTypeOrSelf(loaded));
    Value run = load(b, loaded, advance(b, start, b.index(bytesIn)),
                     hasSlack(places.base) || !canMask(b, places.element) ? Value() : wanted);
    return isNarrow ? b.create<LLVM::BitcastOp>(floats, b.create<arith::ExtUIOp>(integers, run))
                    : run;
  });
}

Value pickFrom(VectorBuilder &b, const Places &places, ValueRange table) {
  Lanes::Near near = places.offset.near;
  int words = b.registerBytes / WordBytes, elementWords = wordsIn(places.element);
  int partWords = elementWords / partCount(places.element), resultWords = b.width * partWords;
  Type picksType = VectorType::get(words, b.getI32Type());
  bool isNarrow = bytesOf(places.element) < WordBytes;
  Values parts;
  for (int part : llvm::seq(partCount(places.element))) {
    Values pieces;
    for (int first = 0; first < resultWords; first += words) {
      Value steps = b.shuffle(near.steps, near.steps, words,
                              [&](int word) { return (first + word) % resultWords / partWords; });
      Value within =
          b.create<arith::AndIOp>(b.ramp(picksType, 1), b.integer(picksType, partWords - 1));
      pieces.push_back(lookUp(b, table,
                              b.add(b.mul(steps, b.integer(picksType, elementWords)),
                                    b.add(within, b.integer(picksType, part * partWords)))));
    }
    Value joined = b.concatenate(pieces, resultWords);
    Type type = b.vectorType(partOf(places.element));
    Value found = b.create<LLVM::BitcastOp>(isNarrow ? b.vectorType(b.getI32Type()) : type, joined);
    parts.push_back(
        isNarrow ? fromStored(b, b.create<arith::TruncIOp>(storedType(type), found), type) : found);
  }
  return b.assemble(parts);
}

// Loads the elements that the lanes lie among, and permutes them in registers. Where they lie
// closer than the window allows, AVX2 needs fewer permutes, or ones that stay within a chunk.
Values readWindows(VectorBuilder &b, ArrayRef<Places> reads) {
  const Places &first = reads[0];
  if (first.ahead)
    b.create<LLVM::Prefetch>(pointerTo(b, first, b.add(first.offset.scalar, first.ahead)), false,
                             IntoL1, Data);
  auto readFrom = [&](int count, int words) {
    return readEach(b, reads, [&](VectorBuilder &, const Places &places) {
      return pickFrom(b, places, loadTable(b, places, count, words));
    });
  };
  auto readIfWithin = [&](int words, function_ref<Values()> otherwise) {
    int elements = words / wordsIn(first.element);
    if (b.registerBytes != 32 || elements < ChunkWords || elements >= b.window())
      return otherwise();
    return b.branch(
        b.less(first.offset.near.most, b.index(elements)), typesOf(b, reads),
        [&] { return readFrom(1, words); }, otherwise);
  };
  int words = b.registerBytes / WordBytes;
  return readIfWithin(ChunkWords, [&] {
    return readIfWithin(words, [&] {
      bool isDearer = b.registerBytes == 32 && reads.size() > 1 && wordsIn(first.element) > 1;
      return isDearer ? gatherAll(b, reads) : readFrom(registersInWindow(b, first.element), words);
    });
  });
}

} // namespace

Values readVectors(VectorBuilder &b, ArrayRef<Places> reads) {
  const Lanes &offset = reads[0].offset;
  if (llvm::none_of(reads, [](const Places &places) { return places.offset.isBounded(); }))
    return gatherAll(b, reads);
  if (!llvm::all_of(reads.drop_front(),
                    [&](const Places &other) { return stepAlike(offset, other.offset); }))
    return readEach(b, reads,
                    [](VectorBuilder &b, const Places &one) { return readVectors(b, one)[0]; });
  if (Span::fits(reads[0]) && !isSparse(b, reads[0]))
    return readEach(b, reads, readSpan);
  if (patternOf(reads[0]))
    return readEach(b, reads, readPattern);
  if (fitsWindow(b, reads[0])) {
    if (canMask(b, reads[0].element) || hasSlack(reads[0].base))
      return readWindows(b, reads);
    Value isSafe = b.integer(b.getI1Type(), 1);
    for (const Places &places : reads)
      isSafe = b.both(isSafe, windowIsInPage(b, places));
    return b.branch(
        isSafe, typesOf(b, reads), [&] { return readWindows(b, reads); },
        [&] { return gatherAll(b, reads); });
  }
  if (offset.near.most && offset.stride == 1)
    return readEach(b, reads, readRows);
  return gatherAll(b, reads);
}

void writeRows(VectorBuilder &b, const Places &places, ValueRange columns) {
  Values parts;
  for (Value column : columns)
    for (Value part : b.parts(column))
      parts.push_back(toStored(b, part));
  int count = parts.size();
  parts.resize(llvm::bit_ceil(parts.size()), parts.back());
  Value all = b.concatenate(parts, parts.size() * b.width);
  b.create<LLVM::StoreOp>(
      b.shuffle(all, all, count * b.width,
                [&](int slot) { return slot % count * b.width + slot / count; }),
      pointerTo(b, places, places.offset.scalar), bytesOf(partOf(places.element)));
}

Value readInSwappedOrder(VectorBuilder &b, const Places &places) {
  if (!isRunOfPairs(b, places))
    return swapLaneOrder(b, readVectors(b, places)[0]);
  prefetch(b, places, /*forWriting=*/false);
  return readPairs(b, places, /*isSwapped=*/true);
}

void writeInSwappedOrder(VectorBuilder &b, const Places &places, Value vector) {
  if (!isRunOfPairs(b, places))
    return writeVector(b, places, swapLaneOrder(b, vector), /*streaming=*/false);
  prefetch(b, places, /*forWriting=*/true);
  Values parts = b.parts(vector);
  int partBytes = bytesOf(partOf(places.element));
  Value all = b.shuffle(parts[0], parts[1], 2 * b.width, [&](int slot) {
    return slot % 2 * b.width + swappedLane(slot / 2, partBytes);
  });
  b.create<LLVM::StoreOp>(all, pointerTo(b, places, places.offset.scalar), partBytes);
}

void writeVector(VectorBuilder &b, const Places &places, Value vector, bool streaming) {
  Values parts =
      llvm::map_to_vector<4>(b.parts(vector), [&](Value part) { return toStored(b, part); });
  // Gaps need a mask, and without AVX-512 a masked store may cost more than one for each lane.
  bool skipsGaps = std::abs(places.offset.stride) > 1 && !places.mask && b.registerBytes < 64;
  if (!Span::fits(places) || skipsGaps)
    return scatter(b, places, parts);

  Span span(places, b.width);
  Value start = pointerTo(b, places, b.add(places.offset.scalar, span.first));
  // LLVM would make a choice of the old element into a masked store, which AMD's AVX2 does slowly.
  if (b.registerBytes == 32 && vector.getDefiningOp<LLVM::SelectOp>())
    start = opaque(b, start);
  bool zipsDoubles = b.registerBytes == 32 && bytesOf(places.element) == 16 && span.stride == 1;
  Value all = zipsDoubles ? interleaveDoubles(b, parts[0], parts[1])
                          : span.spread(b, parts.front(), parts.back(), 0,
                                        [&](int lane, int part) { return part * b.width + lane; });
  unsigned alignment = bytesOf(partOf(places.element));
  if (std::optional<int> count = span.knownStart(b, places)) {
    all = *count == 1 ? b.create<LLVM::ExtractElementOp>(all, b.index(0))
                      : b.shuffle(all, all, *count, std::identity());
    b.create<LLVM::StoreOp>(all, start, alignment);
    return;
  }
  if (Value slots = span.mask(b, places.mask)) {
    b.create<LLVM::MaskedStoreOp>(all, start, slots, alignment);
    return;
  }
  int64_t bytes = std::min(b.width * bytesOf(places.element), CacheLine);
  Value aligned = b.integer(b.getI1Type(), 0);
  if (streaming && bytes >= 16)
    aligned = b.equal(b.rem(b.create<LLVM::PtrToIntOp>(b.getI64Type(), start), b.index(bytes)),
                      b.index(0));
  b.branch(
      aligned, {},
      [&] {
        prefetchPage(b, places);
        b.create<LLVM::StoreOp>(all, start, bytes, /*isVolatile=*/false, /*isNonTemporal=*/true);
        return Values();
      },
      [&] {
        prefetch(b, places, /*forWriting=*/true);
        b.create<LLVM::StoreOp>(all, start, alignment);
        return Values();
      });
}

} // namespace sar
