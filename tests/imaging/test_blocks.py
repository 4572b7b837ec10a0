import numpy as np
import pytest

from sarjit import imaging
from sarjit.errors import InputError
from sarjit.imaging import Radar, blocks
from tests.images import error
from tests.signals import noise

RADAR = Radar(9.6e9, 40e6, 500.0, 8e12, 2e-6, 5000.0, 150.0, 100.0)
SHAPE, KEPT = (3000, 128), 700


@pytest.fixture(scope="module")
def raw():
    """Speckle over the whole band, which is the worst case, and a target on each seam."""
    grid = imaging.image_grid(SHAPE, RADAR)
    targets = [grid.position(line, 64) for line in range(KEPT, SHAPE[0], KEPT)]
    return imaging.simulate(SHAPE, RADAR, targets) + noise(SHAPE) + np.complex64(0.5)


@pytest.mark.parametrize(
    "options",
    [{}, {"algorithm": "range-doppler", "window": "hamming", "doppler_bandwidth": 300.0}],
    ids=["plain", "weighted"],
)
def test_blocks_leave_no_seam(raw, options):
    assert len(blocks.blocks(SHAPE, KEPT, RADAR, options.get("doppler_bandwidth"))) == 5
    prepared = imaging.prepare_stripmap(raw, RADAR, gain=np.linspace(1, 2, len(raw)), **options)
    whole, joined = prepared.focus().image, prepared.focus(block_lines=KEPT).image
    worst_line = np.linalg.norm(joined - whole, axis=1).max()
    assert worst_line < 1e-3 * np.median(np.linalg.norm(whole, axis=1))
    assert error(joined, whole) < 2e-5


def test_only_a_long_strip_is_cut_by_default():
    assert blocks.default_lines((100_000, 4096), RADAR, None) is None
    kept = blocks.default_lines((10**7, 4096), RADAR, None)
    parts = blocks.blocks((10**7, 4096), kept, RADAR, None)
    assert sum(part.lines for part in parts) < 1.3 * 10**7


def test_blocks_do_not_overwrite_their_echoes(raw):
    with pytest.raises(InputError, match="out cannot be the echoes"):
        imaging.focus_stripmap(raw, RADAR, out=raw, block_lines=KEPT)
