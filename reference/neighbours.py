"""Operators that only stand around a subject, in the forms that compare exactly."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reference.answer import Answer, Rule
from reference.case import CaseError, Neighbour, check_limits
from reference.dtypes import Array, float_info, is_float, type_name
from reference.schema import exists, schema

GRAPH = Rule(
    "defined",
    "a graph",
    "A graph gives what its nodes give one after another, whatever an optimiser makes of it. "
    "Explicit padding takes part in a pool like any other element, and integer Div truncates "
    "toward zero.",
)

_FIXED = {"auto_pad": "NOTSET", "ceil_mode": 0, "group": 1, "storage_order": 0}
_READ = {"count_include_pad", "dilations", "kernel_shape", "pads", "strides"}


def evaluate(node: Neighbour, inputs: Sequence[Array], opset: int) -> Answer:
    if node.op not in NEIGHBOURS or not exists(node.op, opset) or not inputs:
        raise CaseError(f"{node.op} is not a known neighbour; those are {', '.join(NEIGHBOURS)}")
    if (name := type_name(inputs[0].dtype)) not in schema(node.op, opset).inputs[0].types:
        raise CaseError(f"{node.op} does not take {name} at opset {opset}")
    for name, value in node.attributes.items():
        if name not in _READ and _FIXED.get(name) != value:
            raise CaseError(f"{node.op} with {name}={value!r} is not known")
    try:
        result = NEIGHBOURS[node.op](node, *inputs)
    except CaseError:
        raise
    except (ValueError, KeyError, IndexError, TypeError) as error:
        raise CaseError(f"{node.op} does not fit its input: {error}") from error
    return Answer(GRAPH, (result,))


def _small_integers(tensor: Array, op: str) -> Array:
    with np.errstate(invalid="ignore"):
        wide = tensor.astype(np.float64)
    is_negative_zero = (wide == 0) & np.signbit(wide)
    if not np.all((np.abs(wide) <= 2048) & (wide == np.rint(wide)) & ~is_negative_zero):
        raise CaseError(f"{op} compares exactly only on integers up to 2048, without -0.0")
    return wide


def _windows(node: Neighbour, tensor: Array, kernel: list[int], fill: float) -> Array:
    """Shaped (N, C, output axes..., elements of one window)."""
    count = len(kernel)
    pads = node.attributes.get("pads", [0] * 2 * count)
    strides = node.attributes.get("strides", [1] * count)
    dilations = node.attributes.get("dilations", [1] * count)
    if tensor.size == 0 or tensor.ndim != count + 2 or min(*kernel, *strides, *dilations) < 1:
        raise CaseError(f"{node.op} needs a non-empty input with {count} spatial axes")
    widths = [(0, 0), (0, 0), *zip(pads[:count], pads[count:], strict=True)]
    check_limits([n + sum(w) for n, w in zip(tensor.shape, widths, strict=True)], node.op)
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]
    padded = np.pad(tensor, widths, constant_values=fill)
    view = sliding_window_view(padded, spans, axis=tuple(range(2, tensor.ndim)))
    view = view[tuple(slice(None, None, each) for each in (1, 1, *strides, *dilations))]
    check_limits([view.size], f"the work of {node.op}")
    return np.asarray(view.reshape(*view.shape[: tensor.ndim], -1))


def _max_pool(node: Neighbour, tensor: Array) -> Array:
    values = _small_integers(tensor, node.op)
    largest = _windows(node, values, node.attributes["kernel_shape"], -np.inf).max(axis=-1)
    return np.asarray(largest.astype(tensor.dtype))


def _average_pool(node: Neighbour, tensor: Array) -> Array:
    values, kernel = _small_integers(tensor, node.op), node.attributes["kernel_shape"]
    counted = node.attributes.get("count_include_pad", 0)
    counts = _windows(node, np.ones_like(values), kernel, counted).sum(axis=-1)
    if np.any(np.frexp(counts)[0] != 0.5):
        raise CaseError("AveragePool compares exactly only over a power of two of elements")
    found = _windows(node, values, kernel, 0)
    _check_exact(np.abs(found).sum(axis=-1), tensor, node.op)
    return np.asarray((found.sum(axis=-1) / counts).astype(tensor.dtype))


def _conv(node: Neighbour, tensor: Array, *operands: Array) -> Array:
    weights, *bias = (_small_integers(each, node.op) for each in operands)
    if weights.shape[1] != tensor.shape[1]:
        raise CaseError("the weights of Conv do not fit its input's channels")
    found = _windows(node, _small_integers(tensor, node.op), list(weights.shape[2:]), 0)
    kernels = weights.reshape(*weights.shape[:2], -1)
    shift = bias[0].reshape(-1, *[1] * (tensor.ndim - 2)) if bias else 0.0
    reach = np.einsum("nc...k,mck->nm...", np.abs(found), np.abs(kernels)) + np.abs(shift)
    _check_exact(reach, tensor, node.op)
    return np.asarray((np.einsum("nc...k,mck->nm...", found, kernels) + shift).astype(tensor.dtype))


def _check_exact(reach: Array, tensor: Array, op: str) -> None:
    """No partial sum may round, whatever the order of the additions."""
    if is_float(tensor.dtype) and reach.max() > 2 / float(float_info(tensor.dtype).eps):
        raise CaseError(f"the sums of {op} are too large to be exact in {tensor.dtype}")


NEIGHBOURS: dict[str, Callable[..., Array]] = {
    "MaxPool": _max_pool,
    "AveragePool": _average_pool,
    "Conv": _conv,
}
