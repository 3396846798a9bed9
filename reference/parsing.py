"""An ONNX model as a Case."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from reference.case import Case, CaseError, Graph, Neighbour, Source, check_limits, numbered_names
from reference.dtypes import Array
from reference.graph import RESULT
from reference.model import subject_name
from reference.neighbours import NEIGHBOURS
from reference.ops import DEFAULT_OPERATORS, OPERATORS
from reference.schema import attribute_value, input_name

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
    graph = model.graph
    leaves: dict[str, tuple[Array, Source]] = {
        each.name: (read_tensor(each), "initializer") for each in graph.initializer
    }
    for node in graph.node:
        if node.op_type == "Constant" and node.output:
            leaves[node.output[0]] = (constant_of(node), "constant")
    leaves |= {name: (np.asarray(array), "feed") for name, array in feeds.items()}
    before, subject, after = _split([node for node in graph.node if node.op_type != "Constant"])
    outputs = tuple(each.name for each in graph.output)
    if not outputs or (not after and outputs != subject.outputs):
        raise CaseError(f"the model must return what its {subject.op} computes")

    origins = _origins(subject, before, leaves)
    found = [leaves[name] if name else None for name in origins]
    is_symbolic = any(
        not dim.HasField("dim_value")
        for each in graph.input
        for dim in each.type.tensor_type.shape.dim
    )
    case = Case(
        subject.op,
        opset_of(model.opset_import),
        tuple(each and each[0] for each in found),
        subject.attributes,
        tuple(each[1] if each else "feed" for each in found),
        is_symbolic,
    )
    if (count := OPERATORS[case.op].output_count(case)) != len(subject.outputs):
        raise CaseError(f"the {case.op} node has {len(subject.outputs)} outputs, and needs {count}")
    read = dict.fromkeys(name for node in (*before, *after) for name in node.inputs)
    constants = {name: leaves[name][0] for name in read if name in leaves and name not in origins}
    around = Graph(before, dict(enumerate(subject.inputs)), after, outputs, constants)
    return replace(case, graph=_renamed(around, subject, origins)) if before or after else case


def _split(
    nodes: Sequence[onnx.NodeProto],
) -> tuple[tuple[Neighbour, ...], Neighbour, tuple[Neighbour, ...]]:
    """The nodes before the subject, the subject, and the nodes after it."""
    known = {*OPERATORS, *NEIGHBOURS}
    for node in nodes:
        if node.domain not in ONNX_DOMAINS or node.op_type not in known or not node.output:
            raise CaseError(
                f"the model has a {node.op_type} node, which the reference does not know; "
                "for a whole model, use `onnx-parity audit`"
            )
    places = [at for at, node in enumerate(nodes) if node.op_type in OPERATORS and node.input]
    if not places:
        raise CaseError(f"the model must have a node of {', '.join(OPERATORS)}")
    named = [at for at in places if nodes[at].name == subject_name(nodes[at].op_type)]
    at = (named or [at for at in places if nodes[at].op_type in DEFAULT_OPERATORS] or places)[0]
    found = [Neighbour(n.op_type, tuple(n.input), tuple(n.output), attributes_of(n)) for n in nodes]
    return tuple(found[:at]), found[at], tuple(found[at + 1 :])


def _origins(
    subject: Neighbour, before: Sequence[Neighbour], leaves: Mapping[str, object]
) -> list[str]:
    """For each operand of the subject, the given tensor that it starts from.

    One that no other operand starts from is preferred: in `x ^ (x / d)`, the second is d.
    """
    upstream = {name: [name] for name in ("", *leaves)}
    for node in before:
        reached = [leaf for name in node.inputs if name for leaf in upstream.get(name, ())]
        reached = list(dict.fromkeys(reached))
        upstream |= dict.fromkeys(node.outputs, reached)
    origins: list[str] = []
    for name in subject.inputs:
        if not upstream.get(name):
            raise CaseError(f"{name!r} has no value: it must be a feed, initializer or Constant")
        free = [leaf for leaf in upstream[name] if leaf not in (*subject.inputs, *origins)]
        origins.append((free or upstream[name])[0])
    return origins


def _renamed(graph: Graph, subject: Neighbour, origins: Sequence[str]) -> Graph:
    """The graph with the subject's tensors under the names that a Graph gives them."""
    ours = [input_name(subject.op, index) for index in range(len(origins))]
    results = numbered_names(RESULT, len(subject.outputs))
    names = dict(zip(reversed(origins), reversed(ours), strict=True))
    names |= {"": "", **dict(zip(subject.outputs, results, strict=True))}

    def rename(name: str) -> str:
        return names.get(name, f"other {name}" if name in (*ours, *results) else name)

    def moved(node: Neighbour) -> Neighbour:
        inputs, outputs = tuple(map(rename, node.inputs)), tuple(map(rename, node.outputs))
        return replace(node, inputs=inputs, outputs=outputs)

    operands = {index: rename(name) for index, name in graph.operands.items() if name}
    return Graph(
        tuple(map(moved, graph.before)),
        {index: name for index, name in operands.items() if name != ours[index]},
        tuple(map(moved, graph.after)),
        tuple(map(rename, graph.outputs)) if graph.after else (),
        {rename(name): array for name, array in graph.constants.items()},
    )
