"""The table of operators, and running a model node by node."""

import inspect
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from onnx import AttributeProto, helper, numpy_helper

from . import (
    elements,
    floats,
    indexing,
    integer,
    layers,
    movement,
    order,
    padding,
    sampling,
)
from .layout import require

OPS = {
    "Pad": padding.pad,
    "GridSample": sampling.grid_sample,
    "Slice": movement.slice_,
    "Concat": movement.concat,
    "Split": movement.split,
    "Tile": movement.tile,
    "Expand": movement.expand,
    "Transpose": movement.transpose,
    "Trilu": movement.trilu,
    "DepthToSpace": movement.depth_to_space,
    "SpaceToDepth": movement.space_to_depth,
    "ReverseSequence": movement.reverse_sequence,
    "Gather": indexing.gather,
    "GatherElements": indexing.gather_elements,
    "GatherND": indexing.gather_nd,
    "ScatterElements": indexing.scatter_elements,
    "ScatterND": indexing.scatter_nd,
    "Where": indexing.where,
    "OneHot": indexing.one_hot,
    "NonZero": indexing.non_zero,
    "Compress": indexing.compress,
    "BitwiseAnd": integer.bitwise_and,
    "BitwiseOr": integer.bitwise_or,
    "BitwiseXor": integer.bitwise_xor,
    "BitwiseNot": integer.bitwise_not,
    "BitShift": integer.bit_shift,
    "Min": order.minimum,
    "Max": order.maximum,
    "Clip": order.clip,
    "ReduceMin": order.reduce_min,
    "ReduceMax": order.reduce_max,
    "ArgMin": order.arg_min,
    "ArgMax": order.arg_max,
    "TopK": order.top_k,
    "Add": floats.add,
    "Exp": floats.exp,
    "Softmax": floats.softmax,
    "LayerNormalization": floats.layer_normalization,
    "MatMul": floats.mat_mul,
    "Conv": floats.conv,
    **layers.OPS,
    **elements.OPS,
}


@dataclass(frozen=True)
class _Scope:
    """What a node can see. `attributes` are those of the call of the function that it is in."""

    values: dict
    attributes: dict
    opset: int | None
    functions: dict
    replacements: dict


def _value_of(attribute):
    value = helper.get_attribute_value(attribute)
    return value.decode() if isinstance(value, bytes) else value


def attributes_of(node):
    return {each.name: _value_of(each) for each in node.attribute}


def _resolved(attributes, scope):
    """A reference to nothing is left out, and a graph becomes a function that runs it here."""
    resolved = {}
    for each in attributes:
        if each.ref_attr_name:
            if each.ref_attr_name in scope.attributes:
                resolved[each.name] = scope.attributes[each.ref_attr_name]
        elif each.type == AttributeProto.GRAPH:
            resolved[each.name] = partial(_run_graph, each.g, {}, scope)
        else:
            resolved[each.name] = _value_of(each)
    return resolved


def _opset(owner):
    versions = (each.version for each in owner.opset_import if each.domain in ("", "ai.onnx"))
    return next(versions, None)


def _context(opset, node, function):
    """What an operator needs to know besides its inputs and attributes, if it has a parameter for
    it: the opset, and how many outputs the node has, omitted ones in between included."""
    known, wanted = {"outputs": len(node.output), "opset": opset}, _parameters(node.op_type)
    return {
        name: value for name, value in known.items() if name in wanted and _takes(function, name)
    }


def _takes(function, name):
    """A replacement may do without a parameter that the right kernel has."""
    parameters = inspect.signature(function).parameters.values()
    return any(each.name == name or each.kind is each.VAR_KEYWORD for each in parameters)


@cache
def _parameters(op):
    function = OPS[op]
    return () if isinstance(function, np.ufunc) else inspect.signature(function).parameters


def _run_if(condition, then_branch, else_branch):
    require(condition.dtype == bool and condition.size == 1, "expected one Boolean")
    return then_branch() if condition.item() else else_branch()


def _run_function(function, inputs, attributes, caller):
    """The body sees only its own inputs, and those that the call omits are None."""
    require(len(inputs) <= len(function.input), "too many inputs")
    scope = replace(
        caller,
        values=dict.fromkeys(function.input) | dict(zip(function.input, inputs, strict=False)),
        attributes=_resolved(function.attribute_proto, caller) | attributes,
        opset=_opset(function),
    )
    _run_nodes(function.node, scope)
    return [scope.values[name] for name in function.output]


def _run_node(node, scope):
    inputs = [scope.values[name] if name else None for name in node.input]
    attributes = _resolved(node.attribute, scope)
    if local := scope.functions.get((node.domain, node.op_type, node.overload)):
        return _run_function(local, inputs, attributes, scope)[: len(node.output)]
    if node.op_type == "If":
        return _run_if(*inputs, **attributes)
    function = scope.replacements.get(node.op_type) or OPS.get(node.op_type)
    if function is None:
        raise NotImplementedError(node.op_type)
    result = function(*inputs, **attributes, **_context(scope.opset, node, function))
    return map(np.asarray, result if isinstance(result, tuple) else [result])


def _run_nodes(nodes, scope):
    for node in nodes:
        scope.values.update(zip(node.output, _run_node(node, scope), strict=True))


def _run_graph(graph, feeds, outer):
    initial = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    scope = replace(outer, values=outer.values | initial | feeds)
    _run_nodes(graph.node, scope)
    return [scope.values[each.name] for each in graph.output]


@np.errstate(all="ignore")
def run(model, feeds, **replacements):
    """`replacements` are functions to use in place of those of OPS, at any depth."""
    functions = {(each.domain, each.name, each.overload): each for each in model.functions}
    return _run_graph(model.graph, feeds, _Scope({}, {}, _opset(model), functions, replacements))
