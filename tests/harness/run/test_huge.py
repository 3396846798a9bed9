import shlex
import sys

import onnx
import pytest
from onnx import parser

from benchmarks.mutants import Mutant
from benchmarks.planting import Copy
from reference import huge_case
from reports.render import titles
from reports.render.commands import replay_command
from tests.backends.narrow import LIMIT
from tests.support import BACKENDS, check, execute, parity, run_in

pytestmark = pytest.mark.thorough

HUGE = ("--huge", "--huge-power", 16)
XOR = (*HUGE, "--op", "BitwiseXor")
PYTEST = [sys.executable, "-m", "pytest", "-p", "harness.pytest_plugin", "--pyargs"]


def narrow(name):
    return f"{BACKENDS / 'narrow.py'}:{name}"


def statuses(ran):
    return [each.status for each in ran.record.huge]


def script_fails(ran, finding):
    done = execute([sys.executable, ran.out / finding.path / "repro.py"], ran.out.parent)
    return done.status != 0 and "Traceback" not in done.text


def test_our_kernels_pass(tmp_path):
    ran = check(tmp_path / "out", "host", *HUGE)
    assert (ran.status, statuses(ran)) == (0, ["pass"] * 24)
    modes = {each.cell.rpartition("-")[2] for each in ran.record.huge}
    assert modes >= {"constant", "edge", "reflect", "wrap", "linear", "nearest", "cubic"}


def test_a_fault_is_shrunk_to_its_threshold_and_reproduced(tmp_path):
    ran = check(tmp_path / "out", narrow("stops_writing"), *HUGE)
    assert ran.status == 1
    assert sorted(titles.title(each.causes) for each in ran.record.findings) == [
        f"{op} returns wrong values with an output past 2^16 elements"
        for op in ("BitwiseXor", "GridSample", "Pad")
    ]
    for finding in ran.record.findings:
        sizes = finding.huge.passing[huge_case.OUTPUT], finding.huge_case.sizes[huge_case.OUTPUT]
        assert 0.97 * LIMIT < sizes[0] <= LIMIT < sizes[1] < 1.03 * LIMIT
        assert script_fails(ran, finding)
        assert sum(each.stat().st_size for each in (ran.out / finding.path).rglob("*")) < LIMIT
    assert "element 65,536: expected" in (ran.out / "index.html").read_text()

    folder = ran.out / finding.path
    again = execute(shlex.split(replay_command(finding, str(folder))), tmp_path)
    assert again.status == 1 and "still failing" in again.text
    mended = run_in(tmp_path, "replay", ran.out, "--target", narrow("correct"))
    assert mended.status == 0 and mended.text.count("fixed") == 3
    script = (folder / "repro.py").read_text().replace(":stops_writing", ":correct")
    assert execute([sys.executable, "-c", script], tmp_path).text == "PASS\n"


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("reads_wrap", "returns wrong values with an input past 2^16 elements"),
        ("segfaults", "crashes (SIGSEGV) with an output past 2^16 elements"),
        pytest.param("hangs", "hangs with an output past 2^16", marks=pytest.mark.slow),
        pytest.param("loses_a_row", "returns the wrong shape with", marks=pytest.mark.slow),
        pytest.param("asks_for_too_much", "refuses a valid case with", marks=pytest.mark.slow),
    ],
)
def test_each_kind_of_failure(tmp_path, name, title):
    ran = check(tmp_path / "out", narrow(name), *HUGE, "--op", "Pad", "--timeout", 2)
    (finding,) = ran.record.findings
    assert ran.status == 1 and titles.title(finding.causes).startswith(f"Pad {title}")


@pytest.mark.slow
def test_a_threshold_that_is_no_power_of_two(tmp_path):
    (finding,) = check(tmp_path / "out", narrow("stops_at_50000"), *XOR).record.findings
    sizes = finding.huge.passing[huge_case.OUTPUT], finding.huge_case.sizes[huge_case.OUTPUT]
    assert 49_700 < sizes[0] <= 50_000 < sizes[1] < 50_300


@pytest.mark.parametrize(
    ("name", "flags", "reason"),
    [
        ("lacks_memory", (), "does not fit in memory"),
        ("is_killed", (), "does not fit in memory"),
        ("correct", ("--huge-power", 33, "--memory-limit", 4000), "--memory-limit is 4,000"),
        ("only_wide_floats", (), "in no selected type"),
        pytest.param("is_slow", ("--timeout", 1), "too slow", marks=pytest.mark.slow),
    ],
)
def test_what_cannot_run_neither_passes_nor_fails(tmp_path, name, flags, reason):
    ran = check(tmp_path / "out", narrow(name), *XOR, *flags)
    assert (ran.status, ran.verdicts, statuses(ran)) == (2, [], ["not run"] * 8)
    assert reason in ran.text and "no huge case of BitwiseXor was judged" in ran.text
    assert "pass" not in ran.summary["verdicts"]


def test_the_narrowest_type_that_runs(tmp_path):
    ran = check(tmp_path / "out", narrow("only_wide_floats"), *HUGE, "--op", "Transpose")
    assert ran.status == 0
    assert {each.cell for each in ran.record.huge} == {"Transpose-opset18-float32"}


def test_a_known_fault_does_not_hide_a_case_that_passed(tmp_path):
    target, baseline = narrow("first_edge_then_all"), tmp_path / "known.json"
    flags = (*HUGE, "--op", "Pad", "--baseline", baseline)
    first = check(tmp_path / "out", target, *flags[:-2])
    run_in(tmp_path, "accept", first.out, "--baseline", baseline)
    again = check(tmp_path / "out", target, *flags)
    assert (first.status, again.status, len(again.record.known)) == (1, 0, 1)
    (tmp_path / "second build").touch()
    worse = check(tmp_path / "out", target, *flags)
    assert worse.status == 1 and "unlike in the baseline" in worse.text


@pytest.mark.slow
def test_under_pytest(tmp_path):
    flags = ["--parity-huge", "--parity-huge-power=16", f"--parity-target={narrow('segfaults')}"]
    flags += ["--parity-op=Tile,BitwiseXor", "-n2"]
    ran = execute([*PYTEST, "harness.conformance", *flags], tmp_path, tmp_path / "parity-out")
    assert (ran.status, ran.verdicts, len(ran.record.huge)) == (1, ["crash", "crash"], 16)
    assert "2 failed" in ran.text


MODEL = """
<ir_version: 10, opset_import: ["" : 21]>
net (uint8[2100, 1000] x, float[1, 3, 900, 800] image, float[1, 700, 600, 2] flow)
    => (uint8[?, ?] y, float[?, ?, ?, ?] warped, uint8[?, ?] inverse)
    <int64[4] pads = {1, 0, 0, 2}>
{
    [frame] y = Pad<mode = "edge">(x, pads)
    [warp] warped = GridSample(image, flow)
    [flip] inverse = BitwiseNot(x)
}
"""


@pytest.mark.parametrize(
    "op",
    [
        "Pad",
        pytest.param("GridSample", marks=pytest.mark.slow),
        pytest.param("BitwiseNot", marks=pytest.mark.slow),
    ],
)
def test_audit_keeps_the_real_sizes(tmp_path, op):
    onnx.save(parser.parse_model(MODEL), tmp_path / "model.onnx")
    flags = ("audit", "model.onnx", "--op", op, "--huge", "--target")
    ran = parity(tmp_path / "out", *flags, narrow("stops_at_a_million"))
    (node,) = (each for each in ran.record.runs[0].nodes if each.op == op)
    assert (ran.status, node.status, len(node.findings)) == (1, "wrong", 1)
    right = parity(tmp_path / "out", *flags, narrow("correct"))
    (node,) = (each for each in right.record.runs[0].nodes if each.op == op)
    assert (right.status, node.status) == (0, "right on the device")


@pytest.mark.slow
def test_our_kernels_fail_with_32_bit_indices(tmp_path):
    """At the real size, which takes 3 GB."""
    mutants = [
        Mutant("xor-narrow", "params.py", "NARROW_LIMIT = 2**30", "NARROW_LIMIT = 2**62"),
        Mutant("xor-wraps", "params.py", "*fields)", "*(wrapped(n, bits) for n in fields))"),
    ]
    flags = ("--huge", "--op", "BitwiseXor", "--memory-limit", 3000, "--shrink-time", 0)
    ended = Copy.planted(mutants, tmp_path / "copy").run("check", *flags)
    assert ended.status == 1 and "with an output past 2^31 elements" in ended.text
