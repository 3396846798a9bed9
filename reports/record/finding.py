"""One fault, with the smallest case that shows it."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from reference.answer import Answer, Outputs
from reference.case import Case
from reference.graph import evaluate
from reference.huge_case import HugeCase, from_stored
from reference.model import StoredModel
from reference.neighbours import is_known
from reference.parsing import from_model
from reports.record import onnx_folder, severity
from reports.record.cause import AFTER_OTHER_MODEL, AFTER_RERUN, FLAKY, Cause, parse_cause
from reports.record.files import parse_versioned

_LEAST_SAMPLE = 8
# Ends the id of a failure that a run had no time to work out.
UNSHRUNK = "-unshrunk"
ID_PATTERN = re.compile(r"[a-z0-9][a-z0-9-]{0,99}")
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")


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
    # Of a plugin provider: its version, the Python package that has it, and its device's number.
    provider_version: str = ""
    provider_package: str = ""
    provider_device: int = 0
    # Whether the provider changes a graph even with optimisation off.
    always_rewrites: bool = False
    # Whether the device is a driver that runs GPU code on the CPU.
    is_software: bool = False
    # The variables that a reproducer needs to get the same device.
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_exact(self) -> bool:
        return self.kind == "kernels"

    @property
    def label(self) -> str:
        """Runs with the same label are runs of one target. The machine may differ between them."""
        settings = [f"{key}={value}" for key, value in sorted(self.options.items())]
        if self.optimization not in ("", "all"):
            settings.append(f"optimization={self.optimization}")
        plugin = self.provider_version and f"plugin {self.provider_version}"
        device = f"device {self.provider_device}" if self.provider_device else ""
        software = "(software)" if self.is_software else ""
        words = [self.name, self.version, plugin, device, *settings, software]
        return " ".join(filter(None, words))


def parse_target_info(fields: Mapping[str, Any]) -> TargetInfo:
    others = {
        "arguments": tuple(map(str, fields["arguments"])),
        "options": _texts(fields["options"]),
        "environment": _texts(fields.get("environment", {})),
        "provider_device": int(fields.get("provider_device", 0)),
        **{name: bool(fields.get(name)) for name in ("always_rewrites", "is_software")},
    }
    parsed: dict[str, Any] = {**_texts(fields), **others}
    # A name cannot be quoted in a command.
    if odd := [name for name in parsed["environment"] if not _VARIABLE.fullmatch(name)]:
        raise ValueError(f"{odd[0]!r} is not the name of an environment variable")
    return TargetInfo(**parsed)


def _texts(fields: Mapping[str, Any]) -> dict[str, str]:
    return {str(key): str(value) for key, value in fields.items()}


@dataclass(frozen=True)
class Sample:
    """What was seen of a huge case's outputs. A finding's `answer` and `actual` have only the
    elements at `places`, which are flat, and some of those that were `judged`."""

    places: tuple[tuple[int, ...], ...]
    judged: int
    wrong: int
    # Those of the outputs that the target returned.
    shapes: tuple[tuple[int, ...], ...]
    # The sizes of the largest case of the same layout that passed, if one did.
    passing: Mapping[str, int]


def _parse_sample(document: Mapping[str, Any]) -> Sample:
    places, shapes = (
        tuple(tuple(map(int, each)) for each in document[name]) for name in ("places", "shapes")
    )
    passing = {str(measure): int(count) for measure, count in document["passing"].items()}
    return Sample(places, int(document["judged"]), int(document["wrong"]), shapes, passing)


def is_loose(cause: Cause, failed: int, passed: int) -> bool:
    """Whether most cases that meet a cause pass, so that its fault needs something more."""
    is_explained = cause.symptom.endswith((FLAKY, AFTER_RERUN, AFTER_OTHER_MODEL))
    return passed > max(failed, _LEAST_SAMPLE) and not is_explained


@dataclass(frozen=True, eq=False)
class Finding:
    """`causes` are the ways in which the fault was reached. `cells` counts its failing cases."""

    id: str
    target: TargetInfo
    causes: tuple[Cause, ...]
    stored: StoredModel
    actual: Outputs = ()
    message: str = ""
    stderr: str = ""
    # What must run before the case for it to fail.
    past: tuple[StoredModel, ...] = ()
    is_shrunk: bool = True
    # False if time ran out before every setting had been varied.
    is_diagnosed: bool = True
    is_flaky: bool = False
    # For a flaky one: in how many of how many further runs its case failed.
    rate: tuple[int, int] = (0, 0)
    is_known: bool = False
    reason: str = ""
    # Whether it goes away with the optimiser off. None if the target cannot tell.
    needs_optimiser: bool | None = None
    cells: Mapping[str, int] = field(default_factory=dict)
    # That of its worst failing case. Empty if none was recorded.
    level: str = ""
    # Of a sample of cases that met its causes: how many failed, and how many passed.
    sampled: tuple[int, int] = (0, 0)
    # Those of the stored case.
    traits: tuple[str, ...] = ()
    settings: Mapping[str, str | int] = field(default_factory=dict)
    # Its files, if this release does not know its operator. It then has no `case` or `answer`.
    foreign: onnx_folder.Files = field(default_factory=dict)
    # For a huge case. Its stored feeds are then patterns, and its `case` is hollow.
    huge: Sample | None = None

    @property
    def op(self) -> str:
        return self.causes[0].op

    @property
    def verdict(self) -> str:
        return self.causes[0].verdict

    @property
    def severity(self) -> str:
        """Its level, or else the gravest that its verdicts allow."""
        possible = (severity.of_verdict(each.verdict) for each in self.causes)
        return severity.gravest([self.level] if self.level else possible)

    @property
    def failing(self) -> int:
        return sum(self.cells.values())

    @property
    def path(self) -> str:
        return f"findings/{self.id}"

    @property
    def is_loose(self) -> bool:
        return is_loose(self.causes[0], *self.sampled)

    @property
    def size(self) -> int:
        return sum(each.size for each in self.stored.feeds.values())

    @cached_property
    def huge_case(self) -> HugeCase:
        return from_stored(self.stored)

    @cached_property
    def case(self) -> Case:
        return (
            self.huge_case.blank if self.huge else from_model(self.stored.model, self.stored.feeds)
        )

    @cached_property
    def answer(self) -> Answer:
        if self.huge:
            return self.huge_case.answer(tuple(np.array(at, np.int64) for at in self.huge.places))
        return evaluate(self.case)


# Each field under its key in finding.json, with its type.
_PLAIN_FIELDS = {
    **{name: (name, str) for name in ("message", "stderr", "reason")},
    **{name: (name, bool) for name in ("is_diagnosed", "is_flaky", "is_known")},
    "is_reduced": ("is_shrunk", bool),
}


def to_json(finding: Finding) -> str:
    cause = finding.causes[0]
    document = {
        # A release that knows no past or no pattern would run the wrong case, so it must refuse.
        "format": 3 if finding.huge else 2 if finding.past else 1,
        "id": finding.id,
        "op": cause.op,
        "verdict": cause.verdict,
        "severity": finding.severity,
        "when": [each.conditions(cause.verdict) for each in finding.causes],
        "target": asdict(finding.target),
        **{key: getattr(finding, name) for key, (name, _) in _PLAIN_FIELDS.items()},
        "needs_optimiser": finding.needs_optimiser,
        "sampled": finding.sampled,
        **({"rate": finding.rate} if finding.is_flaky else {}),
        "traits": finding.traits,
        "settings": finding.settings,
        "cells": dict(sorted(finding.cells.items())),
        **({"huge": asdict(finding.huge)} if finding.huge else {}),
    }
    return json.dumps(document, indent=1) + "\n"


def to_files(finding: Finding) -> dict[str, bytes]:
    """Everything that the finding is made of; exports are derived from these."""
    files = finding.foreign or onnx_folder.to_files(
        finding.stored, finding.answer.outputs, finding.past
    )
    actual = {onnx_folder.actual_name(n): each for n, each in enumerate(finding.actual)}
    written = {name: onnx_folder.tensor_bytes(each) for name, each in actual.items()}
    return {**files, **written, "finding.json": to_json(finding).encode()}


def from_files(files: onnx_folder.Files, what: object) -> Finding:
    document = parse_versioned(files["finding.json"], what, newest=3)
    if not ID_PATTERN.fullmatch(document["id"]):
        raise ValueError(f"{document['id']!r} is not a finding's id")
    *past, stored = onnx_folder.runs(files)
    failed, passed = document.get("sampled", (0, 0))
    failures, runs = document.get("rate", (0, 0))
    finding = Finding(
        document["id"],
        parse_target_info(document["target"]),
        tuple(parse_cause(document, each) for each in document["when"]),
        stored,
        onnx_folder.tensors(files, onnx_folder.actual_name),
        past=tuple(past),
        level=str(document.get("severity", "")),
        sampled=(int(failed), int(passed)),
        rate=(int(failures), int(runs)),
        needs_optimiser=document["needs_optimiser"],
        traits=tuple(map(str, document["traits"])),
        settings=dict(document["settings"]),
        cells={str(cell): int(count) for cell, count in document["cells"].items()},
        **{name: kind(document[key]) for key, (name, kind) in _PLAIN_FIELDS.items()},
        foreign={} if is_known(document["op"]) else files,
        huge=_parse_sample(document["huge"]) if "huge" in document else None,
    )
    if not finding.foreign and (finding.op != finding.case.op or not finding.answer.kind):
        raise ValueError("its model is not of the operator that it names")
    return finding
