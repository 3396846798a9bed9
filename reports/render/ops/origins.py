"""The input elements from which the first wrong output should have come."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from reference.cells import data_elements, data_of
from reference.dtypes import Array
from reference.graph.evaluation import evaluate
from reference.kit.operator import Node
from reference.ops.reduce import reduced_axes
from reference.ops.scatter.rule import targets
from reference.registry import OPERATORS
from reference.schema import schema
from reports.record.finding import Finding
from reports.render.pictures import Index, Marker, Notes
from reports.render.provenance import sources
from reports.render.tensors import difference

_MOST_PROBED = 128


def _marked(masks: Mapping[int, Array]) -> Notes:
    """`masks` are by input."""

    def marker(mask: Array) -> Marker:
        return lambda index: "tap" if mask[index] else ""

    met = {index: mask for index, mask in masks.items() if mask.any()}
    return Notes(
        {index: tuple(np.argwhere(mask)[0].tolist()) for index, mask in met.items()},
        {index: marker(mask) for index, mask in met.items()},
        legend={"tap": "what the first wrong element should come from"} if met else {},
    )


def _node(finding: Finding) -> Node[Any]:
    node = OPERATORS[finding.op].read(finding.case)
    assert isinstance(node, Node)
    return node


def wrong_output(finding: Finding) -> int | None:
    found = difference(finding.answer, finding.actual, exact=finding.target.is_exact)
    return found.output if found else None


def moved(finding: Finding, at: Index) -> Notes:
    output = wrong_output(finding)
    return Notes() if output is None else _marked(sources(finding.case, output, at))


def _across(finding: Finding, at: Index, axes: Collection[int]) -> Notes:
    if wrong_output(finding) is None:
        return Notes()
    mask = np.zeros(finding.case.tensor(0).shape, bool)
    kept = iter(at if len(at) < mask.ndim else [n for axis, n in enumerate(at) if axis not in axes])
    mask[tuple(slice(None) if axis in axes else next(kept) for axis in range(mask.ndim))] = True
    return _marked({0: mask})


def along_the_axis(finding: Finding, at: Index) -> Notes:
    return _across(finding, at, [_node(finding).axis])


def reduced(finding: Finding, at: Index) -> Notes:
    return _across(finding, at, reduced_axes(_node(finding)))


def summed(finding: Finding, at: Index) -> Notes:
    """For a small case that floats can stand in for: the elements that reach that output."""
    case, rng, found = (
        finding.case,
        np.random.default_rng(0),
        schema(finding.op, finding.case.opset),
    )
    inputs = {
        index: rng.uniform(1, 2, array.shape).astype(np.float32)
        for index, array in data_of(case).items()
        if (own := found.input(index))
        and "float32" in own.types
        and (not index or array.dtype != bool)
    }
    is_small = data_elements(case) <= _MOST_PROBED
    if wrong_output(finding) != 0 or not is_small or 0 not in inputs:
        return Notes()
    base = case.with_inputs(inputs)
    usual, masks = evaluate(base).outputs[0][at], {}
    for index, array in inputs.items():
        steps = 2 * np.eye(array.size, dtype=np.float32).reshape(array.size, *array.shape)
        outputs = (evaluate(base.with_inputs({index: array + each})).outputs[0] for each in steps)
        masks[index] = np.array([each[at] != usual for each in outputs], bool).reshape(array.shape)
    return _marked(masks)


def scattered(finding: Finding, at: Index) -> Notes:
    data, places = finding.case.tensor(0), targets(_node(finding))
    if wrong_output(finding) is None or places is None:
        return Notes()
    own = np.zeros(data.shape, bool)
    own[at] = True
    return _marked({0: own, 2: own.ravel()[places].reshape(finding.case.tensor(2).shape)})


def listed(finding: Finding, at: Index) -> Notes:
    if wrong_output(finding) is None:
        return Notes()
    mask = np.zeros(finding.case.tensor(0).shape, bool)
    mask[tuple(finding.answer.outputs[0][:, at[1]])] = True
    return _marked({0: mask})
