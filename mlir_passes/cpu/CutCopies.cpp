// Rows that lie end to end are copied in pieces of one length, however short or long they are.
#include "Passes.h"
#include "cpu/Memory.h"
#include "support/Analysis.h"

namespace sar {
#define GEN_PASS_DEF_CUTCOPIES
#include "Passes.h.inc"

namespace {

// What a copy moves for each set-up of its loop.
constexpr int64_t CopiedBytes = 8 << 10;

void cutIntoPieces(SweepOp copy) {
  Value source = loadsIn(copy)[0].getSource(), dest = copy.getDests()[0];
  auto type = cast<ShapedType>(source.getType());
  if (!type.hasStaticShape() || !type.getRank() || !type.getNumElements() ||
      !hasRowsEndToEnd(source) || !hasRowsEndToEnd(dest))
    return;
  Builder b(copy);
  int64_t total = type.getNumElements(), piece = CopiedBytes / bytesOf(elementOf(source));
  b.sweep({llvm::divideCeilSigned(total, piece)}, dest, [&](ValueRange line) {
    Value first = total > piece ? b.mul(line[0], piece) : b.index(0);
    Extent count = Extent::of(b.min(b.sub(b.index(total), first), b.index(piece)));
    b.emit(count, 0, /*unique=*/true, [&](ValueRange along) {
      Values place = digitsOf(b, b.add(first, along[0]), stridesOf(source));
      return concat(b.load(source, place), place);
    });
  });
  copy.erase();
}

struct CutCopies : impl::CutCopiesBase<CutCopies> {
  void runOnOperation() override {
    for (SweepOp sweep : opsIn<SweepOp>(getOperation()))
      if (sweep->hasAttr(CopyAttr))
        cutIntoPieces(sweep);
  }
};

} // namespace
} // namespace sar
