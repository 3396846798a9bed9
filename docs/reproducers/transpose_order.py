#!/usr/bin/env python3
#
# Pad goes wrong when the optimiser rewrites the graph with mode=constant, the axes input, axes out
# of order and a neighbouring Transpose
# Seen on ort-cpu: ONNX Runtime 1.32.0, CPUExecutionProvider, CPU (AMD EPYC), optimization=all
#
# Pad at opset 18
#   data (feed): float32[1, 2, 3] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]
#   pads (initializer): int64[6] = [1, 0, 0, 0, 0, 0]
#   axes (initializer): int64[3] = [1, 0, 2]
#   before it: Transpose, perm=[1, 2, 0]
#   after it: Transpose, perm=[2, 0, 1]
# expected: float32[1, 2, 4] = [0.0, 1.0, 2.0, 3.0, 0.0, 4.0, 5.0, 6.0]
# actual: float32[2, 2, 3] = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0]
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
        "eNqVkM2KwjAUhZu0tPGOYL0r6bJ0IYWBOsxKRIpLVy5cuSmRRhBm2pKk4LzNvKDvYKrxB3Fj4JLDOZx8lzCGH3VVHT4b"
        "Lvf6b3qkMAev5JpjsBW7WoosGq4lr1RTK1FYK+7drHQAXiPkb05ymjv/JIAMrk2T8FKBAx4/CIW+FKr90RGseFlcdOwa"
        "bYg2Qr9uddPqKLwj+U4L+ZJoeDkxROweSWfMD4PFmbjMiPPeSRPmdu1uz+XouU3tvYns1yCEjGAfKCNmqBl3+w12eUxh"
        "bNIEANnFKbIHPXnQXwsPnBBPGFVTZw=="
    )
)
FEEDS = {}
FEEDS["data"] = tensor("eNrjYORg4mAWYPSSYGBosGdgYHAAIiBuAOIFQHzAAQA4ugSx")
EXPECTED = []  # Each is an allowed output.
EXPECTED.append(tensor("eNrjYORg4mARYPRSYACDBnsg4QBEDlA+kF4AxAccAERzBLo="))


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
