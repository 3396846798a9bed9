"""Operators of ONNX Runtime's own domain, written with the public kit alone.

Their rules rest on the text of their schemas in ONNX Runtime 1.32.
"""

from reference.microsoft import attention, mat_mul_n_bits, skip_layer_normalization

__all__ = ["attention", "mat_mul_n_bits", "skip_layer_normalization"]
