"""What a list of findings says: its rows, their titles, and what a comparison has left open."""

from dataclasses import replace

import numpy as np

from reference import Case
from reference.traits import Weight
from reports.record.builds import COMPARE, Origin
from reports.record.cause import Cause
from reports.record.run import Record, Run, Selected
from reports.record.symptom import WRONG_VALUES, Symptom
from reports.render import results, titles
from reports.render.rows import rows
from reports.render.tensors import show_tensor
from tests.reports.findings import finding, record, target


def refusing(op, error, on="ort-cpu"):
    made = finding(Case(op, 18, (np.ones(2, np.float32),)), target(on), f"{op}-{error}".lower())
    cause = Cause(op, "refused", Symptom("refuses a valid case", error), {"a NaN": Weight(1)}, {})
    return replace(made, causes=(cause,))


def test_siblings_and_equal_titles_share_a_row():
    findings = [
        *(refusing("Relu", "bad"), refusing("Neg", "bad"), refusing("Elu", "bad")),
        *(refusing("Relu", "worse"), refusing("Selu", "other"), refusing("Elu", "bad", "ort-cuda")),
    ]
    listed = rows(findings)
    assert [[each.op for each in row.findings] for row in listed] == [
        *(["Relu", "Elu", "Relu"], ["Neg"], ["Selu"], ["Elu"])
    ]
    assert listed[0].title == "Relu refuses a valid case with a NaN (also Elu)"


def title(op, *traits, **where):
    needs = dict.fromkeys(traits, Weight.STRUCTURAL)
    return titles.title([Cause(op, "mismatch", WRONG_VALUES, needs, where)])


def test_a_title_neither_repeats_nor_contradicts_itself():
    assert title("Trilu", "strings (unspecified)", type=("string",)).endswith("values on string")
    assert "magnitude" in title("Trilu", "a k of 2^31 - 1 or more", "a negative k")
    assert title("Cast", mode=("int2", "int4", "uint2", "uint4", "bool")).endswith("5 output types")


def test_a_long_tensor_is_shown_at_its_wrong_element():
    text = show_tensor(np.arange(1000), 700)
    assert "[... (688 more), 688," in text and " 700," in text and text.endswith("...]")


def test_a_comparison_names_the_failures_that_time_left_open():
    made = record(open_ := refusing("Relu", "bad"))
    runs = tuple(replace(made.runs[0], command=COMPARE, build=each) for each in ("old", "new"))
    made = replace(made, runs=runs, origins={open_.id: Origin(1, ())})
    assert any(each.startswith("Open") and open_.id in each for each in results.caveats(made))


def test_a_run_that_was_cut_short_does_not_claim_that_the_target_lacks_an_operator():
    whole = Run("check", target(), "", 1, True, selection=Selected(("Add",)))
    assert "Add: never ran" in results.caveats(Record((whole,), ()))[0]
    assert (
        "Add: not reached" in results.caveats(Record((replace(whole, is_complete=False),), ()))[0]
    )
