"""Find, fix, replay, accept and gate, with the settings in pyproject.toml."""

import json
import re
import shutil
import sys

import pytest

from tests.support import execute, run_in

pytestmark = pytest.mark.thorough

BACKEND = """
import ctypes, os
import numpy as np
from onnx import numpy_helper

def kernel(op, a, b):
    broken = open("broken").read().split() if os.path.exists("broken") else ()
    if op == "BitwiseAnd" and "and" in broken and a.ndim == 2:
        print("python says", a.shape)
        ctypes.CDLL(None).printf(b"C says hello\\n")
        return a | b
    if op == "BitwiseOr" and "or" in broken and a.ndim == 3:
        return {}["a missing key"]
    if op == "BitwiseXor" and "xor" in broken:
        raise NotImplementedError
    return getattr(np, op.lower().replace("wise", "wise_"))(a, b)

def run(model, feeds):
    values = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer} | feeds
    for node in model.graph.node:
        if node.op_type == "Constant":
            values[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
        elif node.op_type.startswith("Bitwise"):
            values[node.output[0]] = np.asarray(kernel(node.op_type, *map(values.get, node.input)))
        else:
            raise NotImplementedError(node.op_type)
    return [values[model.graph.output[0].name]]
"""
SETTINGS = """\ufeff[tool.onnx-parity]\r
target = "backend.py:run"\r
op = ["BitwiseAnd", "BitwiseOr", "BitwiseXor"]\r
opset = 18\r
type = "int32"\r
jobs = 1\r
"""


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    home = tmp_path_factory.mktemp("project")
    (home / "backend.py").write_text(BACKEND)
    (home / "pyproject.toml").write_text(SETTINGS, newline="")
    (home / "broken").write_text("and or")
    return home, run_in(home, "check")


@pytest.fixture
def home(found, tmp_path):
    return shutil.copytree(found[0], tmp_path / "project")


def folder_of(home, start):
    (folder,) = (home / "parity-out" / "findings").glob(f"{start}*")
    return folder


def add_settings(home, text):
    (home / "pyproject.toml").write_text(SETTINGS + text)


def test_the_terminal_says_what_it_read_shows_the_traceback_and_ends_with_the_outcome(found):
    _, ran = found
    lines = ran.text.splitlines()
    assert lines[0].startswith("Settings from pyproject.toml: target = backend.py:run; op = ")
    assert re.search(r'backend.py", line \d+, in kernel\n +return {}\["a missing key"\]', ran.text)
    assert re.fullmatch(r"Failed: 2 new findings in \d+ cases on backend.py:run\.", lines[-1])
    assert ran.status == 1 and "being refused" not in ran.text


def test_verbose_has_the_counts(home):
    assert "being refused" in run_in(home, "report", "parity-out", "--out", "again", "-v").text


def test_only_the_worst_are_shown_in_full(tmp_path):
    flags = ("--target", "ort-cpu", "--op", "Pad", "--op", "GridSample", "--opset", 22, "-j", 1)
    ran = run_in(tmp_path, "check", *flags, "--type", "float32", "--shrink-time", 1)
    summary = json.loads((tmp_path / "parity-out" / "summary.json").read_text())
    assert len(summary["findings"]) > ran.text.count("  severity: ") == 3, ran.text
    assert all(each["id"] in ran.text for each in summary["findings"])


def test_a_flag_overrides_a_setting_and_paths_start_at_the_file(home):
    add_settings(home, 'fail-on = "crash"\nstrict = true\n[tool.onnx-parity.fuzz]\ntime = 999\n')
    (below := home / "src").mkdir()
    ran = run_in(below, "fuzz", "--op", "BitwiseXor", "--cases", 50, "--no-strict")
    assert ran.text.splitlines()[-1].startswith("Passed: no new finding in 50 cases on ../backend")
    assert "fail-on = crash" in ran.text and "time =" not in ran.text and "And" not in ran.text


def test_another_target_takes_none_of_the_first_ones_settings(home):
    add_settings(home, 'precision = "tf32"\noption = "device=CUDA"\n')
    ran = run_in(home, "check", "--target", "onnx-reference", "--op", "BitwiseXor")
    assert ran.status == 0 and "tf32" not in ran.text, ran.text


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('basline = "known.json"', "no setting 'basline'; did you mean baseline?"),
        ("fail_on = 'crash'", "did you mean fail-on?"),
        ('strict = "no"', "strict = 'no' is wrong"),
        ("[tool.onnx-parity.fuzz]\ntiem = 5", "did you mean time?"),
        ("[tool.onnx-parity.check]\nseed = 5", "check has no --seed"),
        ("[tool.onnx-parity.chekc]\nop = 'Pad'", "did you mean check?"),
        ("timeout = ", "line 7"),
    ],
)
def test_a_wrong_setting(home, text, said):
    add_settings(home, text + "\n")
    ran = run_in(home, "check")
    assert ran.status == 2 and ran.text.startswith("error: pyproject.toml: ") and said in ran.text


def test_pytest_reads_the_settings(home):
    # pytest itself refuses a byte-order mark.
    (home / "pyproject.toml").write_text(SETTINGS[1:])
    suite = ["-p", "harness.pytest_plugin", "--pyargs", "harness.conformance", "-n", "1"]
    ran = execute([sys.executable, "-m", "pytest", *suite, "-k", "BitwiseAnd-"], home)
    assert ran.status == 1 and "Settings from pyproject.toml" in ran.text, ran.text
    assert "BitwiseAnd returns wrong values" in ran.text


def test_replay_shows_prints_keeps_the_title_and_sees_the_fix(home, found):
    folder = folder_of(home, "bitwiseand")
    title = re.search(r"^mismatch: .*", found[1].text, re.MULTILINE)[0]
    ran = run_in(home, "replay", folder)
    assert "target | python says" in ran.text and "target | C says hello" in ran.text, ran.text
    assert ran.status == 1 and title in ran.text and not re.search("new|shrunk", ran.text)
    (home / "broken").unlink()
    ran = run_in(home, "replay", folder)
    assert ran.status == 0 and "fixed" in ran.text


@pytest.mark.parametrize(
    ("changes", "status", "said"),
    [
        ({}, 0, "optimization=none"),
        ({"environment": {"ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"}}, 0, "optimization=none"),
        ({"name": "evil.py:run", "arguments": []}, 2, "needs its own target"),
        ({"arguments": ["--python", "./evil"]}, 2, "--python ./evil"),
        ({"arguments": ["--wrap", "./evil"]}, 2, "--wrap ./evil"),
        ({"arguments": ["--provider-library", "evil.so"]}, 2, "--provider-library evil.so"),
        ({"arguments": ["--option", "path=evil"]}, 2, "--option path=evil"),
        ({"arguments": ["--rules", "evil.py"]}, 2, "--rules evil.py"),
        ({"environment": {"LD_PRELOAD": "evil.so"}}, 2, "LD_PRELOAD=evil.so "),
    ],
)
def test_a_finding_chooses_a_built_in_target_and_no_code(home, changes, status, said):
    (home / "pyproject.toml").unlink()
    (home / "evil.py").write_text("open('ran', 'w')")
    file = folder_of(home, "bitwiseand") / "finding.json"
    stored = json.loads(file.read_text())
    stored["target"] |= {"name": "ort-cpu", "kind": "ort", "optimization": "none", **changes}
    file.write_text(json.dumps(stored))
    ran = run_in(home, "replay", file.parent)
    assert ran.status == status and said in ran.text and not (home / "ran").exists(), ran.text


def accept_one(home, start, reason):
    folder = folder_of(home, start)
    return run_in(home, "accept", folder, "--baseline", "known.json", "--reason", reason)


def test_one_finding_is_accepted_with_its_reason(home):
    assert accept_one(home, "bitwiseor", "see ticket 7").status == 0
    add_settings(home, 'baseline = "known.json"\n')
    ran = run_in(home, "check")
    assert ran.status == 1 and "(see ticket 7)" in ran.text and "1 new finding in" in ran.text
    (home / "broken").write_text("or")
    assert run_in(home, "check").text.splitlines()[-1].startswith("Passed: ")


def test_accepting_one_finding_lets_no_other_regression_by(home):
    (home / "broken").unlink()
    assert run_in(home, "check").status == 0
    assert run_in(home, "accept", "parity-out", "--baseline", "known.json").status == 0
    add_settings(home, 'baseline = "known.json"\n')
    (home / "broken").write_text("or xor")
    assert run_in(home, "check").status == 1
    before = json.loads((home / "known.json").read_text())["supported"]
    assert accept_one(home, "bitwiseor", "later").status == 0
    assert json.loads((home / "known.json").read_text())["supported"] == before
    ran = run_in(home, "check")
    assert ran.status == 1 and "BitwiseXor is not implemented" in ran.text, ran.text


def test_a_comparison_says_what_changed_in_which_build(home):
    (home / "old.py").write_text(BACKEND.replace('"and" in broken', "False"))
    ran = run_in(home, "compare", "--target", "old.py:run", "--target", "backend.py:run")
    assert ran.status == 1, ran.text
    for name in ("support.md", "index.html"):
        text = (home / "parity-out" / name).read_text()
        assert "1 introduced in new" in text and "1 unchanged" in text
        assert "new finding" not in text
