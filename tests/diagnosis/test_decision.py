"""The rules that turn gains into advice and a verdict."""

import numpy as np
import pytest

from skbv._diagnosis._decision import Evidence, RemedyEvidence, attribute_gain
from skbv._diagnosis._evaluation import Gain

STRONG = Gain(1, 0.05)
NEGLIGIBLE = Gain(0.01, 0.05)


def make_remedy(
    gain, error, lead=0.0, cause="bias", is_variant=False, preserves_recall=True
):
    return RemedyEvidence(
        Gain(gain, error), Gain(lead, error), cause, is_variant, preserves_recall
    )


def make_decision(remedies, signal=STRONG, data_gain=0.0, gap=0.0, **gains):
    evidence = Evidence(
        remedies=remedies,
        signal=signal,
        error=1.0,
        constant_error=2.0,
        gap=gap,
        data_gain=data_gain,
        has_references=True,
        **gains,
    )
    advice = evidence.select_advice()
    return advice, evidence.select_verdict(advice)


@pytest.mark.parametrize("remedy_count", [1, 10, 100])
def test_false_advice_rate_matches_significance_level(remedy_count):
    draws = np.random.default_rng(0).normal(0, 0.1, (400, remedy_count))
    advice = [
        make_decision({i: make_remedy(g, 0.1) for i, g in enumerate(row)})[0]
        for row in draws
    ]
    assert 0.02 < np.mean([name is not None for name in advice]) < 0.08


@pytest.mark.parametrize(
    ("other", "advice"),
    [
        (make_remedy(0.5, 0.1, lead=0.1), "blend"),
        (make_remedy(0.6, 0.1, lead=0.2), "other"),
        (make_remedy(0.41, 0.1, lead=0.01, is_variant=True), "blend"),
        (make_remedy(0.5, 0.1, lead=0.1, is_variant=True), "other"),
        (make_remedy(0.9, 0.1, lead=0.5, preserves_recall=False), "blend"),
    ],
)
def test_blend_is_advised_unless_another_remedy_leads(other, advice):
    assert make_decision({"blend": make_remedy(0.4, 0.1), "other": other})[0] == advice


def test_insignificant_blend_is_advised_only_with_signal():
    remedies = {"blend": make_remedy(0.05, 0.1)}
    assert make_decision(remedies) == ("blend", "bias")
    assert make_decision(remedies, NEGLIGIBLE) == (None, "noise")
    assert make_decision(remedies, NEGLIGIBLE, blend_auc=NEGLIGIBLE) == (None, "noise")
    assert make_decision(remedies, NEGLIGIBLE, blend_auc=STRONG) == ("blend", "bias")


def test_imprecise_auc_does_not_exclude_signal():
    imprecise = Gain(0.02, 0.12)
    assert (
        make_decision(
            {"blend": make_remedy(0.05, 0.1)}, NEGLIGIBLE, blend_auc=imprecise
        )[0]
        == "blend"
    )
    assert make_decision(
        {"blend": make_remedy(-0.05, 0.1)}, NEGLIGIBLE, blend_auc=imprecise
    ) == (
        None,
        "unclear",
    )


def test_best_of_many_classifiers_is_not_signal():
    remedies = {name: make_remedy(0.05, 0.1) for name in ["blend", *range(11)]}
    assert make_decision(remedies, Gain(0.1, 0.05), blend_auc=NEGLIGIBLE) == (
        None,
        "noise",
    )


@pytest.mark.parametrize(
    ("blend", "surrogate_gain", "advice"),
    [
        (make_remedy(0.01, 0.2), Gain(0.2, 0.1), "blend"),
        (make_remedy(0.01, 0.2), Gain(-0.01, 0.1), None),
        (make_remedy(0.0, 0.2), STRONG, None),  # The measured gain must be positive.
        (make_remedy(-0.05, 0.2), STRONG, None),
        (make_remedy(-0.3, 0.2), STRONG, None),  # The metric shows a loss.
        (make_remedy(0.005, 0.02), STRONG, None),  # It excludes a large gain.
        (make_remedy(0.1, 0.2), Gain(-0.2, 0.1), None),
        (make_remedy(0.9, 0.2), Gain(-9, 0.1), "blend"),  # It is significant.
    ],
)
def test_surrogate_decides_only_if_metric_is_inconclusive(
    blend, surrogate_gain, advice
):
    assert make_decision({"blend": blend}, surrogate_gain=surrogate_gain)[0] == advice


def test_variant_with_half_the_gain_determines_cause():
    for gain, cause in [(0.3, "variance"), (0.1, "bias")]:
        simpler = make_remedy(gain, 0.1, gain - 0.4, "variance", is_variant=True)
        assert (
            make_decision({"blend": make_remedy(0.4, 0.1), "simpler": simpler})[1]
            == cause
        )


def test_noise_requires_small_remedy_and_data_gains():
    assert make_decision({"a": make_remedy(0, 0.05)}) == (None, "noise")
    assert make_decision({"a": make_remedy(0, 0.3)}) == (None, "unclear")
    assert make_decision({"a": make_remedy(0, 0.05)}, data_gain=0.3) == (
        None,
        "variance",
    )
    assert make_decision({}, Gain(0.2, 0.3)) == (None, "unclear")
    assert make_decision({}, Gain(0.2, 0.3), gap=0.9) == (None, "variance")


@pytest.mark.parametrize(
    ("gain", "blend_gain", "expected"),
    [
        (0.09, 0.2, "variance"),
        (0.11, 0.02, "variance"),  # Only this model exceeds the gap, and narrowly.
        (0.11, 0.105, "bias"),
        (0.2, 0.02, "bias"),
    ],
)
def test_gain_near_gap_is_bias_only_if_blend_confirms(gain, blend_gain, expected):
    assert attribute_gain(Gain(gain, 0.04), 0.1, Gain(blend_gain, 0.04)) == expected
