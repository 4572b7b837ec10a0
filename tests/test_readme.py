import re
from pathlib import Path


def test_the_example_runs_as_one_sweep(run_script):
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1]
    assert run_script(example).startswith("1 sweep,")
