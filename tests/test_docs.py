import doctest
import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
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


def test_the_whole_jobs_run(tmp_path):
    random, jobs = np.random.default_rng(0), {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/jobs.md").read_text(), re.DOTALL):
        exec(code, jobs)
    is_spam = random.random(200) < 0.5
    texts = [f"{'win cash' if own else 'see you'} at {k % 30}" for k, own in enumerate(is_spam)]
    table = pd.DataFrame({"text": texts, "target": np.where(is_spam, "spam", "ham")})
    assert jobs["spam"](table) == [1, 1]
    assert jobs["census"](table.assign(text=table.text.str[:3], age=random.random(200))) == [1, 1]
    (path := tmp_path / "baskets.txt").write_text(
        "\n".join(text.replace(" ", ",") for text in texts)
    )
    width, labels, rules = jobs["segments"](path)
    assert (len(set(labels)), width > 0.5, rules["confidence"].max()) == (2, True, 1)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_runs_and_its_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    assert not run_examples(text.replace("```", "\n"), page.name).failed
    for target in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / target).exists()
