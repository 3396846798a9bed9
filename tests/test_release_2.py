"""What commit 2f28744 wrote still opens.

data/format-2.zip holds that commit's output, without its pages: `run`, `known.json` and `corpus`
from `faulty:wrap_and_div`, a `comparison`, and runs whose findings are a `race`, need a `past` or
are `huge`.
"""

import json
import zipfile

import pytest

from reports import run_directory
from tests.support import BACKENDS, ROOT, check, faulty, parity, run_in

SELECTION = ("--op", "Pad,Div,CumSum", "--type", "int32", "--opset", 19, "--graphs")


@pytest.fixture
def old(tmp_path):
    zipfile.ZipFile(ROOT / "tests" / "data" / "format-2.zip").extractall(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ["run", "comparison", "race", "past", "huge"])
def test_a_run_opens_whole(old, name):
    ran = parity(old / "again", "report", name)
    stored = json.loads((old / name / "summary.json").read_text())
    assert (ran.status, ran.summary["cases"]) == (1, stored["cases"]), ran.text
    paths = sorted((old / name / "findings").iterdir())
    assert paths and [each.name for each in paths] == sorted(f.id for f in ran.record.findings)
    for path in paths:
        copy = ran.out / "findings" / path.name
        before, after = (json.loads((each / "finding.json").read_text()) for each in (path, copy))
        assert (before | {"format": 4}).items() <= after.items()
        for file in [*path.rglob("*.onnx"), *path.rglob("*.pb")]:
            assert (copy / file.relative_to(path)).read_bytes() == file.read_bytes()


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("corpus", "faulty.py:wrap_and_div"),
        ("past", "stateful.py:cache_ignores_mode"),
        ("huge", "narrow.py:stops_writing"),
    ],
)
def test_its_findings_still_fail(old, name, target):
    ran = run_in(old, "replay", name, "--target", BACKENDS / target)
    assert ran.status == 1 and ": still failing" in ran.text and ": fixed" not in ran.text, ran.text


def test_a_baseline_keeps_its_entries_and_its_evidence(old):
    known = ("--baseline", "known.json")
    for _ in range(2):
        ran = check(old / "out", faulty("wrap_and_div"), *SELECTION, *known)
        assert (ran.status, len(ran.record.known)) == (0, 3), ran.text
        assert not ran.record.tally.counts["stale"]
        assert run_in(old, "accept", "out", *known).status == 0


def test_a_later_run_into_its_folder_keeps_its_findings(old):
    before = {each.id for each in run_directory.read(old / "run").findings}
    check(old / "run", faulty("correct"), "--op", "BitwiseNot", "--opset", 18, "--type", "int8")
    assert {each.parent.name for each in old.glob("run/kept/*/finding.json")} == before
