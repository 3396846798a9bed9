"""A large node as tiles: smaller nodes that each compute a block of its outputs."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from reference.answer import Outputs, Rule
from reference.case import Case
from reference.declared.operators import DECLARATIONS
from reference.dtypes import Array, is_float
from reference.kit.operator import Flow, Node
from reference.ops import reduce, softmax, windows
from reference.ops.resize import lengths as resize
from reference.registry import COVERED, OPERATORS, REGISTRATIONS
from reference.schema import violation

# A tile has about this many outputs. The reference takes as long for one of those as for so many
# inputs or products, or for so many elements that are only moved.
_TILE, _INPUTS_PER_OUTPUT, _PRODUCTS_PER_OUTPUT, _MOVES_PER_OUTPUT = 2**16, 4, 256, 256
_ON_EACH_ELEMENT = ("math", "logic", "activation")
_ALSO_ON_EACH_ELEMENT = ("Div", "Mod", "Min", "Max", "Clip", "Where", "Cast")
_BY_CHANNEL = (
    *("MaxPool", "AveragePool", "LpPool", "GlobalAveragePool", "GlobalMaxPool"),
    *("InstanceNormalization", "BatchNormalization"),
)


@dataclass(frozen=True)
class _Axis:
    """An axis of the outputs, along which `take` cuts a case down to the places from a start to a
    stop. Each of its `length` places is `width` outputs wide."""

    output: int
    length: int
    take: Callable[[Case, int, int], Case]
    width: int = 1


@dataclass(frozen=True, eq=False)
class Tile:
    """`outputs` are its block of the whole node's."""

    case: Case
    outputs: Outputs


def products_of(op: str, inputs: Sequence[Any], outputs: Sequence[Any]) -> int:
    """An estimate of a node's arithmetic. An unknown operator is taken to apply its largest further
    input to each row of its first, as a recurrent layer does."""
    arrays = [each for each in inputs if isinstance(each, np.ndarray)]
    size = sum(each.size for each in outputs if isinstance(each, np.ndarray))
    if not arrays or (op in OPERATORS and OPERATORS[op].flow in (Flow.MOVES, Flow.MEASURES)):
        return 0
    first, largest = arrays[0], max(arrays[1:], key=np.size, default=arrays[0])
    rows = math.prod(first.shape[:-1])
    if "Conv" in op:
        return int((first.size if "Transpose" in op else size) * math.prod(largest.shape[1:]))
    if op == "Gemm":
        return math.isqrt(size * first.size * largest.size)
    if op in ("MatMul", "MatMulInteger", "QLinearMatMul"):
        return int(size * math.prod(first.shape[-1:]))
    if op == "Attention":
        return int(2 * first.size * math.prod(largest.shape[-2:-1]))
    is_unknown = op not in COVERED and first.ndim > 1 and largest.ndim > 1 and arrays[1:]
    return int(max(size, first.size, rows * largest.size if is_unknown else 0))


def tiles_of(case: Case, outputs: Outputs, most: int) -> tuple[Iterator[Tile], float]:
    """Up to `most` tiles, and the share of the outputs that they cover.

    Kernels go wrong at their edges, so the first and the last tile are always among them. So is
    that of the largest output, which is where a NaN or an overflow is.
    """
    axes = _axes(case)
    steps = _steps(axes, _cost(case, outputs) / _TILE)
    cut = [(axis, step) for axis, step in zip(axes, steps, strict=True) if step < axis.length]
    if not cut:
        return iter([Tile(case, outputs)]), 1
    grid = [-(-axis.length // step) for axis, step in cut]
    fits = all(
        each.shape[axis.output :][:1] == (axis.length * axis.width,)
        for axis, _ in cut
        for each in outputs
    )
    numbers = [0, math.prod(grid) - 1]
    if fits and outputs and outputs[0].size and is_float(outputs[0].dtype):
        peak = np.unravel_index(np.argmax(np.abs(outputs[0])), outputs[0].shape)
        place = [peak[axis.output] // axis.width // step for axis, step in cut]
        numbers.append(int(np.ravel_multi_index(place, grid)))
    numbers += np.random.default_rng(grid).permutation(math.prod(grid))[:most].tolist()
    chosen = list(dict.fromkeys(numbers))[:most]

    def tile(number: int) -> Tile:
        part, block = case, outputs
        for (axis, step), at in zip(cut, np.unravel_index(number, grid), strict=True):
            start, stop = int(at) * step, min(int(at + 1) * step, axis.length)
            part = axis.take(part, start, stop)
            ends = (start * axis.width, stop * axis.width)
            # Outputs of a wrong shape stay whole, and so are wrong for every tile.
            block = tuple(_sliced(each, axis.output, *ends) for each in block) if fits else block
        return Tile(part, block)

    return map(tile, chosen), len(chosen) / math.prod(grid)


def _cost(case: Case, outputs: Outputs) -> float:
    inputs = [array for _, array in case.given()]
    read, written = (sum(each.size for each in some) for some in (inputs, outputs))
    if OPERATORS[case.op].flow is Flow.MOVES:
        return max(read, written) / _MOVES_PER_OUTPUT
    products = products_of(case.op, inputs, outputs)
    return max(written, read / _INPUTS_PER_OUTPUT, products / _PRODUCTS_PER_OUTPUT)


def _steps(axes: Sequence[_Axis], count: float) -> list[int]:
    """The longest axis is halved until there are `count` tiles."""
    steps = [axis.length for axis in axes]
    while count > 1 and max(steps, default=1) > 1:
        at = steps.index(max(steps))
        steps[at], count = -(-steps[at] // 2), count / 2
    return steps


def _sliced(array: Array, axis: int, start: int, stop: int) -> Array:
    return array[(slice(None),) * (axis % array.ndim) + (slice(start, stop),)]


def _shared(
    case: Case, output: int, inputs: Mapping[int, int], length: int = 0, counted: Sequence[str] = ()
) -> _Axis:
    """An axis that these inputs have at these places, unless they broadcast along it. Each has a
    whole number of elements for each of its `length` places. The attributes `counted` give that."""
    given = [(index, array) for index, array in case.given() if index in inputs]
    lengths = {i: x.shape[inputs[i]] for i, x in given if -x.ndim <= inputs[i] < x.ndim}
    length = length or max(lengths.values(), default=1)
    widths = {index: own // length for index, own in lengths.items() if own >= length > 0}

    def take(part: Case, start: int, stop: int) -> Case:
        ends = {index: (start * width, stop * width) for index, width in widths.items()}
        part = part.with_inputs({i: _sliced(part.tensor(i), inputs[i], *ends[i]) for i in ends})
        return part.with_attributes(**dict.fromkeys(counted, stop - start))

    return _Axis(output, length, take)


def _aligned(case: Case, places: Sequence[int]) -> list[_Axis]:
    """The axes at these places from the end, in all inputs and outputs."""
    return [_shared(case, at, dict.fromkeys(range(len(case.inputs)), at)) for at in places]


def _axes(case: Case) -> list[_Axis]:
    """Those along which the outputs do not depend on each other's inputs."""
    if violation(case) or isinstance(node := OPERATORS[case.op].read(case), Rule):
        return []
    if case.op in DECLARATIONS:
        return _of_a_declaration(case)
    op, rank = case.op, max(array.ndim for _, array in case.given())
    every = range(-rank, 0)
    if REGISTRATIONS[op].group in _ON_EACH_ELEMENT or op in _ALSO_ON_EACH_ELEMENT:
        return _aligned(case, every)
    if op in ("Softmax", "LogSoftmax", "Hardmax"):
        return _aligned(case, [at for at in every if at + rank not in softmax.axes_of(node)])
    if op in ("LayerNormalization", "RMSNormalization"):
        return _aligned(case, every[: node.attribute("axis") % max(rank, 1)])
    if op.startswith("Reduce"):
        kept = [at for at in range(node.data.ndim) if at not in reduce.reduced_axes(node)]
        places = kept if node.attribute("keepdims") else range(len(kept))
        return [_shared(case, place, {0: at}) for place, at in zip(places, kept, strict=True)]
    if op in ("QuantizeLinear", "DequantizeLinear") and not node.attribute("block_size"):
        scaled = [node.axis] if node.axes else []
        return [_shared(case, at, {0: at}) for at in range(node.data.ndim) if at not in scaled]
    if op == "Gather":
        after = range(node.attribute("axis") % node.data.ndim + 1 - node.data.ndim, 0)
        return [_shared(case, at, {0: at}) for at in after]
    return _of_products(node) or _of_images(node)


def _of_a_declaration(case: Case) -> list[_Axis]:
    """A length may also be the first factor of an axis, as in weights that were flattened."""
    own, found = DECLARATIONS[case.op], []
    layout, outputs = own.layout(case), [own.results[name].form for name in own.wanted(case)]
    for name in own.independent if layout else ():
        assert layout is not None
        terms = {
            index: layout.forms[x].terms for index, x in enumerate(own.inputs) if x in layout.forms
        }
        inputs = {
            index: at - len(some)
            for index, some in terms.items()
            for at, term in enumerate(some)
            if term.partition(" * ")[0] == name
        }
        places = {x.terms.index(name) - len(x.terms) if name in x.terms else 0 for x in outputs}
        counted = [key for key, term in own.counts.items() if term == name]
        if len(places) == 1 and 0 not in places:
            found.append(_shared(case, min(places), inputs, layout.lengths[name], counted))
    return found


def _of_products(node: Node[Any]) -> list[_Axis]:
    case, ranks = node.case, [array.ndim for _, array in node.case.given()]
    if case.op == "MatMul" and min(ranks) > 1:
        sides = [_shared(case, -2, {0: -2}), _shared(case, -1, {1: -1})]
        return [*_aligned(case, range(-max(ranks), -2)), *sides]
    if case.op == "Gemm":
        rows = _shared(case, -2, {0: node.attribute("transA"), 2: -2})
        return [rows, _shared(case, -1, {1: 1 - node.attribute("transB"), 2: -1})]
    if case.op not in ("Conv", "ConvTranspose"):
        return []
    lengths, is_plain = node.dimensions.lengths, case.op == "Conv"
    filters = _shared(case, 1, {1: 0 if is_plain else 1, 2: 0})
    if lengths["groups"] > 1:
        take = _shared(case, 1, {0: 1, 1: 0, 2: 0}, lengths["groups"], ["group"]).take
        filters = _Axis(1, lengths["groups"], take, lengths["filters"])
    found = windows.axes_of(node) if is_plain else []
    image = [] if isinstance(found, Rule) else found
    spatial = [_Axis(2 + at, x.count, partial(_window, image, at)) for at, x in enumerate(image)]
    return [_shared(case, 0, {0: 0}), filters, *spatial]


def _window(image: Sequence[windows.Axis], at: int, case: Case, start: int, stop: int) -> Case:
    """A convolution that has only the pixels under some of its windows along one axis."""
    axis = image[at]
    pads = list(case.attributes.get("pads", [x.begin for x in image] + [x.end for x in image]))
    first, end = start * axis.stride - axis.begin, (stop - 1) * axis.stride - axis.begin + axis.span
    pixels = _sliced(case.tensor(0), 2 + at, max(first, 0), max(end, 0))
    pads[at] = min(max(-first, 0), end - first)
    pads[at + len(image)] = end - first - pads[at] - pixels.shape[2 + at]
    return case.with_inputs({0: pixels}).with_attributes(pads=pads, auto_pad=None)


def _of_images(node: Node[Any]) -> list[_Axis]:
    case = node.case
    if case.op in _BY_CHANNEL and not case.optional_outputs:
        return [_shared(case, 0, {0: 0}), _shared(case, 1, {0: 1, 1: 0, 2: 0, 3: 0, 4: 0})]
    if case.op == "GridSample":
        return [_shared(case, 0, {0: 0, 1: 0}), _shared(case, 1, {0: 1}), _shared(case, 2, {1: 1})]
    if case.op == "Resize" and resize.given(case, resize.SCALES) is not None:
        readings = resize.readings(case)
        idle = [] if isinstance(readings, Rule) else [x.is_idle for x in readings[0]]
        return [_shared(case, at, {0: at}) for at, is_idle in enumerate(idle) if is_idle]
    return [_shared(case, 0, {0: 0})] if case.op in ("GroupNormalization", "LRN") else []
