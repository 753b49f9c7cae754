import ast
import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import skbv
from skbv._utils._result import Result

ROOT = Path(__file__).parents[1]
PUBLIC = {
    prefix + name: getattr(module, name)
    for prefix, module in [
        ("", skbv),
        ("losses.", skbv.losses),
        ("theory.", skbv.theory),
        ("datasets.", skbv.datasets),
    ]
    for name in module.__all__
    if name not in ("theory", "datasets", "losses")
}


def test_only_public_names_of_other_libraries_are_imported():
    # import-linter, which keeps the levels in order, sees only their top packages.
    imported = set()
    for path in (ROOT / "skbv").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if hasattr(node, "module") else ""
                imported |= {prefix + alias.name for alias in node.names}
    private = {name for name in imported if "._" in name}
    foreign = {name for name in private if not name.startswith("skbv.")}
    assert foreign == {"sklearn.utils._safe_indexing"}  # It is documented as public.
    assert not [
        name
        for name in private - foreign
        if name.split(".")[-1][0] == "_" and not name.endswith("._zero_one")
    ]


def test_import_needs_no_extra():
    hide = "import sys; sys.modules.update(pandas=None, matplotlib=None); import skbv"
    subprocess.run([sys.executable, "-c", hide], check=True)


@pytest.mark.parametrize("name", PUBLIC)
def test_public_names_are_documented_with_an_example(name):
    assert f"   {name}\n" in (ROOT / "doc" / "api.rst").read_text(encoding="utf-8")
    assert ">>>" in PUBLIC[name].__doc__


def test_the_satimage_example_reproduces_the_paper():
    example = runpy.run_path(str(ROOT / "examples" / "papers" / "plot_satimage.py"))
    assert len(example["results"]) == 7
    for method, result in example["results"].items():
        terms = result.bias, result.variance, result.error
        assert_allclose(terms, example["PUBLISHED"][method], rtol=0, atol=0.012)


def documented_callables():
    for name, public in PUBLIC.items():
        is_result = isinstance(public, type) and issubclass(public, Result)
        if not is_result:
            yield name, public
        for method in (
            "fit",
            "from_estimator",
            "decompose_",
            "predict_stability",
            "by",
        ):
            if method in vars(public) and not name.startswith("theory."):
                yield f"{name}.{method}", getattr(public, method)


@pytest.mark.parametrize(("name", "public"), list(documented_callables()))
def test_help_explains_every_parameter_in_place(name, public):
    text = inspect.getdoc(public)
    entries = re.findall(r"(?m)^([\w, *]+) : .*\n    \S", text)
    explained = {word.strip(" *") for entry in entries for word in entry.split(",")}
    assert set(inspect.signature(public).parameters) - {"self"} <= explained
    assert not re.search(r"(?m)^\s*(As in :func|\{[\w ]+\}$)", text)
