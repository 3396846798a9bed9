"""One test input: a node with concrete tensors, and the graph around it."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Literal, NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

from reference import older
from reference.dtypes import Array, type_name

OPSETS = tuple(range(18, 26))
MAX_RANK = 8
MAX_ELEMENTS = 2**27

Source = Literal["feed", "initializer", "constant"]
SOURCES: tuple[Source, ...] = ("feed", "initializer", "constant")


class CaseError(ValueError):
    """The reference cannot judge this: it is past a limit, or not a graph that it knows."""


class CannotFollow(CaseError):
    """In a graph, a result with several right values reaches a node that needs just one."""


@dataclass(frozen=True)
class Branch:
    """The branch that an If takes. `number` tells a graph's blocks apart."""

    number: int
    condition: bool
    is_fed: bool


@dataclass(frozen=True)
class Call:
    """The body of a local function. Its nodes have their `attributes` inside it, or refer to
    those that the call has passed, or to the function's defaults."""

    number: int
    attributes: Literal["inside", "passed", "default"]


@dataclass(frozen=True)
class GraphNode:
    """It names its tensors, as in ONNX, with "" for one that is omitted.

    `op` begins with the operator's domain and a dot, unless that is ONNX's own. In a model,
    consecutive nodes with the same `block` stand in it together, which does not change a result.
    """

    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    block: Branch | Call | None = None

    @property
    def results(self) -> tuple[str, ...]:
        return tuple(filter(None, self.outputs))


class Leaf(NamedTuple):
    """A tensor that no node computes."""

    array: Array
    source: Source = "initializer"


@dataclass(frozen=True, eq=False)
class Graph:
    """`subject` is the place in `nodes` of the node under test. `pattern` is the name of the one
    that it was drawn from, for a run's counts."""

    opset: int
    nodes: tuple[GraphNode, ...]
    leaves: Mapping[str, Leaf]
    outputs: tuple[str, ...]
    subject: int = 0
    symbolic: bool = False
    pattern: str = ""

    @property
    def neighbours(self) -> tuple[GraphNode, ...]:
        return (*self.nodes[: self.subject], *self.nodes[self.subject + 1 :])

    @property
    def is_nested(self) -> bool:
        return any(node.block for node in self.nodes)

    def producer(self, name: str) -> GraphNode | None:
        return next((node for node in self.nodes if name in node.results), None)

    def readers(self, name: str) -> list[GraphNode]:
        return [node for node in self.nodes if name in node.inputs]

    def free_names(self, stem: str) -> Iterator[str]:
        taken = {*self.leaves, *(name for node in self.nodes for name in node.outputs)}
        return (name for number in count(1) if (name := f"{stem}{number}") not in taken)

    def with_node(self, at: int, node: GraphNode) -> "Graph":
        return replace(self, nodes=(*self.nodes[:at], node, *self.nodes[at + 1 :]))

    def with_leaves(self, leaves: Mapping[str, Leaf]) -> "Graph":
        return replace(self, leaves={**self.leaves, **leaves})


@dataclass(frozen=True, eq=False)
class Case:
    """`inputs` are in the operator's order, with None for an omitted one.

    `sources` says how each input enters the model; those that it leaves out are feeds. With
    `symbolic`, the model does not declare the lengths of its data. `optional_outputs` are the
    places of those that the node asks for.

    At opsets 11-17, an attribute that later became an input is kept as that input.

    With a `graph`, the other fields describe its subject, with the tensors that it reads there.
    Such a case comes from `case_of`, and is changed by editing its graph.
    """

    op: str
    opset: int
    inputs: tuple[Array | None, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    sources: tuple[Source, ...] = ()
    symbolic: bool = False
    optional_outputs: tuple[int, ...] = ()
    graph: Graph | None = None

    def __post_init__(self) -> None:
        """A value means the same however it is spelled, or the case would pass for invalid."""
        if any(type(value) not in (int, str) for value in self.attributes.values()):
            plain = {name: _plain_attribute(value) for name, value in self.attributes.items()}
            object.__setattr__(self, "attributes", plain)
        object.__setattr__(self, "inputs", tuple(map(_plain_input, self.inputs)))
        if self.opset < OPSETS[0] and len(self.inputs) == 1:
            name, rest = older.attribute_for_input(self.op, self.opset), dict(self.attributes)
            if name in rest:
                object.__setattr__(self, "inputs", (*self.inputs, as_axes(rest.pop(name))))
                object.__setattr__(self, "attributes", rest)

    @property
    def is_graph(self) -> bool:
        return self.graph is not None

    @property
    def alone(self) -> "Case":
        """The subject by itself."""
        return replace(self, graph=None) if self.graph else self

    def optional(self, index: int) -> Array | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def tensor(self, index: int) -> Array:
        array = self.optional(index)
        if array is None:
            raise CaseError(f"{self.op} needs its input {index}")
        return array

    def given(self) -> list[tuple[int, Array]]:
        return [(index, array) for index, array in enumerate(self.inputs) if array is not None]

    @property
    def is_writable(self) -> bool:
        """False for an invalid case that its opset has no way to spell."""
        array = self.optional(1) if older.attribute_for_input(self.op, self.opset) else None
        if array is not None and (array.ndim != 1 or array.dtype != np.int64):
            return False
        # The number of outputs says either how long the list is, or else the count.
        count = older.implied_count(self.op, self.opset)
        has_list = self.optional(1) is not None
        return not count or (
            count not in self.attributes if has_list else self.attributes.get(count, 0) > 0
        )

    def source(self, index: int) -> Source:
        if index == 1 and older.attribute_for_input(self.op, self.opset):
            return "initializer"
        return self.sources[index] if index < len(self.sources) else "feed"

    def with_inputs(self, changes: Mapping[int, Array | None]) -> "Case":
        places = range(max(len(self.inputs), max(changes, default=0) + 1))
        inputs = [changes[i] if i in changes else self.optional(i) for i in places]
        while inputs and inputs[-1] is None:
            inputs.pop()
        return self._edited(inputs=tuple(inputs))

    def with_attributes(self, **changes: Any) -> "Case":
        """A value of None omits the attribute."""
        merged = {**self.attributes, **changes}
        return self._edited(attributes={k: v for k, v in merged.items() if v is not None})

    def with_source(self, index: int, source: Source) -> "Case":
        sources = [source if i == index else self.source(i) for i in range(len(self.inputs))]
        return self._edited(sources=tuple(sources))

    def _edited(self, **changes: Any) -> "Case":
        assert self.graph is None, "the subject of a graph is edited in its graph"
        return replace(self, **changes)


def _plain_attribute(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, list | tuple):
        return list(map(_plain_attribute, value))
    if isinstance(value, float):  # A model holds it as a float32.
        with np.errstate(over="ignore"):
            return float(np.float32(value))
    return int(value) if isinstance(value, bool) else value


def as_axes(value: Any) -> Array:
    """An attribute that later became an input, as that input."""
    if not (isinstance(value, list) and all(type(each) is int for each in value)):
        raise CaseError(f"{value!r} is not the list of integers that the attribute must be")
    return np.array(value, np.int64)


def _plain_input(value: Any) -> Array | None:
    array = value if value is None or type(value) is np.ndarray else np.asarray(value)
    if array is not None and array.dtype.kind in "SU":
        return np.asarray(array.astype(str).astype(object))
    return array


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


def read_tensor(tensor: onnx.TensorProto) -> Array:
    """A tensor's values. It must hold them itself, and be within the limits."""
    what = f"tensor {tensor.name!r}"
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        raise CaseError(f"{what} keeps its data in another file; save it inline")
    check_limits(tensor.dims, what)
    try:
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError) as error:
        raise CaseError(f"{what} is damaged: {error}") from error


def contents(array: Array) -> bytes:
    return repr(array.tolist()).encode() if array.dtype.kind == "O" else array.tobytes()


def fingerprint(case: Case, ignoring: Sequence[int] = ()) -> str:
    """The same for equal cases, in any process. The inputs in `ignoring` may differ in value.

    Baselines hold digests of the fingerprints of `check`'s cases, so their text must not change.
    """
    if graph := case.graph:
        nodes = [(n.op, n.inputs, n.outputs, sorted(n.attributes.items())) for n in graph.nodes]
        leaves = sorted(graph.leaves.items())
        kinds = [(name, source, x.shape, type_name(x.dtype)) for name, (x, source) in leaves]
        whole = (graph.opset, graph.subject, graph.symbolic, graph.outputs)
        text = repr((whole, nodes, kinds))
        text += repr([node.block for node in graph.nodes]) if graph.is_nested else ""
        arrays = [] if ignoring else [leaf.array for _, leaf in leaves]
    else:
        tensors = [(i, case.source(i), x.shape, type_name(x.dtype)) for i, x in case.given()]
        subject = (case.op, case.opset, sorted(case.attributes.items()), case.symbolic)
        text = repr((subject, tensors, list(case.optional_outputs), {}))
        arrays = []
    # What a graph computes follows from its leaves, but its last bits may differ between machines.
    if ignoring or not graph:
        arrays += [array for index, array in case.given() if index not in ignoring]
    hashed = hashlib.sha256(text.encode())
    for array in arrays:
        hashed.update(contents(array))
    return hashed.hexdigest()
