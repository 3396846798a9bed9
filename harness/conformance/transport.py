"""Events as plain data, for pytest-xdist's channel. Nothing that comes over it is unpickled."""

from typing import Any

import msgspec

from harness.events import Event, Found, Gap, Pending, Progress, Started, Tried, Unproven
from reports.record.files import converted
from reports.record.finding import from_files, to_files

_CARRIERS: dict[str, type[Found | Gap | Pending]] = {
    each.__name__: each for each in (Found, Gap, Pending)
}
_PLAIN: dict[str, type[Event]] = {
    each.__name__: each for each in (Started, Tried, Unproven, Progress)
}


def encode(event: Event) -> tuple[str, Any]:
    if isinstance(event, Found | Gap | Pending):
        return type(event).__name__, event.finding and to_files(event.finding)
    return type(event).__name__, msgspec.to_builtins(event)


def decode(kind: str, body: Any) -> Event:
    if kind in _PLAIN:
        return converted(body, _PLAIN[kind])
    return Pending(None) if body is None else _CARRIERS[kind](from_files(body, "a finding"))
