"""Values for inputs that index another.

Each index or tuple is drawn as one number, the place that it names among all that it could.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from reference.case import nominal_size
from reference.dtypes import Array, DType
from reference.kit.roles import Indices, Table, whole_range
from strategies.values import STYLES, Filling, placeholder

# In an empty tensor, the indexed axes can have more places than fit in memory.
_MOST_PLACES = 2**22


def _lines(role: Indices, table: Table[Any], shape: Sequence[int]) -> tuple[int, int, int]:
    """The indices as (outer, along, inner). Those on one line along it can name the same place."""
    count = len(role.places(table, 0))
    if count == len(shape) == len(table.rows):
        return math.prod(shape[: table.axis]), shape[table.axis], math.prod(shape[table.axis + 1 :])
    return 1, math.prod(shape[:count]), 1


def _places(role: Indices, table: Table[Any]) -> int:
    return min(nominal_size(role.lengths(table)), _MOST_PLACES)


def _spelled(role: Indices, table: Table[Any], places: Array, shape: Sequence[int]) -> Array:
    lengths = [max(length, 1) for length in role.lengths(table)]
    tuples = np.stack(np.unravel_index(places.ravel(), lengths), axis=-1)
    return np.asarray(tuples.reshape(shape) + role.first)


def _in_type(numbers: Array, dtype: DType) -> Array:
    low, high = whole_range(dtype)
    return np.asarray(np.clip(numbers, max(low, -(2**63)), min(high, 2**63 - 1))).astype(dtype)


def plain(role: Indices, table: Table[Any], dtype: DType, shape: Sequence[int]) -> Array:
    """From the last place down, so that they neither repeat nor leave everything where it is."""
    if not math.prod(shape):
        return placeholder(dtype, shape)
    outer, along, inner = _lines(role, table, shape)
    places = (-1 - np.arange(along)[:, None]) % _places(role, table)
    every = np.broadcast_to(places, (outer, along, inner))
    return _in_type(_spelled(role, table, every, shape), dtype)


def drawn(
    role: Indices, table: Table[Any], like: Array, filling: Filling, *, is_distinct: bool
) -> Array:
    style, rng = STYLES[filling.style], filling.rng(1)
    if style == "plain" or not like.size:
        return plain(role, table, like.dtype, like.shape)
    count, (outer, along, inner) = _places(role, table), _lines(role, table, like.shape)
    if is_distinct and along <= count:
        every = np.broadcast_to(np.arange(count)[:, None], (outer, count, inner))
        places = rng.permuted(every, axis=1)[:, :along]
    elif style == "boundaries":
        places = rng.choice((0, count - 1), (outer, along, inner))
    else:
        places = rng.integers(0, count, (outer, along, inner))
    # Kernels and optimisers have shortcuts for indices that are in order.
    places = np.sort(places, axis=1) if filling.seed % 8 == 0 else places
    found = _spelled(role, table, places, like.shape)
    if style != "small" and not role.first and like.dtype.kind != "u":
        lengths = np.resize(role.lengths(table), like.shape)
        found = found - lengths * (rng.random(like.shape) < 0.5)
    return _in_type(found, like.dtype)


def with_strays(
    role: Indices, table: Table[Any], found: Array, filling: Filling, count: int
) -> Array:
    """Some indices just out of range, or so far out that a narrower type takes them for near."""
    flat, rng = found.ravel().copy(), filling.rng(2)
    lengths = role.lengths(table)
    for at in rng.integers(0, flat.size, count).tolist() if flat.size else ():
        length = lengths[at % len(lengths)]
        near = (length + role.first, -length - 1, role.first - 1, 2 * length)
        far = (2**31 - 1, -(2**31), 2**32, -(2**32), 2**62)
        flat[at] = _in_type(np.array(rng.choice((*near, *near, *far))), flat.dtype)
    return flat.reshape(found.shape)


def kept_in_range(role: Indices, before: Table[Any], after: Table[Any], found: Array) -> Array:
    """After an edit, the indices that were on their axes are still on them."""
    old, new = role.lengths(before), role.lengths(after)
    if not found.size or old == new or min(new) < 1:
        return found
    reach, lengths = max(old, default=0), np.resize(new, found.shape)
    with np.errstate(invalid="ignore"):
        numbers = found.astype(np.float64)
        is_lost = (np.abs(numbers) <= reach) & (
            (numbers < -lengths) | (numbers >= lengths + role.first)
        )
        wrapped = np.where(
            numbers < 0, -1 - (-1 - numbers) % lengths, numbers % lengths + role.first
        )
        return np.where(is_lost, wrapped.astype(found.dtype), found)
