"""Whatever a target does, it gets the right verdict and the run completes."""

import shutil
import subprocess

import pytest

from reference.cells import data_elements
from tests.support import WRAP, XOR, asan_preload, check, faulty, fuzz, parity

pytestmark = pytest.mark.thorough


@pytest.mark.slow
def test_a_correct_backend_gets_no_finding(tmp_path):
    ran = fuzz(tmp_path / "out", faulty("correct"), cases=20000)
    assert (ran.status, ran.verdicts, ran.summary["cases"]) == (0, [], 20000), ran.text
    assert ran.record.tally.counts["bounded identical"] < 0.9 * ran.record.tally.counts["bounded"]


@pytest.mark.parametrize(
    ("name", "verdict", "words"),
    [
        ("segfaults", "crash", "SIGSEGV"),
        pytest.param("aborts", "crash", "SIGABRT", marks=pytest.mark.slow),
        ("exits", "crash", "exited with status 0"),
        pytest.param("hoards", "crash", "more than 120 MB", marks=pytest.mark.slow),
        ("poisons", "crash", "illegal memory access"),
        ("poisons_later", "crash", "illegal memory access"),
        ("hangs", "timeout", "no answer within 1 s"),
        ("complains", "refused", "RuntimeError"),
        ("Backend", "mismatch", ""),
    ],
)
def test_the_right_case_is_blamed(tmp_path, name, verdict, words):
    limits = ("--timeout", 1) if name == "hangs" else ("--memory-limit", 120)
    ran = check(tmp_path / "out", faulty(name), *WRAP, *limits, "--shrink-time", 3)
    assert (ran.status, set(ran.verdicts)) == (1, {verdict}), ran.text
    for finding in ran.record.findings:
        assert (finding.case.tensor(1) < 0).any()
        assert words in finding.message
        assert finding.causes[0].where["mode"] == ("wrap",)
    assert min(data_elements(each.case) for each in ran.record.findings) <= 8
    assert ran.summary["verdicts"]["pass"] > 10
    assert ran.record.runs[0].is_complete


def test_a_crash_keeps_its_stderr(tmp_path):
    finding = check(tmp_path / "out", faulty("segfaults"), *WRAP).record.findings[0]
    assert "Segmentation fault" in finding.stderr and "faulty.py" in finding.stderr


@pytest.mark.parametrize("name", ["floods", "mutates"])
def test_bad_manners_corrupt_nothing(tmp_path, name):
    ran = check(tmp_path / "out", faulty(name), *WRAP)
    assert (ran.status, ran.verdicts) == (0, []), ran.text
    assert len(ran.text) < 2000


@pytest.mark.parametrize("name", ["returns_none", "returns_two", "returns_lists", "returns_dates"])
def test_nonsense_is_a_mismatch(tmp_path, name):
    ran = check(tmp_path / "out", faulty(name), *XOR)
    assert (ran.status, set(ran.verdicts)) == (1, {"mismatch"}), ran.text
    assert not any(key.endswith(" pass") for key in ran.record.tally.cells)


@pytest.mark.slow
def test_a_flaky_failure_is_one_finding_and_marked(tmp_path):
    ran = fuzz(tmp_path / "out", faulty("flaky"), *WRAP, cases=400)
    (flaky,) = ran.record.findings
    assert flaky.is_flaky
    again = parity(tmp_path / "again", "replay", ran.out / flaky.path, "--target", faulty("flaky"))
    assert again.status == 1 and ": flaky" in again.text


def test_an_operator_that_always_falls_back_fails_the_run(tmp_path):
    ran = check(tmp_path / "out", faulty("pad_falls_back"), "--opset", 18, "--type", "int32")
    assert (ran.status, ran.verdicts) == (1, ["fallback"]), ran.text


def test_a_run_in_which_nothing_ran_could_not_run(tmp_path):
    ran = check(tmp_path / "out", faulty("lacks_everything"), "--opset", 18, "--type", "int32")
    assert ran.status == 2 and "pass" not in ran.summary["verdicts"], ran.text


def test_a_gap_fails_only_with_require_device(tmp_path):
    selection = ("--op", "BitwiseXor", "--opset", 18, "--type", "int8,int16")
    assert check(tmp_path / "lax", faulty("int8_falls_back"), *selection).status == 0
    ran = check(tmp_path / "out", faulty("int8_falls_back"), *selection, "--require-device")
    assert (ran.status, ran.verdicts) == (1, ["fallback"])
    assert ran.record.findings[0].causes[0].where == {"type": ("int8",)}


@pytest.mark.slow
def test_an_accepted_invalid_case_fails_only_with_strict(tmp_path):
    selection = ("--op", "BitwiseXor", "--opset", 18)
    lax = check(tmp_path / "lax", faulty("xor_of_anything"), *selection)
    assert lax.status == 0 and lax.summary["verdicts"]["accepted-invalid"]
    strict = check(tmp_path / "strict", faulty("xor_of_anything"), *selection, "--strict")
    assert (strict.status, set(strict.verdicts)) == (1, {"accepted-invalid"})


def test_an_opset_hole_is_found_whatever_was_selected(tmp_path):
    ran = check(tmp_path / "out", faulty("pad_stops_at_23"), "--opset", 25, "--type", "int32")
    assert (ran.status, ran.verdicts) == (1, ["opset-hole"]), ran.text
    assert ran.record.findings[0].causes[0].where["opset"] == (24, 25)


def test_an_opset_that_nothing_loads_is_no_hole(tmp_path):
    ran = check(
        tmp_path / "out",
        faulty("stops_at_23"),
        "--opset",
        "23-24",
        "--type",
        "int32",
        "--op",
        "Pad",
    )
    assert (ran.status, ran.verdicts) == (0, []), ran.text


STRAY_READ = """
#include <stdlib.h>
int peek(int at) { volatile char* p = (char*)malloc(4); int v = p[at]; free((void*)p); return v; }
"""
PEEKING = """
import ctypes, pathlib, numpy as np
from onnx import numpy_helper
library = ctypes.CDLL(str(pathlib.Path(__file__).with_name("peek.so")))
def run(model, feeds):
    constants = [n.attribute[0].t for n in model.graph.node if n.attribute]
    constants += model.graph.initializer
    a, b = [*feeds.values(), *map(numpy_helper.to_array, constants)]
    if len(model.graph.node) > 1 and model.graph.node[-2].op_type == "Div":
        raise NotImplementedError
    library.peek(4 if a.ndim == 3 else 0)
    return [np.asarray(a ^ b)]
"""


@pytest.mark.slow
def test_a_wrapping_tools_errors_are_blamed_on_the_case(tmp_path):
    compiler = shutil.which("gcc") or pytest.skip("no gcc")
    (tmp_path / "peek.c").write_text(STRAY_READ)
    (tmp_path / "peeking.py").write_text(PEEKING)
    flags = ["-shared", "-fPIC", "-fsanitize=address", "peek.c", "-o", "peek.so"]
    subprocess.run([compiler, *flags], cwd=tmp_path, check=True)
    wrap = f"env LD_PRELOAD={asan_preload(compiler)} ASAN_OPTIONS=detect_leaks=0:symbolize=0"
    ran = check(tmp_path / "out", "peeking.py:run", *XOR, "--wrap", wrap, "--shrink-time", 3)
    assert (ran.status, set(ran.verdicts)) == (1, {"crash"}), ran.text
    assert all(each.case.tensor(0).ndim == 3 for each in ran.record.findings)
    assert "heap-buffer-overflow" in ran.record.findings[0].stderr
