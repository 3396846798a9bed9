"""The kernels, strides, dilations and pads of Conv and the pools."""

from dataclasses import replace

from reference.case import Case, nominal_size
from reference.kit.dimensions import Dimensions
from strategies import shapes
from strategies.choices import Choices
from strategies.generic import dimensions
from strategies.plans import Knobs, Plan

KNOBS: Knobs = {
    "rank": {4: 12, 3: 4, 5: 3, 6: 0.3},
    # Runtimes have code of their own for the layers that models use most.
    "window": {"any": 6, "3x3": 3, "pointwise": 2, "whole": 1, "long": 1},
    "auto_pad": {"NOTSET": 7, "SAME_UPPER": 1, "SAME_LOWER": 1, "VALID": 1},
    "padded": {"no": 3, "same": 3, "any": 3},
    "strided": {False: 2, True: 1},
    "dilated": {False: 3, True: 1},
}
_NAMES = ("kernel", "strides", "dilations", "begin pads", "end pads")
# Long kernels cut an image into patches, or filter audio.
_SIZES = {
    "any": (1, 2, 2, 3, 3, 4, 5, 7),
    "3x3": (3,),
    "pointwise": (1,),
    "long": (9, 11, 14, 15, 16, 17, 31, 32, 33, 64, 65, 129),
}
_LONGEST_WHOLE, _ROOMY, _MOST_WORK = 12, 512, 2**20


def image_shape(plan: Plan, choices: Choices) -> list[int]:
    """Most axes of a drawn shape are so short that a window could hardly slide along them."""
    shape = dimensions.first_shape(plan, choices)
    if "shape" in plan.knobs or plan.knobs["size"].band == "long":
        return shape
    most = 5 if len(shape) <= 4 and plan.knobs["size"].band != "tiny" else 1
    shape[2:] = [n + choices.integer(0, most) if 0 < n < 4 else n for n in shape[2:]]
    return shapes.fit(shape, max(2 * plan.knobs["size"].elements, _ROOMY))


def drawn(plan: Plan, known: Dimensions, choices: Choices) -> Dimensions:
    """`known` with a window on each axis of its image.

    Windows and pads multiply the work on a large input, which then has them on its last axes only.
    """
    image, others = known.lists["image"], nominal_size(known.lengths.values())
    axes = [_axis(plan, length, choices) for length in image]
    for at in range(len(axes)):
        pairs = zip(image, axes, strict=True)
        if (
            others * nominal_size(size * (n + a + b) for n, (size, _, _, a, b) in pairs)
            > _MOST_WORK
        ):
            axes[at] = (1, 1, 1, 0, 0)
    lists = dict(zip(_NAMES, zip(*axes, strict=True), strict=True))
    return replace(known, lists={**known.lists, **lists})


def _axis(plan: Plan, length: int, choices: Choices) -> tuple[int, int, int, int, int]:
    """An entry for each of the lists. The window fits, unless the plan is unspecified."""
    knobs, is_same = plan.knobs, plan.knobs["auto_pad"].startswith("SAME")
    size = choices.pick(_SIZES.get(knobs["window"], (min(max(length, 1), _LONGEST_WHOLE),)))
    strides = (2, size // 2, size) if knobs["window"] == "long" else (2, 2, 1, 3, 4)
    stride = choices.pick(strides) if knobs["strided"] else 1
    dilation = choices.pick((2, 2, 1, 3)) if knobs["dilated"] else 1
    reach, padded = (
        (size - 1) * dilation,
        knobs["padded"] if knobs["auto_pad"] == "NOTSET" else "no",
    )
    begin, end = (reach // 2, reach - reach // 2) if padded == "same" else (0, 0)
    if padded in ("any", "within the window"):
        most = reach + (padded == "any")
        begin, end = choices.integer(0, most), choices.integer(0, most)
    if knobs["kind"] != "unspecified" and is_same:
        stride = min(stride, reach + 1)
    elif knobs["kind"] != "unspecified":
        size = max(min(size, (length + begin + end - 1) // dilation + 1), 1)
    return size, stride, dilation, begin, end


def with_a_long(name: str, length: int, choices: Choices, *others: str) -> Dimensions:
    """Short lengths for the `others` and the image, but for the one with this name."""
    lengths = {each: choices.integer(1, 2) for each in others}
    image = [choices.integer(2, 4) for _ in range(choices.integer(1, 2))]
    if name == "image":
        image[choices.integer(0, len(image) - 1)] = length
    else:
        lengths[name] = length
    return Dimensions(lengths, {"image": tuple(image)}, {})


def plainest(**lengths: int) -> Dimensions:
    lists = {"image": (3, 3), "kernel": (2, 2), "strides": (1, 1), "dilations": (1, 1)}
    return Dimensions(lengths, lists | {"begin pads": (0, 0), "end pads": (0, 0)}, {})


def assembled(plan: Plan, found: Dimensions, choices: Choices) -> Case:
    case = dimensions.assembled(plan, found, choices)
    return case if plan.knobs["auto_pad"] == "NOTSET" else case.with_attributes(pads=None)
