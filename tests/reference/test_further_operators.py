"""The corners of the further operators in docs/operators.md."""

import numpy as np
import pytest

from harness.api import judge
from reference import Case, evaluate
from reference.dtypes import dtype_of

ROW = np.arange(4, dtype=np.float32)
TOP, BOTTOM = 2**63 - 1, -(2**63)


def sliced(start, end, step):
    return Case("Slice", 18, (ROW, *(np.array([each]) for each in (start, end, 0, step))))


def gathered(indices, axis=0):
    data = np.arange(9).reshape(3, 3)
    return Case("GatherElements", 18, (data, np.array(indices, np.int64)), {"axis": axis})


def top(values, k, dtype=np.float32, **attributes):
    return Case("TopK", 18, (np.array(values, dtype), np.array([k])), attributes)


@pytest.mark.parametrize(
    ("case", "kind", "outputs"),
    [
        (sliced(-1, TOP, -1), "defined", [[]]),
        (sliced(TOP, BOTTOM, -1), "defined", [[3, 2, 1, 0]]),
        (sliced(BOTTOM, TOP, TOP), "defined", [[0]]),
        (sliced(2, BOTTOM, BOTTOM), "defined", [[2]]),
        (sliced(-9, 0, -1), "defined", [[]]),
        (sliced(-9, BOTTOM, -1), "defined", [[0]]),
        (sliced(0, 4, 0), "invalid", []),
        (
            Case("Slice", 18, (ROW.reshape(2, 2), np.array([1]), np.array([2]))),
            "unspecified",
            [[[2, 3]]],
        ),
        (gathered([[2, -3]]), "defined", [[[6, 1]]]),
        (gathered([[2, 2, 2, -1]], axis=-1), "defined", [[[2, 2, 2, 2]]]),
        (gathered([[3]]), "invalid", []),
        (gathered([[0, 0, 0, 0]]), "invalid", []),
        (gathered([0]), "invalid", []),
        (top([-np.inf, 2, 1], 3), "defined", [[2, 1, -np.inf], [1, 2, 0]]),
        (top([5, 7, 7, 5], 3), "defined", [[7, 7, 5], [1, 2, 0]]),
        (top([5, 7, 7, 5], 3, largest=0), "defined", [[5, 5, 7], [0, 3, 1]]),
        (top([2**63, 2**63 + 1], 1, np.uint64), "defined", [[2**63 + 1], [1]]),
        (top([1], 0), "unspecified", [[], []]),
        (top([1], 2), "invalid", []),
    ],
)
def test_the_answer(case, kind, outputs):
    answer = evaluate(case)
    assert (answer.kind, [each.tolist() for each in answer.outputs]) == (kind, outputs)


def test_a_backward_start_below_the_axis_is_clamped_unlike_in_numpy():
    verdicts = [judge(sliced(-9, BOTTOM, -1), ROW[:length]) for length in (0, 1, 2)]
    assert verdicts == ["mismatch", "pass", "mismatch"]


@pytest.mark.parametrize(
    ("case", "values", "indices", "verdict"),
    [
        (top([5, 7, 7], 2), [7, 7], [2, 1], "mismatch"),
        (top([5, 7, 6], 2), [6, 7], [2, 1], "mismatch"),
        (top([5, 7, 6], 2, sorted=0), [6, 7], [2, 1], "pass"),
        (top([5, 7, 6], 2, sorted=0), [7, 6], [2, 1], "mismatch"),
        (top([5, 7, 6], 2, sorted=0), [7, 7], [1, 1], "mismatch"),
        (top([6, 7, 6], 2, sorted=0), [7, 6], [1, 2], "mismatch"),
        (top([-0.0, 0.0], 1), [0.0], [1], "pass"),
        (top([-0.0, 0.0], 2), [0.0, 0.0], [1, 1], "mismatch"),
        (top([-0.0, -1], 1), [0.0], [0], "mismatch"),
        (top([np.nan, 1], 1), [99], [1], "unspecified"),
        (top([np.nan, 1], 1), [1], [2], "mismatch"),
        (top([[np.nan, 1], [2, 3]], 1), [[1], [2]], [[1], [0]], "mismatch"),
    ],
)
def test_what_top_k_may_return(case, values, indices, verdict):
    assert judge(case, [np.array(values, np.float32), np.array(indices)]) == verdict


def test_both_outputs_are_needed():
    case = top([1, 2], 1)
    values, indices = evaluate(case).outputs
    assert judge(case, values) == judge(case, [values, indices.astype(np.int32)]) == "mismatch"


def node(op, *inputs, dtype=None, opset=20, **attributes):
    """`dtype` is that of the inputs which are given as tuples."""
    arrays = [
        np.array(each, dtype_of(dtype)) if isinstance(each, tuple) else each for each in inputs
    ]
    return Case(op, opset, tuple(arrays), attributes)


NAN, INF, LEAST = np.nan, np.inf, -(2**31)
ONES, NONE, FOUR = np.ones((2, 2), np.int32), np.empty(0, np.int64), np.arange(4)
NO_TUPLES = np.empty((2, 0), np.int64)
DEFINED = [
    (node("Concat", FOUR[:0], FOUR[:1], FOUR[2:], axis=-1), [[0, 2, 3]]),
    (node("Split", np.arange(5), num_outputs=3), [[0, 1], [2, 3], [4]]),
    (node("Split", FOUR, [4, 0]), [[0, 1, 2, 3], []]),
    (node("Tile", ONES, [0, 2]), [[]]),
    (node("Expand", [[1], [2]], [2]), [[[1, 1], [2, 2]]]),
    (node("Expand", [1, 2], [1, 1]), [[[1, 2]]]),
    (node("Transpose", np.array(3)), [3]),
    (node("Trilu", ONES, TOP), [[[0, 0], [0, 0]]]),
    (node("Trilu", ONES, BOTTOM), [[[1, 1], [1, 1]]]),
    (node("ReverseSequence", [[1, 2, 3]], [2], time_axis=1, batch_axis=0), [[[2, 1, 3]]]),
    (node("Gather", ONES, NONE), [[]]),
    (node("Gather", ["a", "b"], -1), ["b"]),
    (node("GatherND", [[1, 2], [3, 4]], [[-1], [0]], batch_dims=1), [[2, 3]]),
    (node("ScatterElements", (1, 2), [0, 0], (3, 4), dtype="float16", reduction="add"), [[8, 2]]),
    (node("ScatterND", (-64,), [[0]], (2,), dtype="int8", reduction="mul"), [[-128]]),
    (node("OneHot", [-1, 2, -3, 2**32], 2, [5, 7]), [[[5, 7], [5, 5], [5, 5], [5, 5]]]),
    (node("NonZero", [-0.0, NAN, 5e-324]), [[[1, 2]]]),
    (node("NonZero", 3.0), [[]]),
    (node("Compress", [[1, 2], [3, 4]], [False, True, True]), [[2, 3]]),
    (node("BitShift", (200, 1), (1, 7), dtype="uint8", direction="LEFT"), [[144, 128]]),
    (node("Mod", (LEAST, -7, 7), (-1, 2, -2), dtype="int32"), [[0, 1, -1]]),
    (node("Div", [-7, BOTTOM], [2, 3]), [[-3, -(2**63 // 3)]]),
    (node("ReduceSum", [2**60, 1, -(2**60)]), [[1]]),
    (node("ReduceSum", [BOTTOM, TOP], NONE, keepdims=0), [-1]),
    (node("ReduceSum", ONES, noop_with_empty_axes=1), [[[1, 1], [1, 1]]]),
    (node("CumSum", [1, TOP, 0], 0, exclusive=1, reverse=1), [[TOP, 0, 0]]),
    (node("Clip", [2**31, -5], 9, 2), [[2, 2]]),
    (node("ReduceMax", np.empty((1, 0), bool), [1]), [[[False]]]),
    (node("ReduceMin", np.empty(0, np.float16)), [[INF]]),
    (node("ReduceMax", [-INF, -INF]), [[-INF]]),
    (node("ArgMax", [TOP - 1, TOP, TOP], select_last_index=1, keepdims=0), [2]),
]
UNSPECIFIED = [
    (node("Split", FOUR, num_outputs=3), [[0, 1], [2, 3], []]),
    (node("Split", np.arange(5), num_outputs=4), []),
    (node("Tile", 3, NONE), [3]),
    (node("Trilu", [["a"], ["b"]]), [[["a"], [""]]]),
    (node("ReverseSequence", ONES, [-1, 1]), []),
    (node("ReverseSequence", ONES, [0, 3]), []),
    (node("ScatterND", [True], [[0]], [True], reduction="add"), []),
    (node("ScatterND", [1], NO_TUPLES, [[3], [4]]), [[4]]),
    (node("OneHot", 1.5, 2, [0, 1]), [[0, 1]]),
    (node("OneHot", [0], 0.5, [0, 1]), [[[]]]),
    (node("NonZero", ["a"]), []),
    (node("Compress", [1], [True, False]), []),
    (node("Div", NONE, [0]), [[]]),
    (node("ReduceMin", ONES, [0, -2]), []),
    (node("ArgMin", NONE), []),
]
INVALID = [
    node("Concat", ONES, ONES[:1], axis=1),
    node("Split", FOUR),
    node("Split", FOUR, [2, 2], num_outputs=2),
    node("Split", FOUR, [5, -1]),
    node("Tile", FOUR, [-1]),
    node("Expand", FOUR, [2]),
    node("Transpose", ONES, perm=[0, 0]),
    node("Transpose", ONES, perm=[-1, 0]),
    node("Trilu", FOUR),
    node("DepthToSpace", np.ones((1, 6, 1, 1)), blocksize=2),
    node("SpaceToDepth", np.ones((1, 1, 2, 2)), blocksize=0),
    node("ReverseSequence", ONES, [1, 1], batch_axis=0),
    node("Gather", FOUR, [-5]),
    node("GatherND", ONES, [[0, 0, 0]]),
    node("ScatterElements", FOUR, [0, 1], [7]),
    node("ScatterND", FOUR, [[4]], [7]),
    node("ScatterND", FOUR, NO_TUPLES, FOUR),
    node("ScatterND", 1, NONE, 2),
    node("GatherND", FOUR, NO_TUPLES),
    node("OneHot", [0], -1, [0, 1]),
    node("CumSum", FOUR, 1),
    node("Clip", FOUR, [1, 2]),
]


@pytest.mark.parametrize(
    ("kind", "table"),
    [
        ("defined", DEFINED),
        ("unspecified", UNSPECIFIED),
        ("invalid", [(each, []) for each in INVALID]),
    ],
    ids=["defined", "unspecified", "invalid"],
)
def test_the_corners(kind, table):
    for case, outputs in table:
        answer = evaluate(case)
        assert (answer.kind, [each.tolist() for each in answer.outputs]) == (kind, outputs), case


@pytest.mark.parametrize(
    ("case", "output"),
    [
        (node("ReverseSequence", [[1, 2], [3, 4]], [0, 2]), [[1, 4], [3, 2]]),
        (node("ScatterND", [1, 2], NONE, [3, 4]), [3, 4]),
        (node("ScatterND", [1, 2], NO_TUPLES, [[3, 4], [5, 6]], reduction="add"), [9, 12]),
        (node("Mod", [-7, 7], [2, -2], fmod=1), [-1, 1]),
        (node("OneHot", [1.5, -0.5, -1.5], 2, [0, 1]), [[0, 1], [1, 0], [0, 1]]),
        (node("OneHot", [2, -1], 2.75, [0, 1]), [[0, 0], [0, 1]]),
        (node("Clip", [INF, -INF], 0.0), [INF, 0]),
    ],
)
def test_what_the_text_or_an_official_test_defines_must_not_be_refused(case, output):
    answer = evaluate(case)
    assert (answer.kind, answer.output.tolist()) == ("defined", output)


def scattered(data, updates, reduction, dtype="float32"):
    """All updates go to the first element."""
    return node(
        "ScatterElements", data, [0] * len(updates), updates, dtype=dtype, reduction=reduction
    )


BIG = float(np.array(0x7F7F, np.uint16).view(dtype_of("bfloat16")))


@pytest.mark.parametrize(
    ("case", "allowed", "wrong"),
    [
        (node("Where", [True], [-0.0], [1.0]), [[-0.0]], [[0.0]]),
        (node("Max", [-0.0, -0.0], [0.0, -1.0]), [[0.0, -0.0], [-0.0, -0.0]], [[0.0, 0.0]]),
        (node("Min", [NAN, 1.0], 2.0), [[9.0, 1.0]], [[NAN, 2.0]]),
        (node("ReduceMax", [[NAN], [1.0]], [1]), [[[9.0], [1.0]]], [[[NAN], [NAN]]]),
        (node("ArgMax", [-0.0, -0.0, 0.0, -1]), [[0], [2]], [[1], [3]]),
        (node("ArgMin", [NAN, 1.0]), [[0], [1]], [[2], [-1]]),
        (node("Clip", (INF, 2), dtype="bfloat16"), [[INF, 2], [BIG, 2]], [[BIG / 2, 2], [INF, 3]]),
        (node("Div", (1, LEAST, 4), (0, -1, 2), dtype="int32"), [[9, 9, 2]], [[0, LEAST, 3]]),
        (node("BitShift", (9, 9), (8, 1), dtype="uint8", direction="RIGHT"), [[9, 4]], [[0, 5]]),
        (node("CumSum", [TOP, -1, 1], 0), [[TOP, TOP - 1, 5]], [[TOP, TOP, TOP]]),
        (
            node("CumSum", (2**64 - 2, 1, 1), 0, dtype="uint64"),
            [[2**64 - 2, 2**64 - 1, 5]],
            [[2**64 - 2, 0, 0]],
        ),
        (scattered((1, 2), (3, 4), "none"), [[3, 2], [4, 2], [1, 2], [7, 2]], [[4, 4]]),
        (scattered((1, 2), (3, 4), "add"), [[8, 2]], [[8.000001, 2], [5, 2]]),
        (scattered((1, -0.0), (-1,), "add"), [[-0.0, -0.0]], [[0.0, 0.0]]),
        (scattered((2**24,), (1, 1), "add"), [[2**24], [2**24 + 2]], [[2**24 + 16]]),
        (scattered((0.1,), (0.3, 0.7), "mul"), [[0.021]], [[0.02101]]),
        (scattered((3e38,), (2, 0), "mul"), [[0], [NAN]], []),
        (scattered((INF,), (1,), "add"), [[INF]], [[3e38], [NAN]]),
        (scattered((64, 1), (2, 0), "mul", "int8"), [[5, 1]], [[0, 0]]),
        (scattered((-0.0, NAN), (0.0,), "max"), [[0.0, NAN], [-0.0, NAN]], [[0.0, 1]]),
    ],
)
def test_an_open_element_leaves_the_others_exact(case, allowed, wrong):
    dtype = evaluate(case).output.dtype
    verdicts = [judge(case, np.array(each, dtype)) == "mismatch" for each in allowed + wrong]
    assert verdicts == [False] * len(allowed) + [True] * len(wrong)


@pytest.mark.parametrize(("op", "result"), [("Div", 3), ("Mod", 1)])
def test_an_unsigned_divisor_that_broadcasts(op, result):
    """NumPy before 2.2.2 crashed on this. CI runs these tests on the lowest versions too."""
    case = node(op, np.full((300, 300), 7, np.uint32), np.full((300, 1), 2, np.uint32))
    assert (evaluate(case).output == result).all()
