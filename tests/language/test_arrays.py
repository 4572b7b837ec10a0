import numpy as np
import pytest
import scipy.fft
import scipy.fftpack
from numpy.lib.stride_tricks import sliding_window_view

from .agreement import agrees, raises_alike, random


def test_creation():
    def create(x, n, step):
        return (
            *(np.zeros((2, n)), np.ones(n, "f4"), np.full((2, 2), step), np.full((2, 3), x[0])),
            *(np.zeros_like(x, dtype=bool), np.full_like(x, 7), np.empty((0, n)), np.eye(3, n, 1)),
            *(np.arange(n), np.arange(2, n * 3, 2), np.arange(n, -1, -2), np.arange(0, 1, step)),
            *(np.arange(3, dtype=np.float32), np.arange(5, 2), np.linspace(0, step, n)),
            *(np.linspace(-1, 1, 4, endpoint=False, retstep=True), np.linspace(x[0], x[1], 3)),
            *(np.linspace(0, 9, 4, dtype=int), np.logspace(0, 1, 3), np.linspace(1, 2, 1)),
            *(np.array([1, step]), np.array([[n, 2], [3, 4]], "i2"), np.array([x[0], x[1]])),
            *(np.array([step, *range(20)]), np.asarray(step), np.array([]), np.float32(step)),
            *(np.meshgrid(x[0], x[:, 0]), np.meshgrid(x[0], x[1], indexing="ij", sparse=True)),
            *(np.mgrid[:2, 1:n], np.ogrid[0:1:3j, :2], np.indices((2, 3)), np.r_[0:3, step, x[0]]),
            *(np.c_[x[0], x[1]], np.diag(x[0], 1), np.fromfunction(lambda i, j: i - j, (2, 3))),
        )

    agrees(create, random((2, 3)), 4, 0.3)


@pytest.mark.parametrize("order", "CF")
def test_layout(order):
    def rearrange(x, k):
        return (
            *(x.T, x.transpose(1, 0, 2), np.swapaxes(x, 0, 2), np.moveaxis(x, 0, -1), x.ravel()),
            *(x.reshape(6, -1), x.reshape(4, 6, order="F"), x.T.reshape(-1), x[:, 1:].flatten()),
            *(x.reshape(2, 3, 2, 2), x[:1].squeeze(), np.expand_dims(x, (0, 2)), np.flip(x, 1)),
            *(
                np.rot90(x),
                np.rot90(x, 3),
                np.atleast_2d(x[0, 0]),
                np.broadcast_to(x[0], (2, 3, 4)),
            ),
            *(
                np.roll(x, k),
                np.roll(x, -k, 2),
                np.roll(x, (1, 5), (0, 1)),
                np.tile(x[0], (2, 1, 2)),
            ),
            *(np.repeat(x, 2, 1), np.repeat(x[0, 0], [1, 0, 3, 2]), np.triu(x[0]), x.diagonal(1)),
            *(np.concatenate([x, x[:, :1] > 0], 1), np.stack([x[0], x[1]], -1), np.hstack(x)),
            *(np.vstack((x[0, 0], x[1])), np.dstack([x[0], x[1]]), np.column_stack([x[0, 0]] * 9)),
            *(np.split(x, 2, 2), np.array_split(x[0, 0], 3), np.append(x, 1), np.delete(x, k, 2)),
            *(np.insert(x[0, 0], k, 5), np.delete(x, [0, 2], 1), sliding_window_view(x, 2, 2)),
        )

    agrees(rearrange, np.asarray(random((2, 3, 4)), order=order), 3)


def test_padding():
    def padded(x):
        modes = ("constant", "edge", "wrap", "reflect", "symmetric")
        return (
            *(np.pad(x, ((1, 7), (5, 0)), mode) for mode in modes),
            *(np.pad(x, 1), np.pad(x[0], (0, 2)), np.pad(x[:1], 2, "reflect")),
            np.pad(x, (1, 2), constant_values=((1, 2), (3, 4))),
        )

    agrees(padded, random((3, 4), "f4"))


def test_basic_and_advanced_indexing():
    def index(x, i, j, k):
        mask = x > 0
        return (
            *(x[k], x[-1, 1:, ::-2], x[..., None, 1], x[1, 2, 3], x[:, 5:], x[k:], x[:, :-k]),
            *(x[0, 0, k : k + 2], x[i], x[:, i], x[i, :, j], x[:, i, j], x[1, :, j], x[[0, 1]]),
            *(x[i[:, None], j], x[mask], x[:, mask[0]], x[mask[:, 0, 0], 1], x[np.ix_(i, j)]),
            *(np.take(x, j, 2), x.take(j * 9, mode="wrap"), np.nonzero(mask), np.argwhere(mask)),
            *(np.take_along_axis(x, j[None, None], 2), np.where(mask[0, 0]), x.flat[5], x[[]]),
            *(np.unravel_index(x.argmax(), x.shape), x[0, 0, i[0] : j[1] : i[0]], x[mask].size),
            x[mask] * x[mask] + x[mask][::-1],
        )

    agrees(index, random((2, 3, 4)), np.array([1, -2, 0]), np.array([-1, 2, 0], "i1"), 1)


def test_stores():
    def store(x, z, i, k):
        x[0] = 1
        x[k, 1:] = x[k, :-1]
        x[::-1] += x
        x[x < 0] = 0.5
        x[x > 1] *= 2
        x[i, i] = [7, 8, 9]
        x[:, i] += 1
        x[5:] = 3
        x.T[1, ::2] = -4
        x.reshape(2, 8)[1, 3:6] = 6
        np.add.at(x[3], i, 10)
        np.fill_diagonal(x, x[0])
        z.real[1:] = x[0, :3]
        z.imag *= 2
        z[z.real > 0] = z[z.real > 0].conj()
        padded = np.zeros((7, 9), np.float32)
        padded[1:5, 8:0:-2] = x
        np.put_along_axis(padded, i[None, :1], 5, 1)
        np.copyto(padded[0], 2, where=padded[1] > 0)
        return padded

    agrees(store, random((4, 4)), random(4, "c8"), np.array([2, 0, 2]), 2)


@pytest.mark.parametrize("ends", [(1, 5), (3, 3), (5, 1), (-2, 2), (7, 99)])
def test_slice_stores_that_overlap_or_are_empty(ends):
    def store(x, ends):
        start, stop = ends
        x[start:stop] += x[start:stop][::-1]
        x[1:][start:stop] = x[:-1][start:stop]
        x[start:stop] *= 2
        x[4:2] = 9

    for given in ends, np.array(ends):
        agrees(store, random(12)[:8], given)


def test_views_alias_and_copies_do_not():
    def alias(x):
        y = x * 2
        row, turned, flat, copied, scrambled = y[1], y.T, y.ravel(), y.copy(), y.T.ravel()
        row += 1
        turned[0, 0] = 9
        flat[-1] = -9
        scrambled[:] = 0
        same = np.asarray(y)
        same[0, 1] = 5
        kept = y[0, 2]
        y[0, 2] = 0
        return y + 0, row + 0, flat + 0, copied, kept

    agrees(alias, random((3, 4)))


def test_a_bad_index_raises():
    kernel = agrees(lambda x, k, i: x[k] + x[i], random(4), -4, np.array([3, -4]))
    assert "index 4 is out of bounds" in str(raises_alike(kernel, random(4), 4, np.array([0, 0])))
    raises_alike(kernel, random(4), 0, np.array([0, -5]))
    raises_alike(lambda x: x[4], random(4))
    raises_alike(lambda x: x[1.0], random(4))
    raises_alike(
        agrees(lambda x, i: x[i[i > 0]], random(0), np.array([0])), random(0), np.array([1])
    )
    raises_alike(lambda x, i: np.take_along_axis(x, i, 1), random((2, 4)), np.zeros((3, 1), int))
    raises_alike(lambda x: x[x[:3] > 0], random(4))
    raises_alike(lambda x: x[x > 0] + x[x < 9], random(6))


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "f4", "f8"])
def test_reductions(dtype):
    def reduce(x):
        return (
            *(x.sum(), x.sum(0), np.sum(x, (0, 2), keepdims=True), x.prod(1), x.T.sum(-1)),
            *(x.max(), x.min(1), np.amax(x, 2, initial=1), x.any(0), np.all(x), x[:0].sum(0)),
            *(x.mean(), x.mean((1, 2)), x.std(1), x.var(ddof=1), x.argmax(), x.T.argmin()),
            *(x.argmax(1), np.argmin(x, 0, keepdims=True), x.cumsum(), np.cumprod(x, 1)),
            *(np.count_nonzero(x, 0), np.sum(x, where=x > 0), np.maximum.accumulate(x, 2)),
            *(np.add.reduce(x), np.average(x, 2, [1, 2, 3, 4]), sum(x), max(x[0, 0])),
        )

    agrees(reduce, random((2, 3, 4), dtype))


def test_reductions_of_complex_numbers_and_nan():
    def reduce(z, x):
        return (
            *(z.sum(), z.mean(0), z.var(), z.std(1), z.cumsum(1), z.prod(0), np.trace(z)),
            *(x.max(), x.argmax(), x.argmin(), np.nanmax(x), np.nanmean(x), np.nanargmin(x)),
        )

    agrees(reduce, random((3, 4), "c8"), np.array([1, np.nan, -3, np.nan, 2]))
    raises_alike(lambda x: x[x > 9].max(), random(4))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_fourier_transforms(dtype):
    def transforms(x, z):
        fft = np.fft
        return (
            *(fft.fft(x), fft.ifft(z, 9, 0), fft.fft(z, 3, norm="ortho"), fft.fft2(z.T)),
            *(
                fft.ifftn(z, (3, 8), (0, 1), "forward"),
                fft.rfft(x),
                fft.rfft(x, 7, 0),
                fft.rfft2(x),
            ),
            *(fft.irfft(z), fft.irfft(z, 7), fft.irfft2(z), fft.hfft(z), fft.ihfft(x)),
            *(fft.fftshift(x), fft.ifftshift(z, 1), fft.fftfreq(5, 0.1), fft.rfftfreq(6)),
            *(scipy.fft.ifft2(z, workers=2), scipy.fft.hfft2(z), scipy.fft.ihfftn(x)),
            *(scipy.fft.fft(x, scipy.fft.next_fast_len(11)), scipy.fftpack.fft2(z, shape=(2, 3))),
            *(scipy.fftpack.rfft(x), scipy.fftpack.irfft(x, axis=0), scipy.fftpack.rfftfreq(5)),
        )

    agrees(transforms, random((4, 6), dtype), random((4, 5), np.result_type(dtype, "c8")))


def test_a_transform_of_a_length_that_depends_on_data():
    agrees(lambda x: np.fft.ifft(np.fft.fftshift(np.fft.rfft(x[x > 0]))), random(20))


def test_arithmetic_on_masked_elements():
    def masked(x, n):
        m, y = x > 0, np.zeros_like(x, np.float32)
        picked = x[m]
        y[m] = np.sqrt(picked) + n[m]
        x[m] = 0
        picked *= 2
        y[x < -0.5] += x[x < -0.5] / np.ones(1)
        n[n > 0] = 2 ** n[n > 0] + n[n > 0] ** n[n > 0]
        y.T[m.T] -= picked
        y[m] = picked - x.T[m.T] + y.T[m.T]
        first = picked.copy()
        first[0] = 9
        m[0] = True
        return (
            y,
            picked.std(),
            picked.max(),
            n[m].min(),
            (picked > 1).all(),
            first.sum(),
            x[m].prod(),
        )

    agrees(masked, random((5, 5)), random((5, 5), int))
