"""An ONNX model as a Case. Its functions are inlined, and so is the branch that each If takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, zip_longest
from typing import Any

import numpy as np
import onnx

from reference.answer import Answer
from reference.case import (
    Branch,
    Call,
    Case,
    CaseError,
    Graph,
    GraphNode,
    Leaf,
    read_tensor,
)
from reference.dtypes import Array
from reference.graph.evaluation import trace
from reference.graph.function_bodies import function_of, has_body
from reference.graph.model import subject_name, to_model
from reference.graph.spelling import as_read
from reference.graph.subject import case_of, with_usual_subject
from reference.registry import OPERATORS
from reference.schema import ONNX_DOMAINS, attribute_value, exists, op_of, schema

# Functions may call each other without end, or each call the next many times.
_DEEPEST, _MOST_INNER_NODES = 32, 10_000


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
    reader = _Reader(model, feeds)
    graph = with_usual_subject(reader.graph())
    return case_of(graph if reader.marked is None else replace(graph, subject=reader.marked))


def read_graph(model: onnx.ModelProto, feeds: Mapping[str, Array]) -> Graph:
    return _Reader(model, feeds).graph()


def body_of(node: Case) -> Graph:
    """The node as ONNX spells it out. Raises CaseError if it does not, at the node's opset."""
    return _Reader(*to_model(node), spelled=node.op).graph()


@dataclass(frozen=True)
class _Scope:
    """`names` has the flat graph's name for each tensor that is visible. `opset` is that of the
    function that the nodes are in, and `attributes` are those of its call."""

    names: dict[str, str]
    opset: int
    attributes: Mapping[str, onnx.AttributeProto] = field(default_factory=dict)
    block: Branch | Call | None = None
    depth: int = 0


class _Reader:
    """`marked` is the place of the node whose name makes it the subject. A node without a rule is
    read as its function body, and so is one of the operator that is to be `spelled` out."""

    def __init__(
        self, model: onnx.ModelProto, feeds: Mapping[str, Array], spelled: str = ""
    ) -> None:
        self._spelled = spelled
        self._proto, self._opset = model.graph, opset_of(model.opset_import)
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._leaves = {each.name: Leaf(read_tensor(each)) for each in model.graph.initializer}
        self._leaves |= {name: Leaf(np.asarray(array), "feed") for name, array in feeds.items()}
        self._nodes: list[GraphNode] = []
        self._taken = {*self._leaves, *(x for node in model.graph.node for x in node.output)}
        self._blocks, self._inner_nodes = count(), 0
        self.marked: int | None = None

    def graph(self) -> Graph:
        self._read(self._proto.node, _Scope({name: name for name in self._leaves}, self._opset))
        dims = (dim for each in self._proto.input for dim in each.type.tensor_type.shape.dim)
        read = {name for node in self._nodes for name in node.inputs}
        graph = Graph(
            self._opset,
            tuple(self._nodes),
            {name: leaf for name, leaf in self._leaves.items() if name in read},
            tuple(each.name for each in self._proto.output),
            symbolic=not all(dim.HasField("dim_value") for dim in dims),
        )
        if not graph.outputs or not all(map(graph.producer, graph.outputs)):
            raise CaseError("the model must return what its nodes compute")
        return as_read(graph)

    def _read(
        self, nodes: Iterable[onnx.NodeProto], scope: _Scope, wanted: Mapping[str, str] = {}
    ) -> None:
        """`wanted` are the names that some of the nodes' outputs have in the scope around them."""
        for node in (_resolved(each, scope.attributes) for each in nodes):
            self._inner_nodes += scope.depth > 0
            if scope.depth > _DEEPEST or self._inner_nodes > _MOST_INNER_NODES:
                raise CaseError(
                    f"the model's functions and branches are past the limit of {_DEEPEST} levels "
                    f"or {_MOST_INNER_NODES:,} nodes"
                )
            inputs = tuple(_visible(name, scope) for name in node.input)
            inner = replace(scope, names=dict(scope.names)) if op_of(node) == "If" else scope
            outputs = tuple(self._declared(name, scope, wanted) for name in node.output)
            if function := self._functions.get((node.domain, node.op_type, node.overload)):
                self._call(node, function, inputs, outputs, scope)
            elif op_of(node) == "If":
                self._branch(node, inputs, outputs, inner)
            elif op_of(node) == "Constant" and outputs:
                self._leaves[outputs[0]] = Leaf(constant_of(node), "constant")
            elif self._spells_out(op_of(node), scope):
                body = function_of(node, self._opset, partial(self._tensors, inputs))
                self._call(node, body, inputs, outputs, scope, is_kept=False)
            else:
                self._add(node, inputs, outputs, scope)

    def _spells_out(self, op: str, scope: _Scope) -> bool:
        return (op not in OPERATORS and has_body(op)) or (op == self._spelled and not scope.depth)

    def _tensors(self, names: Sequence[str]) -> list[Array | None]:
        given = list(filter(None, names))
        found = dict(zip(given, self._computed(given).outputs, strict=False))
        return [found.get(name) for name in names]

    def _declared(self, name: str, scope: _Scope, wanted: Mapping[str, str]) -> str:
        if name in scope.names:
            raise CaseError(f"the output {name!r} has the name of another tensor")
        if name:
            scope.names[name] = wanted.get(name) or (self._fresh(name) if scope.depth else name)
        return scope.names.get(name, "")

    def _fresh(self, stem: str) -> str:
        name = next(x for n in count() if (x := f"{stem}_{n}" if n else stem) not in self._taken)
        self._taken.add(name)
        return name

    def _add(
        self, node: onnx.NodeProto, inputs: tuple[str, ...], outputs: tuple[str, ...], scope: _Scope
    ) -> None:
        if (op := op_of(node)) not in OPERATORS or not outputs:
            raise CaseError(
                f"the model has a {node.op_type} node, which the reference does not know; "
                "give its --rules, or for a whole model, use `onnx-parity audit`"
            )
        if len({exists(op, n) and schema(op, n).version for n in (scope.opset, self._opset)}) > 1:
            raise CaseError(f"a function imports another version of {op} than its model does")
        if node.name == subject_name(op) and self.marked is None:
            self.marked = len(self._nodes)
        self._nodes.append(GraphNode(op, inputs, outputs, attributes_of(node), scope.block))

    def _call(
        self,
        node: onnx.NodeProto,
        function: onnx.FunctionProto,
        inputs: Sequence[str],
        outputs: Sequence[str],
        scope: _Scope,
        *,
        is_kept: bool = True,
    ) -> None:
        """With `is_kept`, the body's nodes remember that they stood in a function."""
        if len(inputs) > len(function.input):
            raise CaseError(f"the function {function.name} is called with too many inputs")
        number = next(self._blocks)
        unpassed = Call(number, "default" if function.attribute_proto else "inside")
        block = Call(number, "passed") if node.attribute else unpassed
        inner = _Scope(
            dict(zip_longest(function.input, inputs, fillvalue="")),
            opset_of([*function.opset_import, onnx.OperatorSetIdProto(version=self._opset)]),
            {each.name: each for each in (*function.attribute_proto, *node.attribute)},
            scope.block or (block if is_kept else None),
            scope.depth + 1,
        )
        self._inline(function.node, function.output, outputs, inner)

    def _branch(
        self, node: onnx.NodeProto, inputs: Sequence[str], outputs: Sequence[str], scope: _Scope
    ) -> None:
        found = self._computed(inputs)
        if found.kind != "defined" or [(x.dtype.kind, x.size) for x in found.outputs] != [("b", 1)]:
            raise CaseError("the condition of an If must be one boolean, from defined nodes")
        condition, leaf = bool(found.outputs[0].item()), self._leaves.get(inputs[0])
        body = attributes_of(node).get("then_branch" if condition else "else_branch")
        if not isinstance(body, onnx.GraphProto):
            raise CaseError("an If must have both of its branches")
        branch = Branch(next(self._blocks), condition, is_fed=not leaf or leaf.source == "feed")
        inner = replace(scope, block=scope.block or branch, depth=scope.depth + 1)
        for each in body.initializer:
            self._leaves[self._declared(each.name, inner, {})] = Leaf(read_tensor(each))
        self._inline(body.node, [each.name for each in body.output], outputs, inner)

    def _computed(self, names: Sequence[str]) -> Answer:
        """What the nodes so far give for these tensors."""
        graph = Graph(self._opset, tuple(self._nodes), self._leaves, tuple(names))
        return trace(as_read(graph)).answer

    def _inline(
        self,
        nodes: Sequence[onnx.NodeProto],
        results: Sequence[str],
        outputs: Sequence[str],
        scope: _Scope,
    ) -> None:
        """The body's `results` become the `outputs` of the node that it stands for."""
        if len(outputs) > len(results):
            raise CaseError("a node has more outputs than its function or branch returns")
        pairs = [pair for pair in zip(results, outputs, strict=False) if pair[1]]
        made = {name for node in nodes if op_of(node) != "Constant" for name in node.output}
        self._read(nodes, scope, {result: output for result, output in pairs if result in made})
        for result, output in pairs:
            if (name := _visible(result, scope)) != output:
                self._nodes.append(GraphNode("Identity", (name,), (output,), {}, scope.block))


def _visible(name: str, scope: _Scope) -> str:
    if name and name not in scope.names:
        raise CaseError(f"{name!r} has no value: it must be a feed, initializer or Constant")
    return scope.names.get(name, "")


def _resolved(node: onnx.NodeProto, given: Mapping[str, onnx.AttributeProto]) -> onnx.NodeProto:
    """The node with its function's attributes in place of references. One that is not given is
    omitted."""
    if not any(each.ref_attr_name for each in node.attribute):
        return node
    copy = onnx.NodeProto.FromString(node.SerializeToString())
    del copy.attribute[:]
    for each in node.attribute:
        if (value := given.get(each.ref_attr_name) if each.ref_attr_name else each) is not None:
            copy.attribute.append(value)
            copy.attribute[-1].name = each.name
    return copy
