"""The findings that a team knows of, the support that it relies on, and the evidence for both."""

import base64
import difflib
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

import onnx
from onnx import numpy_helper

from reference import scope
from reference.case import OPSETS, Case
from reference.cells import Cell, cells
from reference.graph import evaluate
from reference.model import StoredModel
from reference.ops import OPERATORS
from reference.parsing import from_model, read_tensor
from reference.traits import Vocabulary, Weight
from reports.record import evidence
from reports.record.cause import VERDICTS, Cause, parse_cause
from reports.record.files import parse_versioned, reading, write_atomically
from reports.record.finding import ID_PATTERN, Finding, TargetInfo
from reports.record.located import Located, locate

FORMAT = 3
_MOST_MODEL_BYTES, _MOST_RUNS = 2048, 8
# How alike two names must be: two swapped letters of three still are.
_SLIP = 0.65
# An opset that is further past the installed onnx's newest is taken for a slip.
_OPSETS_AHEAD = 10
# A cell. For a huge case, a description follows it.
_CHECKED_KEY = re.compile(r"(\w+)-opset([1-9][0-9]*)-(\w+)(?:-(\w+))?(?:: .+)?", re.DOTALL)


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
        return any(cause.is_flaky for cause in self.causes)

    @property
    def is_shrunk(self) -> bool:
        return not (self.is_flaky or any(cause.is_one_case for cause in self.causes))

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


@dataclass(frozen=True)
class Baseline:
    """`checked` and `witnesses` are as in Evidence. `target` is a `target_name`, or "" in a file
    from before format 3."""

    entries: tuple[Entry, ...] = ()
    supported: frozenset[Cell] = frozenset()
    checked: Mapping[str, str] = field(default_factory=dict)
    witnesses: tuple[str, ...] = ()
    target: str = ""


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


def support_rows(supported: Iterable[Cell]) -> list[dict[str, Any]]:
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
        "target": line(baseline.target),
        "known": listing(map(entry_text, baseline.entries), "  "),
        "supported": listing(map(line, support_rows(baseline.supported)), "  "),
        "checked": mapping(
            {cell: line(bits) for cell, bits in sorted(baseline.checked.items())}, "  "
        ),
        "witnesses": listing(map(line, evidence.packed(baseline.witnesses)), "  "),
    }
    write_atomically(path, mapping(sections, "") + "\n")


def read_bytes(path: Path) -> bytes:
    with reading(f"the baseline {path}", "make one with `onnx-parity accept`"):
        return path.read_bytes()


def parse(data: bytes, name: object, vocabulary: Callable[[str], Vocabulary]) -> Baseline:
    """`vocabulary` gives the traits and settings of an operator.

    A slip in an edit must not silently widen an entry, or leave a cell unguarded.
    """
    with reading(f"the baseline {name}", "mend it, or make a new one with `onnx-parity accept`"):
        root = locate(data)
        if stated := root.of(dict).get("format"):
            stated.of(int)
        parse_versioned(data, name, FORMAT)
        optional = {"target": "", "supported": [], "checked": {}, "witnesses": []}
        parts = {key: Located(value, 0, key) for key, value in optional.items()}
        parts |= root.fields(("format", "known"), optional)
        entries: dict[str, Entry] = {}
        for each in parts["known"].members(dict):
            entry = _parse_entry(each, _parse_format(parts["format"]), vocabulary)
            if entries.setdefault(entry.id, entry) is not entry:
                raise each.error(f"two entries have the id {entry.id}")
        checked = parts["checked"].of(dict)
        return Baseline(
            tuple(entries.values()),
            frozenset(cell for row in parts["supported"].members(dict) for cell in _parse_row(row)),
            {key: _parse_checked(key, line) for key, line in checked.items()},
            tuple(w for line in parts["witnesses"].members(str) for w in _parse_witnesses(line)),
            parts["target"].of(str),
        )


def _parse_format(number: Located) -> int:
    number.check_name("format", number.of(int), range(1, FORMAT + 1))
    return int(number.value)


def _is_known_operator(op: str, place: Located) -> bool:
    """An operator of a later release is kept as it is, unless it looks like a slip of the pen."""
    known = [each.lower() for each in OPERATORS]
    if not (op.isascii() and op.isidentifier()) or (
        not onnx.defs.has(op) and difflib.get_close_matches(op.lower(), known, cutoff=_SLIP)
    ):
        place.check_name("operator", op, OPERATORS)
    return op in OPERATORS


def _parse_entry(
    place: Located, file_format: int, vocabulary: Callable[[str], Vocabulary]
) -> Entry:
    optional = ("title", "reason", "reproducer", "from_format")
    parts, document = place.fields(("id", "op", "verdict", "when"), optional), place.plain()
    for key in parts.keys() - {"when", "from_format"}:
        # A ticket's number is a reason too.
        parts[key].of(*((str, int) if key == "reason" else (str,)))
    parts["verdict"].check_name("verdict", document["verdict"], VERDICTS)
    known = vocabulary(document["op"]) if _is_known_operator(document["op"], parts["op"]) else None
    for each in parts["when"].members(dict):
        _check_conditions(each, known)
    causes = tuple(parse_cause(document, each) for each in document["when"])
    reason, reproducer = str(document.get("reason", "")), document.get("reproducer", "")
    made_in = _parse_format(parts["from_format"]) if "from_format" in parts else file_format
    entry = Entry(document["id"], causes, reason, reproducer, made_in == 1)
    if not (ID_PATTERN.fullmatch(entry.id) and causes):
        raise place.error(f'the entry {entry.id!r} needs a lower-case id and a "when"')
    with parts.get("reproducer", place).unpacking():
        if case := entry.case():
            evaluate(case)
    return entry


def _check_conditions(place: Located, known: Vocabulary | None) -> None:
    parts = place.fields(("symptom", "needs", "where"), ("verdict", "hints"))
    parts["symptom"].of(str)
    if verdict := parts.get("verdict"):
        verdict.check_name("verdict", verdict.of(str), VERDICTS)
    if hints := parts.get("hints"):
        for key, hint in hints.fields((), ("moot", "elements", "exponent")).items():
            if key == "moot":
                hint.members(str)
            else:
                hint.of(int)
    needs = parts["needs"].of(dict)
    for trait, weight in needs.items():
        weight.check_name("weight", weight.of(str).lower(), [each.name.lower() for each in Weight])
        if known:
            weight.check_name("trait", trait, known.traits)
    is_valid = not any(trait.endswith("(invalid)") for trait in needs)
    for setting, values in parts["where"].of(dict).items():
        if known:
            values.check_name("setting", setting, known.settings)
        for each in values.members(int) if setting in ("opset", "rank") else values.of(list):
            # An invalid case can have any mode, type or attribute.
            if known and is_valid:
                each.check_name(setting, each.of(str, int), known.settings[setting])


def _parse_row(row: Located) -> list[Cell]:
    parts = row.fields(("op", "modes", "opsets", "types"), ())
    op, opsets = parts["op"].of(str), parts["opsets"].members(int)
    types, modes = parts["types"].members(str), parts["modes"].members(str)
    for key in (each for each in ("opsets", "types") if not parts[each].value):
        raise parts[key].error(f'"{key}" is empty, so that the row guards nothing')
    return _cells(row, op, opsets, types, modes or [replace(parts["modes"], value="")])


def _cells(
    place: Located, op: str, opsets: list[Located], types: list[Located], modes: list[Located]
) -> list[Cell]:
    """Those of the product that exist. Each opset, type and mode must be part of one."""
    found = [Cell(op, o.value, t.value, m.value) for o, t, m in product(opsets, types, modes)]
    if not _is_known_operator(op, place):
        return found
    known = cells(op, scope.opsets(op))
    for each in opsets:
        if _as_known(each.value) not in scope.opsets(op):
            covered = f"{scope.opsets(op)[0]} to {scope.opsets(op)[-1]}"
            raise each.error(f"{op} is not covered at opset {each.value}, only at {covered}")
    for each in types:
        each.check_name("type", each.value, {cell.type for cell in known})
    for each in modes:
        if bool(each.value) != bool(known[0].mode):
            names = ", ".join(OPERATORS[op].modes(OPSETS[-1]))
            raise each.error(f"{op} needs a mode, of {names}" if names else f"{op} has no modes")
        each.check_name("mode", each.value, {cell.mode for cell in known})
    found = [cell for cell in found if _exists(cell)]
    for name, listed in (("mode", modes), ("type", types), ("opset", opsets)):
        for each in listed:
            if not any(getattr(cell, name) == each.value for cell in found):
                raise each.error(
                    f"{op} has no cell with the {name} {each.value} and the rest of this line"
                )
    return found


def _as_known(opset: int) -> int:
    """The file may come from a machine with a newer onnx, where the operator is still the same."""
    return OPSETS[-1] if OPSETS[-1] < opset <= scope.ALL_OPSETS[-1] + _OPSETS_AHEAD else opset


def _exists(cell: Cell) -> bool:
    opset = _as_known(cell.opset)
    return cell._replace(opset=opset) in cells(cell.op, (opset,))


def _parse_checked(key: str, line: Located) -> str:
    if not (found := _CHECKED_KEY.fullmatch(key)):
        raise line.error(f"{key!r} is not a cell, such as Pad-opset19-float32-edge")
    op, opset, type_, mode = found.groups("")
    _cells(line, op, *([replace(line, value=each)] for each in (int(opset), type_, mode)))
    if not evidence.CHECKED.fullmatch(line.of(str)):
        raise line.error(f"the evidence of {key} is damaged")
    return str(line.value)


def _parse_witnesses(line: Located) -> list[str]:
    with line.unpacking():
        witnesses = evidence.unpacked([line.value])
        for witness in (each for each in witnesses if evidence.op_of(each) in OPERATORS):
            evidence.parse_witness(witness)
    return witnesses
