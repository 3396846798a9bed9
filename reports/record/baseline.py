"""The findings that a team knows of, the support that it relies on, and the evidence for both."""

import base64
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import onnx
from msgspec import Struct
from onnx import numpy_helper

from reference.case import Case, read_tensor
from reference.cells import Cell
from reference.graph.model import StoredModel
from reference.graph.parsing import from_model
from reference.registry import OPERATORS
from reports.record.cause import Cause
from reports.record.finding import Finding, TargetInfo

_MOST_MODEL_BYTES, _MOST_RUNS = 2048, 8


@dataclass(frozen=True)
class Entry:
    """`reproducer` has a packed model for each run, or is "" for a case too large to keep."""

    id: str
    causes: tuple[Cause, ...]
    reason: str = ""
    reproducer: str = ""

    @property
    def is_flaky(self) -> bool:
        return any(cause.symptom.is_flaky for cause in self.causes)

    @property
    def is_shrunk(self) -> bool:
        """Whether its reproducer is, which shows the first cause."""
        return not (self.is_flaky or self.causes[0].is_one_case)

    def covers(self, cell: Cell) -> bool:
        return any(cause.covers(cell) for cause in self.causes)

    def adopt(self, finding: Finding) -> Finding:
        """The finding as this entry's, and so as known."""
        return replace(finding, id=self.id, causes=self.causes, is_known=True, reason=self.reason)

    def runs(self) -> tuple[StoredModel, ...]:
        """The reproducer's past, and then its case."""
        try:
            return tuple(map(_unpacked, self.reproducer.split()))
        except zlib.error as error:
            raise ValueError(f"the reproducer of {self.id} is damaged") from error

    def case(self) -> Case | None:
        runs = self.runs() if self.causes[0].op in OPERATORS else ()
        return from_model(runs[-1].model, runs[-1].feeds) if runs else None


def _unpacked(text: str) -> StoredModel:
    data = zlib.decompressobj().decompress(base64.b64decode(text, validate=True), _MOST_MODEL_BYTES)
    model = onnx.load_model_from_string(data)
    inputs, initializers = {each.name for each in model.graph.input}, model.graph.initializer
    feeds = {each.name: read_tensor(each) for each in initializers if each.name in inputs}
    for number in reversed(range(len(initializers))):
        if initializers[number].name in inputs:
            del initializers[number]
    return StoredModel(model, feeds)


def pack_reproducer(finding: Finding) -> str:
    """Each model has its feeds as default values, which is how ONNX spells a graph input's."""
    if finding.huge:  # Every run tries each reproducer.
        return ""
    found = []
    for run in (*finding.past, finding.stored):
        model = onnx.ModelProto()
        model.CopyFrom(run.model)
        model.graph.initializer.extend(map(numpy_helper.from_array, run.feeds.values(), run.feeds))
        found.append(model.SerializeToString())
    if len(found) > _MOST_RUNS or max(map(len, found)) > _MOST_MODEL_BYTES:
        return ""
    return " ".join(base64.b64encode(zlib.compress(each, 9)).decode() for each in found)


class WrongResults(Struct, frozen=True, forbid_unknown_fields=True):
    """The checksums of an operator's accepted wrong results, and the entries that it had then."""

    op: str
    entries: tuple[str, ...]
    checksums: str


@dataclass(frozen=True)
class Baseline:
    """`checked` and `witnesses` are as in Evidence. `target` is a `target_name`, or "" in a file
    from before format 3."""

    entries: tuple[Entry, ...] = ()
    supported: frozenset[Cell] = frozenset()
    checked: Mapping[str, str] = field(default_factory=dict)
    witnesses: tuple[str, ...] = ()
    target: str = ""
    wrong: tuple[WrongResults, ...] = ()

    def accepted_results(self) -> set[tuple[str, str]]:
        """As `wrong` in Evidence. Once an entry is gone, any of its operator's may be its fault."""
        ids = {each.id for each in self.entries}
        valid = (row for row in self.wrong if ids.issuperset(row.entries))
        return {(row.op, each) for row in valid for each in row.checksums.split()}


def target_name(target: TargetInfo) -> str:
    """The same for every version of a target, wherever it lies and however it was selected."""
    if target.kind == "kernels":
        # They are the same sources, and which of them is the default depends on the machine.
        return "cupy or host"
    if target.kind == "ort":
        return f"ort-{target.provider.lower().removesuffix('executionprovider')}"
    where, colon, function = target.name.rpartition(":")
    name = (Path(where).stem if where.endswith(".py") else where) + colon + function
    device = target.options.get("device", "CPU")
    return name if device == "CPU" else f"{name} on {device}"


class SupportRow(Struct, forbid_unknown_fields=True):
    """The cells of an operator that have one each of these modes, opsets and types."""

    op: str
    modes: list[str]
    opsets: tuple[int, ...]
    types: list[str]


def support_rows(supported: Iterable[Cell]) -> list[SupportRow]:
    """Few rows that have exactly these cells."""
    opsets, modes, types = defaultdict(list), defaultdict(list), defaultdict(list)
    for cell in sorted(supported):
        opsets[cell.op, cell.type, cell.mode].append(cell.opset)
    for (op, type_, mode), some in opsets.items():
        modes[op, type_, tuple(some)].append(mode)
    for (op, type_, numbers), names in modes.items():
        types[op, tuple(sorted(names)), numbers].append(type_)
    return [
        SupportRow(op, list(filter(None, names)), numbers, sorted(some))
        for (op, names, numbers), some in sorted(types.items())
    ]
