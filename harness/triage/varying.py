"""Failures that come and go, as those of a race do.

Which case fails is then chance, so a diagnosis would only list accidents. All of an operator's
wrong results that vary are one fault instead, with the types and modes in which they were seen.
"""

from collections.abc import Sequence
from dataclasses import replace

from harness.triage.confirm import MANY, Repeats
from harness.triage.diagnose import seen_only
from harness.verdict.examiner import Examiner, Result
from reference.dtypes import identical
from reports.record.cause import VARIES, Cause, flaky


def _is_same(first: Result, second: Result) -> bool:
    ours, theirs = first.outcome.outputs, second.outcome.outputs
    return first.verdict == second.verdict and all(map(identical, ours, theirs))


def changes(examiner: Examiner, result: Result, times: int) -> bool:
    """Whether a wrong result is followed by any other, right or wrong, within so many runs."""
    is_wrong = result.verdict.name == "mismatch"
    return is_wrong and (result.varied or not repeats(examiner, result, times))


def repeats(examiner: Examiner, result: Result, times: int) -> bool:
    reruns = (examiner.examine([result.case], result.setup)[0] for _ in range(times))
    return all(_is_same(result, each) for each in reruns)


def recovers(examiner: Examiner, result: Result) -> bool:
    """Whether a wrong result is followed by a right one. The same wrong one ends the search."""
    for _ in range(MANY if result.verdict.name == "mismatch" else 0):
        (again,) = examiner.examine([result.case], result.setup)
        if not again.fails or _is_same(result, again):
            return not again.fails
    return False


def lucky_pass(examiner: Examiner, passed: Sequence[Result]) -> Result | None:
    """A wrong result of one of these cases, which have passed before."""
    reruns = (examiner.examine([r.case], r.setup)[0] for r in passed for _ in range(MANY))
    return next((each for each in reruns if each.verdict.name == "mismatch"), None)


def wrong_by_chance(again: Repeats) -> Result | None:
    """A wrong result of a case that has also passed. It shows a race better than a crash does."""
    wrong = (each for each in again.results if each.verdict.name == "mismatch")
    return None if again.is_steady else next(wrong, None)


def symptom_of(result: Result) -> str:
    return VARIES if result.verdict.name == "mismatch" else flaky(result.verdict.symptom)


def cause_of(result: Result, earlier: Cause | None) -> Cause:
    """The types and modes of this failure and of the `earlier` ones."""
    own = replace(seen_only(result), symptom=symptom_of(result))
    cause = earlier or own
    where = {name: tuple(sorted({*some, *cause.where[name]})) for name, some in own.where.items()}
    return replace(cause, where=where)
