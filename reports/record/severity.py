"""How grave a finding is."""

from collections.abc import Iterable

# The gravest first, as they are stored and as --fail-on takes them.
LEVELS = ("wrong", "crash", "extreme", "imprecise", "refusal", "gap")
WRONG, CRASH, EXTREME, IMPRECISE, REFUSAL, GAP = LEVELS

_OF_VERDICT = {
    # Unless each of its cases was seen to need an extreme value, or to be only imprecise.
    "mismatch": WRONG,
    "crash": CRASH,
    "timeout": CRASH,
    "refused": REFUSAL,
    "accepted-invalid": REFUSAL,
    "opset-hole": GAP,
    "fallback": GAP,
    "unsupported": GAP,
}


def of_verdict(verdict: str) -> str:
    return _OF_VERDICT[verdict]


def rank(level: str) -> int:
    """0 is the gravest. A level from a later release counts as that, so that no gate lets it by."""
    return LEVELS.index(level) if level in LEVELS else 0


def gravest(levels: Iterable[str]) -> str:
    return LEVELS[min(map(rank, levels))]


def reaches(level: str, gate: str) -> bool:
    return rank(level) <= rank(gate)
