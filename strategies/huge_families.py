"""The cases of `--huge`: one layout at any size, and the cells in which to try it."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from onnx import TensorProto

from reference.case import Case
from reference.cells import Cell
from reference.dtypes import dtype_of, onnx_code, width_of
from reference.huge_case import HugeCase
from reference.kit import roles
from reference.registry import OPERATORS
from strategies.generic.growth import LEAST_LENGTH, WAYS, Way
from strategies.ops import RECIPES

# A case is this much past its power of two, so that a random sample has places beyond it.
_MARGIN = 1 / 64


@dataclass(frozen=True)
class Family:
    """Cases that differ only in size. Their `measure` grows with the scale that `at` takes."""

    at: Callable[[int], HugeCase]
    measure: str

    def size(self, scale: int) -> int:
        return self.at(scale).sizes[self.measure]

    def first_past(self, count: int) -> int:
        """The least scale whose size is more than `count`. There must be one."""
        end = 1
        while self.size(end) <= count:
            end *= 2
        return bisect_right(range(end), count, key=self.size)

    def just_past(self, power: int) -> int:
        return self.first_past(int(2**power * (1 + _MARGIN)))


def ways(op: str) -> list[Way]:
    return [each for each in WAYS if each in RECIPES[op].huge]


def family(cell: Cell, way: Way) -> Family:
    @cache
    def at(scale: int) -> HugeCase:
        # Each step of the scale lengthens one axis by 1.
        lengths = (LEAST_LENGTH + (scale + axis) // way.rank for axis in range(way.rank))
        blank = RECIPES[cell.op].huge[way](cell, *lengths)
        return with_patterns(blank, (i for i, *_ in OPERATORS[cell.op].inputs(blank, roles.Values)))

    return Family(at, way.measure)


def with_patterns(blank: Case, generated: Iterable[int]) -> HugeCase:
    return HugeCase.of(blank, {i: RECIPES[blank.op].pattern(blank, i) for i in generated})


def is_plain_type(name: str) -> bool:
    """Whether every runtime takes it in a NumPy array, as it is."""
    return name != "string" and onnx_code(dtype_of(name)) <= TensorProto.COMPLEX128


def candidates(cells: Sequence[Cell], turn: int) -> list[Cell]:
    """One operator's cells, the best first: in the mode whose `turn` it is, and a narrow type.

    bool comes last, as half of its wrong elements are right by chance.
    """
    modes = list(dict.fromkeys(each.mode for each in cells))

    def place(cell: Cell) -> tuple[int, bool, int]:
        mode = (modes.index(cell.mode) - turn) % len(modes)
        return mode, cell.type == "bool", width_of(cell.type)

    return sorted((each for each in cells if is_plain_type(each.type)), key=place)
