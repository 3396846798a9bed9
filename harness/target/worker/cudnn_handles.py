"""Handing a closed session's cuDNN handles to the next one.

Each session of the CUDA provider makes two. With many processes on a GPU, that takes far longer
than all else that a small model needs, and no option shares them. The provider sets nothing on a
handle but its stream, which is reset.
"""

from __future__ import annotations

import contextlib
import ctypes
from ctypes import POINTER, c_int, c_void_p
from typing import Any

LIBRARY = "libcudnn.so.9"
_SUCCESS = 0
_Create = ctypes.CFUNCTYPE(c_int, POINTER(c_void_p))
_Destroy = ctypes.CFUNCTYPE(c_int, c_void_p)
_SetStream = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)
# dladdr1 gives an entry of the symbol table for this flag, and the address is this far into it.
_RTLD_DL_SYMENT, _ADDRESS_OFFSET = 1, 8
# ctypes frees a function that Python no longer refers to.
_replacements: list[Any] = []


def reuse(library: str = LIBRARY) -> None:
    """Call this before the first session. Without it, sessions only take longer."""
    with contextlib.suppress(OSError):
        _replace_create_and_destroy(ctypes.CDLL(library))


def _replace_create_and_destroy(cudnn: ctypes.CDLL) -> None:
    create_new = _Create(("cudnnCreate", cudnn))
    destroy_really = _Destroy(("cudnnDestroy", cudnn))
    set_stream = _SetStream(("cudnnSetStream", cudnn))
    spare: list[int] = []

    def create(handle: Any) -> int:
        if not spare:
            return int(create_new(handle))
        handle[0] = spare.pop()
        return _SUCCESS

    def destroy(handle: int) -> int:
        if set_stream(handle, None) != _SUCCESS:
            return int(destroy_really(handle))
        spare.append(handle)
        return _SUCCESS

    _redirect(create_new, _Create(create))
    _redirect(destroy_really, _Destroy(destroy))


def _redirect(function: Any, replacement: Any) -> None:
    """Make every later lookup of a library's function find the replacement.

    The provider asks the library itself for each function, so one that was preloaded would not be
    found. The library's symbol table is changed instead, in this process's memory alone.
    """
    _replacements.append(replacement)
    old, new = (ctypes.cast(each, c_void_p).value or 0 for each in (function, replacement))
    about, symbol = (c_void_p * 4)(), c_void_p()
    ctypes.CDLL("libdl.so.2").dladdr1(c_void_p(old), about, ctypes.byref(symbol), _RTLD_DL_SYMENT)
    place = (symbol.value or 0) + _ADDRESS_OFFSET
    # The table is read-only, which holds for every way to write but this one.
    with open("/proc/self/mem", "r+b", buffering=0) as memory:
        memory.seek(place)
        relative = ctypes.c_size_t.from_buffer_copy(memory.read(ctypes.sizeof(c_void_p)))
        relative.value += new - old
        memory.seek(place)
        memory.write(relative)
