import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from tests.support import faulty, parity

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


def nodes_of(ran):
    return {node.name.partition("__")[0]: node for node in ran.record.runs[0].nodes}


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
    assert "cropped (Pad): wrong" in ran.text and "cropped" in (ran.out / "index.html").read_text()


def test_a_model_of_another_opset_says_so(tmp_path):
    text = '<ir_version: 8, opset_import: ["" : 13]> old (float[2] x, int64[2] p) => (float[?] y)'
    onnx.save(parser.parse_model(text + "{ y = Pad(x, p) }"), tmp_path / "old.onnx")
    ran = parity(tmp_path / "out", "audit", "old.onnx", "--target", faulty("correct"))
    assert ran.status == 2 and "opset 13" in ran.text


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
    found = [(node.op, node.status) for node in ran.record.runs[0].nodes]
    # An optimiser may merge the two Pads, and each is tested alone.
    assumed = ("Pad", "right under assumptions")
    assert found == [assumed, assumed, ("GridSample", "right on the device")], ran.text
