"""The replay command, pasted into a shell."""

import html
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness.target.targets import make_target
from reports.render import commands
from reports.render.commands import replay_command
from tests.known_cases import BY_ID, case_of
from tests.reports.findings import NASTY, finding, target
from tests.support import BACKENDS, ENVIRONMENT, WRAP, command, execute

MADE = finding(case_of(BY_ID["pad-wrap-plain"]), target())
QUICK = ("-j", 1, "--shrink-time", 0.2)


def words_of(text):
    """Those after the program, as a shell reads them."""
    done = subprocess.run(["bash", "-c", f"printf '%s\\0' {text}"], capture_output=True, check=True)
    words = list(map(os.fsdecode, done.stdout.split(b"\0")[:-1]))
    return words[words.index("replay") + 1 :]


@pytest.mark.parametrize("text", ["a b", "$(false) `false` ~ * !", NASTY, "\x03'\r\\", "\udcff"])
def test_any_text_stays_one_word_without_a_control_character(text):
    pasted = replay_command(replace(MADE, target=target(text)), text)
    assert words_of(pasted) == [text, "--target", text] and pasted.isprintable()


def test_a_folder_is_no_flag():
    assert words_of(replay_command(MADE, "--help/findings/x"))[0] == "./--help/findings/x"


def test_it_has_every_flag_of_the_target():
    settings = {"python": sys.executable, "wrap": "env A=1", "provider_library": "my ep.so"}
    on = make_target("ort:My", ["k=v w"], optimization="basic", timeout=3, memory_mb=99, **settings)
    words = words_of(replay_command(replace(MADE, target=on.info({})), "f"))[1:]
    assert dict(zip(words[::2], words[1::2], strict=True)) == {
        **{f"--{name.replace('_', '-')}": value for name, value in settings.items()},
        "--target": "ort:My",
        "--option": "k=v w",
        "--optimization": "basic",
        "--timeout": "3",
        "--memory-limit": "99",
    }


def test_it_names_the_program_of_an_environment_that_is_not_activated(tmp_path, monkeypatch):
    monkeypatch.setattr(commands.sysconfig, "get_path", lambda name: str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "other"))
    assert replay_command(MADE, "f").startswith(f"{sys.executable} -m harness replay f")
    (tmp_path / "onnx-parity").touch(0o755)
    assert replay_command(MADE, "f").startswith(f"{tmp_path}/onnx-parity replay f")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert replay_command(MADE, "f").startswith("onnx-parity replay f")


@pytest.fixture
def work(tmp_path):
    """A directory with the user's targets in it."""
    ignored = shutil.ignore_patterns("__pycache__")
    return Path(shutil.copytree(BACKENDS, tmp_path / "my work", ignore=ignored))


def assert_replays(cwd, out, environment=ENVIRONMENT):
    """The first command of the page, which junit.xml has too, shows the fault again."""
    page = (cwd / out / "index.html").read_text()
    pasted = html.unescape(re.search(r'replay"><pre><code>(.*?)</code>', page)[1])
    failure = ElementTree.parse(cwd / out / "junit.xml").find(".//failure")
    assert failure.text.endswith(f"replay: {pasted}") and f"<code>{cwd}</code>" in page
    ran = execute(["sh", "-c", pasted], cwd, environment=environment)
    assert ran.status == 1 and ": still failing" in ran.text, (pasted, ran.text)


@pytest.mark.thorough
def test_a_built_in_target_in_an_environment_that_is_not_activated(work):
    pytest.importorskip("onnxruntime")
    paths = [each for each in os.get_exec_path() if each != sysconfig.get_path("scripts")]
    environment = {**ENVIRONMENT, "PATH": os.pathsep.join(paths)}
    gap = ("--type", "complex64", "--require-device")
    words = command("check", "--target", "ort-cpu", *WRAP, *gap, *QUICK, "--out=-my run's")
    assert execute(words, work, environment=environment).status == 1
    assert_replays(work, "-my run's", environment)


@pytest.mark.slow
def test_a_function_in_a_file_and_its_report_from_another_directory(work):
    out = work / "out"
    words = command("check", "--target", "faulty.py:wrap_before_crop", *WRAP, *QUICK, "--out", out)
    assert execute(words, work).status == 1
    assert_replays(work, out)
    assert execute(command("report", out, "--out", "merged"), work.parent).status == 1
    assert_replays(work.parent, "merged")


@pytest.mark.slow
def test_a_module_under_pytest(work):
    words = [sys.executable, "-m", "pytest", "-p", "harness.pytest_plugin", "-k", "not fuzz"]
    words += ["--pyargs", "harness.conformance", "--parity-target=faulty:wrap_before_crop"]
    pairs = zip(WRAP[::2], WRAP[1::2], strict=True)
    words += [f"--parity-{flag[2:]}={value}" for flag, value in pairs]
    assert execute([*words, "--parity-shrink-time=0.2", "--parity-out=a/b c"], work).status == 1
    assert_replays(work, "a/b c")


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "faulty.py:xor_of_anything --op BitwiseXor --opset 18 --strict",
        "faulty.py:int8_falls_back --op Pad --opset 18 --type int8,int16 --require-device",
        "partial.py:without_pad_13 --op Pad --opset 11,13 --type int8 --mode edge",
    ],
)
def test_a_verdict_that_fails_only_on_request(work, arguments):
    assert execute(command("check", "--target", *arguments.split(), *QUICK), work).status == 1
    assert_replays(work, "parity-out")
