"""JSON that people edit: each value knows its line, so that an error can say where it is."""

import difflib
import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import DecodeError

# Commas and colons say nothing once the text is known to be JSON.
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s\[\]{},:]+')
_KINDS = {dict: "an object in { }", list: "a list in [ ]", str: "a string", int: "a whole number"}


@dataclass(frozen=True)
class Located:
    """The members of a list or an object are Located too. `what` names the value in an error."""

    value: Any
    line: int
    what: str

    def error(self, message: str) -> ValueError:
        return ValueError(f"line {self.line}: {message}")

    def of(self, *kinds: type) -> Any:
        """The value, which must have one of these types. A boolean is no number here."""
        if type(self.value) not in kinds:
            is_nested = isinstance(self.value, dict | list)
            found = _KINDS[type(self.value)] if is_nested else json.dumps(self.value)[:60]
            wanted = " or ".join(_KINDS[each] for each in kinds)
            raise self.error(f"{self.what} must be {wanted}, and not {found}")
        return self.value

    def members(self, *kinds: type) -> list["Located"]:
        """Those of a list, which must each have one of these types."""
        for each in self.of(list):
            each.of(*kinds)
        return list(self.value)

    def fields(self, required: Collection[str], optional: Collection[str]) -> dict[str, "Located"]:
        """Those of an object. A misspelt key must not be ignored, and dropped on the next write."""
        for key, each in self.of(dict).items():
            each.check_name("key", key, [*required, *optional])
        for key in (each for each in required if each not in self.value):
            raise self.error(f'{self.what} lacks the key "{key}"')
        return dict(self.value)

    def check_name(self, what: str, name: object, valid: Collection[object]) -> None:
        if name not in valid:
            spelled = {str(each).lower(): each for each in valid}
            (nearest,) = difflib.get_close_matches(str(name).lower(), spelled, 1, 0)
            raise self.error(f"the {what} {name!r} is unknown (is it {spelled[nearest]!r}?)")

    @contextmanager
    def unpacking(self) -> Iterator[None]:
        """For a string that holds packed data, which can be damaged in any way."""
        try:
            yield
        except (ValueError, TypeError, LookupError, AttributeError, DecodeError) as error:
            raise self.error(f"{self.what} is damaged ({error})") from error

    def plain(self) -> Any:
        """As `json.loads` gives it."""
        if isinstance(self.value, dict):
            return {key: each.plain() for key, each in self.value.items()}
        return [each.plain() for each in self.value] if isinstance(self.value, list) else self.value


def locate(data: bytes) -> Located:
    """A key that is given twice is an error, since `json.loads` would drop the first."""
    json.loads(data)  # It says where the syntax is wrong.
    tokens = _tokens(data.decode(json.detect_encoding(data)))
    return _value(*next(tokens), tokens, "the file")


def _tokens(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        yield from ((number, token) for token in _TOKEN.findall(line))


def _value(line: int, token: str, rest: Iterator[tuple[int, str]], what: str) -> Located:
    if token == "[":
        members = []
        while (first := next(rest))[1] != "]":
            members.append(_value(*first, rest, f"an item of {what}"))
        return Located(members, line, what)
    if token == "{":
        fields: dict[str, Located] = {}
        while (first := next(rest))[1] != "}":
            if (key := json.loads(first[1])) in fields:
                raise ValueError(
                    f"line {first[0]}: the key {first[1]} is given twice, first on line "
                    f"{fields[key].line}; join the two"
                )
            fields[key] = _value(*next(rest), rest, first[1])
        return Located(fields, line, what)
    return Located(json.loads(token), line, what)
