"""An ONNX model as a Case."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from reference.case import Case, CaseError, Neighbour, check_limits
from reference.chain import Chain, Leaf
from reference.dtypes import Array
from reference.model import subject_name
from reference.neighbours import is_known
from reference.schema import attribute_value
from reference.subject import case_of, with_usual_subject

ONNX_DOMAINS = ("", "ai.onnx")


def read_tensor(tensor: onnx.TensorProto) -> Array:
    """A tensor's values. It must hold them itself, and be within the limits."""
    what = f"tensor {tensor.name!r}"
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        raise CaseError(f"{what} keeps its data in another file; save it inline")
    check_limits(tensor.dims, what)
    try:
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError) as error:
        raise CaseError(f"{what} is damaged: {error}") from error


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: attribute_value(each) for each in node.attribute}


def constant_of(node: onnx.NodeProto) -> Array:
    """The value of a Constant node, in any of its spellings."""
    for name, value in attributes_of(node).items():
        if name == "value":
            return read_tensor(value)
        if name in ("value_int", "value_ints"):
            return np.array(value, np.int64)
        if name in ("value_float", "value_floats"):
            return np.array(value, np.float32)
        if name == "value_string":
            return np.array(value, object)
    raise CaseError(f"the Constant node {node.name!r} has no dense value")


def opset_of(imports: Sequence[onnx.OperatorSetIdProto]) -> int:
    for each in imports:
        if each.domain in ONNX_DOMAINS:
            return each.version
    raise CaseError("the model imports no ONNX opset")


def from_model(model: onnx.ModelProto, feeds: Mapping[str, Array]) -> Case:
    """The case that a model and its feeds stand for. Raises CaseError for any other model."""
    chain = with_usual_subject(read_chain(model, feeds))
    nodes = enumerate(node for node in model.graph.node if node.op_type != "Constant")
    marked = (at for at, n in nodes if n.name == subject_name(n.op_type))
    return case_of(replace(chain, subject=next(marked, chain.subject)))


def read_chain(model: onnx.ModelProto, feeds: Mapping[str, Array]) -> Chain:
    graph = model.graph
    leaves = {each.name: Leaf(read_tensor(each)) for each in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.output:
            leaves[node.output[0]] = Leaf(constant_of(node), "constant")
    leaves |= {name: Leaf(np.asarray(array), "feed") for name, array in feeds.items()}
    nodes = [node for node in graph.node if node.op_type != "Constant"]
    is_symbolic = any(
        not dim.HasField("dim_value")
        for each in graph.input
        for dim in each.type.tensor_type.shape.dim
    )
    outputs = tuple(each.name for each in graph.output)
    opset = opset_of(model.opset_import)
    chain = Chain(opset, tuple(map(_neighbour, nodes)), leaves, outputs, symbolic=is_symbolic)
    _check_names(chain)
    return chain


def _neighbour(node: onnx.NodeProto) -> Neighbour:
    if node.domain not in ONNX_DOMAINS or not is_known(node.op_type) or not node.output:
        raise CaseError(
            f"the model has a {node.op_type} node, which the reference does not know; "
            "for a whole model, use `onnx-parity audit`"
        )
    return Neighbour(node.op_type, tuple(node.input), tuple(node.output), attributes_of(node))


def _check_names(chain: Chain) -> None:
    known = {"", *chain.leaves}
    for node in chain.nodes:
        for name in (each for each in node.inputs if each not in known):
            raise CaseError(f"{name!r} has no value: it must be a feed, initializer or Constant")
        if not known.isdisjoint(filter(None, node.outputs)):
            raise CaseError(f"an output of {node.op} has the name of another tensor")
        known.update(node.outputs)
    if not chain.outputs or not all(map(chain.producer, chain.outputs)):
        raise CaseError("the model must return what its nodes compute")
