"""pytest as a front on the runner. Load it with `-p harness.pytest_plugin`.

Cases run where the tests run, and the record is kept where pytest was started. Events travel from
one to the other on the tests' reports, so remote xdist workers need no shared disk.
"""

from collections.abc import Generator, Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, get_args

import pytest

from harness.cli.flags import Flags
from harness.cli.options import (
    USER_ERRORS,
    parse_budget,
    parse_options,
    parse_shard,
    search_heading,
)
from harness.conformance import transport
from harness.conformance.session import Parity, Share
from harness.errors import UsageError
from harness.events import Progress
from harness.run.recorder import Heading, Recorder
from harness.run.runner import Options
from reports import corpus, run_directory
from reports.record import baseline
from reports.record.finding import from_files, to_files
from reports.record.run import Record
from reports.render import wording
from reports.render.text import printable, show_finding

# Without a budget, a short seeded search runs beside the matrix: a test suite must not be random.
_DEFAULT_CASES, _DEFAULT_SEED = 6000, 0
_PARITY = pytest.StashKey[Parity]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("onnx-parity")
    actions: dict[object, dict[str, Any]] = {
        list[str]: {"action": "append"},
        bool: {"action": "store_true"},
    }
    for each in fields(Flags):
        hint, option = get_args(each.type)
        kind = (*get_args(hint), hint)[0]  # Without its "| None".
        settings = {
            "help": option.help,
            "default": each.default,
            **actions.get(kind, {"type": kind}),
        }
        group.addoption(f"--parity-{each.name.replace('_', '-')}", **settings)


def _has_budget(config: pytest.Config) -> bool:
    return any(config.getoption(name) is not None for name in ("parity_time", "parity_cases"))


def pytest_configure(config: pytest.Config) -> None:
    flags = Flags(**{each.name: config.getoption(f"parity_{each.name}") for each in fields(Flags)})
    if not _has_budget(config):
        flags = replace(flags, cases=_DEFAULT_CASES, seed=flags.seed or _DEFAULT_SEED)
    worker = getattr(config, "workerinput", None)
    try:
        # Only the controller reads files, since its workers may be on other machines.
        options, heading = (
            parse_options(replace(flags, baseline=None)),
            search_heading("pytest", flags),
        )
        shared = worker["parity"] if worker else _shared_inputs(flags, heading)
        if shared["baseline"] is not None:
            options = replace(options, baseline=baseline.parse(shared["baseline"], flags.baseline))
        share = Share(
            parse_budget(flags),
            shared["seed"],
            parse_shard(flags.shard),
            worker["workercount"] if worker else 1,
            int(worker["workerid"].removeprefix("gw")) if worker else 0,
            [from_files(each, "the corpus").case for each in shared["corpus"]],
        )
        if not worker:
            controller = _Controller(replace(heading, most_joined=1), options, shared)
            config.pluginmanager.register(controller)
    except USER_ERRORS as error:
        pytest.exit(f"onnx-parity: {error}".replace("--out", "--parity-out"), returncode=2)
    config.stash[_PARITY] = Parity(options, share)


def _shared_inputs(flags: Flags, heading: Heading) -> dict[str, Any]:
    return {
        "seed": heading.seed,
        "baseline": baseline.read_bytes(flags.baseline) if flags.baseline else None,
        "corpus": [to_files(each) for each in corpus.read(flags.corpus)] if flags.corpus else [],
    }


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "parity" not in metafunc.fixturenames:
        return
    parity = metafunc.config.stash[_PARITY]
    if "cell" in metafunc.fixturenames:
        metafunc.parametrize("cell", parity.options.selection.cells, ids=str)
    if "part" in metafunc.fixturenames:
        metafunc.parametrize("part", range(parity.share.parts))


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """With a budget the run is a search, as `onnx-parity fuzz` is, and the matrix stays out."""
    if _has_budget(config):
        matrix = [i for i in items if {"parity", "cell"} <= set(getattr(i, "fixturenames", ()))]
        config.hook.pytest_deselected(items=matrix)
        left_out = set(matrix)
        items[:] = [each for each in items if each not in left_out]


@pytest.fixture(scope="session")
def parity(pytestconfig: pytest.Config) -> Iterator[Parity]:
    yield pytestconfig.stash[_PARITY]
    pytestconfig.stash[_PARITY].close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, Any]:
    report = yield
    running = item.config.stash[_PARITY]
    if call.when == "call" and "parity" in getattr(item, "fixturenames", ()):
        if call.excinfo and isinstance(call.excinfo.value, UsageError):
            report.longrepr = running.error = str(call.excinfo.value)
        report.parity = {
            "events": list(map(transport.encode, running.events)),
            "error": running.error,
        }
        running.events.clear()
    return report


class _Controller:
    """Keeps the record, and settles the exit status."""

    def __init__(self, heading: Heading, options: Options, shared: dict[str, Any]) -> None:
        self._shared, self._out = shared, heading.out or Path()
        self._recorder = Recorder(heading, options)
        self._record: Record | None = None
        self._error = ""
        self._shown: set[str] = set()
        run_directory.check_usable(self._out, [heading.corpus] if heading.corpus else [])

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["parity"] = self._shared

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_report_header(self) -> str:
        return f"onnx-parity: seed {self._shared['seed']}"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # It is taken off the report, which pytest keeps until the session ends.
        carried = vars(report).pop("parity", None)
        if carried is None:
            return
        if carried["error"]:
            self._error = carried["error"]
            manager = self._session.config.pluginmanager
            (manager.get_plugin("dsession") or self._session).shouldstop = "the target cannot run"
        events = [transport.decode(*each) for each in carried["events"]]
        for event in events:
            self._recorder.handle(getattr(report, "worker_id", ""), event)
        keys = [k.partition(" ")[0] for e in events if isinstance(e, Progress) for k in e.hits]
        met = {each.id: each for each in map(self._recorder.finding_for, keys) if not each.is_known}
        if report.failed and met:
            # Only here is it settled which finding a cause belongs to, and where that is kept.
            self._shown.update(met)
            texts = (show_finding(each, str(self._out / each.path)) for each in met.values())
            report.longrepr = "\n\n".join(texts)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        status = 0
        if self._recorder.has_started:
            is_complete = not self._error and exitstatus != pytest.ExitCode.INTERRUPTED
            self._record = self._recorder.finish(is_complete=is_complete)
            status = self._recorder.exit_status(self._record)
        session.exitstatus = max(exitstatus, 2 if self._error else status)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        lines = [f"error: {self._error}"] if self._error else []
        if record := self._record:
            unseen = [each for each in record.new if each.id not in self._shown]
            lines += [show_finding(each, str(self._out / each.path)) for each in unseen]
            lines += [
                wording.describe_target(record.runs[0].target),
                *wording.closing_lines(record),
            ]
            lines.append(f"Report: {self._out / 'index.html'}")
        if lines:
            terminalreporter.section("onnx-parity")
            terminalreporter.write_line(printable("\n".join(lines)))
