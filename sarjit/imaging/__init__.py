"""Image formation, written as ordinary kernels."""

from sarjit.imaging.autofocus import phase_gradient_autofocus
from sarjit.imaging.backprojection import backproject
from sarjit.imaging.display import intensity, quicklook
from sarjit.imaging.estimation import (
    Estimate,
    estimate_bias,
    estimate_doppler,
    estimate_doppler_bandwidth,
    refine_velocity,
)
from sarjit.imaging.geometry import Grid, Radar, check_radar, image_grid
from sarjit.imaging.orbit import effective_velocity
from sarjit.imaging.phase_history import PhaseHistory
from sarjit.imaging.point_targets import PointTarget, analyse_point_target
from sarjit.imaging.polar import PolarImage, polar_format
from sarjit.imaging.processor import (
    Focused,
    Prepared,
    UnsureEstimateWarning,
    focus_stripmap,
    prepare_stripmap,
)
from sarjit.imaging.pulse_times import resample_pulses
from sarjit.imaging.simulation import simulate
from sarjit.imaging.spotlight_focus import SpotlightImage, focus_spotlight
from sarjit.imaging.spotlight_grid import SpotlightGrid
from sarjit.imaging.spotlight_options import SpotlightOptions
from sarjit.imaging.stripmap import STRIPMAP_CHAINS, chirp_scaling, omega_k, range_doppler

__all__ = [
    "STRIPMAP_CHAINS",
    "Estimate",
    "Focused",
    "Grid",
    "PhaseHistory",
    "PointTarget",
    "PolarImage",
    "Prepared",
    "Radar",
    "SpotlightGrid",
    "SpotlightImage",
    "SpotlightOptions",
    "UnsureEstimateWarning",
    "analyse_point_target",
    "backproject",
    "check_radar",
    "chirp_scaling",
    "effective_velocity",
    "estimate_bias",
    "estimate_doppler",
    "estimate_doppler_bandwidth",
    "focus_spotlight",
    "focus_stripmap",
    "image_grid",
    "intensity",
    "omega_k",
    "phase_gradient_autofocus",
    "polar_format",
    "prepare_stripmap",
    "quicklook",
    "range_doppler",
    "refine_velocity",
    "resample_pulses",
    "simulate",
]
