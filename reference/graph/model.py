"""A Case as an ONNX model."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import onnx
from onnx import helper, numpy_helper

from reference.answer import Outputs
from reference.case import Case, CaseError, GraphNode
from reference.cells import rank_of
from reference.dtypes import Array, DType, dtype_of, onnx_code
from reference.graph import nesting
from reference.graph.evaluation import evaluate, trace
from reference.graph.spelling import as_written
from reference.graph.structure import RESULT, graph_of, uses
from reference.kit.roles import Tensor
from reference.registry import OPERATORS
from reference.schema import DECLARED, check_known, domain_and_type, schema

OUTPUT = "output"


@dataclass(frozen=True, eq=False)
class StoredModel:
    """A model and its feeds exactly as somebody saved them."""

    model: onnx.ModelProto
    feeds: Mapping[str, Array]


@cache
def lowest_ir_version(opset: int) -> int:
    """Old runtimes refuse a model for its IR version alone."""
    check_known(opset)
    return int(helper.find_min_ir_version_for([helper.make_opsetid("", opset)]))


def subject_name(op: str) -> str:
    """What marks the subject in a model, where a neighbour may be of the same operator."""
    return f"{op}_{RESULT}"


def feeds_of(case: Case) -> dict[str, Array]:
    graph = as_written(graph_of(case))
    fed = {name: array for name, (array, source) in graph.leaves.items() if source == "feed"}
    return fed | nesting.fed_conditions(graph)


def to_model(case: Case) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """The model and its feeds."""
    outputs: Outputs = ()
    with contextlib.suppress(CaseError):  # A case that cannot be judged still has a model.
        outputs = evaluate(case).outputs
    return model_of(case, outputs), feeds_of(case)


def model_of(case: Case, outputs: Outputs) -> onnx.ModelProto:
    """`outputs` are the reference's. The model declares their types and ranks."""
    graph = as_written(graph_of(case, OUTPUT))
    model = onnx.ModelProto(ir_version=lowest_ir_version(case.opset), producer_name="onnx-parity")
    model.opset_import.add(domain="", version=case.opset)
    others = sorted(node.op for node in graph.nodes if node.op in DECLARED)
    for domain, version in {domain_and_type(op)[0]: schema(op).version for op in others}.items():
        model.opset_import.add(domain=domain, version=version)
    proto = model.graph
    proto.name = case.op
    for name, (array, source) in graph.leaves.items():
        if source == "initializer":
            proto.initializer.append(numpy_helper.from_array(array, name))
        elif source == "constant":
            node = GraphNode("Constant", (), (name,), {"value": numpy_helper.from_array(array)})
            _add_node(proto, node, f"Constant_{name}")
        elif graph.symbolic and all(isinstance(role, Tensor) for role, _ in uses(graph, name)):
            _declare(proto.input.add(), name, array.dtype, _symbols(name, array.ndim))
        else:
            _declare(proto.input.add(), name, array.dtype, array.shape)
    for at, node in enumerate(graph.nodes):
        side = f"before{at}" if at < graph.subject else f"after{at - graph.subject - 1}"
        _add_node(
            proto, node, subject_name(node.op) if at == graph.subject else f"{node.op}_{side}"
        )
    # The outputs' lengths stay open: a runtime must work them out, not read them off the model.
    for name, (dtype, rank) in zip(graph.outputs, declared_outputs(case, outputs), strict=False):
        _declare(proto.output.add(), name, dtype, _symbols(name, rank))
    if graph.is_nested:
        tensors = trace(graph_of(case)).tensors
        if not all(name in tensors for node in graph.nodes for name in node.results):
            raise CaseError("every node in a branch or a function must have a result")
        nesting.nest(model, graph, tensors)
    return model


def declared_outputs(case: Case, outputs: Outputs) -> list[tuple[DType, int]]:
    """The type and rank of each output. For a case that has no result, they are a guess."""
    if outputs:
        return [(each.dtype, each.ndim) for each in outputs]
    found = schema(case.op)
    types = {p.type_parameter: a.dtype for i, a in reversed(case.given()) if (p := found.input(i))}
    last = len(found.outputs) - 1
    declared = (found.outputs[min(n, last)] for n in range(OPERATORS[case.op].output_count(case)))
    return [(types.get(p.type_parameter, dtype_of(p.types[0])), rank_of(case)) for p in declared]


def _add_node(graph: onnx.GraphProto, node: GraphNode, name: str) -> None:
    domain, op_type = domain_and_type(node.op)
    added = graph.node.add(op_type=op_type, name=name, input=node.inputs, output=node.outputs)
    if domain:
        added.domain = domain
    for key, value in node.attributes.items():
        # Nothing else would say of what an empty list is.
        kind = onnx.AttributeProto.INTS if isinstance(value, list) and not value else None
        added.attribute.append(helper.make_attribute(key, value, attr_type=kind))


def _symbols(name: str, rank: int) -> list[str]:
    return [f"{name}_{axis}" for axis in range(rank)]


def _declare(
    info: onnx.ValueInfoProto, name: str, dtype: DType, shape: Sequence[int | str]
) -> None:
    info.name = name
    tensor_type = info.type.tensor_type
    tensor_type.elem_type = onnx_code(dtype)
    tensor_type.shape.SetInParent()
    add = tensor_type.shape.dim.add
    for length in shape:
        if isinstance(length, str):
            add(dim_param=length)
        else:
            add(dim_value=length)
