"""The adapters in examples/. Each skips without its runtime."""

import shutil

import numpy as np
import pytest

from reference import Case
from tests.support import ROOT, parity, save_case

pytestmark = pytest.mark.thorough

DATA = np.arange(1, 7, dtype=np.float32).reshape(2, 3)
PADDED = Case("Pad", 18, (DATA, np.array([0, 1, 1, 0])), {"mode": "edge"}, ("feed", "initializer"))
DIVIDED = Case("Div", 18, (np.array([7, 12], np.int32), np.array([2, 3], np.int32)))


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("opencv", "cv2"),
        ("tract", "tract"),
        pytest.param("tinygrad", "tinygrad", marks=pytest.mark.slow),
    ],
)
def test_an_adapter_runs_cases_and_names_its_release(tmp_path, name, module):
    pytest.importorskip(module)
    if name == "tinygrad" and not shutil.which("clang"):
        pytest.skip("tinygrad needs clang")
    save_case(tmp_path / "cases" / "pad", PADDED)
    save_case(tmp_path / "cases" / "div", DIVIDED)
    target = f"{ROOT / 'examples' / f'run_{name}.py'}:run"
    ran = parity(tmp_path / "out", "replay", "cases", "--target", target)
    assert (ran.status, ran.summary["verdicts"]) == (0, {"pass": 2}), ran.text
    assert ran.record.runs[0].target.version
