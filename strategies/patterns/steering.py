"""Choosing the next pattern and its cell: mostly those that the target's optimiser rewrites."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from reference.cells import Cell
from strategies.graphs import nodes
from strategies.patterns import PATTERNS
from strategies.patterns.sketch import Pattern

# Most rewrites are for float32, and the rest forget one of the other types.
_TYPE_WEIGHTS = {"float32": 24, "float16": 6, "float64": 6, "int32": 6, "int64": 4}
_TYPE_WEIGHTS |= {"uint8": 3, "int8": 3}
# A pattern that serves 16 of the selected operators gets twice the share of one that serves one.
_GROWTH_OF_A_SHARE = 0.25
# A graph that is left as it is still tests its nodes together, and its next near miss may fire.
_WORTH_UNCHANGED, _LEAST_YIELD = 0.3, 0.1


class PatternSteering:
    def __init__(self, cells: Sequence[Cell]) -> None:
        self._cells: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
        for cell in cells:
            self._cells[cell.op][cell.type].append(cell)
        ops = {x: [op for op in x.ops if op in self._cells] for x in PATTERNS.values()}
        self._ops = {pattern: own for pattern, own in ops.items() if own}
        # By a pattern's name and a type, with "" for all of them.
        self._tried: Counter[tuple[str, str]] = Counter()
        self._worth: dict[tuple[str, str], float] = defaultdict(float)

    def plan(self, rng: np.random.Generator) -> tuple[Pattern, Cell]:
        shares = [
            len(ops) ** _GROWTH_OF_A_SHARE * self._yield(x.name, "") for x, ops in self._ops.items()
        ]
        pattern = list(self._ops)[_sample(shares, rng)]
        by_type = self._cells[self._ops[pattern][rng.integers(len(self._ops[pattern]))]]
        types = [each for each in by_type if each in pattern.types] or list(by_type)
        shares = [_TYPE_WEIGHTS.get(each, 1) * self._yield(pattern.name, each) for each in types]
        cells = by_type[types[_sample(shares, rng)]]
        modes = {n: nodes.mode_weights(cells[0].op, n) for n in {each.opset for each in cells}}
        return pattern, cells[_sample([modes[each.opset][each.mode] for each in cells], rng)]

    def observe(self, pattern: Pattern, cell: Cell, *, passes: bool, is_unchanged: bool) -> None:
        """A gap or a known fault is worth nothing."""
        for key in ((pattern.name, ""), (pattern.name, cell.type)):
            self._tried[key] += 1
            self._worth[key] += passes * (_WORTH_UNCHANGED if is_unchanged else 1)

    def _yield(self, name: str, type_: str) -> float:
        return max((self._worth[name, type_] + 2) / (self._tried[name, type_] + 2), _LEAST_YIELD)


def _sample(weights: Sequence[float], rng: np.random.Generator) -> int:
    return int(rng.choice(len(weights), p=np.divide(weights, sum(weights))))
