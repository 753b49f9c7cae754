import json
import pickle

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from skbv import BiasVarianceEstimator, bias_variance, decompose
from skbv._decomposition.segments import _duplicates
from skbv._utils._notes import find_notes
from skbv.datasets import load_satimage

TERMS = ["error", "noise", "bias", "variance"]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from(["squared_error", "poisson"]))
def test_by_is_a_weighted_groupby(seed, method):
    rng = np.random.default_rng(seed)
    y, truth, weights = rng.uniform(1, 2, size=(3, 60))
    predictions = rng.uniform(1, 2, size=(5, 60))
    labels = rng.choice(["a", "b", None], 60)
    result = decompose(
        y, predictions, method=method, truth=truth, sample_weight=weights
    )
    frame = result.to_frame(pointwise=True)
    frame["signed_bias"] = predictions.mean(axis=0) - truth
    segments = result.by(labels)
    assert list(segments) == ["a", "b", None]
    for name, segment in segments.items():
        assert_array_equal(segment.mask, labels == name)
        assert segment.n_samples == np.sum(labels == name)
        expected = np.average(frame[segment.mask], 0, weights[segment.mask])
        assert_allclose([getattr(segment, term) for term in frame], expected)


def test_segment_has_the_errors_of_its_rows_alone():
    rng = np.random.default_rng(0)
    y = rng.normal(size=90)
    predictions = rng.normal(size=(6, 90))
    options = {"sample_weight": rng.random(90), "groups": np.arange(90) // 4}
    segment = decompose(y, predictions, **options).by(y > 0)[True]
    options = {name: values[y > 0] for name, values in options.items()}
    alone = decompose(y[y > 0], predictions[:, y > 0], **options)
    for term in TERMS:
        assert segment.standard_error[term] == pytest.approx(alone.standard_error[term])


def test_one_segment_has_the_errors_of_the_whole_out_of_bag():
    X, y = np.split(np.random.default_rng(0).normal(size=(80, 4)), [3], axis=1)
    result = bias_variance(
        DecisionTreeRegressor(), X, y, n_resamples=20, random_state=0
    )
    (segment,) = result.by(np.zeros(80)).values()
    for term in TERMS:
        assert segment.standard_error[term] == pytest.approx(
            result.standard_error[term]
        )


@pytest.mark.parametrize("method", ["kohavi_wolpert", "domingos", "brier", "log_loss"])
def test_signed_bias_is_about_the_second_class(method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 2))
    y = rng.choice(["no", "yes"], 120)
    model = BiasVarianceEstimator(LogisticRegression(), n_resamples=10, random_state=0)
    model.fit(X[:60], y[:60])
    X = X[60:]
    y = y[60:]
    values = model.predict_resamples(X) == "yes"
    if method in ("brier", "log_loss"):
        values = model.predict_resamples(X, response_method="predict_proba")[..., 1]
    segment = model.decompose_(X, y, method=method).by(y)["yes"]
    assert segment.signed_bias == pytest.approx(values[:, y == "yes"].mean() - 1)


@pytest.mark.parametrize("method", ["squared_error", "gamma", "absolute_error"])
def test_signed_bias_is_over_outputs_and_the_replicates_that_count(method):
    rng = np.random.default_rng(0)
    y = rng.uniform(1, 2, (30, 2))
    predictions = rng.uniform(1, 2, (40, 30, 2))
    mask = rng.random((40, 30)) < 0.5
    result = decompose(y, predictions, method=method, mask=mask)
    means = np.average(predictions.mean(axis=2), axis=0, weights=mask)
    actual = result.by(np.arange(30)).to_frame()["signed_bias"]
    assert_allclose(actual, means - y.mean(axis=1))


def test_more_classes_have_no_signed_bias():
    segments = decompose([0, 1, 2], [[0, 1, 1], [0, 2, 2]]).by(["a", "a", "a"])
    assert np.isnan(segments["a"].signed_bias)
    assert "signed" not in repr(segments).split("\n")[1]


def test_masked_and_zero_weight_rows_are_excluded():
    mask = np.array([[True, True, False, True]] * 2)
    result = decompose(
        np.zeros(4), np.ones((2, 4)), mask=mask, sample_weight=[1, 1, 1, 0]
    )
    segments = result.by(["a", "b", "b", "c"])
    assert (segments["b"].error, segments["b"].signed_bias) == (1, 1)
    assert np.isnan(segments["c"].error)
    assert "c " in repr(segments)


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["b", np.nan, "a", None], ["a", "b", None]),
        (np.array([10, np.nan, 9, np.nan]), [9, 10, None]),
        (pd.Series(["b", pd.NA, "a", None], [3, 2, 1, 0], "string"), ["a", "b", None]),
        (pd.Categorical(["b", None, "a", None], ["b", "x", "a"]), ["b", "a", None]),
        (pd.DataFrame({"only": ["b", None, "a", None]}), ["a", "b", None]),
        ([2, pd.NA, "missing", pd.NaT], [2, "missing", None]),
        (
            [(0, 1), (1, float("nan")), (0, 0), (1, float("nan"))],
            [(0, 0), (0, 1), (1, None)],
        ),
    ],
)
def test_missing_labels_are_one_segment(labels, names):
    segments = decompose(np.arange(4.0), np.zeros((2, 4))).by(labels)
    assert list(segments) == names
    assert_array_equal(segments[names[-1]].mask, [False, True, False, True])
    assert len(json.loads(json.dumps(segments.to_dict()))["segments"]) == 3
    assert pickle.loads(pickle.dumps(segments))[names[-1]].error == 5
    assert segments.to_frame()["error"].iloc[-1] == 5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.by([0, 1]), "segments has 2 rows, but 20000"),
        (lambda r: r.by("region"), "one label for each"),
        (lambda r: r.by(np.zeros((20_000, 2))), "one label for each"),
        (lambda r: r.by(np.arange(20_000)), "at most 10,000"),
        (lambda r: r.find_segments(np.zeros((3, 2))), "X has 3 rows"),
        (lambda r: r.find_segments(np.zeros(20_000)), "must be a table"),
        (lambda r: r.find_segments(np.zeros((20_000, 0))), "must be a table"),
        (lambda r: r.find_segments(csr_array((20_000, 3000))), "at most 2,000"),
    ],
)
def test_invalid_arguments_raise(call, message):
    with pytest.raises(ValueError, match=message):
        call(decompose(np.zeros(20_000), np.ones((1, 20_000))))


def test_too_few_groups_to_search():
    result = decompose(np.zeros(99), np.ones((1, 99)), groups=np.arange(99) % 3)
    with pytest.raises(ValueError, match="at least 8 groups"):
        result.find_segments(np.zeros((99, 1)))


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    columns = {
        "age": rng.integers(20, 60, 3000),
        "dose": rng.choice([0.1, 0.2, 0.3, np.nan], 3000).astype(np.float32),
        "town": rng.choice([*"abcdefghij", None], 3000),
        "member": rng.random(3000) < 0.5,
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(3000) % 40, "D"),
        "wait": pd.to_timedelta(np.arange(3000) % 13, "D"),
        "id": np.arange(3000).astype(str),
    }
    return pd.DataFrame(columns, index=rng.permutation(3000))


def decompose_with_offset(mask, **options):
    rng = np.random.default_rng(1)
    y = rng.normal(size=len(mask)) + 4 * np.asarray(mask)
    return decompose(y, rng.normal(0, 0.1, (4, len(y))), **options)


@pytest.mark.parametrize(
    ("rule", "select"),
    [
        ("age > 49 and member is True", lambda X: (X.age > 49) & X.member),
        ("age > 29 and age <= 35", lambda X: X.age.between(30, 35)),
        ("dose is missing and town is 'c'", lambda X: X.dose.isna() & (X.town == "c")),
        ("(dose > 0.2 or missing)", lambda X: ~(X.dose < 0.25)),
        ("town is in ['a', missing]", lambda X: X.town.isna() | (X.town == "a")),
        ("age <= 29 and town is not 'b'", lambda X: (X.age < 30) & (X.town != "b")),
        ("wait <= 3 days", lambda X: X.wait.dt.days < 4),
        ("day > 2020-01-31", lambda X: X.day.dt.month == 2),
        (
            "age > 39 and dose <= 0.1 and member is False",
            lambda X: (X.age >= 40) & (X.dose < 0.15) & ~X.member,
        ),
    ],
)
def test_injected_offset_gives_the_exact_rule(frame, rule, select):
    segments = decompose_with_offset(select(frame)).find_segments(frame)
    assert list(segments) == [rule]
    assert_array_equal(segments[rule].mask, select(frame))
    assert segments[rule].cause == "bias"
    assert segments[rule].signed_bias == pytest.approx(-4, abs=0.5)


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.to_numpy(),
        lambda X: X.to_numpy().tolist(),
        lambda X: X.convert_dtypes(),
        lambda X: X.astype({"town": "category"}),
        lambda X: X.assign(day=X.day.dt.date),
        lambda X: X.assign(day=X.day.dt.tz_localize("Asia/Tokyo")),
        lambda X: pytest.importorskip("polars").from_pandas(X),
        lambda X: pytest.importorskip("pyarrow").Table.from_pandas(X),
    ],
)
def test_every_container_gives_the_same_rows(frame, convert):
    mask = (
        (frame.day > "2020-01-09") & frame.town.isin(["a", "b"]) & (frame.dose > 0.15)
    )
    (segment,) = decompose_with_offset(mask).find_segments(convert(frame)).values()
    assert_array_equal(segment.mask, mask)


def test_segments_are_sorted_by_error_and_ignore_zero_weights(frame):
    offsets = (frame.age < 30) + 2 * (frame.town == "a") * (frame.age >= 30)
    assert (
        next(iter(decompose_with_offset(offsets).find_segments(frame))).count("town")
        == 1
    )
    weighted = decompose_with_offset(offsets, sample_weight=frame.town != "a")
    assert list(weighted.find_segments(frame)) == ["age <= 29"]


@pytest.mark.parametrize("group_size", [1, 20])
def test_false_positive_rate_on_noise(group_size):
    groups = np.arange(600) // group_size
    detection_count = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(600, 5))[groups]
        y = rng.standard_t(4, 600)[groups]
        result = decompose(y, np.zeros((2, 600)), groups=groups)
        detection_count += bool(result.find_segments(X))
    assert detection_count <= 3


@pytest.mark.parametrize("screened_count", [400, 20_000])
def test_duplicated_rows_do_not_confirm_each_other(screened_count, monkeypatch):
    monkeypatch.setattr(_duplicates, "_SCREENED_ROW_COUNT", screened_count)
    false_positive_count = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = np.tile(rng.normal(size=(300, 6)), (4, 1))
        y = np.tile(rng.normal(size=300), 4)
        false_positive_count += bool(decompose(y, np.zeros((2, 1200))).find_segments(X))
    assert false_positive_count <= 2
    offset = np.where(X[:, 0] > 0.5, 4, 0)
    segment, *_ = decompose(y + offset, np.zeros((2, 1200))).find_segments(X).values()
    assert np.mean(segment.mask == (offset > 0)) > 0.95


def test_natural_repeats_of_a_few_columns_stay_independent():
    data = load_satimage()
    result = bias_variance(GaussianNB(), data.X_train, data.y_train, random_state=0)
    center_pixel = data.X_train[:, 16:20]
    ungrouped = result._row_terms
    assert _duplicates.group_duplicates(ungrouped, center_pixel) is ungrouped


def test_equal_errors_give_no_segment(frame):
    segments = decompose(np.zeros(3000), np.ones((2, 3000))).find_segments(frame)
    assert not segments
    assert segments.to_frame().empty
    assert "No segment" in repr(segments)


@pytest.mark.parametrize(
    ("model", "cause"), [(DecisionTreeRegressor(), "variance"), (Ridge(), "bias")]
)
def test_cause_is_variance_for_sparse_rows_and_bias_for_a_step(model, cause):
    rng = np.random.default_rng(0)
    X = rng.random((3000, 2))
    y = 10 * X[:, 1] + 0.5 * (X[:, 0] > 0.9) + rng.normal(0, 0.1, 3000)
    train = np.flatnonzero((abs(X[:1500, 1] - 0.5) > 0.15) | (np.arange(1500) < 12))
    result = bias_variance(
        model, X[train], y[train], X[1500:], y[1500:], n_resamples=30, random_state=0
    )
    rule, segment = next(iter(result.find_segments(X[1500:]).items()))
    assert segment.cause == cause
    assert rule.startswith("x1" if cause == "variance" else "x0")


def test_names_are_escaped_in_html(frame):
    X = pd.DataFrame({"<b>$a$": np.where(frame.member, "<script>", "x")})
    result = decompose_with_offset(frame.member)
    for segments in (result.find_segments(X), result.by(X)):
        for shown in (segments, next(iter(segments.values()))):
            page = shown._repr_html_()
            assert "&lt;script&gt;" in page
            assert not any(text in page for text in ("<script>", "<b>", "$a$"))


def test_segments_over_new_training_sets_match_the_truth():
    # The nearest neighbor's variance is the noise's, and so is its bias.
    rng = np.random.default_rng(0)
    X = rng.random((3000, 1))
    is_noisy = X[:, 0] > 0.7
    y = rng.normal(size=3000) * np.where(is_noisy, 2, 1)
    model = KNeighborsRegressor(1)
    result = bias_variance(model, X, y, resampling="disjoint", random_state=0)
    actual = result.by(is_noisy).to_frame()[["bias", "variance"]]
    assert_allclose(actual, [[1, 1], [4, 4]], rtol=0.15)


def test_false_positive_rate_of_one_neighbor_out_of_bag():
    detection_count = 0
    for seed in range(100, 140):
        rng = np.random.default_rng(seed)
        X = rng.random((600, 2))
        y = rng.normal(size=600)
        model = KNeighborsRegressor(1)
        result = bias_variance(model, X, y, n_resamples=16, random_state=seed)
        detection_count += bool(result.find_segments(X))
    assert detection_count <= 2


def test_small_offset_is_found_by_its_sign(frame):
    mask = ((frame.age > 49) & frame.member).to_numpy()[:1000]
    detection_count = 0
    for seed in range(10):
        y = np.random.default_rng(seed).normal(size=1000) + 1.2 * mask
        segments = decompose(y, np.zeros((2, 1000))).find_segments(frame[:1000])
        detection_count += any(
            np.sum(s.mask != mask) < mask.sum() / 4 for s in segments.values()
        )
    assert detection_count >= 8


def test_small_segment_with_a_higher_error_comes_first(frame):
    rng = np.random.default_rng(0)
    is_noisy = (frame.age == 20).to_numpy()
    y = rng.normal(size=3000) * np.where(is_noisy, 5, 1) + 3 * (frame.age > 54)
    first, second = (
        decompose(y, np.zeros((2, 3000))).find_segments(frame[["age"]]).values()
    )
    assert (first.name, second.name) == ("age <= 20", "age > 54")
    assert first.error > second.error


@pytest.mark.parametrize(
    ("convert", "rule"),
    [
        (lambda age: pd.period_range("2000", periods=60, freq="M")[age], "> 2003-04"),
        (lambda age: pd.Categorical(age.map("A{}".format), ordered=True), "> 'A39'"),
    ],
)
def test_many_ordered_labels_get_a_threshold(frame, convert, rule):
    X = pd.DataFrame({"label": convert(frame.age)})
    assert list(decompose_with_offset(frame.age > 39).find_segments(X)) == [
        f"label {rule}"
    ]


@pytest.mark.parametrize(
    "reorder", [lambda X: X.sort_values("age"), lambda X: X.sort_index()]
)
def test_permuted_index_raises(frame, reorder):
    # After sort_index, the index is indistinguishable from a default one.
    result = decompose(frame.age.astype(float), np.zeros((2, 3000)))
    reordered = reorder(frame)
    for labels in (reordered.town, reordered[["town"]]):
        with pytest.raises(ValueError, match=r"index of segments .* different order"):
            result.by(labels)
    with pytest.raises(ValueError, match=r"index of X .* different order"):
        result.find_segments(reordered)
    for labels in (reordered.age.loc[frame.index], frame.age.to_numpy()):
        assert result.by(labels)[20].error == pytest.approx(400)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("convert", [lambda day: day.date(), lambda day: day])
def test_date_objects_with_missing_values_do_not_warn(frame, convert):
    days = [convert(day) if day.day != 5 else None for day in frame.day]
    mask = (frame.day > "2020-01-20") & (frame.day.dt.day != 5)
    segments = decompose_with_offset(mask).find_segments(np.array(days)[:, None])
    assert list(segments) == ["x0 > 2020-01-20"]


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_thresholds_are_in_local_time(frame, library):
    evenings = frame.day + pd.Timedelta(hours=20)  # The next day in UTC.
    X = evenings.dt.tz_localize("America/Los_Angeles").to_frame()
    X = nw.from_native(X.reset_index(drop=True))
    X = getattr(X, {"pyarrow": "to_arrow"}.get(library, f"to_{library}"))()
    result = decompose_with_offset(frame.day.dt.month == 2)
    assert list(result.find_segments(X)) == ["day > 2020-02-01"]


@pytest.mark.parametrize("has_offset", [False, True])
def test_high_cardinality_text_columns_are_named(frame, has_offset):
    result = decompose_with_offset((frame.age > 49) & has_offset)
    segments = result.find_segments(frame.assign(day=frame.day.astype(str)))
    assert bool(segments) == has_offset
    (note,) = find_notes(segments.notes, "high_cardinality")
    assert "['day', 'id']" in note
    notes = result.find_segments(frame.drop(columns="id")).notes
    assert not find_notes(notes, "high_cardinality")


@pytest.mark.parametrize("is_sparse", [True, False])
def test_replicates_that_repeat_a_few_targets_count_as_variance(is_sparse):
    # Beyond 0.8 the tree has either three rows, which agree by chance, or many rows,
    # whose targets differ from the test rows'. Variance is low in both cases.
    rng = np.random.default_rng(0)
    X = rng.random((2500, 1))
    is_beyond = X[:, 0] > 0.8
    y = rng.normal(size=2500)
    y[is_beyond] *= np.where(np.arange(2500) < 500, 0.1, 4)[is_beyond]
    train = np.delete(
        range(500), np.flatnonzero(is_beyond[:500])[3:] if is_sparse else []
    )
    rows = X[train], y[train], X[500:], y[500:]
    result = bias_variance(
        DecisionTreeRegressor(), *rows, n_resamples=16, random_state=0
    )
    segments = result.find_segments(X[500:])
    (segment,) = segments.values()
    assert segment.variance < segment.bias / 10
    assert segment.cause == ("variance" if is_sparse else "bias")
    assert bool(find_notes(segments.notes, "few_training_rows")) == is_sparse


def test_equal_targets_are_not_taken_for_few_training_rows():
    rng = np.random.default_rng(0)
    X = rng.random((2500, 1))
    is_capped = X[:, 0] > 0.8
    y = np.where(is_capped, 0, rng.normal(size=2500))
    rows = X[:500], y[:500], X[500:], (y + 4 * is_capped)[500:]
    result = bias_variance(
        DecisionTreeRegressor(), *rows, n_resamples=16, random_state=0
    )
    assert [s.cause for s in result.find_segments(X[500:]).values()] == ["bias"]


def test_training_set_variance_gives_no_segment_on_test_rows():
    detection_count = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.random((2300, 2))
        y = rng.normal(size=2300)
        rows = X[:300], y[:300], X[300:], y[300:]
        result = bias_variance(
            DecisionTreeRegressor(), *rows, n_resamples=12, random_state=seed
        )
        detection_count += bool(result.find_segments(X[300:]))
    assert detection_count <= 2
