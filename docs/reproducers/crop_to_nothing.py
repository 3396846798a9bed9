#!/usr/bin/env python3
#
# Pad refuses a valid case with mode=edge, a negative pad and an axis with nothing left
# Seen on ort-cpu: ONNX Runtime 1.32.0, CPUExecutionProvider, CPU (AMD EPYC), optimization=all
#
# Pad at opset 18, mode=edge
#   data (feed): float32[1] = [1.0]
#   pads (feed): int64[2] = [0, -1]
# expected: float32[0] = []
# the target said: Fail: [ONNXRuntimeError] : 1 : FAIL : Non-zero status code returned while running Pad node. Name:'Pad_result' Status Message: Pad: invalid mode: 2 with zero effective input extent
#
# The case is defined. An axis of length D becomes D + begin + end long. An empty axis that nothing
# is added to needs no element in any mode, and constant mode needs none at all. This rests on the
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
        "eNrj4BDizs/Lq9AtSCzKLKm0ambkMuNiSUksSeRiKUhMKRZiyy8tKSgtkeIKSEyJL0otLs0pUWIGsrX4uVhy81NSlVhS"
        "U9JTFzAyC4FEo4QgmoW4uDg4GIVYuJg4GEFiYKNAYuxgMaYkGS6owUJCXAJAlTxcXEIcEJF4AycWLgYBIQAWdSNH"
    )
)
FEEDS = {}
FEEDS["data"] = tensor("eNrjYBRg9GJhYGiwBwAD+QEo")
FEEDS["pads"] = tensor("eNrjYBJg9xJggIL/UAAALNUIdA==")
EXPECTED = []  # Each is an allowed output.
EXPECTED.append(tensor("eNrjYBBg9GIAAAENAGQ="))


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
