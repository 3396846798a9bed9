"""What a stand-alone reproducer must check, worked out so that it needs no reference."""

import math
from dataclasses import dataclass, field

import numpy as np

from reference.answer import Outputs, Tolerance
from reference.dtypes import Array, components
from reports.record.finding import Finding
from reports.render.text import difference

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
    has_tolerance: bool = False
    intervals: dict[tuple[int, int], tuple[float, float]] = field(default_factory=dict)
    choices: dict[tuple[int, int], Array] = field(default_factory=dict)
    wrong: Outputs = ()


def expectation(finding: Finding) -> Expectation:
    answer, exact = finding.answer, finding.target.is_exact
    if not answer.outputs:
        return Expectation(may_refuse=True, must_refuse=finding.verdict == "accepted-invalid")
    may_refuse = answer.kind != "defined" and not exact
    if exact or answer.tolerance is None:
        return Expectation(
            may_refuse, readings=(answer.outputs, *(() if exact else answer.readings))
        )
    found = difference(answer, finding.actual, exact=False)
    # Elements that are each allowed can still be wrong together, as a repeated index is.
    wrong = finding.actual if found and not answer.tolerance.interval(0) else ()
    result = Expectation(may_refuse, readings=(answer.outputs,), has_tolerance=True, wrong=wrong)
    for number, output in enumerate(answer.outputs):
        places = np.flatnonzero(found.wrong[number])[:_MOST_CHECKED].tolist() if found else []
        _add_checks(result, answer.tolerance, number, output, places)
    return result


def _add_checks(
    result: Expectation, tolerance: Tolerance, number: int, output: Array, wrong: list[int]
) -> None:
    """The wrong elements come first, and then as many others as keep the script short."""
    places = sorted({*wrong, *range(min(output.size, _MOST_CHECKED - len(wrong)))})
    if limits := tolerance.interval(number):
        parts = components(output).shape[-1]
        for place in (each * parts + part for each in places for part in range(parts)):
            low, high = (float(limit.flat[place]) for limit in limits)
            if not math.isnan(low):
                result.intervals[number, place] = (low, high)
    else:
        for place in places:
            options = tolerance.choices(number, place)
            if options is not None and len(options) <= _MOST_CHOICES:
                result.choices[number, place] = options
