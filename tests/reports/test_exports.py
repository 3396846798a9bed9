import ast
import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

from reference import Case, evaluate, to_model
from reference.case import fingerprint
from reference.cells import data_elements, type_of, usual_cell
from reference.model import StoredModel
from reference.ops import DEFAULT_OPERATORS
from reports import run_directory
from reports.render import exports
from reports.render.job_summary import job_summary
from reports.render.junit import junit
from reports.render.optester import optester
from reports.render.repro import repro
from reports.render.support_table import support_table
from strategies.ops import RECIPES
from tests.known_cases import BY_ID, case_of
from tests.reports.findings import NASTY, exit_of, finding, record, target
from tests.sampling import FURTHER, sample
from tests.support import BACKENDS

STRINGS = Case("Pad", 19, (np.array([NASTY, "b"], object), np.array([1, 0])))
HOSTILE = finding(
    STRINGS, target(NASTY, "user", device=NASTY), message=NASTY, stderr=NASTY, reason=NASTY
)


def one_of_each():
    """A small case for each operator, type and kind."""
    cases = (
        each for op in DEFAULT_OPERATORS for each in sample(op, 400) if data_elements(each) < 100
    )
    return list({(c.op, type_of(c), evaluate(c).kind, c.is_graph): c for c in cases}.values())


def test_a_reproducer_passes_on_a_right_target_and_fails_on_a_wrong_one(tmp_path):
    right = target(f"{BACKENDS / 'faulty.py'}:correct", "user")
    (tmp_path / "wrong.py").write_text("import builtins\ndef run(*_): return builtins.wrong_output")
    failed = 0
    for case in one_of_each():
        made = finding(case, right)
        assert exit_of(repro(made)) is None
        if "first difference" in repro(made):
            script = repro(replace(made, target=target(f"{tmp_path / 'wrong.py'}:run", "user")))
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr("builtins.wrong_output", made.actual, raising=False)
                assert exit_of(script).startswith("FAIL")
            failed += 1
    assert failed > 40


@pytest.mark.parametrize(
    ("module", "on"),
    [
        ("gpu_impl", target("host", "kernels")),
        ("onnx", target("onnx-reference", "onnx_reference")),
        ("onnxruntime", target()),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_each_runtimes_reproducer_runs(monkeypatch, module, on):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    pytest.importorskip(module)
    for name in ("pad-wrap-plain", "gridsample-nearest-ties", "div-xor-negative-int64"):
        assert exit_of(repro(finding(case_of(BY_ID[name]), on))) is None


def test_optester_cases_compile(tmp_path):
    cuda = target("ort-cuda", provider="CUDAExecutionProvider")
    plainest = [RECIPES[op].plainest(usual_cell(op)) for op in FURTHER]
    cases = [*one_of_each(), *plainest]
    findings = [finding(case, cuda, f"case-{n}") for n, case in enumerate(cases)]
    sources = [optester(each) for each in (HOSTILE, *findings)]
    assert sum("TEST(" in each for each in sources) > 50
    assert any('AddAttribute("perm", std::vector<int64_t>{1, 0})' in each for each in sources)
    assert all("DisableCPUEPFallback" in each for each in sources[1:] if "TEST(" in each)
    for header in set(re.findall(r'#include "(.*)"', "".join(sources))):
        (tmp_path / header).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / header).write_text('#include "optester_declarations.h"\n')
    words = ["c++", "-std=c++17", "-fsyntax-only", "-Wall", "-Werror", f"-I{tmp_path}"]
    words += [f"-I{Path(__file__).parent}", "-x", "c++", "-"]
    done = subprocess.run(words, input="".join(sources), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:3000]


TEST_MAIN = """
std::unique_ptr<Ort::Env> ort_env;
int main(int count, char** words) {
  testing::InitGoogleTest(&count, words);
  ort_env = std::make_unique<Ort::Env>();
  const int status = RUN_ALL_TESTS();
  ort_env.reset();
  return status;
}
"""


def test_a_sequence_in_cpp_fails_only_on_a_wrong_result(tmp_path):
    prefix = os.environ.get("ONNX_PARITY_TEST_ORT") or pytest.skip("no ONNX Runtime for C++")
    wrap, other = (case_of(BY_ID[name]) for name in ("pad-wrap-plain", "gridsample-nearest-ties"))
    past = tuple(StoredModel(*to_model(each)) for each in (other, wrap))
    right, wrong = (finding(wrap, target(), name, past=past) for name in ("right", "wrong"))
    # The runtime is right, so the second test is made to expect something else.
    vars(wrong)["answer"] = replace(right.answer, outputs=wrong.actual)
    source = optester(right) + optester(wrong) + TEST_MAIN
    words = ["c++", "-std=c++17", "-Wall", "-Werror", "-x", "c++", "-", "-o", tmp_path / "test"]
    words += [f"-I{prefix}/include", f"-I{prefix}/include/onnxruntime/core/session"]
    words += [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lonnxruntime", "-lgtest"]
    subprocess.run(words, input=source, text=True, check=True)
    text = subprocess.run([tmp_path / "test"], capture_output=True, text=True).stdout
    assert "OK ] OnnxParity.Right" in text and "FAILED  ] OnnxParity.Wrong" in text, text


def test_optester_is_exact_where_the_verdict_was():
    assert "memcmp" in optester(finding(case_of(BY_ID["pad-negative-zero-constant"]), target()))
    bounded = optester(finding(case_of(BY_ID["gridsample-cubic-border-outside"]), target()))
    assert 0 < float(re.search(r"SetOutputTolerance\((\S+)f,", bounded)[1]) < 1e-3


def test_hostile_text_stays_text():
    script = ast.parse(repro(HOSTILE))
    harmless = ast.parse(repro(finding(STRINGS, target("x.py:run", "user"))))
    assert [type(n) for n in ast.walk(script)] == [type(n) for n in ast.walk(harmless)]
    failure = ElementTree.fromstring(junit(record(HOSTILE), Path())).find(".//failure")
    assert "onerror" in failure.text

    renderer = MarkdownIt("commonmark", {"html": True}).enable("table")
    pages = [job_summary, support_table]
    for text in [
        exports.of_finding(HOSTILE)["issue.md"].decode(),
        *(p(record(HOSTILE)) for p in pages),
    ]:
        html = renderer.render(text)
        assert "&lt;img" in html and "<img" not in html and "\x1b" not in html
    assert renderer.render(job_summary(record(HOSTILE))).count("<td>") == 4


def test_a_run_reads_back_whole(tmp_path):
    findings = [finding(case, target(), f"case-{n:03}") for n, case in enumerate(one_of_each())]
    run_directory.write(tmp_path, record(*findings))
    again = run_directory.read(tmp_path)
    assert again.runs == record(*findings).runs
    assert [(f.id, f.causes, f.cells) for f in again.findings] == [
        (f.id, f.causes, f.cells) for f in findings
    ]
    assert [fingerprint(f.case) for f in again.findings] == [fingerprint(f.case) for f in findings]
    assert (tmp_path / "index.html").stat().st_size < 20_000 * len(findings)
    run_directory.check_usable(tmp_path)


def test_the_support_table_tells_the_statuses_apart():
    table = support_table(record(finding(STRINGS, target())))
    assert "| int8 | not tried (constant, reflect); pass (edge) |" in table
    assert "fallback (edge)" in table and "fail (constant)" in table


def test_a_load_error_does_not_hide_that_a_cell_falls_back():
    edge = Case("Pad", 18, (np.arange(2, dtype=np.int16), np.array([1, 0])), {"mode": "edge"})
    table = support_table(record(finding(edge, target(), verdict="refused")))
    assert "| int16 | not tried (constant, reflect); fallback (edge) |" in table
