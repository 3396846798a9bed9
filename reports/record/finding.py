"""One fault, with the smallest case that shows it."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from reference.answer import Answer
from reference.case import Case
from reference.dtypes import Array
from reference.model import StoredModel, from_model
from reference.operators import data_elements, evaluate
from reference.traits import Weight
from reports.record import onnx_folder
from reports.record.cause import Cause, digest, is_same_fault, joined, parse_cause
from reports.record.files import FORMAT, parse_versioned

ID_PATTERN = re.compile(r"[a-z0-9][a-z0-9-]{0,99}")


@dataclass(frozen=True)
class TargetInfo:
    """What ran. `arguments` name it on a command line; `kind` says how a reproducer calls it."""

    name: str
    kind: str
    arguments: tuple[str, ...] = ()
    runtime: str = ""
    version: str = ""
    provider: str = ""
    device: str = ""
    optimization: str = ""
    provider_library: str = ""
    # For a user's target: its name, with a file's path made absolute.
    location: str = ""
    options: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_exact(self) -> bool:
        return self.kind == "kernels"

    @property
    def label(self) -> str:
        """Runs with the same label are runs of one target. The machine may differ between them."""
        settings = [f"{key}={value}" for key, value in sorted(self.options.items())]
        if self.optimization not in ("", "all"):
            settings.append(f"optimization={self.optimization}")
        return " ".join(filter(None, [self.name, self.version, *settings]))


def parse_target_info(fields: Mapping[str, Any]) -> TargetInfo:
    texts = {name: str(fields[name]) for name in fields if name not in ("arguments", "options")}
    options = {str(key): str(value) for key, value in fields["options"].items()}
    return TargetInfo(**texts, arguments=tuple(map(str, fields["arguments"])), options=options)


@dataclass(frozen=True, eq=False)
class Finding:
    """`causes` are the ways in which the fault was reached. `cells` counts its failing cases."""

    id: str
    target: TargetInfo
    causes: tuple[Cause, ...]
    stored: StoredModel
    actual: Array | None = None
    message: str = ""
    stderr: str = ""
    is_reduced: bool = True
    # False if time ran out before every setting had been varied.
    is_diagnosed: bool = True
    is_flaky: bool = False
    is_known: bool = False
    reason: str = ""
    # Whether it goes away with the optimiser off. None for a target that has no such switch.
    needs_optimiser: bool | None = None
    cells: Mapping[str, int] = field(default_factory=dict)
    # Those of the stored case.
    traits: tuple[str, ...] = ()
    settings: Mapping[str, str | int] = field(default_factory=dict)

    @property
    def op(self) -> str:
        return self.causes[0].op

    @property
    def verdict(self) -> str:
        return self.causes[0].verdict

    @property
    def path(self) -> str:
        return f"findings/{self.id}"

    @cached_property
    def case(self) -> Case:
        return from_model(self.stored.model, self.stored.feeds)

    @cached_property
    def answer(self) -> Answer:
        return evaluate(self.case)


_PLAIN_FIELDS = {
    "message": str,
    "stderr": str,
    "is_reduced": bool,
    "is_diagnosed": bool,
    "is_flaky": bool,
    "is_known": bool,
    "reason": str,
}


def id_for(cause: Cause, target: TargetInfo) -> str:
    """The same for one fault under any seed, as long as it is diagnosed alike."""
    needs = sorted(name for name, weight in cause.needs.items() if weight > Weight.INCIDENTAL)
    mark = digest([target.name, cause.symptom, needs, cause.where.get("mode")])
    return f"{cause.op.lower()}-{cause.verdict}-{mark}"


def is_same_finding(a: Finding, b: Finding) -> bool:
    if a.target.label != b.target.label or a.is_known != b.is_known:
        return False
    if a.is_known:
        return a.id == b.id
    is_related = any(is_same_fault(first, second) for first in a.causes for second in b.causes)
    return is_related or _accounts_for(a, b) or _accounts_for(b, a)


def _accounts_for(one: Finding, other: Finding) -> bool:
    """Whether one fault would fail the other's case anyway, so nothing tells them apart."""
    return (
        one.causes[0].kind == other.causes[0].kind
        and one.is_reduced
        and not one.is_flaky
        and any(cause.is_met(other.traits, other.settings) for cause in one.causes)
    )


def merged(old: Finding, new: Finding) -> Finding:
    """One finding with the causes of both, under the older id and with the better reproducer."""
    cells = {cell: old.cells.get(cell, 0) + count for cell, count in new.cells.items()}
    best = min(old, new, key=lambda f: (not f.is_reduced, f.is_flaky, data_elements(f.case)))
    causes = best.causes
    for cause in (new if best is old else old).causes:
        causes = joined(causes, cause)
    return replace(best, id=old.id, causes=causes, cells={**old.cells, **cells})


def to_json(finding: Finding) -> str:
    cause = finding.causes[0]
    document = {
        "format": FORMAT,
        "id": finding.id,
        "op": cause.op,
        "verdict": cause.verdict,
        "when": [each.conditions() for each in finding.causes],
        "target": asdict(finding.target),
        **{name: getattr(finding, name) for name in _PLAIN_FIELDS},
        "needs_optimiser": finding.needs_optimiser,
        "traits": finding.traits,
        "settings": finding.settings,
        "cells": dict(sorted(finding.cells.items())),
    }
    return json.dumps(document, indent=1) + "\n"


def to_files(finding: Finding) -> dict[str, bytes]:
    """Everything that the finding is made of; exports are derived from these."""
    files = onnx_folder.to_files(finding.stored, finding.answer.output)
    files["finding.json"] = to_json(finding).encode()
    if finding.actual is not None:
        files["actual.pb"] = onnx_folder.tensor_bytes(finding.actual)
    return files


def from_files(files: onnx_folder.Files, what: object) -> Finding:
    document = parse_versioned(files["finding.json"], what)
    if not ID_PATTERN.fullmatch(document["id"]):
        raise ValueError(f"{document['id']!r} is not a finding's id")
    finding = Finding(
        document["id"],
        parse_target_info(document["target"]),
        tuple(parse_cause(document, each) for each in document["when"]),
        onnx_folder.data_sets(files)[0].stored,
        onnx_folder.parse_tensor(files["actual.pb"]) if "actual.pb" in files else None,
        needs_optimiser=document["needs_optimiser"],
        traits=tuple(map(str, document["traits"])),
        settings=dict(document["settings"]),
        cells={str(cell): int(count) for cell, count in document["cells"].items()},
        **{name: kind(document[name]) for name, kind in _PLAIN_FIELDS.items()},
    )
    if finding.op != finding.case.op or not finding.answer.kind:
        raise ValueError("its model is not of the operator that it names")
    return finding
