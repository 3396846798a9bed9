"""Baselines store the traits of corners that were unspecified when they were written."""

import numpy as np
import pytest

from reference import Case, evaluate
from reference.traits import Weight, trait
from strategies import profile
from strategies.vocabulary import vocabulary

ONES, NO_TUPLE = np.ones((2, 2)), np.empty(0, np.int64)


@pytest.mark.parametrize(
    ("wording", "having", "lacking"),
    [
        (
            "a backward start below the axis",
            Case("Slice", 18, ([1, 2], [-3], [-4], [0], [-1])),
            Case("Slice", 18, ([1, 2], [-3], [0], [0], [-1])),
        ),
        (
            "a length outside 1..T",
            Case("ReverseSequence", 18, (ONES, [0, 1])),
            Case("ReverseSequence", 18, (ONES, [2, 1])),
        ),
        (
            "tuples of no index",
            Case("ScatterND", 18, (ONES, NO_TUPLE, ONES)),
            Case("ScatterND", 18, (ONES, [0], ONES[0])),
        ),
        ("fmod on integers", Case("Mod", 18, ([1], [2]), {"fmod": 1}), Case("Mod", 18, ([1], [2]))),
        (
            "a fractional index or depth",
            Case("OneHot", 18, ([0], 2.5, [0, 1])),
            Case("OneHot", 18, ([0.0], 2.0, [0, 1])),
        ),
        (
            "an infinity and an omitted bound",
            Case("Clip", 18, ([np.inf], 0.0)),
            Case("Clip", 18, ([-np.inf], 0.0)),
        ),
    ],
)
def test_a_corner_that_is_now_defined_keeps_its_stored_trait(wording, having, lacking):
    stored = f"{wording} (unspecified)"
    assert stored in vocabulary(having.op).traits
    assert profile.traits(having, evaluate(having))[stored] == Weight.STRUCTURAL
    assert stored not in profile.traits(lacking, evaluate(lacking))
    assert trait(stored).wording == wording


def test_a_length_that_is_still_unspecified_keeps_it_too():
    case = Case("ReverseSequence", 18, (ONES, [3, 1]))
    assert "a length outside 1..T (unspecified)" in profile.traits(case, evaluate(case))
