// A buffer becomes a bare pointer. The sizes of a dynamic one lie just before its first element.
#include "Passes.h"
#include "cpu/Memory.h"
#include "cpu/Runtime.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "support/Analysis.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace sar {
#define GEN_PASS_DEF_LOWERMEMORY
#include "Passes.h.inc"

namespace {

constexpr int64_t SlotBytes = 8;
// A buffer up to this size is filled in about the time that the heap takes to find it. Threads may
// have small stacks.
constexpr int64_t MostBytesOnStack = 2048, StackBytes = 32 << 10, StackScratchBytes = 8 << 10;

int64_t headerBytes(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  return type.hasStaticShape() ? 0 : llvm::alignTo(type.getRank() * SlotBytes, CacheLine);
}

Value sizeSlot(Builder &b, unsigned axis) { return b.index(-1 - int64_t(axis)); }

// Negative if it overflows, which the runtime refuses.
Value bytesFor(Builder &b, Value buffer, ValueRange sizes) {
  constexpr double Limit = 0x1p62;
  Value bytes = b.index(bytesOf(elementOf(buffer)));
  Value roughly = b.real(b.getF64Type(), bytesOf(elementOf(buffer)));
  for (Value size : sizes) {
    bytes = b.mul(bytes, size);
    roughly = b.createOrFold<arith::MulFOp>(roughly,
                                            b.createOrFold<arith::UIToFPOp>(b.getF64Type(), size));
  }
  Value fits = b.createOrFold<arith::CmpFOp>(arith::CmpFPredicate::OLT, roughly,
                                             b.real(b.getF64Type(), Limit));
  return b.select(fits, b.add(bytes, headerBytes(buffer) + SlackBytes), b.index(-1));
}

Value allocate(Builder &b, AllocOp alloc) {
  Values sizes = b.sizes(shapeOf(alloc));
  Value memory =
      callRuntime(b, "sar_alloc", pointerType(b.getContext()), bytesFor(b, alloc, sizes));
  returnIfFailed(b);
  Value start = advance(b, memory, b.index(headerBytes(alloc)));
  if (headerBytes(alloc))
    for (auto [axis, size] : llvm::enumerate(sizes))
      write(b, size, start, sizeSlot(b, axis));
  return start;
}

// Whether no loop, branch or callback takes it over.
bool keepsItsOwner(AllocOp alloc) {
  return llvm::all_of(alloc->getUsers(), llvm::IsaPred<AddressOp, LoadOp, AssignOp, DimOp, FreeOp>);
}

llvm::MapVector<AllocOp, Value> placeOnStack(func::FuncOp kernel) {
  llvm::MapVector<AllocOp, Value> placed;
  int64_t used = 0;
  for (AllocOp alloc : opsIn<AllocOp>(kernel)) {
    double bytes = estimateBytes(alloc);
    if (headerBytes(alloc) || bytes > MostBytesOnStack || !keepsItsOwner(alloc) ||
        !alloc->getParentOfType<LoopLikeOpInterface>() || (used += bytes + SlackBytes) > StackBytes)
      continue;
    placed.insert({alloc, reserveOnStack(kernel, bytes + SlackBytes)});
    for (Operation *user : llvm::make_early_inc_range(alloc->getUsers()))
      if (isa<FreeOp>(user))
        user->erase();
  }
  return placed;
}

// Whether the caller may keep `buffer`, and use its header. That saves copying a result.
bool diesAt(CallbackOp callback, Value buffer) {
  if (!headerBytes(buffer) || llvm::count(callback.getValues(), buffer) > 1)
    return false;
  for (Operation *op = callback->getNextNode(); isa<FreeOp>(op); op = op->getNextNode())
    if (op->getOperand(0) == buffer)
      return true;
  return false;
}

void callBack(Builder &b, CallbackOp callback) {
  Values slots;
  for (Value value : callback.getValues()) {
    if (!isa<MemRefType>(value.getType())) {
      slots.push_back(value);
      continue;
    }
    slots.push_back(b.create<LLVM::PtrToIntOp>(b.getI64Type(), addressOf(b, value)));
    slots.append(b.sizes(shapeOf(value)));
    if (diesAt(callback, value))
      callRuntime(b, "sar_offer", {}, addressOf(b, value));
  }
  Value array =
      reserveOnStack(callback->getParentOfType<func::FuncOp>(), (slots.size() + 1) * SlotBytes);
  for (auto [number, slot] : llvm::enumerate(slots))
    write(b, slot, array, b.index(number));
  callRuntime(b, "sar_callback", {}, {b.index(callback.getId()), array});
  returnIfFailed(b);
}

Value partAddress(Builder &b, Type element, Value base, Value offset, int64_t part) {
  return advance(b, base, b.add(b.mul(offset, bytesOf(element)), part * bytesOf(partOf(element))));
}

Value readScalar(Builder &b, ReadOp op) {
  Type part = partOf(op.getType());
  Values parts;
  for (int64_t number : llvm::seq(partCount(op.getType()))) {
    Value address = partAddress(b, op.getType(), op.getBase(), op.getOffset(), number);
    parts.push_back(fromStored(b, b.create<LLVM::LoadOp>(storedType(part), address), part));
  }
  return b.join(parts);
}

void writeScalar(Builder &b, WriteOp op) {
  for (auto [number, part] : llvm::enumerate(b.split(op.getValue())))
    b.create<LLVM::StoreOp>(toStored(b, part), partAddress(b, op.getValue().getType(), op.getBase(),
                                                           op.getOffset(), number));
}

// Replaces each `Op` with what `lower` builds, and its result with what that returns.
template <typename Op, typename Lower> void lowerAll(func::FuncOp kernel, Lower lower) {
  kernel.walk([&](Op op) {
    Builder b(op);
    if constexpr (Op::template hasTrait<OpTrait::OneResult>())
      op->getResult(0).replaceAllUsesWith(lower(b, op));
    else
      lower(b, op);
    op.erase();
  });
}

// Small scratch outside threaded regions, which sweeps use one after another.
void takeScratchFromStack(func::FuncOp kernel) {
  Value shared;
  for (LLVM::CallOp call : opsIn<LLVM::CallOp>(kernel))
    if (call.getCallee() == "sar_scratch" && !call->getParentOfType<omp::ParallelOp>() &&
        getConstantIntValue(call.getOperand(1)).value_or(INT64_MAX) <= StackScratchBytes) {
      shared = shared ? shared : reserveOnStack(kernel, StackScratchBytes);
      Builder b(call);
      // Or LLVM would draw conclusions from the lanes that have not been written.
      call.getResult().replaceAllUsesWith(opaque(b, shared));
      call.erase();
    }
}

// Each step leaves only ops that a later one lowers.
void lowerKernel(func::FuncOp kernel) {
  callParameter(kernel);
  llvm::MapVector<AllocOp, Value> allocations = placeOnStack(kernel);
  takeScratchFromStack(kernel);
  lowerAll<CallbackOp>(kernel, callBack);
  lowerAll<LoadOp>(kernel, [](Builder &b, LoadOp op) {
    return read(b, op.getType(), addressOf(b, op.getSource()),
                offsetOf(b, op.getSource(), op.getIndices()));
  });
  lowerAll<AssignOp>(kernel, [](Builder &b, AssignOp op) {
    write(b, op.getValue(), addressOf(b, op.getBuffer()),
          offsetOf(b, op.getBuffer(), op.getIndices()));
  });
  lowerAll<FreeOp>(kernel, [](Builder &b, FreeOp op) {
    callRuntime(b, "sar_free", {},
                advance(b, addressOf(b, op.getBuffer()), b.index(-headerBytes(op.getBuffer()))));
  });
  // Pointers take the place of buffers from here on, so sizes are settled first.
  kernel.walk([&](AllocOp op) {
    Builder b(op);
    if (!allocations.contains(op))
      allocations.insert({op, allocate(b, op)});
  });
  lowerAll<DimOp>(kernel, [](Builder &b, DimOp op) {
    if (Extent extent = Extent::of(op.getSource(), op.getAxis()); extent.isStatic())
      return b.size(extent);
    return read(b, b.getI64Type(), addressOf(b, op.getSource()), sizeSlot(b, op.getAxis()));
  });
  for (auto [op, pointer] : allocations) {
    op->getResult(0).replaceAllUsesWith(pointer);
    op.erase();
  }
  lowerAll<AddressOp>(kernel, [](Builder &, AddressOp op) { return op->getOperand(0); });
  lowerAll<ReadOp>(kernel, readScalar);
  lowerAll<WriteOp>(kernel, writeScalar);

  auto retype = [&](ValueRange values) {
    for (Value value : values)
      if (isa<MemRefType>(value.getType()))
        value.setType(pointerType(kernel.getContext()));
  };
  kernel.walk([&](Operation *op) {
    retype(op->getResults());
    for (Region &region : op->getRegions())
      retype(region.getArguments());
  });
  kernel.setFunctionType(
      FunctionType::get(kernel.getContext(), kernel.front().getArgumentTypes(), {}));
}

struct LowerMemory : impl::LowerMemoryBase<LowerMemory> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<LLVM::LLVMDialect>();
  }

  void runOnOperation() override {
    for (func::FuncOp kernel : getOperation().getOps<func::FuncOp>())
      lowerKernel(kernel);
  }
};

} // namespace
} // namespace sar
