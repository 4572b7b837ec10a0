"""Calls that raise as the real function does, and options that are refused by name."""

# Calls that the real function refuses.
FAULTS = """
    np.frombuffer(u.tobytes(), "u1").fill(0)
    np.pad(im, 1, constant_values=n << 15); np.pad(x, 1, "edge", constant_values=0)
    np.pad(u[None], 1, constant_values=[[1], [-n]]); np.pad(x, 1, end_values=1)
    np.array([v << 7 for v in i if v], "i1"); np.array([(1, int(v)) for v in i if v], "u1")
    np.repeat(x, u.astype("u8")); changed(im, lambda a: np.fill_diagonal(a, [1, 99999]))
    optimize.brentq(lambda t: np.tanh(t) - x[0], -3, inf); fftpack.dctn(m, shape=3)
    scipy.spatial.distance.squareform(x); np.pad(none, 1, "mean"); scipy.spatial.KDTree(x)
    np.insert(x, i * 9, 0); dict(a=x).values()[0]; operator.setitem(m, m > 0, m[:1, :1])
    {99: s}[i[0]]; optimize.brentq(lambda t: t * t + abs(x[0]), -1, 1); Rotation(w * 0)
    np.sort(m, 2); np.sort(s); np.sort(x, kind="fast"); np.partition(x, 9); np.partition(x, s)
    np.lexsort((x, w)); np.median(m, 3); np.quantile(x, s * 9); np.percentile(x, [5, -1])
    np.quantile(x, nan); np.quantile(z, s); np.quantile(none, s); np.quantile(x, s, method="best")
    np.searchsorted(m, s); np.searchsorted(x, s, "up"); np.digitize(s, x); np.digitize(z, even)
    np.interp(x, even, w); np.interp(x, none, none); np.interp(z, even, y); np.interp(x, m, m)
    np.interp(x, even, y, period=0); np.interp(x, even, y, c); np.bincount(i); np.bincount(x)
    np.bincount(u, w); np.histogram(x, 0); np.histogram(odd); np.histogram(x, y)
    np.histogram(x, 3, (1, 0)); np.diff(s); np.diff(x, -1); np.gradient(one); np.gradient(x, w)
    np.gradient(m, 1, 2, 3); np.gradient(x, edge_order=3); np.trapezoid(x, w); np.i0(z)
    np.kaiser(8, c); signal.filtfilt(w, 1, x); signal.resample(x, 0)
    ndimage.uniform_filter(one, output=x); signal.firwin(9, uneven[0])
    np.convolve(x, none); np.convolve(m, x); np.convolve(x, w, "most"); np.correlate(none, x)
    signal.fftconvolve(m, x); signal.fftconvolve(m, m.T, "valid"); signal.convolve2d(x, x)
    signal.fftconvolve(m, m.T, axes=0); signal.convolve(x, w, method="best"); signal.hilbert(z)
    signal.hilbert(x, 0); signal.lfilter(w, [0, 1], x); signal.lfilter(w, w, x, zi=y)
    signal.medfilt(x, 2); signal.detrend(x, type="cubic"); signal.sosfilt(m, x)
    ndimage.uniform_filter(m, (1, 2, 3)); ndimage.uniform_filter(m, mode="edge")
    ndimage.uniform_filter(m, origin=2); ndimage.convolve(m, w); ndimage.median_filter(m)
    ndimage.median_filter(zm, 3); ndimage.rank_filter(m, 9, 3); ndimage.maximum_filter(zm, 3)
    m @ m; x @ s; x @ one; np.dot(x, w); np.inner(m, x); np.vdot(x, w); np.tensordot(m, m, 1)
    np.cross(w, w); np.einsum("ij,j", m, x); np.einsum("ij->k", m); np.einsum("i", m)
    np.einsum("ii", m); np.einsum("i,i", x); la.norm(x, "fro"); la.norm(m, 3); la.norm(cube, 1)
    la.solve(m, x); la.solve(square, x); la.inv(square * 0); la.det(x); la.lstsq(m, x)
    np.polyfit(x, w, 1); np.polyfit(x, y, -1); np.polyfit(none, none, 1); np.vander(m)
    la.cholesky(m); la.cholesky(-square); la.qr(x); la.qr(m, "X"); la.svd(x); la.svd(m * nan)
    np.matvec(x, x); np.vecmat(x, x); np.matvec(m, x); linalg.cholesky(square * nan)
    linalg.solve_triangular(square * 0, w); linalg.eigh(square, subset_by_index=[2, 4])
    la.eigh(m); la.eigvalsh(square, "X"); la.eigh(square * nan); scipy.fft.dct(x, 5)
    scipy.fft.dct(x, n=0); scipy.fft.dctn(m, axes=(0, 0)); scipy.fft.idct(x, norm="unit")
    signal.stft(x, nperseg=4, noverlap=4); signal.stft(x, window=w); signal.welch(x, nfft=2)
    signal.istft(x); signal.welch(x, scaling="psd"); ndimage.label(z); ndimage.label(m, w)
    ndimage.label(m, square); ndimage.label(m, np.tri(3)); np.unpackbits(i)
    np.add.reduceat(x, [9]); np.add.reduceat(x, [-1]); signal.peak_widths(x, [9])
    ndimage.gaussian_filter1d(x, -2.0); stats.norm.fit(odd)
    np.packbits(x); np.packbits(b, 1); np.bitwise_or.reduce(x); np.cumulative_sum(m)
    np.histogram2d(x, w); np.histogram2d(odd, x); np.histogram2d(x, y, 0); u.view(">i2")
    ndimage.gaussian_filter(m, 1, -1); Polynomial(m); interpolate.CubicHermiteSpline(x, x, x)(s)
    np.unpackbits(u, count=-99); np.unpackbits(u, 0, 1, "x"); signal.czt(x, 0); signal.czt(none)
    signal.zoom_fft(x, w); signal.upfirdn(m, x); signal.upfirdn(w, x, 0)
    ndimage.fourier_shift(z, w)
    ndimage.affine_transform(m, square); ndimage.affine_transform(m, square[:3, :3])
    interpolate.interp1d(x, w); interpolate.interp1d(even, y)(x * 9)
    interpolate.interp1d(w[:3], w[:3], "cubic"); interpolate.interp1d(none, none)
    interpolate.interp1d(b * 1.0, x, "cubic")(s); interpolate.CubicSpline(x, y)(s)
    interpolate.interp1d(x, y, bounds_error=True, fill_value="extrapolate")
"""

# Calls that only the compiler refuses, and what its message must name.
REFUSALS = {
    "np.quantile(x, s, method='hazen')": "hazen",
    "np.quantile(x, s, method='inverted_cdf', weights=u)": "weights",
    "ndimage.rotate(m, 9, (1, 1))": "axes",
    "np.searchsorted(z, c)": "complex",
    "np.histogram(x, 'stone')": "stone",
    "np.einsum(x, [0])": "lists",
    "np.cov(m, fweights=u[:7])": "fweights",
    "scipy.fft.dct(x, 4)": "type=4",
    "signal.stft(x, nperseg=4, boundary='odd')": "odd",
    "signal.spectrogram(x, nperseg=4, mode='phase')": "phase",
    "signal.welch(x, nperseg=4, detrend=abs)": "detrend",
    "interpolate.interpn([even], x, [s], 'cubic')": "method='cubic'",
    "signal.find_peaks(x, plateau_size=1)": "plateau_size",
    "isinstance(np.asmatrix(m), np.ndarray)": "type of a Matrix",
    "linalg.solve(square, w, assume_a='banded')": "assume_a",
    "signal.resample(x, 4, domain='freq')": "domain",
    "signal.filtfilt(w, 1, long, method='gust')": "method",
    "signal.detrend(x, bp=3)": "bp",
    "special.jv(0.5, x)": "whole number",
    "special.erfc(z)": "complex",
    "linalg.logm(square)": "logm is not supported",
    "stats.beta(2, 3).pdf(x)": "scipy.stats.beta.pdf is not supported",
    "ndimage.gaussian_filter1d(u, x[0] ** 2, radius=2)": "integer result",
    "np.polynomial.Polynomial(w).roots()": "'roots'",
    "np.polyval(w, np.poly1d(w))": "callable",
    "signal.resample(x, 4, window=z)": "window",
    "ndimage.median_filter(m, (2, 3), axes=(1, 0))": "axes",
    "Rotation(w).as_quat()": "as_quat",
    "optimize.fminbound(lambda t: special.sici(t * x[0])[0], 0, 1)": "sici",
    "optimize.nnls(square, w)": "nnls is not supported",
    "optimize.fsolve(lambda t: f[:1] - t.astype('f4'), 0)": "float32",
    "interpolate.griddata((x, y), x, (s, s), 'cubic')": "method='cubic'",
    "np.pad(x, 1, constant_values=None)": "constant_values=None",
    "stats.nakagami.pdf(x, 1)": "scipy.stats.nakagami.pdf is not supported",
    "u[:8].view('>i2').view('u1')": "byte order",
    "u[:8].view('>i2').copy().view('>u2')": "byte order",
    "np.full(2, i[0], '>i2').view('u1')": "byte order",
    "i.astype('>i2').view('u1')": "byte order",
    "u[:8].view('>i2').byteswap()": "byte order",
    "interpolate.interp1d(x, y, 4)(s)": "kind=4",
    "interpolate.CubicSpline(even, y)(s, extrapolate=False)": "'extrapolate'",
    "interpolate.RectBivariateSpline(even[:5], even[:7], m)(s, s, dx=1)": "'dx'",
    "ndimage.grey_dilation(m, structure=square)": "`structure`",
    "{k: 0 for k in i}": "a key of a dict",
    "interpolate.make_interp_spline(even, y, 7)(s)": "degree=7",
    "interpolate.CubicSpline(even, y * 0, bc_type='periodic')(s)": "bc_type",
    "interpolate.CubicSpline(even, y).roots()": "'roots'",
}
