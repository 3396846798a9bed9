"""The `accept` command: which findings it takes, whether they fit the file, and what it says."""

from dataclasses import replace
from pathlib import Path

from harness.cli.flags import Flags
from harness.cli.options import read_baseline
from harness.console import say
from harness.errors import UsageError
from harness.run.accepting import accepted, with_only
from reference.cells import Cell
from reports import run_directory
from reports.record import baseline as baselines
from reports.record import baseline_file
from reports.record.files import updating
from reports.record.run import Record, Run
from reports.render import reach, titles, wording


def _record_of(folder: Path) -> Record:
    """For a finding, that of its run. One that has none, as in a corpus, counts as replayed."""
    if not (folder / "finding.json").exists():
        return run_directory.read(folder)
    finding, place = run_directory.read_finding(folder, folder), folder.resolve()
    if (
        place.parent.name == run_directory.FINDINGS
        and (place.parents[1] / run_directory.SUMMARY).exists()
    ):
        return with_only(run_directory.read(place.parents[1]), finding.id)
    return Record((Run("replay", finding.target, ""),), (replace(finding, is_known=False),))


def accept(flags: Flags, folder: Path, baseline: Path | None, reason: str, drop_fixed: bool) -> int:
    if baseline is None:
        raise UsageError("name the file to make or extend with --baseline")
    record = _record_of(folder)
    if record.is_comparison:
        raise UsageError(f"{folder} is a comparison; accept a `check` or a `fuzz` of one build")
    if len(targets := record.by_target()) > 1:
        raise UsageError(
            f"{folder} has runs of {', '.join(targets)}; a baseline is for one target, so accept "
            "each run into a file of its own"
        )
    target = baselines.target_name(record.runs[0].target)
    with updating(baseline) as file:
        old = read_baseline(baseline) if file.exists() else baselines.Baseline()
        new = replace(accepted(old, record, reason, drop_fixed=drop_fixed), target=target)
        # A user's function may only have been renamed, unless it supports less.
        devices = {each.partition(" on ")[2] for each in (old.target, target)}
        is_function = ":" in old.target and ":" in target and len(devices) == 1
        may_be_renamed = is_function and old.supported <= new.supported
        if old.target not in ("", target) and not may_be_renamed:
            raise UsageError(
                f"{baseline} is for {old.target}, and {folder} is a run of {target}; accept it "
                "into a file of its own. If the target was only renamed, write "
                f'"target": "{target}" in the file and accept again'
            )
        baseline_file.write(new, file, titles.title)
    _say_what_changed(old, new, record, drop_fixed=drop_fixed)
    entries, cells = len(new.entries), len(new.supported)
    counts = wording.count(entries, "known finding"), wording.count(cells, "supported cell")
    say(f"{baseline} has {wording.listing(counts)}.")
    return 0


def _say_what_changed(
    old: baselines.Baseline, new: baselines.Baseline, record: Record, *, drop_fixed: bool
) -> None:
    for row in baselines.support_rows(old.supported - new.supported):
        cells = [", ".join(row.types), ", ".join(row.modes), reach.name_opsets(row.opsets)]
        say(f"no longer supported: {row.op}: {'; '.join(filter(None, cells))}", "yellow")
    before = {entry.id for entry in old.entries}
    for entry in new.entries:
        if entry.id not in before:
            say(f"accepted: {entry.id}: {titles.title(entry.causes)}")
    checked = [Cell.parse(each) for each in new.checked if ": " not in each]
    for finding in (each for each in record.findings if each.is_loose):
        if not any(cause.covers(cell) for cause in finding.causes for cell in checked):
            remedy = "Accept a `check` too, whose fixed cases tell other faults from it."
            say(f"warning: {finding.id}: {wording.looseness(finding)} {remedy}", "yellow")
    for fixed in record.fixed:
        fate = "dropped" if drop_fixed else "kept; --drop-fixed removes it"
        say(f"fixed: {fixed.id}: {fixed.title} ({fate})")
