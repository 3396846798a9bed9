"""The reference against answers that come from elsewhere."""

import importlib
import pkgutil
import warnings
from dataclasses import replace

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case import node as official

from harness.api import judge
from reference import Case, evaluate, from_model, to_model
from reference.case import OPSETS
from reference.compare import fits
from reference.dtypes import identical, is_integer
from reference.ops import OPERATORS
from reference.schema import schema
from tests.known_cases import KNOWN, array_of, case_of


def official_tests():
    """Those of one node. Importing a module registers its tests, and the loader imports 200."""
    wanted = {op.lower() for op in OPERATORS}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for module in pkgutil.iter_modules(official.__path__):
            if module.name.replace("_", "") in wanted:
                importlib.import_module(f"{official.__name__}.{module.name}")
    lone = [test for test in official._NodeTestCases if len(test.model.graph.node) == 1]
    return [test for test in lone if test.model.graph.node[0].op_type in OPERATORS]


def test_official_node_tests():
    """A test of a newer version counts too, if the newest of ours has its types and attributes."""
    passed = set()
    for test in official_tests():
        names, ((inputs, outputs),) = [each.name for each in test.model.graph.input], test.data_sets
        inputs, outputs = ([as_array(each) for each in some] for some in (inputs, outputs))
        op, opset = test.model.graph.node[0].op_type, test.model.opset_import[0].version
        moved = min(max(opset, OPSETS[0]), OPSETS[-1])
        theirs, ours = schema(op, opset).version, schema(op, moved).version
        if theirs < ours or (OPERATORS[op].only_integers and not is_integer(inputs[0].dtype)):
            continue
        case = replace(from_model(test.model, dict(zip(names, inputs, strict=True))), opset=moved)
        answer = evaluate(case)
        if theirs > ours and answer.kind != "defined":
            continue
        assert answer.kind == "defined" or answer.rule.name in OPEN_BUT_TESTED, test.name
        assert fits(answer.outputs, outputs), test.name
        if case.op == "GridSample":  # Its official outputs are printed to four decimals.
            np.testing.assert_allclose(answer.output, outputs[0], test.rtol, test.atol)
        elif not all(map(identical, answer.outputs, outputs)):
            assert answer.tolerance and judge(case, outputs) != "mismatch", test.name
        passed.add((case.op, test.name))
    # All tests of ReduceSum are on floats.
    assert set(OPERATORS) - {op for op, _ in passed} == {"ReduceSum"} and len(passed) >= 250


OPEN_BUT_TESTED = ("fmod on integers",)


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
