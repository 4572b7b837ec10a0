// A reduction of short rows, and then of their results, is one reduction if the rows lie end to
// end.
#include "Passes.h"
#include "cpu/FlatIndex.h"
#include "support/Analysis.h"

namespace sar {
#define GEN_PASS_DEF_JOINREDUCTIONS
#include "Passes.h.inc"

namespace {

// A row this long repays the sum across its lanes.
constexpr int64_t LongReducedRow = 512;
// Only rows this short gain more than it costs to store what a sweep would have reduced at once.
constexpr int64_t ShortStoredRow = 16;

bool readsLines(MapOp map) {
  return llvm::any_of(loadsIn(map), [](LoadOp load) {
    Operation *source = load.getSource().getDefiningOp();
    return source && (isLineOp(source) || isa<MapOp>(source));
  });
}

void joinWithInput(ReduceOp outer) {
  auto inner = outer.getInput().getDefiningOp<ReduceOp>();
  unsigned axis = outer.getAxis();
  if (!inner || !inner->hasOneUse() || inner.getKind() != outer.getKind() ||
      inner.getAxis() != axis + 1)
    return;
  Shape shape = domainOf(inner);
  int64_t length = shape[axis + 1].isStatic() ? shape[axis + 1].getSize() : LongReducedRow;
  if (length < 2 || length >= LongReducedRow)
    return;
  Value rows = inner.getInput();
  auto terms = rows.hasOneUse() ? rows.getDefiningOp<MapOp>() : MapOp();
  Builder b(terms ? terms.getOperation() : inner);
  shape[axis] = Extent::of(b.mul(b.size(shape[axis]), length));
  shape.erase(shape.begin() + axis + 1);
  std::optional<FlatIndex> index;
  MapOp joined = b.map(shape, elementOf(rows), [&](ValueRange indices) {
    index.emplace(b, indices[axis], length);
    Values place =
        concat(indices.take_front(axis), {index->row, index->place}, indices.drop_front(axis + 1));
    return terms ? b.evaluate(terms, place)[0] : b.load(rows, place);
  });
  if ((length > ShortStoredRow && readsLines(joined)) || !index->cancel())
    return joined.erase();
  outer.getInputMutable().set(joined);
  inner.erase();
  if (terms)
    terms.erase();
}

struct JoinReductions : impl::JoinReductionsBase<JoinReductions> {
  void runOnOperation() override { llvm::for_each(opsIn<ReduceOp>(getOperation()), joinWithInput); }
};

} // namespace
} // namespace sar
