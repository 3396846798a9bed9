"""Putting cases to a target, and having them judged."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from gpu_impl.guarded import NOT_REPEATABLE
from harness.target.outcome import Outcome
from harness.target.supervisor import Supervisor
from harness.verdict import symptoms
from harness.verdict.judge import Facts, Policy, Verdict, judge
from harness.verdict.probe import Probe
from reference.answer import Answer
from reference.case import Case
from reference.graph import evaluate
from reference.model import StoredModel, feeds_of, model_of
from reference.ops import OPERATORS
from reference.traits import Setting, Traits
from reports.record.cause import (
    AFTER_OTHER_MODEL,
    AFTER_RERUN,
    GAPS,
    VARIES,
    WRONG_VALUES,
    Cause,
    flaky,
)
from reports.record.onnx_folder import loads
from strategies import profile
from strategies.chains import cutting

# Earlier runs, in order. Neighbours with equal models share one load.
Past = tuple[StoredModel, ...]


@dataclass(frozen=True)
class Setup:
    """How a case is run.

    `stored` is run as it is, in place of our own model. With a `past`, a fresh worker runs that
    first. `passed_before` says that the baseline has the case as a pass.
    """

    stored: StoredModel | None = None
    past: Past = ()
    optimise: bool = True
    seconds: float | None = None
    passed_before: bool = False


AS_USUAL = Setup()


@dataclass(frozen=True, eq=False)
class Batch:
    """Cases that share one loaded model. `stored` is run in place of our own."""

    cases: Sequence[Case]
    stored: StoredModel | None = None

    @cached_property
    def answers(self) -> Sequence[Answer]:
        return [evaluate(case) for case in self.cases]

    @cached_property
    def runs(self) -> Sequence[StoredModel]:
        if self.stored:
            return [self.stored] * len(self.cases)
        # An index out of range can leave the first case without outputs, whose ranks others need.
        outputs = next((each.outputs for each in self.answers if each.outputs), ())
        model = model_of(self.cases[0], outputs)
        return [StoredModel(model, feeds_of(case)) for case in self.cases]

    @property
    def op(self) -> str:
        return self.cases[0].op


@dataclass(frozen=True, eq=False)
class Result:
    """For a failure, `earlier` is what its worker had run before, as far as that is remembered.

    For a failing chain, `culprit` is one of its nodes that fails alone too.
    """

    case: Case
    answer: Answer
    outcome: Outcome
    verdict: Verdict
    setup: Setup = AS_USUAL
    earlier: Past = ()
    culprit: "Result | None" = None

    @property
    def fails(self) -> bool:
        return self.verdict.fails

    @property
    def failure(self) -> tuple[str, str, str]:
        return self.case.op, self.verdict.name, self.verdict.symptom

    def has_failure_of(self, cause: Cause, *, is_flaky: bool = False) -> bool:
        """Whether it fails as the cause does, which may have the coarser symptom of format 1."""
        if (cause.op, cause.verdict) != self.failure[:2]:
            return False
        if cause.symptom == VARIES:
            return is_flaky
        own = [self.verdict.symptom, self.coarse_symptom]
        # Any wrong result may by chance look like a well-known mistake.
        own += [WRONG_VALUES] if own[0] in OPERATORS[cause.op].deviations else []
        return cause.symptom in (map(flaky, own) if is_flaky else own)

    @cached_property
    def coarse_symptom(self) -> str:
        return symptoms.in_format_1(self.verdict.symptom, self.outcome)

    @property
    def is_rerun(self) -> bool:
        return self.verdict.symptom == AFTER_RERUN

    @property
    def is_gap(self) -> bool:
        return self.verdict.name in (*GAPS, "opset-hole")

    @property
    def varied(self) -> bool:
        """Whether the target launched the case several times, and saw different results."""
        return self.verdict.symptom == NOT_REPEATABLE

    @property
    def hangs(self) -> bool:
        return self.verdict.name == "timeout"

    @property
    def is_fatal(self) -> bool:
        """Whether it costs the worker its life."""
        return self.verdict.name in ("crash", "timeout")

    @property
    def is_evidence(self) -> bool:
        """Whether it says anything about support: a defined, lone node that was not folded away."""
        is_lone = not (self.case.is_graph or self.outcome.rewritten)
        return is_lone and self.answer.kind == "defined"

    @cached_property
    def traits(self) -> Traits:
        return profile.traits(self.case, self.answer)

    @cached_property
    def settings(self) -> dict[str, Setting]:
        return profile.settings(self.case)


class Examiner:
    def __init__(
        self, supervisor: Supervisor, probe: Probe, policy: Policy, *, is_on_a_gpu: bool = False
    ) -> None:
        self.is_on_a_gpu = is_on_a_gpu
        self._supervisor, self._probe, self._policy = supervisor, probe, policy
        self.has_optimiser = supervisor.info.optimization not in ("", "none")

    def examine(self, cases: Sequence[Case], setup: Setup = AS_USUAL) -> list[Result]:
        """A result for each case, up to the first that hangs. The cases share one loaded model."""
        return self.examine_batch(Batch(cases, setup.stored), setup)

    def examine_batch(
        self, batch: Batch, setup: Setup, passed_before: Collection[Case] = ()
    ) -> list[Result]:
        answers, runs, earlier = batch.answers, batch.runs, self._supervisor.history()
        outcomes = self._run(batch.op, runs, setup)
        is_rerun = all(each.model == runs[0].model for each in setup.past)
        after = "" if not setup.past else AFTER_RERUN if is_rerun else AFTER_OTHER_MODEL
        results: list[Result] = []
        for case, answer, run, outcome in zip(batch.cases, answers, runs, outcomes, strict=False):
            # A model that did not load has failed all its cases for one reason.
            if not (outcome.at_load and results and results[-1].answer.kind == answer.kind):
                facts = replace(self._probe.facts(case, answer, outcome), after=after)
            own = replace(setup, passed_before=True) if case in passed_before else setup
            result = self._judged(Result(case, answer, outcome, Verdict(""), own), run, facts)
            results.append(
                replace(result, earlier=(*earlier, *runs[: len(results)]))
                if result.fails
                else result
            )
        return results

    def judge_packed(self, batch: Batch, outcomes: Sequence[Outcome]) -> list[Result]:
        facts = self._probe.facts(batch.cases[0], batch.answers[0], outcomes[0])
        each_case = zip(batch.cases, batch.answers, outcomes, strict=False)
        return [Result(*each, judge(*each, self._policy, facts)) for each in each_case]

    def judge_outcome(self, case: Case, answer: Answer, outcome: Outcome) -> Result:
        """Without a further run."""
        return Result(case, answer, outcome, judge(case, answer, outcome, self._policy))

    def _run(self, op: str, runs: Sequence[StoredModel], setup: Setup) -> list[Outcome]:
        if setup.past:
            self._supervisor.restart()
        *others, last = loads([*setup.past, *runs]) if setup.past else [list(runs)]
        for load in others:
            self._supervisor.run(load[0].model.graph.name, load, optimise=setup.optimise)
        outcomes = self._supervisor.run(op, last, optimise=setup.optimise, seconds=setup.seconds)
        # A hang in the past stands for the case's own.
        return outcomes[len(last) - len(runs) :] or outcomes[-1:]

    def _judged(self, result: Result, run: StoredModel, facts: Facts) -> Result:
        case, answer, outcome, setup = result.case, result.answer, result.outcome, result.setup
        if setup.passed_before and answer.kind == "defined":
            facts = replace(facts, is_lost=True)
        verdict = judge(case, answer, outcome, self._policy, facts)
        may_be_rewritten = case.is_graph and setup.optimise and self.has_optimiser
        if case.is_chain and answer.kind == "defined" and not setup.past:
            if verdict.name == "unsupported" and may_be_rewritten:
                # An optimiser must not make a node for which there is no kernel.
                (plain,) = self._supervisor.run(case.op, [run], optimise=False)
                if plain.status == "output":
                    outcome = replace(outcome, status="error")
                    verdict = judge(case, answer, outcome, self._policy)
            failed = Result(case, answer, outcome, verdict, setup)
            if verdict.fails and not failed.is_gap and (blamed := self._blamed(failed, facts)):
                return blamed
        elif case.is_graph and verdict.name == "mismatch" and self._has_wrong_neighbours(result):
            return self._as_gap(result, facts)
        if may_be_rewritten and verdict.name in ("mismatch", "refused") and not setup.past:
            (plain,) = self._supervisor.run(case.op, [run], optimise=False)
            verdict = judge(case, answer, outcome, self._policy, replace(facts, unoptimised=plain))
        if facts.runs_at:
            hint = f"The same case runs on the device at opset {facts.runs_at}."
            outcome = replace(outcome, message=f"{hint} {outcome.message}")
        return Result(case, answer, outcome, verdict, setup)

    def _blamed(self, failed: Result, facts: Facts) -> Result | None:
        """A chain's result, if a part of it fails by itself or is not there.

        What goes wrong on another device, or among the operators that we do not test, says nothing
        about the kernels under test, so it is a gap. Only somebody's own model is held to its
        result all the same.
        """
        setup, gaps = replace(failed.setup, stored=None, passed_before=False), []
        for node in cutting.lone_nodes(failed.case):
            (alone,) = self.examine([node], setup)
            if alone.fails and not alone.is_gap:
                return replace(failed, culprit=alone)
            gaps += [alone] if alone.is_gap else []
        elsewhere = [each for each in gaps if each.outcome.status == "fallback"]
        lack = len(gaps) > len(elsewhere) and failed.outcome.status == "error"
        lack = lack or (not failed.setup.stored and any(map(self._fails_elsewhere, elsewhere)))
        if not lack and (tried := self._probe.try_neighbours(failed.case)):
            verdict = judge(failed.case, *tried, Policy())
            is_missing = tried[1].is_load_error or verdict.name == "unsupported"
            lack = is_missing and failed.outcome.status == "error"
            lack |= verdict.fails and not failed.setup.stored
        return self._as_gap(failed, facts) if lack else None

    def _has_wrong_neighbours(self, result: Result) -> bool:
        """Only wrong values excuse a basic graph: a target need not load a neighbour by itself."""
        if result.setup.stored or result.setup.past or result.answer.kind != "defined":
            return False
        tried = self._probe.try_neighbours(result.case)
        return tried is not None and judge(result.case, *tried, Policy()).name == "mismatch"

    def _as_gap(self, failed: Result, facts: Facts) -> Result:
        absent = replace(failed.outcome, status="unsupported", outputs=())
        verdict = judge(failed.case, failed.answer, absent, self._policy, facts)
        return replace(failed, outcome=absent, verdict=verdict)

    def _fails_elsewhere(self, fallback: Result) -> bool:
        outcome = self._probe.try_anywhere(fallback.case, fallback.answer)
        return judge(fallback.case, fallback.answer, outcome, Policy()).fails

    def take_probed(self) -> list[Result]:
        """The results of the probes since the last call. They can be wrong like any other."""
        policy = Policy(self._policy.exact)
        return [
            Result(*each, judge(*each, policy), earlier=self._supervisor.history())
            for each in self._probe.take_runs()
            if each[2].status not in GAPS and not each[2].is_load_error
        ]
