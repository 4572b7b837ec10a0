"""Ways to check results that are too large for NumPy to make in time."""

import math

import numpy as np

CHAINS = "chirp_scaling", "range_doppler", "omega_k"


def fold(raster):
    """Sum segments of a few lines, which keeps just those Doppler bins that a segment has.

    A chain treats each bin alone, so the fold of its image is its image of the folded echoes. That
    checks a sum of every pixel, at a size that NumPy focuses at once.
    """
    lines = math.gcd(len(raster), 64)
    return raster.reshape(-1, lines, raster.shape[1]).sum(axis=0, dtype=np.complex128)


def error(actual, expected):
    """Relative to the peak."""
    return abs(actual - expected).max() / abs(expected).max()


def plain_options(chain):
    """Those with which a stripmap chain is unpadded, as `fold` needs, and has 8 taps."""
    return {"pad": (0, 0)} if chain == "chirp_scaling" else {"pad": (0, 0), "taps": 8}
