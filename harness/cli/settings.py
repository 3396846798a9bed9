"""Flags that a project keeps in pyproject.toml, under [tool.onnx-parity]."""

import difflib
import os
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, get_args

import msgspec

from harness.cli.flags import Flags
from harness.errors import UsageError

# Those that may have a table of their own, such as [tool.onnx-parity.fuzz].
COMMANDS = ("check", "fuzz", "compare", "replay", "audit", "export", "judge", "pytest")
_OF_A_TARGET = (
    *("python", "wrap", "option", "provider_library", "provider_device"),
    *("optimization", "precision"),
)
_BUDGETS = ("time", "cases")
_PATHS = ("out", "baseline", "corpus", "rules", "provider_library")


def kind_of(annotation: Any) -> Any:
    """The type of a flag's value, without its "| None"."""
    hint = get_args(annotation)[0]
    return hint if hint in (str, bool) else get_args(hint)[0]


_KINDS = {each.name: kind_of(each.type) for each in fields(Flags)} | {"jobs": int}


@dataclass(frozen=True)
class Settings:
    """`values` are by the names of Flags, with paths as seen from the working directory."""

    file: str = ""
    values: Mapping[str, Any] = field(default_factory=dict)

    def beside(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Those that apply beside the flags, which are None where they were not given."""
        overridden = [name for name, value in given.items() if value is not None]
        if any(name in overridden for name in _BUDGETS):
            overridden += _BUDGETS
        # What is declared of one target, such as its precision, must not excuse another.
        target = self.values.get("target")
        if target and given.get("target") not in (None, target, [target]):
            overridden += _OF_A_TARGET
        own = {name: x for name, x in self.values.items() if name in given.keys() - overridden}
        return {name: Path(x) if _KINDS[name] is Path else x for name, x in own.items()}

    def notice(self, used: Mapping[str, Any]) -> str:
        listed = (f"{name.replace('_', '-')} = {_shown(value)}" for name, value in used.items())
        return f"Settings from {self.file}: {'; '.join(listed)}" if used else ""


def _shown(value: object) -> str:
    return ", ".join(value) if isinstance(value, list) else str(value)


def read_settings(command: str, takes: Collection[str], ignores: Collection[str] = ()) -> Settings:
    """From the nearest file that has the table. The command `ignores` some of the common ones."""
    for file in (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents)):
        name = os.path.relpath(file)
        try:
            document = tomllib.loads(file.read_text("utf-8-sig")) if file.is_file() else {}
            if (table := document.get("tool", {}).get("onnx-parity")) is not None:
                common, own = _tables(table, command, Path(name).parent)
                for key in (each for each in own if each not in takes):
                    raise ValueError(f"{command} has no --{key.replace('_', '-')}")
                return Settings(name, {k: x for k, x in common.items() if k not in ignores} | own)
        except ValueError as error:
            raise UsageError(f"{name}: {error}") from error
    return Settings()


def _tables(table: Any, command: str, folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The common settings and the command's own. Those of other commands are checked too."""
    table = msgspec.convert(table, dict[str, Any])
    own = {x: _values(msgspec.convert(table.pop(x, {}), dict), folder) for x in COMMANDS}
    return _values(table, folder), own.get(command, {})


def _values(table: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    names, values = {name.replace("_", "-"): name for name in _KINDS}, {}
    for key, value in table.items():
        if key not in names:
            near = difflib.get_close_matches(key, [*names, *COMMANDS], 1)
            hint = f"did you mean {near[0]}?" if near else "the keys are the names of the flags"
            raise ValueError(f"[tool.onnx-parity] has no setting {key!r}; {hint}")
        try:
            values[names[key]] = _value(names[key], value, folder)
        except msgspec.ValidationError as error:
            raise ValueError(f"the setting {key} = {value!r} is wrong: {error}") from error
    return values


def _value(name: str, value: Any, folder: Path) -> Any:
    """A flag that can be repeated takes a list, or one value."""
    if (kind := _KINDS[name]) == list[str]:
        some = msgspec.convert(value if isinstance(value, list) else [value], list[str | int])
        return [_located(name, str(each), folder) for each in some]
    if kind in (str, Path):
        return _located(name, msgspec.convert(value, str), folder)
    if name == "jobs" and msgspec.convert(value, int) < 1:
        raise msgspec.ValidationError("Expected at least 1")
    return msgspec.convert(value, kind)


def _located(name: str, text: str, folder: Path) -> str:
    """A path starts at the file's folder, wherever the command runs."""
    is_file = ".py:" in text if name == "target" else name == "python" and "/" in text
    return str(folder / os.path.expanduser(text)) if is_file or name in _PATHS else text
