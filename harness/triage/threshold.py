"""Shrinking a huge case: finding the size from which its family fails."""

from dataclasses import dataclass, replace

from harness.verdict.huge_examiner import HugeExaminer, HugeResult
from reference.huge_case import HugeCase, power_below
from strategies.huge_families import Family

# A threshold that is no power of two is sought to within this share of its size.
_PRECISION = 2**-10


@dataclass(frozen=True)
class Bracket:
    """The family fails at the scale `high`, and not in that way at `low`.

    `passing` is its largest case that passed.
    """

    low: int
    high: int
    failure: HugeResult
    passing: HugeCase | None = None


def afresh(examiner: HugeExaminer, case: HugeCase) -> HugeResult:
    """Memory that is used again may still hold a smaller case's right results."""
    examiner.supervisor.restart()
    return examiner.examine(case)


def narrowed(
    family: Family, start: Bracket, examiner: HugeExaminer, seconds: float
) -> tuple[Bracket, bool]:
    """The narrowest bracket found, and whether there was time for every try."""
    now = examiner.supervisor.deadline.now
    found, deadline = start, now() + seconds
    while (scale := _next_scale(family, found, is_first=found is start)) is not None:
        # Some families grow in large steps.
        if family.size(scale) == family.size(found.high):
            found = replace(found, high=scale)
        elif family.size(scale) == family.size(found.low):
            found = replace(found, low=scale)
        elif now() > deadline:
            return found, False
        elif (result := afresh(examiner, family.at(scale))).failure == start.failure.failure:
            found = replace(found, high=scale, failure=result)
        else:
            passing = result.huge if result.passes else found.passing
            found = replace(found, low=scale, passing=passing)
    return found, True


def _next_scale(family: Family, found: Bracket, *, is_first: bool) -> int | None:
    """Each try takes seconds, and most thresholds are the nearest power of two. So that is tried
    from both sides, then the other powers, and only then what lies between."""
    low, high = family.size(found.low), family.size(found.high)
    if powers := range(power_below(low) + 1, power_below(high) + 1):
        past = family.first_past(2 ** powers[-1 if is_first else len(powers) // 2])
        scale = past - 1 if past - 1 > found.low else past
    else:
        scale = (found.low + found.high) // 2 if high - low > high * _PRECISION else found.low
    return scale if found.low < scale < found.high else None
