// Rewrites each planned group of array ops as a sar.sweep over its lines.
#include "Passes.h"
#include "support/Analysis.h"
#include "support/Builder.h"
#include "transforms/Plan.h"

namespace sar {
#define GEN_PASS_DEF_PLANSWEEPS
#include "Passes.h.inc"

namespace {

class SweepWriter {
public:
  SweepWriter(const Group &group, Operation *before) : group(group), b(before) {
    for (const Member &member : group.members)
      members[member.op] = &member;
  }

  void write() {
    SmallVector<Operation *> outputs;
    Values dests;
    for (const Member &member : group.members)
      if (isa<ScatterOp>(member.op) || !llvm::all_of(member.op->getUsers(), inGroup())) {
        b.setLoc(member.op->getLoc());
        destOf[member.op] = outputs.size();
        outputs.push_back(member.op);
        dests.push_back(isa<ScatterOp>(member.op) ? member.op->getOperand(0)
                                                  : b.emptyLike(member.op->getResult(0)));
      }
    SweepOp sweep = b.sweep(group.lines, dests, [&](ValueRange indices) {
      lineIndices = indices;
      for (const Member &member : group.members)
        writeMember(member);
    });
    for (const Member &member : llvm::reverse(group.members)) {
      if (destOf.contains(member.op))
        member.op->replaceAllUsesWith(ValueRange(sweep.getResult(destOf[member.op])));
      member.op->erase();
    }
  }

private:
  std::function<bool(Operation *)> inGroup() const {
    return [this](Operation *user) {
      return members.contains(isa<LoadOp>(user) ? enclosingArrayOp(user) : user);
    };
  }

  // The extent of the axis that lies along the line, if there is one.
  static Shape lengthOf(const Shape &shape, const Roles &roles) {
    auto *along = llvm::find(roles, Along);
    return along == roles.end() ? Shape() : Shape{shape[along - roles.begin()]};
  }

  Values spread(const Roles &roles, ValueRange along) {
    return llvm::map_to_vector<4>(roles, [&](int role) {
      return role == Along ? along[0] : role == Unit ? b.index(0) : lineIndices[role];
    });
  }

  // What `member` yields at a point of its line, with its loads from other members turned to
  // theirs.
  Values evaluate(const Member &member, ValueRange along) {
    Values yielded = b.evaluate(member.op, spread(member.roles, along));
    for (Operation &op : *b.getInsertionBlock())
      for (LoadOp load : loadsIn(&op))
        if (Value line = lineOf.lookup(load.getSource().getDefiningOp())) {
          Values index;
          for (auto [role, value] : llvm::zip(
                   members[load.getSource().getDefiningOp()]->resultRoles(), load.getIndices()))
            if (role == Along)
              index.push_back(value);
          load.getSourceMutable().set(line);
          load.getIndicesMutable().assign(index);
        }
    return yielded;
  }

  // A line op gets an input of its own, made just before it: it may then work in place, or, being a
  // reduction, never store it. An FFT may also take another's output, in whatever order that has.
  Value privateInput(const Member &member) {
    Value input = member.op->getOperand(0);
    Operation *producer = input.getDefiningOp();
    Value line = lineOf.lookup(producer);
    bool alone = input.hasOneUse();
    if (line && alone && isa<FftOp>(producer) && isa<FftOp>(member.op))
      return line;
    if (line && alone && isa<MapOp>(producer) &&
        line.getDefiningOp() == &b.getInsertionBlock()->back() &&
        cast<ShapedType>(line.getType()).getRank())
      return line;
    return b.map(lengthOf(shapeOf(input), member.roles), elementOf(input), [&](ValueRange along) {
      if (!line)
        return b.load(input, spread(member.roles, along));
      return b.load(line, along.take_front(cast<ShapedType>(line.getType()).getRank()));
    });
  }

  void writeMember(const Member &member) {
    Operation *op = member.op;
    b.setLoc(op->getLoc());
    Shape length = lengthOf(domainOf(op), member.roles);
    if (auto scatter = dyn_cast<ScatterOp>(op)) {
      b.emit(length, destOf[op], scatter.getUnique(),
             [&](ValueRange along) { return evaluate(member, along); });
      return;
    }
    Value result = op->getResult(0);
    auto compute = [&](ValueRange along) { return evaluate(member, along)[0]; };
    bool staysInside = llvm::any_of(op->getUsers(), inGroup()) || !destOf.contains(op);
    if (isLineOp(op))
      lineOf[op] = b.lineOpLike(op, privateInput(member), 0);
    else if (staysInside)
      lineOf[op] = b.map(length, elementOf(result), compute);

    if (destOf.contains(op))
      b.emit(lengthOf(shapeOf(result), member.resultRoles()), destOf[op], /*unique=*/true,
             [&](ValueRange along) {
               Value line = lineOf.lookup(op);
               Value element = line ? b.load(line, along) : compute(along);
               return concat(element, spread(member.resultRoles(), along));
             });
  }

  const Group &group;
  Builder b;
  ValueRange lineIndices;
  DenseMap<Operation *, const Member *> members;
  DenseMap<Operation *, unsigned> destOf;
  DenseMap<Operation *, Value> lineOf;
};

// Two arrays of zeros are one tensor by now. Filling each is quicker than copying one, and
// each is filled only when it is needed, so that they do not all take memory at once.
void separateFills(MapOp map) {
  if (costOf(map))
    return;
  for (OpOperand &use : llvm::make_early_inc_range(map->getUses()))
    if (overwrites(use) && !map->hasOneUse() && use.getOwner()->getBlock() == map->getBlock())
      use.set(Builder(use.getOwner()).clone(*map)->getResult(0));
}

void planBlock(Block &block) {
  llvm::for_each(llvm::to_vector(block.getOps<MapOp>()), separateFills);
  Operation *end = block.getTerminator();
  for (const Group &group : plan(block))
    if (group.isSweep)
      SweepWriter(group, end).write();
    else
      group.members[0].op->moveBefore(end);
}

struct PlanSweeps : impl::PlanSweepsBase<PlanSweeps> {
  void runOnOperation() override {
    SetVector<Block *> blocks;
    getOperation().walk([&](Operation *op) {
      if (isArrayOp(op) && !isa<SweepOp>(op->getParentOp()))
        blocks.insert(op->getBlock());
    });
    for (Block *block : blocks)
      planBlock(*block);
  }
};

} // namespace
} // namespace sar
