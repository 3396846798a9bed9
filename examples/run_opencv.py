"""OpenCV's dnn module as a target."""

from typing import Any

import cv2
import numpy as np
import onnx
from numpy.typing import NDArray

__version__ = cv2.__version__


def run(model: onnx.ModelProto, feeds: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
    net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
    for name, array in feeds.items():
        net.setInput(array, name)
    return list(net.forward([each.name for each in model.graph.output]))
