"""Chooses a plan, and each sweep's lanes and strips, for the fewest cycles in the budget."""

import contextlib
import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from sarjit.ast_frontend.errors import CompileError
from sarjit.backends.hls import emitter
from sarjit.backends.hls.model import Model, Region
from sarjit.backends.hls.options import Options, Resources

# What is tried, best first. Eight complex64 samples fill a 512-bit port.
LANES, STRIPS = (8, 4, 2, 1), (64, 32, 16)
# RAMs from this depth up are UltraRAM. At 4096 none of one is wasted, and the last means never.
URAM_DEPTHS = 4096, 2048, 1024, 512, 8192, 32768, 1 << 40
# One line or table may take this share of the budget's RAM, up to LARGEST_CACHE bytes. If nothing
# fits, the share shrinks by CACHE_STEP, twice, and reads go to DRAM instead.
CACHE_SHARE, LARGEST_CACHE, CACHE_STEP = 8, 1 << 20, 8
BRAM36_BYTES, URAM_BYTES = 4096, 32768
# A sweep that would take less than this share of the cycles with one lane gets only one.
NEGLIGIBLE = 0.01
# Longer lines change the layout of ports, so they must cut the cycles to this share.
WORTHWHILE = 0.9
# Partial choices that the search keeps. All combinations of three sweeps are within it.
BEAM = 2000

Choice = tuple[int, int]  # lanes and strip


@dataclasses.dataclass(frozen=True)
class Trial:
    passes: tuple[str, ...]
    model: Model

    def sweeps(self) -> dict[int, list[Region]]:
        """The regions of each sweep of the plan, with any copies that it needs made first."""
        regions = defaultdict(list)
        for region in self.model.regions:
            regions[region.op.attributes["hls.sweep"]].append(region)
        return regions

    def cycles(self, regions: list[Region]) -> int:
        return sum(self.model.starts(region) * region.cycles for region in regions)

    def resources(self, uram_depth: int, regions: list[Region] | None = None) -> Resources:
        return self.model.resources([region.hardware for region in regions or ()], uram_depth)


class Search:
    def __init__(self, planned: str, options: Options, cache_bytes: int) -> None:
        self._planned, self._options, self._cache_bytes = planned, options, cache_bytes
        self._trials: dict[tuple[Choice, ...], Trial] = {}
        lanes = (int(options.samples_per_cycle),) if options.samples_per_cycle else LANES
        self._choices = list(
            itertools.product(lanes, (int(options.strip),) if options.strip else STRIPS)
        )

    def trial(self, choices: Sequence[Choice]) -> Trial:
        key = tuple(choices[:1] if len(set(choices)) == 1 else choices)
        if key not in self._trials:
            lanes, strips = zip(*key, strict=True)
            passes = (
                emitter.option(
                    "hls-stage", lanes=lanes, strips=strips, cache_bytes=self._cache_bytes
                ),
                emitter.option("hls-build-dataflow", cache_bytes=self._cache_bytes),
            )
            netlist = emitter.emit(self._planned, *passes).netlist
            self._trials[key] = Trial(passes, Model(netlist, self._options.clock))
        return self._trials[key]

    def smallest(self) -> Trial:
        return self.trial(self._choices[-1:])

    def run(self) -> tuple[Trial, int] | None:
        """The best design that fits, and its shallowest UltraRAM."""
        widest = self._choices[0]
        first = self.trial([widest])
        sweeps = first.sweeps()
        candidates = [[widest] for _ in range(max(sweeps, default=0) + 1)]
        weighty = [
            number
            for number, regions in sweeps.items()
            if first.cycles(regions) * widest[0] >= NEGLIGIBLE * first.model.cycles
        ]
        for number in sweeps.keys() - weighty:
            candidates[number] = [(1, widest[1])]
        trial = self.trial([choices[0] for choices in candidates])
        # With fewer lanes, an FFT might do without Bluestein's algorithm.
        is_direct = all(
            op.attributes["name"] != "fft_chirp" for op in trial.model.netlist.ops("hls.leaf")
        )
        if (depth := self._fitting_depth(trial)) and is_direct:
            return trial, depth

        for number in weighty:
            candidates[number] = [c for c in self._choices if c[1] == widest[1] or not depth]
        order = sorted(sweeps, key=lambda number: -first.cycles(sweeps[number]))
        found = [self._best(candidates, order, trial, depth) for depth in URAM_DEPTHS]
        for _, choices in sorted(each for each in found if each):
            if depth := self._fitting_depth(trial := self.trial(choices)):
                return trial, depth
        depth = self._fitting_depth(self.smallest())
        return (self.smallest(), depth) if depth else None

    def _fitting_depth(self, trial: Trial) -> int | None:
        limits = self._options.limits()
        return next(
            (d for d in URAM_DEPTHS if np.all(np.less_equal(trial.resources(d), limits))), None
        )

    def _best(
        self, candidates: list[list[Choice]], order: list[int], base: Trial, uram_depth: int
    ) -> tuple[float, list[Choice]] | None:
        """Sweeps are independent, so each is costed from designs in which all make one choice."""
        costs = []
        for number in order:
            trials = (
                [self.trial([c]) for c in candidates[number]]
                if len(candidates[number]) > 1
                else [base]
            )
            parts = [(trial, trial.sweeps()[number]) for trial in trials]
            costs.append(np.array([(t.cycles(r), *t.resources(uram_depth, r)) for t, r in parts]))
        shared = base.model.resources([base.model.shared], uram_depth)
        room = np.subtract(self._options.limits(), shared) - sum(
            c[:, 1:].min(axis=0) for c in costs
        )
        states, picks = np.zeros((1, 4)), np.zeros((1, 0), int)
        for cost in costs:
            room = room + cost[:, 1:].min(axis=0)
            extended = (states[:, None] + cost).reshape(-1, 4)
            fitting = np.flatnonzero((extended[:, 1:] <= room).all(axis=1))
            kept = fitting[np.lexsort(extended[fitting].T[[1, 2, 3, 0]])[:BEAM]]
            states, picks = (
                extended[kept],
                np.column_stack([picks[kept // len(cost)], kept % len(cost)]),
            )
        if not len(states):
            return None
        chosen = dict(zip(order, picks[0], strict=True))
        return states[0, 0], [each[chosen.get(k, 0)] for k, each in enumerate(candidates)]


def fit(mlir: str, options: Options) -> emitter.Emitted:
    """The design for a kernel's IR, or a `CompileError` that names what does not fit."""
    passes = "--hls-plan", "--mlir-print-debuginfo"
    planned = emitter.run(mlir, *passes)
    trial, uram_depth = _fit_plan(planned, options)
    with contextlib.suppress(CompileError):
        if (lengthened := emitter.run(mlir, "--hls-lengthen-lines", *passes)) != planned:
            other, depth = _fit_plan(lengthened, options)
            if other.model.cycles < WORTHWHILE * trial.model.cycles:
                planned, trial, uram_depth = lengthened, other, depth
    return emitter.emit(planned, *trial.passes, uram_depth=uram_depth, **trial.model.settings())


def _fit_plan(planned: str, options: Options) -> tuple[Trial, int]:
    limits = options.limits()
    memory = int(limits.bram36 * BRAM36_BYTES + limits.uram * URAM_BYTES)
    largest = max(min(memory // CACHE_SHARE, LARGEST_CACHE), CACHE_STEP**2)
    searches = [Search(planned, options, largest // CACHE_STEP**step) for step in range(3)]
    if found := next(filter(None, map(Search.run, searches)), None):
        return found
    raise _over_budget(searches[0].smallest(), options)


def _over_budget(trial: Trial, options: Options) -> Exception:
    limits = options.limits()

    def excess(used: Resources) -> list[float]:
        return [(need - limit) / (limit + 1) for need, limit in zip(used, limits, strict=True)]

    depth = min(
        URAM_DEPTHS, key=lambda depth: sum(max(e, 0) for e in excess(trial.resources(depth)))
    )
    used = trial.resources(depth)
    worst = int(np.argmax(excess(used)))
    name, netlist = Resources._fields[worst], trial.model.netlist
    heaviest = max(
        trial.model.regions, key=lambda r: trial.resources(depth, [r])[worst], default=None
    )
    problem = f"it is over budget: it needs {used[worst]:g} {name} (modelled) of {limits[worst]:g}"
    if heaviest:
        problem += f", {trial.resources(depth, [heaviest])[worst]:g} of them in this sweep"
    remedies = ["raise budget", "choose a larger part"]
    remedies += ["use float32 or fewer taps" if name == "dsp" else "use shorter lines"]
    remedies += [f"lower {key}" for key in ("samples_per_cycle", "strip") if getattr(options, key)]
    remedies += ["use another interface"] * (options.interface == "memory" and name != "dsp")
    position = netlist.positions[(heaviest.op if heaviest else netlist.top).position]
    return emitter.refusal(problem, f"To make it fit, {', or '.join(remedies)}.", position)
