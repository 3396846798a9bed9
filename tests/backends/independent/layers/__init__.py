"""The layers of networks: convolutions, pools, products, attention and normalisations."""

from . import attention, einsum, gemm, normalization, pools, quantized, resize, rotary, transposed

OPS = {
    "ConvTranspose": transposed.conv_transpose,
    "ConvInteger": quantized.conv_integer,
    "QLinearConv": quantized.q_linear_conv,
    "MatMulInteger": quantized.mat_mul_integer,
    "QLinearMatMul": quantized.q_linear_mat_mul,
    "MaxPool": pools.max_pool,
    "AveragePool": pools.average_pool,
    "LpPool": pools.lp_pool,
    "GlobalAveragePool": pools.global_average_pool,
    "GlobalMaxPool": pools.global_max_pool,
    "Resize": resize.resize,
    "Gemm": gemm.gemm,
    "Einsum": einsum.einsum,
    "Attention": attention.attention,
    "RotaryEmbedding": rotary.rotary_embedding,
    "RMSNormalization": normalization.rms_normalization,
    "InstanceNormalization": normalization.instance_normalization,
    "GroupNormalization": normalization.group_normalization,
    "BatchNormalization": normalization.batch_normalization,
    "LpNormalization": normalization.lp_normalization,
    "LRN": normalization.lrn,
}
