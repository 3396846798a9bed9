"""MaxPool and AveragePool, so far on small integers, whose sums do not round."""

from dataclasses import replace

import numpy as np

from reference.answer import Answer, Rule
from reference.case import CaseError
from reference.dtypes import Array
from reference.intervals.arithmetic import roundoff
from reference.intervals.interval import Interval
from reference.intervals.sums import counts_to, growth
from reference.kit.corners import is_minus_zero
from reference.kit.dimensions import Shaped
from reference.kit.formulas import within
from reference.kit.operator import Node, operator
from reference.kit.roles import Flag
from reference.ops import windows
from reference.schema import schema

LARGEST = Rule("defined", "a pooled maximum", "Each output is the maximum of its window's pixels.")
AVERAGED = Rule(
    "defined",
    "a pooled average",
    "Each output is the mean of its window, in which padding counts only with count_include_pad.",
)
_ROLES = {"X": Shaped("batch, channels, *image"), "ceil_mode": Flag(), **windows.ROLES}


@np.errstate(invalid="ignore")
def are_small_integers(tensor: Array) -> bool:
    """Every float type but bfloat16 holds them, and so does TF32."""
    values = tensor.astype(np.float64)
    is_small = (np.abs(values) <= 2048) & (values % 1 == 0) & ~is_minus_zero(values)
    return bool(values.size and is_small.all())


def _windows(node: Node[None], fill: float) -> tuple[Array, Array] | Rule:
    """The elements of each window along a last axis, and how many of them are no padding."""
    op = node.case.op
    if not are_small_integers(node.data) or node.case.optional_outputs:
        raise CaseError(f"{op} is judged only on integers up to 2048, without -0.0 or indices")
    if isinstance(axes := windows.axes_of(node), Rule):
        return axes
    axes, values = [_with_overhang(node, each) for each in axes], node.data.astype(np.float64)
    found = windows.windows(values, axes, fill)
    pixels = windows.windows(np.ones_like(values), axes, 0)
    flat = (*found.shape[: values.ndim], -1)
    if not (counts := pixels.reshape(flat).sum(axis=-1)).all():
        raise CaseError(f"versions differ on a window of {op} that holds only padding")
    return found.reshape(flat), counts


def _with_overhang(node: Node[None], axis: windows.Axis) -> windows.Axis:
    """With `ceil_mode`, the last window may reach past the padding."""
    op, auto_pad = node.case.op, node.attribute("auto_pad")
    # Until version 19, AveragePool's text rounded these lengths down.
    is_old = op == "AveragePool" and schema(op, node.case.opset).version < 19
    rest = (axis.length - axis.span + 1 if auto_pad == "VALID" else axis.length) % axis.stride
    if is_old and auto_pad != "NOTSET" and rest:
        raise CaseError(f"the text leaves open what {auto_pad} does in this {op}")
    overhang = -axis.room % axis.stride if node.attribute("ceil_mode") else 0
    if overhang and (auto_pad != "NOTSET" or node.case.attributes.get("count_include_pad")):
        raise CaseError(f"the text leaves open what ceil_mode does in this {op}")
    return replace(axis, end=axis.end + overhang)


@operator("MaxPool", None, storage_order=Flag(), **_ROLES)
def max_pool(node: Node[None]) -> Answer:
    if isinstance(found := _windows(node, -np.inf), Rule):
        return Answer(found)
    return Answer(LARGEST, (found[0].max(axis=-1).astype(node.data.dtype),))


@operator("AveragePool", None, count_include_pad=Flag(), **_ROLES)
def average_pool(node: Node[None]) -> Answer:
    if isinstance(found := _windows(node, 0), Rule):
        return Answer(found)
    (terms, pixels), dtype = found, node.data.dtype
    counts = terms.shape[-1] if node.attribute("count_include_pad") else pixels
    size, means = np.abs(terms).sum(axis=-1), terms.sum(axis=-1) / counts
    if size.max() > counts_to(dtype):
        raise CaseError(f"the sums of AveragePool are too large to be exact in {dtype}")
    if np.all(np.frexp(counts)[0] == 0.5):
        return Answer(AVERAGED, (means.astype(dtype),))
    # At worst 1 / count rounds, then its product with each element, and then each sum.
    error = growth(counts + 1, roundoff(dtype)) * size / counts
    answer = within(AVERAGED, (means.astype(dtype),), [Interval.around(means, error)])
    return replace(answer, rule=AVERAGED)
