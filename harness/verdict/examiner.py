"""Putting cases to a target, and telling its gaps from its faults."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import onnx

from harness.run.options import Policy
from harness.target.outcome import Outcome
from harness.target.supervisor import Supervisor
from harness.verdict.judge import GAPS, Judgement, judge
from reference.answer import Answer
from reference.case import OPSETS, Case, Step
from reference.cells import Cell, cell_of, cells
from reference.dtypes import Array
from reference.model import StoredModel, feeds_of, identity_model, step_model, to_model
from reference.operators import OPERATORS, evaluate, with_opset
from reference.schema import violation
from reference.traits import Traits
from reports.record.cause import REWRITTEN_WRONGLY
from strategies.families import FAMILIES
from strategies.generic import traits as explaining
from strategies.recipe import Setting

_REMEMBERED_CASES = 16


@dataclass(frozen=True, eq=False)
class Result:
    case: Case
    answer: Answer
    outcome: Outcome
    judgement: Judgement
    fails: bool

    @property
    def verdict(self) -> str:
        return self.judgement.verdict

    @property
    def failure(self) -> tuple[str, str, str]:
        return self.case.op, self.judgement.verdict, self.judgement.symptom

    @cached_property
    def traits(self) -> Traits:
        return explaining.traits(self.case, self.answer)

    @cached_property
    def settings(self) -> dict[str, Setting]:
        return explaining.settings(self.case)

    @property
    def is_evidence(self) -> bool:
        """Whether it says anything about support: a defined, lone node that was not folded away."""
        is_lone = not (self.case.is_graph or self.outcome.rewritten)
        return is_lone and self.answer.kind == "defined"


class Examiner:
    def __init__(self, supervisor: Supervisor, policy: Policy) -> None:
        self.supervisor = supervisor
        self._policy = policy
        self._supports: dict[Cell, bool] = {}
        # For finding the culprit when a case crashes only because of an earlier one.
        self.recent: deque[Case] = deque(maxlen=_REMEMBERED_CASES)
        self._loads: dict[tuple[object, ...], bool] = {}
        self._knows: dict[int, bool] = {}
        self._ever_ran: dict[tuple[object, ...], bool] = {}

    def examine(
        self,
        cases: Sequence[Case],
        *,
        stored: StoredModel | None = None,
        optimise: bool = True,
        seconds: float | None = None,
    ) -> list[Result]:
        """A result for each case, up to the first that hangs.

        `cases` differ only in their feeds. `stored` is run as it is, in place of our own model.
        """
        answers = [evaluate(case) for case in cases]
        model = stored.model if stored else to_model(cases[0])[0]
        feeds = [stored.feeds] if stored else [feeds_of(case) for case in cases]
        outcomes = self.supervisor.run(
            cases[0].op, model.SerializeToString(), feeds, optimise=optimise, seconds=seconds
        )
        self.recent.extend(cases)
        results = [self._result(*each) for each in zip(cases, answers, outcomes, strict=False)]
        if optimise and cases[0].is_graph and self.supervisor.description.get("optimization"):
            return [self._blame_optimiser(each, stored) for each in results]
        return results

    def _blame_optimiser(self, result: Result, stored: StoredModel | None) -> Result:
        """One bad rewrite gives all sorts of errors and results, so they share a symptom."""
        if result.verdict not in ("mismatch", "refused"):
            return result
        (plain,) = self.examine([result.case], stored=stored, optimise=False)
        if plain.failure == result.failure:
            return result
        return replace(result, judgement=Judgement(result.verdict, REWRITTEN_WRONGLY))

    def _result(self, case: Case, answer: Answer, outcome: Outcome) -> Result:
        if outcome.status == "error" and outcome.at_load:
            if not (self._loads_plainest(case) and self._loads_neighbours(case)):
                outcome = replace(outcome, status="unsupported")
        elif outcome.status == "unsupported" and answer.kind != "defined":
            # "Not implemented" is a fair way to refuse such a case, if the operator is there at
            # all.
            is_excused = answer.output is None or not self.supervisor.target.is_ours
            if is_excused and self._loads_plainest(case):
                outcome = replace(outcome, status="error")
        is_ours = self.supervisor.target.is_ours
        judgement = judge(answer, outcome, exact=is_ours)
        if answer.kind == "defined" and not case.is_graph:
            if judgement.verdict in GAPS:
                return self._gap(case, answer, outcome, judgement)
            self._ever_ran[_support_key(case)] = True
        is_lax = judgement.verdict == "accepted-invalid" and (is_ours or self._policy.strict)
        return Result(case, answer, outcome, judgement, judgement.failed or is_lax)

    def _gap(self, case: Case, answer: Answer, outcome: Outcome, gap: Judgement) -> Result:
        if (lower := self._runs_lower(case)) and self._knows_opset(case.opset):
            message = f"The same case runs on the device at opset {lower}. {outcome.message}"
            hole = Judgement("opset-hole", f"{gap.symptom}, unlike at a lower opset")
            return Result(case, answer, replace(outcome, message=message), hole, fails=True)
        cell = cell_of(case)
        if cell in self._policy.baseline.supported and not self.supports(cell):
            lost = Judgement(gap.verdict, f"{gap.symptom}, unlike in the baseline")
            return Result(case, answer, outcome, lost, fails=True)
        return Result(case, answer, outcome, gap, self._policy.require_device)

    def supports(self, cell: Cell) -> bool:
        """Whether the cell's plainest case is placed on the device, right or wrong."""
        if cell not in self._supports:
            outcome = self._try(FAMILIES[cell.op].plainest(cell))
            self._supports[cell] = _is_loaded(outcome) and outcome.status != "fallback"
        return self._supports[cell]

    def _run(self, op: str, model: onnx.ModelProto, feeds: Mapping[str, Array]) -> Outcome:
        return self.supervisor.run(op, model.SerializeToString(), [feeds])[0]

    def _try(self, case: Case) -> Outcome:
        return self._run(case.op, *to_model(case))

    def _loads_plainest(self, case: Case) -> bool:
        """Whether the target loads the plainest case of this operator, opset and types."""
        key = (case.op, case.opset, *_data_types(case))
        if key not in self._loads:
            self._loads[key] = _is_loaded(self._try(_plainest_like(case)))
        return self._loads[key]

    def _loads_neighbours(self, case: Case) -> bool:
        """Whether each node around the operator loads alone. If not, it is a gap."""
        steps = [(step, case.tensor(0)) for step in case.before[:1]]
        if case.divided:
            steps.append((Step("Div", {}, (case.tensor(1),)), case.tensor(0)))
        if case.after and (result := evaluate(replace(case, after=())).output) is not None:
            steps.append((case.after[0], result))
        for step, feed in steps:
            key = (step.op, case.opset, feed.dtype, feed.ndim)
            if key not in self._loads:
                self._loads[key] = _is_loaded(
                    self._run(case.op, *step_model(step, feed, case.opset))
                )
            if not self._loads[key]:
                return False
        return True

    def _runs_lower(self, case: Case) -> int | None:
        """The nearest lower opset at which this very case runs on the device."""
        self._ever_ran.setdefault(_support_key(case), False)
        for opset in reversed(range(OPSETS[0], case.opset)):
            lower = with_opset(case, opset)
            key = _support_key(lower)
            if self._ever_ran.get(key, True) and cell_of(lower) in _matrix(case.op):
                ran = evaluate(lower).kind == "defined" and self._try(lower).status == "output"
                self._ever_ran[key] = ran or self._ever_ran.get(key, False)
                if ran:
                    return opset
        return None

    def _knows_opset(self, opset: int) -> bool:
        """Whether the target loads anything at all at this opset."""
        if opset not in self._knows:
            usual = [with_opset(FAMILIES[op].plainest(usual_cell(op)), opset) for op in OPERATORS]
            probes = [(case.op, *to_model(case)) for case in usual]
            probes.append(("Identity", *identity_model(opset)))
            self._knows[opset] = any(self._run(*p).status in ("output", "fallback") for p in probes)
        return self._knows[opset]


def _is_loaded(outcome: Outcome) -> bool:
    return outcome.status != "unsupported" and not (outcome.status == "error" and outcome.at_load)


def _data_types(case: Case) -> list[object]:
    data_inputs = OPERATORS[case.op].data_inputs
    return [array.dtype for index, array in case.given() if index in data_inputs]


def _support_key(case: Case) -> tuple[object, ...]:
    """What runtimes choose a kernel by."""
    return (cell_of(case), explaining.rank_of(case), *_data_types(case))


@cache
def _matrix(op: str) -> frozenset[Cell]:
    return frozenset(cells(op))


def usual_cell(op: str, among: Sequence[Cell] = ()) -> Cell:
    """The cell that a runtime is likeliest to support."""
    candidates = [cell for cell in among or cells(op) if cell.op == op]
    return min(candidates, key=lambda cell: (cell.type != "float32", cell.type != "int32"))


def _plainest_like(case: Case) -> Case:
    """The plainest case with the opset and, as far as they are valid, the types of `case`."""
    family, usual = FAMILIES[case.op], usual_cell(case.op)
    same_type = [cell for cell in cells(case.op) if cell[1:3] == (case.opset, case.type)]
    if not same_type:
        return with_opset(family.plainest(usual), max(case.opset, OPSETS[0]))
    options = [family.plainest(cell) for cell in same_type]
    plainest = next((each for each in options if evaluate(each).kind == "defined"), options[0])
    if violation(case):
        return plainest
    others = OPERATORS[case.op].data_inputs[1:]
    return plainest.with_inputs(
        {i: plainest.tensor(i).astype(case.tensor(i).dtype) for i in others}
    )
