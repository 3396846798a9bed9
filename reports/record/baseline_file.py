"""A baseline as a file that people review and edit.

A slip in an edit must not silently widen an entry, or leave a cell unguarded.
"""

import difflib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
import onnx
from msgspec import Struct

from reference import scope
from reference.case import OPSETS
from reference.cells import Cell, cells
from reference.graph.evaluation import evaluate
from reference.registry import OPERATORS
from reference.traits import About, Vocabulary, Weight, trait
from reports.record import evidence, upgrade
from reports.record.baseline import Baseline, Entry, SupportRow, WrongResults, support_rows
from reports.record.cause import VERDICTS, Cause, Conditions, Hints
from reports.record.files import parse_versioned, reading, write_atomically
from reports.record.finding import ID_PATTERN
from reports.record.located import Located, locate

# The traits and settings of an operator, as far as they are known.
Vocabularies = Callable[[str], Vocabulary | None]

FORMAT = 3
# How alike two names must be: two swapped letters of three still are.
_SLIP = 0.65
# An opset that is further past the installed onnx's newest is taken for a slip.
_OPSETS_AHEAD = 10
# A cell. For a huge case, a description follows it.
_CHECKED_KEY = re.compile(r"([\w.]+)-opset([1-9][0-9]*)-(\w+)(?:-(\w+))?(?:: .+)?", re.DOTALL)


class _Entry(Struct, kw_only=True, forbid_unknown_fields=True):
    """A ticket's number is a reason too. `from_format` is read, and no longer needed."""

    id: str
    title: str = ""
    reason: str | int = ""
    op: str
    verdict: str
    when: list[Conditions]
    reproducer: str = ""
    from_format: int | msgspec.UnsetType = msgspec.UNSET


class _File(Struct, kw_only=True, forbid_unknown_fields=True):
    format: int
    target: str = ""
    known: list[_Entry]
    supported: list[SupportRow] = []
    checked: dict[str, Any] = {}
    wrong: list[WrongResults] = []
    witnesses: list[str] = []


_PARTS = (_File, _Entry, Conditions, Hints, SupportRow, WrongResults)
_KEYS = {key for part in _PARTS for key in part.__struct_fields__}


def write(baseline: Baseline, path: Path, title: Callable[[Sequence[Cause]], str]) -> None:
    def stored(entry: Entry) -> _Entry:
        op, verdict, _ = entry.causes[0].failure
        when = [Conditions.of(each, verdict) for each in entry.causes]
        return _Entry(
            id=entry.id,
            title=title(entry.causes),
            reason=entry.reason,
            op=op,
            verdict=verdict,
            when=when,
            reproducer=entry.reproducer,
        )

    file = _File(
        format=FORMAT,
        target=baseline.target,
        known=list(map(stored, baseline.entries)),
        supported=support_rows(baseline.supported),
        checked=dict(sorted(baseline.checked.items())),
        wrong=list(baseline.wrong),
        witnesses=evidence.packed(baseline.witnesses),
    )
    write_atomically(path, _laid_out(msgspec.to_builtins(file)) + "\n")


def _laid_out(value: Any, indent: str = "", is_one_line: bool = False) -> str:
    """JSON with one line for each cause and each row, so that a change is a small diff."""
    if is_one_line or not (value and isinstance(value, list | dict)):
        return json.dumps(value, ensure_ascii=False)
    inner = indent + "  "
    if isinstance(value, dict):
        lines = (f"{json.dumps(key)}: {_laid_out(each, inner)}" for key, each in value.items())
    else:
        lines = (
            _laid_out(each, inner, not (isinstance(each, dict) and "when" in each))
            for each in value
        )
    start, end = "{}" if isinstance(value, dict) else "[]"
    return f"{start}\n" + ",\n".join(inner + line for line in lines) + f"\n{indent}{end}"


def read_bytes(path: Path) -> bytes:
    with reading(f"the baseline {path}", "make one with `onnx-parity accept`"):
        return path.read_bytes()


def parse(data: bytes, name: object, vocabulary: Vocabularies) -> Baseline:
    with reading(f"the baseline {name}", "mend it, or make a new one with `onnx-parity accept`"):
        root = locate(data)
        if "format" in root.read(dict):
            root["format"].read(int)
        parse_versioned(data, name, FORMAT)
        file = root.read(_File, _KEYS)
        root["format"].check_name("format", file.format, range(1, FORMAT + 1))
        is_old, entries = file.format < FORMAT, dict[str, Entry]()
        for stored, place in zip(file.known, root.members("known"), strict=True):
            entry = _parse_entry(stored, place, vocabulary)
            if is_old:
                causes = (new for old in entry.causes for new in upgrade.entry_causes(old))
                entry = replace(entry, causes=tuple(causes))
            if entries.setdefault(entry.id, entry) is not entry:
                raise place.error(f"two entries have the id {entry.id}")
        checked = {key: _parse_checked(key, root["checked"][key]) for key in file.checked}
        return Baseline(
            tuple(entries.values()),
            frozenset(cell for row in root.members("supported") for cell in _parse_row(row)),
            upgrade.checked(checked) if is_old else checked,
            tuple(x for line in root.members("witnesses") for x in _parse_witnesses(line, is_old)),
            file.target,
            tuple(file.wrong),
        )


def _is_known_operator(op: str, place: Located) -> bool:
    """An operator of a later release is kept as it is, unless it looks like a slip of the pen."""
    known = [each.lower() for each in OPERATORS]
    if not (op.isascii() and op.replace(".", "_").isidentifier()) or (
        not onnx.defs.has(op) and difflib.get_close_matches(op.lower(), known, cutoff=_SLIP)
    ):
        place.check_name("operator", op, OPERATORS)
    return op in OPERATORS


def _parse_entry(stored: _Entry, place: Located, vocabulary: Vocabularies) -> Entry:
    place["verdict"].check_name("verdict", stored.verdict, VERDICTS)
    known = vocabulary(stored.op) if _is_known_operator(stored.op, place["op"]) else None
    for conditions, line in zip(stored.when, place.members("when"), strict=True):
        _check_conditions(conditions, line, known)
    causes = tuple(each.cause(stored.op, stored.verdict) for each in stored.when)
    entry = Entry(stored.id, causes, str(stored.reason), stored.reproducer)
    if not (ID_PATTERN.fullmatch(entry.id) and causes):
        raise place.error(f'the entry {entry.id!r} needs a lower-case id and a "when"')
    with (place["reproducer"] if entry.reproducer else place).unpacking():
        if case := entry.case():
            evaluate(case)
    return entry


def _check_conditions(stored: Conditions, place: Located, known: Vocabulary | None) -> None:
    place.check_name("verdict", stored.verdict or VERDICTS[0], VERDICTS)
    for name, weight in stored.needs.items():
        need = place["needs"][name]
        need.check_name("weight", weight.lower(), [each.name.lower() for each in Weight])
        need.check_name("trait", name, known.traits if known else [name])
    # An invalid case can have any mode, type or attribute.
    is_valid = not any(trait(name).about is About.INVALIDITY for name in stored.needs)
    for setting in stored.where if known else ():
        assert known is not None
        place["where"][setting].check_name("setting", setting, known.settings)
        for each in place["where"].members(setting):
            value = each.read(int) if setting in ("opset", "rank") else each.value
            each.check_name(setting, value, known.settings[setting] if is_valid else [value])


def _parse_row(row: Located) -> list[Cell]:
    for key in (each for each in ("opsets", "types") if not row.value[each]):
        raise row[key].error(f'"{key}" is empty, so that the row guards nothing')
    modes = row.members("modes") or [replace(row["modes"], value="")]
    return _cells(row, row.value["op"], row.members("opsets"), row.members("types"), modes)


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
    if not evidence.CHECKED.fullmatch(line.read(str)):
        raise line.error(f"the evidence of {key} is damaged")
    return str(line.value)


def _parse_witnesses(line: Located, is_old: bool) -> list[str]:
    with line.unpacking():
        witnesses = evidence.unpacked([line.value])
        witnesses = list(map(upgrade.witness, witnesses)) if is_old else witnesses
        for witness in (each for each in witnesses if evidence.op_of(each) in OPERATORS):
            evidence.parse_witness(witness)
    return witnesses
