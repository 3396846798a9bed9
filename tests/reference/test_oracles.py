"""The reference against answers that come from elsewhere."""

import importlib
import pkgutil
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx import ModelProto, TensorProto, numpy_helper
from onnx.backend.test.case import node as official

from harness.api import judge
from reference import Case, evaluate, from_model, to_model
from reference.case import OPSETS
from reference.compare import fits
from reference.dtypes import identical
from reference.kit.roles import UNKNOWN_MODE
from reference.ops.cast import NO_VALUE
from reference.registry import COVERED, OPERATORS
from reference.schema import schema, violation
from tests.known_cases import KNOWN, array_of, case_of


def official_tests():
    """Those of one node. Importing a module registers its tests, and the loader imports 200."""
    wanted = {op.lower() for op in COVERED} | {"batchnorm", "instancenorm", "greaterequal"}
    wanted |= {"lessequal"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for module in pkgutil.iter_modules(official.__path__):
            if module.name.replace("_", "") in wanted:
                importlib.import_module(f"{official.__name__}.{module.name}")
    lone = [test for test in official._NodeTestCases if len(test.model.graph.node) == 1]
    return [test for test in lone if test.model.graph.node[0].op_type in COVERED]


def official_case(test, inputs):
    """The test at the nearest of our opsets. None if the schema there cannot express it, which
    only the types, attributes and modes decide, and never the reference's answer."""
    (node,), opset = test.model.graph.node, test.model.opset_import[0].version
    operator, moved = OPERATORS[node.op_type], min(max(opset, OPSETS[0]), OPSETS[-1])
    if any(each.name == "training_mode" and each.i for each in node.attribute):
        return None
    if node.op_type == "Split" and opset < 18 and len(inputs) == 1:
        return None  # A Split into equal parts did not yet name their number.
    model = ModelProto()
    model.CopyFrom(test.model)
    model.opset_import[0].version = moved
    names = [each.name for each in model.graph.input]
    case = from_model(model, dict(zip(names, inputs, strict=True)))
    is_newer = schema(case.op, opset).version > schema(case.op, moved).version
    # Gemm has taken any rank since opset 29, and Mod floats without fmod since 28.
    is_wider = node.op_type in ("Gemm", "Mod") and evaluate(case).kind == "invalid"
    is_new = violation(case) or operator.read(case) is UNKNOWN_MODE or is_wider
    return None if is_newer and is_new else case


# Up to 1.23, onnx aligned the corners of a Resize to a fractional length, against its own text.
HAS_FRACTIONAL_CORNERS = tuple(map(int, onnx.__version__.split(".")[:2])) < (1, 24)


def test_official_node_tests():
    """What an official test does is defined."""
    passed = set()
    for test in official_tests():
        if not all(each.type.HasField("tensor_type") for each in test.model.graph.input):
            continue
        inputs, outputs = ([as_array(each) for each in some] for some in test.data_sets[0])
        if (case := official_case(test, inputs)) is None:
            continue
        if HAS_FRACTIONAL_CORNERS and re.search("downsample_scales_.*_align_corners", test.name):
            continue
        answer = evaluate(case)
        # The official casts to 4 and 2 bits have values that the text leaves undefined.
        assert answer.kind == "defined" or answer.rule is NO_VALUE, test.name
        assert fits(answer.outputs, outputs), test.name
        if case.op == "GridSample" or "last_window_starts_on_pad" in test.name:
            # These official outputs are printed to four decimals.
            np.testing.assert_allclose(answer.output, outputs[0], test.rtol, test.atol)
        elif not all(map(identical, answer.outputs, outputs)):
            assert answer.tolerance and judge(case, outputs) != "mismatch", test.name
        passed.add((case.op, test.name))
    # Which of the newest operators have tests depends on the release of onnx.
    assert len(set(COVERED) - {op for op, _ in passed}) <= 2 and len(passed) >= 800


def as_array(value):
    array = numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)
    return array.astype(object) if array.dtype.kind == "U" else array


@pytest.mark.parametrize("entry", KNOWN, ids=lambda entry: entry["id"])
def test_known_case(entry):
    answer = evaluate(from_model(*to_model(case_of(entry))))
    if isinstance(entry["expected"], str):
        assert answer.kind == entry["expected"]
    else:
        assert answer.kind == "defined"
        assert identical(answer.output, array_of(entry["expected"]))


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad_is_a_crop_and_then_numpy_pad(mode):
    rng = np.random.default_rng(1)
    for _ in range(400):
        shape = rng.integers(3, 7, rng.integers(1, 5))
        data = rng.normal(size=shape)
        pads = rng.integers(-1, 9, (2, len(shape)))
        cropped = data[tuple(map(slice, np.maximum(-pads[0], 0), shape + np.minimum(pads[1], 0)))]
        expected = np.pad(cropped, np.maximum(pads.T, 0), mode)
        answer = evaluate(Case("Pad", 19, (data, pads.ravel()), {"mode": mode}))
        assert identical(answer.output, expected)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("mode", "axes"), [("linear", 2), ("linear", 3), ("nearest", 2), ("nearest", 3), ("cubic", 2)]
)
def test_grid_sample_agrees_with_pytorch(mode, axes, padding):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(2)
    for trial in range(60):
        x = rng.normal(size=(2, 2, *rng.integers(1, 6, axes)))
        grid = rng.uniform(-4, 4, (2, *rng.integers(1, 5, axes), axes))
        attributes = {"mode": mode, "padding_mode": padding, "align_corners": trial % 2}
        expected = torch.nn.functional.grid_sample(
            torch.from_numpy(x),
            torch.from_numpy(grid),
            mode if mode == "nearest" else f"bi{mode}",
            padding,
            bool(trial % 2),
        )
        answer = evaluate(Case("GridSample", 20, (x, grid), attributes))
        np.testing.assert_allclose(answer.output, expected.numpy(), rtol=0, atol=1e-12)
