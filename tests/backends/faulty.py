"""Targets that are wrong, or badly behaved, in one known way each."""

import ctypes
import os
import random
import sys
import time
from functools import partial

import independent
import numpy as np
from independent import pad

correct = independent.run
xor_of_anything = partial(independent.run, BitwiseXor=np.bitwise_xor)


def with_pad(function):
    return partial(independent.run, Pad=function)


def on_wrap_with_crop(action):
    """A target that calls `action` in place of Pad for `wrap` with a negative pad."""

    def faulty_pad(data, pads, constant=None, axes=None, mode="constant"):
        result = pad(data, pads, constant, axes, mode)
        return action(result) if mode == "wrap" and (pads < 0).any() else result

    return with_pad(faulty_pad)


def wrap_before_crop_pad(data, pads, constant=None, axes=None, mode="constant"):
    result = pad(data, pads, constant, axes, mode)
    if mode == "wrap" and result.size:
        return pad(
            pad(data, np.maximum(pads, 0), None, axes, mode), np.minimum(pads, 0), None, axes
        )
    return result


def wrap_before_crop_of_some_sizes_pad(data, pads, constant=None, axes=None, mode="constant"):
    result = pad(data, pads, constant, axes, mode)
    return wrap_before_crop_pad(data, pads, constant, axes, mode) if result.size % 5 else result


def edge_as_wrap_pad(data, pads, constant=None, axes=None, mode="constant"):
    return (
        wrap_before_crop_pad(data, pads, constant, axes, mode)
        if mode != "edge"
        else pad(data, pads, constant, axes, "wrap")
    )


def one_period_pad(data, pads, constant=None, axes=None, mode="constant"):
    """The first fault, and another in the same mode: nothing wraps further than one period."""
    result = wrap_before_crop_pad(data, pads, constant, axes, mode)
    if mode == "wrap" and axes is None and result.size and pads[0] > len(data):
        result[0] = np.zeros((), data.dtype) if data.dtype != object else ""
    return result


wrap_before_crop = with_pad(wrap_before_crop_pad)
wrap_before_crop_of_some_sizes = with_pad(wrap_before_crop_of_some_sizes_pad)
two_faults = with_pad(edge_as_wrap_pad)
two_faults_in_wrap = with_pad(one_period_pad)
loses_the_sign_of_zero = with_pad(lambda *given, **mode: pad(*given, **mode) + 0)
segfaults = on_wrap_with_crop(lambda result: ctypes.string_at(0))
aborts = on_wrap_with_crop(lambda result: os.abort())
exits = on_wrap_with_crop(lambda result: sys.exit(0))
hangs = on_wrap_with_crop(lambda result: time.sleep(3600))
hoards = on_wrap_with_crop(lambda result: [np.ones(2**22) for _ in range(10**6)])
_luck = random.Random(1)
# The shape stays right, or a node after it would raise, which is a second symptom.
flaky = on_wrap_with_crop(lambda result: np.zeros_like(result) if _luck.random() < 0.4 else result)


def slips(model, feeds):
    """Any run may be wrong, but too seldom for a case to fail many times in a row."""
    outputs = correct(model, feeds)
    return [np.asarray(~each) for each in outputs] if os.urandom(1)[0] < 26 else outputs


def complain(result):
    print("last words <script>", file=sys.stderr)
    raise RuntimeError('</pre><script>alert(1)</script> ``` """ */ \x1b[2J ]]> \\')


complains = on_wrap_with_crop(complain)

_poisoned = False


def _poison(result, *, at_once):
    global _poisoned
    _poisoned = True
    if at_once:
        raise RuntimeError("an illegal memory access was encountered")
    return result


def _poisonable(at_once):
    inner = on_wrap_with_crop(partial(_poison, at_once=at_once))

    def run(model, feeds):
        if _poisoned:
            raise RuntimeError("an illegal memory access was encountered")
        return inner(model, feeds)

    return run


poisons = _poisonable(at_once=True)
poisons_later = _poisonable(at_once=False)


def floods(model, feeds):
    print("x" * 200_000)
    os.write(1, b"\0\xff" * 1000)
    print("y" * 200_000, file=sys.stderr)
    return correct(model, feeds)


def mutates(model, feeds):
    outputs = [each.copy() for each in correct(model, feeds)]
    feeds.clear()
    model.Clear()
    return outputs


def slow(model, feeds):
    time.sleep(sum(each.size for each in feeds.values()) / 5000)
    return correct(model, feeds)


def returns_none(model, feeds):
    return None


def returns_two(model, feeds):
    return correct(model, feeds) * 2


def returns_lists(model, feeds):
    return [each.tolist() for each in correct(model, feeds)]


def returns_dates(model, feeds):
    return [np.zeros(2, "datetime64[s]")]


class Fallback(Exception):
    pass


def lacking(op, error, opsets=range(18, 26)):
    def run(model, feeds):
        is_op = op is None or any(node.op_type == op for node in model.graph.node)
        if is_op and model.opset_import[0].version in opsets:
            raise error
        return correct(model, feeds)

    return run


pad_falls_back = lacking("Pad", Fallback)
lacks_everything = lacking(None, NotImplementedError)
pad_stops_at_23 = lacking("Pad", NotImplementedError, (24, 25))
stops_at_23 = lacking(None, NotImplementedError, (24, 25))


def int8_falls_back(model, feeds):
    if any(each.dtype == np.int8 for each in feeds.values()):
        raise Fallback
    return correct(model, feeds)


class Backend:
    """The shape of an onnx.backend class."""

    def __init__(self, model):
        self.model = model

    @classmethod
    def prepare(cls, model, device):
        return cls(model)

    def run(self, inputs):
        names = [each.name for each in self.model.graph.input]
        return tuple(wrap_before_crop(self.model, dict(zip(names, inputs, strict=True))))


wrap_and_div = partial(independent.run, Pad=wrap_before_crop_pad, Div=np.floor_divide)


def _higher_index_first(x, k, axis=-1, **attributes):
    values, indices = independent.top_k(np.flip(x, axis), k, axis, **attributes)
    return values, x.shape[axis] - 1 - indices


def _slice_in_32_bits(data, *settings):
    return independent.slice_(data, *(x if x is None else x.astype(np.int32) for x in settings))


def _no_negative_index(data, indices, axis=0):
    return independent.gather_elements(data, np.maximum(indices, 0), axis)


further_faults = partial(
    independent.run,
    TopK=_higher_index_first,
    Slice=_slice_in_32_bits,
    GatherElements=_no_negative_index,
)


def slow_and_deadlocks(model, feeds):
    size = sum(each.size for each in feeds.values())
    time.sleep(3600 if size > 2000 else size / 20_000)
    return correct(model, feeds)


def rows_up_to_65535(model, feeds):
    outputs = correct(model, feeds)
    outputs[0][65535:] = 0
    return outputs


def lacks_three_types(model, feeds):
    errors = {
        "int8": TypeError("cannot convert this array"),
        "int16": ValueError("unknown element type"),
        "uint16": RuntimeError("no kernel was found"),
    }
    for each in feeds.values():
        if each.dtype.name in errors:
            raise errors[each.dtype.name]
    return correct(model, feeds)
