"""The one place that settles a verdict. It runs nothing: what takes more runs comes as Facts."""

from dataclasses import dataclass, field, replace

from gpu_impl.guarded import LEFT_UNWRITTEN, NOT_REPEATABLE
from harness.target.outcome import Outcome
from harness.verdict import allowances, symptoms
from reference.answer import Answer, Outputs
from reference.case import Case
from reference.compare import errors, fits, wrong_elements
from reference.dtypes import identical
from reference.intervals.precision import USUAL, Profile
from reports.record import severity
from reports.record.cause import GAPS
from reports.record.status import INCONCLUSIVE
from reports.record.symptom import (
    HANGS,
    NONE,
    PRECISION_ONLY,
    REWRITTEN_WRONGLY,
    WRONG_VALUES,
    Symptom,
)

WRONG_SHAPE = "returns the wrong shape"
_GAP_TEXTS = {"unsupported": "is not implemented", "fallback": "runs on another device"}


@dataclass(frozen=True)
class Policy:
    """`exact` holds a target to the reference's every bit, and to its refusals."""

    exact: bool = False
    strict: bool = False
    require_device: bool = False
    profile: Profile = USUAL


@dataclass(frozen=True)
class Facts:
    """What further runs have shown about a case."""

    # The operator's plainest case, or a graph's node, does not load. None if that was not asked.
    is_absent: bool | None = None
    # A lower opset at which this very case runs on the device.
    runs_at: int | None = None
    # The baseline has this case, or its cell's plainest, on the device.
    is_lost: bool = False
    # The same case with the optimiser off.
    unoptimised: Outcome | None = None
    # It was run after others, without which it passes: AFTER_RERUN or AFTER_OTHER_MODEL.
    after: Symptom | None = None
    # The graph's wrong outputs lie behind an allowance that the reference cannot follow.
    is_inexact: bool = False


@dataclass(frozen=True)
class Verdict:
    """`symptom` is the same for all cases that fail in the same way.

    `allowances` are the ids of those that a pass needed, and `error` is how far it was off, as a
    share of what its intervals allow.
    """

    name: str
    symptom: Symptom = NONE
    fails: bool = False
    is_identical: bool = False
    allowances: tuple[str, ...] = field(default=(), compare=False)
    error: float = field(default=0, compare=False)

    @property
    def level(self) -> str:
        """For a failure or a gap: its severity, unless it proves to need extreme values."""
        is_imprecise = self.symptom == PRECISION_ONLY
        return severity.IMPRECISE if is_imprecise else severity.of_verdict(self.name)


def judge(
    case: Case, answer: Answer, outcome: Outcome, policy: Policy, facts: Facts = Facts()
) -> Verdict:
    status: str = outcome.status
    if status == "unsupported" and facts.unoptimised and facts.unoptimised.status == "output":
        status = "error"  # An optimiser must not make a node for which there is no kernel.
    elif status == "error" and facts.is_absent:
        status = "unsupported"
    elif status == "unsupported" and not answer.must_run and facts.is_absent is False:
        # "Not implemented" is a fair way to refuse such a case, if the operator is there at all.
        status = "unsupported" if policy.exact and answer.outputs else "error"

    if status in GAPS:
        return _gap(status, policy, facts)
    if status == "crash":
        verdict = Verdict(status, symptoms.of_crash(case.op, outcome.message), fails=True)
    elif status == "timeout":
        verdict = Verdict(status, HANGS, fails=True)
    elif status == "error":
        verdict = _refusal(case, answer, outcome, policy)
    else:
        verdict = _result(case, answer, outcome, policy)
    if facts.is_inexact and verdict.symptom in (WRONG_VALUES, PRECISION_ONLY):
        return Verdict(INCONCLUSIVE)
    # Stale state, or one bad rewrite, gives all sorts of errors and results. They share a symptom.
    if verdict.fails and facts.after:
        return Verdict(verdict.name, facts.after, fails=True)
    plain = facts.unoptimised
    if plain and verdict.fails and judge(case, answer, plain, policy) != verdict:
        return Verdict(verdict.name, REWRITTEN_WRONGLY, fails=True)
    return verdict


def _gap(status: str, policy: Policy, facts: Facts) -> Verdict:
    text = _GAP_TEXTS[status]
    if facts.runs_at:
        return Verdict("opset-hole", Symptom(f"{text}, unlike at a lower opset"), fails=True)
    if facts.is_lost:
        return Verdict(status, Symptom(text).unlike_baseline, fails=True)
    return Verdict(status, Symptom(text), fails=policy.require_device)


def _refusal(case: Case, answer: Answer, outcome: Outcome, policy: Policy) -> Verdict:
    if answer.must_run or (policy.exact and answer.outputs):
        return Verdict("refused", symptoms.of_refusal(case.op, outcome.message), fails=True)
    return Verdict("pass" if answer.kind == "invalid" else "unspecified")


def _result(case: Case, answer: Answer, outcome: Outcome, policy: Policy) -> Verdict:
    if not answer.outputs:
        if answer.kind == "invalid" or policy.exact:
            symptom = Symptom("returns a result that it should refuse")
            return Verdict("accepted-invalid", symptom, fails=policy.exact or policy.strict)
        return Verdict("unspecified")
    actual, fault = outcome.outputs, outcome.fault
    is_identical = len(actual) == len(answer.outputs) and all(
        map(identical, actual, answer.outputs)
    )
    # How its values are wrong is chance if a result cannot be repeated. Its shape is not.
    is_chance = fault == NOT_REPEATABLE and fits(actual, answer.outputs)
    is_compared = not is_identical and (actual or not fault) and not is_chance
    verdict = _compared(case, answer, actual, policy) if is_compared else _passed(answer)
    if fault and not verdict.fails:
        # An unwritten element is wrong even when its poison happens to be the right value.
        return _mismatch(WRONG_VALUES if fault == LEFT_UNWRITTEN else Symptom(fault))
    return replace(verdict, is_identical=True) if is_identical else verdict


def _compared(case: Case, answer: Answer, actual: Outputs, policy: Policy) -> Verdict:
    if (wrong := wrong_elements(answer, actual, exact=policy.exact)) is None:
        if len(actual) != len(answer.outputs):
            return _mismatch(Symptom("returned the wrong number of outputs"))
        has_shapes = [each.shape for each in actual] == [each.shape for each in answer.outputs]
        return _mismatch(Symptom("returns the wrong type" if has_shapes else WRONG_SHAPE))
    if not any(mask.any() for mask in wrong):
        return replace(_passed(answer), error=worst_share(answer, actual))
    if policy.exact:
        return _mismatch(WRONG_VALUES)
    if allowed := allowances.allowed(case, answer, actual, policy.profile):
        error = worst_share(allowed.answer, actual)
        return replace(_passed(allowed.answer), allowances=allowed.needed, error=error)
    if answer.tolerance and (deviation := answer.tolerance.deviation(actual)):
        return _mismatch(Symptom(deviation))
    return _mismatch(
        PRECISION_ONLY if allowances.is_imprecise(case, answer, actual) else WRONG_VALUES
    )


def worst_share(answer: Answer, actual: Outputs) -> float:
    """The worst element's error, as a share of what its interval allows."""
    is_measured = answer.kind == "defined" and fits(actual, answer.outputs)
    own = errors(answer, actual, 0) if is_measured else None
    return float(own.shares.max(initial=0)) if own else 0


def _passed(answer: Answer) -> Verdict:
    if answer.rule.is_too_wide:
        return Verdict(INCONCLUSIVE)
    return Verdict("pass" if answer.kind == "defined" else "unspecified")


def _mismatch(symptom: Symptom) -> Verdict:
    return Verdict("mismatch", symptom, fails=True)
