import math

import numpy as np
import pytest

from reference import evaluate, huge_case
from reference.case import CaseError
from reference.cells import cells, usual_cell
from reference.compare import wrong_elements
from reference.dtypes import identical
from reference.huge_case import HugeCase
from reference.kit import roles
from reference.registry import OPERATORS
from strategies.huge_families import candidates, family, ways
from tests.backends import independent, narrow
from tests.sampling import sample

COVERED = [op for op, operator in OPERATORS.items() if operator.pointwise]


def families(op):
    """Each way in each mode."""
    modes = range(len(OPERATORS[op].modes(25)) or 1)
    return [family(candidates(cells(op), mode)[0], way) for way in ways(op) for mode in modes]


def accepts(case, outputs):
    places = case.places()
    answer = case.answer(places)
    rows = zip(outputs, places, answer.outputs, strict=True)
    actual = tuple(each.flat[at].reshape(like.shape) for each, at, like in rows)
    return not any(mask.any() for mask in wrong_elements(answer, actual, exact=False))


def assert_agrees(case):
    whole = evaluate(case.whole()).outputs
    assert [(e.shape, e.dtype) for e in whole] == [(e.shape, e.dtype) for e in case.hollow_outputs]
    places = case.places()
    for each, at, found in zip(whole, places, case.answer(places).outputs, strict=True):
        assert identical(each.ravel()[at], found.ravel())


def test_an_operator_has_both_a_pointwise_rule_and_huge_cases_or_neither():
    assert [op for op in OPERATORS if ways(op)] == COVERED


@pytest.mark.parametrize("op", COVERED)
def test_single_elements_are_those_of_the_whole_output(op):
    judged = 0
    for case in sample(op, 40):
        if not case.is_graph and evaluate(case).kind == "defined":
            fed = OPERATORS[op].inputs(case, roles.Tensor)
            # A tuple of indices must stay whole.
            patterns = {i: x.ravel()[: 11 * math.prod(x.shape[-1:])] for i, _, x in fed}
            try:
                assert_agrees(HugeCase.of(case, patterns))
                judged += 1
            except CaseError as error:
                assert "no empty tensor" in str(error)
    assert judged >= 15


@pytest.mark.parametrize("op", COVERED)
def test_each_way_shows_a_narrow_index(op):
    limit = 2**15
    for each in families(op):
        case = each.at(each.just_past(15))
        whole = case.whole()
        assert limit < case.sizes[each.measure] < 1.4 * limit
        assert_agrees(case)
        outputs = evaluate(whole).outputs
        assert accepts(case, outputs)
        if case.sizes[huge_case.OUTPUT] > limit:
            assert not accepts(case, [narrow.cut_short(output, limit) for output in outputs])
        if case.sizes[huge_case.INPUT] > limit:
            misread = whole.with_inputs({i: narrow.wrapped(x, limit) for i, x in whole.given()})
            assert not accepts(case, evaluate(misread).outputs)


@pytest.mark.parametrize("op", COVERED)
def test_real_sizes_take_no_memory_and_survive_storing(op):
    for way in ways(op):
        each = family(candidates(cells(op), 0)[0], way)
        case = each.at(each.just_past(32))
        assert 2**32 < case.sizes[each.measure] < 1.06 * 2**32
        assert all(pattern.size < 1000 for pattern in case.stored.feeds.values())
        again = huge_case.from_stored(case.stored)
        places = case.places()
        assert all(map(identical, case.answer(places).outputs, again.answer(places).outputs))


def test_an_element_past_2_to_the_32_is_worked_out_without_overflow():
    each = family(candidates(cells("Transpose"), 0)[0], ways("Transpose")[0])
    case = each.at(each.just_past(33))
    (rows, columns), pattern = case.blank.tensor(0).shape, case.patterns[0]
    (places,) = case.places()
    right = [pattern[(at % rows * columns + at // rows) % len(pattern)] for at in places.tolist()]
    assert case.answer((places,)).output.tolist() == right
    assert {0, 2**31 - 1, 2**31, 2**32, 2**33, rows * columns - 1} <= set(places.tolist())


@pytest.mark.parametrize("way", ways("GridSample"), ids=lambda way: way.name)
@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
def test_sampling_has_its_tolerance(way, mode):
    each = family(usual_cell("GridSample")._replace(mode=mode), way)
    case = each.at(each.just_past(15))
    whole = case.whole()
    (output,) = independent.run(case.stored.model, {"X": whole.tensor(0), "grid": whole.tensor(1)})
    assert accepts(case, [output])
    assert not accepts(case, [output + np.float32(0.5)])
