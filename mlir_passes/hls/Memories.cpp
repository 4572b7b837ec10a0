#include "hls/Network.h"
#include "hls/Ranges.h"
#include "support/Analysis.h"

namespace sar::hls {
namespace {

// Planes start on a boundary of 4 KiB, which no burst may cross.
constexpr int64_t AlignedBeats = 64;

// Beats from one row to the next. A row holds whole strips, so that every burst has one length.
int64_t pitchFor(Value array) {
  Layout layout(array);
  int64_t unit = layout.lanes;
  for (Operation *user : array.getUsers())
    if (auto sweep = isa<SweepOp>(user) ? cast<SweepOp>(user) : user->getParentOfType<SweepOp>())
      for (Operation &op : *sweep.getBody())
        if (transferOf(&op) == "columns" && arrayOf(&op) == array)
          unit = std::max(unit, numberIn(sweep, StripAttr));
  return llvm::alignTo(layout.length(), unit) / layout.lanes;
}

int64_t beatsIn(Value array) {
  return std::max<int64_t>(Layout(array).rows() * pitchFor(array), 1);
}

MemRefType memoryFor(Value array, int64_t beats) {
  return MemRefType::get({beats, Layout(array).lanes}, elementOf(array));
}

// A process that reads for itself must have the port to itself. And transfers take turns at a port
// by lines, which would take a FIFO as long as an array of one line.
bool needsOwnPort(Value array) {
  return Layout(array).rows() == 1 || llvm::any_of(array.getUsers(), [](Operation *user) {
           Operation *op = isa<LoadOp>(user) ? enclosingArrayOp(user) : nullptr;
           return op && transferOf(op).empty();
         });
}

// Whether every use of `early` comes before every use of `late`, in a block that holds both.
bool endsBefore(AllocOp early, AllocOp late) {
  Block *block = early->getBlock();
  while (!block->findAncestorOpInBlock(*late))
    block = block->getParentOp()->getBlock();
  return llvm::all_of(early->getUsers(), [&](Operation *last) {
    return llvm::all_of(late->getUsers(), [&](Operation *first) {
      return block->findAncestorOpInBlock(*last)->isBeforeInBlock(
          block->findAncestorOpInBlock(*first));
    });
  });
}

bool areApart(AllocOp a, AllocOp b) { return endsBefore(a, b) || endsBefore(b, a); }

Value clamped(Hardware &b, Value index, int64_t most) {
  Range range = localRangeOf(index);
  if (range.high > most)
    index = b.min(index, b.index(most));
  return range.low < 0 || most < 0 ? b.createOrFold<arith::MaxSIOp>(index, b.index(0)) : index;
}

// A port that stands for nothing in the Python.
Value addOwnPort(func::FuncOp kernel, Type type, StringRef name, StringRef mode) {
  NamedAttrList fields;
  fields.set("name", StringAttr::get(type.getContext(), name));
  fields.set("mode", StringAttr::get(type.getContext(), mode));
  return addPort(kernel, type, fields);
}

} // namespace

Memories::Memories(func::FuncOp kernel)
    : kernel(kernel), originalArguments(kernel.getNumArguments()) {
  for (unsigned number : llvm::seq(originalArguments))
    placePort(kernel.getArgument(number));
  SmallVector<AllocOp> onChip;
  llvm::MapVector<std::pair<Type, Operation *>, SmallVector<AllocOp>> workspaces;
  for (AllocOp alloc : opsIn<AllocOp>(kernel))
    (isOnChip(alloc) ? onChip
                     : workspaces[{memoryFor(alloc, 1), needsOwnPort(alloc) ? alloc : nullptr}])
        .push_back(alloc);
  placeOnChip(onChip);
  for (auto [number, workspace] : llvm::enumerate(workspaces))
    placeInDram(workspace.second, "workspace" + std::to_string(number));
  Type failure = MemRefType::get(FailureFields, Builder(kernel).getI64Type());
  status = addOwnPort(kernel, failure, "status", "s_axilite");
}

void Memories::placePort(BlockArgument array) {
  NamedAttrList fields(kernel.getArgAttrOfType<DictionaryAttr>(array.getArgNumber(), PortAttr));
  if (!isa<MemRefType>(array.getType())) {
    if (!fields.get("value"))
      array.replaceAllUsesWith(addPort(kernel, array.getType(), fields));
    return;
  }
  Hardware b(&kernel.front().front());
  Layout layout(array);
  MemRefType type = memoryFor(array, beatsIn(array));
  auto packing =
      b.getDenseI64ArrayAttr({layout.rows(), layout.length(), pitchFor(array) * layout.lanes});
  fields.set("layout", packing);
  StringRef mode = portField(array, "mode");
  Value memory;
  if (mode == "rom") {
    memory = b.buffer(portField(array, "name"), "rom", type.getShape(), type.getElementType());
    memory.getDefiningOp()->setAttr("hls.layout", packing);
  } else {
    memory =
        addPort(kernel, mode == "axis" ? StreamType::get(b.getContext(), wordOf(type)) : Type(type),
                fields);
  }
  homes[array] = {memory, 0, pitchFor(array)};
}

void Memories::placeOnChip(ArrayRef<AllocOp> allocs) {
  Hardware b(&kernel.front().front());
  llvm::MapVector<Value, SmallVector<AllocOp>> tenants;
  for (AllocOp alloc : allocs) {
    MemRefType type = memoryFor(alloc, beatsIn(alloc));
    auto *vacant = llvm::find_if(tenants, [&](auto &memory) {
      return memory.first.getType() == type &&
             llvm::all_of(memory.second, [&](AllocOp other) { return areApart(alloc, other); });
    });
    b.setLoc(alloc.getLoc());
    Value memory = vacant != tenants.end()
                       ? vacant->first
                       : b.buffer("stored", "ram", type.getShape(), type.getElementType());
    tenants[memory].push_back(alloc);
    homes[alloc] = {memory, 0, pitchFor(alloc)};
  }
}

void Memories::placeInDram(ArrayRef<AllocOp> allocs, StringRef name) {
  struct Plane {
    AllocOp alloc;
    int64_t start, end;
  };
  SmallVector<Plane> planes;
  int64_t total = 0;
  for (AllocOp alloc : allocs) {
    int64_t start = 0, beats = llvm::alignTo(beatsIn(alloc), AlignedBeats);
    llvm::stable_sort(planes, [](const Plane &a, const Plane &b) { return a.start < b.start; });
    for (Plane other : planes)
      if (other.start < start + beats && start < other.end && !areApart(alloc, other.alloc))
        start = other.end;
    planes.push_back({alloc, start, start + beats});
    total = std::max(total, start + beats);
  }
  Value memory = addOwnPort(kernel, memoryFor(AllocOp(allocs[0]), total), name, "m_axi");
  for (Plane plane : planes)
    homes[plane.alloc] = {memory, plane.start, pitchFor(plane.alloc)};
}

std::string Memories::nameOf(Value memory) const {
  auto buffer = memory.getDefiningOp<BufferOp>();
  return (buffer ? buffer.getName() : portField(memory, "name")).str();
}

// Every index is limited, since a read may be made for a lane or a line that does not need it.
Value Memories::addressOf(Hardware &b, Value array, ValueRange indices, int64_t beats) const {
  Layout layout(array);
  Home home = homes.at(array);
  Values places = layout.squeeze(b, indices);
  Value row = b.index(0);
  for (auto [place, size] : llvm::zip(ArrayRef(places).drop_back(), layout.sizes))
    row = b.plus(b.times(row, size), clamped(b, place, size - 1));
  Value beat = b.createOrFold<arith::ShRSIOp>(places.back(), b.index(llvm::Log2_64(layout.lanes)));
  return b.plus(b.plus(b.times(row, home.pitch), clamped(b, beat, home.pitch - beats)),
                home.offset);
}

void Memories::finish() {
  for (Operation *op : opsIn<Operation *>(kernel)) {
    if (!isa<LoadOp, AssignOp>(op) || !homes.contains(op->getOperand(0)))
      continue;
    Hardware b(op);
    Value array = op->getOperand(0);
    Layout layout(array);
    ValueRange indices = op->getOperands().take_back(layout.shape.size());
    Values place{addressOf(b, array, indices),
                 b.both(layout.squeeze(b, indices).back(), b.index(layout.lanes - 1))};
    if (auto assign = dyn_cast<AssignOp>(op))
      b.create<AssignOp>(memoryOf(array), assign.getValue(), place);
    else
      op->getResult(0).replaceAllUsesWith(b.load(memoryOf(array), place));
    op->erase();
  }
  for (AllocOp alloc : opsIn<AllocOp>(kernel))
    alloc.erase();
  BitVector originals(kernel.getNumArguments());
  originals.set(0, originalArguments);
  (void)kernel.eraseArguments(originals);
}

} // namespace sar::hls
