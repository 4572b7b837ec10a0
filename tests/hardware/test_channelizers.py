"""Each design is lowered once for both targets, since that takes longer than simulating it."""

import re

import numpy as np
import pytest

from sarjit import streaming
from sarjit.backends import hls_streams, verilog
from sarjit.stateful import design_of
from tests.hardware import designs
from tests.streams.test_streaming import amd_case, direct_channelizer


def check_both_targets(kernel, x, y, folder):
    design = design_of(kernel.step, x[:4])
    cpp, rtl = hls_streams.emit(design, folder), verilog.emit(design, folder)
    assert np.array_equal(cpp.csim(x), y)
    assert designs.check_stream(rtl, x, y) == len(x) + sum(rtl.latency.values())
    return cpp.source, rtl.source


def test_amds_vectors(tmp_path):
    # The chain has all three stages, which `tests/streams` compares one by one.
    kernel, x, y = amd_case("chain")
    cpp, rtl = check_both_targets(kernel, x, y, tmp_path)
    streams = [*(f"x{k}" for k in range(x.shape[1])), *(f"y{k}" for k in range(8))]
    assert re.findall(r"hls::stream<sar::Word<int16_t, 8>> &(\w\d)_", cpp) == streams
    top = rtl.rpartition("\nmodule ")[2].partition(");")[0]
    assert re.findall(r"\[127:0\] (\w\d)_tdata", top) == streams


@pytest.mark.parametrize(("channels", "ratio"), [(8, (4, 3)), (16, 1)])
def test_against_the_direct_formula(tmp_path, channels, ratio):
    taps = designs.integers(channels * 2) // 8
    bank = streaming.Channelizer(taps, channels, ratio)
    x = designs.integers(30, bank.hop, 2)
    y = np.int16([*direct_channelizer(x.reshape(-1, 2), taps, channels, bank.hop)])
    check_both_targets(bank, x, y, tmp_path)
