#pragma once

#include "dialect/SarOps.h"

namespace sar::hls {

// On an argument: a dictionary with its `name`, `mode` and, for an AXI master, `bundle`.
constexpr StringLiteral PortAttr = "hls.port";
// On the function: its block-level protocol, "ap_ctrl_hs" unless this says "ap_ctrl_none".
constexpr StringLiteral ControlAttr = "hls.control";
// On a loop, a process or the function: it is pipelined, and starts this many cycles apart.
constexpr StringLiteral PipelineAttr = "hls.pipeline", IntervalAttr = "hls.interval";
constexpr StringLiteral UnrollAttr = "hls.unroll";
// On a loop: names for its counter and what it carries.
constexpr StringLiteral NamesAttr = "hls.names";
// The number of a loop, FIFO or region among its kind.
constexpr StringLiteral IdAttr = "hls.id";

Type wordOf(Type memory);

} // namespace sar::hls

#include "HlsDialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "HlsTypes.h.inc"
#define GET_OP_CLASSES
#include "HlsOps.h.inc"

namespace sar::hls {

inline int64_t lanesOf(Type word) { return cast<ShapedType>(word).getShape().back(); }
inline int64_t numberIn(Operation *op, StringRef attribute, int64_t otherwise = 0) {
  auto number = op->getAttrOfType<IntegerAttr>(attribute);
  return number ? number.getInt() : otherwise;
}
inline std::string nameIn(Operation *op) { return op->getAttrOfType<StringAttr>("name").str(); }

Value addPort(func::FuncOp top, Type type, NamedAttrList fields);
// A field of the port that `value` is, or nothing.
StringRef portField(Value value, StringRef field);
inline bool isDram(Value memory) { return portField(memory, "mode") == "m_axi"; }
// Whether `op` is, or is in, an ap_ctrl_none function.
bool isFreeRunning(Operation *op);
// A ROM that every function can name.
bool isTable(Value value);

// Whether anything in `scope` takes from, or adds to, a stream or a memory.
bool reads(Operation *scope, Value channel);
bool writes(Operation *scope, Value channel);
// What `scope` uses from outside itself, constants aside.
SetVector<Value> capturesOf(Operation *scope);

// Reports a program that cannot be hardware, in a form that sarjit.backends.hls shows its author.
LogicalResult refuse(Operation *op, const Twine &problem, const Twine &remedy);
// A source position, then each call that led to it.
SmallVector<FileLineColLoc> positionsOf(Location location);

} // namespace sar::hls
