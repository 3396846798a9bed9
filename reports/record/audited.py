"""How one node of an audited model fared."""

from dataclasses import dataclass

RIGHT, OPTIMISED_AWAY = "right on the device", "optimised away"
WRONG, IMPRECISE, FALLS_BACK = "wrong", "imprecise", "falls back"
UNSUPPORTED, INVALID, NOT_TESTED = "unsupported", "invalid", "not tested"
UNSPECIFIED = "relies on an unspecified corner"
RIGHT_ONES, WRONG_ONES = (RIGHT, OPTIMISED_AWAY), (WRONG, IMPRECISE)
# A node has one of these only if its results on the device were held to the reference's.
JUDGED = (*RIGHT_ONES, *WRONG_ONES)


@dataclass(frozen=True)
class AuditedNode:
    """`assumptions` say how it was judged, if not whole and by its own rule. `message` is the
    target's. `work` counts its multiplications and other steps on elements. `error` is that of its
    worst element, as a share of what is allowed."""

    name: str
    op: str
    status: str
    detail: str = ""
    assumptions: tuple[str, ...] = ()
    findings: tuple[str, ...] = ()
    message: str = ""
    work: int = 0
    error: float | None = None
