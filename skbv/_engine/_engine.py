"""The engine, which fits the replicates for every entry point.

Replicates are computed in rounds that fit in memory. A replicate depends only on the
plan's seed and its own index, and reaches the accumulators in order, so the workers
cannot change a result.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

from joblib import cpu_count
from tqdm import tqdm

from skbv._backends._base import Inspector, PredictionRequest
from skbv._data._evaluation import EvaluationData
from skbv._data._predictions import Accumulator, ReplicatePredictions, Resample
from skbv._data._rows import count_rows
from skbv._engine._failures import check_all_rows_evaluated
from skbv._engine._metadata import ResamplingMetadata
from skbv._engine._pool import WorkerPool
from skbv._engine._rounds import Round, RoundRunner, releases_gil
from skbv._engine._stopping import StoppingRule
from skbv._estimators._components import get_final_step
from skbv._estimators._fitted import FittedReplicates
from skbv._problem._options import DEFAULT_RESAMPLE_COUNT
from skbv._problem._problem import Problem
from skbv._resampling._plans import ResamplingPlan
from skbv._utils._notes import Note

ROUND_ELEMENT_COUNT = 2**24
_MAX_REPORTED_FAILURES = 2
_PROGRESS_STEP_COUNT = 20


@dataclass
class ResamplingRun:
    """What the engine did: each resample's last attempt, and each model's algorithms.

    On request, ``kept`` has each replicate of the first model, as a fitted object and
    its position there.
    """

    plan: ResamplingPlan
    algorithms: list[set[str]]
    uses_threads: bool
    unit_count: int
    failures: list[str] = field(default_factory=list)
    attempts: list[int] = field(default_factory=list)
    kept: list[tuple[FittedReplicates, int]] = field(default_factory=list)
    has_converged: bool = True

    def get_resample(self, index: int) -> Resample:
        return self.plan.draw(index, self.attempts[index])

    def get_algorithm(self, model_index: int = 0) -> str:
        return join_algorithms(self.algorithms[model_index])

    def get_notes(self) -> tuple[str, ...]:
        notes = list(self.plan.notes)
        if self.failures:
            # Messages that differ only in their numbers are listed once.
            distinct = {re.sub(r"\d+", "", text): text for text in self.failures}
            causes = " ".join(list(distinct.values())[:_MAX_REPORTED_FAILURES])
            message = "Resamples drawn again, as a model failed on them"
            notes.append(Note("redrawn", f"{message}: {len(self.failures)}. {causes}"))
        if not self.has_converged:
            message = "n_resamples='auto' reached its limit before it converged."
            notes.append(Note("not_converged", message))
        return tuple(notes)

    def get_metadata(
        self, evaluation: EvaluationData | None = None, model_index: int = 0
    ) -> ResamplingMetadata:
        count = len(self.attempts)
        rows = "out of bag" if evaluation is None else evaluation.describe()
        return ResamplingMetadata(
            count,
            f"{self.plan.describe(count)} of the training rows, {rows}",
            self.plan.name,
            self.get_algorithm(model_index),
            sum(self.attempts),
            self.get_notes(),
            evaluation is None or evaluation.is_out_of_bag,
            self.unit_count,
        )


def join_algorithms(names: Iterable[str]) -> str:
    return "+".join(sorted(names, key=lambda name: (name == "refit", name)))


def run_resamples(
    problem: Problem,
    plan: ResamplingPlan,
    accumulators: Sequence[Sequence[Accumulator]],
    *,
    keep: bool = False,
    inspect: Inspector | None = None,
    max_fits: float = inf,
    refit_reasons: Mapping[int, str] | None = None,
) -> ResamplingRun:
    """Fit all models on each resample, and feed each model's accumulators.

    Without test rows, a replicate predicts the rows that its resample holds out. A
    plan without a size continues until the stopping rule is met. ``inspect`` adds its
    own per-row arrays to the predictions, and needs real fits. A run that needs more
    than ``max_fits`` real fits raises :class:`FitLimitError`. ``refit_reasons`` has, by
    model index, why a fast path that the caller tried did not apply.
    """
    options = problem.options
    all_accumulators = [each for of_model in accumulators for each in of_model]
    responses = (name for each in all_accumulators for name in each.responses)
    request = PredictionRequest(
        responses=tuple(dict.fromkeys(responses)),
        keep=keep,
        is_risk_only=not keep and all(each.is_risk_only for each in all_accumulators),
        max_fits=max_fits,
        inspect=inspect,
    )
    pool = WorkerPool(options.n_jobs, threads=all(map(releases_gil, problem.models)))
    if pool.n_workers > 1:
        for model in problem.models:
            model.limit_threads(max(cpu_count() // pool.n_workers, 1))
    runner = RoundRunner(problem, plan, request)
    round_size = _get_round_size(problem, request)
    # A vectorized backend's rounding may depend on the size of a round.
    if not runner.vectorized.assignments:
        if options.verbose:
            round_size = min(round_size, (plan.size or 0) // _PROGRESS_STEP_COUNT)
        round_size = max(round_size // pool.n_workers, 1) * pool.n_workers
    rule = StoppingRule(problem, plan, all_accumulators)
    algorithms: list[set[str]] = [set() for _ in problem.models]
    run = ResamplingRun(plan, algorithms, pool.threads, problem.data.unit_count)
    explains_refits = options.verbose and options.algorithm == "auto"
    with pool, tqdm(total=plan.size, unit="fit", disable=not options.verbose) as bar:
        for checkpoint in rule.checkpoints:
            for start in range(len(run.attempts), checkpoint, round_size):
                indices = range(start, min(start + round_size, checkpoint))
                result = runner.run(indices, pool)
                if explains_refits and plan.preserves_labels:
                    _explain_refits(problem, run, result, runner, refit_reasons or {})
                _record_round(result, problem.evaluation, accumulators, run)
                del result  # Frees its predictions before the next round.
                bar.update(len(indices))
            if rule.has_converged():
                break
        else:  # The default number of replicates needs no note.
            run.has_converged = checkpoint <= DEFAULT_RESAMPLE_COUNT
    if run.failures and request.responses:
        check_all_rows_evaluated(problem, plan, request.responses, run.attempts)
    return run


def _get_round_size(problem: Problem, request: PredictionRequest) -> int:
    data = problem.data
    X = problem.evaluation.X
    output_count = data.y[0].size
    if data.classes is not None and set(request.responses) - {"predict"}:
        output_count = len(data.classes)
    row_count = len(data) if X is None else count_rows(X)
    element_count = len(problem.models) * row_count * output_count + 3 * len(data)
    return max(ROUND_ELEMENT_COUNT // element_count, 2)


def _explain_refits(
    problem: Problem,
    run: ResamplingRun,
    result: Round,
    runner: RoundRunner,
    earlier_reasons: Mapping[int, str],
) -> None:
    """Print why each model is refitted, in the first round in which it is."""
    for index, model in enumerate(problem.models):
        algorithms = {replicates[index].algorithm for replicates in result.replicates}
        if "refit" in algorithms - run.algorithms[index]:
            reasons = {**runner.get_refit_reasons(), **earlier_reasons}
            reason = reasons.get(index, "no fast path applies to it")
            name = type(get_final_step(model.estimator)).__name__
            tqdm.write(f"skbv refits replicates of {name}, because {reason}.")


def _record_round(
    result: Round,
    evaluation: EvaluationData,
    accumulators: Sequence[Sequence[Accumulator]],
    run: ResamplingRun,
) -> None:
    run.attempts += [indexed_resample.attempt for indexed_resample in result.resamples]
    run.failures += result.failures
    for model_index, model_accumulators in enumerate(accumulators):
        replicates = [by_model[model_index] for by_model in result.replicates]
        run.algorithms[model_index] |= {each.algorithm for each in replicates}
        if model_index == 0:
            run.kept += [(r.fitted, r.position) for r in replicates if r.fitted]
        predictions = [
            ReplicatePredictions(
                indexed_resample,
                replicate.predictions,
                indexed_resample.resample.test if evaluation.X is None else slice(None),
                evaluation.training_rows,
            )
            for indexed_resample, replicate in zip(
                result.resamples, replicates, strict=True
            )
        ]
        for accumulator in model_accumulators:
            accumulator.add_batch(predictions)
