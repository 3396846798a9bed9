"""Opening a model for `audit`: external data, functions, damage and limits."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness.run.audit.loading import load
from reports.record.files import FormatError
from tests.models import audit, saved, transformer
from tests.support import faulty, parity

FUNCTION = '<domain: "local", opset_import: ["" : 19, "local" : 1]>'
PAD = "p = Constant<value_ints = [0, 1]>() b = Pad(a, p)"


def graph(nodes, inputs="float[4] x"):
    return f"g ({inputs}) => (float[?] y) <int64[2] pads = {{0, 1}}> {{ {nodes} }}"


def with_external_data(tmp_path, folder):
    (tmp_path / folder).mkdir()
    path, model = tmp_path / folder / "m", onnx.load(transformer(tmp_path, blocks=1))
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=90)
    return path


@pytest.mark.thorough
@pytest.mark.parametrize("target", ["ort-cpu", faulty("correct")], ids=["ort", "function"])
def test_external_data_are_read_from_beside_the_model(tmp_path, target):
    if target == "ort-cpu":
        pytest.importorskip("onnxruntime")
    flags = ("audit", with_external_data(tmp_path, "model"), "--target", target)
    ran = parity(tmp_path / "out", *flags)
    assert ran.status == 0 and "16 right" in ran.text and "In one piece" in ran.text, ran.text
    (tmp_path / "model" / "weights").write_bytes(b"short")
    ran = parity(tmp_path / "out", *flags)
    assert ran.status == 2 and "weights are missing or cut short" in ran.text, ran.text


def test_links_may_lead_into_a_cache_and_nowhere_else(tmp_path):
    path = with_external_data(tmp_path, "blobs")
    (tmp_path / "snapshot").mkdir()
    for name in ("m", "weights"):
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{name}")
    model = load(tmp_path / "snapshot" / "m")
    assert model.array(model.proto.graph.initializer[0]).shape == (50, 24)
    (tmp_path / "snapshot" / "m").unlink()
    path.rename(tmp_path / "snapshot" / "m")
    with pytest.raises(FormatError, match="outside its folder"):
        load(tmp_path / "snapshot" / "m")


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("text", "words"),
    [
        (graph("y = Neg(t) t = Neg(x)"), "no input, weight or earlier node gives 't'"),
        (graph("y = Neg(x) y = Abs(x)"), "computes 'y' twice"),
        (graph("y = Neg(x)", f"float[{2**62}, 2] x"), "past the limit of"),
        (graph("y = Neg(x)", "float[] x"), "no rank for 'x'"),
        (
            graph("y = Expand(x, s)", "float[1] x").replace("<", f"<int64[1] s = {{{2**50}}}, ", 1),
            "past the limit of",
        ),
        (graph('y = Pad<mode = "circular">(x, pads)'), "an unknown mode"),
    ],
    ids=["unsorted", "twice", "vast input", "no rank", "vast output", "invalid"],
)
def test_a_model_that_cannot_run_says_why(tmp_path, text, words):
    ran = audit(saved(tmp_path, text), faulty("correct"))
    assert ran.status == 2 and words in ran.text and "Traceback" not in ran.text, ran.text


@pytest.mark.thorough
@pytest.mark.parametrize("damage", ["attribute", "weight", "opset"])
def test_damage_is_no_fault_of_ours(tmp_path, damage):
    model = onnx.load(path := saved(tmp_path, graph("y = Pad(x, pads)")))
    if damage == "attribute":
        model.graph.node[0].attribute.add(name="mode", type="UNDEFINED")
    elif damage == "weight":
        model.graph.initializer[0].dims[:] = [2**62] * 2
    else:
        model.opset_import[0].version = 99
    onnx.save(model, path)
    ran = audit(path, faulty("correct"))
    assert ran.status == 2 and "Traceback" not in ran.text, ran.text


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
        load(saved(tmp_path, text))


def test_a_large_constant_that_calls_multiply_is_refused(tmp_path):
    path = saved(tmp_path, layered(12, "t = #(a) b = #(t)", "b = Constant<value = float[1] {0}>()"))
    model = onnx.load(path)
    large = numpy_helper.from_array(np.zeros(2**18, np.float32))
    model.functions[0].node[0].attribute[0].t.CopyFrom(large)
    onnx.save(model, path)
    with pytest.raises(FormatError, match="1 GB"):
        load(path)


def test_a_name_that_is_not_utf_8_is_named_as_the_cause(tmp_path):
    path = saved(tmp_path, graph("[name] y = Pad(x, pads)"))
    path.write_bytes(path.read_bytes().replace(b"name", b"n\xffme"))
    with pytest.raises(FormatError, match="not UTF-8"):
        load(path)
