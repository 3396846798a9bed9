"""Packing the fields of a kernel's `Params` struct."""

import struct
from collections.abc import Sequence

INDEX_BITS = (32, 64)
# Half the range of an int32, so that a kernel may add two indices or run a tile past the end.
NARROW_LIMIT = 2**30


def index_bits(largest: int, wide: bool) -> int:
    """The width of index to use where no count or offset exceeds `largest`."""
    return 64 if wide or largest >= NARROW_LIMIT else 32


def wrapped(value: int, bits: int) -> int:
    """The signed integer that has the same low bits."""
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half


def divisor(value: int, bits: int) -> tuple[int, int, int]:
    """The fields of `Divisor` in divisor.cuh.

    The reciprocal, rounded up, needs one bit more than an index has. Its top bit is always set,
    so the kernel adds the dividend in place of storing that bit.
    """
    shift = (value - 1).bit_length()
    multiplier = (1 << bits + shift) // value + 1 - (1 << bits)
    return value, wrapped(multiplier, bits), shift


def starts(length: int, lanes: int) -> int:
    """A bit for each lane of a chunk that starts a run of `length` elements, if the first does."""
    return sum(1 << lane for lane in range(0, lanes, length))


def pack(bits: int, fields: Sequence[int]) -> bytes:
    return struct.pack(f"={len(fields)}{'i' if bits == 32 else 'q'}", *fields)


def pack_array(bits: int, records: Sequence[Sequence[int]], capacity: int) -> bytes:
    """An array of `capacity` structs, of which only the first are used."""
    unused = [0] * (len(records[0]) * (capacity - len(records)))
    return pack(bits, [field for record in records for field in record] + unused)
