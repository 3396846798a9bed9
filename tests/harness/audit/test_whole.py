"""`audit` also runs the model in one piece, and cuts out the part that strays."""

import numpy as np
import pytest

from tests.models import audit, blamed, saved, transformer
from tests.support import BACKENDS, parity

pytestmark = pytest.mark.thorough


def backend(name):
    return f"{BACKENDS / 'slightly_wrong.py'}:{name}"


def test_a_wrong_fusion_is_cut_down_to_its_nodes(tmp_path):
    target = backend("fusion_forgets_the_scale")
    ran = audit(transformer(tmp_path), target)
    assert blamed(ran) == {"scaled1", "weights1", "scaled2", "weights2"}, ran.text
    (finding,) = ran.record.findings
    assert [node.op for node in finding.case.graph.nodes] == ["Div", "Softmax"]
    assert parity(tmp_path / "again", "replay", ran.out, "--target", target).status == 1


def test_so_is_one_that_crashes(tmp_path):
    ran = audit(transformer(tmp_path, blocks=1), backend("fusion_crashes"))
    assert (ran.verdicts, blamed(ran)) == (["crash"], {"curve1", "gate1"}), ran.text


def test_a_random_node_hides_no_fusion_and_is_no_fault(tmp_path):
    pytest.importorskip("onnxruntime")
    middle = "noise = RandomNormalLike(x1) z = Add(x1, noise)"
    ran = audit(transformer(tmp_path, middle=middle), "ort-cpu")
    assert ran.status == 0 and "outputs of 1 node were the same in both" in ran.text, ran.text
    ran = audit(transformer(tmp_path, middle=middle), backend("fusion_forgets_the_scale"))
    assert ran.status == 0 and "Only the nodes were tested" in ran.text, ran.text


def test_a_fusion_that_the_outputs_do_not_show_needs_graphs(tmp_path):
    padding = " ".join(f"t{n + 1} = Neg(t{n})" for n in range(70))
    middle = f"t0 = Neg(x1) {padding} z = Mul(t70, nothing)"
    path = transformer(tmp_path, middle=middle, blocks=1, nothing=np.float32(0))
    assert audit(path, backend("fusion_forgets_the_scale")).status == 0
    ran = audit(path, backend("fusion_forgets_the_scale"), "--graphs")
    assert blamed(ran) == {"scaled1", "weights1"}, ran.text


@pytest.mark.parametrize(
    "nodes",
    [
        "big = Mul(e, million) y = Sin(big)",
        "big = Mul(e, million) y = Floor(big)",
        "mean = ReduceMean(e) y = Sub(e, mean)",
    ],
)
def test_a_node_that_magnifies_a_rounding_is_no_fault(tmp_path, nodes):
    """The backend's Exp is one rounding off wherever it has neighbours."""
    (tmp_path / "fused.py").write_text(
        "import numpy as np\nfrom tests.backends import independent\n"
        "def run(model, feeds):\n"
        "    fused = {'Exp': lambda x: np.nextafter(np.exp(x), np.float32(9))}\n"
        "    return independent.run(model, feeds, **(fused if model.graph.node[1:] else {}))\n"
    )
    text = f"g (float[500] x) => (float[?] y) {{ t = Mul(x, tiny) e = Exp(t) {nodes} }}"
    path = saved(tmp_path, text, million=np.float32(3e6), tiny=np.float32(1e-3))
    ran = audit(path, "fused.py:run")
    assert ran.status == 0 and "In one piece" in ran.text, ran.text


SPELLED = """
    [mean] mu = ReduceMean(x1, last)
    [centred] dev = Sub(x1, mu)
    [power] sq = Pow(dev, exponent)
    [variance] var = ReduceMean(sq, last)
    [guarded] ve = Add(var, epsilon)
    [deviation] sd = Sqrt(ve)
    [divided] nd = Div(dev, sd)
    [scaled] sc = Mul(nd, gain)
    [shifted] z = Add(sc, shift)
"""


@pytest.mark.parametrize("exponent", [2, 4])
def test_onnx_runtimes_wrong_fusion_is_cut_out_of_a_larger_model(tmp_path, exponent):
    if pytest.importorskip("onnxruntime").__version__.split(".")[:2] != ["1", "32"]:
        pytest.skip("it is a fault of ONNX Runtime 1.32")
    constants = {"exponent": np.float32(exponent), "epsilon": np.float32(1e-5)}
    ran = audit(transformer(tmp_path, middle=SPELLED, **constants), "ort-cpu")
    names = {line.split("]")[0].strip(" [") for line in SPELLED.strip().splitlines()}
    assert ran.status == (exponent == 4) and blamed(ran) <= names, ran.text
    assert exponent == 2 or {"power", "divided"} <= blamed(ran)


BACKEND = f"""
import os, sys, time
sys.path.insert(0, {str(BACKENDS)!r})
import faulty

class Picky(faulty.Backend):
    @classmethod
    def prepare(cls, model, device):
        if model.graph.name == "stored":
            cls.meet()
        return cls(model)

    def meet():
        raise RuntimeError("what is this?")

class Dying(Picky):
    meet = os.abort

class Slow(Picky):
    def meet():
        time.sleep(1.5)

def strays(model, feeds):
    return [each + (model.graph.name == "stored") for each in faulty.correct(model, feeds)]
"""
PADDED = "stored (float[4] x) => (float[?] y) <int64[2] p = {0, 1}> { t = Pad(x, p) y = Neg(t) }"


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("Picky", 2, "does not run the model: RuntimeError: what is this?"),
        ("Dying", 2, "does not run the model: killed by SIGABRT"),
        ("Slow", 0, "In one piece"),
        ("strays", 1, "as it is stored, the model strays from its nodes"),
    ],
)
def test_a_model_that_fails_only_as_it_is_stored_is_not_green(tmp_path, name, status, words):
    (tmp_path / "picky.py").write_text(BACKEND)
    ran = audit(saved(tmp_path, PADDED), f"picky.py:{name}", "--timeout", 5)
    assert ran.status == status and words in ran.text and "2 right" in ran.text, ran.text


@pytest.mark.parametrize("target", ["ort-cpu", "onnx-reference"])
def test_nor_is_one_with_an_operator_that_the_target_lacks(tmp_path, target):
    if target == "ort-cpu":
        pytest.importorskip("onnxruntime")
    ran = audit(saved(tmp_path, PADDED.replace("Neg", "vendor.Frobnicate")), target)
    (problem,) = ran.summary["problems"]
    assert ran.status == 2 and "Frobnicate" in problem and "1 right" in ran.text, ran.text
