"""Conv and ConvTranspose."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from reference.answer import SILENCE, Answer, Rule
from reference.case import check_limits
from reference.dtypes import Array
from reference.intervals.arithmetic import Computed
from reference.intervals.sums import dot, with_transforms
from reference.kit.dimensions import Count, Listed, Shaped
from reference.kit.formulas import check_work, computed, may_be_refused
from reference.kit.operator import Flow, Node, operator
from reference.ops import windows

CONVOLVED = Rule(
    "defined",
    "a convolution",
    "Each output is its filter's bias plus the products of its weights with a window of the "
    "zero-padded channels of its group, added in any order. SAME pads to ceil(length / stride) "
    "outputs, with an odd pad at the end for SAME_UPPER and at the beginning for SAME_LOWER.",
)
SPREAD = Rule(
    "defined",
    "a transposed convolution",
    "Each pixel adds its products with the kernel to the output, a stride further than the last. "
    "output_padding lengthens the end, and the pads then crop. SAME crops to length * stride, and "
    "output_shape to itself, with an odd pad at the beginning unless auto_pad is SAME_UPPER.",
)
LONG_OUTPUT_PADDING = Rule(
    "invalid", "output_padding past the stride", "It must be below the stride or the dilation."
)
DILATED_OUTPUT_PADDING = Rule(
    "unspecified",
    "output_padding between stride and dilation",
    f"The text bounds it by the stride/dilation, so this may be refused. {SPREAD.text}",
)
NO_OUTPUT = Rule(
    "unspecified",
    "an output that cropping cannot give",
    "The pads leave no output, or they would have to be negative by more than one element.",
    SILENCE,
)

IMAGE, FILTERS = Shaped("batch, groups*channels, *image"), "groups*filters"
WEIGHTS = Shaped(f"{FILTERS}, channels, *kernel")
ROLES: dict[str, Any] = {"group": Count("groups"), **windows.ROLES}


@dataclass(frozen=True)
class Convolution:
    """A contraction of an image with weights. Each output of this `shape` has so many `terms`."""

    axes: list[windows.Axis]
    groups: int
    shape: tuple[int, ...]
    terms: int

    def __call__(self, x: Array, w: Array) -> Array:
        batch, outputs, *image = self.shape
        found = windows.windows(x, self.axes, 0)
        kernel_first = np.moveaxis(found, range(2, x.ndim), range(-len(image), 0))
        columns = kernel_first.reshape(batch, self.groups, self.terms, math.prod(image))
        rows = w.reshape(self.groups, outputs // self.groups, self.terms)
        return np.asarray(rows @ columns).reshape(self.shape)

    def by_filter(self, values: Array) -> Array:
        """One value, or one for each filter, shaped to broadcast against the output."""
        return values.reshape(-1, *[1] * len(self.axes))


def convolution(node: Node[None]) -> Convolution | Rule:
    if isinstance(axes := windows.axes_of(node), Rule):
        return axes
    lengths, kernel = node.dimensions.lengths, node.dimensions.lists["kernel"]
    shape = (lengths["batch"], lengths["groups"] * lengths["filters"], *(x.count for x in axes))
    terms = lengths["channels"] * math.prod(kernel)
    check_limits(shape, f"the output of {node.case.op}")
    check_work(shape, terms, node.case.op)
    return Convolution(axes, lengths["groups"], shape, terms)


@operator("Conv", None, flow=Flow.FORMULA, X=IMAGE, W=WEIGHTS, B=Shaped(FILTERS), **ROLES)
def conv(node: Node[None]) -> Answer:
    if isinstance(convolve := convolution(node), Rule):
        return Answer(convolve)

    def formula(x: Computed, w: Computed, bias: Computed | None = None) -> Computed:
        bias = bias and bias.moved(convolve.by_filter)
        return with_transforms(dot(convolve, convolve.terms, x, w, bias), x, w)

    return windows.unless_empty(node, computed(node, CONVOLVED, formula))


def _crops(node: Node[None]) -> list[slice] | Rule:
    """For each axis, the part of the full result that is the output."""
    lists, auto_pad, crops = node.dimensions.lists, node.attribute("auto_pad"), []
    if auto_pad != "NOTSET" and "pads" in node.case.attributes:
        return windows.BOTH_PADS
    for axis, length in enumerate(lists["image"]):
        own = {name: entries[axis] for name, entries in lists.items()}
        if own["output_padding"] >= max(own["strides"], own["dilations"]):
            return LONG_OUTPUT_PADDING
        span = (own["kernel"] - 1) * own["dilations"] + 1
        full = own["strides"] * (length - 1) + own["output_padding"] + span
        begin, size = own["begin pads"], full - own["begin pads"] - own["end pads"]
        if (has_shape := "output_shape" in node.case.attributes) or auto_pad.startswith("SAME"):
            size = own["output_shape"] if has_shape else length * own["strides"]
            # An official test asks for one element more than there is, and gets a zero at the end.
            is_tested = has_shape and auto_pad == "NOTSET" and own["strides"] > 1
            if size > full + is_tested:
                return NO_OUTPUT
            begin = (full - size + (auto_pad != "SAME_UPPER")) // 2
        if size <= 0 or not length:
            return NO_OUTPUT
        crops.append(slice(begin, begin + size))
    return crops


def _overlapped(products: Array, stride: int, dilation: int, crop: slice, rank: int) -> Array:
    """Adds up along one axis. The kernel's is axis 0, and the image's is `rank` from the end."""
    size, *_ = products.shape
    lines = np.moveaxis(products, -rank, -1)
    length = max((lines.shape[-1] - 1) * stride + (size - 1) * dilation + 1, crop.stop)
    check_limits([math.prod(lines.shape[1:-1]), length], "the uncropped output of ConvTranspose")
    sums = np.zeros((*lines.shape[1:-1], length))
    for tap in range(size):
        sums[..., tap * dilation :: stride][..., : lines.shape[-1]] += lines[tap]
    return sums[..., crop]


@operator(
    "ConvTranspose",
    None,
    flow=Flow.FORMULA,
    X=IMAGE,
    W=Shaped("groups*channels, filters, *kernel"),
    B=Shaped(FILTERS),
    output_padding=Listed("output_padding", least=0),
    output_shape=Listed("output_shape", least=0),
    **ROLES,
)
def conv_transpose(node: Node[None]) -> Answer:
    if isinstance(crops := _crops(node), Rule):
        return Answer(crops)
    lengths, lists = node.dimensions.lengths, node.dimensions.lists
    batch, groups, channels, filters = (
        lengths[n] for n in ("batch", "groups", "channels", "filters")
    )
    image, kernel, taps = lists["image"], lists["kernel"], math.prod(lists["kernel"])
    check_limits([taps, batch, groups * filters, math.prod(image)], "the products of ConvTranspose")
    check_work([taps, batch, groups * filters, *image], channels, "ConvTranspose")

    def by_filter(w: Array) -> Array:
        grouped = w.reshape(groups, channels, filters, taps).swapaxes(1, 2)
        return grouped.reshape(groups * filters, channels, *kernel)

    def spread(x: Array, w: Array) -> Array:
        rows = np.moveaxis(w.reshape(groups, filters, channels, taps), -1, 0)[:, None]
        sums = rows @ x.reshape(batch, groups, channels, math.prod(image))
        sums = sums.reshape(*kernel, batch, groups * filters, *image)
        for stride, dilation, crop in zip(lists["strides"], lists["dilations"], crops, strict=True):
            sums = _overlapped(sums, stride, dilation, crop, len(image))
        return np.asarray(sums)

    def formula(x: Computed, w: Computed, bias: Computed | None = None) -> Computed:
        bias, w = (
            bias and bias.moved(lambda b: b.reshape(-1, *[1] * len(image))),
            w.moved(by_filter),
        )
        return with_transforms(dot(spread, channels * taps, x, w, bias), x, w)

    is_dilated = np.greater_equal(lists["output_padding"], lists["strides"]).any()
    answer = may_be_refused(computed(node, SPREAD, formula), DILATED_OUTPUT_PADDING, is_dilated)
    return windows.unless_empty(node, answer)
