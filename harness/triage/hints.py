"""What a diagnosis has seen that helps to word its cause."""

from collections.abc import Sequence

import numpy as np

from harness.verdict.examiner import Result
from reference.dtypes import components
from reference.traits import LARGE_VALUE, Traits
from reports.record.cause import Hints, Where
from reports.record.specificity import is_size
from strategies.generic.traits import largest_size
from strategies.profile import by_type_parameter


def hints_of(shrunk: Result, needs: Traits, where: Where, answered: Sequence[Result]) -> Hints:
    """`answered` are the nearby cases for which the target gave a result."""

    def shows_that_it_matters(name: str, other: Result) -> bool:
        is_outside = name in other.settings and other.settings[name] not in where[name]
        return is_outside and (name != "rank" or needs.keys() <= other.traits.keys())

    moot = [n for n in where if not any(shows_that_it_matters(n, each) for each in answered)]
    return Hints(
        tuple(moot),
        largest_size(shrunk.case, shrunk.answer) if any(map(is_size, needs)) else 0,
        _exponent(shrunk) if LARGE_VALUE in needs else 0,
    )


@np.errstate(invalid="ignore")
def _exponent(result: Result) -> int:
    arrays = by_type_parameter(result.case)["type"].values()
    sizes = np.concatenate([np.abs(components(x).astype(np.float64)).ravel() for x in arrays])
    return int(np.log2(sizes[np.isfinite(sizes)].max()))
