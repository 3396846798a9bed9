"""repro.py: a script that needs only the runtime, onnx and NumPy."""

import base64
import textwrap
import zlib

from onnx import TensorProto

from reference.dtypes import Array, onnx_code
from reports.record.finding import Finding
from reports.record.onnx_folder import loads, tensor_bytes
from reports.render import rules, titles, wording
from reports.render.expectation import expectation
from reports.render.templating import environment
from reports.render.text import show_evidence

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


def repro(finding: Finding) -> str:
    target, arguments = finding.target, finding.target.arguments
    heading = [
        *textwrap.wrap(titles.title(finding.causes), 98),
        *textwrap.wrap(f"Seen on {wording.describe_target(target)}", 98),
        "",
        *(line[:300] for line in show_evidence(finding).splitlines()[:40]),
        "",
        *textwrap.wrap(rules.rule(finding), 98),
    ]
    if "--wrap" in arguments[:-1]:
        heading.append(f"Run it under: {arguments[arguments.index('--wrap') + 1]}")
    return environment.get_template("repro.py.jinja").render(
        finding=finding,
        target=target,
        kind=target.kind if target.kind in _KINDS else "user",
        heading=heading,
        expectation=expectation(finding),
        loads=loads([*finding.past, finding.stored]),
        is_wrapped="--wrap" in arguments,
        is_native=all(
            onnx_code(t.dtype) <= TensorProto.COMPLEX128
            for run in (*finding.past, finding.stored)
            for t in (*run.feeds.values(), *finding.answer.outputs)
        ),
    )
