"""A Case as an ONNX model, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from reference.case import Case, CaseError, Source, Step, check_limits
from reference.dtypes import Array, onnx_code
from reference.neighbours import STEPS
from reference.operators import OPERATORS, input_names

OUTPUT = "output"
ONNX_DOMAINS = ("", "ai.onnx")


@dataclass(frozen=True, eq=False)
class StoredModel:
    """A model and its feeds exactly as somebody saved them."""

    model: onnx.ModelProto
    feeds: Mapping[str, Array]


@cache
def lowest_ir_version(opset: int) -> int:
    """Old runtimes refuse a model for its IR version alone."""
    return int(helper.find_min_ir_version_for([helper.make_opsetid("", opset)]))


def feeds_of(case: Case) -> dict[str, Array]:
    names = input_names(case)
    return {names[index]: array for index, array in case.given() if case.source(index) == "feed"}


def to_model(case: Case) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """The model and its feeds."""
    model = _empty_model(case.op, case.opset)
    graph = model.graph
    names, data_inputs = input_names(case), OPERATORS[case.op].data_inputs
    for index, array in case.given():
        name, source = names[index], case.source(index)
        if source == "initializer":
            graph.initializer.append(numpy_helper.from_array(array, name))
        elif source == "constant":
            _add_node(graph, "Constant", [], name, {"value": numpy_helper.from_array(array)})
        elif case.symbolic and index in data_inputs:
            _declare(graph.input.add(), name, array, [f"{name}_{n}" for n in range(array.ndim)])
        else:
            _declare(graph.input.add(), name, array, array.shape)

    operands = [names[i] if each is not None else "" for i, each in enumerate(case.inputs)]
    for number, step in enumerate(case.before):
        operands[0] = _add_step(graph, step, operands[0], f"before{number}")
    if case.divided:
        operands[1] = _add_node(graph, "Div", operands[:2], "quotient", {})
    result = _add_node(graph, case.op, operands, "result", case.attributes)
    for number, step in enumerate(case.after):
        result = _add_step(graph, step, result, f"after{number}")
    graph.node[-1].output[0] = OUTPUT
    # The output's lengths stay open: a runtime must work them out, not read them off the model.
    rank = max(array.ndim for index, array in case.given() if index in data_inputs)
    _declare(graph.output.add(), OUTPUT, case.tensor(0), [f"{OUTPUT}_{n}" for n in range(rank)])
    return model, feeds_of(case)


def _empty_model(name: str, opset: int) -> onnx.ModelProto:
    model = onnx.ModelProto(ir_version=lowest_ir_version(opset), producer_name="onnx-parity")
    model.opset_import.add(domain="", version=opset)
    model.graph.name = name
    return model


def _declare(info: onnx.ValueInfoProto, name: str, like: Array, shape: Sequence[int | str]) -> None:
    info.name = name
    tensor_type = info.type.tensor_type
    tensor_type.elem_type = onnx_code(like.dtype)
    tensor_type.shape.SetInParent()
    add = tensor_type.shape.dim.add
    for length in shape:
        if isinstance(length, str):
            add(dim_param=length)
        else:
            add(dim_value=length)


def _add_node(
    graph: onnx.GraphProto, op: str, inputs: list[str], output: str, attributes: Mapping[str, Any]
) -> str:
    node = graph.node.add(op_type=op, name=f"{op}_{output}", input=inputs, output=[output])
    node.attribute.extend(helper.make_attribute(*each) for each in attributes.items())
    return output


def _add_step(graph: onnx.GraphProto, step: Step, source: str, output: str) -> str:
    names = [f"{output}_operand{number}" for number in range(len(step.operands))]
    graph.initializer.extend(map(numpy_helper.from_array, step.operands, names))
    return _add_node(graph, step.op, [source, *names], output, step.attributes)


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
    values = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    return {
        name: value.decode(errors="replace") if isinstance(value, bytes) else value
        for name, value in values.items()
    }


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


@dataclass(frozen=True)
class _Graph:
    """Where each name in a graph comes from."""

    tensors: Mapping[str, tuple[Array, Source]]
    producers: Mapping[str, onnx.NodeProto]

    def tensor(self, name: str) -> tuple[Array, Source]:
        if name not in self.tensors:
            raise CaseError(f"{name!r} has no value: it must be a feed, initializer or Constant")
        return self.tensors[name]

    def steps_before(self, name: str) -> tuple[str, tuple[Step, ...]]:
        """Walk up through neighbouring nodes: where they start, and the steps from there."""
        steps: list[Step] = []
        while (node := self.producers.get(name)) and node.op_type in STEPS and node.input:
            if len(steps) == len(self.producers):
                raise CaseError("the graph has a cycle")
            operands = tuple(self.tensor(each)[0] for each in node.input[1:] if each)
            steps.insert(0, Step(node.op_type, attributes_of(node), operands))
            name = node.input[0]
        return name, tuple(steps)


def from_model(model: onnx.ModelProto, feeds: Mapping[str, Array]) -> Case:
    """The case that a model and its feeds stand for. Raises CaseError for any other model."""
    graph = model.graph
    nodes = [node for node in graph.node if node.op_type != "Constant"]
    known = {*OPERATORS, *STEPS, "Div"}
    for node in nodes:
        if node.domain not in ONNX_DOMAINS or node.op_type not in known or not node.output:
            raise CaseError(
                f"the model has a {node.op_type} node, which the reference does not know; "
                "for a whole model, use `onnx-parity audit`"
            )
    tensors: dict[str, tuple[Array, Source]] = {
        each.name: (read_tensor(each), "initializer") for each in graph.initializer
    }
    for node in graph.node:
        if node.op_type == "Constant" and node.output:
            tensors[node.output[0]] = (constant_of(node), "constant")
    tensors |= {name: (np.asarray(array), "feed") for name, array in feeds.items()}
    walk = _Graph(tensors, {node.output[0]: node for node in nodes})

    result, after = walk.steps_before(graph.output[0].name) if graph.output else ("", ())
    main = walk.producers.get(result)
    if len(graph.output) != 1 or main is None or main.op_type not in OPERATORS or not main.input:
        raise CaseError(f"the model must have one output, from one of {', '.join(OPERATORS)}")
    names = list(main.input)
    division = _division(walk, names)
    if division is not None:
        names = list(division.input)
    names[0], before = walk.steps_before(names[0])
    if len(nodes) != 1 + len(before) + len(after) + (division is not None):
        raise CaseError("the model has nodes that do not lead to its output")
    found = [walk.tensor(name) if name else None for name in names]
    return Case(
        main.op_type,
        opset_of(model.opset_import),
        tuple(each and each[0] for each in found),
        attributes_of(main),
        tuple(each[1] if each else "feed" for each in found),
        symbolic=any(
            not dim.HasField("dim_value")
            for each in graph.input
            for dim in each.type.tensor_type.shape.dim
        ),
        before=before,
        after=after,
        divided=division is not None,
    )


def _division(walk: _Graph, names: list[str]) -> onnx.NodeProto | None:
    """The Div of `state ^ (state / d)`, in either operand order."""
    if len(names) == 2:
        for state, quotient in (names, names[::-1]):
            node = walk.producers.get(quotient)
            if node and node.op_type == "Div" and node.input[:1] == [state]:
                return node
    return None


def step_model(step: Step, feed: Array, opset: int) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """A model of one other node, which keeps its input's type and rank."""
    model = _empty_model(step.op, opset)
    _declare(model.graph.input.add(), "input", feed, feed.shape)
    _add_step(model.graph, step, "input", OUTPUT)
    _declare(model.graph.output.add(), OUTPUT, feed, [f"{OUTPUT}_{n}" for n in range(feed.ndim)])
    return model, {"input": feed}


def identity_model(opset: int) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """A model that any runtime loads, if it knows the opset at all."""
    return step_model(Step("Identity"), np.ones(1, np.float32), opset)
