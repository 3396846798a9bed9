import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from reference.registry import DEFAULT_OPERATORS
from tests.support import faulty, parity

pytestmark = pytest.mark.thorough

MODEL = """
<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
net (float[N, 3, H, W] x, float[N, 4, 4, 2] flow, bool flag, int64[8] margins, int8[N, 5] state)
    => (float[?, ?, ?, ?] y, int8[?, ?] mixed)
    <int64[8] crop = {0, 0, -1, 0, 0, 0, 2, 0}, int64[8] far = {0, 0, 0, 9, 0, 0, 0, 0},
     int8[5] key = {1, 2, 3, 4, 5}, int64[1] eight = {8}>
{
    features = Conv(x, weights)
    [cropped] a = Pad<mode = "wrap">(features, crop)
    [again] a2 = Pad<mode = "wrap">(features, crop)
    [dynamic] b = Pad<mode = "edge">(a, margins)
    [warp] c = GridSample<mode = "cubic">(b, flow)
    [bounce] d = Pad<mode = "reflect">(c, far)
    [called] e = local.Frame<how = "edge">(d)
    ones = ConstantOfShape<value = int64[1] {1}>(eight)
    [choice] y = If(flag) <
        then_branch = yes () => (float[?, ?, ?, ?] t) { [inner] t = Pad(e, ones) },
        else_branch = no () => (float[?, ?, ?, ?] f) { [typo] f = Pad<mode = "circular">(e, ones) }
    >
    [mix] mixed = BitwiseXor(state, key)
}
<domain: "local", opset_import: ["" : 21]>
Frame<how>(image) => (framed) {
    pads = Constant<value_ints = [0, 0, 1, 1, 0, 0, 1, 1]>()
    [border] framed = Pad<mode: string = @how>(image, pads)
}
"""


def selected(ran):
    return [node for node in ran.record.runs[0].nodes if node.op in DEFAULT_OPERATORS]


def nodes_of(ran):
    return {node.name.partition("__")[0]: node for node in selected(ran)}


@pytest.fixture
def model(tmp_path):
    """Its weights are in a file that is absent."""
    parsed = parser.parse_model(MODEL)
    weights = numpy_helper.from_array(np.ones((2048, 3, 1, 1), np.float32), "weights")
    parsed.graph.initializer.append(weights)
    onnx.save(parsed, tmp_path / "net.onnx", save_as_external_data=True, location="weights.bin")
    (tmp_path / "weights.bin").unlink()
    return tmp_path / "net.onnx"


def test_each_node_gets_its_own_answer(tmp_path, model):
    ran = parity(tmp_path / "out", "audit", model, "--target", faulty("audited"))
    nodes = nodes_of(ran)
    assert {name: node.status for name, node in nodes.items()} == {
        "cropped": "wrong",
        "again": "wrong",
        "dynamic": "right under assumptions",
        "warp": "right under assumptions",
        "bounce": "relies on an unspecified corner",
        "Frame/border": "right under assumptions",
        "choice/then_branch/inner": "right under assumptions",
        "choice/else_branch/typo": "invalid",
        "mix": "falls back",
    }, ran.text
    assert ran.status == 1 and list(nodes["cropped"].findings) == [
        f.id for f in ran.record.findings
    ]
    assert "pads is computed at run time" in " ".join(nodes["dynamic"].assumptions)
    assert "symbolic axis 0" in " ".join(nodes["mix"].assumptions)
    assert "run time" not in " ".join(nodes["choice/then_branch/inner"].assumptions)
    assert (
        "cropped and 1 more (Pad): wrong" in ran.text
        and "cropped" in (ran.out / "index.html").read_text()
    )


def test_a_model_of_another_opset_says_so(tmp_path):
    text = '<ir_version: 8, opset_import: ["" : 10]> old (float[2] x, int64[2] p) => (float[?] y)'
    onnx.save(parser.parse_model(text + "{ y = Pad(x, p) }"), tmp_path / "old.onnx")
    ran = parity(tmp_path / "out", "audit", "old.onnx", "--target", faulty("correct"))
    assert ran.status == 2 and "opset 10" in ran.text


def test_a_model_from_pytorch(tmp_path):
    torch = pytest.importorskip("torch")
    pytest.importorskip("onnxscript")
    functional = torch.nn.functional

    class Net(torch.nn.Module):
        def forward(self, x, grid):
            x = functional.pad(x, (1, 2, 1, 1), mode="circular")
            x = functional.pad(x, (2, 2, 2, 2), mode="reflect")
            return functional.grid_sample(x, grid, align_corners=False)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        inputs = (torch.rand(1, 3, 8, 8), torch.rand(1, 4, 4, 2))
        torch.onnx.export(Net().eval(), inputs, tmp_path / "net.onnx", opset_version=20)
    ran = parity(tmp_path / "out", "audit", "net.onnx")
    found = [(node.op, node.status) for node in selected(ran)]
    # An optimiser may merge the two Pads, and each is tested alone.
    assumed = ("Pad", "right under assumptions")
    assert found == [assumed, assumed, ("GridSample", "right on the device")], ran.text


def audit(tmp_path, text, target="correct", opsets='"" : 19'):
    onnx.save(
        parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> {text}"),
        tmp_path / "m.onnx",
    )
    return parity(tmp_path / "out", "audit", "m.onnx", "--target", faulty(target))


def statuses(ran):
    return [node.status for node in selected(ran)]


PLAIN = "g (float[2, 3] x) => (float[?, ?] y) <int64[4] p = {0, 1, 0, 1}> { y = Pad(x, p) }"


@pytest.mark.parametrize("batch", ["2", "N"])
def test_pads_that_follow_from_a_static_length_are_known(tmp_path, batch):
    text = f"""g (float[{batch}, 3] x) => (float[?, ?] y)
        <int64[1] one = {{1}}, int64[1] eight = {{8}}, int64[3] zeros = {{0, 0, 0}}> {{
        shape = Shape(x)
        width = Gather(shape, one)
        minus = Neg(width)
        rest = Mod(minus, eight)
        p = Concat<axis = 0>(zeros, rest)
        y = Pad<mode = "reflect">(x, p)
    }}"""
    assert statuses(audit(tmp_path, text)) == ["relies on an unspecified corner"]


@pytest.mark.slow
def test_each_long_axis_is_kept_in_some_case(tmp_path):
    ran = audit(tmp_path, PLAIN.replace("[2, 3]", "[90000, 800]"), "rows_up_to_65535")
    assert statuses(ran) == ["wrong"], ran.text


@pytest.mark.parametrize(("call", "opset"), [("local.F(x)", 19), ('local.F<m = "wrap">(x)', 20)])
def test_a_function_is_tested_as_it_is_called(tmp_path, call, opset):
    text = f"""g (float[4] x) => (float[?] y) {{ y = {call} }}
        <domain: "local", opset_import: ["" : 19]>
        F<m: string = "wrap">(a) => (b) {{
            p = Constant<value_ints = [-1, 2]>()
            b = Pad<mode: string = @m>(a, p)
        }}"""
    ran = audit(tmp_path, text, "wrap_before_crop", f'"" : {opset}, "local" : 1')
    assert statuses(ran) == ["wrong"], ran.text


def test_a_model_of_which_nothing_was_tested_is_not_green(tmp_path):
    assert audit(tmp_path, PLAIN, "pad_falls_back").status == 2
    text = "g (float[1] x, float[1] g) => (float[?] y) { y = com.microsoft.GridSample(x, g) }"
    ran = audit(tmp_path, text, opsets='"" : 13, "com.microsoft" : 1')
    assert (
        ran.status == 2 and "not tested: it is the GridSample of the domain com.micro" in ran.text
    )


def test_later_opsets(tmp_path):
    audit(tmp_path, PLAIN, opsets='"" : 26')
    ran = parity(tmp_path / "out", "audit", "m.onnx", "--target", "host")
    assert (ran.status, statuses(ran)) == (0, ["right on the device"]), ran.text
    ran = audit(tmp_path, PLAIN, opsets='"" : 99')
    assert ran.status == 2 and "too old for opset 99" in ran.text and "Traceback" not in ran.text


def test_a_node_beside_one_that_it_may_be_merged_with_says_so(tmp_path):
    text = """g (float[1, 1, 4] x) => (float[?, ?, ?] y) <int64[6] p = {0, 0, 1, 0, 0, 1}> {
        t = Pad(x, p)
        y = AveragePool<ceil_mode = 1, kernel_shape = [3]>(t)
    }"""
    ran = audit(tmp_path, text)
    assert statuses(ran) == ["right under assumptions"] and "tested alone" in ran.text


def test_external_pads_are_read_through_a_caches_links(tmp_path):
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["" : 19]> {PLAIN}')
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.array([0, 1, 0, 1]), "p"))
    (tmp_path / "blobs").mkdir()
    (tmp_path / "snapshot").mkdir()
    onnx.save(
        model, tmp_path / "blobs" / "m", save_as_external_data=True, location="d", size_threshold=0
    )
    for name in ("m", "d"):
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{name}")
    ran = parity(tmp_path / "out", "audit", "snapshot/m", "--target", faulty("correct"))
    assert (ran.status, statuses(ran)) == (0, ["right on the device"]), ran.text
