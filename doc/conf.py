"""Build the manual with: sphinx-build doc doc/_build"""

import skbv

project = "skbv"
author = "the skbv developers"
copyright = f"2027, {author}"
release = skbv.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates", "validation/*"]
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "subsection_order": ["../examples/usage", "../examples/papers"],
    "download_all_examples": False,
    "write_computation_times": False,
}

html_theme = "pydata_sphinx_theme"
html_title = "skbv"
html_show_sourcelink = False
html_theme_options = {
    "show_prev_next": False,
    # These pages need the width for their tables.
    "secondary_sidebar_items": {"**": ["page-toc"], "concepts": [], "validation": []},
    "header_links_before_dropdown": 6,
}
html_sidebars = {"getting_started": [], "changelog": []}
