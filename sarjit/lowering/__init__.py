"""From a NumPy function to `sar` IR, with one declaration for each supported library function."""

import contextlib
import contextvars
import gc
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from sarjit.lowering.program import Program

# For the few declarations whose best form on a CPU costs more in hardware.
FOR_HARDWARE = contextvars.ContextVar("for_hardware", default=False)


def lower(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    keywords: Mapping[str, Any] | None = None,
    for_hardware: bool = False,
    stops_at: Exception | None = None,
) -> Program:
    """Compile `function` for calls like this one, or raise `CompileError`.

    `stops_at` is one that an earlier attempt raised. The program then runs up to that fault.
    """
    with _without_collections():
        # Imported late, so that loading a cached program does not pay for the frontend.
        from sarjit.lowering.driver import build_program

        token = FOR_HARDWARE.set(for_hardware)
        try:
            fault = str(stops_at) if stops_at else None
            return build_program(function, arguments, dict(keywords or {}), fault)
        finally:
            FOR_HARDWARE.reset(token)


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """Nearly all that the frontend makes is kept, so a search for cycles only wastes time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
