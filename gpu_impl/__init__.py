"""CUDA kernels for ONNX Pad, GridSample and BitwiseXor, on CuPy arrays. See docs/kernels.md."""

from gpu_impl.api import bitwise_xor, grid_sample, pad
from gpu_impl.kernel import MAX_RANK

__all__ = ["MAX_RANK", "bitwise_xor", "grid_sample", "pad"]
