"""The manual's code runs, its commands parse, its links resolve and its reference is current.

Blocks marked `python slow` take a minute or more in all, and run only under `make test-all`.
"""

import argparse
import importlib
import os
import re
import shlex

import matplotlib.pyplot as plt
import pytest

from scripts import write_reference
from tests.processes import ROOT, run_python

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
FENCED = re.compile(r"^```([\w ]*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PROGRAMS = ("ffe", "jaxfrag", "jaxmlper")


def blocks(page, *languages):
    found = FENCED.findall(page.read_text(encoding="utf-8"))
    return [code for marked, code in found if marked in languages]


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_docs_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    whole = compile("\n".join(blocks(page, "python", "python slow")), page.name, "exec")
    quick = compile("\n".join(blocks(page, "python")), page.name, "exec")
    exec(whole if os.environ.get("SLOW_DOCS") else quick, {"__name__": "__main__"})
    plt.close("all")


class Parsed(BaseException):
    """Ends a command once its arguments are accepted."""


def test_the_commands_shown_parse(monkeypatch):
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(*arguments, **options):
        parse(*arguments, **options)
        raise Parsed

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    script = "\n".join(block for page in PAGES for block in blocks(page, "sh"))
    script = re.sub(r"\$\(seq .*?\)", "0 1", script.replace("\\\n", " "))
    lines = [shlex.split(line, comments=True) for line in script.splitlines()]
    commands = [line for line in lines if line and line[0] in PROGRAMS]
    assert {line[0] for line in commands} == set(PROGRAMS)
    for program, *arguments in commands:
        with pytest.raises(Parsed):
            importlib.import_module(f"{program}.cli").main(arguments)


def test_the_modules_and_targets_named_exist():
    makefile = (ROOT / "Makefile").read_text(encoding="utf-8")
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES if page.stem != "CHANGELOG")
    for target in set(re.findall(r"(?:`|^)make ([a-z]+)(?:`| +#|$)", text, re.MULTILINE)):
        assert f"\n{target}:" in makefile
    for module in set(re.findall(r"python -m ([a-z_.]+)[ `\n]", text)):
        assert importlib.util.find_spec(module), module


def test_links_lead_to_files_and_headings():
    broken = []
    headings = {page: anchors(page) for page in PAGES}
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in headings[target]):
                broken.append(f"{page.name}: {link}")
    assert not broken


def test_the_readme_lists_every_page():
    readme = prose(ROOT / "README.md")
    pages = [page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md")]
    assert [page for page in pages if f"({page})" not in readme] == []


def test_the_reference_is_current():
    pages = write_reference.pages().items()
    stale = [path.name for path, text in pages if path.read_text(encoding="utf-8") != text]
    assert not stale, "run `make reference`"


def test_the_demo_runs_the_papers_grid(tmp_path):
    printed = run_python(ROOT / "examples/paper_buildings.py", tmp_path / "figure.png")
    assert "10773 OK" in printed
    assert (tmp_path / "figure.png").stat().st_size > 10_000
