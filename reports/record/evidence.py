"""What a run saw go right, so that a baseline can tell a new fault from a known one.

A witness is a concrete case, kept as a line of JSON. It needs no generator to be run again.
"""

import base64
import json
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Any

import numpy as np

from reference.answer import Outputs
from reference.case import Case, Graph, Neighbour, check_limits
from reference.cells import data_of
from reference.dtypes import Array, dtype_of, type_name
from reference.ops import OPERATORS

# A witness's data repeats after this many elements. It is prime, so that a wrong index still shows.
PERIOD = 11
CHECKED = re.compile(r"[\da-f]{8}:[\da-f]+")
_PER_LINE, _MOST_LINE_BYTES = 50, 2**20
_MOST_IN_A_CHAIN = 256


@dataclass(frozen=True)
class Evidence:
    """`checked` has, for a cell, a digest of `check`'s cases and a bit for each that passed.
    `broken` are the baseline's witnesses that no longer hold."""

    witnesses: tuple[str, ...] = ()
    checked: Mapping[str, str] = field(default_factory=dict)
    broken: tuple[str, ...] = ()

    def __add__(self, later: "Evidence") -> "Evidence":
        return Evidence.joined([self, later])

    @staticmethod
    def joined(parts: Sequence["Evidence"]) -> "Evidence":
        """Of two lines for one cell, the later holds."""
        witnesses = tuple(dict.fromkeys(each for part in parts for each in part.witnesses))
        checked = {cell: line for part in parts for cell, line in part.checked.items()}
        return Evidence(witnesses, checked, tuple(each for part in parts for each in part.broken))


def parse_evidence(document: Mapping[str, Any]) -> Evidence:
    checked = {str(cell): str(bits) for cell, bits in document["checked"].items()}
    witnesses, broken = (tuple(map(str, document[name])) for name in ("witnesses", "broken"))
    return Evidence(witnesses, checked, broken)


def can_keep(case: Case) -> bool:
    """A chain may not be defined on other values, so it is kept whole, or not at all."""
    graph = case.graph
    arrays = (
        *(array for _, array in case.given()),
        *graph.feeds.values(),
        *graph.constants.values(),
    )
    attributes = (value for node in graph.neighbours for value in node.attributes.values())
    if case.op not in OPERATORS:
        return False
    return not case.is_chain or (
        sum(each.size for each in arrays) <= _MOST_IN_A_CHAIN
        and all(isinstance(each, int | str | list) for each in attributes)
    )


def periodic(case: Case) -> Case:
    """The case as a witness can keep it, however large it is."""
    long = {index: array for index, array in data_of(case).items() if array.size > PERIOD}
    tiled = {index: np.resize(array.ravel()[:PERIOD], array.shape) for index, array in long.items()}
    return case.with_inputs(tiled) if long and not case.is_chain else case


def _tensor_json(array: Array, most: int | None = None) -> list[Any]:
    head = array.ravel()[:most]
    values = head.tolist() if head.dtype.kind == "O" else head.tobytes().hex()
    return [type_name(array.dtype), array.shape, values]


def _parse_tensor(name: str, shape: Sequence[int], values: Any) -> Array:
    check_limits(shape, "a witness")
    dtype = dtype_of(name)
    head = (
        np.array(values, object)
        if name == "string"
        else np.frombuffer(bytes.fromhex(values), dtype)
    )
    return np.resize(head, shape)


def witness_of(case: Case, returned: Outputs = ()) -> str:
    """`periodic(case)`, which passed, or else `returned` these wrong outputs."""
    data, graph = {} if case.is_chain else data_of(case), case.graph
    inputs = [
        None
        if array is None
        else [case.source(i), *_tensor_json(array, PERIOD if i in data else None)]
        for i, array in enumerate(case.inputs)
    ]
    constants = {name: _tensor_json(array) for name, array in graph.constants.items()}
    nodes = [list(map(astuple, side)) for side in (graph.before, graph.after)]
    around = (
        [*nodes, list(graph.operands.items()), graph.outputs, constants] if case.is_graph else []
    )
    if case.is_chain:
        around.append({name: _tensor_json(array) for name, array in graph.feeds.items()})
    subject = [case.op, case.opset, case.attributes, int(case.symbolic)]
    return json.dumps(
        [*subject, inputs, around, list(map(_tensor_json, returned))], separators=(",", ":")
    )


def parse_witness(text: str) -> tuple[Case, Outputs]:
    op, opset, attributes, symbolic, inputs, around, returned = json.loads(text)
    arrays = tuple(each and _parse_tensor(*each[1:]) for each in inputs)
    sources: tuple[Any, ...] = tuple(each[0] if each else "feed" for each in inputs)
    case = Case(op, opset, arrays, attributes, sources, bool(symbolic))
    if around:
        before, after = (
            tuple(
                Neighbour(name, tuple(reads), tuple(writes), own)
                for name, reads, writes, own in side
            )
            for side in around[:2]
        )
        constants = {name: _parse_tensor(*each) for name, each in around[4].items()}
        graph = Graph(before, dict(around[2]), after, tuple(around[3]), constants)
        for fed in around[5:]:
            feeds = {name: _parse_tensor(*each) for name, each in fed.items()}
            graph = replace(graph, feeds=feeds, is_chain=True)
        case = replace(case, graph=graph)
    return case, tuple(_parse_tensor(*each) for each in returned)


def op_of(witness: str) -> str:
    return witness.split('"')[1]


def packed(witnesses: Iterable[str]) -> list[str]:
    """A few long lines, which a reviewer can skip."""
    ordered = sorted(witnesses)
    parts = ("\n".join(ordered[at : at + _PER_LINE]) for at in range(0, len(ordered), _PER_LINE))
    return [base64.b64encode(zlib.compress(each.encode(), 9)).decode() for each in parts]


def unpacked(lines: Iterable[str]) -> list[str]:
    try:
        data = (base64.b64decode(line, validate=True) for line in lines)
        parts = [zlib.decompressobj().decompress(each, _MOST_LINE_BYTES).decode() for each in data]
    except zlib.error as error:
        raise ValueError('a line of "witnesses" is damaged') from error
    return [witness for part in parts for witness in part.split("\n")]
