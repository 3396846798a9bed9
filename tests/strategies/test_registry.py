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
    "Pad-opset18-float32-constant": 0xBEFEFA4C,
    "GridSample-opset18-float16-linear": 0x020612B1,
    "BitwiseXor-opset18-uint8": 0x9ABEF3C2,
    "Slice-opset18-float32": 0xA4A4A388,
    "Concat-opset18-float16": 0xACA72347,
    "Split-opset18-float16": 0x63141BC6,
    "Tile-opset18-float16": 0x4E50BDE7,
    "Expand-opset18-float16": 0x2F0FB512,
    "Transpose-opset18-float16": 0x753A0CAF,
    "Trilu-opset18-float16": 0x27A7D2BD,
    "DepthToSpace-opset18-float16-dcr": 0xF84FC8AF,
    "SpaceToDepth-opset18-float16": 0x27B36D27,
    "ReverseSequence-opset18-float16": 0x418D99D0,
    "Gather-opset18-float16": 0x747C9C12,
    "GatherElements-opset18-float16": 0x69D8811C,
    "GatherND-opset18-float16": 0x6643DEDC,
    "ScatterElements-opset18-float16-none": 0xE8911B0D,
    "ScatterND-opset18-float16-none": 0x47B1A784,
    "Where-opset18-float16": 0xA6A055C9,
    "OneHot-opset18-float16": 0x0C318D88,
    "NonZero-opset18-float16": 0x5128DD9F,
    "Compress-opset18-float16": 0x926B467E,
    "BitwiseAnd-opset18-uint8": 0xFE2DB664,
    "BitwiseOr-opset18-uint8": 0xA228C918,
    "BitwiseNot-opset18-uint8": 0x93C4A64F,
    "BitShift-opset18-uint8-left": 0xB0ACCE8C,
    "Mod-opset18-uint8": 0x82048FFD,
    "Div-opset18-uint8": 0x40DC0E21,
    "CumSum-opset18-uint32": 0xFD5B4594,
    "ReduceSum-opset18-uint32": 0xE9FD15E1,
    "Min-opset18-float16": 0xB2233DE5,
    "Max-opset18-float16": 0xED3BD81F,
    "Clip-opset18-float16": 0xA92DC689,
    "ReduceMin-opset18-float16": 0x6F81E175,
    "ReduceMax-opset18-float16": 0x1B7019D3,
    "ArgMin-opset18-float16": 0x0CCB185F,
    "ArgMax-opset18-float16": 0x9E5D05EB,
    "TopK-opset18-float16": 0x7993F07F,
    "Add-opset18-float16": 0x96E80EE9,
    "Exp-opset18-float16": 0x21225869,
    "Softmax-opset18-float32": 0x947359B4,
    "LayerNormalization-opset18-float16": 0x85C063E1,
    "MatMul-opset18-float16": 0x6123B28F,
    "Conv-opset18-float16": 0xCED5F2A7,
    "Attention-opset23-float16": 0xEDDB3E60,
    "RotaryEmbedding-opset23-float16": 0x784A114E,
    "ConvTranspose-opset18-float16": 0xCBFE5467,
    "Resize-opset18-float16-nearest": 0x7EAD4901,
    "ConvInteger-opset18-int8": 0xB135B592,
    "QLinearConv-opset18-int8": 0xDF7FB3A8,
    "MaxPool-opset18-float16": 0x710F369A,
    "AveragePool-opset18-float16": 0x5D7C189F,
    "LpPool-opset18-float16": 0x4E69DDBD,
    "GlobalAveragePool-opset18-float16": 0xA3A79935,
    "GlobalMaxPool-opset18-float16": 0x3A38E7B5,
    "Gemm-opset18-float16": 0xECBB7062,
    "Einsum-opset18-float16": 0x569418E3,
    "MatMulInteger-opset18-int8": 0x0A854210,
    "QLinearMatMul-opset18-int8": 0xA95EDD43,
    "RMSNormalization-opset23-float16": 0x4611F4D3,
    "InstanceNormalization-opset18-float16": 0x40A4A8A0,
    "GroupNormalization-opset21-float16": 0x89FBDE33,
    "BatchNormalization-opset18-float16": 0x1ED764D5,
    "LpNormalization-opset18-float16": 0x77A46058,
    "LRN-opset18-float16": 0xCE6B3E79,
    "LogSoftmax-opset18-float16": 0xB44DF5F2,
    "Hardmax-opset18-float16": 0x79D8A053,
    "ReduceMean-opset18-float16": 0x3EDA2643,
    "ReduceProd-opset18-float16": 0x23711481,
    "ReduceL1-opset18-float16": 0xE1141DBA,
    "ReduceL2-opset18-float16": 0x748C13BD,
    "ReduceSumSquare-opset18-float16": 0x99A0E272,
    "ReduceLogSum-opset18-float16": 0xC6363E5E,
    "ReduceLogSumExp-opset18-float16": 0x3F8BC28D,
    "Relu-opset18-float16": 0x8D6D2800,
    "LeakyRelu-opset18-float16": 0x9AEA9CDE,
    "PRelu-opset18-float16": 0x63B445A8,
    "Elu-opset18-float16": 0xC5B19CF3,
    "Selu-opset18-float16": 0xAD0EF04A,
    "Celu-opset18-float32": 0x35E6AC08,
    "Shrink-opset18-float16": 0xCD214BBA,
    "Gelu-opset20-float16": 0x0C4CD54D,
    "ThresholdedRelu-opset18-float16": 0xF4556EA8,
    "Sigmoid-opset18-float16": 0xF8435063,
    "HardSigmoid-opset18-float16": 0xC56D187C,
    "HardSwish-opset18-float16": 0xDC1251A6,
    "Swish-opset24-float16": 0x29761CD4,
    "Softplus-opset18-float16": 0xF95FEC4E,
    "Softsign-opset18-float16": 0x10427FEB,
    "Mish-opset18-float16": 0xF8740AEA,
    "Pow-opset18-float16": 0xCF9A2EDA,
    "Sub-opset18-float16": 0x499E3C31,
    "Mul-opset18-float16": 0x7442EC9A,
    "Sum-opset18-float16": 0x6E59B278,
    "Mean-opset18-float16": 0x1DBDA240,
    "Abs-opset18-float16": 0xE892F3D6,
    "Neg-opset18-float16": 0x9E9DEA99,
    "Sign-opset18-float16": 0x0460D1DA,
    "Reciprocal-opset18-float16": 0x6185F5D8,
    "Sqrt-opset18-float16": 0xD33F80C7,
    "Log-opset18-float16": 0xFEE4D6C4,
    "Erf-opset18-float16": 0xD0689C7C,
    "Floor-opset18-float16": 0x64AD30CA,
    "Ceil-opset18-float16": 0xA4ABCDA2,
    "Round-opset18-float16": 0xEED818EC,
    "Sin-opset18-float16": 0xD68C943B,
    "Cos-opset18-float16": 0x2A50A5D3,
    "Tan-opset18-float16": 0x1A1FCEF8,
    "Asin-opset18-float16": 0x41889FE6,
    "Acos-opset18-float16": 0x6EA86192,
    "Atan-opset18-float16": 0x2028E418,
    "Sinh-opset18-float16": 0x49534B3E,
    "Cosh-opset18-float16": 0x601C5747,
    "Tanh-opset18-float16": 0x45D4A032,
    "Asinh-opset18-float16": 0x2B7F3BC1,
    "Acosh-opset18-float16": 0x5CFC3557,
    "Atanh-opset18-float16": 0x3A58F8AE,
    "Equal-opset18-float16": 0x34EC76D4,
    "Less-opset18-float16": 0xF913CBCB,
    "LessOrEqual-opset18-float16": 0x456D1175,
    "Greater-opset18-float16": 0x325A6914,
    "GreaterOrEqual-opset18-float16": 0xD2C60D29,
    "And-opset18-bool": 0xF51C5D31,
    "Or-opset18-bool": 0x2352949D,
    "Xor-opset18-bool": 0xCD695ADA,
    "Not-opset18-bool": 0x7A80A45C,
    "IsNaN-opset18-float16": 0x0E1C84E8,
    "IsInf-opset20-float16": 0x68B1F9FA,
    "QuantizeLinear-opset19-float16": 0x36FCEE28,
    "DequantizeLinear-opset18-int8": 0x13D5A7D2,
    "DynamicQuantizeLinear-opset18-float32": 0x0DE75F5E,
    "Cast-opset18-float16-float16": 0x11D8B97E,
    "CastLike-opset18-float16": 0x8F5CD087,
    "Range-opset18-float32": 0x4BEA316A,
    "Reshape-opset18-float16": 0x5A1D3CAE,
    "Flatten-opset18-float16": 0x8859E3BF,
    "Squeeze-opset18-float16": 0x5AB0B24A,
    "Unsqueeze-opset18-float16": 0x42889882,
    "ConstantOfShape-opset18-int64": 0xCFFBD8EC,
    "Identity-opset18-float16": 0x230E92C5,
    "Shape-opset18-float16": 0xF4380B3B,
    "Size-opset18-float16": 0xE3B9F144,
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
