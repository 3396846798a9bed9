"""The findings that a team knows of, the support that it relies on, and the evidence for both."""

import base64
import difflib
import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
from reference.traits import Vocabulary, Weight
from reports.record import evidence
from reports.record.cause import FLAKY, VERDICTS, Cause, parse_cause
from reports.record.files import parse_versioned, reading, write_atomically
from reports.record.finding import ID_PATTERN, Finding

FORMAT = 2
_MOST_MODEL_BYTES, _MOST_RUNS = 2048, 8
# How alike two names must be: two swapped letters of three still are.
_SLIP = 0.65
_ENTRY_KEYS = ("id", "title", "reason", "op", "verdict", "when", "reproducer", "from_format")


@dataclass(frozen=True)
class Entry:
    """`reproducer` has a packed model for each run, or is "" for a case too large to keep here.
    An entry that `is_coarse` comes from format 1, whose symptoms said less."""

    id: str
    causes: tuple[Cause, ...]
    reason: str = ""
    reproducer: str = ""
    is_coarse: bool = False

    @property
    def is_flaky(self) -> bool:
        return any(cause.symptom.endswith(FLAKY) for cause in self.causes)

    @property
    def is_shrunk(self) -> bool:
        return not (self.is_flaky or any(cause.is_one_case for cause in self.causes))

    def covers(self, cell: Cell) -> bool:
        return any(cause.op == cell.op and cause.admits(cell._asdict()) for cause in self.causes)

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


@dataclass(frozen=True)
class Baseline:
    """`checked` and `witnesses` are as in Evidence."""

    entries: tuple[Entry, ...] = ()
    supported: frozenset[Cell] = frozenset()
    checked: Mapping[str, str] = field(default_factory=dict)
    witnesses: tuple[str, ...] = ()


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

    def listing(items: Iterable[str], indent: str, brackets: str = "[]") -> str:
        lines = ",\n".join(f"{indent}  {each}" for each in items)
        return f"{brackets[0]}\n{lines}\n{indent}{brackets[1]}" if lines else brackets

    def line(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    def mapping(parts: Mapping[str, str], indent: str) -> str:
        return listing((f"{line(key)}: {text}" for key, text in parts.items()), indent, "{}")

    def entry_text(entry: Entry) -> str:
        op, verdict, _ = entry.causes[0].failure
        simple = {"id": entry.id, "title": title(entry.causes), "reason": entry.reason, "op": op}
        parts = {name: line(value) for name, value in {**simple, "verdict": verdict}.items()}
        parts["when"] = listing((line(each.conditions(verdict)) for each in entry.causes), "      ")
        parts["reproducer"] = line(entry.reproducer)
        return mapping(parts | ({"from_format": "1"} if entry.is_coarse else {}), "    ")

    sections = {
        "format": line(FORMAT),
        "known": listing(map(entry_text, baseline.entries), "  "),
        "supported": listing(map(line, _support_rows(baseline.supported)), "  "),
        "checked": mapping(
            {cell: line(bits) for cell, bits in sorted(baseline.checked.items())}, "  "
        ),
        "witnesses": listing(map(line, evidence.packed(baseline.witnesses)), "  "),
    }
    write_atomically(path, mapping(sections, "") + "\n")


def read_bytes(path: Path) -> bytes:
    with reading(f"the baseline {path}", "make one with `onnx-parity accept`"):
        return path.read_bytes()


@dataclass(frozen=True)
class _Names:
    """A misspelt name must not silently widen an entry, or be dropped on the next write.

    `start` is where in the file's `text` the part that is checked begins.
    """

    text: str
    start: int = 0

    def at(self, value: object) -> "_Names":
        found = self.text.find(json.dumps(value, ensure_ascii=False), self.start)
        return _Names(self.text, max(found, self.start))

    def check(self, what: str, names: Iterable[object], valid: Collection[object]) -> None:
        for name in (each for each in names if each not in valid):
            line = self.text.count("\n", 0, self.at(name).start) + 1
            (nearest,) = difflib.get_close_matches(str(name), list(map(str, valid)), 1, 0)
            raise ValueError(f"line {line}: the {what} {name!r} is unknown (is it {nearest!r}?)")


def parse(data: bytes, name: object, vocabulary: Callable[[str], Vocabulary]) -> Baseline:
    """`vocabulary` gives the traits and settings of an operator."""
    with reading(f"the baseline {name}", "mend it, or make a new one with `onnx-parity accept`"):
        document = parse_versioned(data, name, FORMAT)
        names = _Names(data.decode(json.detect_encoding(data)))
        names.check("key", document, ("format", "known", "supported", "checked", "witnesses"))
        entries = tuple(
            _parse_entry(
                {"from_format": document["format"], **each}, names.at(each.get("id")), vocabulary
            )
            for each in document["known"]
        )
        if len({each.id for each in entries}) < len(entries):
            raise ValueError("two entries have the same id")
        rows = document.get("supported", [])
        supported = frozenset(c for row in rows for c in _parse_row(row, names.at("supported")))
        witnesses = tuple(evidence.unpacked(document.get("witnesses", [])))
        for witness in (each for each in witnesses if evidence.op_of(each) in OPERATORS):
            evidence.parse_witness(witness)
        checked = dict(document.get("checked", {}))
        if not all(map(evidence.CHECKED.fullmatch, checked.values())):
            raise ValueError('a line of "checked" is damaged')
        return Baseline(entries, supported, checked, witnesses)


def _is_known_operator(op: str, names: _Names) -> bool:
    """An operator of a later release is kept as it is, unless it looks like a slip of the pen."""
    known = [each.lower() for each in OPERATORS]
    if not onnx.defs.has(op) and difflib.get_close_matches(op.lower(), known, cutoff=_SLIP):
        names.check("operator", [op], OPERATORS)
    return op in OPERATORS


def _parse_entry(
    document: Mapping[str, Any], names: _Names, vocabulary: Callable[[str], Vocabulary]
) -> Entry:
    names.check("key", document, _ENTRY_KEYS)
    names.check("verdict", [document["verdict"]], VERDICTS)
    known = vocabulary(document["op"]) if _is_known_operator(document["op"], names) else None
    for each in document["when"]:
        _check_conditions(each, names, known)
    causes = tuple(parse_cause(document, each) for each in document["when"])
    reason, reproducer = str(document.get("reason", "")), document.get("reproducer", "")
    entry = Entry(document["id"], causes, reason, reproducer, document["from_format"] == 1)
    if not (ID_PATTERN.fullmatch(entry.id) and causes):
        raise ValueError(f'the entry {entry.id!r} needs a lower-case id and a "when"')
    if case := entry.case():
        evaluate(case)
    return entry


def _check_conditions(
    conditions: Mapping[str, Any], names: _Names, known: Vocabulary | None
) -> None:
    names.check("key", conditions, ("verdict", "symptom", "needs", "where", "hints"))
    needs, where = conditions["needs"], conditions["where"]
    names.check("weight", map(str.lower, needs.values()), [each.name.lower() for each in Weight])
    if not all(isinstance(some, list) for some in where.values()):
        raise ValueError('each value in "where" must be a list')
    if known is not None:
        names.check("trait", needs, known.traits)
        names.check("setting", where, known.settings)
        # An invalid case can have any mode or type.
        if not any(trait.endswith("(invalid)") for trait in needs):
            for setting, values in where.items():
                names.check(setting, values, known.settings[setting])


def _parse_row(row: Mapping[str, Any], names: _Names) -> list[Cell]:
    names.check("key", row, ("op", "modes", "opsets", "types"))
    found = [
        Cell(row["op"], opset, type_, mode)
        for opset in row["opsets"]
        for type_ in row["types"]
        for mode in row["modes"] or [""]
    ]
    if _is_known_operator(row["op"], names):
        known = cells(row["op"])
        names.check("type", row["types"], {cell.type for cell in known})
        names.check("mode", row["modes"], {cell.mode for cell in known})
    return found
