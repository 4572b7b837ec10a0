"""Calls: of declared library functions, of set-up code, of helpers and of classes."""

import contextlib
import enum
import functools
import inspect
from collections.abc import Iterator, Sequence
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from sarjit.ast_frontend.arrays import Array
from sarjit.ast_frontend.attributes import attribute
from sarjit.ast_frontend.blended_calls import call_blended
from sarjit.ast_frontend.control import for_each_type
from sarjit.ast_frontend.errors import CompileError, FaultyProgram, NotStatic
from sarjit.ast_frontend.generators import Managed
from sarjit.ast_frontend.host import HostValue, is_plain
from sarjit.ast_frontend.identity import KERNEL_MARKER, takes_out
from sarjit.ast_frontend.inlining import (
    Arguments,
    Keywords,
    guard_code,
    inline,
    inline_helper,
    unsupported_call,
)
from sarjit.ast_frontend.inputs import admit, constant_bytes, library_value
from sarjit.ast_frontend.library import (
    CLOCKS,
    distribution_of,
    is_formula,
    is_pure,
    is_time,
    name_of,
    public_name,
    works_on_times,
)
from sarjit.ast_frontend.objects import (
    Deferred,
    Either,
    Extension,
    HostObject,
    ListValue,
    Method,
    Record,
    Timing,
    definite,
    describe,
)
from sarjit.ast_frontend.protocols import adopt, entries, kind_of, plain
from sarjit.ast_frontend.records import instantiate
from sarjit.ast_frontend.rows import already_joined
from sarjit.ast_frontend.scalars import FLOAT64, Scalar, Staged, is_number, is_weak
from sarjit.ast_frontend.scopes import Closure, Scope
from sarjit.ast_frontend.setup import (
    call_template,
    compose,
    defer,
    host_call,
    host_of,
    on_times,
    remember,
    run_on_host,
)
from sarjit.ast_frontend.stage import Declaration, call, stage
from sarjit.ast_frontend.state import now

# The code of every function that `contextmanager` returns.
_MAKES_MANAGER = contextlib.contextmanager(iter).__code__

# For a function that has effects, by the start of its name.
_REMEDIES = {
    "builtins.vars": "Name the attributes, or use dataclasses.asdict.",
    "itertools": "Use a for loop.",
    "matplotlib": "Plot in the caller, or behind a flag that is off.",
    "numpy.random": "Draw the numbers in the caller, and pass them in.",
    "": "Call it outside the kernel, and pass in any result that is needed.",
}

# For a pure function that cannot be compiled, likewise.
_ALTERNATIVES = {
    "numpy.ma.": "Use NaN and np.nanmean and its kin, or a boolean mask.",
    "scipy.optimize": "Use least_squares, root, brentq, minimize_scalar with bounds, or minimize "
    "with method='Nelder-Mead'.",
    "scipy.sparse": "Use a dense array, or indices and np.add.at.",
    "scipy.spatial._": "Use KDTree.query or cdist, or find the neighbours in the caller.",
    "": "Call it outside the kernel, or write it as a plain function of supported operations.",
}

# The classes of SciPy's distributions that hold their parameters.
_FROZEN = "rv_continuous_frozen", "multivariate_normal_frozen"

# The declarations that take a slice of `bytes` as data, by the start of their names.
_READ_BYTES = (
    *("struct.", "sarjit.", "numpy.frombuffer", "builtins.int.from_bytes"),
    *("builtins.len", "builtins.isinstance", "operator.getitem", "operator.eq", "operator.ne"),
)

# What Python may do to the reading of a clock on its way to being shown.
_OF_TIMINGS = {
    **{
        f"operator.{prefix}{name}": f"operator.{name}"
        for name in ("add", "sub", "mul", "truediv", "floordiv", "mod")
        for prefix in ("", "i")
    },
    **{name: name for name in ("builtins.round", "builtins.int", "builtins.float", "numpy.round")},
}


@for_each_type
def dispatch(callee: Any, arguments: Arguments, keywords: Keywords) -> Any:
    callee = definite(callee)
    if isinstance(callee, Declaration):
        return _declared(callee, arguments, keywords)
    if isinstance(callee, Method):
        if isinstance(callee.function, str):
            return _host_method(callee.instance, callee.function, arguments, keywords)
        return dispatch(callee.function, (callee.instance, *arguments), keywords)
    if isinstance(callee, Closure):
        scope = functools.partial(Scope, function=callee.scope.function, parent=callee.scope)
        defaults = {name: functools.partial(callee.defaults.get, name) for name in callee.defaults}
        return inline(callee.definition, callee.source, scope, defaults, arguments, keywords)
    if isinstance(callee, Record):
        return dispatch(attribute(callee, "__call__"), arguments, keywords)
    if isinstance(callee, HostObject):
        return _host_callable(callee, arguments, keywords)
    if name := name_of(callee):
        return _library(callee, name, arguments, keywords)
    if callable(callee) and isinstance(getattr(callee, "__self__", callee), Extension):
        _require_taken("this call", inspect.signature(callee), arguments, keywords)
        return adopt(callee(*plain(arguments), **{k: plain(v) for k, v in keywords.items()}))
    raise TypeError(f"{describe(callee)} is not callable")


def _library(callee: Any, name: str, arguments: Arguments, keywords: Keywords) -> Any:
    if declaration := stage().declarations.get(name):
        return _declared(declaration, arguments, keywords)
    if isinstance(callee, type) and issubclass(callee, BaseException):
        return _exception(callee, arguments, keywords)
    reads_clock = is_time(callee) and any(isinstance(a, str) and a in CLOCKS for a in arguments)
    if reads_clock or not is_pure(name):
        remedy = next(text for start, text in _REMEDIES.items() if name.startswith(start))
        raise CompileError(f"{public_name(name)} is not supported in a kernel", remedy)
    if name.endswith(".array_namespace"):  # SciPy asks whose arrays these are
        return np
    refusal = _only_set_up(name)
    stores = "out" in keywords or len(arguments) > getattr(callee, "nin", len(arguments))
    if not stores and (host := host_call(name, arguments, keywords)):
        try:
            return run_on_host(host, name)
        except CompileError as error:
            refusal = error
    if name.startswith("numpy.ma."):
        raise refusal
    return _from_source(name, arguments, keywords, refusal)


def _only_set_up(name: str) -> CompileError:
    return CompileError(
        f"{public_name(name)} is not supported, except on shapes, scalars and constants",
        next(text for start, text in _ALTERNATIVES.items() if name.startswith(start)),
    )


def _from_source(name: str, arguments: Arguments, keywords: Keywords, refusal: CompileError) -> Any:
    """A library's function that is written in Python may compile as a helper does."""
    host, function = library_value(name), _real_function(name)
    if isinstance(function, type) and hasattr(function, "_fields"):
        return instantiate(host, arguments, keywords)
    if not isinstance(function, FunctionType):
        host = host.attribute("__wrapped__")
        if not isinstance(getattr(function, "__wrapped__", None), FunctionType):
            raise refusal
    position = stage().graph.position
    try:
        return inline_helper(host, arguments, keywords, own=True)
    except CompileError as error:
        if error.position not in (None, position):  # in a function that the user has passed
            raise
        if isinstance(error, NotStatic):
            # The caller may yet settle it, and needs its class for that.
            error.message, error.remedy = refusal.message, refusal.remedy
            raise
        # Other faults, as of a type or an attribute, may be those of a kernel's arrays alone.
        if isinstance(error, ValueError):
            raise
        raise refusal from None


def _exception(kind: Any, arguments: Arguments, keywords: Keywords) -> Deferred:
    template = "{}" + call_template(len(arguments), keywords)
    return Deferred(template, (kind, *arguments, *keywords.values()))


def _declared(declaration: Declaration, arguments: Arguments, keywords: Keywords) -> Any:
    if not declaration.name.replace("staged.", "operator.").startswith(_READ_BYTES):
        arguments = tuple(map(constant_bytes, arguments))
    if not stage().keeps_types or declaration.name.startswith("staged."):
        return _applied(declaration, arguments, keywords)

    def run(operands: Arguments) -> Any:
        named = dict(zip(keywords, operands[len(arguments) :], strict=True))
        return _applied(declaration, operands[: len(arguments)], named)

    function = functools.partial(_real_function, declaration.name)
    return call_blended(declaration, (*arguments, *keywords.values()), run, function)


def _applied(declaration: Declaration, arguments: Arguments, keywords: Keywords) -> Any:
    name = declaration.name
    if declaration.folds and is_plain(arguments) and is_plain(tuple(keywords.values())):
        folded = _real_function(name)(*arguments, **keywords)
        if is_plain(folded):
            return folded

    if name in _OF_TIMINGS and _are_timings(arguments):
        template = f"resolve({_OF_TIMINGS[name]!a})" + call_template(len(arguments), keywords)
        return Timing(template, (*arguments, *keywords.values()))

    if declaration.set_up_first and (real := host_call(name, arguments, keywords)):
        with contextlib.suppress(CompileError):  # the result may be too large
            return _with_field_names(run_on_host(real, name), real)

    def host() -> HostValue | None:
        if declaration.spelling is None:
            return host_call(name, arguments, keywords)
        return compose(declaration.spelling, arguments) if declaration.spelling else None

    start = now()
    try:
        result = _implement(declaration, arguments, keywords)
    except CompileError as error:
        fallback = None if isinstance(error, FaultyProgram) else host()
        if fallback is None or "out" in keywords or not (declaration.spelling or is_pure(name)):
            raise
        return run_on_host(fallback, name)
    # Asked only now, since a function that stores to an argument makes it data.
    expression = host() if isinstance(result, Staged | tuple | list) else None
    result = remember(result, expression) if expression else result
    if stage().has_doubt and not name.startswith("staged."):
        _pass_on_doubt(result, name, [*arguments, *keywords.values()])
    if isinstance(result, Array) and result.base.birth > start:
        result.base.is_swapped |= any(map(_is_swapped_dtype, (*arguments, *keywords.values())))
    if name in ("numpy.array", "numpy.asarray") and "ndmin" not in keywords:
        _note_list(result, *arguments[:2], **keywords)
    return result if declaration.raw else adopt(result)


def _with_field_names(result: Any, host: HostValue) -> Any:
    names = getattr(stage().host.example(host), "_fields", ())
    if not (names and isinstance(result, tuple)):
        return result
    return Record(HostValue("type({})", host), dict(zip(names, result, strict=True)))


def _is_swapped_dtype(value: Any) -> bool:
    if isinstance(value, np.dtype):
        return not value.isnative
    return isinstance(value, str) and value.startswith(">") and value[-2:] not in ("i1", "u1")


def _note_list(result: Array, source: Any = None, dtype: Any = None, **_: Any) -> None:
    if isinstance(source, ListValue) and isinstance(result.shape[0], Scalar):
        result.base.dtype_if_empty = FLOAT64 if dtype is None else result.dtype


def _are_timings(operands: Arguments) -> bool:
    others = [each for each in operands if not is_number(each)]
    return bool(others) and all(isinstance(each, Timing) for each in others)


def _pass_on_doubt(result: Any, name: str, operands: list[Any]) -> None:
    """If an operand's dtype depends on the path taken, so may the result's."""
    if isinstance(result, tuple | list):
        for item in result:
            _pass_on_doubt(item, name, operands)
    if not isinstance(result, Scalar | Array) or result.dtype.kind not in "fc" or is_weak(result):
        return
    flat = list(_flattened(operands))
    doubt = next((value.doubt for value in flat if getattr(value, "doubt", None)), None)
    if doubt is None or name == f"numpy.{result.dtype}":
        return
    for value in flat:
        is_typed = isinstance(value, Staged | np.number) and not is_weak(value)
        decides = is_typed and not getattr(value, "doubt", None) and value.dtype == result.dtype
        if decides or isinstance(value, np.dtype | type):
            return
    (result if isinstance(result, Scalar) else result.base).doubt = doubt


def _flattened(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        items = value.value if isinstance(value, ListValue) else value
        yield from _flattened(items) if isinstance(items, tuple | list) else [value]


def _real_function(name: str) -> Any:
    return stage().host.example(library_value(name.replace("staged.", "operator.")))


def _implement(declaration: Declaration, arguments: Arguments, keywords: Keywords) -> Any:
    function = declaration.implementation
    if keywords or declaration.spelling is None:
        what = f"this call of {public_name(declaration.name)}"
        _require_taken(what, _signature(function), arguments, keywords)
    arguments = already_joined(declaration.name, arguments, keywords.get("axis", 0))
    arguments = tuple(_as_taken(declaration, each) for each in arguments)
    if declaration.composed:
        host = stage().host.assume(HostValue(f"declared({declaration.name!a})"), function)
        return inline_helper(host, arguments, keywords, own=True)
    if declaration.raw:
        return function(*arguments, **keywords)
    return function(*plain(arguments), **{name: plain(value) for name, value in keywords.items()})


def _as_taken(declaration: Declaration, value: Any) -> Any:
    value = value.chosen() if isinstance(value, Either) and not declaration.raw else value
    converts = isinstance(value, Extension) and not declaration.raw
    return value.passed_to(declaration.name) if converts else value


_signature = functools.cache(inspect.signature)


def _require_taken(
    what: str, signature: inspect.Signature, arguments: Arguments, keywords: Keywords
) -> None:
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise unsupported_call(what, error, signature.parameters) from None


def _host_method(instance: Any, name: str, arguments: Arguments, keywords: Keywords) -> Any:
    """A method of a string, a dtype or a set-up value, which changes nothing."""
    template = "getattr({}, {})" + call_template(len(arguments), keywords)
    operands = (instance, name, *arguments, *keywords.values())
    if isinstance(instance, Timing):
        return Timing(template, operands)
    if name == "format" or (name == "join" and isinstance(instance, str | Deferred)):
        return defer(template, *operands)
    host = compose(template, operands)
    if host is None and kind_of(instance).__name__ in _FROZEN:
        return dispatch(attribute(call("sarjit.thawed", instance), name), arguments, keywords)
    if host is None and (distribution := distribution_of(kind_of(instance))):
        if name == "__call__":
            return call("sarjit.frozen", instance, *arguments, **keywords)
        raise _only_set_up(f"{distribution}.{name}")
    if host is None or name in ("sort", "partition", "resize", "put", "tofile", "setflags", "dump"):
        message = f"the method {name!r} of {describe(instance)} is not supported here"
        raise CompileError(message, "Call it outside the kernel, or use a NumPy function.")
    return run_on_host(host, name)


def _host_callable(callee: HostObject, arguments: Arguments, keywords: Keywords) -> Any:
    example, host = callee.example, callee.host
    if isinstance(example, FunctionType) and example.__code__ is _MAKES_MANAGER:
        guard_code(host, example)
        return Managed(dispatch(admit(host.attribute("__wrapped__")), arguments, keywords))
    if isinstance(example, FunctionType):
        return inline_helper(host, arguments, keywords, own=not host.varies)
    if isinstance(example, MethodType):
        arguments = (admit(host.attribute("__self__")), *arguments)
        return dispatch(admit(host.attribute("__func__")), arguments, keywords)
    if hasattr(type(example), KERNEL_MARKER):
        return _kernel(admit(host.attribute("py_func")), arguments, dict(keywords))
    if type(example).__module__.startswith("numba.") and hasattr(example, "py_func"):
        return dispatch(admit(host.attribute("py_func")), arguments, keywords)
    if isinstance(example, functools._lru_cache_wrapper):
        return dispatch(admit(host.attribute("__wrapped__")), arguments, keywords)
    if isinstance(example, functools.partial):
        function, first, named = (admit(host.attribute(a)) for a in ("func", "args", "keywords"))
        return dispatch(function, (*first, *arguments), {**entries(named), **keywords})
    if callable(example) and works_on_times(example):
        template = "{}" + call_template(len(arguments), keywords)
        return on_times(template, (callee, *arguments, *keywords.values()))
    if isinstance(example, type):
        if issubclass(example, BaseException):
            return _exception(callee, arguments, keywords)
        if issubclass(example, enum.Enum):
            if not all(map(host_of, plain(arguments))):
                message = f"a member of {example.__name__} cannot be looked up by data"
                raise CompileError(message, "Choose it with if, or keep the number.")
            return _host_method(callee, "__call__", plain(arguments), keywords)
        return instantiate(host, arguments, keywords)
    if not callable(example):
        raise TypeError(f"{describe(callee)} is not callable")
    if declaration := _call_of(type(example)):
        return _declared(declaration, (callee, *arguments), keywords)
    if is_formula(type(example), "__call__"):
        return _host_method(callee, "__call__", arguments, keywords)
    if isinstance(type(example).__call__, FunctionType) and not name_of(type(example)):
        return dispatch(attribute(callee, "__call__"), arguments, keywords)
    raise CompileError(
        f"{getattr(example, '__qualname__', describe(callee))} cannot be called in a kernel",
        "Call it outside the kernel, and pass in any result that is needed.",
    )


def _call_of(kind: type) -> Declaration | None:
    """How an object of a library's class is called, such as a spline that the caller has made."""
    names = (public_name(name_of(owner) or "") for owner in kind.__mro__ if name_of(kind))
    return next(filter(None, (stage().declarations.get(f"{n}.__call__") for n in names)), None)


def _kernel(function: HostObject, arguments: Arguments, keywords: Keywords) -> Any:
    """Like the dispatcher, a call of a kernel takes `out` unless its function does."""
    out = None if takes_out(function.example) else keywords.pop("out", None)
    result = dispatch(function, arguments, keywords)
    if out is None:
        return result
    call("numpy.copyto", out, result)
    return out
