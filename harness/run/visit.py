"""How far `check` has come in one cell."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from harness.run.guard import checked_line
from harness.verdict.examiner import Result
from reference.case import Case
from reference.cells import Cell

# `check` leaves a cell after this many forms if the target runs none of them.
GAP_FORMS = 7


@dataclass(frozen=True)
class Visit:
    """`models` are those still to run. `before` says whether each case passed in the baseline."""

    cell: Cell
    models: Iterator[list[Case]]
    before: Mapping[Case, bool]
    taken: list[Case] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)

    def take(self, count: int | None) -> list[list[Case]]:
        models = list(islice(self.models, count))
        self.taken.extend(case for cases in models for case in cases)
        return models

    @property
    def passed_before(self) -> list[Case]:
        return [case for case, has_passed in self.before.items() if has_passed]

    @property
    def is_worth_finishing(self) -> bool:
        return bool(self.passed_before) or not all(each.is_gap for each in self.results)

    def checked_line(self) -> str:
        """What the baseline knows of the cases that this run did not reach is kept."""
        passed = {r.case for r in self.results if r.verdict.name in ("pass", "unspecified")}
        now = {**self.before, **{case: case in passed for case in self.taken}}
        return checked_line(now if passed else {})
