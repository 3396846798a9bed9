"""SkipLayerNormalization."""

from reference.rules import (
    Input,
    NotCovered,
    Number,
    Output,
    Tensor,
    either,
    mean,
    operator,
    sqrt,
    variance,
)

_TOKENS = "[batch, tokens, hidden]"


@operator(
    "com.microsoft.SkipLayerNormalization",
    inputs={
        "input": _TOKENS,
        "skip": Input("[batch | 1, tokens, hidden]", "[tokens, hidden]"),
        "gamma": "[hidden]",
        "beta": Input("[hidden]", optional=True),
        "bias": Input("[hidden]", optional=True),
    },
    outputs={
        "output": _TOKENS,
        "mean": NotCovered(),
        "inv_std_var": NotCovered(),
        "input_skip_bias_sum": Output(_TOKENS, optional=True),
    },
    attributes={"epsilon": Number(1e-12, 1e-5, 1e-6, 1e-3, 0.5)},
    types=("float32", "float16", "bfloat16"),
    independent=("tokens",),
    # The sum is an output of the inputs' type, so a kernel may normalise it as rounded.
    has_16_bit_steps=True,
)
def skip_layer_normalization(
    input: Tensor,
    skip: Tensor,
    gamma: Tensor,
    beta: Tensor | None,
    bias: Tensor | None,
    epsilon: float,
) -> dict[str, Tensor]:
    """X is the sum of input, skip and bias, in any order. Along its last axis, the output is
    (X - mean) / sqrt(variance + epsilon) * gamma + beta."""
    x = input + skip
    if bias is not None:
        x = either(x + bias, either(input + bias + skip, skip + bias + input))
    y = (x - mean(x)) / sqrt(variance(x) + epsilon) * gamma
    return {"output": y if beta is None else y + beta, "input_skip_bias_sum": x}
