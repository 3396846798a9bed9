"""What a stand-alone reproducer must check, worked out so that it needs no reference."""

import math
from dataclasses import dataclass, field

import numpy as np

from reference.dtypes import Array, components
from reports.record.finding import Finding
from reports.render.text import difference

_MOST_CHECKED, _MOST_CHOICES = 64, 256


@dataclass(frozen=True, eq=False)
class Expectation:
    """The output must equal one of `readings` or, with leeway, have the shape and type of the first
    and meet `intervals` (by flat index of a real part) and `choices` (by flat index)."""

    may_refuse: bool
    must_refuse: bool
    readings: tuple[Array, ...] = ()
    has_leeway: bool = False
    intervals: dict[int, tuple[float, float]] = field(default_factory=dict)
    choices: dict[int, Array] = field(default_factory=dict)


def expectation(finding: Finding) -> Expectation:
    answer, exact = finding.answer, finding.target.is_exact
    if answer.output is None:
        return Expectation(True, finding.verdict == "accepted-invalid")
    may_refuse = answer.kind != "defined" and not exact
    if exact or answer.leeway is None:
        readings = (answer.output,) if exact else (answer.output, *answer.readings)
        return Expectation(may_refuse, False, readings)

    # The wrong elements come first, and then as many others as keep the script short.
    found = difference(answer, finding.actual, exact=False)
    wrong = np.flatnonzero(found.wrong)[:_MOST_CHECKED].tolist() if found else []
    others = range(min(answer.output.size, _MOST_CHECKED - len(wrong)))
    places = sorted({*wrong, *others})
    result = Expectation(may_refuse, False, (answer.output,), has_leeway=True)
    if limits := answer.leeway.interval():
        parts = components(answer.output).shape[-1]
        for place in (each * parts + part for each in places for part in range(parts)):
            low, high = (float(limit.flat[place]) for limit in limits)
            if not math.isnan(low):
                result.intervals[place] = (low, high)
    else:
        for place in places:
            options = answer.leeway.choices(place)
            if options is not None and (len(options) <= _MOST_CHOICES or place in wrong[:1]):
                result.choices[place] = options
    return result
