"""Groups, further opsets and the depth of `check`, from the flags to the reports."""

import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from harness.cli import commands
from harness.cli.flags import Flags
from harness.cli.options import parse_options
from harness.run.check import Check
from harness.run.recorder import Heading, Recorder
from harness.run.runner import Runner
from reference import Case, CaseError, evaluate, scope
from reference.cells import Cell, cells
from reference.registry import COVERED, DEFAULT_OPERATORS, GROUPS
from reports.record.baseline import Baseline
from reports.record.run import Selected, parse_run
from reports.record.status import conclude
from reports.render import results, support
from reports.render.support_table import support_table
from strategies import matrix
from strategies.selection import SelectionError, select
from tests.support import BACKENDS, check, faulty

needs_opset_28 = pytest.mark.skipif(28 not in scope.ALL_OPSETS, reason="onnx is too old")


def checked(baseline=None, **flags):
    options = replace(parse_options(Flags(**flags)), baseline=baseline or Baseline())
    recorder = Recorder(Heading("check", None), options)
    with closing(Runner(options, lambda event: recorder.handle(0, event))) as runner:
        for cell in options.selection.cells:
            Check(runner).run(cell)
        runner.flush()
    return recorder.finish(is_complete=True)


def test_only_a_group_widens_the_default():
    for selection in (select(), select(types=["int32"]), select(opsets=["11-26"])):
        assert selection.operators == DEFAULT_OPERATORS and not selection.graphs
    assert select(modes=["constant", "add"]).operators == ("Pad",)
    assert {cell.opset for cell in select(["all"]).cells} == set(range(18, 26))
    assert select(["ALL"]).operators == tuple(COVERED)
    assert select(["order,Pad"]).operators == ("Pad", *GROUPS["order"])
    assert select(["order"]).graphs and select(graphs=True).graphs and not select(["TopK"]).graphs


def test_a_group_loses_the_members_that_a_name_would_insist_on():
    selection = select(["all"], types=["float32"])
    assert "Div" in selection.operators and "BitwiseOr" not in selection.operators
    assert select(["all"], types=["string"]).uncovered["not covered on string"] == (
        "Cast",
        "CastLike",
    )
    with pytest.raises(SelectionError, match="BitwiseOr has none"):
        select(["all", "BitwiseOr"], types=["float32"])
    with pytest.raises(SelectionError, match="Cast is not covered on string"):
        select(["all", "Cast"], types=["string"])


def test_a_type_that_is_not_covered_is_not_judged():
    assert "string" not in {cell.type for cell in cells("Cast")}
    with pytest.raises(CaseError, match="string"):
        evaluate(Case("Cast", 18, (np.array(["1"], object),), {"to": 1}))


@needs_opset_28
def test_a_newer_version_is_not_covered_and_never_passes():
    with pytest.raises(SelectionError, match="Mod is not covered from opset 28 on"):
        select(["Mod"], [28])
    with pytest.raises(CaseError, match="not covered from opset 28 on"):
        evaluate(Case("Mod", 28, (np.ones(2, np.int8),) * 2))
    record = checked(target=faulty("correct"), op=["Mod"], opset=["27-28"], type=["int8"])
    found = {cell[1:3]: each.status for cell, each in support.standings(record).items()}
    assert (found[27, "int8"], found[25, "int8"]) == ("pass", "not tried")
    assert found[28, "int8"] == "not covered"
    assert "Mod: not covered from opset 28 on" in " ".join(
        results.closing_lines(record, is_verbose=False)
    )
    table = support_table(record)
    assert table.index("| Mod | integer | partly covered |") < table.index("| pass | not covered |")


@pytest.mark.parametrize(
    ("opset", "type_", "more", "mode", "kind"),
    [
        (11, "int8", (), "edge", "defined"),
        (12, "bool", (), "edge", "invalid"),
        (13, "bool", (), "edge", "defined"),
        (17, "int8", (), "wrap", "invalid"),
        (17, "int8", (None, np.array([0])), "edge", "invalid"),
    ],
)
def test_other_versions_of_pad(opset, type_, more, mode, kind):
    case = Case("Pad", opset, (np.ones(2, type_), np.array([1, 1]), *more), {"mode": mode})
    assert evaluate(case).kind == kind


def test_each_version_is_checked_in_full_once():
    def opsets(op, *selected):
        return {cell.opset for cell in matrix.thorough(select([op], selected, ["int8"]).cells)}

    assert opsets("TopK") == {18, 24} and opsets("TopK", "20-22") == {20}
    assert opsets("BitwiseXor") == set(range(18, 26))


def test_a_shallow_run_keeps_the_evidence_of_a_deep_one():
    flags = {"target": faulty("correct"), "op": ["BitwiseNot"], "type": ["int8"]}
    name = str(Cell("BitwiseNot", 19, "int8", ""))
    shallow, deep = checked(opset=["18-19"], **flags), checked(opset=["19"], graphs=True, **flags)
    assert "1 cell had only a few cases" in " ".join(results.details(shallow))
    assert 4 * shallow.tally.cells[f"{name} pass"] < deep.tally.cells[f"{name} pass"]
    for first, then in ((shallow, "19"), (deep, "18-19")):
        baseline = Baseline(checked=first.evidence.checked)
        second = checked(baseline, opset=[then], graphs=True, **flags)
        assert not second.tally.counts["stale"]
        assert second.evidence.checked[name] == deep.evidence.checked[name]


def test_check_has_chains_only_on_request():
    options = parse_options(Flags(faulty("correct"), ["BitwiseNot"], ["18"], ["int8"]))
    with closing(Runner(options, lambda event: None)) as runner:
        for graphs in (False, True):
            runner.selection = replace(options.selection, graphs=graphs)
            results = Check(runner).run(*options.selection.cells)
            assert any(each.case.is_graph for each in results) == graphs


def test_a_target_may_lack_a_member_of_a_group_but_not_a_named_operator():
    target = f"{BACKENDS / 'partial.py'}:without_bitwise_or"
    options = parse_options(Flags(target, ["integer"], ["18"], ["uint8"]))
    events = []
    with closing(Runner(options, events.append)) as runner:
        for op in ("BitwiseOr", "BitwiseNot"):
            Check(runner).run(Cell(op, 18, "uint8", ""))
        runner.flush()
    for names, status in ((["integer"], 0), (["integer", "BitwiseOr"], 1)):
        recorder = Recorder(Heading("check", None), replace(options, selection=select(names)))
        for event in events:
            recorder.handle(0, event)
        record = recorder.finish(is_complete=True)
        assert conclude(record).status == status
        assert "BitwiseOr" in record.never_ran and "BitwiseNot" not in record.never_ran
        assert "never ran on the device" in " ".join(results.caveats(record))

    run = json.loads(json.dumps(record.runs[0].to_json()))
    assert parse_run(run).selection == record.runs[0].selection and run["selection"]["graphs"]
    del run["selection"]
    assert parse_run(run).selection == Selected()


@pytest.mark.slow
@pytest.mark.parametrize(("opsets", "holes"), [("13", 0), ("11,13", 1)])
def test_a_hole_below_opset_18_shows_on_request(opsets, holes):
    flags = {"op": ["Pad"], "type": ["int8"], "mode": ["edge"], "shrink_time": 0.1}
    record = checked(target=f"{BACKENDS / 'partial.py'}:without_pad_13", opset=[opsets], **flags)
    assert sum(each.verdict == "opset-hole" for each in record.findings) == holes


def test_a_type_that_is_absent_at_a_further_opset_is_a_gap():
    pytest.importorskip("onnxruntime")
    flags = {"op": ["GridSample"], "type": ["int32"], "mode": ["nearest"], "shrink_time": 0.1}
    assert "refused" not in checked(target="ort-cpu", opset=["17"], **flags).tally.verdicts


def test_our_kernels_take_their_part_of_a_group():
    options = parse_options(Flags("host", ["all"]))
    assert options.selection.operators == (*DEFAULT_OPERATORS, "Div") and "Slice" in options.lacking


def test_the_list_of_operators(capsys):
    assert commands.operators(Flags(), None) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert all(f" {op} opsets" in text for op in COVERED)
    assert "versions 11, 13, 18, 19" in text and "not covered on string" in text


@pytest.mark.slow
def test_our_kernels_at_further_opsets(tmp_path):
    selection = ("--op", "all", "--opset", "11,13,17,26", "--type", "int16,bool")
    ran = check(tmp_path / "out", "host", *selection)
    assert ran.status == 0 and "left out, as host has no kernel" in ran.text, ran.text
    assert {"Pad-opset11-int16-edge", "Div-opset26-int16"} <= ran.record.tally.supported.keys()


def test_our_div_lacks_floats_and_old_opsets_and_that_is_no_fault():
    record = checked(target="host", op=["Div"], opset=["13-14"], type=["float32", "int32"])
    assert not record.findings and record.tally.verdicts["pass"]
