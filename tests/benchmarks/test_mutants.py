"""A quick, seeded part of `python -m benchmarks mutants`."""

import re
import sys

import pytest

from benchmarks.mutants import MUTANTS
from benchmarks.planting import Copy
from reference.cells import data_elements
from tests.support import ENVIRONMENT, PATHS, ROOT, command, execute

pytestmark = pytest.mark.thorough

BY_NAME = {each.name: each for each in MUTANTS}


def planted(name, folder):
    Copy.planted([BY_NAME[name]], folder)
    return {**ENVIRONMENT, "PYTHONPATH": f"{folder}:{PATHS}"}


def test_every_mutant_still_fits_its_source():
    assert len(BY_NAME) >= 30
    for each in MUTANTS:
        assert (ROOT / "gpu_impl" / each.file).read_text().count(each.old) == 1, each.name


@pytest.mark.thorough
@pytest.mark.parametrize(
    "name",
    [
        "pad-wrap-writes-nothing",
        pytest.param("pad-4d-fast-path-ignores-a-crop", marks=pytest.mark.slow),
        pytest.param("pad-no-opset-24-25", marks=pytest.mark.slow),
        "sample-reflection-on-one-pixel-5d",
        "xor-broadcast-wrong-in-one-order",
        pytest.param("xor-writes-past-the-end", marks=pytest.mark.slow),
        pytest.param("pad-cache-keeps-the-first-pads", marks=pytest.mark.slow),
    ],
)
def test_fuzz_finds(tmp_path, name):
    words = command("fuzz", "--target", "host", "--op", BY_NAME[name].op, "-j", 1, "--seed", 1)
    # Stale state shows early, and then each failure costs a search for its past.
    words += ["--cases", "400" if BY_NAME[name].needs_a_past else "4000"]
    ran = execute(words, tmp_path, tmp_path / "parity-out", planted(name, tmp_path))
    assert ran.status == 1 and len(ran.verdicts) <= 3, ran.text
    assert min(data_elements(each.case) for each in ran.record.findings) <= 16


def test_pytest_shows_a_small_case_for_a_mistake_in_the_cuda_source(tmp_path):
    words = [sys.executable, "-m", "pytest", "-p", "harness.pytest_plugin", "harness/conformance"]
    words += ["--parity-target=host", "-k", "opset19-float32 and Pad"]
    ran = execute(words, tmp_path, environment=planted("pad-wrap-forgets-the-crop", tmp_path))
    assert ran.status == 1 and "1 failed, 3 passed" in ran.text, ran.text
    assert re.search(r"data \(feed\): float32\[[2-8]\] ", ran.text)
