"""`np.matrix`, as far as it is used to write products, and other spellings from MATLAB."""

from typing import Any

import numpy as np

from sarjit.lowering.api import Array, CompileError, Extension, call, declare, is_number

_REMEDY = "Take np.asarray of the matrix first, and write products with @."


class Matrix(Extension):
    def __init__(self, array: Array) -> None:
        super().__init__()
        self.A, self.shape = array, array.shape

    @property
    def T(self) -> "Matrix":
        return Matrix(self.A.transpose((1, 0)))

    @property
    def H(self) -> "Matrix":
        return Matrix(call("numpy.ndarray.conj", self.T.A))

    @property
    def I(self) -> "Matrix":  # noqa: E743
        square = self.shape[0] == self.shape[1]
        return Matrix(call("numpy.linalg.inv" if square else "numpy.linalg.pinv", self.A))

    def passed_to(self, function: str) -> Any:
        if function in ("numpy.asarray", "numpy.array", "numpy.asmatrix", "numpy.matrix"):
            return self.A
        if function != "operator.matmul":
            raise CompileError(f"{function} of np.matrix is not supported", _REMEDY)
        return self

    def __getattr__(self, name: str) -> Any:
        if name not in dir(np.matrix) or name.startswith("_"):
            raise AttributeError(name)
        raise CompileError(f"the attribute {name!r} of np.matrix is not supported", _REMEDY)


def matrix_arithmetic(name: str, *operands: Any) -> Matrix:
    """An operator of which one operand is a matrix."""
    values = [each if is_number(each) else asmatrix(each).A for each in operands]
    if name == "matmul" or (name == "mul" and not any(map(is_number, values))):
        return Matrix(call("numpy.matmul", *values))
    if name not in ("add", "sub", "mul", "truediv", "neg"):
        raise CompileError(f"the operator {name} of np.matrix is not supported", _REMEDY)
    return Matrix(call(f"operator.{name}", *values))


@declare("numpy.asmatrix", spelling="")
def asmatrix(data: Any, dtype: Any = None) -> Matrix:
    """A matrix has arithmetic, `T`, `H`, `I`, `A` and `shape`. `np.asarray` ends its use."""
    array = call("numpy.atleast_2d", call("numpy.asarray", data, dtype))
    if array.ndim > 2:
        raise CompileError("a matrix of more than two axes is not supported", _REMEDY)
    return Matrix(array)


@declare("numpy.matrix", spelling="")
def matrix(data: Any, dtype: Any = None) -> Matrix:
    return Matrix(asmatrix(data, dtype).A.copy())


@declare("numpy.matlib.repmat", composed=True)
def repmat(a: Any, m: Any, n: Any) -> Any:
    if np.ndim(a) > 2:
        raise ValueError("repmat takes at most two axes")
    return np.tile(np.atleast_2d(a), (m, n))
