"""ONNX Runtime, with proof of where each node ran."""

from __future__ import annotations

import ctypes
import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import onnx
from onnx import TensorProto

from .ort_provider import CPU, Provider
from .runtime import (
    CHANGED_INPUT,
    NO_SUBJECT,
    Fallback,
    Feeds,
    Reply,
    Request,
    Runtime,
    run_on_arrays,
    timed,
)
from .wire import NATIVE_TYPES, Tensor, pack, unpack

PRELOAD = ("onnxruntime",)
_LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_NUMPY_LACKS = re.compile(r"bfloat16|float[48]|int[24]")
# The second is for a combination of types, and the third for a node that every provider declines.
_NO_KERNEL = re.compile(
    "Could not find an implementation|Failed to find kernel for|Provider type for .* is not set"
)
_TRANSFERS = {"MemcpyFromHost", "MemcpyToHost"}
_COPIES = {*_TRANSFERS, "Cast"}
# A thread pool costs more than a small case does, but a large one should meet the parallel paths.
_PARALLEL_BYTES = 2**15

# Each node's name, operator and provider.
Placement = list[tuple[str, str, str]]


def start(settings: dict[str, Any]) -> Runtime:
    provider = Provider(settings)
    # Only the first worker is asked, since naming a GPU takes a while.
    description = provider.description() if settings["is_first"] else {}
    runner = _Runner(provider, settings)
    questions = {"gaps": runner.gaps, "rewrites": runner.rewrites}
    return Runtime(description, runner.load, questions=questions)


class _Runner:
    def __init__(self, provider: Provider, settings: dict[str, Any]) -> None:
        self.provider, self.ort, self.settings = provider, provider.ort, settings
        self.placed_late: set[tuple[object, ...]] = set()
        self.records_assignment = hasattr(
            self.ort.InferenceSession, "get_provider_graph_assignment_info"
        )

    def _session(self, request: Request, profile: str | None = None) -> Any:
        return self.provider.session(request.file or request.model, self._options(request, profile))

    def _options(self, request: Request, profile: str | None = None) -> Any:
        options = self.ort.SessionOptions()
        options.log_severity_level = 4
        sizes = [len(tensor[2]) for tensor in request.feeds[0].values()]
        size = max(sizes, default=0) if request.subjects else sum(sizes)
        if not (request.timed_runs or request.places or request.file):
            options.intra_op_num_threads = 1 if size < _PARALLEL_BYTES else 3
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        level = _LEVELS[self.settings["optimization"] if request.optimise else "none"]
        options.graph_optimization_level = getattr(self.ort.GraphOptimizationLevel, level)
        # An arena hides overruns from a memory checker, and may double what a huge tensor takes.
        if self.settings["wrapped"] or request.places:
            options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        if profile:
            options.enable_profiling, options.profile_file_prefix = True, profile
        elif self.records_assignment:
            options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        return options

    def gaps(self, request: Request) -> dict[str, str]:
        if not self.records_assignment:
            return {}
        try:
            placement = _assigned(self.provider.partitioned(request.model, self._options(request)))
        except Exception:  # Each member meets the error again, alone.
            return {}
        names = tuple(name for name, _ in request.subjects)
        # A node that was renamed could be any member's.
        if any(op not in _COPIES and not name.startswith(names) for name, op, _ in placement):
            return {}
        where = {name: _providers(placement, name, op) for name, op in request.subjects}
        return {
            name: "fallback" if providers else "unsupported"
            for name, providers in where.items()
            if self.provider.name not in providers
        }

    def rewrites(self, request: Request) -> bool | None:
        """This takes a session of its own, since one that saves its model keeps more in memory."""
        options = self._options(request)
        options.optimized_model_filepath = os.path.join(self.settings["scratch"], "optimised.onnx")
        try:
            self.provider.session(request.model, options)
        except Exception:  # Compiled nodes cannot be saved.
            return None
        written = onnx.load_model_from_string(request.model)
        optimised = onnx.load(options.optimized_model_filepath)
        return bool(_operators(written.graph) - _operators(optimised.graph))

    def load(self, request: Request) -> Callable[[Feeds], Reply]:
        kind = (request.op, *(code for code, _, _ in list(request.feeds[0].values())[:1]))
        try:
            if request.op == NO_SUBJECT:
                return partial(self._run, request, self._session(request))
            if not self.records_assignment or (kind in self.placed_late and not request.subjects):
                return self._load_profiled(request)
            session = self._session(request)
        except Exception as error:
            if _NO_KERNEL.search(str(error)):
                raise NotImplementedError(str(error)) from error
            raise
        placement = _assigned(session)
        if request.subjects:
            if not all(_providers(placement, *each) for each in request.subjects):
                return self._load_profiled(request)
        elif all(op != _type(request.op) for _, op, _ in placement):
            # Folded, fused, or placed late, as a float16 node between inserted Casts is.
            if kind[1:] in ((TensorProto.FLOAT16,), (TensorProto.BFLOAT16,)):
                self.placed_late.add(kind)
            return self._load_profiled(request)
        self._is_rewritten(request, placement)
        if request.timed_runs:
            return lambda feeds: self._time(request, session, feeds)
        return lambda feeds: self._run(request, session, feeds)

    def _load_profiled(self, request: Request) -> Callable[[Feeds], Reply]:
        folder = tempfile.TemporaryDirectory(dir=self.settings["scratch"])
        session = self._session(request, os.path.join(folder.name, "profile"))
        placement: list[Placement] = []

        def run(feeds: Feeds) -> Reply:
            reply = self._run(replace(request, timed_runs=0), session, feeds)
            if not placement:
                with folder, open(session.end_profiling()) as file:
                    placement.append(_profiled(json.load(file)))
            reply = replace(reply, rewritten=self._is_rewritten(request, placement[0]))
            return self._time(request, session, feeds) if request.timed_runs else reply

        return run

    def _is_rewritten(self, request: Request, placement: Placement) -> bool:
        """Raises Fallback if the node, or what it became, is on another provider."""
        if request.subjects:
            ours = {self.provider.name}
            # A node that is gone is left to a run of its own, which can tell what became of it.
            if absent := [n for n, op in request.subjects if _providers(placement, n, op) != ours]:
                raise Fallback(f"not on the device: {' '.join(absent)}")
            return False
        # A neighbour may be of the same operator. The optimiser may also have renamed the node.
        own = {provider for name, _, provider in placement if name == f"{request.op}_result"}
        own = own or {provider for _, op, provider in placement if op == _type(request.op)}
        # The runtime puts Casts around a kernel, but those of a function's body are its work.
        copies = _TRANSFERS if _is_a_function(request.op) else _COPIES
        rest = {provider for _, op, provider in placement if op not in copies}
        elsewhere = (own or rest or {CPU}) - {self.provider.name}
        if elsewhere:
            raise Fallback(f"{request.op} ran on {', '.join(sorted(elsewhere))}")
        if own:
            return False
        # A compiling provider runs even a lone node under a name of its own, and a function runs
        # as its body.
        nodes = onnx.load_model_from_string(request.model).graph.node
        is_lone = sum(node.op_type != "Constant" for node in nodes) == 1
        others = [op for _, op, _ in placement if op not in copies]
        is_compiled = not all(map(onnx.defs.has, others))
        return not (is_lone and others and (is_compiled or _is_a_function(request.op)))

    def _time(self, request: Request, session: Any, feeds: Feeds) -> Reply:
        """Inputs and output stay on the device, or the copies would be all that is timed.

        Only with CUDA can Python bind them there and wait for the result, so others are marked.
        """
        provider = self.provider
        device = ("cuda", provider.cuda_device_id) if provider.is_nvidia else ("cpu", 0)
        binding = session.io_binding()
        for name, tensor in feeds.items():
            value = self.ort.OrtValue.ortvalue_from_numpy(unpack(tensor), *device)
            binding.bind_ortvalue_input(name, value)
        binding.bind_output(session.get_outputs()[0].name, *device)
        reply = timed(request.timed_runs, lambda: session.run_with_iobinding(binding))
        return replace(reply, is_unbound=not provider.is_nvidia and provider.name != CPU)

    def _run(self, request: Request, session: Any, feeds: Feeds) -> Reply:
        is_native = not any(_NUMPY_LACKS.search(each.type) for each in session.get_outputs())
        if (
            feeds
            and is_native
            and all(code <= TensorProto.COMPLEX128 for code, *_ in feeds.values())
        ):
            return run_on_arrays(request, feeds, lambda arrays: session.run(None, arrays))
        values = {name: self._value(tensor) for name, tensor in feeds.items()}
        outputs = tuple(map(_packed, session.run_with_ort_values(None, values)))
        is_intact = all(_packed(values[name]) == tensor for name, tensor in feeds.items())
        return Reply(outputs, "" if is_intact else CHANGED_INPUT)

    def _value(self, tensor: Tensor) -> Any:
        code, shape, payload = tensor
        if code in NATIVE_TYPES:
            return self.ort.OrtValue.ortvalue_from_numpy(unpack(tensor))
        if code == TensorProto.STRING:
            raise NotImplementedError(
                "the Python API cannot pass strings beside a type that NumPy lacks"
            )
        _require_raw_tensors(self.ort.OrtValue)
        value = self.ort.OrtValue.ortvalue_from_shape_and_type(list(shape), code)
        ctypes.memmove(value.data_ptr(), payload, len(payload))
        return value


def _assigned(session: Any) -> Placement:
    parts = session.get_provider_graph_assignment_info()
    return [(node.name, node.op_type, part.ep_name) for part in parts for node in part.get_nodes()]


def _operators(graph: onnx.GraphProto) -> Counter[tuple[str, str]]:
    """Those in its branches too. A Constant only becomes an initializer."""
    own = Counter((node.domain, node.op_type) for node in graph.node if node.op_type != "Constant")
    branches = (each.g for node in graph.node for each in node.attribute if each.HasField("g"))
    return sum(map(_operators, branches), own)


def _is_a_function(op: str) -> bool:
    """Without a kernel for such an operator, ONNX Runtime runs the nodes of its body."""
    schema = onnx.defs.get_schema(op) if onnx.defs.has(op) else None
    return bool(schema and (schema.has_function or schema.has_context_dependent_function))  # type: ignore[attr-defined]


def _providers(placement: Placement, name: str, op: str) -> set[str]:
    """Where a node was placed. A change of layout adds to its name."""
    return {where for own, kind, where in placement if kind == _type(op) and own.startswith(name)}


def _type(op: str) -> str:
    """A placement does not name the operator's domain."""
    return op.rpartition(".")[2]


def _require_raw_tensors(ort_value: type) -> None:
    if not hasattr(ort_value, "tensor_size_in_bytes"):
        raise NotImplementedError("this release's Python API cannot pass a type that NumPy lacks")


def _packed(value: Any) -> Tensor:
    if value.element_type() <= TensorProto.COMPLEX128:
        return pack(value.numpy())
    _require_raw_tensors(type(value))
    payload = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return value.element_type(), tuple(value.shape()), payload


def _profiled(events: list[dict[str, Any]]) -> Placement:
    nodes = [(e["name"], e["args"]) for e in events if "provider" in e.get("args", {})]
    return [(name.removesuffix("_kernel_time"), a["op_name"], a["provider"]) for name, a in nodes]
