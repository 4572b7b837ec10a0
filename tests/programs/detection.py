"""Constant-false-alarm-rate detectors, in loops and with lists of hits."""

import itertools

import numpy as np


def ca_cfar(x, num_train, num_guard, rate_fa):
    half_train = round(num_train / 2)
    half_guard = round(num_guard / 2)
    side = half_train + half_guard
    alpha = num_train * (rate_fa ** (-1 / num_train) - 1)
    hits = []
    for i in range(side, x.size - side):
        if i != i - side + np.argmax(x[i - side : i + side + 1]):
            continue
        noise = np.sum(x[i - side : i + side + 1]) - np.sum(x[i - half_guard : i + half_guard + 1])
        if x[i] > alpha * noise / num_train:
            hits.append(i)
    return np.array(hits, dtype=int)


def os_cfar_2d(rd, guard=(1, 1), train=(2, 3), rank=0.75, scale=4.0):
    gr, gd = guard
    hr, hd = gr + train[0], gd + train[1]
    mask = np.ones((2 * hr + 1, 2 * hd + 1), dtype=bool)
    mask[hr - gr : hr + gr + 1, hd - gd : hd + gd + 1] = False
    k = int(rank * mask.sum())
    padded = np.pad(rd, ((hr, hr), (hd, hd)), mode="wrap")
    threshold = np.full_like(rd, np.nan)
    detections = []
    for r, d in itertools.product(range(rd.shape[0]), range(rd.shape[1])):
        cells = padded[r : r + 2 * hr + 1, d : d + 2 * hd + 1][mask]
        cells.sort()
        threshold[r, d] = scale * cells[k]
        if rd[r, d] > threshold[r, d]:
            detections.append((r, d, rd[r, d]))
    print(f"{len(detections)} detections")
    return threshold, np.array(detections)


def greatest_of(x, guard, train, bias, method="greatest"):
    out = np.zeros_like(x)
    for centre in range(len(x)):
        lower = x[max(centre - guard - train, 0) : max(centre - guard, 0)]
        upper = x[centre + guard + 1 : centre + guard + train + 1]
        lower_mean = np.mean(lower) if len(lower) else 0
        upper_mean = np.mean(upper) if upper.size > 0 else 0
        if method == "greatest":
            level = max(lower_mean, upper_mean)
        elif method == "smallest":
            level = min(lower_mean, upper_mean)
        else:
            raise NotImplementedError("no method " + method)
        out[centre] = level * bias
    return out, np.argwhere(x > out).ravel()


def group_peaks(power, threshold):
    rows, cols = np.where(power > threshold)
    kept = np.zeros(power.shape, np.uint8)
    best = None
    for r, c in zip(rows, cols, strict=True):
        is_peak = True
        for dr, dc in [(-1, 0), (1, 0), (0, -1), (0, 1)]:
            if 0 <= r + dr < power.shape[0] and 0 <= c + dc < power.shape[1]:  # noqa: SIM102
                if power[r + dr][c + dc] > power[r][c]:
                    is_peak = False
                    break
        kept[r, c] = is_peak
        if is_peak and (best is None or power[r, c] > best):
            best = power[r, c]
    if best is None:
        return kept, 0.0
    return kept, best
