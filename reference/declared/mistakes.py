"""Saying where in a user's file a mistake is."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from reference.case import CaseError
from reference.declared.declaration import Invalid, Unspecified
from reference.declared.shapes import RuleError


class LocatedError(RuleError):
    """Its text begins with the file and the line."""


@contextmanager
def located(file: str, line: int = 0) -> Iterator[None]:
    """Blame any error on the last line of the file that it passed through, or else on `line`."""
    try:
        yield
    except (LocatedError, Invalid, Unspecified, CaseError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [line, *(each.lineno for each in frames if each.filename == file)]
        what = str(error) if isinstance(error, RuleError) else f"{type(error).__name__}: {error}"
        if isinstance(error, SyntaxError) and error.filename == file:
            lines, what = [error.lineno], error.msg
        raise LocatedError(f"{file}{f':{lines[-1]}' if lines[-1] else ''}: {what}") from error


def place_of(function: Callable[..., Any]) -> tuple[str, int]:
    return function.__code__.co_filename, function.__code__.co_firstlineno
