"""GridSample: validity, and the result that our kernels must match bit for bit."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from reference.answer import AGREEMENT, OFFICIAL_TESTS, SILENCE, TEXT, Answer, Rule
from reference.case import Case, check_limits
from reference.dtypes import Array, DType, bits, integer_range, is_integer, zeros
from reference.intervals import precision
from reference.kit.lazy import Formula, Index, Lazy
from reference.kit.operator import Node, attribute_of, operator
from reference.kit.roles import Mode, Option, Tensor
from reference.ops.grid_sample.repeating import RepeatingSampler
from reference.ops.grid_sample.sampling import Sampler, from_rows, points_of, table_of, to_rows
from reference.ops.grid_sample.tolerance import DEVIATIONS, InterpolationTolerance, NearestTolerance

PADDINGS = ("zeros", "border", "reflection")
_NARROWER = {
    "float64": precision.FLOAT64_AS_FLOAT32,
    "float16": precision.SUMS_IN_16_BITS,
    "bfloat16": precision.SUMS_IN_16_BITS,
}

_POSITION = (
    "A coordinate g lies at p = (g+1)/2*(D-1) with align_corners, else at ((g+1)*D-1)/2. "
    "Each tap is padded on its own, at any distance."
)
SAMPLED = {
    "linear": Rule(
        "defined", "linear sampling", f"{_POSITION} Linear weighs the two taps around p."
    ),
    "nearest": Rule(
        "defined", "nearest sampling", f"{_POSITION} Nearest rounds p half to even, then pads."
    ),
    "cubic": Rule(
        "defined",
        "cubic sampling",
        f"{_POSITION} Cubic weighs four taps with a = -0.75; border clamps the taps, not p.",
    ),
}
EMPTY_OUTPUT = Rule(
    "defined", "an empty output", "An empty batch, channel axis or grid gives an empty output."
)
BAD_ATTRIBUTE = Rule(
    "invalid",
    "an unknown padding or alignment",
    "padding_mode is zeros, border or reflection, and align_corners is 0 or 1.",
)
BAD_SHAPES = Rule(
    "invalid",
    "shapes that do not fit",
    "X is (N, C, D1, ..., Dr) and grid is (N, O1, ..., Or, r). Before opset 20, r is 2.",
)
NO_ARITHMETIC = Rule(
    "unspecified",
    "interpolated bools or strings",
    "Bools and strings can only be sampled with nearest.",
    SILENCE,
)
EMPTY_IMAGE = Rule(
    "unspecified", "an empty image", "There is no pixel, yet the output is not empty.", SILENCE
)
OPEN_OUTPUTS = Rule(
    "unspecified",
    "values that are not finite or may overflow",
    "An output is open if its coordinate or window is not finite or may overflow. The case may be "
    f"refused, but if it runs, the other outputs are judged. {_POSITION}",
)


def modes(opset: int) -> Mapping[str, str]:
    prefix = "bi" if opset < 20 else ""
    return {"linear": f"{prefix}linear", "nearest": "nearest", "cubic": f"{prefix}cubic"}


def sampler_of(case: Case) -> Sampler | None:
    """The node's settings. None if its shapes or attributes are invalid."""
    x, grid = case.tensor(0), case.tensor(1)
    if x.ndim < 3 or grid.ndim != x.ndim or (case.opset < 20 and x.ndim != 4):
        return None
    if grid.shape[0] != x.shape[0] or grid.shape[-1] != x.ndim - 2:
        return None
    if isinstance(grid_sample.read(case), Rule):
        return None
    mode, padding = attribute_of(case, "mode"), attribute_of(case, "padding_mode")
    aligned = bool(attribute_of(case, "align_corners"))
    return Sampler(mode.removeprefix("bi"), padding, aligned, x.shape[2:])


def _pointwise(node: Node[None], inputs: Mapping[int, Formula]) -> list[Lazy]:
    x, grid, sampler = inputs[0], inputs[1], sampler_of(node.case)
    assert sampler is not None
    period = len(x.pattern)

    def answer(index: Index) -> Answer:
        entry, channel, *place = index
        axes = (np.full_like(entry, axis) for axis in range(len(place)))
        points = np.stack([grid.at([entry, *place, axis]) for axis in axes], axis=-1)
        starts = (entry * x.shape[1] + channel) % period * (math.prod(x.shape[2:]) % period)
        repeating = RepeatingSampler(**vars(sampler), starts=starts)
        return _sampled(repeating, x.pattern[None, None], points, (len(entry), 1))

    shape = (*x.shape[:2], *grid.shape[1:-1])
    return [Lazy(shape, lambda at: answer(at).outputs[0], lambda at: answer(at).tolerance)]


@operator(
    "GridSample",
    row=None,
    deviations=DEVIATIONS,
    pointwise=_pointwise,
    X=Tensor(),
    grid=Tensor(),
    mode=Mode(modes),
    padding_mode=Option(PADDINGS, unknown=BAD_ATTRIBUTE),
    align_corners=Option((0, 1), unknown=BAD_ATTRIBUTE),
)
def grid_sample(node: Node[None]) -> Answer:
    x, grid, sampler = node.data, node.case.tensor(1), sampler_of(node.case)
    if sampler is None:
        return Answer(BAD_SHAPES)
    shape = (*x.shape[:2], *grid.shape[1:-1])
    check_limits(shape, "the output of GridSample")
    if sampler.mode != "nearest" and x.dtype.kind in "bO":
        return Answer(NO_ARITHMETIC)
    if 0 in shape:
        return Answer(EMPTY_OUTPUT, (np.empty(shape, x.dtype),))
    if x.size == 0:
        return Answer(EMPTY_IMAGE)
    narrower = frozenset(_NARROWER[each] for each in _NARROWER if each == x.dtype.name)
    answer = _sampled(sampler, x, grid, shape, is_coarse=bool(narrower & node.profile.declared))
    rule = _with_other_bases(answer.rule, sampler, node.case)
    return replace(answer, rule=rule, allowances=narrower)


def _with_other_bases(rule: Rule, sampler: Sampler, case: Case) -> Rule:
    """The rule with each point of this case that the text does not settle, and what does."""
    texts, bases = [rule.text], [TEXT]
    if sampler.mode == "nearest" and case.opset < 20:
        bases.append("for ties on the text of opset 20, the first to have a rule for them")
    if sampler.mode == "cubic":
        bases.append(f"for cubic's weights and padding on {AGREEMENT}")
    if sampler.padding == "reflection" and not sampler.aligned:
        texts.append(
            "Reflection is about the image's outer edges, as in the text's example, so index -1 is "
            "index 0. The text's remark that it is index 1 holds only with align_corners."
        )
        bases.append(f"for reflection on {OFFICIAL_TESTS}")
    if sampler.mode != "nearest" and is_integer(case.tensor(0).dtype):
        texts.append("The text only says that an integer result is cast, so it may go up or down.")
        bases.append("for the rounding of integers on our own choice")
    elif sampler.mode != "nearest":
        bases.append("for the tolerance on our own choice")
    return replace(rule, text=" ".join(texts), basis=", and ".join(bases))


def _sampled(
    sampler: Sampler, x: Array, grid: Array, shape: tuple[int, ...], *, is_coarse: bool = False
) -> Answer:
    with np.errstate(all="ignore"):
        output = _sample(sampler, x, grid, shape)
        kind = NearestTolerance if sampler.mode == "nearest" else InterpolationTolerance
        tolerance = kind(sampler, x, grid, output, is_coarse)
        rule = OPEN_OUTPUTS if tolerance.has_open_outputs() else SAMPLED[sampler.mode]
    return Answer(rule, (output,), tolerance=tolerance)


def _sample(sampler: Sampler, x: Array, grid: Array, shape: tuple[int, ...]) -> Array:
    is_wide = is_integer(x.dtype) or x.dtype in (np.float64, np.complex128)
    working = np.dtype(np.float64 if is_wide or grid.dtype == np.float64 else np.float32)
    batch, coordinates = points_of(grid, working)
    positions = sampler.positions(coordinates)
    lost = ~np.isfinite(positions).all(axis=0)
    positions[:, lost] = 0
    if sampler.mode == "nearest":
        rows = sampler.nearest(table_of(to_rows(x, split=False)), batch, positions)
    else:
        parts = to_rows(x, split=True)
        sums = sampler.interpolate(table_of(parts.astype(working)), batch, positions)
        rows = _round_once(sums, parts.dtype)
    rows[:, lost] = zeros((), rows.dtype)
    joined = from_rows(rows, shape)
    return (joined if joined.dtype == x.dtype else joined.view(x.dtype)).reshape(shape)


def _round_once(sums: Array, dtype: DType) -> Array:
    if is_integer(dtype):
        low, high = integer_range(dtype)
        whole = np.maximum(np.rint(sums), low)
        # float(high) is 2^63 or 2^64 for the widest types, which no cast may be given.
        saturated = whole >= float(high)
        result = np.where(saturated, 0, whole).astype(dtype)
        result[saturated] = high
        return result
    if sums.dtype == np.float64 and dtype.itemsize == 2:
        sums = _round_to_odd(sums)
    result = sums.astype(dtype)
    bits(result)[np.isnan(sums)] = (1 << (8 * dtype.itemsize - 1)) - 1
    return result


def _round_to_odd(wide: Array) -> Array:
    """Narrow to float32 so that a second rounding equals one direct rounding."""
    narrow = wide.astype(np.float32)
    pattern = narrow.view(np.uint32)
    inexact = narrow != wide
    pattern -= np.abs(narrow) > np.abs(wide)
    pattern |= inexact
    return narrow
