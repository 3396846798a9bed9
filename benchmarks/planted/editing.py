"""Reading and editing a graph, for the planted rewrites."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.backends.independent import OPS
from tests.backends.independent.graph import attributes_of


def nodes(model, *ops):
    return [node for node in model.graph.node if node.op_type in ops and not node.domain]


def producer(model, name, *ops):
    """The node that makes this tensor, if it is one of `ops`, or any node if none is given."""
    among = nodes(model, *ops) if ops else model.graph.node
    return next((node for node in among if name and name in node.output), None)


def consumers(model, name):
    return [node for node in model.graph.node if name in node.input]


def operands(model, node, *ops):
    """Each of two inputs that one of `ops` makes, as that node and the name of the other input."""
    for name, other in (node.input, node.input[::-1]):
        if found := producer(model, name, *ops):
            yield found, other


def _reads(node):
    """The tensors that a node reads, and those that its branches do."""
    names = set(node.input)
    for attribute in node.attribute:
        names.update(each.name for each in attribute.g.output)
        names.update(*map(_reads, attribute.g.node))
    return names


def is_output(model, name):
    return any(each.name == name for each in model.graph.output)


def is_enclosed(model, inner, last):
    """Whether only they themselves and `last` need what the `inner` nodes make."""
    made = {name for node in inner for name in node.output if name}
    others = [node for node in model.graph.node if node not in (*inner, last)]
    is_read = any(made & _reads(node) for node in others)
    return not is_read and not any(is_output(model, name) for name in made)


def input_at(node, position):
    return node.input[position] if position < len(node.input) else ""


def constant(model, name):
    """The tensor's value, or None if it is not known before the model runs."""
    if any(each.name == name for each in model.graph.input):
        return None
    if node := producer(model, name, "Constant"):
        return OPS["Constant"](**attributes_of(node))
    found = (each for each in model.graph.initializer if each.name == name)
    return next(map(numpy_helper.to_array, found), None)


def scalar(model, name):
    """The number in a constant of one element, whatever its rank, or None."""
    value = constant(model, name)
    return float(value.item()) if value is not None and value.size == 1 else None


def integers(model, name):
    """The elements of a constant as a list, or None."""
    value = constant(model, name)
    return None if value is None else value.ravel().tolist()


def depends_on(model, name, op):
    node = producer(model, name)
    return node is not None and (
        node.op_type == op or any(depends_on(model, each, op) for each in node.input)
    )


def element_type(model, name):
    graph = onnx.shape_inference.infer_shapes(model).graph
    declared = (*graph.input, *graph.value_info, *graph.output)
    types = {each.name: each.type.tensor_type.elem_type for each in declared}
    return (types | {each.name: each.data_type for each in graph.initializer}).get(name)


def _length(dim):
    return dim.dim_value if dim.HasField("dim_value") else dim.dim_param or object()


def shape_of(model, name):
    """None if the rank is unknown. A length is a number, a symbol, or equal to no other."""
    if (value := constant(model, name)) is not None:
        return value.shape
    graph = onnx.shape_inference.infer_shapes(model).graph
    for each in (*graph.input, *graph.value_info, *graph.output):
        if each.name == name and each.type.tensor_type.HasField("shape"):
            return tuple(map(_length, each.type.tensor_type.shape.dim))
    return None


def axes_of(model, reduction):
    """A reduction's axes, in order and counted from the front, or None if unknown or not given."""
    axes = integers(model, input_at(reduction, 1))
    shape = axes and shape_of(model, reduction.input[0])
    return sorted({axis % len(shape) for axis in axes}) if shape else None


def perm_of(transpose):
    return attributes_of(transpose).get("perm") if transpose else None


def set_attribute(node, name, value):
    kept = [each for each in node.attribute if each.name != name]
    del node.attribute[:]
    node.attribute.extend([*kept, helper.make_attribute(name, value)])


def become(node, op, inputs, **attributes):
    """Turns `node` into another one with the same outputs."""
    node.CopyFrom(helper.make_node(op, inputs, node.output, **attributes))


def _place(model, node):
    return next(n for n, each in enumerate(model.graph.node) if each.output == node.output)


def before(model, node, op, inputs, **attributes):
    """Adds a node in front of `node`, and returns the name of its output."""
    name = f"planted{len(model.graph.node)}"
    model.graph.node.insert(_place(model, node), helper.make_node(op, inputs, [name], **attributes))
    return name


def new_constant(model, node, value):
    """Adds a Constant in front of `node`, and returns its name."""
    return before(model, node, "Constant", [], value=numpy_helper.from_array(np.asarray(value)))


def after(model, node, position, op, further_inputs=(), **attributes):
    """Passes one output of `node` through a new node, which takes over that output's name."""
    name, inner = node.output[position], f"planted{len(model.graph.node)}"
    node.output[position] = inner
    added = helper.make_node(op, [inner, *further_inputs], [name], **attributes)
    model.graph.node.insert(_place(model, node) + 1, added)
