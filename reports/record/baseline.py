"""The findings that a team knows of, and the support that it relies on."""

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import onnx
from onnx import numpy_helper

from reference.case import Case
from reference.cells import Cell, cells
from reference.graph import evaluate
from reference.model import StoredModel
from reference.ops import OPERATORS
from reference.parsing import from_model, read_tensor
from reports.record import identity
from reports.record.cause import Cause, parse_cause
from reports.record.files import FORMAT, parse_versioned, reading, write_atomically
from reports.record.finding import ID_PATTERN, Finding
from reports.record.run import Record

_MOST_REPRODUCER_BYTES = 2048
_ENTRY_KEYS = {"id", "title", "reason", "op", "verdict", "when", "reproducer"}


@dataclass(frozen=True)
class Entry:
    """`reproducer` is a packed model, or "" for a case too large to keep here."""

    id: str
    causes: tuple[Cause, ...]
    reason: str = ""
    reproducer: str = ""

    def covers(self, cell: Cell) -> bool:
        return any(cause.op == cell.op and cause.admits(cell._asdict()) for cause in self.causes)

    def adopt(self, finding: Finding) -> Finding:
        """The finding as this entry's, and so as known."""
        return replace(finding, id=self.id, causes=self.causes, is_known=True, reason=self.reason)

    def case(self) -> Case | None:
        if not self.reproducer or self.causes[0].op not in OPERATORS:
            return None
        packed = base64.b64decode(self.reproducer, validate=True)
        try:
            data = zlib.decompressobj().decompress(packed, _MOST_REPRODUCER_BYTES)
        except zlib.error as error:
            raise ValueError(f"the reproducer of {self.id} is damaged") from error
        model = onnx.load_model_from_string(data)
        inputs = {each.name for each in model.graph.input}
        feeds = {t.name: read_tensor(t) for t in model.graph.initializer if t.name in inputs}
        return from_model(model, feeds)


def _packed(stored: StoredModel) -> str:
    """The model with its feeds as default values, which is how ONNX spells a graph input's."""
    model = onnx.ModelProto()
    model.CopyFrom(stored.model)
    model.graph.initializer.extend(
        map(numpy_helper.from_array, stored.feeds.values(), stored.feeds)
    )
    data = model.SerializeToString()
    is_small = len(data) <= _MOST_REPRODUCER_BYTES
    return base64.b64encode(zlib.compress(data, 9)).decode() if is_small else ""


@dataclass(frozen=True)
class Baseline:
    entries: tuple[Entry, ...] = ()
    supported: frozenset[Cell] = frozenset()


def accept(baseline: Baseline, record: Record, *, drop_fixed: bool = False) -> Baseline:
    """`baseline` with the record's findings and support. Reasons and unmet entries stay."""
    fixed = {each.id for each in record.fixed if drop_fixed}
    entries = {each.id: each for each in baseline.entries if each.id not in fixed}
    for finding in record.findings:
        same = (e for e in entries.values() if identity.is_same_entry(e.id, e.causes, finding))
        entry = next(same, Entry(identity.free_id(finding, entries), ()))
        causes = reduce(identity.joined, finding.causes, entry.causes)
        reproducer = entry.reproducer or _packed(finding.stored)
        entries[entry.id] = replace(entry, causes=causes, reproducer=reproducer)
    tally = record.tally
    # A cell in which nothing ran on the device any more has lost its support, with consent.
    outcomes = [key.split(" ") for key in tally.cells]
    lost = {
        cell for cell, verdict in outcomes if verdict in ("unsupported", "fallback", "opset-hole")
    }
    kept = {cell for cell in baseline.supported if str(cell) not in lost}
    supported = frozenset(kept | set(map(Cell.parse, tally.supported)))
    return Baseline(tuple(entries[name] for name in sorted(entries)), supported)


def _support_rows(supported: Iterable[Cell]) -> list[dict[str, Any]]:
    """Cells as few rows of operator, types, modes and opsets, each a full product."""
    opsets, modes, types = defaultdict(list), defaultdict(list), defaultdict(list)
    for cell in sorted(supported):
        opsets[cell.op, cell.type, cell.mode].append(cell.opset)
    for (op, type_, mode), some in opsets.items():
        modes[op, type_, tuple(some)].append(mode)
    for (op, type_, numbers), names in modes.items():
        types[op, tuple(sorted(names)), numbers].append(type_)
    return [
        {"op": op, "modes": list(filter(None, names)), "opsets": numbers, "types": sorted(some)}
        for (op, names, numbers), some in sorted(types.items())
    ]


def write(baseline: Baseline, path: Path, title: Callable[[Sequence[Cause]], str]) -> None:
    """One line for each cause and each row, so that a change is a small diff."""

    def listing(items: Iterable[str], indent: str) -> str:
        lines = ",\n".join(f"{indent}  {each}" for each in items)
        return f"[\n{lines}\n{indent}]" if lines else "[]"

    def line(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    def entry_text(entry: Entry) -> str:
        op, verdict, _ = entry.causes[0].failure
        simple = {"id": entry.id, "title": title(entry.causes), "reason": entry.reason}
        simple |= {"op": op, "verdict": verdict}
        parts = {name: line(value) for name, value in simple.items()}
        parts["when"] = listing((line(each.conditions()) for each in entry.causes), "      ")
        parts["reproducer"] = line(entry.reproducer)
        return "{\n" + ",\n".join(f'      "{k}": {v}' for k, v in parts.items()) + "\n    }"

    known = listing(map(entry_text, baseline.entries), "  ")
    supported = listing(map(line, _support_rows(baseline.supported)), "  ")
    text = f'{{\n  "format": {FORMAT},\n  "known": {known},\n  "supported": {supported}\n}}\n'
    write_atomically(path, text)


def read(path: Path) -> Baseline:
    return parse(read_bytes(path), path)


def read_bytes(path: Path) -> bytes:
    with reading(f"the baseline {path}", "make one with `onnx-parity accept`"):
        return path.read_bytes()


def parse(data: bytes, name: object) -> Baseline:
    with reading(f"the baseline {name}", "mend it, or make a new one with `onnx-parity accept`"):
        document = parse_versioned(data, name)
        _only(document, {"format", "known", "supported"})
        entries = tuple(map(_parse_entry, document["known"]))
        if len({each.id for each in entries}) < len(entries):
            raise ValueError("two entries have the same id")
        supported = [cell for row in document.get("supported", []) for cell in _parse_row(row)]
        return Baseline(entries, frozenset(supported))


def _only(document: Mapping[str, Any], keys: set[str]) -> None:
    """A misspelt key must not silently widen an entry, or be dropped on the next write."""
    if unknown := sorted(document.keys() - keys):
        raise ValueError(
            f"the key {unknown[0]!r} is unknown (use one of {', '.join(sorted(keys))})"
        )


def _parse_entry(document: Mapping[str, Any]) -> Entry:
    _only(document, _ENTRY_KEYS)
    for each in document["when"]:
        _only(each, {"symptom", "needs", "where"})
        if not all(isinstance(some, list) for some in each["where"].values()):
            raise ValueError('each value in "where" must be a list')
    causes = tuple(parse_cause(document, each) for each in document["when"])
    entry = Entry(
        document["id"], causes, str(document.get("reason", "")), document.get("reproducer", "")
    )
    if not (ID_PATTERN.fullmatch(entry.id) and causes):
        raise ValueError(f'the entry {entry.id!r} needs a lower-case id, an "op" and a "when"')
    if case := entry.case():
        evaluate(case)
    return entry


def _parse_row(row: Mapping[str, Any]) -> list[Cell]:
    _only(row, {"op", "modes", "opsets", "types"})
    found = [
        Cell(row["op"], opset, type_, mode)
        for opset in row["opsets"]
        for type_ in row["types"]
        for mode in row["modes"] or [""]
    ]
    # An operator of a later release is kept as it is.
    known = set(cells(row["op"]) if row["op"] in OPERATORS else found)
    if unknown := [cell for cell in found if cell not in known]:
        raise ValueError(f'"supported" names {unknown[0]}, which does not exist')
    return found
