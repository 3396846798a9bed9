"""`audit` accounts for every node, has the target load the model, and bounds what it reads."""

import re
import time

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from harness.run.audit.configuring import configure
from harness.run.audit.nodes import find_nodes
from reference import CaseError
from reports.record.files import FormatError
from tests.support import BACKENDS, faulty, parity

HEAD = '<ir_version: 10, opset_import: ["" : 19, "local" : 1, "vendor" : 1]>'
FUNCTION = '<domain: "local", opset_import: ["" : 19, "local" : 1]>'
PAD = "p = Constant<value_ints = [0, 1]>() b = Pad(a, p)"


def saved(tmp_path, text):
    onnx.save(parser.parse_model(f"{HEAD} {text}"), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def audit(path, target, *flags):
    return parity(path.parent / "out", "audit", path, "--target", target, *flags)


def graph(nodes, inputs="float[4] x"):
    return f"g ({inputs}) => (float[?] y) <int64[2] pads = {{0, 1}}> {{ {nodes} }}"


EVERY_KIND = graph(
    """
    [constant] one = Constant<value_ints = [1]>()
    [folded] minus = Det(one)
    [unselected] t = Transpose(x)
    [right] u = Pad(t, pads)
    [foreign] v = vendor.Other(u)
    [call] w = local.Outer(x)
    [choice] y = If(flag) <
        then_branch = yes () => (float[?] a) { [first] a = Det(w) },
        else_branch = no () => (float[?] b) { [second] b = Det(v) }
    >""",
    "float[4] x, bool flag",
) + (
    f"{FUNCTION} Outer(a) => (b) {{ [nested] b = local.Inner(a) }}"
    f"{FUNCTION} Inner(a) => (b) {{ [pads] p = Constant<value_ints = [-1, 2]>()"
    '    [wrong] b = Pad<mode = "wrap">(a, p) }'
    f"{FUNCTION} Spare(a, p) => (b) {{ [idle] b = Pad(a, p) }}"
)


@pytest.mark.thorough
def test_every_node_is_listed_and_the_counts_lead(tmp_path):
    ran = audit(saved(tmp_path, EVERY_KIND), faulty("wrap_before_crop"))
    nodes = ran.summary["runs"][0]["nodes"]
    said = {re.sub(r"__\d+", "", n["name"]): f"{n['status']}: {n['detail']}" for n in nodes}
    uncovered = "not tested: the reference does not cover this operator"
    branches = ("choice/then_branch/first", "choice/else_branch/second")
    assert said == {
        "right": "right under assumptions: ",
        "Inner/wrong": "wrong: it returns wrong values",
        "unselected": "not tested: it was not selected",
        "foreign": f"{uncovered} of the domain vendor",
        "Spare/idle": "not tested: its function is never called",
        **dict.fromkeys(("constant", "folded", "choice", "Inner/pads", *branches), uncovered),
        **dict.fromkeys(
            ("call", "Outer/nested"), "not tested: it calls a function, whose nodes are listed"
        ),
    }
    counts = "2 of 13 nodes judged: 1 right, 1 wrong, 11 not judged."
    assert ran.status == 1 and counts in ran.text.partition("severity:")[0], ran.text
    assert "and 2 more (Det): not tested" in ran.text
    assert (ran.out / "summary.md").read_text().splitlines()[2].startswith(f"**{counts}")
    page = (ran.out / "index.html").read_text()
    assert f"<h1>{counts}" in page and all(each["name"] in page for each in nodes)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "nodes",
    ["y = Det(x)", 'p = Constant<value_ints = [9, 0]>() y = Pad<mode = "reflect">(x, p)'],
    ids=["uncovered", "unspecified"],
)
def test_a_model_of_which_no_node_was_judged_is_not_green(tmp_path, nodes):
    ran = audit(saved(tmp_path, graph(nodes)), faulty("correct"))
    assert (ran.status, ran.summary["problems"]) == (2, ["no node was judged"]), ran.text


UNLOADABLE = graph("t = Pad(x, pads) y = vendor.Frobnicate(t)")
BACKEND = f"""
import os, sys, time
sys.path.insert(0, {str(BACKENDS)!r})
import faulty

class Picky(faulty.Backend):
    @classmethod
    def prepare(cls, model, device):
        if any(node.op_type == "Frobnicate" for node in model.graph.node):
            cls.meet()
        return cls(model)

    def meet():
        raise RuntimeError("what is Frobnicate?")

class Dying(Picky):
    meet = os.abort

class Slow(Picky):
    def meet():
        time.sleep(1.5)
"""


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("ort-cpu", "Frobnicate"),
        ("onnx-reference", "Frobnicate"),
        ("picky.py:Picky", "what is Frobnicate?"),
        ("picky.py:Dying", "killed by SIGABRT"),
    ],
)
def test_a_model_that_the_target_cannot_load_is_not_green(tmp_path, target, words):
    if target == "ort-cpu":
        pytest.importorskip("onnxruntime")
    (tmp_path / "picky.py").write_text(BACKEND)
    ran = audit(saved(tmp_path, UNLOADABLE), target)
    assert ran.status == 2 and "1 of 2 nodes judged: 1 right" in ran.text, ran.text
    (problem,) = ran.summary["problems"]
    assert "does not load the model" in problem and words in problem


@pytest.mark.thorough
def test_a_finding_outweighs_a_failure_to_load(tmp_path):
    (tmp_path / "picky.py").write_text(BACKEND)
    text = UNLOADABLE.replace("{0, 1}", "{-1, 2}").replace("Pad(", 'Pad<mode = "wrap">(')
    ran = audit(saved(tmp_path, text), "picky.py:Picky")
    assert ran.status == 1 and "what is Frobnicate?" in ran.text, ran.text


@pytest.mark.thorough
def test_loading_may_take_longer_than_a_case(tmp_path):
    (tmp_path / "picky.py").write_text(BACKEND)
    ran = audit(saved(tmp_path, UNLOADABLE), "picky.py:Slow", "--timeout", 1)
    assert ran.status == 0, ran.text


@pytest.mark.thorough
@pytest.mark.parametrize("target", ["host", faulty("correct")], ids=["host", "function"])
def test_a_target_without_a_load_step_says_so(tmp_path, target):
    ran = audit(saved(tmp_path, UNLOADABLE), target)
    assert ran.status == 0 and "no step that loads a whole model" in ran.text, ran.text


@pytest.mark.thorough
@pytest.mark.parametrize("target", ["ort-cpu", "onnx-reference"])
def test_external_data_is_loaded_from_beside_the_model(tmp_path, target):
    if target == "ort-cpu":
        pytest.importorskip("onnxruntime")
    model = parser.parse_model(f"{HEAD} {graph('t = Pad(x, pads) y = MatMul(t, w)')}")
    model.graph.initializer.append(numpy_helper.from_array(np.ones((5, 2000), np.float32), "w"))
    folder = tmp_path / "model"
    folder.mkdir()
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="weights.bin")
    flags = ("audit", "model/m.onnx", "--target", target)
    assert parity(tmp_path / "out", *flags).status == 0
    (folder / "weights.bin").unlink()
    ran = parity(tmp_path / "out", *flags)
    assert ran.status == 2 and "weights.bin" in ran.text, ran.text


@pytest.mark.parametrize(
    ("inputs", "node"),
    [
        (f"float[{2**62}, {2**62}] x, int64[4] p", "y = Pad(x, p)"),
        (f"int8[{2**62}, N] x", "y = BitwiseXor(x, x)"),
        (f"float[4] x, float[{2**62}] v", "y = Pad(x, pads, v)"),
        (f"float[4] x, int64[{2**62}] s", "y = Expand(x, s)"),
        ("float[] x, int64[4000] p", "y = Pad(x, p)"),
    ],
)
def test_a_vast_shape_is_past_a_stated_limit(tmp_path, inputs, node):
    (found,), _ = find_nodes(saved(tmp_path, graph(node, inputs)))
    with pytest.raises(CaseError, match="past the limit of"):
        configure(found)


@pytest.mark.thorough
def test_a_vast_weight_costs_only_its_own_node(tmp_path):
    path = saved(tmp_path, graph("y = Pad(x, pads) z = Pad(w, p)", "float[4] x, int64[4] p"))
    model = onnx.load(path)
    model.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, dims=[2**62] * 2)
    path.write_bytes(model.SerializeToString())
    ran = audit(path, faulty("correct"))
    assert "1 of 2 nodes judged" in ran.text and "past the limit of 2^56" in ran.text, ran.text


def layered(count, body, first=PAD, attributes="", call=""):
    """Each function's body has # for the one before it."""
    bodies = [first, *(body.replace("#", f"local.F{n}") for n in range(count))]
    functions = (f"{FUNCTION} F{n}{attributes}(a) => (b) {{ {b} }}" for n, b in enumerate(bodies))
    return graph(f"y = local.F{count}{call}(x)") + "".join(functions)


BRANCHES = "If<then_branch: graph = @g, else_branch: graph = @g>(a)"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (layered(31, "t = #(a) b = #(t)"), "limit of 100,000 nodes"),
        (layered(0, "", "b = local.F0(a)"), "recursive"),
        (layered(1, "b = #(a)", "b = local.F1(a)"), "recursive"),
        (layered(3000, "b = #(a)"), "limit of 2,500 deep"),
        (
            layered(
                31,
                f"b = #<g = twice () => (float[?] u) {{ u = {BRANCHES} }}>(a)",
                f"b = {BRANCHES}",
                "<g>",
                "<g = once () => (float[?] v) { v = Relu(x) }>",
            ),
            "limit of 100,000 nodes",
        ),
    ],
    ids=["doubling", "recursive", "mutual", "deep", "doubling through an attribute"],
)
def test_calls_that_expand_too_far_are_refused(tmp_path, text, words):
    with pytest.raises(FormatError, match=words):
        find_nodes(saved(tmp_path, text))


def test_a_large_constant_that_calls_multiply_is_refused(tmp_path):
    path = saved(tmp_path, layered(12, "t = #(a) b = #(t)", "b = Constant<value = float[1] {0}>()"))
    model = onnx.load(path)
    large = numpy_helper.from_array(np.zeros(2**18, np.float32))
    model.functions[0].node[0].attribute[0].t.CopyFrom(large)
    onnx.save(model, path)
    with pytest.raises(FormatError, match="1 GB"):
        find_nodes(path)


@pytest.mark.parametrize("is_chain", [False, True], ids=["side by side", "in a chain"])
def test_thousands_of_functions_take_linear_time(tmp_path, is_chain):
    def seconds(count):
        calls = " ".join(f"t{n} = local.F{n}(x)" for n in range(count))
        functions = "".join(f"{FUNCTION} F{n}(a) => (b) {{ {PAD} }}" for n in range(count))
        text = layered(count, "b = #(a)") if is_chain else graph(calls) + functions
        path, began = saved(tmp_path, text), time.process_time()
        assert find_nodes(path)[0]
        return time.process_time() - began

    assert seconds(2000) < 30 * seconds(200) + 0.5


def test_a_name_that_is_not_utf_8_is_named_as_the_cause(tmp_path):
    path = saved(tmp_path, graph("[name] y = Pad(x, pads)"))
    path.write_bytes(path.read_bytes().replace(b"name", b"n\xffme"))
    with pytest.raises(FormatError, match="not UTF-8"):
        find_nodes(path)


@pytest.mark.parametrize("kind", ["UNDEFINED", "INTS"])
def test_an_attribute_without_a_value_is_named_as_the_cause(tmp_path, kind):
    model = onnx.load(path := saved(tmp_path, graph("y = Pad(x, pads)")))
    model.graph.node[0].attribute.add(name="mode", type=kind)
    onnx.save(model, path)
    (node,), _ = find_nodes(path)
    assert "no value" in node.obstacle
