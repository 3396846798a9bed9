"""A run that proves nothing is not green, and no finding is lost."""

import resource
import shutil
import signal
import subprocess
import sys
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest

from harness.api import assert_conforms
from harness.cli import app, commands
from reference import Case, evaluate
from tests.harness.run.test_search import SUITE, wait_until
from tests.support import (
    ENVIRONMENT,
    WRAP,
    XOR,
    check,
    command,
    execute,
    faulty,
    fuzz,
    parity,
    run_in,
)

pytestmark = pytest.mark.thorough


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    for number in (1, 2):
        fuzz(folder / f"{number}", faulty("correct"), *XOR, "--shard", f"{number}/2", cases=9)
    return folder


def errors_in(ran):
    return [each.get("message") for each in ElementTree.parse(ran.out / "junit.xml").iter("error")]


def test_a_missing_shard(tmp_path, shards):
    assert parity(tmp_path / "whole", "report", shards / "1", shards / "2").status == 0
    ran = parity(tmp_path / "out", "report", shards / "2")
    assert (ran.status, errors_in(ran)) == (2, ["shard 1/2 is missing"]), ran.text
    assert "shard 1/2 is missing" in (ran.out / "index.html").read_text()
    assert parity(tmp_path / "out", "report", shards / "2", "--partial").status == 0
    ran = parity(tmp_path / "out", "report", shards / "1", shards / "2", "never-started")
    assert (ran.status, errors_in(ran)) == (2, ["never-started holds no run"]), ran.text


def test_a_new_finding_outranks_a_missing_shard(tmp_path):
    fuzz(tmp_path / "1", faulty("wrap_before_crop"), *WRAP, "--shard", "1/4", cases=200)
    assert parity(tmp_path / "out", "report", "1").status == 1


def test_a_shard_that_was_killed(tmp_path, shards):
    out = tmp_path / "2"
    words = command("fuzz", "--target", faulty("correct"), *XOR, "--shard", "2/2", "--out", out)
    with subprocess.Popen(words, env=ENVIRONMENT, stdout=subprocess.DEVNULL) as process:
        wait_until((out / "summary.json").exists)
        second = check(out, faulty("correct"), *XOR)
        process.kill()
    assert second.status == 2 and "another run is writing" in second.text, second.text
    for extra in ((), ("--partial",)):
        ran = parity(tmp_path / "out", "report", shards / "1", out, *extra)
        assert (ran.status, errors_in(ran)) == (2, ["shard 2/2 was cut short"]), ran.text


def test_a_write_error_names_its_file_and_fails_the_report(tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    words = command("fuzz", "--target", faulty("correct"), *XOR, "--cases", 5, "--out", "run")
    done = subprocess.run(
        words, cwd=tmp_path, env=ENVIRONMENT, preexec_fn=small_disk, capture_output=True, text=True
    )
    assert done.returncode == 2 and "cannot write run/" in done.stderr, done.stderr
    assert parity(tmp_path / "out", "report", "run").status == 2


def test_running_out_of_memory_is_no_traceback(monkeypatch, capsys):
    def exhaust(*args, **kwargs):
        raise MemoryError

    monkeypatch.setattr(commands, "check", exhaust)
    monkeypatch.setattr(sys, "argv", ["onnx-parity", "check"])
    with pytest.raises(SystemExit, match="2"):
        app.main()
    error = capsys.readouterr().err
    assert "ran out of memory" in error and "Traceback" not in error


def test_a_short_search_warns(shards):
    assert "Warning: only" in (shards / "1" / "summary.md").read_text()


def test_a_replay_that_ran_nothing(tmp_path):
    fuzz(tmp_path / "run", faulty("wrap_before_crop"), *WRAP, cases=200)
    ran = run_in(tmp_path, "replay", "run", "--target", faulty("pad_falls_back"))
    assert ran.status == 2 and "ran none" in ran.text, ran.text


@pytest.mark.slow
def test_a_deadlock_on_a_slow_target_is_no_slowness(tmp_path):
    limits = ("--timeout", 0.5, "--shrink-time", 1)
    ran = check(tmp_path / "out", faulty("slow_and_deadlocks"), *XOR, *limits)
    assert (ran.status, set(ran.verdicts)) == (1, {"timeout"}), ran.text


def test_pytest_x_is_no_complete_run(tmp_path):
    selection = ["--parity-op=Pad", "--parity-opset=19", "--parity-type=int8,int16"]
    target = f"--parity-target={faulty('wrap_before_crop')}"
    ran = execute([*SUITE, "-x", target, *selection], tmp_path, tmp_path / "parity-out")
    assert (ran.status, ran.record.runs[0].is_complete) == (1, False), ran.text


@pytest.mark.parametrize(
    "attributes",
    [{"align_corners": np.int64(1)}, {"align_corners": True}, {"mode": b"nearest"}],
)
def test_an_attribute_means_the_same_however_it_is_spelled(attributes):
    x, grid = np.ones((1, 1, 2), np.float32), np.zeros((1, 1, 1), np.float32)
    case = Case("GridSample", 20, (x, grid), attributes)
    assert evaluate(case).kind == "defined"
    with pytest.raises(AssertionError):
        assert_conforms(case, lambda model, feeds: [np.zeros((1, 1, 1), np.float32)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "workers"),
    [(signal.SIGINT, []), (signal.SIGTERM, ["-n", "1"])],
    ids=["int", "term"],
)
def test_a_signal_under_pytest_loses_no_finding(tmp_path, number, workers):
    options = ["--parity-time=120", "--parity-op=Pad", "--parity-corpus=corpus", *workers]
    words = [*SUITE, f"--parity-target={faulty('wrap_before_crop')}", *options]
    out = tmp_path / "parity-out"
    # A shell's background job ignores SIGINT, and so would all that it starts.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        words, cwd=tmp_path, env=ENVIRONMENT, stdout=subprocess.PIPE, preexec_fn=heed
    ) as process:
        try:
            wait_until(lambda: any(out.glob("findings/[!.]*")))
        finally:
            process.send_signal(number)
        printed, _ = process.communicate()
    assert b"FAILED" not in printed  # The finding was on disk before its test had ended.
    assert process.returncode == 1 and (out / "index.html").exists()
    assert any(tmp_path.glob("corpus/[!.]*/finding.json"))


def test_an_interrupted_finding_reaches_the_corpus(tmp_path):
    words = command("fuzz", "--target", faulty("hangs"), *WRAP, "--timeout", 1, "--corpus", "c")
    with subprocess.Popen(words, cwd=tmp_path, env=ENVIRONMENT, stdout=subprocess.PIPE) as process:
        wait_until(lambda: any(tmp_path.glob("parity-out/findings/[!.]*-unshrunk")))
        process.terminate()
        process.communicate()
    assert any(tmp_path.glob("c/[!.]*/finding.json"))


@pytest.mark.slow
def test_a_run_inside_its_corpus(tmp_path):
    (tmp_path / "c").mkdir()
    for cases in (200, 1):
        ran = fuzz(
            tmp_path / "c" / "run", faulty("wrap_before_crop"), *WRAP, "--corpus", ".", cases=cases
        )
        assert (ran.status, ran.verdicts) == (1, ["mismatch"]), ran.text
    shutil.rmtree(ran.out)
    assert len(list(tmp_path.glob("c/*"))) == 1
