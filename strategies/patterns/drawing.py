"""From a pattern to a case: the pattern as it is, or with a near miss or two."""

import contextlib
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from reference.case import Case, CaseError, Graph
from reference.cells import Cell, usual_cell
from reference.graph.subject import case_of, with_usual_subject
from reference.registry import COVERED, OPERATORS
from strategies.choices import Choices, Seeded
from strategies.graphs import nodes, wiring
from strategies.patterns import PATTERNS, near_misses, rewiring
from strategies.patterns.sketch import Pattern, Sketch
from strategies.patterns.spelled import function_body

Edit = Callable[[Graph, Choices], Graph]

_NEAR_MISSES: dict[Edit, float] = {
    near_misses.another_constant: 5,
    near_misses.another_attribute: 4,
    near_misses.constant_of_another_shape: 5,
    near_misses.data_of_another_shape: 4,
    near_misses.other_values: 2,
    near_misses.another_source: 1.5,
    near_misses.another_operator: 1.5,
    rewiring.needed_elsewhere: 3,
    rewiring.operands_swapped: 3,
    rewiring.not_shared: 2,
    rewiring.node_in_between: 1.5,
    rewiring.shared: 1,
}
_MISSES_IN_A_GRAPH = (0, 1, 1, 1, 1, 1, 2, 2)
_TRIES, _MOST_ELEMENTS = 4, 4096
# How many graphs `check` has of a pattern in each type, with "" for the operator's usual one. A
# pattern that goes around any operator has many more cells.
_IN_CHECK = {"": 10, "float16": 2, "float64": 3, "int32": 3, "int8": 2}
_AROUND_ANY_IN_CHECK = {"": 1, "float16": 1}


@np.errstate(all="ignore")
def draw_pattern(pattern: Pattern, cell: Cell, choices: Choices) -> Case | None:
    """A defined graph, if a few tries give one. Its subject is of the cell's operator, unless the
    graph spells that out."""
    for _ in range(_TRIES):
        with contextlib.suppress(CaseError):
            graph = _varied(_sketched(pattern, cell, choices), choices)
            own = (at for at, node in enumerate(graph.nodes) if node.op == cell.op)
            subject = next(own, with_usual_subject(graph).subject)
            return case_of(replace(graph, subject=subject, pattern=pattern.name))
    return None


def _sketched(pattern: Pattern, cell: Cell, choices: Choices) -> Graph:
    sketch = Sketch(cell, cell.type if cell.type in pattern.types else pattern.types[0], choices)
    pattern.draw(sketch)
    graph = sketch.finished()
    if choices.one_in(5):
        constants = {n: x for n, x in graph.leaves.items() if x.source == "initializer"}
        graph = graph.with_leaves({n: x._replace(source="constant") for n, x in constants.items()})
    return _checked(replace(graph, symbolic=choices.one_in(5)))


def _varied(graph: Graph, choices: Choices) -> Graph:
    for _ in range(choices.pick(_MISSES_IN_A_GRAPH)):
        edits = (nodes.weighted(choices, _NEAR_MISSES) for _ in range(_TRIES))
        graph = next(filter(None, (_edited(graph, each, choices) for each in edits)), graph)
    for edit in (rewiring.preceded, rewiring.followed):
        if choices.one_in(4 if graph.nodes[4:] else 2):
            graph = _edited(graph, edit, choices) or graph
    graph = rewiring.reordered(graph, choices) if choices.one_in(2) else graph
    return rewiring.nested(graph, choices) if choices.one_in(12) else graph


def _edited(graph: Graph, edit: Edit, choices: Choices) -> Graph | None:
    for _ in range(_TRIES):
        with contextlib.suppress(CaseError):
            return _checked(edit(graph, choices))
    return None


def _checked(graph: Graph) -> Graph:
    if any(each.size > _MOST_ELEMENTS for each in wiring.tensors_of(graph).values()):
        raise CaseError("the graph is too large")
    return graph


def batches(cell: Cell) -> Iterator[list[Case]]:
    """The fixed ones of `check`. Of an operator's modes, only the first has them."""
    is_first = cell.mode == next(iter(OPERATORS[cell.op].modes(cell.opset)), "")
    is_usual = is_first and cell.type == usual_cell(cell.op).type
    # The function bodies would make these graphs depend on the version of onnx.
    fixed = (each for each in PATTERNS.values() if each is not function_body)
    for pattern in (each for each in fixed if cell.op in each.ops and is_first):
        choices = Seeded(zlib.crc32(f"{pattern.name} in {cell}".encode()))
        counts = _AROUND_ANY_IN_CHECK if pattern.ops == COVERED else _IN_CHECK
        count = counts[""] if is_usual else counts.get(cell.type, 0) * (cell.type in pattern.types)
        for case in filter(None, (draw_pattern(pattern, cell, choices) for _ in range(count))):
            yield [case]
