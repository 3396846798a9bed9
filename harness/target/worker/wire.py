"""Messages between the supervisor and the worker.

They hold only built-in types, since the two ends may have different versions of NumPy.
"""

from __future__ import annotations

import pickle
import re
import socket
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

# ONNX's type code, the shape, and either TensorProto.raw_data or a list of strings.
Tensor = tuple[int, tuple[int, ...], Any]

NATIVE_TYPES: dict[int, np.dtype[Any]] = {
    code: np.dtype(helper.tensor_dtype_to_np_dtype(code))
    for code in range(TensorProto.FLOAT, TensorProto.COMPLEX128 + 1)
    if code != TensorProto.STRING
}
_CODES = {dtype: code for code, dtype in NATIVE_TYPES.items()}
_LENGTH = struct.Struct("<Q")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def pack(array: NDArray[Any]) -> Tensor:
    if array.dtype.kind in "OUS":
        return TensorProto.STRING, array.shape, [_text(each) for each in array.ravel().tolist()]
    if array.dtype in _CODES:
        return _CODES[array.dtype], array.shape, array.tobytes()
    proto = numpy_helper.from_array(array)
    return proto.data_type, array.shape, proto.raw_data


def _text(element: object) -> str:
    """What is no string that ONNX can store must not pass for the one that it prints as."""
    if _is_broken(element) or not isinstance(element, (str, bytes)):
        return f"<{type(element).__name__} {element!a}>"
    return element.decode() if isinstance(element, bytes) else str(element)


def _is_broken(element: object) -> bool:
    """Whether it has a lone surrogate, or bytes that are not UTF-8."""
    text = element.decode(errors="surrogateescape") if isinstance(element, bytes) else element
    return isinstance(text, str) and _SURROGATE.search(text) is not None


def has_broken_text(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "OUS" and any(map(_is_broken, array.ravel().tolist()))


def unpack(tensor: Tensor) -> NDArray[Any]:
    """A fresh array, as onnx.numpy_helper makes it."""
    code, shape, payload = tensor
    if code == TensorProto.STRING:
        return np.array(payload, object).reshape(shape)
    if code in NATIVE_TYPES:
        return np.frombuffer(payload, NATIVE_TYPES[code]).reshape(shape).copy()
    return np.array(
        numpy_helper.to_array(TensorProto(data_type=code, dims=shape, raw_data=payload))
    )


class Channel:
    """Messages over a socket. `waiting` is called whenever the socket's timeout passes."""

    def __init__(self, link: socket.socket) -> None:
        self.link = link
        self._buffer = bytearray()

    def send(self, message: object, waiting: Callable[[], None] = lambda: None) -> None:
        body = pickle.dumps(message, protocol=4)
        rest = memoryview(_LENGTH.pack(len(body)) + body)
        while rest:
            try:
                rest = rest[self.link.send(rest) :]
            except socket.timeout:  # noqa: UP041  (not yet TimeoutError in Python 3.9)
                waiting()

    def receive(self, waiting: Callable[[], None] = lambda: None) -> Any:
        """Raises EOFError once the other end is gone."""
        self._fill(_LENGTH.size, waiting)
        end = _LENGTH.size + _LENGTH.unpack_from(self._buffer)[0]
        self._fill(end, waiting)
        message = pickle.loads(self._buffer[_LENGTH.size : end])
        del self._buffer[:end]
        return message

    def _fill(self, size: int, waiting: Callable[[], None]) -> None:
        while len(self._buffer) < size:
            try:
                chunk = self.link.recv(2**16 if size < 2**16 else 2**20)
            except socket.timeout:  # noqa: UP041
                waiting()
                continue
            if not chunk:
                raise EOFError
            self._buffer += chunk
