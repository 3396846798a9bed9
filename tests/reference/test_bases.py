"""A rule that the operator's text does not give says what it rests on."""

import sys

import numpy as np
import pytest

from reference import Case, evaluate
from reference.answer import SILENCE, TEXT, Rule


def sampled(opset, dtype=np.float32, **attributes):
    x, grid = np.ones((1, 1, 2, 2), dtype), np.zeros((1, 1, 1, 2), np.float32)
    return Case("GridSample", opset, (x, grid), attributes)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (sampled(20, np.int32), "the rounding of integers on our own choice"),
        (sampled(20, np.int32, mode="cubic"), "the rounding of integers on our own choice"),
        (sampled(20, mode="cubic"), "agreement"),
        (sampled(20), "the tolerance on our own choice"),
        (sampled(19, mode="nearest"), "ties on the text of opset 20"),
        (sampled(19, padding_mode="reflection"), "reflection on ONNX's official node tests"),
        (sampled(22, mode="nearest", padding_mode="reflection"), "reflection on ONNX's official"),
        (Case("Mod", 18, ([1], [2]), {"fmod": 1}), "official node tests"),
        (Case("ScatterND", 18, ([0.1], [[0]], [0.2]), {"reduction": "add"}), "our own choice"),
    ],
)
def test_a_defined_case_names_what_the_text_does_not_give(case, words):
    answer = evaluate(case)
    assert answer.kind == "defined" and words in answer.rule.basis


def test_what_the_text_gives_rests_on_it_alone():
    case = sampled(20, np.int32, mode="nearest", padding_mode="reflection", align_corners=1)
    assert evaluate(case).rule.basis == TEXT


def test_silence_demands_no_result():
    modules = [each for name, each in sys.modules.items() if name.startswith("reference.")]
    rules = {each for module in modules for each in vars(module).values() if isinstance(each, Rule)}
    demanding = [each for each in rules if "result must" in each.text or "must lie" in each.text]
    assert len(demanding) > 5
    assert [each.name for each in demanding if each.basis == SILENCE] == []
