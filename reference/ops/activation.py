"""Activation functions, each as accurate as the steps of its formula."""

import math
from collections.abc import Callable

import numpy as np

from reference.answer import SILENCE, Answer, Rule
from reference.dtypes import Array, integer_range, is_float
from reference.intervals import functions
from reference.intervals.arithmetic import Computed
from reference.intervals.functions import clipped, erf, exp, literal, sqrt, tanh, where_above
from reference.kit import overflow
from reference.kit.corners import Corner, with_corners
from reference.kit.formulas import computed
from reference.kit.operator import Node, Operator, Plain, Span, operands
from reference.kit.roles import Number, Option
from reference.ops.elementwise import EXACTLY, of_formula, on_each_element
from reference.schema import schema

_STEPS = "as accurate as those steps allow."
GELU = Rule(
    "defined",
    "a Gelu",
    "Each output is x (1 + erf(x / sqrt(2))) / 2, or with approximate=tanh, x (1 + tanh(sqrt(2 / "
    f"pi) (x + 0.044715 x^3))) / 2, {_STEPS}",
)
SLOPED = Rule("defined", "a slope", "Each output is slope * x below 0, and x from there on.")
STRETCHED_DATA = Rule("invalid", "a slope larger than X", "slope must broadcast to the shape of X.")
SHRUNK = Rule(
    "defined",
    "a shrinkage",
    "Each output is x + bias below -lambd, x - bias above lambd, and else 0, also for a NaN.",
)
FRACTIONAL_BIAS = Rule(
    "unspecified",
    "a fractional bias on integers",
    "An integer that is shifted by a fraction may have any value. The others are exact.",
    SILENCE,
)


def _or_nan(x: Computed, y: Computed, infinity: float, limit: float) -> Computed:
    """At this infinity, the function has a limit where the text's formula gives NaN."""
    is_there = x.interval.is_point & (x.value == infinity)
    return y.replaced(is_there, x.constant(np.nan).hull(x.constant(limit)))


def _gated(x: Computed, gate: Computed) -> Computed:
    is_closed = np.isinf(x.value) & (np.abs(gate.value) == 0)
    return (x * gate).replaced(is_closed, x.constant(np.nan).hull(x.constant(0)))


def _below_zero(x: Computed, negative: Computed) -> Computed:
    return where_above(-x, x.constant(0), negative, x)


def _elu(x: Computed, alpha: Computed) -> Computed:
    """Selu's text multiplies before it subtracts."""
    power = exp(clipped(x, high=0))
    return _below_zero(x, (alpha * (power - x.constant(1))).hull(alpha * power - alpha))


def _celu(x: Computed, alpha: Computed) -> Computed:
    return clipped(x, low=0) + clipped(alpha * (exp(x / alpha) - x.constant(1)), high=0)


def _hard_sigmoid(x: Computed, alpha: Computed, beta: Computed) -> Computed:
    return clipped(alpha * x + beta, 0, 1)


def _hard_swish(x: Computed) -> Computed:
    """Kernels also compute the gate as (x + 3) / 6."""
    gate = _hard_sigmoid(x, literal(x, 1 / 6), x.constant(0.5))
    return _gated(x, gate.hull(clipped((x + x.constant(3)) / x.constant(6), 0, 1)))


def _softsign(x: Computed) -> Computed:
    return _or_nan(x, _or_nan(x, x / (x.constant(1) + abs(x)), np.inf, 1), -np.inf, -1)


def _of(
    name: str, formula: Callable[..., Computed], text: str, **usual: tuple[float, ...]
) -> Operator:
    """`usual` are the values to try for each attribute, beside its default."""
    defaults = schema(name).attributes
    numbers = {key: Number((defaults[key].default, *values)) for key, values in usual.items()}
    return of_formula(name, formula, text, _STEPS, None, **numbers)


relu = of_formula(
    "Relu", lambda x: clipped(x, low=0), "max(0, x)", EXACTLY, lambda x: np.maximum(x, 0)
)
leaky_relu = _of(
    "LeakyRelu",
    lambda x, alpha: _below_zero(x, alpha * x),
    "alpha * x below 0, and x from there on",
    alpha=(0.2, 2.5, -0.5, 0.0),
)
elu = _of("Elu", _elu, "alpha * (exp(x) - 1) below 0, and x from there on", alpha=(0.3, 2.0, -1.5))
selu = _of(
    "Selu",
    lambda x, alpha, gamma: gamma * _elu(x, alpha),
    "gamma * alpha * (exp(x) - 1) below 0, and gamma * x from there on",
    alpha=(0.3, 2.0, -1.5),
    gamma=(0.7, 3.0, -2.0),
)
celu = _of(
    "Celu", _celu, "max(0, x) + min(0, alpha * (exp(x / alpha) - 1))", alpha=(0.3, 2.0, -1.5)
)
thresholded_relu = _of(
    "ThresholdedRelu",
    lambda x, alpha: where_above(x, alpha, x, x.constant(0)),
    "x above alpha, and else 0",
    alpha=(0.0, 2.5, -1.5, 0.1),
)
sigmoid = _of("Sigmoid", functions.sigmoid, "1 / (1 + exp(-x))")
hard_sigmoid = _of(
    "HardSigmoid",
    _hard_sigmoid,
    "alpha * x + beta, clipped to [0, 1]",
    alpha=(1 / 6, 2.0, -0.5),
    beta=(0.0, 0.6, -1.0),
)
hard_swish = _of("HardSwish", _hard_swish, "x times x / 6 + 0.5, the latter clipped to [0, 1]")
swish = _of(
    "Swish",
    lambda x, alpha: _gated(x, functions.sigmoid(alpha * x)),
    "x * sigmoid(alpha * x)",
    alpha=(1.702, 0.5, -2.0),
)
softplus = _of("Softplus", functions.softplus, "log(1 + exp(x)), which does not overflow")
softsign = _of("Softsign", _softsign, "x / (1 + |x|)")
mish = _of("Mish", lambda x: _gated(x, tanh(functions.softplus(x))), "x * tanh(softplus(x))")


def _gelu(node: Node[Plain]) -> Answer:
    def formula(x: Computed) -> Computed:
        if node.attribute("approximate") == "tanh":
            square, root = functions.square(x), math.sqrt(2 / math.pi)
            inner = sqrt(literal(x, 2 / math.pi)) * (x + literal(x, 0.044715) * x * square)
            # Kernels also multiply the constants out.
            wave = tanh(inner.hull(x * (literal(x, root) + literal(x, 0.044715 * root) * square)))
        else:
            wave = erf(x / sqrt(x.constant(2)))
        return _gated(x, x.constant(0.5) * (x.constant(1) + wave))

    return computed(node, GELU, formula, scale=1)


def _p_relu(node: Node[Span]) -> Answer:
    if tuple(row.length for row in node.rows) != node.data.shape:
        return Answer(STRETCHED_DATA)
    if is_float(node.data.dtype):
        return computed(node, SLOPED, lambda x, slope: _below_zero(x, slope * x), scale=1)
    y, overflows = overflow.in_elementwise(lambda x, s: np.where(x < 0, s * x, x), operands(node))
    return with_corners(SLOPED, y, Corner(overflows, overflow.OVERFLOW))


def _shrink(node: Node[Plain]) -> Answer:
    def formula(x: Computed) -> Computed:
        limit, shift = x.constant(lambd), x.constant(bias)
        return where_above(-x, limit, x + shift, where_above(x, limit, x - shift, x.constant(0)))

    lambd, bias = node.attribute("lambd"), node.attribute("bias")
    if is_float(node.data.dtype):
        return computed(node, SHRUNK, formula, scale=1)
    return _shrunk_integers(node.data, lambd, bias)


@np.errstate(all="ignore")
def _shrunk_integers(x: Array, lambd: float, bias: float) -> Answer:
    (low, high), wide = integer_range(x.dtype), x.astype(np.float64)
    signs = np.where(wide < -lambd, 1, np.where(wide > lambd, -1, 0))
    shifts = (signs * np.nan_to_num(bias)).astype(np.int64).astype(x.dtype)
    output = np.where(signs, x + shifts, 0).astype(x.dtype)
    overflows = ~(np.abs(np.where(signs, wide + signs * bias, 0) - output) < (high - low) / 2)
    fraction = Corner(np.asarray((signs != 0) & (bias % 1 != 0)), FRACTIONAL_BIAS)
    return with_corners(SHRUNK, output, fraction, Corner(overflows, overflow.OVERFLOW))


gelu = on_each_element("Gelu", _gelu, approximate=Option(("none", "tanh")))
p_relu = on_each_element("PRelu", _p_relu)
shrink = on_each_element(
    "Shrink", _shrink, lambd=Number((0.5, 0.0, 2.0, 1.5)), bias=Number((0.0, 1.0, -2.0, 1.5))
)
