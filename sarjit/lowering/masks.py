"""What `x[mask]` was picked from, so that `y[mask] = f(x[mask])` can be one map.

An array of picked elements has a twin of the mask's shape, which elementwise operations keep up to
date. A store through the same mask or a reduction reads the twin, and the picking is then dropped
as unused.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from sarjit.ast_frontend.arrays import Array, generate, storage_order
from sarjit.ast_frontend.control import trial
from sarjit.ast_frontend.scalars import Number, same
from sarjit.ast_frontend.stage import stage


@dataclasses.dataclass(frozen=True)
class Twin:
    mask: Array
    whole: Array  # means nothing where the mask is false

    def has_mask(self, mask: Array) -> bool:
        """`mask` must be a copy too. Copies of one array share their tensor."""
        same_tensor = self.mask.base.version is mask.base.version
        return same_tensor and self.mask.permutation == mask.permutation


def note_twin(picked: Array, twin: Twin) -> None:
    """Nothing may store to the arrays of `twin`."""
    stage().graph.block.known["twin", picked.base.version] = twin


def twin_of(value: Any) -> Twin | None:
    if not isinstance(value, Array) or value.permutation != (0,):
        return None
    twin: Twin | None = stage().graph.block.recall(("twin", value.base.version))
    return twin


def derive_twin(result: Array, function: Callable[..., Number], operands: Sequence[Any]) -> None:
    """Give `result`, which is `function` of each element, a twin if the operands have them."""
    twins = list(map(twin_of, operands))
    masks = [twin.mask for twin in twins if twin]
    arrays = [pair for pair in zip(operands, twins, strict=True) if isinstance(pair[0], Array)]
    if not masks or result.ndim != 1:
        return
    if not all(twin.has_mask(masks[0]) if twin else same(a.size, 1) for a, twin in arrays):
        return

    def element(index: Any) -> Number:
        def at(value: Any, twin: Twin | None) -> Number:
            if twin:
                return twin.whole.load(index)
            return value.load((0,) * value.ndim) if isinstance(value, Array) else value

        return function(*map(at, operands, twins))

    with trial() as attempt:
        whole = generate(masks[0].shape, result.dtype, element, storage_order(masks[0]))
    # A check would also see the elements that were not picked.
    if not any(inner.name == "sar.check" for op in attempt.block.ops for inner in op.walk()):
        attempt.keep()
        note_twin(result, Twin(masks[0], whole))
