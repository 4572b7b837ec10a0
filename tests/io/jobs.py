"""A small stripmap job, and the command that runs it."""

import json
from pathlib import Path

from sarjit import cli, imaging
from sarjit.imaging import Radar

RADAR = Radar(9.6e9, 40e6, 500.0, 8e12, 4e-6, 5000.0, 150.0, 100.0)
SHAPE, TARGET = (512, 320), (250, 170)


def echoes(times=None):
    target = imaging.image_grid(SHAPE, RADAR).position(*TARGET)
    shape = SHAPE if times is None else (len(times), SHAPE[1])
    return imaging.simulate(shape, RADAR, [target], doppler_bandwidth=300, pulse_times=times)


def save_parameters(name="p.toml", **changes):
    values = {key: value for key, value in (RADAR._asdict() | changes).items() if value is not None}
    Path(name).write_text("".join(f"{key} = {json.dumps(x)}\n" for key, x in values.items()))


def run(command):
    cli.main(command.split())
