"""What the command line prints while it runs, and at the end."""

import time
from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.text import Text

from harness.run.events import Event, Said, Started
from harness.run.recorder import Recorder
from reports.record.run import Record
from reports.render import wording
from reports.render.text import printable, show_finding

_PLAIN_PROGRESS_SECONDS = 15


def say(text: str, style: str = "") -> None:
    """Print text as it is: nothing in it is markup, and no line is broken."""
    _console.print(Text(printable(text), style), soft_wrap=True)


_console = Console(highlight=False)


class Display:
    """A live status line on a terminal, and a plain line now and then elsewhere."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._began = self._shown = time.monotonic()
        self._live = Live(console=_console, auto_refresh=False, transient=True)

    def handle(self, job: int, event: Event) -> None:
        is_first = not self._recorder.has_started
        finding = self._recorder.handle(job, event)
        if isinstance(event, Started) and is_first:
            say(wording.describe_target(event.target))
            if event.target.name == "host":
                say(wording.HOST_NOTICE, "yellow")
        if isinstance(event, Said):
            say(event.text)
        if finding is not None and not finding.is_known and self._recorder.heading.is_search:
            seconds = time.monotonic() - self._began
            say(f"[{seconds:.1f} s] {finding.verdict}: {wording.title(finding.causes)}", "red")
        if _console.is_interactive:
            self._live.start()
            self._live.update(Text(self._status(), "cyan"), refresh=True)
        elif time.monotonic() > self._shown + _PLAIN_PROGRESS_SECONDS:
            self._shown = time.monotonic()
            say(self._status())

    def _status(self) -> str:
        seconds, tally = time.monotonic() - self._began, self._recorder.tally
        new = sum(not each.is_known for each in self._recorder.findings.values())
        cases = f"{wording.count(tally.cases, 'case')} ({tally.cases / seconds:,.0f}/s)"
        classes = f"{len(tally.reached):,} pairs of input classes"
        return f"[{seconds:.0f} s] {cases}, {classes}, {wording.count(new, 'new finding')}"

    def close(self) -> None:
        if self._live.is_started:
            self._live.stop()


def show_record(record: Record, out: Path | None) -> None:
    for finding in record.new:
        folder = str(out / finding.path) if out else None
        heading, _, rest = show_finding(finding, folder).partition("\n")
        say(f"\n{heading}", "bold red")
        say(rest)
    say("")
    for node in (each for run in record.runs for each in run.nodes):
        style = "green" if node.status.startswith("right") else "red" * (node.status == "wrong")
        say(
            f"{node.name} ({node.op}): {node.status}" + f": {node.detail}" * bool(node.detail),
            style,
        )
        for line in [
            *(f"assumed: {a}" for a in node.assumptions),
            *(f"see {f}" for f in node.findings),
        ]:
            say(f"  {line}")
    *details, result = wording.closing_lines(record)
    say("\n".join(details))
    say(result, "bold red" if record.new else "bold")
    if out:
        say(f"Report: {out / 'index.html'}")
