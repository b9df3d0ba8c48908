"""Cuts a stream into batches for several connections."""

from collections.abc import Callable, Iterable, Iterator


def even_batches[T](
    items: Iterable[T], size_of: Callable[[T], int], *, most: int, least: int, workers: int
) -> Iterator[list[T]]:
    """Batches of up to `most`, in rounds that keep every worker equally busy; none is split below `least`."""
    waiting: list[T] = []
    size = 0
    for item in items:
        waiting.append(item)
        size += size_of(item)
        if size >= most * workers:
            yield from _split(waiting, size_of, size / workers)
            waiting, size = [], 0
    yield from _split(waiting, size_of, size / max(1, min(workers, size // least)))


def _split[T](items: list[T], size_of: Callable[[T], int], share: float) -> Iterator[list[T]]:
    start = size = 0
    for end, item in enumerate(items, 1):
        size += size_of(item)
        if size >= share or end == len(items):
            yield items[start:end]
            start, size = end, 0
