"""Text from a user or a target, made safe for Markdown."""

import re

from reports.render.text import printable


def text(value: str) -> str:
    """Text that no renderer takes for markup, a link or a mention, also within a table."""
    flat = " ".join(printable(value).split())
    return re.sub(
        r"[\\`*\[\]<>&|#~!@$]|(?<!\w)_|_(?!\w)|:(?=//)", lambda m: f"&#{ord(m[0])};", flat
    )


def block(value: str, language: str = "text") -> str:
    """A fence longer than any run of backticks within it."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", value)), default=0))
    return f"{fence}{language}\n{printable(value)}\n{fence}"
