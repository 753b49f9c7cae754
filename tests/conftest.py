import os
from importlib.util import find_spec

import pytest
from hypothesis import settings

# Threads of BLAS and OpenMP mostly wait for each other when pytest's workers share the
# cores. The libraries read this when they are first imported.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "Agg"
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    if find_spec("catboost") and find_spec("imblearn"):
        return
    for item in items:
        if item.path.name == "catboost_imblearn.rst":
            item.add_marker(pytest.mark.skip(reason="needs the test-compat extra"))


@pytest.fixture(autouse=True)
def fail_on_recorded_deprecation(request, monkeypatch):
    """Extend the error filters to the fits whose warnings skbv records and discards."""
    from skbv._utils import _warnings

    claim_warnings = _warnings._claim_warnings
    deprecations = []

    def claim_and_check(caught, start, log):
        claim_warnings(caught, start, log)
        categories = (DeprecationWarning, FutureWarning)
        deprecations.extend(text for kind, text in log if issubclass(kind, categories))

    monkeypatch.setattr(_warnings, "_claim_warnings", claim_and_check)
    yield
    filters = [
        m.args[0].split(":") for m in request.node.iter_markers("filterwarnings")
    ]
    ignored = tuple("".join(f[1:]) for f in filters if f[0] == "ignore")
    assert not [text for text in deprecations if not text.startswith(ignored)]


@pytest.fixture
def always_parallel(monkeypatch):
    """Use the workers even for a job that is too small to need them."""
    monkeypatch.setattr("skbv._engine._pool.MIN_PARALLEL_SECONDS", 0)
