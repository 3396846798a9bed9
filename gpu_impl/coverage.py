"""Which kernels and branches a case reaches, as seen in the host build."""

from gpu_impl.guarded import GuardedDevice
from gpu_impl.host import HostDevice, marked_paths
from gpu_impl.kernel import Attributes, Inputs
from gpu_impl.ops import OPERATORS


def all_paths(op: str) -> frozenset[str]:
    """An operator's kernels, and the branches that its source marks with TOOK.

    The kernels whose names end in `index64` are reached only by huge tensors, or `wide_indices`.
    """
    kernels = OPERATORS[op].kernels
    return frozenset([*(kernel.name for kernel in kernels), *marked_paths(kernels[0].source)])


class Tracer:
    def __init__(self, *, wide_indices: bool = False) -> None:
        self._host = HostDevice()
        self._guarded = GuardedDevice(self._host, wide_indices=wide_indices)

    def paths(self, op: str, opset: int, inputs: Inputs, attributes: Attributes) -> frozenset[str]:
        """Run a case as `GuardedDevice.run` does, and return the part of `all_paths` it took."""
        self._host.take_paths()
        self._guarded.run(op, opset, inputs, attributes)
        return self._host.take_paths()
