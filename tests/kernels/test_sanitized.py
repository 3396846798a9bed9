"""Reads just outside an input. They change no result and cross no page, so they need ASan."""

import os
import subprocess
import sys

import numpy as np
import pytest

from gpu_impl.host import HostDevice
from tests.kernels.cases import assert_matches_reference, run_in_place, slab_cases
from tests.support import ROOT, asan_preload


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
    environment = os.environ | {
        "CXX": "g++",
        "ONNX_PARITY_HOST_FLAGS": "-fsanitize=address -O0",
        "LD_PRELOAD": asan_preload("g++"),
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    script = f"from {__name__} import run_slabs; run_slabs()"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, check=True)
