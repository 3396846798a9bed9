"""Opening a model without its weights."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError
from onnx import checker, defs, external_data_helper, helper, inliner, shape_inference

from reference.case import CaseError, read_tensor
from reference.dtypes import Array
from reference.graph.parsing import constant_of, opset_of
from reference.registry import COVERED
from reference.schema import ONNX_DOMAINS, check_known
from reports.record.run import AuditedNode
from reports.render.audit import NOT_TESTED

MOST_CONSTANT = 4096
_MOST_INLINED, _MOST_DEPTH = 100_000, 2_500
ONNX_ERRORS = (RuntimeError, DecodeError, checker.ValidationError, shape_inference.InferenceError)
# Left on the declaration that stands for a large tensor.
WAS_WEIGHT = "onnx-parity: a weight"


def subgraphs(node: onnx.NodeProto) -> Iterator[tuple[str, onnx.GraphProto]]:
    for attribute in node.attribute:
        for graph in [attribute.g] if attribute.HasField("g") else attribute.graphs:
            yield attribute.name, graph


def load(path: Path) -> tuple[onnx.ModelProto, list[AuditedNode]]:
    """The model with its functions inlined and its weights as graph inputs, and the nodes that no
    selection can test. Every node gets a name that says where it is."""
    model = onnx.load_model_from_string(path.read_bytes())
    if not model.HasField("graph") or not (model.graph.node or model.graph.output):
        raise ValueError("it has no graph")
    opset = opset_of(model.opset_import)
    check_known(opset)
    _name_nodes(model.graph, "")
    for function in model.functions:
        _name_nodes(function, f"{function.name}/")
        _align_opset(function, opset)
    _shed_weights(model.graph, path, is_main=True)
    functions = {(each.domain, each.name, each.overload): each for each in model.functions}
    others, called = [], set()
    for node in _expanded(model.graph, functions):
        if (key := (node.domain, node.op_type, node.overload)) in functions:
            called.add(key)
            others.append(_untested(node, "it calls a function, whose nodes are listed"))
        elif node.op_type not in COVERED:
            domain = "" if node.domain in ONNX_DOMAINS else f" of the domain {node.domain}"
            others.append(_untested(node, f"the reference does not cover this operator{domain}"))
    for number, function in reversed(list(enumerate(model.functions))):
        if (function.domain, function.name, function.overload) not in called:
            others += [_untested(n, "its function is never called") for n in _all_nodes(function)]
            del model.functions[number]
    if model.functions:
        # A function that cannot be inlined stays, and is walked without its caller's types.
        with contextlib.suppress(*ONNX_ERRORS):
            model = inliner.inline_local_functions(model)
    return model, others


def _untested(node: onnx.NodeProto, reason: str) -> AuditedNode:
    return AuditedNode(node.name, node.op_type, NOT_TESTED, reason)


def _expanded(
    graph: onnx.GraphProto, functions: Mapping[tuple[str, str, str], onnx.FunctionProto]
) -> Iterator[onnx.NodeProto]:
    """Each node, once for each call that reaches it. Raises CaseError past the limits.

    A call is given its function's default attributes, which onnx's inliner would drop.
    """
    # A node comes with its depth of calls, and with the attributes that its caller gave.
    stack: list[tuple[onnx.NodeProto, int, dict[str, Any]]]
    stack, count, size = [(node, 0, {}) for node in reversed(graph.node)], 0, 0
    while stack:
        node, depth, given = stack.pop()
        yield node
        if function := functions.get((node.domain, node.op_type, node.overload)):
            own = {each.name for each in node.attribute}
            node.attribute.extend(a for a in function.attribute_proto if a.name not in own)
        bound = {a.name: given.get(a.ref_attr_name, (a, given)) for a in node.attribute}
        if depth:
            count += 1
            size += node.ByteSize() + sum(each[0].ByteSize() for each in bound.values())
        if depth > _MOST_DEPTH:
            raise CaseError(f"its calls are recursive, or past the limit of {_MOST_DEPTH:,} deep")
        if count > _MOST_INLINED or size > 2**30:
            raise CaseError(f"its calls expand past the limit of {_MOST_INLINED:,} nodes or 1 GB")
        if function:
            stack += [(each, depth + 1, bound) for each in reversed(function.node)]
        for attribute, scope in () if function else bound.values():
            for body in (attribute.g, *attribute.graphs):
                stack += [(each, depth, scope) for each in reversed(body.node)]


def _all_nodes(scope: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.NodeProto]:
    for node in scope.node:
        yield node
        for _, graph in subgraphs(node):
            yield from _all_nodes(graph)


def _align_opset(function: onnx.FunctionProto, opset: int) -> None:
    """onnx's inliner skips a function of another opset, even if that makes no difference."""
    ops = {node.op_type for node in _all_nodes(function) if node.domain in ONNX_DOMAINS}
    for own in (each for each in function.opset_import if each.domain in ONNX_DOMAINS):
        if all(_version(op, own.version) == _version(op, opset) for op in ops):
            own.version = opset


def _version(op: str, opset: int) -> int | None:
    return defs.get_schema(op, opset).since_version if defs.has(op, opset) else None


def _name_nodes(scope: onnx.GraphProto | onnx.FunctionProto, prefix: str) -> None:
    for node in scope.node:
        names = (*node.input, *node.output, *(each.name for each in node.attribute))
        if bytes in map(type, (node.name, node.op_type, node.domain, *names)):
            raise CaseError(f"its node {node.name!r} has a name that is not UTF-8")
        node.name = prefix + (node.name or f"{node.op_type}({''.join(node.output[:1])})")
        for name, graph in subgraphs(node):
            _name_nodes(graph, f"{node.name}/{name}/")


def _shed_weights(graph: onnx.GraphProto, path: Path, *, is_main: bool) -> None:
    declared = {each.name for each in graph.input}
    for number, tensor in reversed(list(enumerate(graph.initializer))):
        if not _keep_inline(tensor, path):
            value = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            value.doc_string = WAS_WEIGHT
            if tensor.name not in declared:
                (graph.input if is_main else graph.value_info).append(value)
            del graph.initializer[number]
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                _keep_inline(attribute.t, path)
        for _, inner in subgraphs(node):
            _shed_weights(inner, path, is_main=False)


def _keep_inline(tensor: onnx.TensorProto, path: Path) -> bool:
    """Whether a tensor is small and at hand. A small one in a file beside the model is read in."""
    if math.prod(tensor.dims) > MOST_CONSTANT:
        return False
    if external_data_helper.uses_external_data(tensor):
        try:
            where = external_data_helper.ExternalDataInfo(tensor)
            file = (path.parent / where.location).resolve()
            size = where.length or file.stat().st_size
            # In a Hugging Face cache, the model and its data are both links into another folder.
            folders = (path.parent.resolve(), path.resolve().parent)
            if not any(map(file.is_relative_to, folders)) or size > 16 * MOST_CONSTANT:
                return False
            with file.open("rb") as stream:
                stream.seek(where.offset or 0)
                tensor.raw_data = stream.read(size)
        except (OSError, ValueError, *ONNX_ERRORS):
            return False
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]
    return True


def constants_of(graph: onnx.GraphProto) -> dict[str, Array]:
    return {each.name: read_tensor(each) for each in graph.initializer} | constant_nodes(graph)


def constant_nodes(scope: onnx.GraphProto | onnx.FunctionProto) -> dict[str, Array]:
    found = {}
    for node in scope.node:
        is_small = all(math.prod(each.t.dims) <= MOST_CONSTANT for each in node.attribute)
        if node.op_type == "Constant" and node.output and is_small:
            with contextlib.suppress(ValueError):  # Sparse, or in a file that is absent.
                found[node.output[0]] = constant_of(node)
    return found
