// Where the lanes of a vector read or write.
#pragma once

#include "cpu/Vectors.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace sar {

constexpr int WordBytes = 4;
// The arguments of LLVM's prefetch.
constexpr int IntoL1 = 3, IntoL2 = 2, WithoutKeeping = 0, Data = 1;

// An element for each lane. `ahead` is as in sar.read and sar.write.
struct Places {
  Type element;
  Value base;
  Lanes offset;
  Value ahead, mask;
  bool isRare = false;      // so that short code counts for more than quick code
  bool isNearStore = false; // of the same lanes, for which the load of a later row may wait
  // Elements before and after each lane's that other reads take, so that all can share their loads.
  int before = 0, after = 0;
};

// `offset` may be a vector, for a vector of pointers.
inline Value pointerTo(VectorBuilder &b, const Places &places, Value offset) {
  Type pointer = places.base.getType();
  return b.create<LLVM::GEPOp>(isa<VectorType>(offset.getType()) ? b.vectorType(pointer) : pointer,
                               LLVM::LLVMArrayType::get(b.getI8Type(), bytesOf(places.element)),
                               places.base, offset);
}

inline Values readEach(VectorBuilder &b, ArrayRef<Places> reads,
                       function_ref<Value(VectorBuilder &, const Places &)> read) {
  return llvm::map_to_vector<4>(reads, [&](const Places &places) { return read(b, places); });
}

inline SmallVector<Type> typesOf(VectorBuilder &b, ArrayRef<Places> reads) {
  return SmallVector<Type>(reads.size(), b.vectorType(reads[0].element));
}

inline bool stepAlike(const Lanes &x, const Lanes &y) {
  return x.scalar && y.scalar && x.stride == y.stride && x.near == y.near;
}

} // namespace sar
