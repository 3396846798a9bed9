"""Conv."""

import math
from dataclasses import replace

import numpy as np

from reference.answer import SILENCE, Answer, Rule
from reference.case import check_limits
from reference.dtypes import Array
from reference.intervals.arithmetic import Computed
from reference.intervals.sums import dot, with_transforms
from reference.kit.dimensions import Count, Shaped
from reference.kit.formulas import check_work, computed
from reference.kit.operator import Flow, Node, operator
from reference.ops import windows

CONVOLVED = Rule(
    "defined",
    "a convolution",
    "Each output is its filter's bias plus the products of its weights with a window of the "
    "zero-padded channels of its group, added in any order. SAME pads to ceil(length / stride) "
    "outputs, with an odd pad at the end for SAME_UPPER and at the beginning for SAME_LOWER.",
)
EMPTY = Rule(
    "unspecified",
    "no channels, filters or pixels",
    f"Only the batch is sure to be allowed to be empty, so this may be refused. {CONVOLVED.text}",
    SILENCE,
)


@operator(
    "Conv",
    None,
    flow=Flow.FORMULA,
    X=Shaped("batch, groups*channels, *image"),
    W=Shaped("groups*filters, channels, *kernel"),
    B=Shaped("groups*filters"),
    group=Count("groups"),
    **windows.ROLES,
)
def conv(node: Node[None]) -> Answer:
    if isinstance(axes := windows.axes_of(node), Rule):
        return Answer(axes)
    batch, groups, filters = map(
        node.dimensions.lengths.__getitem__, ("batch", "groups", "filters")
    )
    image = [each.room // each.stride + 1 for each in axes]
    shape, terms = (batch, groups * filters, *image), math.prod(node.case.tensor(1).shape[1:])
    check_limits(shape, "the output of Conv")
    check_work(shape, terms, "Conv")

    def convolve(x: Array, w: Array) -> Array:
        kernel_first = np.moveaxis(
            windows.windows(x, axes, 0), range(2, x.ndim), range(-len(axes), 0)
        )
        columns = kernel_first.reshape(batch, groups, terms, math.prod(image))
        return np.asarray(w.reshape(groups, filters, terms) @ columns).reshape(shape)

    def formula(x: Computed, w: Computed, bias: Computed | None = None) -> Computed:
        bias = bias and bias.moved(lambda each: each.reshape(-1, *[1] * len(axes)))
        return with_transforms(dot(convolve, terms, x, w, bias), x, w)

    answer = computed(node, CONVOLVED, formula)
    is_empty = 0 in node.data.shape[1:] or not filters
    return replace(answer, rule=EMPTY) if is_empty else answer
