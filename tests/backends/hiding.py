"""Pairs of targets: one with a fault to accept, and one with a further fault that it could hide."""

import ctypes
import os
from functools import partial

import independent
import numpy as np


def with_xor(function):
    return partial(independent.run, BitwiseXor=function)


def on_two_results(a, b):
    result = np.asarray(a ^ b)
    return np.where((result == 17) | (result == 34), result + 1, result).astype(a.dtype)


def last_element(a, b):
    result = np.array(a ^ b)
    result.reshape(-1)[-1:] = 0
    return result


def on_results_of_17(action):
    def xor(a, b):
        return action() if np.any(a ^ b == 17) else a ^ b

    return with_xor(xor)


def raising(message):
    def action():
        raise RuntimeError(message)

    return action


def flaky_in(*types):
    def xor(a, b):
        is_unlucky = a.dtype.name in types and os.urandom(1)[0] < 100
        return ~(a ^ b) if is_unlucky else a ^ b

    return with_xor(xor)


def lacking(is_lacking):
    def run(model, feeds):
        (output,) = independent.run(model, feeds)
        if is_lacking(model, feeds, output):
            raise NotImplementedError
        return [output]

    return run


def refusing(a, b):
    """Three errors with the same last words, each on some plain cases."""
    ending = "in function 'handle' of the importer, which could not go on and gave up on this node"
    reasons = {3: "(-215:Assertion failed)", 4: "(-213:Not implemented)", 5: "(-2:Unspecified)"}
    if reason := reasons.get(int(np.sum(a ^ b) % 8)):
        raise RuntimeError(f"error: {reason} {ending} for now, as it always does")
    return a ^ b


two_results = with_xor(on_two_results)
computes_or = with_xor(np.bitwise_or)
wrong_last = with_xor(last_element)
all_zero = with_xor(lambda a, b: np.zeros_like(a ^ b))
aborts_rarely = on_results_of_17(os.abort)
segfaults_there = on_results_of_17(lambda: ctypes.string_at(0))
error_9 = on_results_of_17(raising("CUDA error 9 in 'launch_xor'"))
error_700 = on_results_of_17(raising("CUDA error 700 in 'memcpy_out'"))
flaky_int8 = flaky_in("int8")
flaky_int8_and_int32 = flaky_in("int8", "int32")
three_errors = with_xor(refusing)
no_broadcast = lacking(lambda model, feeds, out: any(x.size < out.size for x in feeds.values()))
no_volumes = lacking(lambda model, feeds, out: out.ndim == 5)


def _three_faults(x, grid, mode="linear", padding_mode="zeros", align_corners=0):
    """Ties round up, the cubic coefficient is off, and reflection is taken for border."""
    padding = "border" if padding_mode == "reflection" else padding_mode
    return independent.grid_sample(
        x, grid, mode, padding, align_corners, a=-0.5, rounding=lambda p: np.floor(p + 0.5)
    )


three_sampling_faults = partial(independent.run, GridSample=_three_faults)


def _lost_weights(x, grid, mode="linear", **settings):
    """One fault with many ways to it: a weight of exactly a half counts as 0."""
    result = independent.grid_sample(x, grid, mode, **settings)
    nudged = independent.grid_sample(
        x, np.nextafter(grid, np.full_like(grid, 9)), "nearest", **settings
    )
    below = independent.grid_sample(
        x, np.nextafter(grid, np.full_like(grid, -9)), "nearest", **settings
    )
    return np.where(nudged == below, result, nudged) if "linear" in mode else result


many_ways = partial(independent.run, GridSample=_lost_weights)


def _aborts_and_segfaults(a, b):
    if np.any(a ^ b == 17):
        os.abort()
    return ctypes.string_at(0) if a.ndim == 3 else a ^ b


aborts_and_segfaults = with_xor(_aborts_and_segfaults)
