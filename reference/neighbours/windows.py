"""Pools and Conv, on small integers, so that no sum rounds."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reference.answer import Outputs, Tolerance
from reference.case import Case, CaseError, check_limits
from reference.dtypes import Array, float_info, is_float
from reference.schema import schema


@dataclass(frozen=True)
class _Axis:
    """`span` is from a window's first element to its last. `overhang` is how far `ceil_mode` lets
    the last window reach past the padding."""

    span: int
    stride: int
    dilation: int
    begin: int
    end: int
    overhang: int


def _axes(node: Case, kernel: list[int]) -> list[_Axis]:
    count, tensor, attributes = len(kernel), node.tensor(0), node.attributes
    pads = attributes.get("pads", [0] * 2 * count)
    strides, dilations = (attributes.get(name, [1] * count) for name in ("strides", "dilations"))
    if tensor.size == 0 or tensor.ndim != count + 2 or min(*kernel, *strides, *dilations) < 1:
        raise CaseError(f"{node.op} needs a non-empty input with {count} spatial axes")
    auto_pad, is_ceil = attributes.get("auto_pad", "NOTSET"), attributes.get("ceil_mode", 0)
    if min(pads) < 0 or (auto_pad != "NOTSET" and "pads" in attributes):
        raise CaseError(f"{node.op} cannot have negative pads, or both pads and auto_pad")
    axes = []
    columns = (tensor.shape[2:], kernel, strides, dilations, pads[:count], pads[count:])
    for length, size, stride, dilation, *given in zip(*columns, strict=True):
        span = (size - 1) * dilation + 1
        begin, end = given if auto_pad == "NOTSET" else _auto_pads(node, length, span, stride)
        if (room := length + begin + end - span) < 0:
            raise CaseError(f"the window of {node.op} is larger than its input")
        overhang = -room % stride if is_ceil else 0
        if overhang and (auto_pad != "NOTSET" or attributes.get("count_include_pad")):
            raise CaseError(f"the text leaves open what ceil_mode does in this {node.op}")
        axes.append(_Axis(span, stride, dilation, begin, end, overhang))
    return axes


def _auto_pads(node: Case, length: int, span: int, stride: int) -> tuple[int, int]:
    auto_pad = node.attributes["auto_pad"]
    total = (-(-length // stride) - 1) * stride + span - length
    rest = (length - span + 1 if auto_pad == "VALID" else length) % stride
    # Until version 19, AveragePool's text rounded these lengths down.
    is_changed = node.op == "AveragePool" and schema(node.op, node.opset).version < 19 and rest
    if is_changed or (total < 0 and auto_pad != "VALID"):
        raise CaseError(f"the text leaves open what {auto_pad} does in this {node.op}")
    less, more = total // 2, total - total // 2
    return {"VALID": (0, 0), "SAME_UPPER": (less, more), "SAME_LOWER": (more, less)}[auto_pad]


def _windows(node: Case, tensor: Array, kernel: list[int], fill: float) -> Array:
    """Shaped (N, C, output axes..., elements of one window)."""
    axes = _axes(node, kernel)
    widths = [(0, 0), (0, 0), *((each.begin, each.end + each.overhang) for each in axes)]
    check_limits([n + sum(w) for n, w in zip(tensor.shape, widths, strict=True)], node.op)
    padded = np.pad(tensor, widths, constant_values=fill)
    spans = [each.span for each in axes]
    view = sliding_window_view(padded, spans, axis=tuple(range(2, tensor.ndim)))
    steps = (1, 1, *(each.stride for each in axes), *(each.dilation for each in axes))
    view = view[tuple(slice(None, None, each) for each in steps)]
    check_limits([view.size], f"the work of {node.op}")
    return np.asarray(view.reshape(*view.shape[: tensor.ndim], -1))


def _small_integers(tensor: Array, op: str) -> Array:
    with np.errstate(invalid="ignore"):
        wide = tensor.astype(np.float64)
    is_negative_zero = (wide == 0) & np.signbit(wide)
    if not np.all((np.abs(wide) <= 2048) & (wide == np.rint(wide)) & ~is_negative_zero):
        raise CaseError(f"{op} compares exactly only on integers up to 2048, without -0.0")
    return wide


def _check_real(node: Case, has_real_element: Array) -> None:
    """Whether a window of padding alone exists, and what it gives, differs between versions."""
    if not has_real_element.all():
        raise CaseError(f"a window of {node.op} holds only padding")


def _check_exact(reach: Array, node: Case) -> None:
    """No partial sum may round, whatever the order of the additions."""
    dtype = node.tensor(0).dtype
    if is_float(dtype) and reach.max() > 2 / float(float_info(dtype).eps):
        raise CaseError(f"the sums of {node.op} are too large to be exact in {dtype}")


def _max_pool(node: Case) -> Array:
    values = _small_integers(node.tensor(0), node.op)
    largest = _windows(node, values, node.attributes["kernel_shape"], -np.inf).max(axis=-1)
    _check_real(node, np.isfinite(largest))
    return np.asarray(largest.astype(node.tensor(0).dtype))


@dataclass(frozen=True, eq=False)
class _Between(Tolerance):
    low: Array
    high: Array

    def accepts(self, actual: Outputs) -> Outputs:
        wide = actual[0].astype(np.float64)
        return ((self.low <= wide) & (wide <= self.high),)

    def interval(self, output: int) -> tuple[Array, Array]:
        return self.low[..., None], self.high[..., None]


def _average_pool(node: Case) -> Array | tuple[Array, Tolerance]:
    dtype, kernel = node.tensor(0).dtype, node.attributes["kernel_shape"]
    found = _windows(node, _small_integers(node.tensor(0), node.op), kernel, 0)
    real = _windows(node, np.ones(node.tensor(0).shape), kernel, 0).sum(axis=-1)
    _check_real(node, real)
    counts = found.shape[-1] if node.attributes.get("count_include_pad") else real
    reach, means = np.abs(found).sum(axis=-1), found.sum(axis=-1) / counts
    _check_exact(reach, node)
    if np.all(np.frexp(counts)[0] == 0.5):
        return np.asarray(means.astype(dtype))
    # At worst 1 / count rounds, then its product with each element, and then each sum.
    error = (counts + 1) * float(float_info(dtype).eps) / 2 * reach / counts
    return means.astype(dtype), _Between(means - error, means + error)


def _conv(node: Case) -> Array:
    values, weights, *bias = (_small_integers(each, node.op) for _, each in node.given())
    kernel = list(weights.shape[2:])
    if node.attributes.get("group", 1) != 1:
        raise CaseError("a Conv with groups is not known")
    if (weights.shape[1], kernel) != (values.shape[1], node.attributes.get("kernel_shape", kernel)):
        raise CaseError("the weights of Conv do not fit its input's channels or its kernel_shape")
    found, kernels = _windows(node, values, kernel, 0), weights.reshape(*weights.shape[:2], -1)
    shift = bias[0].reshape(-1, *[1] * (values.ndim - 2)) if bias else 0.0
    reach = np.einsum("nc...k,mck->nm...", np.abs(found), np.abs(kernels)) + np.abs(shift)
    _check_exact(reach, node)
    sums = np.einsum("nc...k,mck->nm...", found, kernels) + shift
    return np.asarray(sums.astype(node.tensor(0).dtype))


RULES = {"MaxPool": _max_pool, "AveragePool": _average_pool, "Conv": _conv}
