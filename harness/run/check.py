"""What `check` does: the fixed cases of each cell, and which of them passed."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, groupby, islice, tee

from harness.run.runner import Runner
from harness.verdict.result import Batch, Result
from reference.case import Case, fingerprint
from reference.cells import Cell
from reference.registry import COVERED
from reports.record import upgrade
from reports.record.evidence import Evidence, checksum
from strategies import matrix
from strategies.graphs import growing
from strategies.patterns import drawing
from strategies.selection import Selection

Batches = Iterable[Sequence[Case]]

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
        self._runner.triage.is_checking = True
        self._advance(visits, _GAP_FORMS)
        self._advance(list(filter(self._is_worth_finishing, visits)), None)
        self._runner.triage.is_checking = False
        lines = {
            str(x.cell): checked_line(x.passed, x.before) if any(x.passed.values()) else ""
            for x in visits
        }
        results = [result for each in visits for result in each.results]
        wrong = (each.culprit or each for each in results if each.is_wrong)
        checksums = tuple((x.case.op, checksum(x.case, x.outcome.outputs)) for x in wrong)
        self._runner.evidence += Evidence(checked=lines, wrong=checksums)
        return results

    def _visit(self, cell: Cell) -> _Visit:
        runner = self._runner
        ordinary, scenarios, graphs = (
            tee(each(cell)) for each in (matrix.ordinary_batches, matrix.scenario_batches, _graphs)
        )
        line = runner.options.baseline.checked.get(str(cell))
        before = passed_in(line, ordinary[1], scenarios[1], graphs[1]) if line else {}
        runner.counting.note("stale", before is None)
        runner.counting.note("shallow", cell not in _thorough(runner.selection))
        forms = chain(ordinary[0], scenarios[0])
        models = _selected(runner.selection, cell, forms, graphs[0] if self._count else ())
        return _Visit(cell, models, before or {})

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
                    owners[batch].passed[each.case] = (
                        each.passes and each.verdict.name != "accepted-invalid"
                    )
            self._runner.deadline.check()


def fixed_batches(selection: Selection, cell: Cell) -> Iterator[list[Case]]:
    batches = _selected(selection, cell, matrix.batches(cell), _graphs(cell))
    return (each for each in batches if selection.admits(each[0]))


def _selected(
    selection: Selection, cell: Cell, forms: Iterable[list[Case]], graphs: Iterable[list[Case]]
) -> Iterator[list[Case]]:
    """Every selection runs a first part of the same list, so that evidence serves them all."""
    if cell not in _thorough(selection):
        return islice(forms, matrix.FEW_BATCHES)
    return chain(forms, graphs if cell.op in selection.around else ())


def _graphs(cell: Cell) -> Iterator[list[Case]]:
    return chain(growing.batches(cell), drawing.batches(cell)) if cell.op in COVERED else iter(())


@cache
def _thorough(selection: Selection) -> set[Cell]:
    return matrix.thorough(selection.cells)


def checked_line(now: Mapping[Case, bool], before: Mapping[Case, bool]) -> str:
    """A digest of the cases, and a bit for each that passed.

    What the baseline knows of the cases that this run did not reach is kept, after the others.
    """
    passed = {**now, **before, **now}
    bits = sum(has_passed << at for at, has_passed in enumerate(passed.values()))
    return f"{_digest(map(fingerprint, passed)):08x}:{bits:x}"


def passed_in(
    line: str, ordinary: Batches, scenarios: Batches, graphs: Batches
) -> dict[Case, bool] | None:
    """What such a line says of these cases, or None if it was made with others."""
    *_, digest, bits = line.split(":")
    batches = chain(ordinary, scenarios, graphs)
    mark: Callable[[Case], str] = fingerprint
    if line.startswith(upgrade.FORMAT_2_DIGEST):  # There were no scenarios then.
        batches, mark = chain(ordinary, graphs), upgrade.fingerprint_in_format_2
    cases: list[Case] = []
    so_far = 0
    for batch in batches:
        cases += batch
        so_far = _digest(map(mark, batch), so_far)
        if so_far == int(digest, 16):
            return {case: bool(int(bits, 16) >> at & 1) for at, case in enumerate(cases)}
    return None


def _digest(fingerprints: Iterable[str], earlier: int = 0) -> int:
    return zlib.crc32("".join(fingerprints).encode(), earlier)
