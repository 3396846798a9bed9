"""tinygrad as a target, on the device that it chooses. On the CPU it needs clang."""

from importlib.metadata import version
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from numpy.typing import NDArray
from tinygrad import Tensor, dtypes
from tinygrad.nn.onnx import OnnxRunner

__version__ = version("tinygrad")
# Without a compiler the target must not start, or it would seem to refuse every case.
(Tensor([1]) + 1).realize()


def run(model: onnx.ModelProto, feeds: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
    outputs = OnnxRunner(Tensor(model.SerializeToString()))(feeds)
    return [_array(outputs[each.name]) for each in model.graph.output]


def _array(tensor: Tensor) -> NDArray[Any]:
    if tensor.dtype == dtypes.bfloat16:  # numpy() would widen it to float32.
        return np.asarray(tensor.bitcast(dtypes.uint16).numpy()).view(ml_dtypes.bfloat16)
    return np.asarray(tensor.numpy())
