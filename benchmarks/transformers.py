"""Which of ONNX Runtime's graph transformers change a graph that is drawn from a pattern."""

import contextlib
import multiprocessing
import os
import re
import tempfile
from collections import Counter
from typing import Any

import numpy as np
import onnxruntime

from reference import to_model
from strategies.choices import Seeded
from strategies.patterns.drawing import draw_pattern
from strategies.patterns.steering import PatternSteering
from strategies.selection import select

_GRAPHS, _INFO, _STDERR = 10_000, 1, 2
_FORKING = multiprocessing.get_context("fork")
_APPLIED = re.compile(r"GraphTransformer (\w+) modified: ([01])")


def _load(model: bytes, log: int) -> None:
    os.dup2(log, _STDERR)  # The runtime logs from C++, past sys.stderr.
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = _INFO, 1
    # A model that does not load has still been through the transformers.
    with contextlib.suppress(Exception):
        onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _log_of(model: bytes) -> str:
    """Each model gets a process, since some crash the optimiser."""
    with tempfile.TemporaryFile("w+") as log:
        loading = _FORKING.Process(target=_load, args=(model, log.fileno()))
        loading.start()
        loading.join()
        log.seek(0)
        return log.read()


def run(seed: int) -> dict[str, Any]:
    steering = PatternSteering(select(["all"]).cells)
    rng, choices, fired = np.random.default_rng(seed), Seeded(seed), Counter[str]()
    for _ in range(_GRAPHS):
        if case := draw_pattern(*steering.plan(rng), choices):
            for name, changed in set(
                _APPLIED.findall(_log_of(to_model(case)[0].SerializeToString()))
            ):
                fired[name] += int(changed)
    for name, count in fired.most_common():
        print(f"{name:<45}{count:>6,}")
    print(f"{len(+fired)} of {len(fired)} transformers changed one of {_GRAPHS:,} graphs.")
    return {"onnxruntime": onnxruntime.__version__, "graphs": _GRAPHS, "fired": dict(fired)}
