// Turns tensors into buffers, and results into parameters that the caller provides.
#include "Passes.h"
#include "cpu/Memory.h"
#include "cpu/Ownership.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "support/Analysis.h"

namespace sar {
#define GEN_PASS_DEF_BUFFERIZE
#include "Passes.h.inc"

namespace {

MemRefType bufferType(Type type, DenseI64ArrayAttr strides = {}) {
  auto tensor = cast<ShapedType>(type);
  MemRefLayoutAttrInterface layout;
  if (strides)
    layout = StridedLayoutAttr::get(type.getContext(), 0, strides);
  return MemRefType::get(tensor.getShape(), tensor.getElementType(), layout);
}

void retype(func::FuncOp kernel) {
  for (BlockArgument argument : kernel.getArguments())
    if (isa<TensorType>(argument.getType()))
      argument.setType(bufferType(argument.getType(), kernel.getArgAttrOfType<DenseI64ArrayAttr>(
                                                          argument.getArgNumber(), StridesAttr)));
  auto convert = [](ValueRange values) {
    for (Value value : values)
      if (isa<TensorType>(value.getType()))
        value.setType(bufferType(value.getType()));
  };
  kernel.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    convert(op->getResults());
    for (Region &region : op->getRegions())
      convert(region.getArguments());
    // Lines stay values, for the target to place.
    return isa<SweepOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
}

// A loop or branch that ends with the buffer that it began with need not carry it.
void forwardBuffers(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    for (auto [init, carried, yielded, result] :
         llvm::zip(loop.getInitArgs(), loop.getRegionIterArgs(), loop.getYieldedValues(),
                   loop.getResults()))
      if (yielded == carried) {
        carried.replaceAllUsesWith(init);
        result.replaceAllUsesWith(init);
      }
  if (auto branch = dyn_cast<scf::IfOp>(op))
    for (OpResult result : branch.getResults())
      if (Value kept = branch.thenYield().getOperand(result.getResultNumber());
          kept == branch.elseYield().getOperand(result.getResultNumber()))
        result.replaceAllUsesWith(kept);
}

void writeInPlace(Operation *op) {
  Builder b(op);
  if (auto empty = dyn_cast<EmptyOp>(op)) {
    op->replaceAllUsesWith(b.create<AllocOp>(op->getResultTypes(), empty.getDynamicSizes()));
  } else if (auto store = dyn_cast<StoreOp>(op)) {
    Value dest = op->getOperand(0);
    b.create<AssignOp>(dest, store.getValue(), store.getIndices());
    op->getResult(0).replaceAllUsesWith(dest);
  } else if (auto sweep = dyn_cast<SweepOp>(op)) {
    auto inPlace = b.create<SweepOp>(TypeRange(), sweep.getExtents(), sweep.getDests(),
                                     sweep.getTriangleAttr(), sweep.getStopsAtAttr());
    inPlace->setDiscardableAttrs(sweep->getDiscardableAttrDictionary());
    inPlace.getRegion().takeBody(sweep.getRegion());
    op->replaceAllUsesWith(sweep.getDests());
  } else {
    return forwardBuffers(op);
  }
  op->erase();
}

// The allocations within `scope` that `buffer` is, or is likely to be after the loops that carry
// it. At most one of them runs.
SmallVector<AllocOp> originsOf(Value buffer, Operation *scope) {
  auto result = dyn_cast<OpResult>(buffer);
  Operation *op = buffer.getDefiningOp();
  if (!op || !scope->isAncestor(op))
    return {};
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return originsOf(loop.getInitArgs()[result.getResultNumber()], scope);
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    for (Value init : loop.getInits())
      if (init.getType() == buffer.getType())
        return originsOf(init, scope);
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    SmallVector<AllocOp> origins;
    for (scf::YieldOp yield : {branch.thenYield(), branch.elseYield()})
      origins.append(originsOf(yield.getOperand(result.getResultNumber()), branch));
    return origins;
  }
  return SmallVector<AllocOp>(isa<AllocOp>(op), dyn_cast<AllocOp>(op));
}

bool isIdleFrom(Value buffer, Operation *start) {
  Block *body = buffer.getParentBlock();
  return cast<MemRefType>(buffer.getType()).getLayout().isIdentity() &&
         llvm::all_of(buffer.getUsers(), [&](Operation *user) {
           return isa<LoadOp, SweepOp, FreeOp, CallbackOp, AssignOp>(user) &&
                  body->findAncestorOpInBlock(*user)->isBeforeInBlock(
                      body->findAncestorOpInBlock(*start));
         });
}

Value areDistinct(Builder &b, Value buffer, Value other) {
  if (buffer == other || !isa_and_nonnull<RegionBranchOpInterface>(buffer.getDefiningOp()))
    return b.integer(b.getI1Type(), buffer != other);
  return b.create<LLVM::ICmpOp>(LLVM::ICmpPredicate::ne, addressOf(b, buffer), addressOf(b, other));
}

void deliverResults(func::FuncOp kernel) {
  Operation *exit = kernel.front().getTerminator();
  Values dests;
  for (unsigned result : llvm::seq(kernel.getNumResults())) {
    Value dest = writtenArgument(kernel, result);
    bool isArgument = bool(dest);
    if (!isArgument)
      dest =
          kernel.front().addArgument(bufferType(kernel.getResultTypes()[result]), exit->getLoc());
    dests.push_back(dest);
    SmallVector<AllocOp> origins = originsOf(exit->getOperand(result), kernel);
    if (!origins.empty() && isIdleFrom(dest, origins.front()) &&
        !(isArgument && mayFailFrom(origins.front())))
      for (AllocOp origin : origins) {
        origin.replaceAllUsesWith(dest);
        origin.erase();
      }
  }

  Builder b(exit);
  Values sources(exit->getOperands());
  // A result that lies in another's destination moves out before that is filled.
  for (auto [source, dest] : llvm::zip(sources, dests)) {
    bool mayBeInTheWay = llvm::any_of(llvm::zip(sources, dests), [&](auto other) {
      auto [otherSource, otherDest] = other;
      return otherDest != dest && otherSource != otherDest &&
             otherDest.getType() == source.getType() &&
             (source == otherDest ||
              isa_and_nonnull<RegionBranchOpInterface>(source.getDefiningOp()));
    });
    if (!mayBeInTheWay)
      continue;
    Type type = bufferType(source.getType());
    auto moveOut = [&] {
      Value spare = b.create<AllocOp>(type, ValueRange());
      copyInto(b, source, spare);
      return Values{spare};
    };
    source =
        b.branch(areDistinct(b, source, dest), type, moveOut, [&] { return Values{source}; })[0];
  }
  for (auto [source, dest] : llvm::zip(sources, dests))
    b.when(areDistinct(b, source, dest), [&] { copyInto(b, source, dest); });

  exit->setOperands({});
  kernel.removeArgAttrsAttr();
  kernel.removeResAttrsAttr();
  kernel.setFunctionType(b.getFunctionType(kernel.front().getArgumentTypes(), {}));
}

struct Bufferize : impl::BufferizeBase<Bufferize> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<SarDialect, arith::ArithDialect, scf::SCFDialect, LLVM::LLVMDialect>();
  }

  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    for (Type type : llvm::concat<const Type>(kernel.getArgumentTypes(), kernel.getResultTypes()))
      if (auto tensor = dyn_cast<TensorType>(type); tensor && !tensor.hasStaticShape()) {
        kernel.emitOpError() << "arguments and results must have static shapes, but one is "
                             << type;
        return signalPassFailure();
      }
    assignOwners(kernel);
    retype(kernel);
    kernel.getBody().walk(writeInPlace);
    deliverResults(kernel);
  }
};

} // namespace
} // namespace sar
