"""The exports of every finding on real releases of ONNX Runtime.

ONNX_PARITY_TEST_RUNS may list the folders of finished runs, separated by colons, to take in place
of new ones. A reproducer runs on whichever interpreter has the release that its finding is of.
"""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from reports import run_directory
from reports.render.optester import optester
from reports.render.repro import repro
from tests.reports.cpp_demands import hold
from tests.support import execute, parity

pytestmark = pytest.mark.slow


def listed(variable):
    return [each for each in os.environ.get(variable, "").split(":") if each]


PYTHONS, RUNS = (
    [sys.executable, *listed("ONNX_PARITY_TEST_PYTHONS")],
    listed("ONNX_PARITY_TEST_RUNS"),
)


@pytest.fixture(scope="module", params=RUNS or PYTHONS, ids=lambda each: each[-24:])
def findings(request, tmp_path_factory):
    if RUNS:
        record = run_directory.read(Path(request.param))
    else:
        pytest.importorskip("onnxruntime")
        target = ("--target", "ort-cpu", "--python", request.param)
        record = parity(
            tmp_path_factory.mktemp("run") / "out", "check", "--op", "all", *target
        ).record
    assert record.findings
    return record.findings


@cache
def release_of(python):
    words = [python, "-c", "import onnxruntime; print(onnxruntime.__version__)"]
    environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "1"}
    return subprocess.run(words, capture_output=True, text=True, env=environment).stdout.strip()


def test_each_cpp_case_fails_only_while_its_fault_is_there(findings, tmp_path):
    # A fault that needs a large case, such as a race, gets a comment in place of a test.
    small = [each for each in findings if "\nTEST(" in optester(each)]
    assert len(hold(small, tmp_path)) > 0.95 * len(findings)


def test_each_reproducer_fails_on_its_release(findings, tmp_path):
    release = findings[0].target.version
    python = next((each for each in PYTHONS if release_of(each) == release), None)
    assert python, f"ONNX_PARITY_TEST_PYTHONS has no interpreter with ONNX Runtime {release}"
    missed = {}
    for finding in findings:
        (tmp_path / "repro.py").write_text(repro(finding))
        ran = execute([python, "-I", "repro.py"], tmp_path, environment={})
        # A script with a mistake of its own exits non-zero too.
        is_refused = "[ONNXRuntimeError]" in ran.text or ran.text.strip().endswith(finding.message)
        has_sign = {
            "crash": ran.status < 0,
            "timeout": "Timeout (" in ran.text,
            "mismatch": "FAIL: " in ran.text,
            "imprecise": "FAIL: " in ran.text,
        }.get(finding.verdict, bool(finding.message) and is_refused)
        if ran.status == 0 or not has_sign:
            missed[finding.id] = ran.text[-300:]
    assert not missed
