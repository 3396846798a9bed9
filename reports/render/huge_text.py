"""A huge case, and what was seen of its outputs, as text."""

import numpy as np

from reference.compare import wrong_elements
from reference.dtypes import Array, hollow, type_name
from reference.huge_case import AXIS, INPUT, OUTPUT
from reports.record.finding import Finding
from reports.render import tensors

_MOST_WRONG_SHOWN, _PATTERN_SHOWN = 4, 6


def _kind(array: Array) -> str:
    return f"{type_name(array.dtype)}{list(array.shape)}"


def show_huge(finding: Finding) -> list[str]:
    case, lines = finding.huge_case, tensors.show_graph(finding.case)
    for index, array in case.blank.given():
        shown = (
            tensors.show_tensor(array)
            if index not in case.patterns
            else _formula(array, case.patterns[index])
        )
        lines.append(f"  {tensors.input_label(case.blank, index)}: {shown}")
    lines.append(f"expected: {', '.join(map(_kind, case.hollow_outputs))}")
    return [*lines, *_wrong(finding), *_threshold(finding)]


def _formula(array: Array, pattern: Array) -> str:
    first = ", ".join(
        tensors.show_value(pattern[at, ...]) for at in range(len(pattern))[:_PATTERN_SHOWN]
    )
    return f"{_kind(array)}, which repeats these {len(pattern)} values: [{first}, ...]"


def misfit(finding: Finding) -> str:
    """How the outputs differ in number, shape or type, if they do."""
    assert finding.huge is not None
    expected = finding.huge_case.hollow_outputs
    types = [each.dtype for each in finding.actual] or [expected[0].dtype] * len(
        finding.huge.shapes
    )
    return tensors.misfit(expected, tuple(map(hollow, types, finding.huge.shapes)))


def _wrong(finding: Finding) -> list[str]:
    sample, answer, outputs = finding.huge, finding.answer, finding.huge_case.hollow_outputs
    masks = wrong_elements(answer, finding.actual, exact=finding.target.is_exact)
    if sample is None or not (masks and sample.wrong):
        return []
    lines = []
    for number, mask in enumerate(masks):
        for at in np.flatnonzero(mask):
            place = sample.places[number][at]
            index = list(map(int, np.unravel_index(place, outputs[number].shape)))
            right, got = (
                tensors.show_value(each[number].ravel()[at, ...])
                for each in (answer.outputs, finding.actual)
            )
            name = tensors.output_label("output", number, outputs)
            lines.append(f"  {name} {index}, element {place:,}: expected {right}, got {got}")
    counts = (
        f"{sample.wrong:,} of the {sample.judged:,} elements that were judged are wrong, first:"
    )
    return [counts, *lines[:_MOST_WRONG_SHOWN]]


def _threshold(finding: Finding) -> list[str]:
    passing, failing = finding.huge.passing if finding.huge else {}, finding.huge_case.sizes
    grown = [name for name in (OUTPUT, INPUT, AXIS) if 0 < passing.get(name, 0) < failing[name]]
    if not grown:
        return []
    name = max(grown, key=failing.__getitem__)
    return [
        f"It fails with {name} of {failing[name]:,} elements, and passes with {passing[name]:,}."
    ]
