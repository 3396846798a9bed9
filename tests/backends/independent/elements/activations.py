"""Activations. At infinity each gives what the formula in the text gives, which may be NaN."""

import math

import numpy as np

from ..layout import common_shape, require, same_type, stretched
from .erf import erf
from .functions import log, tanh
from .style import elementwise, styled

# An attribute is a float32, so its default is one too, even for a float64 tensor.
_LEAK, _HARD_SLOPE = np.float32([0.01, 0.2]).tolist()
_SELU_ALPHA, _SELU_GAMMA = np.float32([1.6732632423543772, 1.0507009873554805]).tolist()


@elementwise
def _relu_of_floats(style, x):
    return np.where(x < 0, 0, x)


def relu(x):
    return np.maximum(x, 0) if x.dtype.kind == "i" else _relu_of_floats(x)


@elementwise
def leaky_relu(style, x, alpha=_LEAK):
    return np.where(x < 0, style.constant(alpha) * x, x)


def p_relu(x, slope):
    same_type(x, slope)
    require(common_shape(x.shape, slope.shape) == x.shape, "X would be broadcast")
    store = np.asarray
    if x.dtype.kind not in "iu":
        (x, slope), style = styled("p_relu", x, slope)
        store = style.store
    return store(np.where(x < 0, x * stretched(slope, x.shape), x))


def _exp_minus_one(style, x):
    """The subtraction in the text cancels near zero, and `expm1` does not."""
    return style.step(np.expm1(x) if style.choose("expm1", False, True) else style.exp(x) - 1)


@elementwise
def elu(style, x, alpha=1.0):
    return np.where(x < 0, style.constant(alpha) * _exp_minus_one(style, x), x)


@elementwise
def selu(style, x, alpha=_SELU_ALPHA, gamma=_SELU_GAMMA):
    alpha = style.constant(alpha)
    if style.choose("as written", False, True):
        below = style.step(alpha * style.exp(x)) - alpha
    else:
        below = alpha * _exp_minus_one(style, x)
    return style.constant(gamma) * np.where(x > 0, x, style.step(below))


@elementwise
def celu(style, x, alpha=1.0):
    alpha = style.constant(alpha)
    below = alpha * _exp_minus_one(style, style.step(style.divide(x, alpha)))
    return np.maximum(0, x) + np.minimum(0, below)


@elementwise
def thresholded_relu(style, x, alpha=1.0):
    return np.where(x > style.constant(alpha), x, 0)


@elementwise
def _shrink_of_floats(style, x, bias, lambd):
    bias, lambd = style.constant(bias), style.constant(lambd)
    return np.where(x < -lambd, x + bias, np.where(x > lambd, x - bias, 0))


def _shrink_of_integers(x, bias, lambd):
    """A whole bias is exact and wraps around. With any other, the result is truncated."""
    if float(bias).is_integer():
        bias = np.array(int(bias) % 2**64, np.uint64).astype(x.dtype)
        raised, lowered = x + bias, x - bias
    else:
        raised, lowered = ((x + each).astype(x.dtype) for each in (bias, -bias))
    # An int64 would be rounded if it were compared with a float.
    lambd = math.floor(lambd) if math.isfinite(lambd) else lambd
    return np.where(x < -lambd, raised, np.where(x > lambd, lowered, 0))


def shrink(x, bias=0.0, lambd=0.5):
    kernel = _shrink_of_integers if x.dtype.kind in "iu" else _shrink_of_floats
    return kernel(x, bias=bias, lambd=lambd)


def _sigmoid(style, x):
    """The form with tanh has only absolute accuracy, so it takes no 16-bit steps."""
    form = style.choose("sigmoid", "as written", "stable", "tanh")
    if form == "tanh":
        return np.tanh(x / 2) / 2 + 0.5
    if form == "as written":
        return 1 / style.step(1 + style.exp(-x))
    power = style.exp(-np.abs(x))
    return style.divide(np.where(x < 0, power, 1), style.step(1 + power))


def _hard_sigmoid(style, x, alpha=_HARD_SLOPE, beta=0.5):
    line = style.step(style.constant(alpha) * x) + style.constant(beta)
    return np.clip(style.step(line), 0, 1)


@elementwise
def hard_swish(style, x):
    """The function body makes 1/6 an attribute, and so a float32. Here it has the working type."""
    if style.choose("relu6", False, True):
        return x * style.step(style.step(np.clip(x + 3, 0, 6)) / 6)
    return x * _hard_sigmoid(style, x, 1 / 6)


@elementwise
def swish(style, x, alpha=1.0):
    return x * style.step(_sigmoid(style, style.step(style.constant(alpha) * x)))


def _softplus(style, x):
    """Without `log1p` it has only absolute accuracy far below zero."""
    power = style.exp(-np.abs(x))
    rest = np.log1p(power) if style.choose("log1p", False, True) else log(style, 1 + power)
    return np.maximum(x, 0) + style.step(rest)


@elementwise
def softsign(style, x):
    return style.divide(x, style.step(1 + np.abs(x)))


@elementwise
def mish(style, x):
    return x * style.step(tanh(style, style.step(_softplus(style, x))))


@elementwise
def gelu(style, x, approximate="none"):
    require(approximate in ("none", "tanh"), f"unknown approximation {approximate}")
    step = style.step
    if approximate == "tanh":
        inner = step(x + step(0.044715 * step(step(x * x) * x)))
        curve = tanh(style, step(math.sqrt(2 / math.pi) * inner))
    else:
        curve = erf(style, step(style.divide(x, x.dtype.type(math.sqrt(2)))))
    return 0.5 * x * step(1 + step(curve))


OPS = {
    "Relu": relu,
    "LeakyRelu": leaky_relu,
    "PRelu": p_relu,
    "Elu": elu,
    "Selu": selu,
    "Celu": celu,
    "ThresholdedRelu": thresholded_relu,
    "Shrink": shrink,
    "Sigmoid": elementwise(_sigmoid),
    "HardSigmoid": elementwise(_hard_sigmoid),
    "HardSwish": hard_swish,
    "Swish": swish,
    "Softplus": elementwise(_softplus),
    "Softsign": softsign,
    "Mish": mish,
    "Gelu": gelu,
}
