"""`audit` judges each node on the tensors that it really had."""

import re

import numpy as np
import pytest

from tests.backends.slightly_wrong import KERNELS
from tests.models import audit, blamed, fates, saved, transformer
from tests.support import BACKENDS, faulty, parity

pytestmark = pytest.mark.thorough


def backend(name):
    return f"{BACKENDS / 'slightly_wrong.py'}:{name}"


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("target", [backend("right"), "ort-cpu"], ids=["function", "ort"])
def test_a_right_target_has_every_node_right(tmp_path, target, dtype):
    if target == "ort-cpu":
        pytest.importorskip("onnxruntime")
    ran = audit(transformer(tmp_path, dtype=dtype), target, "-j", 2)
    counts = "m.onnx: of 28 nodes, 28 right, 0 wrong, 0 imprecise, 0 falling back and 0 not judged"
    assert ran.status == 0 and f"{counts}; 100% of the arithmetic" in ran.text, ran.text
    assert list(fates(ran))[:3] == ["embed", "norm1", "query1"]


@pytest.mark.parametrize("name", KERNELS)
def test_a_wrong_kernel_is_blamed_on_its_own_nodes(tmp_path, name):
    ran, op = audit(transformer(tmp_path), backend(name)), KERNELS[name][0]
    assert ran.status == 1, ran.text
    assert blamed(ran) == {node.name for node in ran.record.runs[0].nodes if node.op == op}
    assert {each.op for each in ran.record.findings} == {op}
    first = next(node for node in ran.record.runs[0].nodes if node.op == op)
    assert first.findings and first.error > 1


def test_the_reports_lead_with_the_counts_and_the_wrong_nodes(tmp_path):
    ran = audit(transformer(tmp_path), backend("lost_tail"))
    counts = "m.onnx: of 28 nodes, 26 right, 2 wrong"
    before, _, _ = ran.text.partition("severity:")
    assert before.index(counts) < before.index("residual1 and 1 more (Add): wrong"), ran.text
    (finding,) = ran.record.findings
    assert finding.size <= 2
    assert counts in (ran.out / "summary.md").read_text().splitlines()[4]
    page = (ran.out / "index.html").read_text()
    assert page.index(counts) < page.index("<title>residual2 (Add): wrong") < page.index("embed")


def test_a_merged_audit_names_the_target_of_each_row(tmp_path):
    path = transformer(tmp_path, blocks=1)
    for name in ("lost_tail", "short_sum"):
        audit(path, backend(name)).out.rename(tmp_path / name)
    ran = parity(tmp_path / "both", "report", "lost_tail", "short_sum")
    assert re.search(r"residual1 \(Add\) on \S*lost_tail: wrong", ran.text), ran.text
    assert re.search(r"weights1 \(Softmax\) on \S*short_sum: wrong", ran.text)


def test_a_node_that_falls_back_is_listed_with_its_provider(tmp_path):
    path = transformer(tmp_path, blocks=1)
    ran = audit(path, backend("softmax_falls_back"))
    assert "weights1 (Softmax): falls back: Softmax ran on TheOtherProvider" in ran.text, ran.text
    assert "15 right, 0 wrong, 0 imprecise, 1 falling back" in ran.text
    assert audit(path, backend("softmax_falls_back"), "--require-device").status == 1


def test_a_target_with_few_operators_gets_the_real_inputs_of_those(tmp_path):
    ran = audit(transformer(tmp_path, blocks=1), "host")
    right = [name for name, status in fates(ran).items() if status == "right on the device"]
    assert (ran.status, right) == (0, ["padded"]), ran.text
    assert "Only the nodes were tested" in ran.text


def test_only_the_selected_operators_are_judged(tmp_path):
    ran = audit(transformer(tmp_path, blocks=1), backend("lost_tail"), "--op", "Softmax")
    assert (ran.status, fates(ran)["residual1"]) == (0, "not tested"), ran.text
    ran = audit(transformer(tmp_path, blocks=1), backend("right"), "--op", "Tile")
    assert (ran.status, ran.summary["problems"]) == (2, ["no node was judged"])


LARGE = "g (float[600, 1000] x) => (float[?, ?] y) { [large] y = Exp(x) }"


@pytest.mark.parametrize(
    ("name", "status"), [("right", 0), ("wrong_in_the_last_row", 1), ("wrong_past_a_size", 1)]
)
def test_a_large_node_is_judged_on_a_sample(tmp_path, name, status):
    ran = audit(saved(tmp_path, LARGE), backend(name))
    (node,) = ran.record.runs[0].nodes
    assert (ran.status, bool(node.findings)) == (status, bool(status)), ran.text
    assert status or node.assumptions == ("judged on a sample of its outputs",)


def test_generated_values_are_reported_apart(tmp_path):
    path = saved(tmp_path, "g (float[64] x) => (float[?] y) { [act] y = Relu(x) }")
    ran = audit(path, backend("relu_keeps_infinities"))
    assert (ran.status, fates(ran)) == (1, {"act": "right on the device"}), ran.text
    assert [each.severity for each in ran.record.findings] == ["extreme"]
    assert ran.text.index("On generated values") < ran.text.index("act (Relu): wrong")


@pytest.mark.parametrize(("name", "status"), [("with_mvn", 0), ("with_wrong_mvn", 1)])
def test_a_node_without_a_rule_is_judged_by_its_function_body(tmp_path, name, status):
    text = "g (float[2, 9] x) => (float[?, ?] y) { y = MeanVarianceNormalization<axes = [1]>(x) }"
    ran = audit(saved(tmp_path, text), backend(name))
    assert ran.status == status and "1 not judged" not in ran.text, ran.text
    if status:
        assert "one MeanVarianceNormalization, which is shown as its function body" in ran.text
        assert parity(tmp_path / "again", "replay", ran.out, "--target", backend(name)).status == 1


EVERY_KIND = """g (float[2, 2] x, bool flag) => (float[?, ?] y) <int64 times = {2}> {
    [unknown] d = Det(x)
    [call] w = local.Outer(x)
    [choice] c = If(flag) <
        then_branch = yes () => (float[?, ?] a) { [taken] a = Add(w, d) },
        else_branch = no () => (float[?, ?] a) { [other] a = Sub(w, d) }
    >
    [loop] l = Loop(times, flag, c) <body = body (int64 i, bool go, float[?, ?] s)
        => (bool more, float[?, ?] t) { [still] more = Identity(go) [inside] t = Mul(s, w) }>
    [listed] sequence = SplitToSequence(l)
    [joined] j = ConcatFromSequence<axis = 0>(sequence)
    [after] y = Neg(j)
}
<domain: "local", opset_import: ["" : 19, "local" : 1]>
Outer(a) => (b) { b = local.Inner<how = "wrap">(a) }
<domain: "local", opset_import: ["" : 19]>
Inner<how>(a) => (b) {
    p = Constant<value_ints = [0, -1, 0, 1]>()
    [border] b = Pad<mode: string = @how>(a, p)
}
<domain: "local", opset_import: ["" : 19]>
Spare(a) => (b) { [idle] b = Neg(a) }"""


def test_every_node_is_accounted_for(tmp_path):
    pytest.importorskip("onnxruntime")
    ran = audit(saved(tmp_path, EVERY_KIND), "ort-cpu", "-j", 2)
    said = {node.name.partition("__")[0]: node.detail for node in ran.record.runs[0].nodes}
    uncovered, in_loop = "the reference does not cover this operator", "it is in the body of a Loop"
    assert said == {
        **dict.fromkeys(("unknown", "loop", "listed"), uncovered),
        **dict.fromkeys(("Inner/border", "choice/then_branch/taken", "after"), ""),
        **dict.fromkeys(("loop/body/still", "loop/body/inside"), in_loop),
        "choice": "the nodes of its branches are listed",
        "choice/else_branch/other": "its branch was not taken",
        "joined": "it reads a sequence or an optional",
        "Spare/idle": "its function is never called",
    }, ran.text
    assert ran.status == 0 and "3 right" in ran.text, ran.text


@pytest.mark.parametrize(("call", "opset"), [("local.F(x)", 19), ('local.F<m = "wrap">(x)', 20)])
def test_a_function_is_tested_as_it_is_called(tmp_path, call, opset):
    text = f"""g (float[4] x) => (float[?] y) {{ y = {call} }}
        <domain: "local", opset_import: ["" : 19]>
        F<m: string = "wrap">(a) => (b) {{
            p = Constant<value_ints = [-1, 2]>()
            b = Pad<mode: string = @m>(a, p)
        }}"""
    head = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>'
    ran = audit(saved(tmp_path, text, head), faulty("wrap_before_crop"))
    assert list(fates(ran).values()) == ["wrong"], ran.text


def test_an_old_model_runs_at_its_own_opset(tmp_path):
    pytest.importorskip("onnxruntime")
    text = """g (float[2, 4, 3] x) => (float[?, ?, ?] y) {
        a = Softmax(x)
        b, c = Split<axis = 1>(a)
        d = ReduceMean<axes = [1], keepdims = 0>(c)
        y = Unsqueeze<axes = [0]>(d)
    }"""
    ran = audit(saved(tmp_path, text, '<ir_version: 6, opset_import: ["" : 11]>'), "ort-cpu")
    assert ran.status == 0 and "4 right" in ran.text, ran.text
    ran = audit(saved(tmp_path, text, '<ir_version: 5, opset_import: ["" : 9]>'), "ort-cpu")
    assert ran.status == 2 and "not covered before opset 11" in ran.text, ran.text


def test_nodes_that_the_time_left_unjudged_make_the_run_incomplete(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import time\nfrom tests.backends import independent\n"
        "def run(model, feeds):\n    time.sleep(1)\n    return independent.run(model, feeds)\n"
    )
    ran = audit(transformer(tmp_path), "slow.py:run", "--time", 1)
    assert ran.status == 2 and "the time ran out" in ran.summary["problems"][0], ran.text
