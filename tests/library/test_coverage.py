"""Every declaration is documented, and is compared with the function that it stands for."""

import contextlib
from unittest import mock

import pytest

from sarjit.ast_frontend import calls
from sarjit.lowering import lower
from sarjit.lowering.host_support import resolve

from . import core_cases, library_cases
from .support_table import PAGE, page, public_declarations
from .tables import check_values, expressions, function_of

TABLES = dict(**core_cases.VALUES, **library_cases.VALUES)
# These need another package, or have effects, which `tests/language/test_reporting.py` compares.
TESTED_APART = ("numba.", "tqdm.", "logging.", "time.", "datetime.", "io.", "gc.")
# Only the caller can make one of these, which `test_library.py` passes in.
TESTED_APART += ("numpy.poly1d.__call__",)
# These agree only to a tolerance, which `test_library.py` gives them.
TESTED_APART += ("scipy.optimize.least_squares", "scipy.optimize.fsolve")
# The order of their results is open, so `test_eigenvalues.py` checks what they mean.
UNORDERED = {"numpy.linalg.eig", "numpy.linalg.eigvals", "numpy.roots"}
UNORDERED |= {"scipy.linalg.eig", "scipy.linalg.eigvals"}


def test_prange_which_needs_numba():
    check_values("[k * s for k in numba.prange(n)]", numba=pytest.importorskip("numba"))


def test_progress_bars_which_need_tqdm():
    tqdm = pytest.importorskip("tqdm.auto")
    check_values("list(bars.tqdm(w)); list(bars.trange(n, desc='pulses'))", bars=tqdm)


@pytest.fixture(scope="module")
def reached_by():
    """The declarations that each table has been seen to call."""
    return {}


@contextlib.contextmanager
def recording():
    reached, open_calls, declared = set(), [], calls._declared

    def recorded(declaration, arguments, keywords):
        # What one declaration does through another does not count, except as in `np.r_[...]`.
        if [each.name for each in open_calls] in ([], ["operator.getitem"]):
            reached.add(declaration.name)
        open_calls.append(declaration)
        try:
            return declared(declaration, arguments, keywords)
        finally:
            open_calls.pop()

    with mock.patch.object(calls, "_declared", recorded):
        yield reached


@pytest.mark.parametrize("name", TABLES)
def test_values_shapes_and_dtypes(name, reached_by):
    with recording() as reached_by[name]:
        check_values(TABLES[name])


def test_every_declared_function_has_a_case(reached_by):
    for name in TABLES.keys() - reached_by.keys():
        function, arguments = function_of(expressions(TABLES[name]))
        with recording() as reached_by[name]:
            lower(function, tuple(arguments))
    apart = {name for name in public_declarations() if name.startswith(TESTED_APART)}
    reached = apart.union(*reached_by.values())
    covered = set(map(identity, reached | UNORDERED))
    missing = [name for name in public_declarations() if identity(name) not in covered]
    assert not missing, "add a case for " + ", ".join(missing)


def identity(name):
    """Two names for one function need only one case."""
    if not name.startswith(("numpy.", "scipy.")):
        return name
    try:
        return id(resolve(name))
    except ImportError:
        return name


def test_the_support_table_is_current():
    assert PAGE.read_text() == page(), "run `python tests/library/support_table.py`"
