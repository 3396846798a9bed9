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
    "CumSum-opset18-uint32": 0xFD5B4594,
    "ReduceSum-opset18-uint32": 0xE9FD15E1,
    "Min-opset18-float16": 0x116814E4,
    "Max-opset18-float16": 0xCC2D7934,
    "Clip-opset18-float16": 0x558A58DD,
    "ReduceMin-opset18-float16": 0x81D9EEEA,
    "ReduceMax-opset18-float16": 0xA1BBB514,
    "ArgMin-opset18-float16": 0x5FB0CEB7,
    "ArgMax-opset18-float16": 0xFD658EAD,
    "TopK-opset18-float16": 0x655B62A0,
    "Add-opset18-float16": 0x750EB2BD,
    "Exp-opset18-float16": 0xCAE8B706,
    "Softmax-opset18-float32": 0x37FD091C,
    "LayerNormalization-opset18-float16": 0x006F3BC8,
    "MatMul-opset18-float16": 0x1FAD38DE,
    "Conv-opset18-float16": 0xBD7306F6,
    "Attention-opset23-float16": 0x45FCEB3B,
    "RotaryEmbedding-opset23-float16": 0x2C2AB6C9,
    "ConvTranspose-opset18-float16": 0xF9BD1A17,
    "Resize-opset18-float16-nearest": 0x725E90AF,
    "ConvInteger-opset18-int8": 0xA74B263A,
    "QLinearConv-opset18-int8": 0xCD04B5BD,
    "MaxPool-opset18-float16": 0x3BC71413,
    "AveragePool-opset18-float16": 0x24BC5258,
    "LpPool-opset18-float16": 0x50C89F21,
    "GlobalAveragePool-opset18-float16": 0x9EED3270,
    "GlobalMaxPool-opset18-float16": 0x6A401658,
    "Gemm-opset18-float16": 0xC662D537,
    "Einsum-opset18-float16": 0xC0FA4812,
    "MatMulInteger-opset18-int8": 0xA2D72123,
    "QLinearMatMul-opset18-int8": 0xA41C76FB,
    "RMSNormalization-opset23-float16": 0xF93A1964,
    "InstanceNormalization-opset18-float16": 0xDDA33EAA,
    "GroupNormalization-opset21-float16": 0x86AD86CF,
    "BatchNormalization-opset18-float16": 0x98D95AFC,
    "LpNormalization-opset18-float16": 0xC6DA08E8,
    "LRN-opset18-float16": 0x2CE984CC,
    "LogSoftmax-opset18-float16": 0x0CD72898,
    "Hardmax-opset18-float16": 0xC2D9F852,
    "ReduceMean-opset18-float16": 0x118027E5,
    "ReduceProd-opset18-float16": 0x0D63E4C6,
    "ReduceL1-opset18-float16": 0xC3054B5E,
    "ReduceL2-opset18-float16": 0x4927877D,
    "ReduceSumSquare-opset18-float16": 0xC77BCB40,
    "ReduceLogSum-opset18-float16": 0x20D200C9,
    "ReduceLogSumExp-opset18-float16": 0x97ED41C0,
    "Relu-opset18-float16": 0x16ACE60A,
    "LeakyRelu-opset18-float16": 0x09405253,
    "PRelu-opset18-float16": 0xC86C32F8,
    "Elu-opset18-float16": 0xFDA1F310,
    "Selu-opset18-float16": 0xFE37E8FF,
    "Celu-opset18-float32": 0x761CABA7,
    "Shrink-opset18-float16": 0xDEFCE471,
    "Gelu-opset20-float16": 0x1CDE6FD4,
    "ThresholdedRelu-opset18-float16": 0x96DB38D8,
    "Sigmoid-opset18-float16": 0x08860D6C,
    "HardSigmoid-opset18-float16": 0x288CBAD4,
    "HardSwish-opset18-float16": 0x0F7887A9,
    "Swish-opset24-float16": 0x0EF5458D,
    "Softplus-opset18-float16": 0xE7DB3597,
    "Softsign-opset18-float16": 0x2B41A571,
    "Mish-opset18-float16": 0x00FFA6E5,
    "Pow-opset18-float16": 0x3FC2BEAA,
    "Sub-opset18-float16": 0x74BE7B9D,
    "Mul-opset18-float16": 0xF2E572C2,
    "Sum-opset18-float16": 0xA7AFC04C,
    "Mean-opset18-float16": 0xD6E12F39,
    "Abs-opset18-float16": 0xCBF66DF0,
    "Neg-opset18-float16": 0x6A9F7D51,
    "Sign-opset18-float16": 0xC9529A7F,
    "Reciprocal-opset18-float16": 0xFFFBE3F0,
    "Sqrt-opset18-float16": 0xCA976638,
    "Log-opset18-float16": 0x22A55163,
    "Erf-opset18-float16": 0x3CCF0245,
    "Floor-opset18-float16": 0x1BA97505,
    "Ceil-opset18-float16": 0xB42A64AA,
    "Round-opset18-float16": 0x4F05FC18,
    "Sin-opset18-float16": 0xD7CEDD76,
    "Cos-opset18-float16": 0x2E9D86CD,
    "Tan-opset18-float16": 0x0D33C49D,
    "Asin-opset18-float16": 0xC23E9D4D,
    "Acos-opset18-float16": 0x2929BFDF,
    "Atan-opset18-float16": 0x21DB4070,
    "Sinh-opset18-float16": 0xFA17132D,
    "Cosh-opset18-float16": 0xC4535682,
    "Tanh-opset18-float16": 0x04C96537,
    "Asinh-opset18-float16": 0x43363973,
    "Acosh-opset18-float16": 0xFC260B1D,
    "Atanh-opset18-float16": 0x9826F849,
    "Equal-opset18-float16": 0x4C4DD5DC,
    "Less-opset18-float16": 0x7BACA8F5,
    "LessOrEqual-opset18-float16": 0x92A82E12,
    "Greater-opset18-float16": 0xAF320A87,
    "GreaterOrEqual-opset18-float16": 0x7B55D2FC,
    "And-opset18-bool": 0xC3971EF9,
    "Or-opset18-bool": 0xCD9218C7,
    "Xor-opset18-bool": 0x09909374,
    "Not-opset18-bool": 0xD129C9AB,
    "IsNaN-opset18-float16": 0x8A64995A,
    "IsInf-opset20-float16": 0x389581DC,
    "QuantizeLinear-opset19-float16": 0x46F82B24,
    "DequantizeLinear-opset18-int8": 0x3ECA80C9,
    "DynamicQuantizeLinear-opset18-float32": 0x4D4469D8,
    "Cast-opset18-float16-float16": 0x3B7B9150,
    "CastLike-opset18-float16": 0x3E5A4C5E,
    "Range-opset18-float32": 0xB1E97D3B,
    "Reshape-opset18-float16": 0x4006330F,
    "Flatten-opset18-float16": 0x6CE6B0A7,
    "Squeeze-opset18-float16": 0x2B3764F6,
    "Unsqueeze-opset18-float16": 0xC0E496B1,
    "ConstantOfShape-opset18-int64": 0x7238F723,
    "Identity-opset18-float16": 0xDE26EB04,
    "Shape-opset18-float16": 0x6C2A9C27,
    "Size-opset18-float16": 0x936FDF79,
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
