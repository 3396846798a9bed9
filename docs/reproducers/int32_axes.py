#!/usr/bin/env python3
#
# Pad refuses a valid case with mode=constant and the axes input
# Seen on ort-cpu: ONNX Runtime 1.32.0, CPUExecutionProvider, CPU (AMD EPYC), optimization=all
#
# Pad at opset 18
#   data (feed): float32[1] = [1.0]
#   pads (feed): int64[2] = [0, 0]
#   axes (initializer): int32[1] = [0]
# expected: float32[1] = [1.0]
# the target said: Fail: [ONNXRuntimeError] : 1 : FAIL : Node (Pad_result) Op (Pad) [ShapeInferenceError] ParseData type mismatch for tensor: axes. Expected:int64 Actual:int32
#
# The case is defined. New elements are constant_value, by default 0, the empty string or False.
# Kept elements are copied bit for bit. This rests on the operator's text.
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
        "eNotjDELwjAUhJsa6uN0CG8UJ0eh4OzY0cnZpTxJB0Ha0CRQ/4M/2iT1huP4OD4i3k3juLRO5lf4XL8KLbSVINBOrEcF"
        "LcvguZlicDEccBfbz4OP73DapM25zoaUabryvOkq5cGrhQEixRo1qcyys7BtYfXziL+ZGcnCe4BpJf2l06gM/wDIcyNj"
    )
)
FEEDS = {}
FEEDS["data"] = tensor("eNrjYBRg9GJhYGiwBwAD+QEo")
FEEDS["pads"] = tensor("eNrjYBJg9xJgQAMACPkAfA==")
EXPECTED = []  # Each is an allowed output.
EXPECTED.append(tensor("eNrjYBRg9GJhYGiwBwAD+QEo"))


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
