"""How much a cause says about its fault, in bits.

A condition that one case in eight meets is worth three bits. Unrelated faults often share a
common condition, such as a float type, and rarely a rare one, such as a NaN in cubic mode. The
worth of traits and symptoms is an estimate, which the benchmarks of groups and mutants put to the
test.
"""

from dataclasses import replace
from functools import cache
from math import log2

from reference.case import MAX_RANK, OPSETS
from reference.kit.roles import Option
from reference.registry import OPERATORS
from reference.schema import schema
from reference.traits import Weight, is_size
from reports.record.cause import Cause
from reports.record.symptom import WRONG_VALUES

_TRAIT_BITS = {Weight.INCIDENTAL: 0.5, Weight.NOTABLE: 3.0, Weight.STRUCTURAL: 3.0}
# A case of one size has the traits of all smaller sizes, so each of them adds only a step.
_SIZE_STEP_BITS = 1.25
# A mode or an option selects code, and so says more than its few values suggest.
_PATH_FACTOR = 1.5
# Few cases have a second type that differs from the usual one, so to need it says much.
_OTHER_TYPES = 12
_OTHER_VALUES = 3


def bits(cause: Cause) -> float:
    traits = sum(
        _SIZE_STEP_BITS if is_size(name) else _TRAIT_BITS[weight]
        for name, weight in cause.needs.items()
    )
    settings = sum(_setting_bits(cause.op, name, len(some)) for name, some in cause.where.items())
    return _symptom_bits(cause) + traits + settings


def in_common(a: Cause, b: Cause) -> Cause:
    """What both causes say."""
    is_same = a.symptom.steady == b.symptom.steady
    agreed = [name for name in a.where if name in b.where]
    # Types are so many that any two short lists of them would together still seem to say much.
    if "type" in agreed and set(a.where["type"]).isdisjoint(b.where["type"]):
        agreed.remove("type")
    return replace(
        a,
        symptom=a.symptom if is_same else WRONG_VALUES,
        needs={name: weight for name, weight in a.needs.items() if name in b.needs},
        where={name: tuple({*a.where[name], *b.where[name]}) for name in agreed},
    )


def _symptom_bits(cause: Cause) -> float:
    symptom = cause.symptom.steady
    if symptom == WRONG_VALUES or symptom.is_deviation:
        return 0.5
    # An error message is all but a name.
    return 4.0 if symptom.names_its_fault or cause.verdict == "refused" else 2.0


@cache
def _setting_bits(op: str, name: str, listed: int) -> float:
    paths: dict[str, int] = {}
    others = {"rank": MAX_RANK + 1, "opset": len(OPSETS)}
    if operator := OPERATORS.get(op):
        paths = {option: len(role.values) for option, role in operator.named(Option).items()}
        paths["mode"] = len(operator.modes(OPSETS[-1]))
        others["type"] = len(schema(op).inputs[operator.typed_by].types)
    if name.endswith(" type"):
        paths[name] = _OTHER_TYPES
    factor, total = (_PATH_FACTOR, paths[name]) if name in paths else (1, others.get(name))
    return factor * log2(max((total or _OTHER_VALUES) / listed, 1))
