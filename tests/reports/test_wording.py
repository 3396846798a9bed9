"""Titles, conditions and rules: that they are true, and say the main thing."""

from dataclasses import replace

import numpy as np
import pytest

from reference import Case, evaluate
from reference.graph.subject import case_of
from reference.ops.grid_sample.tolerance import CLAMPED_CENTRE
from reference.registry import COVERED
from reference.traits import Weight
from reports.record.cause import Cause, Hints
from reports.record.symptom import REWRITTEN_WRONGLY, WRONG_VALUES, Symptom
from reports.render import conditions
from reports.render.rules import rule
from reports.render.text import what_is_wrong
from reports.render.titles import depends_on, title
from reports.render.wording import remarks
from strategies import profile
from strategies.choices import Seeded
from strategies.graphs import templates
from strategies.vocabulary import vocabulary
from tests.reports.findings import finding, target
from tests.sampling import sample

MAIN, LESSER = Weight.STRUCTURAL, Weight.INCIDENTAL
ALL_MODES = ("constant", "edge", "reflect", "wrap")
NOT_SCALAR = tuple(range(1, 9))


def cause(op, needs, where=None, verdict="mismatch", symptom=WRONG_VALUES, **hints):
    return Cause(op, verdict, symptom, needs, where or {}, Hints(**hints))


@pytest.mark.parametrize(
    ("causes", "conditions"),
    [
        (
            [cause("GridSample", {"a far coordinate": MAIN, "a position beyond 2^53": MAIN})],
            "with a position beyond 2^53",
        ),
        ([cause("Pad", {"the axes input": MAIN}, {"axes type": ("int32",)})], "with int32 axes"),
        ([cause("Pad", {"a negative pad": MAIN}, {"mode": ALL_MODES})], "with a negative pad"),
        (
            [
                cause(
                    "Pad",
                    {f"{n} elements or more": LESSER for n in (16, 64, 256)},
                    {"rank": NOT_SCALAR},
                    elements=257,
                )
            ],
            "with over 256 elements",
        ),
        (
            [
                cause(
                    "GridSample",
                    {"a value beyond 2^24": Weight.NOTABLE},
                    {"rank": (4,), "type": ("int64",)},
                    moot=("rank",),
                    exponent=53,
                )
            ],
            "on int64 with a value beyond 2^53",
        ),
        (
            [cause("Pad", {"a crop past the axis": MAIN}), cause("Pad", {"a negative pad": MAIN})],
            "with a negative pad",
        ),
        (
            [cause("Pad", {"a NaN": MAIN}), cause("Pad", {"-0.0": MAIN})],
            "with a NaN, and in other cases",
        ),
        (
            [cause("Pad", {f"a neighbouring {op}": MAIN}) for op in ("MaxPool", "AveragePool")],
            "beside AveragePool or MaxPool",
        ),
        (
            [
                cause(
                    "Div",
                    {},
                    {"rank": NOT_SCALAR, "shapes": ("symbolic",), "type": ("int8", "uint8")},
                )
            ],
            "on int8 and uint8 with symbolic shapes",
        ),
        ([cause("Mod", {"fmod on integers (unspecified)": MAIN}, {"fmod": (1,)})], "with fmod=1"),
        (
            [
                cause(
                    "Transpose",
                    {"a neighbouring Transpose": MAIN},
                    {"type": ("int2", "int4", "uint2", "uint4")},
                )
            ],
            "on int2, int4, uint2 and uint4 beside Transpose",
        ),
    ],
)
def test_a_title_has_the_conditions_that_matter(causes, conditions):
    assert title(causes) == f"{causes[0].op} returns wrong values {conditions}"


def test_the_conditions_keep_what_the_title_leaves_out():
    needs = {"a negative pad": MAIN, "a negative end pad": LESSER}
    where = {"mode": ("wrap",), "rank": NOT_SCALAR, "type": ("int8",)}
    found = cause("Pad", needs, where, moot=("type", "rank"))
    assert depends_on(found) == "needs mode=wrap and a negative end pad; type=int8; any opset"
    assert title([found]) == "Pad returns wrong values with mode=wrap and a negative end pad"


@pytest.mark.parametrize(
    ("rate", "remark"),
    [
        ((3, 40), "this case failed 3 of 40 further runs"),
        ((40, 40), "the failure varies, though this case failed 40 of 40 further runs"),
        ((0, 0), "this case fails on some runs only"),
    ],
)
def test_a_flaky_finding_says_how_often(rate, remark):
    assert f"Flaky: {remark}." in remarks(replace(finding(PAD, target()), is_flaky=True, rate=rate))


def test_a_mistake_is_named_only_if_every_cause_shows_it():
    clamped = cause("GridSample", {}, symptom=Symptom(CLAMPED_CENTRE))
    assert CLAMPED_CENTRE in title([clamped])
    assert CLAMPED_CENTRE not in title([clamped, cause("GridSample", {})])


def test_every_trait_that_implies_or_is_implied_exists():
    known = {trait for op in COVERED for trait in vocabulary(op).traits}
    assert {*conditions.IMPLIES, *conditions.implied(conditions.IMPLIES)} <= known


@pytest.mark.parametrize("op", COVERED)
@pytest.mark.thorough
def test_what_is_said_to_be_implied_is_so(op):
    known = set(vocabulary(op).traits)
    for case in sample(op, 60):
        answer = evaluate(case)
        if answer.kind != "invalid" and not case.is_graph:
            traits = profile.traits(case, answer)
            for trait in traits:
                assert conditions.implied([trait]) & known <= traits.keys(), trait


DATA = np.arange(6, dtype=np.float32).reshape(2, 3)
PAD = Case("Pad", 19, (DATA, np.array([0, 0, 0, 1])), {"mode": "wrap"})


def wrong(case, actual):
    return what_is_wrong(replace(finding(case, target()), actual=(np.array(actual, np.float32),)))


def test_a_wrong_shape_or_type_says_so():
    assert wrong(PAD, DATA) == "Wrong shape: expected [2, 4], got [2, 3]"
    as_int = replace(finding(PAD, target()), actual=(np.zeros((2, 4), np.int8),))
    assert what_is_wrong(as_int) == "Wrong type: expected float32, got int8"


def test_a_misplaced_element_says_where_it_came_from():
    start = "Output[0, 3] should be data[0, 0], and "
    assert wrong(PAD, [[0, 1, 2, 3], [3, 4, 5, 3]]) == start + "has the value of data[1, 0]"
    assert wrong(PAD, [[0, 1, 2, 9], [3, 4, 5, 3]]) == start + "is a value that no input has"
    filled = wrong(PAD.with_attributes(mode="constant"), [[0, 1, 2, 2], [3, 4, 5, 0]])
    assert filled == "Output[0, 3] should be the fill value, and has the value of data[0, 2]"


def test_the_rule_is_the_one_that_was_broken():
    between = finding(case_of(templates.between_transposes(PAD, Seeded(1)).around(PAD)), target())
    rewritten = replace(between, causes=(cause("Pad", {}, symptom=REWRITTEN_WRONGLY),))
    assert "optimiser" in rule(rewritten)
    assert not any(word in rule(rewritten) for word in ("pool", "window", "Div"))
    assert evaluate(PAD).reason in rule(between)
    refusal = cause("Pad", {}, {"type": ("float32",)}, "refused")
    refused = replace(between, causes=(refusal,), settings={"type": "float32"})
    assert "Pad at opset 19 allows type float32" in rule(refused)
    assert rule(finding(PAD, target(), verdict="crash")).startswith("No case may crash")
