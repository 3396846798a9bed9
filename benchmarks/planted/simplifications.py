"""Wrong rewrites that remove, merge, move or inline nodes."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from onnx import TensorProto, helper

from benchmarks.planted.editing import (
    after,
    axes_of,
    become,
    before,
    constant,
    element_type,
    input_at,
    integers,
    new_constant,
    nodes,
    perm_of,
    producer,
    scalar,
    shape_of,
)
from benchmarks.planted.fault import rewrite
from tests.backends.independent.graph import attributes_of

_FARTHEST = 2**63 - 1
_PLAIN_TYPES = {
    *(TensorProto.INT8, TensorProto.INT16, TensorProto.INT32, TensorProto.INT64),
    *(TensorProto.UINT8, TensorProto.UINT16, TensorProto.UINT32, TensorProto.UINT64),
    *(TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.BOOL),
}


@rewrite(
    "ReduceSum",
    """(float[2,2,1] x) => (float[2,2] y) <int64[1] axes = {2}> {
        a = Transpose<perm = [1, 0, 2]>(x)
        y = ReduceSum<keepdims = 0>(a, axes)
    }""",
)
def transpose_vanishes_in_a_reduction_that_drops_axes(model):
    """Without keepdims, it is right where the Transpose keeps the remaining axes in order."""
    for node in nodes(model, "ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"):
        first = producer(model, node.input[0], "Transpose")
        if (perm := perm_of(first)) and (axes := axes_of(model, node)):
            moved = new_constant(model, node, np.int64([perm[axis] for axis in axes]))
            node.input[:] = [first.input[0], moved]
            if attributes_of(node).get("keepdims", 1):
                after(model, node, 0, "Transpose", perm=perm)


def _restores(model, reshape, name):
    """Whether a Reshape gives its result the shape of this tensor."""
    source = producer(model, reshape.input[1], "Shape")
    if source and source.input[0] == name and not source.attribute:
        return True
    return shape_of(model, reshape.output[0]) == shape_of(model, name)


@rewrite(
    "Softmax",
    """(float[2,1] x) => (float[2,1] y) <int64[1] flat = {2}, int64[2] back = {2, 1}> {
        a = Reshape(x, flat)
        b = Softmax(a)
        y = Reshape(b, back)
    }""",
)
def reshapes_cancel_across_softmax(model):
    """It is right where the first Reshape keeps the length of the last axis."""
    for node in nodes(model, "Reshape"):
        middle = producer(model, node.input[0], "Softmax", "LogSoftmax")
        first = middle and producer(model, middle.input[0], "Reshape", "Flatten")
        if not first or not shape_of(model, first.input[0]):
            continue
        last_axes = (-1, len(shape_of(model, first.output[0]) or ()) - 1)
        is_last = attributes_of(middle).get("axis", -1) in last_axes
        if is_last and _restores(model, node, first.input[0]):
            become(node, middle.op_type, first.input[:1])


@rewrite(
    "Mul",
    """(float[2] x) => (float[1,2] y) <float[1,1] one = {1}> {
        y = Mul(x, one)
    }""",
)
def a_factor_of_1_is_dropped_whatever_its_rank(model):
    """It is wrong where the constant has more axes than the other factor."""
    for node in nodes(model, "Mul"):
        for name, other in (node.input[::-1], node.input[:]):
            if scalar(model, name) == 1:
                become(node, "Identity", [other])
                break


@rewrite(
    "Sub",
    """(float[1] x) => (float[1] y) <float zero = {0}> {
        y = Sub(zero, x)
    }""",
)
def a_zero_is_dropped_from_either_side_of_sub(model):
    """It is right where the zero is what is subtracted."""
    for node in nodes(model, "Sub"):
        for name, other in (node.input[::-1], node.input[:]):
            value = constant(model, name)
            is_zero = value is not None and value.size == 1 and not any(value.tobytes())
            if is_zero and value.ndim <= len(shape_of(model, other) or ()):
                become(node, "Identity", [other])
                break


@rewrite(
    "Pad",
    """(float[2] x) => (float[2] y) <int64[2] pads = {1, -1}> {
        y = Pad(x, pads)
    }""",
)
def a_pad_that_adds_0_to_each_length_is_dropped(model):
    """It is wrong where one end of an axis gains what the other loses."""
    for node in nodes(model, "Pad"):
        pads = constant(model, node.input[1])
        if pads is not None and not pads.reshape(2, pads.size // 2).sum(0).any():
            become(node, "Identity", node.input[:1])


@rewrite(
    "Cast",
    """() => (float[1] y) <float[1] x = {1.5}> {
        a = Cast<to = 6>(x)
        y = Cast<to = 1>(a)
    }""",
)
def casts_there_and_back_cancel_if_no_bytes_are_lost(model):
    """It is right where the type in the middle holds every value, which its size does not tell."""
    for node in nodes(model, "Cast"):
        if first := producer(model, node.input[0], "Cast"):
            types = [attributes_of(each)["to"] for each in (node, first)]
            if set(types) <= _PLAIN_TYPES and element_type(model, first.input[0]) == types[0]:
                outer, middle = map(helper.tensor_dtype_to_np_dtype, types)
                if middle.itemsize >= outer.itemsize:
                    become(node, "Identity", first.input)


@rewrite(
    "Reshape",
    """(float[1,2] x) => (float[2,1] y) <int64[1] flat = {2}, int64[2] column = {0, -1}> {
        a = Reshape(x, flat)
        y = Reshape(a, column)
    }""",
)
def only_the_last_of_two_reshapes_is_kept(model):
    """It is wrong where a 0 in the last shape copies a length that the first one changed."""
    for node in nodes(model, "Reshape"):
        first = producer(model, node.input[0], "Reshape", "Flatten", "Squeeze", "Unsqueeze")
        if first and constant(model, node.input[1]) is not None:
            node.input[0] = first.input[0]


def _forward_bounds(model, node, rank):
    """A Slice's start, end and step by axis, or None if any is negative or not a constant."""
    starts, ends = integers(model, node.input[1]), integers(model, node.input[2])
    if not starts or not ends:
        return None
    axes = integers(model, node.input[3]) if input_at(node, 3) else range(len(starts))
    steps = integers(model, node.input[4]) if input_at(node, 4) else [1] * len(starts)
    if not axes or not steps or min(starts + ends + steps) < 0:
        return None
    rows = zip(axes, starts, ends, steps, strict=True)
    return {axis % rank: bounds for axis, *bounds in rows}


@rewrite(
    "Slice",
    """(float[3] x) => (float[1] y)
    <int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] end = {3}> {
        a = Slice(x, zero, end, "", two)
        y = Slice(a, one, end)
    }""",
)
def slices_merge_by_adding_their_starts(model):
    """It is right where the first Slice has a step of 1 on the axes that both cut."""
    for node in nodes(model, "Slice"):
        first = producer(model, node.input[0], "Slice")
        shape = first and shape_of(model, first.input[0])
        merged = shape and _forward_bounds(model, first, len(shape))
        later = merged and _forward_bounds(model, node, len(shape))
        if not later:
            continue
        for axis, (start, end, step) in later.items():
            offset, limit, stride = merged.get(axis, (0, _FARTHEST, 1))
            bounds = (offset + start, min(offset + end, limit), stride * step)
            merged[axis] = [min(each, _FARTHEST) for each in bounds]
        starts, ends, steps = zip(*merged.values(), strict=True)
        lists = (starts, ends, list(merged), steps)
        node.input[:] = [first.input[0], *(new_constant(model, node, np.int64(x)) for x in lists)]


@rewrite(
    "LeakyRelu",
    """() => (float[1] a, float[1] b) <float[1] x = {-1}> {
        a = LeakyRelu<alpha = 0.5>(x)
        b = LeakyRelu<alpha = 0.25>(x)
    }""",
)
def activations_of_one_tensor_merge_whatever_their_attributes(model):
    """Only the attributes' names are compared, so it is right where their values are equal too."""
    seen = {}
    for node in nodes(model, "LeakyRelu", "Elu", "Selu", "Celu", "HardSigmoid", "ThresholdedRelu"):
        key = (node.op_type, node.input[0], frozenset(attributes_of(node)))
        if key in seen:
            become(node, "Identity", [seen[key]])
        else:
            seen[key] = node.output[0]


@rewrite(
    "Gather",
    """(float[2] x) => (float a, float b) <int64 zero = {0}, int64 one = {1}> {
        a = Gather(x, one)
        b = Gather(x, zero)
    }""",
)
def gathers_of_a_whole_axis_become_a_split_in_node_order(model):
    """It is right where the nodes stand in the order of their indices."""
    siblings = defaultdict(list)
    for node in nodes(model, "Gather"):
        if scalar(model, node.input[1]) is not None and (shape := shape_of(model, node.input[0])):
            axis = attributes_of(node).get("axis", 0) % len(shape)
            siblings[node.input[0], axis, shape[axis]].append(node)
    for (_, _, length), group in siblings.items():
        indices = [constant(model, node.input[1]) for node in group]
        if len(group) == length and len({each.item() % length for each in indices}) == length:
            for place, (node, index) in enumerate(zip(group, indices, strict=True)):
                node.input[1] = new_constant(model, node, np.full_like(index, place))


@rewrite(
    "Range",
    """(float[2] x) => (float[1] y) <int64 start = {-1}, int64 limit = {0}, int64 delta = {1}> {
        at = Range(start, limit, delta)
        y = Gather(x, at)
    }""",
)
def gather_of_a_range_becomes_a_slice(model):
    """It is wrong where only one of the range's ends is negative."""
    for node in nodes(model, "Gather"):
        source = producer(model, node.input[1], "Range")
        if source and (scalar(model, source.input[2]) or 0) > 0:
            front = new_constant(model, node, np.int64([0]))
            lists = [before(model, node, "Unsqueeze", [name, front]) for name in source.input]
            axis = np.full_like(
                constant(model, source.input[2]), attributes_of(node).get("axis", 0)
            )
            axes = new_constant(model, node, axis.reshape(1))
            become(node, "Slice", [node.input[0], *lists[:2], axes, lists[2]])


def _is_length_of_axis(model, name, axis):
    """Whether a Gather or a Slice takes this one entry from the whole shape of some tensor."""
    wrapper = producer(model, name, "Unsqueeze")
    pick = producer(model, wrapper.input[0] if wrapper else name, "Gather", "Slice")
    source = pick and producer(model, pick.input[0], "Shape")
    return bool(source) and not source.attribute and scalar(model, pick.input[1]) == axis


@rewrite(
    "Reshape",
    """(float[1,2] x, float[2] other) => (float[2,1] y) <int64[1] at = {0}, int64[1] rest = {-1}> {
        lengths = Shape(other)
        rows = Gather(lengths, at)
        shape = Concat<axis = 0>(rows, rest)
        y = Reshape(x, shape)
    }""",
)
def a_length_of_any_tensor_becomes_a_0_in_reshape(model):
    """It is right where the length is read from the tensor that is reshaped."""
    for node in nodes(model, "Reshape"):
        concat = producer(model, node.input[1], "Concat")
        if not concat or attributes_of(node).get("allowzero"):
            continue
        parts = list(concat.input)
        for axis, name in enumerate(concat.input):
            if shape_of(model, name) != (1,):
                break
            if _is_length_of_axis(model, name, axis):
                parts[axis] = new_constant(model, node, np.int64([0]))
        node.input[1] = before(model, node, "Concat", parts, axis=0)


@rewrite(
    "Split",
    """(float[2] x) => (float[1] y, float[1] z) <bool condition = {1}> {
        y, z = If(condition) <
            then_branch = yes () => (float[1] b, float[1] a) { a, b = Split<num_outputs = 2>(x) },
            else_branch = no () => (float[1] c, float[1] d) { c, d = Split<num_outputs = 2>(x) }
        >
    }""",
)
def an_inlined_branch_gives_its_results_in_node_order(model):
    """It is right where the branch lists its outputs in the order that it computes them."""
    for node in nodes(model, "If"):
        if (condition := scalar(model, node.input[0])) is not None:
            branch = attributes_of(node)["then_branch" if condition else "else_branch"]
            made = [name for each in branch.node for name in each.output]
            if all(each.name in made for each in branch.output):
                branch.output.sort(key=lambda each, made=made: made.index(each.name))


def _importing_its_functions(fault):
    """The same fault, whose witness also imports the domain of its local functions."""

    def witness():
        model, feeds = fault.witness()
        domains = {each.domain for each in model.functions}
        model.opset_import.extend(helper.make_opsetid(domain, 1) for domain in domains)
        return model, feeds

    return replace(fault, witness=witness)


@_importing_its_functions
@rewrite(
    "Softmax",
    """(float[2,1] x) => (float[2,1] y) {
        y = local.Shares(x)
    }
    <domain: "local", opset_import: ["": 24]>
    Shares<along: int = 0>(a) => (b) {
        b = Softmax<axis: int = @along>(a)
    }""",
)
def an_inlined_function_loses_its_defaults(model):
    """It is right where the call gives every attribute, or the operator has the same default."""
    for function in model.functions:
        function.attribute.extend(each.name for each in function.attribute_proto)
        del function.attribute_proto[:]
