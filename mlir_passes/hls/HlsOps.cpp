// The verifiers hold the rules of AMD's UG1399 that generated code is apt to break.
#include "hls/HlsOps.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/RegionUtils.h"
#include "support/Analysis.h"
#include "support/Builder.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/JSON.h"

#include "HlsDialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "HlsTypes.cpp.inc"
#define GET_OP_CLASSES
#include "HlsOps.cpp.inc"

namespace sar::hls {

constexpr int64_t WidestWordBits = 4096;

void HlsDialect::initialize() {
  addTypes<StreamType>();
  addOperations<
#define GET_OP_LIST
#include "HlsOps.cpp.inc"
      >();
}

Type wordOf(Type memory) {
  return RankedTensorType::get(lanesOf(memory), getElementTypeOrSelf(memory));
}

Value addPort(func::FuncOp top, Type type, NamedAttrList fields) {
  OpBuilder b(top);
  DictionaryAttr port = b.getDictionaryAttr(b.getNamedAttr(PortAttr, b.getDictionaryAttr(fields)));
  (void)top.insertArgument(top.getNumArguments(), type, port, top.getLoc());
  return top.getArguments().back();
}

StringRef portField(Value value, StringRef field) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto top = argument ? dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp()) : nullptr;
  auto port =
      top ? top.getArgAttrOfType<DictionaryAttr>(argument.getArgNumber(), PortAttr) : nullptr;
  auto text = port ? port.getAs<StringAttr>(field) : nullptr;
  return text ? text.getValue() : "";
}

bool isTable(Value value) {
  auto buffer = value.getDefiningOp<BufferOp>();
  return buffer && buffer.getStorage() == "rom" && !buffer.getInit();
}

static bool isUsed(Operation *scope, Value channel, bool toWrite) {
  return llvm::any_of(channel.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    bool isWrite = isa<LeafOp>(user) ? use.getOperandNumber() == 1
                                     : isa<PushOp, AssignOp, StoreWordOp, FillOp>(user);
    return isWrite == toWrite && scope->isAncestor(user);
  });
}

bool reads(Operation *scope, Value channel) { return isUsed(scope, channel, false); }
bool writes(Operation *scope, Value channel) { return isUsed(scope, channel, true); }

SetVector<Value> capturesOf(Operation *scope) {
  SetVector<Value> values(scope->operand_begin(), scope->operand_end());
  getUsedValuesDefinedAbove(scope->getRegions(), values);
  values.remove_if([](Value value) { return matchPattern(value, m_Constant()) || isTable(value); });
  return values;
}

SmallVector<FileLineColLoc> positionsOf(Location location) {
  SmallVector<FileLineColLoc> positions;
  if (auto call = dyn_cast<CallSiteLoc>(location)) {
    positions = positionsOf(call.getCallee());
    positions.append(positionsOf(call.getCaller()));
  } else if (auto position = location->findInstanceOf<FileLineColLoc>()) {
    positions.push_back(position);
  }
  return positions;
}

LogicalResult refuse(Operation *op, const Twine &problem, const Twine &remedy) {
  llvm::json::Array lines;
  SmallVector<FileLineColLoc> positions = positionsOf(op->getLoc());
  if (positions.size() > 2)
    positions.erase(positions.begin() + 1, positions.end() - 1);
  for (FileLineColLoc position : positions)
    lines.push_back(llvm::json::Array{position.getFilename().str(), position.getLine()});
  std::string refusal;
  llvm::raw_string_ostream(refusal) << llvm::json::Value(llvm::json::Object{
      {"problem", problem.str()}, {"remedy", remedy.str()}, {"at", std::move(lines)}});
  return emitError(UnknownLoc::get(op->getContext()), "refused " + refusal);
}

static LogicalResult verifyWidth(Operation *op, Type item) {
  int64_t lanes = isa<ShapedType>(item) ? lanesOf(item) : 1;
  int64_t bits = 8 * lanes * bytesOf(getElementTypeOrSelf(item));
  if (bits > WidestWordBits)
    return op->emitOpError() << "moves " << bits << " bits at once, but ports and streams stop at "
                             << WidestWordBits;
  return success();
}

bool isFreeRunning(Operation *op) {
  auto top = isa<func::FuncOp>(op) ? op : op->getParentOfType<func::FuncOp>();
  return top && top->getAttr(ControlAttr) == StringAttr::get(op->getContext(), "ap_ctrl_none");
}

LogicalResult HlsDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned index,
                                                   NamedAttribute attribute) {
  auto top = dyn_cast<func::FuncOp>(op);
  if (!top || top.isExternal() || attribute.getName() != PortAttr)
    return success();
  Value port = top.getArgument(index);
  StringRef mode = portField(port, "mode");
  auto stream = dyn_cast<StreamType>(port.getType());
  auto array = dyn_cast<ShapedType>(port.getType());
  if (isFreeRunning(op) && !stream)
    return op->emitOpError() << "is ap_ctrl_none, so port " << index << " must be a stream";
  if (stream ? mode != "axis" : !array && mode != "s_axilite")
    return op->emitOpError() << "port " << index << " of type " << port.getType() << " cannot be \""
                             << mode << '"';
  return stream ? verifyWidth(op, stream.getItem()) : success();
}

// How often one start of `pipeline` runs `op`. A copy for each lane serves its lane alone.
static int64_t runsIn(Operation *pipeline, GatherOp op) {
  int64_t runs = 1;
  for (Operation *around = op->getParentOp(); around != pipeline; around = around->getParentOp())
    if (auto loop = dyn_cast<scf::ForOp>(around))
      runs *= tripCountOf(loop).value_or(1);
    else if (auto lanes = dyn_cast<UnrollOp>(around))
      runs *= op.getCopy() == lanes.getBody()->getArgument(0) ? 1 : lanesOf(lanes.getType());
  return runs;
}

LogicalResult HlsDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  auto interval = dyn_cast<IntegerAttr>(attribute.getValue());
  if (attribute.getName() != IntervalAttr || !interval)
    return success();
  llvm::MapVector<Value, int64_t> gathers;
  op->walk([&](GatherOp gather) { gathers[gather.getBanks()] += runsIn(op, gather); });
  for (auto [banks, count] : gathers)
    if (count > interval.getInt())
      return op->emitOpError() << "starts every " << interval.getInt() << " cycles, but reads "
                               << count << " times from banks with one read port each";
  return success();
}

LogicalResult FifoOp::verify() { return verifyWidth(*this, getType().getItem()); }

static LogicalResult verifyChannel(FifoOp fifo, ArrayRef<Operation *> processes) {
  auto writers = llvm::filter_to_vector(processes, [&](Operation *p) { return writes(p, fifo); });
  auto readers = llvm::filter_to_vector(processes, [&](Operation *p) { return reads(p, fifo); });
  if (writers.size() != 1 || readers.size() != 1)
    return fifo.emitOpError() << "needs one writer and one reader, but has " << writers.size()
                              << " and " << readers.size();
  if (!fifo.getFeedback() && !writers[0]->isBeforeInBlock(readers[0]))
    return fifo.emitOpError("is read before it is written, and is not marked as feedback");
  return success();
}

LogicalResult DataflowOp::verifyRegions() {
  SmallVector<Operation *> processes;
  for (Operation &op : *getBody())
    if (isa<ProcessOp, LeafOp>(op))
      processes.push_back(&op);
    else if (!isa<FifoOp, arith::ConstantOp>(op))
      return op.emitOpError("is in a dataflow region, which holds only FIFOs and processes");
  for (FifoOp fifo : getOps<FifoOp>())
    if (failed(verifyChannel(fifo, processes)))
      return failure();

  llvm::StringMap<Operation *> users[2];
  for (Value outside : capturesOf(*this)) {
    if (isFreeRunning(*this) && !isa<StreamType>(outside.getType()))
      return emitOpError("is ap_ctrl_none, so it may talk only through streams");
    if (!isa<StreamType, MemRefType>(outside.getType()))
      continue;
    auto sharers = llvm::filter_to_vector(
        processes, [&](Operation *p) { return reads(p, outside) || writes(p, outside); });
    if (!isDram(outside) && sharers.size() > 1)
      return emitOpError() << "shares a " << outside.getType() << " among " << sharers.size()
                           << " processes, but only an AXI master may have two";
    StringRef bundle = portField(outside, "bundle");
    for (Operation *process : sharers)
      for (bool toWrite : {false, true})
        if (!bundle.empty() && isUsed(process, outside, toWrite) &&
            users[toWrite].try_emplace(bundle, process).first->second != process)
          return emitOpError() << "has two processes that " << (toWrite ? "write" : "read")
                               << " the bundle " << bundle;
  }
  return success();
}

LogicalResult UnrollOp::verifyRegions() {
  auto yield = dyn_cast<LaneOp>(getBody()->back());
  if (getBody()->getNumArguments() != 1 || !yield ||
      yield.getValue().getType() != getType().getElementType())
    return emitOpError() << "region must take a lane and yield " << getType().getElementType();
  return success();
}

LogicalResult PackOp::verify() {
  int64_t lanes = 0;
  for (Type part : getParts().getTypes()) {
    if (getElementTypeOrSelf(part) != getType().getElementType() ||
        isa<TensorType>(part) != isTensor(getParts()[0]))
      return emitOpError() << "cannot put a " << part << " in this word";
    lanes += isa<TensorType>(part) ? lanesOf(part) : 1;
  }
  if (lanes && lanes != lanesOf(getType()))
    return emitOpError() << "has " << lanes << " samples for " << getType();
  return success();
}

LogicalResult BufferOp::verify() {
  if (!llvm::is_contained({"registers", "ram", "rom", "banks"}, getStorage()))
    return emitOpError() << "cannot be stored in \"" << getStorage() << '"';
  if (getStorage() == "rom" && writes((*this)->getParentOp(), *this))
    return emitOpError("is a ROM, but is written");
  if (getStorage() == "banks" &&
      !llvm::all_of((*this)->getUsers(), llvm::IsaPred<GatherOp, FillOp>))
    return emitOpError("is banked, so only gathers and fills may use it");
  if (getInit() && (getInit()->size() != getType().getNumElements() || getType().getRank() > 1))
    return emitOpError() << "has " << getInit()->size() << " initial values for " << getType();
  return success();
}

// A burst goes one way, through rising addresses, for a length that is known beforehand.
static LogicalResult verifyBurst(Operation *op, Value memory, Value address) {
  auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
  if (!loop || !tripCountOf(loop) || getConstantIntValue(loop.getStep()) != 1)
    return op->emitOpError("is a burst, so it must run in every turn of a loop of known length");
  auto sum = address.getDefiningOp<arith::AddIOp>();
  bool rises =
      address == loop.getInductionVar() || (sum && llvm::any_of(llvm::seq(2), [&](int k) {
                                              return sum->getOperand(k) == loop.getInductionVar() &&
                                                     isOutside(sum->getOperand(1 - k), loop);
                                            }));
  if (!rises)
    return op->emitOpError("is a burst, so its address must rise by one in each turn");
  if (llvm::count_if(memory.getUsers(), [&](Operation *user) { return loop->isAncestor(user); }) >
      1)
    return op->emitOpError("is a burst, so its loop may not use the memory again");
  return success();
}

LogicalResult LoadWordOp::verify() {
  return getBurst() ? verifyBurst(*this, getMemory(), getAddress()) : success();
}

LogicalResult StoreWordOp::verify() {
  return getBurst() ? verifyBurst(*this, getMemory(), getAddress()) : success();
}

static LogicalResult verifyPorts(Operation *op, MemRefType banks, Type word) {
  if (lanesOf(word) > banks.getDimSize(1))
    return op->emitOpError() << "needs " << lanesOf(word) << " ports in a cycle, but has "
                             << banks.getDimSize(1) << " banks";
  return success();
}

LogicalResult GatherOp::verify() { return verifyPorts(*this, getBanks().getType(), getType()); }

LogicalResult FillOp::verify() {
  return verifyPorts(*this, getBanks().getType(), getValue().getType());
}

} // namespace sar::hls
