"""What the command line prints while it runs, and at the end."""

import time
from pathlib import Path

from rich.live import Live
from rich.text import Text

from harness.console import console, say
from harness.events import Event, Said, Started, Tried
from harness.run.compare.recorder import ComparisonRecorder
from harness.run.recorder import Recorder
from reports import run_directory
from reports.record import audited, changes
from reports.record.finding import Finding
from reports.record.run import Record
from reports.record.status import conclude
from reports.render import audit, comparison, results, rows, support, titles, wording
from reports.render.text import printable, show_finding

_PLAIN_PROGRESS_SECONDS, _BAR, _MOST_IN_FULL = 15, 24, 3
_CHANGE_STYLES = {changes.INTRODUCED: "red", changes.LOST: "red", changes.FIXED: "green"}


class Display:
    """A live status line on a terminal, and a plain line now and then elsewhere."""

    def __init__(self, recorder: Recorder | ComparisonRecorder, *, is_search: bool) -> None:
        self._recorder, self._is_search = recorder, is_search
        self._began = self._shown = time.monotonic()
        self._live = Live(console=console, auto_refresh=False, transient=True)

    def handle(self, job: int, event: Event) -> None:
        is_first = not self._recorder.has_started
        finding = self._recorder.handle(job, event)
        if isinstance(event, Started) and is_first:
            say(wording.describe_target(event.target))
            if notice := wording.notice(event.target):
                say(notice, "yellow")
        if isinstance(event, Said):
            say(event.text)
        if isinstance(event, Tried) and self._is_search:
            seconds = time.monotonic() - self._began
            say(f"[{seconds:.1f} s] {results.huge_line(event.run)}")
        if finding is not None and not finding.is_known and self._is_search:
            seconds = time.monotonic() - self._began
            say(f"[{seconds:.1f} s] {titles.heading(finding)}", "red")
        if console.is_interactive:
            self._live.start()
            self._live.update(Text(self._status(), "cyan"), refresh=True)
        elif time.monotonic() > self._shown + _PLAIN_PROGRESS_SECONDS:
            self._shown = time.monotonic()
            say(self._status())

    def _status(self) -> str:
        seconds, tally = time.monotonic() - self._began, self._recorder.tally
        new = sum(not each.is_known for each in self._recorder.findings.values())
        cases = f"{wording.count(tally.cases, 'case')} ({tally.cases / seconds:,.0f}/s)"
        if isinstance(self._recorder, Recorder) and (total := self._recorder.heading.nodes):
            cases = _bar(sum(not is_generated for is_generated, _ in self._recorder.audited), total)
        return f"[{seconds:.0f} s] {cases}, {wording.count(new, 'finding')}"

    def close(self) -> None:
        if self._live.is_started:
            self._live.stop()


def _bar(done: int, total: int) -> str:
    filled = _BAR * done // max(done, total)
    return f"[{'#' * filled}{'-' * (_BAR - filled)}] {done:,} of {max(done, total):,} nodes"


def _show_overview(record: Record) -> None:
    """The details of what was left out follow in the closing lines."""
    for label, part in record.by_target().items():
        lines = [each for each in support.overview(part) if each.cells or each.findings]
        is_matrix = any(run.needs_device and not run.selection.huge_power for run in part.runs)
        if len(lines) < 2 or not is_matrix:
            continue
        say(f"Cells by operator, on {label}:", "bold")
        width = max(len(each.op) for each in lines)
        for each in lines:
            facts = "; ".join(
                filter(None, [each.counts, support.count_findings(each.findings, {})])
            )
            say(f"  {each.op:<{width}}  {facts}", "red" if each.status == "fail" else "")
        say("")


def _show_finding(finding: Finding, out: Path | None, remark: str) -> None:
    folder = str(out / finding.path) if out else None
    heading, _, rest = show_finding(finding, folder).partition("\n")
    say(f"\n{heading}{f' [{remark}]' if remark else ''}", "bold red")
    say(rest)


def _show_findings(record: Record, out: Path | None, is_verbose: bool) -> None:
    is_mixed, every = len(record.by_target()) > 1, rows.rows(record.new)
    in_full = record.new if is_verbose else [row.first for row in every[:_MOST_IN_FULL]]
    for finding in in_full:
        _show_finding(finding, out, finding.target.label if is_mixed else "")
    rest = [row for row in every if any(each not in in_full for each in row.findings)]
    if rest:
        say("\nThe others, which the report and --verbose show in full:", "bold")
    for row in rest:
        names = ", ".join(each.id for each in row.findings if each not in in_full)
        where = f" on {row.first.target.label}" if is_mixed else ""
        say(f"  {row.first.severity:<9}  {row.title}{where}  [{names}]")
    say("")
    if is_verbose:
        _show_overview(record)


def _show_builds(record: Record, out: Path | None, is_verbose: bool) -> None:
    faults, new = changes.faults(record), record.new
    regressions = [each for each in faults if each.shown in new]
    for fault in regressions if is_verbose else regressions[:_MOST_IN_FULL]:
        _show_finding(fault.shown, out, comparison.change(fault))
    say("\n".join(["", *comparison.described(record), ""]))
    if faults:
        table = [[printable(each) for each in row] for row in comparison.rows(record, faults)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        styles = ["bold", *(_CHANGE_STYLES.get(each.change, "") for each in faults)]
        for row, style in zip(table, styles, strict=True):
            say("  ".join(map(str.ljust, row, widths)).rstrip(), style)
        say("")


def _show_nodes(record: Record) -> None:
    """Those of an audit that are not right. The report has the others."""
    for is_generated in (False, True):
        nodes = [row for row in audit.rows(record, generated=is_generated) if not row.is_right]
        if nodes and is_generated:
            say(f"{audit.GENERATED}:", "bold")
        for row in nodes:
            say(row.line, "red" if row.node.status in audited.WRONG_ONES else "")
            said = [f"the target said: {row.node.message}"] if row.node.message else []
            for line in (*said, *(f"see {name}" for name in row.node.findings)):
                say(f"  {line}")


def show_record(record: Record, out: Path | None, *, is_verbose: bool) -> int:
    """Returns the exit status."""
    for line in audit.counts(record):
        say(line, "bold")
    _show_nodes(record)
    (_show_builds if record.builds else _show_findings)(record, out, is_verbose)
    say("\n".join(results.closing_lines(record, is_verbose=is_verbose)))
    if out and (notice := run_directory.kept_notice(out)):
        say(notice, "yellow")
    if out:
        say(f"Report: {out / 'index.html'}")
    status = conclude(record).status
    say(results.result(record), f"bold {('green', 'red', 'yellow')[status]}")
    return status
