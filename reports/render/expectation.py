"""What a stand-alone reproducer must check, worked out so that it needs no reference."""

from dataclasses import dataclass, field, replace

import numpy as np

from reference.answer import Outputs, Tolerance
from reference.case import contents
from reference.compare import fits, wrong_elements
from reference.dtypes import Array, bit_width, components, same_elements
from reports.record.finding import Finding
from reports.render.staging import is_gap

_MOST_CHECKED, _MOST_CHOICES = 64, 256


@dataclass(frozen=True, eq=False)
class Expectation:
    """The outputs must equal one of `readings`. With a tolerance they must instead have the shapes
    and types of the first, meet `intervals` and `choices`, and differ from `wrong`.

    Both are keyed by an output's number and a flat index, which for intervals is of a real part.
    """

    may_refuse: bool
    must_refuse: bool = False
    readings: tuple[Outputs, ...] = ()
    # Whether a NaN must keep its payload.
    is_exact: bool = False
    # The recorded outputs were right, so the fault is in what became of the feeds.
    watches_feeds: bool = False
    has_tolerance: bool = False
    intervals: dict[tuple[int, int], tuple[float, float]] = field(default_factory=dict)
    choices: dict[tuple[int, int], Array] = field(default_factory=dict)
    wrong: Outputs = ()


def expectation(finding: Finding) -> Expectation:
    answer, actual, exact = finding.answer, finding.actual, finding.target.is_exact
    # A gap shows as a refusal, and allowances may widen a refused case until it is not "defined".
    may_refuse = not (answer.must_run or is_gap(finding) or finding.verdict == "refused")
    if not answer.outputs:
        return Expectation(may_refuse, must_refuse=finding.verdict == "accepted-invalid")
    masks = wrong_elements(answer, actual, exact=exact)
    is_right = masks is not None and not any(each.any() for each in masks)
    result = Expectation(
        may_refuse and not exact,
        readings=(answer.outputs, *(() if exact else answer.readings)),
        is_exact=exact,
        watches_feeds=finding.verdict == "mismatch" and is_right,
    )
    if exact or answer.tolerance is None:
        return result
    result = replace(result, readings=(answer.outputs,), has_tolerance=True)
    if masks is None or not fits(actual, answer.outputs):
        actual, masks = answer.outputs, tuple(np.zeros(x.shape, bool) for x in answer.outputs)
    rejections = [
        _add_checks(result, answer.tolerance, number, actual[number], mask.ravel())
        for number, mask in enumerate(masks)
    ]
    # Elements that are each allowed can still be wrong together, as a repeated index is.
    is_missed = any(each.any() for each in masks) and not any(rejections)
    return replace(result, wrong=actual) if is_missed else result


@np.errstate(invalid="ignore")
def _add_checks(
    result: Expectation, tolerance: Tolerance, number: int, actual: Array, is_wrong: Array
) -> bool:
    """Check the wrong elements, and as many others as keep the reproducer short.

    Returns whether these checks reject `actual`.
    """
    right, actual = result.readings[0][number].ravel(), actual.ravel()
    wrong = np.flatnonzero(is_wrong)[:_MOST_CHECKED].tolist()
    places = sorted({*wrong, *range(min(right.size, _MOST_CHECKED - len(wrong)))})
    if (
        (limits := tolerance.interval(number))
        and right.dtype.kind not in "iub"
        and right.itemsize == 1
    ):
        # No language has arithmetic on such a type, but its values are few enough to list.
        every = np.arange(2 ** bit_width(right.dtype), dtype=np.uint8).view(right.dtype)
        for place in places:
            own = limits.moved(lambda each, at=place: each.reshape(-1)[at])  # type: ignore[misc]
            if not own.is_open:
                result.choices[number, place] = every[own.contains(every)]
        return bool(wrong)
    if limits:
        parts = components(right).shape[-1]
        for place in places:
            low, high = (each.reshape(-1, parts)[place] for each in (limits.low, limits.high))
            ours, theirs = (components(x[place, None])[0].astype(float) for x in (right, actual))
            is_bounded = np.isfinite(low) & np.isfinite(high) & (low <= ours) & (ours <= high)
            if is_wrong[place] and ((low <= theirs) & (theirs <= high))[is_bounded].all():
                # No interval tells the zeros apart, or holds a NaN or an infinity.
                result.choices[number, place] = right[place, None]
                continue
            for part in np.flatnonzero(is_bounded).tolist():
                result.intervals[number, place * parts + part] = float(low[part]), float(high[part])
        return bool(wrong)
    rejects = False
    for place in places:
        if (options := tolerance.choices(number, place)) is None:
            continue
        distinct = {contents(options[n, None]): n for n in range(len(options))}
        if len(distinct) <= _MOST_CHOICES:
            result.choices[number, place] = options[list(distinct.values())]
            rejects |= not same_elements(options, actual[place, None], any_nan=True).any()
    return rejects
