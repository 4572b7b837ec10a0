// Calls from a kernel to runtime/sar_runtime.h and to other libraries.
#pragma once

#include "support/Builder.h"

namespace sar {

// Declares `name` if need be, from the types given. A null `result` is void.
Value callFunction(Builder &b, const Twine &name, Type result, ValueRange arguments);
// The same, with the kernel's SarCall as first argument. The kernel gains that parameter.
Value callRuntime(Builder &b, const Twine &name, Type result, ValueRange arguments = {});
Value callParameter(func::FuncOp kernel);
// The same integer or register of lanes, of which LLVM knows nothing. It takes no instruction.
Value opaque(Builder &b, Value value);

// Records the failure of `check`, which happened in `block`. A third detail takes its place.
void reportFailure(Builder &b, CheckOp check, Value block);
// Whether `branch`, in lanes, does nothing but make such reports.
bool onlyReports(scf::IfOp branch);
void returnIfFailed(Builder &b);

// Whether `op` becomes a library's function, which rounds scalars and vectors differently.
bool callsMath(Operation *op);

} // namespace sar
