"""Searches: what they find, what they repeat, and what survives them."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from execnet.script import socketserver

from reference.cells import data_elements
from reports import run_directory
from reports.render import titles
from tests.support import ENVIRONMENT, WRAP, check, command, execute, faulty, fuzz, parity, run_in

pytestmark = pytest.mark.thorough

SUITE = [
    sys.executable,
    "-m",
    "pytest",
    "-p",
    "harness.pytest_plugin",
    "--pyargs",
    "harness.conformance",
]


@pytest.mark.slow
def test_one_fault_in_every_type_and_opset_is_one_finding(tmp_path):
    ran = fuzz(tmp_path / "out", faulty("wrap_before_crop"), "--op", "Pad", cases=3000)
    (finding,) = ran.record.findings
    sentence = titles.depends_on(finding.causes[0])
    assert re.fullmatch(r"needs mode=wrap, .*a negative .*; any type; any opset", sentence)
    assert len({cell.split("-")[2] for cell in finding.cells}) > 5
    assert data_elements(finding.case) <= 4
    assert f" replay {ran.out / finding.path} --target" in ran.text
    assert re.search(r"first difference at .*\n +expected \S+ +bits 0x\w+\n +actual", ran.text)


@pytest.mark.parametrize("name", ["two_faults", "two_faults_in_wrap"])
@pytest.mark.slow
def test_two_faults_in_one_operator_stay_two(tmp_path, name):
    ran = fuzz(tmp_path / "out", faulty(name), "--op", "Pad", "--type", "float32", cases=6000)
    cropped = sorted("a negative pad" in each.causes[0].needs for each in ran.record.findings)
    assert cropped == [False, True], ran.text


@pytest.mark.slow
def test_a_seed_repeats_its_cases_and_no_seed_does_not(tmp_path):
    def tally(name, *arguments):
        words = command("fuzz", "--cases", 600, "-j", 2, "--target", faulty("wrap_before_crop"))
        ran = execute(
            [*words, "--out", name, *arguments],
            tmp_path,
            tmp_path / name,
            {**ENVIRONMENT, "CI": "true"},
        )
        return re.search(r"seed (\d+)", ran.text)[1], ran.record.tally

    seed, first = tally("first")
    assert first.cases == 600
    assert tally("again", "--seed", seed)[1] == first
    assert tally("other")[1].cells != first.cells
    assert tally("shard", "--seed", seed, "--shard", "2/2")[1].cells != first.cells
    merged = parity(tmp_path / "merged", "report", "first", "shard", "other")
    assert (merged.status, merged.summary["cases"], merged.verdicts) == (1, 1800, ["mismatch"])
    assert merged.record.unreached


@pytest.mark.slow
def test_a_corpus_is_replayed_first(tmp_path):
    target = faulty("wrap_before_crop")
    fuzz(tmp_path / "first", target, *WRAP, "--corpus", "corpus", cases=300)
    kept = sorted(os.listdir(tmp_path / "corpus"))
    again = fuzz(tmp_path / "second", target, *WRAP, "--corpus", "corpus", cases=1)
    assert again.verdicts == ["mismatch"] and sorted(os.listdir(tmp_path / "corpus")) == kept
    for name, status, words in [
        ("wrap_before_crop", 1, ": still failing"),
        ("correct", 0, ": fixed"),
    ]:
        ran = run_in(tmp_path, "replay", "corpus", "--target", faulty(name))
        assert (ran.status, words in ran.text) == (status, True), ran.text


@pytest.mark.slow
def test_missing_types_are_one_finding_however_they_are_refused(tmp_path):
    ran = check(tmp_path / "out", faulty("lacks_three_types"), "--op", "BitwiseXor", "--opset", 18)
    (finding,) = ran.record.findings
    title = titles.title(finding.causes)
    assert title.startswith("BitwiseXor refuses every case on ")
    assert sorted(re.findall(r"u?int\d+", title)) == ["int16", "int8", "uint16"]


@pytest.mark.slow
def test_a_worker_may_have_any_id(tmp_path):
    workers = ["--dist=load", "--tx", "popen//id=gpu1", f"--parity-target={faulty('correct')}"]
    ran = execute([*SUITE, *workers, "--parity-op=BitwiseXor", "--parity-cases=20"], tmp_path)
    assert ran.status == 0 and "no new finding in 20 cases" in ran.text, ran.text


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        try:
            found += [link] if link.readlink() == folder else []
        except OSError:
            continue
    return found


@pytest.mark.parametrize(
    ("number", "name"),
    [
        (signal.SIGINT, "wrap_before_crop"),
        pytest.param(signal.SIGTERM, "segfaults", marks=pytest.mark.slow),
        pytest.param(signal.SIGKILL, "hangs", marks=pytest.mark.slow),
    ],
)
def test_a_signal_loses_no_finding_and_leaves_no_worker(tmp_path, number, name):
    out = tmp_path / "out"
    words = command(
        "fuzz", "--target", faulty(name), *WRAP, "--time", 600, "--timeout", 2, "--out", out
    )
    with subprocess.Popen(
        words, cwd=tmp_path, env=ENVIRONMENT, stdout=subprocess.DEVNULL
    ) as process:
        try:
            wait_until(lambda: any(out.glob("findings/[!.]*/finding.json")))
        finally:
            process.send_signal(number)
    assert process.returncode == (-number if number == signal.SIGKILL else 1)
    wait_until(lambda: not processes_in(tmp_path))
    ran = parity(tmp_path / "report", "report", out)
    assert ran.status == 1 and ran.verdicts and "cut short" in ran.text
    assert parity(out, "report", out).status == 1 and (out / "index.html").exists()


@pytest.mark.slow
def test_pytest_fails_the_cell_and_says_how_to_replay(tmp_path):
    selection = ["--parity-op=pad", "--parity-opset=19", "--parity-type=int8", "-k", "not fuzz"]
    target = f"--parity-target={faulty('wrap_before_crop')}"
    ran = execute([*SUITE, "-n", "2", target, *selection], tmp_path, tmp_path / "parity-out")
    assert ran.status == 1 and "1 failed, 3 passed" in ran.text, ran.text
    assert "test_conformance[Pad-opset19-int8-wrap]" in ran.text
    words = re.search(r"replay: .*? (replay .*)", ran.text)[1].split()
    assert run_in(tmp_path, *words).status == 1

    assert run_in(tmp_path, "accept", ran.out, "--baseline", "known.json").status == 0
    ran = execute([*SUITE, target, *selection, "--parity-baseline=known.json"], tmp_path)
    assert ran.status == 0 and "3 passed" in ran.text and "1 xfailed" in ran.text, ran.text


@pytest.mark.parametrize(
    ("target", "status"),
    [(faulty("pad_falls_back"), 1), (faulty("lacks_everything"), 2), (faulty("absent"), 2)],
    ids=["one operator", "nothing", "no target"],
)
def test_pytest_does_not_pass_by_skipping(tmp_path, target, status):
    selection = ["--parity-opset=18", "--parity-type=int8", "-k", "not fuzz and not Grid"]
    ran = execute([*SUITE, f"--parity-target={target}", *selection], tmp_path)
    assert ran.status == status and "Traceback" not in ran.text, ran.text


@pytest.mark.slow
def test_a_campaign_over_two_socket_workers_gives_one_report(tmp_path):
    servers, specs = [], []
    try:
        for name in ("a", "b"):
            (tmp_path / name).mkdir()
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", 0))
                address = f"127.0.0.1:{probe.getsockname()[1]}"
            words = [sys.executable, "-u", socketserver.__file__, address]
            servers.append(
                subprocess.Popen(
                    words, cwd=tmp_path / name, env=ENVIRONMENT, stdout=subprocess.PIPE
                )
            )
            servers[-1].stdout.readline()
            specs += ["--tx", f"socket={address}//chdir={tmp_path / name}"]
        options = [
            "--parity-cases=2000",
            "--parity-op=Pad",
            f"--parity-target={faulty('wrap_before_crop')}",
        ]
        ran = execute(
            [*SUITE, "-v", "--dist=load", *specs, *options], tmp_path, tmp_path / "parity-out"
        )
    finally:
        for server in servers:
            server.kill()
            server.communicate()
    assert ran.status == 1 and "[gw0]" in ran.text and "[gw1]" in ran.text, ran.text
    assert json.loads((ran.out / "summary.json").read_text())["cases"] == 2000
    assert len(run_directory.read(ran.out).findings) == 1
    assert not list(tmp_path.glob("[ab]/**/summary.json"))
