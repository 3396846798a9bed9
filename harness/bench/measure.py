"""Checking and timing one workload on the GPU."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import cupy
import numpy as np

import gpu_impl
from harness.bench.peers import Call, Peer
from harness.bench.timing import Timing, host_microseconds, time_on_gpu
from harness.bench.workloads import OPSET, Array, Tensor, Workload
from reference import Case, evaluate

CHECKED_ELEMENTS = 2**20
TINY_WORKLOADS = (
    Workload("Pad", "tiny", (Tensor((4, 4), "float32"),), {"mode": "reflect"}, (1, 1, 1, 1)),
    Workload("BitwiseXor", "tiny", (Tensor((4, 4), "int32"), Tensor((4,), "int32"))),
    Workload(
        "GridSample", "tiny", (Tensor((1, 2, 4, 4), "float32"), Tensor((1, 4, 4, 2), "float32"))
    ),
)


class WrongOutput(RuntimeError):
    """A time is worth nothing if the result is wrong."""


@dataclass(frozen=True)
class Measurement:
    workload: Workload
    ours: Timing
    peers: dict[str, Timing]

    @property
    def speedup(self) -> float | None:
        """Against the fastest peer."""
        times = [timing.milliseconds for timing in self.peers.values()]
        return min(times) / self.ours.milliseconds if times else None


def measure(workload: Workload, peers: Sequence[Peer]) -> Measurement:
    feeds = list(workload.feeds().values())
    # CuPy holds bfloat16 as its bits.
    arrays = [cupy.asarray(f.view(np.uint16) if f.dtype == "bfloat16" else f) for f in feeds]
    ours = our_call(workload, arrays)
    check(workload, feeds, ours())
    our_timing = time_on_gpu(ours)
    timings = {}
    for peer in peers:
        if call := peer.prepare(workload, arrays):
            if tuple(call().shape) != workload.output_shape:
                raise WrongOutput(f"{peer.name} gives another shape for {workload.name}")
            timings[peer.name] = time_on_gpu(call)
    return Measurement(workload, our_timing, timings)


def tiny_call_microseconds(ops: Sequence[str]) -> dict[str, float]:
    return {
        tiny.op: host_microseconds(our_call(tiny, list(map(cupy.asarray, tiny.feeds().values()))))
        for tiny in TINY_WORKLOADS
        if tiny.op in ops
    }


def our_call(workload: Workload, arrays: Sequence[Any]) -> Call:
    attributes: dict[str, Any] = dict(workload.attributes)
    if workload.op == "Pad":
        return partial(gpu_impl.pad, arrays[0], workload.pads, **attributes)
    if workload.op == "GridSample":
        if workload.dtype == "bfloat16":
            attributes |= {"dtype": "bfloat16", "grid_dtype": "bfloat16"}
        return partial(gpu_impl.grid_sample, *arrays, **attributes)
    return partial(gpu_impl.bitwise_xor, *arrays)


def check(workload: Workload, feeds: Sequence[Array], out: Any) -> None:
    """Compare the end of our output with the reference, which is too slow for all of it."""
    index, inputs = _last_slice(workload, feeds)
    expected = evaluate(Case(workload.op, OPSET, inputs, workload.attributes)).output
    matches = expected is not None and out[index].get().tobytes() == expected.tobytes()
    if not matches or out.shape != workload.output_shape:
        raise WrongOutput(f"{workload.op} differs from the reference on {workload.name}")


def _last_slice(
    workload: Workload, feeds: Sequence[Array]
) -> tuple[tuple[slice, ...], tuple[Array, ...]]:
    """An index into the output, and the inputs that make that part of it."""
    last, shape = slice(-1, None), workload.output_shape
    if workload.op == "Pad":  # no workload pads the batch
        return (last,), (feeds[0][last], np.array(workload.pads, np.int64))
    if workload.op == "GridSample":
        channels, rows = slice(-3, None), slice(-8 if len(shape) == 4 else -1, None)
        return (last, channels, rows), (feeds[0][last, channels], feeds[1][last, rows])
    rows = slice(-max(CHECKED_ELEMENTS // int(np.prod(shape[1:])), 1), None)
    return (rows,), tuple(feed[rows] if feed.ndim == len(shape) else feed for feed in feeds)
