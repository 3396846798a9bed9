"""A finding as a C++ test for ONNX Runtime's own suite.

It is written against OpTester where that class can show the fault, and else against the public API.
"""

from copy import deepcopy

import numpy as np
import onnx
from onnx import shape_inference

from reference import older
from reference.case import Case
from reference.dtypes import Array, float_info, type_name
from reference.graph.structure import graph_of
from reference.graph.subject import given_tensors
from reference.schema import domain_and_type, input_name, output_name, schema
from reports.record.finding import Finding
from reports.record.onnx_folder import loads
from reports.render import cpp, cpp_checks, staging
from reports.render.expectation import Expectation, expectation
from reports.render.templating import environment

_MOST_IN_OPTESTER, _MOST_ELEMENTS = 2**12, 2**16
_FACTORIES = {
    "CUDAExecutionProvider": "DefaultCudaExecutionProvider",
    "TensorrtExecutionProvider": "DefaultTensorrtExecutionProvider",
    "DmlExecutionProvider": "DefaultDmlExecutionProvider",
    "WebGpuExecutionProvider": "DefaultWebGpuExecutionProvider",
    "XnnpackExecutionProvider": "DefaultXnnpackExecutionProvider",
    staging.CPU: "DefaultCpuExecutionProvider",
}


def optester(finding: Finding) -> str:
    wanted, is_ort = expectation(finding), finding.target.kind == "ort"
    obstacle = _obstacle(finding, wanted)
    name = "".join(word.capitalize() for word in finding.id.split("-"))
    shared = {
        "finding": finding,
        "name": f"Case{name}" if name[0].isdigit() else name,
        "heading": staging.heading(finding, shows_case=bool(obstacle)),
        "provider": staging.provider(finding),
        "optimization": finding.target.optimization if is_ort else "",
        "forbids_fallback": staging.forbids_fallback(finding),
        "poison": staging.POISON if staging.shows_poison(finding) else 0,
        "cpp": cpp,
    }
    if not obstacle:
        case, outputs = finding.case, finding.answer.outputs
        (node,) = graph_of(case).nodes
        domain, op_type = domain_and_type(case.op)
        by_name = dict(zip(node.results, outputs, strict=True))
        is_plain = not (wanted.has_tolerance or wanted.readings[1:]) and all(
            map(_is_plain, outputs)
        )
        return environment.get_template("optester.cc.jinja").render(
            shared,
            domain=domain,
            op_type=op_type,
            version=schema(case.op).version if domain else case.opset,
            inputs=[(input_name(case.op, n), each) for n, each in enumerate(case.inputs)],
            outputs=[(output_name(case.op, n), by_name.get(x)) for n, x in enumerate(node.outputs)],
            type_of=lambda array: cpp.INTERNAL_TYPES[type_name(array.dtype)],
            checks="" if is_plain else cpp_checks.checks(wanted, cpp_checks.INTERNAL),
            has_floats=any("float" in type_name(each.dtype) for each in outputs),
            factory=_FACTORIES[staging.provider(finding)],
        )
    if finding.huge or _size(finding) > _MOST_ELEMENTS:
        return environment.get_template("too_large.cc.jinja").render(shared, most=_MOST_ELEMENTS)
    runs = [*finding.past, finding.stored]
    return environment.get_template("session.cc.jinja").render(
        shared,
        obstacle=obstacle,
        loads=loads(runs),
        model=_model(finding),
        kinds={each.dtype.kind for run in runs for each in run.feeds.values()},
        expectation=wanted,
        checks=cpp_checks.checks(wanted, cpp_checks.PUBLIC),
        options=finding.target.options if is_ort else {},
        library=finding.target.provider_library if is_ort else "",
        variables=staging.variables(finding),
        is_wrapped=bool(staging.wrapper(finding)),
        attempts=staging.attempts(finding) if finding.is_flaky else 1,
    )


def _model(finding: Finding) -> onnx.ModelProto:
    """Without a result, the outputs' ranks are a guess, which strict inference may contradict.

    They stay for a provider other than the CPU, which may decline a node that lacks them.
    """
    model = deepcopy(finding.stored.model)
    if not finding.answer.outputs and staging.provider(finding) == staging.CPU:
        for output in model.graph.output:
            output.type.tensor_type.ClearField("shape")
    return model


def _size(finding: Finding) -> int:
    feeds = [each for run in finding.past for each in run.feeds.values()]
    tensors = [*(each for each, _, _ in given_tensors(finding.case)), *finding.answer.outputs]
    return sum(each.size for each in (*feeds, *tensors))


def _obstacle(finding: Finding, wanted: Expectation) -> str:
    """Why OpTester would miss the fault, or go on failing without it. It completes "OpTester"."""
    if finding.huge:
        return "cannot build an input from a formula"
    case, target = finding.case, finding.target
    tensors = [*finding.answer.outputs, *(array for _, array in case.given())]
    has_settings = target.kind == "ort" and (target.options or target.provider_library)
    obstacles = {
        "makes a new session for each run, and this fault needs earlier runs": finding.past,
        "runs one node, and this fault needs its neighbours": case.is_graph,
        "cannot leave the outcome open, and counts a graph that does not resolve as refused": (
            finding.answer.kind != "defined"
        ),
        "is not exported for this old version of the operator": _is_respelled(case),
        "cannot declare these symbolic shapes": case.symbolic,
        "checks only the last of several runs, and this fault shows now and then": finding.is_flaky,
        "does not look at the feeds after a run": wanted.watches_feeds,
        "skips a test whose opset it does not know": finding.verdict == "unsupported",
        "has no default provider with these settings": (
            has_settings or staging.wrapper(finding) or staging.provider(finding) not in _FACTORIES
        ),
        "cannot be given a tensor as an attribute": any(
            isinstance(each, onnx.TensorProto) for each in case.attributes.values()
        ),
        "cannot be given these tensors as literals": (
            _size(finding) > _MOST_IN_OPTESTER or not all(map(cpp.has_elements, tensors))
        ),
    }
    if found := next((text for text, applies in obstacles.items() if applies), ""):
        return found
    return "" if _resolves(finding) else "infers shapes strictly, and onnx's inference fails here"


def _is_respelled(case: Case) -> bool:
    spellings = (older.attribute_for_input, older.implied_count, older.empty_if_omitted)
    return any(each(case.op, case.opset) for each in spellings)


def _resolves(finding: Finding) -> bool:
    """Whether strict inference accepts the shapes of the reference's outputs."""
    model = deepcopy(finding.stored.model)
    for declared, array in zip(model.graph.output, finding.answer.outputs, strict=True):
        code = declared.type.tensor_type.elem_type
        declared.type.CopyFrom(onnx.helper.make_tensor_type_proto(code, array.shape))
    try:
        shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except shape_inference.InferenceError:
        return False
    return True


def _is_plain(array: Array) -> bool:
    """Whether OpTester's own comparison, with no tolerance, accepts only this very output.

    It takes one zero for the other, an infinity for the largest float, and anything for a
    bfloat16 NaN.
    """
    if type_name(array.dtype) not in ("float16", "bfloat16", "float32", "float64"):
        return array.dtype.kind in "iubO"
    with np.errstate(invalid="ignore"):
        sizes = np.abs(array.astype(np.float64))
    return bool(((sizes > 0) & (sizes < float(float_info(array.dtype).max))).all())
