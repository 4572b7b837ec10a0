import numpy as np
import pytest
from scipy import ndimage

import sarjit

from ..language.agreement import agrees, raises_alike, random

IMAGE = random((23, 31))
LABELS = random((23, 31), "i4", seed=1)  # from -9 to 9


@sarjit.jit
def statistics(image, labels, index):
    return (
        ndimage.sum_labels(image, labels, index),
        ndimage.mean(image, labels, index),
        ndimage.standard_deviation(image, labels, index),
        ndimage.minimum(image, labels, index),
        ndimage.maximum(image, labels, index),
        ndimage.center_of_mass(abs(image) + 1, labels, index),
    )


def test_any_labels_may_be_asked_for_in_any_order():
    index = np.array([7, 0, 12, 3, 7, -2])
    for labels, wanted in (abs(LABELS), index), (LABELS, index), (LABELS * 10**8, index * 10**8):
        agrees(statistics, IMAGE, labels, wanted)


def test_nan_is_the_greatest_value_of_its_own_region_only():
    image = np.where((LABELS == 3) | (IMAGE > 2), np.nan, IMAGE)
    agrees(statistics, image, LABELS, np.arange(1, 7))


@pytest.mark.parametrize(
    "arguments",
    [
        (IMAGE, LABELS, None),
        (IMAGE, LABELS, 4),
        (IMAGE, None, None),
        (LABELS.astype("i1"), abs(LABELS).astype("u1"), [2, 300, 1]),
        (IMAGE, LABELS / 2, [0.5, 2.0, 0.7]),
        (IMAGE[:, :1], LABELS > 0, np.array([1, 0])),
    ],
)
def test_other_types_and_a_single_region(arguments):
    agrees(statistics, *arguments)


def test_detections_are_measured_in_their_boxes():
    @sarjit.jit
    def detect(image, threshold):
        labels, count = ndimage.label(image > threshold)
        boxes, found = ndimage.find_objects(labels), []
        for number, box in enumerate(boxes, 1):
            rows, columns = box
            peak = image[box][labels[box] == number].max()
            found.append((rows.start, columns.stop - columns.start, peak))
        numbers = range(1, count + 1)
        areas = ndimage.sum(image > threshold, labels, numbers)
        return found, len(boxes), areas, ndimage.center_of_mass(image, labels, numbers)

    for threshold in 0.0, 1.5, 9.0:
        agrees(detect, IMAGE, threshold)


@pytest.mark.parametrize("shape", [(40,), (5, 6), (3, 4, 2)], ids=str)
def test_an_absent_label_has_no_box(shape):
    @sarjit.jit
    def boxes(labels, most):
        found = ndimage.find_objects(labels, most)
        return found, [labels[box].size for box in found if box is not None]

    labels = 2 * random(shape, "i2")
    for case in (labels, 0), (labels, 5), (labels, 30), (-abs(labels), 0):
        assert boxes(*case) == boxes.py_func(*case)


def test_one_box_may_be_returned():
    kernel = sarjit.jit(lambda labels: ndimage.find_objects(labels)[-2])
    for labels in LABELS, 2 * LABELS:
        assert kernel(labels) == kernel.py_func(labels)


def test_extremes_of_complex_set_up_values_are_left_to_scipy():
    def peaks(x):
        return x + ndimage.maximum(np.arange(len(x)) * 1j, np.arange(len(x)) % 2, [0, 1]).sum()

    np.testing.assert_array_equal(sarjit.jit(peaks)(np.ones(6)), peaks(np.ones(6)), strict=True)


def test_faults_are_scipys():
    raises_alike(lambda labels: ndimage.find_objects(labels)[0][0].start, np.array([0, 2]))
    raises_alike(lambda labels: ndimage.find_objects(labels), IMAGE)
    raises_alike(lambda x, labels: ndimage.maximum(x, labels, 99), IMAGE, LABELS)
    raises_alike(lambda x, labels: ndimage.sum_labels(1j * x, labels, [1]), IMAGE, LABELS)
    raises_alike(lambda x, labels: ndimage.mean(x[1:], labels, [1]), IMAGE, LABELS)
