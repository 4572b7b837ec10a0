"""Numbers that are known only at run time, and the few primitives that every layer needs.

A number known at compile time stays a Python or NumPy scalar. Each function here takes either.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.ast_frontend.errors import CompileError, NotStatic
from sarjit.ast_frontend.graph import Bounds, DType, Facts, Node
from sarjit.ast_frontend.host import HostValue, literal
from sarjit.ast_frontend.stage import Failure, call, stage

BOOL, INT64, UINT64 = np.dtype(bool), np.dtype(np.int64), np.dtype(np.uint64)
FLOAT64 = np.dtype(np.float64)
COMPLEX64, COMPLEX128 = np.dtype(np.complex64), np.dtype(np.complex128)
PYTHON_TYPES: dict[str, type] = {"b": bool, "i": int, "f": float, "c": complex}

# No size or trip count reaches this, and sums of a few such numbers still fit in 64 bits.
MAX_COUNT = 1 << 56
# Of one condition. More would spare few checks, and slow a long chain of `and`s.
MOST_FACTS = 64

Number = Any  # a Scalar, or a Python or NumPy scalar
Int = Any  # a Scalar of type int64, or an int


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        return call(f"staged.{name}", *(operands[::-1] if reflected else operands))

    return method


class Staged:
    """The operators of scalars and arrays. They mean what they mean in a kernel."""

    # Set if NumPy's dtype depends on the path taken. Raised if the caller could see that dtype.
    doubt: NotStatic | None = None

    __array_ufunc__ = None
    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("truediv"), _operator("truediv", True)
    __floordiv__, __rfloordiv__ = _operator("floordiv"), _operator("floordiv", True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", True)
    __and__, __rand__ = _operator("and_"), _operator("and_", True)
    __or__, __ror__ = _operator("or_"), _operator("or_", True)
    __xor__, __rxor__ = _operator("xor"), _operator("xor", True)
    __lshift__, __rlshift__ = _operator("lshift"), _operator("lshift", True)
    __rshift__, __rrshift__ = _operator("rshift"), _operator("rshift", True)
    __lt__, __le__ = _operator("lt"), _operator("le")
    __gt__, __ge__ = _operator("gt"), _operator("ge")
    __eq__, __ne__ = _operator("eq"), _operator("ne")
    __neg__, __invert__, __abs__ = _operator("neg"), _operator("invert"), _operator("abs")

    @property
    def host(self) -> HostValue | None:
        """The expression of a set-up value: one that derives from shapes, scalars and constants."""
        raise NotImplementedError

    def specialise(self, template: str = "{}") -> Any:
        """The value of an expression in this one. A call that gives another is compiled anew."""
        if self.host is None:
            raise NotStatic(
                "this needs a value that is known when the kernel is compiled, "
                "but it depends on array contents or on a loop",
                "Derive it from shapes, scalar arguments and constants.",
            )
        return stage().host.specialise(HostValue(template, self.host))

    def __bool__(self) -> bool:
        return bool(self.specialise("bool({})"))

    def __index__(self) -> int:
        return int(self.specialise("operator.index({})"))

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise CompileError("a run-time value cannot be used here", "Pass a constant.")


class Scalar(Staged):
    """`weak` marks Python's own numbers, which give way to NumPy's dtypes (NEP 50)."""

    shape = ()
    ndim = 0
    size = 1
    others: tuple[tuple[Number, Number], ...] = ()  # see `blends`

    def __init__(self, node: Node, weak: bool = False, host: HostValue | None = None) -> None:
        self.node = node
        self.weak = weak
        self.dtype: DType = node.type
        self._host = host

    @property
    def host(self) -> HostValue | None:
        return self._host

    def __index__(self) -> int:
        # The guard holds for the whole call, so a loop up to a size needs no checks.
        value = super().__index__()
        assume(self, value, value)
        # With `n // k` or `n * k` fixed, so is `k`. As a constant it makes `j * k` a plain stride.
        assert self.host
        stage().pin(*stage().host.small_divisors(self.host))
        match [(node, factor) for node, factor in (self.node.terms or {}).items() if node]:
            case [(node, factor)] if node.host and abs(factor) > 1:
                stage().pin(node.host)
        return value

    @property
    def real(self) -> Number:
        return part(self, 0)

    @property
    def imag(self) -> Number:
        return part(self, 1)


_NUMBERS = Scalar, int, float, complex, np.number, np.bool


def is_number(value: Any) -> bool:
    return isinstance(value, _NUMBERS) and not isinstance(value, np.timedelta64)


def is_weak(value: Any) -> bool:
    return value.weak if isinstance(value, Scalar) else type(value) in (bool, int, float, complex)


def dtype_of(value: Any) -> DType:
    dtype: DType = value.dtype if hasattr(value, "dtype") else np.dtype(type(value))
    return dtype


def sample(value: Any) -> Any:
    """A constant of the same type, on which NumPy can be asked about promotion."""
    dtype = dtype_of(value)
    return PYTHON_TYPES[dtype.kind](1) if is_weak(value) else dtype.type(1)


def supported(specification: Any) -> DType:
    """The dtype that `specification` names, if a kernel can hold it."""
    return _native(np.dtype(specification))


@functools.cache
def _native(dtype: DType) -> DType:
    if dtype.char not in "?bBhHiIlLqQfdFD":
        raise CompileError(
            f"the dtype {dtype} is not supported",
            "Convert to bool, an integer type, float32, float64, complex64 or complex128.",
        )
    return np.dtype(f"{dtype.kind}{dtype.itemsize}")


def real_dtype(dtype: DType) -> DType:
    return np.dtype(dtype.char.lower()) if dtype.kind == "c" else dtype


def node_of(value: Number) -> Node:
    if isinstance(value, Scalar):
        return value.node
    return stage().graph.constant(supported(dtype_of(value)).type(value))


def number(node: Node, weak: bool = False) -> Number:
    """The value of a node: a constant where it is one."""
    if node.constant is None:
        return Scalar(node, weak)
    return node.constant.item() if weak else node.constant


def weaken(value: Number) -> Number:
    """The same number as one of Python's own."""
    return number(node_of(cast(value, PYTHON_TYPES.get(dtype_of(value).kind, int))), True)


def emit(name: str, *operands: Number, dtype: DType | None = None, **attributes: Any) -> Scalar:
    """One scalar op of `arith`, `math`, `complex` or `sar`, typed as its first operand."""
    nodes = [node_of(operand) for operand in operands]
    result = nodes[0].type if dtype is None else dtype
    return Scalar(stage().graph.pure(name, nodes, result, **attributes))


@functools.cache
def full_range(dtype: DType) -> Bounds:
    return (0, 1) if dtype == BOOL else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def bounds(value: Number) -> Bounds:
    """The least and the greatest that an integer can be, here."""
    if not isinstance(value, Scalar):
        return int(value), int(value)
    node = value.node
    return stage().graph.block.recall(("bounds", node)) or node.bounds or full_range(node.type)


def within(value: Number, low: int, high: int) -> bool:
    least, greatest = bounds(value)
    return low <= least and greatest <= high


def assume(value: Number, low: int, high: int) -> Number:
    """Record that an integer is within bounds for the rest of this block, unless they overflow."""
    if isinstance(value, Scalar):
        least, greatest = full_range(value.dtype)
        if least <= low and high <= greatest:
            least, greatest = bounds(value)
            low, high = max(low, least), min(high, greatest)
            if low <= high:
                stage().graph.block.known["bounds", value.node] = low, high
    return value


def assume_truth(condition: Scalar, truth: bool) -> None:
    assume(condition, truth, truth)
    for node, low, high in implied(condition.node, truth):
        assume(Scalar(node), low, high)


def implied(condition: Node, truth: bool) -> Facts:
    return [*dict.fromkeys(condition.implies[truth])][-MOST_FACTS:] if condition.implies else []


def is_imaginary(value: Number) -> bool:
    return dtype_of(value).kind == "c" and node_of(value).imaginary


def is_zero(value: Number) -> bool:
    return not isinstance(value, Scalar) and bool(value == 0)


def part(value: Number, which: int) -> Number:
    node = node_of(value)
    if node.type.kind != "c":
        return number(node_of(node.type.type(0)), is_weak(value)) if which else value
    if node.parts:
        return number(node.parts[which], is_weak(value))
    result = emit(("complex.re", "complex.im")[which], value, dtype=real_dtype(node.type))
    return Scalar(result.node, is_weak(value))


def make_complex(real: Number, imag: Number, *, imaginary: bool = False) -> Number:
    """A complex number from parts of one precision."""
    dtype = np.result_type(dtype_of(real), COMPLEX64)
    if not isinstance(real, Scalar) and not isinstance(imag, Scalar):
        return dtype.type(complex(real, imag))
    result = emit("complex.create", real, imag, dtype=dtype)
    result.node.parts = node_of(real), node_of(imag)
    result.node.imaginary |= imaginary or is_zero(real)
    return result


def cast(value: Number, specification: Any) -> Number:
    """Convert as `astype` does. The result is never weak."""
    source, target = dtype_of(value), np.dtype(specification)
    if type(value) is target.type:
        return value
    if not isinstance(value, Scalar):
        drops_imaginary = source.kind == "c" and target.kind not in "cb"
        return np.asarray(value.real if drops_imaginary else value).astype(target)[()]
    value = Scalar(value.node)
    if source == target:
        return value
    if target == BOOL:
        return value != source.type(0)
    if target.kind == "c":
        real = real_dtype(target)
        if source.kind != "c" or value.node.parts:
            parts = cast(value.real, real), cast(value.imag, real)
            return make_complex(*parts, imaginary=is_imaginary(value))
        result = emit("sar.cast", value, dtype=target)
        result.node.imaginary = value.node.imaginary
        return result
    if source.kind == "c":
        return cast(value.real, target)
    if source.kind == "f":
        if target.kind == "f":
            return emit("arith.extf" if target == FLOAT64 else "arith.truncf", value, dtype=target)
        return _float_to_integer(value, target)
    if target.kind == "f":
        if source.kind == "i" and (op := value.node.op) and op.name == "arith.extsi":
            value = Scalar(op.operands[0])  # only AVX-512 converts vectors of 64-bit integers
        return emit("arith.sitofp" if source.kind == "i" else "arith.uitofp", value, dtype=target)
    if source == BOOL or target.itemsize > source.itemsize:
        name = "arith.extsi" if source.kind == "i" else "arith.extui"
    else:
        name = "arith.trunci" if target.itemsize < source.itemsize else "arith.bitcast"
    return assume(emit(name, value, dtype=target), *bounds(value))


def _float_to_integer(value: Scalar, target: DType) -> Number:
    # Out of range, `fptosi` gives poison, which would defeat a later check of an index. The
    # least integer is what NumPy gives there on x86.
    if target == UINT64:
        large = (value >= 2.0**63) & (value < 2.0**64)
        lowered = cast(cast(select(large, value - 2.0**63, value), INT64), UINT64)
        return lowered | (cast(large, UINT64) << 63)
    wide = INT64 if target.itemsize == 8 or target.char == "I" else np.dtype(np.int32)
    limit = value.dtype.type(2.0 ** (8 * wide.itemsize - 1))
    return cast(emit("arith.fptosi", select(abs(value) < limit, value, -limit), dtype=wide), target)


def select(condition: Number, a: Number, b: Number) -> Number:
    """`a` if the condition holds and otherwise `b`, both already computed, in their common type."""
    weak = is_weak(a) and is_weak(b)
    dtype = np.result_type(sample(a), sample(b))
    left, right = cast(a, dtype), cast(b, dtype)
    if isinstance(condition, Scalar) and len(set(bounds(condition))) == 1:
        condition = bounds(condition)[0]
    if not isinstance(condition, Scalar):
        return number(node_of(left if condition else right), weak)
    if node_of(left) is node_of(right):
        return number(node_of(left), weak)
    result = emit("arith.select", condition, left, right, dtype=dtype)
    result.node.imaginary = is_imaginary(left) and is_imaginary(right)
    if dtype.kind in "iu":
        with stage().graph.inside():
            assume_truth(condition, True)
            if_true = bounds(left)
        with stage().graph.inside():
            assume_truth(condition, False)
            if_false = bounds(right)
        assume(result, min(*if_true, *if_false), max(*if_true, *if_false))
    return Scalar(result.node, weak)


def negate(condition: Number) -> Number:
    """Logical not. Unlike `~`, it is right for Python's own booleans."""
    if not isinstance(condition, Scalar):
        return not condition
    result = emit("arith.xori", condition, True)
    if condition.node.implies:
        result.node.implies = condition.node.implies[::-1]
    return Scalar(result.node, condition.weak)


def same(a: Int, b: Int) -> bool:
    """Whether two integers are known to be equal."""
    if isinstance(a, Scalar) or isinstance(b, Scalar):
        return isinstance(a, Scalar) and isinstance(b, Scalar) and a.node is b.node
    return bool(a == b)


def check(ok: Number, kind: type[Exception], message: str, *details: Int) -> None:
    """Raise `kind` unless `ok`. `message` may hold `{0}` and `{1}` for two integer details.

    In an element's region the code after a failed check may still run, so it must be safe anyway.
    """
    if not isinstance(ok, Scalar):
        if not ok:
            shown = ["?" if isinstance(detail, Scalar) else detail for detail in details]
            raise kind(message.format(*shown) if details else message)
    elif bounds(ok) != (1, 1):
        text = f"{message!a}.format(*s)" if details else ascii(message)
        fail_unless(ok, f"{exception_name(kind)}({text})", *details, kind=kind)
        if not stage().in_element:
            assume_truth(ok, True)


def exception_name(kind: type[BaseException]) -> str:
    if kind.__module__ == "builtins":
        return kind.__name__
    return f"resolve({kind.__module__ + '.' + kind.__qualname__!a})"


def fail_unless(ok: Number, exception: str, *details: Int, kind: Any = None) -> None:
    """Emit a check whose failure evaluates `exception` on the host, with the details in `s`."""
    current = stage()
    text = f"noted({exception}, {literal(str(current.graph.position))})"
    current.failures.append(Failure(text, kind, current.journal.oldest_change))
    operands = [node_of(ok), *(node_of(cast(detail, INT64)) for detail in details)]
    marks: dict[str, Any] = {
        "sar.raises": kind.__name__ if kind else str(len(current.failures)),
        "sar.after_while": current.follows_while,
    }
    current.graph.add("sar.check", operands, id=len(current.failures), **marks)


def refuse_unless(ok: Number, message: str, remedy: str) -> None:
    """A `CompileError`, which waits for the call if only data can tell."""
    if isinstance(ok, Scalar):
        # With no kind, so that no handler of the program's takes it.
        fail_unless(ok, f"{exception_name(CompileError)}{message, remedy}")
    elif not ok:
        raise CompileError(message, remedy)
