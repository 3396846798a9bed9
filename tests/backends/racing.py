"""BitwiseXor with a race: each block of 32 elements after the first may come out as garbage."""

import os
import time
from collections import Counter

import numpy as np

from reference import evaluate, from_model

_BLOCK = 32
_RUNS = Counter()


def run(model, feeds):
    (output,) = evaluate(from_model(model, feeds)).outputs
    flat, rng = output.ravel().copy(), np.random.default_rng()
    is_hit = (rng.random(len(flat) // _BLOCK + 1) < 0.3).repeat(_BLOCK)[: len(flat)]
    is_hit[:_BLOCK] = False
    flat[is_hit] ^= rng.integers(1, 100, is_hit.sum()).astype(flat.dtype)
    return [flat.reshape(output.shape)]


def also_inverts_scalars(model, feeds):
    return [np.asarray(~each) if each.ndim == 0 else each for each in run(model, feeds)]


def also_steadily(model, feeds):
    """As on a real GPU, some cases lose the race every time, and in some the garbage is fatal."""
    (output,) = evaluate(from_model(model, feeds)).outputs
    if output.size > _BLOCK and output.ndim in (1, 2, 4):
        output = output.copy()
        output.ravel()[_BLOCK] ^= 1
        return os.abort() if output.ndim == 4 else [output]
    return also_inverts_scalars(model, feeds)


def leaves_garbage(model, feeds):
    """Its wrong results vary too, but it is never right by luck."""
    (output,) = evaluate(from_model(model, feeds)).outputs
    noise = np.random.default_rng().integers(1, 100, output.shape).astype(output.dtype)
    return [output ^ noise if output.ndim == 3 else output]


def deadlocks(model, feeds):
    """Any run may hang, but its results are right."""
    if np.random.default_rng().random() < 0.05:
        time.sleep(3600)
    return list(evaluate(from_model(model, feeds)).outputs)


def mostly_crashes(model, feeds):
    """Even a small case may follow a stray index."""
    (output,) = evaluate(from_model(model, feeds)).outputs
    if np.random.default_rng().random() < (0.3 if output.size > _BLOCK else 0.02):
        os.abort()
    return run(model, feeds)


def rarely_in_int8(model, feeds):
    """An int8 case loses the race only once it has run many times, and a uint64 case never."""
    (output,) = evaluate(from_model(model, feeds)).outputs
    return run(model, feeds) if output.dtype == np.int32 or _is_due(feeds, output) else [output]


def _is_due(feeds, output):
    key = tuple(each.tobytes() for each in feeds.values())
    _RUNS[key] += 1
    return output.dtype == np.int8 and _RUNS[key] > 20
