"""How long jobs tell their caller how far they are."""

from collections.abc import Callable

# What is being done, how many documents so far, and the fraction done if that is known.
type Progress = Callable[[str, int, float | None], None]


def silent(activity: str, documents: int, fraction: float | None) -> None:
    """The default."""
