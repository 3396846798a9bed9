"""One cell of `check` finds a kernel that loses an end of a long axis, and so does a search."""

import math
from functools import cache, partial
from itertools import product

import numpy as np
import pytest

from benchmarks.planted import remainders
from benchmarks.planted.catalogue import FAULTS
from benchmarks.planted.remainders import KERNELS, Loss, losing
from reference import evaluate, to_model
from reference.cells import Cell, cells
from reference.compare import wrong_elements
from reference.schema import schema
from strategies import matrix, profile
from tests.backends import independent
from tests.sampling import sample

LAYOUTS = {
    "a single line": lambda outer, inner: outer == inner == 1,
    "the last axis": lambda outer, inner: outer > 1 and inner == 1,
    "the first axis": lambda outer, inner: outer == 1 and inner > 1,
    "a middle axis": lambda outer, inner: outer > 1 and inner > 1,
}
ENDS, RANGES = {"the first": 0, "the odd one": 2}, ((64, 255), (256, 1023), (1024, 4095))
IN_EVERY_TYPE = {
    **{
        f"{end} of {layout} from 4096": Loss(4096, width, applies)
        for (end, width), (layout, applies) in product(ENDS.items(), LAYOUTS.items())
    },
    **{
        f"{end} from {least} to {most}": Loss(least, width, most=most)
        for (end, width), (least, most) in product(ENDS.items(), RANGES)
    },
}
IN_TUNED_TYPES = {
    **IN_EVERY_TYPE,
    **{
        f"{end} of {layout} from {least} to {most}": Loss(least, width, applies, most)
        for (end, width), (least, most) in product(ENDS.items(), RANGES)
        for layout, applies in LAYOUTS.items()
    },
    "a remainder of 8 from 16,384 on the first axis": Loss(16_384, 8, LAYOUTS["the first axis"]),
    "a remainder of 32 from 65,536": Loss(65_536, 32),
}


def cell_of(op, type_=""):
    type_ = type_ or ("int32" if op in ("ReduceSum", "CumSum") else "float32")
    return next(each for each in cells(op) if (each.opset, each.type) == (21, type_))


def judgeable(cases):
    """The defined ones that have a long axis, each with its model and its answer."""
    answers = ((case, evaluate(case)) for case in cases if not case.is_graph)
    return [
        (to_model(case), answer)
        for case, answer in answers
        if answer.kind == "defined"
        and any(n >= 64 for x in (case.tensor(0), *answer.outputs) for n in x.shape)
    ]


@cache
def checked(cell):
    return judgeable(case for batch in matrix.batches(cell) for case in batch)


def is_found(run, cases):
    for model, answer in cases:
        masks = wrong_elements(answer, tuple(run(*model)), exact=False)
        if masks is None or any(each.any() for each in masks):
            return True
    return False


def missed(cell):
    def is_missed(loss):
        kernel = {cell.op: losing(cell.op, loss)}
        # Only these can show it, and the others would take most of the time.
        cases = [each for each in checked(cell) if longest(each) >= loss.least]
        cases.sort(key=longest)
        return not is_found(partial(independent.run, **kernel), cases)

    losses = IN_TUNED_TYPES if cell.type in ("float32", "int32") else IN_EVERY_TYPE
    return [name for name, loss in losses.items() if is_missed(loss)]


def longest(judged):
    (_, feeds), answer = judged
    return max(n for x in (*feeds.values(), *answer.outputs) for n in (*x.shape, 0))


@pytest.mark.parametrize("op", KERNELS)
def test_check_finds_a_lost_end_at_each_size_and_in_each_layout(op):
    cell = cell_of(op)
    assert not is_found(independent.run, checked(cell))
    assert missed(cell) == []


@pytest.mark.parametrize(
    "cell",
    [
        Cell("ReduceMin", 21, "bool", ""),
        Cell("ReduceMax", 21, "bool", ""),
        Cell("ArgMax", 21, "uint8", ""),
        Cell("ScatterElements", 21, "bool", "none"),
        Cell("ScatterElements", 21, "int8", "min"),
        Cell("ScatterND", 21, "float16", "mul"),
    ],
    ids=str,
)
def test_it_does_so_where_few_values_could_hide_one(cell):
    assert missed(cell) == []


@pytest.mark.parametrize(
    ("op", "option"),
    [("ArgMax", "select_last_index"), ("TopK", "largest"), ("ReduceMin", "keepdims")],
)
def test_it_does_so_where_the_fault_also_needs_an_option(op, option):
    def kernel(value, applies, *inputs, **attributes):
        is_hit = attributes.get(option, schema(op).attributes[option].default) == value
        return losing(op, Loss(4096 if is_hit else math.inf, 2, applies))(*inputs, **attributes)

    cases = [each for each in checked(cell_of(op)) if longest(each) >= 4096]
    for value, applies in product((0, 1), LAYOUTS.values()):
        assert is_found(partial(independent.run, **{op: partial(kernel, value, applies)}), cases)


@pytest.mark.slow
@pytest.mark.parametrize("op", KERNELS)
def test_it_does_so_in_every_type_and_mode(op):
    for cell in (each for each in cells(op) if each.opset == 21):
        assert not checked(cell) or missed(cell) == [], cell
        checked.cache_clear()


@pytest.mark.parametrize("name", [n for n, f in FAULTS.items() if f.module == remainders.__name__])
def test_check_finds_the_planted_fault(name):
    assert is_found(FAULTS[name], checked(cell_of(FAULTS[name].op)))


@pytest.mark.parametrize("op", ["ReduceMax", "ArgMin"])
def test_a_search_often_lets_the_last_element_of_a_long_axis_decide(op):
    kernel = {op: losing(op, Loss(64, 2))}
    cases = judgeable(sample(op, 300))
    found = [is_found(partial(independent.run, **kernel), [each]) for each in cases]
    assert np.sum(found) >= 12


@pytest.mark.parametrize(
    ("op", "corner"),
    [
        ("Slice", "a backward start below the axis"),
        ("ReverseSequence", "a length outside 1..T"),
        ("ScatterND", "tuples of no index"),
        ("OneHot", "a fractional index or depth"),
    ],
)
def test_check_has_a_rare_corner_in_every_type(op, corner):
    def has_it(case):
        answer = evaluate(case)
        return answer.kind == "defined" and f"{corner} (unspecified)" in profile.traits(
            case, answer
        )

    for type_ in ("float32", "int64", "uint8"):
        assert any(has_it(case) for batch in matrix.batches(cell_of(op, type_)) for case in batch)
