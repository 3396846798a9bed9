"""The support table says no more than was shown."""

from collections import Counter
from dataclasses import replace

from reports.record.run import Record, Run, Selected, Tally
from reports.render import matrix
from reports.render.support_table import support_table
from tests.known_cases import BY_ID, case_of
from tests.reports.findings import finding, target

INT8 = Selected(("Pad",), (19,), ("int8",))
MODES = ("constant", "reflect", "edge", "wrap")


def run(selection, counts, name="ort-cpu"):
    tally = Tally(cells=Counter({f"Pad-opset19-int8-{key}": n for key, n in counts.items()}))
    return Run("fuzz", target(name), "", 1, True, tally=tally, selection=selection)


def square(record):
    numbers = {each.id: at for at, each in enumerate(record.findings)}
    return matrix.matrices(record, numbers)["Pad"][0].rows["int8"][1]


def test_a_square_or_an_operator_passes_only_if_all_of_it_ran():
    some = Record((run(INT8, {"edge pass": 3}),), ())
    assert (square(some).status, square(some).shortfall) == ("partly tried", "1 of 4 modes ran")
    assert "| Pad | default | partly tried | 1 pass, 3 not tried |" in support_table(some)
    whole = Record((run(INT8, {f"{mode} pass": 1 for mode in MODES}),), ())
    assert (square(whole).status, square(whole).shortfall) == ("pass", "")
    assert "| Pad | default | pass | 4 pass |" in support_table(whole)


def test_a_failing_cell_counts_its_failures_once():
    made = finding(case_of(BY_ID["pad-wrap-plain"]), target())
    made = replace(made, cells={"Pad-opset19-int8-wrap": 3})
    # The tally has only lone nodes, so it lacks the failures of graphs.
    for counts in ({"wrap pass": 18}, {"wrap pass": 18, "wrap mismatch": 2}):
        record = Record((run(INT8, counts),), (made,))
        assert square(record).modes[-1].counts == "3 fail, 18 pass"
        assert "| 3 fail, 18 pass |" in support_table(record)


def test_each_target_has_its_selection_and_its_reach():
    runs = (
        run(replace(INT8, modes=("edge",)), {"edge pass": 1}),
        run(replace(INT8, modes=("edge", "wrap")), {"edge pass": 1}),
        run(replace(INT8, opsets=(19, 20), graphs=True), {"wrap unsupported": 1}, "other"),
        run(Selected(), {"edge pass": 1}, "old"),
    )
    _, first, other, old, _ = support_table(Record(runs, ())).split("\n## ")
    assert "Selected: Pad; opset 19; int8; edge, wrap\n" in first
    assert "Reached: 1 of 2 cells (50%): 1 pass. The rest had no defined case\n" in first
    assert "Selected: Pad; opsets 19-20; int8; all modes; with graphs\n" in other
    assert "Reached: 1 of 8 cells (12%): 1 unsupported." in other
    assert "Selected: not recorded\n" in old and "(under 1%)" in old
