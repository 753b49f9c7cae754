"""From the measured gains to the advised remedy and the cause of the error."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import norm

from skbv._diagnosis._evaluation import CandidateResult, Evaluation, Gain
from skbv._diagnosis.candidates._base import BLEND

# Fractions of Evidence.scale: the least gain of an advised remedy, the least gain from
# ten times the rows that counts as variance, and the gain that "noise" must exclude.
_MIN_GAIN_FRACTION = 0.025
_MIN_DATA_GAIN_FRACTION = 0.15
_LARGE_GAIN_FRACTION = 0.2
# In standard errors, the lead over the blend that a remedy needs to replace it. A
# variant is less work to adopt than another model, so it needs less.
_VARIANT_LEAD_Z = 0.5
_CLEAR_LEAD_Z = 1.5
_SIGNIFICANCE_LEVEL = 0.05
_ROUNDING_FRACTION = 1e-12
_USEFUL_AUC_ABOVE_CHANCE = 0.2
_MIN_RECALL_FRACTION = 0.75  # Of the model's recall of the rarest class.
_VARIANT_CAUSES = {
    "simpler": "variance",
    "bagging": "variance",
    "more flexible": "bias",
    "reweighted": "bias",
}


class RemedyEvidence(NamedTuple):
    """A remedy's gains over the model and over the blend, and the term it reduces."""

    gain: Gain
    gain_over_blend: Gain | None
    cause: str
    is_variant: bool
    preserves_recall: bool = True

    @property
    def leads_blend(self) -> bool:
        z = _VARIANT_LEAD_Z if self.is_variant else _CLEAR_LEAD_Z
        lead = self.gain_over_blend
        return lead is not None and lead.get_bound(-z) >= 0


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """The inputs of the decision, in the units of the metric.

    ``error`` and ``constant_error`` are distances from a perfect score. ``gap`` is how
    much better the model scores on its training rows, and ``data_gain`` is the forecast
    for ten times the rows. Either can be NaN. See ``Evaluation`` for the other gains.
    """

    remedies: Mapping[str, RemedyEvidence]
    signal: Gain
    error: float
    constant_error: float
    gap: float
    data_gain: float
    has_references: bool
    blend_auc: Gain | None = None
    surrogate_gain: Gain | None = None

    @property
    def scale(self) -> float:
        """The size to which gains are compared.

        It is the signal, since most of the error is often noise. But halving the error
        of a nearly perfect model matters too, so it is at most twice the error.
        """
        return max(min(self.signal.value, 2 * self.error), 0)

    @property
    def _is_exact(self) -> bool:
        return self.error <= _ROUNDING_FRACTION * self.constant_error < np.inf

    @property
    def _has_signal(self) -> bool:
        if self.blend_auc is None:
            return self.signal.get_bound(-_CLEAR_LEAD_Z) > 0
        # The best of several classifiers often beats a constant by chance.
        return self.blend_auc.get_bound(-2) > 0 or self._is_significant(self.signal)

    @property
    def _may_have_useful_auc(self) -> bool:
        auc = self.blend_auc
        return auc is not None and auc.get_bound(2) > _USEFUL_AUC_ABOVE_CHANCE

    def _is_significant(self, gain: Gain) -> bool:
        """Apply a one-sided z-test, with Bonferroni's correction for the remedies."""
        z = norm.isf(_SIGNIFICANCE_LEVEL / max(len(self.remedies), 1))
        return bool(gain.get_bound(-z) > 0)

    def _is_material(self, gain: Gain) -> bool:
        return gain.value > _MIN_GAIN_FRACTION * self.scale

    def select_advice(self) -> str | None:
        """Return the name of the remedy to adopt.

        The best of several gains has a selection bias, so a remedy must be significant.
        The blend is prespecified and rarely far from the best, so it only needs a
        better estimate, and it is advised unless another remedy leads it.
        """
        if self._is_exact:
            return None
        eligible = {
            name: remedy
            for name, remedy in self.remedies.items()
            if remedy.preserves_recall
            and self._is_material(remedy.gain)
            and self._is_significant(remedy.gain)
        }
        if self._is_blend_better():
            eligible = {name: r for name, r in eligible.items() if r.leads_blend}
            eligible[BLEND] = self.remedies[BLEND]
        return max(eligible, key=lambda name: eligible[name].gain.value, default=None)

    def _is_blend_better(self) -> bool:
        blend = self.remedies.get(BLEND)
        if blend is None or not blend.preserves_recall:
            return False
        gain = blend.gain
        if not (
            self._has_signal or self._may_have_useful_auc or gain.get_bound(-2) > 0
        ):
            return False
        if self.surrogate_gain is None:
            return self._is_material(gain)
        # A few hundred labels often fail to show a large gain that probabilities show.
        may_be_large = (
            gain.value > _ROUNDING_FRACTION * self.scale
            and gain.get_bound(2) > _LARGE_GAIN_FRACTION * self.scale
        )
        is_plausible = self._is_material(gain) or may_be_large
        return is_plausible and gain.z_score + self.surrogate_gain.z_score > 0

    def select_verdict(self, advice: str | None) -> str:
        if self._is_exact:
            return "noise"
        if advice is not None:
            return self._find_cause(self.remedies[advice])
        if not self._has_signal:
            large_signal = _LARGE_GAIN_FRACTION * self.constant_error
            if (
                self.signal.get_bound(1) < large_signal
                and not self._may_have_useful_auc
            ):
                return "noise" if self.has_references else "unclear"
            return "variance" if self.gap > self.error / 2 else "unclear"
        if self.data_gain > _MIN_DATA_GAIN_FRACTION * self.scale:
            return "variance"
        bounds = (remedy.gain.get_bound(1) for remedy in self.remedies.values())
        is_small = max(bounds, default=0) < _LARGE_GAIN_FRACTION * self.scale
        return "noise" if self.has_references and is_small else "unclear"

    def _find_cause(self, advised: RemedyEvidence) -> str:
        """Return the term that the advice reduces. A variant shows it most directly."""
        variants = [remedy for remedy in self.remedies.values() if remedy.is_variant]
        best = max(variants, key=lambda remedy: remedy.gain.value, default=advised)
        gain = best.gain
        is_comparable = gain.value > advised.gain.value / 2 and gain.get_bound(-1) > 0
        return best.cause if is_comparable else advised.cause


def attribute_gain(gain: Gain, gap: float, blend_gain: Gain | None) -> str:
    """Return the term that a model of another family reduces.

    If it gains no more than ``gap``, the diagnosed model does as well on its training
    rows, so it is flexible enough. Among several models, some exceed ``gap`` by chance.
    So an excess under one standard error counts only if the blend exceeds it too.
    """
    if gain.value <= gap:
        return "variance"
    is_confirmed = blend_gain is None or blend_gain.value > gap
    return "bias" if is_confirmed or gain.get_bound(-1) > gap else "variance"


def collect_evidence(
    evaluation: Evaluation, gap: float, variance_fraction: float, data_gain: float
) -> Evidence:
    """Return the evidence, with the remedies in descending order of gain."""
    evaluator = evaluation.evaluator
    results = evaluation.results
    blend = results.get(BLEND)
    gains = {
        name: evaluator.compute_gain(result.score, evaluation.score)
        for name, result in results.items()
    }
    expected_gap = gap
    if np.isnan(gap):  # For least squares, the optimism is twice the variance.
        loss = evaluation.metric.to_loss(evaluation.score.value)
        expected_gap = 2 * variance_fraction * abs(loss)
    remedies = {}
    for name in sorted(gains, key=lambda name: -gains[name].value):
        result = results[name]
        cause = _VARIANT_CAUSES.get(result.candidate.kind)
        remedies[name] = RemedyEvidence(
            gains[name],
            evaluator.compute_gain(result.score, blend.score) if blend else None,
            cause or attribute_gain(gains[name], expected_gap, gains.get(BLEND)),
            is_variant=cause is not None,
            preserves_recall=_preserves_recall(evaluation, result),
        )
    return Evidence(
        remedies=remedies,
        signal=evaluation.signal,
        error=evaluation.compute_error(evaluation.score),
        constant_error=evaluation.compute_error(evaluation.constant),
        gap=gap,
        data_gain=data_gain,
        has_references=any(r.candidate.kind == "reference" for r in results.values()),
        blend_auc=evaluation.blend_auc,
        surrogate_gain=evaluation.surrogate_gain,
    )


def _preserves_recall(evaluation: Evaluation, result: CandidateResult) -> bool:
    evaluator = evaluation.evaluator
    recall = evaluator.selection.recall
    if recall is None:
        return True
    old = evaluator.score(evaluation.predictions, recall).value
    new = evaluator.score(result.predictions, recall).value
    return not new < _MIN_RECALL_FRACTION * old
