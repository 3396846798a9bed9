"""Broken targets whose failures look like something harmless: slowness, a gap, chance."""

import os
import time
from functools import partial
from pathlib import Path

import independent
import numpy as np
from faulty import Fallback, correct, with_pad, wrap_before_crop
from independent import pad


def _elements(feeds):
    return sum(each.size for each in feeds.values())


def _ops(model):
    return [node.op_type for node in model.graph.node if node.op_type != "Constant"]


def slow(model, feeds):
    """It passes a timeout of 0.25 s at 3,333 elements."""
    time.sleep(_elements(feeds) * 0.3 / 4000)
    return correct(model, feeds)


def slow_and_then_wrong(model, feeds):
    return [each + 1 if _elements(feeds) >= 4000 else each for each in slow(model, feeds)]


def hangs_once(model, feeds):
    if next(iter(feeds.values())).ndim == 3 and not Path("has hung").exists():
        Path("has hung").touch()
        time.sleep(3600)
    return correct(model, feeds)


def _int8(action):
    def run(model, feeds):
        outputs = correct(model, feeds)
        return action(outputs) if outputs[0].dtype == np.int8 else outputs

    return run


def _raise(error):
    raise error


int8_falls_back = _int8(lambda outputs: _raise(Fallback()))
int8_is_refused = _int8(lambda outputs: _raise(ValueError("no int8")))
int8_is_wrong = _int8(lambda outputs: [np.append(each, each.dtype.type(1)) for each in outputs])


def rare_race(model, feeds):
    outputs = correct(model, feeds)
    is_unlucky = int.from_bytes(os.urandom(4)) % 500 == 0
    return [np.asarray(~each) for each in outputs] if is_unlucky else outputs


def frequent_race(model, feeds):
    """In any operator, as where a runtime does not wait for its device."""
    first, *rest = correct(model, feeds)
    is_unlucky = os.urandom(1)[0] < 100 and first.dtype.kind in "iuf"
    return [np.asarray(first + 1, first.dtype) if is_unlucky else first, *rest]


def wraps_wrongly_up_to_23(model, feeds):
    if model.opset_import[0].version > 23:
        raise NotImplementedError
    return wrap_before_crop(model, feeds)


def _one_more(op):
    right = independent.OPS[op]

    def wrong(*inputs, **attributes):
        result = np.asarray(right(*inputs, **attributes))
        return (result.astype(np.float64) + 1).astype(result.dtype)

    return partial(independent.run, **{op: wrong})


wrong_add, wrong_cast, wrong_conv = map(_one_more, ("Add", "Cast", "Conv"))


def _small_to_zero(*inputs, **attributes):
    result = pad(*inputs, **attributes)
    is_small = (np.abs(result) < 1e-5) & (result != 0)
    return np.where(is_small, np.zeros_like(result), result)


zeroes_small_values = with_pad(_small_to_zero)


def _wrong_alone(rank, model, feeds):
    outputs = correct(model, feeds)
    is_wrong = _ops(model) == ["Pad"] and outputs[0].ndim == rank
    return [outputs[0] + 1] if is_wrong else outputs


wrong_alone_at_rank_3, wrong_alone_at_rank_6 = partial(_wrong_alone, 3), partial(_wrong_alone, 6)


def _three_is_wrong(a, b):
    result = np.asarray(a ^ b)
    return np.where(result == 3, result + 1, result).astype(a.dtype)


def _also_one_element_uint64(a, b):
    is_wrong = a.dtype == np.uint64 and b.shape == (1,) and a.size > 1
    return ~(a ^ b) if is_wrong else _three_is_wrong(a, b)


three_is_wrong = partial(independent.run, BitwiseXor=_three_is_wrong)
also_one_element_uint64 = partial(independent.run, BitwiseXor=_also_one_element_uint64)


def _reflects_once(x, grid, mode="linear", padding_mode="zeros", align_corners=0):
    if padding_mode == "reflection":
        grid = np.clip(grid, -3, 3).astype(grid.dtype)
    return independent.grid_sample(x, grid, mode, padding_mode, align_corners)


reflects_once = partial(independent.run, GridSample=_reflects_once)


def _last_tile_unwritten(data, perm=None):
    moved = np.transpose(data, perm).copy()
    if moved.ndim < 2 or moved.shape[-1] <= 16:
        return moved
    output, written = np.empty(moved.shape, moved.dtype), moved.shape[-1] // 16 * 16
    output[..., :written] = moved[..., :written]
    return output


leaves_a_tile_unwritten = partial(independent.run, Transpose=_last_tile_unwritten)
