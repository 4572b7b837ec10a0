"""From a NumPy function to `sar` IR, with one declaration for each supported library function."""

from collections.abc import Callable, Mapping
from typing import Any

from sarjit.lowering.program import Program


def lower(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    keywords: Mapping[str, Any] | None = None,
) -> Program:
    """Compile `function` for calls like this one, or raise `CompileError`."""
    # Imported late, so that loading a cached program does not pay for the frontend.
    from sarjit.lowering.driver import build_program

    return build_program(function, arguments, dict(keywords or {}))
