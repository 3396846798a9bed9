import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpu_impl import sources
from gpu_impl.cache import cached_file
from gpu_impl.guarded import DeviceUnavailable, open_device
from gpu_impl.host import HostDevice
from gpu_impl.kernel import Kernel
from gpu_impl.ops import OPERATORS


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ONNX_PARITY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_file_is_built_once_for_each_set_of_ingredients(cache):
    first = cached_file("a", ["x"], lambda path: path.write_text("first"))
    again = cached_file("a", ["x"], lambda path: path.write_text("again"))
    other = cached_file("a", ["y"], lambda path: path.write_text("other"))
    assert [path.read_text() for path in (first, again, other)] == ["first", "first", "other"]
    assert set(cache.iterdir()) == {first, other}


def test_a_build_that_dies_midway_leaves_nothing_to_be_loaded(cache):
    script = (
        "import os; from gpu_impl.cache import cached_file\n"
        "cached_file('a', [], lambda path: (path.write_text('half'), os._exit(9)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert cached_file("a", [], lambda path: path.write_text("whole")).read_text() == "whole"


def test_simultaneous_builds_each_get_a_whole_file(cache):
    all_midway = threading.Barrier(4)

    def build(path):
        with path.open("a", buffering=1) as file:
            file.write("first half\n")
            all_midway.wait(timeout=60)
            file.write("second half\n")

    with ThreadPoolExecutor(4) as pool:
        texts = set(pool.map(lambda _: cached_file("a", [], build).read_text(), range(4)))
    assert texts == {"first half\nsecond half\n"}


def test_a_changed_header_or_flag_is_a_new_build(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "INCLUDE_FOLDERS", (tmp_path,))
    (tmp_path / "empty.cu").write_text('#include "entry.h"\n')
    header = '#define ENTRY(name, ...) extern "C" void name() {}\n'
    builds = []
    for edit, flags in [("", ""), ("", ""), ("// edited\n", ""), ("", "-O0")]:
        (tmp_path / "entry.h").write_text(header + edit)
        monkeypatch.setenv("ONNX_PARITY_HOST_FLAGS", flags)
        HostDevice().prepare([Kernel("empty.cu", "empty", "")])
        builds.append(len(list(cache.iterdir())))
    assert builds == [1, 1, 2, 3]


def test_a_missing_compiler_is_reported_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", str(tmp_path / "absent"))
    with pytest.raises(DeviceUnavailable, match="name a compiler in CXX"):
        open_device("host")


def test_a_compile_error_carries_the_compilers_message(cache, monkeypatch):
    monkeypatch.setenv("ONNX_PARITY_HOST_FLAGS", "-include absent-header.h")
    with pytest.raises(DeviceUnavailable, match=r"error: .*absent-header\.h"):
        open_device("host").prepare("Pad")


def test_the_host_says_that_it_is_no_gpu(host):
    assert "no GPU" in host.describe()["device"]


@pytest.mark.slow
@pytest.mark.parametrize("op", OPERATORS)
def test_every_kernel_compiles_with_nvrtc(op):
    pytest.importorskip("cuda.core")
    from gpu_impl.nvrtc import cubin

    kernels = OPERATORS[op].kernels
    with ThreadPoolExecutor() as pool:
        built = list(pool.map(lambda kernel: cubin(kernel, "sm_90"), kernels))
    for kernel, path in zip(kernels, built, strict=True):
        assert kernel.name.encode() in path.read_bytes()


@pytest.mark.parametrize("op", OPERATORS)
def test_each_source_compiles_with_nvrtc(op):
    pytest.importorskip("cuda.core")
    from gpu_impl.nvrtc import cubin

    kernel = OPERATORS[op].kernels[-1]
    assert kernel.name.encode() in cubin(kernel, "sm_90").read_bytes()
