"""The C++ export of made-up findings of every kind."""

import os
import subprocess
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from reference import Case, evaluate, to_model
from reference.cells import data_elements, type_of, types
from reference.dtypes import dtype_of, is_float
from reference.graph.model import StoredModel
from reference.registry import COVERED
from reports.render.optester import optester
from reports.render.repro import repro
from tests import graphs
from tests.known_cases import BY_ID, case_of
from tests.reports.cpp_demands import hold, is_allowed, others
from tests.reports.findings import NASTY, exit_of, finding, target
from tests.sampling import sample

CPU = target(optimization="all")
CUDA = target("ort-cuda", provider="CUDAExecutionProvider", optimization="basic")
KERNELS = target("host", "kernels")
PLUGIN = replace(
    CUDA,
    provider=NASTY,
    provider_library=NASTY,
    options={NASTY: NASTY},
    environment={"TEXT": NASTY, "FILE": f"/{NASTY}"},
)
WRAPPED = replace(CPU, arguments=("--wrap", f"valgrind {NASTY}"))


def known(name):
    return case_of(BY_ID[name])


def floats(*values):
    return np.array(values, np.float32)


def pad(data, **fields):
    return Case("Pad", 25, (data, np.array([1, 0])), {"mode": "edge"}, **fields)


def sampled(dtype, mode="linear"):
    image = np.arange(1, 5).reshape(1, 1, 2, 2).astype(dtype_of(dtype))
    grid = floats(0.3, -0.1, 1e8, 0).reshape(1, 1, 2, 2)
    return Case("GridSample", 22, (image, grid), {"mode": mode, "padding_mode": "reflection"})


def scattered(data):
    return Case(
        "ScatterElements", 18, (data, np.array([0, 0]), floats(0.1, 0.7)), {"reduction": "add"}
    )


def mismatch(case, on=CPU, actual=(), **fields):
    """By default, the target returned the nearest wrong outputs that there are."""
    made = finding(case, on, **fields)
    wrong = [x for _, x in others(made.answer) if not is_allowed(made, x)]
    return replace(made, actual=actual or wrong[min(2, len(wrong) - 1)])


def failure(verdict, case, on=CPU, **fields):
    return replace(finding(case, on, verdict=verdict, **fields), actual=())


def of_each_type():
    """With a -0.0 and a NaN, which OpTester's own comparison is blind to."""
    for name in types("Pad"):
        dtype = dtype_of(name)
        if name == "string":
            yield mismatch(pad(np.array([NASTY, "a\0b", ""], object)))
        elif is_float(dtype) or dtype.kind == "c":
            yield mismatch(pad(floats(-0.0, -np.nan, 1, 2).astype(dtype)))
        else:
            limits = [-(2**63), 1] if name == "int64" else [-1, 0]
            yield mismatch(pad(np.array(limits).astype(dtype)))


def with_tolerances():
    yield mismatch(sampled("float32"), actual=(floats(2.2, 0).reshape(1, 1, 1, 2),))
    for dtype in ("float16", "bfloat16", "float64", "int64", "uint8", "complex64"):
        yield mismatch(sampled(dtype))
    yield from (mismatch(sampled(dtype, "nearest")) for dtype in ("float32", "complex128"))
    yield mismatch(known("gridsample-nan-and-inf-grid"))
    # An element that no update reaches is exact, though its interval cannot say so.
    for kept, wrong in [(-0.0, 0.0), (np.nan, 1.0), (np.inf, 1.0)]:
        yield mismatch(scattered(floats(1, kept)), actual=(floats(1.8, wrong),))
    unsorted = Case("TopK", 18, (floats(1, 3, 2), np.array([2])), {"sorted": 0})
    yield mismatch(unsorted, actual=(floats(3, 3), np.array([1, 1])))
    yield mismatch(Case("Max", 18, (floats(0.0, 1), floats(-0.0, 2))))
    inputs = {"x": sampled("float32").tensor(0), "g": sampled("float32").tensor(1)}
    yield mismatch(graphs.case_of("t = GridSample(x, g) y = Transpose(t)", inputs))


def of_each_kind():
    wrap, graph = known("pad-wrap-plain"), known("pad-then-maxpool-negative-data")
    payload = np.array([0x7FA00001], np.uint32).view(np.float32)
    largest = np.finfo(np.float32).max
    for dtype in ("float16", "bfloat16", "float32", "float64"):
        yield mismatch(pad(floats(1, 3).astype(dtype_of(dtype))))
    yield mismatch(pad(floats(1e-45)))
    yield mismatch(pad(floats(largest)), actual=(floats(largest, np.inf),))
    yield from (mismatch(pad(payload), on) for on in (CPU, KERNELS))
    yield mismatch(known("pad-reflect-after-crop"))
    yield mismatch(known("pad-axes-subset-negative"), replace(CPU, optimization="none"))
    yield mismatch(pad(floats(1), sources=("constant", "initializer")), CUDA)
    yield mismatch(pad(floats(1), symbolic=True), replace(CPU, optimization="extended"))
    yield mismatch(pad(floats()).with_inputs({1: np.array([0, 0])}))
    yield mismatch(Case("Transpose", 21, (floats(1, 2)[None],), {"perm": [1, 0]}))
    yield mismatch(Case("Split", 18, (floats(1, 0, 2),), {"num_outputs": 2}))
    yield mismatch(pad(np.arange(3000, dtype=np.int16)))
    yield mismatch(wrap, actual=evaluate(wrap).outputs)
    yield mismatch(wrap, is_flaky=True)
    yield mismatch(wrap, replace(CUDA, options={"prefer_nhwc": "1"}), message=NASTY)
    yield mismatch(wrap, PLUGIN)
    yield mismatch(wrap, replace(CUDA, provider="QNNExecutionProvider", options={"a": "b"}))
    yield mismatch(wrap, target("openvino", "open_vino", provider="GPU", options={"a": "b"}))
    yield mismatch(graph, CUDA)
    yield mismatch(pad(floats(0)), actual=(np.full(8, 0x5A, np.uint8).view(np.float32),))
    earlier = (pad(np.array(["a"], object)), wrap, wrap)
    yield mismatch(wrap, past=tuple(StoredModel(*to_model(each)) for each in earlier))
    yield failure("refused", known("pad-axes-int32-initializer"))
    yield failure("timeout", wrap)
    yield failure("crash", wrap, WRAPPED)
    yield failure("crash", known("gridsample-empty-image"), CUDA)
    yield failure("crash", known("pad-negative-extent"))
    # The stored model guesses another rank than onnx infers.
    yield failure("crash", Case("GatherND", 18, (floats(1, 2), np.array([7]))))
    yield failure("accepted-invalid", known("pad-negative-extent"))
    yield failure("unsupported", wrap)
    yield failure("unsupported", known("pad-reflect-after-crop"))
    yield failure("opset-hole", wrap, CUDA)
    yield failure("fallback", graph, CUDA)


def numbered(findings):
    return [replace(each, id=f"case-{number}") for number, each in enumerate(findings)]


@cache
def made_up():
    return numbered([*of_each_type(), *with_tolerances(), *of_each_kind()])


def test_a_cpp_case_fails_only_while_its_fault_is_there(tmp_path):
    played = hold(made_up(), tmp_path)
    in_optester = sum(bool(each.all("op")) for each in played)
    assert in_optester > 40 and len(played) - in_optester > 20


@pytest.mark.slow
@pytest.mark.parametrize("op", COVERED)
def test_so_does_that_of_any_drawn_case(tmp_path, op):
    small = (each for each in sample(op, 150) if data_elements(each) < 100)
    cases = {(type_of(c), evaluate(c).kind, c.is_graph, c.symbolic): c for c in small}.values()
    findings = [mismatch(c) if evaluate(c).outputs else failure("crash", c) for c in cases]
    findings = [each for each in findings if sum(x.size for x in each.answer.outputs) < 1000]
    assert hold(numbered(findings), tmp_path)


def test_a_reproducer_with_a_tolerance_tells_the_fault_from_the_reference(tmp_path, monkeypatch):
    (tmp_path / "given.py").write_text("import builtins\ndef run(*_): return builtins.given")
    for made in with_tolerances():
        script = repro(replace(made, target=target(f"{tmp_path / 'given.py'}:run", "user")))
        monkeypatch.setattr("builtins.given", made.answer.outputs, raising=False)
        assert exit_of(script) is None
        monkeypatch.setattr("builtins.given", made.actual)
        assert exit_of(script).startswith("FAIL")


def test_memory_is_filled_only_for_a_fault_that_returned_it():
    unwritten = np.frombuffer(bytes(4) + b"\x5a" * 4, np.float32)
    assert "M_PERTURB, 165" in optester(mismatch(pad(floats(0)), actual=(unwritten,)))
    assert "M_PERTURB" not in optester(mismatch(pad(floats(0))))


def test_a_case_that_is_too_large_is_no_test():
    source = optester(finding(pad(np.zeros(2**16, np.int8)), CPU))
    assert "Run repro.py" in source and all(line.startswith("//") for line in source.splitlines())


MAIN = """
std::unique_ptr<Ort::Env> ort_env;
int main(int count, char** words) {
  testing::InitGoogleTest(&count, words);
  ort_env = std::make_unique<Ort::Env>();
  const int status = RUN_ALL_TESTS();
  ort_env.reset();
  return status;
}
"""


def test_the_public_api_is_used_as_the_real_one_has_it(tmp_path):
    prefix = os.environ.get("ONNX_PARITY_TEST_ORT") or pytest.skip("no ONNX Runtime for C++")
    wrap = known("pad-wrap-plain")
    strings = Case("Transpose", 18, (np.array([NASTY, "a\0b", ""], object),))
    past = tuple(StoredModel(*to_model(each)) for each in (strings, wrap))
    right, wrong = (finding(wrap, CPU, name, past=past) for name in ("right", "wrong"))
    # The runtime is right, so the second test is made to expect something else.
    vars(wrong)["answer"] = replace(right.answer, outputs=wrong.actual)
    run = [right, wrong, finding(strings, CPU, "strings", is_flaky=True)]
    # The others are only compiled, since a build lacks providers and has faults of its own.
    sources = [each for each in map(optester, [*run, *made_up()]) if "Ort::Session" in each]
    sources = [each for each in sources if "_FLOAT8E8M0" not in each]  # Most releases lack it.
    words = ["c++", "-std=c++17", "-Wall", "-Werror", "-x", "c++", "-", "-o", tmp_path / "test"]
    words += [f"-I{prefix}/include", f"-I{prefix}/include/onnxruntime/core/session"]
    words += [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lonnxruntime", "-lgtest"]
    subprocess.run(words, input="".join(sources) + MAIN, text=True, check=True)
    words = [tmp_path / "test", "--gtest_filter=-*.Case*"]
    text = subprocess.run(words, capture_output=True, text=True).stdout
    assert "PASSED  ] 2 tests" in text and "FAILED  ] OnnxParity.Wrong" in text, text
