"""The reference against answers that come from elsewhere."""

import importlib
import warnings

import numpy as np
import pytest
from onnx.backend.test.case import node as official

from reference import Case, evaluate, from_model, to_model
from reference.compare import fits
from reference.dtypes import identical
from reference.ops import OPERATORS
from tests.known_cases import KNOWN, array_of, case_of


def official_tests():
    # Importing a case module registers its tests; the loader would import all 200 of them.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for module in ("pad", "gridsample", "bitwisexor", "slice", "gatherelements", "topk"):
            importlib.import_module(f"{official.__name__}.{module}")
    return [
        test for test in official._NodeTestCases if test.model.graph.node[0].op_type in OPERATORS
    ]


def test_official_node_tests():
    tests = official_tests()
    assert len(tests) >= 45
    for test in tests:
        for inputs, outputs in test.data_sets:
            names = [each.name for each in test.model.graph.input]
            answer = evaluate(from_model(test.model, dict(zip(names, inputs, strict=True))))
            assert answer.kind == "defined" and fits(answer.outputs, outputs), test.name
            if "gridsample" in test.name:
                # The official GridSample outputs are printed to four decimals.
                np.testing.assert_allclose(answer.output, outputs[0], test.rtol, test.atol)
            else:
                assert all(map(identical, answer.outputs, outputs)), test.name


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
