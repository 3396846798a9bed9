"""Where the windows of Conv and the pools lie."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reference.answer import OWN_CHOICE, SILENCE, Answer, Rule
from reference.case import check_limits
from reference.dtypes import Array
from reference.kit.dimensions import Listed
from reference.kit.formulas import may_be_refused
from reference.kit.operator import Node
from reference.kit.roles import Option

ROLES: dict[str, Any] = {
    "auto_pad": Option(("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID")),
    "kernel_shape": Listed("kernel", least=1),
    "strides": Listed("strides", least=1),
    "dilations": Listed("dilations", least=1),
    "pads": Listed("begin pads", "end pads", least=0),
}

BOTH_PADS = Rule("invalid", "both pads and auto_pad", "pads cannot be given beside auto_pad.")
NO_ROOM = Rule(
    "unspecified",
    "a window larger than its input",
    "No window fits into the padded input, and the text's formula gives no positive length.",
    SILENCE,
)
EMPTY = Rule(
    "unspecified",
    "no channels, filters or pixels",
    "Only the batch is sure to be allowed to be empty, so this may be refused. A result must "
    "follow the operator's formula.",
    OWN_CHOICE,
)
NEGATIVE_PADDING = Rule(
    "unspecified",
    "SAME with a stride past the window",
    "SAME_UPPER and SAME_LOWER would need a negative padding, which may or may not crop.",
    SILENCE,
)


@dataclass(frozen=True)
class Axis:
    """`span` is from a window's first element to its last. `begin` and `end` are the padding."""

    length: int
    span: int
    stride: int
    dilation: int
    begin: int
    end: int

    @property
    def room(self) -> int:
        """How far the window can slide."""
        return self.begin + self.length + self.end - self.span

    @property
    def count(self) -> int:
        return self.room // self.stride + 1


def unless_empty(node: Node[None], answer: Answer) -> Answer:
    is_empty = 0 in node.data.shape[1:] or node.dimensions.lengths.get("filters") == 0
    return may_be_refused(answer, EMPTY, is_empty)


def axes_of(node: Node[None]) -> list[Axis] | Rule:
    auto_pad, lists, axes = node.attribute("auto_pad"), node.dimensions.lists, []
    if auto_pad != "NOTSET" and "pads" in node.case.attributes:
        return BOTH_PADS
    names = ("image", "kernel", "strides", "dilations", "begin pads", "end pads")
    for length, size, stride, dilation, begin, end in zip(
        *map(lists.__getitem__, names), strict=True
    ):
        span = (size - 1) * dilation + 1
        if auto_pad.startswith("SAME"):
            if (needed := (-(-length // stride) - 1) * stride + span - length) < 0:
                return NEGATIVE_PADDING
            begin = (needed + (auto_pad == "SAME_LOWER")) // 2
            end = needed - begin
        axes.append(Axis(length, span, stride, dilation, begin, end))
    return NO_ROOM if any(each.room < 0 for each in axes) else axes


def windows(tensor: Array, axes: list[Axis], fill: float) -> Array:
    """A view that is shaped (N, C, the output's spatial axes, the kernel's axes)."""
    widths = [(0, 0), (0, 0), *((each.begin, each.end) for each in axes)]
    check_limits([n + sum(w) for n, w in zip(tensor.shape, widths, strict=True)], "a padded input")
    padded = np.pad(tensor, widths, constant_values=fill)
    spans = [each.span for each in axes]
    view = sliding_window_view(padded, spans, axis=tuple(range(2, tensor.ndim)))
    steps = (1, 1, *(each.stride for each in axes), *(each.dilation for each in axes))
    view = view[tuple(slice(None, None, each) for each in steps)]
    check_limits([view.size], "the tensor of all windows")
    return np.asarray(view)
