"""What makes a GPU provider's sessions and restarts cheap, as far as it shows without a GPU."""

from contextlib import closing
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from harness.target import supervisor as supervising
from harness.target.targets import Target, make_target
from harness.target.worker import ort, ort_cuda
from harness.target.worker.ort_provider import Provider
from harness.verdict.result import Batch
from reference import Case, to_model
from reference.cells import usual_cell
from reference.registry import COVERED, DEFAULT_OPERATORS, GROUPS
from strategies.graphs.templates import WINDOW_OPS
from strategies.ops import RECIPES

MISSING = "NOT_IMPLEMENTED : cuDNN is unavailable or disabled for CUDA Execution Provider"


def test_cudnn_stays_on_for_the_operators_that_use_it():
    models = {op: Batch([RECIPES[op].plainest(usual_cell(op))]).runs[0].model for op in COVERED}
    using = {op for op, each in models.items() if ort_cuda.may_use_cudnn(each.SerializeToString())}
    reductions = {"ReduceSum", "ReduceMin", "ReduceMax", "ArgMin", "ArgMax"}
    assert using >= {*reductions, *GROUPS["normalization"], "Softmax", "Conv", "Einsum"}
    assert using.isdisjoint([*DEFAULT_OPERATORS, *GROUPS["movement"], *GROUPS["math"]])
    assert all(ort_cuda.may_use_cudnn(op.encode()) for op in WINDOW_OPS)


@pytest.mark.parametrize("op", COVERED)
def test_cudnn_stays_on_where_a_function_body_uses_it(op):
    """The provider expands a node for which it has no kernel."""
    model = to_model(RECIPES[op].plainest(usual_cell(op)))[0]
    (node,), found = model.graph.node, onnx.defs.get_schema(op, model.opset_import[0].version)
    types = [each.type.SerializeToString() for each in model.graph.input]
    body = found.function_body.SerializeToString() if found.has_function else b""
    if found.has_context_dependent_function:
        body = found.get_context_dependent_function(node.SerializeToString(), types)
    steps = {each.op_type for each in onnx.FunctionProto.FromString(body).node}
    if any(ort_cuda.may_use_cudnn(each.encode()) for each in steps):
        assert ort_cuda.may_use_cudnn(op.encode())


def test_the_users_option_holds():
    def options(given, model, wrapped=False):
        own = {"name": ort_cuda.NAME, "device": None, "settings": {"wrapped": wrapped}}
        return Provider._for(SimpleNamespace(spares_cudnn=True, options=given, **own), model)

    assert (options({}, b"Pad"), options({}, b"Pad Conv")) == ({"enable_cudnn": "0"}, {})
    assert options({"enable_cudnn": "1"}, b"Pad") == {"enable_cudnn": "1"}
    assert options({}, b"Conv", wrapped=True).keys() == {"gpu_external_alloc", "gpu_external_free"}


@pytest.mark.parametrize("message", [MISSING, "another error"])
def test_a_kernel_that_misses_cudnn_gets_it(message):
    provider = SimpleNamespace(spares_cudnn=True)

    def load(request):
        has_cudnn = not provider.spares_cudnn

        def run(feeds):
            if not has_cudnn:
                raise RuntimeError(message)
            return "reply"

        return run

    run = ort._Runner.load(SimpleNamespace(provider=provider, _load=load), None)
    if message == MISSING:
        assert run({}) == "reply"
    else:
        with pytest.raises(RuntimeError, match=message):
            run({})


def test_which_targets_share_a_gpu():
    names = ["ort-cuda", "ort-webgpu", "ort:Mine", "ort-cpu", "ort:CPUExecutionProvider", "host"]
    assert [Target(each).is_gpu_provider for each in names] == [True] * 3 + [False] * 3


def test_a_spare_worker_takes_over_after_a_restart(monkeypatch):
    monkeypatch.setattr(supervising, "_SLOW_START", 0)
    runs = Batch([Case("BitwiseXor", 18, (np.ones(1, np.int8),) * 2)]).runs
    with closing(supervising.Supervisor(make_target("onnx-reference"))) as supervisor:
        process, spares = supervisor._process, []
        for _ in range(3):
            supervisor.restart()
            assert supervisor.run("BitwiseXor", runs)[0].outputs[0].tolist() == [0]
            assert not spares or process._child == spares[-1]
            spares.append(process._spare[0])
