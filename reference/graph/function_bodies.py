"""An operator as ONNX itself spells it out, in the function body of its schema."""

from collections.abc import Callable, Sequence
from typing import Any

import onnx
from onnx import defs, helper

from reference.case import CaseError
from reference.dtypes import Array, onnx_code


def has_body(op: str) -> bool:
    return bool(defs.has(op) and _versions(defs.get_schema(op)))


def _versions(schema: Any) -> list[int]:
    return [*schema.function_opset_versions, *schema.context_dependent_function_opset_versions]


def _type_of(array: Array | None) -> bytes:
    if array is None:
        return b""
    return helper.make_tensor_type_proto(onnx_code(array.dtype), array.shape).SerializeToString()


def function_of(
    node: onnx.NodeProto, opset: int, inputs: Callable[[], Sequence[Array | None]]
) -> onnx.FunctionProto:
    """It depends on the installed onnx. Raises CaseError if that has none at this opset.

    Only some bodies need the node's `inputs`, for their types.
    """
    schema: Any = defs.get_schema(node.op_type, opset) if defs.has(node.op_type, opset) else None
    if not (versions := [each for each in _versions(schema) if each <= opset] if schema else []):
        raise CaseError(f"{node.op_type} has no function body at opset {opset}")
    if schema.has_function:
        body = schema.get_function_with_opset_version(max(versions))
    else:
        context = (node.SerializeToString(), list(map(_type_of, inputs())))
        body = schema.get_context_dependent_function_with_opset_version(max(versions), *context)
    function = onnx.FunctionProto.FromString(body)
    del function.opset_import[:]  # The nodes stand in the model itself, at its opset.
    defaults = (each.default_value for each in schema.attributes.values())
    function.attribute_proto.extend(each for each in defaults if each.name)
    return function
