"""The intervals, held to mpmath from both sides: they hold each correct evaluation that is tried
here, and they are as narrow as docs/floats.md says."""

import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference import Case, evaluate
from reference.dtypes import dtype_of, float_info
from reference.intervals import functions, sums
from reference.intervals.arithmetic import Arithmetic
from reference.intervals.interval import Interval

mpmath = pytest.importorskip("mpmath")
mpf = mpmath.mpf

WIDE = [np.dtype(np.float32), np.dtype(np.float64)]
seeded = settings(max_examples=80, deadline=None, derandomize=True, database=None)


@pytest.fixture(autouse=True, scope="module")
def precise():
    with mpmath.workprec(300), np.errstate(all="ignore"):
        yield


def given_as(dtype, values, low=None, high=None):
    values = np.asarray(values, dtype)
    interval = None if low is None else Interval(np.asarray(low), np.asarray(high), np.array(False))
    return Arithmetic(dtype, lambda allowance: False).given(values, interval)


def eps(dtype):
    return float(float_info(dtype).eps)


def rounded(number, dtype):
    """To nearest, in one step. The numbers here are normal."""
    with mpmath.workprec(float_info(dtype).nmant + 1):
        return +number


def holds(computed, number):
    return float(computed.interval.low) <= number <= float(computed.interval.high)


def half_width(computed):
    return float(computed.interval.high - computed.interval.low) / 2


def numbers(most=1e6):
    sizes = st.floats(1e-6, most)
    return st.builds(operator.mul, sizes, st.sampled_from([1, -1]))


# Each step with its error in epsilons, beside the rounding.
STEPS = [(operator.add, 0), (operator.sub, 0), (operator.mul, 0), (operator.truediv, 2)]


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize(("step", "epsilons"), STEPS)
@seeded
@given(numbers(), numbers())
def test_a_step_on_known_operands(dtype, step, epsilons, a, b):
    a, b = dtype.type(a), dtype.type(b)
    exact, found = step(mpf(float(a)), mpf(float(b))), step(given_as(dtype, a), given_as(dtype, b))
    for error in (-epsilons, 0, epsilons):
        assert holds(found, rounded(exact * (1 + error * mpf(eps(dtype)) * 0.999), dtype))
    doubled = 2 if dtype == np.float64 else 1
    most = (doubled * (epsilons + 0.5) + (doubled - 1)) * eps(dtype) * abs(exact)
    assert half_width(found) <= most * 1.001


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize(("step", "epsilons"), STEPS)
@seeded
@given(st.lists(numbers(), min_size=4, max_size=4), st.floats(0, 1), st.floats(0, 1))
def test_a_step_holds_whatever_its_operands_may_be(dtype, step, epsilons, ends, s, t):
    first, second = sorted(ends[:2]), sorted(ends[2:])
    found = step(given_as(dtype, first[0], *first), given_as(dtype, second[0], *second))
    a, b = (
        mpf(low) + share * (mpf(high) - low) for (low, high), share in ((first, s), (second, t))
    )
    # On two known operands, only the rounded result is certain to be allowed.
    if b and (first[0] < first[1] or second[0] < second[1]):
        assert holds(found, step(a, b)) and holds(found, rounded(step(a, b), dtype))


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize(
    ("function", "precise_one", "allowed", "inputs"),
    [
        (functions.exp, mpmath.exp, lambda x: 3 + 2 * abs(x), numbers(80)),
        (functions.sqrt, mpmath.sqrt, lambda x: 3, st.floats(1e-6, 1e6)),
        (functions.square, lambda x: x * x, lambda x: 0, numbers()),
        (functions.log, mpmath.log, lambda x: 3, st.floats(1e-6, 1e6)),
        (functions.erf, mpmath.erf, lambda x: 16, numbers(7)),
        (functions.sin, mpmath.sin, lambda x: 4, numbers()),
        (functions.cos, mpmath.cos, lambda x: 4, numbers()),
        (functions.tan, mpmath.tan, lambda x: 5, numbers()),
        (functions.asin, mpmath.asin, lambda x: 4, numbers(1)),
        (functions.acos, mpmath.acos, lambda x: 4, numbers(1)),
        (functions.atan, mpmath.atan, lambda x: 5, numbers()),
        (functions.sinh, mpmath.sinh, lambda x: 4, numbers(80)),
        (functions.cosh, mpmath.cosh, lambda x: 4, numbers(80)),
        (functions.tanh, mpmath.tanh, lambda x: 5, numbers(30)),
        (functions.asinh, mpmath.asinh, lambda x: 4, numbers()),
        (functions.acosh, mpmath.acosh, lambda x: 4, st.floats(1, 1e6)),
        (functions.atanh, mpmath.atanh, lambda x: 5, numbers(0.999)),
    ],
)
@seeded
@given(data=st.data())
def test_a_function_may_be_as_far_off_as_its_standard_says(
    dtype, function, precise_one, allowed, inputs, data
):
    x = float(dtype.type(data.draw(inputs)))
    exact, found = precise_one(mpf(x)), function(given_as(dtype, x))
    error = allowed(x) * mpf(eps(dtype))
    assert all(holds(found, rounded(exact * (1 + s * error * 0.999), dtype)) for s in (-1, 0, 1))
    doubled = 2 if dtype == np.float64 else 1
    most = doubled * (error + eps(dtype)) * abs(exact) + float(float_info(dtype).smallest_normal)
    assert half_width(found) <= most * 1.001


@pytest.mark.parametrize("name", ["sin", "cos", "tan", "acos", "cosh", "erf", "log", "atanh"])
@seeded
@given(numbers(8), st.floats(1e-9, 4), st.floats(0, 1))
def test_a_function_holds_whatever_its_operand_may_be(name, low, width, share):
    found = getattr(functions, name)(given_as(WIDE[1], low, low, low + width))
    exact = getattr(mpmath, name)(mpf(low) + share * (mpf(low + width) - low))
    assert holds(found, exact) if isinstance(exact, mpf) else found.interval.may_be_nan


@pytest.mark.parametrize("dtype", WIDE)
@seeded
@given(st.lists(numbers(30), min_size=1, max_size=5), st.randoms(use_true_random=False))
def test_a_product_in_any_order(dtype, factors, order):
    x = np.array(factors, dtype)
    found, product = sums.product(given_as(dtype, x), [0]).moved(np.squeeze), mpf(1)
    for each in order.sample(x.tolist(), len(x)):
        product = rounded(product * each, dtype)
    assert holds(found, product) and half_width(found) <= (len(x) + 2) * eps(dtype) * abs(product)


def added(terms, dtype, order, rounding="n"):
    """Pairs of partial sums are added in the drawn order, each with one rounding."""
    partial, bits = list(terms), float_info(dtype).nmant + 1
    while len(partial) > 1:
        a, b = (partial.pop(order.randrange(len(partial))) for _ in range(2))
        partial.append(mpmath.fadd(a, b, prec=bits, rounding=rounding))
    return partial[0]


def reach(terms):
    return max(sum(x for x in terms if x > 0), -sum(x for x in terms if x < 0))


@pytest.mark.parametrize("dtype", WIDE)
@seeded
@given(st.lists(numbers(), min_size=1, max_size=40), st.randoms(use_true_random=False))
def test_a_sum_in_any_order(dtype, terms, order):
    x = np.array(terms, dtype)
    terms, found = list(map(mpf, x.tolist())), sums.total(given_as(dtype, x), [0]).moved(np.squeeze)
    assert holds(found, sum(terms)) and holds(found, added(terms, dtype, order))
    doubled = 2 if dtype == np.float64 else 1
    assert half_width(found) <= doubled * (len(x) + doubled) * eps(dtype) / 2 * reach(terms)


@pytest.mark.parametrize("dtype", WIDE)
@seeded
@given(
    st.lists(st.tuples(numbers(), numbers()), min_size=1, max_size=40),
    st.randoms(use_true_random=False),
    st.sampled_from("nd"),
    st.booleans(),
)
def test_a_dot_product_in_any_order_rounded_or_truncated(dtype, pairs, order, rounding, is_fused):
    a, b = np.array(pairs, dtype).T
    found = sums.dot(np.matmul, len(a), given_as(dtype, a), given_as(dtype, b))
    products = [mpf(x) * y for x, y in zip(a.tolist(), b.tolist(), strict=True)]
    terms = products if is_fused else [rounded(each, dtype) for each in products]
    assert holds(found, sum(products)) and holds(found, added(terms, dtype, order, rounding))
    size, doubled = sum(map(abs, products)), 2 if dtype == np.float64 else 1
    most = size + (2 * len(a) + 2) * reach(products)
    assert half_width(found) <= doubled * eps(dtype) / 2 * most * 1.001


@pytest.mark.parametrize(
    ("step", "a", "b", "right", "wrong"),
    [
        (operator.add, 3e38, 3e38, [np.inf], [3.4e38, np.nan]),
        (operator.add, np.inf, -np.inf, [np.nan], [0, np.inf]),
        (operator.mul, 0, np.inf, [np.nan], [0, np.inf]),
        (operator.add, 1e-40, 1e-40, [2e-40, 1e-40, 0, -0.0], [2e-38]),
        (operator.add, 1, 2**-24, [1], [1 + 2**-23]),
        (operator.truediv, 1, 0, [np.inf, 0, np.nan], []),
    ],
)
def test_the_ends_of_float32(step, a, b, right, wrong):
    found = step(given_as(WIDE[0], a), given_as(WIDE[0], b)).interval
    assert found.contains(np.array(right, np.float32)).all()
    assert not found.contains(np.array(wrong, np.float32)).any()


def normalized(x, scale, bias):
    mean = sum(x) / len(x)
    deviation = mpmath.sqrt(
        sum((each - mean) ** 2 for each in x) / len(x) + float(np.float32(1e-5))
    )
    return (x - mean) / deviation * scale + bias


def shares(x):
    powers = np.array(list(map(mpmath.exp, x)))
    return powers / sum(powers)


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize(
    ("op", "formula", "shapes", "ulps"),
    [
        ("Exp", np.vectorize(mpmath.exp), [64], 8),
        ("LayerNormalization", normalized, [64, 64, 64], 50),
        ("Softmax", shares, [64], 75),
        ("MatMul", np.dot, [64, (64, 64)], 420),
    ],
)
def test_an_operator_holds_its_exact_result_and_is_narrow(name, op, formula, shapes, ulps):
    """`ulps` bounds the median half-width in float32, which float64 doubles."""
    dtype, rng, widths = dtype_of(name), np.random.default_rng(0), []
    attributes = {"stash_type": 11} if (op, name) == ("LayerNormalization", "float64") else {}
    for _ in range(5):
        inputs = tuple(rng.standard_normal(shape).astype(dtype) for shape in shapes)
        interval = evaluate(Case(op, 22, inputs, attributes)).tolerance.interval(0).moved(np.ravel)
        exact = formula(*(np.vectorize(mpf)(each.astype(np.float64)) for each in inputs))
        assert interval.contains(exact.astype(np.float64)).all()
        ulp = np.ldexp(eps(dtype) / 2, np.frexp(exact.astype(np.float64))[1])
        widths += list((interval.high - interval.low) / 2 / ulp)
    assert np.median(widths) <= {2: 0.8, 4: ulps, 8: 2 * ulps}[dtype.itemsize]
