"""Judging a result that lies outside the strict intervals of its case."""

from dataclasses import dataclass

from reference.answer import Answer, Outputs
from reference.case import Case, CaseError, Graph
from reference.compare import wrong_elements
from reference.graph.evaluation import evaluate, trace
from reference.intervals.precision import NARROWEST, Profile


@dataclass(frozen=True)
class Allowed:
    """The `answer` under a target's profile, and the ids of the allowances that a result needed."""

    answer: Answer
    needed: tuple[str, ...]


def _accepting(case: Case, profile: Profile, actual: Outputs) -> Answer | None:
    answer = evaluate(case, profile)
    wrong = wrong_elements(answer, actual, exact=False)
    return answer if wrong is not None and not any(mask.any() for mask in wrong) else None


def allowed(case: Case, strict: Answer, actual: Outputs, profile: Profile) -> Allowed | None:
    """None if the profile does not allow the result either. One allowance is mostly enough."""
    relevant = sorted(strict.allowances & profile.allowances, key=lambda each: each.id)
    for allowance in relevant:
        if answer := _accepting(case, profile.only(allowance), actual):
            return Allowed(answer, (allowance.id,))
    answer = _accepting(case, profile, actual) if relevant else None
    return Allowed(answer, tuple(each.id for each in relevant)) if answer else None


def can_follow(graph: Graph, profile: Profile) -> bool:
    """False if an allowance makes a result inexact where the next node needs an exact one."""
    try:
        trace(graph, profile, may_flush=True)
    except CaseError:
        return False
    return True


def is_imprecise(case: Case, strict: Answer, actual: Outputs) -> bool:
    """Whether narrower arithmetic than the target has declared would explain the result."""
    return bool(strict.allowances and _accepting(case, NARROWEST, actual))
