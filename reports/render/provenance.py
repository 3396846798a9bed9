"""For an operator that only moves data: where an output element should have come from, and where
it did."""

from collections.abc import Mapping

import numpy as np

from reference.case import Case
from reference.dtypes import Array, same_elements
from reference.graph import carrying
from reference.registry import OPERATORS
from reference.schema import input_name

Index = tuple[int, ...]


def sources(case: Case, output: int, at: Index) -> dict[int, Array]:
    """A mask for each input with data. None is set if the operator makes the element itself."""
    data = carrying.moved_inputs(case)
    labels = dict(zip(data, carrying.labelled(tuple(data.values())), strict=True))
    label = OPERATORS[case.op].evaluate(case.with_inputs(labels)).outputs[output][at]
    return {index: np.asarray(each == label) for index, each in labels.items()}


def _names(case: Case, masks: Mapping[int, Array]) -> list[str]:
    """Of the first few elements that are set."""
    return [
        input_name(case.op, index) + (str(place.tolist()) if mask.ndim else "")
        for index, mask in masks.items()
        for place in np.argwhere(mask)[:2]
    ]


def provenance(case: Case, output: int, at: Index, got: Array) -> str:
    """For example: should be data[0, 3], and is data[1, 0]."""
    right = _names(case, sources(case, output, at))
    data = carrying.moved_inputs(case)
    equal = {index: same_elements(x, np.broadcast_to(got, x.shape)) for index, x in data.items()}
    match _names(case, equal):
        case []:
            found = "is a value that no input has"
        case [only]:
            found = f"has the value of {only}"
        case [first, *_]:
            found = f"has the value of {first} and of other elements"
    return f"should be {right[0] if right else 'the fill value'}, and {found}"
