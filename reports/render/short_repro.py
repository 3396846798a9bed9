"""The script of a bug report: a small case in ONNX's text syntax, with literal values."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import onnx
from onnx import helper, parser, printer

from reference.case import read_tensor
from reference.compare import fits
from reference.dtypes import Array, is_float, onnx_code, same_elements, type_name
from reference.graph.model import StoredModel
from reports.record.finding import Finding
from reports.render import repro, staging
from reports.render.expectation import Expectation, expectation
from reports.render.templating import environment
from reports.render.tensors import show_value

_MOST_ELEMENTS = 512


def short_repro(finding: Finding) -> str:
    """Empty if the case is large, or if it takes more than one plain run to show the fault."""
    if finding.huge or finding.past or finding.is_flaky or staging.wrapper(finding):
        return ""
    wanted, stored = expectation(finding), finding.stored
    constants = {each.name: read_tensor(each) for each in stored.model.graph.initializer}
    tensors = [*stored.feeds.values(), *constants.values(), *finding.answer.outputs]
    is_large = sum(each.size for each in tensors) > _MOST_ELEMENTS
    # The death of a function's child process would pass for the refusal that is allowed.
    is_fatal = finding.verdict in ("crash", "timeout") and repro.kind_of(finding) == "user"
    if is_large or wanted.watches_feeds or (is_fatal and wanted.may_refuse):
        return ""
    text, checks = _text(stored), list(_checks(finding, wanted))
    if not text or (finding.verdict == "mismatch" and not _rejects(finding, wanted)):
        return ""
    # A sum over nothing often starts from whatever the memory held.
    is_of_nothing = finding.verdict == "mismatch" and not all(each.size for each in tensors)
    is_unwritten = is_of_nothing or staging.shows_poison(finding)
    return environment.get_template("short.py.jinja").render(
        **repro.how_to_run(finding),
        text=text,
        feeds={name: _literal(each) for name, each in stored.feeds.items()},
        constants={name: _literal(each) for name, each in constants.items()},
        uses_ml_dtypes=any(_type(each).startswith("ml_") for each in tensors),
        poison=staging.POISON if is_unwritten else 0,
        expectation=wanted,
        checks=checks,
    )


def _text(stored: StoredModel) -> str:
    """The model without its initializers, or "" if the text syntax cannot hold it."""
    model = onnx.ModelProto()
    model.CopyFrom(stored.model)
    model.graph.ClearField("initializer")
    model.ClearField("producer_name")
    for node in _nodes(model):
        node.ClearField("name")
        for tensor in (each.t for each in node.attribute if each.HasField("t")):
            # The printer leaves out the raw bytes of most types.
            array = read_tensor(tensor)
            tensor.CopyFrom(helper.make_tensor("", tensor.data_type, array.shape, array.ravel()))
    head, _, body = printer.to_text(model).partition(">\n")
    text = f"<{' '.join(head[1:].split())}>\n{body}"
    try:
        is_whole = _contents(parser.parse_model(text)) == _contents(model)
    except (parser.ParseError, RuntimeError, IndexError):
        return ""
    is_plain = text.isascii() and not any(each in text for each in ("\\", '"""', "\r", "\0"))
    return text if is_whole and is_plain else ""


def _nodes(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    nodes = [*model.graph.node, *(node for each in model.functions for node in each.node)]
    for node in nodes:
        nodes += (inner for each in node.attribute for inner in each.g.node)
    return nodes


def _contents(model: onnx.ModelProto) -> list[object]:
    """The printer rounds floats. Empty names that the parser adds make no difference."""
    attributes = (each for node in _nodes(model) for each in node.attribute)
    values = [(x.name, x.f, x.floats, x.t.float_data, x.t.double_data) for x in attributes]
    return [printer.to_text(model), repr(values)]


def _type(array: Array) -> str:
    name = type_name(array.dtype)
    if array.dtype.kind in "Ob":
        return str(array.dtype)
    return (
        f"np.{array.dtype}"
        if onnx_code(array.dtype) <= onnx.TensorProto.COMPLEX128
        else f"ml_dtypes.{name}"
    )


def _value(element: Array) -> str:
    if element.dtype == object:
        return ascii(element.item())
    if element.dtype.kind == "c":
        return f"complex({_value(np.asarray(element.real))}, {_value(np.asarray(element.imag))})"
    if is_float(element.dtype) and not math.isfinite(number := float(element)):
        return f"{'-' if math.copysign(1, number) < 0 else ''}np.{abs(number)}"
    is_narrow_float = is_float(element.dtype) and _type(element).startswith("ml_")
    return repr(float(element)) if is_narrow_float else show_value(element)


def _nested(array: Array) -> str:
    if not array.ndim:
        return _value(array)
    return f"[{', '.join(_nested(array[at, ...]) for at in range(len(array)))}]"


def _literal(array: Array) -> str:
    if not array.size:
        return f"np.zeros({array.shape}, {_type(array)})"
    return f"np.array({_nested(array)}, {_type(array)})"


def _is_whole(wanted: Expectation) -> bool:
    """Whether one result is right, so that it can be compared as a whole."""
    return len(wanted.readings) == 1 and not wanted.has_tolerance


def _checks(finding: Finding, wanted: Expectation) -> Iterator[str]:
    if _is_whole(wanted) and all(map(_compares_by_value, wanted.readings[0])):
        for number, array in enumerate(wanted.readings[0]):
            yield f"np.testing.assert_array_equal(actual[{number}], {_literal(array)}, strict=True)"
    elif wanted.readings and not wanted.has_tolerance:
        for number, outputs in enumerate(wanted.readings):
            literals = f"[[{', '.join(map(_literal, outputs))}]]"
            yield f"allowed {'+=' if number else '='} {literals}"
        yield "# As text, -0.0 differs from 0.0, and a NaN equals a NaN."
        yield "text = lambda outputs: str([(each.shape, each.tolist()) for each in outputs])"
        yield "assert text(actual) in map(text, allowed), actual"
    elif wanted.readings:
        shapes = [each.shape for each in wanted.readings[0]]
        yield f"assert [each.shape for each in actual] == {shapes}, actual"
        yield from _of_an_element(
            finding.actual if fits(finding.actual, wanted.readings[0]) else (), wanted
        )


def _compares_by_value(array: Array) -> bool:
    """NumPy's assertion takes -0.0 for 0.0, and knows no NaN in the types of ml_dtypes."""
    if array.dtype.kind in "iub":
        return True
    return array.dtype.kind == "f" and _type(array).startswith("np.") and bool(array.all())


def _of_an_element(actual: Sequence[Array], wanted: Expectation) -> Iterator[str]:
    """The first that was wrong. Several values are right, so it is held to a range or a set."""
    for (number, at), (low, high) in wanted.intervals.items() if actual else ():
        if actual[number].dtype.kind != "c" and not low <= float(actual[number].flat[at]) <= high:
            yield f"assert {low!r} <= float(actual[{number}].flat[{at}]) <= {high!r}, actual"
            return
    for (number, at), choices in wanted.choices.items() if actual else ():
        if not same_elements(choices, actual[number].ravel()[at, None], any_nan=True).any():
            allowed = list(dict.fromkeys(map(str, choices.tolist())))
            yield f"assert str(actual[{number}].ravel().tolist()[{at}]) in {allowed!a}, actual"
            return


def _rejects(finding: Finding, wanted: Expectation) -> bool:
    """Whether the checks fail on what the target returned. They miss a NaN's bits, for one."""
    actual = finding.actual
    if not wanted.readings or len(actual) != len(wanted.readings[0]):
        return False
    if wanted.has_tolerance:
        has_shapes = [x.shape for x in actual] == [x.shape for x in wanted.readings[0]]
        is_comparable = fits(actual, wanted.readings[0])
        return not has_shapes or (is_comparable and any(_of_an_element(actual, wanted)))
    return _as_text(actual) not in map(_as_text, wanted.readings)


def _as_text(outputs: Sequence[Array]) -> str:
    return str([(each.shape, each.tolist()) for each in outputs])
