"""SciPy's `Rotation`, as the attitude of a platform needs it. One made from data holds matrices."""

from typing import Any

import numpy as np

from sarjit.ast_frontend.attributes import attribute
from sarjit.ast_frontend.objects import Deferred
from sarjit.lowering.api import Array, CompileError, Extension, call, declare, require_option, stage
from sarjit.lowering.host_support import resolve

_NAME = "scipy.spatial.transform.Rotation"


class Rotation(Extension):
    def __init__(self, matrices: Array) -> None:
        super().__init__()
        self._matrices = matrices
        self.exported = Deferred(f"resolve('{_NAME}').from_matrix({{}})", (matrices,))

    def as_matrix(self) -> Array:
        return self._matrices.copy()

    def inv(self) -> "Rotation":
        return Rotation(call("numpy.matrix_transpose", self._matrices))

    def apply(self, vectors: Any, inverse: Any = False) -> Any:
        return call(f"{_NAME}.apply", self, vectors, inverse)

    def __mul__(self, other: Any) -> "Rotation":
        second = stage().dispatch(attribute(other, "as_matrix"), (), {})
        return Rotation(call("numpy.matmul", self._matrices, second))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(resolve(_NAME), name):
            raise AttributeError(name)
        message = f"the attribute {name!r} of a Rotation that is made from data is not supported"
        raise CompileError(message, "Work with as_matrix(), or return the rotation.")


@declare("sarjit.rotation", spelling="")
def _rotation(matrices: Any) -> Rotation:
    return Rotation(matrices)


@declare(f"{_NAME}.apply", composed=True, spelling="")
def applied(rotation: Any, vectors: Any, inverse: Any = False) -> Any:
    matrices, vectors = rotation.as_matrix(), np.asarray(vectors, float)
    if vectors.shape[-1:] != (3,):
        raise ValueError("the last axis of the vectors must have 3 elements")
    return np.sum((matrices.mT if inverse else matrices) * vectors[..., None, :], axis=-1)


def _matrices(rows: Any) -> Any:
    return np.stack([np.stack(row, axis=-1) for row in rows], axis=-2)


@declare(_NAME, f"{_NAME}.from_quat", composed=True, set_up_first=True)
def from_quaternion(quat: Any, *, scalar_first: Any = False) -> Any:
    """One made from data has `apply`, `as_matrix`, `inv` and `*`."""
    parts = np.moveaxis(np.asarray(quat, float), -1, 0)
    length = np.linalg.norm(parts, axis=0)
    if len(parts) != 4 or not np.all(length > 0):
        raise ValueError("a quaternion must have 4 parts, and a length that is not 0")
    x, y, z, w = np.roll(parts, -int(scalar_first), axis=0) / length
    rows = (
        (0.5 - y * y - z * z, x * y - z * w, x * z + y * w),
        (x * y + z * w, 0.5 - x * x - z * z, y * z - x * w),
        (x * z - y * w, y * z + x * w, 0.5 - x * x - y * y),
    )
    return _rotation(2 * _matrices(rows))


@declare(f"{_NAME}.from_rotvec", composed=True, set_up_first=True)
def from_vector(rotvec: Any, degrees: Any = False) -> Any:
    halves = np.asarray(rotvec, float) * (np.pi / 360 if degrees else 0.5)
    half = np.linalg.norm(halves, axis=-1, keepdims=True)
    return from_quaternion(np.concatenate([halves * np.sinc(half / np.pi), np.cos(half)], axis=-1))


@declare(f"{_NAME}.from_euler", composed=True, set_up_first=True)
def from_euler(seq: Any, angles: Any, degrees: Any = False) -> Any:
    """Several turns about one axis need a last axis of length 1."""
    angles = np.atleast_1d(angles).astype(float) * (np.pi / 180 if degrees else 1.0)
    is_named = 1 <= len(seq) <= 3 and "" in (seq.strip("xyz"), seq.strip("XYZ"))
    if not is_named or any(seq.lower().count(2 * letter) for letter in "xyz"):
        raise ValueError("seq must be up to three of xyz, or of XYZ, each unlike the last")
    require_option("angles.shape[-1]", angles.shape[-1], len(seq))
    total = np.eye(3)
    for k, letter in enumerate(seq.lower()):
        cosine, sine = np.cos(angles[..., k]), np.sin(angles[..., k])
        zero, axis = np.zeros_like(sine), "xyz".index(letter)
        rows = (zero + 1, zero, zero), (zero, cosine, -sine), (zero, sine, cosine)
        turn = np.roll(_matrices(rows), (axis, axis), (-2, -1))
        # Capitals name axes that turn with the body.
        total = total @ turn if seq.isupper() else turn @ total
    return _rotation(total)
