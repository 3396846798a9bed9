"""The page's matrices: a square for each type and opset, and what a click on one shows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reports.record.run import Record
from reports.render import support


class Mode(NamedTuple):
    """A line of a square's dialog. `findings` are places in the page's list."""

    name: str
    status: str
    counts: str
    findings: tuple[int, ...]


@dataclass(frozen=True)
class Square:
    status: str
    modes: tuple[Mode, ...]

    @property
    def shortfall(self) -> str:
        """Empty unless some modes ran and others did not."""
        tried = sum(each.status not in support.UNTRIED for each in self.modes)
        return f"{tried} of {len(self.modes)} modes ran" if 0 < tried < len(self.modes) else ""


@dataclass(frozen=True)
class Matrix:
    """`rows` are by type. A type that an opset lacks has no square there."""

    target: str
    rows: Mapping[str, Sequence[Square | None]]


def matrices(record: Record, numbers: Mapping[str, int]) -> dict[str, list[Matrix]]:
    """For each operator, one for each target. `numbers` are the findings' places on the page."""
    found: dict[str, list[Matrix]] = defaultdict(list)
    ops, opsets = support.operators_shown(record), support.opsets_shown(record)
    for label, part in record.by_target().items():
        standings = support.standings(part, record)
        for op in ops:
            rows = {
                type_: [_square(row[each], numbers) if each in row else None for each in opsets]
                for type_, row in support.by_type(standings, op).items()
            }
            found[op].append(Matrix(label, rows))
    return found


def numbered(found: Mapping[str, Sequence[Matrix]]) -> dict[Square, int]:
    """Thousands of squares are alike, so the page holds each distinct one once."""
    rows = (row for some in found.values() for matrix in some for row in matrix.rows.values())
    distinct = dict.fromkeys(square for row in rows for square in row if square)
    return {square: number for number, square in enumerate(distinct)}


def _square(modes: Mapping[str, support.Standing], numbers: Mapping[str, int]) -> Square:
    lines = (
        Mode(
            mode,
            standing.status,
            standing.obstacle or support.listed(standing.cases),
            tuple(
                dict.fromkeys(numbers[each.id] for each in standing.findings or standing.suspects)
            ),
        )
        for mode, standing in modes.items()
    )
    return Square(support.status_of_all(modes.values()), tuple(lines))
