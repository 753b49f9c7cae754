"""When ``n_resamples="auto"`` stops."""

from collections.abc import Iterable

from skbv._data._predictions import Accumulator
from skbv._problem._problem import Problem
from skbv._resampling._plans import ResamplingPlan

# With fewer predictions of a row, the Monte Carlo error itself is too noisy to use.
MIN_REPLICATES_PER_ROW = 8
_CHECKPOINTS = (32, 48, 64, 96, 128, 192, 256, 384, 512)
# The first check comes later out of bag, where only some replicates predict each row.
_FIRST_CHECKPOINT_ON_TEST_ROWS = 20
_FIRST_CHECKPOINT = 24


class StoppingRule:
    """Stops once no estimate's Monte Carlo error exceeds its standard error.

    ``checkpoints`` are the replicate counts at which to ask ``has_converged``. A plan
    of fixed size has only its last one, and always converges there.
    """

    def __init__(
        self,
        problem: Problem,
        plan: ResamplingPlan,
        accumulators: Iterable[Accumulator],
    ) -> None:
        self._pending = [] if plan.size else list(accumulators)
        limit = plan.size or problem.options.max_auto_resamples
        first = _FIRST_CHECKPOINT
        if plan.is_bootstrap and not problem.evaluation.is_out_of_bag:
            first = _FIRST_CHECKPOINT_ON_TEST_ROWS
        counts = () if plan.size else (first, *_CHECKPOINTS)
        self.checkpoints = [n for n in counts if plan.min_auto_size <= n < limit]
        self.checkpoints.append(limit)

    def has_converged(self) -> bool:
        # More replicates only add precision, so no accumulator is checked again.
        self._pending = [
            accumulator
            for accumulator in self._pending
            if any(
                precision.monte_carlo_error > precision.standard_error
                for precision in accumulator.iter_precisions()
            )
        ]
        return not self._pending
