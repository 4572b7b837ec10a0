// Every tensor has one owner. An op that overwrites a tensor takes it over if that is its last use,
// and otherwise gets a copy. Upstream's bufferisation cannot see that a sweep may write the very
// plane that it reads, a line at a time, which is what keeps a chain within its result.
#include "cpu/Ownership.h"

#include "cpu/Memory.h"
#include "support/Analysis.h"
#include "transforms/Bounds.h"

namespace sar {

BlockArgument writtenArgument(func::FuncOp kernel, unsigned result) {
  auto number = kernel.getResultAttrOfType<IntegerAttr>(result, WritesAttr);
  return number ? kernel.getArgument(number.getInt()) : BlockArgument();
}

bool mayFailFrom(Operation *op) {
  while (!isa<func::FuncOp>(op->getParentOp()))
    op = op->getParentOp();
  return llvm::any_of(
      llvm::make_range(op->getIterator(), op->getBlock()->end()),
      [](Operation &later) { return canFail(&later) || !opsIn<CallbackOp>(&later).empty(); });
}

// Whether `index` is `line` more than a multiple of the number of lines.
static bool hasResidue(Value index, BlockArgument line, SweepOp sweep) {
  auto sum = index.getDefiningOp<arith::AddIOp>();
  auto multiple = sum ? sum.getLhs().getDefiningOp<arith::MulIOp>() : nullptr;
  return index == line || (multiple && sum.getRhs() == line &&
                           Extent::of(multiple.getRhs()) == domainOf(sweep)[line.getArgNumber()]);
}

// Whether `load` reads only what its own line of `sweep` may write through `emit`.
static bool staysInLine(LoadOp load, EmitOp emit, SweepOp sweep) {
  return llvm::all_of(indicesOf(sweep), [&](BlockArgument line) {
    return llvm::any_of(llvm::zip(load.getIndices(), placeOf(emit)), [&](auto axis) {
      auto [from, to] = axis;
      return hasResidue(from, line, sweep) && hasResidue(to, line, sweep);
    });
  });
}

bool canShareBuffer(SweepOp sweep, EmitOp emit, Value tensor) {
  return llvm::all_of(loadsIn(sweep, tensor), [&](LoadOp load) {
    Operation *reader = enclosingArrayOp(load);
    if (areInOtherRows(load.getIndices(), placeOf(emit), sweep))
      return true;
    if (emit->isBeforeInBlock(reader))
      return false;
    if (readsOwnPlace(load, emit))
      return true;
    // Otherwise the whole line must be read before any of it is written.
    return reader != emit && staysInLine(load, emit, sweep);
  });
}

namespace {

// Whether `tensor` may have the buffer of an argument: it has the type of one, and was not plainly
// made here.
bool mayBeCallers(Value tensor) {
  while (auto result = dyn_cast<OpResult>(tensor)) {
    Operation *op = result.getOwner();
    if (isa<EmptyOp>(op))
      return false;
    if (auto sweep = dyn_cast<SweepOp>(op))
      tensor = sweep.getDests()[result.getResultNumber()];
    else if (auto store = dyn_cast<StoreOp>(op))
      tensor = store.getDest();
    else
      break;
  }
  auto kernel = tensor.getParentRegion()->getParentOfType<func::FuncOp>();
  return llvm::any_of(llvm::seq(kernel.getNumResults()), [&](unsigned result) {
    Value written = writtenArgument(kernel, result);
    return written && written.getType() == tensor.getType();
  });
}

using Owned = SetVector<Value>;

// The carried value or the argument of which `tensor` is the next version, if any.
Value replacedBy(Value tensor) {
  Block *block = tensor.getParentBlock();
  for (OpOperand &use : tensor.getUses()) {
    if (use.getOwner() != block->getTerminator())
      continue;
    if (auto loop = dyn_cast<scf::ForOp>(block->getParentOp()))
      return loop.getRegionIterArg(use.getOperandNumber());
    if (auto kernel = dyn_cast<func::FuncOp>(block->getParentOp()))
      if (Value written = writtenArgument(kernel, use.getOperandNumber()))
        return written;
  }
  return {};
}

// Leaves `emit` only the storing of a line, which a step of its own computes.
void computeAhead(EmitOp emit) {
  Builder early(emit);
  Operation *yield = emit.getBody()->getTerminator();
  Value line = early.map(domainOf(emit), yield->getOperand(0).getType(),
                         [&](ValueRange at) { return early.evaluate(emit, at)[0]; });
  yield->setOperand(0, Builder(yield).load(line, indicesOf(emit)));
  eraseDeadOps(emit), eraseDeadOps(line.getDefiningOp());
}

// Whether `emit` can write into the buffer of `tensor`. To that end it may move behind the steps
// that read that, as when two arrays are each updated from both, or a row is shifted.
bool waitToShareBuffer(SweepOp sweep, EmitOp emit, Value tensor) {
  if (canShareBuffer(sweep, emit, tensor))
    return true;
  auto isSpared = [&](LoadOp load) {
    return readsOwnPlace(load, emit) || areInOtherRows(load.getIndices(), placeOf(emit), sweep);
  };
  auto cannotWait = llvm::filter_to_vector(loadsIn(emit), [&](LoadOp load) {
    return load.getSource() == tensor ? !isSpared(load)
                                      : llvm::is_contained(sweep.getDests(), load.getSource());
  });
  auto decidesPlace = [&](LoadOp load) {
    return llvm::any_of(placeOf(emit), [&](Value index) { return dependsOn(index, load); });
  };
  if (canFail(emit) || llvm::any_of(cannotWait, decidesPlace) ||
      !llvm::all_of(loadsIn(sweep, tensor),
                    [&](LoadOp load) { return isSpared(load) || staysInLine(load, emit, sweep); }))
    return false;
  if (!cannotWait.empty())
    computeAhead(emit);
  emit->moveBefore(sweep.getBody()->getTerminator());
  return true;
}

// Moves `sweep` behind what still reads an array that it replaces, which then needs no copy.
void letReadersGoFirst(SweepOp sweep) {
  Block *block = sweep->getBlock();
  Operation *last = sweep;
  for (auto [dest, result] : llvm::zip(sweep.getDests(), sweep.getResults()))
    if (Value old = dest.getDefiningOp<EmptyOp>() ? replacedBy(result) : dest)
      for (Operation *user : old.getUsers())
        if (Operation *step = block->findAncestorOpInBlock(*user);
            step && last->isBeforeInBlock(step))
          last = step;
  auto needsOrSpoils = [&](OpOperand &use) {
    return use.get().getDefiningOp() == sweep ||
           (overwrites(use) && !loadsIn(sweep, use.get()).empty());
  };
  auto hasToFollow = [&](Operation &op) {
    return &op == block->getTerminator() ||
           llvm::any_of(opsIn<Operation *>(&op), [&](Operation *inner) {
             return isa<CheckOp, CallbackOp>(inner) ||
                    llvm::any_of(inner->getOpOperands(), needsOrSpoils);
           });
  };
  if (last == sweep || canFail(sweep) ||
      std::any_of(++sweep->getIterator(), ++last->getIterator(), hasToFollow))
    return;
  sweep->moveAfter(last);
  for (Value dest : sweep.getDests())
    if (auto empty = dest.getDefiningOp<EmptyOp>(); empty && dest.hasOneUse())
      empty->moveBefore(sweep);
}

class BlockOwner {
public:
  BlockOwner(Block &block, Owned inherited) : block(block), owned(std::move(inherited)) {
    for (Operation &op : block)
      op.walk([&](Operation *inner) {
        for (Value operand : inner->getOperands())
          if (isTensor(operand))
            lastUser[operand] = &op;
      });
  }

  void run() {
    SmallVector<Operation *> ops = llvm::map_to_vector(block, [](Operation &op) { return &op; });
    freeDead(nullptr, ops.front());
    for (Operation *op : ops) {
      visit(op);
      owned.insert_range(llvm::make_filter_range(op->getResults(), isTensor));
      if (op != ops.back())
        freeDead(op, op->getNextNode());
    }
  }

private:
  bool diesAt(Value tensor, Operation *op) const {
    return owned.contains(tensor) && lastUser.lookup(tensor) == op;
  }

  void freeDead(Operation *after, Operation *before) {
    owned.remove_if([&](Value tensor) {
      Operation *last = lastUser.lookup(tensor);
      if (last && last != after)
        return false;
      Builder(before).create<FreeOp>(tensor);
      return true;
    });
  }

  void giveCopy(OpOperand &use) {
    Builder b(use.getOwner());
    Value fresh = b.emptyLike(use.get());
    use.set(use.get().getDefiningOp<EmptyOp>() ? fresh
                                               : copyInto(b, use.get(), fresh).getResult(0));
  }

  // The new version stays where the old one is, which may be where the caller wants it.
  void readFromCopy(Operation *op, Value tensor) {
    Builder b(op);
    Value copy = copyInto(b, tensor, b.emptyLike(tensor)).getResult(0);
    for (LoadOp load : loadsIn(op, tensor))
      load.getSourceMutable().set(copy);
    b.setInsertionPointAfter(op);
    b.create<FreeOp>(copy);
  }

  void take(OpOperand &use, bool isSafe) {
    Value old = use.get();
    Operation *op = use.getOwner();
    if (isSafe && diesAt(old, op))
      return void(owned.remove(old));
    if (diesAt(old, op) && isa<SweepOp>(op) && llvm::count(op->getOperands(), old) == 1)
      return void(owned.remove(old)), readFromCopy(op, old);
    giveCopy(use);
    // So that sar-update-views finds no more use for the original.
    if (isSafe && isStrided(old))
      for (LoadOp load : loadsIn(use.getOwner(), old))
        load.getSourceMutable().set(use.get());
  }

  // An input whose buffer `emit` can have. A new version is best where the old one is.
  Value findDying(SweepOp sweep, EmitOp emit) const {
    Value dest = sweep.getDests()[emit.getDest()];
    auto fits = [&](Value input) {
      return diesAt(input, sweep) && !input.getDefiningOp<EmptyOp>() &&
             input.getType() == dest.getType() && shapeOf(input) == shapeOf(dest) &&
             !(mayBeCallers(input) && mayFailFrom(sweep));
    };
    Value result = sweep.getResult(emit.getDest()), old = replacedBy(result);
    if (old && fits(old) && waitToShareBuffer(sweep, emit, old))
      return old;
    // A result has a buffer of its own, and would only have to leave that of an argument.
    bool isResult = llvm::any_of(result.getUsers(), llvm::IsaPred<func::ReturnOp>);
    auto *dying = llvm::find_if(owned, [&](Value input) {
      bool isAnothers = isResult && (old ? isa<BlockArgument>(input) : mayBeCallers(input));
      return !isAnothers && fits(input) && canShareBuffer(sweep, emit, input);
    });
    return dying == owned.end() ? Value() : *dying;
  }

  void visitSweep(SweepOp sweep) {
    SmallVector<EmitOp> fresh;
    for (EmitOp emit : llvm::to_vector(sweep.getOps<EmitOp>())) {
      OpOperand &dest = sweep.getDestsMutable()[emit.getDest()];
      if (dest.get().getDefiningOp<EmptyOp>() && loadsIn(sweep, dest.get()).empty())
        fresh.push_back(emit);
      else
        take(dest, waitToShareBuffer(sweep, emit, dest.get()));
    }
    for (EmitOp emit : fresh) {
      OpOperand &dest = sweep.getDestsMutable()[emit.getDest()];
      if (Value dying = findDying(sweep, emit))
        dest.set(dying);
      take(dest, /*isSafe=*/true);
    }
  }

  void visit(Operation *op) {
    if (auto sweep = dyn_cast<SweepOp>(op))
      return visitSweep(sweep);
    for (OpOperand &use : op->getOpOperands())
      if (overwrites(use))
        take(use, llvm::none_of(use.get().getUsers(),
                                [&](Operation *user) { return op->isProperAncestor(user); }));
      else if (isa<CallbackOp>(op) && isStrided(use.get()))
        giveCopy(use);

    // Whichever branch runs takes over the tensors that die in either.
    Owned handed;
    if (auto branch = dyn_cast<scf::IfOp>(op); branch && branch.elseBlock()) {
      handed.insert_range(
          llvm::make_filter_range(owned, [&](Value tensor) { return diesAt(tensor, op); }));
      owned.set_subtract(handed);
    }
    for (Region &region : op->getRegions())
      for (Block &inner : region) {
        Owned inherited = handed;
        inherited.insert_range(llvm::make_filter_range(inner.getArguments(), isTensor));
        BlockOwner(inner, inherited).run();
      }
  }

  Block &block;
  Owned owned;
  DenseMap<Value, Operation *> lastUser;
};

} // namespace

void assignOwners(func::FuncOp kernel) {
  // Only a branch can hand on one tensor and free the other.
  kernel.walk([](arith::SelectOp select) {
    if (!isTensor(select))
      return;
    select.replaceAllUsesWith(Builder(select).branch(
        select.getCondition(), select.getType(), [&] { return Values{select.getTrueValue()}; },
        [&] { return Values{select.getFalseValue()}; })[0]);
    select.erase();
  });
  // What an argument held is best copied out before it is replaced.
  Operation *exit = kernel.front().getTerminator();
  for (OpOperand &use : exit->getOpOperands())
    if (Builder b(exit); isa<BlockArgument>(use.get()) && isTensor(use.get()) &&
                         use.get() != writtenArgument(kernel, use.getOperandNumber()))
      use.set(copyInto(b, use.get(), b.emptyLike(use.get())).getResult(0));
  llvm::for_each(llvm::reverse(opsIn<SweepOp>(kernel)), letReadersGoFirst);
  // Asking for a size must not keep a tensor alive.
  kernel.walk([](DimOp dim) {
    if (Operation *producer = dim.getSource().getDefiningOp())
      dim->moveAfter(producer);
    else if (Operation *first = &dim.getSource().getParentBlock()->front(); first != dim)
      dim->moveBefore(first);
  });
  Owned arguments;
  for (unsigned result : llvm::seq(kernel.getNumResults()))
    if (BlockArgument written = writtenArgument(kernel, result); written && !isStrided(written))
      arguments.insert(written);
  BlockOwner(kernel.front(), arguments).run();

  // The destinations that a dying input has replaced.
  SmallVector<Operation *> unused;
  kernel.walk([&](EmptyOp empty) {
    if (llvm::all_of(empty->getUsers(), llvm::IsaPred<FreeOp>)) {
      llvm::append_range(unused, empty->getUsers());
      unused.push_back(empty);
    }
  });
  for (Operation *op : unused)
    op->erase();
}

} // namespace sar
