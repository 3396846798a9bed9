"""Which of ONNX Runtime's graph transformers change a graph that is drawn from a pattern."""

import contextlib
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnxruntime

from reference import to_model
from strategies.choices import Seeded
from strategies.patterns.drawing import draw_pattern
from strategies.patterns.steering import PatternSteering
from strategies.selection import select

_GRAPHS, _INFO, _STDERR = 10_000, 1, 2
_APPLIED = re.compile(r"GraphTransformer (\w+) modified: ([01])")


@contextlib.contextmanager
def _stderr_to(descriptor: int) -> Iterator[None]:
    """The runtime logs from C++, past sys.stderr."""
    saved = os.dup(_STDERR)
    os.dup2(descriptor, _STDERR)
    try:
        yield
    finally:
        os.dup2(saved, _STDERR)
        os.close(saved)


def _log_of(model: bytes) -> str:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = _INFO, 1
    with tempfile.TemporaryFile("w+") as log:
        # A model that does not load has still been through the transformers.
        with _stderr_to(log.fileno()), contextlib.suppress(Exception):
            onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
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
