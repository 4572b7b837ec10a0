"""Calls of the functions that are composed on top of the core, with their options and edges."""

VALUES = {
    "sorting": """
        np.sort(x); np.sort(m, 0); np.sort(fm, None); np.sort(cube.T, 1, kind="stable")
        np.sort(odd); np.sort(odd.astype("f4")); np.sort(im); np.sort(u); np.sort(b); np.sort(z)
        np.sort(i.astype("u8")); np.sort(i.astype("u4")); np.sort(one); np.sort(none)
        np.sort(x[x > 0]); np.sort(np.round(z) + odd * 0); changed(m, lambda a: a.sort(0))
        np.argsort(x); m.argsort(0); np.argsort(fm, None); np.argsort(odd, stable=True)
        np.argsort(im, kind="stable"); np.argsort(none); np.argsort(s); np.argsort(z)
        np.lexsort((x, b)); np.lexsort(im); np.partition(m, n)[:, n]; x[np.argpartition(x, -2)[-2]]
        changed(x, lambda a: a.partition(2))[2]; np.partition(x, [1, 4])[[1, 4]]
        np.unique(im); np.unique(im, True, True, True); np.unique(odd, return_counts=True)
        np.unique(none, return_counts=True); np.unique(one)
    """,
    "medians": """
        np.median(x); np.median(w); np.median(m, 0); np.median(fm[:, 1:], 1, keepdims=True)
        np.median(cube, (0, 2)); np.median(cube, keepdims=True); np.median(im, 1); np.median(u)
        np.median(holes, 0); np.median(odd); np.median(one); np.median(none); np.median(z)
        np.median(m[:0], 1); np.median(m[:0], 0); np.median(x[x > 0]); np.median(x[x > 9])
        np.median(np.outer(w, long), 1); np.median(s); np.median([s, 2, n]); np.median(b)
        np.median(holes[m > -1])
        np.nanmedian(holes, 0); np.nanmedian(holes); np.nanmedian(x * nan); np.nanmedian(im)
    """,
    "quantiles": """
        np.quantile(x, s); np.quantile(fm, 0.25, 1); np.quantile(fm, [0.1, 1], 0, keepdims=True)
        np.quantile(im, 1); np.quantile(im, 0.3); np.quantile(holes, s, 1); np.quantile(one, s)
        np.percentile(cube, [[5, 50], [75, 100]], (0, 1)); np.percentile(f, 90)
        np.percentile(u, n); np.percentile(x[x > 0], 40); np.quantile(f, np.float32(0.75))
        np.percentile(im, 37, 1, method="lower"); np.percentile(x, 37, method="higher")
        np.quantile(x, [0.3125, 0.4375], method="nearest"); np.quantile(i, s, method="midpoint")
        np.nanquantile(holes, [s, 0.9], 1); np.nanpercentile(holes, 80); np.nanquantile(none, s)
        np.nanpercentile(x * nan, 5)
    """,
    "searching": """
        np.searchsorted(uneven, m); uneven.searchsorted(uneven, "right"); np.searchsorted(even, s)
        np.searchsorted(np.sort(odd), odd); np.searchsorted(np.sort(odd), odd, side="right")
        np.searchsorted(x, y, sorter=np.argsort(x)); np.searchsorted(np.sort(i), f)
        np.searchsorted(none, x); np.searchsorted(one, x); np.searchsorted(even, none)
        np.searchsorted(even[even > s], x); np.searchsorted(even[even > 9], x)
        np.digitize(m, uneven); np.digitize(even, uneven, True); np.digitize(odd, uneven[::-1])
        np.digitize(even, uneven[::-1], right=True); np.digitize(s, [0, 1])
        np.bincount(u); np.bincount(u[b], x[b], 20); np.bincount(u[:0], minlength=n); np.bincount(b)
        np.histogram(m); np.histogram(fm, 4, (-1, 1)); np.histogram(even, 4, density=True)
        np.histogram(odd, uneven); np.histogram(i, [-9, 0, 2, 9], weights=f); np.histogram(one, n)
        np.histogram(none, 2); np.histogram(fm, 5); np.histogram(im, 6); np.histogram(x[x > 0])
        np.histogram_bin_edges(x, 3); np.histogram(long, np.sinh(np.linspace(-2, 2, 99)))
    """,
    "members": """
        np.isin(long, np.append(long[::3], odd)); np.isin(np.tile(odd, 5), np.append(long, odd))
        np.isin(long[:99].astype("i1") * 60, np.arange(-128, 99, 3, "i1")); np.isin(i, im)
        np.isin(np.tile(im, 2), im[im > 0].astype("u1")); np.isin(np.tile(im, 2), im[im > 99])
        np.isin((long * 4).astype(int) << 59, im.astype(int) << 59); np.isin(long > 0, long > 9)
        np.isin(np.tile(z, 5), np.tile(z[:4], 9)); np.isin(s, long); np.isin(long, none)
    """,
    "interp": """
        np.interp(m, even, y); np.interp(long, uneven, z); np.interp(fm, even, f, -1, s)
        np.interp(m, uneven, z.astype("c8"), left=0, right=c); np.interp(even, even, y)
        np.interp(s, uneven, i); np.interp(im, np.arange(9), u); np.interp(odd, even, y)
        np.interp(odd, even, z); np.interp(long, even, odd); np.interp(even, even, odd)
        np.interp(m * 9, y, x, period=2.5); np.interp(x, even[:-1], z[:-1], period=-4)
        np.interp(odd, one, one, 7, 8); np.interp(none, even, y)
        np.interp(even, [-1, 0, 0, 1], w); np.interp(x, even[y > 0], x[y > 0])
        np.interp(x, [-inf, 0, 1, inf], w); np.interp(long * 2, np.sort(long), long)
        np.interp(np.append(long, odd), np.arange(50, 200) ** 2 / 9999 - 2, long)
    """,
    "calculus": """
        np.diff(x); np.diff(m, 2, 0); np.diff(b); np.diff(u); np.diff(z, n); np.diff(x, 0)
        np.diff(m, prepend=0, append=m[:, :2]); np.diff(f, prepend=0); np.diff(one); np.diff(none)
        np.ediff1d(m); np.ediff1d(x, 9, [1, 2])
        np.gradient(x); np.gradient(fm, s); np.gradient(im, 2, s); np.gradient(z, uneven)
        np.gradient(x, even, edge_order=2); np.gradient(x, uneven, edge_order=2)
        np.gradient(cube, axis=(0, -1), edge_order=2); np.gradient(w[:2]); np.gradient(u)
        np.gradient(m, uneven[:5], axis=0); np.gradient(odd, even)
        np.unwrap(long * 4); np.unwrap(fm * 4, axis=0); np.unwrap(m * 4, 5); np.unwrap(i)
        np.unwrap(i, period=4); np.unwrap(i, period=5); np.unwrap(x, period=s); np.unwrap(one)
        np.unwrap(none); np.unwrap(np.array([0, 1, 0, 3]) * np.pi); np.unwrap(odd)
        np.trapezoid(x); np.trapezoid(m, uneven[:5], axis=0); np.trapezoid(zm, dx=s)
        np.trapezoid(m, m * m); np.trapezoid(i); np.trapezoid(none); integrate.trapezoid(z, even)
        integrate.cumulative_trapezoid(m, axis=0)
        integrate.cumulative_trapezoid(f, even, initial=0)
    """,
    "windows": """
        np.sinc(long * 9); np.sinc(fm); np.sinc(i); np.sinc(z); np.sinc(s); np.sinc(odd)
        np.sinc(none); np.sinc(0); np.i0(x); np.i0(f); np.i0(i); np.i0(s); np.i0(none)
        np.i0(long * 20) / np.exp(abs(long * 20))
        np.hanning(8); np.hamming(n); np.blackman(9); np.bartlett(6); np.kaiser(9, s * 20)
        np.hanning(1); np.hamming(0); np.blackman(-1); np.kaiser(1, 2); np.kaiser(8, x[0] * 200)
        special.i0(fm); special.i0(im); special.i0(n); np.hanning(b.sum()); np.hamming(5.0)
    """,
    "convolution": """
        np.convolve(x, w); np.convolve(w, z, "same"); np.convolve(long, z, "valid")
        np.convolve(f, f[:4], "same"); np.convolve(i, u); np.convolve(b, b); np.convolve(one, s)
        np.convolve(long, long[:40], "same"); np.convolve(x, [1, nan, inf]); np.convolve(odd, w)
        np.convolve(x[x > 0], w, "same"); np.correlate(z, z[:4]); np.correlate(z, w, "same")
        np.correlate(w, z, "same"); np.correlate(z[:3], x[:6], "same"); np.correlate(w, z, "full")
        np.correlate(w, z); np.correlate(w, x[:6], "same"); np.correlate(one, one)
        np.correlate(np.tile(long, 5), np.tile(long, 4), "same"); np.convolve(x, w[w > 0])
        np.convolve(long, np.append(long[:70], inf))
        signal.convolve(long[:70], long, "same", "direct")
    """,
    "scipy convolution": """
        signal.fftconvolve(m[: n - 2 + i[0] * 0], m[:3, :3], "valid")
        signal.fftconvolve(x, w); signal.fftconvolve(w, z, "same"); signal.fftconvolve(i, u)
        signal.fftconvolve(zm, fm[:2, :3], "valid"); signal.fftconvolve(m, w[None], "same", axes=1)
        signal.fftconvolve(fm, fm[:, :2], axes=[-1]); signal.fftconvolve(none, x)
        signal.fftconvolve(one, x); signal.fftconvolve(s, 2); signal.oaconvolve(long, w, "same")
        signal.fftconvolve(m[:1], m[:, :3], "valid"); signal.fftconvolve(m[:1], m, "same", axes=1)
        signal.convolve(m, square); signal.convolve(w, x, "same"); signal.convolve(im, im, "same")
        signal.convolve(long, long); signal.convolve(x, w, "valid", "fft")
        signal.correlate(zm, zm[:2, :4], "same"); signal.correlate(w, z, "valid")
        signal.correlate(w, z, "same"); signal.correlate(z[:3], x[:6], "same", "direct")
        signal.correlate(cube, cube[:2, :2, :2]); signal.convolve2d(m, np.tile(m, (4, 4)), "same")
        signal.convolve2d(m, square); signal.convolve2d(zm, fm[:2, :3], "same", "symm")
        signal.convolve2d(m, square, "same", fillvalue=s); signal.convolve2d(square, m, "valid")
        signal.convolve2d(im, im[:3, :3], "full", "wrap"); signal.convolve2d(square, m, "same")
        signal.correlate2d(zm, zm[:2, :4], "same"); signal.correlate2d(m, square, "full", "wrap")
        signal.correlate2d(square, zm, "valid"); signal.correlate2d(square, m, "same", "symm")
    """,
    "line filters": """
        signal.resample(x, 6, even, window="hann"); signal.resample(z, 12, window=y)
        signal.filtfilt(w, 1, x, -1, "even", n); signal.filtfilt(w, [1, s], x, padtype=None)
        signal.hilbert(x); signal.hilbert(fm, 8); signal.hilbert(im, axis=0); signal.hilbert(one)
        signal.detrend(m); signal.detrend(f, type="constant"); signal.detrend(im, 0)
        signal.lfilter(w, 2, long); signal.lfilter(w, [1], zm, 0); signal.lfilter(f, f[:1], fm)
        signal.lfilter(w, [2, s, 0.1], long); signal.lfilter([1], [1, c], m, axis=0)
        signal.lfilter(w[:2], [1, s], m, zi=m[:, :1]); signal.lfilter(w, 1, x, zi=y[:3])
        signal.lfilter([1, 2], [4.0, 1], i); signal.lfilter(w, [1, s], none)
        signal.sosfilt([[1, 2, 1, 1, s, 0.2], [1, 0, -1, 1, -s, 0.1]], zm)
        signal.resample(x, 20); signal.resample(z[:8], 13); signal.resample(zm, 4, axis=1)
        signal.resample(fm[:4], 4); signal.resample(i, n); signal.resample(one, 4)
        signal.resample(w, 1); signal.resample(w, 5); signal.filtfilt(w, [2, s, 0.1], long)
        signal.filtfilt(*signal.butter(2, s), zm, 0, padlen=n); signal.filtfilt(w, 1, x, padlen=0)
        signal.medfilt(x); signal.medfilt(im, (3, 5)); signal.medfilt2d(fm)
    """,
    "image filters": """
        ndimage.convolve(im, np.ones((3, 3)))
        ndimage.uniform_filter(m); ndimage.uniform_filter(zm, (2, 5), mode="mirror")
        ndimage.uniform_filter(im, n, mode="nearest"); ndimage.uniform_filter(fm, 4, origin=1)
        ndimage.uniform_filter(m, 13, mode=("wrap", "constant"), cval=s)
        ndimage.uniform_filter(im, 3, float, axes=0); ndimage.uniform_filter(none)
        ndimage.uniform_filter(one, 5, mode="mirror"); ndimage.uniform_filter1d(cube, 2, 1)
        ndimage.convolve(m, square); ndimage.convolve(zm, zm[:3, :2], mode="constant", cval=s)
        ndimage.convolve(im, im[:2, :3], origin=(-1, 1)); ndimage.convolve(holes, np.eye(3))
        ndimage.correlate(fm, square, mode="wrap"); ndimage.correlate(x, z[:4], origin=1)
        ndimage.convolve(x, long[:40]); ndimage.correlate(im, square, np.empty((5, 7)))
        ndimage.convolve1d(m, w, 0, origin=1); ndimage.correlate1d(zm, z[:3], mode="nearest")
        ndimage.gaussian_filter(m, s * 3); ndimage.gaussian_filter(zm, (0, 1.5), mode="wrap")
        ndimage.gaussian_filter1d(fm, 1, 0, truncate=2); ndimage.gaussian_filter1d(x, 1e-16, 0, 1)
    """,
    "long windows": """
        ndimage.uniform_filter(long, 17); ndimage.uniform_filter(zm, (64, 19), mode="mirror")
        ndimage.uniform_filter1d(long, 75, mode="constant", cval=s, origin=-9)
        ndimage.uniform_filter(im, 20, float, "constant", s); ndimage.uniform_filter(none, 20)
        ndimage.minimum_filter(im, (1, 24), mode="constant"); ndimage.maximum_filter(b, 30)
        ndimage.correlate(im, np.ones((6, 7)), float, "constant", s, (2, -1))
    """,
    "speckle filters": """
        ndimage.mean(m); ndimage.variance(m); ndimage.variance(im); ndimage.standard_deviation(z)
        stats.variation(m + 3); stats.variation(fm + 3, None); stats.variation(u, ddof=1)
        stats.variation(cube + 3, 1, keepdims=True); signal.wiener(m); signal.wiener(x, 5, s)
        signal.wiener(fm, (3, 5)); ndimage.generic_filter(m, np.var, 3)
        ndimage.generic_filter(fm, np.median, footprint=np.eye(3, 2), mode="constant", cval=s)
        ndimage.generic_filter(im, lambda v, k: v[k] / 2, (2, n), origin=-1, extra_arguments=(1,))
    """,
    "sharpness": """
        stats.entropy(abs(x)); stats.entropy(fm**2, base=2, axis=None); stats.entropy(b * 2)
        stats.entropy(abs(m), axis=1); stats.entropy(x); ndimage.sobel(m); ndimage.sobel(im, 0)
        ndimage.prewitt(cube, 1, mode="constant", cval=s); ndimage.sobel(zm, mode="nearest")
    """,
    "filter design": """
        signal.firwin(9, uneven[5]); signal.firwin(n + 1, abs(x[0]), window=("kaiser", s), fs=20)
        signal.firwin(9, [0.1, s]); signal.firwin(9, s, pass_zero=False); signal.firwin(1, s)
    """,
    "resampling": """
        ndimage.map_coordinates(x, [np.arange(-20, 20, 0.5)], order=0, mode="mirror")
        ndimage.map_coordinates(x, [np.arange(-20, 20, 0.5)], order=2, mode="wrap")
        ndimage.shift(long, -n - s, order=5, mode="reflect"); ndimage.shift(one, s, mode="mirror")
        ndimage.shift(z[:3], s, order=4, mode="grid-wrap"); ndimage.shift(i, s, output="f4")
        ndimage.zoom(b, 2, order=0); ndimage.zoom(u * 28, 2.5, mode="nearest", grid_mode=True)
        ndimage.map_coordinates(m, [x * 2 + 2, y * 3 + 3]); ndimage.map_coordinates(one, [even])
        ndimage.map_coordinates(z, [long * 12], mode="nearest"); ndimage.shift(long, s, cval=2)
        ndimage.map_coordinates(x, [long * 5], mode="nearest", prefilter=False)
        ndimage.shift(zm, (s, -1.5)); ndimage.shift(m, -s, order=1, mode="nearest")
        ndimage.shift(x[:2], s); ndimage.zoom(m, 2); ndimage.zoom(fm, (s, 2.5), order=1)
        ndimage.zoom(x, 0.1); ndimage.zoom(cube, 1.5, order=0, mode="nearest")
    """,
    "rank filters": """
        ndimage.median_filter(m, footprint=np.eye(3, 2)); ndimage.rank_filter(m, -2, None, im > 0)
        ndimage.maximum_filter(m, 3); ndimage.minimum_filter(im, (2, 4), mode="constant", cval=-2)
        ndimage.maximum_filter(fm, footprint=np.eye(3, 4), mode="wrap")
        ndimage.maximum_filter(b, 2); ndimage.minimum_filter(long, 40)
        ndimage.maximum_filter(long, 600, origin=290, mode="nearest")
        ndimage.median_filter(m, 3); ndimage.median_filter(fm, size=(2, 5), mode="mirror")
        ndimage.median_filter(im, n, mode="constant", cval=2, origin=(1, -1))
        ndimage.median_filter(long, 131); ndimage.median_filter(none, 3)
        ndimage.median_filter(cube, 3, axes=(0, 2)); ndimage.rank_filter(u, -2, 4, mode="nearest")
        ndimage.rank_filter(m, n, (3, 2), mode="wrap"); ndimage.percentile_filter(m, 75, 3)
        ndimage.percentile_filter(x, -20, size=5); ndimage.median_filter(one, 3)
    """,
    "morphology": """
        ndimage.binary_erosion(m > -1, border_value=1); ndimage.binary_dilation(m > 1, np.tri(2, 4))
        ndimage.binary_opening(m > -0.5, np.ones((2, 2))); ndimage.binary_closing(long > 1, None, n)
    """,
    "products": """
        m @ m.T; x @ z; m.T @ m[:, 0]; w @ square; cube @ m; cube[:1] @ cube.mT; im @ im.T; b @ b
        (long.reshape(30, 5) > 0.5) @ (m > 0.5); (m.T > 0.5) @ (long.reshape(5, 30) > 0.5)
        none @ none; m[:, :0] @ m[:0]; np.matmul(zm, fm.T); operator.imatmul(square * 1, square)
        np.dot(x, y); m.dot(m[0]); np.dot(cube, cube.mT); np.dot(s, f); np.dot(x[b], y[b])
        np.inner(m, fm); np.inner(s, x); np.vdot(zm, m); np.vecdot(zm, zm); np.vecdot(z, x)
        np.vecdot(m, fm, axis=0); np.outer(z, m); np.outer(none, s); np.kron(m, w); np.kron(i, u)
        np.tensordot(cube, cube.T, ([1, 0], [1, 2])); np.tensordot(m, m); np.tensordot(x, w, 0)
        np.tensordot(cube, m, 1); np.cross(x[:3], f[:3]); np.cross(m[:3], m[2:], axis=0)
        np.cross(im[:, :2], i[:3]); np.cross(x[:2], y[:2]); np.cross([1, 0, s], m[:, :3])
        np.einsum("ij,kj->ik", m, zm); np.einsum("ii", square); np.einsum("ii->i", square)
        np.einsum("ji", m); np.einsum("...j,j", cube, m[:, 0]); np.einsum("i,ij,j->", w, square, w)
        np.einsum("a...,a...->...", m, m[:, :1]); np.einsum("ij->j", im); np.einsum(",i", s, x)
        np.einsum("ij,jk,kl", m, m.T, m, optimize=True); np.einsum("i,i", f, f, dtype=float)
        np.matvec(cube, zm[:3, :5]); np.vecmat(zm[:3, :4], cube); np.matvec(m, i[:7])
        np.cov(m); np.cov(x, z, bias=True); np.cov(fm, rowvar=False, ddof=2); np.cov(i)
        np.cov(m[:1], rowvar=False, ddof=0); np.cov(x, y, False); np.corrcoef(x, y); np.corrcoef(zm)
    """,
    "norms": """
        la.norm(x); la.norm(zm); la.norm(cube); la.norm(im, axis=0); la.norm(none); la.norm(s)
        la.norm(m, axis=1, keepdims=True); la.norm(z, 1); la.norm(f, inf); la.norm(x, -inf)
        la.norm(f, n); la.norm(i, 0); la.norm(x, 2); la.norm(x, -0.5); la.norm(m, "fro")
        la.norm(m, 1); la.norm(zm, -1); la.norm(cube, inf, (2, 0), True); la.norm(m, -inf)
    """,
    "linear systems": """
        la.solve(square, w); la.solve(square[::-1], zm[:4]); la.inv(square.astype("f4"))
        la.solve(cube[:, :, :4] + square, w); la.inv(one[None]); la.inv(m[:0, :0])
        la.det(square[::-1]); la.det(zm[:, :5]); la.det(cube[:, :3, :3]); la.det(np.outer(b, b))
        la.det(m[:0, :0]); la.det([[1, n], [2, 1]]); la.slogdet(zm[:, :5]); la.slogdet(square * 0)
        la.slogdet(cube[:, :, :4] * 1e200); la.det(np.diag([2.0**600] * 2 + [2.0**-600] * 2))
    """,
    "least squares": """
        la.lstsq(m.T, x[:7]); la.lstsq(zm, fm[:, :2]); la.pinv(m); la.svdvals(zm)
        la.lstsq(np.outer(i, [1, 2]), i + x, rcond=None); la.lstsq(m * 0, x[:5])
    """,
    "polynomials": """
        np.polyfit(even, y, 1, full=True); np.polyfit(even[2:7], m, 1, cov=True)
        np.polyfit(uneven, y, 2); np.polyfit(even[:5], zm, 1, w=abs(x[:5])); np.polyfit(f, f, 1)
        np.polyfit(one, one, 0); np.polyfit(i[b], u[b], 1); np.polyfit(long, np.sin(long), n)
        np.polyval(w, m); np.polyval([1, 2], i); np.polyval(z[b], s); np.polyval(none, f)
        np.polyval(long[:40], x / 9); np.polyval([s, 1], f); np.polyder(w); np.polyder(i, 2)
        np.vander(x, n); np.vander(u[:4], increasing=True); np.vander(f, 0)
    """,
    "interpolators": """
        interpolate.interp1d(uneven, y)(m / 4); interpolate.interp1d(x, z, bounds_error=False)(m)
        interpolate.interp1d(y[:5], fm, axis=0, fill_value="extrapolate")(square)
        interpolate.interp1d(f, f * f, fill_value=(-1, s), bounds_error=False)(fm)
        interpolate.interp1d(even[:7], m, bounds_error=False, fill_value=x[:5])(odd)
        interpolate.interp1d(even, i, assume_sorted=True)(s); interpolate.interp1d(even, y)(none)
        interpolate.interp1d(even, f, "nearest")(even[1:] - 0.25)
        interpolate.interp1d(even, u, "nearest-up")(even[1:] - 0.25)
        interpolate.interp1d(x, z, "nearest", fill_value="extrapolate")(odd)
        interpolate.interp1d(one, one, "nearest")(one); interpolate.interp1d(one, one)(one)
        interpolate.interp1d(uneven, y, "cubic")(m / 4); interpolate.interp1d(even, odd)(even)
        interpolate.interp1d(one, one[None])(one)
        interpolate.interp1d(uneven[6::-1], zm, "cubic", fill_value="extrapolate")(even / 1.9 - 0.3)
        interpolate.interp1d(np.arange(4), cube, 3, 1, bounds_error=False, fill_value=0)(x)
        ndimage.map_coordinates(zm, [x * 2 + 2, y * 3 + 3], order=1, cval=s)
        ndimage.map_coordinates(cube, cube * 2 + 1, order=1, mode="nearest")
        ndimage.map_coordinates(fm, [even * 2, even + 5], order=0)
        ndimage.map_coordinates(one, [x], order=1, mode="nearest")
        interpolate.CubicSpline(uneven[:5], m)(-abs(x) / 2)
        interpolate.CubicSpline(even, z, extrapolate=False)(long).real
    """,
    "gridded": """
        interpolate.splev(x, interpolate.splrep(uneven, y), 1)
        interpolate.splev(m, interpolate.splrep(np.arange(6), np.hanning(6), k=2))
        interpolate.UnivariateSpline(uneven, y, k=1, s=0)(x)
        interpolate.UnivariateSpline(np.arange(-4, 5), np.hanning(9), s=s)(x, 1)
        interpolate.BSpline(np.arange(-3, 4), np.eye(2, 4), 2, False, 1)(m)
        interpolate.RegularGridInterpolator((uneven[:5], -even[:7]), zm, "linear", 0, 0)((x, y))
        interpolate.RegularGridInterpolator((even[:5], even[:7]), fm, "nearest", 0, None)(m[:, :2])
        interpolate.interpn([even], x, [s, 1]); interpolate.interpn((even[:5],), m, [[-s]])
        interpolate.InterpolatedUnivariateSpline(uneven, y)(x)
        interpolate.RectBivariateSpline(even[:5], uneven[:7], m, ky=1)(uneven, even)
    """,
    "b_splines": """
        interpolate.make_interp_spline(uneven, y, 5)(m / 3, 1)
        interpolate.make_interp_spline(uneven[:7], zm, 4, axis=-1)(x / 3 - 1)
        interpolate.splev(s, interpolate.splrep(uneven, y, k=2), 2)
        interpolate.make_interp_spline(uneven[:7], zm, 1, axis=-1)(x, 1)
        interpolate.InterpolatedUnivariateSpline(uneven, y, k=5).derivative(3)(s, 1)
        interpolate.interp1d(x[:7], fm, "quadratic", bounds_error=False)(holes)
        interpolate.interp1d(even[:3], z[:3], 2, fill_value="extrapolate")(s)
        interpolate.RectBivariateSpline(even[:5], uneven[:7], m, kx=2, ky=5)(uneven, even)
        interpolate.RectBivariateSpline(even[:5], uneven[:7], m, kx=4, ky=1).ev(x, y)
    """,
    "multirate": """
        signal.savgol_filter(fm, 4, 2, 1, s, 0, "mirror")
        signal.sosfiltfilt(signal.butter(2, s, output="sos"), x, padtype="constant", padlen=n)
        signal.resample_poly(long, n, 2); signal.resample_poly(zm, 2, 4, axis=1)
        signal.decimate(long, 2); signal.decimate(z, n, ftype="fir"); signal.savgol_filter(m, 5, 2)
        signal.resample_poly(x, 7, 5); signal.resample_poly(one, 2, 9)
        signal.sosfiltfilt(signal.butter(3, s, output="sos"), long)
    """,
    "peaks": """
        signal.find_peaks(np.round(long)); signal.find_peaks(long, (s, 2), distance=n + 1)
        signal.find_peaks(odd, height=y); np.emath.sqrt(x); np.emath.sqrt(f * f)
    """,
    "fits": """
        np.poly1d(i * b).coeffs; np.poly1d(w).integ()(x); np.polyval(np.poly1d(w), x)
        np.polyint(w, 2, [1, s])
        np.poly1d(w)(x); np.poly1d([s, 2]).deriv()(n); np.polynomial.polynomial.polyval(m, w)
        np.polynomial.polynomial.polyval(s, m); np.polynomial.polynomial.polyfit(even, y, 1)
        tuple(stats.linregress(x, y)); stats.linregress(even[1:], y[1:]).intercept_stderr
        stats.linregress(x, y).pvalue; np.log(stats.linregress(x[1:], (x + y / 2)[1:]).pvalue)
        np.log(stats.linregress(x, x + y / 2).pvalue); stats.linregress(i, f).slope
        stats.linregress(np.float32([0, 1, 2, 3]), np.float32([1, 5, 2, 8])).slope
    """,
    "matrices": """
        np.asarray(np.asmatrix(m) * np.asmatrix([m[0]]).T); (np.matrix(square).I * 2 - 1).A
        np.array(np.asmatrix(zm).H @ np.asmatrix(zm)); np.asarray(w * np.asmatrix(square))
        np.matlib.repmat(w, n, 2); linalg.inv(square); linalg.solve(square, w)
    """,
    "complex extremes": """
        z.max(); zm.min(0); np.argmax(z); zm.argmin(); np.round(zm).max(1); np.round(zm).argmax(0)
        np.nanmax(z + odd); np.nanmin(zm + holes, 0); np.nanargmax(zm + holes, 1)
    """,
    "forms of arguments": """
        [{0: s, 1: 2.0}[k] for k in u % 2]; {0: "sea"}.get(i[0], "land"); ["a", "b"][i[0] % 2]
        also(Timed(s), lambda t: t.ticks.fill(n))[1].ticks
        np.insert(x, i % 5 - 2, y); np.insert(m, [1], [7, 8], 1); np.insert(m, i[i > 0] % 5, 0, 0)
        changed(m, lambda a: np.fill_diagonal(a, w[:2]))
        changed(m, lambda a: np.fill_diagonal(a, none)); Box(s) == Timed(s); Box(s) != None
        np.tril(x); np.choose([0, 1, 0, 1], [w, w * 2]); np.piecewise(x, x > 0, [1, 2])
        np.delete(x, []); np.delete(x, (1, 3)); np.repeat(x, b); np.repeat(x, u * 0)
        ndimage.uniform_filter(x[x > 9], 20); np.take(x, i * 9, mode="wrap")
    """,
    "cholesky": """
        la.cholesky(square @ square.T); la.cholesky(zm @ zm.T.conj(), upper=True)
        la.cholesky(cube @ cube.mT); la.cholesky(m[:0, :0]); la.cholesky([[4, 99], [1, n]])
        la.cholesky((square @ square.T)[w > 0][:, w > 0]); la.cholesky(square * nan)
    """,
    "qr": """
        la.qr(m); la.qr(zm.T, "complete"); la.qr(im, "r"); la.qr(cube.mT, "raw"); la.qr(m[:0])
        la.qr(np.triu(square)).Q; la.qr(m[:, :0], "complete"); la.qr(z[b, None])
    """,
    "singular values": """
        la.svd(zm, compute_uv=False); la.svdvals(cube); la.pinv(cube, w[:3] * 0); la.cond(m * 0)
        la.matrix_rank(np.outer(i, x)); la.matrix_rank(cube, 2); la.matrix_rank(x); la.cond(zm)
        la.norm(m, 2); la.norm(cube, "nuc", (2, 0), True); la.norm(fm, -2)
    """,
    "singular vectors": """
        [abs(each) for each in la.svd(im, False)]; la.svd(m[:0]); la.svd(cube[:0]).U
        la.svd(square, hermitian=True).S
    """,
    "scipy's triangles": """
        linalg.cholesky(im @ im.T); linalg.cholesky(zm @ zm.T.conj(), True, check_finite=False)
        linalg.cho_factor(square + 9 * np.eye(4)); linalg.cho_solve((square, True), zm[:4])
        linalg.cho_solve(linalg.cho_factor(zm @ zm.T.conj()), f[:5])
        linalg.solve_triangular(square, w); linalg.solve_triangular(zm[:, :5], fm, "C", True)
        linalg.solve_triangular(square * 0 + 1, m[:4], 1, unit_diagonal=True)
        linalg.solve(square + 9 * np.eye(4), w, assume_a="pos"); linalg.det(square)
        linalg.solve(zm[:, :5], fm, True, assume_a="her"); linalg.inv(im[:, :5])
        linalg.toeplitz(z); linalg.toeplitz(i, w); linalg.toeplitz(s); linalg.hankel(w, x)
        linalg.hankel(i)
    """,
    "scipy's decompositions": """
        abs(linalg.eigh(square, lower=False)[1]); linalg.eigh(im[:, :5], eigvals_only=True)
        abs(linalg.eigh(square, m[:4] @ m[:4].T, subset_by_index=[1, 2])[1])
        linalg.eigvalsh(square); linalg.qr(m.T); linalg.qr(zm.T, mode="economic")
        linalg.qr(m.T, mode="r"); linalg.svd(m[:3])[1]; linalg.svdvals(im[:3])
    """,
    "eigenvalues": """
        la.eigvalsh(square); la.eigvalsh(zm[:, :5], "U"); la.eigvalsh(im[:2, :2])
        la.eigh(cube[:, :3, :3]).eigenvalues; la.eigh(m[:1, :1]); la.eigvalsh(m[:0, :0])
        la.eigh(cube[:0, :, :4]); la.eigvalsh(square[w > 0][:, w > 0])
    """,
    "affine": """
        ndimage.rotate(m, x[0], reshape=False, order=1); ndimage.affine_transform(m, [s, 2], 1)
        special.sindg(i * 45); special.cosdg(f * 99)
        ndimage.affine_transform(m, [[0.9, s], [-0.2, 1.1]], (0.3, -s)); ndimage.rotate(m, 90)
        ndimage.affine_transform(zm, m[:2, :3], output_shape=(3, 4), order=1, mode="nearest")
        ndimage.affine_transform(x, [[0.7, 0.4], [0, 1]]); ndimage.rotate(fm, -180, order=0)
        ndimage.rotate(m, 25, (0, -1), False); ndimage.rotate(np.eye(n), 9, output="f4")
        ndimage.rotate(m, 20 + s, order=1); ndimage.rotate(zm, 33, reshape=False, cval=2)
        ndimage.fourier_shift(zm, (s, -1.25)); ndimage.fourier_shift(z.astype("c8"), x[0])
        ndimage.fourier_shift(fm, s)
    """,
    "chirp-z": """
        signal.czt(x); signal.czt(zm, 4, np.exp(-0.2j * x[0]), np.exp(1j * s), axis=0)
        signal.czt(f, 11, 0.99, 1.1); signal.czt(one); signal.zoom_fft(z, [s, 0.9], 7, fs=3)
        signal.zoom_fft(im, 0.5, endpoint=True); signal.upfirdn(w, x, 3, 2); signal.upfirdn(f, fm)
        signal.upfirdn([1, 2], zm, 5, 3, 0); signal.upfirdn(x, one, 2, 4)
        signal.upfirdn(i, u, 1, n)
    """,
    "bits": """
        np.unpackbits(u * 29); np.unpackbits(im.astype("u1"), 0, -3, "little"); np.unpackbits(u[1])
        np.unpackbits(u, count=99); np.unpackbits(im.astype("u1"), 1, n); np.unpackbits(u[:0])
        np.unpackbits(u, bitorder="l")
        np.unpackbits(u[b]); np.unpackbits((long * 99).astype(int).astype("u1").reshape(3, -1).T)
    """,
    "bytes": """
        np.frombuffer(u, ">i2", 3, 1) + 0; np.frombuffer(zm, "f4"); im.T.tobytes()
        struct.unpack(">bHi?x", u); struct.unpack_from("b 2s f 2hd", zm, u[0])
        struct.unpack_from(b"<Iq", im, -13); int.from_bytes(u[:3]); struct.calcsize("bi")
        int.from_bytes(u[:0], signed=True); u.tobytes() == "ab"
        int.from_bytes(i[:1].tobytes(), "little", signed=True); u[b].tobytes()[1:] == b"ab"
        np.packbits(b); np.packbits(im, 0); np.packbits(long > 0, bitorder="little")
        np.packbits(long[3:] > 0); np.packbits(np.outer(x, long[:70]) > 0, 1, "little")
        np.packbits(cube.T > 0, -1); np.packbits(u[:0]); np.packbits(u[b]); np.packbits(u[0])
        im.T.byteswap(); i.byteswap(); u.byteswap(); fm.byteswap().view("u4"); i[0].byteswap()
        zm.byteswap().view("u4"); changed(im, lambda a: a.byteswap(True)); b.byteswap()
        u[1:].view(">i2").astype("f4"); im.view(">u2").T[1:] + 0; i.view(">i2").reshape(4, 9) + 0
        np.asarray(i, ">i8").byteswap() + 0; z.byteswap().view("u1").view(">c16").imag + 0
        np.bitwise_or.reduce(im); np.bitwise_and.reduce(u | 64); np.bitwise_and.reduce(im[:0])
        np.bitwise_xor.reduce(im, None, keepdims=True); np.bitwise_xor.reduce(im.T, -1)
        np.bitwise_xor.accumulate(im, 1); np.bitwise_or.accumulate(im)
        np.bitwise_and.accumulate(~im, 1)
        np.logical_xor.accumulate(m > 0, 1); np.bitwise_and.reduce(im, 1, where=im > 2)
        np.bitwise_or.reduce(i[b]); np.bitwise_and.reduce(m > -1, 1); np.logical_xor.reduce(im, 1)
        np.cumulative_sum(b); np.cumulative_sum(fm, axis=-1, include_initial=True)
        np.cumulative_prod(z, include_initial=True); np.cumulative_sum(none, include_initial=True)
        np.isin(i, u, invert=True); np.arange(n, dtype=">i2").view("u1")
    """,
    "joint histograms": """
        np.histogram(long, "auto"); np.histogram_bin_edges(u, "scott", (1, 8))
        np.histogram2d(x, y); np.histogram2d(f, f[::-1], (2, n), weights=i); np.histogram2d(i, u, 4)
        np.histogram2d(odd, y, uneven); np.histogram2d(x, y, [uneven, 2], density=True)
        np.histogram2d(odd, even, 4, [[-2, 1], [-2, 2]]); np.histogram2d(none, none, 2)
        np.histogram2d(f, f * f, 5, [[-1, 1], [0, 1]]); np.histogramdd(fm[:, :2], 2, density=True)
        np.histogram2d(x[b], f[b], n); np.histogramdd(m[:, :3], (2, 3, 1)); np.histogramdd(x)
    """,
    "statistics": """
        stats.skew(long**2); stats.skew(fm**2, 1); stats.skew(u * 0); stats.kurtosis(im**3, None)
        stats.kurtosis(holes, 1, False); stats.zscore(fm); stats.zscore(i, ddof=1)
        stats.zscore(x * 0 + 1); stats.median_abs_deviation(holes)
        stats.median_abs_deviation(im, 1)
        stats.median_abs_deviation(fm, None, scale="normal"); stats.circmean(x); stats.circstd(f)
        stats.circmean(fm, 3, -3, 1); stats.circstd(im, 20, axis=0); special.xlogy(f * b, f * b)
        special.xlogy(0, odd); special.xlogy(s, 2.0); x * stats.gamma.isf(s, n)
        stats.chi2(n).ppf(s); special.xlogy(2, f); special.xlogy(u, u); special.entr(u)
    """,
    "special functions": """
        special.erfc(odd); special.erfcx(f); special.erfinv(odd); special.erfcinv(abs(x))
        special.ndtr(im); special.ndtri(s); special.gamma(odd); special.gammaln(i); special.psi(odd)
        special.j0(odd); special.j1(f); special.i1(x); special.i0e(odd); special.i1e(n)
        special.expit(odd); special.logit(even); special.jv(n, x); special.iv(i, f)
        special.kv(2.5, odd); special.kve(abs(i), 3); special.gammainc(n, odd)
        special.gammaincc(u, s); special.ive(1, x); math.erfc(s)
        special.polygamma(1, i); special.logsumexp(fm, 1); special.logsumexp(odd[2:5])
        stats.norm.pdf(f, s, 2); stats.norm.cdf(x, scale=y); stats.norm.sf(x[0]); stats.norm.ppf(x)
        stats.norm.isf(x, 1, s); stats.chi2.cdf(odd, n); stats.chi2.sf(f, i, 1)
        stats.chi2.isf(even, n); stats.chi2.ppf(q=s, df=u); stats.gamma.isf(x, 2, 1, s)
        stats.gamma.ppf(f, n); special.gammaincinv(u, s); special.gammainccinv(n, even)
        stats.gamma.cdf(x, 2, scale=s); stats.gamma.sf(x, s)
    """,
    "summaries": """
        stats.gmean(abs(im))
        stats.gmean(abs(fm)); stats.trim_mean(holes, s, 1); stats.trim_mean(im, 0.1, None)
        tuple(stats.pearsonr(x, i)); stats.pearsonr(f, f * f).statistic
        np.unique(im[:2] > 0, True, True, True, -1)
        interpolate.make_interp_spline(even, z)(x); linalg.solve_toeplitz((square[0], w), z[:4])
        linalg.lu_solve(linalg.lu_factor(square[::-1]), zm[:4])
        stats.mode(i); stats.mode(im, None, keepdims=True); np.trim_zeros(i * b)
        stats.mode(im // 3); stats.mode(np.round(holes), -1, keepdims=True); stats.mode(im[:1] * 0)
        np.trim_zeros(x * 0, "f"); np.trim_zeros(np.pad(z, 2), "B"); np.unique(np.round(zm), True)
        np.unique(odd, equal_nan=False)
        np.maximum.accumulate(np.round(long + 1j * np.where(long < -2, nan, long[::-1])))
        np.maximum.accumulate(zm, 1); np.minimum.accumulate(np.round(z)); linalg.pinv(fm)
        scipy.spatial.distance.cdist(m, im[1:]); scipy.spatial.distance.pdist(fm, "cityblock")
        changed(m, lambda a: np.place(a, im > 0, w)); interpolate.PchipInterpolator(uneven, y)(x)
        interpolate.PchipInterpolator(even[:2], im[:, :2], 1)(w); signal.resample(x[x > 0], 8)
        signal.find_peaks(long, -1, 0.1, width=(1, 3)); signal.peak_prominences(x, i[:1] * 0 + 2)
        signal.csd(m, im, s, nperseg=4); signal.savgol_filter(x, 5, 2, 1, y[0])
        signal.sosfilt(signal.butter(4, s, output="sos"), x, zi=w.reshape(2, 2))
    """,
    "from the library's own source": """
        np.polynomial.chebyshev.chebval(x, w); la.matrix_power(square, n)
        signal.chirp(x, 1, 2, s); signal.square(x); integrate.simpson(y, x=uneven)
        signal.freqz(x, w, 8)
        ndimage.maximum_position(m); np.unique_counts(i)
    """,
    "derivative filters": """
        ndimage.gaussian_filter(m, 1, (1, 2)); ndimage.gaussian_filter(fm, s + 1, radius=(1, n))
        ndimage.gaussian_filter1d(long, 2, order=3, radius=5); ndimage.gaussian_laplace(fm, 1)
        ndimage.gaussian_gradient_magnitude(cube, s + 1, mode="wrap"); ndimage.laplace(im)
        ndimage.laplace(fm, mode="constant", cval=s); ndimage.maximum_filter1d(m, 4, 0, mode="wrap")
        ndimage.minimum_filter1d(i, n); ndimage.binary_fill_holes(long.reshape(10, 15) > -0.5)
        ndimage.binary_fill_holes(np.pad(b, 1)); ndimage.grey_dilation(m, 2, axes=0)
        ndimage.binary_fill_holes(b); ndimage.binary_fill_holes(cube > -1)
    """,
    "prominent peaks": """
        signal.find_peaks(long, prominence=1); signal.find_peaks(odd, prominence=(None, 9))
        signal.find_peaks(long.round(), 0, distance=None, prominence=(long / 2, 4))
        signal.periodogram(long, s); signal.periodogram(zm, 2, "hann", 4, False, axis=0)
        signal.periodogram(f, nfft=16, scaling="spectrum")
    """,
    "peak shapes": """
        signal.peak_widths(long, signal.find_peaks(long)[0]); signal.peak_widths(i, [0, n, 8], 1)
        signal.peak_widths(f, [f.argmax()], s); signal.argrelmax(long, order=n)
        signal.argrelmin(odd)
        signal.argrelextrema(im, np.greater_equal, 1, 2, "wrap"); special.entr(odd); special.entr(f)
        signal.savgol_filter(long, 7, 3, 2, s); signal.savgol_filter(m, 5, 1, deriv=1, axis=0)
    """,
    "runs": """
        np.split(x, np.flatnonzero(b))[1:]; [run.sum() for run in np.split(m, i[i > 5], 1)]
        np.add.reduceat(fm, [0, n, 6], 1); np.add.reduceat(im, [4, 1, 1, 3])
        np.add.reduceat(b, u % 9)
        np.maximum.reduceat(odd, [0, 2, 4]); np.minimum.reduceat(cube, u[b] % 4, -2)
        np.add.reduceat(np.tile(long, 3), [200, n, n]); np.add.reduceat(np.tile(im, 40), [1], 1)
        np.maximum.reduceat(np.tile(odd, 30), [2, 3])
        np.bitwise_xor.reduce((long * 99).astype(int))
        np.bitwise_and.reduce(np.tile(im | 64, 19), 1); np.logical_xor.reduce(long[:128] > 0)
        np.add.reduceat(z, i[:0]); np.add.reduceat(f * 9, [0], dtype="i1")
        np.eye(n, 40000, 39998, "u1"); np.eye(2, 2, 65536, bool); np.eye(n, k=-n + 1)
        np.eye(4, k=i[0])
    """,
    "grey morphology": """
        ndimage.white_tophat(m, (2, 3)); ndimage.black_tophat(u, 3); ndimage.white_tophat(m > 0, 2)
        ndimage.morphological_gradient(im, footprint=np.eye(2, 3), mode="constant", cval=2)
        ndimage.binary_propagation(m > 1, mask=fm > 0); ndimage.binary_propagation(x > 9)
        ndimage.binary_propagation(im == 1, np.eye(3), m > -1, border_value=1)
        ndimage.grey_dilation(m, (2, 3)); ndimage.grey_erosion(im, 4, mode="constant", cval=2)
        ndimage.grey_opening(fm, footprint=[[1, 0], [1, 1]]); ndimage.grey_closing(long, n + 1)
        ndimage.distance_transform_edt(long.reshape(10, 15) > -1.5)
        ndimage.distance_transform_edt(b); ndimage.distance_transform_edt(cube > -1, None, 0, True)
        ndimage.distance_transform_edt(cube > -1, (s, 2, 1)); ndimage.distance_transform_edt(m * 0)
    """,
    "edges of options": """
        {0.1: 1}.get(np.float32(x[0] * 0 + 0.1), 2)
        np.float32(x[0] * 0 + 0.1) in {0.1, "a", (1, 2)}
        np.float32(x[0] * 0 + 0.5) in {0.5: x}.keys()
        {2.0**53: 1}.get(abs(i[0]) % 2 | 2**53 + 1, 2)
        np.insert(square, np.array(n), w, 1); np.unique(m[:, :0], True, True, True, 0)
        np.concatenate(np.split(x, np.flatnonzero(b))); isinstance(np.split(x, i[b]), list)
        np.poly1d(one).deriv().coeffs; special.cosdg(x * 1e16); stats.rayleigh.pdf(odd)
        bool(optimize.OptimizeResult()); signal.filtfilt(w, [1, s], x, padlen=-1)
        ndimage.map_coordinates(x, [odd], order=0, mode="mirror", cval=7)
        ndimage.map_coordinates(x, [odd], order=1, mode="nearest")
        ndimage.shift(x, 1, output=bool, order=0); ndimage.uniform_filter1d(b, 2)
        ndimage.affine_transform(m, [s, 2], output=np.zeros((3, 3)), order=1)
        interpolate.splev(x * 3, interpolate.BSpline(np.arange(-3, 4), np.arange(4), 2, False))
        interpolate.BSpline(np.arange(-3, 4), np.arange(4), 2, False)(x[0], 3)
        interpolate.BSpline([-1, -1, 0, 1, 1, 1], np.arange(4), 1)(even)
    """,
    "clutter": """
        stats.norm.logpdf(odd * 99, s, y); stats.gamma.logpdf(odd * 999, abs(y), s, [[2], [-1]])
        stats.gamma.pdf(x, n, scale=s); stats.gamma.pdf(u, 1); stats.weibull_min.pdf(x, -1)
    """
    + "".join(
        f"stats.{name}.{method}(even, s, scale=n)\n"
        for name in ("expon", "rayleigh", "weibull_min", "lognorm")
        for method in ("pdf", "cdf", "sf", "ppf", "isf")
    ),
    "rotations": """
        Rotation.from_euler("ZYX", m[:, :3] * 50, True).apply(w[:3]); Rotation(w).as_matrix()
        (Rotation.from_euler("xz", w[:2]) * Rotation.from_rotvec(m[:, :3]).inv()).as_matrix()
        Rotation.from_quat(w, scalar_first=True).apply(m[:, :3], inverse=True)
        Rotation.from_euler("y", s).apply(m[:, :3])
    """,
    "optimisers": """
        round(optimize.brentq(lambda t, k: t**3 - k, -9, 9, (x[0],)), 9)
        round(optimize.bisect(lambda t: np.sign(t - x[0]), 9, -9), 9)
        optimize.minimize_scalar(lambda t: abs(t - x[0]), bounds=(-4, 4))["nfev"]
        optimize.curve_fit(lambda t, k: np.exp(k * t), even, 2**even + y / 99)[0].round(6)
        optimize.curve_fit(lambda t, k: k * t, even, y, s, u + 1)[1].round(4)
        optimize.curve_fit(lambda t, k, unused: k * t, even, y, bounds=(-9, 9))[1].round(4)
        optimize.OptimizeResult(x=w); optimize.leastsq(lambda t: t - x, 0)[0].round(6)
        optimize.root(lambda t: t * t + abs(x[0]), 1).success
    """,
    "scattered points": """
        scipy.spatial.cKDTree(m[:0]).query(m[0], 2); scipy.spatial.KDTree(im).query(m[0])
        interpolate.griddata((x, y), i, (fm, s), "nearest"); optimize.linear_sum_assignment(m[:0])
        interpolate.LinearNDInterpolator((x, y), zm[0, :2] * f[:, None], 0, True)(m, s)
        optimize.linear_sum_assignment(fm.T, True); scipy.spatial.distance.squareform(i[:6])
        scipy.spatial.distance.squareform(abs(w - w[:, None]))
        stats.binned_statistic(f, odd, "median", 3, (-1, 1)); stats.binned_statistic(i, z, "std", 2)
        stats.binned_statistic_2d(x, odd, u, "max", even)
    """,
    "ranks, pads and blocks": """
        stats.rankdata(im, axis=-2); stats.rankdata(odd); stats.iqr(none)
        stats.iqr(holes, -1, scale="normal", nan_policy="omit")
        stats.iqr(odd, None, (5, 50), 1, "omit"); np.pad(u, 1, constant_values=(-n, 300))
        x[u[0] - np.uint64(99) :]; x[: np.uint64(n) << 62]; np.array([v for v in i if v], "u1")
        np.asarray([int(v) for v in i if v], dtype=int).astype("u1")
        stats.zscore(holes, nan_policy="omit"); np.pad(im, ((1, 2), (0, 3)), "mean")
        np.pad(f, (1, 2), "linear_ramp", end_values=(s, -1)); linalg.circulant(i)
        linalg.block_diag(im, f, none); linalg.solve(zm[:2, :2], w[:2], assume_a="sym")
        signal.lfilter(w, np.append(2, x[x > 0] / 9), im, -2)
    """,
    "orbits": """
        np.polynomial.Chebyshev.fit(x, y, 1).deriv(); np.polynomial.Chebyshev(i, [0, 5])(odd[:3])
        interpolate.BarycentricInterpolator(even[:7], im, -1)(even[:4] / 2)
        interpolate.barycentric_interpolate(w, w, none)
    """,
    "surfaces": """
        interpolate.RectBivariateSpline(uneven[:5], even[:7], m).ev(x, y)
        interpolate.RectBivariateSpline(uneven[:5], even[:7], m, kx=1)(fm, s, grid=False)
        interpolate.RectBivariateSpline(uneven[:5], even[:7], im, kx=1, ky=1).ev(s, -1)
    """,
    "SciPy's norms and fits": """
        linalg.norm(z); linalg.norm(fm, axis=1, keepdims=True); linalg.norm(m); linalg.norm(i, 1)
        linalg.lstsq(m.T, x[:7]); linalg.lstsq(m, fm)[0]; linalg.lstsq(m.T, fm.T)
    """,
    "polynomial objects": """
        Polynomial(w)(m); Polynomial(f, (0, n))(f); Polynomial(i).deriv(2).coef; Polynomial(z)(s)
        Polynomial(w).deriv(5)(x); Polynomial([1, s, n])(x); Polynomial([1, s]).integ()(fm)
        Polynomial.fit(even, y + 3, 2)(x); Polynomial.fit(i, x + i, 1, w=u).deriv()([1, 2])
        np.polynomial.polynomial.polyval2d(x, f, m); np.polynomial.polynomial.polyval2d(s, 2, im)
        Polynomial.fit(even + 1, z, 2).convert().coef; Polynomial(f, (0, n)).convert()(x)
        np.polyint([1, s]); np.polynomial.Legendre([1, s])(np.arange(n))
    """,
    "spline derivatives": """
        interpolate.CubicSpline(uneven, y, bc_type="natural")(x)
        interpolate.CubicSpline(uneven, y, bc_type="clamped")(x, 1)
        interpolate.CubicSpline(uneven, z).derivative()(m); interpolate.CubicSpline(even, y)(s, 2)
        interpolate.CubicSpline(even[:7], m, 1, extrapolate=False).derivative().derivative()(x)
        interpolate.CubicSpline(even, y)(odd[:2], 3); interpolate.CubicSpline(even, y)(x, 4)
        interpolate.CubicHermiteSpline(uneven[:5], m, fm)(x)
        interpolate.CubicHermiteSpline(even, i, z)(x, 1)
        interpolate.PchipInterpolator([0, 1, 2], [[s, 1], [2, n], [1, 1]])(fm)
    """,
    "cosine transforms": """
        fftpack.dct(x, norm="ortho"); fftpack.idct(f, 3, 4); fftpack.dctn(w); fftpack.idctn(w)
        scipy.fft.dct(x); scipy.fft.dct(fm, 3, 8, 0, "ortho"); scipy.fft.idct(zm, n=4)
        scipy.fft.dct(one, 3); scipy.fft.idct(i, 3, norm="forward"); scipy.fft.dct(x[x > 0])
        scipy.fft.dctn(m, norm="ortho"); scipy.fft.idctn(cube.T, 2, (6, 2), (0, 2), "ortho")
        scipy.fft.idctn(np.tile(long, 4)); scipy.fft.dctn(np.tile(long, 4), norm="forward")
    """,
    "spectra": """
        signal.stft(long, s, nperseg=16); signal.stft(zm, 2, w, 4, 1, 9, axis=0, boundary=None)
        signal.stft(im, nperseg=5, boundary="even", padded=False, scaling="psd", detrend="linear")
        signal.spectrogram(long, s, nperseg=21); signal.spectrogram(zm, mode="magnitude")
        signal.spectrogram(fm, window=w, mode="complex", scaling="spectrum"); signal.welch(z)
        signal.welch(long, s, ("kaiser", 5), 32, 20, 49); signal.welch(fm, nperseg=4, axis=0)
        signal.welch(x, return_onesided=False, detrend=False); signal.istft(zm, s)
        signal.istft(cube, 2, "hamming", 4, 1, None, False, False, scaling="psd")
    """,
    "regions": """
        ndimage.label(m > 0); ndimage.label(im // 5, np.ones((3, 3))); ndimage.label(b)
        ndimage.label(cube.T > 0); ndimage.label(m * 0); ndimage.label(m[:, :1] > 0)
        ndimage.label(m[:0]); ndimage.label(holes); ndimage.label(m[w[0] < x[:5]] > 0)
    """,
    "labelled regions": """
        ndimage.sum_labels(m, im, [1, 2]); ndimage.sum(m, im); ndimage.maximum(m, im, [3, 0])
        ndimage.minimum(x, b); ndimage.variance(x, b); ndimage.center_of_mass(abs(m))
        len(ndimage.find_objects(im)); np.fmax.at(x, [1, 1], [9, np.nan]); np.fmin.at(x, [0], -9)
    """,
    "integer filters": """
        ndimage.gaussian_filter(im * 0 + 255, 1.3); ndimage.gaussian_filter(im * 999, s + 1, (1, 2))
        ndimage.convolve(im // 9 * 90, np.ones((6, 7)) / 42); ndimage.gaussian_filter1d(b, s)
        ndimage.correlate(m * 50, square, int, "constant", s, (1, -1)); ndimage.laplace(u, float)
        ndimage.convolve1d(u // 5 * 90, np.ones(40) / 40); ndimage.correlate1d(u * 9, w[:3])
        ndimage.sobel(im, 0, fm); ndimage.gaussian_gradient_magnitude(u * 9, 1)
        ndimage.generic_filter(u, np.mean, 3, output=float); ndimage.convolve1d(u[u > 9], w)
    """,
    "masked morphology": """
        ndimage.binary_dilation(m > 1, iterations=-1, mask=fm > 0)
        ndimage.binary_closing(im > 5, np.ones((2, 3)), origin=(-1, 1), mask=im)
        ndimage.binary_fill_holes(m > -1, np.ones((3, 3))); ndimage.distance_transform_cdt(cube < 2)
        ndimage.distance_transform_cdt(m > -1.5, "taxicab"); ndimage.distance_transform_cdt(m)
    """,
    "other interpolators": """
        interpolate.Akima1DInterpolator(uneven, i // 9)(x); interpolate.interp1d(x, f, 1)(x / 2)
        interpolate.Akima1DInterpolator(even[:7], m, 1, method="makima").integrate(-1, s)
        interpolate.CubicSpline(uneven, z).antiderivative(2)(x)
        interpolate.interp1d(i, y, "previous", fill_value="extrapolate")(np.r_[i, odd])
        interpolate.interp1d(i, y, "next", fill_value="extrapolate")(np.r_[i, odd])
        interpolate.interp1d(even[:7], fm, "zero", bounds_error=False)(odd)
        interpolate.interp1d(x.astype("f4"), y, "previous", bounds_error=False)(x)
        interpolate.NearestNDInterpolator((x, y), i)(m, s)
        ndimage.shift(m, (s, -2.5), mode="grid-constant", cval=2)
        ndimage.zoom(fm, 2, mode="grid-constant", grid_mode=True, order=1)
    """,
    "radial bases": """
        interpolate.RBFInterpolator(np.c_[x, y], z, smoothing=n)(m[:, :2])
        interpolate.RBFInterpolator(m[:, :3], fm, None, 0, "gaussian", s + 1, -1)(square[:, :3])
    """,
    "short-time transforms": """
        signal.ShortTimeFFT(np.hanning(7), n, s, mfft=12, fft_mode="centered").stft(zm, axis=0)
        signal.ShortTimeFFT(np.ones(8), 2, 1).stft(long, -1, 1, padding="even")
        signal.ShortTimeFFT.from_window("hann", 1, 8, 5).spectrogram(long, p0=2, padding="even")
        (t := signal.ShortTimeFFT(np.hamming(6), 2, 1, fft_mode="twosided")).istft(t.stft(z), k1=9)
        (t := signal.ShortTimeFFT(np.ones(5), 2, 1, fft_mode="onesided2X", scale_to="psd")).stft(x)
        t.istft(t.stft(m) * 2, 1)
        signal.welch(long, nperseg=16, average="median"); signal.find_peaks(long, width=1, wlen=7)
    """,
    "tails and tests": """
        special.betainc(u, 2.5, even); stats.ncx2.sf(odd * 9, n, 2); stats.ncx2.cdf(n, 2, y * 9)
        stats.rice.pdf(f, s, scale=2); stats.rice.cdf(x, 1); stats.rice.sf(x, y); stats.t.sf(odd, n)
        stats.t.cdf(x, [[4], [inf]]); stats.f.cdf(odd, 4, 6); stats.f.sf(f, u, n)
        stats.chi2.pdf(x, n); tuple(stats.ttest_ind(m, im)); stats.sem(fm); stats.circvar(f)
        stats.ttest_ind(f, f * f, equal_var=False).df; stats.entropy(u, abs(f), 2)
        stats.skew(m, bias=False); stats.kurtosis(holes, 1, bias=False, nan_policy="omit")
        stats.circmean(holes, axis=0, nan_policy="omit"); stats.ttest_ind(holes, m).df
    """,
    "fits and frozen distributions": """
        stats.norm.fit(m); stats.norm.fit(f, floc=s); stats.expon.fit(m); stats.expon.fit(u, floc=0)
        stats.rayleigh.fit(x, floc=-9); stats.norm(s, 2).pdf(x); stats.expon(scale=y).sf(x)
        np.float32(stats.gamma.fit(abs(long), floc=0)); stats.norm(y).ppf(q=s)
        stats.multivariate_normal(w[:2], np.cov(x, y)).logpdf(m[:, :2])
        stats.multivariate_normal.logpdf(x, s); stats.multivariate_normal([0, s]).pdf(w[:2])
        stats.multivariate_normal([s, s], np.ones((2, 2)), True).logpdf([[x[0], x[0]], x[:2]])
        stats.multivariate_normal.pdf([[x[0], x[0]], x[:2]], None, np.ones((2, 2)), True)
    """,
    "matrix functions": """
        list(linalg.expm(np.stack([square, np.triu(square, 1) * 1e6, 1j * (square + square.T)])))
        list(linalg.expm(np.stack([np.tril(square), square * 0]) - np.diag([1e18, 0, 1, 2])))
        linalg.sqrtm(np.stack([square, np.tril(square)])); linalg.sqrtm(-np.cov(x, y))
    """,
    "long searches": """
        np.tile(long, 111).argmax(); np.append(np.tile(long, 111), -9).argmin()
        np.stack([np.tile(long, 111), np.append(np.tile(long, 111)[1:], -9)]).argmin(1)
        np.append(np.tile(long, 111), odd).argmax(); np.arange(1 << 14).argmax() * n
        np.flatnonzero(np.tile(long, 55) > 1); np.nonzero(np.tile(long, (99, 1)).T > -1)
    """,
}
