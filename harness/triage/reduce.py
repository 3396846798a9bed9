"""The one reducer. Cases, graphs, pasts and packs differ only in their edits."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def reduce(
    start: T,
    edits: Callable[[T], Iterable[T]],
    still_fails: Callable[[T], bool],
    key: Callable[[T], Hashable],
    is_done: Callable[[], bool] = lambda: False,
) -> T:
    """Take each edit that still fails, until none does or `is_done` says so.

    Edits come boldest first. Nothing with the same `key` is tried twice, so this ends even if one
    edit undoes another.
    """
    return reduce_in_groups(
        start, lambda best: ([x] for x in edits(best)), still_fails, key, is_done
    )


def reduce_in_groups(
    start: T,
    groups: Callable[[T], Iterable[Iterable[T]]],
    still_fails: Callable[[T], bool],
    key: Callable[[T], Hashable],
    is_done: Callable[[], bool],
) -> T:
    """As `reduce`, for edits that are costly to make. A group that is skipped is never read."""
    best, seen, position, has_improved = start, {key(start)}, 0, False
    while True:
        # After a success it goes on from the same group, as those before it have only just failed.
        rest = islice(enumerate(groups(best)), position, None)
        for number, edit in ((number, edit) for number, group in rest for edit in group):
            if is_done():
                return best
            if (mark := key(edit)) not in seen:
                seen.add(mark)
                if still_fails(edit):
                    best, position, has_improved = edit, number, True
                    break
        else:
            if not has_improved:
                return best
            position, has_improved = 0, False


def with_fewer(items: Sequence[T]) -> Iterator[tuple[T, ...]]:
    """Edits that leave out each half, then each quarter, and so on."""
    size = len(items) // 2
    while size:
        yield from ((*items[:at], *items[at + size :]) for at in range(0, len(items), size))
        size //= 2
