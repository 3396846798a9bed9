"""MatMul."""

from reference.case import Case
from reference.dtypes import Array
from reference.kit.dimensions import Dimensions
from strategies.choices import Choices
from strategies.generic import dimensions, long_axes, reals
from strategies.plans import Knobs, Plan
from strategies.recipe import with_dimensions
from strategies.values import Filling

KNOBS: Knobs = {**reals.FACTOR_KNOBS, "rank": {2: 40, 3: 25, 4: 18, 1: 10, 5: 4, 6: 3}}
_SMALL = {"rows": 2, "inner": 3, "columns": 4}


def build(plan: Plan, choices: Choices) -> Case:
    known = dimensions.of_first_input("MatMul", dimensions.first_shape(plan, choices))
    return dimensions.assembled(plan, dimensions.completed(plan, known, choices), choices)


def _with_a_long(plan: Plan, name: str, length: int, choices: Choices) -> Case:
    lengths = {each: choices.pick((1, 2, 3, 5, 8)) for each in _SMALL} | {name: length}
    return dimensions.assembled(plan, Dimensions(lengths, {}, {0: (), 1: ()}), choices)


def fill(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    rank = case.tensor(1).ndim
    return reals.factors(plan, case, index, filling, [max(rank - 2, 0)] if rank else [])


RECIPES = (
    with_dimensions(
        "MatMul",
        build=build,
        plainest=lambda cell: dimensions.plain_case(cell, Dimensions(_SMALL, {}, {0: (), 1: ()})),
        own_knobs=KNOBS,
        scenarios=long_axes.of_dimensions(_with_a_long, fill, _SMALL),
        fill=fill,
    ),
)
