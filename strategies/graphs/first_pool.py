"""What the graphs around the operators of the first pool may hold.

They test how data is moved, so their conversions and windows keep every value exact. Baselines hold
digests of these graphs, and a change here makes their evidence stale.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from reference.case import Case, CaseError, Graph
from reference.dtypes import Array, dtype_of, float_info, is_float, is_integer
from reference.graph.evaluation import evaluate, trace
from reference.graph.structure import Tensors, node_alone
from reference.intervals.precision import SUMS_IN_16_BITS, Profile
from reference.intervals.sums import counts_to
from reference.kit.corners import is_minus_zero
from reference.kit.operator import Node
from reference.ops import windows
from reference.registry import OPERATORS, REGISTRATIONS
from strategies.graphs import wiring

_ONLY_ON_INTEGERS = ("Div", "Mod", "CumSum", "ReduceSum")
_CONVERSIONS, _POOLS = ("Cast", "QuantizeLinear", "DequantizeLinear"), ("MaxPool", "AveragePool")
# A runtime may convert by way of float32.
_LARGEST = 2**24


def _is_of_it(graph: Graph) -> bool:
    return REGISTRATIONS[graph.nodes[graph.subject].op].pool == 1


def admits(subject: str, op: str, type_: str) -> bool:
    """Whether a graph around `subject` may get a node of this operator and type."""
    is_new = op in _ONLY_ON_INTEGERS and not is_integer(dtype_of(type_))
    return not is_new or REGISTRATIONS[subject].pool > 1


@lru_cache(maxsize=64)
def tensors_of(graph: Graph) -> Tensors:
    """As `wiring.tensors_of`, for a graph that is being grown."""
    traced = wiring.traced(graph)
    tensors = traced.tensors
    for at, node in enumerate(graph.nodes) if _is_of_it(graph) else ():
        if node.op in (*_CONVERSIONS, *_POOLS):
            alone, output = node_alone(graph, node, tensors), tensors[node.outputs[0]]
            is_exact = (
                _is_exact_pool(alone, output)
                if node.op in _POOLS
                else _is_exact_conversion(alone, output)
            )
            if not is_exact or at in traced.following:
                raise CaseError(f"this {node.op} is not exact")
    return tensors


def rounds(graph: Graph) -> bool:
    """One node may have several right results, but a Conv must be exact, even in TF32 or with an
    accumulator of its own type."""
    if not _is_of_it(graph):
        return False
    traced = trace(graph, Profile(frozenset({SUMS_IN_16_BITS})))
    images = (traced.tensors[node.inputs[0]] for node in graph.nodes if node.op == "Conv")
    is_exact = "Conv" not in traced.inexact and all(map(_are_small_integers, images))
    return not is_exact or len(traced.inexact) > 1


@np.errstate(invalid="ignore")
def _are_small_integers(tensor: Array) -> bool:
    """Every float type but bfloat16 holds them, and so does TF32."""
    values = tensor.astype(np.float64)
    is_small = (np.abs(values) <= 2048) & (values % 1 == 0) & ~is_minus_zero(values)
    return bool(values.size and is_small.all())


def _is_exact_pool(case: Case, output: Array) -> bool:
    node, data = OPERATORS[case.op].read(case), case.tensor(0)
    assert isinstance(node, Node)
    axes = windows.axes_of(node)
    assert isinstance(axes, list)
    overhangs = [bool(node.attribute("ceil_mode") and each.room % each.stride) for each in axes]
    counts = tuple(each.count + overhang for each, overhang in zip(axes, overhangs, strict=True))
    if not _are_small_integers(data) or counts != output.shape[2:]:
        return False
    if case.op == "MaxPool":
        return True
    longer = [
        replace(x, end=x.end + x.stride - 1) if more else x
        for x, more in zip(axes, overhangs, strict=True)
    ]
    sizes = windows.windows(np.abs(data.astype(np.float64)), longer, 0)
    is_counted = any(overhangs) and node.attribute("count_include_pad")
    return not is_counted and sizes.sum(tuple(range(data.ndim, sizes.ndim))).max() <= counts_to(
        data.dtype
    )


@np.errstate(all="ignore")
def _is_exact_conversion(case: Case, output: Array) -> bool:
    data = case.tensor(0)
    if case.op == "DequantizeLinear" or data.dtype == output.dtype:
        return True
    if is_integer(data.dtype) and is_integer(output.dtype):
        return bool(data.tolist() == output.tolist())
    back = output
    if case.op == "QuantizeLinear":
        inverse = replace(case, op="DequantizeLinear", inputs=(output, *case.inputs[1:]))
        back = evaluate(inverse).outputs[0]
    wide, types = data.astype(np.float64), (data.dtype, output.dtype, np.dtype(np.float32))
    least = max(float(float_info(each).smallest_normal) for each in types if is_float(each))
    is_usual = (np.abs(wide) >= least) & (np.abs(wide) <= _LARGEST)
    is_kept = (back.astype(np.float64) == wide) & (wide.astype(np.float32) == wide)
    return bool(np.all(is_kept & (is_usual | ((wide == 0) & ~np.signbit(wide)))))
