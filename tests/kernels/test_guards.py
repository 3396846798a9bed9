"""Each guard fires, shown with kernels that are wrong on purpose."""

from dataclasses import replace

import numpy as np
import pytest

from gpu_impl import guarded, sources
from gpu_impl.host import HostDevice, LaunchError
from gpu_impl.kernel import Kernel, Launch, Operator, Plan
from gpu_impl.ops import OPERATORS

# Each is a copy of four floats, as done by thread `i`.
BODIES = {
    "correct": "store(out + i, load(x + i));",
    "overrun": "store(out + i, load(x + i)); store(out + 4, 0.0f);",
    "underrun": "store(out + i, load(x + i)); store(out - 1, 0.0f);",
    "gap": "if (i != 2) store(out + i, load(x + i));",
    "gap_if_shifted": "if (u64(x) % 16 == 0) store(out + i, load(x + i));",
    "clobber": "store(out + i, load(x + i)); store(const_cast<float*>(x) + i, 0.0f);",
    "rounds_address": "store(out + i, load(reinterpret_cast<const float*>(u64(x) & ~15ull) + i));",
    "accumulates": "store(out + i, 2 * out[i] + load(x + i));",
    "stray_read": "store(out + i, load(x + i) + 0.0f * load(x + i + 1));",
    "misaligned": "store(reinterpret_cast<Chunk*>(out), load(reinterpret_cast<const Chunk*>(x)));",
}
TEMPLATE = """
struct Copy_NAME {
  static constexpr int RESIDENT = 1;
  struct Params { int size; };
  static DEVICE void run(u32, void* output, const void* input, const void*, const Params& p) {
    float* out = static_cast<float*>(output);
    const float* x = static_cast<const float*>(input);
    each_thread([&](int i) { if (i < p.size) { BODY } });
  }
};
"""
KERNELS = {name: Kernel("copies.cu", f"copy_{name}", f"Copy_{name}") for name in BODIES}
X = np.array([1, 2, 3, 4], np.float32)


@pytest.fixture
def copy(tmp_path, monkeypatch):
    structs = [TEMPLATE.replace("NAME", name).replace("BODY", BODIES[name]) for name in BODIES]
    (tmp_path / "copies.cu").write_text('#include "platform.cuh"\n' + "".join(structs))
    monkeypatch.setattr(sources, "INCLUDE_FOLDERS", (tmp_path, *sources.INCLUDE_FOLDERS))

    def run(device, name, **changes):
        launch = replace(Launch(KERNELS[name], 1, np.int32(4).tobytes()), **changes)
        operator = Operator(tuple(KERNELS.values()), 1, lambda *_: Plan((4,), launch))
        monkeypatch.setitem(OPERATORS, "Copy", operator)
        return device.run("Copy", 25, [X], {})

    return run


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("correct", None),
        ("overrun", guarded.WROTE_OUTSIDE),
        ("underrun", guarded.WROTE_OUTSIDE),
        ("gap", guarded.LEFT_UNWRITTEN),
        ("gap_if_shifted", guarded.LEFT_UNWRITTEN),
        ("clobber", guarded.CHANGED_INPUT),
        ("rounds_address", guarded.DEPENDS_ON_ALIGNMENT),
        ("accumulates", guarded.NOT_REPEATABLE),
    ],
)
def test_fault(copy, device, name, fault):
    assert copy(device, name).fault == fault


@pytest.mark.parametrize(
    ("name", "fault"),
    [("correct", None), ("gap", guarded.LEFT_UNWRITTEN), ("clobber", guarded.CHANGED_INPUT)],
)
def test_fault_without_bands(copy, device, name, fault):
    assert copy(replace(device, guards=False), name).fault == fault


def test_a_stray_read_with_no_weight_shows_as_nan(copy, device):
    assert np.isnan(copy(device, "stray_read").output).tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("misaligned", {}, "misaligned address"),
        ("correct", {"blocks": 0}, "cannot launch"),
        ("correct", {"blocks": 2**31}, "cannot launch"),
        ("correct", {"params": bytes(8)}, "parameters do not match"),
    ],
)
def test_the_host_refuses_what_a_gpu_would(copy, name, changes, message):
    with pytest.raises(LaunchError, match=message):
        copy(guarded.GuardedDevice(HostDevice()), name, **changes)


def test_an_output_that_equals_a_poison_is_no_fault(device):
    values = np.array(guarded.POISONS * 20, np.uint8)
    result = device.run("BitwiseXor", 25, [values, np.array(0, np.uint8)], {})
    assert (result.output.tolist(), result.fault) == (values.tolist(), None)
