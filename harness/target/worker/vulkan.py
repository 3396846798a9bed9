"""Naming the Vulkan device that a library really uses."""

from __future__ import annotations

import ctypes
import os
import re
import struct
import tempfile
from collections.abc import Callable
from dataclasses import dataclass

from .runtime import CannotStart

# The variables that choose a device. Those of the first kind list files.
_FILE_LISTS = ("VK_ICD_FILENAMES", "VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES")
_SELECTORS = ("VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE", "MESA_VK_DEVICE_SELECT")
# From vulkan_core.h: values of VkStructureType and VkPhysicalDeviceType, and offsets in structures.
_APPLICATION, _INSTANCE, _PROPERTIES, _DRIVER = 0, 1, 1000059001, 1000196000
_CPU_TYPE, _VERSION_1_2 = 4, 1 << 22 | 2 << 12
_TYPE_AT, _NAME_AT, _DRIVER_INFO_AT = 32, 36, 276
_MOST_DEVICES, _ROOM = 64, 4096


@dataclass(frozen=True)
class Device:
    name: str
    driver: str
    is_software: bool


def environment() -> dict[str, str]:
    """What another process needs to get the same device, from any directory."""
    found = {name: os.environ[name] for name in _FILE_LISTS + _SELECTORS if os.environ.get(name)}
    for name in found.keys() & _FILE_LISTS:
        paths = found[name].split(":")
        found[name] = ":".join(os.path.abspath(p) if os.path.exists(p) else p for p in paths)
    return found


def loader_log(use: Callable[[], object]) -> str:
    """What Vulkan's loader says while `use` runs. Vulkan must not have been used here yet.

    It runs in a fork, since the loader cannot be made quiet again.
    """
    with tempfile.TemporaryFile() as log:
        if (child := os.fork()) == 0:
            try:
                os.environ["VK_LOADER_DEBUG"] = "layer"
                os.dup2(log.fileno(), 2)
                use()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        log.seek(0)
        return log.read().decode(errors="replace")


def used(offered: list[Device], log: str) -> list[Device]:
    """The devices that may be in use: the one in the log, or all if an old loader names none."""
    names = re.findall(r'Using "(.*)" with driver', log)[-1:]
    possible = sorted({each for each in offered if not names or each.name in names}, key=repr)
    if len({each.is_software for each in possible}) != 1:
        raise CannotStart(
            "Vulkan's loader does not say whether a GPU or software runs the shaders. It offers "
            f"{', '.join(each.name for each in offered) or 'no device'}; "
            "name one driver in VK_ICD_FILENAMES"
        )
    return possible


def devices() -> list[Device]:
    try:
        loader = ctypes.CDLL("libvulkan.so.1")
    except OSError:
        return []
    application = _structure("IPPIPII", _APPLICATION, 0, 0, 0, 0, 0, _VERSION_1_2)
    request = _structure("IPIP", _INSTANCE, 0, 0, ctypes.addressof(application))
    instance = ctypes.c_void_p()
    if loader.vkCreateInstance(request, None, ctypes.byref(instance)) != 0:
        return []
    count, handles = ctypes.c_uint32(_MOST_DEVICES), (ctypes.c_void_p * _MOST_DEVICES)()
    failed = loader.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles) < 0
    found = [] if failed else [_device(loader, each) for each in handles[: count.value]]
    loader.vkDestroyInstance(instance, None)
    return found


def _device(loader: ctypes.CDLL, handle: int | None) -> Device:
    driver = _structure("I", _DRIVER)
    properties = _structure("IP", _PROPERTIES, ctypes.addressof(driver))
    loader.vkGetPhysicalDeviceProperties2(ctypes.c_void_p(handle), properties)
    (kind,) = struct.unpack_from("I", properties, _TYPE_AT)
    return Device(_text(properties, _NAME_AT), _text(driver, _DRIVER_INFO_AT), kind == _CPU_TYPE)


def _structure(layout: str, *fields: int) -> ctypes.Array[ctypes.c_char]:
    """Its first fields, and zeros for the rest."""
    return ctypes.create_string_buffer(struct.pack(layout, *fields), _ROOM)


def _text(structure: ctypes.Array[ctypes.c_char], at: int) -> str:
    return structure.raw[at:].partition(b"\0")[0].decode(errors="replace")
