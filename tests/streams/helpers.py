import os
import runpy

import numpy as np

import sarjit
from sarjit.lowering.stream import tree

RANDOM_CLASSES = int(os.environ.get("SARJIT_RANDOM_CLASSES", 10))


def noise(dtype, count=300, shape=()):
    rng = np.random.default_rng(0)
    if np.dtype(dtype).kind == "i":
        return rng.integers(-3000, 3000, (count, *shape)).astype(dtype)
    values = rng.standard_normal((count, *shape, 2))
    return (values @ [1, 1j] if np.dtype(dtype).kind == "c" else values[..., 0]).astype(dtype)


def state_of(instance):
    leaves = (pair for pair in tree.walk(instance) if tree.children(pair[1]) is None)
    return {path: np.asarray(part).tolist() for path, part in leaves}


def in_blocks(method, items, cuts=(0, 1, 2, 19, 83, 83, 211)):
    return np.concatenate([sarjit.scan(method, block) for block in np.split(items, cuts)])


def random_class(source, folder):
    (folder / "random_class.py").write_text(source)
    return runpy.run_path(str(folder / "random_class.py"))["Random"]
