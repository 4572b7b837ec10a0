"""What the frontend hands to the dispatcher: a kernel's IR and the host code that calls it.

    program = sarjit.lowering.lower(function, arguments, keywords)
    call = program.bind(link, allocate)
    result = call(function, arguments, keywords, out)    # MISS: try another program, or lower

One function has many programs, and only their guards tell them apart, so a cache keeps a list of
them under `fingerprint(function)`. A program never misses on the call that it was lowered for.
"""

import dataclasses
import functools
import json
from collections.abc import Callable
from typing import Any, Final, Literal

from sarjit.ast_frontend.identity import KERNEL_MARKER, fingerprint

__all__ = ["ENTRY", "KERNEL_MARKER", "MISS", "Program", "fingerprint"]

ENTRY: Final = "sar_kernel"
HOST_FILE: Final = "<sarjit host program>"
MISS: Final = object()

# Every scalar travels as a Python int or float, and every tensor as an ndarray.
Kind = Literal["i64", "f64", "array"]

# launch(callback or None, *parameters) gives None, or (status, detail, detail). It raises whatever
# callback(id, address of the slots) does, or a signal's handler.
Launch = Callable[..., tuple[int, int, int] | None]

# call(function, arguments, keywords, out) gives MISS or the function's result. `out` is None or an
# array. Where that is safe it becomes the result's buffer and is returned. Otherwise it is ignored.
Call = Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any], Any], Any]


@dataclasses.dataclass(frozen=True)
class Program:
    mlir: str
    parameters: tuple[Kind, ...]  # of the machine code after its `SarCall *`: arguments, results
    host: str  # Python source that defines `call`
    signature: str  # for people
    footprint: int | None = None  # bytes of results and temporaries, if those may not fit
    makes_tables: bool = False  # whether set-up code makes an array from scalar arguments
    is_frugal: bool = False  # whether to do without arrays that only buy speed

    def bind(self, link: Callable[[], Launch], allocate: Callable[..., Any], **names: Any) -> Call:
        """The function that checks the guards, launches the kernel and builds the result.

        `link` is called once a call has passed the guards. `allocate(shape, dtype)` makes the
        arrays of large results. `names` replace those of `host_support`.
        """
        from sarjit.lowering import host_support

        def first_launch(*parameters: Any) -> Any:
            namespace["launch"] = link()
            return namespace["launch"](*parameters)

        namespace: dict[str, Any] = {**vars(host_support), "MISS": MISS, **names}
        namespace.update(launch=first_launch, allocate=allocate)
        exec(self._host_code, namespace)
        # With no cycle left, the machine code goes as soon as the call does.
        call: Call = namespace.pop("call")
        return call

    @functools.cached_property
    def _host_code(self) -> Any:
        """A call in slabs or on Dask binds its program anew."""
        return compile(self.host, HOST_FILE, "exec")

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Program":
        fields = json.loads(text)
        return cls(**{**fields, "parameters": tuple(fields["parameters"])})
