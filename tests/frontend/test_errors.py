import collections
import pickle
import time

import numpy as np
import pytest
import scipy.signal

import sarjit
from sarjit.lowering import lower

X = np.ones(4)
COUNT = 0


def refused(function, *arguments):
    with pytest.raises(sarjit.CompileError) as caught:
        lower(function, arguments)
    return caught.value


def marked(error):
    """The text that the caret of the innermost position is under."""
    text, caret = str(error.position).splitlines()[1:]
    return text[caret.index("^") : len(caret)]


def test_mismatched_shapes_show_the_line_and_each_call_that_led_there():
    def helper(a, b):
        return 1 + (a * b)

    def kernel(x):
        return helper(x, x[1:])

    error = refused(kernel, X)
    assert isinstance(error, ValueError)
    assert (error.filename, error.lineno) == (__file__, helper.__code__.co_firstlineno + 1)
    assert marked(error) == "a * b"
    assert "(4,) (3,)" in str(error)
    assert "return helper(x, x[1:])" in str(error)
    copied = pickle.loads(pickle.dumps(error))
    assert isinstance(copied, ValueError)
    assert str(copied) == str(error)


def test_a_refusal_ends_with_a_remedy():
    error = refused(lambda x: x + np.random.normal(size=4), X)
    assert marked(error) == "np.random.normal(size=4)"
    assert str(error).splitlines()[-1] == "Draw the numbers in the caller, and pass them in."


def test_the_caret_counts_characters():
    error = refused(lambda x: len("λλλ") + x[9], X)
    assert isinstance(error, IndexError)
    assert marked(error) == "x[9]"


def test_an_error_in_a_composed_declaration_points_at_the_call():
    error = refused(lambda x: 2 * np.ptp(x, 3), X)
    assert marked(error) == "np.ptp(x, 3)"
    assert error.position.caller is None


def timed_out(x):
    start = time.time()
    while time.time() - start < 1:
        x += 1


def takes_apart(x):
    match x.shape:
        case (size,):
            return size


def fills_records(x):
    found = np.zeros(4, [("range", "f8")])
    found["range"] = x


class Taper:
    gain = 1


def forgets(x):
    global COUNT
    del COUNT


def endless(x):
    return endless(x) if x[0] > 0 else x


def work_queue(x):
    queue = [x]
    for item in queue:
        queue.append(item[1:])


def one_of_two_lists(x):
    a, b = [0], [1]
    (a if x[0] > 0 else b)[0] = 5
    return a


def list_of_lists(x):
    table = [[0.0] * 3 for _ in range(20)]
    table[4][1] = x[0]
    return table


def maybe_an_alias(x):
    y = x[::-1] if x[0] > 0 else x * 2
    y[0] = 0


def stale(x):
    a = x * 2
    b = a if x[0] > 0 else x * 3
    b[0] = 0
    return a


def reused_buffer(x):
    rows, row = [], np.zeros(2)
    for i in range(int(x[0])):
        row[0] = i
        rows.append(row)
    return np.array(rows)


class Intercepting:
    def __getattribute__(self, name):
        return 2


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (timed_out, "clock"),
        (lambda x: x * Intercepting().gain, "__getattribute__"),
        (takes_apart, "pattern of a sequence"),
        (fills_records, "dtype [('range'"),
        (lambda x: collections.Counter(x), "bincount"),
        (forgets, "global 'COUNT'"),
        (endless, "recursion"),
        (lambda x: np.asmatrix(x).sum(), "'sum' of np.matrix"),
        (lambda x: np.mean(np.asmatrix(x)), "mean of np.matrix"),
        (lambda x: np.seterr(all="ignore"), "seterr is not supported"),
        (work_queue, "cannot change its length"),
        (one_of_two_lists, "depends on the path"),
        (list_of_lists, "put it in a list"),
        (maybe_an_alias, "depends on the path"),
        (stale, "depends on the path"),
        (reused_buffer, "put it in a list"),
        (lambda x: np.random.normal(size=4), "normal"),
        (lambda x: np.fromstring(x), "numpy.fromstring is not supported"),
        (lambda x: scipy.signal.max_len_seq(17), "too large for set-up"),
        (lambda x: x.sum(axis=int(x[0])), "known when the kernel is compiled"),
        (lambda x: x.astype(np.float16), "float16"),
        (lambda x: np.pad(x, 1, "reflect", reflect_type="odd"), "reflect_type"),
        (lambda x: np.zeros(3, like=x), "this call of numpy.zeros"),
        (lambda x: lambda: x, "cannot leave the kernel"),
    ],
)
def test_what_is_left_out_is_named(function, words):
    error = refused(function, X)
    # The whole text quotes the line of a lambda, and so these very words.
    assert words in f"{error.message} {error.remedy}"
    assert error.filename == __file__
    assert "^" in str(error)


@pytest.mark.parametrize("argument", [np.ones(2, np.float16), np.array(["a"]), np.ma.ones(2)])
def test_an_unsupported_argument_is_pointed_at(argument):
    assert marked(refused(lambda x, samples: x, X, argument)) == "samples"


def test_the_callers_lists_are_not_changed():
    assert "cannot change a list" in str(refused(lambda log: log.append(1), []))


def test_attributes_are_not_changed_behind_their_object():
    assert "setattr" in str(refused(lambda taper: taper.__dict__.update(gain=2), Taper()))


def test_a_fault_that_shapes_decide_waits_for_one_that_data_meets_first():
    def guarded(x, k):
        total = 0
        for i in range(50):
            if i + k == 5:
                raise ValueError("too early")
            total += x[7]
        return total

    def mismatched(x, k):
        x[0] = x[k]
        return x + np.ones(4)

    x = np.arange(3.0)
    with pytest.raises(ValueError, match="too early"):
        sarjit.jit(guarded)(x, 5)
    with pytest.raises(IndexError):
        sarjit.jit(mismatched)(x, 3)
    for function, kind in (guarded, IndexError), (mismatched, ValueError):
        with pytest.raises(sarjit.CompileError) as caught:
            sarjit.jit(function)(x, 2)
        assert isinstance(caught.value, kind) and caught.value.lineno
    assert x[0] == 0
