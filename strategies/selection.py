"""The part of the matrix that a run covers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from reference.case import OPSETS, Case
from reference.cells import Cell, cell_of, cells
from reference.dtypes import dtype_of, type_name
from reference.ops import DEFAULT_OPERATORS, OPERATORS


class SelectionError(ValueError):
    """An operator, opset, type or mode that does not exist, or a selection with nothing in it."""


@dataclass(frozen=True)
class Selection:
    """An empty tuple selects the default operators, and every opset, type or mode."""

    ops: tuple[str, ...] = ()
    opsets: tuple[int, ...] = ()
    types: tuple[str, ...] = ()
    modes: tuple[str, ...] = ()
    # Whether chains of several operators are drawn too.
    graphs: bool = False

    def has(self, cell: Cell) -> bool:
        wanted = (self.ops or DEFAULT_OPERATORS, self.opsets, self.types, self.modes)
        return all(not some or value in some for value, some in zip(cell, wanted, strict=True))

    def admits(self, case: Case) -> bool:
        """False for an invalid case whose flaw is a type or mode that the user left out."""
        return not (self.types or self.modes) or self.has(cell_of(case))

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        return tuple(cell for op in OPERATORS for cell in cells(op) if self.has(cell))

    @cached_property
    def operators(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(cell.op for cell in self.cells))


def select(
    ops: Iterable[str] = (),
    opsets: Iterable[int | str] = (),
    types: Iterable[str] = (),
    modes: Iterable[str] = (),
) -> Selection:
    """A selection from names as users type them: in any letter case, and maybe with commas."""
    every = Selection(tuple(OPERATORS)).cells
    spellings = {
        str(spelling).lower(): mode
        for operator in OPERATORS.values()
        for opset in OPSETS
        for mode, spelling in operator.modes(opset).items()
    }
    known_types = list(dict.fromkeys(cell.type for cell in every))
    selection = Selection(
        _look_up("operator", ops, {op.lower(): op for op in OPERATORS}),
        tuple(opset for text in _split(map(str, opsets)) for opset in _opsets(text)),
        _look_up("type", map(_numpy_name, _split(types)), {each: each for each in known_types}),
        _look_up("mode", modes, spellings),
    )
    if not selection.cells:
        raise SelectionError(
            "no operator has that combination of opset, type and mode; widen the selection"
        )
    for op in selection.ops:
        if op not in selection.operators:
            raise SelectionError(f"{op} has none of the selected opsets, types and modes together")
    return selection


def _split(texts: Iterable[str]) -> list[str]:
    return [part.strip() for text in texts for part in text.split(",")]


def _numpy_name(text: str) -> str:
    try:
        return type_name(dtype_of(text.lower()))
    except KeyError:
        return text


def _look_up(what: str, texts: Iterable[str], known: Mapping[str, str]) -> tuple[str, ...]:
    names = _split(texts)
    for name in names:
        if name.lower() not in known:
            choices = ", ".join(dict.fromkeys(known.values()))
            raise SelectionError(f"unknown {what} {name!r}; choose from {choices}")
    return tuple(known[name.lower()] for name in names)


def _opsets(text: str) -> range:
    ends = [each.strip() for each in text.split("-")]
    known = [str(opset) for opset in OPSETS]
    if len(ends) > 2 or any(each not in known for each in ends) or ends != sorted(ends):
        raise SelectionError(
            f"unknown opset {text!r}; give one opset or a range within {known[0]}-{known[-1]}"
        )
    return range(int(ends[0]), int(ends[-1]) + 1)
