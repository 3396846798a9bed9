"""Plugin providers, on a fake onnxruntime that records what it is asked for."""

import os
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from harness.errors import UsageError
from harness.target.supervisor import Supervisor
from harness.target.targets import make_target
from harness.target.worker import ort, ort_webgpu, vulkan
from harness.target.worker.ort_provider import Provider
from harness.target.worker.runtime import CannotStart, Request
from harness.target.worker.wire import pack

GPU, SOFTWARE = vulkan.Device("Card", "1", False), vulkan.Device("llvmpipe", "Mesa", True)


def device(provider, vendor, **options):
    hardware = SimpleNamespace(vendor=vendor, type=SimpleNamespace(name="GPU"), metadata={})
    return SimpleNamespace(
        ep_name=provider, device=hardware, ep_metadata={"version": "7.1"}, ep_options=options
    )


@pytest.fixture
def runtime(monkeypatch):
    class Session:
        def __init__(self, model, options, providers):
            self.io_binding, self.run_with_iobinding = fake.io_binding, fake.run
            self.get_outputs = lambda: [SimpleNamespace(name="y")]

        def get_providers(self):
            return ["CUDAExecutionProvider", *(each.ep_name for each in devices)]

        def get_provider_graph_assignment_info(self):
            node = SimpleNamespace(name="Relu_result", op_type="Relu")
            return [SimpleNamespace(ep_name=fake.placed_on, get_nodes=lambda: [node])]

    devices = [device("Other", "Else"), device("My", "First"), device("My", "Second")]
    devices += [device(ort_webgpu.NAME, "Intel"), device("NvMy", "NVIDIA", device_id="3")]
    fake = MagicMock(InferenceSession=Session, __version__="1.0")
    fake.get_ep_devices.return_value = devices
    fake.get_available_providers.return_value = ["CUDAExecutionProvider"]
    monkeypatch.setitem(sys.modules, "onnxruntime", fake)
    package = SimpleNamespace(get_library_path=lambda: "/found.so")
    monkeypatch.setitem(sys.modules, ort_webgpu.PACKAGE, package)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    return fake


def settings(name, *options, **fields):
    own = {"is_first": False, "scratch": None}
    return make_target(name, options, **fields).worker_settings() | own


def given(runtime):
    """The vendor of the last session's device, and its options."""
    (chosen,), options = runtime.SessionOptions().add_provider_for_devices.call_args.args
    return chosen.device.vendor, options


@pytest.mark.parametrize(("number", "vendor"), [(None, "First"), (1, "Second")])
def test_a_device_is_chosen(runtime, number, vendor):
    Provider(settings("ort:My", provider_library="my.so", provider_device=number))
    assert given(runtime) == (vendor, {})


@pytest.mark.parametrize("number", [2, -1])
def test_a_missing_device_lists_the_others(runtime, number):
    with pytest.raises(CannotStart, match=r"takes 0 \(First GPU\), 1 \(Second GPU\)$"):
        Provider(settings("ort:My", provider_library="my.so", provider_device=number))


def test_webgpu_has_defaults_that_the_user_overrides(runtime):
    register = runtime.register_execution_provider_library
    Provider(settings("ort-webgpu"))
    assert (register.call_args.args[1], given(runtime)[1]) == ("/found.so", {"preserveDevice": "1"})
    Provider(settings("ort-webgpu", "preserveDevice=0", provider_library="/own.so"))
    assert (register.call_args.args[1], given(runtime)[1]) == ("/own.so", {"preserveDevice": "0"})


def test_webgpu_says_what_it_lacks(runtime, monkeypatch):
    with pytest.raises(CannotStart, match="picks its adapter by itself"):
        Provider(settings("ort-webgpu", provider_device=0))
    monkeypatch.setitem(sys.modules, ort_webgpu.PACKAGE, None)
    with pytest.raises(CannotStart, match="install the webgpu extra"):
        Provider(settings("ort-webgpu"))


@pytest.mark.parametrize(
    ("provider", "options", "library", "place", "is_unbound"),
    [
        ("CUDAExecutionProvider", ["device_id=2"], None, ("cuda", 2), False),
        ("NvMy", [], "my.so", ("cuda", 3), False),
        ("My", ["device_id=2"], "my.so", ("cpu", 0), True),
    ],
)
def test_where_timed_tensors_are_bound(runtime, provider, options, library, place, is_unbound):
    runtime.placed_on, feeds = provider, {"x": pack(np.ones(1, np.float32))}
    started = ort.start(settings(f"ort:{provider}", *options, provider_library=library))
    reply = started.load(Request("Relu", b"", [feeds], True, timed_runs=3))(feeds)
    assert runtime.OrtValue.ortvalue_from_numpy.call_args.args[1:] == place
    assert runtime.io_binding().bind_output.call_args.args[1:] == place
    assert (len(reply.seconds), reply.is_unbound) == (3, is_unbound)


def test_a_gpu_that_is_offered_but_not_used_is_not_named():
    log = 'LAYER:   Using "llvmpipe" with driver: "/lvp.so"'
    assert vulkan.used([GPU, SOFTWARE], log) == [SOFTWARE]
    assert vulkan.used([GPU, GPU], "") == [GPU]
    with pytest.raises(CannotStart, match="Card, llvmpipe; name one driver"):
        vulkan.used([GPU, SOFTWARE], "")


def test_a_drivers_file_is_recorded_for_any_directory(tmp_path, monkeypatch):
    (tmp_path / "icd.json").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {"VK_DRIVER_FILES": "icd.json:by_name.json", "KEY": "x"})
    assert vulkan.environment() == {"VK_DRIVER_FILES": f"{tmp_path}/icd.json:by_name.json"}


def test_a_failure_to_start_shows_stderr(tmp_path):
    (tmp_path / "b.py").write_text("import os\nos.write(2, b'too old\\nat line 3\\n')\n1 / 0")
    with pytest.raises(UsageError, match=r"(?s)ZeroDivisionError.*\n  too old\n  at line 3$"):
        Supervisor(make_target(f"{tmp_path / 'b.py'}:run"))
