"""Builds the Markdown pages as a site: sphinx-build -W docs build/site."""

import re

from captum_constrained import __version__

project = "captum_constrained"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = "captum constrained"
html_show_copyright = False
smartquotes = False
myst_heading_anchors = 3

# Docstrings mark code with single backticks, as Markdown does.
default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True


def add_contents(app, name, source):
    """Make the sidebar from the index's headings and links, which keeps it plain Markdown."""
    if name == "index":
        for caption, body in re.findall(r"^## (.+)\n((?:(?!## ).*\n)*)", source[0], re.M):
            pages = "\n".join(re.findall(r"^\| \[.+?\]\((\w+)\.md\)", body, re.M))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n"


def setup(app):
    app.connect("source-read", add_contents)
