"""The part of the matrix that a run covers."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from reference.case import OPSETS, Case
from reference.cells import Cell, cell_of, cells, uncovered
from reference.dtypes import dtype_of, type_name
from reference.registry import COVERED, DEFAULT_OPERATORS, GROUPS, OPERATORS, pool_of
from reference.schema import schema
from reference.scope import ALL_OPSETS


class SelectionError(ValueError):
    """An operator, opset, type or mode that does not exist, or a selection with nothing in it."""


@dataclass(frozen=True)
class Selection:
    """An empty tuple selects the default operators or opsets, and every type or mode."""

    ops: tuple[str, ...] = ()
    opsets: tuple[int, ...] = ()
    types: tuple[str, ...] = ()
    modes: tuple[str, ...] = ()
    # Whether graphs are grown around each operator, beyond the templates.
    graphs: bool = False
    # Those of `ops` that only a group brought in. A target may lack them.
    optional: tuple[str, ...] = ()

    def has(self, cell: Cell) -> bool:
        wanted = (self.ops or DEFAULT_OPERATORS, self.opsets or OPSETS, self.types, self.modes)
        return all(not some or value in some for value, some in zip(cell, wanted, strict=True))

    def admits(self, case: Case) -> bool:
        """False for an invalid case whose flaw is a type or mode that the user left out, or that
        its opset cannot spell. A pattern may also come down to one node of another operator."""
        if not (case.is_graph or case.op in self.operators) or not case.is_writable:
            return False
        return not (self.types or self.modes) or self.has(cell_of(case))

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        every = (cell for op in self._asked for cell in cells(op, self.opsets or OPSETS))
        return tuple(filter(self.has, every))

    @cached_property
    def operators(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(cell.op for cell in self.cells))

    @cached_property
    def around(self) -> tuple[str, ...]:
        """The operators around which graphs are drawn."""
        return tuple(op for op in self.operators if self.graphs and op in COVERED)

    @cached_property
    def claimed(self) -> frozenset[str]:
        """The operators of which the target must not refuse a valid case."""
        return frozenset(self.operators).union(*map(pool_of, self.around))

    @cached_property
    def uncovered(self) -> Mapping[str, tuple[str, ...]]:
        """Why some of what was asked for is not covered, each reason with its operators."""
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for op in self._asked:
            for cell, obstacle in uncovered(op, self.opsets or OPSETS).items():
                if self.has(cell):
                    found[obstacle][op] = None
        return {obstacle: tuple(ops) for obstacle, ops in found.items()}

    @property
    def _asked(self) -> list[str]:
        return [op for op in OPERATORS if op in (self.ops or DEFAULT_OPERATORS)]


def select(
    ops: Iterable[str] = (),
    opsets: Iterable[int | str] = (),
    types: Iterable[str] = (),
    modes: Iterable[str] = (),
    *,
    graphs: bool = False,
) -> Selection:
    """A selection from names as users type them: in any letter case, and maybe with commas."""
    groups = {**GROUPS, "all": COVERED}
    known = {name.lower(): name for name in (*OPERATORS, *groups)}
    names = _look_up("operator", ops, known, ". Declare one of your own with --rules FILE.py")
    chosen = tuple(dict.fromkeys(op for name in names for op in groups.get(name, [name])))
    known_types = {
        t: t for op in OPERATORS for t in schema(op).inputs[OPERATORS[op].typed_by].types
    }
    selection = Selection(
        chosen,
        tuple(sorted({opset for text in _split(map(str, opsets)) for opset in _opsets(text)})),
        _look_up("type", map(_numpy_name, _split(types)), known_types),
        _modes(_split(modes), chosen or DEFAULT_OPERATORS),
        graphs=graphs or any(name in groups for name in names),
        optional=tuple(op for op in chosen if op not in names),
    )
    lacking = [op for op in names if op in OPERATORS and op not in selection.operators]
    for obstacle, affected in selection.uncovered.items():
        if some := [op for op in affected if op in lacking or not selection.cells]:
            raise SelectionError(f"{some[0]} is {obstacle}; see `onnx-parity operators`")
    if not selection.cells:
        raise SelectionError(
            "no selected operator has that combination of opset, type and mode; widen the selection"
        )
    if lacking:
        raise SelectionError(
            f"{lacking[0]} has none of the selected opsets, types and modes together"
        )
    return selection


def _split(texts: Iterable[str]) -> list[str]:
    return [part.strip() for text in texts for part in text.split(",")]


def _numpy_name(text: str) -> str:
    try:
        return type_name(dtype_of(text.lower()))
    except KeyError:
        return text


def _look_up(
    what: str, texts: Iterable[str], known: Mapping[str, str], hint: str = ""
) -> tuple[str, ...]:
    names = _split(texts)
    for name in names:
        if name.lower() not in known:
            choices = ", ".join(dict.fromkeys(known.values()))
            raise SelectionError(f"unknown {what} {name!r}; choose from {choices}{hint}")
    return tuple(known[name.lower()] for name in names)


def _spellings(op: str) -> dict[str, str]:
    """The operator's modes, by their own names and by each opset's."""
    return {
        str(name).lower(): mode
        for opset in OPSETS
        for mode, spelling in OPERATORS[op].modes(opset).items()
        for name in (spelling, mode)
    }


def _modes(names: list[str], ops: Iterable[str]) -> tuple[str, ...]:
    """Each selected operator reads a name for itself, so no other can change its meaning."""
    known = {name: mode for op in COVERED for name, mode in _spellings(op).items()}
    found: list[str] = []
    for name, mode in zip(names, _look_up("mode", names, known), strict=True):
        found += [*filter(None, (_spellings(op).get(name.lower()) for op in ops))] or [mode]
    return tuple(dict.fromkeys(found))


def _opsets(text: str) -> range:
    ends = [each.strip() for each in text.split("-")]
    known = [str(opset) for opset in ALL_OPSETS]
    if len(ends) > 2 or any(each not in known for each in ends) or ends != sorted(ends):
        raise SelectionError(
            f"unknown opset {text!r}; give one opset or a range, such as {OPSETS[0]}-{OPSETS[-1]}, "
            f"from {known[0]} up to {known[-1]}, the newest that the installed onnx knows"
        )
    return range(int(ends[0]), int(ends[-1]) + 1)
