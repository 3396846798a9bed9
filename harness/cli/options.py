"""From flags to what a run is asked to do."""

import os
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpu_impl.guarded import DeviceUnavailable
from gpu_impl.ops import OPERATORS as KERNELS
from harness.cli.flags import DEFAULT_OUT, Flags
from harness.errors import UsageError
from harness.run.recorder import Heading
from harness.run.runner import Options
from harness.run.search import Budget
from harness.target.targets import Target, make_target
from harness.target.worker.ort_webgpu import ALLOW_SOFTWARE
from reference.case import CaseError
from reference.declared.shapes import RuleError
from reference.registry import COVERED
from reports.record import baseline_file, severity
from reports.record.baseline import Baseline
from reports.record.files import FormatError
from reports.record.finding import RUNNER, Finding
from reports.render.commands import replay_command
from reports.render.wording import listing
from strategies import huge_families
from strategies.selection import Selection, SelectionError, select
from strategies.vocabulary import vocabulary

# Those whose message is all that the user needs.
USER_ERRORS = (
    UsageError,
    RuleError,
    CaseError,
    FormatError,
    SelectionError,
    DeviceUnavailable,
    OSError,
)
_DEFAULT_SECONDS = 60
# The flags that choose what code runs, each with its field.
_CODE = {
    f"--{name.replace('_', '-')}": name
    for name in ("python", "wrap", "provider_library", "provider_device", "option", "rules")
}
# Below these, some layouts are past the power at their smallest.
_HUGE_POWER, _HUGE_POWERS = 31, range(15, 37)


def read_baseline(path: Path, data: bytes | None = None) -> Baseline:
    """`data` are the file's contents, if they have been read elsewhere."""
    data = baseline_file.read_bytes(path) if data is None else data
    return baseline_file.parse(data, path, vocabulary)


def parse_options(flags: Flags, *, is_audit: bool = False) -> Options:
    known = read_baseline(flags.baseline) if flags.baseline else Baseline()
    target = make_target(
        flags.target,
        flags.option or (),
        python=flags.python,
        wrap=flags.wrap,
        provider_library=flags.provider_library,
        provider_device=flags.provider_device,
        optimization="all" if flags.optimization is None else flags.optimization,
        timeout=flags.timeout,
        memory_mb=flags.memory_limit,
        pack=flags.pack,
        is_huge=flags.huge,
        precision=_parse_precision(flags),
        rules=tuple(flags.rules or ()),
    )
    selection = select(
        flags.op or (), flags.opset or (), flags.type or (), flags.mode or (), graphs=flags.graphs
    )
    lacking = _without_kernel(selection, target)
    if flags.huge and not is_audit:
        lacking = _without_huge_cases(selection, lacking)
        if flags.graphs:
            raise UsageError("--huge tests single nodes; leave out --graphs")
        selection = replace(selection, graphs=False)
    if lacking:
        selection = replace(selection, ops=tuple(op for op in selection.ops if op not in lacking))
    usual_seconds = 120 if flags.wrap else 30 if flags.huge else 10
    seconds = usual_seconds if flags.shrink_time is None else flags.shrink_time
    strict, gate = flags.strict, parse_fail_on(flags)
    options = Options(
        target, selection, strict, flags.require_device, known, seconds, lacking, gate
    )
    return replace(options, huge_power=_parse_huge_power(flags), is_search=not is_audit)


def parse_selection(flags: Flags) -> Options:
    """For a command that starts no target. Its cases may be any runtime's."""
    return parse_options(replace(flags, target="onnx-reference"))


def with_target_of(findings: Mapping[str, Finding], flags: Flags) -> Flags:
    """For findings by their folders. One may choose a built-in target, but never any code."""
    variables = {ALLOW_SOFTWARE: "1", **os.environ}  # The worker sets that one by itself.
    for folder, finding in findings.items():
        target = finding.target
        lacking = [x for x in _CODE if x in target.arguments and not getattr(flags, _CODE[x])]
        lacking += [name for name, x in target.environment.items() if variables.get(name) != x]
        is_own = target.kind == RUNNER or Target(target.name).adapter == "user"
        if needs := ["its own target"] * is_own + lacking:
            raise UsageError(
                f"{folder} needs {listing(needs)}, which a finding may not choose. If you trust "
                f"it, run:\n{replay_command(finding, folder)}"
            )
    targets = {
        (x.target.name, x.target.optimization, x.target.precision) for x in findings.values()
    }
    if len(targets) > 1:
        labels = sorted({each.target.label for each in findings.values()})
        raise UsageError(f"the findings are of {listing(labels)}; choose one with --target")
    for name, level, precision in targets:
        flags = replace(flags, target=name, optimization=flags.optimization or level or None)
        flags = replace(flags, precision=flags.precision or list(precision))
    return flags


def _parse_precision(flags: Flags) -> tuple[str, ...] | None:
    names = (name.strip().lower() for text in flags.precision or () for name in text.split(","))
    return tuple(dict.fromkeys(names)) or None


def _parse_huge_power(flags: Flags) -> int:
    if flags.huge_power is None:
        return _HUGE_POWER if flags.huge else 0
    if not flags.huge:
        raise UsageError("--huge-power needs --huge")
    if flags.huge_power not in _HUGE_POWERS:
        raise UsageError(f"--huge-power takes {_HUGE_POWERS[0]} to {_HUGE_POWERS[-1]}")
    return flags.huge_power


def parse_builds(flags: Flags, varied: Mapping[str, Sequence[Any]]) -> list[Options]:
    """`varied` has the values of some flags: none, one for all builds, or one for each."""
    # A setting is a single text.
    given: dict[str, Any] = {k: [x] if isinstance(x, str) else x for k, x in varied.items() if x}
    count = max(map(len, given.values()), default=0)
    if count < 2:
        raise UsageError(
            "a comparison needs two builds or more, the oldest first; repeat --python, "
            "--provider-library or --target"
        )
    for name, values in given.items():
        if len(values) not in (1, count):
            raise UsageError(
                f"--{name.replace('_', '-')} is given {len(values)} times for {count} builds; give "
                "it once, or once for each build"
            )
    own = ({name: some[at % len(some)] for name, some in given.items()} for at in range(count))
    builds = [parse_options(replace(flags, **each)) for each in own]
    if lacking := {op for each in builds for op in each.lacking if op not in builds[-1].lacking}:
        raise UsageError(
            f"an earlier build has no kernel for {', '.join(sorted(lacking))}; select only the "
            "operators that all builds have"
        )
    return builds


def parse_fail_on(flags: Flags) -> str:
    level = flags.fail_on.strip().lower()
    if level not in severity.LEVELS:
        levels = ", ".join(severity.LEVELS)
        raise UsageError(f"--fail-on takes one of {levels}, and not {flags.fail_on!r}")
    return level


def _without_kernel(selection: Selection, target: Target) -> dict[str, str]:
    """The members of a group that our own targets lack. Drawing their cases would be a waste."""
    lacking = tuple(op for op in selection.operators if target.is_ours and op not in KERNELS)
    named = [op for op in lacking if op not in selection.optional]
    if named or lacking == selection.operators:
        raise UsageError(
            f"{target.name} has no kernel for {', '.join(named or lacking)}; use --target ort-cpu, "
            "onnx-reference or your own runtime"
        )
    return dict.fromkeys(lacking, f"{target.name} has no kernel")


def _without_huge_cases(selection: Selection, lacking: Mapping[str, str]) -> dict[str, str]:
    """`lacking`, and the members of a group that have none."""
    without = [op for op in selection.operators if not huge_families.ways(op)]
    named = [op for op in without if op not in selection.optional]
    if named or {*without, *lacking} == set(selection.operators):
        covered = ", ".join(op for op in COVERED if huge_families.ways(op))
        raise UsageError(
            f"--huge has no case of {', '.join(named or without)}; it covers {covered}"
        )
    return {**dict.fromkeys(without, "--huge has no such case"), **lacking}


def parse_budget(flags: Flags) -> Budget:
    if flags.time is not None and flags.cases is not None:
        raise UsageError("give a time or a number of cases, not both")
    if any(each is not None and not each > 0 for each in (flags.time, flags.cases)):
        raise UsageError("the time and the number of cases must be positive")
    return Budget(cases=flags.cases) if flags.cases else Budget(flags.time or _DEFAULT_SECONDS)


def parse_shard(text: str | None) -> int:
    found = re.fullmatch(r"(\d+)/(\d+)", (text or "1/1").strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"the shard {text!r} is not I/N with I from 1 to N, such as 2/4")
    return int(found[1])


def search_heading(command: str, flags: Flags) -> Heading:
    """A search without a seed gets a new one."""
    if flags.seed is not None and flags.seed < 0:
        raise UsageError("the seed must not be negative")
    seed = secrets.randbelow(2**32) if flags.seed is None else flags.seed
    return Heading(
        command, flags.out or DEFAULT_OUT, seed, (flags.shard or "").strip(), flags.corpus
    )
