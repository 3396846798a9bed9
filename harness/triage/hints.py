"""What helps to word a cause, beyond its conditions."""

from bisect import bisect_left

import numpy as np

from harness.triage.shrink import Trial
from harness.verdict.examiner import Examiner, is_as_grave
from harness.verdict.result import Result, Setup
from reference.cells import type_of
from reference.dtypes import Array, bit_width, is_float, is_integer
from reference.traits import LARGE_VALUE, Traits, is_size
from reports.record.cause import Hints, Where
from reports.record.symptom import REWRITTEN_WRONGLY
from strategies.generic.traits import largest_size
from strategies.graphs import cutting
from strategies.profile import by_type_parameter

_LEAST_EXPONENT = 24


def hints_of(
    trial: Trial, shrunk: Result, needs: Traits, where: Where, *, is_cut_short: bool
) -> Hints:
    return Hints(
        tuple(name for name in where if _is_moot(trial, name, needs, where)),
        largest_size(shrunk.case, shrunk.answer) if any(map(is_size, needs)) else 0,
        _least_exponent(trial, shrunk) if LARGE_VALUE in needs and not shrunk.hangs else 0,
        is_cut_short=is_cut_short,
        elsewhere=_failing_elsewhere(trial.examiner, shrunk),
    )


def _failing_elsewhere(examiner: Examiner, graph: Result) -> str:
    """A lone node that falls back is a gap, so its fault only ever shows as a graph's."""
    if not graph.case.is_graph or graph.verdict.symptom == REWRITTEN_WRONGLY:
        return ""
    for node in cutting.lone_nodes(graph.case):
        if examiner.examine(node).outcome.status == "fallback":
            # The graph's finding stands for this failure.
            examiner.withdraw(there := examiner.examine(node, Setup(anywhere=True)))
            if is_as_grave(there, graph):
                return node.op
    return ""


def _is_moot(trial: Trial, name: str, needs: Traits, where: Where) -> bool:
    others = [r for r in trial.tried if r.settings.get(name, where[name][0]) not in where[name]]
    answered = list(filter(_is_answered, others))
    if not any(map(_is_answered, trial.tried)):
        # The device runs none of this, so a failure owes nothing to what it supports.
        answered = [each for each in others if each.outcome.status == "fallback"]
    if name == "rank":
        answered = [each for each in answered if needs.keys() <= each.traits.keys()]
    return bool(others) and not answered


def _is_answered(result: Result) -> bool:
    return bool(result.outcome.outputs) and not result.is_gap


def _least_exponent(trial: Trial, shrunk: Result) -> int:
    """One that holds in each type that was seen to fail, since the title names them together."""
    alike = [each for each in trial.tried if trial.is_alike(each) and LARGE_VALUE in each.traits]
    by_type = {type_of(each.case): each for each in (*alike, shrunk)}
    return min(_exponent(trial, each) for each in by_type.values())


@np.errstate(all="ignore")
def _exponent(trial: Trial, failing: Result) -> int:
    """The least n with which the case still fails if its large values are just past 2^n, or 0."""
    arrays = by_type_parameter(failing.case)["type"]
    dtype = next(iter(arrays.values())).dtype
    if failing.case.is_graph or not (is_integer(dtype) or is_float(dtype)):
        return 0

    def lowered(array: Array, number: int) -> Array:
        wide, value = array.astype(np.float64), np.array(number).astype(dtype)
        is_large = np.isfinite(wide) & (np.abs(wide) >= 2**_LEAST_EXPONENT)
        return np.where(is_large, np.where(wide < 0, -value, value), array)

    def fails_with(number: int) -> bool:
        case = failing.case.with_inputs({i: lowered(x, number) for i, x in arrays.items()})
        return any(trial.failures([case]))

    def fails(exponent: int) -> bool:
        # An odd and an even number, since rounding may spare a sum with one of them.
        return fails_with(2**exponent + 1) or fails_with(2**exponent + 2)

    # A power past the case's own values would say that it passes.
    sizes = [np.abs(each.astype(np.float64)) for each in arrays.values()]
    largest = max(each[np.isfinite(each)].max(initial=0) for each in sizes)
    bits = bit_width(dtype) - (dtype.kind == "i") if is_integer(dtype) else 63
    exponents = range(_LEAST_EXPONENT, min(bits, int(largest).bit_length()))
    place = bisect_left(exponents, True, key=fails)
    return exponents[place] if place < len(exponents) else 0
