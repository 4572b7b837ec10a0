"""`in` finds a member of a set, or a key of a dict, only where their hashes would agree."""

import fractions

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees, raises_alike

SAMPLES = np.array([0.1, 0.5, np.pi], np.float32)


@pytest.mark.parametrize(
    "find",
    [
        lambda x, level: [v in {np.pi, 0.5} for v in x],
        lambda x, level: [v in {level, x[1]} for v in x],
        lambda x, level: [level in {x[0]}, 0.1 in {x[0]}, 0.5 in {x[1]}],
        lambda x, level: [(v, 1) in {(0.1, 1): "low", (0.5, 1): "high"} for v in x],
        lambda x, level: [(v if v < 1 else None) in {0.1, None} for v in x],
        lambda x, level: [(v if v < 1 else "far") in {0.1, "far"} for v in x],
        lambda x, level: [np.float32(0.1) in {0.1}, x[0] in {1: 2}.items()],
        lambda x, level: [(1, v) in {1: 0.1}.items() for v in x],
        lambda x, level: [x.dtype in {np.float32, "float32"}, x.dtype in {np.dtype("f4")}],
    ],
)
def test_a_key_is_not_rounded_or_converted(find):
    agrees(find, SAMPLES, 0.1)


def test_an_array_is_no_key():
    raises_alike(lambda x: x[1:2] in {0.5}, SAMPLES)


class Band:
    def __init__(self, centre):
        self.centre = centre

    def __eq__(self, other):
        return self.centre == other.centre if isinstance(other, Band) else NotImplemented


def test_an_object_that_declines_a_comparison_is_unequal():
    agrees(lambda band: [band == "X", 3 in [band], band == Band(3)], Band(3))


def test_a_number_of_another_class_is_not_passed_over():
    halves = {fractions.Fraction(1, 2)}
    with pytest.raises(sarjit.CompileError, match="NotImplemented"):
        sarjit.jit(lambda x: x[1] in halves)(SAMPLES)
