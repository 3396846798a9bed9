"""The real WebGPU plugin. These skip without it, or without a Vulkan driver that it accepts."""

import os
import re
import sys
from contextlib import closing

import numpy as np
import pytest

from harness.bench import runtimes
from harness.bench.workloads import Tensor, Workload
from harness.errors import UsageError
from harness.target.supervisor import Supervisor
from harness.target.targets import make_target
from reference import Case
from reports.render.wording import SOFTWARE_NOTICE
from tests.support import ENVIRONMENT, execute, parity, save_case

pytestmark = pytest.mark.slow


def info_of(*options):
    with closing(Supervisor(make_target("ort-webgpu", options))) as supervisor:
        return supervisor.info


@pytest.fixture(scope="module")
def info():
    try:
        return info_of()
    except UsageError as error:
        if not re.search("cannot import|No supported adapters", str(error)):
            raise
        pytest.skip("needs the webgpu extra and a Vulkan driver")


def test_the_plugin_and_its_adapter_are_named(info):
    assert re.fullmatch(r"[\d.]+", info.provider_version) and os.path.isfile(info.provider_library)
    assert info.is_software == bool(re.search("llvmpipe|SwiftShader", info.device))


def test_only_its_own_layout_keeps_the_optimiser_on(info):
    assert info.always_rewrites and not info_of("preferredLayout=NCHW").always_rewrites


def test_the_wrap_fault_is_reproduced_in_a_bare_environment(info, tmp_path):
    if info.provider_version != "0.4.0":
        pytest.skip("the fault is that of 0.4.0")
    inputs = (np.array([1, 2], np.float32), np.array([1, -1]))
    save_case(tmp_path / "case", Case("Pad", 19, inputs, {"mode": "wrap"}))
    ran = parity(tmp_path / "out", "replay", "case", "--target", "ort-webgpu")
    (finding,) = ran.record.findings
    assert finding.actual[0].tolist() == [2, 1] and "optimisation off" not in ran.text
    assert (SOFTWARE_NOTICE in ran.text) == info.is_software

    bare = {name: value for name, value in ENVIRONMENT.items() if name not in info.environment}
    script = execute([sys.executable, ran.out / finding.path / "repro.py"], "/", environment=bare)
    assert script.status == 1 and "but got\n[array([2., 1.]" in script.text
    pasted = re.search("replay: (.*)", ran.text)[1]
    assert "still failing" in execute(["bash", "-c", pasted], tmp_path, environment=bare).text


def test_its_times_are_marked_as_including_copies(info, capsys):
    workload = Workload("Pad", "small", (Tensor((8,), "float32"),), {"mode": "edge"}, (1, 1))
    target = make_target("ort:WebGpuExecutionProvider", provider_library=info.provider_library)
    ((cell,),) = (row["runs"] for row in runtimes.run([target], [workload])["workloads"])
    assert cell["is_unbound"] and re.search(r"ms\* .*\n\* The tensors", capsys.readouterr().out)
