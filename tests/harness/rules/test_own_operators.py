"""The operator of docs/rules.md in every command, and mistakes in a file of rules."""

import re
import sys

import numpy as np
import pytest

from reports.render.titles import title
from tests import models
from tests.support import ENVIRONMENT, PATHS, ROOT, execute, parity, run_in

pytestmark = pytest.mark.thorough

PAGE = (ROOT / "docs" / "rules.md").read_text()
FILES = dict(re.findall(r"```python file=(\S+)\n(.*?)```", PAGE, re.DOTALL))
OP = "com.example.GatedNorm"
OWN = ("--rules", "rules.py", "--op", OP, "--opset", "18", "--type", "float32")


@pytest.fixture
def home(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_the_page_is_short():
    assert len(FILES["rules.py"].splitlines()) <= 40


def test_a_fault_is_found_replayed_accepted_and_compared(home):
    wrong = ("--target", "backend.py:wrong")
    found = parity(home / "out", "fuzz", *OWN, *wrong, "--cases", 200, "--seed", 1, "-j", 1)
    (finding,) = found.record.findings
    assert found.status == 1 and "epsilon" in title(finding.causes), found.text
    assert "x (feed): float32[1] = " in found.text
    for backend, status in (("wrong", 1), ("right", 0)):
        target = ("--target", f"backend.py:{backend}")
        assert run_in(home, "replay", "out", "--rules", "rules.py", *target).status == status
    assert run_in(home, "accept", "out", "--baseline", "known.json", *OWN[:2]).status == 0
    gated = parity(home / "gate", "check", *OWN, *wrong, "--baseline", "known.json", "-j", 1)
    assert gated.status == 0 and "1 known" in gated.text, gated.text
    builds = ("--target", "backend.py:right", *wrong)
    compared = parity(home / "both", "compare", *OWN, *builds, "-j", 1)
    assert compared.status == 1 and "introduced" in compared.text, compared.text


def test_opening_a_run_runs_none_of_its_rules(home):
    assert parity(home / "out", "check", *OWN, "--target", "backend.py:wrong", "-j", 1).status == 1
    (home / "rules.py").write_text("open('ran', 'w')")
    opened = run_in(home, "report", "out", "--out", "again")
    assert opened.status == 1 and "Give its --rules" in opened.text, opened.text
    assert run_in(home, "replay", "out", "--target", "backend.py:wrong").status == 2
    assert not (home / "ran").exists()


@pytest.mark.parametrize(("backend", "status"), [("right", 0), ("wrong", 1)])
def test_an_audit_judges_it(home, backend, status):
    text = """m (float[2, 5] x, float[2, 5] g) => (float[2, 5] y)
        { [norm] y = com.example.GatedNorm<epsilon = 0.5>(x, g, scale) }"""
    head = '<ir_version: 10, opset_import: ["" : 19, "com.example" : 1]>'
    models.saved(home, text, head, scale=np.arange(5, dtype=np.float32))
    ran = parity(home / "out", "audit", "m.onnx", *OWN[:2], "--target", f"backend.py:{backend}")
    assert ran.status == status, ran.text


def test_pytest_takes_it(home):
    flags = ["--parity-rules=rules.py", f"--parity-op={OP}", "--parity-target=backend.py:wrong"]
    suite = ["-p", "harness.pytest_plugin", "--pyargs", "harness.conformance", "-n", "1"]
    words = [sys.executable, "-m", "pytest", *suite, *flags, "-k", "opset18 and float32"]
    ran = execute(words, home)
    assert ran.status == 1 and f"{OP} returns wrong values" in ran.text, ran.text


def test_an_entry_point_needs_no_flag(home):
    (info := home / "own-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: own\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[onnx_parity.rules]\nown = rules\n")
    environment = {**ENVIRONMENT, "PYTHONPATH": f"{PATHS}:{home}"}
    ran = execute([sys.executable, "-m", "harness", "operators", OP], home, None, environment)
    assert ran.status == 0 and "SiLU" in ran.text, ran.text


def test_an_unknown_operator_points_to_the_rules(home):
    ran = run_in(home, "check", "--op", OP)
    assert ran.status == 2 and "--rules" in ran.text


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("sigmoid(gate)", "sigmoid(gaet)", 12, "gaet"),
        ("sigmoid(gate)", "np.exp(gate)", 12, "np"),
        ("    y = h /", "  y = h /", 13, "unindent"),
        ('"[width]"', '"[width"', 6, "[width"),
        ('{"y": "[..., width]"}', '{"y": "[..., height]"}', 4, "height"),
        ("scale, epsilon):", "scale, epsilon, eps):", 4, "asks for eps"),
        ("return y if", "return mean(y)[..., 0] if", 4, "shape"),
    ],
)
def test_a_mistake_has_its_file_and_line(home, old, new, line, said):
    assert old in FILES["rules.py"]
    (home / "rules.py").write_text(FILES["rules.py"].replace(old, new))
    ran = run_in(home, "check", *OWN, "--target", "backend.py:right")
    assert ran.status == 2 and f"rules.py:{line}: " in ran.text and said in ran.text, ran.text
    assert "Traceback" not in ran.text
