"""Wrong rewrites that fuse several nodes into one kernel.

Most leave the nodes in place, and give them what the fused kernel would assume. So only the missed
check changes a result, and never another order of rounding.
"""

import math
from itertools import permutations

import numpy as np
from onnx import TensorProto

from benchmarks.planted.editing import (
    after,
    axes_of,
    become,
    before,
    constant,
    element_type,
    input_at,
    is_enclosed,
    is_output,
    new_constant,
    nodes,
    operands,
    perm_of,
    producer,
    scalar,
    set_attribute,
    shape_of,
)
from benchmarks.planted.fault import rewrite
from tests.backends.independent.graph import attributes_of


@rewrite(
    "Conv",
    """(float[1,1,2] x) => (float[1,2,2] y) <float[2,1,1] w = {1, 2}, float[2] b = {10, 20}> {
        a = Conv(x, w)
        y = Add(a, b)
    }""",
)
def any_addend_with_a_value_a_map_becomes_the_bias(model):
    """It is right where the constant's values lie along the channel axis."""
    for node in nodes(model, "Add"):
        for conv, name in operands(model, node, "Conv"):
            addend = constant(model, name)
            if addend is None or not is_enclosed(model, [conv], node):
                continue
            weights = shape_of(model, conv.input[1])
            if weights and addend.size == weights[0] and addend.ndim <= len(weights):
                bias = addend.reshape(addend.size, *[1] * (len(weights) - 2))
                node.input[:] = [conv.output[0], new_constant(model, node, bias)]


@rewrite(
    "Conv",
    """(float[1,1,1] x) => (float[1,1,1] y) <float[1,1,1] w = {-1}> {
        a = Conv(x, w)
        b = Relu(a)
        y = Add(a, b)
    }""",
)
def activation_fuses_into_a_conv_with_other_readers(model):
    """It is wrong where another node reads the Conv's result, and gets the activated one."""
    for node in nodes(model, "Relu", "LeakyRelu", "Sigmoid", "HardSigmoid", "Tanh"):
        conv = producer(model, node.input[0], "Conv")
        if conv and not is_output(model, conv.output[0]):
            after(model, conv, 0, node.op_type, **attributes_of(node))
            become(node, "Identity", node.input)


@rewrite(
    "Gemm",
    """(float[1,1] x) => (float[1,1] y) <float[1,1] w = {2}, float[1] one = {1}> {
        a = Gemm<beta = 3.0>(x, w, one)
        y = BatchNormalization(a, one, one, one, one)
    }""",
)
def batch_normalization_folds_into_gemm_without_beta(model):
    """The new bias is computed from C alone, which is right where beta is 1."""
    for node in nodes(model, "BatchNormalization"):
        gemm = producer(model, node.input[0], "Gemm")
        if gemm and is_enclosed(model, [gemm], node):
            parameters = (gemm.input[1], input_at(gemm, 2), *node.input[1:])
            if all(constant(model, name) is not None for name in parameters):
                set_attribute(gemm, "beta", 1.0)


@rewrite(
    "MatMul",
    """(float[2,1,2] x, float[1,1] w) => (float[2,2,1] y) {
        a = Transpose<perm = [2, 0, 1]>(x)
        y = MatMul(a, w)
    }""",
)
def transpose_of_batch_axes_becomes_a_flag_of_mat_mul(model):
    """It looks only at the last entry of `perm`, and is right where the batch axes stay put."""
    for node in nodes(model, "MatMul"):
        for position, name in enumerate(node.input):
            first = producer(model, name, "Transpose")
            if (perm := perm_of(first)) and perm[-1] == len(perm) - 2:
                swap = [*range(len(perm) - 2), len(perm) - 1, len(perm) - 2]
                node.input[position] = before(model, node, "Transpose", first.input, perm=swap)


def _squared(model, square):
    """The tensor that a Mul or a Pow squares, or None."""
    left, right = square.input
    is_square = left == right if square.op_type == "Mul" else scalar(model, right) == 2
    return left if is_square else None


def _root_mean_square(model, name):
    """The nodes that make Sqrt(ReduceMean(x²) + epsilon), in the order that they run, or None."""
    root = producer(model, name, "Sqrt")
    add = root and producer(model, root.input[0], "Add")
    if not add:
        return None
    for mean, epsilon in operands(model, add, "ReduceMean"):
        square = producer(model, mean.input[0], "Mul", "Pow")
        keeps_axes = attributes_of(mean).get("keepdims", 1)
        if square and _squared(model, square) and keeps_axes and scalar(model, epsilon) is not None:
            return square, mean, add, root
    return None


@rewrite(
    "ReduceMean",
    """(float[2,2] x) => (float[2,2] y) <int64[1] axes = {0}, float epsilon = {0.00001}> {
        mean = ReduceMean(x, axes)
        centred = Sub(x, mean)
        square = Mul(centred, centred)
        variance = ReduceMean(square, axes)
        sum = Add(variance, epsilon)
        root = Sqrt(sum)
        y = Div(centred, root)
    }""",
)
def layer_normalization_is_recognised_on_any_axes(model):
    """The kernel normalises from the first axis on, which is right where no later one is kept."""
    for node in nodes(model, "Div"):
        centre = producer(model, node.input[0], "Sub")
        mean = centre and producer(model, centre.input[1], "ReduceMean")
        below = mean and _root_mean_square(model, node.input[1])
        if not below or not is_enclosed(model, [mean, centre, *below], node):
            continue
        square, variance, *_ = below
        is_shared = mean.input[0] == centre.input[0] and square.input[0] == centre.output[0]
        axes = axes_of(model, mean) if attributes_of(mean).get("keepdims", 1) else None
        if is_shared and axes and axes == axes_of(model, variance):
            to_the_end = np.arange(axes[0], len(shape_of(model, mean.input[0])), dtype=np.int64)
            mean.input[1] = variance.input[1] = new_constant(model, mean, to_the_end)


def _quotients(model):
    """Each Div, and each Mul by a Reciprocal, with the names of its numerator and denominator."""
    for node in nodes(model, "Div"):
        yield node, *node.input
    for node in nodes(model, "Mul"):
        for reciprocal, numerator in operands(model, node, "Reciprocal"):
            yield node, numerator, reciprocal.input[0]


@rewrite(
    "ReduceMean",
    """(float[2] x, float[1] other) => (float[1] y)
    <int64[1] axes = {-1}, float epsilon = {0.00001}> {
        square = Mul(x, x)
        mean = ReduceMean(square, axes)
        sum = Add(mean, epsilon)
        root = Sqrt(sum)
        y = Div(other, root)
    }""",
)
def rms_normalization_is_recognised_with_any_numerator(model):
    """It is right where the tensor that is divided is the one that was squared."""
    for node, numerator, denominator in _quotients(model):
        if below := _root_mean_square(model, denominator):
            square, mean, *_ = below
            axes = axes_of(model, mean)
            if axes and axes == [len(shape_of(model, mean.input[0])) - 1]:
                node.input[list(node.input).index(numerator)] = square.input[0]


def _gelu_of(model, x, half, rise):
    """The nodes of `rise`, if the three factors are x, 0.5 and 1 + Erf(x scaled), or None."""
    add = producer(model, rise, "Add")
    if not add or scalar(model, half) != 0.5:
        return None
    for erf, one in operands(model, add, "Erf"):
        scaling = producer(model, erf.input[0], "Div", "Mul")
        if scaling and scalar(model, one) == 1 and scaling.input[0] == x:
            return scaling, erf, add
    return None


def _gelus(model):
    """The node that scales x in each Gelu that is spelled out, in any order of the factors."""
    for last in nodes(model, "Mul"):
        for product, third in operands(model, last, "Mul"):
            for factors in permutations([*product.input, third]):
                inner = _gelu_of(model, *factors)
                if inner and is_enclosed(model, [*inner, product], last):
                    yield inner[0]


@rewrite(
    "Erf",
    """(float[1] x) => (float[1] y) <float four = {4}, float one = {1}, float half = {0.5}> {
        scaled = Div(x, four)
        curve = Erf(scaled)
        rise = Add(curve, one)
        product = Mul(x, rise)
        y = Mul(product, half)
    }""",
)
def gelu_is_recognised_with_any_divisor(model):
    """It is right where x is divided by the root of 2."""
    for node in list(_gelus(model)):
        given = scalar(model, node.input[1])
        assumed = math.sqrt(2 if node.op_type == "Div" else 0.5)
        if given is not None and not math.isclose(given, assumed, rel_tol=0.02):
            value = np.full_like(constant(model, node.input[1]), assumed)
            node.input[1] = new_constant(model, node, value)


def _scores(model, name, steps=(("Add",), ("Mul", "Div"))):
    """The nodes back to a MatMul, by way of a mask and a scale if there are any, or None."""
    if product := producer(model, name, "MatMul"):
        return [product]
    if not steps:
        return None
    node = producer(model, name, *steps[0])
    if not node:
        return _scores(model, name, steps[1:])
    sources = node.input[:1] if node.op_type == "Div" else node.input
    paths = (_scores(model, each, steps[1:]) for each in sources)
    return next(([*path, node] for path in paths if path), None)


@rewrite(
    "Softmax",
    """(float[2,1] q, float[1,2] k, float[2,1] v) => (float[2,1] y) {
        scores = MatMul(q, k)
        shares = Softmax<axis = 0>(scores)
        y = MatMul(shares, v)
    }""",
)
def attention_is_recognised_with_softmax_on_any_axis(model):
    """It is right where Softmax runs over the keys, which are the last axis."""
    for node in nodes(model, "MatMul"):
        softmax = producer(model, node.input[0], "Softmax")
        scores = softmax and _scores(model, softmax.input[0])
        if scores and is_enclosed(model, [*scores, softmax], node):
            set_attribute(softmax, "axis", -1)


@rewrite(
    "Attention",
    """(float[1,1,2,1] x) => (float[1,1,2,1] y) <bool[2,2] mask = {1, 0, 0, 1}> {
        y = Attention(x, x, x, mask)
    }""",
)
def any_mask_that_hides_the_future_means_causal(model):
    """It is right where the mask neither hides nor weights any of the earlier keys."""
    for node in nodes(model, "Attention"):
        mask = constant(model, input_at(node, 3))
        if mask is None or mask.ndim < 2 or not mask.shape[-2] == mask.shape[-1] > 1:
            continue
        is_past = np.tri(mask.shape[-1], dtype=bool)
        is_hidden = ~mask if mask.dtype == bool else mask.astype(np.float64) <= -1e4
        if (is_past | is_hidden).all():
            causal = mask.copy()
            causal[..., is_past] = True if mask.dtype == bool else 0
            node.input[3] = new_constant(model, node, causal)


@rewrite(
    "QuantizeLinear",
    """(uint8[1] x) => (uint8[1] y) <float scale = {1}, uint8 low = {0}, uint8 high = {5}> {
        a = DequantizeLinear(x, scale, low)
        b = Transpose(a)
        y = QuantizeLinear(b, scale, high)
    }""",
)
def quantization_around_a_movement_is_dropped_for_equal_scales(model):
    """It is right where the zero points are equal too."""
    movements = ("Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Slice", "Gather")
    for node in nodes(model, "QuantizeLinear"):
        middle = producer(model, node.input[0], *movements, "MaxPool")
        first = middle and producer(model, middle.input[0], "DequantizeLinear")
        if not first:
            continue
        scale = scalar(model, node.input[1])
        old, new = (constant(model, input_at(each, 2)) for each in (first, node))
        have_one_type = old is not None and new is not None and old.dtype == new.dtype
        if scale and scale == scalar(model, first.input[1]) and have_one_type:
            node.input[2] = new_constant(model, node, old.reshape(new.shape))


@rewrite(
    "QuantizeLinear",
    """() => (int8[1] y) <float scale = {1}, int8 point = {0}, float[1] x = {-2}> {
        a = Relu(x)
        y = QuantizeLinear(a, scale, point)
    }""",
)
def relu_is_left_to_quantization_with_a_zero_point_of_0(model):
    """Saturation does Relu's work where the type is unsigned."""
    types = (TensorProto.UINT8, TensorProto.INT8, TensorProto.UINT16, TensorProto.INT16)
    for node in nodes(model, "QuantizeLinear"):
        relu, scale = producer(model, node.input[0], "Relu"), constant(model, node.input[1])
        point = constant(model, node.input[2]) if input_at(node, 2) else np.zeros(())
        if not relu or scale is None or point is None:
            continue
        is_positive = (scale.astype(np.float64) > 0).all()
        if element_type(model, node.output[0]) in types and is_positive and not point.any():
            node.input[0] = relu.input[0]
