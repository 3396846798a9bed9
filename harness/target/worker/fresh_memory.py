"""Making every new NumPy array come from malloc, which poisons it.

NumPy keeps small buffers for reuse. An output from `np.empty` would then hold what the last run
left there, so that an element which is never written would be right now and then, as in a race.
"""

from __future__ import annotations

import ctypes
from ctypes import c_char, c_char_p, c_int, c_uint8, c_void_p, py_object

import numpy as np

# The place of PyDataMem_SetHandler in NumPy's C API, and Python's PYMEM_DOMAIN_RAW.
_SET_HANDLER, _RAW = 304, 0


class _Handler(ctypes.Structure):
    """PyDataMem_Handler. Its allocator has the layout of Python's PyMemAllocatorEx."""

    _fields_ = (("name", c_char * 127), ("version", c_uint8), ("allocator", c_void_p * 5))


_HANDLER, _CAPSULE_NAME = _Handler(b"uncached", 1), b"mem_handler"


def bypass_numpys_cache() -> None:
    python, function = ctypes.pythonapi, ctypes.PYFUNCTYPE
    get_allocator = function(None, c_int, c_void_p)(("PyMem_GetAllocator", python))
    wrap = function(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", python))
    unwrap = function(ctypes.POINTER(c_void_p), py_object, c_char_p)(
        ("PyCapsule_GetPointer", python)
    )
    get_allocator(_RAW, _HANDLER.allocator)
    api = unwrap(np.empty.__self__._ARRAY_API, None)  # type: ignore[attr-defined]
    set_handler = function(py_object, py_object)(api[_SET_HANDLER])
    set_handler(wrap(ctypes.addressof(_HANDLER), _CAPSULE_NAME, None))
