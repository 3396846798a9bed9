"""The nodes of a model that can be audited, what is known of their inputs, and their neighbours."""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import onnx
from onnx import helper

from harness.run.audit import folding, loading
from reference import scope as covered
from reference.case import MAX_RANK, CaseError, Source, contents
from reference.dtypes import Array, DType, type_name
from reference.graph.parsing import attributes_of, opset_of
from reference.kit.roles import Integers
from reference.registry import COVERED, OPERATORS
from reference.schema import ONNX_DOMAINS
from reports.record.files import reading
from reports.record.run import AuditedNode

# Optimisers treat these two as one neighbour.
_QUANTISED = ("QuantizeLinear", "DequantizeLinear")
# What optimisers are known to merge with other nodes, or to move across them.
MERGEABLE = ("MaxPool", "AveragePool", "Conv", *_QUANTISED, "Cast", "Transpose", "Div")


@dataclass(frozen=True, eq=False)
class Operand:
    """None stands for what is unknown: a type, a rank, one axis' length, or the value.

    A weight is a constant that was too large to read.
    """

    dtype: DType | None = None
    shape: tuple[int | None, ...] | None = None
    value: Array | None = None
    source: Source = "feed"
    is_weight: bool = False

    @property
    def is_symbolic(self) -> bool:
        return self.shape is None or None in self.shape

    @property
    def configuration(self) -> object:
        value = None if self.value is None else contents(self.value)
        return self.dtype, self.shape, value, self.source, self.is_weight


@dataclass(frozen=True, eq=False)
class Node:
    """`place` is its position in its graph, and `readers` counts the uses of each output.

    `obstacle` says why it cannot be tested, if it cannot. Each of the `neighbours` is one node, or
    a pair that quantises and dequantises. The mergeable ones come first.
    """

    name: str
    op: str
    opset: int
    attributes: Mapping[str, Any]
    operands: tuple[Operand | None, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    place: int
    readers: tuple[int, ...]
    obstacle: str
    neighbours: tuple[tuple["Node", ...], ...] = ()

    @property
    def has_repeated_input(self) -> bool:
        pairs = zip(self.inputs, self.operands, strict=True)
        fed = [name for name, operand in pairs if operand and operand.value is None]
        return len(set(fed)) < len(fed)

    @property
    def configuration(self) -> object:
        """The same for nodes that get the same cases alone."""
        operands = (each and each.configuration for each in self.operands)
        attributes = repr(sorted(self.attributes.items()))
        wiring = (len(self.outputs), self.has_repeated_input)
        return self.op, self.opset, self.obstacle, attributes, wiring, *operands

    @property
    def surroundings(self) -> object:
        """The same for nodes that also get the same graphs."""
        nodes = [self, *(each for near in self.neighbours for each in near)]
        names = [name for each in nodes for name in each.inputs + each.outputs]
        places = {name: at for at, name in enumerate(names)}
        return *((each.configuration, each.readers) for each in nodes), *map(places.get, names)


def find_nodes(path: Path) -> tuple[list[Node], list[AuditedNode]]:
    """Those of every operator that the reference knows, and why each other one is not tested."""
    with reading(f"the model {path}", "give a whole .onnx file"):
        model, others = loading.load(path)
        model, opset = folding.fold(model), opset_of(model.opset_import)
        nodes = list(_walk(model.graph, opset, {}))
        for function in model.functions:
            has_onnx = any(each.domain in ONNX_DOMAINS for each in function.opset_import)
            nodes += _walk(function, opset_of(function.opset_import) if has_onnx else opset, {})
        return nodes, others


def _operand(value: onnx.ValueInfoProto) -> Operand:
    tensor = value.type.tensor_type
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type) if tensor.elem_type else None
    return Operand(dtype, folding.shape_of(value))


def _operands(scope: onnx.GraphProto | onnx.FunctionProto) -> dict[str, Operand]:
    """What is known of the tensors that a graph or a function defines."""
    known: dict[str, Operand] = {}
    constants = from_nodes = loading.constant_nodes(scope)
    weights = {name for node in scope.node if node.op_type == "Constant" for name in node.output}
    if isinstance(scope, onnx.GraphProto):
        declared = (*scope.output, *scope.value_info, *scope.input)
        known = {each.name: _operand(each) for each in declared}
        weights |= {each.name for each in declared if each.doc_string == loading.WAS_WEIGHT}
        constants = loading.constants_of(scope)
    known |= {name: replace(known.get(name, Operand()), is_weight=True) for name in weights}
    for name, value in constants.items():
        source: Source = "constant" if name in from_nodes else "initializer"
        known[name] = Operand(value.dtype, value.shape, value, source)
    return known


def _walk(
    scope: onnx.GraphProto | onnx.FunctionProto, opset: int, outer: MutableMapping[str, Operand]
) -> Iterator[Node]:
    known = ChainMap(_operands(scope), outer)
    uses = Counter(name for node in scope.node for name in node.input)
    uses.update(each if isinstance(each, str) else each.name for each in scope.output)
    nodes = {
        place: _node(each, place, opset, known, uses)
        for place, each in enumerate(scope.node)
        if each.op_type in OPERATORS
    }
    writers = {name: [node] for node in nodes.values() for name in node.outputs if name}
    readers: dict[str, list[Node]] = defaultdict(list)
    for node in nodes.values():
        for name in filter(None, node.inputs):
            readers[name].append(node)
    for place, each in enumerate(scope.node):
        if each.op_type in COVERED:
            yield replace(nodes[place], neighbours=_neighbours(nodes[place], writers, readers))
        for _, graph in loading.subgraphs(each):
            yield from _walk(graph, opset, known)


def _node(
    node: onnx.NodeProto,
    place: int,
    opset: int,
    known: Mapping[str, Operand],
    uses: Mapping[str, int],
) -> Node:
    operands = tuple(known.get(name, Operand()) if name else None for name in node.input)
    obstacle = _obstacle(node, opset, operands)
    attributes = {} if obstacle else attributes_of(node)
    tensors, readers = (tuple(node.input), tuple(node.output)), tuple(uses[n] for n in node.output)
    return Node(
        node.name, node.op_type, opset, attributes, operands, *tensors, place, readers, obstacle
    )


def _neighbours(
    node: Node, writers: Mapping[str, Sequence[Node]], readers: Mapping[str, Sequence[Node]]
) -> tuple[tuple[Node, ...], ...]:
    """What computes the node's settings is no neighbour: generated data would spoil them."""
    role = OPERATORS[node.op].role
    data = [name for at, name in enumerate(node.inputs) if not isinstance(role(at), Integers)]
    found: list[tuple[Node, ...]] = []
    for near in (each for name in data for each in writers.get(name, ())):
        further = (each for name in near.inputs[:1] for each in writers.get(name, ()))
        found.append((*(each for each in further if (each.op, near.op) == _QUANTISED), near))
    for near in (each for name in node.outputs for each in readers.get(name, ())):
        further = (each for name in near.outputs for each in readers.get(name, ()))
        found.append((near, *(each for each in further if (near.op, each.op) == _QUANTISED)))
    return tuple(sorted(dict.fromkeys(found), key=lambda near: near[0].op not in MERGEABLE))


def _obstacle(node: onnx.NodeProto, opset: int, operands: Sequence[Operand | None]) -> str:
    op = node.op_type
    if node.domain not in ONNX_DOMAINS:
        return f"it is the {op} of the domain {node.domain}, and not ONNX's"
    if any(each and len(each.shape or ()) > MAX_RANK for each in operands):
        return f"its rank is past the limit of {MAX_RANK}"
    if any(each.ref_attr_name for each in node.attribute):
        return "its attributes come from a function's caller, and the call was not resolved"
    if any(value in (None, []) for value in attributes_of(node).values()):
        return "one of its attributes has no value, or is an empty list"
    try:
        covered.check_scope(op, opset)
    except CaseError as error:
        return str(error)
    typed = operands[OPERATORS[op].typed_by :][:1]
    dtype = typed[0].dtype if typed and typed[0] else None
    return "" if dtype is None else covered.type_obstacle(op, type_name(dtype))
