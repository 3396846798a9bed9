"""A symptom says how a case failed, in words that do not depend on the case or on the build.

Baselines store symptoms, so a change here makes known faults new.
"""

import re
from functools import cache, lru_cache

from gpu_impl.guarded import LEFT_UNWRITTEN
from harness.target.outcome import Outcome
from reference.neighbours import operator_of
from reference.roles import Mode, Option
from reference.schema import schema
from reports.record.cause import WRONG_VALUES

_MOST_WORDS = 40
_CODE = re.compile(
    r"\b(error|code|status|errno|failure|result)\W{1,4}?(\d+|0x[\da-f]{1,8})\b", re.I
)
# What an unrelated edit or another case changes, innermost first.
_PARTICULARS = re.compile(
    r"""
    \S*[/\\]\S* | \b[\w-]+\.(?:c|cc|cpp|cu|cuh|h|hpp|py|rs)\b        # paths
    | \[[^\[\]]*\] | <[^<>]*> | \{[^{}]*\} | \([-\d, .?]*\)           # shapes, template arguments
    | \b\w+\([^()]*::[^()]*\) | [\w:~]*::[\w:~]*(?:\([^()]*\))?       # C++ signatures
    | \b(?:const|virtual|static|void|unsigned|signed|long|short|char)\b
    | \b\w*(?:_result|_before\d|_after\d|_token_\d)\w*                # our nodes' names
    | (?:\b|_)(?:u?int|b?float|complex|[fiu]|bf|fp|cv_)\d\w*          # types, also in pad_f32_fast
    | \b0x[\da-f]+                                                    # addresses
    | \b(?:int|float|double|half|bool|string|object|mlfloat16|nan|inf)\b
    """,
    re.IGNORECASE | re.VERBOSE,
)


@cache
def _own_words(op: str) -> re.Pattern[str]:
    """The operator's modes and options, and its tensors' names where they are quoted."""
    operator = operator_of(op)
    values = [each for role in operator.named(Option).values() for each in role.values]
    for role in operator.named(Mode).values():
        values += [each for opset in (18, 25) for each in role.at(opset).values()]
    words = "|".join(sorted(each for each in values if isinstance(each, str))) or "$^"
    inputs = [each.name.removesuffix("0") for each in schema(op).inputs]
    names = "|".join([*inputs, "output", "result"])
    return re.compile(rf"\b(?:{words})\b|['\"](?:{names})\d*['\"]", re.IGNORECASE)


# A known refusal comes again and again, with the same message.
@lru_cache(maxsize=256)
def gist(op: str, message: str) -> str:
    """An error's class, codes and wording."""
    kind, colon, text = message.partition(": ")
    kind, text = (kind, text) if colon and kind.isidentifier() else ("", message)
    # ONNX Runtime first names the node, which its optimiser may have renamed.
    text = text.rpartition("Status Message:")[2]
    codes = dict.fromkeys(f"#{found[2]}" for found in _CODE.finditer(text))
    text = _own_words(op).sub(" ", text)
    for _ in range(3):  # Brackets nest.
        text = _PARTICULARS.sub(" ", text)
    words = re.findall(r"[^\W\d]+", text)
    if len(words) > _MOST_WORDS:
        words = [*words[: _MOST_WORDS // 2], *words[-_MOST_WORDS // 2 :]]
    return " ".join(filter(None, [kind, *codes, *words]))


def of_refusal(op: str, message: str) -> str:
    return f"refuses a valid case: {gist(op, message)}"


def of_crash(op: str, message: str) -> str:
    """`message` is the supervisor's."""
    if found := re.fullmatch(r"killed by (.*)", message):
        # One stray access gives either, by where it lands.
        return f"crashes ({found[1].replace('SIGBUS', 'SIGSEGV')})"
    if found := re.fullmatch(r"exited with (status \d+)", message):
        return f"crashes (exit {found[1]})"
    if message.startswith("used more than"):
        return "uses too much memory"
    return f"crashes: {gist(op, message)}"


_PARTICULARS_IN_FORMAT_1 = re.compile(
    r"\S*[/\\]\S*|\[[^\[\]]*\]|<[^<>]*>|\{[^{}]*\}|\([-\d, .?]*\)|'[^' ]*'|\S*\d\S*"
    r"|\b(?:float|double|half|bool|string|object|(?:bi)?linear|nearest|(?:bi)?cubic)\b"
)


def in_format_1(symptom: str, outcome: Outcome) -> str:
    """The symptom, mostly a coarser one, that baselines of format 1 have for the same failure."""
    if (symptom, outcome.fault) == (WRONG_VALUES, LEFT_UNWRITTEN):
        return LEFT_UNWRITTEN
    if symptom.startswith(("crashes", "uses too much")):
        return "crashes"
    if not symptom.startswith("refuses"):
        return symptom
    kind, _, text = outcome.message.partition(": ")
    text = text.rpartition("Status Message:")[2]
    for _ in range(2):
        text = _PARTICULARS_IN_FORMAT_1.sub(" ", text)
    words = re.findall(r"[^\W\d]+", text)
    return f"raises {kind}: {' '.join(words[-14:])}".removesuffix(": ")
