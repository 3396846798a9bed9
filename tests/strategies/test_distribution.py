"""What the strategies draw. A class of input that goes missing fails here."""

import math
from collections import Counter

import numpy as np
import pytest

from reference import evaluate
from reference.case import fingerprint
from reference.cells import cells, mode_of, rank_of, type_of
from reference.dtypes import dtype_of, float_info, integer_range
from reference.ops.grid_sample.rule import sampler_of
from reference.ops.grid_sample.sampling import points_of
from reference.registry import COVERED, DEFAULT_OPERATORS, GROUPS
from strategies import coverage, matrix
from strategies.generic import traits
from strategies.generic.contents import node_of
from strategies.ops import RECIPES
from strategies.steering import Steering
from tests.sampling import sample

COUNT = 3000
# Traits that a role or a shared recipe names, but that the operator cannot have.
IMPOSSIBLE_TRAITS = {
    "ReverseSequence": ("a negative axis", "a negative index"),
    "Expand": ("ranks that differ",),
    "ScatterND": ("batch axes",),
    "DequantizeLinear": ("the precision attribute",),
    "RotaryEmbedding": ("head of 1",),
    **dict.fromkeys(("PRelu", "LayerNormalization", "RMSNormalization"), ("X broadcast",)),
    # It could have these, but an equation is drawn with at most four operands.
    "Einsum": tuple(f"more than {count} inputs" for count in (4, 8, 16, 32)),
}
TAKING_ANY_TENSOR = ("NonZero", "Identity", "Size")
RANKS = {
    **dict.fromkeys(("Pad", "BitwiseXor", "Slice", "NonZero", "ReduceSum", "Where"), range(9)),
    **dict.fromkeys(("Trilu", "ReverseSequence"), range(2, 9)),
    **dict.fromkeys(("DepthToSpace", "SpaceToDepth"), (4,)),
    "GridSample": range(3, 9),
    **dict.fromkeys(("OneHot", "Unsqueeze"), range(1, 8)),
    **dict.fromkeys(("ConstantOfShape", "Range"), (0,)),
    **dict.fromkeys((*GROUPS["window"], "InstanceNormalization", "LRN"), range(3, 7)),
    **dict.fromkeys((*GROUPS["matrix"], "Resize", "BatchNormalization"), range(1, 7)),
    **dict.fromkeys(GROUPS["transformer"], (3, 4)),
    "GroupNormalization": range(2, 7),
    "Gemm": (2,),
}


def defined(drawn, op):
    return [case for case, answer in drawn[op] if answer.kind == "defined"]


def rows_of(case):
    node = node_of(case)
    return node.rows if node else ()


def check_common(drawn, op):
    cases = defined(drawn, op)
    kinds = Counter(answer.kind for _, answer in drawn[op])
    assert kinds["defined"] > (0.7 if op in DEFAULT_OPERATORS else 0.6) * COUNT
    if op not in TAKING_ANY_TENSOR:
        assert kinds["invalid"] > (0.02 if op in DEFAULT_OPERATORS else 0.01) * COUNT
    least_unspecified = {"Pad": 0.03, "GridSample": 0.03, "Slice": 0.01, "TopK": 0.01}.get(op, 0)
    assert kinds["unspecified"] >= least_unspecified * COUNT
    assert {case.opset for case in cases} == {cell.opset for cell in cells(op)}
    assert {type_of(case) for case, answer in drawn[op] if answer.kind != "invalid"} >= {
        cell.type for cell in cells(op)
    }
    assert {rank_of(case) for case, _ in drawn[op]} >= set(RANKS.get(op, range(1, 9)))
    lengths = {n for case in cases for _, array in case.given() for n in array.shape}
    if op == "SpaceToDepth":  # Its images are whole blocks, so the widths are counted in those.
        lengths |= {row.length for case in cases for row in rows_of(case)}
    if op in ("ConstantOfShape", "Range"):  # Their inputs only say how long the output is.
        lengths |= {n for _, x in drawn[op] if x.kind == "defined" for n in x.output.shape}
    assert (0 in lengths) == (op != "DynamicQuantizeLinear")  # An empty tensor has no range.
    assert lengths >= {1} | {
        width + step for width in (4, 8, 16, 32, 128, 256) for step in (-1, 0, 1)
    }
    assert max(lengths) > 65_536
    sources = {(c.source(1), c.symbolic) for c in cases if len(c.inputs) > 1}
    assert len(sources) in (0, 6)
    if op in (*DEFAULT_OPERATORS, *GROUPS["movement"]):
        wide = [x for c in cases if (x := c.tensor(0)).itemsize == 4 and 4 <= x.size < 1000]
        assert np.mean([len(np.unique(x.view(np.uint32))) / x.size for x in wide]) > 0.9


def check_traits(drawn, op):
    """Each trait that the operator has by its recipe or its roles is drawn, and so is its lack."""
    nodes = [node_of(case) for case, answer in drawn[op] if answer.kind != "invalid"]
    lists = [[RECIPES[op].traits(node), *traits.of_roles(node)] for node in nodes if node]
    seen = Counter(name for some in lists for each in some for name in each.present())
    never = {name for each in lists[0] for name in each.ids() if not 0 < seen[name] < len(lists)}
    assert never <= {"axes out of order", *IMPOSSIBLE_TRAITS.get(op, ())}


def check_integer_boundaries(cases, name):
    seen = {n for c in cases if type_of(c) == name for n in c.tensor(0).ravel()[:3000].tolist()}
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
            for e in rows_of(c)
        ]
        assert any(e.begin < 0 < e.end for e in axes) and any(e.end < 0 < e.begin for e in axes)
        assert any(e.growth > e.length > 1 for e in axes)
        assert any(e.kept == 0 < e.length for e in axes)
    named = [c.tensor(3) for c in cases if c.optional(3) is not None]
    assert {each.dtype.name for each in named} == {"int32", "int64"}
    assert any((each < 0).any() for each in named)
    assert any((np.diff(each) < 0).any() and (each >= 0).all() for each in named)
    assert {node.op for c in cases if c.graph for node in c.graph.neighbours} == {
        "Transpose",
        "MaxPool",
        "AveragePool",
        "Conv",
    }
    for name in ("float16", "bfloat16", "float32", "float64"):
        with np.errstate(invalid="ignore"):
            x = np.concatenate(
                [c.tensor(0).ravel()[:200] for c in cases if type_of(c) == name]
            ).astype(float)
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
    shapes = [(c.tensor(0).shape, c.tensor(1).shape) for c in cases if not c.is_graph]
    for pairs in (shapes, [pair[::-1] for pair in shapes]):
        assert any(a == () and len(b) > 1 for a, b in pairs)
        assert any(0 < len(a) < len(b) and math.prod(a) > 1 for a, b in pairs)
    assert any(np.broadcast_shapes(a, b) not in (a, b) for a, b in shapes)
    divided = [c for c in cases if c.is_graph and type_of(c) == "int64"]
    assert any(1000 < c.tensor(0).size < 10_000 and c.tensor(0).size % 8 for c in divided)
    divisors = {n for c in divided for n in c.tensor(1).ravel().tolist()}
    assert len(divisors & {2**shift for shift in range(63)}) > 20 and min(divisors) < 0
    for name in {cell.type for cell in cells("BitwiseXor")}:
        check_integer_boundaries(cases, name)


def check_slice(drawn):
    cuts = [row for case in defined(drawn, "Slice") for row in rows_of(case)]
    ends = {2**31 - 1, -(2**31), 2**63 - 1, -(2**63)}
    for column in ("start", "end", "step"):
        assert ends <= {getattr(row, column) for row in cuts}
    assert any(row.step < 0 and row.end == 2**63 - 1 and row.length for row in cuts)
    assert any(row.step < -1 and len(range(row.length)[row.clamped]) > 100 for row in cuts)


def check_gather_elements(drawn):
    nodes = [node_of(case) for case in defined(drawn, "GatherElements")]
    found = [(n.case.tensor(1), n.rows[n.axis].length) for n in nodes]
    assert any((indices == -length).any() for indices, length in found if length > 9)
    assert any((indices > 2**16).any() for indices, _ in found)
    assert any(r.picked < r.length for n in nodes for at, r in enumerate(n.rows) if at != n.axis)
    assert any(answer.rule.name == "an index out of range" for _, answer in drawn["GatherElements"])


def check_top_k(drawn):
    nodes = [node_of(case) for case in defined(drawn, "TopK")]
    lines = [node.rows[node.axis] for node in nodes]
    assert any(line.k == line.length > 1000 for line in lines)
    assert any(line.k == 1 and line.length > 1000 for line in lines)
    assert any(n.data.size > 100 and len(np.unique(n.data)) < 8 for n in nodes)
    assert any((n.data == -np.inf).any() for n in nodes)


CHECKS = {
    "Pad": check_pad,
    "GridSample": check_grid_sample,
    "BitwiseXor": check_bitwise_xor,
    "Slice": check_slice,
    "GatherElements": check_gather_elements,
    "TopK": check_top_k,
}


@pytest.mark.slow
@pytest.mark.parametrize("op", COVERED)
def test_every_kind_of_input_is_drawn(op):
    drawn = {op: [(case, evaluate(case)) for case in sample(op, COUNT)]}
    check_common(drawn, op)
    reached = {
        each
        for case, answer in drawn[op]
        if answer.kind == "defined" and not case.is_graph
        for each in coverage.measured(case, answer.output)
    }
    if op in CHECKS:
        CHECKS[op](drawn)
    if op not in DEFAULT_OPERATORS:
        check_traits(drawn, op)
    unreached = {each for pair in coverage.reachable(op, cells(op)) for each in pair} - reached
    assert not unreached


def test_the_matrix_is_fixed_and_its_outputs_vary():
    cell = cells("Pad")[42]
    first, second = ([c for batch in matrix.batches(cell) for c in batch] for _ in range(2))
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
