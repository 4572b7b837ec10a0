"""Makes a binary private: it names no folder of the build machine and shares no symbols."""

import struct

PT_DYNAMIC = 2
DT_SONAME, DT_RPATH, DT_SYMBOLIC, DT_RUNPATH = 14, 15, 16, 29


def make_private(image: bytes) -> bytes:
    """Turn the soname and search paths of a 64-bit ELF image into DT_SYMBOLIC entries.

    Without a soname, no other library is handed ours in place of its own copy. With DT_SYMBOLIC,
    ours calls its own functions even when the process has already loaded others of those names.
    """
    patched = bytearray(image)
    (headers,) = struct.unpack_from("<Q", image, 32)
    header_size, count = struct.unpack_from("<HH", image, 54)
    for header in range(headers, headers + count * header_size, header_size):
        kind, start, size = struct.unpack_from("<I4xQ16xQ", image, header)
        if kind != PT_DYNAMIC:
            continue
        for entry in range(start, start + size, 16):
            if struct.unpack_from("<q", image, entry)[0] in (DT_SONAME, DT_RPATH, DT_RUNPATH):
                struct.pack_into("<qQ", patched, entry, DT_SYMBOLIC, 0)
    return bytes(patched)
