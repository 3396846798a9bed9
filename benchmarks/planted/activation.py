"""Faults in the activations."""

import numpy as np

from benchmarks.planted.fault import kernel, ramp
from benchmarks.planted.flaws import repeated_flat, through, without_tail
from tests.backends.independent import OPS
from tests.backends.independent.elements.style import elementwise


def _reals(*shape, dtype=np.float32):
    return ramp(*shape, dtype=dtype)


@kernel("Relu", np.int32([2**24 + 1]))
def relu_of_int32_is_fmaxf(x):
    return OPS["Relu"](through(np.float32, x) if x.dtype == np.int32 else x)


@kernel("Relu", _reals(1027, dtype=np.float16))
def relu_of_long_halves_loses_the_tail(x):
    output = OPS["Relu"](x)
    return without_tail(8, output) if x.dtype == np.float16 and x.size > 1024 else output


@kernel("LeakyRelu", np.float32([-1, 1]), alpha=2.0)
@elementwise
def leaky_relu_takes_the_larger_of_its_two_lines(style, x, alpha=0.01):
    """That is right only for a slope of at most 1."""
    return np.fmax(x, np.float32(alpha) * x)


@kernel("LeakyRelu", np.float32([-1]), alpha=0.0)
def leaky_relu_takes_an_alpha_of_zero_as_absent(x, alpha=None):
    return OPS["LeakyRelu"](x, alpha=alpha) if alpha else OPS["LeakyRelu"](x)


@kernel("PRelu", -_reals(1, 2, 2), _reals(2))
def p_relu_lays_a_vector_along_the_channels(x, slope):
    if slope.ndim == 1 and x.ndim > 2 and slope.size == x.shape[1]:
        slope = slope.reshape(slope.size, *[1] * (x.ndim - 2))
    return OPS["PRelu"](x, slope)


@kernel("PRelu", -_reals(2, 2), _reals(2, 1))
def p_relu_repeats_its_slope_flat(x, slope):
    return OPS["PRelu"](x, repeated_flat(slope, x.shape))


@kernel("Elu", np.float32([100]))
@elementwise
def elu_blends_its_branches_by_multiplying(style, x, alpha=1.0):
    """The branch that is not taken overflows, and zero times infinity is NaN."""
    return np.maximum(x, 0) + (x < 0) * (alpha * np.expm1(x))


@kernel("Selu", np.float32([-1]))
def selu_has_defaults_of_five_digits(x, alpha=1.6732, gamma=1.0507):
    """These were the defaults in the operator's first version."""
    return OPS["Selu"](x, alpha=alpha, gamma=gamma)


@kernel("Celu", np.float32([-1]), alpha=2.0)
def celu_does_not_divide_by_alpha(x, alpha=1.0):
    return OPS["Elu"](x, alpha=alpha)


@kernel("ThresholdedRelu", np.float32([1]))
def thresholded_relu_lets_the_threshold_through(x, alpha=1.0):
    return np.where(x.astype(np.float64) == alpha, x, OPS["ThresholdedRelu"](x, alpha=alpha))


@kernel("Shrink", np.float32([2]), lambd=1.0)
def shrink_defaults_its_bias_to_lambd(x, bias=None, lambd=0.5):
    return OPS["Shrink"](x, lambd if bias is None else bias, lambd)


@kernel("Shrink", np.float32([-1.5]), lambd=1.5)
def shrink_keeps_the_lower_threshold(x, bias=0.0, lambd=0.5):
    wide = x.astype(np.float64)
    return np.where(wide == -lambd, (wide + bias).astype(x.dtype), OPS["Shrink"](x, bias, lambd))


@kernel("Sigmoid", np.float32([100]))
@elementwise
def sigmoid_divides_infinity_by_infinity(style, x):
    return np.exp(x) / (1 + np.exp(x))


@kernel("Sigmoid", np.float32([-20]))
def sigmoid_clamps_its_argument_at_10(x):
    return OPS["Sigmoid"](np.clip(x, -10, 10).astype(x.dtype))


@kernel("HardSigmoid", np.float32([1]))
def hard_sigmoid_defaults_to_a_slope_of_one_sixth(x, alpha=1 / 6, beta=0.5):
    return OPS["HardSigmoid"](x, alpha=alpha, beta=beta)


@kernel("HardSwish", np.float16([20000]))
def hard_swish_overflows_half_before_it_divides(x):
    if x.dtype != np.float16:
        return OPS["HardSwish"](x)
    return x * np.clip(x + 3, 0, 6) / 6


@kernel("HardSwish", np.float32([2]))
@elementwise
def hard_swish_has_a_sixth_of_four_digits(style, x):
    return x * np.clip(0.1667 * x + 0.5, 0, 1)


@kernel("Swish", np.float32([1]), alpha=2.0)
@elementwise
def swish_scales_both_factors(style, x, alpha=1.0):
    return alpha * x / (1 + np.exp(-alpha * x))


@kernel("Softplus", np.float32([100]))
@elementwise
def softplus_overflows_as_written(style, x):
    return np.log1p(np.exp(x))


@kernel("Softplus", [20.5])
def softplus_is_linear_from_20_in_float64_too(x):
    return np.where(x > 20, x, OPS["Softplus"](x))


@kernel("Softsign", np.float32([0.5]))
@elementwise
def softsign_calls_the_abs_of_integers(style, x):
    return x / (1 + np.abs(np.trunc(x)))


@kernel("Mish", np.float32([50]))
@elementwise
def mish_by_one_exponential_has_no_threshold(style, x):
    power = np.exp(x)
    square = power * (power + 2)
    return x * (square / (square + 2))


@kernel("Gelu", np.float32([-2.7]))
def gelu_always_uses_tanh(x, approximate="none"):
    return OPS["Gelu"](x, approximate="tanh")


@kernel("Gelu", np.float32([-2.7]), approximate="tanh")
def gelu_ignores_approximate(x, approximate="none"):
    return OPS["Gelu"](x)


@kernel("Gelu", np.float16([-2]), approximate="tanh")
def gelu_of_halves_approximates_by_a_sigmoid(x, approximate="none"):
    if x.dtype == np.float16 and approximate == "tanh":
        return OPS["Swish"](x, alpha=1.702)
    return OPS["Gelu"](x, approximate=approximate)
