"""Nodes that only move, cut or convert data, which optimisers merge and move across others."""

import numpy as np

from reference.case import CaseError
from reference.dtypes import dtype_of, is_float, onnx_code
from strategies.graphs.nodes import NUMBERS
from strategies.patterns import parts
from strategies.patterns.sketch import ANY, FLOATS, Sketch, pattern

_RESHAPES = "Reshape Flatten Squeeze Unsqueeze"
_CLIPS = "Clip Clip Relu Relu Min Max"
_REDUCES = "ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL2"


@pattern(ANY, NUMBERS)
def between_transposes(g: Sketch) -> None:
    node = g.any_node("Transpose")
    perm = g.choices.shuffled(range(node.tensor(0).ndim))
    inverse = np.argsort(perm).tolist()
    x = g("Transpose", g.leaf(node.tensor(0).transpose(inverse).copy(), "feed"), perm=perm)
    y = g.add(node, x)
    g("Transpose", y, perm=inverse if len(g.shape(y)) == len(perm) else None)


@pattern(ANY, NUMBERS)
def between_reshapes(g: Sketch) -> None:
    node = g.any_node("Reshape")
    own = list(node.tensor(0).shape)
    outer = parts.other_shape(g, own)
    y = g.add(node, g("Reshape", g.leaf(node.tensor(0).reshape(outer), "feed"), own))
    g("Reshape", y, outer if g.shape(y) == own else parts.other_shape(g, g.shape(y)))


@pattern(ANY, NUMBERS)
def between_casts(g: Sketch) -> None:
    """The outer type has values that the inner one cannot hold."""
    node, outer = g.any_node("Cast"), dtype_of(g.pick("float32", "float32", "float64", "float16"))
    own = node.tensor(0)
    if own.dtype.name not in NUMBERS:
        raise CaseError("only numbers are cast")
    noise = np.abs(g.values(own.shape, np.dtype(np.float64))) / 16
    x = g.leaf(np.asarray(own.astype(np.float64) + noise).astype(outer), "feed")
    g("Cast", g.add(node, g("Cast", x, to=onnx_code(own.dtype))), to=onnx_code(outer))


@pattern("Cast CastLike", NUMBERS)
def casts_in_a_row(g: Sketch) -> None:
    wide = g.values(g.lengths(1, 2), np.dtype(np.float64)) * g.pick(1, 30, 30, 3e4)
    x = g.leaf((wide if is_float(g.dtype) else wide.astype(np.int64)).astype(g.dtype), "feed")
    inner = g.choices.some((*NUMBERS, *FLOATS, "bool", "float8_e4m3fn", "float8_e5m2"), 2)
    for dtype in (*map(dtype_of, inner), g.pick(g.dtype, dtype_of(g.choices.pick(NUMBERS)))):
        if g.one_of("Cast Cast Cast CastLike") == "Cast":
            x = g("Cast", x, to=onnx_code(dtype))
        else:
            x = g("CastLike", x, np.ones((), dtype))


def _reshaped(g: Sketch, x: str, op: str) -> str:
    shape = g.shape(x)
    if op == "Reshape":
        target = parts.other_shape(g, shape)
        if target and g.pick(True, False):
            target[g.choices.integer(0, len(target) - 1)] = -1
        if g.pick(True, False):
            # A 0 copies a length, and so means something else once a node before it has gone.
            target = [0 if shape[at : at + 1] == [n] else n for at, n in enumerate(target)]
        return g(op, x, target)
    if op == "Flatten":
        return g(op, x, axis=g.choices.integer(-len(shape), len(shape)))
    if op == "Transpose":
        return g(op, x, perm=g.choices.shuffled(range(len(shape))))
    ones = [axis - len(shape) * g.pick(0, 0, 1) for axis, n in enumerate(shape) if n == 1]
    if op == "Squeeze" and ones:
        return g(op, x, g.pick([g.choices.pick(ones)], ones, None))
    return g("Unsqueeze", x, [g.choices.integer(-len(shape) - 1, len(shape))])


@pattern(f"{_RESHAPES} Transpose", NUMBERS)
def reshapes_and_transposes_in_a_row(g: Sketch) -> None:
    x = g.fed(*g.choices.shuffled([*g.lengths(1, 2, 3), *[1] * g.pick(0, 1, 2)]))
    for _ in range(g.pick(2, 2, 3)):
        x = _reshaped(g, x, g.one_of(f"{_RESHAPES} Reshape Transpose Transpose"))


@pattern(f"{_REDUCES} Unsqueeze Squeeze Reshape", NUMBERS)
def reduction_and_its_axes(g: Sketch) -> None:
    x, op = g.data(2, 3, 4), g.one_of(_REDUCES)
    axis, then = g.axis(x), g.one_of(f"Unsqueeze Squeeze Reshape {op} {op}")
    y = g(op, x, [axis], keepdims=g.pick(0, 1) if then == op else int(then == "Squeeze"))
    if then == op:
        g(op, y, [g.axis(y)], keepdims=g.pick(0, 1))
    else:
        kept = [1 if at == axis % len(g.shape(x)) else n for at, n in enumerate(g.shape(x))]
        g(then, y, kept if then == "Reshape" else [axis])


@pattern("Slice Pad Concat Gather", NUMBERS)
def cuts_and_pads_in_a_row(g: Sketch) -> None:
    x = g.fed(*(length + 3 for length in g.lengths(1, 2, 3)))
    axis = g.axis(x)
    for _ in range(2):
        op, axis = g.one_of("Slice Slice Slice Pad Concat Gather"), g.pick(axis, axis, g.axis(x))
        length = g.shape(x)[axis]
        if op == "Slice":
            ends = [g.pick(0, 1, 2, -3), g.pick(length, 2**63 - 1, -1, 3)]
            step = g.pick(1, 1, 2, -1)
            start, end = ends if step > 0 else ends[::-1]
            x = g(op, x, [start], [min(end, length) if step < 0 else end], [axis], [step])
        elif op == "Pad":
            pads = [0] * len(g.shape(x))
            pads[axis] = g.pick(0, 1, 2, -1)
            x = g(op, x, pads + [g.pick(n, 0) for n in pads], g.pick(None, 0, 3))
        elif op == "Concat":
            x = g(op, *g.choices.shuffled([x, g.fed(*g.shape(x))]), axis=axis)
        else:
            x = g(op, x, g.choices.shuffled(range(length))[: g.pick(length, 2)], axis=axis)


@pattern(_CLIPS, NUMBERS)
def clips_in_a_row(g: Sketch) -> None:
    x, bounds = g.data(), (0, 1, 2, 4, *(() if g.dtype.kind == "u" else (-1, -3)))
    for _ in range(g.pick(2, 2, 3)):
        op = g.pick(g.one_of(_CLIPS), g.choices.pick(_CLIPS.split()))
        if op == "Clip":
            low, high = sorted(g.pick(*bounds) for _ in range(2))
            x = g(op, x, g.pick(low, low, None), g.pick(high, high, None))
        else:
            x = g(op, x) if op == "Relu" else g.either_way(op, x, g.pick(*bounds))


@pattern("DepthToSpace SpaceToDepth Reshape Transpose Slice Concat", NUMBERS)
def spelled_out_shuffle(g: Sketch) -> None:
    """Channels are shuffled, or traded for pixels."""
    channels, height, width = (min(length, 3) for length in g.lengths(3))
    if g.cell.op in ("Slice", "Concat") or g.choices.one_in(4):
        x, ends = g.fed(1, channels, 2 * height, 2 * width), [2**63 - 1] * 2
        starts = g.pick([(0, 0), (0, 1), (1, 0), (1, 1)], [(0, 0), (1, 0), (0, 1), (1, 1)])
        g("Concat", *(g("Slice", x, each, ends, [2, 3], [2, 2]) for each in starts), axis=1)
        return
    deep, wide = [1, 4 * channels, height, width], [1, channels, 2 * height, 2 * width]
    first, split, perm, last = g.pick(
        (deep, [1, 2, 2, channels, height, width], [0, 3, 4, 1, 5, 2], wide),
        (deep, [1, channels, 2, 2, height, width], [0, 1, 4, 2, 5, 3], wide),
        (wide, [1, channels, height, 2, width, 2], [0, 3, 5, 1, 2, 4], deep),
        (deep, [1, 2, 2 * channels, height, width], [0, 2, 1, 3, 4], deep),
    )
    g("Reshape", g("Transpose", g("Reshape", g.fed(*first), split), perm=perm), last)


@pattern(f"Expand Tile {parts.ARITHMETIC} Where", NUMBERS)
def expanded_operand(g: Sketch) -> None:
    shape, op = g.lengths(1, 2, 3), g.one_of(f"{parts.ARITHMETIC} Where")
    own, other = ([g.pick(length, 1) for length in shape] for _ in range(2))
    if g.one_of("Expand Expand Tile") == "Expand":
        x = g("Expand", g.fed(*own), shape)
    else:
        x = g("Tile", g.fed(*own), [whole // part for whole, part in zip(shape, own, strict=True)])
    condition = [g.leaf(g.values(other) > 1, "feed")] if op == "Where" else []
    g(op, *condition, *g.choices.shuffled([x, g.fed(*g.pick(shape, other))]))
