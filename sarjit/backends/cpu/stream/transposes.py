"""Moves items, whose reals lie side by side in memory, to and from a vector for each real."""

from collections.abc import Sequence

from sarjit.ast_frontend.graph import DType
from sarjit.backends.cpu.stream.writer import Lane, Writer, type_of
from sarjit.lowering.stream.firing import Value

# Vectors of this size have 32 registers, and shuffles that take any lanes from two of them.
# Smaller ones have 16, and their shuffles are only quick within each part of `TILE_BYTES`.
LARGE_VECTOR_BYTES = 64
TILE_BYTES = 16
# The code for tiles grows with the reals of an item. With more, it is too slow to compile.
MOST_TILED = 256
# Without tiles, an item is shuffled if it has at most this many reals, and if halving leaves at
# most the second number, since each real then takes as many shuffles.
MOST_SHUFFLED, LARGEST_ODD_SHUFFLED = 64, 7


def is_shuffled(reals: Sequence[Value], vector_bytes: int) -> bool:
    """Otherwise the reals go singly."""
    count = len(reals)
    is_halved = 0 < count <= MOST_SHUFFLED and count // (count & -count) <= LARGEST_ODD_SHUFFLED
    return is_halved or (count <= MOST_TILED and _is_tiled(reals, vector_bytes))


def tiling_cost(reals: Sequence[Value], lanes: int, vector_bytes: int) -> int:
    """In instructions: for each vector, the zips and two moves of its halves."""
    if not (is_shuffled(reals, vector_bytes) and _is_tiled(reals, vector_bytes)):
        return 0
    dtype = reals[0].dtype
    zips = tile_side(dtype, lanes).bit_length() - 1
    return (zips + 2) * len(reals) * -(-lanes * dtype.itemsize // vector_bytes)


def _is_tiled(reals: Sequence[Value], vector_bytes: int) -> bool:
    size = sum(real.dtype.itemsize for real in reals)
    return vector_bytes < LARGE_VECTOR_BYTES and size >= TILE_BYTES


class Items:
    """As many as there are lanes, from an address on."""

    def __init__(
        self, code: Writer, first: str, reals: Sequence[Value], lanes: int, vector_bytes: int
    ) -> None:
        self.code, self.first, self.lanes = code, first, lanes
        self.dtype, self.width = reals[0].dtype, len(reals)
        self.is_tiled = _is_tiled(reals, vector_bytes)
        self.side = tile_side(self.dtype, lanes)

    def load(self) -> list[str]:
        code, dtype, lanes = self.code, self.dtype, self.lanes
        if not self.is_tiled:
            vectors = [code.load(self._at(0, k * lanes), dtype, lanes) for k in range(self.width)]
            return code.deinterleave(vectors, dtype, lanes)
        columns: dict[int, str] = {}
        for real in self._tiles():
            starts = [self._at(item, real) for item in range(lanes)]
            columns = dict(enumerate(load_tile(code, starts, dtype), real)) | columns
        return [columns[real] for real in range(self.width)]

    def store(self, columns: list[str]) -> None:
        code, dtype, lanes, side = self.code, self.dtype, self.lanes, self.side
        if not self.is_tiled:
            for k, vector in enumerate(code.interleave(columns, dtype, lanes)):
                code.store(vector, self._at(0, k * lanes), dtype, lanes)
            return
        for real in self._tiles():
            rows = _transposed(code, columns[real : real + side], dtype, lanes)
            for k in range(lanes):
                start = k - k % side
                part = [Lane(rows[k % side], lanes, start + j) for j in range(side)]
                code.store(code.gather(part, dtype), self._at(k, real), dtype, side)

    def _at(self, item: int, real: int) -> str:
        return self.code.address(self.first, self.dtype, item * self.width + real)

    def _tiles(self) -> list[int]:
        """The first real of each. The last may overlap the one before."""
        return [min(real, self.width - self.side) for real in range(0, self.width, self.side)]


def load_tile(code: Writer, starts: Sequence[str], dtype: DType) -> list[str]:
    """From each address, one lane of each vector. Their number is a power of two."""
    side = tile_side(dtype, len(starts))
    parts = [code.load(start, dtype, side) for start in starts]
    rows = [_joined(code, parts[row::side], dtype, side) for row in range(side)]
    return _transposed(code, rows, dtype, len(starts))


def tile_side(dtype: DType, lanes: int) -> int:
    return min(lanes, TILE_BYTES // dtype.itemsize)


def _joined(code: Writer, parts: list[str], dtype: DType, size: int) -> str:
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [code.shuffle(type_of(dtype, size), range(2 * size), *pair) for pair in pairs]
        size *= 2
    return parts[0]


def _transposed(code: Writer, rows: list[str], dtype: DType, lanes: int) -> list[str]:
    """Each square of lanes, by zipping the first half of the rows with the second."""
    type, half = type_of(dtype, lanes), len(rows) // 2
    low = [pick for k in range(lanes) if k % len(rows) < half for pick in (k, lanes + k)]
    high = [pick + half for pick in low]
    for _ in range(half.bit_length()):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [code.shuffle(type, picks, *pair) for pair in pairs for picks in (low, high)]
    return rows
