"""Other implementations of the workloads, each set up on the CuPy arrays that ours reads."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import cupy

from harness.bench.workloads import Workload

# Starts one run, and returns its output without waiting for it.
Call = Callable[[], Any]

TORCH_PAD_MODES = {"edge": "replicate", "wrap": "circular"}
TORCH_SAMPLE_MODES = {"linear": "bilinear", "nearest": "nearest", "cubic": "bicubic"}


@dataclass(frozen=True)
class Peer:
    """`prepare` returns None for a workload that the peer does not have on the GPU."""

    name: str
    version: str
    prepare: Callable[[Workload, Sequence[Any]], Call | None]


def installed_peers() -> list[Peer]:
    peers = [Peer("CuPy", cupy.__version__, _cupy)]
    if find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            peers.append(Peer("PyTorch", torch.__version__, _torch))
            peers.append(Peer("cuDNN", str(torch.backends.cudnn.version()), _cudnn))
    if find_spec("onnxruntime"):
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            onnxruntime.preload_dlls()
            peers.append(Peer("ONNX Runtime", onnxruntime.__version__, _onnxruntime))
    return peers


def _margins(workload: Workload) -> list[tuple[int, int]]:
    rank = len(workload.pads) // 2
    return list(zip(workload.pads[:rank], workload.pads[rank:], strict=True))


def _cupy(workload: Workload, arrays: Sequence[Any]) -> Call | None:
    if workload.op == "BitwiseXor":
        return lambda: cupy.bitwise_xor(*arrays)
    if workload.op == "Pad":
        margins = _margins(workload)
        crop = tuple(slice(max(-begin, 0), end if end < 0 else None) for begin, end in margins)
        widths = [(max(begin, 0), max(end, 0)) for begin, end in margins]
        return lambda: cupy.pad(arrays[0][crop], widths, workload.attributes["mode"])
    return None


def _torch(workload: Workload, arrays: Sequence[Any]) -> Call | None:
    import torch

    tensors = [torch.from_dlpack(array) for array in arrays]
    if workload.dtype == "bfloat16":
        tensors = [tensor.view(torch.bfloat16) for tensor in tensors]
    attributes = workload.attributes
    if workload.op == "BitwiseXor":
        return lambda: torch.bitwise_xor(*tensors)
    mode = str(attributes["mode"])
    if workload.op == "Pad":
        margins = _margins(workload)
        while margins[0] == (0, 0):
            del margins[0]
        pads = [pad for margin in reversed(margins) for pad in margin]
        return lambda: torch.nn.functional.pad(*tensors, pads, TORCH_PAD_MODES.get(mode, mode))

    def sample() -> Any:
        with torch.backends.cudnn.flags(enabled=False):
            return torch.nn.functional.grid_sample(
                *tensors,
                TORCH_SAMPLE_MODES[mode],
                attributes["padding_mode"],
                bool(attributes["align_corners"]),
            )

    return sample if "float" in workload.dtype.name else None


def _cudnn(workload: Workload, arrays: Sequence[Any]) -> Call | None:
    import torch

    settings = {"mode": "linear", "padding_mode": "zeros", "align_corners": 1}
    if workload.attributes != settings or arrays[0].ndim != 4 or workload.dtype.kind != "f":
        return None
    tensors = [torch.from_dlpack(array) for array in arrays]
    return lambda: torch.cudnn_grid_sampler(*tensors)


def _onnxruntime(workload: Workload, arrays: Sequence[Any]) -> Call | None:
    import onnxruntime
    from onnxruntime.capi import onnxruntime_pybind11_state as errors

    if workload.dtype == "bfloat16":  # it is bound by its NumPy type, which is that of its bits
        return None
    # Events on the default stream wait for a blocking stream, so they time this one too.
    stream = cupy.cuda.Stream(non_blocking=False)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    provider = "CUDAExecutionProvider", {"user_compute_stream": str(stream.ptr)}
    no_wait = onnxruntime.RunOptions()
    no_wait.add_run_config_entry("disable_synchronize_execution_providers", "1")
    model = workload.model()
    out = cupy.empty(workload.output_shape, workload.dtype)

    def place(array: Any) -> tuple[Any, ...]:
        return "cuda", array.device.id, array.dtype.type, list(array.shape), array.data.ptr

    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, [provider], enable_fallback=False
        )
    except (errors.Fail, errors.NotImplemented):
        return None
    binding = session.io_binding()
    for value, array in zip(model.graph.input, arrays, strict=True):
        binding.bind_input(value.name, *place(array))
    binding.bind_output("output", *place(out))

    # The session does not own its stream, so the call holds on to it.
    def call(stream: Any = stream) -> Any:
        session.run_with_iobinding(binding, no_wait)
        return out

    try:
        call()
    except RuntimeError:  # some ranks and modes are placed on the GPU, and then refused
        return None
    return call
