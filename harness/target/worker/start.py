"""The worker's entry point: load this folder as a package that clashes with none of the user's."""

import importlib
import os
import sys
import types

if __name__ == "__main__":
    folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [each for each in sys.path if os.path.realpath(each) != folder]
    package = types.ModuleType("onnx_parity_worker")
    package.__path__ = [folder]
    sys.modules[package.__name__] = package
    importlib.import_module("onnx_parity_worker.server").main()
