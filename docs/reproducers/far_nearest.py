#!/usr/bin/env python3
#
# GridSample returns wrong values with mode=nearest, a far coordinate, a position beyond 2^53 and an
# image axis of length 1
# Seen on ort-cpu: ONNX Runtime 1.32.0, CPUExecutionProvider, CPU (AMD EPYC), optimization=all
#
# GridSample at opset 18, mode=nearest, padding_mode=border
#   X (feed): float32[1, 1, 1, 2] = [5.0, 6.0]
#   grid (feed): float32[1, 1, 1, 2] = [1e+19, 0.0]
# expected: float32[1, 1, 1, 1] = [6.0]
# actual: float32[1, 1, 1, 1] = [5.0]
# first difference at [0, 0, 0, 0] (1 of 1 elements are wrong):
#   expected 6.0 bits 0x40c00000
#   actual 5.0 bits 0x40a00000
#   allowed 6.0
#
# The case is defined. A coordinate g lies at p = (g+1)/2*(D-1) with align_corners, else at
# ((g+1)*D-1)/2. Each tap is padded on its own, at any distance. Nearest rounds p half to even, then
# pads. This rests on the operator's text.
#
# Exits non-zero while the fault is there.
import base64
import faulthandler
import os
import sys
import zlib

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
from onnx import numpy_helper


def unpack(text):
    return zlib.decompress(base64.b64decode(text))


def tensor(text):
    return np.array(numpy_helper.to_array(onnx.load_tensor_from_string(unpack(text))))


MODEL = onnx.load_model_from_string(
    unpack(
        "eNrj4BDizs/Lq9AtSCzKLKm0esPIFc/FGMHFkl6UmSLEll9aUlBaIiXoDuQFJ+YW5KTGF6UWl+aUKHEhhLSEuFhy81NS"
        "ldjzUhOB0iULGJm1JLl4ChJTUjLz0uPBcmxJ+UUpqUVAKSEkrVHSQMuExLhEOBiFBLiYOBiRMFOUHNQZOOSTHLigDhQy"
        "4zIBqjDg4hLigIjEI7MNkdhGSGxjJxYuBgEhAIW5P3A="
    )
)
FEEDS = {}
FEEDS["X"] = tensor("eNrjYOQAQSYBRi8OBoYFDgwMBxwADTgCaQ==")
FEEDS["grid"] = tensor("eNrjYOQAQSYBRi8O5eNc8QxAAAAPGAHc")
EXPECTED = []  # Each is an allowed output.
EXPECTED.append(tensor("eNrjYOQAQwFGLxYGhgMOAAX3AYQ="))
# The order of the arithmetic is free, so these elements are held to a range or a set of values.
INTERVALS = {}
CHOICES = {}
CHOICES[0] = tensor("eNrjYBRg9GJhYDjgAAAEegFp")


def start():
    import onnxruntime as ort

    provider, provider_options = "CPUExecutionProvider", {}
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    if provider not in ort.get_available_providers():
        sys.exit(f"This onnxruntime has no {provider}.")
    providers = [(provider, provider_options)]

    def run():
        model = MODEL.SerializeToString()
        session = ort.InferenceSession(model, options, providers=providers, enable_fallback=False)
        session.disable_fallback()
        if provider not in session.get_providers():
            sys.exit(f"{provider} did not load.")
        return session.run(None, FEEDS)

    return run


def same(a, b):
    if b.dtype == object:
        return a.tolist() == b.tolist()
    if b.dtype.kind == "c":
        return same(a.real, b.real) and same(a.imag, b.imag)
    nan = b != b  # A NaN may change its payload; everything else keeps its bits.
    return np.array_equal(a != a, nan) and a[~nan].tobytes() == b[~nan].tobytes()


def is_right(actual):
    actual = np.asarray(actual, object if np.asarray(actual).dtype.kind == "U" else None)
    if (actual.shape, actual.dtype) != (EXPECTED[0].shape, EXPECTED[0].dtype):
        return False
    flat = actual.ravel()
    parts = flat.view(flat.real.dtype) if flat.dtype.kind == "c" else flat
    return all(low <= float(parts[i]) <= high for i, (low, high) in INTERVALS.items()) and all(
        any(same(flat[i : i + 1], each) for each in allowed[:, None])
        for i, allowed in CHOICES.items()
    )


def main():
    run = start()
    faulthandler.enable()
    faulthandler.dump_traceback_later(600, exit=True)
    for _ in range(1):
        (actual,) = run()
        if not is_right(actual):
            sys.exit(f"FAIL: expected\n{EXPECTED[0]!r}\nbut got\n{actual!r}")
    print("PASS")


if __name__ == "__main__":
    main()
