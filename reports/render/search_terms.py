"""The opsets, types, modes and other settings by which the page's search finds a finding.

Its text will not do: "opsets 19-25" lacks 21, and "any type but float16" has float16.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from reference.cells import Cell, cells, types
from reference.registry import COVERED, OPERATORS
from reference.scope import ALL_OPSETS
from reports.record.cause import GAP_VERDICTS
from reports.record.finding import Finding
from reports.record.run import Record

_OF_A_CELL = ("opset", "type", "mode")


@dataclass(frozen=True)
class Terms:
    """`other_modes` are those of its operator that it does not apply to."""

    applies: list[str]
    other_modes: list[str]


def cells_that_ran(record: Record) -> set[str]:
    outcomes = map(str.split, record.tally.cells)
    ran = {cell for cell, verdict in outcomes if verdict not in (*GAP_VERDICTS, "refused")}
    return ran.union(record.tally.supported)


def terms(finding: Finding, opsets: tuple[int, ...], ran: Collection[str]) -> Terms:
    """A finding that needs no special type still does not apply to one that never `ran`."""
    every = cells(finding.op, opsets) if finding.op in OPERATORS else ()
    met = [x for x in every if str(x) in ran and any(c.covers(x) for c in finding.causes)]
    met += map(Cell.parse, finding.cells)
    seen = [(name, getattr(cell, name)) for cell in met for name in _OF_A_CELL]
    seen += finding.settings.items()
    for cause in finding.causes:
        seen += [(name, value) for name, values in cause.where.items() for value in values]
        # The diagnosis has varied each setting that its cause does not name.
        varied = OPERATORS[finding.op].settings if every and finding.is_diagnosed else {}
        seen += [(n, x) for n, own in varied.items() if n not in cause.where for x in own.values]
    applies = _words(value for name, value in seen if name in _OF_A_CELL)
    applies |= _words(f"{name}={value}" for name, value in seen if " " not in f"{name}{value}")
    return Terms(sorted(applies), sorted(_words(cell.mode for cell in every) - applies))


def opsets_and_types() -> list[str]:
    """These are never looked up in a finding's text. A mode is, since "max" names operators too."""
    return sorted(_words(ALL_OPSETS) | _words(name for op in COVERED for name in types(op)))


def _words(values: Iterable[str | int]) -> set[str]:
    return {str(each).lower() for each in values if each}
