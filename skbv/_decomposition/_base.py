"""The interface that all decomposers share."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from skbv._data._predictions import Accumulator, Precision, ReplicatePredictions
from skbv._decomposition._decomposition import Decomposition
from skbv._engine._metadata import ResamplingMetadata


class Decomposer(Accumulator, Protocol):
    """Accumulates one model's replicates, and decomposes their error.

    The standard errors from ``iter_precisions`` always include training-set variance,
    even on test rows, since more replicates cannot reduce it.
    """

    responses: tuple[str, ...] = ()

    def make_results(self, metadata: ResamplingMetadata) -> dict[str, Decomposition]:
        """Return the decomposition by each method, keyed by the method's name."""


class CompositeDecomposer(Decomposer):
    """Feeds the replicates to several decomposers. ``names`` orders the results."""

    def __init__(self, parts: Sequence[Decomposer], names: Sequence[str]) -> None:
        self._parts = parts
        self._names = names
        self.responses = tuple(dict.fromkeys(r for p in parts for r in p.responses))

    def add(self, replicate: ReplicatePredictions) -> None:
        self.add_batch([replicate])

    def add_batch(self, replicates: Sequence[ReplicatePredictions]) -> None:
        for part in self._parts:
            part.add_batch(replicates)

    def iter_precisions(self) -> Iterator[Precision]:
        for part in self._parts:
            yield from part.iter_precisions()

    def make_results(self, metadata: ResamplingMetadata) -> dict[str, Decomposition]:
        results: dict[str, Decomposition] = {}
        for part in self._parts:
            results |= part.make_results(metadata)
        return {name: results[name] for name in self._names}


def check_rows_repeat(counts: np.ndarray, metadata: ResamplingMetadata) -> None:
    """Raise unless some row has two replicates. ``counts`` has each row's number."""
    if metadata.resampling and counts.max() < 2:
        raise ValueError(
            f"No row is held out of two of the {metadata.n_resamples} resamples "
            f"({metadata.resampling}), so variance cannot be measured out of bag. "
            "Evaluate on test rows, or use more resamples or rows."
        )
