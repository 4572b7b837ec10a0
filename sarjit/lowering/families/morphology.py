"""The morphology of `scipy.ndimage`, most of it as minimum and maximum filters."""

import functools
from typing import Any

import numpy as np

from sarjit.lowering.api import CompileError, as_array, axes_of, call, declare, require_option
from sarjit.lowering.families.image_filters import for_each
from sarjit.lowering.families.regions import label


@declare("sarjit.morph_once", spelling="")
def morph_once(image: Any, structure: Any, border_value: Any, origin: Any, dilates: bool) -> Any:
    name, origin = "minimum", for_each(origin, structure.ndim)
    if dilates:
        pairs = zip(structure.shape, origin, strict=True)
        name, origin = "maximum", [n % 2 - 1 - shift for n, shift in pairs]
        structure = call("numpy.flip", structure)
    edges = {"mode": "constant", "cval": border_value != 0, "origin": origin}
    return call(f"scipy.ndimage.{name}_filter", image, footprint=structure, **edges)


def _morph(
    dilates: bool, input: Any, structure: Any, iterations: Any, mask: Any, *edges: Any
) -> Any:
    image = np.asarray(input) != 0
    if structure is None:
        if dilates and mask is not None and not np.any(edges[1]) and iterations < 1:
            return propagation(image, None, mask, border_value=edges[0])
        structure = np.abs(np.indices((3,) * image.ndim) - 1).sum(axis=0) <= 1
    structure = np.asarray(structure) != 0
    if mask is not None and np.shape(mask) != image.shape:
        raise RuntimeError("mask and input must have equal sizes")

    def once(before: Any) -> Any:
        after = morph_once(before, structure, edges[0], edges[1], dilates)
        return after if mask is None else np.where(mask, after, before)

    for _ in range(iterations):
        image = once(image)
    changes = bool(iterations < 1)
    while changes:
        after = once(image)
        image, changes = after, not np.array_equal(after, image)
    return image


def _declare_binary(name: str, *dilations: bool) -> None:
    @declare(f"scipy.ndimage.binary_{name}", composed=True)
    def morphed(
        input: Any, structure: Any = None, iterations: Any = 1, *, mask: Any = None,
        border_value: Any = 0, origin: Any = 0,
    ) -> Any:  # fmt: skip
        """The `structure` must not be all zero."""
        for dilates in dilations:
            input = _morph(dilates, input, structure, iterations, mask, border_value, origin)
        return input


_declare_binary("erosion", False)
_declare_binary("dilation", True)
_declare_binary("opening", False, True)
_declare_binary("closing", True, False)


@declare("scipy.ndimage.binary_fill_holes", composed=True)
def fill_holes(input: Any, structure: Any = None) -> Any:
    """A hole is a region of the background that does not reach the edge. The `structure` is as in
    `binary_propagation`."""
    background = np.asarray(input) == 0
    if structure is not None or background.ndim == 1:
        return ~propagation(np.zeros_like(background), structure, background, border_value=1)
    regions = label(np.pad(background, 1, constant_values=True))[0]
    return regions[(slice(1, -1),) * regions.ndim] != 1


@declare("scipy.ndimage.binary_propagation", composed=True)
def propagation(
    input: Any, structure: Any = None, mask: Any = None, *, border_value: Any = 0
) -> Any:
    """With a `structure` that `label` takes, and that holds its centre."""
    seeds = np.asarray(input) != 0
    allowed = np.ones_like(seeds) if mask is None else np.asarray(mask) != 0
    if allowed.shape != seeds.shape:
        raise RuntimeError("mask and input must have equal sizes")
    regions, count = label(allowed, structure)
    if structure is not None and not np.asarray(structure)[(1,) * seeds.ndim]:
        raise ValueError("in a kernel, the structure must hold its centre")
    # The limit is spelled out for hardware, which sizes its memories by it.
    is_reached = np.zeros(min(count, seeds.size) + 1, bool)
    is_reached[regions[_morph(True, seeds, structure, 1, None, border_value, 0) & allowed]] = True
    return seeds | is_reached[regions]


def _grey(
    dilates: bool, input: Any, size: Any = None, footprint: Any = None, **options: Any
) -> Any:
    """With no `structure`. Takes `mode` and `cval`."""
    a = as_array(input)
    require_option("origin", options.pop("origin", 0), 0)
    if options.pop("structure", None) is not None:
        raise CompileError("a `structure` is not supported here", "Give a size or a footprint.")
    if not dilates:
        return call("scipy.ndimage.minimum_filter", a, size, footprint, **options)
    if footprint is None:
        extents = for_each(1 if size is None else size, len(axes_of(options.get("axes"), a.ndim)))
    else:
        footprint = call("numpy.flip", footprint)
        extents = footprint.shape
    origin = [n % 2 - 1 for n in extents]
    return call("scipy.ndimage.maximum_filter", a, size, footprint, origin=origin, **options)


def _grey_pair(
    closes: bool, input: Any, size: Any = None, footprint: Any = None, **options: Any
) -> Any:
    """With no `structure`. Takes `mode` and `cval`."""
    return _grey(
        not closes, _grey(closes, input, size, footprint, **options), size, footprint, **options
    )


def _top_hat(
    is_black: bool, input: Any, size: Any = None, footprint: Any = None, **options: Any
) -> Any:
    """With no `structure`. Takes `mode` and `cval`."""
    a, smooth = as_array(input), _grey_pair(is_black, input, size, footprint, **options)
    if a.dtype.kind == "b":
        return a ^ smooth
    return smooth - a if is_black else a - smooth


@declare("scipy.ndimage.morphological_gradient")
def _gradient(input: Any, size: Any = None, footprint: Any = None, **options: Any) -> Any:
    """With no `structure`. Takes `mode` and `cval`."""
    high, low = (_grey(dilates, input, size, footprint, **options) for dilates in (True, False))
    return high - low


declare("scipy.ndimage.white_tophat")(functools.partial(_top_hat, False))
declare("scipy.ndimage.black_tophat")(functools.partial(_top_hat, True))
declare("scipy.ndimage.grey_erosion")(functools.partial(_grey, False))
declare("scipy.ndimage.grey_dilation")(functools.partial(_grey, True))
declare("scipy.ndimage.grey_opening")(functools.partial(_grey_pair, False))
declare("scipy.ndimage.grey_closing")(functools.partial(_grey_pair, True))
