"""The nodes that may stand around the operator, in the forms that compare exactly."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reference.answer import Answer, Rule
from reference.case import Case, CaseError, Step, check_limits
from reference.dtypes import Array, float_info, integer_range, is_float, is_integer, type_name
from reference.ops.bitwise_xor import NO_BROADCAST, broadcast_shape
from reference.schema import exists, schema

GRAPH = Rule(
    "defined",
    "a graph",
    "A graph gives what its nodes give one after another, whatever an optimiser makes of it. "
    "Explicit padding takes part in a pool like any other element, and integer Div truncates "
    "toward zero.",
)
BAD_DIVISION = Rule(
    "unspecified", "an impossible division", "Division by zero, or of the least integer by -1."
)

_FIXED = {"auto_pad": "NOTSET", "ceil_mode": 0, "group": 1, "storage_order": 0}
_READ = {"count_include_pad", "dilations", "kernel_shape", "pads", "perm", "strides"}


def evaluate(case: Case, evaluate_node: Callable[[Case], Answer]) -> Answer:
    operands = {0: node_input(case)}
    rule = GRAPH
    if case.divided:
        state, divisor = operands[0], case.tensor(1)
        if not is_integer(state.dtype) or divisor.dtype != state.dtype:
            raise CaseError("only a Div of two integers of one type is known")
        if broadcast_shape(state.shape, divisor.shape) is None:
            return Answer(NO_BROADCAST)
        operands[1] = _divide(state, divisor)
        least = integer_range(state.dtype)[0]
        if np.any((divisor == 0) | ((state == least) & (divisor == -1))):
            rule = BAD_DIVISION
    node = replace(case.with_inputs(operands), before=(), after=(), divided=False)
    answer = evaluate_node(node)
    if answer.leeway is not None:
        raise CaseError(f"{case.op} is only judged as a single node")
    if answer.output is None or rule is BAD_DIVISION:
        return Answer(rule if rule is BAD_DIVISION else answer.rule)
    results = [answer.output, *answer.readings]
    for step in case.after:
        results = [_apply(step, each, case.opset) for each in results]
    return Answer(rule if answer.kind == "defined" else answer.rule, results[0], tuple(results[1:]))


def node_input(case: Case) -> Array:
    """The first input as the operator receives it."""
    tensor = case.tensor(0)
    for step in case.before:
        tensor = _apply(step, tensor, case.opset)
    return tensor


def _divide(a: Array, b: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray((a - np.fmod(a, b)) // b)


def _apply(step: Step, tensor: Array, opset: int) -> Array:
    if step.op not in STEPS or not exists(step.op, opset):
        raise CaseError(f"{step.op} is not a known neighbour; those are {', '.join(STEPS)}")
    if type_name(tensor.dtype) not in schema(step.op, opset).inputs[0].types:
        raise CaseError(f"{step.op} does not take {type_name(tensor.dtype)} at opset {opset}")
    for name, value in step.attributes.items():
        if name not in _READ and _FIXED.get(name) != value:
            raise CaseError(f"{step.op} with {name}={value!r} is not known")
    try:
        return STEPS[step.op](step, tensor)
    except CaseError:
        raise
    except (ValueError, KeyError, IndexError, TypeError) as error:
        raise CaseError(f"{step.op} does not fit its input: {error}") from error


def _transpose(step: Step, tensor: Array) -> Array:
    return tensor.transpose(step.attributes.get("perm")).copy()


def _small_integers(tensor: Array, op: str) -> Array:
    with np.errstate(invalid="ignore"):
        wide = tensor.astype(np.float64)
    is_negative_zero = (wide == 0) & np.signbit(wide)
    if not np.all((np.abs(wide) <= 2048) & (wide == np.rint(wide)) & ~is_negative_zero):
        raise CaseError(f"{op} compares exactly only on integers up to 2048, without -0.0")
    return wide


def _windows(step: Step, tensor: Array, kernel: list[int], fill: float) -> Array:
    """Shaped (N, C, output axes..., elements of one window)."""
    count = len(kernel)
    pads = step.attributes.get("pads", [0] * 2 * count)
    strides = step.attributes.get("strides", [1] * count)
    dilations = step.attributes.get("dilations", [1] * count)
    if tensor.size == 0 or tensor.ndim != count + 2 or min(*kernel, *strides, *dilations) < 1:
        raise CaseError(f"{step.op} needs a non-empty input with {count} spatial axes")
    widths = [(0, 0), (0, 0), *zip(pads[:count], pads[count:], strict=True)]
    check_limits([n + sum(w) for n, w in zip(tensor.shape, widths, strict=True)], step.op)
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]
    padded = np.pad(tensor, widths, constant_values=fill)
    view = sliding_window_view(padded, spans, axis=tuple(range(2, tensor.ndim)))
    view = view[tuple(slice(None, None, each) for each in (1, 1, *strides, *dilations))]
    check_limits([view.size], f"the work of {step.op}")
    return np.asarray(view.reshape(*view.shape[: tensor.ndim], -1))


def _max_pool(step: Step, tensor: Array) -> Array:
    values = _small_integers(tensor, step.op)
    largest = _windows(step, values, step.attributes["kernel_shape"], -np.inf).max(axis=-1)
    return np.asarray(largest.astype(tensor.dtype))


def _average_pool(step: Step, tensor: Array) -> Array:
    values, kernel = _small_integers(tensor, step.op), step.attributes["kernel_shape"]
    counted = step.attributes.get("count_include_pad", 0)
    counts = _windows(step, np.ones_like(values), kernel, counted).sum(axis=-1)
    if np.any(np.frexp(counts)[0] != 0.5):
        raise CaseError("AveragePool compares exactly only over a power of two of elements")
    found = _windows(step, values, kernel, 0)
    _check_exact(np.abs(found).sum(axis=-1), tensor, step.op)
    return np.asarray((found.sum(axis=-1) / counts).astype(tensor.dtype))


def _conv(step: Step, tensor: Array) -> Array:
    weights, *bias = (_small_integers(each, step.op) for each in step.operands)
    if weights.shape[1] != tensor.shape[1]:
        raise CaseError("the weights of Conv do not fit its input's channels")
    found = _windows(step, _small_integers(tensor, step.op), list(weights.shape[2:]), 0)
    kernels = weights.reshape(*weights.shape[:2], -1)
    shift = bias[0].reshape(-1, *[1] * (tensor.ndim - 2)) if bias else 0.0
    reach = np.einsum("nc...k,mck->nm...", np.abs(found), np.abs(kernels)) + np.abs(shift)
    _check_exact(reach, tensor, step.op)
    return np.asarray((np.einsum("nc...k,mck->nm...", found, kernels) + shift).astype(tensor.dtype))


def _check_exact(reach: Array, tensor: Array, op: str) -> None:
    """No partial sum may round, whatever the order of the additions."""
    if is_float(tensor.dtype) and reach.max() > 2 / float(float_info(tensor.dtype).eps):
        raise CaseError(f"the sums of {op} are too large to be exact in {tensor.dtype}")


STEPS: dict[str, Callable[[Step, Array], Array]] = {
    "Transpose": _transpose,
    "MaxPool": _max_pool,
    "AveragePool": _average_pool,
    "Conv": _conv,
}
