"""One test input: a node with concrete tensors, and the graph around it."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from reference.dtypes import Array, type_name

OPSETS = tuple(range(18, 26))
MAX_RANK = 8
MAX_ELEMENTS = 2**27

Source = Literal["feed", "initializer", "constant"]
SOURCES: tuple[Source, ...] = ("feed", "initializer", "constant")


class CaseError(ValueError):
    """The reference cannot judge this: it is past a limit, or not a graph that it knows."""


@dataclass(frozen=True)
class Neighbour:
    """A node of a graph other than its subject. It names its tensors, as in ONNX."""

    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Graph:
    """The nodes that run before and after the subject, which is the node under test.

    The case's inputs have the schema's names, and the subject's outputs are `result`, `result1`
    and so on. The subject reads the case's inputs, except at the places in `operands`, where it
    reads the tensor of that name. Without `outputs`, the graph returns the subject's.

    In a basic graph, such a place of the case's inputs holds the tensor that the neighbours start
    from. In a chain it holds what the subject reads, and the neighbours have `feeds` of their own.
    """

    before: tuple[Neighbour, ...] = ()
    operands: Mapping[int, str] = field(default_factory=dict)
    after: tuple[Neighbour, ...] = ()
    outputs: tuple[str, ...] = ()
    constants: Mapping[str, Array] = field(default_factory=dict)
    feeds: Mapping[str, Array] = field(default_factory=dict)
    is_chain: bool = False

    @property
    def neighbours(self) -> tuple[Neighbour, ...]:
        return (*self.before, *self.after)


ALONE = Graph()


@dataclass(frozen=True, eq=False)
class Case:
    """`inputs` are in the operator's order, with None for an omitted one.

    `sources` says how each input enters the model; those that it leaves out are feeds. With
    `symbolic`, the model does not declare the lengths of its data.
    """

    op: str
    opset: int
    inputs: tuple[Array | None, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    sources: tuple[Source, ...] = ()
    symbolic: bool = False
    graph: Graph = ALONE

    def __post_init__(self) -> None:
        """A value means the same however it is spelled, or the case would pass for invalid."""
        if any(type(value) not in (int, str) for value in self.attributes.values()):
            plain = {name: _plain_attribute(value) for name, value in self.attributes.items()}
            object.__setattr__(self, "attributes", plain)
        object.__setattr__(self, "inputs", tuple(map(_plain_input, self.inputs)))

    @property
    def is_graph(self) -> bool:
        return bool(self.graph.before or self.graph.after or self.graph.is_chain)

    @property
    def is_chain(self) -> bool:
        return self.graph.is_chain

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

    def with_inputs(self, changes: Mapping[int, Array | None]) -> "Case":
        count = max(len(self.inputs), max(changes, default=0) + 1)
        inputs = [changes[i] if i in changes else self.optional(i) for i in range(count)]
        while inputs and inputs[-1] is None:
            inputs.pop()
        return replace(self, inputs=tuple(inputs))

    def with_attributes(self, **changes: Any) -> "Case":
        """A value of None omits the attribute."""
        merged = {**self.attributes, **changes}
        return replace(self, attributes={k: v for k, v in merged.items() if v is not None})

    def with_source(self, index: int, source: Source) -> "Case":
        sources = [source if i == index else self.source(i) for i in range(len(self.inputs))]
        return replace(self, sources=tuple(sources))


def _plain_attribute(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return int(value) if isinstance(value, bool) else value


def _plain_input(value: Any) -> Array | None:
    array = value if value is None or type(value) is np.ndarray else np.asarray(value)
    if array is not None and array.dtype.kind in "SU":
        return np.asarray(array.astype(str).astype(object))
    return array


def numbered_names(stem: str, count: int) -> tuple[str, ...]:
    return tuple(f"{stem}{number or ''}" for number in range(count))


def nominal_size(shape: Iterable[int]) -> int:
    """The number of elements if each empty axis had one. Sizes are limited by this."""
    return math.prod(max(length, 1) for length in shape)


def check_limits(shape: Sequence[int], what: str) -> None:
    """Refuse a tensor before it is allocated."""
    if len(shape) > MAX_RANK:
        raise CaseError(f"{what} has rank {len(shape)}, past the limit of {MAX_RANK}")
    if nominal_size(shape) > MAX_ELEMENTS:
        raise CaseError(
            f"{what} has shape {list(shape)}, past the limit of {MAX_ELEMENTS:,} elements"
        )


def contents(array: Array) -> bytes:
    return repr(array.tolist()).encode() if array.dtype.kind == "O" else array.tobytes()


def fingerprint(case: Case, ignoring: Sequence[int] = ()) -> str:
    """The same for equal cases, in any process. The inputs in `ignoring` may differ in value."""
    graph = case.graph
    nodes = [(n.op, n.inputs, n.outputs, sorted(n.attributes.items())) for n in graph.neighbours]
    tensors = [(i, case.source(i), each.shape, type_name(each.dtype)) for i, each in case.given()]
    subject = (case.op, case.opset, sorted(case.attributes.items()), case.symbolic)
    hashed = hashlib.sha256(repr((subject, tensors, nodes, graph.operands)).encode())
    for array in [*(a for i, a in case.given() if i not in ignoring), *graph.constants.values()]:
        hashed.update(contents(array))
    if graph.is_chain:
        others = {**graph.feeds, **graph.constants}
        kinds = [(name, each.shape, type_name(each.dtype)) for name, each in others.items()]
        hashed.update(repr((graph.outputs, list(graph.feeds), kinds)).encode())
        hashed.update(b"".join(map(contents, graph.feeds.values())))
    return hashed.hexdigest()
