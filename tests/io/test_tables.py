from pathlib import Path

import pytest

from sarjit import io
from sarjit.io.tables import table


def load(text, name="heights.csv"):
    Path(name).write_text(text)
    return table(Path(name), "heights").tolist()


@pytest.mark.parametrize(
    "text",
    [
        "# metres\n1.5,2\n-3, 4 #NOTE\n",
        "1.5;2\n-3;4\n",
        "1.5\t2\n-3\t4\n",
        '"1.5","2"\n"-3","4"\n',
        "1.5,2,\n,,\n  \n-3,4,\n",
    ],
)
def test_a_table_as_a_spreadsheet_saves_it(text):
    assert load(text) == [[1.5, 2], [-3, 4]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1\n#DIV/0!\n3\n", "#DIV/0!"),
        ("#N/A,1\n2,3\n", "#N/A"),
        ("1,5;2\n3;4\n", "'1,5'"),
        ("1,2\n,4\n", "''"),
        ("# nothing\n", "no numbers"),
    ],
)
def test_a_doubtful_cell_is_refused(text, cause):
    with pytest.raises(io.InputError, match=cause):
        load(text)
