"""MatMul."""

import numpy as np

from reference.answer import Answer, Rule
from reference.case import check_limits
from reference.dtypes import is_integer
from reference.intervals.sums import dot
from reference.kit import overflow
from reference.kit.corners import Corner, with_corners
from reference.kit.dimensions import Shaped
from reference.kit.formulas import check_work, computed
from reference.kit.operator import Flow, Node, operator

PRODUCT = Rule(
    "defined",
    "a matrix product",
    "The product is that of numpy.matmul: leading axes broadcast, a 1-D operand is a row or a "
    "column whose axis then goes, and a sum of nothing is 0. Terms may be added in any order.",
)


@operator(
    "MatMul",
    None,
    flow=Flow.FORMULA,
    older_versions=(9,),
    A=Shaped("..., rows?, inner"),
    B=Shaped("..., inner, columns?"),
)
def mat_mul(node: Node[None]) -> Answer:
    a, b, lengths = node.data, node.case.tensor(1), node.dimensions.lengths
    batch = np.broadcast_shapes(*node.dimensions.batches.values())
    shape = (*batch, *(lengths[name] for name in ("rows", "columns") if name in lengths))
    check_limits(shape, "the output of MatMul")
    check_work(shape, lengths["inner"], "MatMul")
    if is_integer(a.dtype):
        corner = Corner(overflow.in_dot(np.matmul, a, b), overflow.OVERFLOW)
        return with_corners(PRODUCT, np.matmul(a, b), corner)
    return computed(node, PRODUCT, lambda a, b: dot(np.matmul, lengths["inner"], a, b))
