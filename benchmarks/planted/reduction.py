"""Faults in the reductions that do arithmetic, and in CumSum, LogSoftmax and Hardmax."""

import math

import numpy as np

from benchmarks.planted.fault import kernel, ramp
from benchmarks.planted.flaws import is_float, through
from tests.backends.independent import OPS
from tests.backends.independent.elements.reductions import as_rows


def _reals(*shape, dtype=np.float32):
    return ramp(*shape, dtype=dtype)


def _wide(x):
    return x.astype(np.float32) if is_float(x) and x.itemsize == 2 else x


def _right(op, rows):
    return OPS[op](rows, np.array([1]), keepdims=0)


def _by_rows(formula, data, axes=None, **attributes):
    """A reduction in which `formula` makes one value of each row of a matrix."""
    rows, shape = as_rows(data, axes, **attributes)
    return formula(rows).astype(data.dtype).reshape(shape)


def _is_noop(axes=None, keepdims=1, noop_with_empty_axes=0):
    return noop_with_empty_axes and (axes is None or axes.size == 0)


@kernel("ReduceSum", np.ones(4096, np.float16))
def reduce_sum_accumulates_in_half(data, *axes, **attributes):
    if data.dtype != np.float16 or data.size == 0:
        return OPS["ReduceSum"](data, *axes, **attributes)
    return _by_rows(lambda rows: np.add.accumulate(rows, 1)[:, -1], data, *axes, **attributes)


@kernel("ReduceSum", np.ones(96, np.float32))
def reduce_sum_joins_only_a_power_of_two_of_warps(data, *axes, **attributes):
    """The tree over the warps' sums halves its width at each level, and drops an odd one."""

    def total(rows):
        warps = -(-rows.shape[1] // 32)
        is_hit = is_float(rows) and 1 < warps <= 32
        return _right("ReduceSum", rows[:, : 32 << warps.bit_length() - 1] if is_hit else rows)

    return _by_rows(total, data, *axes, **attributes)


@kernel("ReduceMean", np.ones(257, np.float32))
def reduce_mean_counts_the_padding(data, *axes, **attributes):
    def mean(rows):
        padding = -rows.shape[1] % 4 if rows.shape[1] > 256 else 0
        return _right("ReduceMean", np.pad(rows, [(0, 0), (0, padding)]))

    return _by_rows(mean, data, *axes, **attributes)


@kernel("ReduceMean", _reals(1025))
def reduce_mean_weighs_a_short_last_block_as_a_whole_one(data, *axes, **attributes):
    def mean(rows):
        if not is_float(rows) or rows.shape[1] <= 1024:
            return _right("ReduceMean", rows)
        blocks = np.split(_wide(rows), range(1024, rows.shape[1], 1024), 1)
        return np.mean([each.mean(1) for each in blocks], 0)

    return _by_rows(mean, data, *axes, **attributes)


@kernel("ReduceMean", np.float16([40000, 40000]))
def reduce_mean_stores_the_sum_in_half(data, *axes, **attributes):
    def mean(rows):
        if rows.dtype != np.float16:
            return _right("ReduceMean", rows)
        return _wide(_right("ReduceSum", rows)) / rows.shape[1]

    return _by_rows(mean, data, *axes, **attributes)


@kernel("ReduceMean", np.int32([3, 3]))
def reduce_mean_divides_each_integer_first(data, *axes, **attributes):
    def mean(rows):
        if is_float(rows):
            return _right("ReduceMean", rows)
        return OPS["Div"](rows, np.array(rows.shape[1], rows.dtype)).sum(1)

    return _by_rows(mean, data, *axes, **attributes)


@kernel("ReduceMean", _reals(2, 2), [1])
def reduce_mean_drops_its_axes_by_default(data, *axes, keepdims=0, **attributes):
    return OPS["ReduceMean"](data, *axes, keepdims=keepdims, **attributes)


@kernel("ReduceProd", _reals(0))
def reduce_prod_of_nothing_is_zero(data, *axes, **attributes):
    output = OPS["ReduceProd"](data, *axes, **attributes)
    return output if data.size else np.zeros_like(output)


@kernel("ReduceProd", np.ones(65, np.float32))
def reduce_prod_loads_zeros_beyond_the_end(data, *axes, **attributes):
    def product(rows):
        padding = -rows.shape[1] % 8 if rows.shape[1] > 64 else 0
        return _right("ReduceProd", np.pad(rows, [(0, 0), (0, padding)]))

    return _by_rows(product, data, *axes, **attributes)


@kernel("ReduceProd", [2**27 + 1, 2**27 + 1])
def reduce_prod_of_int64_in_float64(data, *axes, **attributes):
    wide = data.astype(np.float64) if data.dtype == np.int64 else data
    return OPS["ReduceProd"](wide, *axes, **attributes).astype(data.dtype)


@kernel("ReduceL1", np.float32([[-1], [2]]), [1])
def reduce_l1_copies_rows_of_one_element(data, *axes, **attributes):
    def norm(rows):
        return rows if rows.shape[1] == 1 else _right("ReduceL1", rows)

    return _by_rows(norm, data, *axes, **attributes)


@kernel("ReduceL1", -_reals(33))
def reduce_l1_forgets_abs_in_the_tail(data, *axes, **attributes):
    def norm(rows):
        end = rows.shape[1] // 8 * 8 if rows.shape[1] > 32 else rows.shape[1]
        return _right("ReduceSum", np.concatenate([np.abs(rows[:, :end]), rows[:, end:]], 1))

    return _by_rows(norm, data, *axes, **attributes)


@kernel("ReduceL2", np.float16([300, 400]))
def reduce_l2_squares_in_half(data, *axes, **attributes):
    if data.dtype != np.float16:
        return OPS["ReduceL2"](data, *axes, **attributes)
    return _by_rows(lambda rows: np.sqrt(_wide(rows * rows).sum(1)), data, *axes, **attributes)


@kernel("ReduceL2", np.ones(2048, np.float32))
def reduce_l2_adds_the_norms_of_two_halves(data, *axes, **attributes):
    def norm(rows):
        if rows.shape[1] < 2048:
            return _right("ReduceL2", rows)
        return sum(_right("ReduceL2", each) for each in np.array_split(rows, 2, 1))

    return _by_rows(norm, data, *axes, **attributes)


@kernel("ReduceSumSquare", _reals(2), noop_with_empty_axes=1)
def reduce_sum_square_with_no_axes_does_not_square(data, *axes, **attributes):
    is_copy = _is_noop(*axes, **attributes)
    return data if is_copy else OPS["ReduceSumSquare"](data, *axes, **attributes)


@kernel("ReduceSumSquare", _reals(2, 2, 2), [0, 2])
def reduce_sum_square_squares_again_for_each_axis(data, axes=None, **attributes):
    output = OPS["ReduceSumSquare"](data, axes, **attributes)
    if axes is None or axes.size < 2:
        return output
    for axis in set((axes % data.ndim).tolist()):
        data = OPS["ReduceSumSquare"](data, np.array([axis]))
    return data.reshape(output.shape)


@kernel("ReduceLogSum", _reals(0))
def reduce_log_sum_of_nothing_is_zero(data, *axes, **attributes):
    output = OPS["ReduceLogSum"](data, *axes, **attributes)
    return output if data.size else np.zeros_like(output)


@kernel("ReduceLogSum", np.float32([1e-12]))
def reduce_log_sum_guards_with_an_epsilon(data, *axes, **attributes):
    if not is_float(data):
        return OPS["ReduceLogSum"](data, *axes, **attributes)
    return _by_rows(lambda rows: np.log(_wide(rows).sum(1) + 1e-10), data, *axes, **attributes)


@kernel("ReduceLogSumExp", np.float32([100, 100]))
def log_sum_exp_does_not_subtract_the_maximum(data, *axes, **attributes):
    if not is_float(data):
        return OPS["ReduceLogSumExp"](data, *axes, **attributes)
    return _by_rows(lambda rows: np.log(np.exp(_wide(rows)).sum(1)), data, *axes, **attributes)


@kernel("ReduceLogSumExp", np.float32([-np.inf, -np.inf]))
def log_sum_exp_subtracts_an_infinite_maximum(data, *axes, **attributes):
    output = OPS["ReduceLogSumExp"](data, *axes, **attributes)
    if not is_float(data) or data.size == 0:
        return output
    return np.where(np.isinf(output), data.dtype.type(np.nan), output)


@kernel("ReduceLogSumExp", np.float32([[0], [200]]), [1])
def log_sum_exp_shares_one_maximum_among_rows(data, *axes, **attributes):
    def log_sum_exp(rows):
        rows = _wide(rows)
        top = rows.max(initial=-np.finfo(rows.dtype).max, where=np.isfinite(rows))
        return top + np.log(np.exp(rows - top).sum(1))

    if not is_float(data):
        return OPS["ReduceLogSumExp"](data, *axes, **attributes)
    return _by_rows(log_sum_exp, data, *axes, **attributes)


@kernel("CumSum", np.float32([1, 1e10]), 0, exclusive=1)
def cum_sum_is_exclusive_by_subtraction(x, axis, exclusive=0, reverse=0):
    if not (is_float(x) and exclusive):
        return OPS["CumSum"](x, axis, exclusive, reverse)
    return (OPS["CumSum"](_wide(x), axis, 0, reverse) - _wide(x)).astype(x.dtype)


@kernel("CumSum", np.float16([2048, 1, 1, 1, 1]), 0)
def cum_sum_reads_its_carry_back_from_the_output(x, axis, exclusive=0, reverse=0):
    """So a 16-bit tensor has a 16-bit accumulator."""
    output = OPS["CumSum"](x, axis, exclusive, reverse)
    if is_float(x) and x.itemsize == 2:
        terms, sums = (np.moveaxis(each, axis.item(), 0) for each in (x, output))
        if reverse:
            terms, sums = terms[::-1], sums[::-1]
        sums[exclusive:] = np.add.accumulate(terms)[: len(terms) - exclusive]
    return output


@kernel("LogSoftmax", np.float32([0, 200]))
def log_softmax_takes_the_log_of_a_softmax_that_underflowed(x, axis=-1):
    return np.log(OPS["Softmax"](_wide(x), axis)).astype(x.dtype)


@kernel("LogSoftmax", _reals(1, 2, 2), axis=1)
def log_softmax_flattens_as_before_opset_13(x, axis=-1):
    rows = x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))
    return OPS["LogSoftmax"](rows).reshape(x.shape)


@kernel("LogSoftmax", _reals(129) / 16)
def log_softmax_online_does_not_rescale_its_sum(x, axis=-1):
    """Each block of 128 is shifted by the maximum so far, which later blocks may raise."""
    length = x.shape[axis]
    if length <= 128 or x.size == 0:
        return OPS["LogSoftmax"](x, axis)
    wide = _wide(x)
    ends = np.minimum(np.arange(length) | 127, length - 1)
    tops = np.maximum.accumulate(wide, axis).take(ends, axis)
    total = np.exp(wide - np.nan_to_num(tops)).sum(axis, keepdims=True)
    return (wide - wide.max(axis, keepdims=True) - np.log(total)).astype(x.dtype)


@kernel("Hardmax", np.float32([1, 1]))
def hardmax_marks_every_maximum(x, axis=-1):
    return (_wide(x) == _wide(x).max(axis, keepdims=True, initial=-np.inf)).astype(x.dtype)


@kernel("Hardmax", np.float32([0, 1] + [0] * 30 + [1]))
def hardmax_breaks_ties_by_lane(x, axis=-1):
    """The lowest of 32 lanes wins, even if a higher one holds an earlier element."""
    order = np.argsort(np.arange(x.shape[axis]) % 32, kind="stable")
    return OPS["Hardmax"](x.take(order, axis), axis).take(np.argsort(order), axis)


@kernel("Hardmax", [1.0, 1 + 2**-40])
def hardmax_compares_float64_as_float32(x, axis=-1):
    return OPS["Hardmax"](through(np.float32, x), axis)
