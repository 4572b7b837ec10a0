"""Programs carried over from MATLAB line by line: column vectors, ones(), find() and all."""

import time

import numpy as np
from numpy import exp, ones, pi, sqrt, zeros
from numpy.fft import fft, fftshift, ifft, ifftshift

c = 2.9979e8


def nextpow2(n):
    return int(np.ceil(np.log2(abs(n))))


def ftx(s):
    return fftshift(fft(fftshift(s, 0), axis=0), 0)


def iftx(s):
    return ifftshift(ifft(ifftshift(s, 0), axis=0), 0)


def point_target_rda(targets, para):
    tic = time.time()
    fc, Tr, Br = para["fc"], para["Tr"], para["Br"]
    V, R0, PRF = para["V"], para["R0"], para["PRF"]
    lamda = c / fc
    Kr = Br / Tr
    Fr = 1.2 * Br
    Nr = 2 ** nextpow2(2 * Tr * Fr)
    Na = int(para["Ta"] * PRF)
    Na = Na + np.mod(Na, 2)
    tr = 2 * R0 / c + np.arange(-Nr / 2, Nr / 2) / Fr
    ta = np.arange(-Na / 2, Na / 2).reshape(Na, 1) / PRF
    echo = zeros([Na, Nr], dtype=complex)
    for k in range(np.size(targets, 0)):
        R = sqrt((R0 + targets[k][0]) ** 2 + (V * ta - targets[k][1]) ** 2)
        tau = np.dot(ones((Na, 1)), tr.reshape(1, -1)) - np.dot(2 * R / c, ones((1, Nr)))
        phase = pi * Kr * tau**2 - 4 * pi / lamda * np.tile(R, (1, Nr))
        echo = echo + targets[k][2] * exp(1j * phase) * (abs(tau) < Tr / 2)
    fr = np.linspace(-Fr / 2, Fr / 2, Nr, endpoint=False)
    H = exp(1j * pi * fr**2 / Kr)
    H[np.where(abs(fr) > Br / 2)] = 0
    Srd = ftx(iftx(ftx(echo.T) * H[:, np.newaxis]).T)
    fa = np.linspace(-PRF / 2, PRF / 2, Na, endpoint=False)
    P = 4
    Srcmc = zeros(Srd.shape, "complex128")
    for m in range(0, Na):
        shift = lamda**2 * R0 * fa[m] ** 2 / (8 * V**2) * 2 * Fr / c
        whole = int(np.fix(shift))
        kernel = np.sinc(shift - whole - np.arange(-P / 2, P / 2))
        kernel = kernel / sum(kernel)
        for n in range(P // 2, Nr):
            if n + whole + P / 2 > Nr:
                Srcmc[m, n] = Srd[m, n]
            else:
                first = int(n + whole - P / 2)
                Srcmc[m, n] = np.sum(Srd[m, first : first + P] * kernel)
    Ka = 2 * V**2 / lamda / R0
    image = iftx(Srcmc * np.transpose([exp(-1j * pi * fa**2 / Ka)]))
    print("focused in %.2f s" % (time.time() - tic))
    return image


def impulse_response(cut, upsample=16):
    N = len(cut)
    F = fft(cut)
    F = np.r_[F[: N // 2], zeros((upsample - 1) * N), F[N // 2 :]]
    mag = abs(ifft(F))
    db = 20 * np.log10(mag / max(mag) + np.spacing(1))
    top = np.where(db == db.max())[0][0]
    left = right = top
    while left > 0 and db[left - 1] < db[left]:
        left -= 1
    while right < db.size - 1 and db[right + 1] < db[right]:
        right += 1
    sidelobes = np.delete(mag, np.arange(left, right + 1))
    half_power = np.nonzero(db >= -3)[0]
    result = {}
    result["irw"] = (half_power[-1] - half_power[0]) / float(upsample)
    result["pslr"] = 20 * np.log10(np.max(sidelobes) / mag[top])
    result["islr"] = 10 * np.log10(np.sum(sidelobes**2) / np.sum(mag[left : right + 1] ** 2))
    return result


def stack_profiles(data, prf):
    profiles = np.empty((0, data.shape[1]))
    times = np.array([])
    for i in range(data.shape[0]):
        profile = np.abs(fft(data[i, :] - np.mean(data[i, :])))
        profiles = np.vstack((profiles, profile))
        times = np.append(times, i / prf)
    return profiles, times
