#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

namespace sar {
using namespace mlir;

// On an argument that is not row-major: its strides, in elements.
constexpr StringLiteral StridesAttr = "sar.strides";
// On a result: the number of the argument whose new contents it is.
constexpr StringLiteral WritesAttr = "sar.writes";
// On an integer argument that the caller keeps within 32 bits.
constexpr StringLiteral SmallAttr = "sar.small";
} // namespace sar

#include "SarDialect.h.inc"
#define GET_OP_CLASSES
#include "SarOps.h.inc"
