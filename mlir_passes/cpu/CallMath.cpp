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

// The symbol of the function for one register: the runtime's if it has one, or else SLEEF's.
std::string symbolOf(StringRef function, Type element, int64_t vectorBytes) {
  constexpr StringRef Own[] = {"expm1", "sinh",  "cosh",  "tanh",  "log2", "log10",
                               "log1p", "asinh", "acosh", "atanh", "cbrt", "pow"};
  if (llvm::is_contained(Own, function))
    return ("sar_" + function + (element.isF32() ? "_f32" : "_f64")).str();
  // The bound on the error, in tenths of an ulp. NumPy's own vector functions have 4 ulp.
  constexpr StringRef Precise[] = {"exp", "exp2", "erf"};
  StringRef accuracy = function == "fmod"                      ? ""
                       : llvm::is_contained(Precise, function) ? "u10"
                                                               : "u35";
  StringRef level = vectorBytes == 64 ? "avx512f" : vectorBytes == 32 ? "avx2" : "sse4";
  return ("Sleef_" + function + (element.isF32() ? "f" : "d") +
          Twine(vectorBytes / bytesOf(element)) + "_" + accuracy + level)
      .str();
}

// Functions take whole registers, so a vector is cut into them, or repeated to fill one.
Value callOnVectors(Builder &b, StringRef function, ValueRange arguments, int64_t vectorBytes) {
  auto type = cast<VectorType>(arguments[0].getType());
  int count = type.getNumElements(), native = vectorBytes / bytesOf(type.getElementType());
  std::string name = symbolOf(function, type.getElementType(), vectorBytes);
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
              ? callOnVectors(b, *function, op->getOperands(), vectorBytes)
              : callPure(b, *function + (type.isF32() ? "f" : ""), op->getOperands()));
      op->erase();
    });
  }
};

} // namespace

bool callsMath(Operation *op) { return functionOf(op).has_value(); }

} // namespace sar
