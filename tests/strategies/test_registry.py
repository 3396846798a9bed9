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
from strategies.patterns import drawing
from strategies.recipe import Recipe

# A change here makes every baseline's evidence for that operator stale.
PINNED = {
    "Pad-opset18-float32-constant": 0xAD765BA4,
    "GridSample-opset18-float16-linear": 0x2D2C1C3A,
    "BitwiseXor-opset18-uint8": 0x9ABEF3C2,
    "Slice-opset18-float32": 0x61CD29FB,
    "Concat-opset18-float16": 0x9EDA48B1,
    "Split-opset18-float16": 0x3C365B2E,
    "Tile-opset18-float16": 0xA632C4BA,
    "Expand-opset18-float16": 0x6DB90E5B,
    "Transpose-opset18-float16": 0x2BA5C3E8,
    "Trilu-opset18-float16": 0xB92B5CA9,
    "DepthToSpace-opset18-float16-dcr": 0xE60FE885,
    "SpaceToDepth-opset18-float16": 0x013CD54F,
    "ReverseSequence-opset18-float16": 0xD4B103B4,
    "Gather-opset18-float16": 0x1872E777,
    "GatherElements-opset18-float16": 0x2BF4B7E8,
    "GatherND-opset18-float16": 0xBC6B0B3C,
    "ScatterElements-opset18-float16-none": 0x1A033F36,
    "ScatterND-opset18-float16-none": 0x9DD10327,
    "Where-opset18-float16": 0x2F63EE5B,
    "OneHot-opset18-float16": 0x4B6ED27D,
    "NonZero-opset18-float16": 0xD6AAED52,
    "Compress-opset18-float16": 0x2AB6871C,
    "BitwiseAnd-opset18-uint8": 0xFE2DB664,
    "BitwiseOr-opset18-uint8": 0xA228C918,
    "BitwiseNot-opset18-uint8": 0x93C4A64F,
    "BitShift-opset18-uint8-left": 0x2E22A3EA,
    "Mod-opset18-uint8": 0x82048FFD,
    "Div-opset18-uint8": 0x40DC0E21,
    "CumSum-opset18-uint32": 0xFD5B4594,
    "ReduceSum-opset18-uint32": 0xE9FD15E1,
    "Min-opset18-float16": 0xB698A703,
    "Max-opset18-float16": 0xA9931AFE,
    "Clip-opset18-float16": 0x2DA81D1A,
    "ReduceMin-opset18-float16": 0xF14781BE,
    "ReduceMax-opset18-float16": 0xF51ED188,
    "ArgMin-opset18-float16": 0xB5D9E276,
    "ArgMax-opset18-float16": 0x43E447A4,
    "TopK-opset18-float16": 0x382BD9E4,
    "Add-opset18-float16": 0x8CF57CDF,
    "Exp-opset18-float16": 0xF55F9AAF,
    "Softmax-opset18-float32": 0xD64FB034,
    "LayerNormalization-opset18-float16": 0xDEC20AE2,
    "MatMul-opset18-float16": 0x4D5FABE8,
    "Conv-opset18-float16": 0x3912CAE2,
    "Attention-opset23-float16": 0x3373B814,
    "RotaryEmbedding-opset23-float16": 0xE76961D4,
    "ConvTranspose-opset18-float16": 0xFF3D4FBA,
    "Resize-opset18-float16-nearest": 0x48FE7B3A,
    "ConvInteger-opset18-int8": 0x840F24C9,
    "QLinearConv-opset18-int8": 0x38A4F05A,
    "MaxPool-opset18-float16": 0x0FD8AC04,
    "AveragePool-opset18-float16": 0xA82628C2,
    "LpPool-opset18-float16": 0x46CEA7F8,
    "GlobalAveragePool-opset18-float16": 0xF614BC80,
    "GlobalMaxPool-opset18-float16": 0x69A37169,
    "Gemm-opset18-float16": 0x76C7FCC9,
    "Einsum-opset18-float16": 0x0E10F3AD,
    "MatMulInteger-opset18-int8": 0x9D5621FD,
    "QLinearMatMul-opset18-int8": 0xAAEB26B2,
    "RMSNormalization-opset23-float16": 0xD271F013,
    "InstanceNormalization-opset18-float16": 0x4A88BD37,
    "GroupNormalization-opset21-float16": 0x23CF2513,
    "BatchNormalization-opset18-float16": 0xE85FC927,
    "LpNormalization-opset18-float16": 0x671F28AF,
    "LRN-opset18-float16": 0x5C269313,
    "LogSoftmax-opset18-float16": 0xC202EEC1,
    "Hardmax-opset18-float16": 0x13CE429D,
    "ReduceMean-opset18-float16": 0x17B99074,
    "ReduceProd-opset18-float16": 0x664BC3D7,
    "ReduceL1-opset18-float16": 0x5CF41031,
    "ReduceL2-opset18-float16": 0xABFC4CA5,
    "ReduceSumSquare-opset18-float16": 0xDA0D0AA7,
    "ReduceLogSum-opset18-float16": 0x51033103,
    "ReduceLogSumExp-opset18-float16": 0xEEF8FA9A,
    "Relu-opset18-float16": 0x9364942F,
    "LeakyRelu-opset18-float16": 0x728433EC,
    "PRelu-opset18-float16": 0x379D3031,
    "Elu-opset18-float16": 0xD6722071,
    "Selu-opset18-float16": 0x62BDC7B8,
    "Celu-opset18-float32": 0x320345E8,
    "Shrink-opset18-float16": 0xA4296A48,
    "Gelu-opset20-float16": 0x4D38458C,
    "ThresholdedRelu-opset18-float16": 0x220AE25E,
    "Sigmoid-opset18-float16": 0xD2558EF6,
    "HardSigmoid-opset18-float16": 0x3E5FA9DB,
    "HardSwish-opset18-float16": 0x8E360EEB,
    "Swish-opset24-float16": 0x21238748,
    "Softplus-opset18-float16": 0xA205B540,
    "Softsign-opset18-float16": 0x820B55CB,
    "Mish-opset18-float16": 0xDCAD5122,
    "Pow-opset18-float16": 0xA9097897,
    "Sub-opset18-float16": 0x2F37F199,
    "Mul-opset18-float16": 0xF6596BAE,
    "Sum-opset18-float16": 0xF52E4CA5,
    "Mean-opset18-float16": 0xF54C2D9E,
    "Abs-opset18-float16": 0x5A2A7D64,
    "Neg-opset18-float16": 0x2D6CBBBB,
    "Sign-opset18-float16": 0x0D7F184F,
    "Reciprocal-opset18-float16": 0x9A90B7C1,
    "Sqrt-opset18-float16": 0x36018271,
    "Log-opset18-float16": 0xB2EF0ECC,
    "Erf-opset18-float16": 0xCF536E0C,
    "Floor-opset18-float16": 0xE5CA6EB8,
    "Ceil-opset18-float16": 0xE6B9F148,
    "Round-opset18-float16": 0xC56BE0C0,
    "Sin-opset18-float16": 0xC4A5E49A,
    "Cos-opset18-float16": 0xF09AED3C,
    "Tan-opset18-float16": 0x426EF846,
    "Asin-opset18-float16": 0x66948EDE,
    "Acos-opset18-float16": 0xDEFD046E,
    "Atan-opset18-float16": 0xD73165F0,
    "Sinh-opset18-float16": 0x610C4003,
    "Cosh-opset18-float16": 0xE1A08FD4,
    "Tanh-opset18-float16": 0x3C95C444,
    "Asinh-opset18-float16": 0x8174E5CC,
    "Acosh-opset18-float16": 0x0FA751E7,
    "Atanh-opset18-float16": 0xC5DD01C4,
    "Equal-opset18-float16": 0xA14FA336,
    "Less-opset18-float16": 0x365C20DB,
    "LessOrEqual-opset18-float16": 0xEE887283,
    "Greater-opset18-float16": 0x8B409066,
    "GreaterOrEqual-opset18-float16": 0x9BF6A231,
    "And-opset18-bool": 0xE04B5E8C,
    "Or-opset18-bool": 0x5A92DB17,
    "Xor-opset18-bool": 0x8E95F033,
    "Not-opset18-bool": 0x89C39087,
    "IsNaN-opset18-float16": 0x8C2B4D75,
    "IsInf-opset20-float16": 0x6C56DC0E,
    "QuantizeLinear-opset19-float16": 0xEDFC52A7,
    "DequantizeLinear-opset18-int8": 0x3ECA80C9,
    "DynamicQuantizeLinear-opset18-float32": 0x6E9406CA,
    "Cast-opset18-float16-float16": 0xF5E88952,
    "CastLike-opset18-float16": 0x98E42AA6,
    "Range-opset18-float32": 0xB5BE4871,
    "Reshape-opset18-float16": 0xB7817498,
    "Flatten-opset18-float16": 0x38D09B96,
    "Squeeze-opset18-float16": 0x22EBB0AA,
    "Unsqueeze-opset18-float16": 0x3C197125,
    "ConstantOfShape-opset18-int64": 0xF3790C4B,
    "Identity-opset18-float16": 0xD76EDF65,
    "Shape-opset18-float16": 0xA3339F7E,
    "Size-opset18-float16": 0x0DDEBF60,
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
    return digest([*matrix.batches(cell), *growing.batches(cell), *drawing.batches(cell)])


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
