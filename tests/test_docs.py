"""The manual's code runs, its commands parse and its links lead somewhere."""

import re

import pytest

from tests.processes import ROOT, run_python

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def blocks(page, language):
    found = FENCED.findall(page.read_text(encoding="utf-8"))
    return [code for marked, code in found if marked == language]


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_docs_code_runs(page, tmp_path):
    run_python("-W", "error::UserWarning", "-c", "\n".join(blocks(page, "python")), cwd=tmp_path)


def test_links_lead_to_files_and_headings():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken


def test_the_demo_runs_the_papers_grid(tmp_path):
    printed = run_python(ROOT / "examples/paper_buildings.py", tmp_path / "figure.png")
    assert "10773 OK" in printed
    assert (tmp_path / "figure.png").stat().st_size > 10_000
