"""The run's folder can be read at any moment, however seldom the summary is written."""

import time
from dataclasses import replace
from itertools import count

from harness import events
from harness.cli.flags import Flags
from harness.cli.options import parse_options
from harness.run.recorder import Heading, Recorder
from reports import run_directory
from tests.known_cases import BY_ID, case_of
from tests.reports.findings import finding, target


def test_a_slow_summary_is_written_seldom_and_lists_only_what_is_there(tmp_path, monkeypatch):
    now, writes, write_summary = [0.0], count(), run_directory.write_summary

    def slowly(folder, record):
        now[0] += 0.4
        next(writes)
        write_summary(folder, record)

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(run_directory, "write_summary", slowly)
    out, found = tmp_path / "out", finding(case_of(BY_ID["pad-wrap-plain"]), target())
    recorder = Recorder(Heading("check", out), parse_options(Flags("ort-cpu", ["Pad"])))
    recorder.handle(0, events.Started(target()))
    for number in range(30):
        recorder.handle(0, events.Pending(replace(found, id=f"pad-{number}", is_shrunk=False)))
        assert f"pad-{number}-unshrunk" in [each.id for each in run_directory.read(out).findings]
    recorder.handle(0, events.Found(found))
    assert next(writes) < 10
    recorder.finish(is_complete=True)
    assert [each.name for each in run_directory.finding_folders(out / "findings")] == [found.id]
