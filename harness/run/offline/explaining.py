"""The conditions of a fault, from the cases that have run, where no further one can be tried."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from reference.traits import Setting, Traits
from reports.record.cause import Cause

# The log-likelihood that a condition must gain, and a setting's value before it is left out. Of the
# hundreds that are tried, a few gain less than this by chance.
_FOR_A_CONDITION, _FOR_A_VALUE = 10, 5


@dataclass(frozen=True, eq=False)
class Features:
    traits: Traits
    settings: dict[str, Setting]


Cases = Sequence[Features]


def meeting(cause: Cause, cases: Cases) -> Cases:
    return [each for each in cases if cause.is_met(each.traits, each.settings)]


def narrowed(widest: Cause, own: Features, failing: Cases, passing: Cases) -> Cause:
    """With a few of this case's features, which many `failing` cases have and few `passing` ones.

    As in rule learning, the one that tells most is added until none tells more than chance.
    """
    cause, hits, misses = widest, meeting(widest, failing), meeting(widest, passing)
    while misses:
        options = list(_narrower(cause, own, hits, misses))
        gains = [_gain(each, hits, misses) for each in options]
        if max(gains, default=0) < _FOR_A_CONDITION:
            break
        cause = options[gains.index(max(gains))]
        hits, misses = meeting(cause, hits), meeting(cause, misses)
    return cause


def _narrower(cause: Cause, own: Features, hits: Cases, misses: Cases) -> Iterator[Cause]:
    """With one more condition that the case meets. The weightiest traits come first."""
    for name, weight in sorted(own.traits.items(), key=lambda each: -each[1]):
        yield replace(cause, needs={**cause.needs, name: weight})
    for name, value in own.settings.items():
        failed, passed = (Counter(x.settings.get(name) for x in some) for some in (hits, misses))
        rate = len(hits) / (len(hits) + sum(passed[each] for each in failed))
        spared = {x for x in passed if not failed[x] and passed[x] * rate >= _FOR_A_VALUE}
        if spared and name not in cause.where:
            values = {x for x in (value, *failed, *passed) if x is not None} - spared
            yield replace(cause, where={**cause.where, name: tuple(sorted(values))})


def _gain(narrower: Cause, hits: Cases, misses: Cases) -> float:
    """How much likelier the results are if the cases that meet it fail at a rate of their own."""
    failed, passed = len(meeting(narrower, hits)), len(meeting(narrower, misses))
    if failed * len(misses) <= passed * len(hits):
        return 0
    apart = _likelihood(failed, passed) + _likelihood(len(hits) - failed, len(misses) - passed)
    # A condition that splits the failures makes two findings of what may be one fault.
    return (apart - _likelihood(len(hits), len(misses))) * failed / len(hits)


def _likelihood(failed: int, passed: int) -> float:
    return sum(each * math.log(each / (failed + passed)) for each in (failed, passed) if each)
