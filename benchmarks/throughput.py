"""The fuzzer's speed on ONNX Runtime's CPU provider, beside a plain Hypothesis loop.

Each contender runs in a process of its own, pinned, one after the other. The plain loop imports
the runtime itself, since that is what it stands for.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from harness.console import say
from harness.errors import UsageError
from reference import Case, evaluate, to_model
from reference.case import OPSETS
from reference.cells import form_of
from reference.ops.grid_sample.rule import PADDINGS, modes
from reports import run_directory


@dataclass(frozen=True)
class Rate:
    name: str
    cases_per_second: float
    structures_per_second: float  # Distinct forms, under the name that fuzzer.json has for them.


@st.composite
def _plain_cases(draw: st.DrawFn) -> Case:
    """What one writes in an afternoon: small valid cases, in types that the runtime has."""
    op = draw(st.sampled_from(["Pad", "GridSample", "BitwiseXor"]))
    opset = draw(st.sampled_from(OPSETS))
    if op == "BitwiseXor":
        dtype = draw(st.sampled_from(["int8", "uint16", "int32", "int64"]))
        shapes = draw(hnp.mutually_broadcastable_shapes(num_shapes=2, max_side=5)).input_shapes
        return Case(op, opset, tuple(draw(hnp.arrays(dtype, shape)) for shape in shapes))
    if op == "Pad":
        dtype = draw(st.sampled_from(["float32", "float64", "int32", "uint8"]))
        data = draw(hnp.arrays(dtype, hnp.array_shapes(max_dims=4, min_side=3, max_side=6)))
        pads = draw(hnp.arrays(np.int64, 2 * data.ndim, elements=st.integers(0, 2)))
        mode = draw(st.sampled_from(["constant", "reflect", "edge"]))
        return Case(op, opset, (data, pads), {"mode": mode})
    batch, channels, *sides = draw(hnp.array_shapes(min_dims=6, max_dims=6, max_side=4))
    numbers = st.floats(-2, 2, width=32)
    x = draw(hnp.arrays(np.float32, (batch, channels, *sides[:2]), elements=numbers))
    grid = draw(hnp.arrays(np.float32, (batch, *sides[2:], 2), elements=numbers))
    attributes = {
        "mode": draw(st.sampled_from(list(modes(opset).values()))),
        "padding_mode": draw(st.sampled_from(PADDINGS)),
    }
    return Case(op, opset, (x, grid), attributes)


def _plain_loop(seconds: float) -> Rate:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    forms: list[str] = []

    @hypothesis.settings(
        max_examples=500,
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(_plain_cases())
    def judge(case: Case) -> None:
        model, feeds = to_model(case)
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        expected = evaluate(case).output
        assert expected is not None
        assert np.allclose(session.run(None, feeds)[0], expected, atol=1e-4, equal_nan=True)
        forms.append(form_of(case))

    began = time.monotonic()
    while time.monotonic() < began + seconds:
        judge()
    taken = time.monotonic() - began
    return Rate("plain Hypothesis loop", len(forms) / taken, len(set(forms)) / taken)


def _pinned(words: Sequence[str], cores: int, folder: str) -> subprocess.CompletedProcess[str]:
    chosen = sorted(os.sched_getaffinity(0))[:cores]
    root = str(Path(__file__).parents[1])
    done = subprocess.run(
        [sys.executable, "-m", *words],
        cwd=folder,
        env={**os.environ, "ORT_DISABLE_TELEMETRY": "1", "PYTHONPATH": root},
        preexec_fn=lambda: os.sched_setaffinity(0, chosen),
        capture_output=True,
        text=True,
    )
    if done.stderr and not any(each in done.stdout for each in ("}", "index.html")):
        raise UsageError(done.stderr.strip().splitlines()[-1].removeprefix("error: "))
    return done


def _fuzzer(jobs: int, seconds: float, folder: str) -> Rate:
    words = f"harness fuzz --target ort-cpu -j {jobs} --time {seconds} --out run{jobs}"
    _pinned(words.split(), jobs, folder)
    (found,) = run_directory.read(Path(folder) / f"run{jobs}").runs
    rates = (n / found.seconds for n in (found.tally.cases, found.tally.counts["structures"]))
    return Rate(f"fuzz -j {jobs}", *rates)


def run(seconds: float) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        rates = [_fuzzer(1, seconds, folder)]
        plain = Rate(**json.loads(_pinned([__name__, str(seconds)], 1, folder).stdout))
        if len(os.sched_getaffinity(0)) > 1:
            rates.append(_fuzzer(2, seconds, folder))
    say(f"{'on ort-cpu':<24}{'cases/s':>10}{'ratio':>8}{'distinct forms/s':>24}{'ratio':>8}")
    for rate in (plain, *rates):
        cases, forms = rate.cases_per_second, rate.structures_per_second
        say(
            f"{rate.name:<24}{cases:>10,.0f}{cases / plain.cases_per_second:>8.2f}"
            f"{forms:>24,.0f}{forms / plain.structures_per_second:>8.2f}"
        )
    return {"seconds": seconds, "rates": list(map(asdict, (plain, *rates)))}


if __name__ == "__main__":
    print(json.dumps(asdict(_plain_loop(float(sys.argv[1])))))
