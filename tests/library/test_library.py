import datetime
import enum
import struct

import numpy as np
import pytest
import scipy.interpolate
import scipy.ndimage
import scipy.optimize
import scipy.signal
import scipy.stats
from scipy.spatial.transform import Rotation

import sarjit
from sarjit.lowering.families.ordering import LARGEST_NETWORK, comparators

from ..language.agreement import agrees, assert_same, raises_alike, random
from .fault_cases import FAULTS, REFUSALS
from .tables import check_fault, check_refusal, expressions


@pytest.mark.parametrize("case", expressions(FAULTS))
def test_a_faulty_call_raises_what_the_real_function_does(case):
    check_fault(case)


@pytest.mark.parametrize("case", REFUSALS)
def test_an_unsupported_option_is_named(case):
    check_refusal(case, REFUSALS[case])


def test_the_sorting_network_sorts_every_length():
    for n in range(1, LARGEST_NETWORK + 1):
        values = random((n, 200), seed=n)
        expected = np.sort(values, axis=0)
        for pair in map(list, comparators(n)):
            values[pair] = np.sort(values[pair], axis=0)
        np.testing.assert_array_equal(values, expected)


def test_interp_is_exact_wherever_the_guess_is_wrong(level):
    kernel = sarjit.jit(lambda x, xp, fp: np.interp(x, xp, fp))
    even, fp = np.linspace(0.1, 7.3, 500), random(500)
    for xp in even, even + random(500) * 1e-3, even**3, np.round(even, 1), even * 0:
        x = np.concatenate([xp, np.nextafter(xp, 9), np.nextafter(xp, -9), random(500) * 4 + 3])
        np.testing.assert_array_equal(kernel(x, xp, fp), np.interp(x, xp, fp))


def test_queries_in_order_among_uneven_points():
    kernel, fp = sarjit.jit(lambda x, xp, fp: np.interp(x, xp, fp)), random(700)
    ramp, x = np.linspace(-1, 1, 700), np.linspace(-1.1, 1.1, 333)
    for xp in ramp**3, ramp**9, np.round(np.sort(fp), 1), ramp:
        for queries in x, x[::-1].copy(), xp[:333], np.where(x > 0.5, np.nan, x), x + np.inf:
            np.testing.assert_array_equal(kernel(queries, xp, fp), np.interp(queries, xp, fp))


def test_many_queries_among_points_of_any_spacing(level):
    def placed(x, xp, fp):
        places = np.searchsorted(xp, x), np.searchsorted(np.append(xp, np.nan), x, "right")
        return np.interp(x, xp, fp), np.interp(np.sort(x), xp, fp), np.histogram(x, xp)[0], *places

    kernel, even, fp = sarjit.jit(placed), np.linspace(-2, 2, 70), random(70)
    endless = np.concatenate([[-np.inf], even[1:-1], [np.inf]])
    for xp in even, np.sinh(even), np.logspace(-9, 0, 70), even.round(1), even * 0, endless:
        x = np.concatenate([random(3000), xp, np.nextafter(xp, -9), [np.nan, np.inf, -np.inf]])
        for actual, expected in zip(kernel(x, xp, fp), placed(x, xp, fp), strict=True):
            np.testing.assert_allclose(actual, expected, 0, 1e-14)


def test_a_spline_among_uneven_knots_at_many_places():
    def curves(x, knots, y):
        kinds = "previous", "next", "nearest", "zero"
        steps = [scipy.interpolate.interp1d(knots, y, k, bounds_error=False)(x) for k in kinds]
        return steps, scipy.interpolate.PchipInterpolator(knots, y, extrapolate=False)(x)

    knots = np.sort(random(20)) ** 3
    agrees(curves, np.r_[random(400, seed=1), knots, np.nan, -np.inf], knots, random(20, seed=2))


def test_positions_at_any_density(level):
    kernel, draws = sarjit.jit(lambda m: np.flatnonzero(m)), np.random.default_rng(0).random(9001)
    for share in 0, 0.02, 0.5, 0.99, 1:
        mask = draws < share
        np.testing.assert_array_equal(kernel(mask), np.flatnonzero(mask))
        mask[5000:-1], mask[-1] = False, True
        np.testing.assert_array_equal(kernel(mask), np.flatnonzero(mask))


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1, 1:]], ids=["whole", "crop"])
def test_masks_with_runs_of_any_length(view):
    @sarjit.jit
    def exchanged(x, mask):
        picked = x[view][mask[view]]
        x[view][mask[view]] = x.ravel()[: len(picked)]
        return picked, x

    draws = np.random.default_rng(0).random((2, 96 * 97))
    for changes in 0, 0.001, 0.03, 0.5:
        runs = (np.cumsum(draws[0] < changes) % 2 == 0).reshape(96, 97)
        for mask in runs, ~runs:
            x = draws[1].reshape(96, 97)
            picked, stored = exchanged(x.copy(), mask)
            np.testing.assert_array_equal(picked, x[view][mask[view]])
            expected = x.copy()
            expected[view][mask[view]] = x.ravel()[: len(picked)]
            np.testing.assert_array_equal(stored, expected)


def test_long_lines_of_booleans_that_settle_early_or_late(level):
    kernel = sarjit.jit(lambda m, v: (m.any(1), (~m).all(1), m @ v, v @ m.T, np.packbits(m, 1)))
    for places in [0, 1, 2, 3, 4], [0, 700, 1500, 2998, 2999], [5, 1024, 2047, -1, 3000]:
        marks = np.arange(3000) == np.array(places)[:, None]
        agrees(kernel, marks, np.arange(3000) != 700)


def test_repeats_of_any_length():
    kernel = sarjit.jit(lambda x, counts: np.repeat(x, counts))
    for counts in [0, 1, 16, 17, 0], [40, 0, 0, 33, 15], [3, 0, 1, 2, 99], [0] * 5:
        agrees(kernel, random(5, "f4"), np.array(counts))


@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_many_points_times_a_small_matrix(dtype):
    def moved(points, matrix):
        kept = points[points[:, 0].real > 0]
        return points @ matrix, matrix.T @ kept.T, np.einsum("ij,ij->i", points, points[:, :1])

    agrees(moved, random((301, 3), dtype), random((3, 5), "f4", 1))


def test_deleting_a_few_of_many():
    for places in [0, -1, 7, 8, 7], [500] * 5, []:
        agrees(lambda x, places: np.delete(x, places), random((30, 40), "c8"), np.int64(places))
    raises_alike(sarjit.jit(lambda x, places: np.delete(x, places)), random(999), np.array([999]))


@pytest.mark.parametrize(("width", "dtype"), [(40, "f8"), (101, "f4"), (130, "u1")])
def test_ranks_in_long_sliding_windows(width, dtype):
    def filtered(x):
        ranks = [scipy.ndimage.rank_filter(x[0], rank, width) for rank in (0, 3, -2, -1)]
        return *ranks, scipy.ndimage.median_filter(x.T, (width, 1), mode="constant", origin=(7, 0))

    agrees(filtered, random((3, 333), dtype))


def test_windows_that_are_wider_than_a_vector(level):
    def filtered(image, weights):
        return (
            scipy.ndimage.uniform_filter(image, 5),
            scipy.ndimage.convolve(image, weights, mode="mirror"),
            scipy.ndimage.median_filter(image, 3),
            scipy.ndimage.maximum_filter(image, 4),
            scipy.signal.convolve2d(image, weights[:3, :3], "same"),
            np.convolve(image.ravel(), weights.ravel()),
        )

    agrees(filtered, random((70, 131), "f4"), random((5, 9), "f4", 1))


def test_a_long_correlation_loses_no_precision():
    x = np.abs(random(1 << 20, "f4"))
    actual = sarjit.jit(lambda x: np.correlate(x, x[2:]))(x)
    np.testing.assert_allclose(actual, np.correlate(x.astype(float), x[2:]), rtol=3e-7)


def test_interpolators_are_made_and_called_in_a_loop():
    def regrid(data, old, new):
        out = np.zeros((2, len(data), len(new)), complex)
        for i in range(len(data)):
            line = scipy.interpolate.interp1d(old + i, data[i], bounds_error=False, fill_value=0)
            out[0, i] = line(new)
            out[1, i] = scipy.interpolate.interp1d(old, data[i], "cubic")(new)
        return out

    agrees(regrid, random((20, 40), "c16"), np.arange(40.0), np.linspace(0, 39, 55))


def test_polyfit_copes_with_badly_scaled_points():
    x = 8.3e5 + np.arange(200.0) * 50
    y = 3e-9 * (x - 8.35e5) ** 2 - 2e-4 * (x - 8.35e5) + 7
    fitted = sarjit.jit(lambda x, y: np.polyfit(x, y, 2))(x, y)
    # The columns have a condition number of 4e5, which the normal equations would square.
    np.testing.assert_allclose(fitted, np.polyfit(x, y, 2), rtol=1e-8)
    np.testing.assert_allclose(fitted[0], 3e-9, rtol=1e-8)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((45, 12), "f8"),
        ((12, 45), "c16"),
        ((400, 6), "c16"),
        ((130, 37), "c16"),
        ((144, 160), "f8"),
    ],
)
def test_least_squares_by_reflections_at_any_rank(shape, dtype):
    @sarjit.jit
    def solutions(a, b):
        return np.linalg.svdvals(a), np.linalg.pinv(a, 1e-12), *np.linalg.lstsq(a, b)

    a, b = random(shape, dtype), random(shape[0], "c16", 1)
    low_rank = random((shape[0], 5), dtype, 2) @ random((5, shape[1]), dtype, 3)
    # Here only some reflections are skipped, so panels fill unevenly.
    half_clear = np.where(np.indices(shape).min(0) < 3, np.eye(*shape), a / 8).astype(dtype)
    gaps = a * (np.arange(shape[1]) % 3 == 1)
    for matrix in a, a * 1e200, low_rank, half_clear, gaps, np.eye(*shape, dtype=dtype), a * 0:
        for actual, expected in zip(
            solutions(matrix, b), solutions.py_func(matrix, b), strict=True
        ):
            peak = np.abs(expected).max(initial=0)
            np.testing.assert_allclose(actual, expected, 0, 1e-13 * peak, strict=True)


def test_least_squares_of_the_rows_that_data_chooses():
    @sarjit.jit
    def solutions(a, b, count):
        chosen = np.arange(len(a)) < count[0]
        return np.linalg.lstsq(a[chosen], b[chosen])

    a, b = random((40, 6)), random(40, seed=1)
    for matrix, count in (a, 33), (a, 6), (a, 4), (a, 0), (a[:, [0, 1, 2] * 2].copy(), 33):
        arguments = matrix, b, np.array([count])
        for pair in zip(solutions(*arguments), solutions.py_func(*arguments), strict=True):
            np.testing.assert_allclose(*pair, 0, 1e-12, strict=True)


@pytest.mark.parametrize("width", [2, 11])
def test_singular_values_of_the_rows_that_data_chooses(width):
    kernel, a = sarjit.jit(lambda a, chosen: np.linalg.svdvals(a[chosen])), random((30, width))
    for count in range(31):
        chosen = np.arange(30) < count
        found, wanted = kernel(a, chosen), kernel.py_func(a, chosen)
        np.testing.assert_allclose(found, wanted, 0, 1e-12, strict=True)


@pytest.mark.parametrize(("side", "dtype"), [(21, "f8"), (101, "c16"), (390, "f8")])
def test_elimination_by_panels(side, dtype):
    kernel = sarjit.jit(lambda a, b: (np.linalg.solve(a, b), np.linalg.inv(a), np.linalg.det(a)))
    a, b = np.linalg.qr(random((side, side), dtype))[0], random((side, 3))
    wanted = a.conj().T @ b, a.conj().T, np.linalg.det(a)
    for actual, expected in zip(kernel(a, b), wanted, strict=True):
        np.testing.assert_allclose(actual, expected, 0, 1e-12, strict=True)
    a[:, 20] = 0
    raises_alike(kernel, a, b)


def test_a_new_kaiser_beta_or_quantile_does_not_recompile():
    kernel = sarjit.jit(lambda x, beta, q: np.quantile(x * np.kaiser(len(x), beta), q))
    for beta, q in (2.5, 0.1), (9.0, 0.75):
        agrees(kernel, random(30), beta, q)
    assert len(kernel.signatures) == 1


def test_an_ill_conditioned_system_of_a_size_from_data_leaves_little_residual():
    @sarjit.jit
    def solution(a, b):
        kept = np.flatnonzero(b > -1)
        return np.linalg.solve(a[kept][:, kept], b[kept]), kept

    u, v = (np.linalg.qr(random((90, 90), seed=seed))[0] for seed in (1, 2))
    a, b = u * np.logspace(0, -14, 90) @ v, random(90)
    x, kept = solution(a, b)
    assert np.abs(a[kept][:, kept] @ x - b[kept]).max() < 1e-15 * np.abs(x).max()


def test_blocks_are_computed_where_they_go():
    kernel = sarjit.jit(lambda x, y: np.block([[x * y, np.exp(y)], [y - 1, x]]))
    x, y = random((30, 70)), random((30, 70), seed=1)
    np.testing.assert_allclose(kernel(x, y), kernel.py_func(x, y), 1e-14)
    assert str(kernel.explain(x, y)).startswith("1 sweep")


def test_polynomials_and_splines_that_the_caller_has_made():
    kernel, knots = sarjit.jit(lambda curve, x: curve(x)), np.arange(6.0) - 2.5
    for seed in range(2):
        y = random((2, 6), seed=seed)
        for curve in (
            np.poly1d(y[0]),
            np.polynomial.Polynomial.fit(knots, y[0], 2),
            scipy.interpolate.CubicSpline(knots, y, 1, "natural", extrapolate=bool(seed)),
            scipy.interpolate.Akima1DInterpolator(knots, y.T),
        ):
            agrees(kernel, curve, 2 * random((4, 5)))
    agrees(lambda curve, x: curve.derivative()(x, 1), curve, random(9))
    with pytest.raises(ValueError, match="periodic"):
        kernel(scipy.interpolate.CubicSpline(knots, knots**2, bc_type="periodic"), knots)
    fitted = sarjit.jit(lambda x, y: np.polynomial.Polynomial.fit(x, y, 1))(knots, 2 * knots + 1)
    np.testing.assert_allclose(fitted.convert().coef, [1, 2])


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_a_derivative_beyond_the_degree_of_a_fitted_spline_is_an_error(degree):
    def derivative(x, y):
        return scipy.interpolate.splev(x, scipy.interpolate.splrep(x, y, k=degree), degree + 1)

    assert "exceed the degree" in str(raises_alike(derivative, np.arange(7.0), random(7)))


def test_data_finds_a_key_that_is_an_enum():
    beam = enum.IntEnum("Beam", "NEAR FAR")
    agrees(lambda gains, k: gains.get(k[0], 0.0), {beam.NEAR: 1.5, beam.FAR: 2.5}, np.array([2]))


def test_a_returned_rotation_keeps_the_sign_of_its_quaternion():
    kernel = sarjit.jit(lambda q, other: Rotation.from_quat(q).inv() * other)
    other = Rotation.from_euler("x", 4.0)
    for q in random(4), -random(4):
        assert_same(kernel(q, other).as_quat(), kernel.py_func(q, other).as_quat())


def test_a_fit_from_zero_to_large_values_at_the_edge_of_its_domain():
    @sarjit.jit
    def fitted(t, y):
        return scipy.optimize.curve_fit(lambda t, a, b: np.sqrt(a) * t + b, t, y, [0, 0])[0]

    t = np.linspace(-2, 2, 9)
    np.testing.assert_allclose(fitted(t, 2 * t + 3e7), [4, 3e7], 1e-2)
    np.testing.assert_allclose(fitted(t, 2 * t + 3), [4, 3], 1e-8)


def test_a_robust_fit_that_ends_on_a_bound():
    def fitted(t, y):
        options = {"loss": "soft_l1", "f_scale": 0.1, "ftol": None, "xtol": 1e-14, "gtol": None}
        bounds = 0, [1.8, 5]
        return scipy.optimize.least_squares(
            lambda p: p[0] * np.exp(-p[1] * t) - y, [1, 0.5], bounds=bounds, **options
        )

    kernel, t = sarjit.jit(fitted), np.linspace(0, 4, 40)
    y = 2 * np.exp(-t) + random(40) ** 3 / 50
    actual, expected = kernel(t, y), fitted(t, y)
    for name in "x", "cost", "fun", "jac", "grad", "active_mask", "success":
        np.testing.assert_allclose(actual[name], expected[name], 1e-6, 1e-6, err_msg=name)
    raises_alike(kernel, t, y * np.nan)


def test_a_root_of_equations_in_unlike_units():
    @sarjit.jit
    def located(place, slant_range):
        def equations(p):
            ellipsoid = (p[0] / 6378137) ** 2 + (p[1] / 6356752) ** 2 - 1
            return np.sum((p - place) ** 2) - slant_range**2, ellipsoid

        return scipy.optimize.fsolve(equations, [6e6, 5e5], xtol=1e-13)

    place = np.array([7.07e6, 1e4])
    np.testing.assert_allclose(located(place, 8.5e5), located.py_func(place, 8.5e5), 0, 1e-5)


def test_a_root_from_a_start_where_the_function_is_far_steeper():
    @sarjit.jit
    def solved(level, start):
        found = scipy.optimize.root(lambda p: [np.exp(p[0]) - level, p[1] ** 3 + p[1]], [start, 9])
        return found.success, found.x

    for start in 1.0, 20.0, 40.0:
        success, x = solved(2.0, start)
        assert success and np.allclose(x, [np.log(2), 0], 0, 1e-8)
        assert not solved(-1.0, start)[0]


def test_neighbours_in_a_deep_tree_with_repeated_points():
    @sarjit.jit
    def nearest(points, queries):
        return scipy.spatial.KDTree(points).query(queries, 3, distance_upper_bound=0.4)

    points, queries = random((333, 2)), random((50, 2), seed=1)
    agrees(nearest, points, queries)
    assert_same(nearest(points.round(), queries)[0], nearest.py_func(points.round(), queries)[0])
    raises_alike(nearest, points, queries * np.nan)


def test_pairings_with_ties_and_forbidden_pairs():
    kernel = sarjit.jit(lambda cost: scipy.optimize.linear_sum_assignment(cost))
    for seed in range(20):
        cost = random((12, 13), seed=seed)
        agrees(kernel, np.where(cost < -1, np.inf, cost))
        tied = cost.round()
        assert tied[kernel(tied)].sum() == tied[kernel.py_func(tied)].sum()
    raises_alike(kernel, cost * np.nan)
    raises_alike(kernel, cost + np.inf)


def test_a_fit_to_times_that_a_scalar_gives():
    agrees(lambda y, step: np.polyfit(np.arange(9) * step, y, 1), random(9), 0.3)


def test_long_bytes_are_data():
    @sarjit.jit
    def decoded(packet):
        return np.frombuffer(packet[4:], ">i2", 9, 2) + 1, packet[packet[-1]] << 9, sum(packet)

    for packet in bytes(range(99)), bytes(range(99))[::-1]:
        agrees(decoded, packet)
    assert len(decoded.signatures) == 1


def test_a_slice_of_bytes_can_be_a_constant():
    def fields(text):
        return int(text[2:5]), text[:2].decode(), {b"AB": 1}[text[:2]], b"B1" in text[:4]

    assert sarjit.jit(fields)(b"AB123" * 20) == fields(b"AB123" * 20)


@pytest.mark.parametrize(
    "read", [lambda data: int.from_bytes(data[:8]), lambda data: struct.unpack_from(">Q", data)[0]]
)
def test_an_integer_in_bytes_must_fit(read):
    kernel = sarjit.jit(read)
    assert kernel(b"\x7f" + b"\xff" * 99) == (1 << 63) - 1
    with pytest.raises(OverflowError):
        kernel(b"\x80" + bytes(99))


def test_headers_of_packets_are_data():
    @sarjit.jit
    def decoded(stream):
        start, found = 0, []
        while start < len(stream):
            header = stream[start : start + 5]
            count, length = struct.unpack(">xHBx", header)
            found.append((header[:2] == b"\x00\x01", count, int.from_bytes(header[2:], "little")))
            start += 5 + length % 2 * 5
        return found, stream[start - 5 :]

    for stream in bytes(range(100)), bytes(range(1, 101))[:-10] + bytes(10):
        assert decoded(stream) == decoded.py_func(stream)
    assert len(decoded.signatures) == 1
    with pytest.raises(struct.error):
        decoded(bytes(99))


def test_linear_interpolation_between_scattered_points():
    kernel = sarjit.jit(lambda *arguments: scipy.interpolate.griddata(*arguments))
    points, values, places = random((900, 2)), random(900, seed=1), random((2100, 2), seed=2)
    # Rounding leaves slivers along the straight sides of a swath.
    y, x = np.mgrid[:30, :30].reshape(2, -1) / 30
    swath = np.column_stack([100 + x + y / 5 + x * y / 9, 40 + 0.7 * y - x / 5])
    for given, asked in (points, places), (swath, places / 2 + [100.6, 40.3]):
        asked[:900], asked[-3:] = given, [[np.nan, 0], [np.inf, 0], [1e300, 0]]
        arguments = given, values, asked
        np.testing.assert_allclose(kernel(*arguments), kernel.py_func(*arguments), atol=1e-11)
    strip = points * [1, 1e-4]
    found = kernel(strip, values, np.resize(strip, places.shape))
    np.testing.assert_allclose(found[:900], values, atol=1e-11)
    # A grid has ties and straight sides, and may repeat points. A plane shows any valid triangles.
    rng = np.random.default_rng(0)
    for turn in np.eye(2), np.array([[0.6, 0.8], [-0.8, 0.6]]):
        points, places = rng.integers(0, 20, (900, 2)), rng.integers(-2, 42, (2100, 2)) / 2
        points[:4] = [0, 0], [0, 19], [19, 0], [19, 19]
        wanted = np.where(np.all(abs(places - 9.5) <= 9.5, axis=1), places @ [2, 3], np.nan)
        found = kernel(points @ turn, points @ [2.0, 3.0], places @ turn)
        np.testing.assert_allclose(found, wanted, atol=1e-11)
    with pytest.raises(RuntimeError, match="one line"):
        kernel(np.outer(np.arange(900.0), [1, 2]), values, places)


def test_interpolation_along_the_straight_sides_of_a_strip():
    """A side has the values of its own points. SciPy's are often NaN there."""
    kernel = sarjit.jit(lambda *arguments: scipy.interpolate.griddata(*arguments))
    along, fine, values = np.linspace(0, 1, 40), np.linspace(0, 1, 157), random((5, 40))
    wanted = [np.interp(fine, along, line) for line in values[[0, -1]]]
    for origin, length, width, tolerance in (
        (0, np.exp(0.21j), 1e-3, 1e-10),
        (116.3 + 39.9j, np.exp(0.21j), 0.02, 1e-9),
        (5e5 + 4.4e6j, 2e4 * np.exp(0.21j), 0.02, 1e-9),
        (0, 1, 1e-12, 1e-12),
    ):
        across = 1j * width * np.linspace(0, 1, 5)[:, None]
        given = origin + length * (along + across).ravel()
        sides = fine + np.vstack([across[[0, -1]], -1e-6 * across[-1]])
        asked = np.concatenate([given, origin + length * sides.ravel()])
        found = kernel((given.real, given.imag), values.ravel(), (asked.real, asked.imag))
        expected = np.concatenate([*values, *wanted, fine * np.nan])
        np.testing.assert_allclose(found, expected, atol=tolerance, rtol=0)
    line = 5e5 + 4.4e6j + np.linspace(0, 300, 200) * np.exp(0.21j)
    with pytest.raises(RuntimeError, match="one line"):
        kernel((line.real, line.imag), values.ravel(), (asked.real, asked.imag))


def test_dates_and_durations_are_set_up():
    @sarjit.jit
    def timed(x, start, end):
        seconds = (end + datetime.timedelta(seconds=1.5) - start).total_seconds()
        span = np.datetime64(end) - np.datetime64(start)
        return x * seconds, x * (span / np.timedelta64(1, "D")), np.float64(span), end > start

    for day in 9, 1:
        agrees(timed, random(3), datetime.datetime(2020, 1, 5), datetime.datetime(2020, 1, day, 7))
    assert len(timed.signatures) == 1
    for refused in (
        lambda x: datetime.timedelta(x[0]),
        lambda x: datetime.date.today(),
        lambda x: np.datetime64("now"),
    ):
        with pytest.raises(sarjit.CompileError):
            sarjit.jit(refused)(random(3))


@pytest.mark.parametrize(("rule", "dtype"), [("fd", "f8"), ("sturges", "f4")])
def test_a_number_of_bins_that_is_whole_but_for_rounding(rule, dtype):
    kernel = sarjit.jit(lambda x, rule: len(np.histogram_bin_edges(x, rule)))
    for step in np.random.default_rng(0).random(100):
        agrees(kernel, np.arange(64, dtype=dtype) * float(step), rule)


def test_a_frozen_distribution_is_read_at_each_call():
    tail = sarjit.jit(lambda clutter, x: clutter.sf(x))
    x = abs(random(9))
    for clutter in scipy.stats.norm(1, 2), scipy.stats.norm(0, 3), scipy.stats.rayleigh(0, 3):
        np.testing.assert_allclose(tail(clutter, x), clutter.sf(x), 1e-13)
