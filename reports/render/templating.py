"""The templates' environment. Every value is escaped for the language that it lands in."""

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from reports.render import results, rules, titles
from reports.render.text import printable
from reports.render.wording import describe_target


def _comment(text: str) -> str:
    """One line that is safe after `#` or `//`: no line break, splice or coding declaration."""
    return (
        " ".join(printable(text).split())
        .replace("\\", "/")
        .replace("coding", "coding ")
        .rstrip("/?")
    )


environment = Environment(
    loader=PackageLoader("reports.render"),
    autoescape=select_autoescape(["html", "html.jinja"], default=False),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
environment.globals |= {"results": results, "rules": rules, "titles": titles}
environment.filters |= {"python": ascii, "comment": _comment, "describe_target": describe_target}
