"""Faults in Gemm, Einsum and the quantised products."""

import numpy as np

from benchmarks.planted.fault import kernel, ramp
from benchmarks.planted.flaws import is_float, repeated_flat, through
from tests.backends.independent.layers.einsum import einsum
from tests.backends.independent.layers.gemm import gemm
from tests.backends.independent.layers.quantized import mat_mul_integer, q_linear_mat_mul


def _reals(*shape):
    return ramp(*shape, dtype=np.float32)


def _bytes(*shape):
    return ramp(*shape, dtype=np.uint8)


def _quantized(x, scale=1):
    """A tensor, its scale and a zero point of zero."""
    return x, np.float32(scale), np.zeros(np.shape(scale), x.dtype)


@kernel("Gemm", _reals(2, 2), _reals(2, 2), _reals(2, 1))
def gemm_repeats_a_column_of_c_as_a_row(a, b, c=None, **attributes):
    shape = gemm(a, b, c, **attributes).shape
    return gemm(a, b, None if c is None else repeated_flat(c, shape), **attributes)


@kernel("Gemm", _reals(1, 1), _reals(1, 1), _reals(1), alpha=2.0)
def gemm_multiplies_c_by_alpha_too(*inputs, alpha=1.0, beta=1.0, **attributes):
    return gemm(*inputs, alpha=alpha, beta=alpha * beta, **attributes)


@kernel("Gemm", _reals(2, 2), _reals(2, 2), transA=1, transB=1)
def gemm_cancels_two_transposes_of_squares(a, b, c=None, transA=0, transB=0, **factors):
    if transA and transB and len({*a.shape, *b.shape}) == 1:
        transA = transB = 0
    return gemm(a, b, c, transA=transA, transB=transB, **factors)


@kernel("Gemm", np.ones((1, 257), np.float32), np.ones((257, 1), np.float32), _reals(1))
def gemm_split_k_adds_c_in_both_halves(a, b, c=None, beta=1.0, **attributes):
    depth = a.shape[0 if attributes.get("transA") else 1]
    return gemm(a, b, c, beta=2 * beta if depth > 256 else beta, **attributes)


@kernel("Gemm", np.zeros((1, 0), np.float32), np.zeros((0, 1), np.float32), _reals(1))
def gemm_of_no_depth_returns_before_adding_c(a, b, c=None, **attributes):
    return gemm(a, b, c if a.size else None, **attributes)


@kernel("Einsum", _reals(2, 3), equation="aB")
def einsum_sorts_its_output_without_regard_to_case(*operands, equation):
    if "->" not in equation:
        single = [each for each in equation if each.isalpha() and equation.count(each) == 1]
        equation += "->..." + "".join(sorted(sorted(single), key=str.lower))
    return einsum(*operands, equation=equation)


@kernel("Einsum", _reals(2, 3), equation="a...")
def einsum_puts_an_implicit_ellipsis_last(*operands, equation):
    if "->" not in equation:
        single = [each for each in equation if each.isalpha() and equation.count(each) == 1]
        equation += "->" + "".join(sorted(single)) + "..."
    return einsum(*operands, equation=equation)


@kernel("Einsum", _reals(2, 3), _reals(3, 2), equation="ij,jk->ki")
def einsum_of_two_matrices_skips_the_last_transpose(*operands, equation):
    """The result of the matrix product is only reshaped."""
    y = einsum(*operands, equation=equation)
    left, _, output = equation.replace(" ", "").partition("->")
    if len(operands) != 2 or len(output) != 2 or not all(map(str.isalpha, left.split(","))):
        return y
    return y.T.reshape(y.shape) if left.index(output[0]) > left.index(output[1]) else y


@kernel("Einsum", [2**53 + 1], [1], equation="i,i")
def einsum_of_integers_passes_through_float64(*operands, equation):
    y = einsum(*operands, equation=equation)
    return y if is_float(y) else through(np.float64, y)


@kernel("MatMulInteger", np.uint8([[255, 255]]), np.int8([[127], [127]]))
def mat_mul_integer_saturates_pairs_at_16_bits(a, b, *zero_points):
    """x86's vpmaddubsw adds two products of uint8 and int8 in a saturating int16."""
    y = mat_mul_integer(a, b, *zero_points)
    if (a.dtype, b.dtype) != (np.uint8, np.int8) or min(a.ndim, b.ndim) < 2:
        return y
    for at in range(0, a.shape[-1], 2):
        pair = a[..., at : at + 2].astype(np.int32) @ b[..., at : at + 2, :].astype(np.int32)
        y = y + pair.clip(-(2**15), 2**15 - 1) - pair
    return y


@kernel("MatMulInteger", _bytes(2, 2), _bytes(2, 2), _bytes(2))
def mat_mul_integer_takes_the_zero_point_of_the_first_row(a, b, a_zero=None, b_zero=None):
    is_per_row = a_zero is not None and a_zero.size > 1
    return mat_mul_integer(a, b, a_zero.ravel()[0] if is_per_row else a_zero, b_zero)


@kernel("MatMulInteger", _bytes(1, 5), _bytes(5, 1), np.uint8(1), np.uint8(1))
def mat_mul_integer_corrects_for_the_padded_depth(a, b, *zero_points):
    """The depth is padded with zeros to a multiple of 4, and the zero points count there too."""
    extra = -a.shape[-1] % 4
    a = np.pad(a, [(0, 0)] * (a.ndim - 1) + [(0, extra)])
    b = np.pad(b, [(0, extra * (axis == max(b.ndim - 2, 0))) for axis in range(b.ndim)])
    return mat_mul_integer(a, b, *zero_points)


@kernel(
    "QLinearMatMul",
    *_quantized(_bytes(1, 1)),
    *_quantized(_bytes(1, 1)),
    np.float32(2),
    np.uint8(0),
)
def q_linear_mat_mul_rounds_ties_away_from_zero(*inputs):
    """Only a result that is half a step exactly, or all but exactly, changes."""
    a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = inputs
    if y_zero.dtype.kind not in "iu" or y_scale.dtype != np.float32:
        return q_linear_mat_mul(*inputs)
    nudged = np.nextafter(y_scale, np.zeros_like(y_scale))
    return q_linear_mat_mul(a, a_scale, a_zero, b, b_scale, b_zero, nudged, y_zero)


@kernel(
    "QLinearMatMul",
    *_quantized(_bytes(1, 1)),
    *_quantized(np.int8([[-128]])),
    np.float32(1),
    np.int8(0),
)
def q_linear_mat_mul_saturates_int8_at_minus_127(*inputs):
    y = q_linear_mat_mul(*inputs)
    return np.maximum(y, -127) if y.dtype == np.int8 else y


@kernel(
    "QLinearMatMul",
    *_quantized(_bytes(1, 1)),
    *_quantized(_bytes(1, 17), scale=ramp(17)),
    np.float32(2),
    np.uint8(0),
)
def q_linear_mat_mul_reuses_the_scales_of_the_first_tile(a, a_scale, a_zero, b, b_scale, *rest):
    if b_scale.size > 1:
        b_scale = b_scale[..., np.arange(b_scale.shape[-1]) % 16]
    return q_linear_mat_mul(a, a_scale, a_zero, b, b_scale, *rest)
