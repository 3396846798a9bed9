#!/usr/bin/env python3
#
# GridSample refuses a valid case with mode=linear and an empty input
# Seen on ort-cpu: ONNX Runtime 1.32.0, CPUExecutionProvider, CPU (AMD EPYC), optimization=all
#
# GridSample at opset 18
#   X (feed): float32[1, 1, 0, 1] = []
#   grid (feed): float32[1, 0, 1, 2] = []
# expected: float32[1, 1, 0, 1] = []
# the target said: Fail: [ONNXRuntimeError] : 1 : FAIL : Non-zero status code returned while running GridSample node. Name:'GridSample_result' Status Message: grid_sample.cc:385 Compute Input spatial dimensions must be non-empty for sampling. Dimension 2 has size 0
#
# The case is defined. An empty batch, channel axis or grid gives an empty output. This rests on the
# operator's text.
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
        "eNrj4BDizs/Lq9AtSCzKLKm02svIZcDFGMHFkl6UmSLEll9aUlBaIiXoDuQFJ+YW5KTGF6UWl+aUKHEhhISQ2FHSQN1C"
        "YlwiHIxCAlxMHIxQzACio+Sg5qLKM0BppiQHLqiNQmZcJkAVBlxcQhwQkXhktiES2wiJbezEwsUgIAQA3EAw4w=="
    )
)
FEEDS = {}
FEEDS["X"] = tensor("eNrjYORg5GDgYBRg9GIAAAIcAH8=")
FEEDS["grid"] = tensor("eNrjYORg4GDkYBJg9GIAAAIfAIA=")
EXPECTED = []  # Each is an allowed output.
EXPECTED.append(tensor("eNrjYORg5GDgYBRg9GIAAAIcAH8="))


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
