"""The shape of the IR, where the planner's success depends on it."""

import re

import numpy as np

from sarjit.lowering import lower

Z = np.ones((64, 32), np.complex64)


def ir(function, *arguments):
    return re.sub(r" loc\(.*", "", lower(function, arguments).mlir)


def test_a_transposed_spelling_gives_the_same_ir():
    def columns(z):
        return (np.fft.ifft(z, axis=0) * 2).sum(1)

    def transposed(z):
        return (np.fft.ifft(z.T, axis=1) * 2).sum(0)

    assert ir(columns, Z) == ir(transposed, Z) == ir(lambda z: columns(z.T), Z.T)


def test_an_imaginary_exponent_is_a_phasor():
    text = ir(lambda z, k: z * np.exp(-2j * k * z.real[:, :1] / 3 + 1j * z.imag), Z, 1.5)
    assert "sar.phasor" in text
    assert "math.exp" not in text


def test_indices_that_are_known_to_be_in_range_are_not_checked():
    def smooth(z):
        out = np.empty_like(z)
        for i in range(2, len(z) - 2):
            out[i] = z[i - 2 : i + 3].sum(0) + z[i - 1] + z[i, ::-1]
            for j in range(z.shape[1]):
                if j + i < len(z):
                    out[i, j] += z[j + i, j]
        return out[np.clip(z.real.astype(int), 0, 63), 0]

    text = ir(smooth, Z)
    assert "sar.check" not in text
    assert "?" not in text


def test_the_half_width_of_a_window_is_a_constant_but_a_trip_count_is_not():
    def box(x, w, rounds):
        out = np.zeros_like(x)
        for _ in range(rounds):
            for i in range(w, len(x) - w):
                for k in range(-w, w + 1):
                    out[i] += x[i + k]
        return out

    program = lower(box, (np.ones(64), 2, 3))
    assert program.parameters == ("array", "i64", "array")
    assert "sar.check" not in program.mlir


def test_printing_that_is_switched_off_leaves_no_trace():
    def rows(z, verbose):
        for i in range(len(z)):
            if verbose:
                print(i)
            z[i] *= 2

    assert "sar.callback" not in ir(rows, Z, False)
    assert "sar.callback" in ir(rows, Z, True)


def test_a_loop_stays_a_loop_and_carries_only_what_changes():
    def lines(z):
        out = np.zeros_like(z)
        for i in range(len(z)):
            line = np.fft.fft(z[i])
            out[i] = line
        return out

    text = ir(lines, Z)
    assert text.count("sar.fft") == 1
    assert re.search(r"\^bb0\(%\d+: i64, %\d+: tensor<64x32xcomplex<f32>>\)", text)


def test_a_short_loop_unrolls_and_zero_padding_is_a_map():
    def padded(z, taps=8):
        out = np.zeros((256, 128), z.dtype)
        out[:64, :32] = z
        for k in range(taps):
            out += k
        return out

    text = ir(padded, Z)
    assert "scf.for" not in text
    assert "sar.scatter" not in text


def test_every_op_has_a_position_and_helpers_have_call_sites():
    def helper(z):
        return z.conj()

    lines = lower(lambda z: helper(z), (Z,)).mlir.splitlines()
    assert all(__file__ in line for line in lines if " -> " in line and "func.func" not in line)
    assert any("complex.conj" in line and "callsite(" in line for line in lines)


def test_a_masked_update_and_a_masked_mean_pick_no_elements():
    def compress(z):
        power = np.abs(z)
        z[power > 1] /= np.sqrt(power[power > 1])
        return power[power < 1].mean()

    assert "?" not in ir(compress, Z)
