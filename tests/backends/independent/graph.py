"""The table of operators, and running a model node by node."""

import inspect
from functools import cache

import numpy as np
from onnx import helper, numpy_helper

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


def attributes_of(node):
    raw = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    return {k: v.decode() if isinstance(v, bytes) else v for k, v in raw.items()}


def _context(model, node, function):
    """What an operator needs to know besides its inputs and attributes, if it has a parameter for
    it: the opset, and how many outputs the node has, omitted ones in between included."""
    opset = next(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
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


@np.errstate(all="ignore")
def run(model, feeds, **replacements):
    """`replacements` are functions to use in place of those of OPS."""
    values = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer} | feeds
    for node in model.graph.node:
        function = replacements.get(node.op_type) or OPS.get(node.op_type)
        if function is None:
            raise NotImplementedError(node.op_type)
        inputs = [values[name] if name else None for name in node.input]
        result = function(*inputs, **attributes_of(node), **_context(model, node, function))
        results = result if isinstance(result, tuple) else [result]
        values.update(zip(node.output, map(np.asarray, results), strict=True))
    return [values[each.name] for each in model.graph.output]
