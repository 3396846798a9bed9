"""What a run saw go right, so that a baseline can tell a new fault from a known one.

A witness is a concrete case, kept as a line of JSON. It needs no generator to be run again.
"""

import base64
import json
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from reference.answer import Outputs
from reference.case import (
    Case,
    CaseError,
    Graph,
    GraphNode,
    Leaf,
    Source,
    check_limits,
    contents,
    fingerprint,
)
from reference.dtypes import Array, dtype_of, type_name
from reference.graph.evaluation import evaluate
from reference.graph.structure import graph_of, uses
from reference.graph.subject import case_of, with_tensors
from reference.kit.roles import Role, Tensor
from reports.record import upgrade
from reports.record.files import converted

FORMAT = 2
# A witness's data repeats after this many elements. It is prime, so that a wrong index still shows.
PERIOD = 11
CHECKED = re.compile(rf"({upgrade.FORMAT_2_DIGEST})?([\da-f]{{8}}):([\da-f]+)")
_PER_LINE, _MOST_LINE_BYTES = 50, 2**20


@dataclass(frozen=True)
class Evidence:
    """`checked` has, for a cell, a digest of `check`'s cases and a bit for each that passed.
    `broken` are the baseline's witnesses that no longer hold. `wrong` has the operator and the
    checksum of each wrong result of `check`."""

    witnesses: tuple[str, ...] = ()
    checked: Mapping[str, str] = field(default_factory=dict)
    broken: tuple[str, ...] = ()
    wrong: tuple[tuple[str, str], ...] = ()

    def __add__(self, later: "Evidence") -> "Evidence":
        return Evidence.joined([self, later])

    @staticmethod
    def joined(parts: Sequence["Evidence"]) -> "Evidence":
        """Of two lines for one cell, the later holds."""
        witnesses = tuple(dict.fromkeys(each for part in parts for each in part.witnesses))
        checked = {cell: line for part in parts for cell, line in part.checked.items()}
        broken = tuple(each for part in parts for each in part.broken)
        wrong = tuple(each for part in parts for each in part.wrong)
        return Evidence(witnesses, checked, broken, wrong)


def parse_evidence(document: Mapping[str, Any], file_format: int) -> Evidence:
    found = converted(document, Evidence)
    if file_format == FORMAT:
        return found
    witnesses, broken = (tuple(map(upgrade.witness, x)) for x in (found.witnesses, found.broken))
    return Evidence(witnesses, upgrade.checked(found.checked), broken)


def checksum(case: Case, returned: Outputs) -> str:
    """The same only if this very case returns these very outputs again."""
    so_far = zlib.crc32(fingerprint(case).encode())
    for each in returned:
        so_far = zlib.crc32(repr((each.shape, type_name(each.dtype))).encode(), so_far)
        so_far = zlib.crc32(contents(each), so_far)
    return f"{so_far:08x}"


class _Tensor(Struct, array_like=True):
    """`values` are strings, or else bytes in hexadecimal. They repeat to fill the shape."""

    type: str
    shape: tuple[int, ...]
    values: str | list[str]

    @staticmethod
    def of(array: Array, most: int | None = None) -> "_Tensor":
        head = array.ravel()[:most]
        values = head.tolist() if head.dtype.kind == "O" else head.tobytes().hex()
        return _Tensor(type_name(array.dtype), array.shape, values)

    def array(self) -> Array:
        check_limits(self.shape, "a witness")
        if isinstance(self.values, list):
            return np.resize(np.array(self.values, object), self.shape)
        return np.resize(np.frombuffer(bytes.fromhex(self.values), dtype_of(self.type)), self.shape)


class _Heading(Struct, array_like=True):
    """The start of a witness, which can be read even if its operator is unknown."""

    op: str


class _Witness(_Heading):
    """A case as a Graph, and the wrong outputs that it `returned`, if it did not pass."""

    opset: int
    symbolic: bool
    nodes: list[tuple[str, tuple[str, ...], tuple[str, ...], Mapping[str, Any]]]
    leaves: dict[str, tuple[Source, _Tensor]]
    outputs: tuple[str, ...]
    subject: int
    returned: list[_Tensor]


def periodic(case: Case) -> Case:
    """The case as a witness can keep it, however large it is."""

    def repeated(array: Array, role: Role | None, place: int) -> Array:
        is_long = isinstance(role, Tensor) and array.size > PERIOD
        return np.resize(array.ravel()[:PERIOD], array.shape) if is_long else array

    return with_tensors(case, repeated)


def can_keep(case: Case) -> bool:
    """A graph may not be defined on other values, and a witness holds neither a block nor a tensor
    as an attribute."""
    if graph_of(case).is_nested:
        return False
    attributes = (value for node in graph_of(case).nodes for value in node.attributes.values())
    try:
        is_judged = not case.graph or evaluate(periodic(case)).kind == "defined"
    except CaseError:
        return False
    return is_judged and all(isinstance(each, int | float | str | list) for each in attributes)


def witness_of(case: Case, returned: Outputs = ()) -> str:
    """`periodic(case)`, which passed, or else `returned` these wrong outputs."""
    graph, leaves = graph_of(case), {}
    for name, (array, source) in graph.leaves.items():
        role, _ = next(uses(graph, name))
        leaves[name] = source, _Tensor.of(array, PERIOD if isinstance(role, Tensor) else None)
    nodes = [(node.op, node.inputs, node.outputs, node.attributes) for node in graph.nodes]
    wiring = (nodes, leaves, graph.outputs, graph.subject)
    witness = _Witness(case.op, case.opset, case.symbolic, *wiring, list(map(_Tensor.of, returned)))
    return json.dumps(msgspec.to_builtins(witness, enc_hook=repr), separators=(",", ":"))


def parse_witness(text: str) -> tuple[Case, Outputs]:
    found = converted(json.loads(text), _Witness)
    nodes = tuple(GraphNode(*each) for each in found.nodes)
    leaves = {name: Leaf(tensor.array(), source) for name, (source, tensor) in found.leaves.items()}
    graph = Graph(found.opset, nodes, leaves, found.outputs, found.subject, found.symbolic)
    return case_of(graph), tuple(each.array() for each in found.returned)


def op_of(witness: str) -> str:
    return msgspec.json.decode(witness, type=_Heading).op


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
