"""The one place that settles a verdict. It runs nothing: what takes more runs comes as Facts."""

from dataclasses import dataclass

from gpu_impl.guarded import LEFT_UNWRITTEN, NOT_REPEATABLE
from harness.target.outcome import Outcome
from harness.verdict import symptoms
from reference.answer import Answer
from reference.case import Case
from reference.compare import wrong_elements
from reference.dtypes import identical
from reports.record.cause import GAPS, HANGS, REWRITTEN_WRONGLY, UNLIKE_BASELINE, WRONG_VALUES

WRONG_SHAPE = "returns the wrong shape"
_GAP_SYMPTOMS = {"unsupported": "is not implemented", "fallback": "runs on another device"}


@dataclass(frozen=True)
class Policy:
    """`exact` holds a target to the reference's every bit, and to its refusals."""

    exact: bool = False
    strict: bool = False
    require_device: bool = False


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
    after: str = ""


@dataclass(frozen=True)
class Verdict:
    """`symptom` is the same for all cases that fail in the same way."""

    name: str
    symptom: str = ""
    fails: bool = False
    is_identical: bool = False


def judge(
    case: Case, answer: Answer, outcome: Outcome, policy: Policy, facts: Facts = Facts()
) -> Verdict:
    status: str = outcome.status
    if status == "unsupported" and facts.unoptimised and facts.unoptimised.status == "output":
        status = "error"  # An optimiser must not make a node for which there is no kernel.
    elif status == "error" and facts.is_absent:
        status = "unsupported"
    elif status == "unsupported" and answer.kind != "defined" and facts.is_absent is False:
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
        verdict = _result(answer, outcome, policy)
    # Stale state, or one bad rewrite, gives all sorts of errors and results. They share a symptom.
    if verdict.fails and facts.after:
        return Verdict(verdict.name, facts.after, fails=True)
    plain = facts.unoptimised
    if plain and verdict.fails and judge(case, answer, plain, policy) != verdict:
        return Verdict(verdict.name, REWRITTEN_WRONGLY, fails=True)
    return verdict


def _gap(status: str, policy: Policy, facts: Facts) -> Verdict:
    symptom = _GAP_SYMPTOMS[status]
    if facts.runs_at:
        return Verdict("opset-hole", f"{symptom}, unlike at a lower opset", fails=True)
    if facts.is_lost:
        return Verdict(status, symptom + UNLIKE_BASELINE, fails=True)
    return Verdict(status, symptom, fails=policy.require_device)


def _refusal(case: Case, answer: Answer, outcome: Outcome, policy: Policy) -> Verdict:
    if answer.kind == "defined" or (policy.exact and answer.outputs):
        return Verdict("refused", symptoms.of_refusal(case.op, outcome.message), fails=True)
    return Verdict("pass" if answer.kind == "invalid" else "unspecified")


def _result(answer: Answer, outcome: Outcome, policy: Policy) -> Verdict:
    if not answer.outputs:
        if answer.kind == "invalid" or policy.exact:
            symptom = "returns a result that it should refuse"
            return Verdict("accepted-invalid", symptom, fails=policy.exact or policy.strict)
        return Verdict("unspecified")
    actual = outcome.outputs
    has_all = len(actual) == len(answer.outputs)
    is_identical = has_all and all(map(identical, actual, answer.outputs))
    # An unwritten element is wrong even when its poison happens to be the right value.
    symptom = WRONG_VALUES if outcome.fault == LEFT_UNWRITTEN else outcome.fault
    # How a result is wrong is chance if it cannot be repeated.
    if not is_identical and (actual or not symptom) and symptom != NOT_REPEATABLE:
        symptom = _mismatch(answer, outcome, policy) or symptom
    if symptom:
        return Verdict("mismatch", symptom, fails=True)
    return Verdict("pass" if answer.kind == "defined" else "unspecified", is_identical=is_identical)


def _mismatch(answer: Answer, outcome: Outcome, policy: Policy) -> str:
    """How the outputs are wrong, or "" if they are allowed."""
    actual = outcome.outputs
    if (wrong := wrong_elements(answer, actual, exact=policy.exact)) is None:
        if len(actual) != len(answer.outputs):
            return "returned the wrong number of outputs"
        has_shapes = [each.shape for each in actual] == [each.shape for each in answer.outputs]
        return "returns the wrong type" if has_shapes else WRONG_SHAPE
    if not any(mask.any() for mask in wrong):
        return ""
    tolerance = None if policy.exact else answer.tolerance
    return (tolerance and tolerance.deviation(actual)) or WRONG_VALUES
