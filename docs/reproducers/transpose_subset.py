#!/usr/bin/env python3
#
# Pad goes wrong when the optimiser rewrites the graph with mode=constant, the axes input and a
# neighbouring Transpose
# Seen on ort-cpu: ONNX Runtime 1.32.0, CPUExecutionProvider, CPU (AMD EPYC), optimization=all
#
# Pad at opset 18
#   data (feed): float32[2, 1] = [1.0, 1.0]
#   pads (feed): int64[2] = [0, 0]
#   axes (feed): int64[1] = [0]
#   before it: Transpose, perm=[1, 0]
#   after it: Transpose, perm=[1, 0]
# expected: float32[2, 1] = [1.0, 1.0]
# the target said: InvalidArgument: [ONNXRuntimeError] : 2 : INVALID_ARGUMENT : Non-zero status code returned while running Gather node. Name:'Gather' Status Message: indices element out of data bounds, idx=3 must be within the inclusive range [-2,1]
#
# The case is defined. A graph gives what its nodes give one after another, whatever an optimiser
# makes of it. Explicit padding takes part in a pool like any other element, and integer Div
# truncates toward zero. This rests on the operator's text.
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
        "eNp9jr2KwkAUhTNxMOPxB72FSBCLVCIIsV0sZJ9gCyubMJIRBE3CzATiwwg+qpNNVreyuHD4Lvd+Rwjq51lWrQupz/b2"
        "dfexBU+llRQc1SnXKg4ney0zU+RGJS2Kei+0GoIXSl93bOc9WIAYf3eOy9TAA5eVMtTVypQXG+JHpkmTo47LzteuqJuX"
        "tihtOH4L5ckq/cFH9YvDtK08wkAwEvCF74YdqOlAgBAB8ZrX7LfPm7HjEq2aFpi7DzOAREOS+F/efHN4Y3oCdY1OIg=="
    )
)
FEEDS = {}
FEEDS["data"] = tensor("eNrjYOJgFGD04mBgaLAHYQAKnAH1")
FEEDS["pads"] = tensor("eNrjYBJg9xJgQAMACPkAfA==")
FEEDS["axes"] = tensor("eNrjYBRg9+JggAIABMQAcw==")
EXPECTED = []  # Each is an allowed output.
EXPECTED.append(tensor("eNrjYOJgFGD04mBgaLAHYQAKnAH1"))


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
    return any(same(actual, each) for each in EXPECTED)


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
