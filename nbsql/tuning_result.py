"""What tuning reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figures:
    """By leave-one-out."""

    accuracy: float
    log_loss: float | None = None
    alpha: float | None = None


@dataclass(frozen=True)
class Tuning:
    documents: int
    """How many were sampled."""
    before: Figures
    after: Figures
    changed: bool
