"""One test input: an operator's node with concrete tensors, and the graph around it."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from reference.dtypes import Array, type_name

OPSETS = tuple(range(18, 26))
MAX_RANK = 8
MAX_ELEMENTS = 2**27

Source = Literal["feed", "initializer", "constant"]
SOURCES: tuple[Source, ...] = ("feed", "initializer", "constant")


class CaseError(ValueError):
    """The reference cannot judge this: it is past a limit, or not a graph that it knows."""


@dataclass(frozen=True, eq=False)
class Step:
    """A neighbouring node. `operands` are initializers that follow its first input."""

    op: str
    attributes: Mapping[str, Any] = field(default_factory=dict)
    operands: tuple[Array, ...] = ()


@dataclass(frozen=True, eq=False)
class Case:
    """`inputs` are in the operator's order, with None for an omitted one.

    `sources` says how each input enters the model; those that it leaves out are feeds. `before`
    is applied to the first input and `after` to the output. With `divided`, the node's second
    operand is Div(first input, second input), as in `state ^ (state / 2048)`.
    """

    op: str
    opset: int
    inputs: tuple[Array | None, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    sources: tuple[Source, ...] = ()
    symbolic: bool = False
    before: tuple[Step, ...] = ()
    after: tuple[Step, ...] = ()
    divided: bool = False

    @property
    def type(self) -> str:
        return type_name(self.tensor(0).dtype)

    @property
    def is_graph(self) -> bool:
        return bool(self.before or self.after or self.divided)

    def optional(self, index: int) -> Array | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def tensor(self, index: int) -> Array:
        array = self.optional(index)
        if array is None:
            raise CaseError(f"{self.op} needs its input {index}")
        return array

    def given(self) -> list[tuple[int, Array]]:
        return [(index, array) for index, array in enumerate(self.inputs) if array is not None]

    def source(self, index: int) -> Source:
        return self.sources[index] if index < len(self.sources) else "feed"

    def feeds(self) -> list[Array]:
        return [array for index, array in self.given() if self.source(index) == "feed"]

    def with_inputs(self, changes: Mapping[int, Array | None]) -> "Case":
        count = max(len(self.inputs), max(changes, default=0) + 1)
        inputs = [changes[i] if i in changes else self.optional(i) for i in range(count)]
        while inputs and inputs[-1] is None:
            inputs.pop()
        return replace(self, inputs=tuple(inputs))

    def with_attributes(self, **changes: Any) -> "Case":
        return replace(self, attributes={**self.attributes, **changes})

    def with_source(self, index: int, source: Source) -> "Case":
        sources = [source if i == index else self.source(i) for i in range(len(self.inputs))]
        return replace(self, sources=tuple(sources))


def check_limits(shape: Sequence[int], what: str) -> None:
    """Refuse a tensor before it is allocated."""
    if len(shape) > MAX_RANK:
        raise CaseError(f"{what} has rank {len(shape)}, past the limit of {MAX_RANK}")
    if math.prod(max(length, 1) for length in shape) > MAX_ELEMENTS:
        raise CaseError(
            f"{what} has shape {list(shape)}, past the limit of {MAX_ELEMENTS:,} elements"
        )


def outline(case: Case) -> tuple[object, ...]:
    """All of a case but the contents of its inputs."""
    steps = [
        (step.op, repr(sorted(step.attributes.items())), *map(contents, step.operands))
        for step in (*case.before, *case.after)
    ]
    inputs = [(i, case.source(i), each.shape, type_name(each.dtype)) for i, each in case.given()]
    settings = (
        repr(sorted(case.attributes.items())),
        case.symbolic,
        case.divided,
        len(case.before),
    )
    return (case.op, case.opset, *settings, *steps, *inputs)


def contents(array: Array) -> bytes:
    return repr(array.tolist()).encode() if array.dtype.kind == "O" else array.tobytes()


def fingerprint(case: Case) -> str:
    """The same for equal cases, in any process."""
    hashed = hashlib.sha256(repr(outline(case)).encode())
    for _, array in case.given():
        hashed.update(contents(array))
    return hashed.hexdigest()
