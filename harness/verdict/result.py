"""How a case is run, and what became of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from gpu_impl.guarded import NOT_REPEATABLE
from harness.target.outcome import Outcome
from harness.verdict.judge import Policy, Verdict
from reference.answer import Answer
from reference.case import Case
from reference.graph.evaluation import evaluate
from reference.graph.model import StoredModel, feeds_of, model_of
from reference.traits import Setting, Traits
from reports.record.cause import GAP_VERDICTS, Cause, Failure
from reports.record.symptom import VARIES, WRONG_VALUES
from strategies import profile

# Earlier runs, in order. Neighbours with equal models share one load.
Past = tuple[StoredModel, ...]

# A case's answer and traits are costly, and are wanted before it runs as well as afterwards.
answer_of = lru_cache(maxsize=4)(evaluate)
traits_of = lru_cache(maxsize=64)(profile.traits)


@dataclass(frozen=True)
class Setup:
    """How a case is run.

    `stored` is run as it is, in place of our own model. With a `past`, a fresh worker runs that
    first. `passed_before` says that the baseline has the case as a pass. `seconds` and `policy`
    take the place of the run's own. With `anywhere`, it may fall back to another device.
    """

    stored: StoredModel | None = None
    past: Past = ()
    optimise: bool = True
    seconds: float | None = None
    passed_before: bool = False
    policy: Policy | None = None
    anywhere: bool = False


AS_USUAL = Setup()


@dataclass(frozen=True, eq=False)
class Batch:
    """Cases that share one loaded model."""

    cases: Sequence[Case]

    @cached_property
    def answers(self) -> Sequence[Answer]:
        return [answer_of(case) for case in self.cases]

    @cached_property
    def runs(self) -> Sequence[StoredModel]:
        # An index out of range can leave the first case without outputs, whose ranks others need.
        outputs = next((each.outputs for each in self.answers if each.outputs), ())
        model = model_of(self.cases[0], outputs)
        return [StoredModel(model, feeds_of(case)) for case in self.cases]

    @property
    def op(self) -> str:
        return self.cases[0].op


Pack = Sequence[Batch]


@dataclass(frozen=True, eq=False)
class Result:
    """For a failure, `earlier` is what its worker had run before, as far as that is remembered.

    `culprit` is a part of the case that fails by itself too, and `pack` is the one that it ran in.
    For a graph from a pattern, `has_fired` says whether the optimiser rewrote it, if that is known.
    """

    case: Case
    answer: Answer
    outcome: Outcome
    verdict: Verdict
    setup: Setup = AS_USUAL
    earlier: Past = ()
    culprit: "Result | None" = None
    pack: Pack = ()
    has_fired: bool | None = None

    @property
    def fails(self) -> bool:
        return self.verdict.fails

    @property
    def is_judged(self) -> bool:
        return self.outcome.status != "not run"

    @property
    def passes(self) -> bool:
        return self.is_judged and not (self.fails or self.is_gap)

    @property
    def is_gap(self) -> bool:
        return self.verdict.name in GAP_VERDICTS

    @property
    def is_wrong(self) -> bool:
        return self.verdict.name == "mismatch"

    @property
    def hangs(self) -> bool:
        return self.verdict.name == "timeout"

    @property
    def is_fatal(self) -> bool:
        """Whether it costs the worker its life."""
        return self.verdict.name in ("crash", "timeout")

    @property
    def varied(self) -> bool:
        """Whether the target launched the case several times, and saw different results."""
        return self.verdict.symptom.text == NOT_REPEATABLE

    @property
    def is_evidence(self) -> bool:
        """Whether it says anything about support: a defined, lone node that was not folded away."""
        is_lone = not (self.case.is_graph or self.outcome.rewritten)
        return self.is_judged and is_lone and self.answer.kind == "defined"

    @property
    def failure(self) -> Failure:
        return self.case.op, self.verdict.name, self.verdict.symptom

    def has_failure_of(self, cause: Cause, *, is_flaky: bool = False) -> bool:
        if (cause.op, cause.verdict) != self.failure[:2] or cause.symptom.is_flaky != is_flaky:
            return False
        own, wanted = self.verdict.symptom, cause.symptom.steady
        is_more_general = (cause.is_broad and not own.names_its_fault) or cause.symptom == VARIES
        # Any wrong result may by chance look like a well-known mistake.
        is_alike = own == wanted or is_more_general or (own.is_deviation and wanted == WRONG_VALUES)
        return is_alike and cause.is_said_in(f"{self.outcome.message} {self.outcome.fault}")

    def meets(self, cause: Cause) -> bool:
        """Traits are not worked out for a cause that needs none."""
        return cause.is_met(self.traits if cause.needs else (), self.settings)

    @cached_property
    def traits(self) -> Traits:
        return traits_of(self.case, self.answer)

    @cached_property
    def settings(self) -> dict[str, Setting]:
        return profile.settings(self.case)


def not_judged(case: Case, answer: Answer, reason: str) -> Result:
    """`reason` is one of those that reports.record.status knows."""
    return Result(case, answer, Outcome("not run"), Verdict(reason))
