import numpy as np
import pytest
import scipy.ndimage

import sarjit

from ..language.agreement import agrees, random


@pytest.mark.parametrize("shape", [(90, 101), (7, 1, 9), (6, 7, 2)], ids=str)
def test_labels_under_any_structure(shape):
    kernel = sarjit.jit(lambda mask, structure: scipy.ndimage.label(mask, structure))
    for seed in range(40):
        structure = random((3,) * len(shape), seed=seed) > 0.5
        agrees(kernel, random(shape, seed=seed) > seed % 3 - 1, structure | np.flip(structure))
