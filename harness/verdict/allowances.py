"""Judging a result that lies outside the strict intervals of its case."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from reference.answer import Answer, Outputs
from reference.case import Case, CaseError, Graph
from reference.compare import wrong_elements
from reference.dtypes import Array, dtype_of, identical, is_float
from reference.graph.evaluation import evaluate, trace
from reference.graph.subject import with_tensors
from reference.intervals.precision import ALLOWANCES, NARROWEST, Profile
from reference.kit.roles import Role, Values
from strategies.graphs.wiring import pruned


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


def may_hide(graph: Graph, strict: Answer, actual: Outputs, used: Collection[str]) -> bool:
    """Whether each wrong output lies behind a result that the `used` allowances make inexact, and
    that the next node needs exactly. The reference cannot say what such an output may be."""
    profile = Profile(declared=frozenset(ALLOWANCES[each] for each in used))
    masks = wrong_elements(strict, actual, exact=False) or ()
    wrong = [name for name, mask in zip(graph.outputs, masks, strict=False) if mask.any()]
    parts = (pruned(replace(graph, outputs=(name,))) for name in wrong)
    return bool(used and wrong) and not any(_can_follow(each, profile) for each in parts)


def _can_follow(graph: Graph, profile: Profile) -> bool:
    try:
        trace(replace(graph, outputs=()), profile, may_flush=True)
    except CaseError:
        return False
    return True


def with_short_mantissas(case: Case) -> Case:
    """The case on values that neither a 16-bit type nor TF32 has to round. Raises CaseError."""

    def shortened(array: Array, role: Role | None, place: int) -> Array:
        if not (isinstance(role, Values) and is_float(array.dtype)):
            return array
        with np.errstate(all="ignore"):
            short = np.asarray(array.astype(dtype_of("bfloat16")).astype(array.dtype))
        return array if identical(short, array) else short

    return with_tensors(case, shortened)


def is_imprecise(case: Case, strict: Answer, actual: Outputs) -> bool:
    """Whether narrower arithmetic than the target has declared would explain the result."""
    return bool(strict.allowances and _accepting(case, NARROWEST, actual))
