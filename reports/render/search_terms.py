"""The opsets, types and modes by which the page's search finds a finding.

Its text will not do: "opsets 19-25" lacks 21, and "any type but float16" has float16.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from reference.cells import Cell, cells, types
from reference.registry import COVERED, OPERATORS
from reference.scope import ALL_OPSETS
from reports.record.finding import Finding

_SETTINGS = ("opset", "type", "mode")


@dataclass(frozen=True)
class Terms:
    """`other_modes` are those of its operator that it does not apply to."""

    applies: list[str]
    other_modes: list[str]


def terms(finding: Finding, opsets: tuple[int, ...]) -> Terms:
    every = cells(finding.op, opsets) if finding.op in OPERATORS else ()
    met = [cell for cell in every if any(c.admits(_settings(cell)) for c in finding.causes)]
    met += map(Cell.parse, finding.cells)
    applies = _words(value for cell in met for value in _settings(cell).values())
    return Terms(sorted(applies), sorted(_words(cell.mode for cell in every) - applies))


def opsets_and_types() -> list[str]:
    """These are never looked up in a finding's text. A mode is, since "max" names operators too."""
    return sorted(_words(ALL_OPSETS) | _words(name for op in COVERED for name in types(op)))


def _settings(cell: Cell) -> dict[str, str | int]:
    return {name: getattr(cell, name) for name in _SETTINGS}


def _words(values: Iterable[str | int]) -> set[str]:
    return {str(each).lower() for each in values if each}
