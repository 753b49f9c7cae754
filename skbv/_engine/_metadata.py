"""What a result reports about the resampling behind it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ResamplingMetadata:
    """How replicates were made. ``subject`` says what the terms are over."""

    n_resamples: int
    subject: str
    resampling: str | None = None
    algorithm: str | None = None
    n_redraws: int = 0
    notes: tuple[str, ...] = ()
    out_of_bag: bool = False
    n_train: int | None = None  # Training rows, or groups if there are any.
