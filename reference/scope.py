"""Which operators and opsets the reference judges."""

from functools import cache

from reference.case import OPSETS, CaseError
from reference.ops import OPERATORS
from reference.schema import check_known, exists, schema


@cache
def check_scope(op: str, opset: int) -> None:
    if op not in OPERATORS:
        raise CaseError(f"{op} is not one of {', '.join(OPERATORS)}")
    check_known(opset)
    known = {schema(op, each).version for each in OPSETS if exists(op, each)}
    if exists(op, opset) and schema(op, opset).version not in known:
        raise CaseError(
            f"{op} at opset {opset} differs from the versions in opsets {OPSETS[0]}-{OPSETS[-1]}; "
            "convert the model with onnx.version_converter"
        )
