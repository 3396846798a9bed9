"""pytest as a front on the runner. Load it with `-p harness.pytest_plugin`.

Cases run where the tests run, and the record is kept where pytest was started. Events travel from
one to the other as test reports, so remote xdist workers need no shared disk.
"""

import argparse
import itertools
import signal
import threading
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, get_args

import pytest

from harness.cli.flags import Flags
from harness.cli.options import (
    USER_ERRORS,
    parse_budget,
    parse_options,
    parse_shard,
    read_baseline,
    search_heading,
)
from harness.cli.settings import Settings, kind_of, read_settings
from harness.conformance import transport
from harness.conformance.session import Parity, Share
from harness.errors import OUT_OF_MEMORY, UsageError
from harness.events import Event, Progress
from harness.rules import load_rules
from harness.run.recorder import Heading, Recorder
from harness.run.runner import Options
from reference.declared.shapes import RuleError
from reports import corpus, run_directory
from reports.record import baseline_file
from reports.record.finding import from_files, to_files
from reports.record.run import Record
from reports.record.status import conclude, is_idle
from reports.render import results, wording
from reports.render.text import printable, show_finding

# Without a budget, a short seeded search runs beside the matrix: a test suite must not be random.
_DEFAULT_CASES, _DEFAULT_SEED = 6000, 0
_WHOLE_SESSION = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
_PARITY, _FLAGS = pytest.StashKey[Parity](), pytest.StashKey[Flags]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("onnx-parity")
    actions: dict[object, dict[str, Any]] = {
        list[str]: {"action": "append"},
        bool: {"action": argparse.BooleanOptionalAction},
    }
    for each in fields(Flags):
        kind, text = kind_of(each.type), get_args(each.type)[1].help
        how = actions.get(kind, {"type": kind})
        group.addoption(f"--parity-{each.name.replace('_', '-')}", help=text, default=None, **how)


def _has_budget(flags: Flags) -> bool:
    return flags.time is not None or flags.cases is not None


def pytest_configure(config: pytest.Config) -> None:
    given = {each.name: config.getoption(f"parity_{each.name}") for each in fields(Flags)}
    worker = getattr(config, "workerinput", None)
    try:
        # Only the controller reads files, since its workers may be on other machines.
        settings = (
            Settings(**worker["parity"]["settings"]) if worker else read_settings("pytest", given)
        )
        used = settings.beside(given)
        flags = Flags(**{name: x for name, x in (given | used).items() if x is not None})
        config.stash[_FLAGS] = flags
        load_rules(flags.rules or ())
        if flags.huge and _has_budget(flags):
            raise UsageError("--parity-huge runs no search; leave out the time or the cases")
        if not _has_budget(flags):
            flags = replace(flags, cases=_DEFAULT_CASES, seed=flags.seed or _DEFAULT_SEED)
        options = parse_options(replace(flags, baseline=None))
        heading = search_heading("pytest", flags)
        shared = worker["parity"] if worker else _shared_inputs(flags, heading, options)
        if flags.baseline:
            options = replace(options, baseline=read_baseline(flags.baseline, shared["baseline"]))
        earlier = [from_files(each, "an earlier finding") for each in shared["earlier"]]
        options = replace(options, earlier=earlier)
        share = Share(
            parse_budget(flags),
            shared["seed"],
            parse_shard(flags.shard),
            worker["workercount"] if worker else 1,
            shared.get("worker", 0),
        )
        if not worker:
            shared |= {"settings": asdict(settings), "notice": settings.notice(used)}
            controller = _Controller(replace(heading, grouping="join"), options, shared)
            config.pluginmanager.register(controller)
    except USER_ERRORS as error:
        pytest.exit(f"onnx-parity: {error}".replace("--out", "--parity-out"), returncode=2)
    config.stash[_PARITY] = Parity(options, share)


def _shared_inputs(flags: Flags, heading: Heading, options: Options) -> dict[str, Any]:
    found = run_directory.earlier_findings(heading.out or Path())
    earlier = [each for each in found if each.target.name == options.target.name]
    earlier += corpus.read(flags.corpus) if flags.corpus else []
    return {
        "seed": heading.seed,
        "earlier": list(map(to_files, earlier)),
        "baseline": baseline_file.read_bytes(flags.baseline) if flags.baseline else None,
    }


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "parity" not in metafunc.fixturenames:
        return
    parity = metafunc.config.stash[_PARITY]
    if "cell" in metafunc.fixturenames:
        metafunc.parametrize("cell", parity.options.selection.cells, ids=str)
    if "part" in metafunc.fixturenames:
        metafunc.parametrize("part", range(parity.share.parts))
    if "huge_op" in metafunc.fixturenames:
        metafunc.parametrize("huge_op", parity.options.selection.operators)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """With a budget the run is a search, as `onnx-parity fuzz` is, and the matrix stays out.

    Huge cases run only if they are asked for, and then alone.
    """
    flags = config.stash[_FLAGS]
    unwanted = {"huge_op", "cell"} if _has_budget(flags) else {"huge_op"}
    unwanted = {"cell", "part"} if flags.huge else unwanted
    left_out = {i for i in filter(_is_ours, items) if unwanted.intersection(_fixtures(i))}
    config.hook.pytest_deselected(items=[each for each in items if each in left_out])
    items[:] = [each for each in items if each not in left_out]


@pytest.fixture(scope="session")
def parity(pytestconfig: pytest.Config) -> Iterator[Parity]:
    yield pytestconfig.stash[_PARITY]
    pytestconfig.stash[_PARITY].close()


def _fixtures(item: pytest.Item) -> Sequence[str]:
    return getattr(item, "fixturenames", ())


def _is_ours(item: pytest.Item) -> bool:
    return "parity" in _fixtures(item)


def _send(item: pytest.Item, message: dict[str, Any]) -> None:
    """A passed setup is the one report that xdist forwards at once and that nothing displays."""
    report = pytest.TestReport(
        item.nodeid, item.location, {}, "passed", None, "setup", parity=message
    )
    item.config.hook.pytest_runtest_logreport(report=report)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    running = item.config.stash[_PARITY]
    running.emit = lambda event: _send(item, {"event": transport.encode(event)})
    try:
        return (yield)
    except (UsageError, RuleError, MemoryError) as error:
        if not _is_ours(item):
            raise
        running.error = OUT_OF_MEMORY if isinstance(error, MemoryError) else str(error)
    _send(item, {"error": running.error})
    pytest.fail(running.error, pytrace=False)


class _Controller:
    """Keeps the record, and settles the exit status."""

    def __init__(self, heading: Heading, options: Options, shared: dict[str, Any]) -> None:
        self._shared, self._out = shared, heading.out or Path()
        self._recorder = Recorder(heading, options)
        self._record: Record | None = None
        self._error = ""
        self._shown: set[str] = set()
        self._causes_met: dict[str, set[str]] = defaultdict(set)
        self._has_lost_tests = False
        self._worker_numbers = itertools.count()
        run_directory.check_usable(self._out, [heading.corpus] if heading.corpus else [])

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        # A worker's own id is any text that the user gave with --tx.
        node.workerinput["parity"] = {**self._shared, "worker": next(self._worker_numbers)}

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        # CI cancels a job with SIGTERM, which would end pytest before the reports are written.
        if (
            signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
            and threading.current_thread() is threading.main_thread()
        ):
            signal.signal(signal.SIGTERM, signal.default_int_handler)

    def pytest_report_header(self) -> str:
        return f"onnx-parity: seed {self._shared['seed']}"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # It is taken off the report, which other plugins may keep until the session ends.
        message = vars(report).pop("parity", {})
        if "event" in message:
            self._handle(report, transport.decode(*message["event"]))
        elif "error" in message:
            self._stop(message["error"])
        elif report.when not in ("setup", "call", "teardown"):  # xdist lost its worker.
            self._has_lost_tests = True
        elif report.when == "call":
            found = map(self._recorder.finding_for, self._causes_met.pop(report.nodeid, ()))
            met = {each.id: each for each in found if not each.is_known}
            if report.failed and met:
                # Only here is it settled which finding a cause belongs to, and where that is kept.
                self._shown.update(met)
                texts = (show_finding(each, str(self._out / each.path)) for each in met.values())
                report.longrepr = "\n\n".join(texts)

    def _handle(self, report: pytest.TestReport, event: Event) -> None:
        try:
            self._recorder.handle(getattr(report, "worker_id", ""), event)
        except USER_ERRORS as error:
            self._stop(str(error))
        if isinstance(event, Progress) and not self._error:
            self._causes_met[report.nodeid].update(cause for cause, _ in event.hits)

    def _stop(self, error: str) -> None:
        self._error = self._error or error
        manager = self._session.config.pluginmanager
        (manager.get_plugin("dsession") or self._session).shouldstop = "onnx-parity cannot go on"

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        status = 0
        if self._recorder.has_started:
            is_stopped = session.shouldfail or session.shouldstop or self._has_lost_tests
            is_complete = not (is_stopped or self._error) and exitstatus in _WHOLE_SESSION
            self._record = self._recorder.finish(is_complete=is_complete)
            # A session that -x stopped has failed, and pytest's own status says so.
            is_cut_by_failure = exitstatus == 1 and not is_idle(self._record)
            status = 1 if is_cut_by_failure else conclude(self._record).status
        session.exitstatus = 2 if self._error else status or exitstatus

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        lines = [f"error: {self._error}"] if self._error else []
        if record := self._record:
            is_verbose = self._session.config.stash[_FLAGS].verbose
            unseen = [each for each in record.new if each.id not in self._shown]
            lines += [show_finding(each, str(self._out / each.path)) for each in unseen]
            lines += [
                wording.describe_target(record.runs[0].target),
                *filter(None, [self._shared["notice"], run_directory.kept_notice(self._out)]),
                *results.closing_lines(record, is_verbose=is_verbose),
                f"Report: {self._out / 'index.html'}",
                results.result(record),
            ]
        if lines:
            terminalreporter.section("onnx-parity")
            terminalreporter.write_line(printable("\n".join(lines)))
