"""Softmax, LogSoftmax and Hardmax."""

import numpy as np

from reference.kit.operator import Node, Plain
from reference.traits import Checklist
from strategies.generic import long_axes, numbers, reals, tables
from strategies.recipe import Recipe

# From here on, exp overflows float32.
_LARGE_LOGIT = 88


@np.errstate(invalid="ignore")
def traits(node: Node[Plain]) -> Checklist:
    sizes, length = np.abs(node.data.astype(np.float64)), node.rows[node.axis].length
    return Checklist(
        notable={"a logit beyond 88": (np.isfinite(sizes) & (sizes > _LARGE_LOGIT)).any()},
        incidental={"an axis of length 1": length == 1, **long_axes.traits(length)},
    )


def _traits_of_hardmax(node: Node[Plain]) -> Checklist:
    return Checklist(
        notable={"equal values": numbers.has_ties(node.data, node.axis)},
        incidental=long_axes.traits(node.rows[node.axis].length),
    )


RECIPES = (
    *(
        Recipe(
            op,
            tables.along_any_axis,
            traits=traits,
            own_knobs=reals.MASKED_LINE_KNOBS,
            scenarios=long_axes.scenarios(fill=reals.peaks),
            fill=reals.lines,
        )
        for op in ("Softmax", "LogSoftmax")
    ),
    Recipe(
        "Hardmax",
        tables.along_any_axis,
        traits=_traits_of_hardmax,
        own_knobs=numbers.ORDER_KNOBS,
        scenarios=long_axes.scenarios(fill=long_axes.extremes),
        fill=numbers.ordered,
    ),
)
