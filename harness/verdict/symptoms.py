"""The symptoms of refusals and crashes, from what the target said.

Baselines store symptoms, so a change here makes known faults new.
"""

import re
from dataclasses import replace
from functools import cache, lru_cache

from reference.kit.roles import Mode, Option
from reference.registry import OPERATORS
from reference.schema import schema
from reports.record.symptom import CRASHES, REFUSES, Symptom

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
    operator = OPERATORS[op]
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
    return " ".join(filter(None, [kind, *codes, *words])) or "no message"


def of_refusal(op: str, message: str) -> Symptom:
    return replace(REFUSES, detail=gist(op, message))


def of_crash(op: str, message: str) -> Symptom:
    """`message` is the supervisor's."""
    if found := re.fullmatch(r"killed by (.*)", message):
        # One stray access gives either, by where it lands.
        return Symptom(f"crashes ({found[1].replace('SIGBUS', 'SIGSEGV')})")
    if found := re.fullmatch(r"exited with (status \d+)", message):
        return Symptom(f"crashes (exit {found[1]})")
    if message.startswith("used more than"):
        return Symptom("uses too much memory")
    return replace(CRASHES, detail=gist(op, message))
