"""Reading and editing a graph, for the planted rewrites."""

import onnx
from onnx import helper, numpy_helper

from tests.backends.independent import OPS
from tests.backends.independent.graph import attributes_of


def nodes(model, *ops):
    return [node for node in model.graph.node if node.op_type in ops]


def producer(model, name, *ops):
    """The node that makes this tensor, if it is one of `ops`, or any node if none is given."""
    among = nodes(model, *ops) if ops else model.graph.node
    return next((node for node in among if name and name in node.output), None)


def consumers(model, name):
    return [node for node in model.graph.node if name in node.input]


def input_at(node, position):
    return node.input[position] if position < len(node.input) else ""


def constant(model, name):
    """The tensor's value, or None if it is not known before the model runs."""
    if node := producer(model, name, "Constant"):
        return OPS["Constant"](**attributes_of(node))
    found = (each for each in model.graph.initializer if each.name == name)
    return next(map(numpy_helper.to_array, found), None)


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


def perm_of(transpose):
    return attributes_of(transpose).get("perm") if transpose else None


def set_attribute(node, name, value):
    kept = [each for each in node.attribute if each.name != name]
    del node.attribute[:]
    node.attribute.extend([*kept, helper.make_attribute(name, value)])


def _place(model, node):
    return next(n for n, each in enumerate(model.graph.node) if each.output == node.output)


def before(model, node, op, inputs, **attributes):
    """Adds a node in front of `node`, and returns the name of its output."""
    name = f"planted{len(model.graph.node)}"
    model.graph.node.insert(_place(model, node), helper.make_node(op, inputs, [name], **attributes))
    return name


def after(model, node, position, op, further_inputs=(), **attributes):
    """Passes one output of `node` through a new node, which takes over that output's name."""
    name, inner = node.output[position], f"planted{len(model.graph.node)}"
    node.output[position] = inner
    added = helper.make_node(op, [inner, *further_inputs], [name], **attributes)
    model.graph.node.insert(_place(model, node) + 1, added)
