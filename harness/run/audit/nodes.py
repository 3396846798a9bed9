"""The nodes of a model that can be audited, and what is known of their inputs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from harness.run.audit import folding, loading
from reference.case import MAX_RANK, CaseError, Source
from reference.dtypes import Array, DType
from reference.neighbours import NEIGHBOURS
from reference.ops import DEFAULT_OPERATORS
from reference.parsing import ONNX_DOMAINS, attributes_of, opset_of
from reference.scope import check_scope
from reports.record.files import reading

_MERGEABLE = (*NEIGHBOURS, "Cast", "QuantizeLinear", "DequantizeLinear")


@dataclass(frozen=True, eq=False)
class Operand:
    """None stands for what is unknown: a type, a rank, one axis' length, or the value."""

    dtype: DType | None = None
    shape: tuple[int | None, ...] | None = None
    value: Array | None = None
    source: Source = "feed"
    is_external: bool = False


@dataclass(frozen=True, eq=False)
class Node:
    """`obstacle` says why it cannot be tested, if it cannot. `neighbours` are the operators next to
    it that an optimiser may merge with it."""

    name: str
    op: str
    opset: int
    attributes: Mapping[str, Any]
    operands: tuple[Operand | None, ...]
    obstacle: str = ""
    neighbours: tuple[str, ...] = ()


def find_nodes(path: Path) -> list[Node]:
    with reading(f"the model {path}", "give a whole .onnx file"):
        model = folding.fold(loading.load(path))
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
    return Operand(dtype, folding.shape_of(value))


def _walk(
    scope: onnx.GraphProto | onnx.FunctionProto, opset: int, outer: Mapping[str, Operand]
) -> Iterator[Node]:
    known = dict(outer)
    from_nodes = loading.constant_nodes(scope)
    constants = from_nodes
    if isinstance(scope, onnx.GraphProto):
        known |= {v.name: _operand(v) for v in (*scope.output, *scope.value_info, *scope.input)}
        constants = loading.constants_of(scope)
    tensors = [(each.name, each) for each in getattr(scope, "initializer", ())]
    tensors += [(node.output[0], a.t) for node in scope.node if node.output for a in node.attribute]
    external = {name for name, each in tensors if each.doc_string == loading.WAS_EXTERNAL}
    for name, value in constants.items():
        source: Source = "constant" if name in from_nodes else "initializer"
        known[name] = Operand(value.dtype, value.shape, value, source, name in external)
    for node in scope.node:
        if node.op_type in DEFAULT_OPERATORS:
            operands = tuple(known.get(name, Operand()) if name else None for name in node.input)
            obstacle = _obstacle(node, opset, operands)
            attributes = {} if obstacle else attributes_of(node)
            near = _neighbours(node, scope.node)
            yield Node(node.name, node.op_type, opset, attributes, operands, obstacle, near)
        for _, graph in loading.subgraphs(node):
            yield from _walk(graph, opset, known)


def _neighbours(node: onnx.NodeProto, nodes: Iterable[onnx.NodeProto]) -> tuple[str, ...]:
    inputs, outputs = set(filter(None, node.input)), set(node.output)
    mergeable = (each for each in nodes if each.op_type in (*_MERGEABLE, node.op_type))
    near = (n for n in mergeable if inputs.intersection(n.output) or outputs.intersection(n.input))
    return tuple(sorted({each.op_type for each in near}))


def _obstacle(node: onnx.NodeProto, opset: int, operands: Iterable[Operand | None]) -> str:
    if node.domain not in ONNX_DOMAINS:
        return f"it is the {node.op_type} of the domain {node.domain}, and not ONNX's"
    if any(each and len(each.shape or ()) > MAX_RANK for each in operands):
        return f"its rank is past the limit of {MAX_RANK}"
    if any(each.ref_attr_name for each in node.attribute):
        return "its attributes come from a function's caller, and the call was not resolved"
    try:
        check_scope(node.op_type, opset)
    except CaseError as error:
        return str(error)
    return ""
