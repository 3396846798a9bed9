"""A few drawn cases of each operator, from the reference to the exports."""

import contextlib
from itertools import chain

import numpy as np
import pytest

from harness.api import judge
from reference import CaseError, evaluate, to_model
from reference.cells import data_elements
from reference.registry import COVERED, DEFAULT_OPERATORS
from reports.render.illustrations import illustrate
from reports.render.repro import repro
from strategies import node_vicinity, profile
from strategies.vocabulary import vocabulary
from tests.backends import independent
from tests.reports.findings import exit_of, finding, target
from tests.sampling import sample

# Their wrong element may come from no input, or they have no floats to probe with.
WITHOUT_A_PICTURE = (
    *("Trilu", "Resize", "Shape", "Size", "Range", "ConstantOfShape", "DynamicQuantizeLinear"),
    *("ConvInteger", "QLinearConv", "MatMulInteger", "QLinearMatMul", "Attention", "MaxPool"),
)


def check_against_the_independent_backend(cases):
    defined = [case for case in cases if evaluate(case).kind == "defined"]
    assert len(defined) > len(cases) / 2
    with np.errstate(all="ignore"):
        verdicts = [judge(case, independent.run(*to_model(case))) for case in defined]
    # A flushed float16 can leave an output open.
    assert "mismatch" not in verdicts and verdicts.count("pass") > 0.9 * len(defined)


def check_edits(case):
    varied = (each for _, each in node_vicinity.variations(case))
    seen = set()
    for edited in chain(node_vicinity.smaller(case), node_vicinity.nearby(case), varied):
        with contextlib.suppress(CaseError):
            seen.update(profile.traits(edited, evaluate(edited)))
    assert seen and seen <= vocabulary(case.op).traits


def check_exports(case, monkeypatch):
    made = finding(case, target("builtins:answer", "user"))
    notes = illustrate(made).notes
    assert notes.legend or case.op in WITHOUT_A_PICTURE
    for outputs, is_wrong in ((made.answer.outputs, False), (made.actual, True)):
        monkeypatch.setattr("builtins.answer", lambda *_, own=outputs: own, raising=False)
        assert (exit_of(repro(made)) is not None) == is_wrong


def tiered(op):
    return pytest.param(op, marks=() if op in DEFAULT_OPERATORS else pytest.mark.thorough)


@pytest.mark.parametrize("op", [tiered(op) for op in COVERED])
def test_drawn_cases_are_judged_edited_and_exported(op, monkeypatch):
    cases = sample(op, 60)
    check_against_the_independent_backend(cases)
    small = [(case, evaluate(case)) for case in cases if data_elements(case) < 100]
    with_values = [
        (c, a) for c, a in small if a.outputs and all(0 < x.size < 200 for x in a.outputs)
    ]
    # An exact one if there is any, since a tolerance may take in the wrong output.
    case, _ = min(
        with_values,
        key=lambda each: (
            each[1].kind,
            bool(each[1].tolerance),
            not 1 < data_elements(each[0]) < 40,
        ),
    )
    check_edits(case)
    check_exports(case, monkeypatch)
