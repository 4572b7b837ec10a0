"""SciPy's `Rotation`, as the attitude of a platform needs it. One made from data holds unit
quaternions, with the scalar last."""

from typing import Any

import numpy as np

from sarjit.ast_frontend.attributes import attribute
from sarjit.ast_frontend.objects import Deferred
from sarjit.ast_frontend.protocols import kind_of
from sarjit.lowering.api import Array, CompileError, Extension, call, declare, require_option, stage
from sarjit.lowering.host_support import resolve

_NAME = "scipy.spatial.transform.Rotation"


class Rotation(Extension):
    def __init__(self, quaternions: Array) -> None:
        super().__init__()
        self._quaternions = quaternions
        self.exported = Deferred(f"resolve('{_NAME}')({{}}, normalize=False)", (quaternions,))

    def as_matrix(self) -> Any:
        return call("sarjit.rotation_matrices", self._quaternions)

    def inv(self) -> "Rotation":
        return Rotation(call("numpy.multiply", self._quaternions, [-1, -1, -1, 1]))

    def apply(self, vectors: Any, inverse: Any = False) -> Any:
        return call(f"{_NAME}.apply", self, vectors, inverse)

    def __mul__(self, other: Any) -> "Rotation":
        if isinstance(other, Rotation):
            first = other._quaternions
        elif kind_of(other) is resolve(_NAME):
            first = stage().dispatch(attribute(other, "as_quat"), (), {})
        else:
            raise TypeError("a Rotation can only be multiplied by another")
        return Rotation(call("sarjit.quaternion_product", self._quaternions, first))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(resolve(_NAME), name):
            raise AttributeError(name)
        message = f"the attribute {name!r} of a Rotation that is made from data is not supported"
        raise CompileError(message, "Work with as_matrix(), or return the rotation.")


@declare("sarjit.rotation", spelling="")
def _rotation(quaternions: Any) -> Rotation:
    return Rotation(quaternions)


@declare(f"{_NAME}.apply", composed=True, spelling="")
def applied(rotation: Any, vectors: Any, inverse: Any = False) -> Any:
    matrices, vectors = rotation.as_matrix(), np.asarray(vectors, float)
    if vectors.shape[-1:] != (3,):
        raise ValueError("the last axis of the vectors must have 3 elements")
    return np.sum((matrices.mT if inverse else matrices) * vectors[..., None, :], axis=-1)


@declare("sarjit.rotation_matrices", composed=True, spelling="")
def _matrices(quaternions: Any) -> Any:
    x, y, z, w = np.moveaxis(quaternions, -1, 0)
    rows = (
        (0.5 - y * y - z * z, x * y - z * w, x * z + y * w),
        (x * y + z * w, 0.5 - x * x - z * z, y * z - x * w),
        (x * z - y * w, y * z + x * w, 0.5 - x * x - y * y),
    )
    return 2 * np.stack([np.stack(row, axis=-1) for row in rows], axis=-2)


@declare("sarjit.quaternion_product", composed=True, spelling="")
def _product(second: Any, first: Any) -> Any:
    u, a, v, b = second[..., :3], second[..., 3:], first[..., :3], first[..., 3:]
    scalar = a * b - np.sum(u * v, axis=-1, keepdims=True)
    return _unit(np.concatenate([a * v + b * u + np.cross(u, v), scalar], axis=-1))


def _unit(quaternions: Any) -> Any:
    return quaternions / np.linalg.norm(quaternions, axis=-1, keepdims=True)


def _turn(vectors: Any) -> Any:
    """The quaternion of a turn about each vector, by its length in radians."""
    half = np.linalg.norm(vectors, axis=-1, keepdims=True) / 2
    return np.concatenate([vectors / 2 * np.where(half, np.sin(half) / half, 1), np.cos(half)], -1)


@declare(_NAME, f"{_NAME}.from_quat", composed=True, set_up_first=True)
def from_quaternion(quat: Any, *, scalar_first: Any = False) -> Any:
    """One made from data has `apply`, `as_matrix`, `inv` and `*`."""
    parts = np.asarray(quat, float)
    if parts.shape[-1:] != (4,) or not np.all(np.linalg.norm(parts, axis=-1) > 0):
        raise ValueError("a quaternion must have 4 parts, and a length that is not 0")
    return _rotation(_unit(np.roll(parts, -int(scalar_first), axis=-1)))


@declare(f"{_NAME}.from_rotvec", composed=True, set_up_first=True)
def from_vector(rotvec: Any, degrees: Any = False) -> Any:
    vectors = np.asarray(rotvec, float) * (np.pi / 180 if degrees else 1.0)
    if vectors.shape[-1:] != (3,):
        raise ValueError("the last axis of a rotation vector must have 3 elements")
    return _rotation(_turn(vectors))


@declare(f"{_NAME}.from_euler", composed=True, set_up_first=True)
def from_euler(seq: Any, angles: Any, degrees: Any = False) -> Any:
    """Several turns about one axis need a last axis of length 1."""
    angles = np.atleast_1d(angles).astype(float) * (np.pi / 180 if degrees else 1.0)
    is_named = 1 <= len(seq) <= 3 and "" in (seq.strip("xyz"), seq.strip("XYZ"))
    if not is_named or any(seq.lower().count(2 * letter) for letter in "xyz"):
        raise ValueError("seq must be up to three of xyz, or of XYZ, each unlike the last")
    require_option("angles.shape[-1]", angles.shape[-1], len(seq))
    total, *others = [
        _turn(angles[..., k, None] * np.eye(3)["xyz".index(letter)])
        for k, letter in enumerate(seq.lower())
    ]
    for turn in others:
        # Capitals name axes that turn with the body.
        total = _product(total, turn) if seq.isupper() else _product(turn, total)
    return _rotation(total)
