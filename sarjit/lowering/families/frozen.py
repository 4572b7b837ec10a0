"""Distributions that hold their parameters, as `scipy.stats.norm(mean, deviation)` does."""

from typing import Any

from sarjit.ast_frontend.library import distribution_of
from sarjit.ast_frontend.protocols import kind_of
from sarjit.lowering.api import Array, CompileError, Extension, call, declare, stage
from sarjit.lowering.families.multivariate import Factored


class Frozen(Extension):
    def __init__(self, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        super().__init__()
        self._name, self._arguments, self._keywords = name, arguments, keywords

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        method = f"{self._name}.{name}"
        if method not in stage().declarations:
            remedy = "Call it outside the kernel, and pass in the result."
            raise CompileError(f"{method} is not supported on data", remedy)
        return Frozen(method, self._arguments, self._keywords)

    def __call__(self, x: Any = None, *, q: Any = None) -> Any:
        if self._name not in stage().declarations:
            raise TypeError("a frozen distribution is not callable")
        return call(self._name, q if x is None else x, *self._arguments, **self._keywords)


def _held(value: Any) -> Any:
    return value.copy() if isinstance(value, Array) else value


@declare("sarjit.frozen", spelling="")
def frozen(distribution: Any, *arguments: Any, **keywords: Any) -> Frozen:
    name = distribution_of(kind_of(distribution)) or kind_of(distribution).__name__
    return Frozen(name, tuple(map(_held, arguments)), {k: _held(v) for k, v in keywords.items()})


@declare("sarjit.thawed", composed=True, spelling="")
def thawed(real: Any) -> Any:
    """From one that the caller or set-up has made."""
    if hasattr(real, "dist"):
        return frozen(real.dist, *real.args, **real.kwds)
    if hasattr(real.cov_object, "_psd"):
        return Factored(real)
    return frozen(real._dist, real.mean, real.cov, real.cov_object.rank < real.dim)
