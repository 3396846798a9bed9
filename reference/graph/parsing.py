"""An ONNX model as a Case."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from reference.case import Case, CaseError, Graph, GraphNode, Leaf, read_tensor
from reference.dtypes import Array
from reference.graph.model import subject_name
from reference.graph.subject import case_of, with_usual_subject
from reference.registry import OPERATORS
from reference.schema import ONNX_DOMAINS, attribute_value, op_of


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
    graph = with_usual_subject(read_graph(model, feeds))
    nodes = enumerate(node for node in model.graph.node if node.op_type != "Constant")
    marked = (at for at, node in nodes if node.name == subject_name(op_of(node)))
    return case_of(replace(graph, subject=next(marked, graph.subject)))


def read_graph(model: onnx.ModelProto, feeds: Mapping[str, Array]) -> Graph:
    proto = model.graph
    leaves = {each.name: Leaf(read_tensor(each)) for each in proto.initializer}
    for node in proto.node:
        if node.op_type == "Constant" and node.output:
            leaves[node.output[0]] = Leaf(constant_of(node), "constant")
    leaves |= {name: Leaf(np.asarray(array), "feed") for name, array in feeds.items()}
    nodes = tuple(_graph_node(node) for node in proto.node if node.op_type != "Constant")
    read = {name for node in nodes for name in node.inputs}
    is_symbolic = any(
        not dim.HasField("dim_value")
        for each in proto.input
        for dim in each.type.tensor_type.shape.dim
    )
    outputs, opset = tuple(each.name for each in proto.output), opset_of(model.opset_import)
    graph = Graph(opset, nodes, leaves, outputs, symbolic=is_symbolic)
    _check_names(graph)
    return replace(graph, leaves={name: leaf for name, leaf in leaves.items() if name in read})


def _graph_node(node: onnx.NodeProto) -> GraphNode:
    if op_of(node) not in OPERATORS or not node.output:
        raise CaseError(
            f"the model has a {node.op_type} node, which the reference does not know; "
            "for a whole model, use `onnx-parity audit`"
        )
    return GraphNode(op_of(node), tuple(node.input), tuple(node.output), attributes_of(node))


def _check_names(graph: Graph) -> None:
    known = {"", *graph.leaves}
    for node in graph.nodes:
        for name in (each for each in node.inputs if each not in known):
            raise CaseError(f"{name!r} has no value: it must be a feed, initializer or Constant")
        if not known.isdisjoint(node.results):
            raise CaseError(f"an output of {node.op} has the name of another tensor")
        known.update(node.outputs)
    if not graph.outputs or not all(map(graph.producer, graph.outputs)):
        raise CaseError("the model must return what its nodes compute")
