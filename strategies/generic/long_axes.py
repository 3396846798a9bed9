"""Long axes that no vector, warp or block divides, with the elements that decide at their ends.

A kernel handles the start and the remainder of such an axis in code of their own, and often only
from some length up. Arbitrary values hide a fault there: a maximum is hardly ever the last element.
A line is the elements that an operator takes together, such as those of one maximum.
"""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np

from reference.case import SOURCES, Case, Source
from reference.cells import Cell
from reference.dtypes import Array, DType, float_info, integer_range, is_integer
from reference.kit import roles
from reference.kit.operator import Plain
from reference.kit.roles import Table
from reference.registry import OPERATORS
from strategies.choices import Choices
from strategies.generic import contents, numbers, tables
from strategies.plans import Plan
from strategies.scenario import Fill, Groups, Scenario
from strategies.shapes import LONG_AXIS
from strategies.values import STYLES, Filling, plain, values

# Makes an operator's case from a table that has the shape, and the axes to work along.
BuildAlong = Callable[[Plan, Table[Plain], Choices], Case]
# For each layout, which axes are "long" and which "short", and the ones to work along.
Layouts = Mapping[str, tuple[tuple[str, ...], tuple[int, ...]]]

LAYOUTS: Layouts = {
    "one line": (("long",), (0,)),
    "last": (("short", "long"), (1,)),
    "first": (("long", "short"), (0,)),
    "middle": (("short", "long", "short"), (1,)),
    "many lines": (("short", "long"), (0,)),
}
# The axes of `check` are just past these lengths.
_MEDIUM_LENGTHS, _LONG_LENGTH, _FURTHER_LENGTH = (64, 256, 1024), 4096, 16_384
_SHORTEST, _WIDEST_BLOCK = 32, 1024
# Runtimes have their most tuned kernels for these types.
_TUNED_TYPES = ("float32", "int32")


def _plain_rows(plan: Plan, table: Table[Plain], choices: Choices) -> Case:
    return tables.assembled(plan, table.rows, choices, *table.axes)


def turn_of(plan: Plan, filling: Filling) -> int:
    """Even and odd turns put the deciding elements at opposite ends."""
    return int(plan.knobs["first turn"] + filling.number)


def distinct(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """Data without zeros, so that a lost element shows, and indices that reach the ends."""
    role, like, turn = OPERATORS[case.op].role(index), case.tensor(index), turn_of(plan, filling)
    if isinstance(role, roles.Indices):
        if filling.number > 1:
            return contents.fill(plan.with_knobs(targets="distinct"), case, index, filling)
        from_the_last = contents.plain_input(case, index)
        return -1 - from_the_last if turn % 2 else from_the_last
    if isinstance(role, roles.Pair):
        pair = plain(like.dtype, like.shape)
        return np.flip(pair).copy() if turn % 2 else pair
    data = values(like.dtype, like.shape, Filling(STYLES.index("small"), filling.seed), index)
    return _with_ends(data, turn % 2 == 0, count=3) if data.dtype.kind == "b" else data


def _with_ends(flags: Array, value: bool, count: int = 1) -> Array:
    """`flags` with this value in `count` places at both ends of its longest axis."""
    result = flags.copy()
    along = np.moveaxis(result, int(np.argmax(flags.shape)), 0)
    along[:count] = along[-count:] = value
    return result


def mask(plan: Plan, shape: tuple[int, ...], filling: Filling) -> Array:
    """One of the plan's density, whose ends are true and false in turn."""
    return _with_ends(numbers.mask(plan, shape, filling, 1), turn_of(plan, filling) % 2 == 0)


def small_terms(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """Each changes a sum, and all together do not overflow."""
    like = case.tensor(index)
    return filling.rng(index).integers(1, 10, like.shape).astype(like.dtype)


def extremes(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
    """Lines that each have a least and a greatest value, which no other element comes up to."""
    like, node = case.tensor(index), contents.node_of(case)
    assert node is not None
    axes = sorted(axis % like.ndim for axis in node.axes)
    order = [*(axis for axis in range(like.ndim) if axis not in axes), *axes]
    length, rng = math.prod(like.shape[axis] for axis in axes), filling.rng(index)
    most = min(length + 2, _counts_to(like.dtype))
    lines = 2 + rng.permutation(like.size).reshape(-1, length) % (most - 2)
    rows = np.arange(len(lines))
    places = _places(rows + turn_of(plan, filling), rows + filling.number < 2, length, rng)
    lines[rows, places[0]], lines[rows, places[1]] = 1, most
    # A tie with the last element shows whether the remainder breaks ties as the rest does.
    lines[3::4, -1] = rng.choice((1, most), len(lines[3::4]))
    data = lines.reshape([like.shape[axis] for axis in order]).transpose(np.argsort(order))
    if like.dtype.kind == "b":  # With two values, only one extreme can be alone in its line.
        return np.ascontiguousarray(data > 1 if case.op == "ReduceMin" else data == most)
    # Zeros that fill up the last block are the least of positive values, and else the greatest.
    is_negative = like.dtype.kind != "u" and turn_of(plan, filling) % 2
    return np.ascontiguousarray(data - most - 1 if is_negative else data, like.dtype)


def _counts_to(dtype: DType) -> int:
    if dtype.kind == "b":
        return 3
    return integer_range(dtype)[1] if is_integer(dtype) else int(2 / float(float_info(dtype).eps))


def edges_of(length: int) -> Array:
    """The places next to an end, or to the start of a remainder."""
    starts = [length - length % 2**power for power in range(1, length.bit_length())]
    edges = np.array([0, 1, length - 2, length - 1, *starts, *(each - 1 for each in starts)])
    return np.unique(edges.clip(0, length - 1))


def traits(length: int) -> dict[str, bool]:
    """Kernels choose their algorithm by the length of a line."""
    return {f"lines of more than {most:,}": length > most for most in (4, 32, 128, 1024)}


def _places(turns: Array, is_at_ends: Array, length: int, rng: np.random.Generator) -> Array:
    """Those of each line's least and greatest value: the two ends, or else any two edges."""
    edges = edges_of(length)
    first = rng.integers(0, len(edges), len(turns))
    second = (first + rng.integers(1, max(len(edges), 2), len(turns))) % len(edges)
    ends = np.array([turns % 2, 1 - turns % 2]) * (length - 1)
    return np.asarray(np.where(is_at_ends, ends, edges[np.array([first, second])]))


def _ragged(plan: Plan, choices: Choices) -> int:
    """An odd length past a power of two, with the shortest remainder, the longest, or any."""
    power = max(plan.knobs["size"].elements, _SHORTEST).bit_length() - 1
    least: int = plan.knobs.get("least length", 2**power)
    block = min(least, _WIDEST_BLOCK)
    return least + choices.pick((1, block - 1, choices.integer(1, block - 1) | 1))


def _build(build: BuildAlong, layouts: Layouts, plan: Plan, choices: Choices) -> Case:
    length = _ragged(plan, choices)
    kinds, axes = layouts[plan.knobs["layout"]]
    shorts = (2, 3, 4, 5, 8) if len(kinds) == 2 and length < _LONG_LENGTH else (2, 3)
    rows = tuple(Plain(length if kind == "long" else choices.pick(shorts)) for kind in kinds)
    case = build(plan, Table(rows, axes), choices)
    # Only a feed can differ between the cases of a model, and take its turn at each end.
    role, source = OPERATORS[case.op].role, plan.knobs["source"]
    of_settings: Source = choices.pick(SOURCES) if source == "mixed" else source
    sources: list[Source] = [
        "feed" if isinstance(role(index), roles.Values) else of_settings
        for index in range(len(case.inputs))
    ]
    return replace(case, sources=tuple(sources))


def _groups(layouts: Layouts, cell: Cell) -> Groups:
    """A fault that starts at some length shows on a long axis, so every cell has one in each
    layout. With options it has two, which take opposite values of each.

    Shorter axes find the paths that a kernel takes for a range of lengths. To keep `check` quick,
    only the tuned types have each in every layout, and go further out.
    """
    repeats = 2 if OPERATORS[cell.op].settings else 1
    groups = [[(layout, _LONG_LENGTH)] * repeats for layout in layouts]
    if cell.type in _TUNED_TYPES:
        groups = [*([(name, n) for name in layouts] for n in _MEDIUM_LENGTHS), *groups]
        groups += [[("last", _FURTHER_LENGTH), ("first", _FURTHER_LENGTH), ("one line", LONG_AXIS)]]
    else:
        groups = [list(zip(layouts, cycle(_MEDIUM_LENGTHS))), *groups]
    return [[{"layout": name, "least length": n} for name, n in each] for each in groups]


def scenarios(
    build: BuildAlong = _plain_rows, fill: Fill = distinct, layouts: Layouts = LAYOUTS
) -> dict[str, Scenario]:
    """For the recipe of an operator that works along an axis."""
    scenario = Scenario(
        partial(_build, build, layouts),
        fill,
        knobs={"layout": dict.fromkeys(layouts, 1), "first turn": {0: 1, 1: 1}},
        weight=15,
        groups=partial(_groups, layouts),
    )
    return {"a long axis": scenario}


def of_dimensions(
    build: Callable[[Plan, str, int, Choices], Case], fill: Fill, names: Collection[str]
) -> dict[str, Scenario]:
    """For sums of products. `build` makes a case in which one of the `names` has a given length.

    The values are whole numbers, among which a single lost term shows.
    """

    def build_one(plan: Plan, choices: Choices) -> Case:
        return build(plan, plan.knobs["long dimension"], _ragged(plan, choices), choices)

    def fill_whole(plan: Plan, case: Case, index: int, filling: Filling) -> Array:
        dense = replace(filling, style=STYLES.index("dense"))
        return fill(plan.with_knobs(values="whole"), case, index, dense)

    lengths = (*_MEDIUM_LENGTHS, _LONG_LENGTH)
    groups = [[{"long dimension": name, "least length": n} for n in lengths] for name in names]
    knobs = {"long dimension": dict.fromkeys(names, 1)}
    return {"a long axis": Scenario(build_one, fill_whole, knobs, 15, lambda cell: groups)}
