"""Opening a model without its weights."""

import contextlib
import math
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import onnx
from onnx import defs, external_data_helper, helper, inliner, shape_inference

from reference.dtypes import Array
from reference.parsing import ONNX_DOMAINS, constant_of, opset_of, read_tensor
from reference.schema import check_known

MOST_CONSTANT = 4096
ONNX_ERRORS = (RuntimeError, onnx.checker.ValidationError, shape_inference.InferenceError)
# Left on a small tensor that was read in from another file.
WAS_EXTERNAL = "onnx-parity: stored as external data"
# Left on the declaration that stands for a large tensor.
WAS_WEIGHT = "onnx-parity: a weight"


def subgraphs(node: onnx.NodeProto) -> Iterator[tuple[str, onnx.GraphProto]]:
    for attribute in node.attribute:
        for graph in [attribute.g] if attribute.HasField("g") else attribute.graphs:
            yield attribute.name, graph


def load(path: Path) -> onnx.ModelProto:
    """The model with its functions inlined, and its weights as graph inputs.

    Every node gets a name that says where it is.
    """
    model = onnx.load_model_from_string(path.read_bytes())
    if not model.HasField("graph") or not (model.graph.node or model.graph.output):
        raise ValueError("it has no graph")
    opset = opset_of(model.opset_import)
    check_known(opset)
    _name_nodes(model.graph, "")
    for function in model.functions:
        _name_nodes(function, f"{function.name}/")
        _make_inlinable(function, model, opset)
    _shed_weights(model.graph, path, is_main=True)
    if model.functions:
        # A function that cannot be inlined stays, and is walked without its caller's types.
        with contextlib.suppress(*ONNX_ERRORS):
            return inliner.inline_local_functions(model)
    return model


def _all_nodes(scope: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.NodeProto]:
    for node in scope.node:
        yield node
        for _, graph in subgraphs(node):
            yield from _all_nodes(graph)


def _make_inlinable(function: onnx.FunctionProto, model: onnx.ModelProto, opset: int) -> None:
    """onnx's inliner drops a function's default attributes, and skips one of another opset."""
    for call in chain(_all_nodes(model.graph), *map(_all_nodes, model.functions)):
        if (call.domain, call.op_type) == (function.domain, function.name):
            given = {each.name for each in call.attribute}
            call.attribute.extend(a for a in function.attribute_proto if a.name not in given)
    ops = {node.op_type for node in _all_nodes(function) if node.domain in ONNX_DOMAINS}
    for own in (each for each in function.opset_import if each.domain in ONNX_DOMAINS):
        if all(_version(op, own.version) == _version(op, opset) for op in ops):
            own.version = opset


def _version(op: str, opset: int) -> int | None:
    return defs.get_schema(op, opset).since_version if defs.has(op, opset) else None


def _name_nodes(scope: onnx.GraphProto | onnx.FunctionProto, prefix: str) -> None:
    for node in scope.node:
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
        tensor.data_location, tensor.doc_string = onnx.TensorProto.DEFAULT, WAS_EXTERNAL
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
