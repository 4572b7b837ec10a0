"""Moves items, whose reals lie side by side in memory, to and from a vector for each real."""

from collections.abc import Sequence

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
        self.side = min(lanes, TILE_BYTES // self.dtype.itemsize)

    def load(self) -> list[str]:
        code, dtype, lanes, side = self.code, self.dtype, self.lanes, self.side
        if not self.is_tiled:
            vectors = [code.load(self._at(0, k * lanes), dtype, lanes) for k in range(self.width)]
            return code.deinterleave(vectors, dtype, lanes)
        columns: dict[int, str] = {}
        for real in self._tiles():
            rows = []
            for row in range(side):
                parts = [code.load(self._at(k, real), dtype, side) for k in range(row, lanes, side)]
                rows.append(self._joined(parts))
            columns = dict(enumerate(self._transposed(rows), real)) | columns
        return [columns[real] for real in range(self.width)]

    def store(self, columns: list[str]) -> None:
        code, dtype, lanes, side = self.code, self.dtype, self.lanes, self.side
        if not self.is_tiled:
            for k, vector in enumerate(code.interleave(columns, dtype, lanes)):
                code.store(vector, self._at(0, k * lanes), dtype, lanes)
            return
        for real in self._tiles():
            rows = self._transposed(columns[real : real + side])
            for k in range(lanes):
                start = k - k % side
                part = [Lane(rows[k % side], lanes, start + j) for j in range(side)]
                code.store(code.gather(part, dtype), self._at(k, real), dtype, side)

    def _at(self, item: int, real: int) -> str:
        return self.code.address(self.first, self.dtype, item * self.width + real)

    def _tiles(self) -> list[int]:
        """The first real of each. The last may overlap the one before."""
        return [min(real, self.width - self.side) for real in range(0, self.width, self.side)]

    def _joined(self, parts: list[str]) -> str:
        size = self.side
        while len(parts) > 1:
            type, pairs = type_of(self.dtype, size), zip(parts[::2], parts[1::2], strict=True)
            size *= 2
            parts = [self.code.shuffle(type, range(size), *pair) for pair in pairs]
        return parts[0]

    def _transposed(self, rows: list[str]) -> list[str]:
        """Each square of `side` lanes, by zipping the first half of the rows with the second."""
        type, half = type_of(self.dtype, self.lanes), self.side // 2
        firsts = (k for k in range(self.lanes) if k % self.side < half)
        low = [pick for k in firsts for pick in (k, self.lanes + k)]
        high = [pick + half for pick in low]
        for _ in range(half.bit_length()):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [
                self.code.shuffle(type, picks, *pair) for pair in pairs for picks in (low, high)
            ]
        return rows
