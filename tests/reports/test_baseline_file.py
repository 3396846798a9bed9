"""A baseline as people edit it, and as `accept` updates it."""

import json
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cli import commands
from harness.cli.flags import Flags
from harness.cli.options import read_baseline
from harness.errors import UsageError
from reference import scope, to_model
from reference.cells import Cell, cells
from reference.graph.model import StoredModel
from reference.registry import COVERED
from reports import run_directory
from reports.record import baseline, baseline_file
from reports.record.cause import Cause
from reports.record.files import FormatError
from reports.record.finding import Finding, TargetInfo
from reports.record.run import Record, Run, Tally
from reports.record.symptom import Symptom
from reports.render import titles
from strategies.ops import RECIPES
from tests.support import ROOT

TEXT = """{
  "format": 2,
  "known": [
    {
      "id": "pad-mismatch-1", "title": "", "reason": "", "op": "Pad", "verdict": "mismatch",
      "when": [
        {"symptom": "returns wrong values", "needs": {}, "where": {"rank": [1]}, "hints": {}}
      ],
      "reproducer": ""
    }
  ],
  "supported": [
    {"op": "Pad", "modes": ["wrap"], "opsets": [21], "types": ["float32"]},
    {"op": "BitwiseXor", "modes": [], "opsets": [18], "types": ["int8"]}
  ],
  "checked": {
    "Pad-opset19-float32-edge": "5d0c1e7a:3f",
    "Pad-opset19-int8-edge: a huge output, past 2^31": "5d0c1e7a:1"
  },
  "witnesses": []
}"""


def edited(old, new):
    assert TEXT.count(old) == 1
    return read_baseline("known.json", TEXT.replace(old, new).encode())


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("[21]", '["21"]', 13, 'must be a whole number, and not "21"'),
        ("[21]", '"18-25"', 13, '"opsets" must be a list in [ ], and not "18-25"'),
        ("[21]", '["18-25"]', 13, "must be a whole number"),
        ("[21]", "[true]", 13, "must be a whole number"),
        ("[21]", "21", 13, "must be a list"),
        ("[21]", "[]", 13, "guards nothing"),
        ("[21]", "[21, 212]", 13, "not covered at opset 212"),
        ("[18]", "[17, 18]", 14, "BitwiseXor is not covered at opset 17"),
        ("[21]", "[18]", 13, "no cell with the mode wrap"),
        ('["wrap"]', "[]", 13, "Pad needs a mode"),
        ('"modes": []', '"modes": ["wrap"]', 14, "BitwiseXor has no modes"),
        ('"modes": [], ', "", 14, 'lacks the key "modes"'),
        ('["float32"]', '"float32"', 13, '"types" must be a list'),
        ('["float32"]', "[]", 13, "guards nothing"),
        ('"op": "BitwiseXor"', '"op": ""', 14, "operator"),
        ('"witnesses": []', '"supported": []', 20, "given twice, first on line 12"),
        ('["int8"]', '["int8"], "types": ["int16"]', 14, '"types" is given twice'),
        ('"rank": [1]', '"rank": [1], "r\\u0061nk": [2]', 7, "given twice"),
        ("int8-edge: a huge output, past 2^31", "float32-edge", 18, "given twice"),
        ("19-float32-edge", "19-float32-egde", 17, "is it 'edge'?"),
        ("19-float32-edge", "19-flaot32-edge", 17, "is it 'float32'?"),
        ("19-float32-edge", "19-float32", 17, "needs a mode"),
        ("19-float32-edge", "18-float32-wrap", 17, "no cell"),
        ("Pad-opset19-int8", "pad-opset19-int8", 18, "is it 'Pad'?"),
        ("Pad-opset19-float32", "Pad-19-float32", 17, "is not a cell"),
        ('"5d0c1e7a:3f"', "63", 17, "must be a string"),
        ('"witnesses": []', '"witnesses": ""', 20, "must be a list"),
        ('"witnesses": []', '"witnesses": ["abcd"]', 20, "damaged"),
        ('"reproducer": ""', '"reproducer": "abcd"', 9, "damaged"),
        ('"reproducer": ""', '"from_format": "1"', 9, "must be a whole number"),
        ('"reason": ""', '"reason": ["a", "b"]', 5, "must be a string"),
        ('"returns wrong values"', "null", 7, "must be a string, and not null"),
        ('"needs": {}', '"needs": []', 7, "must be an object"),
        ('"rank": [1]', '"rank": [true]', 7, "must be a whole number"),
        ('"hints": {}', '"hints": {"moot": "type"}', 7, "must be a list"),
        ('"hints": {}', '"hints": {"mot": []}', 7, "is it 'moot'?"),
        ('"format": 2', '"format": 0', 2, "format 0"),
        ('"format": 2', '"format": "2"', 2, "must be a whole number"),
        ('"op": "BitwiseXor"', '"op": "BITWISEXOR"', 14, "is it 'BitwiseXor'?"),
    ],
)
def test_a_slip_is_an_error_with_its_line(old, new, line, words):
    with pytest.raises(FormatError) as refusal:
        edited(old, new)
    assert f"line {line}: " in str(refusal.value) and words in str(refusal.value)


def test_edits_that_are_clear_keep_their_meaning():
    assert edited('"reason": ""', '"reason": 1234').entries[0].reason == "1234"
    assert Cell("Pad", 19, "float32", "wrap") in edited("[21]", "[19]").supported
    later = scope.ALL_OPSETS[-1] + 1
    assert Cell("Pad", later, "float32", "wrap") in edited("[21]", f"[{later}]").supported


def test_every_cell_that_can_be_written_opens(tmp_path):
    every = frozenset(cell for op in COVERED for cell in cells(op, scope.opsets(op)))
    whole = baseline.Baseline((), every, dict.fromkeys(map(str, every), "5d0c1e7a:1"))
    baseline_file.write(whole, tmp_path / "known.json", titles.title)
    assert read_baseline(tmp_path / "known.json") == whole


def function(name, **options):
    return TargetInfo(name, "user", options=options)


def ort(name, provider, version="1.32"):
    return TargetInfo(name, "ort", provider=f"{provider}ExecutionProvider", version=version)


MINE = function("backend.py:run")


def save_run(folder, target=MINE, op="Pad", outcomes=()):
    """A run with one finding of `op`, in which these cells had these verdicts."""
    case = RECIPES[op].plainest(cells(op)[0])
    cause = Cause(op, "mismatch", Symptom.parse("returns wrong values"), {}, {})
    finding = Finding(f"{op.lower()}-mismatch-1", target, (cause,), StoredModel(*to_model(case)))
    tally = Tally()
    tally.cells.update(outcomes)
    run = Run("check", target, "2025-01-01T00:00:00+00:00", is_complete=True, tally=tally)
    run_directory.write(folder, Record((run,), (finding,)))
    return folder


def accept(run, path):
    assert commands.accept(Flags(), run, path, "", False) == 0
    return read_baseline(path)


def test_accepts_at_once_lose_no_entry(tmp_path, monkeypatch):
    write = baseline_file.write
    monkeypatch.setattr(baseline_file, "write", lambda *given: (time.sleep(0.2), write(*given)))
    runs = [save_run(tmp_path / op, op=op) for op in ("Pad", "BitwiseXor")]
    paths = [tmp_path / "kept" / "known.json", tmp_path / "link.json"]
    paths[1].symlink_to(paths[0])
    with ThreadPoolExecutor() as pool:
        list(pool.map(accept, runs, paths))
    assert len(read_baseline(paths[0]).entries) == 2


def test_a_link_and_the_files_permissions_stay(tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "known.json"
    real.write_text(TEXT)
    real.chmod(0o660)
    link.symlink_to("real.json")
    accept(save_run(tmp_path / "run", op="BitwiseXor"), link)
    assert link.is_symlink() and len(read_baseline(real).entries) == 2
    assert real.stat().st_mode & 0o777 == 0o660


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (ort("ort-cpu", "CPU"), ort("ort-cuda", "CUDA")),
        (ort("ort-cpu", "CPU"), TargetInfo("openvino", "open_vino")),
        (function("mine.backend:Backend"), function("mine.backend:Backend", device="CUDA")),
    ],
)
def test_another_targets_run_is_refused_and_the_advice_works(tmp_path, first, second):
    path, other = tmp_path / "known.json", save_run(tmp_path / "second", second)
    accept(save_run(tmp_path / "first", first), path)
    before = path.read_text()
    with pytest.raises(UsageError, match="a file of its own") as refusal:
        accept(other, path)
    assert path.read_text() == before
    advice = str(refusal.value).partition("write ")[2].partition(" in the file")[0]
    path.write_text(json.dumps(json.loads(before) | json.loads(f"{{{advice}}}")))
    assert accept(other, path).entries


def test_a_renamed_function_is_accepted_unless_it_supports_less(tmp_path):
    path, cell = tmp_path / "known.json", "Pad-opset19-int8-wrap"
    accept(save_run(tmp_path / "first"), path)
    row = {"op": "Pad", "modes": ["wrap"], "opsets": [19], "types": ["int8"]}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"supported": [row]}))
    renamed = function("renamed.py:run")
    with pytest.raises(UsageError, match="a file of its own"):
        accept(save_run(tmp_path / "less", renamed, outcomes=[f"{cell} unsupported"]), path)
    assert accept(save_run(tmp_path / "same", renamed), path).target == "renamed:run"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (ort("ort-cpu", "CPU", "1.17"), ort("ort:CPUExecutionProvider", "CPU")),
        (TargetInfo("host", "kernels"), TargetInfo("cupy", "kernels")),
        (MINE, function("/ci/checkout/backend.py:run")),
        (MINE, function("backend:run", device="CPU", threads="2")),
    ],
)
def test_another_version_or_path_is_the_same_target(tmp_path, first, second):
    before = accept(save_run(tmp_path / "first", first), tmp_path / "known.json")
    after = accept(save_run(tmp_path / "second", second), tmp_path / "known.json")
    assert before.target == after.target != ""


def test_an_older_file_gains_its_target_and_dropped_cells_are_named(tmp_path, capsys):
    archive = zipfile.ZipFile(ROOT / "tests" / "data" / "format-1.zip")
    path = tmp_path / "known.json"
    path.write_bytes(archive.read("ort-cpu.json"))
    before, lost = read_baseline(path), [Cell("Pad", n, "int8", "wrap") for n in (19, 20)]
    run = save_run(tmp_path / "run", outcomes=[f"{cell} unsupported" for cell in lost])
    after = accept(run, path)
    assert "no longer supported: Pad: int8; wrap; opsets 19-20" in capsys.readouterr().out
    assert before.supported - after.supported == set(lost)
    assert (before.target, after.target) == ("", "backend:run")
    assert json.loads(path.read_text())["format"] == 3
