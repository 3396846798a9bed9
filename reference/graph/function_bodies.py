"""An operator as ONNX itself spells it out, in the function body of its schema."""

from dataclasses import replace
from typing import Any

from onnx import defs, helper

from reference.case import Case, CaseError, Graph
from reference.dtypes import Array, onnx_code
from reference.graph.model import to_model
from reference.graph.nesting import DOMAIN
from reference.graph.parsing import read_graph


def has_body(op: str) -> bool:
    return bool(_versions(defs.get_schema(op)))


def _versions(schema: Any) -> list[int]:
    return [*schema.function_opset_versions, *schema.context_dependent_function_opset_versions]


def _type_of(array: Array | None) -> bytes:
    if array is None:
        return b""
    return helper.make_tensor_type_proto(onnx_code(array.dtype), array.shape).SerializeToString()


def body_of(node: Case) -> Graph:
    """It depends on the installed onnx. Raises CaseError if that has none at the node's opset."""
    model, feeds = to_model(node)
    call = model.graph.node[-1]
    schema: Any = defs.get_schema(node.op, node.opset)
    if not (versions := [each for each in _versions(schema) if each <= node.opset]):
        raise CaseError(f"{node.op} has no function body at opset {node.opset}")
    if schema.has_function:
        body = schema.get_function_with_opset_version(max(versions))
    else:
        context = (call.SerializeToString(), list(map(_type_of, node.inputs)))
        body = schema.get_context_dependent_function_with_opset_version(max(versions), *context)
    function = model.functions.add()
    function.ParseFromString(body)
    function.name, function.domain, call.domain = node.op, DOMAIN, DOMAIN
    del function.opset_import[:]  # The nodes stand in the model itself, at its opset.
    defaults = (each.default_value for each in schema.attributes.values())
    function.attribute_proto.extend(each for each in defaults if each.name)
    graph = read_graph(model, feeds)
    return replace(graph, nodes=tuple(replace(each, block=None) for each in graph.nodes))
