"""Timing work on the GPU with CUDA events."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import cupy

WARM_UP_RUNS = 3
TIMED_RUNS = 21
COPY_BYTES = 2**30


@dataclass(frozen=True)
class Timing:
    """`spread` is the interquartile range over the median."""

    milliseconds: float
    spread: float


def time_on_gpu(call: Callable[[], object]) -> Timing:
    """Nothing waits between runs, so the host stays ahead and the events time the GPU alone."""
    events = [cupy.cuda.Event() for _ in range(TIMED_RUNS + 1)]
    for _ in range(WARM_UP_RUNS):
        call()
    events[0].record()
    for event in events[1:]:
        call()
        event.record()
    events[-1].synchronize()
    times = [cupy.cuda.get_elapsed_time(*pair) for pair in pairwise(events)]
    low, median, high = statistics.quantiles(times, n=4)
    return Timing(median, (high - low) / median)


def copy_rate() -> float:
    """Bytes read plus bytes written per second, by a device-to-device copy."""
    source, target = cupy.cuda.alloc(COPY_BYTES), cupy.cuda.alloc(COPY_BYTES)
    timing = time_on_gpu(lambda: target.copy_from_device_async(source, COPY_BYTES))
    return 2 * COPY_BYTES / timing.milliseconds * 1e3


def host_microseconds(call: Callable[[], object]) -> float:
    """The median time that a call keeps the calling thread."""
    times = []
    for _ in range(1001):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    cupy.cuda.Device().synchronize()
    return statistics.median(times) * 1e6
