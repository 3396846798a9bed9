"""Opening a model without its weights, and working out what can be known before it runs."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import onnx
from onnx import external_data_helper, helper, inliner, numpy_helper, shape_inference
from onnx.reference import ReferenceEvaluator

from reference.dtypes import Array
from reference.parsing import ONNX_DOMAINS, constant_of, opset_of, read_tensor
from reports.record.files import reading

MOST_CONSTANT = 4096
_ROUNDS = 8
# What exporters compute pads and shapes with. None of these has a side effect.
_FOLDED = {
    *("Add", "Sub", "Mul", "Div", "Neg", "Min", "Max", "Equal", "Where", "Cast", "CastLike"),
    *("Shape", "Size", "ConstantOfShape", "Expand", "Identity", "Concat", "Gather", "Slice"),
    *("Reshape", "Squeeze", "Unsqueeze", "Transpose"),
}
# These take a shape as their last input, and can make a huge tensor from a tiny one.
_GROWING = ("ConstantOfShape", "Expand")
_ONNX_ERRORS = (RuntimeError, onnx.checker.ValidationError, shape_inference.InferenceError)


def subgraphs(node: onnx.NodeProto) -> Iterator[tuple[str, onnx.GraphProto]]:
    for attribute in node.attribute:
        for graph in [attribute.g] if attribute.HasField("g") else attribute.graphs:
            yield attribute.name, graph


def load(path: Path) -> onnx.ModelProto:
    """The model with functions inlined, small constants folded, and shapes inferred.

    Every node gets a name that says where it is. Weights become graph inputs.
    """
    with reading(f"the model {path}", "give a whole .onnx file"):
        model = onnx.load_model_from_string(path.read_bytes())
        if not model.HasField("graph") or not (model.graph.node or model.graph.output):
            raise ValueError("it has no graph")
        opset = opset_of(model.opset_import)
        _name_nodes(model.graph, "")
        for function in model.functions:
            _name_nodes(function, f"{function.name}/")
        _shed_weights(model.graph, path.parent, is_main=True)
        if model.functions:
            # A function that cannot be inlined stays, and is walked without its caller's types.
            with contextlib.suppress(*_ONNX_ERRORS):
                model = inliner.inline_local_functions(model)
        for _ in range(_ROUNDS):
            with contextlib.suppress(*_ONNX_ERRORS):
                model = shape_inference.infer_shapes(model, data_prop=True)
            if not _fold(model.graph, opset, {}):
                break
        return model


def _name_nodes(scope: onnx.GraphProto | onnx.FunctionProto, prefix: str) -> None:
    for node in scope.node:
        node.name = prefix + (node.name or f"{node.op_type}({''.join(node.output[:1])})")
        for name, graph in subgraphs(node):
            _name_nodes(graph, f"{node.name}/{name}/")


def _shed_weights(graph: onnx.GraphProto, folder: Path, *, is_main: bool) -> None:
    declared = {each.name for each in graph.input}
    for number, tensor in reversed(list(enumerate(graph.initializer))):
        if not _keep_inline(tensor, folder):
            value = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            if tensor.name not in declared:
                (graph.input if is_main else graph.value_info).append(value)
            del graph.initializer[number]
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                _keep_inline(attribute.t, folder)
        for _, inner in subgraphs(node):
            _shed_weights(inner, folder, is_main=False)


def _keep_inline(tensor: onnx.TensorProto, folder: Path) -> bool:
    """Whether a tensor is small and at hand. A small one in a file beside the model is read in."""
    if math.prod(tensor.dims) > MOST_CONSTANT:
        return False
    if external_data_helper.uses_external_data(tensor):
        try:
            where = external_data_helper.ExternalDataInfo(tensor)
            file = (folder / where.location).resolve()
            size = where.length or file.stat().st_size
            if not file.is_relative_to(folder.resolve()) or size > 16 * MOST_CONSTANT:
                return False
            external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        except (OSError, ValueError, *_ONNX_ERRORS):
            return False
        tensor.data_location = onnx.TensorProto.DEFAULT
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


def _fold(graph: onnx.GraphProto, opset: int, outer: Mapping[str, Array]) -> bool:
    """Turn nodes with small, known results into initializers. Returns whether there were any."""
    known, folded, has_changed = {**outer, **constants_of(graph)}, [], False
    shapes = {each.name: static_shape(each) for each in (*graph.input, *graph.value_info)}
    outputs = {each.name for each in graph.output}
    for number, node in enumerate(graph.node):
        for _, inner in subgraphs(node):
            has_changed |= _fold(inner, opset, known)
        is_plain = node.op_type in _FOLDED and node.domain in ONNX_DOMAINS and len(node.output) == 1
        if is_plain and node.output[0] not in outputs:
            value = _evaluate(node, opset, known, shapes)
            if value is not None and value.size <= MOST_CONSTANT:
                known[node.output[0]] = value
                graph.initializer.append(numpy_helper.from_array(value, node.output[0]))
                folded.append(number)
    for number in reversed(folded):
        del graph.node[number]
    return has_changed or bool(folded)


def static_shape(value: onnx.ValueInfoProto) -> tuple[int, ...] | None:
    tensor = value.type.tensor_type
    is_known = tensor.HasField("shape") and all(d.HasField("dim_value") for d in tensor.shape.dim)
    return tuple(dim.dim_value for dim in tensor.shape.dim) if is_known else None


def _evaluate(
    node: onnx.NodeProto,
    opset: int,
    known: Mapping[str, Array],
    shapes: Mapping[str, tuple[int, ...] | None],
) -> Array | None:
    inputs = {name: known[name] for name in node.input if name in known}
    try:
        if node.op_type in ("Shape", "Size") and (shape := shapes.get(node.input[0])) is not None:
            inputs = {node.input[0]: np.broadcast_to(np.float32(0), shape)}
        if inputs.keys() != set(filter(None, node.input)):
            return None
        if node.op_type in _GROWING and math.prod(inputs[node.input[-1]].tolist()) > MOST_CONSTANT:
            return None
        evaluator = ReferenceEvaluator(node, opsets={"": opset})
        return np.asarray(evaluator.run(None, inputs)[0])  # type: ignore[index]
    except Exception:  # A node that cannot be evaluated is left to run time, like any other.
        return None
