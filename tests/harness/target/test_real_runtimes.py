"""The known cases through `replay`, on whichever of their releases is at hand.

ONNX_PARITY_TEST_PYTHONS may list interpreters with other releases of ONNX Runtime, separated by
colons.
"""

import importlib.util
import os
import re
import sys

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

from harness.target.supervisor import Supervisor
from harness.target.targets import Target
from reference import Case, evaluate, to_model
from reference.graph.model import StoredModel, model_of
from reference.graph.subject import with_tensors
from tests.known_cases import BY_ID, KNOWN, array_of, case_of
from tests.support import XOR, check, execute, parity, save_case

OTHER_PYTHONS = [each for each in os.environ.get("ONNX_PARITY_TEST_PYTHONS", "").split(":") if each]


def allowed_verdicts(entry, release):
    """What docs/semantics.md makes of the behaviour that was observed."""
    observed = entry["observed"].get(release, "")
    kind = entry["expected"] if isinstance(entry["expected"], str) else "defined"
    if observed.startswith(("crash", "unsupported")):
        return {observed.partition(":")[0]}
    if kind == "defined":
        return {{"wrong": "mismatch", "error": "refused", "": "pass"}[observed.partition(":")[0]]}
    if kind == "invalid":
        return {"accepted-invalid" if observed else "pass"}
    answer = evaluate(case_of(entry))
    if observed.startswith("returns: shape") and answer.output is not None and not answer.tolerance:
        values = [float(each) for each in re.search(r"\[([^\[]*)\]$", observed)[1].split(",")]
        if values not in [
            each.tolist() for each in (answer.output, *(r[0] for r in answer.readings))
        ]:
            return {"mismatch"}
    return {"unspecified"}


@pytest.mark.parametrize(
    ("target", "python"),
    [
        ("ort-cpu", sys.executable),
        *(("ort-cpu", each) for each in OTHER_PYTHONS),
        ("onnx-reference", sys.executable),
        ("openvino", sys.executable),
    ],
    ids=lambda value: re.sub(r"\W", "_", value[-24:]),
)
def test_known_cases(tmp_path, target, python):
    module = {"ort-cpu": "onnxruntime", "onnx-reference": "onnx"}.get(target, target)
    if python == sys.executable and not importlib.util.find_spec(module):
        pytest.skip(f"{module} is not installed")
    for entry in KNOWN:
        output = None if isinstance(entry["expected"], str) else array_of(entry["expected"])
        save_case(tmp_path / "cases" / entry["id"], case_of(entry), output)
    ran = parity(tmp_path / "out", "replay", "cases", "--target", target, "--python", python)
    runtime = {"ort-cpu": "onnxruntime", "onnx-reference": "onnx.reference"}.get(target, target)
    release = f"{runtime}-{ran.record.runs[0].target.version}"
    verdicts = dict(re.findall(r"^cases/(\S+): (?:flaky \()?([\w-]+)", ran.text, re.MULTILINE))
    assert verdicts.keys() == BY_ID.keys()
    if not any(release in entry["observed"] for entry in KNOWN):
        pytest.skip(f"nothing is recorded of {release}")
    wrong = {n: v for n, v in verdicts.items() if v not in allowed_verdicts(BY_ID[n], release)}
    assert not wrong and "disagrees" not in ran.text


def test_our_kernels_pass_the_known_cases(tmp_path):
    for entry in KNOWN:
        save_case(tmp_path / "cases" / entry["id"], case_of(entry))
    ran = parity(tmp_path / "out", "replay", "cases")
    assert ran.status == 0, ran.text
    unsupported = set(re.findall(r"^cases/(\S+): unsupported", ran.text, re.MULTILINE))
    assert unsupported == {e["id"] for e in KNOWN if "after" in e} | {"pad-string-default"}


@pytest.fixture
def onnxruntime():
    return pytest.importorskip("onnxruntime")


def test_a_missing_provider_says_what_to_install(tmp_path, onnxruntime):
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("this build has CUDA")
    ran = check(tmp_path / "out", "ort-cuda", *XOR)
    assert ran.status == 2 and "onnxruntime-gpu" in ran.text and not ran.out.exists()


def test_a_node_on_another_provider_is_a_fallback(tmp_path, onnxruntime):
    if "AzureExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("needs a provider without kernels")
    ran = check(tmp_path / "out", "ort:azure", *XOR)
    assert (ran.status, ran.verdicts) == (2, ["fallback"]), ran.text
    assert not ran.record.tally.on_device.total()


def test_a_folded_node_is_no_evidence(tmp_path, onnxruntime):
    operands = (np.arange(3), np.arange(3) + 8)
    save_case(tmp_path / "case", Case("BitwiseXor", 18, operands, {}, ("initializer",) * 2))
    tally = parity(tmp_path / "out", "replay", "case", "--target", "ort-cpu").record.tally
    assert tally.counts["rewritten"] == 1 and not tally.cells


def test_a_type_that_numpy_lacks_is_fed(tmp_path, onnxruntime):
    data = np.array([1.5], ml_dtypes.bfloat16)
    model = model_of(Case("Identity", 21, (data,)), (data,))
    supervisor = Supervisor(Target("ort-cpu"))
    ((output,),) = (
        each.outputs for each in supervisor.run("Identity", [StoredModel(model, {"input": data})])
    )
    supervisor.close()
    assert (output.dtype, output.tolist()) == (data.dtype, [1.5])


def test_an_optimisers_fault_is_named(tmp_path, onnxruntime):
    entry = BY_ID["transpose-pad-permuted-axes-transpose"]
    case = case_of(entry)
    save_case(tmp_path / "case", case)
    # The runtime itself says whether it has the fault, so a harness that finds nothing fails here.
    model, feeds = to_model(case)
    (direct,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    has_fault = not np.array_equal(direct, array_of(entry["expected"]))
    ran = parity(tmp_path / "out", "replay", "case", "--target", "ort-cpu")
    assert ran.status == has_fault, ran.text
    assert ("goes away with graph optimisation off" in ran.text) == has_fault
    off = parity(
        tmp_path / "off", "replay", "case", "--target", "ort-cpu", "--optimization", "none"
    )
    assert off.status == 0 and off.record.runs[0].target.optimization == "none"


@pytest.mark.parametrize("python", OTHER_PYTHONS, ids=lambda value: re.sub(r"\W", "_", value[-24:]))
def test_an_old_release(tmp_path, python, onnxruntime):
    """It has no hole at the opsets it predates, and its reproducer passes on the current
    release."""
    selection = ("--op", "Pad", "--opset", "19,25", "--type", "float32", "--mode", "wrap")
    ran = check(tmp_path / "out", "ort-cpu", "--python", python, *selection)
    assert "opset-hole" not in ran.verdicts and ran.summary["verdicts"]["unsupported"]
    finding = next(
        f for f in ran.record.findings if "a pad longer than its axis" in f.causes[0].needs
    )
    script, clean = ran.out / finding.path / "repro.py", {"PATH": os.environ["PATH"]}
    assert "FAIL" in execute([python, "-I", script], tmp_path, environment=clean).text
    assert execute([sys.executable, "-I", script], tmp_path, environment=clean).status == 0


@pytest.mark.parametrize("python", [sys.executable, *OTHER_PYTHONS], ids=lambda each: each[-24:])
def test_an_output_that_python_cannot_read_is_no_refusal(tmp_path, python, onnxruntime):
    case = Case("Cast", 18, (np.ones(2, np.float32),), {"to": TensorProto.BFLOAT16})
    save_case(tmp_path / "case", case)
    ran = parity(tmp_path / "out", "replay", "case", "--target", "ort-cpu", "--python", python)
    assert set(ran.summary["verdicts"]) in ({"pass"}, {"unsupported"}), ran.text


@pytest.mark.parametrize("target", ["host", "ort-cpu"])
def test_the_input_of_a_reported_fault_in_a_random_generator(tmp_path, target, onnxruntime):
    """onnxruntime issue 26997: `state ^ (state / 2048)` on 4,103 states."""
    states = np.random.default_rng(0).integers(-(2**63), 2**63, 4103)
    case = with_tensors(
        case_of(BY_ID["div-xor-negative-int64"]), lambda x, _, at: x if at else states
    )
    expected = [n ^ (abs(n) // 2048 * (1 if n > 0 else -1)) for n in states.tolist()]
    save_case(tmp_path / "case", case, np.array(expected))
    ran = parity(tmp_path / "out", "replay", "case", "--target", target)
    assert (ran.status, ran.summary["verdicts"]) == (0, {"pass": 1}), ran.text


FAILS_ONCE = """
import onnxruntime as ort
create = ort.InferenceSession._create_inference_session
def fail_at_first(self, *args):
    if not hasattr(self, "has_failed"):
        self.has_failed, self._fallback_providers = True, ["CPUExecutionProvider"]
        raise RuntimeError("the provider did not start")
    create(self, *args)
ort.InferenceSession._create_inference_session = fail_at_first
"""


@pytest.mark.parametrize("python", [sys.executable, *OTHER_PYTHONS], ids=lambda each: each[-24:])
def test_a_failed_load_is_not_retried_on_the_cpu(tmp_path, python, onnxruntime):
    (tmp_path / "sitecustomize.py").write_text(FAILS_ONCE)
    wrap = f"env PYTHONPATH={tmp_path}"
    ran = check(tmp_path / "out", "ort-cpu", "--python", python, "--wrap", wrap, *XOR)
    assert ran.status == 2 and "pass" not in ran.summary["verdicts"], ran.text
