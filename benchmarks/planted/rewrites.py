"""Wrong rewrites that an optimiser applies to a model before it runs."""

import numpy as np
from onnx import numpy_helper

from benchmarks.planted.editing import (
    after,
    before,
    constant,
    consumers,
    depends_on,
    element_type,
    input_at,
    nodes,
    perm_of,
    producer,
    set_attribute,
)
from benchmarks.planted.fault import rewrite
from tests.backends.independent.graph import attributes_of


@rewrite(
    "GridSample",
    """(float[1,2,2,2] x) => (float[1,2,2,2] y)
    <float[1,2,2,2] grid = {1, -1, 1, -1, -1, 1, -1, 1}> {
        a = Transpose<perm = [0, 3, 1, 2]>(x)
        b = GridSample<mode = "nearest", align_corners = 1>(a, grid)
        y = Transpose<perm = [0, 2, 3, 1]>(b)
    }""",
)
def transposes_cancel_across_grid_sample(model):
    """As they would across an elementwise operator."""
    for node in nodes(model, "GridSample"):
        first = producer(model, node.input[0], "Transpose")
        for last in consumers(model, node.output[0]):
            if perm_of(first) and perm_of(last) == np.argsort(perm_of(first)).tolist():
                node.input[0] = first.input[0]
                set_attribute(last, "perm", sorted(perm_of(last)))


@rewrite(
    "Split",
    """(float[2,2,2] x) => (float[2,2,1] y, float[1,2,2] c) {
        a = Transpose<perm = [1, 2, 0]>(x)
        b, c = Split<axis = 0, num_outputs = 2>(a)
        y = Transpose<perm = [2, 1, 0]>(b)
    }""",
)
def transpose_sinks_below_split_with_the_inverse_axis(model):
    """It is right for every permutation that is its own inverse."""
    for node in nodes(model, "Split"):
        first = producer(model, node.input[0], "Transpose")
        if perm := perm_of(first):
            node.input[0] = first.input[0]
            set_attribute(node, "axis", perm.index(attributes_of(node).get("axis", 0) % len(perm)))
            for position in range(len(node.output)):
                after(model, node, position, "Transpose", perm=perm)


@rewrite(
    "Clip",
    """(float[3] x) => (float[3] y) <float high = {1}, float low = {2}> {
        a = Clip(x, "", high)
        y = Clip(a, low)
    }""",
)
def clips_merge_into_their_intersection(model):
    """It is right unless the second range lies above the first."""
    for node in nodes(model, "Clip"):
        if first := producer(model, node.input[0], "Clip"):
            bounds = []
            for position, op in ((1, "Max"), (2, "Min")):
                given = [name for each in (first, node) if (name := input_at(each, position))]
                bounds.append(before(model, node, op, given) if given else "")
            node.input[:] = [first.input[0], *bounds]


@rewrite(
    "Concat",
    """(float[2] x) => (float[4] y) {
        y = Concat<axis = 0>(x, x)
    }""",
)
def concat_loses_a_tensor_used_twice(model):
    """Each input is built in its place in the output, so an input read before is left out."""
    read = set()
    for node in model.graph.node:
        unread = [name for name in dict.fromkeys(node.input) if name not in read]
        read.update(node.input)
        if node.op_type == "Concat" and unread:
            node.input[:] = unread


@rewrite(
    "Gather",
    """(float[3] x) => (float[2] a, float[2] y) <int64[2] at = {2, 0}, float high = {2}> {
        a = Gather(x, at)
        y = Clip(a, "", high)
    }""",
)
def gather_is_fused_though_it_is_an_output(model):
    """The graph's output then holds what the consumer made of it."""
    for node in nodes(model, "Gather"):
        readers = consumers(model, node.output[0])
        for output in model.graph.output:
            if output.name == node.output[0] and len(readers) == 1:
                output.name = readers[0].output[0]


@rewrite(
    "Slice",
    """(float[3] x) => (float[2] y) <int64[1] zero = {0}, int64[1] one = {1}> {
        shape = Shape(x)
        ends = Sub(shape, one)
        y = Slice(x, zero, ends)
    }""",
)
def slice_ends_from_shape_mean_the_end(model):
    for node in nodes(model, "Slice"):
        if depends_on(model, node.input[2], "Shape"):
            count = before(model, node, "Shape", [node.input[2]])
            far = numpy_helper.from_array(np.int64([2**63 - 1]))
            node.input[2] = before(model, node, "ConstantOfShape", [count], value=far)


@rewrite(
    "Max",
    """(uint8[2] x) => (float[2] y) <float low = {-1}> {
        a = Cast<to = 1>(x)
        y = Max(a, low)
    }""",
)
def cast_sinks_below_max(model):
    """The other inputs are cast to the narrower type, which may not hold them."""
    for node in nodes(model, "Max"):
        cast = producer(model, node.input[0], "Cast")
        if cast and (source := element_type(model, cast.input[0])):
            others = [before(model, node, "Cast", [name], to=source) for name in node.input[1:]]
            node.input[:] = [cast.input[0], *others]
            after(model, node, 0, "Cast", **attributes_of(cast))


@rewrite(
    "Trilu",
    """(uint8[2,2] x) => (float[2,2] y) <float scale = {0.5}, uint8 point = {1}> {
        a = DequantizeLinear(x, scale, point)
        y = Trilu(a)
    }""",
)
def dequantize_sinks_below_trilu(model):
    """Trilu then fills with the integer 0 and not with the zero point."""
    for node in nodes(model, "Trilu"):
        if first := producer(model, node.input[0], "DequantizeLinear"):
            node.input[0] = first.input[0]
            after(model, node, 0, "DequantizeLinear", first.input[1:], **attributes_of(first))


def _absorb_pad(model, node):
    """Moves a Pad with zeros on the spatial axes into the `pads` of the node that reads it."""
    pad = producer(model, node.input[0], "Pad")
    if not pad or input_at(pad, 3) or attributes_of(pad).get("mode", "constant") != "constant":
        return False
    pads = constant(model, pad.input[1])
    fill = constant(model, pad.input[2]) if input_at(pad, 2) else 0
    if pads is None or fill != 0 or (pads < 0).any() or pads.reshape(2, -1)[:, :2].any():
        return False
    spatial = pads.reshape(2, -1)[:, 2:].ravel()
    set_attribute(node, "pads", (spatial + attributes_of(node).get("pads", 0)).tolist())
    node.input[0] = pad.input[0]
    return True


@rewrite(
    "Pad",
    """(float[1,1,3] x) => (float[1,1,3] y)
    <int64[6] pads = {0, 0, 1, 0, 0, 0}, float[1,1,2] w = {1, 2}> {
        a = Pad(x, pads)
        y = Conv<auto_pad = "VALID">(a, w)
    }""",
)
def pad_fuses_into_conv_with_auto_pad(model):
    """With auto_pad, Conv does not read `pads`."""
    for node in nodes(model, "Conv"):
        _absorb_pad(model, node)


@rewrite(
    "Pad",
    """(float[1,1,2] x) => (float[1,1,2] y) <int64[6] pads = {0, 0, 0, 0, 0, 1}> {
        a = Pad(x, pads)
        y = AveragePool<kernel_shape = [2], strides = [2], ceil_mode = 1>(a)
    }""",
)
def pad_fuses_into_a_pool_with_ceil_mode(model):
    """With ceil_mode, a window that starts in the pool's own padding is dropped."""
    for node in nodes(model, "AveragePool"):
        settings = attributes_of(node)
        counts_pads = settings.get("count_include_pad") or not any(settings.get("pads", ()))
        is_explicit = settings.get("auto_pad", "NOTSET") == "NOTSET"
        if counts_pads and is_explicit and _absorb_pad(model, node):
            set_attribute(node, "count_include_pad", 1)
