"""Reading what a wrapping tool prints: valgrind, compute-sanitizer, or a compiler's sanitizer."""

import re

# Memory checkers see only what comes from malloc. Origins tell CPython's reports from a target's.
ENVIRONMENT = {"PYTHONMALLOC": "malloc", "VALGRIND_OPTS": "--track-origins=yes"}

_ERROR = re.compile(
    r"^==\d+== ((?:Invalid |Conditional jump|Use of uninit|Source and dest|Mismatched free).*)"
    r"|^========= ((?:Invalid |Uninitialized |Error: |Barrier error|Fatal |Warning: .*[Rr]ace"
    r"|Warning: .*hazard).*)"
    r"|(ERROR: \w+Sanitizer.*|runtime error: .*)",
    re.MULTILINE,
)
_END_OF_VALGRIND_REPORT = re.compile(r"^==\d+== ?$", re.MULTILINE)
_HARMLESS = re.compile(
    # CPython 3.11 multiplies the unset digit of a new integer by 0, which taints every use of it.
    r"was created by a heap allocation\n.*\n.*(?:_?PyLong_|longobject\.c|/(?:lib)?python3[^/\n]*\))"
    # The dynamic loader compares strings a word at a time.
    r"|\A.*\n.*strncmp.*\n.*(?:dl-load\.c|/ld-linux)"
)


def first_error(text: str) -> tuple[str, str] | None:
    """The headline of the first error that is the target's, and the text from there on."""
    for found in _ERROR.finditer(text):
        rest = text[found.start() :]
        if not (found[1] and _HARMLESS.search(_END_OF_VALGRIND_REPORT.split(rest, maxsplit=1)[0])):
            return found[found.lastindex or 0].strip(), rest
    return None


def has_error(text: str) -> bool:
    """Whether a report has begun, harmless or not."""
    return bool(_ERROR.search(text))
