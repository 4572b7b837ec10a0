"""Kinds of program that can be made any length: for each, the statements of step `k`."""

import runpy

import numpy as np

HEAD = """\
import numpy as np
import scipy.ndimage


def mix(x, c):
    return np.sqrt(x * x + c)


def focus(x, c):
    return mix(mix(x, c)[::-1], c + 1)


def f(x, z, p, *more):
    t, s, n, parts = np.arange(len(x)) / 7, x[0, 0], int(x[0, 1]), []
"""

STEPS = {
    "ffts": "z = np.fft.fft(z, axis={k} % 2) * np.exp(1j * {k} * t[:, None] * t).astype('F')",
    "row_ffts": "z = np.fft.ifft(np.fft.fft(z) * z[{k} % 8])",
    "fft_pairs": "z = np.fft.ifft2(np.fft.fft2(z) * np.float32({k}))",
    "elementwise": "x = x * {k}.5 + 1",
    "functions": "x = np.sin(x) + {k}",
    "diamonds": "x = (x + {k}) * (x - 1) + x",
    "shifts": "x = np.roll(x, {k}, {k} % 2) + 1",
    "transposes": "x = x.T + x * {k}",
    "slice_stores": "x[{k} % 8 : {k} % 8 + 3, 1:] += x[{k} % 5, 1:]",
    "element_stores": "x[{k} % 16, {k} // 16 % 16] = x[{k} % 7, 3] + {k}",
    "reductions": "x = x - x.mean(axis={k} % 2, keepdims=True) * {k}",
    "totals": "s += (x * x + {k}).max()",
    "scans": "x = np.cumsum(x, {k} % 2) / {k}",
    "stencils": "x[1:-1, 1:-1] = (x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:] + x[1:-1, :-2]) / {k}",
    "filters": "x = scipy.ndimage.uniform_filter(x, 3) + {k}",
    "scalars": "s = s * s / {k} + 1",
    "scalar_ifs": "if s > x[{k} % 16, 0]:\n    s = s / {k} + 1",
    "array_ifs": "if x[{k} % 16, 0] > 0:\n    x = x * 2 - {k}",
    "set_up_ifs": "if p > {k}:\n    if p < 2 * {k}:\n        x = x * 2 - {k}",
    "checks": "s += x[int(s) + {k}, 1]",
    "helpers": "x = focus(x, {k})",
    "row_loops": "for i in range(len(x)):\n    x[i] = x[i] * {k} + x[i, 0]",
    "recurrences": "for i in range(1, len(x)):\n    x[i] += x[i - 1] / {k}",
    "element_loops": "for i in range(len(x)):\n    for j in range(len(x)):\n        x[i, j] *= {k}",
    "whiles": "while s > {k}:\n    s /= 2",
    "unrolled": "for i in range(4):\n    x = x * t[i].astype('f') + {k}",
    "stacks": "parts.append(x[{k} % 16] * {k})",
    "concatenates": "x = np.concatenate([x[1:], x[:1] * {k}])",
    "masks": "s += x[x > {k}].sum()",
    "arguments": "x = x + more[{k} - 1]",
    "results": "parts.append(x * {k})",
    "sorts": "x = np.sort(x, {k} % 2) * -{k}",
    "interpolations": "t = np.interp(t + {k}, np.arange(len(t)), t)",
    "integers": "n = n + int(x[{k} % 16, {k} // 16 % 16]) * {k}",
    "variables": "v{k} = s * {k}\nif s > v{k}:\n    s += v{k}",
    "loop_variables": "v{k} = x[{k} % 16]\nfor i in range(n):\n    s = s / 2 + v{k}[i]",
    "filled_lists": "for i in range(n):\n    parts.append(s * {k})",
    "dynamic_sizes": "t = np.cumsum(t[t > 0] if {k} == 1 else t) / {k}",
    "prints": "print(s * {k})",
    "branches": "parts.append(np.fft.fft(z * {k}).real.sum(0))",
    "sums": "parts.append(np.roll(x, {k}, 1) * {k})",
    "stores_to_arguments": "more[{k} - 1][:] = s",
    "neighbours": "x = np.roll(x, 1, 0) + np.roll(x, -1, 0) * {k}",
    "pads": "x = np.pad(x, 1, mode='edge')[2:, :-2] + {k}",
    "reshapes": "x = x.T.reshape(-1, 8)[::-1].reshape(x.shape)",
    "choices": "x = np.where(x > {k}, x / 2, np.maximum(x, -{k}))",
    "gathers": "x = x[x[0].astype(int) % 16] + {k}",
    "body_of_rows": "    x[i] = np.cumsum(x[i] * {k})[::-1]",
    "body_of_pixels": "        x[i, j] += {k} if x[i, j] > z[j, i].real else 1",
    "body_of_recurrence": "        x[i, j] = x[i, j - 1] * x[i, j] + {k}",
    "products": "x = x @ x / {k}",
}
ROWS = "for i in range(len(x)):"
PIXELS = ROWS, "    for j in range(len(x)):"
OPENINGS = {"body_of_rows": [ROWS], "body_of_pixels": PIXELS, "body_of_recurrence": PIXELS}
ENDINGS = {
    "stacks": "np.concatenate(parts)",
    "results": "tuple(parts)",
    "filled_lists": "np.array(parts)",
    "branches": "np.stack(parts)",
    "sums": "sum(parts)",
}


def long_program(kind, steps, side, folder):
    """The function, and arguments for it whose arrays are `side` square."""
    body = "\n".join(STEPS[kind].format(k=k + 1) for k in range(steps))
    ending = ENDINGS.get(kind, "x, z, s, t, n")
    lines = [*OPENINGS.get(kind, ()), *body.splitlines(), f"return {ending}"]
    script = folder / f"{kind}_{steps}.py"
    script.write_text(HEAD + "".join(f"    {line}\n" for line in lines))
    more = [np.ones((side, side), "f") for _ in range(steps)] if "arguments" in kind else []
    arguments = np.ones((side, side), "f"), np.ones((side, side), "F"), 0.5, *more
    return runpy.run_path(script)["f"], arguments
