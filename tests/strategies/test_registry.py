"""The cases of `check` are fixed, whatever else is registered. Users' baselines count on that."""

import zlib

import numpy as np
import pytest
from onnx import defs

from reference import Answer, evaluate, from_model, registry, to_model
from reference.answer import Rule
from reference.case import fingerprint
from reference.cells import Cell, cell_of
from reference.kit.operator import Plain, operator
from reference.kit.roles import Data
from reports.record.upgrade import fingerprint_in_format_2
from strategies import matrix
from strategies.graphs import growing
from strategies.ops import RECIPES
from strategies.recipe import Recipe

# A change here makes every baseline's evidence for that operator stale.
PINNED = {
    "Pad-opset18-float32-constant": 0xC3D18C04,
    "GridSample-opset18-float16-linear": 0x2FEC723C,
    "BitwiseXor-opset18-uint8": 0x9ABEF3C2,
    "Slice-opset18-float32": 0xD300D302,
    "Concat-opset18-float16": 0x93CACC77,
    "Split-opset18-float16": 0xCFFCB1F3,
    "Tile-opset18-float16": 0x9632E4BC,
    "Expand-opset18-float16": 0x94160F8A,
    "Transpose-opset18-float16": 0xF6167655,
    "Trilu-opset18-float16": 0xD52CEB02,
    "DepthToSpace-opset18-float16-dcr": 0x8CB0770D,
    "SpaceToDepth-opset18-float16": 0xFDEE0389,
    "ReverseSequence-opset18-float16": 0x6DEDBD5C,
    "Gather-opset18-float16": 0xB1759B87,
    "GatherElements-opset18-float16": 0xFB86A642,
    "GatherND-opset18-float16": 0xB938F2DF,
    "ScatterElements-opset18-float16-none": 0xC0B5F7DA,
    "ScatterND-opset18-float16-none": 0xEEE691CF,
    "Where-opset18-float16": 0x244DB9D1,
    "OneHot-opset18-float16": 0xF01C46AF,
    "NonZero-opset18-float16": 0xBE77E657,
    "Compress-opset18-float16": 0x78875BCD,
    "BitwiseAnd-opset18-uint8": 0xFE2DB664,
    "BitwiseOr-opset18-uint8": 0xA228C918,
    "BitwiseNot-opset18-uint8": 0x93C4A64F,
    "BitShift-opset18-uint8-left": 0xC914FF74,
    "Mod-opset18-uint8": 0x82048FFD,
    "Div-opset18-uint8": 0x40DC0E21,
    "CumSum-opset18-uint32": 0xE1E1A9F8,
    "ReduceSum-opset18-uint32": 0xE9FD15E1,
    "Min-opset18-float16": 0x116814E4,
    "Max-opset18-float16": 0xCC2D7934,
    "Clip-opset18-float16": 0x558A58DD,
    "ReduceMin-opset18-float16": 0x81D9EEEA,
    "ReduceMax-opset18-float16": 0xA1BBB514,
    "ArgMin-opset18-float16": 0x5FB0CEB7,
    "ArgMax-opset18-float16": 0xFD658EAD,
    "TopK-opset18-float16": 0x655B62A0,
    "Add-opset18-float16": 0xF1E7C446,
    "Exp-opset18-float16": 0x52D9E039,
    "Softmax-opset18-float32": 0x315A9D3D,
    "LayerNormalization-opset18-float16": 0x7208618D,
    "MatMul-opset18-float16": 0x1FAD38DE,
    "Conv-opset18-float16": 0x991799C8,
}
# These are the digests that commit 2f28744 gives.
IN_FORMAT_2 = {
    "Pad-opset19-float32-constant": 0x3837E014,
    "Pad-opset21-int8-reflect": 0xD140EF33,
    "GridSample-opset20-float32-nearest": 0x9387CB05,
    "BitwiseXor-opset18-int32": 0xC35FCA49,
    "Slice-opset18-float32": 0xDAC944D1,
    "TopK-opset24-float32": 0xA27A046A,
}


def digest(batches, mark=fingerprint):
    return zlib.crc32("".join(mark(case) for batch in batches for case in batch).encode())


def digest_of(name):
    cell = Cell.parse(name)
    return digest([*matrix.batches(cell), *growing.batches(cell)])


@pytest.mark.parametrize("name", PINNED)
def test_the_cases_of_check_are_pinned(name):
    assert digest_of(name) == PINNED[name]


def test_each_operator_is_pinned():
    assert {Cell.parse(name).op for name in PINNED} == set(registry.COVERED)


@pytest.mark.parametrize("name", IN_FORMAT_2)
def test_they_are_those_of_the_last_release(name):
    cell = Cell.parse(name)
    batches = [*matrix.ordinary_batches(cell), *growing.batches(cell)]
    assert digest(batches, fingerprint_in_format_2) == IN_FORMAT_2[name]


@pytest.fixture
def twice(monkeypatch):
    """An operator of another domain, registered in a new pool."""
    op, parameter = "org.example.Twice", defs.OpSchema.FormalParameter
    tensors = {"inputs": [parameter("X", "T")], "outputs": [parameter("Y", "T")]}
    types = [("T", ["tensor(float)"], "")]
    defs.register_schema(
        defs.OpSchema("Twice", "org.example", 1, type_constraints=types, **tensors)
    )
    rule = Rule("defined", "a double", "Each output is twice its input.")
    double = operator(op, Plain, X=Data())(lambda node: Answer(rule, (np.asarray(node.data * 2),)))
    monkeypatch.setitem(registry.REGISTRATIONS, op, registry.Registration(op, "", "math", 9))
    monkeypatch.setitem(registry.OPERATORS, op, double)
    monkeypatch.setitem(RECIPES, op, Recipe(op))
    with np.errstate(all="ignore"):
        yield op
    defs.deregister_schema("Twice", 1, "org.example")


def test_registering_an_operator_changes_no_case_of_another(twice):
    for name in PINNED:
        if Cell.parse(name).op in ("Pad", "Slice", "Softmax"):
            assert digest_of(name) == PINNED[name]


def test_an_operator_of_another_domain_is_drawn_and_survives_its_model(twice):
    cell = Cell(twice, 21, "float32", "")
    graphs = [case for (case,) in growing.batches(cell)]
    assert len(graphs) >= 8
    for case in [RECIPES[twice].plainest(cell), *graphs]:
        model, feeds = to_model(case)
        assert {each.domain: each.version for each in model.opset_import} == {
            "": 21,
            "org.example": 1,
        }
        again = from_model(model, feeds)
        assert cell_of(again) == cell and evaluate(again).kind == "defined"
