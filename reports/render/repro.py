"""repro.py: a script that needs only the runtime, onnx and NumPy."""

import base64
import zlib
from typing import Any

from onnx import TensorProto

from reference.dtypes import Array, onnx_code
from reference.huge_case import fed_shapes
from reports.record.finding import Finding
from reports.record.onnx_folder import loads, tensor_bytes
from reports.render import staging
from reports.render.expectation import expectation
from reports.render.templating import environment

_KINDS = ("kernels", "ort", "onnx_reference", "open_vino", "user")


def _blob(data: bytes) -> str:
    text = base64.b64encode(zlib.compress(data, 1 if len(data) > 2**16 else 9)).decode()
    if len(text) <= 72:
        return f'"{text}"'
    return (
        "\n    ".join(["", *(f'"{text[at : at + 92]}"' for at in range(0, len(text), 92))]) + "\n"
    )


def _tensor(array: Array) -> str:
    return f"tensor({_blob(tensor_bytes(array, ''))})"


environment.filters |= {"tensor": _tensor, "blob": _blob}


def kind_of(finding: Finding) -> str:
    return finding.target.kind if finding.target.kind in _KINDS else "user"


def how_to_run(finding: Finding) -> dict[str, Any]:
    """What the templates that start a target need."""
    runs, outputs = (*finding.past, finding.stored), finding.answer.outputs
    tensors = (each for run in runs for each in (*run.feeds.values(), *outputs))
    return {
        "finding": finding,
        "target": finding.target,
        "kind": kind_of(finding),
        "is_wrapped": bool(staging.wrapper(finding)),
        "forbids_fallback": staging.forbids_fallback(finding),
        "variables": staging.variables(finding),
        "is_native": all(onnx_code(each.dtype) <= TensorProto.COMPLEX128 for each in tensors),
    }


def repro(finding: Finding) -> str:
    return environment.get_template("repro.py.jinja").render(
        **how_to_run(finding),
        heading=staging.heading(finding, shows_case=True),
        expectation=expectation(finding),
        loads=loads([*finding.past, finding.stored]),
        shapes=fed_shapes(finding.stored),
        attempts=staging.attempts(finding),
        poison=staging.POISON,
    )
