"""The text that a compiler is given."""

import re
from collections.abc import Sequence
from pathlib import Path

from gpu_impl.kernel import DEFINES, Kernel

PACKAGE = Path(__file__).parent
INCLUDE_FOLDERS = (PACKAGE / "ops", PACKAGE / "include")


def translation_unit(kernels: Sequence[Kernel]) -> str:
    """A source file with an entry point for each of these kernels of one operator."""
    lines = [f"#define {name} {value}" for name, value in DEFINES.items()]
    lines.append(f'#include "{kernels[0].source}"')
    lines += [f"ENTRY({kernel.name}, {kernel.template})" for kernel in kernels]
    return "\n".join(lines) + "\n"


def included_text(name: str) -> str:
    """A file and all that it includes: what a build depends on."""
    (path,) = (folder / name for folder in INCLUDE_FOLDERS if (folder / name).exists())
    text = path.read_text(encoding="utf-8")
    return text + "".join(map(included_text, re.findall(r'^#include "(.+)"', text, re.MULTILINE)))
