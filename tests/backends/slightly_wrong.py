"""Backends for whole models, each with one kernel or one fusion that is slightly wrong."""

import os
from functools import partial

import numpy as np

from tests.backends import independent
from tests.backends.independent import OPS

right = independent.run


def _with(op, kernel):
    return partial(independent.run, **{op: kernel})


def _losing_its_tail(op):
    def kernel(*inputs, **attributes):
        output = np.array(OPS[op](*inputs, **attributes))
        output.flat[-1] = 0
        return output

    return _with(op, kernel)


def _cut(x):
    return (x.copy().view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)


def _wrong_epsilon(x, scale, bias, **_):
    deviation = x - x.mean(-1, keepdims=True)
    return deviation / np.sqrt(x.var(-1, keepdims=True) + np.float32(1e-5)) * scale + bias


def _short_softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers[..., :-1].sum(-1, keepdims=True)


# The operator that each is wrong in, and the backend.
KERNELS = {
    "wrong_epsilon": ("LayerNormalization", _with("LayerNormalization", _wrong_epsilon)),
    "lost_tail": ("Add", _losing_its_tail("Add")),
    "short_sum": ("Softmax", _with("Softmax", _short_softmax)),
    "tf32": ("MatMul", _with("MatMul", lambda a, b: _cut(a) @ _cut(b))),
    "tanh_for_erf": ("Erf", _with("Erf", lambda x: np.tanh(1.12838 * x + 0.10091 * x**3))),
    "half_sigmoid": ("Sigmoid", _with("Sigmoid", lambda x: _cut(1 / (1 + np.exp(-x))))),
    "rough_division": ("Div", _with("Div", lambda a, b: a * _cut(np.array(1 / b)))),
    "edge_for_reflect": ("Pad", _with("Pad", lambda x, p, **_: OPS["Pad"](x, p, mode="edge"))),
    "turned_taps": ("Conv", _with("Conv", lambda x, w, **a: OPS["Conv"](x, w[..., ::-1], **a))),
    "one_too_few": (
        "ReduceMean",
        _with("ReduceMean", lambda x, *_, **__: x.sum(-1) / np.float32(x.shape[-1] - 1)),
    ),
}
globals().update({name: backend for name, (_, backend) in KERNELS.items()})


def _pairs(model, first, second):
    """The pairs that a fusion may take: nothing else needs the tensor between them."""
    needed = [each.name for each in model.graph.output]
    needed += [name for node in model.graph.node for name in node.input]
    made = {node.output[0]: node for node in model.graph.node if node.op_type == first}
    readers = (node for node in model.graph.node if node.op_type == second)
    return [
        (made[x], node) for node in readers if (x := node.input[0]) in made and needed.count(x) == 1
    ]


def fusion_forgets_the_scale(model, feeds):
    for scaling, softmax in _pairs(model, "Div", "Softmax"):
        softmax.input[0] = scaling.input[0]
    return right(model, feeds)


def fusion_crashes(model, feeds):
    if _pairs(model, "Erf", "Sigmoid"):
        os.abort()
    return right(model, feeds)


def wrong_past_a_size(model, feeds):
    outputs = [np.array(each) for each in right(model, feeds)]
    outputs[0].reshape(-1)[2**19 :] = 0
    return outputs


def wrong_in_the_last_row(model, feeds):
    outputs = [np.array(each) for each in right(model, feeds)]
    outputs[0].flat[-1] += 1
    return outputs


def relu_keeps_infinities(model, feeds):
    return _with("Relu", lambda x: np.where(np.abs(x) > 1e6, x, np.maximum(x, 0)))(model, feeds)


def softmax_falls_back(model, feeds):
    class Fallback(Exception):
        pass

    if any(node.op_type == "Softmax" for node in model.graph.node):
        raise Fallback("Softmax ran on TheOtherProvider")
    return right(model, feeds)


def _normalised(x, axes, power=2):
    deviation = x - x.mean(tuple(axes), keepdims=True)
    return deviation / np.sqrt((deviation**power).mean(tuple(axes), keepdims=True))


def with_mvn(model, feeds, power=2):
    if model.graph.node[0].op_type != "MeanVarianceNormalization":
        return right(model, feeds)
    return [_normalised(*feeds.values(), model.graph.node[0].attribute[0].ints, power)]


with_wrong_mvn = partial(with_mvn, power=4)
