import numpy as np
import pytest

import sarjit

from .agreement import agrees, raises_alike, random


def test_scalar_loops_and_stencils():
    def stencil(x, w):
        out = np.zeros_like(x)
        total, count = 0, 0
        for i in range(1, x.shape[0] - 1):
            for j in range(w, x.shape[1] - w):
                out[i, j] = x[i - 1 : i + 2, j - w : j + w + 1].mean() - x[i, j - 1]
                if out[i, j] > 0:
                    total += out[i, j]
                    count += 1
        return out, total, count

    agrees(stencil, random((8, 12), "f4"), 2)


def test_iteration_over_arrays_and_pairs():
    def walk(x, y):
        acc = 0
        for k, (row, weight) in enumerate(zip(x, y, strict=False), 1):
            acc = acc + row * weight / k
        for row in x:
            row -= row.max()
        for k in reversed(range(0, len(y), 3)):
            y[k] += y[k - 1]
        for a, b in [(1, 2.0), (3, 4.0)]:
            acc += a * b
        return acc, k, row.sum()

    agrees(walk, random((20, 3)), random(21))


@pytest.mark.parametrize("limit", [-9.0, 0.5, 1.2, 9.0])
def test_break_continue_else_and_return(limit):
    def search(x, limit):
        skipped = 0
        for i in range(len(x)):
            if x[i] < -1:
                skipped += 1
                continue
            for j in range(i):
                if x[i] + x[j] > 2 * limit:
                    if j % 2:
                        return i, j, skipped
                    break
            else:
                x[i] *= 2
            if skipped > 4:
                break
        return -1, i, skipped

    agrees(search, random(30), limit)


def test_while_loops():
    def iterate(x, n):
        steps, size = 0, 1
        while size < len(x):
            size *= 2
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        guess = np.ones(size)[: len(x)]
        while True:
            better = (guess + np.abs(x) / guess) / 2
            if np.abs(better - guess).max() < 1e-9:
                break
            guess = better
        return steps, guess

    kernel = agrees(iterate, random(5), 27)
    agrees(kernel, random(5), 1)
    assert len(kernel.signatures) == 1


def test_buffers_that_swap():
    def diffuse(start, rounds):
        u, v = start.copy(), start.copy()
        for _ in range(rounds):
            v[1:-1] = (u[:-2] + u[2:]) / 2
            u, v = v, u
        return u, v

    kernel = agrees(diffuse, random(8), 5)
    agrees(kernel, random(8), 0)
    assert len(kernel.signatures) == 1


@pytest.mark.parametrize("seed", range(4))
def test_branches_on_data(seed):
    def choose(x):
        if x[0] > 0:
            y = x * 2
            x[1] = 0
        elif x[1] > 0 and not x[2] > 1:
            y = x[::-1].copy()
        else:
            return x[:2] * 0, None
        y[0] = 5
        return y, y.sum() if x[3] > 0 or x[2] > 0 else None

    agrees(choose, random(4, seed=seed + 2))


def test_types_that_settle_after_an_iteration_or_never():
    def settle(x):
        previous, best, grown, level = None, -np.inf, x[:1, 0], x
        for row in x:
            if previous is not None:
                best = max(best, (row - previous).sum())
            previous = row
            grown = np.concatenate([grown, row[:1]])
        for _ in range(40):
            x = x * np.float64(0.9)
        while len(level) > 3:
            level = level[::2] + 1
        return best, grown, x, level

    agrees(settle, random((40, 2), "f4"))


def test_lists_that_loops_fill():
    def collect(x):
        lines, peaks, values = [], [], [0.0]
        for i in range(len(x)):
            lines.append(np.cumsum(x[i]))
            for j in range(x.shape[1]):
                if x[i, j] > 0.3:
                    peaks.append((i, j))
                    values.append(x[i, j])
        squares = np.array([(row * row).sum() for row in x])
        energy = sum(x[i, 0] ** 2 for i in range(len(x)))
        odd = [i for i in range(len(x)) if x[i, 0] > 0]
        centred = np.asarray(lines)
        centred -= centred.mean()
        squares[0] = centred[0, 0]
        return np.stack(lines), np.vstack(lines), peaks, np.array(values), squares, energy, odd

    agrees(collect, random((20, 5)))


def test_slices_whose_length_depends_on_the_counter():
    def running(x, w):
        out = np.empty(len(x))
        for i in range(len(x)):
            window = x[max(0, i - w) : i + w + 1]
            out[i] = (window * np.arange(len(window))).sum() / window.size
            out[i] += window.max() - window.std() + (window > 0).any() + x[i:2].sum()
        for b in range(len(x) // w):
            x[b * w : (b + 1) * w] -= x[b * w : (b + 1) * w].mean()
        return out

    agrees(running, random(20), 3)


def test_assert_raise_and_print(capsys):
    class OutOfSwath(Exception):
        pass

    def report(x, limit):
        assert limit > 0, "the limit must be positive"
        for i in range(len(x)):
            if x[i] > limit:
                raise OutOfSwath(f"sample {i} is {x[i]:.2f}, over {limit} in {x[:2]}")
            if x[i] < -limit:
                raise ValueError("sample %d is low" % i)  # noqa: UP031
        print("peak", x.max(), x[:2], f"{limit:5.1f}", sep="|")

    x = np.linspace(0, 1, 20)
    kernel = agrees(report, x, 2.0)
    expected, actual = capsys.readouterr().out.splitlines()
    assert actual == expected
    assert str(raises_alike(kernel, x, 0.5)) == f"sample 10 is 0.53, over 0.5 in {x[:2]}"
    assert str(raises_alike(kernel, -x, 0.5)) == "sample 10 is low"
    raises_alike(kernel, x, -1.0)


def test_a_fault_is_raised_only_on_the_path_that_has_it():
    def risky(x):
        if x[0] > 0:
            found = 1
        if x[1] > 0:
            return x[7]
        return x[0] * found

    kernel = agrees(risky, np.array([1.0, -1]))
    raises_alike(kernel, np.array([1.0, 1]))
    raises_alike(kernel, np.array([-1.0, -1]))


@pytest.mark.parametrize("rounds", [0, 1, 4, 7])
def test_an_argument_is_stored_to_only_on_the_paths_where_a_name_means_it(rounds):
    def diffuse(u, w, rounds):
        v = u.copy()
        for _ in range(rounds):
            v[1:-1] = (u[:-2] + u[2:]) / 2
            u, v = v, u
        while w.max() < rounds:
            w = w * 2
        w += u
        return w + 0

    assert "scf.for" in agrees(diffuse, random(8), random(8), rounds).to_mlir(
        random(8), random(8), 9
    )


def test_scalars_of_two_precisions_meet_where_no_dtype_shows_it():
    def interpolate(z, position):
        out = np.zeros(len(position), z.dtype)
        for i, p in enumerate(position):
            k = int(p)
            value = z[k] if k == len(z) - 1 else z[k] * (k + 1 - p) + z[k + 1] * (p - k)
            out[i] = 2 * value
        return out

    agrees(interpolate, random(5, "c8"), np.linspace(0, 4, 9))


@pytest.mark.parametrize("normalise", [False, True])
def test_a_flag_that_decides_a_dtype_is_specialised_on(normalise):
    agrees(lambda x, on: x / (np.sqrt(len(x)) if on else 1), random(3, "f4"), normalise)


def test_a_size_from_a_loop_over_scalars_is_static():
    def padded(x, n):
        size = 1
        while size < n:
            size *= 2
        return np.fft.fft(x, size)

    assert "?" not in agrees(padded, random(5), 9).to_mlir(random(5), 9)


def test_a_dict_that_is_rebound_on_some_paths():
    def fill(x):
        state = {"sum": 0.0}
        for i in range(20):
            state["sum"] += x[i, 0]
            if x[i, 1] > 0:
                state = {"sum": state["sum"] / 2}
        return state

    agrees(fill, random((20, 3)))


def test_lists_that_serve_as_arrays():
    def fill(x):
        running, rows = [0] * len(x), [x[:2] * 0] * 3
        for i in range(len(x)):
            running[i] = running[i - 1] * 0.5 + x[i]
            if x[i] > 0:
                rows[i % 3] = rows[i % 3] + i
        running.append(x[0])
        return running, rows

    agrees(fill, random(50))


def tapered(x, window):
    match window:
        case "hann" | "hanning":
            return x * np.hanning(len(x))
        case None:
            return x
        case beta if beta != "flat" and beta > 0:
            return x * np.kaiser(len(x), beta)
        case _:
            raise ValueError("no such window")


@pytest.mark.parametrize("window", ["hann", "hanning", None, 2.5])
def test_match_chooses_by_an_argument(window):
    agrees(tapered, random(9), window)
    raises_alike(tapered, random(9), "flat")


def test_match_chooses_by_data():
    def decoded(codes):
        total = 0
        for code in codes:
            match code % 5:
                case 0:
                    continue
                case (1 | 2) as small if small < code:
                    match code:
                        case 6:
                            total -= small
                        case other:
                            total += 10 * other
                case 3 if total > 1000:
                    break
                case -1 | 4:
                    total += 100
            total += 1
        return total

    for seed in range(3):
        agrees(decoded, random(100, np.int64, seed))


def test_a_depth_ends_a_recursion_that_data_may_end_sooner():
    def levelled(x, depth=0):
        if x.std() < 0.8 or depth == 2:
            return np.full(len(x), x.mean())
        return np.concatenate([levelled(half, depth + 1) for half in np.split(x, 2)])

    agrees(levelled, random(16))


def test_a_tiny_loop_round_a_solver_compiles_it_once():
    kernel = sarjit.jit(lambda x: [np.linalg.eigh(each)[0] for each in x])
    x = random((4, 8, 8))
    assert len(kernel.to_mlir(x)) < 1.5 * len(kernel.to_mlir(x[:1]))
    np.testing.assert_allclose(kernel(x), np.linalg.eigvalsh(x), 0, 1e-13)


def test_a_tiny_loop_round_a_solver_unrolls_if_what_follows_needs_its_counter():
    def spread(x):
        found = [(k, np.linalg.eigh(x[k])[0]) for k in range(2)]
        return x.sum(axis=found[1][0]) + found[0][1]

    agrees(spread, random((2, 8, 8)))


def halved(x):
    return [np.linalg.eigh(x[k])[0] * 2**-k for k in range(2)]


def reused(x):
    found, latest = [], np.zeros(8)
    for each in x:
        latest[:] = np.linalg.eigh(each)[0]
        found.append(latest)
    return found


def caught(x):
    try:
        return [np.linalg.eigh(each)[0] for each in x]
    except np.linalg.LinAlgError:
        return [x[0, 0], x[1, 0]]


@pytest.mark.parametrize("function", [halved, reused, caught])
def test_a_tiny_loop_round_a_solver_unrolls_if_a_loop_could_fail(function):
    once, x = sarjit.jit(lambda x: np.linalg.eigh(x)[0]), random((2, 8, 8))
    assert len(sarjit.jit(function).to_mlir(x)) > 1.5 * len(once.to_mlir(x[0]))
