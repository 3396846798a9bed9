"""A model as one flat list of the nodes that run, in their order."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, MutableMapping
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import onnx

from harness.errors import UsageError
from harness.run.audit.loading import Model, all_nodes, subgraphs
from harness.run.audit.store import Store
from reference.case import CaseError
from reference.graph.parsing import constant_of
from reference.schema import op_of

_RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")
MEASURING = ("Shape", "Size")
# The name of what an If returns if its condition is unknown.
_NO_RESULT = "(no result)"


@dataclass(frozen=True, eq=False)
class Step:
    """`inputs` include what its bodies read from outside. With an `obstacle`, it does not run."""

    place: int
    node: onnx.NodeProto
    inputs: tuple[str, ...] = ()
    obstacle: str = ""

    @property
    def op(self) -> str:
        return op_of(self.node)

    @property
    def outputs(self) -> list[str]:
        return [] if self.obstacle else list(filter(None, self.node.output))

    @property
    def is_random(self) -> bool:
        """Dropout is random only with its third input, which turns training on."""
        is_idle = self.op == "Dropout" and not any(self.node.input[2:])
        nodes = [self.node, *(x for _, body in subgraphs(self.node) for x in all_nodes(body))]
        return any(each.op_type.startswith(_RANDOM) for each in nodes) and not is_idle


class Walk:
    """Each job walks the whole model. At an If it waits for the condition, and then enters the
    branch that is taken, whose tensors get names of their own.

    `constants` follow from the weights alone, and `data` depend on the values of the model's
    inputs. Any other tensor follows from shapes. `outputs` are the model's, once it is walked.
    """

    def __init__(self, model: Model, store: Store) -> None:
        self.model, self.store = model, store
        self.steps: list[Step] = []
        self.outputs: list[str] = []
        self.constants: set[str] = set()
        self.data = {each.name for each in model.inputs}
        self._weights: dict[str, onnx.TensorProto | onnx.NodeProto] = {}
        self._places = count()

    def __iter__(self) -> Iterator[Step]:
        graph, names = self.model.proto.graph, {name: name for name in self.data}
        for step in self._graph(graph, names, ""):
            self.steps.append(step)
            yield step
        self.outputs = [_visible(each.name, names, "its outputs") for each in graph.output]
        yield from self._unrun(self.model.idle, "its function is never called")

    def value(self, name: str) -> Any:
        """A tensor as the nodes gave it one by one, or None if none did. It waits for that."""
        if (weight := self._weights.get(name)) is None:
            return None if name == _NO_RESULT else self.store.get(name)
        if isinstance(weight, onnx.TensorProto):
            return self.model.array(weight)
        tensors = [each.t for each in weight.attribute if each.HasField("t")]
        try:
            return self.model.array(tensors[0]) if tensors else constant_of(weight)
        except CaseError as error:
            raise UsageError(f"the model cannot be used: {error}") from error

    def _graph(
        self, graph: onnx.GraphProto, names: MutableMapping[str, str], prefix: str
    ) -> Iterator[Step]:
        weights: dict[str, Any] = {each.name: each for each in graph.initializer}
        weights |= {n.output[0]: n for n in graph.node if op_of(n) == "Constant" and n.output}
        for name, weight in weights.items():
            names[name], self._weights[prefix + name] = prefix + name, weight
            self.constants.add(prefix + name)
        for node in graph.node:
            if op_of(node) == "If":
                yield from self._branch(node, names)
            elif op_of(node) != "Constant":
                yield self._step(node, names, prefix)
                inner = (each for _, body in subgraphs(node) for each in all_nodes(body))
                yield from self._unrun(inner, f"it is in the body of a {node.op_type}")

    def _step(self, node: onnx.NodeProto, names: MutableMapping[str, str], prefix: str) -> Step:
        own = onnx.NodeProto.FromString(node.SerializeToString())
        own.input[:] = [name and _visible(name, names, node.name) for name in node.input]
        inputs = list(filter(None, own.input))
        for inner in (each for _, body in subgraphs(own) for each in all_nodes(body)):
            inputs += [names[name] for name in inner.input if name in names]
            inner.input[:] = [names.get(name, name) for name in inner.input]
        for name in filter(None, node.output):
            if name in names and not prefix:
                raise UsageError(f"the model computes {name!r} twice, last in {node.name}")
            names[name] = prefix + name
        own.output[:] = [name and names[name] for name in node.output]
        step = Step(next(self._places), own, tuple(dict.fromkeys(inputs)))
        if step.is_random or (step.op not in MEASURING and not self.data.isdisjoint(inputs)):
            self.data.update(step.outputs)
        elif self.constants.issuperset(inputs):
            self.constants.update(step.outputs)
        return step

    def _branch(self, node: onnx.NodeProto, names: MutableMapping[str, str]) -> Iterator[Step]:
        own = Step(next(self._places), node, obstacle="the nodes of its branches are listed")
        yield own
        name = _visible("".join(node.input[:1]), names, node.name)
        condition, taken = self.value(name), ""
        if isinstance(condition, np.ndarray) and condition.size == 1:
            taken = "then_branch" if condition.item() else "else_branch"
        results = [_NO_RESULT] * len(node.output)
        for side, body in subgraphs(node):
            if side == taken:
                inner = ChainMap({}, names)
                yield from self._graph(body, inner, f"{own.place}/")
                results = [_visible(each.name, inner, node.name) for each in body.output]
            else:
                yield from self._unrun(all_nodes(body), "its branch was not taken")
        names.update(zip(node.output, results, strict=False))

    def _unrun(self, nodes: Iterable[onnx.NodeProto], reason: str) -> Iterator[Step]:
        wanted = (each for each in nodes if op_of(each) != "Constant")
        return (Step(next(self._places), each, obstacle=reason) for each in wanted)


def _visible(name: str, names: MutableMapping[str, str], reader: str) -> str:
    if name not in names:
        raise UsageError(
            f"in the model, no input, weight or earlier node gives {name!r} to {reader}; "
            "the nodes must be sorted"
        )
    return names[name]
