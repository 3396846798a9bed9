"""What each command does. Each returns its exit status."""

import math
import re
import secrets
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.cli.display import Display, say, show_record
from harness.errors import UsageError
from harness.run import replay as replaying
from harness.run.events import Said
from harness.run.jobs import Work, run_jobs
from harness.run.options import Options
from harness.run.recorder import Heading, Recorder
from harness.run.runner import Runner
from harness.run.search import Budget, Campaign
from harness.target.supervisor import Supervisor
from harness.target.targets import BUILT_IN, Target, default_name
from reference.operators import OPERATORS
from reports import corpus as corpora
from reports import run_directory
from reports.record import baseline as baselines
from reports.record.run import merge_records
from reports.render import wording

_DEFAULT_SECONDS = 60


def execute(
    heading: Heading, options: Options, work: Work, jobs: int, inputs: Sequence[Path] = ()
) -> int:
    if heading.out:
        run_directory.check_usable(heading.out, inputs)
    recorder = Recorder(heading, options)
    display = Display(recorder)
    try:
        is_complete = run_jobs(options, work, jobs, display.handle)
    except UsageError:
        if recorder.has_started:
            recorder.finish(is_complete=False)
        raise
    finally:
        display.close()
    if not recorder.has_started:
        raise UsageError("stopped before the target had started")
    record = recorder.finish(is_complete=is_complete)
    show_record(record, heading.out)
    return recorder.exit_status(record)


def check(options: Options, jobs: int, out: Path) -> int:
    cells = options.selection.cells
    jobs = min(jobs, len(cells))

    def work(runner: Runner, number: int) -> None:
        runner.recheck_baseline()
        # Each job keeps to its types, so that what it learns of one opset serves the next.
        groups = list(dict.fromkeys((cell.op, cell.type) for cell in cells))
        is_grouped = len(groups) >= 4 * jobs
        for position, cell in enumerate(cells):
            turn = groups.index((cell.op, cell.type)) if is_grouped else position
            if turn % jobs == number:
                runner.check(cell)

    return execute(Heading("check", out), options, work, jobs)


def parse_budget(seconds: float | None, cases: int | None) -> Budget:
    if seconds is not None and cases is not None:
        raise UsageError("give a time or a number of cases, not both")
    if (seconds is not None and not seconds > 0) or (cases is not None and cases <= 0):
        raise UsageError("the time and the number of cases must be positive")
    return Budget(cases=cases) if cases else Budget(seconds or _DEFAULT_SECONDS)


def parse_shard(text: str | None) -> int:
    found = re.fullmatch(r"(\d+)/(\d+)", "1/1" if text is None else text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"the shard {text!r} is not I/N with I from 1 to N, such as 2/4")
    return int(found[1])


def choose_seed(seed: int | None) -> int:
    if seed is not None and seed < 0:
        raise UsageError("the seed must not be negative")
    return secrets.randbelow(2**32) if seed is None else seed


def fuzz(options: Options, jobs: int, heading: Heading, budget: Budget) -> int:
    seed, shard = choose_seed(heading.seed), parse_shard(heading.shard or None)
    corpus = [each.case for each in corpora.read(heading.corpus)] if heading.corpus else []
    jobs = int(min(jobs, budget.cases))
    say(f"seed {seed}, {wording.count(jobs, 'job')}")

    def work(runner: Runner, number: int) -> None:
        for op in options.selection.operators:
            runner.examiner.supervisor.prepare(op)
        runner.recheck_baseline()
        campaign = Campaign(runner, (seed, shard, number))
        campaign.replay(corpus)
        share = budget.cases if math.isinf(budget.cases) else (budget.cases + number) // jobs
        campaign.run(replace(budget, cases=share))

    kept = [heading.corpus] if heading.corpus else []
    return execute(replace(heading, seed=seed), options, work, jobs, kept)


def replay(options: Options, paths: Sequence[Path], out: Path | None) -> int:
    items = replaying.load(paths)

    def work(runner: Runner, number: int) -> None:
        for item in items:
            runner.emit(Said(f"{item.name}: {replaying.replay(runner, item)}"))

    status = execute(Heading("replay", out), options, work, 1, paths)
    objections = [item for item in items if item.objection]
    for item in objections:
        say(f"{item.name}: output_0.pb disagrees with the reference: {item.objection}", "red")
    return status or int(bool(objections))


def report(folders: Sequence[Path], out: Path) -> int:
    distinct = {folder.resolve(): folder for folder in folders}
    record = merge_records([run_directory.read(folder) for folder in distinct.values()])
    is_in_place = list(distinct) == [out.resolve()]
    run_directory.check_usable(out, [] if is_in_place else folders)
    if is_in_place:
        run_directory.refresh(out, record)
    else:
        run_directory.write(out, record)
    show_record(record, out)
    return int(bool(record.new))


def accept(folder: Path, path: Path, *, drop_fixed: bool) -> int:
    record = run_directory.read(folder)
    if len(targets := record.by_target()) > 1:
        raise UsageError(
            f"{folder} has runs of {', '.join(targets)}; a baseline is for one target, so accept "
            "each run into a file of its own"
        )
    old = baselines.read(path) if path.exists() else baselines.Baseline()
    new = baselines.accept(old, record, drop_fixed=drop_fixed)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        baselines.write(new, path)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}; name another file") from error
    before = {entry.id for entry in old.entries}
    for entry in new.entries:
        if entry.id not in before:
            say(f"accepted: {entry.id}: {wording.title(entry.causes)}")
    for fixed in record.fixed:
        fate = "dropped" if drop_fixed else "kept; --drop-fixed removes it"
        say(f"fixed: {fixed.id}: {fixed.title} ({fate})")
    say(
        f"{path} has {wording.count(len(new.entries), 'known finding')} and "
        f"{wording.count(len(new.supported), 'supported cell')}."
    )
    return 0


def targets(python: str | None) -> int:
    """Each target is really started, since an installed package may still fail to load."""
    for name, (_, purpose) in BUILT_IN.items():
        default = " (the default here)" * (name == default_name())
        say(f"{name}{default}: {purpose}", "bold")
        try:
            supervisor = Supervisor(Target(name, python))
        except UsageError as error:
            say(f"  not available: {str(error).partition('cannot start: ')[2] or error}", "yellow")
        else:
            supervisor.close()
            say(f"  available: {', '.join(filter(None, supervisor.description.values()))}", "green")
    say("ort:PROVIDER: any other ONNX Runtime provider, built in or a plugin", "bold")
    say("FILE.py:NAME, MODULE:NAME: your function, or an onnx.backend class", "bold")
    return 0


def audit(options: Options, model: Path, out: Path) -> int:
    # onnx.reference, which folds the model's constants, is slow to import.
    from harness.run.audit.auditing import audit_nodes
    from harness.run.audit.nodes import find_nodes

    nodes = find_nodes(model)
    if not nodes:
        say(f"{model} has no {', '.join(OPERATORS)} node.")
    status = execute(Heading("audit", out), options, lambda r, _: audit_nodes(r, nodes), 1, [model])
    if nodes and all(each.obstacle for each in nodes):
        raise UsageError(f"no node of {model} could be tested: {nodes[0].obstacle}")
    return status
