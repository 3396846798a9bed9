"""Shrinking and explaining must cope with every case that can fail, invalid ones too."""

import contextlib
from itertools import chain

import numpy as np
import pytest

from reference import Case, CaseError, evaluate, to_model
from reference.cells import cell_of, data_elements
from reference.registry import COVERED
from strategies import node_vicinity, profile
from tests.sampling import sample


@pytest.mark.slow
@pytest.mark.parametrize("op", COVERED)
def test_every_edit_gives_a_case_that_can_be_judged_or_is_refused(op):
    cases = [each for each in sample(op, 400) if data_elements(each) <= 40]
    unusual = [each for each in cases if evaluate(each).kind != "defined" or each.is_graph]
    judged = 0
    for case in (each.alone for each in cases[:32] + unusual[:20]):
        smaller = list(node_vicinity.smaller(case))
        assert all(cell_of(each) == cell_of(case) for each in smaller)
        varied = [each for _, each in node_vicinity.variations(case)]
        for edited in chain(smaller, node_vicinity.nearby(case), varied):
            with contextlib.suppress(CaseError):
                profile.traits(edited, evaluate(edited))
                profile.settings(edited)
                to_model(edited)
                judged += 1
    assert judged > 1000


@pytest.mark.parametrize(("dtype", "is_tie"), [("float32", True), ("float64", False)])
def test_a_point_is_halfway_if_rounding_in_its_type_makes_it_so(dtype, is_tie):
    grid = np.full((1, 1, 1), 1 + 2**-23, dtype)
    case = Case("GridSample", 20, (np.ones((1, 1, 1), "float32"), grid), {"mode": "nearest"})
    assert ("a point halfway between pixels" in profile.traits(case, evaluate(case))) == is_tie


def test_a_flag_is_a_trait_when_set_and_never_a_setting():
    cases = [Case("ReduceMax", 18, (np.ones(2),), {"noop_with_empty_axes": n}) for n in (0, 1)]
    assert ["noop_with_empty_axes" in profile.traits(c, evaluate(c)) for c in cases] == [
        False,
        True,
    ]
    assert profile.settings(cases[0]) == profile.settings(cases[1])


def test_a_shorter_one_hot_keeps_the_fraction_of_its_depth():
    case = Case("OneHot", 18, (np.array([0]), np.float32(35.75), np.array([0, 1])))
    assert 1.75 in {each.tensor(1).item() for each in node_vicinity.smaller(case)}
