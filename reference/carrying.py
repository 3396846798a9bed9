"""Carrying a tolerance through nodes that only move data.

The elements that have several right values are labelled 1, 2, 3 and so on, and all others 0. A node
that moves data is run on the labels too, which says where each element has gone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reference.answer import Answer, Outputs, Tolerance
from reference.case import Case, CaseError
from reference.dtypes import Array, components, same_elements
from reference.schema import schema

MOVEMENT = frozenset(
    {"Pad", "Slice", "Concat", "Split", "Tile", "Expand", "Transpose", "Trilu", "ReverseSequence"}
    | {"DepthToSpace", "SpaceToDepth", "Gather", "GatherElements", "GatherND", "Where", "Compress"}
    | {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}
)


def labelled(outputs: Outputs) -> Outputs:
    starts = np.cumsum([1, *(each.size for each in outputs)])
    return tuple(
        np.arange(start, start + each.size).reshape(each.shape)
        for start, each in zip(starts, outputs, strict=False)
    )


def moved_inputs(node: Case) -> dict[int, Array]:
    """Those that have the output's type, by their index."""
    found = schema(node.op)
    moved = found.outputs[0].type_parameter
    return {i: x for i, x in node.given() if (p := found.input(i)) and p.type_parameter == moved}


def on_labels(node: Case, labels: Mapping[int, Array]) -> Case:
    """The node with labels for its data. `labels` has those of some inputs, by their index."""
    data = moved_inputs(node)
    if node.op not in MOVEMENT or not labels.keys() <= data.keys():
        raise CaseError(
            f"a node with several right results may only feed data movement, and not this {node.op}"
        )
    return node.with_inputs(
        {i: labels.get(i, np.zeros(x.shape, np.int64)) for i, x in data.items()}
    )


def carried(origin: Answer, graph: Answer, labels: Outputs) -> Answer:
    """The graph's answer with the tolerance of one of its nodes. `labels` are of its outputs."""
    assert origin.tolerance is not None
    arrived = np.unique(np.concatenate([[0], *(each.ravel() for each in labels)]))[1:]
    if len(origin.outputs) > 1 and len(arrived) < sum(each.size for each in origin.outputs):
        raise CaseError("outputs that are only right or wrong together must all reach the graph's")
    return replace(
        graph, tolerance=_Carried(origin.tolerance, origin.outputs, graph.outputs, labels)
    )


@dataclass(frozen=True, eq=False)
class _Carried(Tolerance):
    """`inner` is the tolerance of a node's outputs, which are `origins`."""

    inner: Tolerance
    origins: Outputs
    expected: Outputs
    labels: Outputs

    @cached_property
    def _starts(self) -> list[int]:
        return list(np.cumsum([1, *(each.size for each in self.origins)]))

    def _places(self, origin: int, output: int) -> tuple[Array, Array]:
        """Which elements of an output come from this origin, and their flat indices there."""
        index = np.asarray(self.labels[output] - self._starts[origin])
        return np.asarray((index >= 0) & (index < self.origins[origin].size)), index

    def _moved_back(self, actual: Outputs, wanted: list[Array]) -> Outputs:
        """The node's outputs, with the `wanted` elements as the target must have had them."""
        origins = tuple(each.copy() for each in self.origins)
        for number, output in np.ndindex(len(origins), len(actual)):
            is_from, index = self._places(number, output)
            chosen = is_from & wanted[output]
            if chosen.any():
                origins[number].flat[index[chosen]] = actual[output][chosen]
        return origins

    def accepts(self, actual: Outputs) -> Outputs:
        pairs = zip(actual, self.expected, strict=True)
        accepted = [np.array(same_elements(*pair, any_nan=True)) for pair in pairs]
        left = [np.array(each > 0) for each in self.labels]
        # Copies of one element may differ, if a runtime computes each. They take further rounds.
        while any(each.any() for each in left):
            origins = self._moved_back(actual, left)
            masks = self.inner.accepts(origins)
            for number, output in np.ndindex(len(origins), len(actual)):
                is_from, index = self._places(number, output)
                judged = np.array(is_from & left[output])
                if judged.any():
                    tried = origins[number].ravel()[index[judged]]
                    judged[judged.copy()] = same_elements(tried, actual[output][judged])
                    accepted[output][judged] = masks[number].ravel()[index[judged]]
                    left[output][judged] = False
        return tuple(accepted)

    def deviation(self, actual: Outputs) -> str | None:
        return self.inner.deviation(self._moved_back(actual, [each > 0 for each in self.labels]))

    def interval(self, output: int) -> tuple[Array, Array] | None:
        is_from, index = self._places(0, output)
        if not is_from.any() or (limits := self.inner.interval(0)) is None:
            return None
        low, high = (components(self.expected[output]).astype(np.float64) for _ in limits)
        for ours, theirs in zip((low, high), limits, strict=True):
            ours[is_from] = theirs.reshape(-1, theirs.shape[-1])[index[is_from]]
        return low, high

    def choices(self, output: int, flat_index: int) -> Array | None:
        label = self.labels[output].flat[flat_index]
        if not label:
            return self.expected[output].ravel()[flat_index, None]
        origin = int(np.searchsorted(self._starts, label, side="right")) - 1
        return self.inner.choices(origin, int(label - self._starts[origin]))


@dataclass(frozen=True, eq=False)
class SideBySide(Tolerance):
    """`parts` are the answers of a graph's unconnected parts. `places` say which of the graph's
    outputs are each one's."""

    parts: Sequence[Answer]
    places: Sequence[Sequence[int]]

    def accepts(self, actual: Outputs) -> Outputs:
        masks: dict[int, Array] = {}
        for part, places in zip(self.parts, self.places, strict=True):
            own = tuple(actual[each] for each in places)
            pairs = zip(own, part.outputs, strict=True)
            same = tuple(np.array(same_elements(*pair, any_nan=True)) for pair in pairs)
            accepted = part.tolerance.accepts(own) if part.tolerance else same
            masks.update(zip(places, accepted, strict=True))
        return tuple(masks[each] for each in range(len(actual)))

    def _owner(self, output: int) -> tuple[Answer, int]:
        pairs = zip(self.parts, self.places, strict=True)
        return next((part, places.index(output)) for part, places in pairs if output in places)

    def interval(self, output: int) -> tuple[Array, Array] | None:
        part, number = self._owner(output)
        return part.tolerance.interval(number) if part.tolerance else None

    def choices(self, output: int, flat_index: int) -> Array | None:
        part, number = self._owner(output)
        if part.tolerance:
            return part.tolerance.choices(number, flat_index)
        return part.outputs[number].ravel()[flat_index, None]
