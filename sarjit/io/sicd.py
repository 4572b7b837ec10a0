"""Sensor Independent Complex Data, NGA.STND.0024, version 1.3.

SICD's rows run away from the radar, and its spatial frequencies are in cycles per metre.
"""

import re
from datetime import UTC, datetime, timedelta
from typing import Any, BinaryIO

import numpy as np
from numpy.polynomial import Polynomial, polynomial

import sarjit
from sarjit.errors import InputError
from sarjit.extras import require
from sarjit.imaging.phase_history import Acquisition, PhaseHistory
from sarjit.imaging.spotlight_focus import SpotlightImage
from sarjit.imaging.spotlight_options import POLAR_FORMAT
from sarjit.imaging.windows import unit_weights
from sarjit.scaling.stores import assign
from sarjit.typing import Array

NAMESPACE = "urn:SICD:1.3.0"
# Of the polynomials in time. A higher one follows a rough track, and swings between its pulses.
DEGREE = 5
WEIGHT_POINTS = 128
# NITF's letter for each marking that is not unclassified, the highest first.
MARKINGS = {"T": "TOP SECRET|TS", "S": "SECRET|S", "C": "CONFIDENTIAL|C", "R": "RESTRICTED|R"}


def require_geolocation(history: PhaseHistory) -> Acquisition:
    if history.acquisition is None:
        raise InputError("SICD needs a place on Earth and pulse times, which only CPHD input has")
    return history.acquisition


def write(file: BinaryIO, result: SpotlightImage, history: PhaseHistory) -> None:
    """Write the image of `history` as NITF, to a file that can seek."""
    acquisition, sicd = require_geolocation(history), require("sarkit.sicd", "cphd")
    tree = require("lxml.etree", "cphd").Element(f"{{{NAMESPACE}}}SICD", nsmap={None: NAMESPACE})
    scene = _Scene(result, history, acquisition)
    root = sicd.ElementWrapper(tree)
    root.update(_collection(scene, history, acquisition) | _image(scene, result))
    root["ImageFormation"].update(_formation(result))
    root["SCPCOA"] = sicd.compute_scp_coa(tree.getroottree())
    if result.algorithm == POLAR_FORMAT:
        root["PFA"] = _polar_format(scene)

    marking = acquisition.classification.upper()
    letters = (
        key for key, words in MARKINGS.items() if re.search(rf"\b({words})(?![\w.])", marking)
    )
    security = {"security": {"clas": next(letters, "U")}}
    source = acquisition.collector.encode("ascii", "replace").decode()[:42]
    metadata = sicd.NitfMetadata(
        xmltree=tree.getroottree(),
        file_header_part={"ostaid": "sarjit"} | security,
        im_subheader_part={"isorce": source} | security,
        de_subheader_part=security,
    )
    assign(pixels := np.empty(scene.shape, np.complex64), result.pixels.T[::-1])
    with sicd.NitfWriter(file, metadata) as writer:
        writer.write_image(pixels)


class _Scene:
    """The image and the track in SICD's terms. Pairs are (row, column), and vectors Earth-fixed."""

    def __init__(self, result: SpotlightImage, history: PhaseHistory, known: Acquisition) -> None:
        grid, centre = result.grid, np.array(result.options.centre)
        self.shape = result.pixels.shape[::-1]
        self.pixel = np.array([(self.shape[0] - 1) // 2, self.shape[1] // 2])
        self.point = known.origin + centre @ known.axes
        steps = np.array([np.negative(grid.column_step), grid.row_step])
        self.spacing = np.linalg.norm(steps, axis=1)
        self.axes, self.up = steps / self.spacing[:, None] @ known.axes, known.axes[2]
        self.bandwidth = np.array(grid.bandwidth[::-1])
        self.carrier = self.axes @ (grid.wavenumber @ known.axes) / (-2 * np.pi)
        corners = np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * np.subtract(self.shape, 1)
        self.corners = (corners - self.pixel) * self.spacing

        if result.options.heights is not None:
            raise InputError("SICD cannot describe an image on a height map")
        if not abs(self.carrier[1]) < 0.01 * self.carrier[0]:
            raise InputError("SICD needs its rows along the line of sight: leave out heading")
        if (self.bandwidth * self.spacing > 1).any():
            finest = " and ".join(f"{cell:.3g}" for cell in 1 / self.bandwidth[::-1])
            raise InputError(f"SICD needs a spacing within the resolution cell of {finest} m")
        if not (np.diff(known.times) > 0).all():
            raise InputError("SICD needs pulse times that increase")

        # Times count from the first pulse, which keeps the polynomials well conditioned.
        delay = timedelta(microseconds=int(np.floor(known.times[0] * 1e6)))
        self.start, self.times = known.start + delay, known.times - delay.total_seconds()
        positions = known.origin + history.antenna @ known.axes
        self.track = np.stack([_fit(self.times, part) for part in positions.T], axis=1)
        looks = self.looks(self.times, np.zeros(2))
        self.angles = np.arctan2(looks[:, 1], looks[:, 0])
        self.cosines = np.hypot(looks[:, 0], looks[:, 1])
        order = np.argsort(self.angles)
        self.middle_time = float(np.interp(0, self.angles[order], self.times[order]))

    def looks(self, times: Any, places: Array) -> Array:
        """The row and column parts of the unit vector from the antenna to places in the image."""
        lines = self.point + places @ self.axes - polynomial.polyval(times, self.track).T
        return np.asarray(lines @ self.axes.T / np.linalg.norm(lines, axis=-1, keepdims=True))


def _fit(x: Array, y: Array, degree: int = DEGREE) -> Array:
    degree = min(degree, len(x) - 1)
    coefficients = Polynomial.fit(x, y, degree).convert().coef
    return np.pad(coefficients, (0, degree + 1 - len(coefficients)))


def _collection(scene: _Scene, history: PhaseHistory, known: Acquisition) -> dict[str, Any]:
    sent, received = ("UNKNOWN" if name == "UNSPECIFIED" else name for name in known.polarisation)
    both = "UNKNOWN" if "UNKNOWN" in (sent, received) else f"{sent}:{received}"
    lowest, highest = history.frequencies.min(), history.frequencies.max()
    return {
        "CollectionInfo": {
            "CollectorName": known.collector,
            "CoreName": known.name,
            "CollectType": "MONOSTATIC",
            "RadarMode": {"ModeType": known.mode},
            "Classification": known.classification,
        },
        "ImageCreation": {
            "Application": f"sarjit {sarjit.__version__}",
            "DateTime": datetime.now(UTC),
        },
        "Timeline": {"CollectStart": scene.start, "CollectDuration": scene.times[-1]},
        "Position": {"ARPPoly": scene.track},
        "RadarCollection": {
            "TxFrequency": {"Min": lowest, "Max": highest},
            "TxPolarization": sent,
            "RcvChannels": {
                "@size": 1,
                "ChanParameters": [{"@index": 1, "TxRcvPolarization": both}],
            },
        },
        "ImageFormation": {
            "RcvChanProc": {"NumChanProc": 1, "ChanIndex": [1]},
            "TxRcvPolarizationProc": both,
            "TStartProc": scene.times[0],
            "TEndProc": scene.times[-1],
            "TxFrequencyProc": {"MinProc": lowest, "MaxProc": highest},
        },
    }


def _formation(result: SpotlightImage) -> dict[str, Any]:
    return {
        "ImageFormAlgo": "PFA" if result.algorithm == POLAR_FORMAT else "OTHER",
        "STBeamComp": "NO",
        "ImageBeamComp": "NO",
        "AzAutofocus": "GLOBAL" if result.options.autofocus else "NO",
        "RgAutofocus": "NO",
        "Processing": [{"Type": result.algorithm, "Applied": True}],
    }


def _image(scene: _Scene, result: SpotlightImage) -> dict[str, Any]:
    geodetic = require("sarkit.wgs84", "cphd").cartesian_to_geodetic
    size = {"NumRows": scene.shape[0], "NumCols": scene.shape[1]}
    return {
        "ImageData": {
            "PixelType": "RE32F_IM32F",
            **size,
            "FirstRow": 0,
            "FirstCol": 0,
            "FullImage": size,
            "SCPPixel": scene.pixel,
        },
        "GeoData": {
            "EarthModel": "WGS_84",
            "SCP": {"ECF": scene.point, "LLH": geodetic(scene.point)},
            "ImageCorners": geodetic(scene.point + scene.corners @ scene.axes)[:, :2],
        },
        "Grid": {
            "ImagePlane": "GROUND",
            "Type": "RGAZIM" if result.algorithm == POLAR_FORMAT else "PLANE",
            "TimeCOAPoly": [[scene.middle_time]],
            "Row": _direction(scene, result, 0),
            "Col": _direction(scene, result, 1),
        },
    }


def _direction(scene: _Scene, result: SpotlightImage, axis: int) -> dict[str, Any]:
    shifts = np.zeros((1, 1)) if result.algorithm == POLAR_FORMAT else _band_shifts(scene, axis)
    at_corners = polynomial.polyval2d(scene.corners[:, 0], scene.corners[:, 1], shifts)
    half, nyquist = scene.bandwidth[axis] / 2, 0.5 / scene.spacing[axis]
    low, high = at_corners.min() - half, at_corners.max() + half
    if max(-low, high) > nyquist:
        low, high = -nyquist, nyquist
    window: Any = result.options.window
    name = "SVA" if result.options.apodise else window if isinstance(window, str) else window[0]
    return {
        "UVectECF": scene.axes[axis],
        "SS": scene.spacing[axis],
        "ImpRespWid": result.grid.resolution[1 - axis],
        "Sgn": -1,
        "ImpRespBW": scene.bandwidth[axis],
        "KCtr": scene.carrier[axis],
        "DeltaK1": low,
        "DeltaK2": high,
        "DeltaKCOAPoly": shifts,
        "WgtType": {"WindowName": name.upper()},
        "WgtFunct": unit_weights(window, WEIGHT_POINTS) * WEIGHT_POINTS,
    }


def _band_shifts(scene: _Scene, axis: int) -> Array:
    """Backprojection centres each pixel's band on that pixel's own line of sight."""
    reach = abs(scene.corners).max() + scene.spacing.max()
    places = np.mgrid[-1:1:7j, -1:1:7j].reshape(2, -1)
    looks = scene.looks(scene.middle_time, reach * places.T)
    scale = np.linalg.norm(scene.carrier) / np.linalg.norm(
        scene.looks(scene.middle_time, np.zeros(2))
    )
    basis = polynomial.polyvander2d(places[0], places[1], [2, 2])
    fitted = np.linalg.lstsq(basis, scale * looks[:, axis] - scene.carrier[axis])[0]
    return np.asarray(fitted.reshape(3, 3) / reach ** np.add.outer(range(3), range(3)))


def _polar_format(scene: _Scene) -> dict[str, Any]:
    angle = _fit(scene.times, scene.angles)
    angle[0] -= polynomial.polyval(scene.middle_time, angle)
    low, high = scene.carrier - scene.bandwidth / 2, scene.carrier + scene.bandwidth / 2
    return {
        "FPN": scene.up,
        "IPN": scene.up,
        "PolarAngRefTime": scene.middle_time,
        "PolarAngPoly": angle,
        "SpatialFreqSFPoly": _fit(scene.angles, scene.cosines, DEGREE - 1),
        "Krg1": low[0],
        "Krg2": high[0],
        "Kaz1": low[1],
        "Kaz2": high[1],
    }
