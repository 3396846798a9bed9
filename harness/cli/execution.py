"""Sharing a command's work among jobs, and showing its record. Each returns an exit status."""

import functools
import math
import os
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from harness.cli.display import Display, show_record
from harness.cli.flags import DEFAULT_OUT, Flags
from harness.cli.options import parse_budget, parse_shard, search_heading
from harness.console import say
from harness.deadline import LAUNCHED
from harness.errors import UsageError
from harness.run.check import Check
from harness.run.compare.comparer import Comparer
from harness.run.compare.recorder import ComparisonRecorder
from harness.run.guard import recheck
from harness.run.huge_check import HugeCheck
from harness.run.jobs import Start, Turns, Work, run_jobs, share_out
from harness.run.offline.judging import Judging
from harness.run.recorder import Heading, Recorder
from harness.run.runner import Options, Runner
from harness.run.search import Search
from harness.verdict.judge import Policy
from reference.cells import Cell
from reports import corpus as corpora
from reports import run_directory
from reports.record.finding import RUNNER, TargetInfo
from reports.record.manifest import Manifest
from reports.render import wording

_CORES = len(os.sched_getaffinity(0))
# Each job has up to two contexts on the device, and each of those its own arenas.
_USUAL_JOBS_FOR_A_PROVIDER, _MEGABYTES_PER_JOB = 6, 4096
# With so many, it saves more to let a free job take the next than it costs to depend on timing.
_OPERATORS_PER_JOB = 8


def default_jobs(builds: Sequence[Options]) -> int:
    if not any(each.target.is_gpu_provider for each in builds):
        return _CORES
    room = max(_USUAL_JOBS_FOR_A_PROVIDER, _free_gpu_megabytes() // _MEGABYTES_PER_JOB)
    return min(_CORES, max(room // len(builds), 1))


def _free_gpu_megabytes() -> int:
    """On the fullest of NVIDIA's devices, or 0 if that is not known."""
    query = ["nvidia-smi", "--query-gpu=memory.free", "--format=csv,noheader,nounits"]
    try:
        return min(map(int, subprocess.check_output(query, text=True).split()))
    except (OSError, ValueError, subprocess.CalledProcessError):
        return 0


def _with_board(options: Options, folder: str) -> Options:
    """Elsewhere, jobs lose little by working out the same fault, and do not depend on timing."""
    is_shared = options.target.is_on_a_gpu
    return replace(options, board=Path(tempfile.mkdtemp(dir=folder))) if is_shared else options


def execute(
    flags: Flags,
    heading: Heading,
    builds: Sequence[Options],
    work: Work,
    jobs: int,
    inputs: Sequence[Path] = (),
) -> int:
    """Several builds are compared."""
    if heading.out:
        run_directory.check_usable(heading.out, inputs)
        found = run_directory.earlier_findings(heading.out)
        builds = [
            replace(b, earlier=[*b.earlier, *(f for f in found if f.target.name == b.target.name)])
            for b in builds
        ]
    recorder = ComparisonRecorder(heading, builds) if builds[1:] else Recorder(heading, builds[0])
    display = Display(recorder, is_search=builds[0].is_search)
    try:
        with tempfile.TemporaryDirectory(prefix="onnx-parity-") as boards:
            *earlier, options = (_with_board(each, boards) for each in builds)
            start: Start = functools.partial(Comparer, earlier) if earlier else Runner
            is_complete = run_jobs(options, work, jobs, display.handle, start)
    except UsageError:
        if recorder.has_started:
            recorder.finish(is_complete=False)
        raise
    finally:
        display.close()
    if not recorder.has_started:
        raise UsageError("stopped before the target had started")
    record = recorder.finish(is_complete=is_complete)
    return show_record(record, heading.out, is_verbose=flags.verbose)


def run_matrix(command: str, flags: Flags, builds: Sequence[Options], jobs: int | None) -> int:
    most, cells = jobs or default_jobs(builds), builds[-1].selection.cells
    shares: Sequence[Iterable[Sequence[Cell]]] = [[each] for each in share_out(cells, most)]
    is_long = len(builds[-1].selection.operators) >= _OPERATORS_PER_JOB * most
    if is_long or any(each.target.is_on_a_gpu for each in builds):
        shares = [turns := Turns(cells)] * min(most, len(turns))
    count = len(shares)

    def work(runner: Runner, number: int) -> None:
        recheck(runner, number, count)
        check = Check(runner)
        for part in shares[number]:
            check.run_all(part)

    return execute(flags, Heading(command, flags.out or DEFAULT_OUT), builds, work, count)


def run_huge(flags: Flags, options: Options) -> int:
    """In one job, since a case may need all the memory."""

    def work(runner: Runner, number: int) -> None:
        for op in options.selection.operators:
            HugeCheck(runner).check(op)

    return execute(flags, Heading("check", flags.out or DEFAULT_OUT), [options], work, 1)


def run_judge(flags: Flags, options: Options, folder: Path, manifest: Manifest, name: str) -> int:
    heading = Heading("judge", out := flags.out or DEFAULT_OUT)
    run_directory.check_usable(out, [folder])
    declared = options.target.info({}).precision
    arguments = [word for file in options.target.rules for word in ("--rules", file)]
    arguments += ["--precision", ",".join(declared)] if declared else []
    target = TargetInfo(name, RUNNER, ("--name", name, *arguments), name, precision=declared)
    policy = Policy(False, options.strict, options.require_device, target.profile)
    recorder = Recorder(heading, options)
    display = Display(recorder, is_search=True)
    try:
        Judging(target, policy, options.baseline, functools.partial(display.handle, 0)).run(
            folder, manifest
        )
    except BaseException:
        recorder.finish(is_complete=False)
        raise
    finally:
        display.close()
    return show_record(recorder.finish(is_complete=True), out, is_verbose=flags.verbose)


def run_search(command: str, flags: Flags, builds: Sequence[Options], jobs: int | None) -> int:
    budget = parse_budget(flags)
    heading, shard = search_heading(command, flags), parse_shard(flags.shard)
    corpus = corpora.read(flags.corpus) if flags.corpus else []
    builds = [replace(each, earlier=corpus) for each in builds]
    count = int(min(jobs or default_jobs(builds), budget.cases))
    say(f"seed {heading.seed}, {wording.count(count, 'job')}")

    def work(runner: Runner, number: int) -> None:
        runner.start_clock(budget.seconds, LAUNCHED)
        recheck(runner, number, count)
        search = Search(runner, (heading.seed or 0, shard, number))
        share = budget.cases if math.isinf(budget.cases) else (budget.cases + number) // count
        search.run(replace(budget, cases=share))

    return execute(flags, heading, builds, work, count, [flags.corpus] if flags.corpus else [])
