"""Where."""

from functools import partial

from strategies.generic import numbers
from strategies.ops import broadcasts

RECIPES = (
    broadcasts.recipe(
        "Where",
        numbers.MASK_KNOBS,
        build=partial(broadcasts.build, count=3),
        fill=numbers.with_condition,
        huge=broadcasts.HUGE,
    ),
)
