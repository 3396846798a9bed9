from rich.console import Console
from rich.text import Text

from reports.render.text import printable

console = Console(highlight=False)


def say(text: str, style: str = "") -> None:
    """Print text as it is: nothing in it is markup, and no line is broken."""
    console.print(Text(printable(text), style), soft_wrap=True)
