"""One call of each core function. `tests/language` goes into their options and edges."""

import numpy as np

from sarjit.lowering.families.ufuncs import RULES


def each(template, names):
    return "".join(template.format(name) + "\n" for name in names.split())


def _operands(ufunc):
    if ufunc is np.ldexp:
        return "x, i"
    takes_floats = any(types.startswith("d" * ufunc.nin) for types in ufunc.types)
    return ", ".join((("x", "y") if takes_floats else ("i", "u"))[: ufunc.nin])


_UFUNCS = {name: getattr(np, name) for name in RULES}
_COMBINING = "add multiply maximum minimum logical_or logical_and"

VALUES = {
    "ufuncs": "".join(f"np.{name}({_operands(f)})\n" for name, f in _UFUNCS.items())
    + "special.erf(x)",
    "outer": "".join(
        f"np.{name}.outer({_operands(f)})\n" for name, f in _UFUNCS.items() if f.nin == 2
    ),
    "operators": each("i {} u", "+ - * / // % ** << >> & | ^ == != < <= > >=")
    + each("operator.i{}(i * 1, u)", "add sub mul floordiv mod pow lshift rshift and or xor")
    + """
        operator.itruediv(x * 1, y); -x; +x; ~i; operator.abs(z); not s; s is None; x is not y
        n in i; operator.truth(s); operator.index(n); x[1:]
        changed(x, lambda a: operator.setitem(a, b, s))
    """,
    "creation": each("np.{}(m.T)", "array asarray asanyarray ascontiguousarray asfortranarray copy")
    + each("np.{}(n)", "bool float32 float64 complex64 complex128 zeros ones arange eye identity")
    + each("np.int{0}(n); np.uint{0}(n)", "8 16 32 64")
    + """
        np.astype(x, "f4"); m.copy(); np.full(n, s); np.empty(n).shape; np.ndarray((n, 2)).shape
        np.full_like(f, s); np.zeros_like(z); np.empty_like(u).dtype; np.ones_like(im)
        changed(x, lambda a: a.fill(s)); np.linspace(0, s, n); np.logspace(0, s, n)
        np.meshgrid(x, w); np.ix_(i, u); np.indices((2, n)); np.mgrid[:2, :n]; np.ogrid[:2, :n]
        np.fromfunction(lambda p, q: p - q, (2, n))
    """,
    "fourier": each("np.fft.{0}(z); scipy.fft.{0}(z)", "fft ifft irfft hfft")
    + each("np.fft.{0}(x); scipy.fft.{0}(x)", "rfft ihfft fftshift ifftshift")
    + each("np.fft.{0}2(m); np.fft.{0}n(cube)", "fft ifft rfft irfft")
    + each("scipy.fft.{0}2(m); scipy.fft.{0}n(cube)", "fft ifft rfft irfft hfft ihfft")
    + each("fftpack.{}(m)", "fft ifft fft2 ifft2 fftn ifftn rfft irfft fftshift ifftshift")
    + each("{0}.fftfreq(9, s); {0}.rfftfreq(9, s)", "np.fft scipy.fft fftpack"),
    "indexing": each("changed(x, lambda a: np.{}.at(a, i % 9, y))", "add subtract multiply")
    + each("changed(x, lambda a: np.{}.at(a, i % 9, y))", "maximum minimum")
    + """
        np.flatnonzero(b); np.nonzero(im); np.argwhere(im); np.take(x, i % 9); np.compress(b, x)
        np.take_along_axis(m, im % 7, 1); np.extract(b, x); np.unravel_index(u, (2, 5))
        np.ravel_multi_index((u, u), (10, 10)); changed(x, lambda a: np.put(a, [1, n], s))
        changed(m, lambda a: np.put_along_axis(a, im[:, :1] % 7, s, 1))
    """,
    "layout": each("np.{}([x, y])", "concatenate stack hstack vstack dstack column_stack")
    + each("np.{}(m, 2)", "roll pad tile repeat append delete array_split tril triu rot90")
    + each("np.{}(square, 2)", "split vsplit hsplit")
    + "np.r_[x, s]; np.c_[x, y]; x[np.s_[1:n]]; np.insert(x, n, s)",
    "views": each("np.{}(m)", "shape ndim size real imag transpose matrix_transpose ravel squeeze")
    + each("np.{}(m)", "atleast_1d atleast_2d atleast_3d flip flipud fliplr diagonal diag")
    + each("zm.{}", "shape ndim size dtype itemsize nbytes T mT flat[n] real imag transpose()")
    + """
        np.swapaxes(cube, 0, 1); np.moveaxis(cube, 0, 2); np.reshape(m, -1); m.reshape(7, 5)
        m.flatten(); np.expand_dims(x, 0); np.broadcast_to(x, (2, 9)); np.broadcast_arrays(m, s)
        changed(m, lambda a: np.fill_diagonal(a, s)); z.view(float)
        np.lib.stride_tricks.sliding_window_view(x, n)
    """,
    "reductions": each("np.{}(m, 1)", "sum prod max amax min amin any all cumsum cumprod argmax")
    + each("np.{}(m, 1)", "argmin mean var std count_nonzero ptp trace average")
    + each("np.nan{}(holes, 1)", "sum prod mean var std max min argmax argmin")
    + each("np.{0}.reduce(m); np.{0}.accumulate(m)", _COMBINING),
    "selection": each("np.{}(z)", "round around angle iscomplexobj isrealobj iscomplex isreal")
    + each("np.{}(odd)", "fix nan_to_num isscalar isposinf isneginf result_type")
    + each("np.{}(i, u)", "isclose allclose array_equal isin")
    + """
        np.where(b, x, s); np.select([b, x > 0], [x, y]); np.clip(x, 0, s); z.conj(); z.conjugate()
        changed(x, lambda a: np.copyto(a, y, where=b)); changed(x, lambda a: np.putmask(a, b, w))
    """,
    "math": each("math.{0}(s); cmath.{0}(c)", "sin cos tan sinh cosh tanh sqrt exp log log10")
    + each("math.{0}(s); cmath.{0}(c)", "asin acos atan asinh atanh isnan isinf isfinite")
    + each("math.{}(s)", "cbrt exp2 expm1 log2 log1p fabs degrees radians erf modf frexp")
    + each("math.{}(s)", "trunc floor ceil")
    + each("math.{}(s, n)", "fmod copysign nextafter atan2 pow ldexp hypot isclose")
    + """
        math.acosh(n); cmath.acosh(c); cmath.phase(c); cmath.polar(c); cmath.rect(n, s)
        cmath.isclose(c, s); math.gcd(n, 6); math.lcm(n, 4); math.prod((s, n)); pow(s, n)
        int(x[0]); float(n); bool(s); complex(s, n); abs(c); round(s * 9); divmod(n, s); one.item()
    """,
    "containers": each("also([s, n], lambda a: a.{})", "append(c) extend((1,2)) insert(1,c) pop()")
    + each("also([s, n], lambda a: a.{})", "reverse() clear() copy()")
    + each("also(dict(k=s), lambda d: d.{})", "copy() get('k') update(j=n) pop('k')")
    + each("list(dict(k=s).{}())", "keys values items")
    + """
        also(dict(k=s), lambda d: d.setdefault("j", n)); tuple(w); w.tolist(); len(m); copy.copy(x)
        copy.deepcopy(x); Pair(s, n)._replace(first=c).first; Pair(s, n)._asdict()
        dataclasses.asdict(Box([Box(x), s]))
        dataclasses.replace(Box(s), value=n).value; types.SimpleNamespace(k=s).k; x[slice(n)]
        type(s) is float; isinstance(x, np.ndarray); hasattr(x, "T"); getattr(m, "T"); callable(s)
        also(Box(s), lambda box: setattr(box, "value", n))
        next(k for k in range(150) if long[k] > 1); next((v for v in long if v > 9), None)
        str(n); repr(n); format(n, "03d"); print(end=""); quietly(x)
    """,
    "sets": each(
        "{{1, n}}.{}([n, 4])", "union intersection difference issubset issuperset isdisjoint"
    )
    + each("also({{1, n}}, lambda a: a.{})", "add(0) discard(2) remove(n) update('ab',[2]) copy()")
    + "set('aba'); frozenset([n]) < {n, 1}; {1, 2} ^ {n, 2}; s in set([1, 0.3])"
    + "; {'a': s}.keys().isdisjoint('ab')",
    "collections": each(
        "also(collections.deque(w, n), lambda a: a.{})",
        "append(x[0]) appendleft(s) extend(x) pop() popleft() rotate(-n-1) reverse() clear()",
    )
    + each("also(list(x), lambda a: heapq.{})", "heapify(a) heappop(a) heappush(a,y[0])")
    + """
        bisect.bisect_left(even, even[n]); bisect.bisect([0, s, 1], odd[1], 1)
        bisect.bisect(none, s); [math.remainder(a, -2) for a in np.append(even * 2.5, nan)]
        collections.deque(x, 0); collections.deque().maxlen; collections.OrderedDict(k=s).copy()
        also(collections.defaultdict(float, k=s), lambda d: (d["j"], d.get("i"), d.copy()["h"]))
        dict.fromkeys("ab", s); list(u).count(n); (1, n).count(3)
        also(list(i), lambda a: a.remove(i[n]))
        not (s, x[0]) < (s, 1); [n, 1] >= [n]; not (odd[1], 0) < (nan, 1)
        next(iter(dict(k=x).values()))
        max(x[x > 9], default=None); min(x[b], default=0)
        sorted(zip(x, y), key=operator.itemgetter(1, 0))
    """,
    "records": """
        sorted([Pair(x[0], 1), Pair(x[1], 2), Pair(x[2], 3)]); (1, x) < (2, y)
        sorted([dict(k=v, row=w) for v in w], key=lambda each: -each["k"])
    """,
    "generators": """
        list(zip(itertools.count(s, 2), w)); list(itertools.islice(long, 2, 99, n))
        list(itertools.islice(w, 0)); list(itertools.islice(w, 1, None))
        list(itertools.accumulate(long))
        list(itertools.accumulate(i, max, initial=i[0])); list(itertools.chain.from_iterable(m))
        list(itertools.permutations(range(n))); list(itertools.combinations_with_replacement(w, 2))
    """,
    "more": """
        np.apply_along_axis(np.cumsum, 0, m); np.vectorize(math.hypot)(x, s); np.fromiter(w, "f4")
        np.piecewise(x, [b], [np.sin, s]); np.choose(u % 2, [x, y]); np.geomspace(1, n, 4)
        x.compress(b); np.block([[m, m], [m, m]]); np.resize(x, (2, 7)); np.rollaxis(cube, 2)
        np.nancumsum(holes, 1); m.strides; np.lib.stride_tricks.as_strided(x, (3, 2), (16, 8))
        [1, 3].index(n); (1, 3).index(n); also([s, 0.1], lambda a: a.sort()); sorted([s, 0.1])
        list(itertools.pairwise(w)); list(itertools.chain(w, x)); list(itertools.combinations(w, 2))
        n.bit_length(); math.dist((s, 1), (2, n))
    """,
    "iteration": each("{}(w)", "sum max min any all")
    + """
        list(range(n)); list(enumerate(w)); list(zip(w, x)); list(reversed(w)); list(map(abs, w))
        list(filter(None, (0, 1))); list(itertools.product((1, 2), w)); list(np.ndindex(2, 2))
        list(np.ndenumerate(w)); functools.reduce(operator.mul, w); functools.partial(pow, s)(2)
    """,
}
