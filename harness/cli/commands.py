"""What each command does. Each returns its exit status."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.cli.accept import accept as accept
from harness.cli.display import show_record
from harness.cli.execution import default_jobs, execute, run_huge, run_judge, run_matrix, run_search
from harness.cli.flags import DEFAULT_OUT, SEARCHING, Flags
from harness.cli.options import (
    parse_budget,
    parse_builds,
    parse_fail_on,
    parse_options,
    parse_selection,
    search_heading,
    with_target_of,
)
from harness.console import say
from harness.errors import UsageError
from harness.run import replay as replaying
from harness.run.offline import exporting
from harness.run.offline.answers import manifest_of
from harness.run.recorder import Heading, selected
from harness.target.supervisor import Supervisor
from harness.target.targets import BUILT_IN, Target, default_name, make_target
from reference.registry import OPERATORS
from reports import run_directory
from reports.record.builds import COMPARE
from reports.record.merging import merge_records
from reports.render import wording
from reports.render.catalogue import catalogue
from strategies.corners import rules_of
from strategies.selection import select

# A job takes longer to start than a few nodes do.
_NODES_PER_JOB = 32


def check(flags: Flags, jobs: int | None) -> int:
    options = parse_options(flags)
    return run_huge(flags, options) if flags.huge else run_matrix("check", flags, [options], jobs)


def fuzz(flags: Flags, jobs: int | None) -> int:
    return run_search("fuzz", flags, [parse_options(flags)], jobs)


def compare(flags: Flags, jobs: int | None, **varied: Sequence[str]) -> int:
    builds = parse_builds(flags, varied)
    if flags.time is not None or flags.cases is not None:
        return run_search(COMPARE, flags, builds, jobs)
    for name in (each for each in SEARCHING if getattr(flags, each) is not None):
        raise UsageError(f"--{name} is for a search; add --time or --cases")
    return run_matrix(COMPARE, flags, builds, jobs)


def replay(flags: Flags, paths: Sequence[Path]) -> int:
    items = replaying.load(paths)
    findings = {item.name: item.finding for item in items if item.finding}
    options = parse_options(flags if flags.target else with_target_of(findings, flags))
    is_huge = any(each.huge for each in findings.values())
    target = replace(options.target, is_huge=is_huge, is_heard=True)
    options = replace(options, target=target, is_search=False)
    heading = Heading("replay", flags.out, grouping="alone")
    return execute(flags, heading, [options], lambda r, _: replaying.replay(r, items), 1, paths)


def export(flags: Flags, out: Path) -> int:
    options = parse_selection(flags)
    if flags.cases is not None:
        seed = search_heading("export", flags).seed or 0
        batches = exporting.of_a_search(options.selection, int(parse_budget(flags).cases), seed)
        say(f"seed {seed}")
    elif flags.seed is not None:
        raise UsageError("--seed is for random cases; add --cases")
    else:
        batches = exporting.of_check(options.selection)
    sets = exporting.export(batches, selected(options), out).data_sets
    cases, models = wording.count(sum(sets.values()), "case"), wording.count(len(sets), "model")
    say(f"{cases} of {models} are in {out}. Run them, and then `onnx-parity judge {out}`.")
    return 0


def judge(flags: Flags, folder: Path, name: str) -> int:
    manifest = manifest_of(folder)
    asked = manifest.selection
    chosen = replace(flags, op=list(asked.operators), opset=list(map(str, asked.opsets)))
    chosen = replace(chosen, type=list(asked.types), mode=list(asked.modes), graphs=asked.graphs)
    options = replace(parse_selection(chosen), is_search=bool(asked.operators))
    return run_judge(flags, options, folder, manifest, name)


def report(flags: Flags, folders: Sequence[Path], out: Path, partial: bool) -> int:
    distinct = {folder.resolve(): folder for folder in folders}
    # A shard that died before it started leaves no run. The others still get their report.
    present = [each for each in distinct.values() if (each / run_directory.SUMMARY).exists()]
    absent = tuple(str(each) for each in distinct.values() if each not in present)
    merged = merge_records([run_directory.read(folder) for folder in present or folders])
    record = replace(merged, absent=absent, is_partial=partial, fail_on=parse_fail_on(flags))
    is_in_place = list(distinct) == [out.resolve()]
    run_directory.check_usable(out, [] if is_in_place else folders)
    if is_in_place:
        run_directory.refresh(out, record)
    else:
        run_directory.write(out, record)
    return show_record(record, out, is_verbose=flags.verbose)


def targets(flags: Flags) -> int:
    """Each target is really started, since an installed package may still fail to load."""
    for name, (_, purpose) in BUILT_IN.items():
        default = " (the default here)" if name == default_name() else ""
        say(f"{name}{default}: {purpose}", "bold")
        try:
            supervisor = Supervisor(Target(name, flags.python))
        except UsageError as error:
            say(f"  not available: {str(error).partition('cannot start: ')[2] or error}", "yellow")
        else:
            supervisor.close()
            say(
                f"  available: {wording.describe_target(supervisor.info).partition(': ')[2]}",
                "green",
            )
    say("ort:PROVIDER: any other ONNX Runtime provider, built in or a plugin", "bold")
    say("FILE.py:NAME, MODULE:NAME: your function, or an onnx.backend class", "bold")
    return 0


def operators(flags: Flags, name: str) -> int:
    ops = select([name] if name else flags.op or OPERATORS).operators
    for line in catalogue(ops, {op: rules_of(op) for op in ops} if name else {}):
        say(line, "" if line.startswith(" ") else "bold")
    return 0


def audit(
    flags: Flags, model: Path, inputs: Path | None, dim: Sequence[str] | None, jobs: int | None
) -> int:
    # onnx.reference, which stands in where a target lacks a node, is slow to import.
    from harness.run.audit import loading
    from harness.run.audit.auditing import Audit
    from harness.run.audit.inputs import feeds_for
    from harness.run.audit.store import Store

    options, loaded = parse_options(flags, is_audit=True), loading.load(model)
    seconds = None if flags.time is None else parse_budget(flags).seconds
    feeds, generated = feeds_for(loaded, inputs, dim or ())
    ops = (*options.selection.operators, *options.lacking) if flags.op else ()
    count = sum(each.op_type != "Constant" for each in loading.all_nodes(loaded.proto.graph))
    heading = Heading("audit", flags.out or DEFAULT_OUT, model=model.name, nodes=count)
    with tempfile.TemporaryDirectory(prefix="onnx-parity-") as folder:
        work = Audit(loaded, feeds, generated, ops, flags.graphs, seconds, Store(Path(folder)))
        jobs = jobs or min(default_jobs([options]), 1 + count // _NODES_PER_JOB)
        return execute(flags, heading, [options], work.run, jobs, [model, *filter(None, [inputs])])


def bench(
    flags: Flags, suite: str, target: str, python: Sequence[str] | None, match: str, out: Path
) -> int:
    from harness.bench import kernels, runtimes
    from harness.bench.workloads import WORKLOADS

    if suite not in ("", "kernels"):
        raise UsageError(
            f"unknown benchmark {suite!r}; give kernels, or a --target. Those of the fuzzer run "
            "from a checkout, as `python -m benchmarks`"
        )
    ops = select(flags.op or ()).operators
    workloads = [each for each in WORKLOADS if each.op in ops and match in each.name]
    if not workloads:
        raise UsageError(f"nothing has {match!r} in its name; shorten --match")
    plugin = {"provider_library": flags.provider_library, "provider_device": flags.provider_device}
    if suite or target == "cupy":
        if python or flags.option or any(each is not None for each in plugin.values()):
            raise UsageError("--python, --option and --provider-* need a --target other than cupy")
        path, document = out / "kernels.json", kernels.run(workloads)
    else:
        pythons: Sequence[str | None] = python or [None]
        builds = [make_target(target, flags.option or (), python=p, **plugin) for p in pythons]
        path, document = out / "runtime.json", runtimes.run(builds, workloads)
    out.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"format": 1, **document}, indent=1) + "\n")
    say(f"Written to {path}")
    return 0
