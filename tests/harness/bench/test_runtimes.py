"""`onnx-parity bench --target`."""

import json
import shlex
import sys

from harness.bench import workloads
from harness.bench.workloads import Tensor, Workload
from harness.cli.commands import bench
from harness.cli.flags import Flags

BACKEND = """
import os, time
__version__ = os.environ["DELAY"]
def run(model, feeds):
    time.sleep(float(__version__))
"""


def test_two_interpreters_are_compared_in_order(tmp_path, monkeypatch):
    (tmp_path / "backend.py").write_text(BACKEND)
    pythons = {tmp_path / "before": "0.03", tmp_path / "after": "0"}
    for path, delay in pythons.items():
        path.write_text(f'#!/bin/sh\nDELAY={delay} exec {shlex.quote(sys.executable)} "$@"\n')
        path.chmod(0o755)
    small = Workload("Pad", "small", (Tensor((8,), "float32"),), {"mode": "edge"}, (1, 1))
    monkeypatch.setattr(workloads, "WORKLOADS", [small])
    target = f"{tmp_path / 'backend.py'}:run"
    assert bench(Flags(), "", target, list(map(str, pythons)), "", tmp_path) == 0

    written = json.loads((tmp_path / "runtime.json").read_text())
    assert [each["version"] for each in written["targets"]] == ["0.03", "0"]
    (row,) = written["workloads"]
    before, after = (each["ms"] for each in row["runs"])
    assert before >= 30 > after and row["speedup"] == before / after
