"""LayerNormalization."""

from dataclasses import replace

from reference.answer import SCHEMA, SILENCE, Answer, Rule
from reference.dtypes import dtype_of, onnx_code
from reference.intervals.arithmetic import Computed
from reference.intervals.functions import sqrt
from reference.intervals.sums import moments
from reference.kit.formulas import computed
from reference.kit.operator import Flow, Node, Span, operator
from reference.kit.roles import Axis, Broadcast, Option, Real

NORMALIZED = Rule(
    "defined",
    "a normalization",
    "Over the axes from `axis` on, Y is (X - mean) / sqrt(variance + epsilon) * Scale + B. The "
    "variance divides by the number of elements. Mean and InvStdDev keep those axes as 1.",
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

_STASHES = {onnx_code(t): t for t in map(dtype_of, ("float32", "bfloat16", "float64", "float16"))}
_OF_STATISTICS = tuple(_STASHES)[:2]


@operator(
    "LayerNormalization",
    Span,
    flow=Flow.FORMULA,
    X=Broadcast(),
    Scale=Broadcast(),
    B=Broadcast(),
    axis=Axis(),
    epsilon=Real((1e-5, 1e-12, 1e-6, 1e-3, 0.5)),
    stash_type=Option(tuple(_STASHES)),
)
def layer_normalization(node: Node[Span]) -> Answer:
    wanted, code = node.case.optional_outputs, node.attribute("stash_type")
    if tuple(row.length for row in node.rows) != node.data.shape:
        return Answer(STRETCHED_DATA)
    if wanted and code not in _OF_STATISTICS:
        return Answer(NO_STATISTICS)
    axes, stash = range(node.axis, len(node.rows)), _STASHES[code]

    def formula(x: Computed, scale: Computed, bias: Computed | None = None) -> list[Computed]:
        own, x = x.arithmetic, x.stashed(stash)
        centre, deviation, variance = moments(x, axes)
        inverse = x.constant(1) / sqrt(variance + x.constant(node.attribute("epsilon")))
        y = replace(deviation * inverse, arithmetic=own).converted(own.dtype) * scale
        # The text scales and shifts in the type of X. A kernel may fold both into the first stage,
        # where other products underflow, and a weight that is not finite gives NaN.
        folded = scale.converted(own.working)
        y = y.hull(folded * inverse * deviation).hull(folded * deviation * inverse)
        y = y.converted(own.dtype).opened(~scale.interval.is_finite)
        y = y if bias is None else (y + bias).opened(~bias.interval.is_finite)
        return [y, *((centre, inverse)[place - 1].converted(stash) for place in wanted)]

    answer = computed(node, NORMALIZED, formula)
    if code not in _OF_STATISTICS:
        return replace(answer, rule=OTHER_STASH)
    return replace(answer, rule=OF_NOTHING) if 0 in node.data.shape[node.axis :] else answer
