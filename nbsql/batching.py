"""Cuts a stream into batches for several connections."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain


def batches_of[T](
    items: Iterable[T], size_of: Callable[[T], int], *, most: int, least: int = 1, shares: Sequence[float] = (1,)
) -> Iterator[list[T]]:
    return chain.from_iterable(rounds_of(items, size_of, most=most, least=least, shares=shares))


def rounds_of[T](
    items: Iterable[T], size_of: Callable[[T], int], *, most: int, least: int, shares: Sequence[float]
) -> Iterator[Iterator[list[T]]]:
    """Rounds of one batch for each worker, sized by its share, and `most` on average.

    The last round is split as well, so that no worker idles at the end, unless its batches would be under `least`.
    """
    waiting: list[T] = []
    size = 0
    for item in items:
        waiting.append(item)
        size += size_of(item)
        if size >= most * len(shares):
            yield _split(waiting, size_of, size, shares)
            waiting, size = [], 0
    if waiting:
        yield _split(waiting, size_of, size, shares[: max(size // least, 1)])


def _split[T](items: list[T], size_of: Callable[[T], int], size: int, shares: Sequence[float]) -> Iterator[list[T]]:
    """Empties `items` as it goes, so that a batch is freed once it is done."""
    items.reverse()
    for number, share in enumerate(shares, 1):
        batch: list[T] = []
        room = size * share / sum(shares)
        while items and (room > 0 or number == len(shares)):
            batch.append(items.pop())
            room -= size_of(batch[-1])
        if batch:
            yield batch
