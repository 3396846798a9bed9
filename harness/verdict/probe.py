"""The further runs that tell a target's gaps from its faults."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache

from harness.target.outcome import Outcome
from harness.target.supervisor import Supervisor
from harness.target.worker.runtime import NO_SUBJECT
from harness.verdict.judge import Facts
from reference import scope
from reference.answer import Answer, Outputs
from reference.case import OPSETS, Case, fingerprint
from reference.cells import (
    Cell,
    cell_of,
    cells,
    data_of,
    mode_of,
    rank_of,
    type_of,
    usual_cell,
    with_opset,
)
from reference.chain import chain_of
from reference.graph import evaluate, trace
from reference.model import StoredModel, feeds_of, model_of
from reference.ops import DEFAULT_OPERATORS
from reference.schema import violation
from reference.subject import case_of
from reports.record.cause import GAPS
from strategies.chains import cutting
from strategies.ops import RECIPES
from strategies.profile import by_type_parameter

Key = tuple[object, ...]


class Probe:
    """It remembers each answer, so that few cases cost a second run.

    `searched` are the opsets that `check` or a search is going through.
    """

    def __init__(
        self, supervisor: Supervisor, supported: Collection[Cell], opsets: Collection[int] = ()
    ) -> None:
        """A hole is looked for at the default opsets, and at the `opsets` that were asked for."""
        self._supervisor, self._supported = supervisor, supported
        self._opsets = {*OPSETS, *opsets}
        self.searched: Collection[int] = ()
        self._statuses: dict[Key, str] = {}
        self._ever_ran: dict[Key, bool] = {}
        self._runs: list[tuple[Case, Answer, Outcome]] = []

    def take_runs(self) -> list[tuple[Case, Answer, Outcome]]:
        """The cases that were run since the last call, for someone to judge."""
        runs, self._runs = self._runs, []
        return runs

    def facts(self, case: Case, answer: Answer, outcome: Outcome) -> Facts:
        if case.is_chain and answer.kind == "defined":
            return Facts()  # The examiner runs its very nodes instead.
        is_absent = None
        if outcome.is_load_error or (outcome.status == "unsupported" and answer.kind != "defined"):
            is_absent = any(self._status(*each) == "absent" for each in _parts(case))
        if answer.kind != "defined" or case.is_graph:
            return Facts(is_absent)
        if outcome.status not in GAPS and not is_absent:
            self._note(case, has_run=True)
            return Facts(is_absent)
        lower, cell = self._runs_lower(case), cell_of(case)
        is_lost = cell in self._supported and not self.supports(cell)
        return Facts(is_absent, lower if lower and self._knows(case.opset) else None, is_lost)

    def try_neighbours(self, chain: Case) -> tuple[Answer, Outcome] | None:
        """Run those of a chain's nodes whose operators we do not test, without the others."""
        if (rest := cutting.only_neighbours(chain)) is None:
            return None
        case, answer = case_of(replace(rest, symbolic=False)), trace(rest)[0]
        return answer, self.try_anywhere(case, answer)

    def try_anywhere(self, case: Case, answer: Answer) -> Outcome:
        """On whichever device, since a fallback would hide what happens there."""
        run = StoredModel(model_of(case, answer.outputs), feeds_of(case))
        return self._supervisor.run(NO_SUBJECT, [run])[0]

    def supports(self, cell: Cell) -> bool:
        """Whether the cell's plainest case is placed on the device, right or wrong."""
        return self._status(_plainest(cell)) not in ("absent", "fallback")

    def is_plainest(self, case: Case) -> bool:
        return fingerprint(case) == fingerprint(_plainest(cell_of(case)))

    def _status(self, case: Case, outputs: Outputs = ()) -> str:
        """How the target treats a plain node: as an Outcome's status, or "absent"."""
        tensors = [(array.dtype, array.ndim) for _, array in case.given()]
        key = (case.op, case.opset, "" if outputs else mode_of(case), *tensors)
        if key not in self._statuses:
            outcome = self._load(case, outputs) if outputs else self._run(case, evaluate(case))
            is_absent = outcome.status == "unsupported" or outcome.is_load_error
            self._statuses[key] = "absent" if is_absent else outcome.status
        return self._statuses[key]

    def _load(self, case: Case, outputs: Outputs) -> Outcome:
        return self._supervisor.run(
            case.op, [StoredModel(model_of(case, outputs), feeds_of(case))]
        )[0]

    def _run(self, case: Case, answer: Answer) -> Outcome:
        self._runs.append((case, answer, self._load(case, answer.outputs)))
        return self._runs[-1][2]

    def _runs_lower(self, case: Case) -> int | None:
        """The nearest lower opset at which this very case runs on the device."""
        self._note(case, has_run=False)
        covered = reversed(scope.opsets(case.op))
        for opset in (each for each in covered if each < case.opset and each in self._opsets):
            lower = with_opset(case, opset)
            if self._may_run(lower) and (answer := evaluate(lower)).kind == "defined":
                has_run = self._run(lower, answer).status == "output"
                self._note(lower, has_run=has_run)
                if has_run:
                    return opset
        return None

    def _note(self, case: Case, *, has_run: bool) -> None:
        for key in (_kernel(case), _family(case)):
            self._ever_ran[key] = has_run or self._ever_ran.get(key, False)

    def _may_run(self, case: Case) -> bool:
        """Where a type has never run, its other ranks and modes can be left to a search."""
        keys = [_kernel(case), *([_family(case)] if case.opset in self.searched else [])]
        return all(self._ever_ran.get(key, True) for key in keys)

    def _knows(self, opset: int) -> bool:
        """Whether the target loads anything at all at this opset."""
        usual = [_plainest(usual_cell(op)) for op in DEFAULT_OPERATORS]
        data = (usual[0].tensor(0),)
        probes = [
            *((with_opset(case, opset), ()) for case in usual),
            (Case("Identity", opset, data), data),
        ]
        return any(self._status(*each) in ("output", "fallback") for each in probes)


@cache
def _plainest(cell: Cell) -> Case:
    return RECIPES[cell.op].plainest(cell)


def _kernel(case: Case) -> Key:
    """What runtimes choose a kernel by."""
    return (cell_of(case), rank_of(case), *(each.dtype for each in data_of(case).values()))


def _family(case: Case) -> Key:
    return case.op, case.opset, type_of(case)


def _parts(case: Case) -> Iterator[tuple[Case, Outputs]]:
    """Each node of the case as plainly as it can be, and its outputs if it is a neighbour."""
    yield _plainest_like(case), ()
    if not case.is_graph:
        return
    chain = chain_of(case)
    tensors = trace(chain)[1]
    for node in case.graph.neighbours:
        if all(name in tensors for name in node.outputs):
            alone = replace(chain.node_alone(node, tensors), sources=(), symbolic=False)
            for index, _ in alone.given()[1:]:
                alone = alone.with_source(index, "initializer")
            yield alone, tuple(tensors[name] for name in node.outputs)


def _plainest_like(case: Case) -> Case:
    """The plainest case with the opset and, as far as they are valid, the types of `case`."""
    own = cell_of(case)
    options = [_plainest(c) for c in cells(case.op, (own.opset,)) if c.type == own.type]
    if not options:
        return with_opset(_plainest(usual_cell(case.op)), max(case.opset, OPSETS[0]))
    plainest = next((each for each in options if evaluate(each).kind == "defined"), options[0])
    groups = [] if violation(case) else by_type_parameter(case).values()
    types = {index: array.dtype for group in groups for index, array in group.items()}
    return plainest.with_inputs({i: x.astype(types.get(i, x.dtype)) for i, x in plainest.given()})
