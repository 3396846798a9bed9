"""One fault, with the smallest case that shows it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from reference.answer import Answer, Outputs
from reference.case import Case
from reference.graph.evaluation import evaluate
from reference.graph.model import StoredModel
from reference.graph.parsing import from_model
from reference.huge_case import HugeCase, from_stored
from reference.intervals.precision import ALLOWANCES, Profile, profile_of
from reference.registry import OPERATORS
from reports.record import onnx_folder, severity, upgrade
from reports.record.cause import Cause, Conditions
from reports.record.files import converted, parse_versioned

FORMAT = 4
_LEAST_SAMPLE = 8
# Ends the id of a failure that a run had no time to work out.
UNSHRUNK = "-unshrunk"
# The kind of a target whose answers were files. Its findings can be judged again, but not run.
RUNNER = "runner"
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
    # The ids of the allowances for narrower arithmetic that it has declared.
    precision: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # A name cannot be quoted in a command.
        if odd := [name for name in self.environment if not _VARIABLE.fullmatch(name)]:
            raise ValueError(f"{odd[0]!r} is not the name of an environment variable")

    @property
    def profile(self) -> Profile:
        """An allowance of a later release is left out."""
        return profile_of([each for each in self.precision if each in ALLOWANCES])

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


def is_loose(cause: Cause, failed: int, passed: int) -> bool:
    """Whether most cases that meet a cause pass, so that its fault needs something more."""
    is_explained = cause.symptom.is_flaky or cause.symptom.needs_a_past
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
    # If it was found in a graph around other operators: those that the run had selected.
    beside: tuple[str, ...] = ()
    # Its files, if this release does not know its operator. It then has no `case` or `answer`.
    foreign: onnx_folder.Files = field(default_factory=dict)
    # For a huge case. Its stored feeds are then patterns, and its `case` is hollow.
    huge: Sample | None = None
    # For a function of one float: inputs, each with the target's error and the allowed one, in ULP.
    curve: tuple[tuple[float, float, float], ...] = ()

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
        return evaluate(self.case, self.target.profile)


class _Stored(Struct, kw_only=True):
    """finding.json. A field that Finding has under the same name is the same in both."""

    format: int = FORMAT
    id: str
    op: str
    verdict: str
    severity: str = ""
    when: list[Conditions]
    target: TargetInfo
    message: str
    stderr: str
    reason: str
    is_diagnosed: bool
    is_flaky: bool
    is_known: bool
    is_shrunk: bool = msgspec.field(name="is_reduced")
    needs_optimiser: bool | None
    sampled: tuple[int, int] = (0, 0)
    rate: tuple[int, int] = (0, 0)
    traits: tuple[str, ...]
    settings: Mapping[str, Any]
    cells: Mapping[str, int]
    beside: tuple[str, ...] = ()
    huge: Sample | None = None
    curve: tuple[tuple[float, float, float], ...] = ()


_IN_BOTH = [each.name for each in fields(Finding) if each.name in _Stored.__struct_fields__]


def to_json(finding: Finding) -> str:
    own = {name: getattr(finding, name) for name in (*_IN_BOTH, "op", "verdict", "severity")}
    when = [Conditions.of(each, finding.verdict) for each in finding.causes]
    stored = _Stored(**{**own, "cells": dict(sorted(finding.cells.items()))}, when=when)
    return json.dumps(msgspec.to_builtins(stored), indent=1) + "\n"


def to_files(finding: Finding) -> dict[str, bytes]:
    """Everything that the finding is made of; exports are derived from these."""
    files = finding.foreign or onnx_folder.to_files(
        finding.stored, finding.answer.outputs, finding.past
    )
    actual = {onnx_folder.actual_name(n): each for n, each in enumerate(finding.actual)}
    written = {name: onnx_folder.tensor_bytes(each) for name, each in actual.items()}
    return {**files, **written, "finding.json": to_json(finding).encode()}


def from_files(files: onnx_folder.Files, what: object) -> Finding:
    stored = converted(parse_versioned(files["finding.json"], what, FORMAT), _Stored)
    if not ID_PATTERN.fullmatch(stored.id):
        raise ValueError(f"{stored.id!r} is not a finding's id")
    *past, last = onnx_folder.runs(files)
    finding = Finding(
        **{name: getattr(stored, name) for name in _IN_BOTH},
        causes=tuple(upgrade.cause(each.cause(stored.op, stored.verdict)) for each in stored.when),
        stored=last,
        actual=onnx_folder.tensors(files, onnx_folder.actual_name),
        past=tuple(past),
        level=stored.severity,
        foreign={} if stored.op in OPERATORS else files,
    )
    if not finding.foreign and (finding.op != finding.case.op or not finding.answer.kind):
        raise ValueError("its model is not of the operator that it names")
    return finding
