// The last decisions about a design, whichever frontend made it.
#include "hls/Passes.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "support/Analysis.h"
#include "support/Builder.h"

#include "llvm/ADT/StringSet.h"

namespace sar::hls {
#define GEN_PASS_DEF_FINISH
#include "HlsPasses.h.inc"

namespace {

// A pipeline may unroll this many turns of the loops inside it. Short bursts then overlap, where
// each would otherwise wait for the memory's whole latency.
constexpr int64_t MostUnrolled = 32;

bool isLoop(Operation *op) { return isa<scf::ForOp, scf::WhileOp>(op); }

// The turns that unrolling every loop inside `op` would lay out.
double unrolledTurns(Operation *op) {
  double turns = 0;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps()) {
      auto loop = dyn_cast<scf::ForOp>(inner);
      if (loop && tripCountOf(loop))
        turns += std::max<int64_t>(*tripCountOf(loop), 1) * std::max(unrolledTurns(loop), 1.0);
      else
        turns += isLoop(&inner) || isa<DataflowOp>(inner) ? INFINITY : unrolledTurns(&inner);
    }
  return turns;
}

// A word of one sample needs no loop over its lanes.
void inlineSingleLane(UnrollOp word) {
  if (lanesOf(word.getType()) > 1)
    return;
  Builder b(word);
  Value packed = b.create<PackOp>(word.getType(), b.evaluate(word, b.index(0)));
  word.replaceAllUsesWith(packed);
  word.erase();
}

void pipeline(func::FuncOp top) {
  UnitAttr mark = UnitAttr::get(top.getContext());
  top->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isLoop(op) && unrolledTurns(op) <= (op->getParentOfType<ProcessOp>() ? MostUnrolled : 0))
      op->setAttr(PipelineAttr, mark);
    if (!op->hasAttr(PipelineAttr))
      return WalkResult::advance();
    op->walk([&](scf::ForOp inner) {
      if (inner != op)
        inner->setAttr(UnrollAttr, mark);
    });
    return WalkResult::skip();
  });
}

void number(func::FuncOp top) {
  OpBuilder b(top);
  llvm::StringSet<> taken{top.getName()};
  for (Value port : top.getArguments())
    taken.insert(portField(port, "name"));
  int64_t loops = 0, fifos = 0, regions = 0;
  top->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isLoop(op) || op->hasAttr(PipelineAttr))
      op->setAttr(IdAttr, b.getI64IntegerAttr(loops++));
    else if (isa<FifoOp, DataflowOp>(op))
      op->setAttr(IdAttr, b.getI64IntegerAttr(isa<FifoOp>(op) ? fifos++ : regions++));
    if (!isa<DataflowOp, ProcessOp, FifoOp, BufferOp>(op) ||
        (isa<BufferOp>(op) && isTable(op->getResult(0))))
      return;
    std::string wanted = nameIn(op), name = wanted;
    for (int copy = 2; !taken.insert(name).second; ++copy)
      name = wanted + "_" + std::to_string(copy);
    op->setAttr("name", b.getStringAttr(name));
  });
}

// Ports share a bundle if they are equally wide, and never go the same way in one region.
void shareBundles(func::FuncOp top) {
  SmallVector<DataflowOp> regions = opsIn<DataflowOp>(top);
  auto width = [](Value port) {
    auto type = cast<ShapedType>(port.getType());
    return bytesOf(type.getElementType()) * (type.getRank() > 1 ? lanesOf(type) : 1);
  };
  auto clash = [&](Value a, Value b) {
    return width(a) != width(b) || llvm::any_of(regions, [&](DataflowOp region) {
             return (reads(region, a) && reads(region, b)) ||
                    (writes(region, a) && writes(region, b));
           });
  };
  SmallVector<Values> bundles;
  for (BlockArgument port : top.getArguments()) {
    if (!isDram(port) || !portField(port, "bundle").empty())
      continue;
    auto *bundle = llvm::find_if(bundles, [&](Values &members) {
      return llvm::none_of(members, [&](Value member) { return clash(port, member); });
    });
    if (bundle == bundles.end())
      bundle = &bundles.emplace_back();
    bundle->push_back(port);
    NamedAttrList fields(top.getArgAttrOfType<DictionaryAttr>(port.getArgNumber(), PortAttr));
    fields.set("bundle",
               StringAttr::get(top.getContext(), "gmem" + Twine(bundle - bundles.begin())));
    top.setArgAttr(port.getArgNumber(), PortAttr, fields.getDictionary(top.getContext()));
  }
}

struct Finish : impl::FinishBase<Finish> {
  void runOnOperation() override {
    func::FuncOp top = getOperation();
    top.walk(inlineSingleLane);
    // Only folds, since canonical forms would dissolve the loops that bursts are made of.
    (void)applyPatternsGreedily(top, RewritePatternSet(&getContext()));
    IRRewriter rewriter(&getContext());
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, top);
    pipeline(top);
    number(top);
    shareBundles(top);
  }
};

} // namespace
} // namespace sar::hls
