"""Small files in each format, built from the format's description and not by our readers."""

import struct

import h5py
import numpy as np

C = 299792458.0
F_REF = 37.53472224e6
EARTH_RADIUS, HEIGHT, SPEED = 6378137.0, 700e3, 7500.0


def whole_numbers(shape, seed=0):
    """Whole numbers in each part, so that any type can store them."""
    parts = np.random.default_rng(seed).integers(-100, 100, (*shape, 2))
    return parts.astype(np.float32).view(np.complex64)[..., 0]


def pairs(raw, dtype):
    return np.stack([raw.real, raw.imag], axis=-1).astype(dtype)


def records(raw, dtype, names=("r", "i")):
    return pairs(raw, dtype).view([(name, dtype) for name in names])[..., 0]


def save_matlab73(path, **variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            stored = records(value.T.copy(), "f8", ("real", "imag"))
            file.create_dataset(name, data=stored, compression="gzip")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def circular_orbit(times):
    """Positions and velocities over the equator."""
    radius = EARTH_RADIUS + HEIGHT
    angle = np.asarray(times) * SPEED / radius
    cos, sin = np.cos(angle), np.sin(angle)
    return radius * np.stack([cos, sin, 0 * cos], -1), SPEED * np.stack([-sin, cos, 0 * cos], -1)


def save_nisar(path, raw, radar, times, epoch="2024-05-01T00:00:00", valid=None, channels=("HH",)):
    with h5py.File(path, "w") as file:
        identity = file.create_group("science/LSAR/identification")
        identity.update(missionId=b"NISAR", lookDirection=b"Left", productType=b"RRSD")
        orbit = file.create_group("science/LSAR/RRSD/lowRateTelemetry/orbit")
        orbit["time"] = np.arange(-30.0, 31, 10)
        orbit["position"], orbit["velocity"] = circular_orbit(orbit["time"])
        orbit["time"].attrs["units"] = "seconds since 2024-05-01 00:00:00"
        pulses = file.create_group("science/LSAR/RRSD/swaths/frequencyA/txH")
        pulses.update(
            UTCtime=times,
            centerFrequency=radar.carrier,
            chirpSlope=radar.chirp_rate,
            chirpDuration=radar.pulse_length,
            slantRangeSpacing=C / 2 / radar.sample_rate,
            slantRange=radar.near_range + np.arange(raw.shape[1]) * C / 2 / radar.sample_rate,
            numberOfSubSwaths=1,
            validSamplesSubSwath1=np.tile(valid or (0, raw.shape[1]), (len(raw), 1)),
        )
        pulses["UTCtime"].attrs["units"] = f"seconds since {epoch}"
        for scale, channel in enumerate(channels, 1):
            pulses[f"rx{channel[1]}/{channel}"] = records(scale * raw, "f4")


PRI_CODE, RANK, SECOND = 19499, 10, 1276273467


def sentinel1_packet(line, count, *, mode=13, signal=0, window=5271, gain=12, channel=0):
    """An uncompressed packet of S1-IF-ASD-PL-0007, with its word of the state vector."""
    data = b""
    for part in line[::2].real, line[1::2].real, line[::2].imag, line[1::2].imag:
        bits = "".join(f"{int(x < 0)}{int(abs(x)):09b}" for x in part)
        bits += "0" * (-len(bits) % 16)
        data += int(bits, 2).to_bytes(len(bits) // 8)
    data += bytes(-len(data) % 4)

    position, velocity = circular_orbit(count // 64)
    stamp = (SECOND + count // 64) << 24
    words = struct.pack(">3d3fQ", *position, *velocity, stamp).ljust(128, b"\0")
    ticks = int((SECOND + count * PRI_CODE / F_REF) * 2**16)
    header = b"".join(
        [
            struct.pack(">3H", 0x0C1C, 0xC000 | count, 61 + len(data)),
            ticks.to_bytes(6),
            struct.pack(">IIBBI", 0x352EF853, 1, mode, channel, 1),
            bytes([count % 64 + 1]) + words[2 * (count % 64) :][:2],
            struct.pack(">II", count, count),
            struct.pack(">5BHH", 0, 31, 0, 4, gain, 0x87D2, 0x32AA),
            (1658).to_bytes(3) + bytes([RANK]) + PRI_CODE.to_bytes(3),
            window.to_bytes(3) + (12178).to_bytes(3),
            struct.pack(">BHBBBHB", 0x7C, 0x2000, 2, signal << 4, 2, len(line) // 2, 0),
        ]
    )
    return header + data
