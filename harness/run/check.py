"""What `check` does: the fixed cases of each cell, and which of them passed."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, groupby, islice, tee

from harness.run.runner import Runner
from harness.verdict.result import Batch, Result
from reference.case import Case, fingerprint
from reference.cells import Cell
from reports.record.evidence import Evidence
from strategies import matrix
from strategies.chains import growing
from strategies.selection import Selection

# `check` leaves a cell after this many forms if the target runs none of them.
_GAP_FORMS = 7


@dataclass(frozen=True)
class _Visit:
    """`models` are those still to run. `before` says whether each case passed in the baseline."""

    cell: Cell
    models: Iterator[list[Case]]
    before: Mapping[Case, bool]
    passed: dict[Case, bool] = field(default_factory=dict)
    results: list[Result] = field(default_factory=list)


class Check:
    """Without `count`, its cases are only evidence, and no part of the run's figures."""

    def __init__(self, runner: Runner, *, count: bool = True) -> None:
        self._runner, self._count = runner, count

    def run_all(self, cells: Iterable[Cell]) -> None:
        # A pack has one opset, and is best filled from many cells.
        packs = self._runner.options.target.pack_size > 1
        for _, some in groupby(cells, lambda cell: (cell.op, cell.opset) if packs else cell):
            self.run(*some)

    def run(self, *cells: Cell) -> list[Result]:
        visits = list(map(self._visit, cells))
        self._advance(visits, _GAP_FORMS)
        self._advance(list(filter(self._is_worth_finishing, visits)), None)
        self._runner.evidence += Evidence(checked={str(v.cell): _checked_line(v) for v in visits})
        return [result for each in visits for result in each.results]

    def _visit(self, cell: Cell) -> _Visit:
        runner = self._runner
        forms, all_forms, older_forms = tee(matrix.batches(cell), 3)
        chains, all_chains, older_chains = tee(growing.batches(cell), 3)
        line = runner.options.baseline.checked.get(str(cell))
        before = _passed_in(line, chain(all_forms, all_chains)) if line else {}
        if before is None and line:
            # Baselines of format 2 have the chains where the scenarios now are.
            count = len(list(matrix.batches(cell, scenarios=False)))
            before = _passed_in(line, chain(islice(older_forms, count), older_chains))
        if before is None:
            runner.counting.note("stale", 1)
        # Every selection runs a first part of the same list, so that evidence serves them all.
        if cell in _thorough(runner.selection):
            has_chains = runner.selection.graphs and self._count
            return _Visit(cell, chain(forms, chains if has_chains else ()), before or {})
        runner.counting.note("shallow", 1)
        return _Visit(cell, islice(forms, matrix.FEW_BATCHES), before or {})

    def _is_worth_finishing(self, visit: _Visit) -> bool:
        has_run = not all(each.is_gap for each in visit.results)
        return has_run or any(visit.before.values()) or visit.cell in self._runner.counting.partial

    def _advance(self, visits: Sequence[_Visit], most: int | None) -> None:
        """Run the next `most` models of each cell, or all that are left."""
        owners = {Batch(cases): visit for visit in visits for cases in islice(visit.models, most)}
        for batch, visit in owners.items():
            visit.passed.update(dict.fromkeys(batch.cases, False))
        models = [each for each in owners if self._runner.selection.admits(each.cases[0])]
        before = {case for v in visits for case, has_passed in v.before.items() if has_passed}
        for step in self._runner.run_many(models, before, count=self._count):
            for batch, results in step.items():
                owners[batch].results.extend(results)
                for each in results:
                    owners[batch].passed[each.case] = each.verdict.name in ("pass", "unspecified")
            self._runner.deadline.check()


@cache
def _thorough(selection: Selection) -> set[Cell]:
    return matrix.thorough(selection.cells)


def _checked_line(visit: _Visit) -> str:
    """A digest of the cases, and a bit for each that passed. It is "" if none did.

    What the baseline knows of the cases that this run did not reach is kept, after the others.
    """
    passed = {**visit.passed, **visit.before, **visit.passed} if any(visit.passed.values()) else {}
    bits = sum(has_passed << at for at, has_passed in enumerate(passed.values()))
    return f"{_digest(passed):08x}:{bits:x}" if bits else ""


def _passed_in(line: str, batches: Iterable[Sequence[Case]]) -> dict[Case, bool] | None:
    """What such a line says of these cases, or None if it was made with others."""
    digest, _, bits = line.partition(":")
    cases: list[Case] = []
    so_far = 0
    for batch in batches:
        cases += batch
        so_far = _digest(batch, so_far)
        if so_far == int(digest, 16):
            return {case: bool(int(bits, 16) >> at & 1) for at, case in enumerate(cases)}
    return None


def _digest(cases: Iterable[Case], earlier: int = 0) -> int:
    return zlib.crc32("".join(map(fingerprint, cases)).encode(), earlier)
