"""Counting what a runner's cases did, and what they show of the target's support."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from harness.verdict.probe import Probe
from harness.verdict.result import Result
from reference.case import Case
from reference.cells import Cell, cell_of, form_of, type_of
from reference.dtypes import is_float
from reference.kit.operator import Flow
from reference.kit.roles import Integers
from reference.registry import OPERATORS
from reports.record.run import ERROR, FIRED, UNCHANGED, Tally
from reports.record.status import INCONCLUSIVE
from strategies import coverage


class Counting:
    """`partial` are the cells that are gaps only in some types of indices or the like."""

    def __init__(self, probe: Probe, *, exact: bool) -> None:
        self._probe, self._exact = probe, exact
        self._tally = Tally()
        self._reached: dict[str, set[tuple[coverage.Value, ...]]] = defaultdict(set)
        self._working: set[Cell] = set()
        self._lacking: set[Cell] = set()
        self.partial: set[Cell] = set()
        self._worst_errors: dict[str, int] = {}
        self._forms = bytearray(2**23)

    def take(self) -> Tally:
        """The counts since the last call."""
        tally, self._tally = self._tally, Tally()
        return tally

    def note(self, why: str, count: int) -> None:
        self._tally.counts.update({why: int(count)} if count else {})

    def add(self, results: Sequence[Result], *, is_own: bool = True) -> None:
        """The results of one model. If they only check evidence, a missing answer alone counts."""
        tally, counts = self._tally, self._tally.counts
        counts.update(each.verdict.name for each in results if not each.is_judged)
        results = [each for each in results if each.is_judged and is_own]
        # Only a loaded model that is run again with other shapes or settings has several forms.
        forms = {_rough_form(each.case): each for each in results}
        counts["structures"] += sum(self._is_new_form(each.case) for each in forms.values())
        for result in results:
            verdict, answer = result.verdict.name, result.answer
            tally.verdicts[verdict] += 1
            counts["invalid refused"] += verdict == "pass" and answer.kind == "invalid"
            counts["rewritten"] += result.outcome.rewritten
            if result.has_fired is not None and result.case.graph:
                counts[
                    f"{FIRED if result.has_fired else UNCHANGED} {result.case.graph.pattern}"
                ] += 1
            if answer.tolerance and result.outcome.outputs and not self._exact:
                counts["bounded"] += 1
                counts["bounded identical"] += result.verdict.is_identical
                self._add_error(result)
            counts.update(f"allowance {each}" for each in result.verdict.allowances)
            if verdict == INCONCLUSIVE:
                self._add_inconclusive(cell_of(result.case))
            elif result.is_evidence:
                tally.cells[f"{cell_of(result.case)} {verdict}"] += 1
                # A hole has a case at a lower opset that was placed.
                tally.on_device[result.case.op] += _is_placed(result) or verdict == "opset-hole"
        evidence = [each for each in results if each.is_evidence]
        if placed := list(filter(_is_placed, evidence)):
            self._add_support(placed[-1])
        elif evidence and evidence[0].is_gap and self._probe.searched:
            self._try_other_types(cell_of(evidence[0].case))

    def _add_error(self, result: Result) -> None:
        """Counts add up across jobs, so each new worst error is counted under its own name."""
        case, percent = result.case, math.ceil(100 * result.verdict.error)
        is_own = result.verdict.name == "pass" and not case.is_graph
        if is_own and OPERATORS[case.op].flow is Flow.FORMULA and is_float(case.tensor(0).dtype):
            key = f"{ERROR} {case.op} {type_of(case)}"
            if percent > self._worst_errors.get(key, -1):
                self._worst_errors[key] = percent
                self._tally.counts[f"{key} {percent}"] += 1

    def _add_inconclusive(self, cell: Cell) -> None:
        """A short search may draw nothing else of a type, so it runs the plainest case too."""
        self._tally.cells[f"{cell} {INCONCLUSIVE}"] += 1
        is_untried = cell not in self._working and cell.op in self._probe.claimed
        if self._probe.searched and is_untried and (plainest := self._probe.plainest(cell)).passes:
            self._tally.cells[f"{cell} {plainest.verdict.name}"] += 1
            self._add_support(plainest)

    def _try_other_types(self, cell: Cell) -> None:
        """A cell is not shown as a gap before each of its combinations of types has been one."""
        if cell not in self._lacking and cell not in self._working:
            self._lacking.add(cell)
            if (found := self._probe.in_other_types(cell)) and _is_placed(found):
                self.partial.add(cell)
                self._tally.cells[f"{cell} {found.verdict.name}"] += 1

    def _is_new_form(self, case: Case) -> bool:
        """One bit for each hash keeps memory flat all night; a collision only counts too few."""
        place, bit = divmod(int(form_of(case), 16) % (8 * len(self._forms)), 8)
        is_new = not self._forms[place] >> bit & 1
        self._forms[place] |= 1 << bit
        return is_new

    def _add_support(self, result: Result) -> None:
        case, reached = result.case, self._reached[result.case.op]
        pairs = set(combinations(coverage.measured(case, result.answer.outputs[0]), 2)) - reached
        reached.update(pairs)
        self._tally.reached.update(coverage.label(case.op, pair) for pair in pairs)
        if result.verdict.name == "pass" and (cell := cell_of(case)) not in self._working:
            self._working.add(cell)
            if self._probe.is_plainest(case) or self._probe.supports(cell):
                self._tally.supported[str(cell)] = 1


def _rough_form(case: Case) -> tuple[object, ...]:
    """Among cases of one model, as good as `form_of` and far cheaper."""
    role = OPERATORS[case.op].role
    return tuple(x.tobytes() if isinstance(role(i), Integers) else x.shape for i, x in case.given())


def _is_placed(result: Result) -> bool:
    """A model that failed to load was not placed anywhere."""
    return not (result.is_gap or result.outcome.at_load)
