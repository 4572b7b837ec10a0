"""Measurements of labelled regions, beside SciPy's."""

import numpy as np
import pytest
from scipy import ndimage

import sarjit

SHAPES = {"small": (45, 50), "large": (1000, 1501)}
THRESHOLDS = {"sparse": 2.5, "dense": 0.0}


def boxes(image, labels, index):
    return sum(rows.stop - rows.start for rows, _ in ndimage.find_objects(labels))


def sums(image, labels, index):
    return ndimage.sum_labels(image, labels, index)


def peaks(image, labels, index):
    return ndimage.maximum(image, labels, index)


def centres(image, labels, index):
    return np.array(ndimage.center_of_mass(image, labels, index))


@pytest.mark.parametrize("who", ["scipy", "sarjit"])
@pytest.mark.parametrize("function", [boxes, sums, peaks, centres])
@pytest.mark.parametrize("cover", THRESHOLDS)
@pytest.mark.parametrize("extent", SHAPES)
def test_regions(extent, cover, function, who, measure):
    image = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPES[extent]), 1)
    image = (image / image.std()).astype(np.float32)
    labels, count = ndimage.label(image > THRESHOLDS[cover])
    arguments = image, labels, np.arange(1, count + 1)
    run = sarjit.jit(function) if who == "sarjit" else function
    result = measure(f"{function.__name__}, {extent}, {cover}", who, lambda: run(*arguments))
    np.testing.assert_allclose(result, function(*arguments), 1e-12)
