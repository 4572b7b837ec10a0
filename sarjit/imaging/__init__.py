"""Image formation, written as ordinary kernels."""

from sarjit.imaging.stripmap import Radar, chirp_scaling

__all__ = ["Radar", "chirp_scaling"]
