"""Arguments and views that share memory, whatever their dtypes."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import sarjit
from tests.language.agreement import agrees, assert_same, raises_alike, random


def shift_in(target, source):
    before = source.copy()
    target[...] = target[::-1]
    between = source.copy()
    target[1] = target[0]
    target[np.array([2, 0, 2]), 1:] = target[:3, :-1]
    for k in range(int(before.size > 0), 3):
        source[k, -1] = source[k - 1, 0]
    return before, between, source + 0, source[1:, ::2], target.real.T


OVERLAPS = {
    "the same": lambda a: (a, a),
    "shifted": lambda a: (a[1:], a[:-1]),
    "interleaved": lambda a: (a[:, ::2], a[:, 1::2]),
    "turned": lambda a: (a.T, a[::-1]),
    "complex and pairs": lambda a: (a, a.view("f4")),
    "parts and complex": lambda a: (a.imag, a),
    "half a number apart": lambda a: (a.view("f4")[:, 1:-1].view("c8"), a),
    "one size": lambda a: (a.view("i8"), a),
    "bytes and wide complex": lambda a: (a.view("u1"), a.view("c16")),
    "unaligned": lambda a: (a.view("u1")[:, 1:-3].view("i4"), a.view("u2")),
    "swapped twins": lambda a: (a.view(">i4"), a.view(">i4")),
    "swapped": lambda a: (a.view(">c8")[1:], a.view(">i2")),
}


def as_bytes(arrays):
    """Bits that were another dtype's may be NaN, or differ by less than a tolerance."""
    return [(a.shape, a.dtype.name, a.astype(a.dtype.name).tobytes()) for a in arrays]


@pytest.mark.parametrize("name", OVERLAPS)
def test_arguments_that_overlap(name):
    kernel, views = sarjit.jit(shift_in), OVERLAPS[name]
    for shares in False, True, False:
        outcomes = []
        for function in kernel, shift_in:
            memory = random((4, 6), "c8")
            results = function(views(memory)[0], views(memory if shares else memory.copy())[1])
            outcomes.append(as_bytes([*results, memory]))
        assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("strides", [(8, 8), (0, 8), (16, -8)])
def test_an_argument_that_overlaps_itself(strides):
    def store(x):
        x[1:] = 7
        x[0, 1] = 50
        return x + 0

    actual, expected = np.arange(9.0), np.arange(9.0)
    result = sarjit.jit(store)(as_strided(actual[2:], (3, 3), strides))
    assert_same((result, actual), (store(as_strided(expected[2:], (3, 3), strides)), expected))


def test_another_distance_between_the_arguments_is_noticed():
    def copy_on(target, source):
        target[:] = 1
        return source.sum()

    kernel = sarjit.jit(copy_on)
    for start in 0, 1, 3, 0:
        x, y = np.zeros(8, np.int32), np.zeros(8, np.int32)
        assert kernel(x[:4], x[start:][:4].view("i2")) == copy_on(y[:4], y[start:][:4].view("i2"))


@pytest.mark.parametrize(
    ("own", "seen"), [("c8", "f4"), ("f4", "c8"), ("u4", "i4"), ("i8", "u1"), ("i2", "i8")]
)
def test_a_view_with_another_dtype_is_read_and_stored_to(own, seen):
    def through(x, picked):
        view = x.view(seen)
        view[::2] *= 2
        x[0] += 1
        view[1, 1] = view[0, 0]
        view[picked, picked % 2] = [4, 5, 6]
        view.reshape(-1)[2:5] = view[2, 0]
        for k in range(picked[0]):
            view[k, 0] += 1
        return view + 0, view[1:, ::-1]

    agrees(through, random((4, 8), own), np.array([3, 0, 3]))


def test_returned_views_with_another_dtype_share_memory():
    def views(z):
        y = z * 2
        return z.view("f8")[:, 1:], z.imag.view("i8"), y, y[1:].view("f8")

    z = random((3, 2), complex)
    pairs, bits, y, own = results = sarjit.jit(views)(z)
    assert_same(results, views(z))
    assert np.shares_memory(pairs, z) and np.shares_memory(bits, z) and np.shares_memory(own, y)


@pytest.mark.parametrize(("own", "seen"), [(">i2", ">u2"), (">f4", ">i4"), (">c8", ">u4")])
def test_a_view_between_swapped_words_of_one_size(own, seen):
    agrees(lambda x: x.view(seen) // 3, np.array([-5, 300, 7], own))


@pytest.mark.parametrize(("own", "seen"), [(">i4", "u1"), (">i4", ">i2")])
def test_a_view_that_would_show_the_byte_order_is_refused(own, seen):
    with pytest.raises(sarjit.CompileError, match="byte order"):
        sarjit.jit(lambda x: x.view(seen) + 0)(np.ones(2, own))


def test_a_view_with_swapped_bytes_follows_stores_to_its_base():
    def words(x):
        seen = x.view(">u2")
        x[1] = 7
        return seen + 0, int(seen[0])

    agrees(words, random(8, np.uint8))
    with pytest.raises(sarjit.CompileError, match="another byte order"):
        sarjit.jit(lambda x: x.view(">u2").fill(1))(np.ones(2, np.uint8))
    returned = sarjit.jit(lambda x: x.view(">u2"))(np.arange(2, dtype=np.uint8))
    assert returned.tolist() == [1]


@pytest.mark.parametrize("dtype", [">u2", ">c8"])
def test_a_swapped_argument_reports_its_dtype(dtype):
    def native(x):
        fixed = x if x.dtype.isnative else x.byteswap().view(x.dtype.newbyteorder())
        reread = x.real.view(f"=u{x.real.itemsize}") + 0
        return x[1:].dtype, fixed.dtype, fixed + 0, (x + x).dtype, reread, x.view(x.dtype) + 0

    agrees(native, random(4, dtype))


def test_views_that_numpy_refuses():
    raises_alike(lambda z: z.T.view("f8"), random((3, 2), complex))
    raises_alike(lambda z: z.real.view("f4"), random(4, complex))
    raises_alike(lambda x: x[x > 0].view(complex), np.array([1.0, 2, 3, -1]))


@pytest.mark.parametrize(
    "reshape",
    [
        lambda x, n: x.reshape(n[0], n[1]),
        lambda x, n: x.reshape(-1, n[1]),
        lambda x, n: x[:0].reshape(n[0], n[1]),
        lambda x, n: x[x > 3].reshape(n[0], 2, n[1]),
    ],
)
def test_a_negative_size_from_data_is_inferred(reshape):
    kernel, x = sarjit.jit(reshape), np.arange(12.0)
    for sizes in [(3, 4), (-1, 4), (2, -7), (-1, -1), (5, -1), (0, -1), (0, 3), (2**62 + 3, 4)]:
        try:
            reshape(x, sizes)
        except ValueError:
            raises_alike(kernel, x, np.array(sizes))
        else:
            agrees(kernel, x, np.array(sizes))


def test_reshaping_by_sizes_from_data_gives_a_view_where_numpy_does():
    def store(x, n):
        x[: n[0]].ravel()[1] = 1
        x[: n[0]].reshape(-1, 2)[2] = 2
        x[:, ::2].reshape(n[0], -1)[1] = 3
        x[:, : n[0]].reshape(4, -1, 2)[3, 0] += 4
        x[:, : n[0]].reshape(-1)[0] = 5
        x[: n[0], 3:4].reshape(-1)[1] = 6
        x[3:4, : n[0]].reshape(-1, 2)[0, 1] = 7
        x[2:3, : n[0]].ravel()[1] = 8
        return x[: n[0]].reshape(3, -1)

    agrees(store, random((4, 6)), np.array([2]))


@pytest.mark.parametrize("columns", [slice(2), slice(None, None, 2)])
def test_reshaping_a_strided_argument_by_a_size_from_data(columns):
    def store(x, n):
        flat = x.reshape(n[0])
        flat[1] = -1
        return flat

    ours, numpys, n = np.arange(16).reshape(2, 8), np.arange(16).reshape(2, 8), np.array([-1])
    assert_same(sarjit.jit(store)(ours[:, columns], n), store(numpys[:, columns], n))
    assert_same(ours, numpys)
