"""Identities of algebra, and nodes that do nothing."""

from collections.abc import Callable

import numpy as np

from reference.dtypes import is_float, onnx_code
from strategies.graphs.nodes import NUMBERS
from strategies.patterns.parts import ARITHMETIC
from strategies.patterns.sketch import Sketch, pattern

_NO_OPS: dict[str, Callable[[Sketch, str, list[int]], str]] = {
    "Identity": lambda g, x, shape: g("Identity", x),
    "Cast": lambda g, x, shape: g("Cast", x, to=onnx_code(g.dtype)),
    "Reshape": lambda g, x, shape: g("Reshape", x, g.pick(shape, [0] * len(shape))),
    "Flatten": lambda g, x, shape: g("Flatten", x, axis=1),
    "Transpose": lambda g, x, shape: g("Transpose", x, perm=list(range(len(shape)))),
    "Expand": lambda g, x, shape: g("Expand", x, g.pick(shape, [1] * len(shape), [1])),
    "Tile": lambda g, x, shape: g("Tile", x, [1] * len(shape)),
    "Pad": lambda g, x, shape: g("Pad", x, [0] * 2 * len(shape)),
    "Slice": lambda g, x, shape: g("Slice", x, [0], [g.pick(shape[-1], 2**63 - 1)], [-1], [1]),
    "Concat": lambda g, x, shape: g("Concat", x, axis=g.axis(x)),
    "Split": lambda g, x, shape: g("Split", x, shape[:1]),
    "Sum": lambda g, x, shape: g("Sum", x),
    "Gather": lambda g, x, shape: g("Gather", x, range(shape[-1]), axis=-1),
    "ScatterND": lambda g, x, shape: g("ScatterND", g.fed(*shape), np.arange(shape[0])[:, None], x),
    "Where": lambda g, x, shape: g("Where", np.array(True), x, g.fed(*shape)),
    "Resize": lambda g, x, shape: g("Resize", x, None, np.ones(len(shape), np.float32)),
    "MaxPool": lambda g, x, shape: g("MaxPool", x, kernel_shape=[1] * (len(shape) - 2)),
    "ReduceSum": lambda g, x, shape: g("ReduceSum", g("Unsqueeze", x, [0]), [0], keepdims=0),
}
# The second undoes or repeats the first, at least on some values, or the two have a name together.
_PAIRS = (
    *(
        (op, op)
        for op in ("Neg", "Abs", "Relu", "Reciprocal", "Round", "Sign", "Not", "BitwiseNot")
    ),
    *(("Neg", "Abs"), ("Abs", "Neg"), ("Abs", "Relu"), ("Relu", "Abs"), ("Exp", "Log")),
    *(("Log", "Exp"), ("Floor", "Ceil"), ("Ceil", "Floor"), ("Tanh", "Atanh"), ("Softmax", "Log")),
    *(("Sigmoid", "Log"), ("Sqrt", "Reciprocal"), ("Exp", "Reciprocal")),
)
_MONOTONE = "Exp Sigmoid Tanh Relu Neg Floor Softmax LogSoftmax"
_COMPARISONS = "Less Greater LessOrEqual GreaterOrEqual Equal"


@pattern(" ".join(_NO_OPS), NUMBERS)
def node_that_does_nothing(g: Sketch) -> None:
    x = g.data()
    _NO_OPS[g.one_of(" ".join(_NO_OPS))](g, x, g.shape(x))


@pattern(f"{ARITHMETIC} Pow Mod", NUMBERS)
def zero_or_one(g: Sketch) -> None:
    x, op = g.data(), g.one_of(f"{ARITHMETIC} {ARITHMETIC} Pow Mod")
    neutral = 0 if op in ("Add", "Sub") else 1
    number = g.pick(neutral, neutral, neutral, 1 - neutral, 2)
    shape = g.pick([], [], [1], g.shape(x))
    operands = g.pick([x, np.full(shape, number, g.dtype)], [x, number], [x, number], [x, x])
    g(op, *operands, fmod=1 if op == "Mod" and is_float(g.dtype) else None)


@pattern(ARITHMETIC, NUMBERS)
def constants_in_a_row(g: Sketch) -> None:
    x = g.data()
    for _ in range(g.pick(2, 2, 3)):
        x = g.either_way(g.one_of(ARITHMETIC), x, g.weights(*g.pick([], [], g.shape(x)[-1:])))


@pattern(f"{ARITHMETIC} Reciprocal Neg Pow Sqrt", NUMBERS)
def inverse_operand(g: Sketch) -> None:
    """A product with a reciprocal is a quotient, and a sum with an opposite a difference."""
    x, op = g.data(), g.one_of("Div Div Reciprocal Neg Pow Sqrt")
    if op == "Sqrt":
        inverse = g("Div", 1, g("Sqrt", g("Abs", x)))
    else:
        inverse = g(op, 1, x) if op == "Div" else g(op, x, -1 if op == "Pow" else None)
    then = g.one_of("Add Sub" if op == "Neg" else "Mul Mul Mul Div")
    g.either_way(then, inverse, g.fed(*g.shape(x)))


@pattern("Pow Sqrt Mul", NUMBERS)
def powers(g: Sketch) -> None:
    x = g.data()
    for _ in range(g.pick(1, 2)):
        op = g.one_of("Pow Pow Sqrt Mul")
        x = g(op, x, *{"Pow": [g.pick(2, 2, 3, 0.5, -2)], "Mul": [x]}.get(op, []))


@pattern(" ".join(op for pair in _PAIRS for op in pair), NUMBERS)
def functions_that_cancel(g: Sketch) -> None:
    first, second = g.choices.pick([pair for pair in _PAIRS if g.cell.op in pair])
    values = g.values(g.lengths(1, 2, 3))
    values = {"Not": values > 1, "Log": np.abs(values), "Sqrt": np.abs(values)}.get(first, values)
    g(second, g(first, g.leaf(values, "feed")))


@pattern(f"{_MONOTONE} ArgMax ArgMin ReduceMax ReduceMin MaxPool")
def function_before_a_maximum(g: Sketch) -> None:
    x, op = g(g.one_of(_MONOTONE), g.data(3)), g.one_of("ArgMax ArgMin ReduceMax ReduceMin MaxPool")
    if op == "MaxPool":
        g(op, x, kernel_shape=[min(2, g.shape(x)[2])])
    elif op.startswith("Arg"):
        g(op, x, axis=g.axis(x))
    else:
        g(op, x, [g.axis(x)])


@pattern(f"Where Not And Or {_COMPARISONS}", NUMBERS)
def negated_condition(g: Sketch) -> None:
    a = g.data()
    b = g.fed(*g.shape(a))
    condition = g(g.one_of(_COMPARISONS), a, g.pick(b, 0))
    if g.wants("Not"):
        condition = g("Not", condition)
    if g.cell.op in ("And", "Or"):
        condition = g(g.cell.op, condition, np.array(g.pick(True, False)))
    for _ in range(g.pick(1, 1, 2)):
        g("Where", condition, a, g.pick(b, 0))
