"""What the strategies draw. A class of input that goes missing fails here."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, seed, settings

import strategies
from reference import evaluate
from reference.case import OPSETS, fingerprint
from reference.cells import cell_of, cells
from reference.dtypes import dtype_of, float_info, integer_range
from reference.operators import OPERATORS, mode_of
from reference.ops.grid_sample.rule import sampler_of
from reference.ops.grid_sample.sampling import points_of
from strategies import coverage, matrix
from strategies.generic.traits import rank_of
from strategies.ops.pad_edits import extents_of
from strategies.steering import Steering
from tests.sampling import sample

COUNT = 3000


@pytest.fixture(scope="module")
def drawn():
    return {op: [(case, evaluate(case)) for case in sample(op, COUNT)] for op in OPERATORS}


def defined(drawn, op):
    return [case for case, answer in drawn[op] if answer.kind == "defined"]


def check_common(drawn, op):
    cases = defined(drawn, op)
    kinds = Counter(answer.kind for _, answer in drawn[op])
    assert kinds["defined"] > 0.7 * COUNT
    assert kinds["invalid"] > 0.02 * COUNT
    assert op == "BitwiseXor" or kinds["unspecified"] > 0.03 * COUNT
    assert {case.opset for case in cases} == set(OPSETS)
    assert {case.type for case in cases} == {cell.type for cell in cells(op)}
    lowest = 3 if op == "GridSample" else 0
    assert {rank_of(case) for case, _ in drawn[op]} >= set(range(lowest, 9))
    lengths = {n for case in cases for _, array in case.given() for n in array.shape}
    assert lengths >= {0, 1} | {
        width + step for width in (4, 8, 16, 32, 128, 256) for step in (-1, 0, 1)
    }
    assert max(lengths) > 65_536
    assert {(c.source(1), c.symbolic) for c in cases} == {
        (source, symbolic) for source in ("feed", "initializer", "constant") for symbolic in (0, 1)
    }
    wide = [x for c in cases if (x := c.tensor(0)).itemsize == 4 and 4 <= x.size < 1000]
    assert np.mean([len(np.unique(x.view(np.uint32))) / x.size for x in wide]) > 0.9


def check_integer_boundaries(cases, name):
    seen = {n for c in cases if c.type == name for n in c.tensor(0).ravel()[:3000].tolist()}
    low, high = integer_range(dtype_of(name))
    assert {low, high} <= seen
    for power in (24, 31, 32, 53):
        assert 2**power > high or seen & {2**power - 1, 2**power, 2**power + 1}
    assert high < 2**32 or any(n and n % 2**32 == 0 and n > 2**32 for n in seen)


def check_pad(drawn):
    cases = defined(drawn, "Pad")
    for mode in ("constant", "reflect", "edge", "wrap"):
        axes = [
            e
            for c, a in drawn["Pad"]
            if mode_of(c) == mode and a.kind != "invalid"
            for e in extents_of(c)
        ]
        assert any(e.begin < 0 < e.end for e in axes) and any(e.end < 0 < e.begin for e in axes)
        assert any(e.growth > e.length > 1 for e in axes)
        assert any(e.kept == 0 < e.length for e in axes)
    named = [c.tensor(3) for c in cases if c.optional(3) is not None]
    assert {each.dtype.name for each in named} == {"int32", "int64"}
    assert any((each < 0).any() for each in named)
    assert any((np.diff(each) < 0).any() and (each >= 0).all() for each in named)
    assert {step.op for c in cases for step in c.after} == {
        "Transpose",
        "MaxPool",
        "AveragePool",
        "Conv",
    }
    for name in ("float16", "bfloat16", "float32", "float64"):
        with np.errstate(invalid="ignore"):
            x = np.concatenate([c.tensor(0).ravel()[:200] for c in cases if c.type == name]).astype(
                float
            )
        info = float_info(dtype_of(name))
        assert np.isnan(x).any() and (np.signbit(x) & (x == 0)).any()
        assert {np.inf, -np.inf, float(info.max), float(info.smallest_subnormal)} <= set(x.tolist())
    check_integer_boundaries(cases, "int64")


def check_grid_sample(drawn):
    found = Counter()
    for case in defined(drawn, "GridSample"):
        sampler, x, grid = sampler_of(case), case.tensor(0), case.tensor(1)
        if x.size and grid.size:
            g = points_of(grid, np.dtype(float))[1]
            classes = {
                "tie": (sampler.positions(g) % 1 == 0.5).any(),
                "border": (np.abs(g) == 1).any(),
                "outside": (np.abs(g) > 3).any(),
                "far": (np.abs(g) > 2**33).any(),
                "one pixel": 1 in sampler.lengths,
                "channels": x.shape[1] > 16,
                "mixed types": x.dtype != grid.dtype,
            }
            found.update(
                (sampler.mode, sampler.padding, sampler.aligned, k) for k in classes if classes[k]
            )
    assert len(found) == 3 * 3 * 2 * 7


def check_bitwise_xor(drawn):
    cases = defined(drawn, "BitwiseXor")
    shapes = [(c.tensor(0).shape, c.tensor(1).shape) for c in cases if not c.divided]
    for pairs in (shapes, [pair[::-1] for pair in shapes]):
        assert any(a == () and len(b) > 1 for a, b in pairs)
        assert any(0 < len(a) < len(b) and math.prod(a) > 1 for a, b in pairs)
    assert any(np.broadcast_shapes(a, b) not in (a, b) for a, b in shapes)
    assert any(c.divided and c.type == "int64" and c.tensor(0).shape == (4103,) for c in cases)
    for name in {cell.type for cell in cells("BitwiseXor")}:
        check_integer_boundaries(cases, name)


def test_every_class_of_input_is_drawn(drawn):
    for op in OPERATORS:
        check_common(drawn, op)
        reached = {
            each
            for case, answer in drawn[op]
            if answer.kind == "defined" and not case.is_graph
            for each in coverage.classes(case, answer.output)
        }
        assert reached == {each for pair in coverage.reachable(op, cells(op)) for each in pair}
    check_pad(drawn)
    check_grid_sample(drawn)
    check_bitwise_xor(drawn)


def test_the_public_strategy_keeps_to_its_selection():
    kinds = Counter()

    @seed(0)
    @settings(max_examples=150, database=None, deadline=None)
    @given(strategies.cases("pad", opsets=[19, 24], types=["float"], modes=["wrap"]))
    def run(case):
        assert cell_of(case) in {("Pad", 19, "float32", "wrap"), ("Pad", 24, "float32", "wrap")}
        kinds[evaluate(case).kind] += 1

    run()
    assert kinds["defined"] > 80


def test_the_matrix_is_fixed_and_its_outputs_vary():
    cell = cells("Pad")[42]
    first, second = ([c for batch in matrix.batches(cell) for c in batch()] for _ in range(2))
    assert list(map(fingerprint, first)) == list(map(fingerprint, second))
    outputs = [
        out.tobytes() for c in first if (out := evaluate(c).output) is not None and out.size > 3
    ]
    assert len(set(outputs)) > 0.9 * len(outputs)


def test_steering_leaves_what_cannot_run():
    steering, rng = Steering(cells("Pad")), np.random.default_rng(0)
    shares = []
    for _ in range(8):
        plans = steering.plans(200, rng)
        for plan in plans:
            steering.observe(plan, useful=plan.cell.opset < 21)
        shares.append(np.mean([plan.cell.opset >= 21 for plan in plans]))
    assert shares[0] > 0.5 and shares[-1] < 0.2


def test_steering_reaches_more_pairs_than_chance():
    def pairs_reached(is_steered):
        steering, rng, seen = Steering(cells("Pad")), np.random.default_rng(0), set()
        for _ in range(20):
            for plan in steering.plans(30, rng):
                options = [*plan.cell[1:], *plan.knobs.items()]
                seen.update((a, b) for a in options for b in options)
                if is_steered:
                    steering.observe(plan, useful=True)
        return len(seen)

    assert pairs_reached(True) > pairs_reached(False)
