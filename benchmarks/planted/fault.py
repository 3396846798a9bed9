"""A planted fault, and the two decorators that make one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx
from onnx import helper, parser

from tests.backends import independent

_OPSET = 24


@dataclass(frozen=True)
class Fault:
    """`witness` builds a defined case, as a model and its feeds, on which `run` is wrong.

    `past` holds the feeds of any runs of that model that must come first.
    """

    name: str
    module: str
    op: str
    run: Callable
    witness: Callable
    past: tuple[dict, ...] = ()
    is_rewrite: bool = False

    @property
    def target(self):
        return f"{self.module}:{self.name}"

    def __call__(self, model, feeds):
        return self.run(model, feeds)


def _named(inputs):
    return {f"x{n}": np.asarray(each) for n, each in enumerate(inputs) if each is not None}


def kernel(op, *inputs, outputs=1, past=(), **attributes):
    """The decorated function stands in for `op`. The other arguments are its witness."""

    def witness():
        feeds = _named(inputs)
        names = ["" if each is None else f"x{n}" for n, each in enumerate(inputs)]
        node = helper.make_node(op, names, [f"y{n}" for n in range(outputs)], **attributes)
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output]
        graph = helper.make_graph([node], op, declared, results)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)]), feeds

    def decorate(function):
        run = partial(independent.run, **{op: function})
        earlier = (_named(past),) if past else ()
        return Fault(function.__name__, function.__module__, op, run, witness, earlier)

    return decorate


def rewrite(op, graph):
    """The decorated function edits a model before it runs. `graph` is its witness, as ONNX text."""

    def witness():
        model = parser.parse_model(f'<ir_version: 10, opset_import: ["": {_OPSET}]> g {graph}')
        feeds = {}
        for each in model.graph.input:
            tensor = each.type.tensor_type
            shape = [dim.dim_value for dim in tensor.shape.dim]
            feeds[each.name] = ramp(*shape, dtype=helper.tensor_dtype_to_np_dtype(tensor.elem_type))
        return model, feeds

    def decorate(function):
        def run(model, feeds):
            edited = onnx.ModelProto()
            edited.CopyFrom(model)
            function(edited)
            return independent.run(edited, feeds)

        return Fault(function.__name__, function.__module__, op, run, witness, is_rewrite=True)

    return decorate


def ramp(*shape, dtype=np.int32):
    """1, 2, 3 and so on, so that every element shows where it came from."""
    return np.arange(1, 1 + np.prod(shape, dtype=int)).astype(dtype).reshape(shape)
