"""What the C++ export of every finding must do, shown by running it against the stand-in."""

from copy import deepcopy

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference

from reference import from_model
from reference.case import fingerprint
from reference.compare import wrong_elements
from reference.dtypes import bit_width, bits, components, identical
from reports.record import severity
from reports.record.onnx_folder import loads
from reports.render.optester import optester
from tests.reports import stand_in

CPU = "CPUExecutionProvider"
LEVELS = {"none": 0, "basic": 1, "extended": 2, "all": 4, "": 4}


def hold(findings, folder):
    """Returns what each test set up."""
    program, played = stand_in.build([optester(each) for each in findings], folder), []
    for number, finding in enumerate(findings):
        demands = list(_demands(finding))
        results = program.play(number, [script for _, script, _ in demands])
        for (what, _, passes), result in zip(demands, results, strict=True):
            assert result.passed == passes, f"{finding.id}: {what}\n{optester(finding)}"
        _check_settings(finding, results[0])
        (_check_optester if results[0].all("op") else _check_sessions)(finding, results[0])
        played.append(results[0])
    return played


def is_allowed(finding, outputs):
    masks = wrong_elements(finding.answer, outputs, exact=finding.target.is_exact)
    return masks is not None and not any(each.any() for each in masks)


def _demands(finding):
    """Each is a name, a script, and whether the test must pass."""
    answer, exact = finding.answer, finding.target.is_exact
    is_gap = severity.of_verdict(finding.verdict) == severity.GAP
    # What an earlier run gives is not judged.
    past = [("refuses", ())] * len(finding.past)

    def then(action, outputs=()):
        return [*past, (action, outputs)]

    must_refuse = finding.verdict == "accepted-invalid"
    yield "the reference's outputs", then("returns", answer.outputs), not must_refuse
    is_open = not answer.must_run and not (exact and answer.outputs)
    yield "a refusal", then("refuses"), is_open and not is_gap and finding.verdict != "refused"
    yield "a crash", then("crashes"), False
    if is_gap and finding.target.provider != CPU:
        yield "a fallback", then("falls-back", answer.outputs), False
    if finding.verdict in ("mismatch", "imprecise"):
        action = "scribbles" if is_allowed(finding, finding.actual) else "returns"
        yield "the recorded fault", then(action, finding.actual), False
        if finding.is_flaky:
            right = then("returns", answer.outputs)
            yield "a rare fault", [*right * 9, *then(action, finding.actual), *right * 190], False
    for what, outputs in others(answer):
        allowed = is_allowed(finding, outputs)
        # With a tolerance, an export checks what is necessary, and only for some elements.
        if allowed or exact or answer.tolerance is None or what.startswith("another "):
            yield what, then("returns", outputs), allowed


def others(answer):
    """Outputs near the reference's, right or wrong."""
    for reading in answer.readings:
        yield "a reading", reading
    for number, array in enumerate(answer.outputs):
        for what, other in _near(array, answer.tolerance, number):
            yield what, (*answer.outputs[:number], other, *answer.outputs[number + 1 :])


@np.errstate(all="ignore")
def _near(array, tolerance, number):
    yield "another shape", array[None]
    yield "another type", np.zeros(array.shape, np.int8 if array.dtype != np.int8 else np.uint8)
    if not array.size:
        return
    if array.dtype == object:
        yield (
            "longer strings",
            np.array([x + "\0" for x in array.flat], object).reshape(array.shape),
        )
    else:
        parts = np.ascontiguousarray(components(array))
        top = 0 if array.dtype == bool else bit_width(parts.dtype) - 1
        for place in {*range(min(parts.size, 8)), parts.size - 1}:
            for bit in (0, top):
                raw = bits(parts).copy().ravel()
                raw[place] ^= raw.dtype.type(1 << bit)
                yield f"bit {bit} of part {place}", raw.view(array.dtype).reshape(array.shape)
    if tolerance and (limits := tolerance.interval(number)):
        for limit in (limits.low, limits.high):
            moved = np.where(np.isfinite(limit), limit, parts).astype(parts.dtype)
            yield "the limits", moved.ravel().view(array.dtype).reshape(array.shape)
    elif tolerance:
        for place in range(min(array.size, 8)):
            options = tolerance.choices(number, place)
            for option in () if options is None else options[:4]:
                chosen = array.copy()
                chosen.reshape(-1)[place] = option
                yield f"a choice at {place}", chosen


def _check_settings(finding, played):
    target = finding.target
    if target.kind != "ort":
        assert played.all("provider") in ([], [[CPU]]) and not played.all("option")
        return
    assert (played.all("provider") or [[CPU]]) == [[target.provider]], finding.id
    assert played.all("level") == [[LEVELS[target.optimization]]], finding.id
    assert dict(played.all("option")) == target.options, finding.id
    assert played.all("library") == [[target.provider_library]] * bool(target.provider_library)
    assert bool(played.all("no-arena")) == ("--wrap" in target.arguments), finding.id


def declared_model(played):
    """The model that OpTester builds, and its feeds."""
    ((op, opset),) = played.all("op")
    operands = [e for e in played.events if e[0] in ("input", "initializer", "omitted")]
    results = [e for e in played.events if e[0] in ("output", "omitted-output")]
    node = helper.make_node(
        op, *([each[1] if each[1:] else "" for each in some] for some in (operands, results))
    )
    for kind, code in (("int", "INT"), ("float", "FLOAT"), ("ints", "INTS"), ("text", "STRING")):
        node.attribute.extend(
            helper.make_attribute(*each, attr_type=getattr(onnx.AttributeProto, code))
            for each in played.all(kind)
        )
    inputs, outputs = (
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in played.all(kind)
        ]
        for kind in ("input", "output")
    )
    initializers = [numpy_helper.from_array(x, name) for name, x in played.all("initializer")]
    graph = helper.make_graph([node], "test", inputs, outputs, initializers)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", opset)])
    return model, dict(played.all("input"))


def _check_optester(finding, played):
    model, feeds = declared_model(played)
    onnx.checker.check_model(model, full_check=True)
    case = finding.case
    assert not finding.past
    # ONNX Runtime makes an initializer of each Constant node.
    for index in (n for n, _ in case.given() if case.source(n) == "constant"):
        case = case.with_source(index, "initializer")
    assert fingerprint(from_model(model, feeds)) == fingerprint(case), finding.id


def _check_sessions(finding, played):
    """The very models and feeds of the finding, in their order."""
    runs, times = [*finding.past, finding.stored], 200 if finding.is_flaky else 1
    loaded = [onnx.load_model_from_string(data) for (data,) in played.all("model")]
    models = [each[0].model for each in loads(runs)] * times
    assert list(map(_without_output_shapes, loaded)) == list(map(_without_output_shapes, models))
    feeds = [pair for run in runs for pair in run.feeds.items()] * times
    for (name, array), (theirs, given) in zip(feeds, played.all("input"), strict=True):
        assert name == theirs and identical(array, given), finding.id
    assert played.all("fetch") == [[x.name] for run in runs for x in run.model.graph.output] * times
    if finding.answer.outputs or finding.target.provider != CPU:
        assert loaded == models, finding.id
    # onnx rejects some cases whatever their outputs declare. That is an invalid case, or the fault.
    if finding.target.provider == CPU:
        assert _resolves(loaded[-1]) or not _resolves(_without_output_shapes(loaded[-1])), (
            finding.id
        )


def _without_output_shapes(model):
    bare = deepcopy(model)
    for output in bare.graph.output:
        output.type.tensor_type.ClearField("shape")
    return bare


def _resolves(model):
    try:
        shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except shape_inference.InferenceError:
        return False
    return True
