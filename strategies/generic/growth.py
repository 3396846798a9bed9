"""The ways in which an index can grow, and the patterns that huge inputs repeat."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from reference import huge_case
from reference.answer import Rule
from reference.case import Case, CaseError
from reference.cells import Cell
from reference.dtypes import Array, hollow
from reference.kit import roles
from reference.kit.roles import Table
from reference.registry import OPERATORS
from strategies.generic import tables


class Way(NamedTuple):
    """A case is built from `rank` lengths, which grow until its `measure` is large enough."""

    name: str
    rank: int
    measure: str


# A fault of the output's index shows in most of the others too, so that way comes first.
WAYS = OUTPUT, INPUT, MANY, LONG = (
    Way("a huge output", 2, huge_case.OUTPUT),
    Way("a huge input", 2, huge_case.INPUT),
    Way("many short axes", 6, huge_case.OUTPUT),
    Way("one long axis", 1, huge_case.AXIS),
)
# Each length is at least this, so that an axis has something to crop.
LEAST_LENGTH = 4
# The length of an axis that does not grow.
FEW = 7
# By input. They are prime, so an index that lost its high bits lands elsewhere in the pattern.
_PERIODS = (251, 241, 239)
# Memory that was never written holds zero, or one of these poisons.
_POISONS = (0x5A, 0xA5)

# A case with hollow data, from a cell and the way's lengths.
Build = Callable[..., Case]
Growths = Mapping[Way, Build]


def of_table(
    table: Callable[..., Table[Any]], optional: Collection[str] = (), index_type: str = "int64"
) -> Build:
    """`table` takes the lengths. The other arguments are those of `tables.written`."""
    return lambda cell, *lengths: blank(cell, table(*lengths), optional, index_type)


def blank(
    cell: Cell, table: Table[Any], optional: Collection[str] = (), index_type: str = "int64"
) -> Case:
    case = tables.written(cell, table, optional, index_type, blank=hollow)
    return tables.with_fixed_settings(case)


def on_all_axes(*rows: Any) -> Table[Any]:
    return Table(rows, tuple(range(len(rows))))


def alternating(even: Callable[[int], Any], odd: Callable[[int], Any]) -> Callable[..., Table[Any]]:
    """Two kinds of rows in turn, so that a kernel cannot merge neighbouring axes."""
    return lambda *lengths: on_all_axes(*((even, odd)[at % 2](n) for at, n in enumerate(lengths)))


def period(index: int) -> int:
    return _PERIODS[index % len(_PERIODS)]


def ending_with(last: Array | Sequence[int], rows: Array, size: int) -> Array:
    """A pattern of these rows, changed so that a tensor of `size` elements ends with `last`."""
    rows[(size // rows.shape[1] - 1) % len(rows)] = last
    return rows.ravel()


def pattern(case: Case, index: int) -> Array:
    """Data is distinct and exact in every type. Indices and conditions reach the last element."""
    operator, like = OPERATORS[case.op], case.tensor(index)
    role, rng, count = operator.role(index), np.random.default_rng(index), period(index)
    if isinstance(role, roles.Indices):
        if isinstance(node := operator.read(case), Rule):
            raise CaseError(f"the case has {node.name}")
        lengths = np.array(role.lengths(node))
        least, most = (np.ones_like(lengths), lengths) if role.first else (-lengths, lengths - 1)
        drawn = rng.integers(least, most + 1, (count, len(lengths)))
        return ending_with(most, drawn, like.size).astype(like.dtype)
    if like.dtype == bool:
        return ending_with([True], rng.random((count, 1)) < 0.75, like.size)
    return rng.permutation(np.setdiff1d(np.arange(1, 256), _POISONS))[:count].astype(like.dtype)
