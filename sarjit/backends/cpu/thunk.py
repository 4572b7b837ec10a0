"""The LLVM IR that stands between Python and a kernel.

`sar_launch` is the PyMethodDef of a `Launch`, whose `self` is a tuple that starts with a function
for the number of threads. It unpacks its arguments, and runs the kernel without the GIL.
The kernel takes it again for a callback, and to run the handlers of signals such as Ctrl-C.
A brief kernel keeps the GIL, and has no use for threads.
"""

from collections.abc import Sequence

from sarjit.backends.cpu.objects import ARRAY_DATA, HEADER, NONE, method_definition
from sarjit.lowering.program import ENTRY, Kind

NAME, METHOD = "sar_launch", "sar_method"
# What `host` adds, where it compiles the host program too.
CALL, ENTER, OBJECTS = "sar_host_call", "sar_host_enter", "sar_host_objects"
# The attribute that sar-insert-polls gives to a brief kernel.
BRIEF = '"sar-brief"'

# For each kind of parameter: its type, and how %value{n} is read from the Python object %item{n}.
UNBOXING: dict[Kind, tuple[str, str]] = {
    "i64": ("i64", "%value{n} = call i64 @PyLong_AsLongLong(ptr %item{n})"),
    "f64": ("double", "%value{n} = call double @PyFloat_AsDouble(ptr %item{n})"),
    "array": (
        "ptr",
        f"%field{{n}} = getelementptr i8, ptr %item{{n}}, i64 {HEADER + ARRAY_DATA}\n"
        "  %value{n} = load ptr, ptr %field{n}",
    ),
}

TEMPLATE = r"""
@triple = private constant [4 x i8] c"LLL\00"
@pair = private constant [3 x i8] c"LL\00"
{none} = external global i8

declare ptr @PyTuple_GetItem(ptr, i64)
declare ptr @PyObject_CallNoArgs(ptr)
declare void @Py_IncRef(ptr)
declare void @Py_DecRef(ptr)
declare ptr @PyObject_CallFunction(ptr, ptr, ...)
declare i32 @PyErr_CheckSignals()
declare i32 @PyGILState_Ensure()
declare void @PyGILState_Release(i32)
declare i64 @PyLong_AsLongLong(ptr)
declare double @PyFloat_AsDouble(ptr)
declare ptr @PyErr_Occurred()
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare ptr @Py_BuildValue(ptr, ...)
declare ptr @sar_begin(i64, ptr, ptr)
declare i64 @sar_end(ptr, ptr)
declare void @{entry}({types})

; The runtime's SarCallback. An exception stays set until the kernel has returned.
define private i64 @enter_python(ptr %callback, i64 %id, ptr %slots) {{
  %lock = call i32 @PyGILState_Ensure()
  %polls = icmp eq ptr %slots, null
  br i1 %polls, label %signals, label %action
signals:
  call i32 @PyErr_CheckSignals()
  br label %leave
action:
  %result = call ptr (ptr, ptr, ...) @PyObject_CallFunction(ptr %callback, ptr @pair, i64 %id,
                                                            ptr %slots)
  call void @Py_DecRef(ptr %result)
  br label %leave
leave:
  %error = call ptr @PyErr_Occurred()
  call void @PyGILState_Release(i32 %lock)
  %stops = ptrtoint ptr %error to i64
  ret i64 %stops
}}

define ptr @{method}(ptr %self, ptr %arguments, i64 %count) {{
start:
  %details = alloca [2 x i64]
  store [2 x i64] zeroinitializer, ptr %details
  br i1 {is_brief}, label %unbox, label %count_threads
count_threads:
  %counter = call ptr @PyTuple_GetItem(ptr %self, i64 0)
  %counted = call ptr @PyObject_CallNoArgs(ptr %counter)
  %interrupted = icmp eq ptr %counted, null
  br i1 %interrupted, label %raise, label %counted_threads
counted_threads:
  %most = call i64 @PyLong_AsLongLong(ptr %counted)
  call void @Py_DecRef(ptr %counted)
  br label %unbox
unbox:
  %threads = phi i64 [1, %start], [%most, %counted_threads]
  %callback = load ptr, ptr %arguments
  {unboxing}
  %error = call ptr @PyErr_Occurred()
  %unboxed = icmp eq ptr %error, null
  br i1 %unboxed, label %run, label %raise
raise:
  ret ptr null
run:
  {release}
  %call = call ptr @sar_begin(i64 %threads, ptr @enter_python, ptr %callback)
  call void @{entry}({operands})
  %status = call i64 @sar_end(ptr %call, ptr %details)
  {reacquire}
  %ok = icmp eq i64 %status, 0
  br i1 %ok, label %succeeded, label %failed
succeeded:
  call void @Py_IncRef(ptr {none})
  ret ptr {none}
failed:
  %raised = call ptr @PyErr_Occurred()
  %silent = icmp eq ptr %raised, null
  br i1 %silent, label %report, label %raise
report:
  %second = getelementptr i64, ptr %details, i64 1
  %a = load i64, ptr %details
  %b = load i64, ptr %second
  %result = call ptr (ptr, ...) @Py_BuildValue(ptr @triple, i64 %status, i64 %a, i64 %b)
  ret ptr %result
}}
"""


def launcher_ir(parameters: Sequence[Kind], is_brief: bool) -> str:
    types, operands, unboxing = ["ptr"], ["ptr %call"], []
    for n, kind in enumerate(parameters):
        llvm_type, reading = UNBOXING[kind]
        types.append(llvm_type)
        operands.append(f"{llvm_type} %value{n}")
        unboxing.append(f"%slot{n} = getelementptr ptr, ptr %arguments, i64 {n + 1}")
        unboxing.append(f"%item{n} = load ptr, ptr %slot{n}")
        unboxing.append(reading.format(n=n))
    return method_definition(NAME, "launch", METHOD) + TEMPLATE.format(
        method=METHOD,
        entry=ENTRY,
        none=NONE,
        is_brief=int(is_brief),
        release="" if is_brief else "%state = call ptr @PyEval_SaveThread()",
        reacquire="" if is_brief else "call void @PyEval_RestoreThread(ptr %state)",
        types=", ".join(types),
        operands=", ".join(operands),
        unboxing="\n  ".join(unboxing),
    )
