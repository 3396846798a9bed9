"""Carrying tolerances through a graph.

Each element of a result that has a tolerance gets a label of its own, from 1 up, and all others
have 0. A node that moves data is run on the labels too, which says where each element has gone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from reference.answer import Answer, Outputs, Tolerance
from reference.case import CannotFollow, Case, CaseError, GraphNode
from reference.dtypes import Array, components, is_float, same_elements
from reference.intervals.interval import Interval
from reference.kit.formulas import Within
from reference.kit.operator import Flow
from reference.registry import OPERATORS
from reference.schema import schema


def labelled(outputs: Outputs, first: int = 1) -> Outputs:
    starts = np.cumsum([first, *(each.size for each in outputs)])
    return tuple(
        np.arange(start, start + each.size).reshape(each.shape)
        for start, each in zip(starts, outputs, strict=False)
    )


def moved_inputs(node: Case) -> dict[int, Array]:
    """Those that have the output's type, by their index."""
    found = schema(node.op)
    moved = found.outputs[0].type_parameter
    return {i: x for i, x in node.given() if (p := found.input(i)) and p.type_parameter == moved}


@dataclass(frozen=True, eq=False)
class _Origin:
    """The output at this `place` of a node with a tolerance. Its labels count from `first`."""

    tolerance: Tolerance
    outputs: Outputs
    place: int
    first: int

    @property
    def size(self) -> int:
        return self.outputs[self.place].size

    def has(self, labels: Array) -> Array:
        return np.asarray((labels >= self.first) & (labels < self.first + self.size))


def _gathered(
    values: Array, labels: Array, parts: Sequence[tuple[_Origin, Interval | None]]
) -> Interval | None:
    """The interval of a tensor with these labels. None if one of its origins has none."""
    known = [(origin, interval) for origin, interval in parts if interval]
    if not parts or len(known) < len(parts):
        return None
    exact = Interval.exactly(components(values))
    fields = [exact.low.copy(), exact.high.copy(), exact.may_be_nan]
    for origin, interval in known:
        is_from = origin.has(labels)
        index = labels[is_from] - origin.first
        theirs = (interval.low, interval.high, interval.may_be_nan)
        for own, other in zip(fields, theirs, strict=True):
            own[is_from] = other.reshape(-1, other.shape[-1])[index]
    return Interval(*fields)


class Carrying:
    """The tolerances of a graph's nodes so far, and the labels of the tensors that they reach."""

    def __init__(self) -> None:
        self._origins: list[_Origin] = []
        self._labels: dict[str, Array] = {}
        # A computed zero may have either sign, even in an exact result. These tensors may hold
        # such a zero that no label has followed.
        self._signless: set[str] = set()

    def add(self, names: Sequence[str], answer: Answer) -> None:
        assert answer.tolerance is not None
        for place, name in enumerate(names):
            first = 1 + sum(each.size for each in self._origins)
            self._origins.append(_Origin(answer.tolerance, answer.outputs, place, first))
            (self._labels[name],) = labelled(answer.outputs[place : place + 1], first)

    def _read_by(self, node: GraphNode) -> dict[int, Array]:
        return {at: self._labels[x] for at, x in enumerate(node.inputs) if x in self._labels}

    def intervals(self, node: GraphNode, alone: Case) -> dict[int, Interval]:
        """Those of the inexact inputs that a node does more with than move or measure them."""
        flow, found = OPERATORS[node.op].flow, {}
        for index, labels in self._read_by(node).items() if flow is not Flow.MEASURES else ():
            origins = [x for x in self._origins if not x.tolerance.is_exact and x.has(labels).any()]
            if not origins or (flow is Flow.MOVES and index in moved_inputs(alone)):
                continue
            values = alone.tensor(index)
            takes_floats = flow in (Flow.FORMULA, Flow.MONOTONIC) and is_float(values.dtype)
            may_follow = takes_floats or flow is Flow.DEQUANTIZES
            parts = [(each, each.tolerance.hull(each.place)) for each in origins if may_follow]
            if (interval := _gathered(values, labels, parts)) is None:
                raise CannotFollow(
                    f"the reference cannot follow several right results into this {node.op}"
                )
            found[index] = interval.moved(lambda parts: parts[..., 0])
        return found

    def move(self, node: GraphNode, alone: Case) -> None:
        operator, own = OPERATORS[node.op], self._read_by(node)
        if own and operator.flow is Flow.MOVES:
            data = moved_inputs(alone).items()
            labels = {i: own.get(i, np.zeros(array.shape, np.int64)) for i, array in data}
            moved = operator.evaluate(alone.with_inputs(labels)).outputs
            self._labels.update(zip(node.results, moved, strict=True))

    @np.errstate(invalid="ignore")
    def note_zeros(self, node: GraphNode, alone: Case, answer: Answer) -> None:
        flow, has_intervals = OPERATORS[node.op].flow, isinstance(answer.tolerance, Within)
        is_followed = flow in (Flow.MEASURES, Flow.MOVES) or has_intervals
        read = (alone.tensor(at)[labels > 0] for at, labels in self._read_by(node).items())
        loses_one = not is_followed and any(is_float(x.dtype) and (x == 0).any() for x in read)
        if loses_one or not self._signless.isdisjoint(node.inputs):
            self._signless.update(node.results)

    def tolerance(self, names: Sequence[str], outputs: Outputs) -> Tolerance | None:
        """That of the graph which returns these tensors."""
        if not self._origins:
            return None
        pairs = zip(names, outputs, strict=True)
        labels = tuple(self._labels.get(name, np.zeros(x.shape, np.int64)) for name, x in pairs)
        if joint := [each for each in self._origins if each.tolerance.is_joint and names]:
            arrived = np.unique(np.concatenate([each.ravel() for each in labels]))
            if any(each.has(arrived).sum() < each.size for each in joint):
                raise CaseError(
                    "outputs that are only right or wrong together must all reach the graph's"
                )
        return _Carried(self._origins, outputs, labels, [x in self._signless for x in names])


@dataclass(frozen=True, eq=False)
class _Carried(Tolerance):
    """An element of the `expected` outputs has the tolerance of the one whose label it has."""

    origins: Sequence[_Origin]
    expected: Outputs
    labels: Outputs
    is_signless: Sequence[bool]

    def _by_node(self, among: Sequence[Array]) -> list[list[_Origin]]:
        """The origins of each node that has an element where these masks are set."""
        nodes: dict[Tolerance, list[_Origin]] = {}
        for origin in self.origins:
            nodes.setdefault(origin.tolerance, []).append(origin)
        chosen = [labels[mask] for labels, mask in zip(self.labels, among, strict=True)]
        return [n for n in nodes.values() if any(o.has(x).any() for o, x in product(n, chosen))]

    def _moved_back(self, node: list[_Origin], actual: Outputs, wanted: Sequence[Array]) -> Outputs:
        """A node's outputs, with the `wanted` elements as the target must have had them."""
        outputs = tuple(each.copy() for each in node[0].outputs)
        for origin, (at, labels) in product(node, enumerate(self.labels)):
            if (chosen := origin.has(labels) & wanted[at]).any():
                outputs[origin.place].flat[labels[chosen] - origin.first] = actual[at][chosen]
        return outputs

    def accepts(self, actual: Outputs) -> Outputs:
        actual = tuple(
            np.where((theirs == 0) & (ours == 0), ours, theirs) if is_signless else theirs
            for theirs, ours, is_signless in zip(
                actual, self.expected, self.is_signless, strict=True
            )
        )
        pairs = zip(actual, self.expected, strict=True)
        accepted = [np.array(same_elements(*pair, any_nan=True)) for pair in pairs]
        left = [np.array(each > 0) for each in self.labels]
        # Copies of one element may differ, if a runtime computes each. They take further rounds.
        while nodes := self._by_node(left):
            outputs = self._moved_back(nodes[0], actual, left)
            masks = nodes[0][0].tolerance.accepts(outputs)
            for origin, (at, labels) in product(nodes[0], enumerate(self.labels)):
                if (judged := np.array(origin.has(labels) & left[at])).any():
                    index = np.asarray(labels - origin.first)
                    tried = outputs[origin.place].ravel()[index[judged]]
                    judged[judged.copy()] = same_elements(tried, actual[at][judged])
                    accepted[at][judged] = masks[origin.place].ravel()[index[judged]]
                    left[at][judged] = False
        return tuple(accepted)

    def deviation(self, actual: Outputs) -> str | None:
        wrong = [~each for each in self.accepts(actual)]
        nodes, every = self._by_node(wrong), [each > 0 for each in self.labels]
        if len(nodes) != 1 or any((mask & ~x).any() for mask, x in zip(wrong, every, strict=True)):
            return None
        return nodes[0][0].tolerance.deviation(self._moved_back(nodes[0], actual, every))

    def interval(self, output: int) -> Interval | None:
        labels = self.labels[output]
        parts = [(x, x.tolerance.interval(x.place)) for x in self.origins if x.has(labels).any()]
        return _gathered(self.expected[output], labels, parts)

    def choices(self, output: int, flat_index: int) -> Array | None:
        label = self.labels[output].flat[flat_index]
        for origin in (each for each in self.origins if each.has(label)):
            return origin.tolerance.choices(origin.place, int(label - origin.first))
        return self.expected[output].ravel()[flat_index, None]
