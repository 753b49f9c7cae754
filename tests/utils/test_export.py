"""Results export as a self-contained page, and as a small JSON summary."""

import json
import re
from base64 import b64decode
from functools import cache
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import Ridge

import skbv

X, y, _ = skbv.datasets.make_noisy_regression(300, n_features=5, random_state=0)
NAME = "<script>$x$</script>"
OPTIONS = {"n_resamples": 20, "random_state": 0}
FACTORIES = {
    "decomposition": lambda: skbv.bias_variance(Ridge(), X, y, **OPTIONS),
    "segments": lambda: make_result("decomposition").by(np.repeat([NAME, "b"], 150)),
    "comparison": lambda: skbv.compare(
        {NAME: Ridge(), "b": Ridge(99)}, X, y, **OPTIONS
    ),
    "curve": lambda: skbv.bias_variance_learning_curve(Ridge(), X, y, **OPTIONS),
    "risk": lambda: skbv.estimate_risk(Ridge(), X, y, metric={NAME: "r2"}),
    "ensemble": lambda: skbv.decompose_ensemble(
        BaggingRegressor(Ridge(), 2), X, y, **OPTIONS
    ),
    "stability": lambda: (
        skbv.BiasVarianceEstimator(Ridge(), **OPTIONS).fit(X, y).predict_stability(X)
    ),
    "diagnosis": lambda: skbv.diagnose(
        Ridge(), X, y, candidates={NAME: Ridge(99)}, **OPTIONS
    ),
}


@cache
def make_result(name):
    return FACTORIES[name]()


class PageParser(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags = set()
        self.urls = []
        self.text = ""
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.urls += [value for key, value in attrs if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("name", FACTORIES)
def test_page_is_self_contained_and_keeps_names_as_text(name):
    open_figures = pyplot.get_fignums()
    page = PageParser(make_result(name).to_html())
    assert pyplot.get_fignums() == open_figures
    assert "script" not in page.tags
    assert (NAME in page.text) == (NAME in repr(make_result(name)))
    (url,) = page.urls
    assert b64decode(url.removeprefix("data:image/png;base64,")).startswith(b"\x89PNG")


def test_page_is_written_to_path(tmp_path):
    result = make_result("risk")["cv"]
    result.to_html(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == result.to_html()


def test_interval_bar_spans_its_share_of_the_axis():
    report = make_result("risk")
    lower, upper = report["cv"].interval
    points = [lower, upper, *(estimate.value for estimate in report.values())]
    widths = re.findall(r"width:([\d.]+)%;top:5px", report._repr_html_())
    expected = 100 * (upper - lower) / np.ptp(points)
    assert [float(width) for width in widths] == [pytest.approx(expected, abs=0.1)]


@pytest.mark.parametrize("name", FACTORIES)
def test_summary_is_valid_json_without_row_values(name):
    def get_longest_list(value):
        items = list(value.values()) if isinstance(value, dict) else value
        if not isinstance(items, list):
            return 0
        return max([len(items), *map(get_longest_list, items)])

    summary = make_result(name).to_dict(pointwise=False)
    assert json.loads(json.dumps(summary, allow_nan=False))
    assert get_longest_list(summary) < 100
