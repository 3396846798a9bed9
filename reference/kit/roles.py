"""What an input or attribute means to its operator.

An operator is a table with a row of integers for each axis. A role reads its part of the table
from a node's input, and writes it back. `strategies.generic` gives each role its values, traits,
edits and invalid cases.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, TypeVar

import numpy as np

from reference.answer import AGREEMENT, OWN_CHOICE, Rule
from reference.dtypes import (
    Array,
    DType,
    dtype_of,
    float_info,
    integer_range,
    is_integer,
    onnx_code,
)
from reference.schema import schema

# A NamedTuple of integers whose first column is `length`.
Row = TypeVar("Row", bound=Any)

UNKNOWN_MODE = Rule("invalid", "an unknown mode", "The mode must be one that this opset names.")
UNKNOWN_OPTION = Rule(
    "invalid", "an attribute out of range", "An attribute must have a value that the text names."
)
BAD_AXES = Rule(
    "invalid", "an axis out of range", "An axis lies in [-r, r-1], and a list of axes is 1-D."
)
REPEATED_AXIS = Rule("unspecified", "a repeated axis", "A repeated axis is undefined.")
LEADING_AXES = Rule(
    "unspecified",
    "fewer entries than axes",
    "Without axes, fewer entries than the rank may be refused. A result must apply them to the "
    "first axes.",
    OWN_CHOICE,
)
RANK_ZERO = Rule(
    "unspecified", "rank 0", "A scalar may be refused. A result must be the input.", OWN_CHOICE
)
WRONG_RANK = Rule("invalid", "inputs of different ranks", "The inputs must have the same rank.")
UNEQUAL_SHAPES = Rule(
    "invalid", "shapes that do not agree", "Axes that belong together must have the same length."
)
BAD_INDEX = Rule(
    "invalid", "an index out of range", "An index into an axis of length D lies in [-D, D-1]."
)
NO_BROADCAST = Rule(
    "invalid",
    "shapes that do not broadcast",
    "Aligned from the last axis, each pair of lengths must be equal, or one of them 1.",
)


@dataclass(frozen=True)
class Table(Generic[Row]):
    """`axes` are the rows that the node names, in its order and maybe counted from the end.

    `parts` are the lengths into which the node's axis is divided, if it is.
    """

    rows: tuple[Row, ...]
    axes: tuple[int, ...]
    parts: tuple[int, ...] = field(default=(), kw_only=True)

    @property
    def axis(self) -> int:
        """For an operator that works along one axis, that axis counted from the start."""
        return self.axes[0] % len(self.rows)


@dataclass(frozen=True)
class Sheet:
    """A table while it is read: the columns so far, and the shapes of all shaped inputs."""

    rows: Sequence[dict[str, int]]
    axes: Sequence[int]
    shapes: Sequence[tuple[int, ...]]


class Role:
    def read(self, sheet: Sheet, name: str, index: int, array: Array) -> Rule | None:
        """Enter an input into the sheet. Returns the rule that it breaks or strains, if any."""
        return None

    def rules(self, name: str) -> Sequence[Rule]:
        """Those that are worded for the input `name`."""
        return ()

    def spans(self, array: Array) -> tuple[int, ...] | None:
        """The shape that the input brings into the table, if it brings one."""
        return None


class Values(Role):
    """An input whose elements are data, and no part of the case's form."""


class Pair(Values):
    """Two elements."""


@dataclass(frozen=True)
class Scalar(Values):
    """One element, such as a value to fill with. `noun` is what rules call it."""

    noun: str

    def read(self, sheet: Sheet, name: str, index: int, array: Array) -> Rule | None:
        if array.ndim == 0:
            return None
        vector, no_scalar = self.rules(name)
        return vector if array.shape == (1,) else no_scalar

    def rules(self, name: str) -> Sequence[Rule]:
        text = f"With shape [1], {name} may be refused. A result must treat it as the scalar."
        return (
            Rule("unspecified", f"a {self.noun} of shape [1]", text, AGREEMENT),
            Rule("invalid", f"a {self.noun} that is no scalar", f"{name} is a scalar."),
        )


class Tensor(Values):
    """Data with axes. An operator that has no rows uses this role as it is."""


@dataclass(frozen=True)
class Data(Tensor):
    """A tensor with an axis for each row, whose lengths are `column`."""

    column: str = "length"

    def spans(self, array: Array) -> tuple[int, ...]:
        return array.shape

    def read(self, sheet: Sheet, name: str, index: int, array: Array) -> Rule | None:
        if array.ndim != len(sheet.rows):
            return WRONG_RANK
        for row, length in zip(sheet.rows, array.shape, strict=True):
            if row.setdefault(self.column, length) != length:
                return UNEQUAL_SHAPES
        return None

    def places(self, table: Table[Any], index: int) -> Sequence[int]:
        """The row of each of its axes."""
        return range(len(table.rows))

    def shape(self, table: Table[Any], index: int) -> list[int]:
        return [max(getattr(table.rows[at], self.column), 0) for at in self.places(table, index)]


@dataclass(frozen=True)
class Part(Data):
    """A tensor with an axis for each row whose column `group` is one of `groups`."""

    groups: tuple[int, ...] = field(kw_only=True)

    def places(self, table: Table[Any], index: int) -> Sequence[int]:
        rows = list(enumerate(table.rows))
        return [at for group in self.groups for at, row in rows if row.group == group]


class Indices(Data):
    """Data whose elements are places on the node's axis, from -length to length - 1.

    With a `first` of 1, they are counts instead, from 1 to the length.
    """

    first = 0

    def lengths(self, table: Table[Any]) -> list[int]:
        """Those of the axes that are indexed. Several make the tensor's last axis a tuple."""
        return [table.rows[table.axis].length]

    def fits(self, table: Table[Any], indices: Array) -> bool:
        lengths = np.array(self.lengths(table), np.int64)
        return bool(((-lengths <= indices) & (indices < lengths)).all())


class Broadcast(Data):
    """One of the operands that NumPy broadcasting brings to a common shape. Its rows are Spans."""

    def read(self, sheet: Sheet, name: str, index: int, array: Array) -> Rule | None:
        return self.enter(sheet, index, array.shape)

    def enter(self, sheet: Sheet, index: int, own: Sequence[int]) -> Rule | None:
        for back, row in enumerate(reversed(sheet.rows), 1):
            lengths = {shape[-back] for shape in sheet.shapes if len(shape) >= back} - {1}
            if len(lengths) > 1:
                return NO_BROADCAST
            row["length"] = min(lengths, default=1)
            if back > len(own):
                row["absent"] = row.get("absent", 0) | 1 << index
            if back > len(own) or own[-back] != row["length"]:
                row["stretched"] = row.get("stretched", 0) | 1 << index
        return None

    def places(self, table: Table[Any], index: int) -> Sequence[int]:
        present = (at for at, row in enumerate(table.rows) if not row.absent >> index & 1)
        return range(next(present, len(table.rows)), len(table.rows))

    def shape(self, table: Table[Any], index: int) -> list[int]:
        rows = (table.rows[at] for at in self.places(table, index))
        return [1 if row.stretched >> index & 1 else row.length for row in rows]


class Shift(Broadcast):
    """An operand whose elements count bits, and so are below their type's width."""


class Integers(Role):
    """An input that holds settings, and is written from the table alone."""

    def entries(self, table: Table[Any]) -> list[int]:
        return list(table.axes)

    def array(self, table: Table[Any], like: Array) -> Array:
        return saturated(self.entries(table), like.dtype)


@dataclass(frozen=True)
class Single(Integers):
    """One setting, in a scalar. `noun` is what rules call it."""

    noun: str

    def read(self, sheet: Sheet, name: str, index: int, array: Array) -> Rule | None:
        return Scalar(self.noun).read(sheet, name, index, array)

    def rules(self, name: str) -> Sequence[Rule]:
        return Scalar(self.noun).rules(name)

    def array(self, table: Table[Any], like: Array) -> Array:
        return super().array(table, like).reshape(like.shape if like.size == 1 else ())


class AxisInput(Single):
    """Names the one row along which the operator works."""


@dataclass(frozen=True)
class Axes(Integers):
    """Names the rows that PerAxis inputs describe. Omitted, it names all rows, or as many as the
    input `counted_by` has entries."""

    counted_by: str = ""


class PerAxis(Integers):
    """A 1-D input that lists each of `columns` in turn, for the rows that the node names."""

    def __init__(self, *columns: str) -> None:
        self.columns = columns

    def read(self, sheet: Sheet, name: str, index: int, array: Array) -> Rule | None:
        places = [(column, axis) for column in self.columns for axis in sheet.axes]
        if array.shape != (len(places),):
            return self.rules(name)[0]
        for (column, axis), entry in zip(places, array.tolist(), strict=True):
            if sheet.axes.count(axis) == 1:
                sheet.rows[axis][column] = entry
        return None

    def rules(self, name: str) -> Sequence[Rule]:
        text = f"{name} is 1-D, with the {' and '.join(self.columns)} of each axis named."
        return (Rule("invalid", f"{name} of the wrong length", text),)

    def entries(self, table: Table[Any]) -> list[int]:
        return [getattr(table.rows[axis], column) for column in self.columns for axis in table.axes]


@dataclass(frozen=True)
class Derived(Role):
    """An attribute that is written from the table. An optional one may be absent, and stays so."""

    value: Callable[[Table[Any]], Any]
    is_optional: bool = False


@dataclass(frozen=True)
class Axis(Derived):
    """An attribute that names the one row along which the operator works."""

    value: Callable[[Table[Any]], Any] = lambda table: table.axes[0]


@dataclass(frozen=True)
class Option(Role):
    """An attribute with a few values, the default first. Any other breaks the rule `unknown`.

    The `former` ones are only in older versions. They are judged, but not drawn.
    """

    values: tuple[str | int, ...]
    unknown: Rule = field(default=UNKNOWN_OPTION, kw_only=True)
    former: tuple[str, ...] = field(default=(), kw_only=True)


@dataclass(frozen=True)
class Flag(Option):
    """An option whose default is no condition of a fault. Being set is a trait, not a setting."""

    values: tuple[str | int, ...] = (0, 1)


@dataclass(frozen=True)
class Mode(Role):
    """The attribute that is part of a cell. `at` gives an opset's modes, each with its spelling
    there, the default first."""

    at: Callable[[int], Mapping[str, Any]]


@dataclass(frozen=True)
class Number(Role):
    """An attribute that may be any float, or any integer. `usual` are the values to try, the
    default first. None omits it."""

    usual: tuple[float | None, ...]


def output_type(op: str) -> Mode:
    """An attribute that names the output's type, which is thus a cell's second type."""

    def types(opset: int) -> dict[str, int]:
        return {name: onnx_code(dtype_of(name)) for name in schema(op, opset).outputs[0].types}

    return Mode(cache(types))


def saturated(numbers: Sequence[int], dtype: DType) -> Array:
    """Settings in a numeric type. Beyond its range, they become its ends."""
    low, high = whole_range(dtype)
    return np.array([min(max(each, low), high) for each in numbers], dtype)


def whole_range(dtype: DType) -> tuple[int, int]:
    """The least and the greatest whole number of an integer or float type."""
    if is_integer(dtype):
        return integer_range(dtype)
    most = int(float(float_info(dtype).max))  # int() of a bfloat16 goes through int64.
    return -most, most
