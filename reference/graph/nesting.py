"""Moving the nodes of a model that have a block into an If or a local function."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
import onnx
from onnx import AttributeProto, NodeProto, helper, numpy_helper

from reference.case import Branch, Call, Graph
from reference.dtypes import Array, onnx_code, zeros

DOMAIN = "local"
# Functions have had default attributes since this version.
_IR_WITH_DEFAULTS = 9


def fed_conditions(graph: Graph) -> dict[str, Array]:
    branches = (node.block for node in graph.nodes if isinstance(node.block, Branch))
    return {_condition(each): np.array(each.condition) for each in branches if each.is_fed}


def _condition(branch: Branch) -> str:
    return (
        f"{'fed' if branch.is_fed else 'constant'}_{str(branch.condition).lower()}{branch.number}"
    )


def nest(model: onnx.ModelProto, graph: Graph, tensors: Mapping[str, Array]) -> None:
    """The model has a Constant node for some leaves, and then the nodes of `graph`.

    A Constant moves into the block that alone reads it.
    """
    protos, count = list(model.graph.node), len(graph.nodes)
    constants, own = protos[:-count], protos[-count:]
    outer = []
    for block, places in groupby(range(count), lambda at: graph.nodes[at].block):
        inner = [own[at] for at in places]
        if block is None:
            outer += inner
            continue
        outside = [*graph.outputs, *(x for node in own if node not in inner for x in node.input)]
        made = [name for node in inner for name in node.output if name]
        results = [name for name in dict.fromkeys(outside) if name in made] or made
        private = {name for node in inner for name in node.input} - {*outside}
        inner = [node for node in constants if node.output[0] in private] + inner
        constants = [node for node in constants if node not in inner]
        if isinstance(block, Branch):
            outer.append(_if(model, block, inner, {name: tensors[name] for name in results}))
        else:
            outer.append(_call(model, block, inner, results))
    del model.graph.node[:]
    model.graph.node.extend([*constants, *outer])


def _renamed(nodes: Sequence[NodeProto], names: Mapping[str, str]) -> list[NodeProto]:
    copies = [NodeProto.FromString(each.SerializeToString()) for each in nodes]
    for node in copies:
        for listed in (node.input, node.output):
            listed[:] = [names.get(name, name) for name in listed]
    return copies


def _if(
    model: onnx.ModelProto, branch: Branch, nodes: Sequence[NodeProto], results: Mapping[str, Array]
) -> NodeProto:
    """The branch that is not taken returns other values. All branches use the same names."""
    made = (name for node in nodes for name in node.output if name)
    names = {name: f"inner{number}" for number, name in enumerate(made)}
    outputs, decoys = [], []
    for name, array in results.items():
        declared = helper.make_tensor_value_info(
            names[name], onnx_code(array.dtype), [None] * array.ndim
        )
        outputs.append(declared)
        value = numpy_helper.from_array(zeros(array.shape, array.dtype))
        decoys.append(helper.make_node("Constant", [], [names[name]], value=value))
    taken = helper.make_graph(_renamed(nodes, names), "taken", [], outputs)
    other = helper.make_graph(decoys, "other", [], outputs)
    name, proto = _condition(branch), model.graph
    if name not in [x.name for x in proto.input] + [x.name for x in proto.initializer]:
        if branch.is_fed:
            proto.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.BOOL, []))
        else:
            proto.initializer.append(numpy_helper.from_array(np.array(branch.condition), name))
    first, second = (taken, other) if branch.condition else (other, taken)
    return helper.make_node("If", [name], list(results), then_branch=first, else_branch=second)


def _call(
    model: onnx.ModelProto, call: Call, nodes: Sequence[NodeProto], results: Sequence[str]
) -> NodeProto:
    """Blocks with the same body call one function. Its tensors are named as others are outside."""
    made = [name for node in nodes for name in node.output if name]
    read = dict.fromkeys(x for node in nodes for x in node.input if x and x not in made)
    names = {name: f"t{number}" for number, name in enumerate([*read, *made], 1)}
    body, values = _renamed(nodes, names), []
    for number, node in enumerate(body):
        node.name = f"inner{number}"
        for attribute in node.attribute if call.attributes != "inside" else ():
            values.append(_lifted(attribute, f"{attribute.name}{number}"))
    inputs, outputs = ([names[name] for name in each] for each in (read, results))
    has_it = (f for f in model.functions if (list(f.node), list(f.output)) == (body, outputs))
    if (function := next(has_it, None)) is None:
        imports = [each for each in model.opset_import if each.domain != DOMAIN]
        if not model.functions:
            model.opset_import.add(domain=DOMAIN, version=1)
        name = f"Function{len(model.functions)}"
        function = helper.make_function(DOMAIN, name, inputs, outputs, body, imports)
        if model.ir_version < _IR_WITH_DEFAULTS:
            function.attribute.extend(each.name for each in values)
        else:
            defaults = values if call.attributes == "default" else map(_another, values)
            function.attribute_proto.extend(defaults)
        model.functions.append(function)
    node = helper.make_node(function.name, list(read), results, domain=DOMAIN)
    is_passed = call.attributes == "passed"
    node.attribute.extend(x for x in values if is_passed or x not in function.attribute_proto)
    return node


def _lifted(attribute: AttributeProto, name: str) -> AttributeProto:
    """Turn the attribute into a reference to the function's own, and return that one."""
    value = AttributeProto.FromString(attribute.SerializeToString())
    attribute.CopyFrom(AttributeProto(name=value.name, type=value.type, ref_attr_name=name))
    value.name = name
    return value


def _another(attribute: AttributeProto) -> AttributeProto:
    """A default that the call overrides. It is another value wherever that is easy to make."""
    other = AttributeProto.FromString(attribute.SerializeToString())
    if other.type == AttributeProto.INT:
        other.i = int(not other.i)
    elif other.type == AttributeProto.FLOAT:
        other.f += 1
    other.ints.reverse()
    return other
