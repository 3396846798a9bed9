"""What an adapter's errors, its runner's death and its broken strings mean."""

import os
import subprocess
import sys
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pytest

from harness.api import assert_conforms, judge
from harness.target.supervisor import Supervisor
from harness.target.targets import Target
from reference import Case, evaluate, to_model
from reference.graph.model import StoredModel
from reports.record.cause import Cause
from reports.record.finding import Finding
from reports.record.symptom import Symptom
from reports.render.repro import repro
from tests.backends import dying
from tests.support import BACKENDS, check, execute, faulty, parity, run_in, save_case

VALID = Case("BitwiseXor", 18, (np.arange(2), np.arange(2)))
INVALID = Case("BitwiseXor", 18, (np.arange(2), np.arange(3)))
SEGFAULT = "crashes (SIGSEGV)"
SYMPTOMS = {
    "checks": SEGFAULT,
    "uses_a_shell": SEGFAULT,
    "is_killed": "crashes (SIGKILL)",
    "raises_a_group": "crashes (SIGKILL)",
    "raises_its_own_error": SEGFAULT,
    "misses_the_output": SEGFAULT,
    "polls_and_does_not_notice": SEGFAULT,
    "reports_a_signal": SEGFAULT,
    "reports_a_panic": "crashes: Crash the runner panicked",
    "uses_a_pool": "crashes: BrokenProcessPool",
    "gives_up": "hangs",
}
REFUSING = ["refuses", "refuses_and_ends_its_runner"]


def target(name):
    return Target(f"{BACKENDS / 'dying.py'}:{name}")


def outcomes(name, times=1):
    with closing(Supervisor(target(name))) as supervisor:
        return supervisor.run(VALID.op, [StoredModel(*to_model(VALID))] * times)


@pytest.mark.parametrize("case", [VALID, INVALID], ids=["valid", "invalid"])
@pytest.mark.parametrize("name", SYMPTOMS)
def test_a_runners_death_is_no_refusal(name, case):
    with pytest.raises(AssertionError) as failure:
        assert_conforms(case, getattr(dying, name))
    assert SYMPTOMS[name] in str(failure.value).splitlines()[0]


@pytest.mark.parametrize("name", REFUSING)
def test_a_runners_refusal_is_no_crash(name):
    before = subprocess.Popen.wait, subprocess.Popen.poll, os.system
    assert assert_conforms(INVALID, getattr(dying, name)) == "pass"
    assert (subprocess.Popen.wait, subprocess.Popen.poll, os.system) == before


@pytest.mark.parametrize("name", ["checks", "polls_and_does_not_notice", "Backend"])
def test_the_worker_names_the_signal_and_keeps_each_cases_stderr(name):
    found = [(o.status, o.message, o.stderr.count("its last words")) for o in outcomes(name, 2)]
    assert found[0] == found[1] and found[0][:2] == ("crash", "killed by SIGSEGV")
    assert found[0][2] > 0


@pytest.mark.thorough
@pytest.mark.parametrize("name", [*SYMPTOMS, *REFUSING])
def test_a_reproducer_tells_a_crash_from_an_allowed_refusal(tmp_path, name):
    cause = Cause(INVALID.op, "crash", Symptom.parse(SEGFAULT), {}, {})
    finding = Finding("crash", target(name).info({}), (cause,), StoredModel(*to_model(INVALID)))
    (tmp_path / "repro.py").write_text(repro(finding))
    ran = execute([sys.executable, "repro.py"], tmp_path)
    is_fixed = name in REFUSING
    assert (ran.status, "PASS" in ran.text) == (int(not is_fixed), is_fixed), ran.text


@pytest.mark.thorough
@pytest.mark.parametrize("case", [VALID, INVALID], ids=["valid", "invalid"])
def test_a_runners_death_fails_a_run_that_gates_on_crashes(tmp_path, case):
    save_case(tmp_path / "case", case)
    flags = ("--target", target("checks").name, "--fail-on", "crash")
    ran = parity(tmp_path / "out", "replay", "case", *flags)
    assert (ran.status, ran.verdicts) == (1, ["crash"]), ran.text
    assert SEGFAULT in ran.text and "its last words" in ran.record.findings[0].stderr


@pytest.mark.parametrize("name", ["skips", "has_no_kernel"])
def test_other_ways_to_say_unsupported(name):
    assert assert_conforms(VALID, getattr(dying, name)) == "unsupported"


@pytest.mark.parametrize("name", ["skips", "has_no_kernel", "LackingBackend"])
def test_other_ways_to_say_unsupported_in_the_worker(name):
    assert outcomes(name)[0].status == "unsupported"


@pytest.mark.parametrize("broken", ["\ud800", "\ud83d\ude00", b"\xff"], ids=ascii)
def test_a_broken_string_equals_no_right_one(broken):
    described = f"<{type(broken).__name__} {broken!a}>"
    for right in ("?", "\ufffd", "\\ud800", "\U0001f600", "", described):
        case = Case("Pad", 19, (np.array([right], object), np.array([0, 0])))
        assert judge(case, evaluate(case).output) == "pass"
        assert judge(case, np.array([broken], object)) == "mismatch"
        with pytest.raises(AssertionError) as failure:
            assert_conforms(case, lambda model, feeds: [np.array([broken], object)])
        assert b"mismatch" in str(failure.value).encode()


SURROGATES = f"""
import sys
sys.path.insert(0, {str(BACKENDS)!r})
import faulty

def spoil(result):
    result.flat[:1] = "a\\ud800"
    return result

run = faulty.on_wrap_with_crop(spoil)
"""


@pytest.mark.thorough
def test_a_lone_surrogate_is_an_ordinary_mismatch(tmp_path):
    (tmp_path / "spoiling.py").write_text(SURROGATES)
    cell = {"op": "Pad", "opset": "19", "type": "string", "mode": "wrap", "shrink-time": "1"}
    flags = [f"--{name}={value}" for name, value in cell.items()]
    ran = check(tmp_path / "out", "spoiling.py:run", *flags)
    assert (ran.status, set(ran.verdicts)) == (1, {"mismatch"}), ran.text
    junit = ElementTree.parse(ran.out / "junit.xml").find(".//failure").text
    assert all("ud800" in text for text in (ran.text, junit, (ran.out / "index.html").read_text()))

    script = execute([sys.executable, ran.out / ran.record.findings[0].path / "repro.py"], tmp_path)
    assert script.status == 1 and script.text.startswith("FAIL: expected"), script.text
    assert run_in(tmp_path, "replay", "out", "--target", "spoiling.py:run").status == 1
    assert run_in(tmp_path, "replay", "out", "--target", faulty("correct")).status == 0
    assert run_in(tmp_path, "accept", "out", "--baseline", "known.json").status == 0
    again = check(tmp_path / "again", "spoiling.py:run", *flags, "--baseline", "known.json")
    assert again.status == 0 and again.record.known, again.text

    suite = ["-p", "harness.pytest_plugin", "--pyargs", "harness.conformance", "-n1", "-kopset19"]
    suite += [f"--parity-{each[2:]}" for each in (*flags, "--target=spoiling.py:run")]
    tested = execute([sys.executable, "-m", "pytest", *suite], tmp_path)
    assert tested.status == 1 and "ud800" in tested.text, tested.text
    assert "Traceback" not in tested.text
