#include "cpu/LaneOrder.h"

namespace sar {

constexpr int RegisterBytes = 32;

bool takesLanesInAnyOrder(VectorBuilder &b, scf::ForOp loop, function_ref<bool(Value)> isUniform) {
  auto reads = loop.getOps<ReadOp>();
  auto element = reads.empty() ? nullptr : dyn_cast<ComplexType>((*reads.begin()).getType());
  if (b.registerBytes != RegisterBytes || !element ||
      b.width * bytesOf(partOf(element)) < RegisterBytes ||
      llvm::count(loop.getResultTypes(), partOf(element)) != loop.getNumResults())
    return false;
  auto isFit = [&](Value x) {
    return x.getType().isInteger(64) || !loop.isDefinedOutsideOfLoop(x) || isUniform(x);
  };
  return llvm::all_of(*loop.getBody(), [&](Operation &op) {
    if (auto read = dyn_cast<ReadOp>(op))
      return read.getType() == element;
    if (auto write = dyn_cast<WriteOp>(op))
      return write.getValue().getType() == element && isFit(write.getValue()) &&
             !write.getStreaming();
    return isa<arith::ConstantOp, arith::AddIOp, arith::MulIOp, arith::XOrIOp, arith::AddFOp,
               arith::SubFOp, arith::MulFOp, arith::NegFOp, math::FmaOp, complex::CreateOp,
               complex::ReOp, complex::ImOp, scf::YieldOp>(op) &&
           llvm::all_of(op.getOperands(), isFit);
  });
}

// The middle quarters of each register change places.
int swappedLane(int lane, int partBytes) {
  int quarter = RegisterBytes / 4 / partBytes;
  return lane + std::array{0, quarter, -quarter, 0}[lane / quarter % 4];
}

Value swapLaneOrder(VectorBuilder &b, Value vector) {
  return b.assemble(llvm::map_to_vector(b.parts(vector), [&](Value part) {
    int partBytes = bytesOf(getElementTypeOrSelf(part));
    return b.shuffle(part, part, b.width, [&](int lane) { return swappedLane(lane, partBytes); });
  }));
}

} // namespace sar
