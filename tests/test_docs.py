import doctest
import inspect
import re
from pathlib import Path

import pytest

from .helpers import public_objects

ROOT = Path(__file__).parents[1]
PAGES = [page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if page.exists()]


def run_examples(text, name):
    examples = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    return doctest.DocTestRunner().run(examples)


@pytest.mark.parametrize("public", public_objects(), ids=lambda public: public.__name__)
def test_public_names_have_examples_that_run(public):
    failed, attempted = run_examples(inspect.getdoc(public), public.__name__)
    assert attempted
    for name, method in inspect.getmembers(public, inspect.isfunction):
        if method.__module__.startswith("fastml") and not name.startswith("_"):
            failed += run_examples(inspect.getdoc(method), name).failed
    assert not failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_runs_and_its_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    assert not run_examples(text.replace("```", "\n"), page.name).failed
    for target in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / target).exists()
