"""The answers of small nodes that were evaluated lately.

Drawing and shrinking evaluate a graph after each edit, which leaves most of its nodes as they are.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import fields, replace

from reference.answer import Answer
from reference.case import Case, contents
from reference.dtypes import Array
from reference.intervals.interval import Interval
from reference.intervals.precision import Profile

_MOST_ANSWERS, _MOST_ELEMENTS = 256, 4096
_answers: OrderedDict[Hashable, Answer] = OrderedDict()

Intervals = Mapping[int, Interval]


def remembered(
    evaluate: Callable[[Case, Profile, Intervals], Answer],
    node: Case,
    profile: Profile,
    intervals: Intervals,
) -> Answer:
    """What is kept shares no array with a caller, who may change any."""
    if any(array.size > _MOST_ELEMENTS for _, array in node.given()):
        return evaluate(node, profile, intervals)
    key = _key(node, profile, intervals)
    if (answer := _answers.pop(key, None)) is None:
        copies = {index: array.copy() for index, array in node.given()}
        answer = evaluate(node.with_inputs(copies), profile, intervals)
    if all(each.size <= _MOST_ELEMENTS for each in answer.outputs):
        _answers[key] = answer
    if len(_answers) > _MOST_ANSWERS:
        _answers.popitem(last=False)
    return replace(answer, outputs=tuple(each.copy() for each in answer.outputs))


def _key(node: Case, profile: Profile, intervals: Intervals) -> Hashable:
    inputs = tuple(None if each is None else _bits(each) for each in node.inputs)
    bounds = tuple(
        (index, *(_bits(getattr(each, part.name)) for part in fields(each)))
        for index, each in intervals.items()
    )
    settings = (node.op, node.opset, repr(node.attributes), node.optional_outputs)
    return settings, inputs, bounds, profile


def _bits(array: Array) -> Hashable:
    return array.dtype, array.shape, contents(array)
