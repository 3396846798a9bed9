"""JSON that people edit: each value knows its line, so that an error can say where it is."""

import difflib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
from google.protobuf.message import DecodeError

T = TypeVar("T")
# The keys and indices that lead to a value.
Path = tuple[str | int, ...]

# Commas and colons say nothing once the text is known to be JSON.
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s\[\]{},:]+')
_KINDS = {"object": "an object in { }", "array": "a list in [ ]", "str": "a string"}
_KINDS |= {"int": "a whole number"}


@dataclass(frozen=True)
class Located:
    value: Any
    path: Path
    lines: Mapping[Path, int]

    def __getitem__(self, key: str | int) -> "Located":
        return Located(self.value[key], (*self.path, key), self.lines)

    def members(self, key: str) -> list["Located"]:
        """Those of the list or the object under this key, which may be absent."""
        own = self.value.get(key, [])
        return [self[key][each] for each in (own if isinstance(own, dict) else range(len(own)))]

    def error(self, message: str) -> ValueError:
        return ValueError(f"line {self.lines[self.path]}: {message}")

    def check_name(self, what: str, name: object, valid: Collection[object]) -> None:
        if name not in valid:
            spelled = {str(each).lower(): each for each in valid}
            (nearest,) = difflib.get_close_matches(str(name).lower(), spelled, 1, 0)
            raise self.error(f"the {what} {name!r} is unknown (is it {spelled[nearest]!r}?)")

    def read(self, kind: type[T], keys: Collection[str] = ()) -> T:
        """The value as this type. `keys` are those that a misspelt one may have been meant for."""
        try:
            return msgspec.convert(self.value, kind)
        except msgspec.ValidationError as error:
            problem, _, where = str(error).partition(" - at `$")
            place = self
            for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", where.partition("[...]")[0]):
                place = place[key or int(index)]
            raise place._explained(problem, keys) from error

    def _explained(self, problem: str, keys: Collection[str]) -> ValueError:
        name = next((f'"{key}"' for key in self.path[::-1] if isinstance(key, str)), "the file")
        what = f"an item of {name}" if self.path[-1:] and isinstance(self.path[-1], int) else name
        named = problem.partition("`")[2].partition("`")[0]
        if "unknown field" in problem:
            self[named].check_name("key", named, set(keys) - {named})
        if "missing required field" in problem:
            return self.error(f'{what} lacks the key "{named}"')
        wanted = " or ".join(_KINDS.get(each, each) for each in named.split(" | ")[::-1])
        return self.error(f"{what} must be {wanted}, and not {json.dumps(self.value)[:60]}")

    @contextmanager
    def unpacking(self) -> Iterator[None]:
        """For a string that holds packed data, which can be damaged in any way."""
        try:
            yield
        except (ValueError, TypeError, LookupError, AttributeError, DecodeError) as error:
            raise self.error(f"the packed data here is damaged ({error})") from error


def locate(data: bytes) -> Located:
    """A key that is given twice is an error, since `json.loads` would drop the first."""
    document, lines = json.loads(data), dict[Path, int]()
    rows = enumerate(re.split(r"\r\n?|\n", data.decode(json.detect_encoding(data))), 1)
    tokens = ((number, token) for number, row in rows for token in _TOKEN.findall(row))

    def enter(path: Path, line: int, token: str) -> None:
        if path in lines:
            first = f"first on line {lines[path]}; join the two"
            raise ValueError(f"line {line}: the key {json.dumps(path[-1])} is given twice, {first}")
        lines[path], count = line, 0
        while token in "[{" and (first_token := next(tokens))[1] not in "]}":
            if token == "[":
                enter((*path, count), *first_token)
            else:
                enter((*path, json.loads(first_token[1])), first_token[0], next(tokens)[1])
            count += 1

    enter((), *next(tokens))
    return Located(document, (), lines)
