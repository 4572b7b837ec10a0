"""From raw files to a focused image on disk."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import sarjit
from sarjit import imaging
from sarjit.errors import InputError
from sarjit.extras import require
from sarjit.imaging import PhaseHistory, Radar
from sarjit.imaging.blocks import default_lines
from sarjit.io import cluster, formats, margins, outputs, sicd, writers
from sarjit.io.description import known_parameters, missing_parameters, provenance
from sarjit.io.echoes import Echoes
from sarjit.io.parameters import (
    SIDECAR_VERSION,
    SPOTLIGHT_ALGORITHMS,
    STRIPMAP_ALGORITHMS,
    Parameters,
    Source,
    is_sidecar,
    load,
)
from sarjit.io.sources import Paths, as_paths
from sarjit.io.tables import table
from sarjit.scaling import room
from sarjit.typing import Array

OUTPUT_FORMATS = {
    **{".npy": "npy", ".tif": "tiff", ".tiff": "tiff", ".png": "png", ".zarr": "zarr"},
    **{".sicd": "sicd", ".nitf": "sicd", ".ntf": "sicd"},
}
LIBRARIES = {"tiff": ("tifffile", "io"), "zarr": ("zarr", "zarr")}
# The outputs that have a sidecar. An image can be focused into one, so they are written first.
RASTER_FORMATS = "npy", "tiff", "zarr"
# A job holds about this many times its echoes, if it is all done in memory.
RASTERS_HELD = 4


class Result(NamedTuple):
    image: Array  # complex, [azimuth or cross-range, range]
    sidecar: dict[str, Any]  # the grid and every parameter used


class _Formed(NamedTuple):
    image: writers.Image
    spacing: tuple[float, float]  # m
    sidecar: dict[str, Any]
    write_sicd: outputs.Writer | None = None


def focus(
    inputs: Paths,
    output: Paths = (),
    params: Source = None,
    algorithm: str | None = None,
    progress: Callable[[str], None] = lambda stage: None,
    *,
    memory_limit: int | str | None = None,
    scheduler: str | None = None,
    block_lines: int | None = None,
    keep: bool = True,
) -> Result:
    """Read the inputs, focus them as one, and write each output in the format of its suffix.

    `params` is a TOML or JSON file, a mapping or a `Radar`, and takes precedence over what the
    inputs say. `progress` is told of each stage. After any error, no file has changed.
    `memory_limit` is for the whole process, and `scheduler` is the address of a Dask cluster.
    Unless `keep`, a lone .npy or .tif takes over the image's memory, and the result maps that file.
    """
    sources, targets = as_paths(inputs), as_paths(output)
    parameters = load(params) | load({"algorithm": algorithm, "block_lines": block_lines})
    kinds = _output_formats(targets)
    protected = [*sources, *(value for value in parameters.values() if isinstance(value, Path))]
    # A sidecar may be replaced by that of the same job run again, which keeps its values.
    if isinstance(params, str | os.PathLike) and not is_sidecar(Path(params)):
        protected.append(Path(params))
    outputs.check(list(kinds), protected)

    with room.process_limit(memory_limit), cluster.connected(scheduler):
        return _run(sources, kinds, parameters, progress, scheduler is not None, keep)


def _run(
    sources: list[Path],
    kinds: dict[Path, str],
    parameters: Parameters,
    progress: Callable[[str], None],
    on_cluster: bool,
    keep: bool,
) -> Result:
    progress("reading")
    # Workers have other working directories.
    data = formats.read([p.resolve() for p in sources] if on_cluster else sources, parameters)
    if "sicd" in kinds.values():
        if isinstance(data, Echoes):
            raise InputError("SICD can be written only for CPHD input: use .npy, .tif or .png")
        sicd.require_geolocation(data)
    if isinstance(data, Echoes):
        for path in (path for path, kind in kinds.items() if kind in RASTER_FORMATS):
            outputs.check_space(path, math.prod(data.lines.shape) * data.lines.dtype.itemsize)
        formed = _stripmap(data, parameters, progress, on_cluster)
    elif on_cluster:
        raise InputError("a scheduler can be used only for stripmap echoes")
    else:
        formed = _spotlight(data, parameters, progress)

    about = {"software": f"sarjit {sarjit.__version__}", "inputs": [p.resolve() for p in sources]}
    sidecar = writers.plain(
        {"sidecar_version": SIDECAR_VERSION, **about, "shape": formed.image.shape, **formed.sidecar}
    )
    if formed.image.formed is not None:
        progress("writing")
    # The page cache then reuses the pages of the chain's planes. Untouched ones can be much slower.
    sarjit.release_memory()
    formats_used = [kind for kind in kinds.values() if kind != "sidecar"]
    formed.image.is_spent = not keep and formats_used in (["npy"], ["tiff"])
    order = sorted(kinds, key=lambda path: (kinds[path] not in RASTER_FORMATS, kinds[path]))
    outputs.write_all({path: _writer(kinds[path], formed, sidecar) for path in order})
    if not isinstance(image := formed.image.pixels(), np.ndarray):
        image = require("zarr", "zarr").open_array(order[0], mode="r")  # where its draft has gone
    return Result(image, sidecar)


def _stripmap(
    echoes: Echoes,
    given: Parameters,
    progress: Callable[[str], None],
    on_cluster: bool,
) -> _Formed:
    known: Parameters = {"algorithm": STRIPMAP_ALGORITHMS[0]} | known_parameters(echoes, given)
    _require_algorithm(known, STRIPMAP_ALGORITHMS, "stripmap echoes")
    if missing := missing_parameters(known):
        plural = "s are" if len(missing) > 1 else " is"
        remedy = "see --params, or params= in Python"
        raise InputError(f"the parameter{plural} missing: {', '.join(missing)} ({remedy})")
    radar = Radar(**{key: known[key] for key in Radar._fields if key in known})
    imaging.check_radar(radar)
    lines = echoes.lines
    is_large = RASTERS_HELD * math.prod(lines.shape) * lines.dtype.itemsize > room.default_limit()
    raw: Any = lines if on_cluster or (is_large and lines.chunk) else lines[:]

    progress("estimating")
    prepared = imaging.prepare_stripmap(
        raw,
        radar,
        known["algorithm"],
        pulse_times=echoes.times,
        gain=None if echoes.attenuation is None else 10 ** (echoes.attenuation / 20),
        window=known.get("window"),
        doppler_bandwidth=known.get("doppler_bandwidth"),
        # The sidecar has the refined velocity, and must not ask for it to be refined again.
        refine=known.pop("refine_velocity", False),
    )
    progress(f"focusing {raw.shape[0]} x {raw.shape[1]} samples by {known['algorithm']}")
    known.setdefault("margin", margins.default(prepared))
    prepared, grid = margins.widened(prepared, known["margin"])
    settings, shape = prepared.settings, prepared.raw.shape
    if is_large and (kept := default_lines(shape, prepared.radar, settings["doppler_bandwidth"])):
        known.setdefault("block_lines", kept)
    if on_cluster:
        prepared = prepared._replace(raw=cluster.spread(prepared.raw))
    elif not is_large:
        prepared = prepared._replace(raw=prepared.raw[:])

    def form(out: Any) -> Any:
        return prepared.focus(out, known.get("block_lines")).image

    if is_large or on_cluster:
        image = writers.Image(shape, lines.dtype, form)
    else:
        image = writers.Image.of(form(None) if "block_lines" in known else prepared.image_once())
    estimates = {name: estimate._asdict() for name, estimate in prepared.estimates.items()}
    sidecar = prepared.radar._asdict() | {
        key: known[key] for key in known if key not in Radar._fields
    }
    sidecar |= {key: settings[key] for key in ("window", "doppler_bandwidth")}
    sidecar |= {"grid": grid._asdict(), "estimates": {"bias": settings["bias"], **estimates}}
    sidecar |= {"product": provenance(echoes)}
    return _Formed(image, (grid.azimuth_spacing, grid.range_spacing), sidecar)


def _spotlight(
    history: PhaseHistory, given: Parameters, progress: Callable[[str], None]
) -> _Formed:
    _require_algorithm(given, SPOTLIGHT_ALGORITHMS, "a spotlight phase history")
    options = {key: given[key] for key in imaging.SpotlightOptions._fields if key in given}
    if "heights" in options:
        options["heights"] = table(options["heights"], "heights")
    progress("focusing")
    result = imaging.focus_spotlight(
        history,
        given.get("algorithm"),
        progress=lambda done: progress(f"focusing: {10 * int(10 * done)}%"),
        **options,
    )
    sidecar = {"algorithm": result.algorithm, **result.options._asdict()}
    sidecar |= {key: given[key] for key in ("heights", "channel") if key in given}
    sidecar |= {"grid": result.grid._asdict()}
    write_sicd = functools.partial(sicd.write, result=result, history=history)
    spacing = math.hypot(*result.grid.row_step), math.hypot(*result.grid.column_step)
    return _Formed(writers.Image.of(result.pixels), spacing, sidecar, write_sicd)


def _require_algorithm(parameters: Parameters, names: Sequence[str], data: str) -> None:
    if (name := parameters.get("algorithm", names[0])) not in names:
        raise InputError(f"{name} cannot focus {data}: use {' or '.join(names)}")


def _output_formats(targets: Sequence[Path]) -> dict[Path, str]:
    """Of each file that is to be written, the sidecars too."""
    kinds = {}
    for path in targets:
        if (kind := OUTPUT_FORMATS.get(path.suffix.lower())) is None:
            raise InputError(f"cannot write {path}: it must end in {', '.join(OUTPUT_FORMATS)}")
        if kind in LIBRARIES:
            require(*LIBRARIES[kind])
        kinds[path] = kind
        if kind in RASTER_FORMATS:
            kinds[path.with_suffix(".json")] = "sidecar"
    return kinds


def _writer(kind: str, formed: _Formed, sidecar: dict[str, Any]) -> Any:
    choices: dict[str, Any] = {
        "npy": lambda file: writers.write_npy(file, formed.image),
        "tiff": lambda file: writers.write_tiff(file, formed.image),
        "png": lambda file: writers.write_png(file, formed.image, formed.spacing),
        "zarr": outputs.Folder(lambda folder: writers.write_zarr(folder, formed.image, sidecar)),
        "sicd": formed.write_sicd,
        "sidecar": lambda file: writers.write_sidecar(file, sidecar),
    }
    return choices[kind]
