"""`compare`: what a build broke and fixed."""

import sys

import pytest

from tests.support import WRAP, XOR, check, command, execute, faulty, parity, run_in

pytestmark = pytest.mark.thorough


def compare(out, names, *arguments):
    targets = [word for name in names for word in ("--target", faulty(name))]
    return parity(out, "compare", *targets, "-j", 1, *arguments)


def changes(ran):
    return [each["change"] for each in ran.summary["faults"]]


def test_a_fault_is_shown_once_with_the_builds_that_brought_and_fixed_it(tmp_path):
    ran = compare(tmp_path / "out", ["correct", "wrap_before_crop", "correct"], *WRAP)
    (fault,) = ran.summary["faults"]
    assert (ran.status, fault["fates"]) == (1, ["passes", "fails", "passes"]), ran.text
    assert fault["steps"] == {"build 2": "introduced", "build 3": "fixed"}
    for text in (
        ran.text,
        *((ran.out / name).read_text() for name in ("summary.md", "index.html")),
    ):
        assert "introduced in build 2, fixed in build 3" in text and "mode=wrap" in text
    assert "<failure" in (ran.out / "junit.xml").read_text()

    again = parity(tmp_path / "again", "report", ran.out)
    assert (again.status, again.summary["faults"]) == (1, [fault])
    refused = run_in(tmp_path, "accept", ran.out, "--baseline", "known.json")
    assert refused.status == 2 and "is a comparison" in refused.text


@pytest.mark.parametrize(
    ("names", "is_widened"),
    [
        (["wrap_before_crop", "two_faults_in_wrap"], False),
        (["wrap_before_crop_of_some_sizes", "wrap_before_crop"], True),
    ],
)
def test_a_regression_under_a_fault_that_both_builds_have(tmp_path, names, is_widened):
    ran = compare(tmp_path / "out", names, *WRAP)
    assert (ran.status, changes(ran)) == (1, ["introduced", "unchanged"]), ran.text
    assert ("introduced for more cases" in ran.text) == is_widened, ran.text


@pytest.mark.parametrize(
    ("old", "status", "change"),
    [("correct", 1, "introduced"), ("slips", 0, "unchanged")],
)
def test_a_race_fails_only_the_build_that_brought_it(tmp_path, old, status, change):
    ran = compare(tmp_path / "out", [old, "slips"], *XOR, "--shrink-time", 1)
    assert (ran.status, set(changes(ran))) == (status, {change}), ran.text


def test_lost_support_fails(tmp_path):
    selection = ("--op", "BitwiseXor", "--opset", 18, "--type", "int8,int32")
    ran = compare(tmp_path / "out", ["correct", "int8_falls_back"], *selection)
    assert (ran.status, changes(ran)) == (1, ["support lost"]), ran.text
    assert "Support lost in new: BitwiseXor, in 1 cell (opset 18; int8)" in ran.text


@pytest.mark.slow
def test_gained_support_does_not_fail(tmp_path):
    selection = ("--op", "BitwiseXor", "--opset", 18, "--type", "int8,int32")
    ran = compare(tmp_path / "out", ["int8_falls_back", "correct"], *selection)
    assert ran.status == 0 and "Support gained in new: BitwiseXor" in ran.text, ran.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "status", "change"),
    [
        ("wrap_before_crop", "correct", 0, "fixed"),
        ("wrap_before_crop", "wrap_before_crop", 0, "unchanged"),
        ("segfaults", "segfaults", 0, "unchanged"),
        ("flaky", "flaky", 0, "unchanged"),
        ("correct", "segfaults", 1, "introduced"),
        ("correct", "complains", 1, "introduced"),
    ],
)
def test_a_search_of_two_builds(tmp_path, old, new, status, change):
    ran = compare(tmp_path / "out", [old, new], *WRAP, "--cases", 400, "--seed", 1)
    assert (ran.status, set(changes(ran))) == (status, {change}), ran.text


@pytest.mark.slow
def test_a_hang_that_came_in(tmp_path):
    ran = compare(tmp_path / "out", ["correct", "hangs"], *WRAP, "--timeout", 1, "--shrink-time", 2)
    assert (ran.status, set(changes(ran))) == (1, {"introduced"}), ran.text


@pytest.mark.slow
def test_a_baseline_excuses_its_own_regression_and_no_other(tmp_path):
    check(tmp_path / "known", faulty("wrap_before_crop"), *WRAP)
    run_in(tmp_path, "accept", "known", "--baseline", "known.json")
    for name, status in [("wrap_before_crop", 0), ("two_faults_in_wrap", 1)]:
        ran = compare(tmp_path / "out", ["correct", name], *WRAP, "--baseline", "known.json")
        assert ran.status == status, ran.text


def test_builds_that_run_nothing_prove_nothing(tmp_path):
    assert compare(tmp_path / "out", ["lacks_everything"] * 2, *XOR).status == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--python", sys.executable], "needs two builds or more"),
        (["--python", sys.executable] * 2 + ["--target", "host"] * 3, "given 2 times for 3 builds"),
        (["--python", sys.executable] * 2 + ["--seed", 1], "--seed is for a search"),
    ],
    ids=["one build", "uneven", "seed"],
)
def test_bad_input(tmp_path, arguments, words):
    ran = parity(tmp_path / "out", "compare", *arguments)
    assert ran.status == 2 and words in ran.text, ran.text


@pytest.mark.slow
def test_runs_of_two_releases_are_reported_together_and_replayed(tmp_path):
    (tmp_path / "runtime.py").write_text(
        "import os\nfrom tests.backends import independent\n"
        "__version__ = os.environ['VERSION']\n"
        "def run(model, feeds):\n"
        "    outputs = independent.run(model, feeds)\n"
        "    has_xor = any(node.op_type == 'BitwiseXor' for node in model.graph.node)\n"
        "    is_wrong = has_xor and __version__ in ('1.9', '1.10')\n"
        "    return [~x for x in outputs] if is_wrong else outputs\n"
    )

    def on(version):
        path = tmp_path / f"python{version}"
        path.write_text(f'#!/bin/sh\nVERSION={version} exec "{sys.executable}" "$@"\n')
        path.chmod(0o755)
        return "--python", path

    for version in ("1.9", "1.10"):
        check(tmp_path / version, "runtime.py:run", *XOR, *on(version), "--shrink-time", 1)
    ran = parity(tmp_path / "merged", "report", "1.9", "1.10")
    assert (ran.status, changes(ran), ran.summary["builds"]) == (
        1,
        ["found on all"],
        ["1.9", "1.10"],
    )

    for version, words in [("1.8", "does not fail on this older release"), ("1.11", ": fixed")]:
        again = execute(
            command("replay", "1.10", "--target", "runtime.py:run", *on(version)), tmp_path
        )
        assert again.status == 0 and words in again.text, again.text
        assert "\n  BitwiseXor returns wrong values" in again.text
