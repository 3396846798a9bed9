"""Reads just outside an input. They change no result and cross no page, so they need ASan."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gpu_impl.host import HostDevice
from tests.kernels.cases import assert_matches_reference, run_in_place, slab_cases


def misaligned(array):
    """A copy whose allocation ends where it does, in the middle of a chunk."""
    memory = np.empty(array.size + 1, array.dtype)
    memory[1:] = array.ravel()
    return memory[1:].reshape(array.shape)


def run_slabs():
    device = HostDevice()
    for case in slab_cases("uint8", 512):
        output = run_in_place(device, case, list(map(misaligned, case.inputs)))
        assert_matches_reference(output, case)


@pytest.mark.thorough
def test_the_last_slab_reads_nothing_past_its_input():
    libraries = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    environment = os.environ | {
        "CXX": "g++",
        "ONNX_PARITY_HOST_FLAGS": "-fsanitize=address -O0",
        "LD_PRELOAD": ":".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    script = f"from {__name__} import run_slabs; run_slabs()"
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", script], cwd=root, env=environment, check=True)
