"""How a run shows the errors of floats, and the corners of an operator."""

import numpy as np

from reports import run_directory
from tests.support import parity, run_in

BACKEND = """
import numpy as np

def run(model, feeds):
    if [node.op_type for node in model.graph.node] != ["Sigmoid"]:
        raise NotImplementedError
    (x,) = feeds.values()
    with np.errstate(all="ignore"):
        return [np.asarray((1 / (1 + np.exp(-x.astype("d"))) + 1e-3 * (x > 4)).astype(x.dtype))]
"""


def test_a_wrong_function_has_its_ulps_its_plot_and_its_worst_pass(tmp_path):
    (tmp_path / "bent.py").write_text(BACKEND)
    selection = ("--op", "Sigmoid", "--type", "float32", "--opset", "21")
    ran = parity(tmp_path / "out", "check", "--target", "bent.py:run", *selection)
    assert ran.status == 1 and " ULP), which is " in ran.text
    record = run_directory.read(tmp_path / "out")
    inputs, errors, allowed = np.array(record.findings[0].curve).T
    assert (errors > allowed).tolist() == (inputs > 4).tolist() and inputs.min() < -100
    assert 0 <= record.tally.worst_errors["Sigmoid"]["float32"] <= 100
    page = (tmp_path / "out" / "index.html").read_text()
    assert 'class="beyond" d="M' in page and "The worst errors that passed" in page


def test_an_operator_is_listed_with_the_corners_of_its_rule(tmp_path):
    ran = run_in(tmp_path, "operators", "maxpool")
    text = " ".join(ran.text.split())
    assert ran.status == 0 and "defined: a pooled maximum" in text
    assert (
        "unspecified: a NaN in a window" in text and "invalid: a list of the wrong length" in text
    )
