"""MatMul and Gemm."""

import numpy as np

from reference.answer import SILENCE, Answer, Rule
from reference.case import check_limits
from reference.dtypes import Array, integer_range, is_integer
from reference.intervals.arithmetic import Computed
from reference.intervals.sums import Contraction, dot
from reference.kit import overflow
from reference.kit.corners import Corner, with_corners
from reference.kit.dimensions import Shaped, broadcasting_to
from reference.kit.formulas import check_work, computed
from reference.kit.operator import Flow, Node, operator
from reference.kit.roles import Flag, Number

PRODUCT = Rule(
    "defined",
    "a matrix product",
    "The product is that of numpy.matmul: leading axes broadcast, a 1-D operand is a row or a "
    "column whose axis then goes, and a sum of nothing is 0. Terms may be added in any order.",
)
GENERAL = Rule(
    "defined",
    "a general matrix product",
    "Y is alpha * A * B + beta * C, where A and B may be transposed first, and C broadcasts to Y. "
    "A sum of nothing is 0. Terms may be added in any order.",
)
SCALED_INTEGERS = Rule(
    "unspecified",
    "integers with a factor that their type lacks",
    "The text does not say how integers are multiplied by such an alpha or beta.",
    SILENCE,
)
OTHER_TRANSPOSITION = Rule(
    "unspecified", "a flag other than 0 and 1", "Such a transA or transB is not judged.", SILENCE
)

LEFT, RIGHT = Shaped("..., rows?, inner"), Shaped("..., inner, columns?")


def check_size(node: Node[None]) -> None:
    lengths, batch = node.dimensions.lengths, np.broadcast_shapes(*node.dimensions.batches.values())
    shape = (*batch, *(lengths[name] for name in ("rows", "columns") if name in lengths))
    check_limits(shape, f"the output of {node.case.op}")
    check_work(shape, lengths["inner"], node.case.op)


@operator("MatMul", None, flow=Flow.FORMULA, A=LEFT, B=RIGHT)
def mat_mul(node: Node[None]) -> Answer:
    a, b, lengths = node.data, node.case.tensor(1), node.dimensions.lengths
    check_size(node)
    if is_integer(a.dtype):
        corner = Corner(overflow.in_dot(np.matmul, a, b), overflow.OVERFLOW)
        return with_corners(PRODUCT, np.matmul(a, b), corner)
    return computed(node, PRODUCT, lambda a, b: dot(np.matmul, lengths["inner"], a, b))


@operator(
    "Gemm",
    None,
    flow=Flow.FORMULA,
    A=Shaped("rows, inner", "inner, rows", by="transA"),
    B=Shaped("inner, columns", "columns, inner", by="transB"),
    C=Shaped(*broadcasting_to("rows, columns")),
    transA=Flag(unknown=OTHER_TRANSPOSITION),
    transB=Flag(unknown=OTHER_TRANSPOSITION),
    alpha=Number((1.0, 2.0, -1.0, 0.35, 0.0)),
    beta=Number((1.0, 3.0, -1.0, 0.35, 0.0)),
)
def gemm(node: Node[None]) -> Answer:
    check_size(node)
    alpha, beta, inner = *map(node.attribute, ("alpha", "beta")), node.dimensions.lengths["inner"]

    def multiply(a: Array, b: Array) -> Array:
        a, b = a.T if node.attribute("transA") else a, b.T if node.attribute("transB") else b
        return np.asarray(a @ b)

    def formula(a: Computed, b: Computed, c: Computed | None = None) -> Computed:
        """alpha may scale a factor, or the finished sums."""
        bias, factor = c and c * a.constant(beta), a.constant(alpha)
        y = dot(multiply, inner, a if alpha == 1 else a * factor, b, bias)
        if alpha == 1:
            return y
        late = dot(multiply, inner, a, b) * factor
        return y.hull(late if bias is None else late + bias)

    if is_integer(node.data.dtype):
        return _of_integers(node, multiply, alpha, beta)
    return computed(node, GENERAL, formula)


@np.errstate(over="ignore")
def _of_integers(node: Node[None], multiply: Contraction, alpha: float, beta: float) -> Answer:
    a, b, c = node.data, node.case.tensor(1), node.case.optional(2)
    low, high = integer_range(a.dtype)
    if any(each % 1 or not low <= each <= high for each in (alpha, 0 if c is None else beta)):
        return Answer(SCALED_INTEGERS)
    y = multiply(a, b) * a.dtype.type(alpha)
    y = y if c is None else y + c * a.dtype.type(beta)
    sizes = [np.abs(np.zeros(()) if x is None else x.astype(np.float64)) for x in (a, b, c)]
    reach = multiply(sizes[0], sizes[1]) * max(abs(alpha), 1) + sizes[2] * abs(beta)
    return with_corners(GENERAL, y, Corner(overflow.may_exceed(reach, a.dtype), overflow.OVERFLOW))
