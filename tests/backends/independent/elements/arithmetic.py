"""Signs, and arithmetic on several tensors. Integers wrap around."""

import numpy as np

from .. import integer
from ..layout import broadcast, require
from ..neighbours import arithmetic
from ..rounding import is_float
from .style import styled


def _exact(function):
    """The kernel of a function of one number that needs no rounding."""

    def kernel(x):
        if x.dtype.kind in "iu":
            return function(x)
        (x,), style = styled(function.__name__, x)
        return style.store(function(x))

    return kernel


def _binary(function):
    def kernel(a, b):
        if a.dtype.kind in "iu":
            return arithmetic(function, a, b)
        (a, b), style = styled(function.__name__, a, b)
        return style.store(arithmetic(function, a, b))

    return kernel


def divide(a, b):
    if not is_float(a):
        return integer.divide(a, b)
    (a, b), style = styled("divide", a, b)
    return style.store(arithmetic(style.divide, a, b))


def mod(a, b, fmod=0, opset=25):
    if not is_float(a):
        return integer.mod(a, b, fmod)
    require(fmod == 1 or (fmod == 0 and opset >= 28), "floats need fmod=1 before opset 28")
    (a, b), style = styled("mod", a, b)
    return style.store(arithmetic(np.fmod if fmod else np.mod, a, b))


def _total(name, inputs):
    require(len(inputs) > 0, "there is nothing to add")
    inputs, style = styled(name, *inputs)
    shape, flat = broadcast(*inputs)
    return style.total(np.stack(flat, -1)).reshape(shape), style


def sum_(*inputs):
    total, style = _total("sum", inputs)
    return style.store(total)


def mean(*inputs):
    total, style = _total("mean", inputs)
    return style.store(style.divide(total, total.dtype.type(len(inputs))))


OPS = {
    "Abs": _exact(np.abs),
    "Neg": _exact(np.negative),
    "Sign": _exact(np.sign),
    "Sub": _binary(np.subtract),
    "Mul": _binary(np.multiply),
    "Div": divide,
    "Mod": mod,
    "Sum": sum_,
    "Mean": mean,
}
