"""Opening a user's model, and reading its weights one at a time."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError
from onnx import checker, defs, external_data_helper, inliner, numpy_helper, shape_inference

from harness.errors import UsageError
from reference.case import CaseError
from reference.dtypes import Array
from reference.graph.parsing import opset_of
from reference.schema import ONNX_DOMAINS, check_known
from reports.record.files import reading

_MOST_INLINED, _MOST_DEPTH = 100_000, 2_500
ONNX_ERRORS = (RuntimeError, DecodeError, checker.ValidationError, shape_inference.InferenceError)


@dataclass(frozen=True, eq=False)
class Model:
    """In `proto`, functions are inlined, and each node has a name that says where it is. `idle`
    are the nodes of functions that nothing calls."""

    path: Path
    proto: onnx.ModelProto
    opset: int
    idle: tuple[onnx.NodeProto, ...]

    @property
    def inputs(self) -> list[onnx.ValueInfoProto]:
        """Those that have no default."""
        weights = {each.name for each in self.proto.graph.initializer}
        return [each for each in self.proto.graph.input if each.name not in weights]

    def array(self, tensor: onnx.TensorProto) -> Array:
        if external_data_helper.uses_external_data(tensor):
            tensor = _inline(tensor, self.path)
        try:
            return numpy_helper.to_array(tensor)
        except (ValueError, TypeError, KeyError) as error:
            raise UsageError(f"the model's weight {tensor.name!r} is damaged: {error}") from error


def subgraphs(node: onnx.NodeProto) -> Iterator[tuple[str, onnx.GraphProto]]:
    for attribute in node.attribute:
        for graph in [attribute.g] if attribute.HasField("g") else attribute.graphs:
            yield attribute.name, graph


def load(path: Path) -> Model:
    with reading(f"the model {path}", "give a whole .onnx file, with its external data beside it"):
        model = onnx.load_model_from_string(path.read_bytes())
        if not model.HasField("graph") or not (model.graph.node or model.graph.output):
            raise ValueError("it has no graph")
        check_known(opset := opset_of(model.opset_import))
        _name_nodes(model.graph, "")
        _check_external_data(model.graph, path)
        for function in model.functions:
            _name_nodes(function, f"{function.name}/")
            _check_external_data(function, path)
        idle = _drop_idle_functions(model)
        for function in model.functions:
            _align_opset(function, opset)
        if model.functions:
            # A function that cannot be inlined stays, and its calls run like any unknown node.
            with contextlib.suppress(*ONNX_ERRORS):
                model = inliner.inline_local_functions(model)
        return Model(path, model, opset, tuple(idle))


def _drop_idle_functions(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    """Returns their nodes."""
    functions = {(each.domain, each.name, each.overload): each for each in model.functions}
    called = {(n.domain, n.op_type, n.overload) for n in _expanded(model.graph, functions)}
    idle: list[onnx.NodeProto] = []
    for number, function in reversed(list(enumerate(model.functions))):
        if (function.domain, function.name, function.overload) not in called:
            idle += all_nodes(function)
            del model.functions[number]
    return idle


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


def all_nodes(scope: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.NodeProto]:
    for node in scope.node:
        yield node
        for _, graph in subgraphs(node):
            yield from all_nodes(graph)


def _align_opset(function: onnx.FunctionProto, opset: int) -> None:
    """onnx's inliner skips a function of another opset, even if that makes no difference."""
    ops = {node.op_type for node in all_nodes(function) if node.domain in ONNX_DOMAINS}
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


def _check_external_data(scope: onnx.GraphProto | onnx.FunctionProto, path: Path) -> None:
    """A node's attribute is read in, since the node moves to other models."""
    graphs = [graph for node in all_nodes(scope) for _, graph in subgraphs(node)]
    for graph in (each for each in (scope, *graphs) if isinstance(each, onnx.GraphProto)):
        if graph.sparse_initializer:
            raise CaseError("it has sparse weights, which are not covered")
        for tensor in filter(external_data_helper.uses_external_data, graph.initializer):
            _place_of(tensor, path)
    attributes = (each.t for node in all_nodes(scope) for each in node.attribute)
    for tensor in filter(external_data_helper.uses_external_data, attributes):
        tensor.CopyFrom(_inline(tensor, path))


def _place_of(tensor: onnx.TensorProto, path: Path) -> tuple[Path, int, int]:
    """The file with a tensor's data, and their offset and length."""
    where = external_data_helper.ExternalDataInfo(tensor)
    file, offset = (path.parent / where.location).resolve(), where.offset or 0
    # In a Hugging Face cache, the model and its data are both links into another folder.
    if not any(map(file.is_relative_to, (path.parent.resolve(), path.resolve().parent))):
        raise CaseError(f"its data in {where.location} lie outside its folder")
    if not file.is_file() or file.stat().st_size < offset + (where.length or 0):
        raise CaseError(f"its data in {where.location} are missing or cut short")
    return file, offset, where.length or file.stat().st_size - offset


def _inline(tensor: onnx.TensorProto, path: Path) -> onnx.TensorProto:
    file, offset, length = _place_of(tensor, path)
    with file.open("rb") as stream:
        stream.seek(offset)
        data = stream.read(length)
    return onnx.TensorProto(
        name=tensor.name, data_type=tensor.data_type, dims=tensor.dims, raw_data=data
    )
