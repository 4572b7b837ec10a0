#include "Passes.h"
#include "cpu/Runtime.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace sar {
#define GEN_PASS_DEF_CALLMATH
#include "Passes.h.inc"

namespace {

// The C name of the function, if no instruction does it.
std::optional<StringRef> functionOf(Operation *op) {
  if (isa<math::PowFOp>(op))
    return "pow";
  if (isa<arith::RemFOp>(op))
    return "fmod";
  if (isa<math::SinOp, math::CosOp, math::TanOp, math::AsinOp, math::AcosOp, math::AtanOp,
          math::Atan2Op, math::SinhOp, math::CoshOp, math::TanhOp, math::AsinhOp, math::AcoshOp,
          math::AtanhOp, math::ExpOp, math::Exp2Op, math::ExpM1Op, math::LogOp, math::Log2Op,
          math::Log10Op, math::Log1pOp, math::CbrtOp, math::ErfOp>(op))
    return op->getName().stripDialect();
  return std::nullopt;
}

// Functions have no effects here, so LLVM may merge calls and move them out of loops.
Value callPure(Builder &b, const Twine &name, ValueRange arguments) {
  Value result = callFunction(b, name, arguments[0].getType(), arguments);
  auto call = result.getDefiningOp<LLVM::CallOp>();
  constexpr auto None = LLVM::ModRefInfo::NoModRef;
  call.setMemoryEffectsAttr(b.getAttr<LLVM::MemoryEffectsAttr>(None, None, None));
  call.setWillReturn(true);
  return result;
}

// SLEEF's bound on the error, in tenths of an ulp. NumPy's own vector functions have 4 ulp. Those
// that programs expect to be exact on round numbers, as cbrt(27) and log10(1000) are, get the best.
StringRef accuracyOf(StringRef function) {
  if (function == "fmod")
    return "";
  constexpr StringRef Quick[] = {"sin",  "cos",   "tan",  "asin", "acos",
                                 "atan", "atan2", "tanh", "log"};
  return llvm::is_contained(Quick, function) ? "u35" : "u10";
}

// SLEEF takes whole registers, so a vector is cut into them, or repeated to fill one.
Value callSleef(Builder &b, StringRef function, ValueRange arguments, int64_t vectorBytes) {
  auto type = cast<VectorType>(arguments[0].getType());
  int count = type.getNumElements(), native = vectorBytes / bytesOf(type.getElementType());
  StringRef level = vectorBytes == 64 ? "avx512f" : vectorBytes == 32 ? "avx2" : "sse4";
  std::string name = ("Sleef_" + function + (type.getElementType().isF32() ? "f" : "d") +
                      Twine(native) + "_" + accuracyOf(function) + level)
                         .str();
  auto pick = [&](Value first, Value second, int size, function_ref<int(int)> lane) -> Value {
    return b.create<LLVM::ShuffleVectorOp>(first, second,
                                           llvm::map_to_vector(llvm::seq(size), lane));
  };
  Values pieces;
  for (int start = 0; start < count; start += native)
    pieces.push_back(callPure(b, name, llvm::map_to_vector(arguments, [&](Value argument) {
                                return pick(argument, argument, native,
                                            [&](int lane) { return (start + lane) % count; });
                              })));
  return b.concatenate(pieces, count);
}

struct CallMath : impl::CallMathBase<CallMath> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<LLVM::LLVMDialect>();
  }

  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      std::optional<StringRef> function = functionOf(op);
      if (!function)
        return;
      Builder b(op);
      Type type = op->getResult(0).getType();
      op->getResult(0).replaceAllUsesWith(
          isa<VectorType>(type)
              ? callSleef(b, *function, op->getOperands(), vectorBytes)
              : callPure(b, *function + (type.isF32() ? "f" : ""), op->getOperands()));
      op->erase();
    });
  }
};

} // namespace
} // namespace sar
