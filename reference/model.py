"""A Case as an ONNX model."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import onnx
from onnx import helper, numpy_helper

from reference.answer import Outputs
from reference.case import Case, CaseError, Neighbour, numbered_names
from reference.cells import data_of, rank_of
from reference.chain import RESULT, results_of
from reference.dtypes import Array, DType, dtype_of, onnx_code
from reference.graph import evaluate
from reference.ops import OPERATORS
from reference.roles import Integers
from reference.schema import check_known, input_name, schema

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


def _inputs(case: Case) -> list[tuple[int, str, Array]]:
    """The inputs that some node reads, each with its index and name."""
    graph = case.graph
    read = {*graph.operands.values(), *(name for node in graph.neighbours for name in node.inputs)}
    named = [(index, input_name(case.op, index), array) for index, array in case.given()]
    return [(i, name, array) for i, name, array in named if i not in graph.operands or name in read]


def feeds_of(case: Case) -> dict[str, Array]:
    own = {name: array for index, name, array in _inputs(case) if case.source(index) == "feed"}
    return {**own, **case.graph.feeds}


def _lists_settings(case: Case, name: str) -> bool:
    """Whether a neighbour reads this tensor as its pads, axes or the like."""
    return any(
        isinstance(OPERATORS[node.op].role(node.inputs.index(name)), Integers)
        for node in case.graph.neighbours
        if node.op in OPERATORS and name in node.inputs
    )


def to_model(case: Case) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """The model and its feeds."""
    outputs: Outputs = ()
    with contextlib.suppress(CaseError):  # A case that cannot be judged still has a model.
        outputs = evaluate(case).outputs
    return model_of(case, outputs), feeds_of(case)


def model_of(case: Case, outputs: Outputs) -> onnx.ModelProto:
    """`outputs` are the reference's. The model declares their types and ranks."""
    model = onnx.ModelProto(ir_version=lowest_ir_version(case.opset), producer_name="onnx-parity")
    model.opset_import.add(domain="", version=case.opset)
    graph = model.graph
    graph.name = case.op
    for index, name, array in _inputs(case):
        if case.source(index) == "initializer":
            graph.initializer.append(numpy_helper.from_array(array, name))
        elif case.source(index) == "constant":
            node = Neighbour("Constant", (), (name,), {"value": numpy_helper.from_array(array)})
            _add_node(graph, node, f"Constant_{name}")
        elif case.symbolic and index in data_of(case):
            _declare(graph.input.add(), name, array.dtype, _symbols(name, array.ndim))
        else:
            _declare(graph.input.add(), name, array.dtype, array.shape)
    for name, array in case.graph.feeds.items():
        is_open = case.symbolic and not _lists_settings(case, name)
        shape = _symbols(name, array.ndim) if is_open else array.shape
        _declare(graph.input.add(), name, array.dtype, shape)
    for name, array in case.graph.constants.items():
        graph.initializer.append(numpy_helper.from_array(array, name))
    declared = declared_outputs(case, outputs)
    # The outputs' lengths stay open: a runtime must work them out, not read them off the model.
    for name, (dtype, rank) in zip(_add_nodes(graph, case, len(declared)), declared, strict=False):
        _declare(graph.output.add(), name, dtype, _symbols(name, rank))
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


def _add_nodes(graph: onnx.GraphProto, case: Case, output_count: int) -> tuple[str, ...]:
    """Add the subject and its neighbours. Returns the names of the graph's outputs."""
    around = case.graph
    operands = tuple(
        "" if array is None else around.operands.get(index, input_name(case.op, index))
        for index, array in enumerate(case.inputs)
    )
    is_read = around.outputs or around.after
    results = results_of(case) if is_read else numbered_names(OUTPUT, output_count)
    for number, node in enumerate(around.before):
        _add_node(graph, node, f"{node.op}_before{number}")
    _add_node(graph, Neighbour(case.op, operands, results, case.attributes), subject_name(case.op))
    for number, node in enumerate(around.after):
        _add_node(graph, node, f"{node.op}_after{number}")
    return around.outputs or results


def _add_node(graph: onnx.GraphProto, node: Neighbour, name: str) -> None:
    added = graph.node.add(op_type=node.op, name=name, input=node.inputs, output=node.outputs)
    added.attribute.extend(helper.make_attribute(*each) for each in node.attributes.items())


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
