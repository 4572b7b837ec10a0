"""The eigenvalues of `diag(poles) + outer(z, z)`, one in each lane.

They are the roots of the secular function, `1 + sum(z**2 / (poles - x))`: one after each pole.
"""

from typing import Any

import numpy as np

from sarjit.lowering.api import FLOAT64, Index, Int, call, declare, fold, generate, least, select
from sarjit.lowering.families.multiply_add import multiply_add
from sarjit.lowering.families.panels import picked
from sarjit.lowering.families.reflections import EPSILON

# A root takes about four steps. One that fails halves the interval instead.
MOST_STEPS = 200


@declare("sarjit.secular_sides", spelling="")
def _sides(poles: Any, z: Any, origin: Any, gap: Any, offset: Any) -> Any:
    """The sum of the terms on the origin's side and its slope, then those of the other side.

    The gap is the unit of x, and scales the terms.
    """

    def add_term(i: Int, sums: Any) -> Any:
        inverse = gap / (poles.load((i,)) - origin - offset)
        term = z.load((i,)) ** 2 * inverse
        near = select(inverse < 0, term, 0.0)
        return (
            *(sums[0] + near, multiply_add(near, inverse, sums[1])),
            *(sums[2] + (term - near), multiply_add(term - near, inverse, sums[3])),
        )

    return fold(poles.size, (np.float64(0),) * 4, add_term)


def _fitted_root(share: Any, value: Any, near_slope: Any, far_slope: Any) -> Any:
    """With each side taken for one term, at 0 or at 1 (Li's middle way, 1993)."""
    near, far = near_slope * share**2, far_slope * (1 - share) ** 2
    rest = value + near_slope * share - far_slope * (1 - share)
    middle = rest + far + near
    total = abs(middle) + np.sqrt((rest + far - near) ** 2 + 4 * near * far)
    return 2 * near / total if middle > 0 else -total / (2 * rest)


@declare("sarjit.secular_offset", composed=True, spelling="")
def _offset(poles: Any, z: Any, pole: Any, following: Any, reach: Any) -> Any:
    """How far the root after `pole` is from that, or from the following one if that is nearer."""
    origin, gap = pole, following - pole if following > pole else reach
    low, high, share, steps = np.float64(0), np.float64(1), np.float64(0.5), 0
    while steps < MOST_STEPS:
        near, near_slope, far, far_slope = _sides(poles, z, origin, gap, share * gap)
        value, noise = gap + near + far, EPSILON * (abs(gap) - near + far)
        if steps == 0 and value < 0 and following > pole:
            origin, gap, value = following, -gap, -value
            near_slope, far_slope = far_slope, near_slope
        low, high = (share, high) if value < 0 else (low, share)
        fitted = _fitted_root(share, value, near_slope, far_slope)
        # What a step leaves is of the second order.
        is_last = abs(value * (fitted - share)) <= noise * share / 8
        if abs(value) <= 2 * noise and not is_last:
            steps = MOST_STEPS
        else:
            share = fitted if is_last or low < fitted < high else (low + high) / 2
            steps = MOST_STEPS if is_last or high - low <= EPSILON * high else steps + 1
    return share * gap


@declare("sarjit.secular_offsets", spelling="")
def _offsets(poles: Any, z: Any, reach: Any) -> Any:
    def offset(j: Index) -> Any:
        following = poles.load((least(j[0] + 1, poles.size - 1),))
        return call("sarjit.secular_offset", poles, z, poles.load(j), following, reach)

    return generate(poles.shape, FLOAT64, offset)


def secular_roots(poles: Any, z: Any, square: Any) -> Any:
    """For rising poles, and a z with no zero whose square is at most `square`.

    A root is given as its nearer pole and an offset, so its distances have no cancellation. Last
    comes the z for which the roots are exact, so that vectors are orthogonal (Gu and Eisenstat).
    """
    offsets = _offsets(poles, z, 2 * square)
    origins = picked(poles, np.arange(len(poles)) + (offsets < 0))
    apart = poles - poles[:, None]
    ratios = (origins - poles[:, None] + offsets) / np.where(apart == 0, 1, apart)
    return origins, offsets, np.copysign(np.sqrt(np.prod(ratios, axis=1)), z)
