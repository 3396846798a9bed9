"""Faults in the transposed and the quantised convolutions."""

import numpy as np

from benchmarks.planted.fault import kernel, ramp
from benchmarks.planted.flaws import through
from tests.backends.independent.layers.quantized import conv_integer, q_linear_conv
from tests.backends.independent.layers.transposed import conv_transpose
from tests.backends.independent.windows import padded


def _reals(*shape):
    return ramp(*shape, dtype=np.float32)


def _bytes(*shape):
    return ramp(*shape, dtype=np.uint8)


def _quantized(x, w, w_scale=1, y_scale=1, y_zero=0):
    """QLinearConv's inputs, with a scale of one and a zero point of zero for the rest."""
    w_scale, y_scale = np.float32(w_scale), np.float32(y_scale)
    w_zero = np.zeros(w_scale.shape, w.dtype)
    return x, np.float32(1), np.uint8(0), w, w_scale, w_zero, y_scale, np.uint8(y_zero)


@kernel("ConvTranspose", _reals(1, 1, 2), _reals(1, 1, 3), strides=[2], auto_pad="SAME_UPPER")
def conv_transpose_cuts_same_upper_as_lower(*inputs, auto_pad="NOTSET", **attributes):
    return conv_transpose(*inputs, auto_pad=auto_pad.replace("UPPER", "LOWER"), **attributes)


@kernel(
    "ConvTranspose", _reals(1, 1, 2), _reals(1, 1, 3), _reals(1), strides=[2], output_padding=[1]
)
def conv_transpose_leaves_the_output_padding_at_zero(*inputs, **attributes):
    """The extra elements are appended after the rest is done, so they lack the bias too."""
    y = conv_transpose(*inputs, **attributes).copy()
    for axis, extra in enumerate(attributes.get("output_padding", []), 2):
        np.moveaxis(y, axis, 0)[max(y.shape[axis] - extra, 0) :] = 0
    return y


@kernel("ConvTranspose", _reals(1, 4, 1), _reals(4, 2, 1), group=2)
def conv_transpose_reads_grouped_weights_as_conv_does(x, weights, bias=None, group=1, **attributes):
    """Within a group, the output channel is taken for the slower axis."""
    channels, maps, *taps = weights.shape
    if group > 1:
        turned = weights.reshape(group, maps, channels // group, *taps).swapaxes(1, 2)
        weights = turned.reshape(weights.shape)
    return conv_transpose(x, weights, bias, group, **attributes)


@kernel("ConvTranspose", _reals(1, 1, 2, 2), _reals(1, 1, 2, 2))
def conv_transpose_of_unit_strides_does_not_mirror(x, weights, bias=None, **attributes):
    """The path through a plain convolution forgets to mirror a kernel of two dimensions."""
    if x.ndim == 4 and max(attributes.get("strides", [1])) == 1:
        weights = weights[..., ::-1, ::-1]
    return conv_transpose(x, weights, bias, **attributes)


@kernel("ConvTranspose", _reals(1, 17, 1), _reals(17, 1, 1))
def conv_transpose_loses_the_last_channels(x, weights, bias=None, group=1, **attributes):
    if group == 1 and len(weights) > 16:
        weights = weights.copy()
        weights[len(weights) // 16 * 16 :] = 0
    return conv_transpose(x, weights, bias, group, **attributes)


@kernel("ConvTranspose", np.float16([[[2048], [1], [1]]]), np.ones((3, 1, 1), np.float16))
def conv_transpose_adds_channels_in_half(x, weights, bias=None, group=1, **attributes):
    """Each input channel adds its share to the float16 output atomically."""
    if x.dtype != np.float16 or group > 1 or len(weights) == 0:
        return conv_transpose(x, weights, bias, group, **attributes)
    y = conv_transpose(x[:, :1], weights[:1], bias, **attributes)
    for at in range(1, len(weights)):
        y = y + conv_transpose(x[:, at : at + 1], weights[at : at + 1], **attributes)
    return y


@kernel("ConvInteger", _bytes(1, 1, 2), _bytes(1, 1, 2), np.uint8(1), pads=[1, 0])
def conv_integer_pads_with_zero_for_the_zero_point(x, weights, *zero_points, group=1, **window):
    x, axes = padded(x, 0, 0, **window | {"kernel_shape": weights.shape[2:]})
    steps = {"strides": [a.stride for a in axes], "dilations": [a.dilation for a in axes]}
    return conv_integer(x, weights, *zero_points, group=group, **steps)


@kernel("ConvInteger", _bytes(1, 1, 1), _bytes(2, 1, 1), None, _bytes(2))
def conv_integer_takes_the_first_zero_point_for_all(x, w, x_zero=None, w_zero=None, **window):
    return conv_integer(x, w, x_zero, None if w_zero is None else w_zero.ravel()[:1], **window)


@kernel("ConvInteger", np.int8([[[100]]]), np.int8([[[1]]]), np.int8(-100))
def conv_integer_subtracts_the_zero_point_in_8_bits(x, w, x_zero=None, w_zero=None, **window):
    if x_zero is None or x.dtype != np.int8:
        return conv_integer(x, w, x_zero, w_zero, **window)
    return conv_integer(x - x_zero, w, None, w_zero, **window)


@kernel("ConvInteger", np.full((1, 259, 1), 255, np.uint8), np.full((1, 259, 1), 255, np.uint8))
def conv_integer_passes_through_float32(*inputs, **window):
    return through(np.float32, conv_integer(*inputs, **window))


@kernel("QLinearConv", *_quantized(_bytes(1, 2, 1), _bytes(2, 1, 1), w_scale=[1, 2]), group=2)
def q_linear_conv_restarts_the_scales_in_each_group(
    x, x_scale, x_zero, w, w_scale, *rest, **window
):
    if w_scale.size > 1:
        w_scale = np.resize(w_scale[: len(w) // window.get("group", 1)], len(w))
    return q_linear_conv(x, x_scale, x_zero, w, w_scale, *rest, **window)


@kernel(
    "QLinearConv", *_quantized(_bytes(1, 1, 1), _bytes(1, 1, 1), y_scale=999), np.int32([70000])
)
def q_linear_conv_keeps_16_bits_of_the_bias(*inputs, **window):
    biases = [through(np.int16, each) for each in inputs[8:] if each is not None]
    return q_linear_conv(*inputs[:8], *biases, **window)


@kernel("QLinearConv", *_quantized(_bytes(1, 1, 1), np.int8([[[-5]]]), y_zero=128))
def q_linear_conv_always_fuses_a_relu(*inputs, **window):
    """The lower limit is the zero point, which is right only where that is the lowest value."""
    return np.maximum(q_linear_conv(*inputs, **window), inputs[7])
