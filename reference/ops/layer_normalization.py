"""LayerNormalization and RMSNormalization, and the steps that all normalizations share."""

from dataclasses import replace
from typing import Any

from reference.answer import SCHEMA, SILENCE, Answer, Rule
from reference.dtypes import dtype_of, onnx_code
from reference.intervals.arithmetic import Arithmetic, Computed
from reference.intervals.functions import sqrt, square
from reference.intervals.sums import mean, moments
from reference.kit.formulas import computed, largest, may_be_refused
from reference.kit.operator import Flow, Node, Span, operator
from reference.kit.roles import Axis, Broadcast, Number, Option

NORMALIZED = Rule(
    "defined",
    "a normalization",
    "Over the axes from `axis` on, Y is (X - mean) / sqrt(variance + epsilon) * Scale + B. The "
    "variance divides by the number of elements. Mean and InvStdDev keep those axes as 1.",
)
BY_ROOT_MEAN_SQUARE = Rule(
    "defined",
    "a normalization by the root mean square",
    "Over the axes from `axis` on, Y is X / sqrt(mean of the squares + epsilon) * scale. The first "
    "stage is in stash_type, so the squares of float16 do not overflow.",
)
STRETCHED_DATA = Rule(
    "invalid", "a scale or bias larger than X", "Scale and B must broadcast to the shape of X."
)
NO_STATISTICS = Rule(
    "invalid", "statistics of another type", "Mean and InvStdDev are float32 or bfloat16.", SCHEMA
)
OTHER_STASH = Rule(
    "unspecified",
    "a stash_type that no output can have",
    f"stash_type is the type of Mean, so float16 and float64 may be refused. {NORMALIZED.text}",
    SILENCE,
)
OF_NOTHING = Rule(
    "unspecified", "an empty normalized axis", "Nothing has no mean. This may be refused.", SILENCE
)
NEGATIVE_EPSILON = Rule(
    "unspecified",
    "a negative epsilon",
    "The text has epsilon only to avoid a division by zero. A kernel may raise it to its least.",
    SILENCE,
)

STASHES = {onnx_code(t): t for t in map(dtype_of, ("float32", "bfloat16", "float64", "float16"))}
EPSILON, STASH_TYPE = Number((1e-5, 1e-12, 1e-6, 1e-3, 0.5)), Option(tuple(STASHES))
_OF_STATISTICS = tuple(STASHES)[:2]
_ATTRIBUTES: dict[str, Any] = {"axis": Axis(), "epsilon": EPSILON, "stash_type": STASH_TYPE}


def inverse_deviation(node: Node[Any], variance: Computed) -> Computed:
    return variance.constant(1) / sqrt(variance + variance.constant(node.attribute("epsilon")))


def scaled(
    deviation: Computed, inverse: Computed, scale: Computed, bias: Computed | None, own: Arithmetic
) -> Computed:
    """The second stage, which the text has in the output's arithmetic, `own`.

    A kernel may fold the scale into the first stage, where other products underflow, and a weight
    that is not finite gives NaN.
    """
    y = replace(deviation * inverse, arithmetic=own).converted(own.dtype) * scale
    folded = scale.converted(own.working)
    y = y.hull(folded * inverse * deviation).hull(folded * deviation * inverse)
    y = y.converted(own.dtype).opened(~scale.interval.is_finite)
    return y if bias is None else (y + bias).opened(~bias.interval.is_finite)


@operator(
    "LayerNormalization",
    Span,
    flow=Flow.FORMULA,
    X=Broadcast(),
    Scale=Broadcast(),
    B=Broadcast(),
    **_ATTRIBUTES,
)
def layer_normalization(node: Node[Span]) -> Answer:
    wanted, code = node.case.optional_outputs, node.attribute("stash_type")
    if tuple(row.length for row in node.rows) != node.data.shape:
        return Answer(STRETCHED_DATA)
    if wanted and code not in _OF_STATISTICS:
        return Answer(NO_STATISTICS)
    if node.attribute("epsilon") < 0:
        return Answer(NEGATIVE_EPSILON)
    axes, stash = range(node.axis, len(node.rows)), STASHES[code]

    def formula(x: Computed, scale: Computed, bias: Computed | None = None) -> list[Computed]:
        centre, deviation, variance = moments(x.stashed(stash), axes)
        inverse = inverse_deviation(node, variance)
        y = scaled(deviation, inverse, scale, bias, x.arithmetic)
        return [y, *((centre, inverse)[place - 1].converted(stash) for place in wanted)]

    answer = computed(node, NORMALIZED, formula, scale=largest(node.case.tensor(1)))
    answer = may_be_refused(answer, OF_NOTHING, 0 in node.data.shape[node.axis :])
    return may_be_refused(answer, OTHER_STASH, code not in _OF_STATISTICS)


@operator(
    "RMSNormalization", Span, flow=Flow.FORMULA, X=Broadcast(), scale=Broadcast(), **_ATTRIBUTES
)
def rms_normalization(node: Node[Span]) -> Answer:
    if tuple(row.length for row in node.rows) != node.data.shape:
        return Answer(STRETCHED_DATA)
    if node.attribute("epsilon") < 0:
        return Answer(NEGATIVE_EPSILON)

    def formula(x: Computed, scale: Computed) -> Computed:
        x = x.stashed(STASHES[node.attribute("stash_type")])
        inverse = inverse_deviation(node, mean(square(x), range(node.axis, len(node.rows))))
        return scaled(x, inverse, scale, None, scale.arithmetic)

    answer = computed(node, BY_ROOT_MEAN_SQUARE, formula)
    return may_be_refused(answer, OF_NOTHING, 0 in node.data.shape[node.axis :])
