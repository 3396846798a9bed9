"""The cases of `check` are fixed, whatever else is registered. Users' baselines count on that."""

import zlib

import numpy as np
import pytest

from reference import evaluate, registry
from reference.case import fingerprint
from reference.cells import Cell
from reports.record.upgrade import fingerprint_in_format_2
from strategies import matrix
from strategies.generic.reals import portable
from strategies.graphs import growing
from strategies.patterns import drawing

# A change here makes every baseline's evidence for that operator stale.
PINNED = {
    "Pad-opset18-float32-constant": 0xA92498B2,
    "GridSample-opset18-float16-linear": 0x4793DE17,
    "BitwiseXor-opset18-uint8": 0x708B2E29,
    "Slice-opset18-float32": 0x01C091B9,
    "Concat-opset18-float16": 0xEDC83BA5,
    "Split-opset18-float16": 0xB316BAC8,
    "Tile-opset18-float16": 0x5897264F,
    "Expand-opset18-float16": 0x23CB2428,
    "Transpose-opset18-float16": 0xDFFC2E21,
    "Trilu-opset18-float16": 0x7ED4CFC0,
    "DepthToSpace-opset18-float16-dcr": 0x54C811FB,
    "SpaceToDepth-opset18-float16": 0x48C7EA52,
    "ReverseSequence-opset18-float16": 0xF4172FDD,
    "Gather-opset18-float16": 0x363049E2,
    "GatherElements-opset18-float16": 0x18017FCE,
    "GatherND-opset18-float16": 0x2DD8350A,
    "ScatterElements-opset18-float16-none": 0x653360AC,
    "ScatterND-opset18-float16-none": 0x52308E72,
    "Where-opset18-float16": 0x449C74C0,
    "OneHot-opset18-float16": 0xBDA398FD,
    "NonZero-opset18-float16": 0x455D38EA,
    "Compress-opset18-float16": 0xF3289B8A,
    "BitwiseAnd-opset18-uint8": 0xCB9AD5C5,
    "BitwiseOr-opset18-uint8": 0x16BBDDDA,
    "BitwiseNot-opset18-uint8": 0xA806FCAC,
    "BitShift-opset18-uint8-left": 0x98DA02D2,
    "Mod-opset18-uint8": 0xE74CB94D,
    "Div-opset18-uint8": 0xFD17456F,
    "CumSum-opset18-uint32": 0x111A3C3F,
    "ReduceSum-opset18-uint32": 0x37223303,
    "Min-opset18-float16": 0x510D07D2,
    "Max-opset18-float16": 0x00FFC749,
    "Clip-opset18-float16": 0xF088676B,
    "ReduceMin-opset18-float16": 0xB28EBED6,
    "ReduceMax-opset18-float16": 0x6B12CCDE,
    "ArgMin-opset18-float16": 0xC0081479,
    "ArgMax-opset18-float16": 0x2FE15F2A,
    "TopK-opset18-float16": 0xDB6C7C63,
    "Add-opset18-float16": 0x32320BF9,
    "Exp-opset18-float16": 0x21D98C3D,
    "Softmax-opset18-float32": 0x47C7DCFD,
    "LayerNormalization-opset18-float16": 0x3FA77211,
    "MatMul-opset18-float16": 0x68E75B8D,
    "Conv-opset18-float16": 0x1FD6B0F3,
    "Attention-opset23-float16": 0x557B3894,
    "RotaryEmbedding-opset23-float16": 0xA1AD519A,
    "ConvTranspose-opset18-float16": 0x4450EBB2,
    "Resize-opset18-float16-nearest": 0x7E37E16F,
    "ConvInteger-opset18-int8": 0x249A80C6,
    "QLinearConv-opset18-int8": 0x15B4F0D9,
    "MaxPool-opset18-float16": 0x6BC55726,
    "AveragePool-opset18-float16": 0x4B9A5388,
    "LpPool-opset18-float16": 0xA632F9F7,
    "GlobalAveragePool-opset18-float16": 0x69BD5C1C,
    "GlobalMaxPool-opset18-float16": 0xFF86CA68,
    "Gemm-opset18-float16": 0xFB87A9FA,
    "Einsum-opset18-float16": 0x1ADE095C,
    "MatMulInteger-opset18-int8": 0xF1E68B12,
    "QLinearMatMul-opset18-int8": 0x1415E6FC,
    "RMSNormalization-opset23-float16": 0xAC84033B,
    "InstanceNormalization-opset18-float16": 0x2E15A411,
    "GroupNormalization-opset21-float16": 0x4570FDDE,
    "BatchNormalization-opset18-float16": 0xDA9D7BCA,
    "LpNormalization-opset18-float16": 0xBD3960F8,
    "LRN-opset18-float16": 0x09372C96,
    "LogSoftmax-opset18-float16": 0xC99B61E6,
    "Hardmax-opset18-float16": 0xA0DC94AE,
    "ReduceMean-opset18-float16": 0xCAA51044,
    "ReduceProd-opset18-float16": 0xEB820782,
    "ReduceL1-opset18-float16": 0x0C611AF2,
    "ReduceL2-opset18-float16": 0x3D2E7C70,
    "ReduceSumSquare-opset18-float16": 0x9479C860,
    "ReduceLogSum-opset18-float16": 0x4D9D8CCA,
    "ReduceLogSumExp-opset18-float16": 0x6664671D,
    "Relu-opset18-float16": 0x7DC9FC94,
    "LeakyRelu-opset18-float16": 0xD1C90978,
    "PRelu-opset18-float16": 0xBBECF1D5,
    "Elu-opset18-float16": 0x92309677,
    "Selu-opset18-float16": 0xF5AED888,
    "Celu-opset18-float32": 0x87AFBDA3,
    "Shrink-opset18-float16": 0xA412E2E0,
    "Gelu-opset20-float16": 0xEF12C4B7,
    "ThresholdedRelu-opset18-float16": 0x191C2B82,
    "Sigmoid-opset18-float16": 0xF1351B0A,
    "HardSigmoid-opset18-float16": 0xC3F912AD,
    "HardSwish-opset18-float16": 0xD62FC73E,
    "Swish-opset24-float16": 0xBC8855BA,
    "Softplus-opset18-float16": 0xFD57D5DD,
    "Softsign-opset18-float16": 0x3A649653,
    "Mish-opset18-float16": 0xA745712A,
    "Pow-opset18-float16": 0x32CAFFAF,
    "Sub-opset18-float16": 0xC183FDC1,
    "Mul-opset18-float16": 0x261CC9EB,
    "Sum-opset18-float16": 0x334F04A3,
    "Mean-opset18-float16": 0x84F22BFC,
    "Abs-opset18-float16": 0xBA8FD816,
    "Neg-opset18-float16": 0x8B7EE7E2,
    "Sign-opset18-float16": 0x38B03385,
    "Reciprocal-opset18-float16": 0x6C477577,
    "Sqrt-opset18-float16": 0x9A220BFC,
    "Log-opset18-float16": 0xE13CA347,
    "Erf-opset18-float16": 0xA834CEBE,
    "Floor-opset18-float16": 0xABD52278,
    "Ceil-opset18-float16": 0xD482460B,
    "Round-opset18-float16": 0xDE85A57C,
    "Sin-opset18-float16": 0x86BE2906,
    "Cos-opset18-float16": 0x8648058F,
    "Tan-opset18-float16": 0x57433636,
    "Asin-opset18-float16": 0xB76A174D,
    "Acos-opset18-float16": 0x71EFAF3B,
    "Atan-opset18-float16": 0x4FEB6B8E,
    "Sinh-opset18-float16": 0x1463F80B,
    "Cosh-opset18-float16": 0x4FE69B90,
    "Tanh-opset18-float16": 0x11379FC0,
    "Asinh-opset18-float16": 0x741D61EB,
    "Acosh-opset18-float16": 0xF1C86A14,
    "Atanh-opset18-float16": 0x1A937BBF,
    "Equal-opset18-float16": 0xCEF7A3E6,
    "Less-opset18-float16": 0x74B73E6F,
    "LessOrEqual-opset18-float16": 0xCD114E45,
    "Greater-opset18-float16": 0x892EC53C,
    "GreaterOrEqual-opset18-float16": 0xF74548B7,
    "And-opset18-bool": 0xB0E8C2C9,
    "Or-opset18-bool": 0x6AC5DC5C,
    "Xor-opset18-bool": 0x009B7D94,
    "Not-opset18-bool": 0x8CC7770C,
    "IsNaN-opset18-float16": 0x44817F94,
    "IsInf-opset20-float16": 0x1ED3026B,
    "QuantizeLinear-opset19-float16": 0xF90C8E4A,
    "DequantizeLinear-opset18-int8": 0x0B1346F3,
    "DynamicQuantizeLinear-opset18-float32": 0xF5F8D0C2,
    "Cast-opset18-float16-float16": 0x13FA0F9E,
    "CastLike-opset18-float16": 0x550BA03A,
    "Range-opset18-float32": 0xDE23E29F,
    "Reshape-opset18-float16": 0x36F5E02E,
    "Flatten-opset18-float16": 0xD1A42BD5,
    "Squeeze-opset18-float16": 0x4397E013,
    "Unsqueeze-opset18-float16": 0x31E9E203,
    "ConstantOfShape-opset18-int64": 0x1ED0F4B4,
    "Identity-opset18-float16": 0x3C3C40D1,
    "Shape-opset18-float16": 0x52C9C694,
    "Size-opset18-float16": 0x9365510A,
    # These types would keep the last bits that differ between processors.
    "Exp-opset18-float64": 0xF3A51DE8,
    "Asin-opset18-float64": 0xA44CED68,
    "ReduceProd-opset18-float64": 0xC5936760,
    "ReduceProd-opset18-int64": 0x3694F3D7,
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


@pytest.mark.parametrize("name", [name for name in PINNED if name.endswith("64")])
def test_a_processor_with_other_last_bits_gets_the_same_cases(name, monkeypatch):
    for function in (np.exp2, np.sin):
        monkeypatch.setattr(np, function.__name__, lambda x, f=function: f(x) * (1 + 2.0**-52))
    assert digest_of(name) == PINNED[name]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_portable_nan_has_no_sign_and_short_values_stay(dtype):
    others = [-0.0, -1.5, np.inf, np.finfo(dtype).smallest_subnormal]
    found = portable(np.array([-np.nan, *others], dtype))
    assert found.tobytes() == np.array([np.nan, *others], dtype).tobytes()


@pytest.mark.parametrize("type_", ["int64", "float64"])
def test_the_factors_of_a_product_need_more_bits_than_a_float32_has(type_):
    batches = matrix.batches(Cell.parse(f"ReduceProd-opset18-{type_}"))
    defined = [case for batch in batches for case in batch if evaluate(case).kind == "defined"]
    factors = [case.tensor(0) for case in defined]
    assert sum(np.any(each.astype(np.float32).astype(type_) != each) for each in factors) >= 5


def test_values_that_are_moved_into_a_domain_keep_all_their_bits():
    batches = matrix.ordinary_batches(Cell.parse("Asin-opset18-float64"))
    values = np.concatenate([case.tensor(0).ravel() for batch in batches for case in batch])
    inside = values[(np.abs(values) > 1e-6) & (np.abs(values) < 1)]
    assert np.mean(inside.astype(np.float32) != inside) > 0.9


def test_each_operator_is_pinned():
    assert {Cell.parse(name).op for name in PINNED} == set(registry.COVERED)


@pytest.mark.parametrize("name", IN_FORMAT_2)
def test_they_are_those_of_the_last_release(name):
    cell = Cell.parse(name)
    batches = [*matrix.ordinary_batches(cell), *growing.batches(cell)]
    assert digest(batches, fingerprint_in_format_2) == IN_FORMAT_2[name]
