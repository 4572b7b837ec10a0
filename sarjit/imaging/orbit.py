"""The velocity of the straight track that stands in for an orbit."""

import math

import numpy as np

from sarjit.errors import InputError
from sarjit.typing import Array

EQUATORIAL_RADIUS, POLAR_RADIUS = 6378137.0, 6356752.314245  # m, of WGS 84
# The state vectors that one polynomial passes through. More would follow their noise.
NEAREST_VECTORS = 6
# How far outside its state vectors an orbit may be read, in s.
MOST_EXTRAPOLATION = 10.0
BISECTIONS = 40  # of the look angle, which then places a target to a micrometre


def effective_velocity(
    times: Array,
    positions: Array,
    velocities: Array,
    time: float,
    slant_range: float,
    look: str = "right",
    height: float = 0.0,
) -> float:
    """The velocity, in m/s, whose hyperbola has the curvature of a target's range history.

    `positions` and `velocities` are [vector, xyz] in Earth-fixed axes, at `times`. The target is
    closest at `time`, at `slant_range` to the "right" or the "left", `height` above the ellipsoid.
    """
    if look.lower() not in ("right", "left"):
        raise InputError(f"look must be 'right' or 'left', not {look!r}")
    position, velocity, acceleration = _state(times, positions, velocities, time)
    right = _unit(np.cross(velocity, position))
    down = np.cross(_unit(velocity), right)
    side = right if look.lower() == "right" else -right
    radii = np.array([EQUATORIAL_RADIUS, EQUATORIAL_RADIUS, POLAR_RADIUS]) + height

    def sight(angle: float) -> Array:
        return np.asarray(slant_range * (math.cos(angle) * down + math.sin(angle) * side))

    def underground(angle: float) -> bool:
        return bool(np.linalg.norm((position + sight(angle)) / radii) < 1)

    low, high = 0.0, math.pi / 2
    if not underground(low) or underground(high):
        raise InputError(
            f"a slant range of {slant_range:g} m does not meet the ground from an orbit "
            f"{np.linalg.norm(position):g} m from the centre of the Earth (units are SI)"
        )
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if underground(middle) else (low, middle)
    square = velocity @ velocity - sight(low) @ acceleration
    if not square > 0:
        raise InputError("the orbit curves so much that its range history is no hyperbola")
    return math.sqrt(square)


def _state(times: Array, positions: Array, velocities: Array, time: float) -> list[Array]:
    """Position, velocity and acceleration."""
    times, positions, velocities = (np.asarray(a, float) for a in (times, positions, velocities))
    if not (times.ndim == 1 and positions.shape == velocities.shape == (len(times), 3)):
        raise InputError("an orbit needs a position and a velocity, as xyz, for each of its times")
    if not all(np.isfinite(a).all() for a in (times, positions, velocities)):
        raise InputError("the orbit is not finite")
    times, first = np.unique(times, return_index=True)
    if len(times) < 2:
        raise InputError("an orbit needs state vectors at two times or more")
    if not times[0] - MOST_EXTRAPOLATION <= time <= times[-1] + MOST_EXTRAPOLATION:
        raise InputError(f"the orbit covers {times[0]:.1f} to {times[-1]:.1f} s, not {time:.1f} s")
    near = np.argsort(abs(times - time))[:NEAREST_VECTORS]
    span = np.ptp(times[near])
    states = np.hstack([positions, velocities])[first[near]]
    terms = np.polynomial.polynomial.polyfit((times[near] - time) / span, states, len(near) - 1)
    if not terms[0, 3:].any():
        raise InputError("the orbit's velocity is zero")
    return [terms[0, :3], terms[0, 3:], terms[1, 3:] / span]


def _unit(vector: Array) -> Array:
    return np.asarray(vector / np.linalg.norm(vector))
