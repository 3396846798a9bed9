"""Classes of defined cases that an operator's ordinary knobs and values do not reach."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from reference.case import Case, Graph
from reference.cells import Cell
from reference.dtypes import Array
from strategies.choices import Choices
from strategies.plans import Knobs, Plan
from strategies.values import Filling

Build = Callable[[Plan, Choices], "Case | Template"]
Fill = Callable[[Plan, Case, int, Filling], Array]
Groups = Sequence[Sequence[Mapping[str, Any]]]


@dataclass(frozen=True)
class Template:
    """A node with blank data, and the graph `around` it once `fill` has given it values."""

    node: Case
    around: Callable[[Case], Graph]
    fill: Fill


@dataclass(frozen=True)
class Scenario:
    """`build` and `fill` take the place of the recipe's, and `knobs` add to its knobs.

    `weight` is its share of a search, where the ordinary cases have 100. `groups` gives a cell's
    forms in `check`, each as the knobs that it fixes. The other knobs vary within each group.
    """

    build: Build
    fill: Fill
    knobs: Knobs = field(default_factory=dict)
    weight: float = 3
    groups: Callable[[Cell], Groups] = lambda cell: [[{}, {}, {}]]
