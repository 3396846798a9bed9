"""Text from a user or a target as Markdown that stays text, and reads well unrendered too."""

import re

from reports.render.text import printable

_MARKUP = re.compile(
    r"""
    [\\`*~$@\#] | (?<![^\W_])_ | _(?![^\W_])  # emphasis, mathematics, a mention, an issue
    | <[^=] | &\w+; | :[\w+-]+:               # a tag, an entity, an emoji
    | \]\( | :// | www\. | \bGH-\d            # a link
    """,
    re.IGNORECASE | re.VERBOSE,
)
# What starts a list, a quotation, a rule or a link's definition.
_OPENER = re.compile(r"[-+=]+$|\d+[.)]$|[>\[<]")


def _fence(value: str, least: int) -> str:
    """Longer than any run of backticks within the value."""
    return "`" * max(least, 1 + max(map(len, re.findall("`+", value)), default=0))


def _code(word: str) -> str:
    core = word.rstrip(",;.") if _MARKUP.search(word.rstrip(",;.")) else word
    fence, gap = _fence(core, 1), " " if "`" in core else ""
    return f"{fence}{gap}{core}{gap}{fence}{word.removeprefix(core)}"


def prose(value: str) -> str:
    """One line, with each word that could be taken for markup, a link or a mention as code.

    An escape would not do: GitHub finds links and mentions in the text after it is unescaped.
    """
    words = printable(value).split()

    def is_markup(place: int, word: str) -> bool:
        if word == "*":  # Between spaces it is a product.
            return place in (0, len(words) - 1)
        return bool(_MARKUP.search(word) or (place == 0 and _OPENER.match(word)))

    return " ".join(_code(word) if is_markup(n, word) else word for n, word in enumerate(words))


def text(value: str) -> str:
    """Prose that is safe within a table too."""
    return prose(value).replace("|", "\\|")


def block(value: str, language: str = "text") -> str:
    fence = _fence(value, 3)
    return f"{fence}{language}\n{printable(value)}\n{fence}"
