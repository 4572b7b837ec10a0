import re

import numpy as np
from PIL import Image

from sarjit import cli, demo


def test_the_demo_draws_its_scene(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cli.main(["demo"])
    assert float(re.search(r"differ by (\S+)", capsys.readouterr().out)[1]) < 2e-6
    _, scene = np.split(np.asarray(Image.open("sarjit-demo.png")), 2)
    lines, columns = demo.scene_targets().T // demo.LOOKS
    assert scene[lines, columns].min() > 200
    assert np.median(scene) < 60
