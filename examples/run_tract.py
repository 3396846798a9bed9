"""tract as a target."""

import os
import tempfile
from importlib.metadata import version
from typing import Any

import onnx
import tract
from numpy.typing import NDArray

__version__ = version("tract")
# A backtrace is slow to make, and would become part of each error's wording.
os.environ["RUST_BACKTRACE"] = os.environ["RUST_LIB_BACKTRACE"] = "0"


def run(model: onnx.ModelProto, feeds: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
    # tract loads only from a path. A file without a name is not left behind by a crash.
    with tempfile.TemporaryFile() as file:
        file.write(model.SerializeToString())
        file.flush()
        loaded = tract.onnx().load(f"/proc/self/fd/{file.fileno()}")
    outputs = loaded.into_model().into_runnable().run([feeds[i.name] for i in model.graph.input])
    return [each.to_numpy() for each in outputs]
