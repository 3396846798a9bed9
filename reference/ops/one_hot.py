"""OneHot."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reference.answer import OWN_CHOICE, SILENCE, Answer, Rule
from reference.case import Case, check_limits
from reference.dtypes import Array, is_float
from reference.kit.operator import Node, Plain, along, attribute_of, operator
from reference.kit.roles import Axis, Indices, Pair, Single, Table

MARKED = Rule(
    "defined",
    "a one-hot tensor",
    "The output is on_value at each index along the new axis, and off_value elsewhere, bit for "
    "bit. A negative index counts from the end, and one out of range marks nothing.",
)
BAD_INPUTS = Rule(
    "invalid",
    "a depth or values of the wrong form",
    "depth is one number that is not negative, and values is [off_value, on_value].",
)
FRACTION = Rule(
    "defined",
    "a fractional index or depth",
    f"Indices and depth are cast to int64, which drops a fraction. {MARKED.text}",
)
DEGENERATE = Rule(
    "unspecified",
    "a depth of 0 or a scalar index",
    "A depth of 0, or indices of rank 0, may be refused. A result must follow the usual rule.",
    OWN_CHOICE,
)
NO_INTEGER = Rule(
    "unspecified", "an index beyond int64", "Its cast to int64 has no defined value.", SILENCE
)


class Classes(Indices):
    def places(self, table: Table[Any], index: int) -> Sequence[int]:
        return [at for at in range(len(table.rows)) if at != table.axis]


class Depth(Single):
    def entries(self, table: Table[Any]) -> list[int]:
        return [table.rows[table.axis].length]

    def array(self, table: Table[Any], like: Array) -> Array:
        """A fraction stays while the depth shrinks, since a fault may need it."""
        whole = super().array(table, like)
        return np.asarray(whole + like % 1, like.dtype) if like.shape == whole.shape else whole


def _layout(case: Case) -> Table[Plain] | Rule:
    """The rows are the output's axes."""
    shape, depth, axis = case.tensor(0).shape, case.tensor(1), attribute_of(case, "axis")
    is_number = depth.shape in ((), (1,)) and 0 <= depth.item() < 2**63
    if not is_number or case.tensor(2).shape != (2,):
        return BAD_INPUTS
    at = axis % (len(shape) + 1)
    return along([*shape[:at], int(depth.item()), *shape[at:]], axis)


@np.errstate(invalid="ignore")
def has_fraction(node: Node[Plain]) -> bool:
    numbers = (node.case.tensor(index).astype(np.float64) for index in (0, 1))
    return any((np.abs(each) % 1 > 0).any() for each in numbers)


@operator(
    "OneHot",
    Plain,
    typed_by=2,
    layout=_layout,
    indices=Classes(),
    depth=Depth("depth"),
    values=Pair(),
    axis=Axis(),
)
@np.errstate(invalid="ignore")
def one_hot(node: Node[Plain]) -> Answer:
    given, depth = node.case.tensor(0), node.rows[node.axis].length
    check_limits([row.length for row in node.rows], "the output of OneHot")
    # float64 holds every index that is in range, and keeps all others out of it.
    numbers = given.astype(np.float64)
    if is_float(given.dtype) and not (np.abs(numbers) < 2.0**63).all():
        return Answer(NO_INTEGER)
    whole = np.trunc(numbers)
    is_on = (whole + depth * (whole < 0))[..., None] == np.arange(depth)
    output = node.data[np.moveaxis(is_on, -1, node.axis).astype(np.intp, order="C")]
    if not (depth and given.ndim):
        return Answer(DEGENERATE, (output,))
    return Answer(FRACTION if has_fraction(node) else MARKED, (output,))
