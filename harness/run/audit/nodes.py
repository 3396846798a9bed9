"""The nodes of a model that can be audited, and what is known of their inputs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from harness.run.audit import loading
from reference.case import MAX_RANK, OPSETS, Source
from reference.dtypes import Array, DType
from reference.ops import DEFAULT_OPERATORS
from reference.parsing import ONNX_DOMAINS, attributes_of, opset_of
from reference.schema import exists, schema
from reports.record.files import reading


@dataclass(frozen=True, eq=False)
class Operand:
    """None stands for what is unknown: a type, a rank, one axis' length, or the value."""

    dtype: DType | None = None
    shape: tuple[int | None, ...] | None = None
    value: Array | None = None
    source: Source = "feed"


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    op: str
    opset: int
    attributes: Mapping[str, Any]
    operands: tuple[Operand | None, ...]
    is_open: bool = False

    @property
    def obstacle(self) -> str:
        """Why it cannot be tested, if it cannot."""
        known = {schema(self.op, each).version for each in OPSETS}
        if exists(self.op, self.opset) and schema(self.op, self.opset).version not in known:
            return (
                f"{self.op} at opset {self.opset} is another version than those of opsets "
                f"{OPSETS[0]}-{OPSETS[-1]}; export or convert the model to one of them"
            )
        if any(each and len(each.shape or ()) > MAX_RANK for each in self.operands):
            return f"its rank is past the limit of {MAX_RANK}"
        if self.is_open:
            return "its attributes come from a function's caller, and the call was not resolved"
        return ""


def find_nodes(path: Path) -> list[Node]:
    model = loading.load(path)
    with reading(f"the model {path}", "check it with onnx.checker"):
        opset = opset_of(model.opset_import)
        nodes = list(_walk(model.graph, opset, {}))
        for function in model.functions:
            has_onnx = any(each.domain in ONNX_DOMAINS for each in function.opset_import)
            nodes += _walk(function, opset_of(function.opset_import) if has_onnx else opset, {})
        return nodes


def _operand(value: onnx.ValueInfoProto) -> Operand:
    tensor = value.type.tensor_type
    dtype = (
        np.dtype(helper.tensor_dtype_to_np_dtype(tensor.elem_type)) if tensor.elem_type else None
    )
    # Some exporters write -1 for an axis that is free.
    lengths = (
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else None
        for d in tensor.shape.dim
    )
    return Operand(dtype, tuple(lengths) if tensor.HasField("shape") else None)


def _walk(
    scope: onnx.GraphProto | onnx.FunctionProto, opset: int, outer: Mapping[str, Operand]
) -> Iterator[Node]:
    known = dict(outer)
    from_nodes = loading.constant_nodes(scope)
    constants = from_nodes
    if isinstance(scope, onnx.GraphProto):
        known |= {v.name: _operand(v) for v in (*scope.output, *scope.value_info, *scope.input)}
        constants = loading.constants_of(scope)
    for name, value in constants.items():
        source: Source = "constant" if name in from_nodes else "initializer"
        known[name] = Operand(value.dtype, value.shape, value, source)
    for node in scope.node:
        if node.op_type in DEFAULT_OPERATORS and node.domain in ONNX_DOMAINS:
            is_open = any(each.ref_attr_name for each in node.attribute)
            operands = tuple(known.get(name, Operand()) if name else None for name in node.input)
            attributes = {} if is_open else attributes_of(node)
            yield Node(node.name, node.op_type, opset, attributes, operands, is_open)
        for _, graph in loading.subgraphs(node):
            yield from _walk(graph, opset, known)
