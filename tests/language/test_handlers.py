"""`try` statements."""

import numpy as np
import pytest

import sarjit

from .agreement import agrees, raises_alike, random

X = random(20)


def optional_settings(x, p):
    try:
        import a_package_that_is_absent as xp
    except ImportError:
        xp = np
    try:
        gain = p["gain"]
    except KeyError as error:
        print("no", error)
        gain = 1.0
    else:
        gain = gain * 2
    finally:
        x[0] = 0
    return xp.sin(x) * gain


def test_a_fault_that_shapes_and_keys_decide(capsys):
    kernel = sarjit.jit(optional_settings)
    for settings in ({}, {"gain": 3.0}, {}):
        agrees(kernel, X, settings)
    assert capsys.readouterr().out == "no 'gain'\n" * 4


def reciprocals(x):
    total = 0.0
    for i in range(len(x)):
        try:
            x[i] += 1
            total += 1 / int(x[i + 3])
            x[i] *= 2
        except ZeroDivisionError:
            continue
        except LookupError:
            break
        finally:
            total += 10
        total += 100
    return total


def inverse(a):
    try:
        return np.linalg.inv(a)
    except np.linalg.LinAlgError:
        return np.eye(len(a))


def validated(x):
    try:
        try:
            if x.max() > 5:
                raise ValueError("too large")
            assert x.min() > -5
        except AssertionError:
            return x + 1
    except ValueError:
        return x + 2
    return x


def test_a_fault_that_data_decides():
    agrees(reciprocals, X)
    agrees(agrees(inverse, np.ones((3, 3))), np.diag([1.0, 2, 4]))
    kernel = sarjit.jit(validated)
    for offset in (0, 9, -9):
        agrees(kernel, X + offset)


def overrun(x, ahead):
    try:
        for i in range(len(x)):
            x[i] = x[i + ahead]
    except IndexError:
        pass


def half_done(x, k):
    def marked():
        x[0] = 1
        return x[k]

    try:
        return marked()
    except IndexError:
        return x[0]


def cleans_up(x, k):
    try:
        try:
            x[0] = x[k]
        finally:
            x[1] = 5
    except IndexError:
        pass


def passes_an_inner_try(x, k):
    try:
        try:
            x[1] = 5
            x[0] = x[k]
        except KeyError:
            pass
    except IndexError:
        pass


def meant_for_the_inner_try(x, k):
    try:
        try:
            x[0] = x[k]
        except IndexError as error:
            print(error)
    except IndexError:
        x[0] = 1


@pytest.mark.parametrize(
    "function", [overrun, half_done, cleans_up, passes_an_inner_try, meant_for_the_inner_try]
)
def test_an_error_that_cannot_be_resumed_from_says_so(function):
    kernel = agrees(function, X, 0)
    with pytest.raises(sarjit.CompileError, match="cannot resume after this IndexError"):
        kernel(X.copy(), 30)


def logs_and_raises(x, k):
    try:
        return x[k]
    except KeyError:
        return 0
    except Exception as error:
        print("failed:", error)
        raise


def test_an_error_that_is_raised_again_keeps_its_type():
    raises_alike(agrees(logs_and_raises, X, 1), X, 30)


def test_the_cause_of_an_exception():
    def looked_up(x, p):
        if x[0] > 9:
            raise ValueError("too large") from OverflowError
        try:
            return p["gain"]
        except KeyError as error:
            raise ValueError("no gain") from (error if p else None)

    kernel = sarjit.jit(looked_up)
    assert raises_alike(kernel, X, {}).__suppress_context__
    assert type(raises_alike(kernel, X, {"loss": 1}).__cause__) is KeyError
    assert type(raises_alike(kernel, X + 99, {}).__cause__) is OverflowError


def test_a_returned_number_keeps_its_own_type():
    def sample(x, i):
        try:
            return x[i], 1
        except IndexError:
            return -0.1, np.int8(0)

    kernel = sarjit.jit(sample)
    for i in 3, 99:
        agrees(kernel, X.astype("f4"), i)
