"""Measures of a focused image."""

import numpy as np


def error(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    return abs(actual - expected).max() / abs(expected).max()


def peak(image):
    return np.unravel_index(abs(image).argmax(), image.shape)
