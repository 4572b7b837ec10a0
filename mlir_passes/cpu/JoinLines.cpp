// An elementwise sweep over whole rows that lie end to end is one long line. Short or ragged rows
// then waste no lanes, and vectors stay aligned. In any sweep, a short last index of the lines
// joins the one before.
#include "Passes.h"
#include "cpu/FlatIndex.h"
#include "cpu/Memory.h"
#include "support/Analysis.h"

namespace sar {
#define GEN_PASS_DEF_JOINLINES
#include "Passes.h.inc"

namespace {

// A row this long repays its set-up, and gains nothing if it is also a multiple of the second.
constexpr int64_t LongRow = 1024, EvenLength = 64;
// Lanes across fewer lines than this are often idle.
constexpr int64_t WideStrip = 128;

bool isLine(LoadOp load) { return isa<SweepOp>(load.getSource().getParentBlock()->getParentOp()); }

// The one length of the lines, if every sample is computed on its own.
std::optional<int64_t> elementwiseLengthOf(SweepOp sweep) {
  std::optional<int64_t> length;
  for (Operation &op : sweep.getBody()->without_terminator()) {
    if (isa<arith::ConstantOp>(op))
      continue;
    Shape domain = isa<MapOp, EmitOp>(op) ? domainOf(&op) : Shape();
    if (domain.empty() || !domain[0].isStatic() ||
        domain[0] != length.value_or(domain[0].getSize()) ||
        llvm::any_of(loadsIn(&op),
                     [&](LoadOp load) { return isLine(load) && !isPointwise(&op, load); }))
      return std::nullopt;
    length = domain[0].getSize();
  }
  return length;
}

// Otherwise the sweep might need a copy of what it writes, or not be cut up again.
bool readsOnlyOwnPlaces(SweepOp sweep) {
  return llvm::all_of(sweep.getOps<EmitOp>(), [&](EmitOp emit) {
    return llvm::all_of(loadsIn(sweep, sweep.getDests()[emit.getDest()]),
                        [&](LoadOp load) { return readsOwnPlace(load, emit); });
  });
}

// Makes `inner` count through `outer` too, in the region that has it.
FlatIndex widen(Value inner, Value outer, int64_t length) {
  Block *body = inner.getParentBlock();
  auto uses = llvm::to_vector(llvm::make_pointer_range(inner.getUses()));
  Builder b(&body->front());
  FlatIndex index(b, inner, length);
  for (OpOperand *use : uses)
    use->set(index.place);
  outer.replaceUsesWithIf(
      index.row, [&](OpOperand &use) { return body->findAncestorOpInBlock(*use.getOwner()); });
  return index;
}

void dropLineIndex(SweepOp sweep, unsigned number) {
  sweep.getExtentsMutable().erase(number);
  sweep.getBody()->eraseArgument(number);
}

bool joinRows(SweepOp sweep, int64_t length) {
  Builder b(sweep);
  Value row = indicesOf(sweep).back(), total = b.mul(sweep.getExtents().back(), length);
  Extent extent = Extent::of(total);
  for (Operation &op : *sweep.getBody()) {
    if (auto emit = dyn_cast<EmitOp>(op)) {
      emit.getLengthMutable().assign(total);
    } else if (auto map = dyn_cast<MapOp>(op)) {
      map.getResult().setType(tensorType({extent}, elementOf(map)));
      map->setOperands(Values(!extent.isStatic(), total));
    } else {
      continue;
    }
    FlatIndex index = widen(indicesOf(&op)[0], row, length);
    for (LoadOp load : llvm::filter_to_vector(loadsIn(&op), isLine))
      load.getIndicesMutable().assign(index.flat);
    if (!index.cancel())
      return false;
  }
  dropLineIndex(sweep, indicesOf(sweep).size() - 1);
  return true;
}

// The last two indices that pick a line.
bool joinLineIndices(SweepOp sweep) {
  unsigned outer = indicesOf(sweep).size() - 2;
  int64_t length = domainOf(sweep).back().getSize();
  Value total = Builder(sweep).mul(sweep.getExtents()[outer], length);
  sweep.getExtentsMutable()[outer + 1].set(total);
  if (!widen(indicesOf(sweep).back(), indicesOf(sweep)[outer], length).cancel())
    return false;
  dropLineIndex(sweep, outer);
  return true;
}

// Whether a tile mover might take what `load` reads, which needs its rows on one axis.
bool readsRow(LoadOp load) {
  Operation *reader = enclosingArrayOp(load);
  return !isLine(load) && reader && !indicesOf(reader).empty() && !load.getIndices().empty() &&
         dependsOn(load.getIndices().back(), indicesOf(reader)[0]) &&
         domainOf(reader)[0].estimate() > WidestSpanStride;
}

// Whether lanes will run across the last index, and it is too short for them.
bool hasFewLinesAcross(SweepOp sweep) {
  Shape lines = domainOf(sweep);
  int64_t count = lines.size() > 1 ? lines.back().getSize() : 0;
  if (count < 2 || sweep.getTriangle() || canFail(sweep))
    return false;
  if (elementwiseLengthOf(sweep).value_or(LongRow) <= ShortRow)
    return count < LongRow;
  return count < WideStrip && llvm::none_of(loadsIn(sweep), readsRow);
}

// Tries `join` on a copy, which takes the place of `sweep` if it succeeds.
bool attempt(SweepOp &sweep, function_ref<bool(SweepOp)> join) {
  auto copy = cast<SweepOp>(Builder(sweep).clone(*sweep));
  bool isJoined = join(copy);
  if (isJoined) {
    sweep->replaceAllUsesWith(copy);
    std::swap(sweep, copy);
  }
  copy.erase();
  return isJoined;
}

void joinLines(SweepOp sweep) {
  for (bool isFirst = true; !indicesOf(sweep).empty(); isFirst = false) {
    int64_t length = elementwiseLengthOf(sweep).value_or(0);
    bool gains = length > 1 && (length < LongRow || (isFirst && length % EvenLength));
    if (!gains || !attempt(sweep, [&](SweepOp copy) { return joinRows(copy, length); }))
      break;
  }
  while (hasFewLinesAcross(sweep) && attempt(sweep, joinLineIndices))
    ;
}

struct JoinLines : impl::JoinLinesBase<JoinLines> {
  void runOnOperation() override {
    for (SweepOp sweep : opsIn<SweepOp>(getOperation()))
      if (readsOnlyOwnPlaces(sweep))
        joinLines(sweep);
  }
};

} // namespace
} // namespace sar
