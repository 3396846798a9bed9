"""A wrong shape or count of bytes would make a benchmark's figure wrong without failing it."""

import onnx
import pytest

from harness.bench.workloads import WORKLOADS, Tensor, Workload

H100_L2_BYTES = 50 * 2**20


def test_workloads_are_valid_distinct_and_larger_than_the_cache():
    for workload in WORKLOADS:
        onnx.checker.check_model(workload.model(), full_check=True)  # infers the output's shape
        assert workload.bytes_moved > 2 * H100_L2_BYTES, workload.name
    assert len({workload.name for workload in WORKLOADS}) == len(WORKLOADS)


@pytest.mark.parametrize(
    ("op", "tensors", "pads", "expected"),
    [
        ("Pad", [((2, 10), "float16")], (0, -3, 0, 1), 2 * (14 + 16)),
        ("BitwiseXor", [((5, 1), "int32"), ((3,), "int32")], (), 4 * (5 + 3 + 15)),
        ("GridSample", [((1, 3, 4, 4), "uint8"), ((1, 2, 5, 2), "float32")], (), 48 + 80 + 30),
        (
            "GridSample",
            [((1, 3, 8, 8), "uint8"), ((1, 1, 1, 2), "float32", "zoom")],
            (),
            12 + 8 + 3,
        ),
    ],
)
def test_bytes_moved(op, tensors, pads, expected):
    workload = Workload(op, "", tuple(Tensor(*tensor) for tensor in tensors), pads=pads)
    assert workload.bytes_moved == expected
