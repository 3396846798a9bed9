"""Backends whose indices are too narrow for tensors past 2^16 elements."""

import os
import signal
import time

import numpy as np

from reference import evaluate, from_model

LIMIT = 2**16


def correct(model, feeds):
    return list(evaluate(from_model(model, feeds)).outputs)


def wrapped(array, limit=LIMIT):
    """The array as a kernel sees it whose offsets lose their high bits."""
    return np.resize(array.ravel()[:limit], array.shape)


def cut_short(array, limit=LIMIT):
    return np.where(np.arange(array.size).reshape(array.shape) < limit, array, 0).astype(
        array.dtype
    )


def past_the_limit(fault, limit=LIMIT):
    def run(model, feeds):
        (output,) = correct(model, feeds)
        return [fault(output) if output.size > limit else output]

    return run


def raising(error):
    def fault(output):
        raise error

    return past_the_limit(fault)


stops_writing = past_the_limit(cut_short)
stops_at_50000 = past_the_limit(lambda output: cut_short(output, 50_000), 50_000)
stops_at_a_million = past_the_limit(np.zeros_like, 1_200_000)
loses_a_row = past_the_limit(lambda output: output[:-1])
segfaults = past_the_limit(lambda output: os.kill(os.getpid(), signal.SIGSEGV))
hangs = past_the_limit(lambda output: time.sleep(60))
# Slow on both sides of the limit, but not on a small case: that would be an ordinary hang.
is_slow = past_the_limit(lambda output: time.sleep(60), LIMIT // 2)
is_killed = past_the_limit(lambda output: os.kill(os.getpid(), signal.SIGKILL))
lacks_memory = raising(RuntimeError("CUDA failure 2: out of memory"))
asks_for_too_much = raising(RuntimeError(f"Failed to allocate {2**64 - 2**31} bytes"))


def reads_wrap(model, feeds):
    return correct(model, {name: wrapped(each) for name, each in feeds.items()})


def only_wide_floats(model, feeds):
    if next(iter(feeds.values())).dtype not in (np.float32, np.float64):
        raise NotImplementedError
    return correct(model, feeds)


def first_edge_then_all(model, feeds):
    """Its second build is chosen by a file, so that both are the same target."""
    is_wrong = os.path.exists("second build") or b"edge" in model.SerializeToString()
    return (stops_writing if is_wrong else correct)(model, feeds)
